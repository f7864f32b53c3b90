"""A program's base density and prior, where one constant is unknown."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.compiler import compile_expression
from minimaxsym.codegen.expressions import ExpressionLowering
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.posterior.density.box_cox import has_box_cox_form
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.predictive.export.base import can_eliminate_location, describe_density
from minimaxsym.predictive.export.logits import lower_standard_logit, match_gamma_kernel
from minimaxsym.predictive.export.program import SHAPE, PredictionProgram, Z

_POSITION = nodes.create_variable("position")


@np.errstate(all="ignore")
def add_unknown_shape(
    program: PredictionProgram, prior: ShapePrior, has_concave_prior: bool
) -> None:
    family, constant = program.family, prior.constant
    if family.transform.formula.has(constant) or family.group.period:
        place = "on the circle" if family.group.period else "in the transform"
        raise MinimaxError(f"generated code needs a value for the constant {constant} {place}")
    is_box_cox = has_box_cox_form(family, constant)
    inner = family.substitute_constants({constant: sp.S.Zero}) if is_box_cox else family
    standard = lower_standard_logit(program, inner.density, inner.support)
    if not standard or sp.Tuple(*inner.support).has(constant):
        raise MinimaxError(
            f"generated code needs the base cdf as a formula in {constant}, on a fixed support, "
            f"and {family.density} has none that is known; give {constant} a value"
        )
    kernel = program.lowering.lower_signed_log(inner.density).log_abs
    program.emit_formula("compute_log_mass", [SHAPE], standard.log_mass)
    program.update_settings(HAS_SHAPE=True, LOG_MASS="compute_log_mass(shape)")
    program.update_settings(LOWER_EDGE=inner.lower, UPPER_EDGE=inner.upper)
    breakpoints: list[sp.Expr | str] = [end for end in inner.support if end.is_finite]
    values = [prior.quartiles[1], *prior.list_probes(5)]
    gamma, is_concave = match_gamma_kernel(inner.density, inner.support), None
    if is_box_cox:
        w = nodes.call("compute_w", Z, SHAPE)
        logit = standard.logit.xreplace({Z: w})
        kernel = nodes.where(nodes.call("isfinite", w), kernel.xreplace({Z: w}) - SHAPE * w, -sp.oo)
        program.update_settings(IS_BOX_COX=True, UPPER_EDGE="(-1 / shape if shape < 0 else inf)")
        if inner.lower.is_infinite:
            program.update_settings(LOWER_EDGE="(-1 / shape if shape > 0 else -inf)")
        if gamma and (gamma.side, gamma.shape) == (0, 1) and can_eliminate_location(program):
            program.update_settings(GROWTH=gamma.rate)
        breakpoints.append("(-1 / shape)")
        # With one sign of the shape, the posterior has one mode until the edge becomes a pole.
        is_concave = prior.lower >= -1 and prior.upper <= 1
        values = [0.0, *np.clip([prior.lower, prior.upper], -0.5, 0.5).tolist()]
    else:
        logit = standard.logit
        if gamma and gamma.side and not family.group.has_location:
            is_concave = True
            if gamma.side > 0 and family.prior is None and not family.signed:
                program.update_settings(
                    IS_GAMMA=True, GAMMA_SHAPE=gamma.shape, GAMMA_POWER=gamma.rate
                )
    program.emit_formula("compute_log_kernel", [Z, SHAPE], kernel)
    program.emit_formula("compute_base_logit", [Z, SHAPE], logit)
    bases = [build_base_density(_fix_shape(family, constant, value)) for value in values]
    if any(b.lower < p < b.upper for b in bases for p in b.breakpoints):
        raise MinimaxError(f"generated code needs a value for {constant}: the density has kinks")
    is_concave = all(b.log_concave for b in bases) if is_concave is None else is_concave
    describe_density(program, bases, breakpoints, is_concave, has_concave_prior)
    is_gamma = program.settings["IS_GAMMA"] == "True"
    program.update_settings(ACCEPTS_ZERO=family.group.has_location or (is_box_cox and not is_gamma))
    _add_shape_prior(program, prior)


def _fix_shape(family: Family, constant: sp.Symbol, value: float) -> Family:
    return family.substitute_constants({constant: sp.Rational(f"{value:.6g}")})


def _add_shape_prior(program: PredictionProgram, prior: ShapePrior) -> None:
    if prior.atoms:
        lines = ["total = -inf"]
        for atom, log_mass in zip(
            prior.atoms, prior.log_density(np.array(prior.atoms)).tolist(), strict=True
        ):
            call = f"integrate_group(-inf, state, lower, upper, scale, {atom!r})"
            lines.append(f"total = add_logs(total, {log_mass!r} + {call})")
        program.define_function(
            "integrate_parameters(state, lower, upper, scale)", *lines, "return total"
        )
        return
    position = sp.Dummy(real=True)
    value = sp.exp(position) if prior.is_logarithmic else position
    density = _find_prior_formula(prior).xreplace({prior.constant: value})
    lowering = ExpressionLowering({position: _POSITION})
    log_density = lowering.lower_signed_log(density * value.diff(position)).log_abs
    program.emit_formula("compute_shape", [_POSITION], lowering.lower_value(value))
    program.emit_formula("compute_shape_log_prior", [_POSITION], log_density)
    with np.errstate(all="ignore"):
        first, median, third = prior.compute_coordinates(np.array(prior.quartiles)).tolist()
        lower, upper = prior.ends.tolist()
    program.update_settings(
        SHAPE_LOWER=lower,
        SHAPE_UPPER=upper,
        SHAPE_START=median,
        SHAPE_STEP=min((third - first) / 4, 0.4),
    )


def _find_prior_formula(prior: ShapePrior) -> sp.Expr:
    """A formula in the constant that is proportional to the prior's density on its range.

    A SciPy distribution shows only its values. So its log is fitted by sums of the terms that the
    usual distributions have, and the fit is checked at other points, far into both tails.
    """
    constant, (first, median, third) = prior.constant, prior.quartiles
    ends = [sp.Float(end) for end in (prior.lower, prior.upper) if math.isfinite(end)]
    logs = [sp.log(abs(constant - end)) for end in ends]
    terms = [constant, constant**2, *logs]
    terms += [logs[0] ** 2, 1 / (constant - ends[0])] if ends else []
    terms += [sp.log(constant), sp.log(constant) ** 2] * (prior.lower > 0)
    steps = np.geomspace(1e-3, 1, 20)
    below = (
        (median - prior.lower) * (1 - steps)
        if math.isfinite(prior.lower)
        else (median - first) * 30 * steps
    )
    above = (
        (prior.upper - median) * (1 - steps)
        if math.isfinite(prior.upper)
        else (third - median) * 30 * steps
    )
    points = np.concatenate([median - below, median + above])
    with np.errstate(all="ignore"):
        expected = prior.log_density(points)
        if formula := _fit_terms(
            terms, lambda term: compile_expression(term, [constant])(points), expected
        ):
            return formula
    raise MinimaxError(
        f"generated code has no formula for the prior {prior.description} of {constant}; use a "
        "discrete, uniform, normal, beta, gamma, inverse-gamma, log-normal or log-uniform one"
    )


def _fit_terms(
    terms: list[sp.Expr], evaluate: Callable[[sp.Expr], np.ndarray], expected: np.ndarray
) -> sp.Expr | None:
    """exp of the shortest sum of at most two terms that reproduces `expected` to rounding."""
    columns = {term: evaluate(term) for term in [sp.S.One, *terms]}
    weights = 1 / (1 + np.abs(expected))
    for subset in (s for size in range(3) for s in combinations(terms, size)):
        matrix = np.column_stack([columns[term] for term in (sp.S.One, *subset)])
        if not (np.isfinite(matrix).all() and np.isfinite(expected).all()):
            continue
        coefficients = np.linalg.lstsq(matrix * weights[:, None], expected * weights)[0]
        if np.all(np.abs(matrix @ coefficients - expected) * weights < 1e-11):
            rounded = (sp.Rational(f"{c:.12g}") for c in coefficients[1:])
            return sp.exp(sp.Add(*(c * t for c, t in zip(rounded, subset, strict=True))))
    return None
