"""Numeric checks under a user-defined group, such as the rotations of a circle."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import y, z
from minimaxsym.verification.numeric.comparison import NumericComparison
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, Values
from minimaxsym.verification.numeric.groups import GroupChecks, GroupSample
from minimaxsym.verification.numeric.prior import build_translation
from minimaxsym.verification.numeric.quadrature import build_rule, sum_finite

_PROBABILITIES = np.array([0.31, 0.52, 0.44, 0.61, 0.37, 0.69, 0.57])
_MIDPOINT_NODES = (256, 8, 2)  # times 2^level for each parameter, by the number of parameters


class ActionChecks(GroupChecks):
    levels = (3, 4, 5)

    def __init__(self, marginal: MarginalLikelihood, density: sp.Expr) -> None:
        super().__init__(marginal, density)
        self.group, self.period = self.family.group, float(self.family.group.period or 0)
        assert self.group.user_action is not None
        self._ranges = self.group.user_action.ranges
        self._element = self.group.user_action.sample_elements()[0]
        # The midpoint rule converges erratically across a jump, so its error estimate is weak.
        self.tolerance = 1e-9 if self.period else 0.02

    def generate_sample(self, size: int) -> GroupSample:
        xs = self.trial.base.ppf(np.resize(_PROBABILITIES, size + 2))
        return GroupSample(xs[:, None], size, np.empty(0))

    def transform_sample(self) -> tuple[GroupSample, float]:
        action, sample = self.group.act(self._element, z), self.sample
        jacobian = abs(Evaluator()(action.diff(z), {z: sample.xs[sample.size, 0]}))
        return replace(sample, xs=Evaluator()(action, {z: sample.xs})), jacobian

    def build_parameter_rule(
        self, xs: Array, level: int, variable: sp.Symbol, lower: Value, upper: Value, values: Values
    ) -> tuple[Array, Array]:
        depth = max(map(np.ndim, values.values()), default=0)
        if not self.period:
            count = _MIDPOINT_NODES[len(self.group.parameters) - 1] * 2**level
            nodes, weights = _build_midpoint_rule(lower, upper, count)
            return nodes.reshape(-1, *[1] * depth), weights.reshape(-1, *[1] * depth)
        speed, points = float(self.group.action.diff(variable)), [*xs[:, 0], values.get(y, 0.0)]
        angles, weights = self._build_circle_rule(min(lower * speed, upper * speed), points, level)
        return angles / speed, weights / abs(speed)

    def compare_normalisation(self) -> Iterator[NumericComparison]:
        yield self.build_comparison(lambda level: ([self._integrate_mass(level)], [1.0]))

    def compare_prior(self) -> Iterator[NumericComparison]:
        return build_translation(self.marginal).compare_sides(self.trial.constants)

    def compare_quadrature(self) -> Iterator[NumericComparison]:
        values = dict(zip(self.group.parameters, map(float, self._element), strict=True))
        values[y] = Evaluator()(self.group.action, {**values, z: (point := self.sample.xs[0, 0])})
        solutions = sp.solve(self.group.action - y, z, check=False)
        if inverses := [s for s in solutions if np.isclose(Evaluator()(s, values), point)]:
            yield self.build_comparison(
                lambda k: ([self.evaluate_density(k)], [self._integrate_definition(inverses[0], k)])
            )

    def _build_circle_rule(
        self, start: float, xs: Iterable[Value], level: int
    ) -> tuple[Array, Array]:
        """A rule for one period, with a breakpoint where a value meets an end of the support."""
        ends = [float(end) for end in self.family.support]
        breakpoints = [start + (value - end - start) % self.period for value in xs for end in ends]
        return build_rule(start, start + self.period, breakpoints, 1.0, level)

    def _integrate_mass(self, level: int) -> float:
        if self.period:
            edges = np.ravel([self.sample.xs + float(end) for end in self.family.support])
            nodes, weights = self._build_circle_rule(float(self.family.lower), edges, level)
        else:
            nodes, weights = _build_midpoint_rule(-np.inf, np.inf, 2 ** (level + 6))
            level = 2  # on any nodes, an integral form is a mixture of base densities
        batches = np.array_split(nodes[None], len(nodes) // 256 + 1, axis=1)
        heights = [self.evaluate_density(level, points=batch) for batch in batches]
        return sum_finite(np.concatenate(heights) * weights)

    @np.errstate(all="ignore")
    def _integrate_definition(self, inverse: sp.Expr, level: int) -> float:
        """`inverse` is the z that the action maps to y."""

        def evaluate_likelihood(point: float) -> Array:
            zs, slope = Evaluator()(sp.Tuple(inverse, inverse.diff(y)), {**values, y: point})
            zs = lower + (zs - lower) % self.period if self.period else zs
            return np.exp(self.trial.evaluate_log_kernel(zs)) * np.abs(slope)

        xs, values, weights = self.sample.xs, dict(self.trial.values), np.ones(())
        for symbol, (first, last) in zip(self.group.parameters, self._ranges, strict=True):
            rule = self.build_parameter_rule(xs, level, symbol, float(first), float(last), values)
            values[symbol], weights = rule[0], weights * rule[1]
        lower, upper = map(float, self.family.support)
        *past, future = map(evaluate_likelihood, xs[: self.sample.size + 1, 0])
        weights = weights * Evaluator()(self.marginal.prior, values) * np.prod(past, axis=0)
        zs, z_weights = self.build_any_rule(xs, level, z, lower, upper, {})
        mass = sum_finite(np.exp(self.trial.evaluate_log_kernel(zs)) * z_weights)
        return np.divide(sum_finite(weights * future), sum_finite(weights) * mass)


def _build_midpoint_rule(lower: float, upper: float, count: int) -> tuple[Array, Array]:
    """The midpoint rule in arctan of the variable. It needs no breakpoints."""
    first, last = np.arctan([lower, upper])
    nodes = np.tan(first + (last - first) * (np.arange(count) + 0.5) / count)
    return nodes, (1 + nodes**2) * (last - first) / count
