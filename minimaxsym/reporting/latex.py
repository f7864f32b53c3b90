"""Formulas as LaTeX, in the paper's notation."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter, greek_letters_set

from minimaxsym.reporting.line_breaking import TIMES
from minimaxsym.reporting.rewriting import list_cases, rewrite_for_display
from minimaxsym.symbolic.layout import build_layout, combine_fractions, sort_terms
from minimaxsym.symbolic.notation import OrderStatistic, SampleReduction
from minimaxsym.symbolic.steps import Label, Phrase
from minimaxsym.symbolic.vector_notation import MultiGamma, format_latex_integral
from minimaxsym.symbols import y, z_prev

PARAMETERS = "θ)"  # in a notation, the key of what a label's generic θ stands for
_STANDARD_NOTATION = {y: r"\tilde{y}", z_prev: r"z_{\mathrm{prev}}"}
# A letter that stands alone in prose is a symbol, unless it is a word or names a function.
_LETTER_IN_PROSE = re.compile(r"(?<![\w'$\\{-])(?<!Bessel )([HKRYZdfmn])(?![\w'$}-])")
_CAPITAL_GREEK = ("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega")
_TEXT_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "<": "$<$",
    ">": "$>$",
    "′": "$'$",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "√": r"$\surd$",
    "²": "$^2$",
}


def to_latex(expr: sp.Basic | Label, notation: Mapping[str, str]) -> str:
    """One formula, for use in mathematics mode."""
    return format_breakable(expr, notation).replace(TIMES, "")


def format_breakable(expr: sp.Basic | Label, notation: Mapping[str, str]) -> str:
    """The same with a mark between factors, for `break_lines`."""
    if isinstance(expr, Label):
        return expr.latex.replace(r"\theta)", notation.get(PARAMETERS, r"\theta") + ")")
    return PaperPrinter(notation).doprint(rewrite_for_display(expr))


def format_latex_phrase(phrase: Phrase, notation: Mapping[str, str]) -> str:
    """A sentence, for use in text mode."""
    return phrase.render_template(lambda formula: f"${to_latex(formula, notation)}$", escape_latex)


def escape_latex(text: str) -> str:
    """Text in which no character is a command."""
    escaped = "".join(
        _TEXT_ESCAPES.get(c) or (c if c.isascii() else f"${_format_letter(c)}$") for c in text
    )
    return _LETTER_IN_PROSE.sub(r"$\1$", escaped).replace("q*", "$q^*$")


def _format_name(name: str) -> str:
    """A symbol's name: Greek as Greek, trailing digits and what follows _ as a subscript."""
    if name.endswith("'"):
        return _format_name(name[:-1]) + "'"
    stem, _, index = name.partition("_")
    if not index:
        stem = name.rstrip("0123456789")
        index = name[len(stem) :]
    return _format_word(stem) + (f"_{{{_format_word(index)}}}" if index else "")


def _format_word(word: str) -> str:
    if (word in greek_letters_set and word != "omicron") or word in _CAPITAL_GREEK:
        return f"\\{word}"
    letters = "".join(map(_format_letter, word))
    return letters if len(word) == 1 or word.isdigit() else rf"\mathit{{{letters}}}"


def _format_letter(character: str) -> str:
    if character.isascii():
        return character if character.isalnum() else rf"\text{{{escape_latex(character)}}}"
    *kind, letter = unicodedata.name(character, "?").replace("LAMDA", "LAMBDA").split()
    name = letter.capitalize() if "CAPITAL" in kind else letter.lower()
    if kind[:1] == ["GREEK"] and (command := _format_word(name)) == f"\\{name}":
        return f"{{{command}}}"
    return rf"\text{{[U+{ord(character):04X}]}}"


