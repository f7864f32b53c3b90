"""Evaluate a costly, mostly smooth function at many points, through checked polynomials.

Panels are cut at quantiles of the points, so each one repays the evaluations that it costs. A
panel whose polynomial has not converged is split, and what no panel covers is evaluated directly.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.piecewise_polynomial import TERM_COUNT, PiecewisePolynomial, fit_chebyshev
from minimaxsym.numerics.vectorize import BLOCK_SIZE, call_in_blocks

type ArrayFunction = Callable[[Array], Array]

_CHEBYSHEV_EXTREMA = np.polynomial.chebyshev.chebpts2(TERM_COUNT)
_INTERPOLATION_TOLERANCE = 1e-12
_MIN_PANEL_POINTS = 3 * TERM_COUNT
_SPLIT_COUNT = 4
_CELL_COUNT = 8192
_FIRST_INTERPOLATED_INTEGER = 8192


def interpolate_function(function: ArrayFunction, points: Array, min_points: int = 20_000) -> Array:
    """The function at each point; directly, if there are fewer than `min_points`."""
    evaluate_directly = partial(call_in_blocks, function, BLOCK_SIZE)
    if points.size < min_points:
        return evaluate_directly(points) if points.size > BLOCK_SIZE else function(points)
    flat, result = points.reshape(-1), np.empty(points.size)
    interpolant = _Interpolant(evaluate_directly, flat)
    uncovered = np.empty(0, np.intp)
    for start in range(0, flat.size, BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        result[block] = interpolant(flat[block])
        uncovered = np.append(uncovered, start + np.flatnonzero(np.isnan(result[block])))
        if uncovered.size >= BLOCK_SIZE or (uncovered.size and block.stop >= flat.size):
            result[uncovered], uncovered = evaluate_directly(flat[uncovered]), uncovered[:0]
    return result.reshape(points.shape)


def interpolate_integer_range(
    function: ArrayFunction, start: int, stop: int
) -> Iterator[tuple[slice, Array]]:
    """Consecutive slices of range(start, stop), each with the function's values there."""
    edges = [start, min(stop, max(start, _FIRST_INTERPOLATED_INTEGER))]
    yield slice(*edges), function(np.arange(*edges, dtype=float))
    while edges[-1] < stop:
        edges.append(min(stop, edges[-1] + min(edges[-1] // 4, 4 * BLOCK_SIZE)))
    if len(edges) == 2:
        return
    low, high = np.array(edges[1:-1]), np.array(edges[2:])
    converged, _, series = _fit_panels(function, low.astype(float), high.astype(float))
    series[abs(series) < 1e-15 * abs(series[:, :1])] = 0  # rounding noise; fewer terms are faster
    table = PiecewisePolynomial.from_panels([(0 * low, low, high, series)])
    for panel, (first, last) in enumerate(zip(low, high, strict=True)):
        points = np.arange(first, last, dtype=float)
        if converged[panel]:
            term_count = max(2, len(np.trim_zeros(series[panel], "b")))
            truncated = table._replace(coefficients=table.coefficients[:term_count])
            t = (points - (first + last) / 2) * (2 / (last - first))
            yield slice(first, last), truncated.evaluate_panels(panel, t)
        else:
            yield slice(first, last), function(points)


class _Interpolant:
    """Polynomials on the panels where they converge, and NaN elsewhere."""

    def __init__(self, function: ArrayFunction, points: Array) -> None:
        stride = 1 + points.size // (4 * BLOCK_SIZE)
        subsample = np.sort(points[::stride])
        subsample = subsample[np.isfinite(subsample)]
        sentinel = np.array([-np.inf])  # keeps the table from being empty
        groups: list[tuple[Array, ...]] = [
            (np.zeros(1), sentinel, sentinel, np.full((1, TERM_COUNT), np.nan))
        ]
        part_count = int(np.clip(points.size // 2000, _SPLIT_COUNT, 64))
        first, last = np.array([0]), np.array([subsample.size - 1])
        while True:
            cuts = np.linspace(first, last, part_count + 1).astype(np.intp)
            first, last, part_count = cuts[:-1].ravel(), cuts[1:].ravel(), _SPLIT_COUNT
            is_large = (last - first) * stride >= max(_MIN_PANEL_POINTS, 2 * stride)
            first, last = first[is_large], last[is_large]
            if not first.size:
                break
            low, high = subsample[first], subsample[last]
            converged, is_degenerate, series = _fit_panels(function, low, high)
            groups.append(tuple(a[converged] for a in (0 * first, low, high, series)))
            first, last = first[~converged & ~is_degenerate], last[~converged & ~is_degenerate]
        self.table = PiecewisePolynomial.from_panels(groups)
        # A uniform grid of cells over the bulk gives most points' panels without a search.
        margin = subsample.size // 50
        bulk = subsample[[margin, -1 - margin]] if subsample.size else np.zeros(2)
        with np.errstate(all="ignore"):
            self.origin, self.step = bulk[0], (bulk[1] - bulk[0]) / _CELL_COUNT
            panels = self.table.find_panels(self.origin + self.step * np.arange(_CELL_COUNT + 1))
        self.cell_panels = np.where(panels[:-1] == panels[1:], panels[1:], -1)
        self.cell_panels[[0, -1]] = -1

    def __call__(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            cell = ((points - self.origin) / self.step).astype(int)
            panel = self.cell_panels.take(cell, mode="clip")
            ambiguous = np.flatnonzero(panel < 0)
            panel[ambiguous] = self.table.find_panels(points[ambiguous])
            t = _map_to_local(points, self.table.low.take(panel), self.table.high.take(panel))
            t[abs(t) > 1] = np.nan
            return self.table.evaluate_panels(panel, t)


def _map_to_local(points: Array, low: Array, high: Array) -> Array:
    return 2 * (points - low) / (high - low) - 1


@np.errstate(all="ignore")
def _fit_panels(function: ArrayFunction, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """For each panel: whether it converged, whether splitting cannot help, and its series."""
    low, high = low[:, None], high[:, None]
    nodes = np.clip(low + (high - low) * ((1 + _CHEBYSHEV_EXTREMA) / 2), low, high)
    values = function(nodes)
    are_distinct = (np.diff(nodes) > 0).all(1) & np.isfinite(2 * (high - low)[:, 0])
    # Far from zero, rounding moves the nodes, so each panel has its own linear system.
    t = np.where(are_distinct[:, None], _map_to_local(nodes, low, high), _CHEBYSHEV_EXTREMA)
    series, errors = fit_chebyshev(t, values)
    magnitude, variation = abs(values).min(1), np.ptp(values, axis=1)
    allowed = _INTERPOLATION_TOLERANCE * np.minimum(magnitude, 10 * variation) + 2e-15 * magnitude
    converged = are_distinct & np.isfinite(variation) & (errors <= allowed)
    return converged, (high == low)[:, 0] | ~np.isfinite(values).any(1), series
