"""Notation for vectors of symbolic length. Each node defines its own printing."""

from typing import ClassVar

import sympy as sp
from sympy.printing.printer import Printer
from sympy.printing.pycode import AbstractPythonCodePrinter

from minimaxsym.symbolic.evaluation import substitution
from minimaxsym.symbolic.evaluation.nodes import Integral
from minimaxsym.symbolic.evaluation.substitution import PrintedNode


class TemplateFunction(sp.Function, PrintedNode):
    """A function that is printed by a template, with a # for each argument."""

    text: ClassVar[str]
    tex: ClassVar[str]
    is_commutative = True
    is_number = False

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        """Explicit matrices and integer indices give the value of `compute_value`."""
        if not all(
            a.is_Integer or (a.is_Matrix and not _has_symbolic_matrix(a)) for a in arguments
        ):
            return None
        return cls.compute_value(*(a.doit().as_explicit() if a.is_Matrix else a for a in arguments))

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr | None:
        return None

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _pythoncode(self, printer: AbstractPythonCodePrinter) -> str:
        names = f"{substitution.__name__}.apply_exactly", f"{self.__module__}.{type(self).__name__}"
        apply, function = map(printer._module_format, names)
        return f"{apply}({', '.join([function, *map(printer._print, self.args)])})"

    def _sympystr(self, printer: Printer) -> str:
        return _fill_template(self.text, [printer._print(argument) for argument in self.args])

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        text = _fill_template(self.tex, [printer._print(argument) for argument in self.args])
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class SquaredDistance(TemplateFunction):
    """(p − c)ᵀ W (p − c), for the arguments p, c and W. Without W it is ‖p − c‖².

    A fourth argument j keeps the first j coordinates; W must then be an inverse, and its
    matrix is truncated before it is inverted. Explicit matrices make it a number.
    In plain text, form(v, W) is vᵀ W v.
    """

    is_nonnegative = True

    @classmethod
    def eval(cls, point: sp.Expr, center: sp.Expr, *optional: sp.Expr) -> sp.Expr | None:
        has_symbols = sp.Tuple(center, *optional).atoms(sp.MatrixSymbol, sp.Symbol)
        if has_symbols or not isinstance(point, sp.MatrixBase):
            return None
        vector = point - center.as_explicit()
        metric = optional[0].doit() if optional else sp.S.One
        for count in optional[1:]:
            vector, metric = vector[:count, :], metric.inv()[:count, :count].inv()
        return (vector.T * (metric * vector))[0, 0]

    def _sympystr(self, printer: Printer) -> str:
        difference, metric, count = self._print_arguments(printer)
        if count:
            return f"form({_parenthesize(difference)}[:{count}], inv({metric}[:{count}, :{count}]))"
        if metric and isinstance(self.args[2], sp.Inverse):
            metric = f"inv({printer._print(self.args[2].arg)})"
        return f"form({difference}, {metric})" if metric else f"norm({difference})^2"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        difference, metric, count = self._print_arguments(printer)
        vector = _parenthesize(difference) + (f"_{{1:{count}}}" if count else "")
        metric += f"_{{1:{count}}}^{{-1}}" if count else ""
        text = rf"{vector}^\top {metric} {vector}" if metric else rf"\lVert {difference} \rVert^2"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_arguments(self, printer: Printer) -> tuple[str, ...]:
        padded: tuple[sp.Basic, ...] = (*self.args, None, None)
        point, center, metric, count = padded[:4]
        difference = printer._print(point)
        if not isinstance(center, sp.ZeroMatrix):
            term = f"({printer._print(center)})" if center.is_Add else printer._print(center)
            difference += f" + {term[1:].lstrip()}" if term.startswith("-") else f" - {term}"
        optional = (metric if count is None else metric.arg, count)
        return difference, *("" if part is None else printer._print(part) for part in optional)


class Component(TemplateFunction):
    """One coordinate of a vector."""

    text, tex, is_real = "#[#]", "{#}_{#}", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        vector, index = arguments
        return vector[index - 1]

    @property
    def vector_arguments(self) -> set[sp.Basic]:
        return self.args[0].free_symbols


