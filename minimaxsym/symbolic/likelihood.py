"""Separate the likelihood of a sample into statistics and parameters."""

import itertools
from dataclasses import dataclass, replace

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.signs import infer_sign, refine_on_interval
from minimaxsym.families.support import REAL_LINE, Interval, sort_interior_points
from minimaxsym.symbolic.exp_polynomial import (
    CONSTANT,
    LINEAR,
    QUADRATIC,
    ExpPolynomial,
    NoMatchError,
    VariableChange,
)
from minimaxsym.symbolic.products import expand_exp, multiply_out
from minimaxsym.symbolic.statistics import StatisticKind, Statistics
from minimaxsym.symbols import m, x, z

HALF_LINE: Interval = (sp.S.Zero, sp.oo)


@dataclass(frozen=True)
class Likelihood:
    """Π p(x_i | θ) = value * Π carrier(x_i) / mass**m inside the bounds, and 0 outside.

    `mass` is the integral of the base density as it was stated.
    """

    value: sp.Expr  # in m, the statistics and the parameters
    carrier: sp.Expr  # in x; in a closed form it is free of the parameters
    bounds: dict[sp.Symbol, Interval]  # innermost first: those of mu may depend on sigma
    positive: tuple[sp.Expr, ...] = ()  # the bounds are in order only if these are positive


@dataclass(frozen=True)
class GaussianKernel:
    """A base density that equals height * exp(−curvature * (z − center)²) on the whole line."""

    height: sp.Expr
    curvature: sp.Expr
    center: sp.Expr


def match_gaussian(family: Family) -> GaussianKernel | None:
    try:
        log_density = VariableChange(z).expand_log(family.density)
    except NoMatchError:
        return None
    curvature = -log_density[QUADRATIC]
    if family.support != REAL_LINE or curvature == 0 or not log_density.has_only(LINEAR, QUADRATIC):
        return None
    center = multiply_out(log_density[LINEAR] / (2 * curvature))
    height = expand_exp(multiply_out(log_density[CONSTANT] + curvature * center**2))
    return GaussianKernel(height, curvature, center)


def list_bases(family: Family, shift: sp.Expr = sp.S.Zero) -> list[Family]:
    """The family of Z − shift for positive scales and, if it is signed, for negative scales."""
    density, (lower, upper) = family.density.xreplace({z: z + shift}), family.support
    base = replace(family, density=density, lower=lower - shift, upper=upper - shift)
    return [base, base.reflect_density()] if family.signed else [base]


def build_plain_likelihood(family: Family, statistics: Statistics) -> Likelihood:
    """The plain product, which every family has."""
    mu, sigma = family.group.location or sp.S.Zero, family.group.scale or sp.S.One
    carrier = family.density.xreplace({z: (x - mu) / sigma})
    bounds = _bound_location if family.group.has_location else _bound_scale
    return replace(bounds(family, statistics), value=sigma**-m, carrier=carrier)


def separate_location(family: Family, statistics: Statistics) -> Likelihood:
    """The likelihood as a function of the location, at a given scale."""
    mu, sigma = family.group.location, family.group.scale or sp.S.One
    log_density = VariableChange(z).expand_log(family.density)
    slope, curvature = log_density[LINEAR], log_density[QUADRATIC]
    dispersion_sign = "positive" if family.group.has_scale else "nonnegative"
    exponent, carrier = m * log_density[CONSTANT], sp.S.One
    extreme: StatisticKind | None = None
    if log_density.has_only(LINEAR):
        # Measure from the extreme value toward which the likelihood increases.
        extreme = "maximum" if slope.is_positive or family.lower.is_infinite else "minimum"
        if slope != 0:
            kind: StatisticKind = "excess" if extreme == "minimum" else "shortfall"
            deviations = statistics.require_symbol(kind, assumption=dispersion_sign)
            deviations *= 1 if kind == "excess" else -1
            exponent += slope * (deviations + m * (statistics.require_symbol(extreme) - mu)) / sigma
    elif log_density.has_only(LINEAR, QUADRATIC):
        deviation = statistics.require_symbol("mean") - mu
        squares = (
            statistics.require_symbol("squares", assumption=dispersion_sign) + m * deviation**2
        )
        exponent += slope * m * deviation / sigma + sp.Mul(curvature, squares, sigma**-2)
    elif log_density.is_exponential_sum():
        exponent, carrier = exponent - slope * m * mu / sigma, sp.exp(slope * x / sigma)
        for number, rate in _number_rates(log_density):
            total = statistics.require_symbol("total", sp.exp(rate * x / sigma), number, "positive")
            exponent += log_density.exponentials[rate] * total * sp.exp(-rate * mu / sigma)
    else:
        raise NoMatchError
    bounded = _bound_location(family, statistics, extreme)
    return replace(bounded, value=sigma**-m * sp.exp(exponent), carrier=carrier)


