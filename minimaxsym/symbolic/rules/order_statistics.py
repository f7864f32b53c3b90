"""∫ g(A(μ)) dμ, where A is piecewise linear, as a sum over the intervals between its kinks.

On an interval with slope s the integral is (G(A(start)) − G(A(end))) / s, where G′ = −g.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.signs import find_kinks, refine_on_interval
from minimaxsym.families.support import Interval
from minimaxsym.symbolic.exp_polynomial import (
    CONSTANT,
    LINEAR,
    ExpPolynomial,
    NoMatchError,
    VariableChange,
)
from minimaxsym.symbolic.likelihood import split_support
from minimaxsym.symbolic.notation import OrderStatistic, create_statistic_function, i, j
from minimaxsym.symbolic.products import PowerProduct, multiply_out
from minimaxsym.symbolic.rules.rule import FiniteSum
from minimaxsym.symbolic.statistics import Statistics, substitute_observation
from minimaxsym.symbols import m, x, z

type RealFunction = Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class _PiecewiseLinear:
    """A continuous, piecewise linear function of z."""

    kinks: list[sp.Expr]
    slopes: list[sp.Expr]
    formula: sp.Expr

    @property
    def slope(self) -> sp.Expr:
        triples = zip(self.kinks, self.slopes, self.slopes[1:], strict=False)
        steps = ((right - left) / 2 * sp.sign(z - kink) for kink, left, right in triples)
        return sp.Add((self.slopes[0] + self.slopes[-1]) / 2, *steps)


def sum_over_order_statistics(
    family: Family, value: sp.Expr, carrier: sp.Expr, ends: Interval, statistics: Statistics
) -> FiniteSum:
    """Sum exp(−A) for a location family, or the power of A that integrating the scale leaves."""
    mu = family.group.location
    totals = [s for s in statistics if s.symbol.has(mu)]
    names = [c.name for c in family.constants]
    if not totals and not value.has(mu):
        term, expand = carrier, lambda factor: VariableChange(z).expand_log(1 / factor)
        total, power, factor = (
            create_statistic_function(choose_unused_name("A", names), real=True),
            None,
            value,
        )
    elif len(totals) == 1 and carrier == 1:
        term, expand = totals[0].term, VariableChange(z).expand
        symbol, powers = totals[0].symbol, PowerProduct(value)
        total, power, factor = symbol.func, -powers.pop(symbol), powers.to_expr()
    else:
        raise NoMatchError
    if factor.has(mu):
        raise NoMatchError

    summand = _match_piecewise_linear(term.xreplace({x: z + mu}), family, expand)
    slope = create_statistic_function(choose_unused_name("B", names), real=True)
    summation = _Summation(family, summand, total, slope, power)
    past = factor * summation.sum_intervals(ends, False)
    update = statistics.compute_update()
    ends = (ends[0].xreplace(update), ends[1].xreplace(update))
    with_future = factor.xreplace({m: m + 1}) * summation.sum_intervals(ends, True)
    definitions = {
        function(mu): sp.Sum(substitute_observation(term.xreplace({z: x - mu}), family), (i, 1, m))
        for function, term in ((total, summand.formula), (slope, -summand.slope))
        if past.has(function)
    }
    note = "Between consecutive ones the integrand is elementary."
    return FiniteSum("order statistics", past, with_future, definitions, note)


def _match_piecewise_linear(
    expr: sp.Expr, family: Family, expand: Callable[[sp.Expr], ExpPolynomial]
) -> _PiecewiseLinear:
    pieces = split_support(find_kinks(expr, z), family.support)
    lines = [expand(refine_on_interval(expr, z, *ends)) for ends in pieces]
    kinks = [lower for lower, _ in pieces[1:]]
    if not kinks or not all(line.has_only(LINEAR) for line in lines):
        raise NoMatchError
    formula = lines[0][CONSTANT] + lines[0][LINEAR] * z
    for kink, left, right in zip(kinks, lines, lines[1:], strict=False):
        slope_change = right[LINEAR] - left[LINEAR]
        if multiply_out(right[CONSTANT] - left[CONSTANT] + slope_change * kink) != 0:
            raise NoMatchError  # a jump
        formula += slope_change / 2 * (sp.Abs(z - kink) + z - kink)
    return _PiecewiseLinear(kinks, [line[LINEAR] for line in lines], multiply_out(formula))


@dataclass(frozen=True)
class _Summation:
    family: Family
    summand: _PiecewiseLinear
    total: RealFunction
    slope: RealFunction
    power: sp.Expr | None  # g(A) is A**-power, or exp(−A) if this is None

    def sum_intervals(self, ends: Interval, with_future: bool) -> sp.Expr:
        summand, size = self.summand, m + 1 if with_future else m
        power = self.power.xreplace({m: size}) if self.power is not None else None
        finite = [end for end in ends if not end.is_infinite]
        terms = sp.Tuple(*(substitute_observation(x - kink, self.family) for kink in summand.kinks))
        extras = sp.Tuple(*(x - kink for kink in summand.kinks if with_future), *finite)
        count = size * len(summand.kinks) + len(finite)

        def get_knot(rank: sp.Expr) -> sp.Expr:
            point = OrderStatistic(terms, (i, 1, m), rank, extras)
            return sp.Min(sp.Max(point, ends[0]), ends[1]) if finite else point

        def evaluate_point(point: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
            """g(A) and G(A)."""
            total = self.total(point)
            total += summand.formula.xreplace({z: x - point}) if with_future else 0
            if power is None:
                return sp.exp(-total), sp.exp(-total)
            return total**-power, total ** (1 - power) / (power - 1)

        start, end = get_knot(j), get_knot(j + 1)
        if len(summand.kinks) == 1 and not finite:
            slope = multiply_out(-j * summand.slopes[0] - (size - j) * summand.slopes[1])
        else:
            middle = (start + end) / 2
            slope = self.slope(middle)
            slope -= summand.slope.xreplace({z: x - middle}) if with_future else 0
        # A flat interval cannot use a Piecewise: SymPy lifts it out of an enclosing Sum.
        is_flat = sp.KroneckerDelta(slope, 0)
        (integrand, at_start), (_, at_end) = evaluate_point(start), evaluate_point(end)
        integral = (at_start - at_end + is_flat * (end - start) * integrand) / (slope + is_flat)
        tails = [
            evaluate_point(get_knot(rank))[1] / (size * rate)
            for rank, rate, bound in (
                (1, summand.slopes[-1], ends[0]),
                (count, -summand.slopes[0], ends[1]),
            )
            if bound.is_infinite
        ]
        return sp.Add(sp.Sum(integral, (j, 1, count - 1)), *tails)