class StandardizedComponent(TemplateFunction):
    """Coordinate l of A⁻¹ (v − μ), for the arguments A, v, μ and l."""

    text, tex, is_real = "(inv(#)*(# - #))[#]", r"\left[#^{-1} (# - #)\right]_{#}", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        matrix, vector, location, index = arguments
        return matrix.solve(vector - location)[index - 1]


class LinearSolve(TemplateFunction):
    """Coordinate l of A⁻¹ v, for the arguments A, v and l."""

    text, tex, is_real = "(inv(#)*#)[#]", r"\left[#^{-1} #\right]_{#}", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        matrix, vector, index = arguments
        return matrix.solve(vector)[index - 1]


class Dot(TemplateFunction):
    """The inner product of two vectors."""

    text, tex, is_real = "dot(#, #)", r"#^\top #", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        first, second = arguments
        return first.dot(second)


class Outer(TemplateFunction):
    """(v − c)(v − c)ᵀ."""

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        vector, center = arguments
        return (vector - center) * (vector - center).T

    def _sympystr(self, printer: Printer) -> str:
        return f"outer({SquaredDistance._print_arguments(self, printer)[0]})"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        difference = _parenthesize(SquaredDistance._print_arguments(self, printer)[0])
        return rf"{difference} {difference}^\top"


class TraceProduct(TemplateFunction):
    """The trace of W S, for the arguments W and S."""

    text, tex, is_positive = "trace(#*#)", r"\operatorname{tr}\left[# #\right]", True

    @staticmethod
    def compute_value(*arguments: sp.Expr) -> sp.Expr:
        first, second = arguments
        return (first * second).trace()


class LeadingMinor(TemplateFunction):
    """The determinant of the first j rows and columns of a matrix."""

    text, tex, is_positive = "minor(#, #)", r"\lvert {#}_{1:#} \rvert", True

    @classmethod
    def eval(cls, matrix: sp.Expr, count: sp.Expr) -> sp.Expr | None:
        if count == 0:
            return sp.S.One
        explicit = isinstance(matrix, sp.MatrixBase) and count.is_Integer
        return matrix[:count, :count].det() if explicit else None


class MultiGamma(TemplateFunction):
    """Γ_d(a) = π^(d(d − 1)/4) Π Γ(a − (j − 1)/2), for the arguments d and a."""

    text, tex, is_positive = "multigamma(#, #)", r"\Gamma_{#}\!\left(#\right)", True

    @classmethod
    def eval(cls, dim: sp.Expr, shape: sp.Expr) -> sp.Expr | None:
        if dim == 1 or (dim.is_Integer and dim <= 50 and shape.is_number):
            return sp.multigamma(shape, dim)
        return None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        dim, shape = self.args
        index = sp.Symbol("j", integer=True, positive=True)
        return self * sp.Sum(sp.digamma(shape - (index - 1) / 2), (index, 1, dim))

    def doit(self, **hints: object) -> sp.Expr:
        return sp.multigamma(self.args[1], self.args[0])


class GroupIntegral(Integral):
    """An integral in which each vector or matrix ranges over all its values in the group."""

    def _sympystr(self, printer: Printer) -> str:
        texts = [printer._print(self.function)]
        for limit in self.limits:
            template = "{} = {}..{}" if limit[0].is_Symbol else "{}"
            texts.append(template.format(*map(printer._print, limit)))
        return f"integral({', '.join(texts)})"

    def _latex(self, printer: Printer) -> str:
        return format_latex_integral(self, printer)


def format_latex_integral(integral: sp.Integral, printer: Printer) -> str:
    """An integral, with limits for its scalar variables only."""
    text = printer._print(integral.function)
    text = rf"\left({text}\right)" if integral.function.is_Add else text
    for variable, *ends in integral.limits:
        has_limits = variable.is_Symbol and ends
        limits = "_{{{}}}^{{{}}}".format(*map(printer._print, ends)) if has_limits else ""
        text = rf"\int{limits} {text} \, d{printer._print(variable)}"
    return text


def _has_symbolic_matrix(matrix: sp.Expr) -> bool:
    return matrix.has(sp.MatrixSymbol) or not all(sp.S(size).is_Integer for size in matrix.shape)


def _parenthesize(text: str) -> str:
    return f"({text})" if " " in text else text


def _fill_template(template: str, texts: list[str]) -> str:
    first, *rest = template.split("#")
    return first + "".join(text + after for text, after in zip(texts, rest, strict=True))
