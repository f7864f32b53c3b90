"""The name and the formula of a censored fit, where a closed form survives the censoring."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, cast

import numpy as np
lazy import sympy as sp

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.predictive.binding import BoundMarginal
lazy from minimaxsym.codegen.compiler import compile_expression
lazy from minimaxsym.numerics.precision import (
    Context,
    Multiprecision,
    PreciseFunction,
    evaluate_expression,
    private_context,
)
lazy from minimaxsym.predictive.naming import NameTemplate
lazy from minimaxsym.symbolic.exact import MAX_EXACT_SIZE, substitute_statistics
lazy from minimaxsym.symbolic.formulas.censoring import (
    CENSORED_COUNT,
    CensoredForm,
    derive_censored_form,
)
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbolic.statistics import Substitution
lazy from minimaxsym.symbols import m, x, y

type Summary = Mapping[sp.Expr, sp.Expr]  # m and the statistics of exact values that were not kept


class LoweredCensoring:
    """What the name of a censored fit needs from its closed form."""

    def __init__(self, form: CensoredForm) -> None:
        self.side, self.has_threshold = form.side, form.has_threshold
        name, statistics = form.marginal.name, form.marginal.sufficient_statistics
        symbols = [m, CENSORED_COUNT, *(s.symbol for s in statistics)]
        self.name_template = NameTemplate(name, symbols, integer_count=2) if name else None
        in_y = {x: form.marginal.family.transform.formula}
        self._terms = [
            (
                s.kind,
                PreciseFunction(s.term, [x]),
                compile_expression(s.term.xreplace(in_y), [y], "log_abs"),
            )
            for s in statistics
        ]

    @np.errstate(all="ignore")
    def compute_statistics(
        self, context: Context, sample: Observations, points: Array
    ) -> list[Multiprecision]:
        """Each total in logarithms, the others from the extremes of `points`, the sample's x."""
        weights, values = sample.weights, []
        for kind, term, log_term in self._terms:
            low, high = sorted(term(context, end) for end in (points.min(), points.max()))
            if kind == "total":
                values.append(context.exp(log_sum_exp(log_term(sample.values) + np.log(weights))))
            elif kind in ("excess", "shortfall"):
                edge = points.min() if kind == "excess" else points.max()
                values.append(context.mpf(weights @ np.abs(points - edge)))
            else:
                values.append({"minimum": low, "maximum": high, "range": high - low}[kind])
        return values


class CensoredFit(NamedTuple):
    """A closed form of censored data. The `limits` are exact values or censoring limits."""

    bound: BoundMarginal
    direction: int
    form: LoweredCensoring
    limits: Observations
    censored_count: int
    summaries: list[Summary]

    @property
    def marginal(self) -> MarginalLikelihood:
        return _derive_marginal(self.bound, self.direction)

    @property
    def name(self) -> str | None:
        if (template := self.form.name_template) is None:
            return None
        with private_context(60) as context:
            if self.summaries:
                merged = self._compute_statistics(is_exact=False)
                symbols = [m, *(s.symbol for s in self.marginal.sufficient_statistics)]
                size, *values = (evaluate_expression(merged[s], context) for s in symbols)
            else:
                size, values = self.limits.size - self.censored_count, self._reduce_limits(context)
            return template.fill_parameters(context, [size, self.censored_count, *values])

    @property
    def density(self) -> sp.Expr:
        values = self._compute_statistics(self.limits.values.size <= MAX_EXACT_SIZE)
        count = values.pop(CENSORED_COUNT)
        if count > MAX_EXACT_SIZE:  # a power with this exponent would be too long to write out
            count = sp.Float(count, 60)
        return substitute_statistics(self.marginal, values, {CENSORED_COUNT: count})

    def _reduce_limits(self, context: Context) -> list[Multiprecision]:
        points = self.bound.numeric_family.transform.forward(self.limits.values)
        return self.form.compute_statistics(context, self.limits, points)

    def _compute_statistics(self, is_exact: bool) -> Substitution:
        family, statistics = self.marginal.family, self.marginal.sufficient_statistics
        blocks = [*map(dict, self.summaries)]
        if self.limits.size and is_exact:
            exact = (sp.Rational(to_fraction(value)) for value in self.limits.exact_values)
            points = [family.transform.formula.xreplace({y: value}) for value in exact]
            blocks.append(statistics.evaluate_sample(points, [*map(int, self.limits.weights)], {}))
        elif self.limits.size:
            with private_context(60) as context:
                pairs = zip(statistics, self._reduce_limits(context), strict=True)
                block = {s.symbol: sp.Float(value, 15) for s, value in pairs}
            blocks.append(block | {m: sp.Integer(self.limits.size)})

        def merge_blocks(first: Substitution, second: Substitution) -> Substitution:
            increments = statistics.compute_increments(second, second[m]) | {m: second[m]}
            return {s: first[s] + step.xreplace(first) for s, step in increments.items()}

        values, count = reduce(merge_blocks, blocks), sp.Integer(self.censored_count)
        return values | {m: values[m] - count, CENSORED_COUNT: count}


