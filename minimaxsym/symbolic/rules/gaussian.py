"""∫ exp(b v − a v²) dv = √(π / a) exp(b² / 4a); a truncated range keeps a fraction of that."""

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import LINEAR, QUADRATIC, ExpPolynomial
from minimaxsym.symbolic.masses import GaussianMass
from minimaxsym.symbolic.products import multiply_out
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult


def integrate_gaussian(
    exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr
) -> RuleResult | None:
    if not exponent.has_only(LINEAR, QUADRATIC):
        return None
    a, b = -exponent[QUADRATIC], exponent[LINEAR]
    if lower.is_finite and upper.is_finite and not a.is_positive:
        return None
    center = multiply_out(b / (2 * a))
    if is_whole_line := bool(lower.is_infinite and upper.is_infinite):
        mass = sp.sqrt(sp.pi / a)
    else:
        mass = GaussianMass(a, 0, lower - center, upper - center)
    evidence = Evidence("Gaussian", {"a": a, "c": center}, factor=sp.exp(b * center / 2))
    return RuleResult(evidence.factor * mass, (a,), is_whole_line, evidence)


RULE = Rule("Gaussian", integrate_gaussian)
