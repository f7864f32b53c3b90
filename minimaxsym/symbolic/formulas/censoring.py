"""Closed forms that survive censoring.

A censored value contributes its density divided by its hazard. Where the hazard is a function of
the value times a power of the parameters, censored values therefore count as exact ones, under a
prior that each of them multiplies by the inverse of that power.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.signs import refine_on_interval
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.formulas.definition import derive_piece_tails, find_side
from minimaxsym.symbolic.groups.line import build_line_marginal
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbols import m, x, z

CENSORED_COUNT = sp.Dummy("censored", integer=True, positive=True)


class CensoredForm(NamedTuple):
    """q* for m exact and `CENSORED_COUNT` censored values, in the statistics of them all."""

    marginal: MarginalLikelihood  # its `density` and `name` only
    side: int  # the sign that each limit of x must have; 0 for any
    has_threshold: bool  # if so, no limit may lie beyond every exact value, against the tail


@lru_cache(64)
def derive_censored_form(family: Family, direction: int) -> CensoredForm | None:
    """The form for limits that x exceeds if `direction` is 1, or stays below if it is −1."""
    if family.signed:
        return None
    try:
        factor, side, has_threshold = _invert_hazard(family, direction)
    except NoMatchError:
        return None
    prior = simplify_product(compute_prior_density(family), factor**CENSORED_COUNT)
    constants = (*family.constants, CENSORED_COUNT)
    marginal = build_line_marginal(replace(family, prior=prior, constants=constants))
    if marginal.form != "closed":
        return None
    total = {m: m + CENSORED_COUNT}
    pieces = tuple(replace(p, density=p.density.xreplace(total)) for p in marginal.pieces)
    return CensoredForm(_replace_pieces(marginal, pieces), side, has_threshold)


def _replace_pieces(marginal: MarginalLikelihood, pieces: tuple[Piece, ...]) -> MarginalLikelihood:
    names = ("family", "kind", "form", "mass", "prior", "min_observations", "carrier")
    fields = {name: getattr(marginal, name) for name in (*names, "sufficient_statistics")}
    return MarginalLikelihood(**fields, pieces=pieces)


def _invert_hazard(family: Family, direction: int) -> tuple[sp.Expr, int, bool]:
    """The parameters' factor in one over the hazard, and the last two fields of the form."""
    group = family.group
    ends, below, above = derive_piece_tails(family.density, family.support)[-(direction > 0)]
    side = 0 if group.has_location else find_side(ends) or direction
    start = ends[direction < 0]
    if side == direction and find_side(ends) == 0:
        start = sp.S.Zero
    has_threshold = bool(start.is_finite and (group.has_location or start != 0))
    if has_threshold and start != family.support[direction < 0]:
        raise NoMatchError
    density = refine_on_interval(family.density, z, *ends)
    magnitude = sp.Dummy(positive=True) if side else x
    point = {z: (side or 1) * magnitude}
    tail = (above if direction > 0 else below).xreplace(point)
    hazard = simplify_product(density.xreplace(point), 1 / tail)
    _, rate = VariableChange(magnitude, abs(side)).expand(hazard).get_monomial()
    if not group.has_scale:
        return sp.exp(rate * group.location), side, has_threshold
    if group.has_location and rate != 0:
        raise NoMatchError
    return group.scale ** (rate + 1), side, has_threshold
