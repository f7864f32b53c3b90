"""The risk of the plug-in rule, which predicts as if the maximum-likelihood fit were true.

Take data whose fit is the identity. The right Haar posterior of θ is then the distribution of the
true parameters, so the risk is n times the posterior mean of D(p_θ ‖ p_identity).
"""

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.signs import find_kinks, refine_on_interval
from minimaxsym.symbolic.conditions import solve_inequality
from minimaxsym.symbolic.exp_polynomial import ExpPolynomial, NoMatchError, VariableChange
from minimaxsym.symbolic.haar import compute_haar_density
from minimaxsym.symbolic.integrate import integrate
from minimaxsym.symbolic.likelihood import split_at_zero
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.means import integrate_polynomial
from minimaxsym.symbolic.products import expand_log, multiply_out, simplify_product
from minimaxsym.symbols import m, n, z


def derive_plug_in_risk(marginal: MarginalLikelihood) -> sp.Expr | None:
    """The risk for n future values, or None where the rules find no closed form."""
    family = marginal.family
    if marginal.kind != "line":
        return None
    if any(end.is_finite and (family.group.has_location or end != 0) for end in family.support):
        return sp.oo  # the fitted support can exclude values in the true support
    if marginal.form != "closed" or family.signed:
        return None
    requirements: list[sp.Expr] = []
    try:
        risk = _compute_divergence(family, marginal.mass, requirements)
        kernel = marginal.likelihood.value.xreplace(_solve_likelihood_equations(marginal))
        kernel *= compute_haar_density(family.group)
        for parameter, ends in marginal.likelihood.bounds.items():
            change = VariableChange.from_parameter(family, parameter)
            risk, kernel = _compute_mean(change.expand(risk), kernel, change, ends, requirements)
    except NoMatchError:
        return None
    if risk.has(*marginal.definitions, sp.Derivative, sp.Subs):
        return None
    shift = {m: m + marginal.min_observations - 1}
    tests = (solve_inequality(r) for r in set(requirements) if not r.xreplace(shift).is_positive)
    rational = sp.Add(*(term for term in sp.Add.make_args(risk) if not term.atoms(sp.Function)))
    risk = sp.factor(rational) + (risk - rational)
    return sp.Piecewise((n * risk, sp.And(*tests)), (sp.oo, True))


def _compute_divergence(family: Family, mass: sp.Expr, requirements: list[sp.Expr]) -> sp.Expr:
    """E log(p_θ / p_identity) under p_θ."""
    group = family.group
    if group.has_location and find_kinks(family.density, z):
        raise NoMatchError
    intervals = {0: family.support} if group.has_location else split_at_zero(family.support)
    total = -sp.log(group.scale or 1)
    for side, ends in intervals.items():
        density, change = refine_on_interval(family.density, z, *ends), VariableChange(z, side)
        transformed = density.xreplace({z: group.action})
        log_ratio = change.expand_log(density) + change.expand_log(1 / transformed)
        mean, weight = _compute_mean(log_ratio, density, change, ends, requirements)
        total += mean * simplify_product(weight, 1 / mass)
    return multiply_out(total)


def _compute_mean(
    polynomial: ExpPolynomial,
    kernel: sp.Expr,
    change: VariableChange,
    ends: tuple[sp.Expr, sp.Expr],
    requirements: list[sp.Expr],
) -> tuple[sp.Expr, sp.Expr]:
    """The mean of `polynomial` under `kernel`, and the kernel's mass. Extends `requirements`."""
    mass = integrate(kernel, change, *ends).value
    terms, required = integrate_polynomial(polynomial, kernel, change, ends)
    requirements += [requirement.positive for requirement in required]
    mean = sp.Add(*(c * simplify_product(term, 1 / mass) for c, term in terms))
    return multiply_out(sp.expand_log(mean)), mass


def _solve_likelihood_equations(marginal: MarginalLikelihood) -> dict[sp.Expr, sp.Expr]:
    """The statistics at which the score vanishes at the identity."""
    group = marginal.family.group
    identity = dict(zip(group.parameters, group.identity, strict=True))
    log_likelihood = expand_log(marginal.likelihood.value)
    scores = [log_likelihood.diff(p).xreplace(identity) for p in group.parameters]
    unknowns = [s for s in marginal.definitions if any(score.has(s) for score in scores)]
    if len(unknowns) != len(scores):
        raise NoMatchError  # an ancillary statistic is left
    solutions = sp.solve(scores, unknowns, dict=True, check=False, simplify=False)
    if len(solutions) != 1:
        raise NoMatchError
    return solutions[0]
