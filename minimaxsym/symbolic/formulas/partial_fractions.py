"""A sum over residues at given data, as a real formula that holds at every point and with ties.

The posterior is a rational function of t: minus the location, or an exponential of it or a power
of the scale. q* is then a sum over its partial fractions, each integrated against the density.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache, reduce
from typing import NamedTuple

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.evaluation.nodes import CancellingSum
from minimaxsym.symbolic.exp_polynomial import NoMatchError, require_sign
from minimaxsym.symbolic.likelihood import split_at_zero
from minimaxsym.symbolic.piecewise import Branch, transform_branches
from minimaxsym.symbolic.rules.residues import RATIONAL_VARIABLE, match_side
from minimaxsym.symbolic.statistics import Statistics
from minimaxsym.symbols import x, z

_MAX_POLE_ORDER = 8
_MAX_OPERATIONS = 6000  # of all the coefficients together
_MAX_BITS = 1000  # of one rational coefficient
_MAX_COMBINED_DEGREE = 24  # of the denominator of a sum that is written as one fraction
_MAX_CANCELLATION = 1e4  # in that fraction's numerator


class _Complex(NamedTuple):
    """A complex expression, whose parts are kept separate because SymPy is slow to find them."""

    real: sp.Expr
    imaginary: sp.Expr = sp.S.Zero

    def __add__(self, other: _Complex) -> _Complex:  # type: ignore[override]
        return _Complex(self.real + other.real, self.imaginary + other.imaginary)

    def __mul__(self, other: _Complex) -> _Complex:  # type: ignore[override]
        (a, b), (c, d) = self, other
        return _Complex(_normalize(a * c - b * d), _normalize(a * d + b * c))

    def scale_by(self, factor: sp.Expr) -> _Complex:
        return self * _Complex(sp.S(factor))

    def raise_to(self, power: int) -> _Complex:
        a, b = self
        if a == 0 or b == 0:
            unit = ((sp.I if a == 0 else sp.S.One) ** power).as_real_imag()
            return _Complex(*unit).scale_by((a + b) ** power)
        base = self if power > 0 else _Complex(a, -b).scale_by(1 / _normalize(a**2 + b**2))
        return reduce(_Complex.__mul__, [base] * abs(power), _ONE)

    def take_log(self) -> _Complex:
        """The principal logarithm, whose angle must not depend on a positive symbol."""
        a, b = self
        angle = sp.atan2(b, a) if a == 0 or b == 0 else require_sign(b) * sp.pi / 2 - sp.atan(a / b)
        return _Complex(sp.expand_log(sp.log(sp.sqrt(sp.factor(a**2 + b**2)))), angle)


type _Factors = Mapping[_Complex, int]  # Π (t − root)**exponent
type _Fraction = tuple[_Complex, int, _Complex]  # the pole, the order and the coefficient

_ZERO, _ONE = _Complex(sp.S.Zero), _Complex(sp.S.One)
_DIFFERENCE, _RATIO = sp.Dummy("difference", real=True), sp.Dummy("ratio", positive=True)


def build_residue_density(family: Family, mass: sp.Expr, counts: Mapping[sp.Expr, int]) -> sp.Expr:
    """q*(y), for the count of each value of x. Raises NoMatchError if the sum is too long."""
    sides = [0] if family.group.has_location else sorted(split_at_zero(family.support))
    rates, rationals = zip(*(match_side(family, side) for side in sides), strict=True)
    rate, kernels = rates[0], dict(zip(sides, rationals, strict=True))
    if family.signed or len(set(rates)) > 1 or (sides == [-1, 1] and rate != 1):
        raise NoMatchError
    origin = sorted(counts, key=float)[len(counts) // 2]

    def compare_values(value: sp.Expr, reference: sp.Expr) -> sp.Expr:
        """Their difference if t is additive, and otherwise the ratio of their multiples of t."""
        if not family.group.has_location:
            return (value / abs(reference)) ** rate
        return sp.exp(rate * (value - reference)) if rate != 0 else value - reference

    # Each pole of the posterior is a root of the density, moved by one of the values.
    posterior: Counter[_Complex] = Counter({_ZERO: -1} if rate != 0 else {})
    sources = {}
    for value, count in counts.items():
        if (side := 0 if sides == [0] else sp.sign(value)) not in kernels or (side and origin == 0):
            raise NoMatchError  # a value of zero under a scale group
        position = compare_values(value * (side or 1), origin)
        for root, exponent in _factor_rational(kernels[side])[1].items():
            moved = root.scale_by(1 / position) if rate != 0 else root + _Complex(-position)
            posterior[moved] += exponent * count
            sources[moved] = root, value, position
    fractions = list(_list_fractions(posterior))
    if sum(sp.count_ops(part) for *_, c in fractions for part in c) > _MAX_OPERATIONS:
        raise NoMatchError
    divisor = mass * _integrate_fractions(fractions, rate)
    if any(abs(r.p * r.q).bit_length() > 10 * _MAX_BITS for r in divisor.atoms(sp.Rational)):
        raise NoMatchError

    def sum_fractions(side: int) -> sp.Expr:
        terms = []
        for pole, order, coefficient in fractions:
            root, value, position = sources[pole]
            weight = coefficient.scale_by(position ** (order - 1) if rate != 0 else 1)
            integral = _integrate_kernel(kernels[side], root, order, rate != 0)
            point = dict.fromkeys((_DIFFERENCE, _RATIO), compare_values((side or 1) * x, value))
            terms.append(_multiply_real(weight, integral).xreplace(point))
        total = sp.Add(*terms) / divisor
        return total / (side * x) if side else total

    if rate == 0:
        branches = [(_combine_fractions(sum_fractions(0), origin, list(counts)), sp.true)]
    else:
        branches = [
            (CancellingSum(sum_fractions(s)), {1: x > 0, -1: x < 0, 0: sp.true}[s]) for s in sides
        ]
    if sides != [0]:
        height = family.density.xreplace({z: sp.S.Zero}) / abs(origin) if rate == 1 else sp.nan
        branches += _build_zero_branches(height / divisor, posterior)
    return transform_branches(branches, family, Statistics(family), is_density=True)


def _build_zero_branches(height: sp.Expr, posterior: _Factors) -> list[Branch]:
    """Under a scale group, the density at zero is f(0) times the posterior mean of 1 / sigma."""
    otherwise = (sp.S.Zero, sp.true)
    if not height.is_positive:
        return [otherwise]
    tilted = {**posterior, _ZERO: posterior[_ZERO] + 1}
    if sum(tilted.values()) >= -1:
        return [(sp.oo, sp.Eq(x, 0)), otherwise]
    value = height * _integrate_fractions(list(_list_fractions(tilted)), sp.S.One)
    return [(value, sp.Eq(x, 0)), otherwise]


def _normalize(value: sp.Expr) -> sp.Expr:
    """An algebraic number as a sum of radicals. Anything else must stay short by itself."""
    if value.is_Rational:
        if max(abs(value.p), value.q).bit_length() > _MAX_BITS:
            raise NoMatchError
        return value
    if sp.count_ops(value) > _MAX_OPERATIONS / 10:
        raise NoMatchError
    is_algebraic = value.is_number and not value.atoms(sp.Function, sp.NumberSymbol)
    return sp.expand(sp.radsimp(value)) if is_algebraic and value.has(sp.Add) else value


@lru_cache(32)
def _factor_rational(rational: sp.Expr) -> tuple[sp.Expr, _Factors]:
    """The leading coefficient, and the zeros and poles."""
    constant = sp.S.One
    factors: dict[_Complex, int] = {}
    for part, sign in zip(sp.fraction(sp.cancel(rational)), (1, -1), strict=True):
        polynomial = sp.Poly(part, RATIONAL_VARIABLE)
        roots = sp.roots(polynomial, cubics=False, quartics=False)
        if sum(roots.values()) < polynomial.degree():
            raise NoMatchError
        constant *= polynomial.LC() ** sign
        factors |= {_Complex(*root.as_real_imag()): sign * k for root, k in roots.items()}
    return constant, factors


def _list_fractions(factors: _Factors, half_plane: int = 1) -> Iterator[_Fraction]:
    """Each term coefficient / (t − pole)**order, for real poles and those in `half_plane`.

    Unless that is 0, for both, a pole also stands for its conjugate, and its terms are doubled.
    """
    for pole, exponent in factors.items():
        side = require_sign(pole.imaginary) if pole.imaginary != 0 else 0
        if exponent >= 0 or side * half_plane < 0:
            continue
        if -exponent > _MAX_POLE_ORDER:
            raise NoMatchError
        others = [(pole + r.scale_by(-1), e) for r, e in factors.items() if e and r != pole]
        # The Taylor series of the other factors follows from that of their logarithm.
        taylor, sums = [reduce(_Complex.__mul__, (d.raise_to(e) for d, e in others), _ONE)], []
        for k in range(1, -exponent):
            sums.append(sum((d.raise_to(-k).scale_by(-e * (-1) ** k) for d, e in others), _ZERO))
            terms = map(_Complex.__mul__, sums, reversed(taylor), strict=True)
            taylor.append(sum(terms, _ZERO).scale_by(sp.Rational(1, k)))
        for k, coefficient in enumerate(taylor):
            yield pole, -exponent - k, coefficient.scale_by(2 if side * half_plane else 1)


def _integrate_fraction(pole: _Complex, order: int, is_half_line: bool) -> _Complex:
    """∫ dt / (t − pole)**order, without the divergent part that cancels in a convergent sum."""
    if not is_half_line:
        return _Complex(sp.S.Zero, sp.pi * require_sign(pole.imaginary) * int(order == 1))
    if order == 1:
        return pole.scale_by(-1).take_log().scale_by(-1)
    return pole.scale_by(-1).raise_to(1 - order).scale_by(sp.Rational(1, order - 1))


def _integrate_fractions(fractions: list[_Fraction], rate: sp.Expr) -> sp.Expr:
    integrals = ((c, _integrate_fraction(pole, k, rate != 0)) for pole, k, c in fractions)
    return sp.Add(*(_multiply_real(*pair) for pair in integrals))


def _multiply_real(first: _Complex, second: _Complex) -> sp.Expr:
    """The real part of the product."""
    return first.real * second.real - first.imaginary * second.imaginary


@lru_cache(256)
def _integrate_kernel(
    rational: sp.Expr, pole: _Complex, order: int, is_half_line: bool
) -> _Complex:
    """∫ R(difference + t) / (t − pole)**order dt over the line, or that of R(ratio t) for t > 0."""
    constant, factors = _factor_rational(rational)

    def integrate_at(point: sp.Expr) -> _Complex:
        moved: Counter[_Complex] = Counter({pole: -order})
        for root, exponent in factors.items():
            moved[root.scale_by(1 / point) if is_half_line else root + _Complex(-point)] += exponent
        if is_half_line:
            terms = [c * _integrate_fraction(p, k, True) for p, k, c in _list_fractions(moved, 0)]
        else:  # the lower half plane holds poles of R only, and none of them can meet `pole`
            terms = [c * _integrate_fraction(p, k, False) for p, k, c in _list_fractions(moved, -1)]
        factor = constant * (point ** sum(factors.values()) if is_half_line else 1)
        return _Complex(*(sp.factor(factor * part) for part in sum(terms, _ZERO)))

    if not is_half_line:
        return integrate_at(_DIFFERENCE)
    # The formula is 0 / 0 at each ratio that moves a pole of R onto `pole`.
    ratios = (root * pole.raise_to(-1) for root, exponent in factors.items() if exponent < 0)
    points = [ratio.real for ratio in ratios if ratio.imaginary == 0 and ratio.real.is_positive]
    tests = [*(sp.Eq(_RATIO, point) for point in points), sp.true]
    parts = zip(*map(integrate_at, [*points, _RATIO]), strict=True)
    return _Complex(*(sp.Piecewise(*zip(values, tests, strict=True)) for values in parts))


def _combine_fractions(total: sp.Expr, origin: sp.Expr, values: list[sp.Expr]) -> sp.Expr:
    """A rational function of x as one fraction, if it is short and floats can evaluate it."""
    powers = [p for p in total.atoms(sp.Pow) if p.has(x) and p.exp.is_negative]
    orders = {p.base: max(-q.exp for q in powers if q.base == p.base) for p in powers}
    degree = sum(order * sp.degree(base, x) for base, order in orders.items())
    if degree > _MAX_COMBINED_DEGREE or not all(value.is_Rational for value in values):
        return CancellingSum(total)
    denominator = sp.Mul(*(base**order for base, order in orders.items()))
    constant, varying = total.as_independent(x, as_Add=False)
    hidden = {base: sp.Dummy() for base in orders}
    terms = sp.Add.make_args(sp.expand_mul(varying.xreplace(hidden)))
    numerator = sp.Add(*(term * denominator.xreplace(hidden) for term in terms))
    numerator = numerator.xreplace({dummy: base for base, dummy in hidden.items()})
    for center in (sp.S.Zero, origin):
        polynomial = sp.expand(constant * numerator.xreplace({x: center + _DIFFERENCE}))
        coefficients = sp.Poly(polynomial.evalf(30), _DIFFERENCE).terms()
        rows = ([c * (value - center) ** k for (k,), c in coefficients] for value in values)
        if all(sum(map(abs, row)) <= _MAX_CANCELLATION * abs(sum(row)) for row in rows):
            return sp.factor_terms(polynomial).xreplace({_DIFFERENCE: x - center}) / denominator
    return CancellingSum(total)
