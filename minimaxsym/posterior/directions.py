"""The posterior of the linear or the affine group of the plane, as one over two directions.

Write row l of the inverse matrix as a length times the unit vector at the angle φ_l. The lengths
and the shifts then integrate as scales and locations of the projected data, so that

    M = ∬ |sin(φ₁ − φ₂)|^k · G(φ₁) · G(φ₂) dφ₁ dφ₂,

where G is the marginal on the line, and k is m − 3 for the affine group under its Haar prior.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import zeta

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp

_PHASE = 0.3183  # of a full circle's grid; no symmetry of the data then ties their projections
_LOG_NEGLIGIBLE = -30.0


class Arc(NamedTuple):
    """The directions that the data allow, in the coordinate t from 0 to 1."""

    start: float
    length: float
    is_periodic: bool

    def compute_angles(self, t: Array) -> tuple[Array, Array]:
        """With their derivatives, which vanish at the ends of a proper arc."""
        if self.is_periodic:
            return _PHASE + self.length * t, np.full(t.shape, self.length)
        shares = t - np.sin(2 * np.pi * t) / (2 * np.pi)
        return self.start + self.length * shares, 2 * self.length * np.sin(np.pi * t) ** 2


class DirectionGrid:
    """The trapezoid rule on those of `count` equally spaced t that carry mass."""

    def __init__(
        self, arc: Arc, count: int, index: Array, log_marginals: Array, power: float
    ) -> None:
        self.arc, self.count, self.index, self.power = arc, count, index, power
        self.log_marginals = log_marginals
        self.angles, slopes = arc.compute_angles(index / count)
        self._steps = slopes / count

    def compute_log_pairs(self, extra_power: int = 0, parity: int | None = None) -> Array:
        """The log masses of pairs of nodes; with a `parity`, on every second node."""
        power, mask = self.power + extra_power, self.select_nodes(parity)
        angles, steps = self.angles[mask], self._steps[mask] * (1 if parity is None else 2)
        sines = np.abs(np.sin(angles[:, None] - angles))
        # Where the sine vanishes, a ζ-function weight removes the leading error of a low power.
        weight = -2 * zeta(-power) if power < 2 else 0.0
        kernel = np.where(sines > 1e-13, power * np.log(sines), np.log(weight * steps**power))
        logs = self.log_marginals[mask] + np.log(steps)
        return kernel + logs + logs[:, None]

    def select_nodes(self, parity: int | None) -> Array:
        return np.ones(len(self.index), bool) if parity is None else self.index % 2 == parity

    def compute_log_total(self) -> tuple[float, float]:
        """With an estimate of its error."""
        total, *halves = (
            float(log_sum_exp(self.compute_log_pairs(0, p).ravel())) for p in (None, 0, 1)
        )
        return total, max(abs(half - total) for half in halves)

    def list_finer_nodes(self) -> tuple[Array, Array]:
        """The mask of the nodes that a grid of half the step keeps, and its new indices."""
        logs = np.full(self.count, -np.inf)
        logs[self.index] = log_sum_exp(self.compute_log_pairs(1))
        neighbours = np.array([np.roll(logs, 1), np.roll(logs, -1)])
        # A peak between two nodes can exceed them by as much as they differ from their neighbours.
        rise = np.nan_to_num(np.abs(neighbours - logs), posinf=0).max(0)
        has_mass = logs + rise * (logs >= neighbours.max(0)) > logs.max() + _LOG_NEGLIGIBLE
        added = np.flatnonzero(has_mass | np.roll(has_mass, -1))
        is_kept = has_mass | np.roll(has_mass, 1) | np.roll(has_mass, -1)
        return is_kept[self.index], 2 * added + 1


def find_feasible_arc(points: Array, lower: float, upper: float) -> Arc | None:
    """The directions u for which some scale puts every u·point in a support on one side of 0."""
    normals = points if lower >= 0 else -points
    near, far = sorted((abs(lower), abs(upper)))
    if near and far < math.inf:
        normals = (far * normals[:, None] - near * normals).reshape(-1, 2)
    angles = np.sort(np.arctan2(*normals[normals.any(1)].T[::-1]))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    if (widest := gaps.max()) <= np.pi:
        return None
    return Arc(angles[gaps.argmax()] - np.pi / 2, widest - np.pi, False)