def match_censored_fit(
    bound: BoundMarginal, observations: Observations, summaries: Sequence[Summary]
) -> CensoredFit | None:
    """For one censored sample of a closed form; None if no formula survives the censoring."""
    if observations.censored.all() and not summaries:
        return None
    transform = bound.numeric_family.transform
    lower, upper = observations.lower_bounds, observations.upper_bounds
    has_lower, has_upper = lower > transform.lower, upper < transform.upper
    is_exact, is_informative = ~observations.censored, has_lower | has_upper
    is_limit = ~is_exact & is_informative
    is_right = not has_upper[is_limit].any()
    if not is_right and has_lower[is_limit].any():
        return None
    direction = 1 if is_right == transform.increasing else -1
    if not (form := _lower_censoring(bound, direction)):
        return None
    values = np.where(is_limit & (not is_right), upper, observations.values)
    unrounded = np.where(values == observations.values, observations.exact_values, values)
    limits = Observations(values, observations.counts, unrounded)
    blocks = [_convert_summary(bound, _derive_marginal(bound, direction), s) for s in summaries]
    with np.errstate(all="ignore"):
        points = transform.forward(values[is_exact | is_limit])
    exact_points, limit_points = (
        points[mask[is_exact | is_limit]] for mask in (is_exact, is_limit)
    )
    if None in blocks or (form.side and (form.side * limit_points <= 0).any()):
        return None
    if form.has_threshold:
        extremes = [
            float(block[s.symbol] * x / s.term)
            for block in filter(None, blocks)
            for s in _derive_marginal(bound, direction).sufficient_statistics
            if s.kind in ("minimum", "maximum") and not (x / s.term).has(x)
        ]
        threshold = np.min(direction * np.append(exact_points, extremes), initial=np.inf)
        if (direction * limit_points < threshold).any():
            return None
    count = int(observations.weights[is_limit].sum())
    limits = limits.select_values(is_exact | is_limit)
    return CensoredFit(bound, direction, form, limits, count, list(filter(None, blocks)))


def _lower_censoring(bound: BoundMarginal, direction: int) -> LoweredCensoring | None:
    if (key := ("censoring", direction)) not in bound.lowered:
        form = derive_censored_form(bound.family, direction)
        bound.lowered[key] = form and LoweredCensoring(form)
    return cast(LoweredCensoring | None, bound.lowered[key])


def _derive_marginal(bound: BoundMarginal, direction: int) -> MarginalLikelihood:
    form = derive_censored_form(bound.family, direction)
    assert form
    return form.marginal


def _convert_summary(
    bound: BoundMarginal, target: MarginalLikelihood, summary: Summary
) -> Summary | None:
    """The summary in the target's statistics, whose terms have numbers for the constants."""
    statistics = bound.marginal.sufficient_statistics
    known = {(s.kind, s.term.xreplace(bound.constants)): s.symbol for s in statistics}
    symbols = {s.symbol: known.get((s.kind, s.term)) for s in target.sufficient_statistics}
    if None in symbols.values():
        return None
    return {m: summary[m]} | {symbol: summary[other] for symbol, other in symbols.items()}
