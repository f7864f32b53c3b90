"""Parse a formula's text through its syntax tree, without evaluating any of it."""

import ast
import keyword
import operator
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Literal

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.latex_input import is_latex, translate_latex

type Assumption = Literal["positive", "real"]

MAX_LENGTH = 1000
MAX_DEPTH = 40
MAX_EXPONENT = 1000
MAX_DIGITS = 400

FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{
        name: getattr(sp, name)
        for name in (
            *("exp", "log", "sqrt", "cbrt", "sign", "erf", "erfc", "gamma", "beta"),
            *("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "atanh"),
            *("Abs", "Min", "Max", "besseli", "besselk"),
        )
    },
    "abs": sp.Abs,
    "min": sp.Min,
    "max": sp.Max,
    "ln": sp.log,
    "log2": lambda value: sp.log(value, 2),
    "log10": lambda value: sp.log(value, 10),
    "log1p": lambda value: sp.log(1 + value),
    "expm1": lambda value: sp.exp(value) - 1,
    "sech": lambda value: 1 / sp.cosh(value),
    "Phi": lambda value: sp.erfc(-value / sp.sqrt(2)) / 2,
    "phi": lambda value: _build_power(sp.E, -(value**2) / 2) / sp.sqrt(2 * sp.pi),
}
_FUNCTIONS_OR_CONSTANTS = ("gamma", "beta", "phi", "Phi")  # a constant unless it is called
_NAMED_NUMBERS = {"e": sp.E, "pi": sp.pi, "inf": sp.oo, "oo": sp.oo}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge}
# `^` is replaced before parsing, since Python gives it a lower precedence than a power's.
_CHARACTER_REPLACEMENTS = str.maketrans(
    {"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "∞": "oo"}
    | {"π": "pi", "²": "**2", "³": "**3", "⁴": "**4"}
)
_LAMBDA_PLACEHOLDER = "lambda__"  # for the one Python keyword that may name a constant


def parse_expression(
    text: str,
    symbols: dict[str, sp.Expr],
    role: str = "formula",
    default_assumption: Assumption = "positive",
) -> sp.Basic:
    """The expression or inequality in `text`; names outside `symbols` are constants."""
    if len(text) > MAX_LENGTH:
        raise MinimaxError(f"the {role} is too long: the limit is {MAX_LENGTH} characters")
    if not text.strip():
        raise MinimaxError(f"the {role} is empty")
    quoted = repr(text if len(text) <= 80 else f"{text[:77]}...")
    try:
        source = text.translate(_CHARACTER_REPLACEMENTS)
        if is_latex(source):
            source = translate_latex(source.replace("**", "^"), FUNCTIONS)
        source = " ".join(source.split())
        source = re.sub(r"\blambda\b", _LAMBDA_PLACEHOLDER, source)
        source = re.sub(r"\|([^|]+)\|", r"abs(\1)", source)
        if invalid := re.search(r"[^\w\s.,+\-*/()<>=]", source):
            raise MinimaxError(f"{invalid[0]!r} has no meaning in a formula")
        if implicit_product := re.search(r"(?<![\w.])[\d.]+(?![eE][-+]?\d)[^\W\d]\w*", source):
            raise MinimaxError(f"write the product {implicit_product[0]!r} with *, as in 2*z")
        return _ExpressionBuilder(source, symbols, default_assumption).build_condition(
            ast.parse(source, mode="eval").body, 0
        )
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = (
            f"it is nested more than {MAX_DEPTH} deep"
            if "too many nested" in str(error) or not isinstance(error, SyntaxError)
            else "check the brackets, and write each product with *"
        )
        raise MinimaxError(f"cannot read the {role} {quoted}: {reason}") from None
    except MinimaxError as error:
        raise MinimaxError(f"cannot read the {role} {quoted}: {error}") from None


def check_size(expr: sp.Basic) -> sp.Basic:
    """Refuse a node whose exponent or value would make later algebra too slow."""
    for part in sp.Mul.make_args(expr):
        if part.is_Pow and part.exp.is_number and abs(part.exp) > MAX_EXPONENT:
            raise MinimaxError(f"an exponent is too large: the limit is {MAX_EXPONENT}")
        if part in (sp.nan, sp.zoo):
            raise MinimaxError("it divides by zero or is undefined")
        if part.is_number and part.is_finite and _count_digits(part) > MAX_DIGITS:
            raise MinimaxError(f"a number is too large: the limit is {MAX_DIGITS} digits")
    return expr


def is_constant_name(name: str) -> bool:
    """Whether `name` is valid for a constant."""
    return name == "lambda" or (
        name.isidentifier() and not keyword.iskeyword(name) and name[0] != "_" and len(name) <= 40
    )


def _count_digits(number: sp.Expr) -> float:
    if number.is_Rational:
        return max(number.p.bit_length(), number.q.bit_length()) * 0.30103
    size = abs(number.evalf(5))
    return abs(float(sp.log(size))) / 2.302585 if size.is_Float else 0.0


def _build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    # SymPy expands the numeric part of an exponent, and turns exp(c*log(b)) into b**c.
    for term in sp.Add.make_args(exponent):
        is_expanded = term.is_number and (base != sp.E or exponent.is_number)
        is_expanded |= any(log.is_number for log in term.atoms(sp.log))
        if is_expanded and abs(term.as_coeff_Mul()[0]) > MAX_EXPONENT:
            raise MinimaxError(f"an exponent is too large: the limit is {MAX_EXPONENT}")
    return base**exponent


class _ExpressionBuilder:
    def __init__(self, source: str, symbols: dict[str, sp.Expr], assumption: Assumption) -> None:
        self.source, self.symbols, self.assumption = source, symbols, assumption

    def build_condition(self, node: ast.expr, depth: int) -> sp.Basic:
        """Inequalities joined by `and`, or else a value."""
        match node:
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.build_value(side, depth + 1) for side in (left, *others)]
                if any(side.is_extended_real is False for side in sides):
                    raise MinimaxError("it compares numbers that are not real")
                pairs = zip(ops, sides, sides[1:], strict=False)
                return sp.And(*(_COMPARISONS[type(op)](a, b, evaluate=False) for op, a, b in pairs))
            case ast.BoolOp(ast.And(), parts) if all(isinstance(p, ast.Compare) for p in parts):
                return sp.And(*(self.build_condition(part, depth + 1) for part in parts))
        return self.build_value(node, depth)

    def _build_case_condition(self, node: ast.expr, depth: int) -> sp.Basic:
        if isinstance(node, ast.BoolOp) and depth <= MAX_DEPTH:
            parts = (self._build_case_condition(part, depth + 1) for part in node.values)
            return sp.Or(*parts) if isinstance(node.op, ast.Or) else sp.And(*parts)
        condition = self.build_condition(node, depth)
        if isinstance(condition, sp.Expr):
            raise MinimaxError(f"the condition {self._get_source(node)!r} is not an inequality")
        return condition

    def build_value(self, node: ast.expr, depth: int) -> sp.Expr:
        if depth > MAX_DEPTH:
            raise MinimaxError(f"it is nested more than {MAX_DEPTH} deep")
        return check_size(self._build_node(node, depth + 1))

    def _build_node(self, node: ast.expr, depth: int) -> sp.Expr:
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                return self._build_number(node)
            case ast.Name(name):
                return self._resolve_name("lambda" if name == _LAMBDA_PLACEHOLDER else name)
            case ast.UnaryOp(ast.USub(), operand):
                return -self.build_value(operand, depth)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build_value(operand, depth)
            case ast.BinOp(left, ast.Pow(), right):
                return _build_power(self.build_value(left, depth), self.build_value(right, depth))
            case ast.BinOp(_, op, _) if type(op) in _ARITHMETIC:
                return self._build_chain(node, depth)
            case ast.Call(ast.Name(name), arguments, []):
                return self._build_call(
                    name, [self.build_value(argument, depth) for argument in arguments]
                )
            case ast.IfExp(test, body, orelse):
                condition = self._build_case_condition(test, depth)
                first, second = self.build_value(body, depth), self.build_value(orelse, depth)
                return sp.Piecewise((first, condition), (second, True))
            case ast.BoolOp(ast.Or()):
                raise MinimaxError("it must be one interval, so it cannot hold 'or'")
        raise MinimaxError(
            f"{self._get_source(node)!r} is not arithmetic on numbers, names and functions"
        )

    def _build_chain(self, node: ast.expr, depth: int) -> sp.Expr:
        """A chain such as a + b - c. Python nests it, but it counts as one level of depth."""
        operations = []
        while isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            operations.append((_ARITHMETIC[type(node.op)], node.right))
            node = node.left
        result = self.build_value(node, depth)
        for apply, operand in reversed(operations):
            result = check_size(apply(result, self.build_value(operand, depth)))
        return result

    def _build_number(self, node: ast.expr) -> sp.Expr:
        try:
            decimal = Decimal(self._get_source(node))
        except InvalidOperation:
            decimal = None
        if decimal is None or abs(decimal.adjusted()) > MAX_DIGITS:
            raise MinimaxError(f"a number is too large: the limit is {MAX_DIGITS} digits")
        return sp.Rational(*decimal.as_integer_ratio())

    def _resolve_name(self, name: str) -> sp.Expr:
        if name in self.symbols:
            return self.symbols[name]
        if name in _NAMED_NUMBERS:
            return _NAMED_NUMBERS[name]
        if name in FUNCTIONS and name not in _FUNCTIONS_OR_CONSTANTS:
            raise MinimaxError(f"{name} is a function: write {name}(...)")
        if not is_constant_name(name):
            raise MinimaxError(f"{name!r} cannot name a constant")
        return sp.Symbol(name, **{self.assumption: True})

    def _build_call(self, name: str, arguments: list[sp.Expr]) -> sp.Expr:
        name = name.lower() if name not in FUNCTIONS and name.lower() in FUNCTIONS else name
        if name not in FUNCTIONS:
            known = ", ".join(sorted(f for f in FUNCTIONS if f.islower()))
            raise MinimaxError(f"{name} is not a function (for a product, use *). Known: {known}")
        if name == "exp" and len(arguments) == 1:
            return _build_power(sp.E, arguments[0])
        grows_exponentially = name in (
            "gamma",
            "beta",
            "sinh",
            "cosh",
            "sech",
            "expm1",
            "besseli",
            "besselk",
        )
        if grows_exponentially and any(a.is_number and abs(a) > MAX_EXPONENT for a in arguments):
            raise MinimaxError(f"the argument of {name} is too large: the limit is {MAX_EXPONENT}")
        try:
            return FUNCTIONS[name](*arguments)
        except TypeError, ValueError:
            raise MinimaxError(f"{name} does not take these arguments") from None

    def _get_source(self, node: ast.expr) -> str:
        return ast.get_source_segment(self.source, node) or ""
