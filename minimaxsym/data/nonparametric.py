"""The nonparametric maximum-likelihood distribution of censored data (Turnbull, 1976).

It is the Kaplan-Meier estimate for right-censored data, and the empirical cdf for exact ones.
"""

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array

_MAX_ITERATIONS = 3000
_TOLERANCE = 1e-9


def estimate_masses(observations: Observations) -> tuple[Array, Array, Array]:
    """The ends of the disjoint ascending intervals on which the estimate lies, and their masses."""
    low, high = observations.lower_bounds, observations.upper_bounds
    # A right-censored unit outlives a failure at its age; a non-detect lies below its limit.
    starts = np.where(observations.censored, np.nextafter(low, np.inf), low)
    ends = np.where(observations.left_censored, np.nextafter(high, -np.inf), high)
    points = np.append(starts, ends)
    order = np.argsort(points, kind="stable")
    innermost = np.flatnonzero((order[:-1] < len(low)) & (order[1:] >= len(low)))
    first = np.searchsorted(points[order[innermost]], starts)
    last = np.searchsorted(points[order[innermost + 1]], ends, "right")
    weights = observations.weights / observations.size
    masses, size = np.full(len(innermost), 1 / len(innermost)), len(innermost) + 1
    for _ in range(_MAX_ITERATIONS):  # the EM algorithm
        cumulative = np.append(0, np.cumsum(masses))
        ratios = weights / (cumulative[last] - cumulative[first])
        factors = np.cumsum(np.bincount(first, ratios, size) - np.bincount(last, ratios, size))[:-1]
        masses *= factors
        if np.abs(masses * (factors - 1)).sum() < _TOLERANCE:
            break
    return low[order[innermost]], high[order[innermost + 1] - len(low)], masses
