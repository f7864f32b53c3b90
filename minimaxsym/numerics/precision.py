"""Arbitrary-precision evaluation that never reads or changes mpmath's global context.

SymPy cannot do this: `lambdify(..., "mpmath")` works at the global precision, and `nsolve`,
`nsimplify`, `nroots` and `evalf` of a special function change it while they run.
"""

import operator
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import mpmath
lazy import sympy as sp

from minimaxsym.errors import MinimaxError

type Context = mpmath.MPContext
type Multiprecision = Any  # each context makes its own mpf and mpc classes

# These are keyed by the names of SymPy's classes.
_NON_FINITE = {
    "Infinity": "inf",
    "NegativeInfinity": "-inf",
    "NaN": "nan",
    "ComplexInfinity": "nan",
}
_CONSTANTS = {
    "Pi": "pi",
    "Exp1": "e",
    "EulerGamma": "euler",
    "Catalan": "catalan",
    "ImaginaryUnit": "j",
}
_MPMATH_NAMES = {"ceiling": "ceil", "LambertW": "lambertw", "RisingFactorial": "rf", "Ei": "ei"}
_OPERATORS: dict[str, Callable[..., Multiprecision]] = {
    "Abs": abs,
    "Max": max,
    "Min": min,
    "Pow": operator.pow,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "GreaterThan": operator.ge,
    "Not": operator.not_,
}


class _ContextPool(threading.local):
    """A thread's idle contexts. Constructing one takes about a millisecond."""

    def __init__(self) -> None:
        self.idle: list[Context] = []


_POOL = _ContextPool()


@contextmanager
def private_context(digits: int = 15, *, bits: int | None = None) -> Iterator[Context]:
    """A context at `digits` (or `bits`) that only this block uses; blocks can nest.

    The block may change its precision. Arithmetic on the context's numbers uses the context's
    current precision, so convert results before the block ends.
    """
    context = _POOL.idle.pop() if _POOL.idle else mpmath.MPContext()
    context.prec = mpmath.libmp.dps_to_prec(digits) if bits is None else bits
    try:
        yield context
    finally:
        _POOL.idle.append(context)


class PlainExpression(NamedTuple):
    """A node of an expression, which needs no SymPy unless its `args` do."""

    kind: str  # the name of SymPy's class, or "Argument"
    args: tuple[Any, ...] = ()
    value: Any = None  # of a number; the index of an argument; the text of another atom


class PreciseFunction:
    """An expression as a function of `arguments`. It unpickles and evaluates without SymPy."""

    def __init__(self, expr: sp.Basic, arguments: Sequence[sp.Basic]) -> None:
        leaves = {symbol: PlainExpression("Argument", (), k) for k, symbol in enumerate(arguments)}

        def convert_node(expr: sp.Basic) -> PlainExpression:
            node = leaves.get(expr) or _describe_node(expr)
            return node._replace(args=tuple(map(convert_node, node.args)))

        self._root = convert_node(expr)

    def __call__(self, context: Context, *arguments: Multiprecision) -> Multiprecision:
        pairs = enumerate(map(context.convert, arguments))
        values = {PlainExpression("Argument", (), index): value for index, value in pairs}
        return ExpressionEvaluator(context, values)(self._root)


class ExpressionEvaluator:
    """Evaluates SymPy expressions in a context, caching each subexpression's value.

    A subclass adds node types by overriding `evaluate_node` or `apply_function`.
    """

    def __init__(
        self, context: Context, values: Mapping[sp.Basic, Multiprecision] | None = None
    ) -> None:
        self.context, self.values = context, dict(values or {})

    def __call__(self, expr: sp.Basic) -> Multiprecision:
        if (value := self.values.get(expr)) is None:
            value = self.values[expr] = self.evaluate_node(expr)
        return value

    def bind_symbol(self, symbol: sp.Basic, value: Multiprecision) -> Self:
        """A copy with one more value. No cached subexpression may depend on `symbol`."""
        bound = object.__new__(type(self))
        vars(bound).update(vars(self), values=self.values | {symbol: value})
        return bound

    def evaluate_node(self, expr: sp.Basic) -> Multiprecision:
        context = self.context
        kind, args, value = expr if type(expr) is PlainExpression else _describe_node(expr)
        match kind:
            case "Add" | "Mul":
                return (context.fsum if kind == "Add" else context.fprod)(map(self, args))
            case "Piecewise":
                cases = (pair.args for pair in args)
                return next((self(result) for result, test in cases if self(test)), context.nan)
            case "And" | "Or":
                return (all if kind == "And" else any)(map(self, args))
            case "hyper":
                return context.hyper(*([*map(self, a.args)] for a in args[:2]), self(args[2]))
            case _ if value is not None:
                return self._evaluate_atom(kind, value)
        return self.apply_function(kind, *map(self, args))

    def apply_function(self, name: str, *arguments: Multiprecision) -> Multiprecision:
        """The value of the SymPy function or operator whose class is called `name`."""
        context = self.context
        match name, arguments:
            case "Pow", (base, exponent) if base == 0 and exponent < 0:
                return context.inf
            case "lowergamma", (shape, limit):
                return context.gammainc(shape, 0, limit)
            case "uppergamma", (shape, limit):
                return context.gammainc(shape, limit)
            case "betainc_regularized", _:
                return context.betainc(*arguments, regularized=True)
            case "Heaviside", (argument, at_zero):
                return at_zero if argument == 0 else context.mpf(argument > 0)
        function = _OPERATORS.get(name) or getattr(context, _MPMATH_NAMES.get(name, name), None)
        if function is None:
            raise MinimaxError(f"mpmath has no function {name}")
        return function(*arguments)

    def _evaluate_atom(self, kind: str, value: Any) -> Multiprecision:
        context = self.context
        if kind == "Rational":
            return context.mpf(value[0]) / value[1]
        if kind == "Float":
            return context.mpf(value)
        if kind in _NON_FINITE:
            return context.mpf(_NON_FINITE[kind])
        if kind in _CONSTANTS:
            return +getattr(context, _CONSTANTS[kind])
        if kind in ("BooleanTrue", "BooleanFalse"):
            return kind == "BooleanTrue"
        raise MinimaxError(f"{value} has no numerical value")


def _describe_node(expr: sp.Basic) -> PlainExpression:
    if expr.is_Rational:
        return PlainExpression("Rational", (), (expr.p, expr.q))
    if expr.is_Float:
        return PlainExpression("Float", (), expr._mpf_)
    kind = type(expr).__name__
    if expr.is_Atom:
        return PlainExpression(kind, (), getattr(expr, "name", kind))
    return PlainExpression(kind, expr.args)


def evaluate_expression(
    expr: sp.Basic, context: Context, values: Mapping[sp.Basic, Multiprecision] | None = None
) -> Multiprecision:
    """The value of `expr` at the context's precision, with `values` for its symbols."""
    converted = {symbol: context.convert(value) for symbol, value in (values or {}).items()}
    return ExpressionEvaluator(context, converted)(expr)
