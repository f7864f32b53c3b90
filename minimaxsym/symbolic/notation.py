"""Notation for a sample of symbolic size: Y[1], ..., Y[m], and after them the future values."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NoReturn, Self

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.printing.printer import Printer
from sympy.printing.pycode import AbstractPythonCodePrinter
from sympy.printing.str import StrPrinter

from minimaxsym.errors import MinimaxError
from minimaxsym.symbolic.evaluation.substitution import (
    PrintedNode,
    SubstitutedNode,
    evaluate_cancelling,
)
from minimaxsym.symbols import y
lazy from minimaxsym.numerics.precision import evaluate_expression, private_context

Y = sp.IndexedBase("Y", real=True)
i = sp.Symbol("i", integer=True, positive=True)
j = sp.Symbol("j", integer=True, positive=True)


class SampleReduction(SubstitutedNode):
    """A reduction of a term over the limits (index, first, last), perhaps with more operands."""

    is_commutative = True
    is_number = False
    operator = ""  # its name in reports
    printed_name = ""  # in SymPy's str, if it is not the class name

    def __new__(cls, term: sp.Expr, limits: Sequence[sp.Expr], *operands: sp.Basic) -> Self:
        return sp.Expr.__new__(cls, sp.S(term), sp.Tuple(*limits), *map(sp.S, operands))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        term, (index, *ends), *operands = self.args
        return (term.free_symbols - {index}) | sp.Tuple(*ends, *operands).free_symbols

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        """The value, given the term at each index that it covers."""
        raise NotImplementedError

    def expand_terms(self, expand: Callable[[sp.Basic], sp.Basic]) -> sp.Expr:
        """The reduction of the parts after `expand`, if its limits and rank are integers."""
        term, (index, first, last), *operands = self.args
        if not all(part.is_Integer for part in (first, last, *operands[:1])):
            return self
        omitted = operands if len(operands) == 1 else ()
        terms = [term.subs(index, k) for k in range(first, last + 1) if k not in omitted]
        return self.reduce_terms([*map(expand, terms)], *map(expand, operands))

    def doit(self, **hints: object) -> sp.Expr:
        return self.expand_terms(lambda part: part.doit(**hints))

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        """The index is bound in the term, but free in the operands."""
        term, limits, *operands = self.args
        if limits[0] not in old.free_symbols:
            return None
        return self.func(term, limits, *(operand._subs(old, new) for operand in operands))

    def _latex(self, printer: Printer) -> str:
        if method := getattr(printer, "_print_SampleReduction", None):  # SymPy would bypass it
            return method(self)
        return self._format_latex(printer)

    def _format_latex(self, printer: Printer) -> str:
        term, (index, first, last), *omitted = self.args
        indices = rf"{printer._print(first)} \leq {index} \leq {printer._print(last)}"
        indices += "".join(rf",\ {index} \neq {printer._print(other)}" for other in omitted)
        command = "prod" if self.operator == "product" else self.operator
        return rf"\{command}_{{{indices}}} \left({printer._print(term)}\right)"

    def _sympystr(self, printer: StrPrinter) -> str:
        if method := getattr(printer, "_print_SampleReduction", None):  # SymPy would bypass it
            return method(self)
        return f"{self.printed_name or type(self).__name__}({printer.stringify(self.args, ', ')})"


class SampleMinimum(SampleReduction):
    operator, printed_name, is_real = "min", "Least", True

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        return min(terms, key=get_sort_key) if _are_numbers(terms) else sp.Min(*terms)


class SampleMaximum(SampleReduction):
    operator, printed_name, is_real = "max", "Greatest", True

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        return max(terms, key=get_sort_key) if _are_numbers(terms) else sp.Max(*terms)


class LeaveOneOutProduct(SampleReduction):
    """The product of the term, omitting the index given as the third argument."""

    operator = "product"

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        return sp.Mul(*terms)


class LeaveOneOutSum(SampleReduction):
    """The sum of the term, omitting the index given as the third argument."""

    operator = "sum"

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        return sp.Add(*terms)


class OrderStatistic(SampleReduction):
    """OrderStatistic(terms, limits, rank, extras), over all values of the terms and the extras."""

    is_real = True

    @property
    def letter(self) -> str:
        """Its letter in reports: Y for an order statistic of the observations themselves."""
        terms, _, _, extras = self.args
        return "Y" if terms == sp.Tuple(Y[i]) and all(extra == y for extra in extras) else "b"

    def _format_latex(self, printer: Printer) -> str:
        _, _, rank, extras = self.args
        letter = rf"\tilde{{{self.letter}}}" if extras.has(y) else self.letter
        return f"{letter}_{{({printer._print(rank)})}}"

    def reduce_terms(self, terms: list[sp.Expr], *operands: sp.Basic) -> sp.Expr:
        rank, extras = operands
        points = [point for row in (*terms, extras) for point in row]
        numbers = sorted((point for point in points if point.is_number), key=get_sort_key)
        unknowns = [point for point in points if not point.is_number]

        @cache
        def select_rank(k: int, count: int) -> sp.Expr:
            """The k-th smallest of the numbers and the first `count` unknowns."""
            if not 0 < k <= len(numbers) + count:
                return -sp.oo if k < 1 else sp.oo
            if not count:
                return numbers[k - 1]
            clipped = sp.Min(unknowns[count - 1], select_rank(k, count - 1))
            return sp.Max(select_rank(k - 1, count - 1), clipped)

        return select_rank(int(rank), len(unknowns))


class RealPart(sp.Function, SubstitutedNode):
    """The real part, unevaluated: SymPy's `re` would expand a long sum."""

    is_real = True

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        inner = self.args[0]
        return sp.re(evaluate_cancelling(inner, {}, prec // 3 + 5)) if inner.is_number else None

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        if method := getattr(printer, "_print_RealPart", None):
            return method(self)
        text = rf"\operatorname{{Re}}\left[{printer._print(self.args[0])}\right]"
        return text if exp is None else f"{{{text}}}^{{{exp}}}"


class Expectation(sp.Function, PrintedNode):
    """The mean of its argument over the sample Y[1], ..., Y[m + n]."""

    nargs = 1

    def _latex(self, printer: Printer) -> str:
        return rf"\operatorname{{E}}\left[{printer._print(self.args[0])}\right]"

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _pythoncode(self, printer: AbstractPythonCodePrinter) -> str:
        return f"{printer._module_format(f'{__name__}.refuse_expectation')}()"


def refuse_expectation() -> NoReturn:
    raise MinimaxError("this risk is an expectation over samples; risk_estimate simulates it")


class _StatisticFunction(AppliedUndef):
    """Substituting its definition at a symbol defines it at every point."""

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        if old.func != self.func or not all(argument.is_Symbol for argument in old.args):
            return None
        return new.xreplace(dict(zip(old.args, self.args, strict=True)))


def create_statistic_function(name: str, **assumptions: bool) -> type[AppliedUndef]:
    """A statistic that depends on a parameter."""
    return UndefinedFunction(name, bases=(_StatisticFunction,), **assumptions)


def _are_numbers(terms: list[sp.Expr]) -> bool:
    return all(term.is_number for term in terms)


def get_sort_key(value: sp.Expr) -> sp.Expr:
    """A sort key for exact numbers."""
    if value.is_Rational:
        return value
    with private_context(50) as context:
        return sp.Float(evaluate_expression(value, context), 50)
