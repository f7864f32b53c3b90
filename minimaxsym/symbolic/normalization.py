"""The normalizing constant of a base density, by the same rules as the marginal."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from minimaxsym.families.signs import (
    bound_degree,
    can_shift_exactly,
    find_kinks,
    find_zeros,
    refine_on_interval,
)
from minimaxsym.families.support import Interval
from minimaxsym.symbolic.distributions import match_distributions
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.integrate import integrate
from minimaxsym.symbolic.likelihood import split_support
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbols import x, z

_MAX_POLYNOMIAL_DEGREE = 24


def integrate_density(
    density: sp.Expr, support: Interval
) -> tuple[sp.Expr, tuple[Requirement, ...]]:
    """The integral over the support, and what the constants must satisfy for it to hold."""
    kinks = find_kinks(density, z)
    for breakpoints in (kinks, kinks | {sp.S.Zero}):
        with suppress(NoMatchError):
            intervals = split_support(breakpoints, support)
            parts = [_integrate_piece(refine_on_interval(density, z, *e), e) for e in intervals]
            mass = sp.Add(*(expand_masses(value) for value, _ in parts))
            return simplify_product(mass), tuple(r for _, required in parts for r in required)
    return sp.Integral(density, (z, *support)), ()


def _integrate_piece(density: sp.Expr, ends: Interval) -> tuple[sp.Expr, tuple[Requirement, ...]]:
    is_polynomial = density.is_polynomial(z) and bound_degree(density) <= _MAX_POLYNOMIAL_DEGREE
    if is_polynomial and all(end.is_finite for end in ends):
        primitive = sp.Poly(density, z).integrate().as_expr()
        return sp.expand(primitive.xreplace({z: ends[1]}) - primitive.xreplace({z: ends[0]})), ()
    changes = list(list_variable_changes(density, ends))
    for integrand, change, bounds in changes:
        with suppress(NoMatchError):
            integration = integrate(integrand, change, *bounds)
            if all(r.is_necessary or r.positive.is_positive for r in integration.requirements):
                return integration.value, integration.requirements
    for integrand, change, bounds in changes:
        if distributions := match_distributions(integrand.xreplace({z: x}), *bounds, change.side):
            mass = sp.Add(*(d.compute_mass(d.start, d.end) for d in distributions))
            if not mass.has(sp.betainc_regularized):
                return mass, ()
    raise NoMatchError


def list_variable_changes(
    density: sp.Expr, ends: Interval
) -> Iterator[tuple[sp.Expr, VariableChange, Interval]]:
    """The density in z itself, then in the log of the distance from zero or from an endpoint."""
    yield density, VariableChange(z), ends
    origins = [sp.S.Zero, *(end for end in ends if end.is_finite)]
    origins += [root for power in density.atoms(sp.Pow) for root in find_zeros(power.base, z)[:1]]
    for origin in dict.fromkeys(origins if can_shift_exactly(density, z) else origins[:1]):
        lower, upper = (end - origin for end in ends)
        if lower.is_extended_nonnegative or upper.is_extended_nonpositive:
            side = 1 if lower.is_extended_nonnegative else -1
            yield density.xreplace({z: z + origin}), VariableChange(z, side), (lower, upper)
