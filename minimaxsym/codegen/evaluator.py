"""Evaluate a marginal's formulas in mpmath, for generated code's constants and for references."""

from collections.abc import Mapping, Sequence

import sympy as sp

from minimaxsym.numerics.precision import (
    Context,
    ExpressionEvaluator,
    Multiprecision,
    private_context,
)
from minimaxsym.symbolic.masses import Mass
from minimaxsym.symbolic.notation import SampleMaximum, SampleMinimum, Y, i


class MarginalEvaluator(ExpressionEvaluator):
    """Adds truncated integrals, and reductions over `sample`: pairs of a value and its count."""

    def __init__(
        self,
        context: Context,
        values: Mapping[sp.Basic, Multiprecision],
        sample: Sequence[tuple[Multiprecision, int]] = (),
    ) -> None:
        super().__init__(context, values)
        self.sample = sample

    def evaluate_node(self, expr: sp.Basic) -> Multiprecision:
        if isinstance(expr, Mass):
            return self(expr.to_special_functions())
        if not isinstance(expr, sp.Sum | SampleMinimum | SampleMaximum):
            return super().evaluate_node(expr)
        terms = [(self.bind_symbol(Y[i], y)(expr.args[0]), count) for y, count in self.sample]
        if isinstance(expr, sp.Sum):
            return self.context.fdot(terms)
        return (min if isinstance(expr, SampleMinimum) else max)(term for term, _ in terms)

    def apply_function(self, name: str, *arguments: Multiprecision) -> Multiprecision:
        if name != "MultiGamma":
            return super().apply_function(name, *arguments)
        context, (dim, shape) = self.context, arguments
        gammas = (context.gamma(shape - k / 2) for k in range(int(dim)))
        return context.pi ** (dim * (dim - 1) / 4) * context.fprod(gammas)


def evaluate_precisely(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """`expr` at `values`, as a SymPy number of 40 digits; NaN where it is not real.

    Unlike `evalf`, this never changes mpmath's global precision.
    """
    with private_context(60) as context:
        evaluator = MarginalEvaluator(context, {})
        evaluator.values |= {symbol: evaluator(value) for symbol, value in values.items()}
        try:
            number = context.mpc(evaluator(expr))
        except ValueError, TypeError, ZeroDivisionError:  # a pole, or a comparison of non-reals
            return sp.nan
        return sp.Float(number.real, 40) if number.imag == 0 else sp.nan


def evaluate_constant(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> float:
    return float(expr if expr.is_Number else evaluate_precisely(expr, values))
