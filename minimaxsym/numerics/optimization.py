"""Maximization by nested grids, which needs no derivative and tolerates kinks and plateaus."""

from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array

_SEARCH_GRID = np.linspace(0, 1, 25)


def maximize_on_grids(
    function: Callable[[Array], Array], low: Array, high: Array, iterations: int
) -> tuple[Array, Array]:
    """For each row of the columns `low` and `high`, the maximizer and the maximum.

    Each iteration narrows the range 12-fold. On a plateau the maximizer is its midpoint.
    """
    rows, end = np.arange(len(low)), len(_SEARCH_GRID) - 1
    for _ in range(iterations):
        points = low + (high - low) * _SEARCH_GRID
        values = np.fmax(function(points), -np.inf)
        maximum = values.max(1, keepdims=True)
        maximal = values >= maximum - 2e-15 * np.abs(maximum)
        first, last = maximal.argmax(1), end - maximal[:, ::-1].argmax(1)
        low = points[rows, np.maximum(first - 1, 0), None]
        high = points[rows, np.minimum(last + 1, end), None]
    middle = (first + last) // 2
    return points[rows, np.where(maximal[rows, middle], middle, first)], maximum[:, 0]
