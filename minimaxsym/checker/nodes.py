"""SymPy nodes that do not evaluate themselves, and constructors that bound the size of numbers."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import sympy as sp

from minimaxsym.checker.algebra.cases import UndecidedError

MAX_DIGITS = 4000
_MAX_BITS = 50_000
_MAX_NODES = 20_000

type Values = dict[sp.Expr, sp.Expr]

z, y = sp.symbols("z y", real=True)
m, n = sp.symbols("m n", integer=True, positive=True)
INDEX = sp.Dummy("index", integer=True, positive=True)  # of a coordinate or a row


class Branch(sp.Function):
    """One of its last three arguments, for a first one that is negative, zero or positive."""


class Reduction(sp.Function):
    """A function of a term, and of the first and last index. Over a sample, y stands for Y[i]."""

    is_commutative = True


class Total(Reduction):
    """The sum of the terms."""


class Minimum(Reduction):
    """The least term."""


class Maximum(Reduction):
    """The greatest term."""


class SampleProduct(Reduction):
    """The product over a sample."""


class IndexProduct(Reduction):
    """The product over INDEX."""


class Kummer(sp.Function):
    """The confluent hypergeometric function ₁F₁(a; b; x)."""


def hold_function(function: type) -> type:
    """A subclass of a SymPy function that keeps its arguments as they are."""
    return type(function.__name__, (function,), {"eval": classmethod(lambda *_: None)})


def build_minimum(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return Branch(first - second, first, first, second)


def build_maximum(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return Branch(first - second, second, first, first)


def build_node(function: Callable[..., sp.Expr], *arguments: sp.Expr) -> sp.Expr:
    """Apply `function`, unless SymPy could then compute a number of more than _MAX_BITS bits."""
    bit_count = 0
    if function is sp.Pow:
        bit_count = _count_bits(arguments[0]) * _find_largest_number(arguments[1])
    elif function is sp.exp and arguments[0].has(sp.log):  # exp(c log b) becomes b^c
        products = (product.as_coeff_mul() for product in arguments[0].atoms(sp.Mul))
        pairs = ((c, f) for c, factors in products for f in factors if isinstance(f, sp.log))
        bit_count = sum(_find_largest_number(c) * _count_bits(log) for c, log in pairs)
    elif function in (sp.Add, sp.Mul):
        coefficients = (argument.as_coeff_Mul()[0] for argument in arguments)
        bit_count = sum(map(_count_bits, coefficients))
    if bit_count > _MAX_BITS:
        raise UndecidedError(f"a number is too large: the limit is {_MAX_BITS} bits")
    return check_size(function(*arguments))


def check_size(expr: sp.Expr) -> sp.Expr:
    """Refuse an expression whose shared parts would make a traversal too slow."""
    if _count_nodes(expr) > _MAX_NODES:
        raise UndecidedError(f"a formula is too large: the limit is {_MAX_NODES} terms")
    return expr


def substitute(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Replace the keys of `values` simultaneously."""
    if expr in values:
        return sp.S(values[expr])
    return rebuild_node(expr, lambda argument: substitute(argument, values))


def rebuild_node(expr: sp.Expr, rewrite: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    arguments = tuple(map(rewrite, expr.args))
    return expr if arguments == expr.args else build_node(expr.func, *arguments)


@lru_cache(maxsize=8192)
def _count_nodes(expr: sp.Basic) -> int:
    return 1 + sum(map(_count_nodes, expr.args))


def _count_bits(expr: sp.Expr) -> int:
    sizes = (max(abs(r.p), r.q).bit_length() for r in expr.atoms(sp.Rational))
    return max(sizes, default=0)


def _find_largest_number(expr: sp.Expr) -> int:
    return max((abs(r.p) // r.q + 1 for r in expr.atoms(sp.Rational)), default=0)
