"""The numeric checks that vector, regression and user-defined groups have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m, n, y, z
from minimaxsym.verification.numeric.comparison import NumericComparison, Sides
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, Values
from minimaxsym.verification.numeric.quadrature import build_rule
from minimaxsym.verification.numeric.trials import Trial, choose_constants
from minimaxsym.verification.numeric.vector_evaluation import ParameterNodes, VectorEvaluator


@dataclass(frozen=True, eq=False)
class GroupSample:
    """`size` transformed observations and then two future ones. Scalars take one column."""

    xs: Array
    size: int
    design: Array
    nodes: ParameterNodes | None = None  # for a formula that holds a GroupIntegral
    sampling_error: float = 0.0  # of q* on those nodes


class GroupChecks(ABC):
    """Each `compare_` method tests `density`: the derived density, or a claim for it."""

    levels: Sequence[int]
    tolerance = 1e-9
    is_scalar = True  # whether an observation is one number

    def __init__(self, marginal: MarginalLikelihood, density: sp.Expr, dim: int = 1) -> None:
        self.marginal, self.density, self.dim = marginal, density, dim
        self._dims = dict.fromkeys(marginal.family.dim.free_symbols, dim)
        self.min_size = int(sp.S(marginal.min_observations).subs(self._dims))
        constants = choose_constants(marginal.family)
        self.family = marginal.family.substitute_constants(constants)
        # In high dimensions, Monte Carlo estimates need a more concentrated posterior.
        self.trial = Trial(self.family, constants, self.min_size + max(2, dim - 1))

    @abstractmethod
    def generate_sample(self, size: int) -> GroupSample: ...

    @abstractmethod
    def transform_sample(self) -> tuple[GroupSample, float]:
        """The image of `sample` under a group element, and the Jacobian at the future value."""

    @abstractmethod
    def build_parameter_rule(
        self, xs: Array, level: int, variable: sp.Symbol, lower: Value, upper: Value, values: Values
    ) -> tuple[Array, Array]:
        """Once `xs` and `level` are bound, the QuadratureRule for a scalar parameter."""

    @cached_property
    def sample(self) -> GroupSample:
        return self.generate_sample(self.trial.size)

    def compare_claim(self, sizes: Sequence[int]) -> Iterator[NumericComparison]:
        def compute_sides(sample: GroupSample, level: int) -> Sides:
            formulas = (self.density, self.marginal.density)
            return [[self.evaluate_density(level, sample, formula)] for formula in formulas]

        for size in (self.trial.size, *(size for size in sizes if size >= self.min_size)):
            sample = self.generate_sample(size)
            yield self.build_comparison(
                partial(compute_sides, sample), sample.sampling_error, sample
            )

    def compare_invariance(self) -> Iterator[NumericComparison]:
        def compute_sides(level: int) -> Sides:
            return [self.evaluate_density(level, image) * jacobian], [self.evaluate_density(level)]

        image, jacobian = self.transform_sample()
        yield self.build_comparison(
            compute_sides, np.hypot(self.sample.sampling_error, image.sampling_error)
        )

    def compare_chain_rule(self) -> Iterator[NumericComparison]:
        def compute_sides(level: int) -> Sides:
            steps = [self.evaluate_density(level, offset=offset) for offset in (0, 1)]
            joint = self.evaluate_density(level, formula=self.marginal.joint_density, length=2)
            return [joint], [np.prod(steps)]

        yield self.build_comparison(compute_sides)

    def build_comparison(
        self,
        compute_sides: Callable[[int], Sides],
        sampling_error: float = 0.0,
        sample: GroupSample | None = None,
    ) -> NumericComparison:
        sample = sample or self.sample
        ys = self.trial.invert_transform(sample.xs[:, 0] if self.is_scalar else sample.xs)
        point = {"data": ys[: sample.size].tolist(), "y": ys[sample.size].tolist()}
        if getattr(self.family.group, "is_regression", False):
            point["design"] = sample.design[: sample.size + 1].tolist()
        point |= {str(c): float(value) for c, value in self.trial.constants.items()}
        levels = self.levels[-1:] if sampling_error else self.levels
        return NumericComparison(
            compute_sides, lambda _: point, levels, self.tolerance, False, sampling_error
        )

    def evaluate_density(
        self,
        level: int,
        sample: GroupSample | None = None,
        formula: sp.Expr | None = None,
        offset: int = 0,
        length: int = 1,
        points: Array | None = None,
    ) -> Value:
        """The density in x of `length` future values after `offset` of them, or of each point."""
        sample = sample or self.sample
        size, ys = sample.size + offset, self.trial.invert_transform(sample.xs)
        future = ys[size : size + length].ravel()
        future = future if points is None else self.trial.invert_transform(points)
        jacobians = Evaluator()(self.family.transform.jacobian, {y: future}) + 0 * future
        if points is not None and sample.nodes:
            future = future[..., None]  # the nodes take the last axis
        values = self.trial.values | self._dims | {m: float(size), n: float(length)}
        ys, values[y] = (ys[:, 0], future[0]) if self.is_scalar else (ys, future[: self.dim])
        rule = partial(self.build_any_rule, sample.xs, level)
        evaluate = VectorEvaluator(self.marginal.statistics, ys, sample.design, rule, sample.nodes)
        with np.errstate(all="ignore"):
            density = evaluate(self.density if formula is None else formula, values)
            return np.squeeze(density) / jacobians.prod(0)

    def build_any_rule(
        self, xs: Array, level: int, variable: sp.Symbol, lower: Value, upper: Value, values: Values
    ) -> tuple[Array, Array]:
        """`build_parameter_rule`, extended to the integral of the base density."""
        if variable != z:
            return self.build_parameter_rule(xs, level, variable, lower, upper, values)
        breakpoints = [*self.trial.base_breakpoints, *self.trial.quantiles]
        return build_rule(lower, upper, breakpoints, np.ptp(self.trial.quantiles), 5)
