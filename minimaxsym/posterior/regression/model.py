"""A linear model as a `PosteriorModel`, with the future values at one new row."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import override

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.adaptive import Axis
from minimaxsym.posterior.model import Functional, PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.regression.axes import LogRateAxis, build_block_axis, get_log_integrand
from minimaxsym.posterior.regression.blocks import RowBlock, split_blocks
from minimaxsym.posterior.regression.likelihood import FutureRow
from minimaxsym.posterior.regression.parameterizations import Parameterization
from minimaxsym.posterior.regression.proposal import DesignProposal


@dataclass
class DesignModel(PosteriorModel):
    """It has axes only if it is given the parameters at the `modes`, the highest first."""

    parameterization: Parameterization
    row: FutureRow
    tolerance: float
    modes: Array | None = None

    def __post_init__(self) -> None:
        self.dimension, self.size = self.parameterization.dimension, self.parameterization.size
        self.future = self.parameterization.build_future(self.row)

    @property
    @override
    def cost(self) -> float:
        """Along an axis, a piecewise linear log likelihood is accumulated."""
        if self.modes is None:
            return len(self.parameterization.likelihood.response)
        likelihood = self._blocks[0].likelihood
        is_linear = likelihood.slopes is not None and not likelihood.is_censored
        return 10 if is_linear else len(likelihood.response)

    def estimate_quadrature_cost(self) -> float:
        """Roughly, the evaluations of the base density in one adaptive integral."""
        width = max(block.likelihood.coefficient_count for block in self._blocks)
        end_count = len(self.parameterization.likelihood.ends[0])
        kink_count = len(self._blocks[0].kinks) * min(end_count, 10 * math.sqrt(end_count))
        outer_count = 150.0 ** (width - 1 + self.parameterization.has_rate)
        return (100 + 8 * kink_count) * outer_count * self.cost

    @override
    def compute_log_integrand(self, nodes: Nodes) -> Array:
        return get_log_integrand(nodes)

    @override
    def build_proposal(self, functional: Functional) -> DesignProposal:
        points, log_function = functional
        log_factor = log_function and partial(log_function, self.future)
        arguments = self.parameterization, self.row, self.tolerance, points[0], log_factor
        return DesignProposal(*arguments)

    @override
    def build_axis(self, points: Array) -> Axis | None:
        if self.modes is None:
            return None
        if self.parameterization.has_rate:
            return LogRateAxis(self._blocks, points, self.modes[-1], self.tolerance / 25)
        sigma = self._blocks[0].centre[-1]
        return build_block_axis(self._blocks, points, sigma, self.tolerance / 25)

    @cached_property
    def _blocks(self) -> list[RowBlock]:
        assert self.modes is not None
        return split_blocks(self.parameterization, self.row, self.modes[:, 0])
