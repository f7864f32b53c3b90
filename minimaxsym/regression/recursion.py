"""Recursive least squares, by Gentleman's Givens rotations without square roots."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.jit import compile_cached
from minimaxsym.regression.least_squares import LeastSquares

_BLOCK_ROWS = 8192
_MAX_INTERPRETED_WORK = 100_000  # rows × columns² that Python does faster than Numba loads


def iterate_row_updates(fit: LeastSquares, start: int) -> Iterator[tuple[Array, ...]]:
    """In blocks of rows from `start` on: the row, RSS, its increment, and that of log |S|."""
    r_factor = fit.factorize_leading_rows(start)
    pivots, rss = np.diag(r_factor)[:-1], r_factor[-1:, -1] ** 2
    squared_pivots, unit_factor = pivots**2, np.ascontiguousarray(r_factor[:-1] / pivots[:, None])
    is_small = fit.row_count * r_factor.size <= _MAX_INTERPRETED_WORK
    rotate_rows = _rotate_rows if is_small else _compile_rotate_rows()
    for first in range(start, fit.row_count, _BLOCK_ROWS):
        columns = np.ascontiguousarray(fit.standardize_rows(slice(first, first + _BLOCK_ROWS)).T)
        increments, det_ratios = np.empty((2, columns.shape[1]))
        rotate_rows(squared_pivots, unit_factor, columns, increments, det_ratios)
        rss = np.cumsum(np.append(rss[-1], increments))
        yield first + np.arange(len(increments)), rss[:-1], increments, -np.log(det_ratios)


@cache
def _compile_rotate_rows() -> Callable[[Array, Array, Array, Array, Array], None]:
    return compile_cached(_rotate_rows, error_model="numpy")


def _rotate_rows(
    squared_pivots: Array, unit_factor: Array, columns: Array, increments: Array, det_ratios: Array
) -> None:
    """Rotate rows into the factor √squared_pivots · unit_factor, whose diagonal is 1."""
    size = len(squared_pivots)
    for i in range(len(increments)):
        weight = 1.0
        for j in range(size):
            entry = columns[j, i]
            square = squared_pivots[j] + weight * entry * entry
            inverse = 1 / square
            cos, sin = squared_pivots[j] * inverse, weight * entry * inverse
            squared_pivots[j], weight = square, weight * cos
            for k in range(j + 1, size + 1):
                upper, lower = unit_factor[j, k], columns[k, i]
                unit_factor[j, k], columns[k, i] = cos * upper + sin * lower, lower - entry * upper
        increments[i], det_ratios[i] = weight * columns[size, i] ** 2, weight
