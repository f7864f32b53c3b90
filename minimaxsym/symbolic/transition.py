"""The structure of a transition density: z = shift + spread·e, with e independent of z_prev."""

from typing import NamedTuple

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbols import z, z_prev


class Innovation(NamedTuple):
    """The transition equals factor·density(e), where `density` is written in z."""

    shift: sp.Expr
    spread: sp.Expr
    density: sp.Expr
    factor: sp.Expr
    support: Interval


def match_innovation(family: Family) -> Innovation | None:
    """Try the root of each form that is linear in z, and then the size of each term in z."""
    transition, is_whole = family.transition, family.support == REAL_LINE
    if transition is None or not (is_whole or {abs(end) for end in family.support} == {0, sp.oo}):
        return None
    linear = (s for s in transition.atoms(sp.Add) if s.has(z) and not s.diff(z).has(z))
    roots = {sp.expand(-s.xreplace({z: 0}) / s.diff(z)) for s in linear} if is_whole else set()
    for shift in (sp.S.Zero, *sorted((r for r in roots if r.has(z_prev)), key=sp.default_sort_key)):
        shifted = _substitute_linear(transition, z + shift)
        spreads = set()
        for term in shifted.atoms(sp.Mul):
            size, power = term.as_independent(z, as_Add=False)
            base, exponent = power.as_base_exp()
            if size.has(z_prev) and base in (z, abs(z)) and not exponent.has(z):
                spreads.add(abs(size.as_independent(z_prev, as_Add=False)[1]) ** (-1 / exponent))
        for spread in (sp.S.One, *sorted(spreads, key=sp.default_sort_key)):
            scaled = _substitute_linear(shifted, z * spread)
            factor, density = sp.expand_power_exp(scaled).as_independent(z, as_Add=False)
            if not density.has(z_prev):
                return Innovation(shift, spread, sp.powsimp(density), factor, family.support)
    return None


def compute_transition_mass(family: Family) -> sp.Expr:
    """The integral over z, as a function of z_prev."""
    if innovation := match_innovation(family):
        mass = integrate_density(innovation.density, innovation.support)[0]
        return mass * innovation.factor * innovation.spread
    return sp.Integral(family.transition, (z, *family.support))


def _substitute_linear(expr: sp.Expr, value: sp.Expr) -> sp.Expr:
    """Replace z, and expand the sums that are linear in it, so that their terms cancel."""
    return expr.xreplace({z: value}).replace(
        lambda node: node.is_Add and node.has(z) and not node.diff(z).has(z), sp.expand
    )