def separate_scale(family: Family, statistics: Statistics) -> Likelihood:
    """The likelihood as a function of the scale, at a given location."""
    sigma, centered = family.group.scale, x - (family.group.location or 0)
    intervals = split_at_zero(family.support)
    log_density = {
        s: VariableChange(z, s).expand_log(refine_on_interval(family.density, z, *intervals[s]))
        for s in intervals
    }
    first = next(iter(log_density.values()))
    power, curvature = first[LINEAR], first[QUADRATIC]
    for other in log_density.values():
        has_kernel = other.has_only(LINEAR, QUADRATIC) or other.is_exponential_sum()
        shape = other[LINEAR], other[QUADRATIC], set(other.exponentials)
        if not has_kernel or shape != (power, curvature, set(first.exponentials)):
            raise NoMatchError

    magnitude = sp.Abs(centered) if len(intervals) == 2 else next(iter(intervals)) * centered
    heights = {side: expand_exp(terms[CONSTANT]) for side, terms in log_density.items()}
    height, carrier = _combine_sides(heights, centered)
    if curvature == 0:
        value, carrier = sigma ** (-m * (power + 1)), carrier * magnitude**power
    else:
        deviation = statistics.require_symbol("mean", sp.log(magnitude)) - sp.log(sigma)
        squares = statistics.require_symbol("squares", sp.log(magnitude), assumption="nonnegative")
        value = sp.exp(m * (power + 1) * deviation + curvature * (squares + m * deviation**2))
        carrier /= magnitude
    for number, rate in _number_rates(first):
        coefficients = {side: log_density[side].exponentials[rate] for side in log_density}
        factor, weight = _combine_sides(coefficients, centered)
        has_one_sign = len({infer_sign(c / factor) for c in coefficients.values()}) == 1
        term = weight * magnitude**rate
        if weight == sp.sign(centered) and rate.is_odd:
            term = centered**rate
        total = statistics.require_symbol(
            "total", term, number, "positive" if has_one_sign else "real"
        )
        value *= sp.exp(factor * total * sigma**-rate)

    if not family.group.has_location:
        bounded = _bound_scale(family, statistics)
    elif all(end == 0 or end.is_infinite for end in family.support):
        mu = family.group.location
        bounded = Likelihood(value, carrier, {sigma: HALF_LINE})
        bounded.bounds[mu] = _bound_location(family, statistics).bounds[mu]
    else:
        raise NoMatchError
    return replace(bounded, value=height**m * value, carrier=carrier)


def split_support(breakpoints: set[sp.Expr], support: Interval) -> list[Interval]:
    """The support, divided at those `breakpoints` that lie inside it."""
    interior = sort_interior_points(breakpoints, support)
    if interior is None:
        raise NoMatchError
    return list(itertools.pairwise([support[0], *interior, support[1]]))


def split_at_zero(support: Interval) -> dict[int, Interval]:
    """The parts of the support above and below zero."""
    lower, upper = support
    if lower.is_extended_nonnegative:
        return {1: support}
    if upper.is_extended_nonpositive:
        return {-1: support}
    if lower.is_extended_negative and upper.is_extended_positive:
        return {1: (sp.S.Zero, upper), -1: (lower, sp.S.Zero)}
    raise NoMatchError


def _number_rates(terms: ExpPolynomial) -> list[tuple[str, sp.Expr]]:
    """The rates, positive ones first, each with the subscript of its total."""
    rates = sorted(terms.exponentials, key=lambda r: (not r.is_positive, sp.default_sort_key(r)))
    return [(str(k) if len(rates) > 1 else "", rate) for k, rate in enumerate(rates, 1)]


def _combine_sides(values: dict[int, sp.Expr], point: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A value that may differ between the sides of zero, as a factor times a weight."""
    factor, *other = values.values()
    ratio = multiply_out(other[0] / factor) if other else sp.S.One
    return factor, (1 + ratio) / 2 + (1 - ratio) / 2 * sp.sign(point)


def _bound_location(
    family: Family, statistics: Statistics, extreme: str | None = None
) -> Likelihood:
    """The parameters under which every value is inside the support."""
    group, (lower, upper) = family.group, family.support
    sigma = group.scale or sp.S.One
    minimum = statistics.require_symbol("minimum") if lower.is_finite else sp.S.Zero
    maximum = statistics.require_symbol("maximum") if upper.is_finite else sp.S.Zero
    bounded = lower.is_finite and upper.is_finite
    width = maximum - minimum
    if bounded and (extreme or group.has_scale):
        sign = "positive" if group.has_scale else "nonnegative"
        width = statistics.require_symbol("range", assumption=sign)
        maximum = minimum + width if extreme == "minimum" else maximum
        minimum = maximum - width if extreme == "maximum" else minimum
    start = maximum - sigma * upper if upper.is_finite else REAL_LINE[0]
    bounds = {group.location: (start, minimum - sigma * lower if lower.is_finite else REAL_LINE[1])}
    if group.has_scale:
        bounds[sigma] = (width / (upper - lower), sp.oo) if bounded else HALF_LINE
    positive = (upper - lower - width,) if bounded and not group.has_scale else ()
    return Likelihood(sp.S.One, sp.S.One, bounds, positive)


def _bound_scale(family: Family, statistics: Statistics) -> Likelihood:
    """The scales under which every value is inside the support."""
    intervals = split_at_zero(family.support)
    start, end = HALF_LINE
    if len(intervals) == 1:
        (side,) = intervals
        inner, outer = (side * endpoint for endpoint in family.support[::side])
        if inner != 0:
            end = statistics.require_symbol("minimum", side * x, assumption="positive") / inner
        if outer.is_finite:
            start = statistics.require_symbol("maximum", side * x, assumption="positive") / outer
    elif family.lower == -family.upper and family.upper.is_finite:
        start = (
            statistics.require_symbol("maximum", sp.Abs(x), assumption="positive") / family.upper
        )
    elif endpoints := [endpoint for endpoint in family.support if endpoint.is_finite]:
        # With one endpoint, a sample on the other side of zero sets no bound.
        ratio = sp.Max(x / endpoints[0], x / endpoints[1] if len(endpoints) == 2 else 0)
        sign = "positive" if len(endpoints) == 2 else "nonnegative"
        start = statistics.require_symbol("maximum", ratio, assumption=sign)
    positive = (end - start,) if start != 0 and end.is_finite else ()
    return Likelihood(sp.S.One, sp.S.One, {family.group.scale: (start, end)}, positive)
