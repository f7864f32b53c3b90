"""Convert users' formulas and numbers, given as text or objects, to exact SymPy expressions."""

import math
import numbers
from decimal import Decimal

import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.errors import MinimaxError
from minimaxsym.families.parser import (
    MAX_DEPTH,
    MAX_LENGTH,
    Assumption,
    check_size,
    is_constant_name,
    parse_expression,
)
from minimaxsym.families.signs import find_switching_functions

MAX_CASES = 24
RESERVED_NAMES = ("z", "z_prev", "y", "m", "n", "e", "pi")
# Constants are passed as keyword arguments, so they cannot have these names.
_KEYWORD_ARGUMENTS = (
    "data",
    "counts",
    "censored",
    "left_censored",
    "upper_bounds",
    "censoring",
    "axis",
    "what",
    "backend",
    "language",
    "name",
    "self",
)


def read_expression(
    source: object,
    symbols: dict[str, sp.Expr],
    role: str,
    default_assumption: Assumption = "positive",
) -> sp.Basic:
    """An expression or inequality in `symbols` and known constants; `role` names it in errors."""
    if isinstance(source, str):
        expr = parse_expression(source, symbols, role, default_assumption)
    elif isinstance(source, sp.Basic):
        expr = _convert_sympy_expression(source, symbols, role, default_assumption)
    elif isinstance(source, numbers.Real):
        expr = sp.oo * source if math.isinf(source) else read_exact_number(source, f"the {role}")
    else:
        raise MinimaxError(f"the {role} must be text or a SymPy expression, not {source!r:.60}")
    for symbol in expr.free_symbols - set(symbols.values()):
        if symbol.name in RESERVED_NAMES + _KEYWORD_ARGUMENTS:
            variables = (
                " and ".join(n for n in symbols if n in RESERVED_NAMES)
                or " and ".join(symbols)
                or "numbers"
            )
            raise MinimaxError(
                f"{symbol.name} is reserved and cannot be a constant of the {role}: "
                f"write the {role} in {variables}, and give constants other names"
            )
    return expr


def read_formula(
    source: object,
    symbols: dict[str, sp.Expr],
    role: str,
    default_assumption: Assumption = "positive",
) -> sp.Expr:
    """As `read_expression`, for a real, finite formula."""
    expr = read_expression(source, symbols, role, default_assumption)
    if not isinstance(expr, sp.Expr):
        raise MinimaxError(f"the {role} must be a formula, not the condition {expr}")
    if expr.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise MinimaxError(f"the {role} {expr} is not real and finite")
    if len(find_switching_functions(expr, *symbols.values())) > MAX_CASES:
        raise MinimaxError(
            f"the {role} has too many cases: the limit is {MAX_CASES} absolute values, "
            "conditions and pairs of terms in min or max"
        )
    return expr


def alias_variables(source: object, symbols: dict[str, sp.Expr], role: str) -> dict[str, sp.Expr]:
    """`symbols`, with x for their variable z or y if `source` is written in x alone."""
    variables = {"x": symbols.get("z", symbols.get("y")), "x_prev": symbols.get("z_prev")}
    aliases = {n: v for n, v in variables.items() if v is not None and n not in symbols}
    if "x" not in aliases or not isinstance(source, str | sp.Basic) or not _mentions_x(source):
        return symbols
    placeholders = {name: sp.Dummy(real=True) for name in aliases}
    expr = read_expression(source, symbols | placeholders, role, "real")
    is_in_x = expr.has(placeholders["x"]) and not expr.has(*aliases.values())
    return symbols | aliases if is_in_x else symbols


def _mentions_x(source: str | sp.Basic) -> bool:
    if isinstance(source, str):
        return "x" in source.replace("exp", "")
    return any(getattr(symbol, "name", "") == "x" for symbol in source.free_symbols)


def read_exact_number(value: object, role: str) -> sp.Expr:
    """A finite real number, exactly; a float is read as its shortest decimal."""
    number = None
    if isinstance(value, sp.Expr) and not value.is_Float:
        number = value
    elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = sp.Rational(int(value.numerator), int(value.denominator))
    elif isinstance(value, numbers.Real | Decimal | sp.Float) and not isinstance(value, bool):
        number = sp.Rational(repr(float(value))) if math.isfinite(value) else None
    if number is None or not (number.is_number and number.is_real):
        raise MinimaxError(f"{role} must be a finite real number, not {value!r:.60}")
    return number


def _convert_sympy_expression(
    expr: sp.Basic, symbols: dict[str, sp.Expr], role: str, assumption: Assumption
) -> sp.Basic:
    """A user's SymPy object under the same limits and conventions as parsed text."""
    _check_tree(expr, role)
    replacements: dict[sp.Basic, sp.Basic] = {
        f: read_exact_number(f, "a number") for f in expr.atoms(sp.Float)
    }
    for symbol in expr.free_symbols:
        if not symbol.is_Symbol or not is_constant_name(symbol.name):
            raise MinimaxError(f"{str(symbol)!r} cannot name a constant: use letters and digits")
        if symbol.name in symbols:
            replacements[symbol] = symbols[symbol.name]
        elif not symbol.is_real:
            replacements[symbol] = sp.Symbol(symbol.name, **{assumption: True})
    return expr.xreplace(replacements)


def _check_tree(expr: sp.Basic, role: str) -> None:
    nodes: list[sp.Basic] = []
    level = [expr]
    for _ in range(MAX_DEPTH):
        nodes += level
        level = [argument for node in level for argument in node.args]
        if len(nodes) + len(level) > MAX_LENGTH:
            raise MinimaxError(f"the {role} is too long: the limit is {MAX_LENGTH} terms")
    if level:
        raise MinimaxError(f"the {role} is nested more than {MAX_DEPTH} deep")
    for node in reversed(nodes):
        if isinstance(node, AppliedUndef | sp.Integral | sp.Sum | sp.Product | sp.Derivative):
            raise MinimaxError(f"the {role} must be explicit, but it holds {node}")
        if isinstance(node, sp.Expr):
            check_size(node)
