"""Numeric checks of a family on the line."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import RealPart
from minimaxsym.symbols import m, n, x, y
from minimaxsym.verification.numeric.comparison import NumericComparison, Sides
from minimaxsym.verification.numeric.definition import ParameterRule, integrate_definition
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, create_context
from minimaxsym.verification.numeric.prior import build_translation
from minimaxsym.verification.numeric.quadrature import build_log_rule, build_rule, sum_finite
from minimaxsym.verification.numeric.trials import Trial, build_trials
from minimaxsym.verification.transformed import get_image_sign, rewrite_density_in_x

_LEVELS = (3, 4, 5)
_DIGITS = 40


class LineChecks:
    """Each `compare_` method tests `density`: the derived density, or a claim for it."""

    def __init__(self, marginal: MarginalLikelihood, density: sp.Expr) -> None:
        self.marginal, self.family, self.density = marginal, marginal.family, density
        integrals = sp.Tuple(density, marginal.density).atoms(sp.Integral)
        self.integral_depth = max((len(integral.limits) for integral in integrals), default=0)
        self.trials = build_trials(marginal, ((0, 1, 5), (0, 2), (1,))[min(self.integral_depth, 2)])
        self._context = None if self.integral_depth else create_context(_DIGITS)
        formulas = [*{density, marginal.density}]
        self._locate_breakpoints = cache(
            lambda t: t.locate_breakpoints(marginal.statistics, formulas)
        )

    def compare_claim(self, sizes: Sequence[int]) -> Iterator[NumericComparison]:
        def compute_sides(trial: Trial, ys: list[float], level: int) -> Sides:
            formulas = (self.density, self.marginal.density)
            return [
                self._evaluate_density(formula, trial, trial.xs, ys, level) for formula in formulas
            ]

        for trial in (*self.trials, *(replace(self.trials[0], size=size) for size in sizes)):
            points = self._choose_points(trial, is_sparse=self.integral_depth > 1)
            ys = [*trial.invert_transform(points), *self._list_outside_values()]
            yield self._build_comparison(partial(compute_sides, trial, ys), _describe_y(trial, ys))

    def compare_normalisation(self) -> Iterator[NumericComparison]:
        for trial in self.trials[:2]:
            yield NumericComparison(
                lambda level, trial=trial: ([self._integrate_density(trial, level)], [1.0]),
                lambda _, trial=trial: trial.describe_point(),
                (2, 3) if self.integral_depth > 1 else _LEVELS,
            )

    def compare_invariance(self) -> Iterator[NumericComparison]:
        def compute_sides(
            trial: Trial, points: Array, shift: float, scale: float, level: int
        ) -> Sides:
            after = self._evaluate_in_x(
                trial, shift + scale * trial.xs, shift + scale * points, level
            )
            return after * abs(scale), self._evaluate_in_x(trial, trial.xs, points, level)

        group = self.family.group
        for index, trial in enumerate(self.trials):
            shift = (0.6 - index) * trial.width if group.has_location else 0.0
            scale = 1.5 if group.has_scale else 1.0
            scale *= -1 if self.family.signed and index % 2 == 0 else 1
            points = self._choose_points(trial, is_sparse=self.integral_depth > 1)
            yield self._build_comparison(
                partial(compute_sides, trial, points, shift, scale),
                _describe_y(trial, [*trial.invert_transform(points)], shift=shift, scale=scale),
            )

    def compare_prior(self) -> Iterator[NumericComparison]:
        return build_translation(self.marginal).compare_sides(self.trials[0].constants)

    def compare_chain_rule(self) -> Iterator[NumericComparison]:
        def compute_sides(trial: Trial, blocks: list[Array], level: int) -> Sides:
            methods = (self._evaluate_joint, self._multiply_steps)
            return [[method(trial, block, level) for block in blocks] for method in methods]

        for trial in self.trials:
            points = self._choose_points(trial, is_sparse=True)
            blocks = [points[[1, 0]], points[[2, 1]], points[[0]]][
                : 3 - min(self.integral_depth, 2)
            ]
            yield self._build_comparison(
                partial(compute_sides, trial, blocks),
                lambda index, trial=trial, blocks=blocks: trial.describe_point(
                    future=trial.invert_transform(blocks[index]).tolist()
                ),
            )

    def compare_quadrature(self) -> Iterator[NumericComparison]:
        def compute_sides(trial: Trial, points: Array, ys: list[float], level: int) -> Sides:
            expected = integrate_definition(
                trial, compute_prior_density(self.family), points, level
            )
            padding = [0.0] * (len(ys) - len(points))
            return self._evaluate_density(self.density, trial, trial.xs, ys, level), [
                *expected,
                *padding,
            ]

        is_nested = len(self.family.group.parameters) > 1
        for trial in self.trials[: 2 if is_nested else None]:
            points = self._choose_points(trial, is_sparse=is_nested)
            ys = [*trial.invert_transform(points), *self._list_outside_values()]
            yield NumericComparison(
                partial(compute_sides, trial, points, ys),
                _describe_y(trial, ys),
                _LEVELS[:2] if is_nested else _LEVELS,
                is_first_exact=not self.integral_depth,
            )

    def _build_comparison(
        self, compute_sides: Callable[[int], Sides], describe: Callable[..., dict[str, object]]
    ) -> NumericComparison:
        if self.integral_depth:
            return NumericComparison(compute_sides, describe, _LEVELS[: 4 - self.integral_depth])
        return NumericComparison(compute_sides, describe, tolerance=1e-10)

    def _choose_points(self, trial: Trial, is_sparse: bool) -> Array:
        """Future x in every branch or, if `is_sparse`, below, among and above the data."""
        points = trial.choose_future_points(self._locate_breakpoints(trial))
        if not is_sparse:
            return points
        middle = trial.xs.min() + 0.37 * np.ptp(trial.xs)
        below, above = points[points < trial.xs.min()], points[points > trial.xs.max()]
        return np.array([below[-1], middle if trial.size > 1 else above[1], above[0]])

    def _list_outside_values(self) -> list[float]:
        """Values that Y cannot take."""
        ends = ((self.family.transform.lower, -0.4), (self.family.transform.upper, 0.4))
        return [float(end) + offset for end, offset in ends if end.is_number and end.is_finite]

    def _create_evaluator(self, trial: Trial, xs: Array, level: int) -> Evaluator:
        sample, rule = trial.invert_transform(xs), ParameterRule(trial, xs, level)
        return Evaluator(self.marginal.statistics, sample, rule, self._context)

    def _evaluate_density(
        self, formula: sp.Expr, trial: Trial, xs: Array, ys: Value, level: int
    ) -> Value:
        evaluate = self._create_evaluator(trial, xs, level)
        return np.array([evaluate(formula, {**trial.values, m: float(len(xs)), y: v}) for v in ys])

    def _evaluate_in_x(self, trial: Trial, xs: Array, points: Array, level: int) -> Value:
        ys = trial.invert_transform(points)
        jacobian = Evaluator()(trial.family.transform.jacobian, {y: ys})
        return self._evaluate_density(self.density, trial, xs, ys, level) / jacobian

    def _evaluate_joint(self, trial: Trial, block: Array, level: int) -> Value:
        evaluate = self._create_evaluator(trial, np.append(trial.xs, block), level)
        return evaluate(self.marginal.joint_density, {**trial.values, n: float(len(block))})

    def _multiply_steps(self, trial: Trial, block: Array, level: int) -> Value:
        product = 1.0
        for index, point in enumerate(trial.invert_transform(block)):
            if product != 0:
                past = np.append(trial.xs, block[:index])
                product *= self._evaluate_density(self.density, trial, past, [point], level)[0]
        return product

    def _integrate_density(self, trial: Trial, level: int) -> float:
        density = rewrite_density_in_x(self.density, self.family.transform)

        def bind_point(point: Value) -> dict[sp.Basic, Value]:
            return trial.values | {x: point, y: trial.invert_transform(point)[()]}

        with np.errstate(all="ignore"):
            points, weights = self._build_future_rule(trial, level)
            precise = self._create_evaluator(trial, trial.xs, level)
            # Sums of residues cancel, and floats can overflow where mpmath's numbers do not.
            if not density.has(RealPart):
                floats = Evaluator(
                    precise.definitions, trial.invert_transform(trial.xs), precise.rule
                )
                batches = self._split_batches(points)
                heights = np.concatenate([floats(density, bind_point(b)) + 0 * b for b in batches])
                if self.integral_depth or np.isfinite(heights).mean() >= 0.5:
                    return sum_finite(heights * weights)
            return sum_finite([precise(density, bind_point(point)) for point in points] * weights)

    def _split_batches(self, points: Array) -> list[Array]:
        """Points that can share a rule. A bound on the scale may hold on one side of 0 only."""
        if self.family.group.has_location:
            return np.array_split(points, len(points) // 4 if self.integral_depth > 1 else 1)
        return np.split(points, np.flatnonzero(np.diff(points < 0)) + 1)

    def _build_future_rule(self, trial: Trial, level: int) -> tuple[Array, Array]:
        breakpoints = self._locate_breakpoints(trial)
        if self.family.group.has_location:
            return build_rule(-np.inf, np.inf, [*breakpoints], trial.width / 2, level)
        if self.density.has(RealPart):
            # A sum of residues is smooth, and cancels near the data, so no nodes may gather there.
            center = np.exp(np.log(np.abs(trial.xs)).mean() + 0.1)
            breakpoints = np.array([-center, center])
        nodes, weights = [], []
        for sign in (side,) if (side := get_image_sign(self.family)) else (-1, 1):
            half_nodes, half_weights = build_log_rule(
                0.0, np.inf, [1.0, *sign * breakpoints], level
            )
            nodes.append(sign * half_nodes)
            weights.append(half_weights)
        return np.concatenate(nodes), np.concatenate(weights)


def _describe_y(
    trial: Trial, ys: list[float], **fields: float
) -> Callable[[int], dict[str, object]]:
    return lambda index: trial.describe_point(y=float(ys[index]), **fields)
