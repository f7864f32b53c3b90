"""Integrals over the parameters, written from the definition for any family on the line."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.signs import find_kinks, refine_on_interval
from minimaxsym.families.support import Interval
from minimaxsym.symbolic.distributions import match_distributions
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.integrate import integrate
from minimaxsym.symbolic.likelihood import list_bases, split_support
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.piecewise import replace_piecewise, restrict_to_support
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbols import m, x, y, z

type Integrand = Callable[[Family], sp.Expr]  # of the base density for one sign of the scale


def create_variable(family: Family, choices: str) -> sp.Symbol:
    """A real symbol, named by the first of `choices` that the family does not use."""
    names = [*map(str, (*family.constants, *family.group.parameters, family.dim))]
    return sp.Symbol(choose_unused_name(choices, names), real=True)


def standardize_point(family: Family, point: sp.Expr) -> sp.Expr:
    """The z of a value of y."""
    group = family.group
    return (family.transform.formula.xreplace({y: point}) - (group.location or 0)) / (
        group.scale or 1
    )


def build_density_factor(base: Family, point: sp.Expr) -> sp.Expr:
    """The density of transform(point) given the parameters, times the base density's mass."""
    density = restrict_to_support(base).xreplace({z: standardize_point(base, point)})
    return density / (base.group.scale or 1)


def build_likelihood(base: Family) -> sp.Expr:
    """The product of `build_density_factor` over Y[1], ..., Y[m]."""
    return sp.Product(build_density_factor(base, Y[i]), (i, 1, m))


def build_posterior_mean(
    family: Family, function: Integrand, likelihood: Integrand = build_likelihood
) -> sp.Expr:
    """The posterior mean of a function of the parameters, as a ratio of integrals."""
    group, prior, bases = family.group, compute_prior_density(family), list_bases(family)
    limits = [(p, 0 if p == group.scale else -sp.oo, sp.oo) for p in group.parameters]
    kernels = [prior * likelihood(base) for base in bases]
    weighted = (function(base) * kernel for base, kernel in zip(bases, kernels, strict=True))
    numerator, denominator = (
        sp.Add(*(sp.Integral(term, *limits) for term in terms if term != 0))
        for terms in (weighted, kernels)
    )
    return numerator / denominator


def build_base_mass(base: Family, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """The integral of the base density from `lower` to `upper`, which may leave the support."""
    with suppress(NoMatchError):
        terms = []
        for ends, below, above in derive_piece_tails(base.density, base.support):
            start, end = (_clip_point(bound, ends) for bound in (lower, upper))
            if upper == sp.oo:
                terms.append(above.xreplace({z: start}))
            else:
                terms.append(below.xreplace({z: end}))
                terms += [] if lower == -sp.oo else [-below.xreplace({z: start})]
        return sp.Add(*terms)
    variable = create_variable(base, "uvw")
    limits = (_clip_point(bound, base.support) for bound in (lower, upper))
    return sp.Integral(replace_piecewise(base.density).xreplace({z: variable}), (variable, *limits))


@lru_cache(64)
def derive_piece_tails(
    density: sp.Expr, support: Interval
) -> list[tuple[Interval, sp.Expr, sp.Expr]]:
    """Each smooth piece of the support, with its mass below z and its mass above z."""
    kinks = find_kinks(density, z)
    for breakpoints in (kinks, kinks | {sp.S.Zero}):
        with suppress(NoMatchError):
            return [
                (ends, *_derive_tails(refine_on_interval(density, z, *ends), ends))
                for ends in split_support(breakpoints, support)
            ]
    raise NoMatchError


def find_side(ends: Interval) -> int:
    """The sign of the points of an interval, or 0 if it varies."""
    return 1 if ends[0].is_extended_nonnegative else -1 if ends[1].is_extended_nonpositive else 0


def _derive_tails(density: sp.Expr, ends: Interval) -> tuple[sp.Expr, sp.Expr]:
    side = find_side(ends)
    if distributions := match_distributions(density.xreplace({z: x}), *ends, side):
        below = sp.Add(*(d.compute_mass(d.start, d.variable) for d in distributions))
        above = sp.Add(*(d.compute_mass(d.variable, d.end) for d in distributions))
        return below.xreplace({x: z}), above.xreplace({x: z})
    for change in dict.fromkeys([VariableChange(z), VariableChange(z, side)]):
        with suppress(NoMatchError):
            point = sp.Dummy(positive=True) * change.side or sp.Dummy(real=True)
            (symbol,) = point.free_symbols
            below, above = (
                _reduce_gamma(expand_masses(integrate(density, change, *bounds).value))
                for bounds in ((ends[0], point), (point, ends[1]))
            )
            at_z = {symbol: (change.side or 1) * z}
            return below.xreplace(at_z), above.xreplace(at_z)
    raise NoMatchError


def _reduce_gamma(tail: sp.Expr) -> sp.Expr:
    """Write the upper incomplete gamma function of shape 1 as the exponential that it is."""

    def is_exponential(node: sp.Basic) -> bool:
        return isinstance(node, sp.uppergamma) and node.args[0] == 1

    return simplify_product(tail.replace(is_exponential, lambda node: sp.exp(-node.args[1])))


def _clip_point(point: sp.Expr, ends: Interval) -> sp.Expr:
    if point.is_infinite:
        return ends[point == sp.oo]
    point = sp.Max(point, ends[0], evaluate=False) if ends[0].is_finite else point
    return sp.Min(point, ends[1], evaluate=False) if ends[1].is_finite else point