class PaperPrinter(LatexPrinter):
    """Prints with `TIMES` between factors, where a line may break."""

    def __init__(self, notation: Mapping[str, str]) -> None:
        super().__init__({"ln_notation": False, "inv_trig_style": "full"})
        self.notation = notation

    def _print(self, expr: object, **options: object) -> str:
        # These print themselves, so no method here would be called. The letter i is an index.
        if expr is sp.I:
            return r"\sqrt{-1}"
        if expr is sp.nan:
            return r"\text{undefined}"
        if isinstance(expr, sp.Indexed):
            indices = ",".join(map(self._print, expr.indices))
            stem, _, subscript = self._print(expr.base.label).partition("_")
            return f"{stem}_{{{subscript + ',' if subscript else ''}{indices}}}"
        if isinstance(expr, MultiGamma):
            dim, shape = expr.args
            return self._format_call(rf"\Gamma_{{{self._print(dim)}}}", combine_fractions(shape))
        if isinstance(expr, sp.besseli):
            return self._format_bessel("I", expr)
        return super()._print(expr, **options)

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol.name in self.notation:
            return self.notation[symbol.name]
        return _STANDARD_NOTATION.get(symbol) or _format_name(symbol.name)

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return _format_name(symbol.name)

    def _print_Add(self, total: sp.Add, order: str | None = None) -> str:
        return _join_terms(total, self._print)

    def _print_Mul(self, product: sp.Expr) -> str:
        if product.atoms(sp.MatrixExpr) and not product.is_commutative:
            return super()._print_Mul(product)
        layout = build_layout(product)
        # An operator extends to the right, and an integral ends at its differential: they go last.
        numerator, last = _separate_operators(layout.numerator)
        trailing, operators = _separate_operators(layout.trailing)
        denominator, divisors = _separate_operators(layout.denominator)
        is_negative = layout.negative
        for index, factor in enumerate(numerator):
            if factor.is_Add and all(subtracted for subtracted, _ in sort_terms(factor)):
                numerator[index], is_negative = -factor, not is_negative
        cases = [f for f in numerator if isinstance(f, sp.Piecewise | sp.Heaviside)]
        numerator, trailing = [f for f in numerator if f not in cases], trailing + cases
        if divisors and not last and not operators:
            denominator, divisors = denominator + divisors, []
        parts = [self._format_factor(factor) for factor in trailing]
        roots = [*map(self._format_factors, (layout.root_numerator, layout.root_denominator))]
        radical = []
        if all(roots):
            radical, roots = [r"\sqrt{{\frac{{{}}}{{{}}}}}".format(*roots)], ["", ""]
        is_fraction, rows = bool(denominator or roots[1]), []
        for factors, root in zip((numerator, denominator), roots, strict=True):
            plain, ending = _separate_operators(factors)
            texts = [self._format_factors(plain, is_fraction and not (root or ending))]
            texts += [root and rf"\sqrt{{{root}}}", self._format_factors(ending)]
            rows.append(f"{TIMES} ".join(filter(None, texts)))
        if rows[1]:
            parts[:0] = [rf"\frac{{{rows[0] or 1}}}{{{rows[1]}}}", *radical]
        else:  # a root of a fraction follows a number, and precedes anything else
            parts[:0] = filter(None, [rows[0], *radical][:: 1 if rows[0][:1].isdigit() else -1])
        operators = sorted(operators + last, key=lambda factor: isinstance(factor, sp.Integral))
        if divisors:
            above, below = map(self._format_factors, (operators, divisors))
            parts.append(rf"\frac{{\displaystyle {above}}}{{\displaystyle {below}}}")
        elif operators:
            parts.append(self._format_factors(operators))
        return ("-" if is_negative else "") + rf"{TIMES} \, ".join(parts or ["1"])

    def _print_Pow(self, power: sp.Pow) -> str:
        base, exponent = power.args
        if exponent.is_Rational and (exponent < 0 or exponent == sp.S.Half):
            return self._print_Mul(power)
        superscript = self._format_inline(combine_fractions(exponent))
        text = self._print(base)
        is_plain = base.is_Atom and not (base.is_number and (base < 0 or not base.is_Integer))
        is_plain = base == sp.pi or is_plain or isinstance(base, sp.Indexed)
        is_delimited = isinstance(base, sp.gamma | sp.Abs | sp.besselk | sp.besseli | AppliedUndef)
        if is_plain and "^" not in text:
            text = f"{{{text}}}" if "'" in text else text
        elif not (is_delimited or (is_plain and text.endswith(r"\rvert"))):
            text = rf"\left({text}\right)"
        return f"{text}^{{{superscript}}}"

    def _print_Transpose(self, expr: sp.Transpose) -> str:
        text = self._print(expr.arg)
        is_plain = isinstance(expr.arg, sp.MatrixSymbol) and "^" not in text
        return rf"{text}^\top" if is_plain else rf"\left({text}\right)^\top"

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return rf"\lvert {self._print(expr.arg)} \rvert"

    def _print_Abs(self, expr: sp.Abs, exp: str | None = None) -> str:
        argument, values = expr.args[0], expr.atoms(sp.Indexed) | expr.find(y)
        if len(values) == 1 and argument.is_Add and argument.coeff(*values) == -1:
            argument = -argument  # the observation leads
        return rf"\left|{self._print(argument)}\right|"

    def _print_ExpBase(self, expr: sp.exp, exp: str | None = None) -> str:
        is_tall = expr.exp.has(sp.exp, sp.Sum) or any(
            not p.exp.is_number for p in expr.exp.atoms(sp.Pow)
        )
        if sp.count_ops(expr.exp) <= 4 and not is_tall:
            return f"e^{{{self._format_inline(expr.exp)}}}"
        return rf"\exp\left({self._print(expr.exp)}\right)"

    def _print_log(self, expr: sp.log, exp: str | None = None) -> str:
        return self._format_call(r"\log", expr.args[0])

    def _print_log1p(self, expr: sp.Function, exp: str | None = None) -> str:
        return self._format_call(r"\log", 1 + expr.args[0])

    def _print_Heaviside(self, expr: sp.Heaviside, exp: str | None = None) -> str:
        return rf"\mathbf{{1}}\!\left\{{{self._print(expr.args[0])} > 0\right\}}"

    def _print_gamma(self, expr: sp.gamma, exp: str | None = None) -> str:
        return self._format_call(r"\Gamma", combine_fractions(expr.args[0]))

    def _print_loggamma(self, expr: sp.loggamma, exp: str | None = None) -> str:
        return rf"\log {self._print_gamma(expr)}"

    def _print_lowergamma(self, expr: sp.Function, exp: str | None = None) -> str:
        return self._format_call(r"\gamma_{\mathrm{L}}", *map(combine_fractions, expr.args))

    def _print_uppergamma(self, expr: sp.Function, exp: str | None = None) -> str:
        return self._format_call(r"\gamma_{\mathrm{U}}", *map(combine_fractions, expr.args))

    def _print_besselk(self, expr: sp.besselk, exp: str | None = None) -> str:
        return self._format_bessel("K", expr)

    def _print_hyper(self, expr: sp.hyper, exp: str | None = None) -> str:
        rows = (", ".join(map(self._print, map(combine_fractions, r))) for r in (expr.ap, expr.bq))
        arguments = r";\, ".join([*rows, self._print(expr.argument)])
        return rf"{{}}_{{{len(expr.ap)}}}F_{{{len(expr.bq)}}}\!\left({arguments}\right)"

    def _print_polygamma(self, expr: sp.polygamma, exp: str | None = None) -> str:
        order, point = expr.args
        derivative = f"^{{({self._print(order)})}}" if order != 0 else ""
        return self._format_call(rf"\psi{derivative}", combine_fractions(point))

    def _print_betainc_regularized(self, expr: sp.Function, exp: str | None = None) -> str:
        a, b, start, end = (self._print(combine_fractions(argument)) for argument in expr.args)
        upper, lower = (rf"I\!\left({point};\, {a}, {b}\right)" for point in (end, start))
        return upper if start == "0" else rf"\left({upper} - {lower}\right)"

    def _print_Function(self, expr: sp.Function, exp: str | None = None) -> str:
        name = expr.func.__name__
        if isinstance(expr, AppliedUndef):
            return self._format_call(self.notation.get(name) or _format_name(name), *expr.args)
        if name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
            return self._format_call(f"\\{name}", *expr.args)
        return super()._print_Function(expr, exp)

    def _print_RealPart(self, expr: sp.Function, exp: str | None = None) -> str:
        return rf"\operatorname{{Re}}\left[{self._print(expr.args[0])}\right]"

    def _print_Tuple(self, items: sp.Tuple) -> str:
        return rf"\left({', '.join(map(self._print, items))}\right)"

    def _print_SampleReduction(self, node: SampleReduction) -> str:
        term, limits, *operands = node.args
        index, first, last = map(self._print, limits)
        if isinstance(node, OrderStatistic):
            letter = rf"\tilde{{{node.letter}}}" if operands[1].has(y) else node.letter
            return f"{letter}_{{({self._print(operands[0])})}}"
        indices = rf"{first} \leq {index} \leq {last}"
        if operands:
            indices = rf"{index} \neq {self._print(operands[0])}"
        operator = {"product": "prod"}.get(node.operator, node.operator)
        return rf"\{operator}_{{{indices}}} {self._format_factor(term)}"

    def _print_Product(self, expr: sp.Product) -> str:
        return self._format_operator(r"\prod", expr)

    def _print_Sum(self, expr: sp.Sum) -> str:
        return self._format_operator(r"\sum", expr)

    def _print_Integral(self, expr: sp.Integral) -> str:
        return format_latex_integral(expr, self)

    def _print_And(self, expr: sp.And) -> str:
        return self._format_conjunction(expr.args)

    def _print_Or(self, expr: sp.Or) -> str:
        return r" \text{ or } ".join(self._format_conjunction([test]) for test in expr.args)

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        rows = []
        for value, tests in list_cases(expr):
            condition = (
                rf"\text{{if }} {self._format_conjunction(tests)}" if tests else r"\text{otherwise}"
            )
            rows.append(rf"\displaystyle {self._print(value)} & {condition}")
        return r"\begin{cases} " + r" \\[2ex] ".join(rows) + r" \end{cases}"

    def _format_conjunction(self, tests: Sequence[sp.Basic]) -> str:
        """The tests joined by "and", with a lower and an upper bound as one chain."""
        texts, pending = [], [part for test in tests for part in sp.And.make_args(test)]
        while pending:
            test = pending.pop(0)
            text = (
                rf"\left({self._print(test)}\right)"
                if isinstance(test, sp.Or)
                else self._print(test)
            )
            for lower, upper in (
                (a, b) for other in pending for a, b in ((test, other), (other, test))
            ):
                is_chain = isinstance(lower, sp.Gt | sp.Ge) and isinstance(upper, sp.Lt | sp.Le)
                if is_chain and lower.lhs == upper.lhs:
                    sign = "<" if isinstance(lower, sp.Gt) else r"\leq"
                    text = f"{self._print(lower.rhs)} {sign} {self._print(upper)}"
                    pending.remove(upper if lower is test else lower)
                    break
            texts.append(text)
        return r" \text{ and } ".join(texts)

    def _format_call(self, name: str, *arguments: sp.Basic) -> str:
        return rf"{name}\!\left({', '.join(map(self._print, arguments))}\right)"

    def _format_bessel(self, letter: str, expr: sp.besselk | sp.besseli) -> str:
        order = self._format_inline(combine_fractions(expr.order))
        return self._format_call(f"{letter}_{{{order}}}", expr.argument)

    def _format_operator(self, operator: str, expr: sp.Sum | sp.Product) -> str:
        ranges = (tuple(map(self._print, limits)) for limits in expr.limits)
        signs = (f"{operator}_{{{index}={first}}}^{{{last}}}" for index, first, last in ranges)
        return " ".join([*signs, self._format_factor(expr.function)])

    def _format_factor(self, expr: sp.Expr) -> str:
        text = self._print(expr)
        return rf"\left({text}\right)" if expr.is_Add or text.startswith("-") else text

    def _format_factors(self, factors: list[sp.Expr], is_alone: bool = True) -> str:
        if len(factors) == 1 and is_alone:
            return self._print(factors[0])
        texts = [self._format_factor(factor) for factor in factors]
        for index, factor in enumerate(factors):
            # Without parentheses, the summand would extend over the next factor.
            if _is_operator(factor) and index + 1 < len(factors):
                texts[index] = rf"\left({texts[index]}\right)"
            elif index and texts[index][0].isdigit():
                texts[index] = rf"\cdot {texts[index]}"
            elif index and texts[index].startswith((r"\mathrm", "{}_")):
                texts[index] = rf"\, {texts[index]}"
        return f"{TIMES} ".join(texts)

    def _format_inline(self, expr: sp.Expr) -> str:
        """With a slash for a fraction, as in an exponent."""
        if expr.is_Add:
            return _join_terms(expr, self._format_inline)
        layout = build_layout(expr)
        if expr.is_Mul and expr.args[:-1] == (-1,) and expr.args[-1].is_Add:
            return rf"-\left({self._format_inline(expr.args[1])}\right)"
        has_root = layout.root_numerator or layout.root_denominator
        if has_root or layout.trailing or not layout.denominator:
            return self._print(expr)
        numerator = self._format_factors(layout.numerator, False) or 1
        denominator = self._format_factors(layout.denominator, False)
        denominator = f"({denominator})" if len(layout.denominator) > 1 else denominator
        return f"{'-' * layout.negative}{numerator}/{denominator}"


def _join_terms(total: sp.Add, format_term: Callable[[sp.Expr], str]) -> str:
    text = ""
    for is_subtracted, term in sort_terms(total):
        part = format_term(term)
        part = rf"\left({part}\right)" if term.is_Add or part.startswith("-") else part
        text += (" - " if is_subtracted else " + ") + part
    return text[3:] if text.startswith(" + ") else "-" + text[3:]


def _is_operator(factor: sp.Expr) -> bool:
    is_reduction = isinstance(factor, SampleReduction) and not isinstance(factor, OrderStatistic)
    return is_reduction or isinstance(factor, sp.Sum | sp.Product | sp.Integral)


def _separate_operators(factors: list[sp.Expr]) -> tuple[list[sp.Expr], list[sp.Expr]]:
    return [f for f in factors if not _is_operator(f)], [f for f in factors if _is_operator(f)]
