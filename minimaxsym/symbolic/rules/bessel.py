"""∫ exp(ν p v − b exp(p v) − c exp(−p v)) dv = (2 / p) (c / b)^(ν/2) K_ν(2 √(b c))."""

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import LINEAR, ExpPolynomial, require_sign
from minimaxsym.symbolic.products import cancel_fraction, multiply_out, simplify_product
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult, V


def integrate_bessel(exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr) -> RuleResult | None:
    terms = exponent.exponentials
    if not (exponent.is_exponential_sum() and len(terms) == 2 and sum(terms) == 0):
        return None
    if not (lower.is_infinite and upper.is_infinite):
        return None
    p = max(terms, key=require_sign)
    b, c = -terms[p], -terms[-p]
    order = multiply_out(cancel_fraction(exponent[LINEAR] / p))
    even_order = -order if order.could_extract_minus_sign() else order  # K is even in its order
    bessel = sp.besselk(even_order, simplify_product(sp.Integer(2), sp.sqrt(b), sp.sqrt(c)))
    value = 2 / p * c ** (order / 2) * b ** (-order / 2) * bessel
    evidence = Evidence("Bessel K", {"a": order, "b": b, "c": c}, sp.exp(p * V), 1 / p)
    return RuleResult(value, (b, c), is_necessary=False, evidence=evidence)


RULE = Rule("Bessel K", integrate_bessel)
