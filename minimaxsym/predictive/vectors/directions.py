"""The integral of `symbolic.groups.polygons` in floats, and draws from its integrand.

The exact recurrence cancels badly. Here the mean of f^k over a pair of sides is taken exactly in
one variable and by a Gauss rule in the other, so that only positive terms are added.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
from scipy.special import roots_legendre

from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import RandomSource
from minimaxsym.symbolic.groups.polygons import find_convex_hull, find_half_boundary

_NEGLIGIBLE = 1e-20
_BLOCK_SIZE = 4096


class DirectionPairs:
    """Pairs a, b on the boundary of the polygon K of some points, weighted by |a × b|^power."""

    def __init__(self, points: Sequence[Sequence[float | Fraction]], power: int) -> None:
        self.power = power
        self.corners: Array = np.array(
            find_half_boundary([points[k] for k in find_convex_hull(points)])
        )
        first, second = self.corners.T
        crosses = np.abs(np.outer(first, second) - np.outer(second, first))
        numerator, denominator = crosses.max().as_integer_ratio()
        self.log_scale = math.log(numerator) - math.log(denominator)
        self.crosses = (crosses / crosses.max()).astype(float)
        self.areas = self.crosses.diagonal(1)
        # A side paired with itself has f = area·|s − t|.
        self.diagonal_terms = self.areas ** (power + 2) / ((power + 1) * (power + 2))

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array, Array]:
        """The significant pairs of sides: their indices, weights, and f at their four corners."""
        first, second = np.triu_indices(len(self.areas), 1)
        values = np.array([[self.crosses[first + s, second + t] for t in (0, 1)] for s in (0, 1)])
        weights = self.areas[first] * self.areas[second]
        bounds = weights * values.max((0, 1)) ** self.power
        mask = bounds > bounds.max() * _NEGLIGIBLE / (self.power + 1) ** 2
        return first[mask], second[mask], weights[mask], values[..., mask]

    @cached_property
    def log_integral(self) -> float:
        _, _, weights, values = self.pairs
        power, total = self.power, self.diagonal_terms.sum()
        nodes, rule_weights = _compute_gauss_rule(
            min(power // 2 + 1, 16 * math.ceil(0.2 * math.sqrt(power) + 0.5))
        )
        for start in range(0, len(weights), _BLOCK_SIZE):
            part = slice(start, start + _BLOCK_SIZE)
            ends = values[0, :, None, part] * (1 - nodes) + values[1, :, None, part] * nodes
            total += rule_weights @ _average_power(ends, power) @ weights[part]
        return math.log(8 * total / (power + 2) ** 2) + (power + 2) * self.log_scale

    def sample_pairs(self, rng: RandomSource, count: int) -> Array:
        """Matrices whose rows are a and b, by rejection under f(s, 0)^k + f(s, 1)^k."""
        first, second, weights, values = self.pairs
        power, sides = self.power, np.arange(len(self.areas))
        probabilities = np.append(self.diagonal_terms, weights * _average_power(values, power))
        first_side, second_side = np.r_[sides, first, first], np.r_[sides, second, second]
        samples, sample_count = [np.empty((0, 2, 2))], 0
        while sample_count < count:
            proposal_count = min(4 * count + 64, 1 << 18)
            choices = rng.choice(
                len(probabilities), proposal_count, p=probabilities / probabilities.sum()
            )
            edge, pair = np.divmod(np.maximum(choices - len(sides), 0), len(weights))
            s = _sample_power(rng, values[:, edge, pair], power)
            ends = values[0][:, pair] * (1 - s) + values[1][:, pair] * s
            t, gap = _sample_power(rng, ends, power), rng.beta(power + 1, 2, proposal_count)
            is_diagonal = choices < len(sides)
            mask = is_diagonal | (
                rng.random(proposal_count) * (ends**power).sum(0) < _average_power(ends, power)
            )
            s = np.where(is_diagonal, (1 - gap) * rng.random(proposal_count), s)
            rows = [
                self._interpolate_side(first_side[choices], s),
                self._interpolate_side(second_side[choices], np.where(is_diagonal, s + gap, t)),
            ]
            samples.append(np.stack(rows, 1)[mask])
            sample_count += mask.sum()
        return np.concatenate(samples)[:count]

    def _interpolate_side(self, side: Array, fraction: Array) -> Array:
        return self.corners[side] + fraction[:, None] * (
            self.corners[side + 1] - self.corners[side]
        )


@cache
def _compute_gauss_rule(count: int) -> tuple[Array, Array]:
    nodes, weights = roots_legendre(count)
    return (nodes[:, None] + 1) / 2, weights / 2


def _compute_decay(ends: Array, power: int) -> tuple[Array, Array]:
    """For a line between two values: its relative drop d, and 1 − (1 − d)^(power + 1)."""
    drop = np.clip(np.abs(ends[0] - ends[1]) / np.maximum(ends.max(0), 1e-300), 1e-30, 1)
    return drop, -np.expm1((power + 1) * np.log1p(-drop))


def _average_power(ends: Array, power: int) -> Array:
    drop, fraction = _compute_decay(ends, power)
    return ends.max(0) ** power * fraction / ((power + 1) * drop)


def _sample_power(rng: RandomSource, ends: Array, power: int) -> Array:
    """Points in (0, 1), with a density proportional to that power of the line."""
    drop, fraction = _compute_decay(ends, power)
    from_maximum = -np.expm1(np.log1p(-fraction * rng.random(len(drop))) / (power + 1)) / drop
    return np.where(ends[0] > ends[1], from_maximum, 1 - from_maximum)
