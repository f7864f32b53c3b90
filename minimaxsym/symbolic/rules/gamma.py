"""∫ exp(a p v − b exp(p v)) dv = Γ(a) / (|p| bᵃ); a truncated range gives an incomplete Γ."""

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import LINEAR, ExpPolynomial, require_sign
from minimaxsym.symbolic.masses import DecayingGammaMass, GammaMass, find_vanishing_divisors
from minimaxsym.symbolic.products import cancel_fraction, expand_exp, multiply_out
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult, V


def integrate_gamma(exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr) -> RuleResult | None:
    if not exponent.is_exponential_sum() or len(exponent.exponentials) != 1:
        return None
    ((p, coefficient),) = exponent.exponentials.items()
    sign = require_sign(p)
    a, b = multiply_out(cancel_fraction(exponent[LINEAR] / p)), -coefficient
    first, last = (lower, upper)[::sign]
    start = sp.S.Zero if first.is_infinite else expand_exp(p * first)
    end = sp.oo if last.is_infinite else expand_exp(p * last)

    positive = [a] if start == 0 else []
    if end == sp.oo:
        positive.append(b)
    elif vanishing := find_vanishing_divisors(end):
        positive.append(sp.Max(b, vanishing[0]))
    elif not (b.is_positive or start == 0 or a.is_positive):
        return None  # no single standard function covers every a here
    is_half_line = start == 0 and end == sp.oo
    if is_half_line and a.is_nonpositive:
        return RuleResult(sp.S.One, (a,))
    mass_type = DecayingGammaMass if b.is_positive else GammaMass
    mass = sp.gamma(a) / b**a if is_half_line else mass_type(a, b, start, end)
    entry = "gamma" if start == 0 else "upper gamma"
    entry = entry if end == sp.oo or b.is_positive else "Kummer"
    evidence = Evidence(entry, {"a": a, "b": b}, sp.exp(p * V), 1 / (sign * p))
    return RuleResult(mass / (sign * p), tuple(positive), start == 0, evidence)


RULE = Rule("generalised gamma", integrate_gamma)
