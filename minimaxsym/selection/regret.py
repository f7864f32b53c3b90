"""Least favourable weights, and bounds on the minimax regret V: Σ w_γ D_γ(w) ≤ V ≤ max D_γ(w)."""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import RandomSource
from minimaxsym.selection.capacity import (
    ChannelPair,
    compute_divergence_terms,
    maximize_information,
)
from minimaxsym.selection.invariants import (
    Densities,
    count_nodes,
    simulate_channels,
    tabulate_by_quadrature,
)

_ORDERS = (8, 12, 18, 27, 40, 60, 90)
# Each pair is for marginals that need one quadrature for each sample, and for vectorized ones.
_MAX_NODES, _DEFAULT_SAMPLES = (800, 150_000), (400, 20_000)
_MIN_DEFAULT_SAMPLES, _MAX_DEFAULT_VALUES = 100, 1_000_000  # from each family
_MAX_SIMULATED_VALUES, _MAX_TABLE_SIZE = 10**9, 5 * 10**7
_TARGET_ERROR, _MAX_QUADRATURE_ERROR = 1e-10, 1e-4


class RegretBounds(NamedTuple):
    """`regrets` and their `errors` are those of the rule with these `weights`."""

    method: Literal["quadrature", "simulation", "equal weights"]
    weights: Array
    regrets: Array
    errors: Array
    lower: float
    upper: float
    sample_count: int = 0


def bound_equal_weights(count: int) -> RegretBounds:
    """What averaging `count` minimax rules guarantees, whatever their groups."""
    unknown = np.full(count, np.nan if count > 1 else 0)
    weights = np.full(count, 1 / count)
    return RegretBounds("equal weights", weights, unknown, unknown, 0.0, math.log(count))


def bound_by_quadrature(densities: Densities, m: int, n: int) -> RegretBounds | None:
    """None if the rules that the node limit allows do not converge."""
    max_nodes = _MAX_NODES[all(density.is_vectorized for density in densities)]
    orders = [order for order in _ORDERS if count_nodes(densities, m + n, order) <= max_nodes]
    if len(orders) < 3:
        return None
    coarse, error = None, math.inf
    for order in orders:
        channels = ChannelPair(*(tabulate_by_quadrature(densities, k, order) for k in (m + n, m)))
        if coarse:
            weights = maximize_information(channels, 1e-14)
            regrets = channels.compute_regrets(weights)
            change = np.abs(regrets - coarse.compute_regrets(weights)).max()
            mass_error = max(np.abs(table.sum(1) - 1).max() for table in channels)
            if (error := change + mass_error * regrets.max()) < _TARGET_ERROR:
                break
        coarse = channels
    # The margin covers slow convergence, and the error of each marginal.
    if not (error := 2 * error + _TARGET_ERROR) < _MAX_QUADRATURE_ERROR:
        return None
    lower, upper = max(weights @ regrets - error, 0), regrets.max() + error
    errors = np.full(len(weights), error)
    return RegretBounds("quadrature", weights, regrets, errors, float(lower), float(upper))


def bound_by_simulation(
    densities: Densities,
    m: int,
    n: int,
    sample_count: int | None,
    confidence: float,
    rng: RandomSource,
) -> RegretBounds:
    """Weights from one set of samples, and confidence bounds from an independent set."""
    count = len(densities)
    if sample_count is None:
        default = _DEFAULT_SAMPLES[all(density.is_vectorized for density in densities)]
        sample_count = max(_MIN_DEFAULT_SAMPLES, min(default, _MAX_DEFAULT_VALUES // (m + n)))
    if (
        count**2 * sample_count * (m + n) > _MAX_SIMULATED_VALUES
        or count**2 * sample_count > _MAX_TABLE_SIZE
    ):
        raise MinimaxError(
            f"samples={sample_count} of m + n = {m + n} values are too many for {count} families: "
            f"samples × families² must be at most {_MAX_TABLE_SIZE:,}, and that × (m + n) at most "
            f"{_MAX_SIMULATED_VALUES:,}"
        )
    weights = maximize_information(simulate_channels(densities, m, n, sample_count // 2, rng), 1e-8)
    channels = simulate_channels(densities, m, n, sample_count, rng)
    pooled, initial = (compute_divergence_terms(table, weights) for table in channels)
    terms = pooled - initial
    strata = np.vstack([terms, weights @ terms]).reshape(count + 1, count, sample_count)
    means = strata.sum((1, 2))
    errors = np.sqrt(sample_count * strata.var(2, ddof=1).sum(1))
    # Bonferroni's correction covers the K + 1 one-sided bounds. The second term allows for
    # samples too rare to have been drawn, which the standard errors cannot show.
    quantile = -NormalDist().inv_cdf((1 - confidence) / (count + 1))
    margins = quantile * errors + quantile**2 * math.log(count) / sample_count
    lower = min(max(means[-1] - margins[-1], 0), math.log(count))
    upper = min((means + margins)[:-1].max(), math.log(count))
    return RegretBounds(
        "simulation", weights, means[:-1], errors[:-1], float(lower), float(upper), sample_count
    )
