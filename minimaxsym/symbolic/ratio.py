"""q* for one future value in factored form: the marginal at m + 1 over the marginal at m."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, partial

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.collection import complete_squares
from minimaxsym.symbolic.distributions import StandardDistribution, match_distributions
from minimaxsym.symbolic.haar import has_equivariant_prior
from minimaxsym.symbolic.likelihood import Likelihood, split_at_zero
from minimaxsym.symbolic.products import PowerProduct, multiply_out
from minimaxsym.symbolic.statistics import Statistics, Substitution
from minimaxsym.symbolic.vector_notation import MultiGamma
from minimaxsym.symbols import m, x

_MAGNITUDE = sp.Dummy("magnitude", positive=True)  # |x|, on one side of zero


@dataclass(frozen=True, eq=False)
class Piece:
    """The density of x on an interval, whose ends are in the statistics. It may be empty."""

    lower: sp.Expr
    upper: sp.Expr
    density: sp.Expr  # in x, m, the statistics and the constants
    side: int  # the sign of x here under a scale group; 0 under the others, or across zero
    min_observations: int | sp.Expr

    @cached_property
    def distributions(self) -> tuple[StandardDistribution, ...] | None:
        """The density as a sum of standard distributions, nearly always one; None if it is not."""
        ends = self.lower, self.upper
        return match_distributions(self.density, *ends, self.side, self.min_observations)


def factor_ratio(
    value: sp.Expr, increments: Substitution, growth: Substitution
) -> tuple[PowerProduct, sp.Expr, Substitution]:
    """M_(m+1) / M_m, where the new value adds `increments` to statistics.

    A power of a statistic in `growth` is written as a power of the factor by which it grows.
    Returns the other factors, the argument of an exponential, and those powers by base.
    """
    # Placeholders keep each increment in the factored form in which it was given.
    placeholders = {s: sp.Dummy(real=True) for s, step in increments.items() if step != 0}
    update = {m: m + 1} | {s: s + increments[s] for s in placeholders}
    ratio, exponent, powers = PowerProduct(), sp.S.Zero, {}
    for base, power in PowerProduct(value).items():
        new_power = power.xreplace(update)
        if base == sp.E:
            shifted = power.xreplace({m: m + 1} | {s: s + p for s, p in placeholders.items()})
            exponent = multiply_out(shifted - power)
            exponent = exponent.xreplace({p: increments[s] for s, p in placeholders.items()})
        elif base in growth:
            powers[growth[base]] = multiply_out(new_power)
            ratio.multiply_by(base, new_power - power)
        else:
            ratio.multiply_by(_update_base(base, update), new_power)
            ratio.multiply_by(base, -power)
    return ratio, exponent, powers


def build_pieces(
    family: Family,
    statistics: Statistics,
    value: sp.Expr,
    likelihood: Likelihood,
    min_observations: int,
) -> tuple[Piece, ...]:
    """Split the line where x would become a new extreme, and take the ratio on each interval."""
    pieces = []
    for side, (lower, upper) in sorted(_find_support(family, statistics, likelihood).items()):
        point = side * _MAGNITUDE if side else x
        terms = statistics.evaluate_at(point)
        extremes = [s for s in statistics if s.kind in ("minimum", "maximum") and terms[s.symbol]]
        extremes.sort(key=lambda s: s.kind == "maximum")
        # An extreme's term is linear here and grows away from zero, so the breakpoints are sorted.
        breakpoints = [s.symbol * (point / terms[s.symbol]) for s in extremes]
        for index, ends in enumerate(
            itertools.pairwise([lower, *breakpoints[:: side or 1], upper])
        ):
            exceeded_count = index if side >= 0 else len(breakpoints) - index
            differences = {
                (terms[s.symbol] - s.symbol) * (1 if rank < exceeded_count else -1)
                for rank, s in enumerate(extremes)
            }
            increments = statistics.compute_increments(
                terms, sp.S.One, partial(_keep_if_in, differences)
            )
            density = _compute_ratio(
                value, likelihood.carrier.xreplace({x: point}), terms, increments
            )
            if not has_equivariant_prior(family):
                variable = sp.log(_MAGNITUDE) if side else x
                density = complete_squares(density, variable, *statistics.pooling)
            pieces.append(
                Piece(*ends, density.xreplace({_MAGNITUDE: side * x}), side, min_observations)
            )
    return _merge_across_zero(pieces)


def is_zero_possible(family: Family, statistics: Statistics, carrier: sp.Expr) -> sp.Basic:
    """Whether a value of exactly zero has a positive, finite density."""
    if family.group.has_location:
        return sp.true
    if family.lower.is_positive or family.upper.is_negative:
        return sp.false
    point = next(iter(split_at_zero(family.support))) * _MAGNITUDE
    for term in statistics.evaluate_at(point).values():
        if term.has(sp.log) or (term != 0 and not PowerProduct(term).pop(_MAGNITUDE).is_positive):
            return sp.false
    return sp.Eq(PowerProduct(carrier.xreplace({x: point})).pop(_MAGNITUDE), 0)


def _keep_if_in(positive: set[sp.Expr], difference: sp.Expr) -> sp.Expr:
    return difference if difference in positive else sp.S.Zero


def _find_support(
    family: Family, statistics: Statistics, likelihood: Likelihood
) -> dict[int, tuple[sp.Expr, ...]]:
    """The support of the predictive, by side of zero."""
    group = family.group
    if group.has_location and group.has_scale:
        return {0: (-sp.oo, sp.oo)}
    ((start, end),) = likelihood.bounds.values()
    if group.has_location and likelihood.positive:
        (slack,) = likelihood.positive
        return {
            0: (
                statistics.require_symbol("minimum") - slack,
                statistics.require_symbol("maximum") + slack,
            )
        }
    if group.has_location:
        return {0: (multiply_out(start + family.lower), multiply_out(end + family.upper))}
    support = {}
    for side, interval in split_at_zero(family.support).items():
        inner, outer = interval[::side]
        inner = inner * start if inner != 0 else inner
        support[side] = (inner, side * sp.oo if end.is_infinite else outer * end)[::side]
    return support


def _compute_ratio(
    value: sp.Expr, carrier: sp.Expr, terms: Substitution, increments: Substitution
) -> sp.Expr:
    """The ratio on one piece, where `terms` holds the statistics of the new value alone."""
    growth = {
        s: terms[s] / s if s + step == terms[s] else 1 + step / s  # a new extreme replaces the old
        for s, step in increments.items()
        if step != 0
    }
    ratio, exponent, powers = factor_ratio(value, increments, growth)
    ratio.multiply_by(carrier)
    # A fractional power of |x| is divided by a statistic in the same units, where there is one.
    units = [symbol for symbol, term in terms.items() if term == _MAGNITUDE]
    if units and not dict(ratio.items()).get(_MAGNITUDE, sp.S.Zero).is_Integer:
        bases, power = dict(PowerProduct(value).items()), ratio.pop(_MAGNITUDE)
        unit = min(units, key=lambda symbol: (symbol not in growth, symbol not in bases))
        ratio.multiply_by(unit, power)
        powers[_MAGNITUDE / unit] = multiply_out(powers.get(_MAGNITUDE / unit, 0) + power)
    exponential = sp.exp(exponent + ratio.pop(sp.E))
    return sp.Mul(ratio.to_expr(), exponential, *(base**power for base, power in powers.items()))


def _update_base(base: sp.Expr, update: Substitution) -> sp.Expr:
    """The updated base. Adding 1/2 in Γ_d replaces its smallest Γ factor by a new largest one."""
    updated = base.xreplace(update)
    if isinstance(base, MultiGamma) and multiply_out(updated.args[1] - base.args[1]) == sp.S.Half:
        dim, shape = updated.args
        return base * sp.gamma(shape) / sp.gamma(shape - dim / 2)
    return updated


def _merge_across_zero(pieces: list[Piece]) -> tuple[Piece, ...]:
    for index, (left, right) in enumerate(itertools.pairwise(pieces)):
        if left.side < right.side and left.density == right.density:
            return (*pieces[:index], replace(left, upper=right.upper, side=0), *pieces[index + 2 :])
    return tuple(pieces)
