"""Polynomial arithmetic for the prover. Large operands raise UndecidedError."""

import math
from functools import lru_cache

import sympy as sp
from sympy.polys.fields import FracField
from sympy.polys.rings import PolyElement

from minimaxsym.checker.algebra.cases import UndecidedError

type Monomial = tuple[tuple[sp.Expr, int], ...]  # bases and their exponents

MAX_DEGREE = 24
_MAX_TERMS = 400
_MAX_FACTORED_TERMS = 40
_MAX_FACTORED_DEGREE = 8
_MAX_FACTORED_COEFFICIENT = 10**40


@lru_cache(maxsize=2048)
def normalize_fraction(expr: sp.Expr) -> sp.Expr:
    """The canonical form of a rational function."""
    if expr.is_Atom:
        return expr
    if _bound_total_degree(expr) > MAX_DEGREE or _bound_term_count(expr) > _MAX_TERMS:
        raise UndecidedError
    if not any(power.exp.is_negative for power in expr.atoms(sp.Pow)):
        return sp.expand(expr)
    fraction = _get_field(frozenset(expr.free_symbols)).from_expr(expr)
    return fraction.new(fraction.numer, fraction.denom).as_expr()  # `new` normalizes the signs


@lru_cache(maxsize=512)
def _get_field(symbols: frozenset[sp.Symbol]) -> FracField:
    return FracField(sorted(symbols, key=sp.default_sort_key), sp.QQ)


@lru_cache(maxsize=2048)
def factor_sum(
    terms: tuple[Monomial, ...], relations: tuple[sp.Expr, ...]
) -> tuple[sp.Rational, dict[sp.Expr, sp.Expr]]:
    """The content and the factors of a sum, modulo `relations`: polynomials that equal zero."""
    for term in terms:
        if sum(exponent * _bound_total_degree(base) for base, exponent in term) > MAX_DEGREE:
            raise UndecidedError
    total = sp.Add(*(sp.Mul(*(base**exponent for base, exponent in term)) for term in terms))
    if _bound_term_count(total) > 10 * _MAX_TERMS:
        raise UndecidedError
    if total.is_Rational:
        return total, {}
    convert = _get_field(frozenset(sp.Tuple(total, *relations).free_symbols)).ring.from_expr
    polynomial = convert(total).rem([*map(convert, relations)]) if relations else convert(total)
    factors: dict[sp.Expr, sp.Expr] = {}
    for factor, multiplicity in _list_factors(polynomial):
        factors[factor.as_expr()] = sp.Integer(multiplicity)
        polynomial = polynomial.exquo(factor**multiplicity)
    return polynomial.as_expr(), factors


@lru_cache(maxsize=2048)
def find_definite_sign(base: sp.Expr) -> int:
    """The sign of a polynomial in a positive symbol, or in the ratio of two, if it has no root."""
    symbols = sorted(base.free_symbols, key=sp.default_sort_key)
    if not (1 <= len(symbols) <= 2 and all(symbol.is_positive for symbol in symbols)):
        return 0
    polynomial = sp.Poly(base, *symbols)
    if len(symbols) == 2:
        if not polynomial.is_homogeneous:
            return 0
        polynomial = polynomial.eval(1)
    has_root = polynomial.degree() == 1 or polynomial.count_roots(0) > 0
    return 0 if has_root else int(sp.sign(polynomial.LC()))


def _list_factors(polynomial: PolyElement) -> list[tuple[PolyElement, int]]:
    """Primitive factors with a positive leading coefficient. A large polynomial stays whole."""
    if polynomial.is_ground:
        return []
    is_short = len(polynomial) <= _MAX_FACTORED_TERMS
    is_short &= polynomial.clear_denoms()[1].max_norm() <= _MAX_FACTORED_COEFFICIENT
    if is_short and 1 < max(map(sum, polynomial)) <= _MAX_FACTORED_DEGREE:
        factors = polynomial.factor_list()[1]
    else:
        factors = [(polynomial, 1)]
    return [(factor.monic().clear_denoms()[1], multiplicity) for factor, multiplicity in factors]


def _bound_total_degree(expr: sp.Expr) -> int:
    """An upper bound on the degree of the numerator and denominator of a rational function."""
    if expr.is_Pow and expr.exp.is_Integer:
        return abs(int(expr.exp)) * _bound_total_degree(expr.base)
    if expr.is_Add or expr.is_Mul:
        return (max if expr.is_Add else sum)(map(_bound_total_degree, expr.args))
    return int(not expr.is_Rational)


def _bound_term_count(expr: sp.Expr) -> int:
    """An upper bound on the number of terms in the expansion of `expr`."""
    if expr.is_Pow and expr.exp.is_Integer:
        exponent = abs(int(expr.exp))
        return math.comb(_bound_term_count(expr.base) + exponent - 1, exponent)
    if expr.is_Add or expr.is_Mul:
        return (sum if expr.is_Add else math.prod)(map(_bound_term_count, expr.args))
    return 1
