"""Tail probabilities from tables that need no search, for the inner loops over a rule's nodes."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity

_CELL_COUNT = 2048  # on each side of the mode
_NODES = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2
_CHECKS = np.array([0.001, 0.5, 0.999])
_LOG_TOLERANCE, _LOG_FLOOR = 3e-10, 1e-14  # of a log tail: relative, and absolute
_MIN_LOG_RATIO = 1e-3  # of the tails at an interval's ends; below it, their difference cancels


class CubicTable:
    """A function of z, on equal cells of t / (1 + |t|), where t is z about the mode of `base`."""

    def __init__(self, function: Callable[[Array], Array], base: BaseDensity) -> None:
        self._centre, self._scale = base.modes[0], 2 * (base.quartiles[2] - base.quartiles[0])
        local = np.append(_NODES, _CHECKS)
        u = (np.arange(2 * _CELL_COUNT) + local[:, None]) / _CELL_COUNT - 1
        values = function(self._centre + self._scale * u / (1 - np.abs(u)))
        powers = np.vander(local, 4, increasing=True)
        self.coefficients = np.linalg.inv(powers[:4]) @ values[:4]  # (power, cell)
        self.errors = np.abs(powers[4:] @ self.coefficients - values[4:]).max(0)

    def evaluate_values(self, z: Array) -> Array:
        cell, t, _ = self._locate_points(z)
        values = self.coefficients[3].take(cell, mode="clip")
        for column in self.coefficients[2::-1]:
            values *= t
            values += column.take(cell, mode="clip")
        return values

    def evaluate_with_slopes(self, z: Array) -> tuple[Array, Array]:
        cell, t, inverse = self._locate_points(z)
        constant, linear, square, cube = (c.take(cell, mode="clip") for c in self.coefficients)
        cube *= t
        square += cube
        linear += square * t
        slopes = linear + (square + cube) * t
        slopes *= inverse**2 * (self._scale / _CELL_COUNT)
        return constant + linear * t, slopes

    def _locate_points(self, z: Array) -> tuple[Array, Array, Array]:
        """Each point's cell, its position in that, and the cell count over scale + |z − centre|."""
        t = z - self._centre
        inverse = np.abs(t)
        inverse += self._scale
        t *= np.divide(_CELL_COUNT * (1 - 1e-15), inverse, out=inverse)
        t += _CELL_COUNT
        cell = t.astype(np.intp)
        t -= cell
        return cell, t, inverse


def compute_log_tails(base: BaseDensity, z: Array, upper: bool) -> Array:
    """`base.log_tail`, to about 1e-10 of its value."""
    logs = _tabulate_log_tail(base, upper).evaluate_values(z)
    if (is_missing := np.isnan(logs)).any():
        logs[is_missing] = base.log_tail(z[is_missing], upper)
    return logs


def compute_log_masses(base: BaseDensity, start: Array, width: Array) -> Array:
    """log P(start < Z < start + width)."""
    outer, inner = map(_tabulate_log_tail(base, True).evaluate_values, (start, start + width))
    logs = outer + np.log(-np.expm1(inner - outer))
    if (is_missing := ~(outer - inner > _MIN_LOG_RATIO)).any():
        start, width = start[is_missing], np.broadcast_to(width, logs.shape)[is_missing]
        origin = np.array(0.0)
        logs[is_missing] = base.compute_log_mass((start, origin), (start + width, origin), width)
    return logs


@lru_cache(maxsize=64)
def _tabulate_log_tail(base: BaseDensity, upper: bool) -> CubicTable:
    """NaN on the cells where it is not accurate."""
    table = CubicTable(lambda z: base.log_tail(z, upper), base)
    is_accurate = table.errors < _LOG_TOLERANCE * np.abs(table.coefficients[0]) + _LOG_FLOOR
    table.coefficients[:, ~is_accurate] = np.nan
    return table
