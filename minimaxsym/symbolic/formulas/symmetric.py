"""Predictives that are normal or Student-t: on the line, in regression, or in one coordinate."""

from typing import NamedTuple

import sympy as sp

from minimaxsym.symbolic.groups.normal import DISTANCE, MINORS_GROWTH
from minimaxsym.symbolic.groups.vector import VectorContext
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.vector_notation import Component, TemplateFunction


class SymmetricDistribution(NamedTuple):
    """center + scale × T, where T is Student-t, or standard normal if `degrees` is infinite."""

    center: sp.Expr
    scale: sp.Expr
    degrees: sp.Expr


def match_symmetric(marginal: MarginalLikelihood) -> SymmetricDistribution | None:
    """The distribution of transform(y), or of its coordinate l, if it is normal or Student-t."""
    if marginal.kind == "normal":
        return _match_coordinate(marginal)
    matches = [piece.distributions or () for piece in marginal.pieces]
    if [[d.form for d in match] for match in matches] not in ([["normal"]], [["student-t"]]):
        return None
    *shapes, center, scale = matches[0][0].parameters
    return SymmetricDistribution(center, scale, shapes[0] if shapes else sp.oo)


def _match_coordinate(marginal: MarginalLikelihood) -> SymmetricDistribution | None:
    """Each coordinate of an elliptical normal or t is one too, with the same degrees of freedom."""
    parts, context = marginal.subexpressions, VectorContext(marginal.family)
    radial, index = parts["radial_density"], context.coordinate
    if radial.has(MINORS_GROWTH):
        return None
    (kernel,) = (factor for factor in sp.Mul.make_args(radial) if factor.has(DISTANCE))
    center = Component(parts["center"], index) if context.group.has_location else sp.S.Zero
    if isinstance(kernel, sp.exp):
        degrees, shape = sp.oo, -DISTANCE / (2 * sp.factor(kernel.exp))
    else:
        degrees = sp.expand(-2 * kernel.exp - context.dim)
        shape = 1 / (kernel.base.diff(DISTANCE) * degrees)
    diagonal = DiagonalEntry(parts["scatter"], index) if context.group.matrix else 1
    return SymmetricDistribution(center, simplify_product(sp.sqrt(shape * diagonal)), degrees)


class DiagonalEntry(TemplateFunction):
    """Entry (l, l) of a positive definite matrix."""

    text, tex, is_positive = "diagonal(#)[#]", r"\operatorname{diag}\left(#\right)_{#}", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        matrix, index = arguments
        return matrix[index - 1, index - 1]
