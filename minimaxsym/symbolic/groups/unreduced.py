"""The exact ratio of integrals, for a vector or regression family that no rule reduces."""

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.explanation import UNREDUCED_STEP
from minimaxsym.symbolic.groups.vector import DESIGN_ROW, VectorContext
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.piecewise import restrict_to_support
from minimaxsym.symbolic.vector_notation import (
    Component,
    Dot,
    GroupIntegral,
    LinearSolve,
    StandardizedComponent,
)
from minimaxsym.symbols import m, y, z


def build_unreduced_marginal(family: Family) -> MarginalLikelihood:
    context = VectorContext(family)
    new_row = context.create_symbol("x_new", r"\tilde{x}")
    return context.build_marginal(
        (),
        lambda: [UNREDUCED_STEP],
        kind="unreduced",
        form="integral",
        value=lambda _: _build_integral(context),
        ratio=lambda self: self.divide_value(_build_integral(context, new_row)),
        is_ratio_long=True,
    )


def _build_integral(context: VectorContext, new_row: sp.Symbol | None = None) -> sp.Expr:
    """M_m or, given the design row of the future value y, M_(m+1)."""
    group = context.group
    limits = [(p, 0 if p == group.scale else -sp.oo, sp.oo) for p in group.parameters]
    integral = GroupIntegral(build_integrand(context, new_row), *limits)
    return integral / context.mass ** context.count_errors(m + 1 if new_row else m)


def build_integrand(context: VectorContext, new_row: sp.Symbol | None = None) -> sp.Expr:
    """The prior times the likelihood, in which the base density is not normalized."""
    family, group = context.family, context.group
    density, terms = restrict_to_support(family), []
    for sign in (1, -1) if family.signed and (group.has_scale or group.is_triangular) else (1,):
        past = density.xreplace({z: sign * _standardize_value(context, Y[i], DESIGN_ROW)})
        terms.append(sp.Product(past, (i, 1, m)))
        if new_row:
            terms[-1] *= density.xreplace({z: sign * _standardize_value(context, y, new_row)})
    if group.is_triangular:  # each entry of the diagonal has its own sign
        terms = [sp.Add(*terms)]
    if not group.is_regression:
        terms = [sp.Product(term, context.coordinate_limits) for term in terms]
    volume = context.compute_volume_change(m + 1 if new_row else m)
    return sp.powsimp(context.prior / volume) * sp.Add(*terms)


def _standardize_value(context: VectorContext, observation: sp.Expr, row: sp.Expr) -> sp.Expr:
    """One value of Z, from an observation and the parameters."""
    group, point, index = context.group, context.transform(observation), context.coordinate
    if group.matrix and group.has_location:
        return StandardizedComponent(group.matrix, point, group.location, index)
    if group.matrix:
        return LinearSolve(group.matrix, point, index)
    if group.is_regression:
        return (point - Dot(row, group.location)) / (group.scale or 1)
    shift = Component(group.location, index) if group.has_location else 0
    return (Component(point, index) - shift) / (group.scale or 1)
