"""The symbolic result for every group: the marginal likelihood, with the sample size m symbolic.

    M_m = ∫ Π p(Y_i | θ) prior(θ) dθ          q* = M_(m+n) / M_m

A builder in `groups` states M_m and how its statistics are updated. The ratio, the joint density
and the code length follow here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self, overload

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic import piecewise
from minimaxsym.symbolic.collection import collect_logs, collect_powers
from minimaxsym.symbolic.conditions import Condition
from minimaxsym.symbolic.guarantee import Guarantee, find_guarantee
from minimaxsym.symbolic.integrate import IntegratedTerm
from minimaxsym.symbolic.likelihood import Likelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.naming import build_name
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.products import expand_log, simplify_product
from minimaxsym.symbolic.ratio import Piece, is_zero_possible
from minimaxsym.symbolic.statistics import Statistics, Substitution, substitute_observation
from minimaxsym.symbolic.steps import DENSITY, MARGINAL, RATIO, Equation, Phrase, Step
from minimaxsym.symbols import m, n, y

type Form = Literal["closed", "finite-sum", "integral"]
type MarginalKind = Literal[
    "line",  # location, scale or both, perhaps in a user's parameterization
    "signed-line",  # a scale of either sign, which the data reveal
    "circle",  # rotations
    "action",  # any other user-defined group
    "coordinates",  # a vector location: independent coordinates
    "shared-scale",  # a vector location and one scale
    "normal",  # normal vectors in closed form
    "regression",  # normal regression in closed form
    "parallelogram",  # a uniform base density under the affine group of the plane
    "correlated",  # normal or jointly t errors with a known correlation structure
    "shrinkage",  # a normal mean under a shrinkage prior
    "markov",  # errors that form a Markov chain
    "unreduced",  # any other vector or regression family
]


class LazyField[T]:
    """A dataclass field given as a value, or as a function of the instance to call once."""

    def __init__(self, default: T | Callable[[MarginalLikelihood], T]) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, instance: object, value: T | Callable[[MarginalLikelihood], T]) -> None:
        vars(instance)[self.name] = self.default if isinstance(value, LazyField) else value

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> T | Self:
        if instance is None:
            return self
        if callable(value := vars(instance)[self.name]) and not isinstance(value, sp.Basic):
            vars(instance)[self.name] = value(instance)
        return vars(instance)[self.name]


def _build_observation_factor(marginal: MarginalLikelihood) -> sp.Expr:
    carrier = substitute_observation(piecewise.replace_piecewise(marginal.carrier), marginal.family)
    return carrier * marginal.jacobian.xreplace({y: Y[i]})


def build_cdf(marginal: MarginalLikelihood) -> sp.Expr:
    family, pieces = marginal.family, marginal.pieces
    if pieces and all(piece.distributions for piece in pieces):
        return piecewise.build_cdf(pieces, family, marginal.sufficient_statistics)
    return piecewise.integrate_below(marginal.density, family)


def _build_name(marginal: MarginalLikelihood) -> Phrase | None:
    name = build_name(marginal.pieces, marginal.family.transform) if marginal.pieces else None
    return name and name.map_formulas(marginal.sufficient_statistics.simplify_ranges)


def _build_headline(marginal: MarginalLikelihood) -> tuple[Equation, ...]:
    if marginal.is_ratio_long:
        return (DENSITY, RATIO), (MARGINAL, marginal.formula)
    return ((DENSITY, marginal.density),)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarginalLikelihood:
    """M_m = value × Π observation_factor, reduced as far as the integration rules reach.

    The sample is Y[1], ..., Y[m]; the future values are Y[m + 1], ..., Y[m + n], or y if there is
    one. On the line, x stands for transform(y).
    """

    family: Family
    kind: MarginalKind
    form: Form
    mass: sp.Expr  # the integral of family.density; an Integral where no rule evaluates it
    prior: sp.Expr  # in the parameters of the group as the user stated it
    min_observations: int | sp.Expr  # for smaller m, the marginal is proved to diverge
    constraints: tuple[Condition, ...] = ()  # on the statistics and the constants
    notation: dict[str, str] = field(default_factory=dict)  # the LaTeX of symbols, by name
    # Named subexpressions that numeric code evaluates. Each builder documents its own.
    subexpressions: LazyField[dict[str, sp.Expr]] = LazyField({})

    # In m and the statistics. It may hold `Mass` nodes, and the remaining integrals or sums.
    value: LazyField[sp.Expr] = LazyField(sp.nan)
    # One term, or one for each sign of the scale: the integrals evaluated and those that remain.
    parts: tuple[IntegratedTerm, ...] = ()
    carrier: sp.Expr = sp.S.One  # in x: each observation's factor that is free of the parameters
    jacobian: LazyField[sp.Expr] = LazyField(lambda self: self.family.transform.jacobian)  # in y
    observation_factor: LazyField[sp.Expr] = LazyField(_build_observation_factor)  # both, at Y[i]

    # On the line, each statistic's kind and term; empty under the other groups.
    sufficient_statistics: LazyField[Statistics] = LazyField(lambda self: Statistics(self.family))
    definitions: LazyField[Substitution] = LazyField({})  # each statistic of the first m values
    pooling: LazyField[Substitution] = LazyField({})  # each statistic's symbol for m + n values
    update: LazyField[Substitution] = LazyField({m: m + 1})  # m and each statistic once y is added
    support_tests: LazyField[tuple[sp.Basic, ...]] = LazyField(())  # where joint_density is not 0

    # One step: `value` at m + 1 over `value` at m or, on the line, the density of x in pieces.
    ratio: LazyField[sp.Expr] = LazyField(
        lambda self: self.divide_value(self.value.xreplace(self.update))
    )
    pieces: LazyField[tuple[Piece, ...]] = LazyField(())

    # The marginal on the line that this one is an image of, and the map that carries its formulas.
    component: MarginalLikelihood | None = None
    lift_formula: Callable[[sp.Expr], sp.Expr] | None = None
    negative_component: LazyField[MarginalLikelihood | None] = LazyField(None)  # for "signed-line"

    cdf: LazyField[sp.Expr | None] = LazyField(build_cdf)
    name: LazyField[Phrase | None] = LazyField(_build_name)
    criterion: LazyField[sp.Expr | None] = LazyField(None)  # for model selection in regression
    theorem: LazyField[Guarantee] = LazyField(lambda self: find_guarantee(self.family))
    is_ratio_long: bool = False  # if so, summaries show the marginal instead of the density
    headline: LazyField[tuple[Equation, ...]] = LazyField(_build_headline)
    steps: LazyField[tuple[Step, ...]] = LazyField(())
    # The marginal with the likelihood raised to a power t, from which `risk` derives the risk.
    temper: Callable[[sp.Symbol], sp.Expr] | None = None
    # The risk, from a builder whose errors are dependent or whose risk varies with the parameters.
    risk: LazyField[sp.Expr | None] = LazyField(None)

    @property
    def guarantee(self) -> str | None:
        return self.theorem.level

    @property
    def likelihood(self) -> Likelihood:
        """That of the first term, which is for positive scales."""
        return self.parts[0].likelihood

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """The inequalities that m, the statistics and the constants must satisfy."""
        size_test = sp.Ge(m, self.min_observations, evaluate=False)
        return (size_test, *(constraint.relation for constraint in self.constraints))

    @cached_property
    def statistics(self) -> Substitution:
        """The definitions, followed by their counterparts for all m + n values."""
        pooled = (
            pair for pair in self.definitions.items() if self.pool_statistics(pair[0]) != pair[0]
        )
        return self.definitions | {
            self.pool_statistics(s): self.pool_statistics(value) for s, value in pooled
        }

    @cached_property
    def zero_is_possible(self) -> sp.Basic:
        """For a closed form on the line, whether x = 0 has a positive, finite density."""
        return is_zero_possible(self.family, self.sufficient_statistics, self.carrier)

    @cached_property
    def formula(self) -> sp.Expr:
        """M_m in full, in standard special functions."""
        value = collect_powers(self.value) if self._is_gaussian else self.value
        return expand_masses(value) * self.multiply_factors(1, m)

    @cached_property
    def density(self) -> sp.Expr:
        """q* for one future value y."""
        if self.component and self.lift_formula:
            return self.lift_formula(self.component.density)
        family, statistics = self.family, self.sufficient_statistics
        if self.pieces:
            is_closed = self.zero_is_possible == sp.true
            return piecewise.build_density(self.pieces, family, statistics, is_closed)
        if self.kind == "line":
            return piecewise.restrict_ratio(self.ratio, self.parts, family, statistics)
        return self.ratio * self.jacobian

    @cached_property
    def joint_density(self) -> sp.Expr:
        """q* for n future values."""
        if self.component and self.lift_formula:
            return self.lift_formula(self.component.joint_density)
        density = self.pooled_ratio * self.multiply_factors(m + 1, m + n)
        if not self.support_tests:
            return density
        return sp.Piecewise((density, sp.And(*self.support_tests)), (0, True), evaluate=False)

    @cached_property
    def pooled_ratio(self) -> sp.Expr:
        """`value` at m + n over `value` at m."""
        return self.divide_value(self.pool_statistics(self.value))

    @cached_property
    def code_length(self) -> sp.Expr:
        """Minus the natural logarithm of the joint density."""
        if self._is_gaussian:
            factors = self.multiply_factors(m + 1, m + n)
            return collect_logs(self.pooled_ratio) + expand_log(factors, -1)
        return _negate_log(self.joint_density)

    def divide_value(self, numerator: sp.Expr) -> sp.Expr:
        """The `value` of a larger sample over that of the first m, after cancellation."""
        ratio = expand_masses(simplify_product(numerator, 1 / self.value))
        return collect_powers(ratio) if self._is_gaussian or self.kind == "shared-scale" else ratio

    def pool_statistics(self, expr: sp.Basic) -> sp.Basic:
        """The same formula for all m + n values."""
        for statistic, pooled in self.pooling.items():
            if statistic.is_Function:
                expr = expr.replace(statistic.func, pooled.func)
        return expr.xreplace({m: m + n, **self.pooling})

    def multiply_factors(self, first: sp.Expr, last: sp.Expr) -> sp.Expr:
        """The product of `observation_factor` over Y[first], ..., Y[last]."""
        factor = self.observation_factor
        return factor if factor == 1 else sp.Product(factor, (i, first, last))

    @property
    def _is_gaussian(self) -> bool:
        return self.kind in ("normal", "regression")


def _negate_log(density: sp.Expr) -> sp.Expr:
    if isinstance(density, sp.Piecewise):
        return sp.Piecewise(*((_negate_log(e), test) for e, test in density.args), evaluate=False)
    if isinstance(density, sp.Product):
        return sp.Sum(_negate_log(density.function), *density.limits)
    return sp.oo if density == 0 else expand_log(density, -1)
