"""Limits that the values of several new rows respect together."""

from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.posterior.population import PointFunctional, Population
from minimaxsym.predictive.counting import compute_count_tail, logit
from minimaxsym.predictive.limits import LimitSpecification

_MAX_LOGIT = 600.0


def solve_joint_limit(
    population: Population, plan: LimitSpecification, compute_ends: Callable[[Array], Array]
) -> Array:
    """The ends, as (end, row), within which k of the n rows' values lie with the plan's level.

    `compute_ends` gives those that a single value exceeds with about the given log odds.
    """
    passes, rows = not plan.is_failure_rarer, np.arange(plan.n)

    def compute_logs(logits: Array) -> Array:
        beyond, within = plan.split_ends(logits.reshape(-1, plan.n, *logits.shape[1:]))
        return np.log(compute_count_tail(beyond, within, np.ones(plan.n), plan.k, passes))

    def compute_residual(log_odds: Array, _: Array) -> Array:
        ends = compute_ends(log_odds[0])
        functional = PointFunctional(ends.reshape(1, -1), compute_logs)
        logs = population.compute_log_means(functional, np.tile(rows, (1, len(ends))))
        return logit(np.minimum(np.exp(logs), 1)) * (-1 if passes else 1) + logit(plan.level)

    start = logit(np.array([(plan.n - plan.k + 1 - plan.level) / plan.n]))
    root = solve_increasing(compute_residual, start, -_MAX_LOGIT, _MAX_LOGIT, tolerance=1e-8)
    return compute_ends(root[0])
