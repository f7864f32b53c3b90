"""Evaluate a sum with many kinks on the many short panels between them.

Less the polynomials that make its kinks, the sum is smooth. So across a run of panels it is
interpolated from a few points, and those polynomials are added from prefix sums.
"""

import math
from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.piecewise_polynomial import (
    CHEBYSHEV_TO_MONOMIAL,
    TERM_COUNT,
    fit_chebyshev,
)
from minimaxsym.posterior.nodes import Nodes

_DEGREE = 5  # up to which derivatives the kinks are removed
_ROOTS = np.polynomial.chebyshev.chebpts1(TERM_COUNT)
_TOLERANCE = 2e-10  # on the last two coefficients; the error is far smaller
_MIN_RUN_LENGTH = 3
_BLOCK_PANELS = 800  # whose nodes fit in the cache


class JumpSum:
    """Σ count·J(z − breakpoint) over the values above the breakpoint, where the polynomial J is the
    difference between the term's expansions on its two sides."""

    def __init__(
        self,
        term: Callable[[Array, Array], Array],
        breakpoint: float,
        radius: float,
        values: Array,
        counts: Array,
    ) -> None:
        """The term is analytic within `radius` on each side of the breakpoint."""
        self._breakpoint, self._centre = breakpoint, values[len(values) // 2]
        self._deviations, coefficients = values - self._centre, np.zeros(_DEGREE + 1)
        for side in (-1, 1):
            offsets = side * radius * (1 + _ROOTS) / 2
            logs = np.nan_to_num(term(offsets, np.array(breakpoint)), neginf=0)
            series = np.polynomial.Chebyshev.fit(offsets, logs, TERM_COUNT - 1)
            coefficients += [
                side * series.deriv(j)(0) / math.factorial(j) for j in range(_DEGREE + 1)
            ]
        self._coefficients = coefficients
        terms = counts * self._deviations ** np.arange(_DEGREE + 1)[:, None]
        self._moments = np.cumsum(np.pad(terms, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]

    def has_kink(self, low: Array, high: Array, rate: Array, pivot: float) -> Array:
        """Whether a value meets the breakpoint as the pivot's z runs from `low` to `high`."""
        ends = (self._breakpoint - np.array([high, low])) / rate + (pivot - self._centre)
        margin = 1e-6 * (ends[1] - ends[0])
        first, last = np.searchsorted(self._deviations, [ends[0] + margin, ends[1] - margin])
        return first < last

    def __call__(self, z: Array, rate: Array, pivot: float) -> Array:
        """Given the pivot's z as (panel, node), where no panel holds a kink, and its rates."""
        distance = z + (rate * (self._centre - pivot) - self._breakpoint)  # of the centre
        first = np.searchsorted(self._deviations, -distance.mean(1, keepdims=True) / rate)
        moments = [row.take(first) * rate**j for j, row in enumerate(self._moments)]
        total = np.zeros(z.shape)
        for power in range(_DEGREE, -1, -1):
            total *= distance
            total += sum(
                math.comb(j, power) * self._coefficients[j] * moments[j - power]
                for j in range(power, _DEGREE + 1)
            )
        return total


def interpolate_across_kinks(
    function: Callable[[Nodes], Array], jumps: list[JumpSum], nodes: Nodes, run_length: int
) -> Array:
    """The function at nodes, as (panel, node), that have one rate in each panel."""
    pivot, result = float(np.median(nodes.x)), np.full(nodes.offset.shape, np.nan)
    z, log_rate = nodes.compute_z(pivot), nodes.log_rate[:, 0]
    low, high = np.sort(z[:, [0, -1]]).T
    is_short = high - low < 12 * np.median(high - low)
    for jump in jumps:
        is_short &= ~jump.has_kink(low, high, nodes.rate[:, 0], pivot)
    panels = np.flatnonzero(is_short)
    panels = panels[np.lexsort((low[panels], log_rate[panels]))]
    while run_length >= _MIN_RUN_LENGTH and len(panels):
        position = np.arange(len(panels))
        is_row_start = np.diff(log_rate[panels], prepend=np.nan) != 0
        is_start = (position - np.maximum.accumulate(position * is_row_start)) % run_length == 0
        starts, run = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        ends = low[panels[starts], None], np.maximum.reduceat(high[panels], starts)[:, None]
        centres, radii = (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2
        samples = Nodes.from_pivot(pivot, centres + radii * _ROOTS, log_rate[panels[starts], None])
        coefficients, converged = _fit_smooth_part(function, jumps, samples)
        accepted = np.flatnonzero(converged[run])
        for block in np.array_split(accepted, 1 + len(accepted) // _BLOCK_PANELS):
            own_z, own_run, rate = z[panels[block]], run[block], nodes.rate[panels[block]]
            t, values = (own_z - centres[own_run]) / radii[own_run], np.zeros(own_z.shape)
            for coefficient in coefficients[own_run].T[::-1]:
                values *= t
                values += coefficient[:, None]
            result[panels[block]] = sum((jump(own_z, rate, pivot) for jump in jumps), values)
        panels, run_length = panels[~converged[run]], run_length // 3
    if len(rest := np.flatnonzero(np.isnan(result[:, 0]))):
        result[rest] = function(nodes.map_fields(lambda field: field[rest]))
    return result


def _fit_smooth_part(
    function: Callable[[Nodes], Array], jumps: list[JumpSum], samples: Nodes
) -> tuple[Array, Array]:
    """Each run's polynomial in its local variable, and whether it has converged."""
    logs = function(samples)
    z, rate = samples.offset.reshape(-1, 1), np.repeat(samples.rate, TERM_COUNT, 0)
    smooth = logs - sum(jump(z, rate, float(samples.x)).reshape(logs.shape) for jump in jumps)
    series, errors = fit_chebyshev(_ROOTS, np.nan_to_num(smooth, neginf=-1e100))
    converged = (errors < _TOLERANCE + 3e-15 * np.abs(logs[:, 0])) & np.isfinite(smooth).all(1)
    return series @ CHEBYSHEV_TO_MONOMIAL, converged
