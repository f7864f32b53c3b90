"""Formulas as plain text, in the syntax in which they can be typed back in."""

import sympy as sp
from sympy.printing.str import StrPrinter

from minimaxsym.symbolic.layout import build_layout, combine_fractions, sort_terms
from minimaxsym.symbolic.notation import OrderStatistic, SampleReduction
from minimaxsym.symbols import y


class TextPrinter(StrPrinter):
    def _print_Add(self, total: sp.Add, order: str | None = None) -> str:
        text = ""
        for negative, term in sort_terms(total):
            text += (" - " if negative else " + ") + self._format_factor(term)
        return text[3:] if text.startswith(" + ") else "-" + text[3:]

    def _print_Mul(self, product: sp.Expr) -> str:
        if not product.is_commutative:
            return super()._print_Mul(product)
        layout = build_layout(product)
        rows = layout.numerator, layout.denominator, layout.root_numerator, layout.root_denominator
        numerator, denominator, *roots = ([*map(self._format_factor, row)] for row in rows)
        parts = [self._format_factor(factor) for factor in layout.trailing]
        if all(roots):
            parts.insert(0, f"sqrt({_format_fraction(*roots)})")
        elif factors := layout.root_numerator or layout.root_denominator:
            radicand = (
                self._print(*factors) if len(factors) == 1 else "*".join(roots[0] or roots[1])
            )
            (numerator if roots[0] else denominator).append(f"sqrt({radicand})")
        if numerator or denominator or not parts:
            parts.insert(0, _format_fraction(numerator, denominator))
        return "-" * layout.negative + (" * " if sum(map(len, parts)) > 24 else "*").join(parts)

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        base, exponent = power.args
        if exponent.is_Rational and (exponent < 0 or exponent == sp.S.Half):
            return self._print_Mul(power)
        return f"{self._format_atom(base)}^{self._format_atom(combine_fractions(exponent))}"

    def _print_Function(self, expr: sp.Function) -> str:
        is_elementary = isinstance(expr, sp.exp | sp.log | sp.Abs)
        arguments = expr.args if is_elementary else map(combine_fractions, expr.args)
        name = {"Abs": "abs", "RealPart": "re"}.get(expr.func.__name__, expr.func.__name__)
        return f"{name}({', '.join(map(self._print, arguments))})"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "e"

    def _print_Relational(self, expr: sp.Rel) -> str:
        sign = {"==": "="}.get(expr.rel_op, expr.rel_op)
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        *tested, (last, _) = expr.args
        cases = (f"{self._print(value)} if {self._print(test)}, else " for value, test in tested)
        return f"({''.join(cases)}{self._print(last)})"

    def _print_And(self, expr: sp.And) -> str:
        return " and ".join(map(self._print, expr.args))

    def _print_Sum(self, expr: sp.Sum) -> str:
        return self._format_reduction("sum", expr.function, expr.limits)

    def _print_Product(self, expr: sp.Product) -> str:
        return self._format_reduction("product", expr.function, expr.limits)

    def _print_Integral(self, expr: sp.Integral) -> str:
        return self._format_reduction("integral", expr.function, expr.limits)

    def _print_SampleReduction(self, node: SampleReduction) -> str:
        term, limits, *operands = node.args
        if isinstance(node, OrderStatistic):
            return f"{node.letter}{'~' * operands[1].has(y)}({self._print(operands[0])})"
        if operands:
            return f"{node.operator}({self._print(term)}, {limits[0]} != {operands[0]})"
        return self._format_reduction(node.operator, term, [limits])

    def _format_reduction(self, name: str, body: sp.Expr, limits: list[sp.Tuple]) -> str:
        ranges = ("{} = {}..{}".format(*map(self._print, limit)) for limit in limits)
        return f"{name}({self._print(body)}, {', '.join(ranges)})"

    def _format_factor(self, expr: sp.Expr) -> str:
        return f"({self._print(expr)})" if expr.is_Add else self._print(expr)

    def _format_atom(self, expr: sp.Expr) -> str:
        compound = expr.is_Add or expr.is_Mul or expr.is_Pow
        fraction = expr.is_Number and (expr < 0 or not (expr.is_Integer or expr.is_Float))
        return f"({self._print(expr)})" if compound or fraction else self._print(expr)


def _format_fraction(numerator: list[str], denominator: list[str]) -> str:
    above, below = "*".join(numerator) or "1", "*".join(denominator)
    slash = " / " if len(above) > 24 and len(below) > 24 else "/"
    return above + slash * bool(denominator) + (f"({below})" if len(denominator) > 1 else below)
