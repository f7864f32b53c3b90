"""∫ exp(c v) dv = exp(c v) / c, between ends of which at least one is finite."""

import sympy as sp

from minimaxsym.families.signs import infer_sign
from minimaxsym.symbolic.exp_polynomial import LINEAR, ExpPolynomial
from minimaxsym.symbolic.masses import GaussianMass
from minimaxsym.symbolic.products import expand_exp, multiply_out
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult


def integrate_exponential(
    exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr
) -> RuleResult | None:
    if not exponent.has_only(LINEAR):
        return None
    value, *positive = _evaluate_integral(exponent[LINEAR], lower, upper)
    evidence = Evidence("exponential", {"c": exponent[LINEAR]})
    return RuleResult(value, tuple(positive), evidence=evidence)


def _evaluate_integral(c: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> tuple[sp.Expr, ...]:
    """The value, followed by what must be positive."""
    if lower.is_infinite and upper.is_infinite:
        return sp.S.One, sp.S.Zero
    if lower.is_infinite or upper.is_infinite:
        end, rate = (upper, c) if lower.is_infinite else (lower, -c)
        return expand_exp(c * end) / rate if rate != 0 else sp.S.One, rate
    width = multiply_out(upper - lower)
    sign = infer_sign(c)
    if sign == 0:
        return (width,)
    if sign is None:
        return (expand_exp(c * lower) * GaussianMass(0, c, 0, width),)
    peak = upper if sign > 0 else lower
    return (expand_exp(c * peak) * (1 - expand_exp(-sign * c * width)) / (sign * c),)


RULE = Rule("exponential", integrate_exponential)
