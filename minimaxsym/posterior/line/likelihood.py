"""The likelihood of one sample: a product of factors."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.line.factors import Factor
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.sums import BinnedSum


class InitialEstimate(NamedTuple):
    """The approximate mode of the posterior, as the pivot's z and the log rate, and its widths."""

    pivot: float
    z: float
    log_rate: float
    z_width: float
    log_rate_width: float

    def build_nodes(self, z_steps: Array, log_rate_steps: Array) -> Nodes:
        """The parameters at these multiples of the widths from the estimate."""
        log_rate = self.log_rate + self.log_rate_width * log_rate_steps
        return Nodes.from_pivot(self.pivot, self.z + self.z_width * z_steps, log_rate)


class SampleLikelihood:
    def __init__(self, base: BaseDensity, factors: Sequence[Factor]) -> None:
        self.base, self.factors = base, factors
        self.size = sum(factor.size for factor in factors)
        self.effective_size = sum(factor.effective_size for factor in factors)
        lows, highs = zip(*(factor.required_range for factor in factors), strict=True)
        self.required_range = np.array([min(lows), max(highs)])
        sums = (factor.log_value for factor in factors)
        self.binned_sums = [s for s in sums if isinstance(s, BinnedSum) and s.is_approximate]

    def __call__(self, nodes: Nodes) -> Array:
        """The log likelihood."""
        return sum((factor.log_value(nodes) for factor in self.factors), self.size * nodes.log_rate)

    @property
    def cost(self) -> int:
        return sum(factor.cost for factor in self.factors)

    @cached_property
    def kink_values(self) -> list[Array]:
        """For each breakpoint of the base density, the values that kink the likelihood there."""
        edges = self.base.lower, self.base.upper
        return [
            _merge_values([factor.get_kink_values(breakpoint in edges) for factor in self.factors])
            for breakpoint in self.base.breakpoints
        ]

    @cached_property
    def peak_values(self) -> Array:
        return _merge_values([factor.peak_values for factor in self.factors])

    @cached_property
    def step_values(self) -> Array:
        return _merge_values([factor.step_values for factor in self.factors])

    @property
    def exact_values(self) -> Array:
        return _merge_values([factor.exact_values for factor in self.factors])

    def refine_approximation(self, probes: Nodes) -> bool:
        """Make the binned sums accurate around these nodes; say whether that changed them."""
        if not (self.binned_sums and probes.offset.size):
            return False
        column = probes.take(np.arange(probes.offset.size)[:, None])
        return sum(binned_sum.refine_approximation(column) for binned_sum in self.binned_sums) > 0

    def estimate_parameters(self, has_location: bool, has_scale: bool) -> InitialEstimate:
        """Match three quantiles of the data to those of the base density."""
        points = max(self.factors, key=lambda factor: factor.effective_size).compute_quartiles()
        ranks = sum(factor.compute_ranks(points) for factor in self.factors)
        total_count = sum(factor.total_count for factor in self.factors)
        ranks = np.clip(ranks, 0.25, total_count - 0.25)
        z = self.base.approximate_quantile(np.log(ranks / (total_count - ranks)))
        rate = 1.0
        if has_scale and has_location:
            rate = (z[2] - z[0]) / (points[2] - points[0])
        elif has_scale:
            rate = max(np.abs(z).sum(), 1e-3 * self.base.peak_width) / np.abs(points).sum()
        log_rate = float(np.log(rate)) if 0 < rate < np.inf else 0.0
        root = max(self.effective_size, 1) ** 0.5
        return InitialEstimate(
            points[1], z[1], log_rate, 1.4 * self.base.peak_width / root, 1.1 / root
        )

    def compute_collapse_growth(self, points: Array) -> Array:
        """The power of 1/σ as which the likelihood grows when σ shrinks onto each point."""
        return self.size - np.sum([f.compute_collapse_order(points) for f in self.factors], axis=0)


def _merge_values(parts: list[Array]) -> Array:
    return reduce(np.union1d, parts)
