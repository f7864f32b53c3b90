"""Many quantiles of one distribution on the whole line, from a few of its tail probabilities."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebpts2, chebval

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import solve_increasing

MIN_QUANTILE_COUNT = 40

_NODE_COUNTS = (33, 65, 129, 257)  # each set of nodes holds the one before it
_TOLERANCE = 3e-10  # on the log odds


def interpolate_quantiles(
    compute_log_tail: Callable[[Array, Array], Array],
    search: Callable[[Array], Array],
    log_odds: Array,
) -> Array | None:
    """The points at which the cdf has these log odds; None if no polynomial resolves the cdf.

    `compute_log_tail(points, upper)` is accurate, and `search(log_odds)` gives a few quantiles.
    """
    low, first, third, high = search(np.array([log_odds.min(), -1, 1, log_odds.max()]))
    centre, scale = first / 2 + third / 2, (third - first) / 2
    # In this coordinate, the log odds of power tails and of exponential ones are both smooth.
    start, end = np.arcsinh(np.arcsinh((np.array([low, high]) - centre) / scale) / 1.5)
    if not 0 < end - start < np.inf:
        return None

    def compute_points(t: Array) -> Array:
        return centre + scale * np.sinh(1.5 * np.sinh(start + (end - start) * (1 + t) / 2))

    values = np.zeros(0)
    for count in (count for count in _NODE_COUNTS if count < 2 * len(log_odds)):
        t, known, values = chebpts2(count), values, np.empty(count)
        new = slice(1, None, 2) if len(known) else slice(None)
        points = compute_points(t[new])
        log_tails = compute_log_tail(points, points > centre)
        values[::2] = known if len(known) else 0
        values[new] = (log_tails - np.log1p(-np.exp(log_tails))) * np.where(points > centre, -1, 1)
        if not np.isfinite(values).all():
            return None
        series = chebfit(t, values, count - 1)
        if np.abs(series[-4:]).sum() < _TOLERANCE:
            guess, slope = np.interp(log_odds, values, t), np.gradient(values, t)
            roots = solve_increasing(
                lambda t, index, series=series: chebval(t, series) - log_odds[index],  # type: ignore[misc]
                guess,
                -1.001,
                1.001,
                np.interp(guess, t, slope),
                1e-13,
            )
            return compute_points(roots)
    return None
