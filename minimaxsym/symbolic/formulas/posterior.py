"""The posterior density of the parameters: the likelihood times the prior, over the marginal."""

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.reparameterization import compute_parameter_jacobian
from minimaxsym.symbolic.collection import collect_powers, complete_squares
from minimaxsym.symbolic.formulas.definition import build_likelihood
from minimaxsym.symbolic.groups.coordinates import lift_coordinate
from minimaxsym.symbolic.groups.line import get_reparameterization
from minimaxsym.symbolic.groups.unreduced import build_integrand
from minimaxsym.symbolic.groups.vector import VectorContext
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.likelihood import list_bases, match_gaussian
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.piecewise import Branch
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.vector_notation import Component
from minimaxsym.symbols import m, y, z


def derive_posterior(marginal: MarginalLikelihood) -> sp.Expr:
    """A density in the parameters of `marginal.prior`. On the line, a signed scale is real."""
    family, group, component = marginal.family, marginal.family.group, marginal.component
    match marginal.kind:
        case "line":
            return _derive_line_posterior(marginal)
        case "signed-line" if component and marginal.lift_formula:
            scale = sp.Symbol(str(group.scale), real=True)
            magnitude = scale * marginal.lift_formula(y) / y
            density = marginal.lift_formula(derive_posterior(component))
            return sp.Piecewise(
                (_substitute_free(density, {group.scale: magnitude}), magnitude > 0), (0, True)
            )
        case "coordinates" if component:
            context = VectorContext(family)
            density = lift_coordinate(marginal, derive_posterior(component))
            coordinate = Component(group.location, context.coordinate)
            density = _substitute_free(density, {component.family.group.location: coordinate})
            return sp.Product(density, context.coordinate_limits)
        case "circle" | "action" if marginal.form != "closed":
            density = marginal.subexpressions["observation_density"].xreplace({y: Y[i]})
            likelihood = sp.Product(density, (i, 1, m)) / marginal.mass**m
            return marginal.prior * likelihood / marginal.value
        case "circle" | "regression":
            return _normalize_kernel(marginal, marginal.likelihood.value * marginal.prior)
        case "correlated" if family.density == family.density.xreplace({z: -z}):
            return _normalize_kernel(marginal, marginal.likelihood.value * marginal.prior)
        case "normal" if (kernel := match_gaussian(family)) and kernel.center == 0:
            density = _normalize_kernel(marginal, marginal.likelihood.value * marginal.prior)
            return collect_powers(density)
        case "normal" | "shared-scale" | "parallelogram" | "unreduced":
            context = VectorContext(family)
            likelihood = build_integrand(context) / context.mass ** context.count_errors(m)
            return likelihood / _build_transformed_marginal(marginal)
    raise MinimaxError(f"no rule gives the posterior of this {marginal.kind} model as a formula")


def _normalize_kernel(marginal: MarginalLikelihood, kernel: sp.Expr) -> sp.Expr:
    density, group = simplify_product(kernel, 1 / marginal.value), marginal.family.group
    variables = [sp.log(group.scale)] if group.name == "scale" else group.parameters[:1]
    statistics = marginal.sufficient_statistics.pooling
    return expand_masses(complete_squares(density, *variables, *statistics))


def _build_transformed_marginal(marginal: MarginalLikelihood) -> sp.Expr:
    """M_m of the transformed values, which lacks the Jacobians."""
    carrier = marginal.observation_factor / marginal.jacobian.xreplace({y: Y[i]})
    return expand_masses(marginal.value) * (1 if carrier == 1 else sp.Product(carrier, (i, 1, m)))


def _derive_line_posterior(marginal: MarginalLikelihood) -> sp.Expr:
    family, group = marginal.family, marginal.family.group
    weight = compute_prior_density(family) / marginal.mass**m
    signed_scale = sp.Symbol(str(group.scale), real=True)
    branches: list[Branch] = []
    for sign, part, base in zip((1, -1), marginal.parts, list_bases(family), strict=False):
        if marginal.form == "closed":
            density = _normalize_kernel(marginal, part.likelihood.value * weight)
            tests = [
                relation(parameter, end, evaluate=False)
                for parameter, ends in part.likelihood.bounds.items()
                for relation, end in zip((sp.Gt, sp.Lt), ends, strict=True)
                if end.is_finite is not False and (parameter != group.scale or end != 0)
            ]
            if part.shift != 0:  # the likelihood's location is that of z = shift
                shifted = {group.location: group.location + sign * part.shift * group.scale}
                density, *tests = (term.xreplace(shifted) for term in (density, *tests))
        else:
            density, tests = (
                simplify_product(weight, 1 / marginal.value) * build_likelihood(base),
                [],
            )
        if family.signed:
            magnitude = {group.scale: sign * signed_scale}
            density, *tests = (_substitute_free(term, magnitude) for term in (density, *tests))
            tests.append(sign * signed_scale > 0)
        branches.append((density, sp.And(*tests)))
    density = sp.Piecewise(*branches, (0, True), evaluate=False) if tests else density
    if stated := get_reparameterization(family):
        element = dict(zip(group.parameters, stated.element, strict=True))
        return _substitute_free(density, element) * compute_parameter_jacobian(stated)
    return density


def _substitute_free(expr: sp.Basic, values: dict[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Replace parameters, except inside the marginal's integrals, which bind them."""
    return expr.xreplace(values | {integral: integral for integral in expr.atoms(sp.Integral)})
