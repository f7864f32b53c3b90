"""Concrete constants, samples and future values at which numeric checks evaluate formulas."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.families.signs import find_kinks
from minimaxsym.families.transform import Transform
from minimaxsym.families.validity import check_density
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m, x, y, z
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, Values
from minimaxsym.verification.transformed import rewrite_in_x

_CONSTANT_VALUES = [sp.Rational(k, 10) for k in (17, 26, 7, 43, 3, 13, 91)]
_MAX_CONSTANT_CHOICES = 60
_MAX_SAMPLE_SIZE = 200
_GOLDEN_RATIO = 0.6180339887


def apply_transform(transform: Transform, ys: ArrayLike) -> Array:
    return Evaluator()(transform.formula, {y: np.asarray(ys, float)})


@np.errstate(all="ignore")
def invert_transform(transform: Transform, xs: ArrayLike) -> Array:
    """The y of each x, by bisection if the inverse has no formula."""
    xs = np.asarray(xs, float)
    if transform.inverse is not None:
        return Evaluator()(transform.inverse, {x: xs})
    lower, upper = np.arcsinh(
        np.clip([float(transform.lower), float(transform.upper)], -1e99, 1e99)
    )
    for _ in range(70):
        middle = (lower + upper) / 2
        is_below = (apply_transform(transform, np.sinh(middle)) < xs) == transform.increasing
        lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
    return np.sinh(middle)


@dataclass(frozen=True, eq=False)
class Trial:
    """A sample that the family could generate, with x of order one where that is possible."""

    family: Family  # with numbers in place of its constants
    constants: ConstantValues
    size: int
    seed: int = 0

    @cached_property
    def base(self) -> BaseDensity:
        """The distribution of Z. It only positions values and panels."""
        return build_base_density(self.family)

    @cached_property
    def quantiles(self) -> Array:
        return self.base.ppf(np.array([0.13, 0.51, 0.88]))

    @cached_property
    def xs(self) -> Array:
        fractions = (0.3 + _GOLDEN_RATIO * np.arange(self.seed, self.seed + self.size)) % 1
        return self._map_to_x(self.base.ppf(0.06 + 0.88 * fractions))

    @cached_property
    def width(self) -> float:
        """The length of an interval that holds most values of x."""
        return float(np.ptp(self._map_to_x(self.quantiles)))

    @cached_property
    def values(self) -> dict[sp.Basic, Value]:
        return {m: float(self.size), **{c: float(value) for c, value in self.constants.items()}}

    @cached_property
    def base_breakpoints(self) -> Array:
        """The edges and kinks of the base density, with their reflections if scales are signed."""
        points = self.base.breakpoints[np.isfinite(self.base.breakpoints)]
        return np.unique([*points, *-points]) if self.family.signed else points

    def invert_transform(self, xs: ArrayLike) -> Array:
        return invert_transform(self.family.transform, xs)

    def evaluate_log_kernel(self, zs: Array) -> Array:
        """The logarithm of the unnormalised base density."""
        lower, upper = map(float, self.family.support)
        logs = Evaluator().evaluate_log_abs(self.family.density, {z: zs})
        return np.where((lower < zs) & (zs < upper), logs, -np.inf)

    def locate_breakpoints(self, definitions: Values, formulas: Sequence[sp.Expr]) -> Array:
        """The x at which q* or one of `formulas` may change branch, and a few central ones."""
        points, edges = [*self._map_to_x(self.quantiles)], self.base_breakpoints
        group, transform = self.family.group, self.family.transform
        if len(edges):
            points += [*self.xs]
        if not group.has_scale:
            points += [*np.add.outer(self.xs, np.subtract.outer(edges, edges)).ravel()]
        elif not group.has_location:
            ratios = [a / b for a in edges for b in edges if b]
            points += [0.0, *np.outer(self.xs, ratios).ravel()]
        evaluate = Evaluator(definitions, self.invert_transform(self.xs))
        for formula in formulas:
            for variable, form in ((y, formula), (x, rewrite_in_x(formula, transform))):
                for kink in find_kinks(form, variable):
                    if kink.free_symbols <= {*self.values, *definitions}:
                        point = evaluate(kink, self.values)
                        points.append(apply_transform(transform, point) if variable == y else point)
        lower, upper = map(float, self.family.image)
        distinct = np.unique([point for point in np.array(points, float) if lower < point < upper])
        return distinct[np.diff(distinct, prepend=-np.inf) > 1e-12 * np.abs(distinct)]

    def choose_future_points(self, breakpoints: Array) -> Array:
        """One x between each two breakpoints, and two beyond each end."""
        lower, upper = map(float, self.family.image)
        offsets, factors = np.array([0.37, 1.9]) * self.width, np.array([0.7, 0.2])
        first = breakpoints[0] - offsets if np.isinf(lower) else breakpoints[0] * factors
        last = breakpoints[-1] + offsets if np.isinf(upper) else breakpoints[-1] * factors
        return np.sort([*first, *(breakpoints[:-1] + 0.43 * np.diff(breakpoints)), *last])

    def describe_point(self, **fields: object) -> dict[str, object]:
        """The start of a counterexample."""
        constants = {c.name: float(value) for c, value in self.constants.items()}
        return {"data": self.invert_transform(self.xs).tolist(), **constants, **fields}

    def _map_to_x(self, zs: Array) -> Array:
        """Apply the group element from which the sample comes."""
        group, (lower, median, upper) = self.family.group, self.quantiles
        if not group.has_scale:
            return zs - median + 0.3 * (upper - lower)
        if not group.has_location:
            return 1.7 * zs / max(abs(lower), abs(upper))
        return 0.3 + 1.7 * (zs - median) / (upper - lower)


def build_trials(marginal: MarginalLikelihood, extra_sizes: Sequence[int]) -> list[Trial]:
    """One trial for each number of observations beyond the least, each with its own constants."""
    trials = [*itertools.islice(_generate_valid_trials(marginal), len(extra_sizes))]
    if not trials:
        names = ", ".join(map(str, marginal.family.constants))
        hint = f"; give values of {names}, as in verify(k=2) or --set k=2" if names else ""
        raise MinimaxError(f"verify found no small sample that satisfies q*'s conditions{hint}")
    pairs = enumerate(zip(itertools.cycle(trials), extra_sizes, strict=False))
    return [replace(trial, size=trial.size + extra, seed=seed) for seed, (trial, extra) in pairs]


def _generate_valid_trials(marginal: MarginalLikelihood) -> Iterator[Trial]:
    least = int(marginal.min_observations)
    for constants in generate_constants(marginal.family):
        family = marginal.family.substitute_constants(constants)
        try:
            for size in (
                size for size in (least, least + 2, least + 8) if size <= _MAX_SAMPLE_SIZE
            ):
                trial = Trial(family, constants, size)
                evaluate = Evaluator(marginal.statistics, trial.invert_transform(trial.xs))
                if all(evaluate(condition, trial.values) for condition in marginal.conditions):
                    yield trial
                    break
        except MinimaxError:
            if not constants:
                raise


def generate_constants(family: Family) -> Iterator[ConstantValues]:
    """Generic values that satisfy the constants' assumptions and give a valid density."""
    count = len(_CONSTANT_VALUES) if family.constants else 1
    signs = (1,) if all(c.is_nonnegative for c in family.constants) else (1, -1)
    choices = itertools.product((1, -1, 3, 2)[:count], signs, range(count))
    for stride, sign, start in itertools.islice(choices, _MAX_CONSTANT_CHOICES):
        values = {}
        for index, constant in enumerate(family.constants):
            value = _CONSTANT_VALUES[(start + index * stride) % count]
            value = sp.ceiling(value) if constant.is_integer else value
            is_negative = constant.is_nonpositive or (sign < 0 and not constant.is_nonnegative)
            values[constant] = -value if is_negative else value
        if is_valid_density(family, values):
            yield values


def choose_constants(family: Family) -> ConstantValues:
    for constants in generate_constants(family):
        return constants
    names = ", ".join(map(str, family.constants))
    raise MinimaxError(f"verify found no valid values of {names}; give them, as in verify(k=2)")


def is_valid_density(family: Family, constants: ConstantValues) -> bool:
    try:
        if constants:
            bound = family.substitute_constants(constants)
            check_density(bound.density, *bound.support)
    except MinimaxError:
        return False
    return True
