"""Find the coordinate in which a user's group is the location, scale or location-scale group.

Every group with one or two parameters has one, and its infinitesimal generators determine it.
"""

from dataclasses import replace

import numpy as np
import sympy as sp
lazy from sympy.integrals.manualintegrate import manualintegrate

from minimaxsym.errors import MinimaxError
from minimaxsym.families.actions import (
    GroupAction,
    are_numerically_equal,
    evaluate_real,
    solve_equations,
)
from minimaxsym.families.family import Family
from minimaxsym.families.groups import (
    Group,
    Reparameterization,
    build_line_group,
    list_group_parameters,
)
from minimaxsym.families.sampling import sample_interval
from minimaxsym.families.signs import infer_sign_on_interval, refine_on_interval, use_real_roots
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.families.transform import read_transform
from minimaxsym.symbols import z


def reparameterize_family(family: Family, transform: sp.Expr | None = None) -> Family | None:
    """The family of coordinate(Z) under a built-in group, if there is one.

    With `transform`, a formula in y, the result's transform is coordinate(transform), which must
    be monotone. Without it, the family's own transform is left in place.
    """
    group, action = family.group, family.group.user_action
    if action is None or not (found := _find_coordinate(group, action)):
        return None
    name, coordinate = found
    mapped, at_origin = coordinate.xreplace({z: action.formula}), {z: action.origin}
    scale = sp.simplify((mapped.diff(z) / coordinate.diff(z)).xreplace(at_origin))
    shift = sp.simplify((mapped - scale * coordinate).xreplace(at_origin))
    samples = [dict(zip(action.parameters, e, strict=True)) for e in action.sample_elements()]
    affine = shift + scale * coordinate
    if not all(are_numerically_equal(mapped.xreplace(e), affine.xreplace(e)) for e in samples):
        return None
    inverse = _invert_coordinate(coordinate, action.origin)
    support = _map_support(coordinate, family.support)
    if inverse is None or support is None:
        return None

    built_in = build_line_group(name, [*map(str, family.constants), *map(str, group.parameters)])
    element = (shift,) * built_in.has_location + (scale,) * built_in.has_scale
    change = Reparameterization(group, family.density, family.support, coordinate, inverse, element)
    slope = sp.factor(inverse.diff(z))
    sign = infer_sign_on_interval(slope, z, *support)
    density = family.density.xreplace({z: inverse}) * (sign * slope if sign else sp.Abs(slope))
    prior = family.prior
    if isinstance(prior, sp.Expr):
        mapping = inverse.xreplace({z: built_in.action.xreplace({z: coordinate})})
        user_element = dict(zip(action.parameters, action.find_element(mapping), strict=True))
        prior = sp.simplify((prior / compute_parameter_jacobian(change)).xreplace(user_element))
    result = replace(
        family,
        density=refine_on_interval(density, z, *support).as_independent(z, as_Add=False)[1],
        lower=support[0],
        upper=support[1],
        group=replace(built_in, reparameterization=change),
        signed=any((evaluate_real(scale, e) or 0) < 0 for e in samples),
        prior=prior,
        usual_parameters=list_group_parameters(built_in),
    )
    if transform is None:
        return result
    try:
        composed = read_transform(coordinate.xreplace({z: transform}), result.image)
    except MinimaxError:
        if coordinate == z:
            raise
        return None
    return replace(result, transform=composed)


def compute_parameter_jacobian(change: Reparameterization) -> sp.Expr:
    """The absolute Jacobian determinant of the built-in parameters in the user's."""
    return sp.Abs(sp.simplify(sp.Matrix(change.element).jacobian(change.group.parameters).det()))


def _find_coordinate(group: Group, action: GroupAction) -> tuple[str, sp.Expr] | None:
    """The name of a built-in group, and an increasing function of z on which it would act."""
    at_identity = dict(zip(group.parameters, group.identity, strict=True))
    fields = [sp.simplify(group.action.diff(p).xreplace(at_identity)) for p in group.parameters]
    if len(fields) == 1:
        name, coordinate = _rectify_field(fields[0])
    elif len(fields) == 2:
        # The Lie bracket generates the shifts, and any other field over it is affine in them.
        bracket = fields[0] * fields[1].diff(z) - fields[1] * fields[0].diff(z)
        ratios = [sp.simplify(field / bracket) for field in fields]
        name, coordinate = "location-scale", next((r for r in ratios if r.has(z)), sp.nan)
    else:
        return None
    if name != "scale":
        coordinate = sp.expand_mul(coordinate).as_independent(z, as_Add=True)[1]
    coordinate = sp.factor_terms(coordinate).as_independent(z, as_Add=False)[1]
    slope = evaluate_real(coordinate.diff(z), {z: action.origin})
    if not slope or coordinate.has(sp.Integral, sp.Piecewise):
        return None
    return name, coordinate if slope > 0 else -coordinate


def _rectify_field(field: sp.Expr) -> tuple[str, sp.Expr]:
    """A field's flow shifts ∫ dz / field. If that is a logarithm, the flow scales its argument."""
    is_rational = field.is_rational_function(z)
    time = sp.integrate(1 / field, z) if is_rational else manualintegrate(1 / field, z)
    terms = [term.as_independent(z, as_Add=False) for term in sp.Add.make_args(time.expand())]
    if all(isinstance(varying, sp.log) for _, varying in terms):
        unit = terms[0][0] * (-1 if len(terms) > 1 and terms[0][0] < 0 else 1)
        return "scale", sp.Mul(*(log.args[0] ** (factor / unit) for factor, log in terms))
    return "location", time


def _invert_coordinate(coordinate: sp.Expr, origin: sp.Expr) -> sp.Expr | None:
    unknown = sp.Dummy()
    points = [origin + sp.Rational(step, 23) for step in (-2, 1, 3)]
    for (solution,) in solve_equations([coordinate.xreplace({z: unknown}) - z], [unknown]):
        inverse = use_real_roots(solution)
        if are_numerically_equal(inverse.xreplace({z: coordinate}), z, points):
            return inverse
    return None


def _map_support(coordinate: sp.Expr, support: Interval) -> Interval | None:
    """The image of the support under the coordinate, if that is an interval."""
    if not coordinate.diff(z).has(z):
        return coordinate.xreplace({z: support[0]}), coordinate.xreplace({z: support[1]})
    if not all(end.is_number for end in support):
        raise MinimaxError(
            f"under this group the support's ends must be numbers, not constants as in {support}"
        )
    points = sample_interval(*map(float, support))
    with np.errstate(all="ignore"):
        values = sp.lambdify(z, coordinate, "numpy")(points[abs(points) < 500])
    if np.isnan(values).any():
        raise MinimaxError(
            f"the group does not act on all of the base density's support {support}: narrow the "
            'support, as in support="z > 0"'
        )
    ends = sp.limit(coordinate, z, support[0], "+"), sp.limit(coordinate, z, support[1], "-")
    finite = values[np.isfinite(values)]
    if np.all(np.diff(finite) >= -1e-9 * abs(finite[1:])):
        return ends
    return REAL_LINE if ends[0] == ends[1] else None  # the image passes through a pole and closes
