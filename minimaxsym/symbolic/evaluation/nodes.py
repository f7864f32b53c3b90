"""Integrals, products and sums that evaluate where SymPy's own do not.

A subclass keeps the name of its SymPy class, so that it prints alike.
"""

import math
from collections.abc import Iterable

import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef
from sympy.printing.printer import Printer
from sympy.printing.pycode import AbstractPythonCodePrinter

from minimaxsym.symbolic.evaluation.substitution import (
    PrintedNode,
    Samples,
    SubstitutedNode,
    evaluate_cancelling,
    expand_reductions,
    index_from_zero,
)
lazy from minimaxsym.numerics.quadrature import ConvergenceError
lazy from minimaxsym.symbolic.evaluation.quadrature import compute_log_integral

_MAX_FLOAT_BITS = 100  # `evalf` at 15 digits asks for fewer, with its guard bits


class _FunctionSubstitution(sp.Expr):
    """A mixin that lets `subs` define a statistic that is a function of a bound parameter."""

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr:
        if isinstance(old, AppliedUndef):
            return self.func(*(argument._subs(old, new) for argument in self.args))
        return ExprWithLimits._eval_subs(self, old, new)


class Sum(_FunctionSubstitution, sp.Sum):
    """A sum in a formula that holds such a statistic."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _evaluate_reduction(self, prec)


class Integral(_FunctionSubstitution, sp.Integral, SubstitutedNode):
    """An integral that `evalf` computes over any number of variables, wherever its peak lies."""

    is_number = False  # else SymPy's assumptions would integrate it whenever a formula is built

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols or not all(limit[0].is_Symbol for limit in self.limits):
            return None
        integral = expand_reductions(self)
        if integral.has(AppliedUndef, sp.I, sp.nan, sp.zoo):
            return None
        try:
            sign, log_magnitude = compute_log_integral(integral)
        except ConvergenceError:
            return None
        if math.isnan(sign):
            return sp.nan
        estimate = int(sign) * sp.exp(sp.Float(log_magnitude, precision=prec + 20))
        if prec <= _MAX_FLOAT_BITS or estimate.is_infinite:
            return estimate
        # SymPy's own quadrature reaches any precision in one variable, unless it misses the peak.
        value = restore_standard_nodes(integral).evalf(prec_to_dps(prec))
        return value if value.is_Number and abs(value - estimate) <= abs(estimate) / 1e9 else None


class Product(_FunctionSubstitution, sp.Product, PrintedNode):
    """A product that `lambdify` prints."""

    def doit(self, **hints: object) -> sp.Expr:
        expanded = expand_reductions(self)
        return super().doit(**hints) if isinstance(expanded, Product) else expanded.doit(**hints)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _evaluate_reduction(self, prec)

    def _pythoncode(self, printer: AbstractPythonCodePrinter) -> str:
        ranges = (map(printer._print, limit) for limit in reversed(self.limits))
        loops = " ".join("for {} in range({}, {} + 1)".format(*parts) for parts in ranges)
        body = printer._print(index_from_zero(self.function, self.variables))
        return f"{printer._module_format(f'{__name__}.multiply_terms')}({body} {loops})"


class Determinant(sp.Determinant, PrintedNode):
    """A determinant that `lambdify` prints."""

    def _pythoncode(self, printer: AbstractPythonCodePrinter) -> str:
        return f"{printer._module_format('numpy.linalg.det')}({printer._print(self.arg)})"


class CancellingSum(sp.Function, SubstitutedNode):
    """Its argument, a sum whose terms cancel. It is evaluated exactly, and then rounded."""

    is_real = True

    @classmethod
    def eval(cls, total: sp.Expr) -> sp.Expr | None:
        return None if total.free_symbols else total

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One

    def doit(self, **hints: object) -> sp.Expr:
        return self.args[0].doit(**hints)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        if not (new.is_Float and self.free_symbols == {old}):
            return None
        digits = prec_to_dps(new._prec)
        exact = sp.Rational(repr(float(new)) if digits <= 15 else new)
        return self.evaluate_at({old: exact}, {}, digits)

    def evaluate_at(
        self, values: dict[sp.Basic, sp.Basic], samples: Samples, digits: int
    ) -> sp.Expr:
        value = evaluate_cancelling(self.args[0], values, digits)
        return value if value.is_real else sp.nan

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _sympystr(self, printer: Printer) -> str:
        return f"({printer._print(self.args[0])})"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        return rf"\left({printer._print(self.args[0])}\right)" + (f"^{{{exp}}}" if exp else "")


def _evaluate_reduction(node: sp.Expr, prec: int) -> sp.Expr | None:
    expanded = expand_reductions(node)
    return None if expanded.func == node.func else expanded._evalf(prec)


def multiply_terms[T](terms: Iterable[T]) -> T:
    """`math.prod`, under a name that NumPy's `prod` does not hide in generated code."""
    return math.prod(terms)  # type: ignore[arg-type, return-value]


def make_evaluable[T: sp.Basic](expr: T) -> T:
    """The formula with this module's classes in place of SymPy's, where those would fail."""
    classes = (Integral, Product, Determinant, *([Sum] if expr.has(AppliedUndef) else []))
    return _replace_types(expr, {getattr(sp, cls.__name__): cls for cls in classes})


def restore_standard_nodes[T: sp.Basic](expr: T) -> T:
    """The inverse of `make_evaluable`."""
    classes = (Integral, Product, Determinant, Sum)
    return _replace_types(expr, {cls: getattr(sp, cls.__name__) for cls in classes})


def _replace_types[T: sp.Basic](expr: T, types: dict[type, type]) -> T:
    """The arguments are already canonical, so nodes are rebuilt without evaluation."""
    if not expr.has(*types):
        return expr
    arguments = [_replace_types(argument, types) for argument in expr.args]
    if expr.is_Relational or isinstance(expr, sp.Piecewise):
        return expr.func(*arguments, evaluate=False)
    if type(expr) not in types:
        return expr.func(*arguments)
    node = sp.Expr.__new__(types[type(expr)], *arguments)
    if isinstance(expr, ExprWithLimits):
        node.is_commutative = expr.is_commutative
    return node
