"""The weights that maximize I(γ; U_N) − I(γ; U_m), for two channels with finitely many outputs.

The objective is concave, and equals Σ w_γ D_γ(w). Its gradient is the vector of regrets D(w).
"""

from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array

_INITIAL_BARRIER, _BARRIER_FACTOR = 1e-2, 0.1
_MAX_NEWTON_STEPS = 30  # for each barrier
_MAX_ROUNDED_WEIGHT = 1e-3


class ChannelPair(NamedTuple):
    """Probabilities as (family, output), of the maximal invariant of m + n values and of m."""

    pooled: Array
    initial: Array

    def compute_regrets(self, weights: Array) -> Array:
        """D_γ(w): each family's risk under the weighted rule, less its own minimax risk."""
        pooled, initial = (compute_divergence_terms(table, weights).sum(1) for table in self)
        return pooled - initial

    def compute_curvature(self, weights: Array) -> Array:
        """Minus the Hessian of the objective, in relative changes of the weights."""

        def sum_outer_products(table: Array) -> Array:
            joint = weights[:, None] * table
            return joint / np.maximum(joint.sum(0), 1e-300) @ joint.T

        return sum_outer_products(self.pooled) - sum_outer_products(self.initial)


def compute_divergence_terms(table: Array, weights: Array) -> Array:
    """p log(p / q) − p + q for each family's p and the mixture q.

    The last two terms sum to zero over the outputs, and cancel first-order errors in the table.
    """
    mixture = weights @ table
    with np.errstate(all="ignore"):
        return np.where(table > 0, table * np.log(table / mixture), 0) - table + mixture


def maximize_information(channels: ChannelPair, tolerance: float) -> Array:
    """The weights, by Newton's method with a logarithmic barrier that falls to `tolerance`."""
    count = len(channels.pooled)
    weights, barrier = np.full(count, 1 / count), _INITIAL_BARRIER
    while barrier > tolerance:
        barrier *= _BARRIER_FACTOR
        for _ in range(_MAX_NEWTON_STEPS):
            step = _compute_newton_step(channels, weights, barrier)
            weights = weights * (1 + step / max(1, np.abs(step).max() / 0.9))
            weights /= weights.sum()
            if np.abs(step).max() < (1e-2 if barrier > tolerance else 1e-7):
                break
    return _round_to_zero(channels, weights, count * tolerance)


def _compute_newton_step(channels: ChannelPair, weights: Array, barrier: float) -> Array:
    """The relative change of each weight, subject to their sum."""
    regrets = channels.compute_regrets(weights)
    gradient = weights * (regrets - weights @ regrets) + barrier
    # Errors in the tables can make the objective slightly convex in some direction.
    eigenvalues, vectors = np.linalg.eigh(channels.compute_curvature(weights))
    curvature = vectors * (np.abs(eigenvalues) + barrier) @ vectors.T
    system = np.block([[curvature, weights[:, None]], [weights, 0]])
    return np.linalg.solve(system, np.append(gradient, 0))[:-1]


def _round_to_zero(channels: ChannelPair, weights: Array, tolerance: float) -> Array:
    """Drop the weights that only the barrier supports, unless the worst regret rises."""
    regrets = channels.compute_regrets(weights)
    is_inactive = (weights < _MAX_ROUNDED_WEIGHT) & (regrets < regrets.max() - 10 * tolerance)
    rounded = np.where(is_inactive, 0, weights) / weights[~is_inactive].sum()
    is_no_worse = channels.compute_regrets(rounded).max() <= regrets.max() + tolerance
    return rounded if is_no_worse else weights
