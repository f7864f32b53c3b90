"""Opaque operations, which SymPy cannot rearrange: their order is what keeps them accurate."""

from collections.abc import Callable
from functools import cache, reduce

import sympy as sp
from sympy.core.function import AppliedUndef

type Operation = Callable[..., sp.Expr]

# An observation's coordinate on the line along which the group translates: see `closed.positions`.
Position = sp.Function("position", real=True)

group = sp.Function("group", real=True)  # parentheses
positive = sp.Function("positive", positive=True)  # parentheses around a positive value
square = sp.Function("square", nonnegative=True)
positive_part = sp.Function("positive_part", nonnegative=True)
where = sp.Function("where", real=True)  # (condition, if_true, if_false), as an expression
branch = sp.Function("branch", real=True)  # the same as a statement, at the top of a function
guard = sp.Function("guard", real=True)  # (value, fallback): the value, unless it is not finite
less, less_equal, equal = map(sp.Function, ("less", "less_equal", "equal"))
logical_and, logical_or, logical_not = (sp.Function(f"logical_{f}") for f in ("and", "or", "not"))


@cache
def _declare_function(name: str) -> Operation:
    return sp.Function(name, real=True)


def call(name: str, *arguments: object) -> sp.Expr:
    """The call node of a primitive, a library function or a generated function."""
    return _declare_function(name)(*arguments)


def fold_call(name: str, terms: list[sp.Expr]) -> sp.Expr:
    """A function of two arguments, applied across all the terms."""
    return reduce(_declare_function(name), terms)


def build_log_ratio(old: sp.Expr, new: sp.Expr, difference: sp.Expr) -> sp.Expr:
    """log(new / old) of two magnitudes, to full relative precision, given new − old."""
    magnitude = call("log1p", call("abs", difference) / call("min", old, new))
    return call("copysign", magnitude, difference)


def is_lowered(expr: sp.Basic) -> bool:
    return isinstance(expr, AppliedUndef) and expr.func != Position


def create_variable(name: str, **assumptions: bool) -> sp.Dummy:
    """A run-time value. Users' constants are plain symbols, so the two never clash."""
    return sp.Dummy(name, **(assumptions or {"real": True}))


SAMPLE_SIZE = create_variable("m", positive=True)
BLOCK_SIZE = create_variable("n", positive=True)


def is_constant(expr: sp.Basic, variables: tuple[sp.Dummy, ...] = ()) -> bool:
    """Whether the family's constants and `variables` determine the value."""
    if expr.is_Dummy:
        return expr in variables
    return not isinstance(expr, AppliedUndef) and all(is_constant(a, variables) for a in expr.args)


def is_coefficient(expr: sp.Basic) -> bool:
    """Whether the expression holds only sample sizes and constants."""
    return is_constant(expr, (SAMPLE_SIZE, BLOCK_SIZE))
