"""∫ exp(−a (v − c)ᵀ W (v − c)) dv = (π / a)^(d/2) / √|W|, over all vectors v of length d."""

from dataclasses import dataclass

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import CONSTANT, ExpPolynomial, NoMatchError, VariableChange
from minimaxsym.symbolic.rules.rule import Evidence, Rule, RuleResult
from minimaxsym.symbolic.vector_notation import SquaredDistance


class QuadraticForm(sp.Function):
    """Marks a quadratic form in an exponent. The arguments are d, |W| and the form itself."""


@dataclass(frozen=True)
class VectorVariable(VariableChange):
    """A vector variable, with the determinant of each matrix that a quadratic form may have."""

    determinants: tuple[tuple[sp.Expr, sp.Expr], ...] = ()

    def expand(self, expr: sp.Expr) -> ExpPolynomial:
        if expr == self.variable:
            raise NoMatchError
        if not (isinstance(expr, SquaredDistance) and expr.args[0] == self.variable):
            return super().expand(expr)
        determinants = {(): sp.S.One} | {(metric,): value for metric, value in self.determinants}
        if expr.args[1].has(self.variable) or expr.args[2:] not in determinants:
            raise NoMatchError
        return ExpPolynomial(
            {(2, QuadraticForm(self.variable.rows, determinants[expr.args[2:]], expr)): sp.S.One}
        )


def integrate_multivariate_gaussian(
    exponent: ExpPolynomial, lower: sp.Expr, upper: sp.Expr
) -> RuleResult | None:
    keys = [key for key in exponent if key != CONSTANT]
    if len(keys) != 1 or not isinstance(keys[0][1], QuadraticForm):
        return None
    if lower.is_finite or upper.is_finite:
        return None
    a, (dim, determinant, _) = -exponent[keys[0]], keys[0][1].args
    value = sp.pi ** (dim / 2) * a ** (-dim / 2) / sp.sqrt(determinant)
    evidence = Evidence("multivariate Gaussian", {"a": a, "determinant": determinant})
    return RuleResult(value, (a, determinant), evidence=evidence)


RULE = Rule("multivariate Gaussian", integrate_multivariate_gaussian)
