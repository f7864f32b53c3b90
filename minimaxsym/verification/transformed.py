"""Formulas in y, rewritten in x = transform(y), on which the group acts."""

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.transform import Transform
from minimaxsym.symbols import x, y


def rewrite_in_x(expr: sp.Expr, transform: Transform) -> sp.Expr:
    """`expr` on the transform's domain. It keeps y where no inverse can remove it."""
    if transform.is_identity:
        return expr.xreplace({y: x})
    truth_values = {}
    for relation in expr.atoms(sp.Lt, sp.Le, sp.Gt, sp.Ge):
        sides = (relation.lts, relation.gts)
        if sides in ((y, transform.lower), (transform.upper, y)):
            truth_values[relation] = sp.false
        elif sides in ((transform.lower, y), (y, transform.upper)):
            truth_values[relation] = sp.true
    expr = expr.xreplace(truth_values).xreplace({transform.formula: x})
    if transform.inverse is None:
        return expr.subs(transform.formula, x)
    return expr.xreplace({y: transform.inverse})


def rewrite_density_in_x(density: sp.Expr, transform: Transform) -> sp.Expr:
    """The density of x, given that of y."""
    jacobian = transform.jacobian
    if isinstance(density, sp.Piecewise) and jacobian != 1:
        branches = ((value / jacobian, condition) for value, condition in density.args)
        return rewrite_in_x(sp.Piecewise(*branches, evaluate=False), transform)
    return rewrite_in_x(density / jacobian, transform)


def derive_jacobian(transform: Transform) -> sp.Expr:
    """|dx/dy|, independently of `transform.jacobian`."""
    slope = transform.formula.diff(y).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    return slope if transform.increasing else -slope


def list_domain_conditions(transform: Transform) -> list[sp.Basic]:
    """The strict inequalities that put y inside the transform's domain."""
    bounds = ((sp.Gt, transform.lower), (sp.Lt, transform.upper))
    return [relation(y, end, evaluate=False) for relation, end in bounds if not end.is_infinite]


def get_image_sign(family: Family) -> int:
    """The sign of x if it has only one, and otherwise 0."""
    lower, upper = family.image
    return 1 if lower == 0 else -1 if upper == 0 else 0
