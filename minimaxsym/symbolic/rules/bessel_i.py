"""∫ exp(b exp(i p v) + c exp(−i p v)) dv = length × I₀(2 √(b c)), over full periods."""

from dataclasses import dataclass

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import ExpPolynomial, VariableChange
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult, V


@dataclass(frozen=True)
class AngleVariable(VariableChange):
    """Also expands sines and cosines, as exponentials with imaginary rates."""

    def expand(self, expr: sp.Expr) -> ExpPolynomial:
        if isinstance(expr, sp.sin | sp.cos) and expr.has(self.variable):
            return self.expand(expr.rewrite(sp.exp))
        return super().expand(expr)


def integrate_bessel_i(
    exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr
) -> RuleResult | None:
    terms = exponent.exponentials
    if len(terms) != 2 or sum(terms) != 0 or not exponent.has_only_exponentials():
        return None
    if not (next(iter(terms)) * (upper - lower) / (2 * sp.pi * sp.I)).is_integer:
        return None
    squared = sp.factor(sp.expand(4 * sp.Mul(*terms.values())))
    if squared.has(sp.I):
        squared = sp.simplify(sp.expand_complex(squared))
    frequency = abs(next(iter(terms)))
    real, imaginary = terms[sp.I * frequency].as_real_imag()
    evidence = Evidence(
        "Bessel I", {"a": 2 * real, "b": -2 * imaginary}, frequency * V, 1 / frequency
    )
    return RuleResult((upper - lower) * sp.besseli(0, sp.sqrt(squared)), evidence=evidence)


RULE = Rule("Bessel I", integrate_bessel_i)
