"""Whether a claim differs from q* at one point, beyond any doubt from rounding."""

import math
from collections.abc import Callable

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.families.signs import find_switching_functions
from minimaxsym.numerics.precision import Context
from minimaxsym.symbolic.notation import SampleReduction
from minimaxsym.symbolic.vector_notation import TemplateFunction
from minimaxsym.symbols import y
from minimaxsym.verification.numeric.evaluation import (
    Evaluator,
    Value,
    Values,
    WorkLimitError,
    create_context,
)
from minimaxsym.verification.numeric.vector_evaluation import VectorEvaluator

type Counterexample = dict[str, object]

VECTOR_FUNCTIONS = (TemplateFunction, sp.Indexed, sp.Determinant)


class RoundingEvaluator(Evaluator):
    """Adds its worst rounding error to each sum, so that lost digits change with the precision.

    Otherwise 1 + erf(-100) would be 0 at any precision, and would refute a true claim.
    """

    def evaluate_node(self, expr: sp.Basic, values: Values) -> Value:
        if not expr.is_Add or expr.is_integer:
            return super().evaluate_node(expr, values)
        assert self.context is not None
        terms = [self.evaluate(term, values) for term in expr.args]
        total = self.context.fsum(terms)
        factors = (f.as_base_exp() for term in expr.args for f in sp.Mul.make_args(term))
        if total == 0 and all((b.is_Symbol or b.is_Rational) and e.is_Integer for b, e in factors):
            return total  # monomials cancel exactly
        return total + self.context.eps * max(map(abs, terms))


class MixedEvaluator(RoundingEvaluator):
    """Precise in scalars. It takes statistics and functions of the vector y from `floats`."""

    def __init__(self, floats: VectorEvaluator, future: Value, context: Context) -> None:
        super().__init__(context=context)
        self.floats, self.future = floats, future

    def evaluate_node(self, expr: sp.Basic, values: Values) -> Value:
        if not isinstance(expr, (sp.Symbol, AppliedUndef, *VECTOR_FUNCTIONS)):
            return super().evaluate_node(expr, values)
        arguments = {symbol: float(value) for symbol, value in values.items()} | {y: self.future}
        if not np.isfinite(value := self.floats(expr, arguments)):
            raise OverflowError
        return self.convert_number(float(value))


class DiscrepancyTest:
    """Evaluates both formulas at two precisions, which grow with the digits in the claim."""

    def __init__(self, density: sp.Expr, claim: sp.Expr, min_tolerance: float) -> None:
        self.density, self.claim, self.work = density, claim, 0.0
        lengths = (len(str(max(abs(r.p), r.q))) for r in claim.atoms(sp.Rational))
        digits = 50 + 2 * max(lengths, default=0)
        self.coarse, self._fine = create_context(digits), create_context(2 * digits + 100)
        self._tolerance = max(min_tolerance, self.coarse.eps * 1e15)

    def find_discrepancy(
        self, create_evaluator: Callable[[Context], Evaluator], values: Values
    ) -> Counterexample | None:
        """The claim and q*, if they differ by the same amount at both precisions."""
        differences, densities = [], []
        try:
            for evaluator in map(create_evaluator, (self.coarse, self._fine)):
                derived = evaluator.evaluate_real(self.density, values)
                claimed = evaluator.evaluate_real(self.claim, values)
                self.work += evaluator.work
                is_close = abs(claimed - derived) <= self._tolerance * derived
                if is_close or not 0 <= derived < math.inf:
                    return None
                differences.append(claimed - derived)
                densities.append(derived)
            if y in values and self._is_exceptional(evaluator, values, claimed):
                return None
        except OverflowError, WorkLimitError:
            self.work += evaluator.work
            return None
        is_undefined = not any(map(self._fine.isfinite, differences))
        if _is_stable(*densities) and (is_undefined or _is_stable(*differences)):
            return self._format_sides(claimed, derived)
        return None

    def _is_exceptional(self, evaluator: Evaluator, values: Values, claimed: Value) -> bool:
        """Whether y is a breakpoint of q*, or an isolated point at which the claim is undefined."""
        for function in find_switching_functions(self.density, y):
            is_free = function.free_symbols <= self.density.free_symbols
            is_free &= not function.has(SampleReduction)
            if is_free and abs(evaluator.evaluate_real(function, values)) < self.coarse.eps:
                return True
        nearby = evaluator.evaluate_real(
            self.claim, {**values, y: float(values[y]) * 1.000001 + 1e-200}
        )
        return self._fine.isfinite(nearby) and not self._fine.isfinite(claimed)

    def _format_sides(self, claimed: Value, derived: Value) -> Counterexample:
        """Floats, or decimal strings if floats cannot tell the two values apart."""
        sides = {"claim": claimed, "q*": derived}
        if f"{float(claimed):.15g}" != f"{float(derived):.15g}":
            return {label: float(value) for label, value in sides.items()}
        shared_digits = int(self._fine.log10((abs(claimed) + derived) / abs(claimed - derived)))
        return {label: self._fine.nstr(value, shared_digits + 6) for label, value in sides.items()}


def _is_stable(coarse: Value, fine: Value) -> bool:
    return abs(coarse - fine) <= 1e-8 * abs(fine)
