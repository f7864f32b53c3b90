"""∫ Π f(x_i − μ) dμ as a sum of residues, for f rational in z or in exp(c z).

A rational f is closed in the upper half plane: the integral is 2πi Σ Res F. One rational in
exp(c z) has the period 2πi / c, and a strip of that height gives −c Σ Res (u F), with u = −μ.
A scale is a location of log |x|, whose density |z| f(z) is rational in exp(c log |z|) = |z|ᶜ.
"""

from dataclasses import dataclass
from math import comb, factorial

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.signs import bound_degree, refine_on_interval
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange, require_sign
from minimaxsym.symbolic.likelihood import HALF_LINE, split_at_zero
from minimaxsym.symbolic.notation import LeaveOneOutProduct, LeaveOneOutSum, RealPart, i, j
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.rules.rule import FiniteSum
from minimaxsym.symbolic.statistics import Statistics, substitute_observation
from minimaxsym.symbols import m, x, z

_MAX_DEGREE = 12
_MAX_ORDER = 5
_MAX_ROOT_OPERATIONS = 60  # above this, the sum is slow to derive and too long to read
RATIONAL_VARIABLE = _t = sp.Dummy("t")  # z, or exp(c z)
_offset = sp.Dummy("offset")  # the difference of two values, or the ratio of their exp(c x)


@dataclass(frozen=True)
class _Pole:
    root: sp.Expr  # in t
    laurent: list[sp.Expr]  # the coefficients of 1 / (z − pole), its square, ...
    factor: sp.Expr  # f at the pole, moved by the offset
    scores: list[sp.Expr]  # the derivatives of log f there


def sum_over_residues(
    family: Family, value: sp.Expr, carrier: sp.Expr, ends: Interval, statistics: Statistics
) -> FiniteSum:
    """Each observation contributes a copy of every pole of f."""
    group = family.group
    value = simplify_product(value, group.scale ** (m + 1)) if group.has_scale else value
    if len(group.parameters) > 1 or value.has(*group.parameters):
        raise NoMatchError
    if ends != (HALF_LINE if group.has_scale else REAL_LINE):
        raise NoMatchError
    rate, rational, coordinate = _match_kernel(family)
    poles = _find_poles(rational, rate)

    def sum_residues(extras: list[sp.Expr]) -> sp.Expr:
        residues = (_compute_residue(p, rate, coordinate, family, i, extras) for p in poles)
        return sp.Sum(sp.Add(*residues), (i, 1, m))

    at_future = sp.Add(*(_compute_residue(p, rate, coordinate, family, None, []) for p in poles))
    past, with_future = sum_residues([]), sum_residues([x]) + at_future
    if group.has_scale and coordinate == x and family.support == REAL_LINE:
        signs = sp.Product(sp.sign(substitute_observation(x, family)), (i, 1, m))
        past, with_future = past * signs, with_future * signs * sp.sign(x)
    past, with_future = value * RealPart(past), value.xreplace({m: m + 1}) * RealPart(with_future)
    note = "It holds when the values, the future one among them, are distinct"
    if group.has_scale:
        size = sp.Abs(x) if family.support == REAL_LINE else coordinate
        jacobians = sp.Product(1 / substitute_observation(size, family), (i, 1, m))
        past, with_future = past * jacobians, with_future * jacobians / size
        note += " in size and not zero"
    if len(poles) > 1 or sp.fraction(rational)[0].has(sp.Add):
        relation = "have the ratio of" if group.has_scale else "differ by the distance from"
        note += f", and no two {relation} a pole of f to another pole or a zero"
    return FiniteSum("residues", past, with_future, {}, note + ".")


def match_side(family: Family, side: int) -> tuple[sp.Expr, sp.Expr]:
    """As `_match_rational`: for Z if `side` is 0, and otherwise for log |Z| on that side."""
    if not side:
        return _match_rational(family.density)
    ends = split_at_zero(family.support)[side]
    if set(map(abs, ends)) != set(HALF_LINE):
        raise NoMatchError
    density = refine_on_interval(family.density, z, *ends).xreplace({z: side * sp.exp(z)})
    density = sp.powsimp(sp.exp(z) * density).replace(sp.exp, lambda e: sp.exp(sp.expand(e)))
    return _match_rational(density)


def _match_kernel(family: Family) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The rate, the rational function, and the function of x on which the group acts."""
    if family.group.has_location:
        return *match_side(family, 0), x
    kernels = {side: match_side(family, side) for side in split_at_zero(family.support)}
    (side, kernel), *others = kernels.items()
    if not others or others[0][1] == kernel:
        return *kernel, sp.Abs(x) if others else side * x
    if not family.density.is_rational_function(z):
        raise NoMatchError
    return sp.S.One, sp.factor((z * family.density).xreplace({z: _t})), x


def _match_rational(density: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The rate c, which is 0 for z itself, and the density as a rational function of t."""
    density = density.rewrite(sp.cosh, sp.sinh, sp.tanh, sp.sech, sp.exp)
    powers = {p for p in density.atoms(sp.exp, sp.Pow) if p.exp.has(z)}
    monomials = {power: VariableChange(z).expand(power).get_monomial() for power in powers}
    rate, substitution = sp.S.Zero, {z: _t}
    if monomials:
        unit = next(r * require_sign(r) for _, r in monomials.values())
        ratios = [r / unit for _, r in monomials.values()]
        if not all(ratio.is_Rational for ratio in ratios):
            raise NoMatchError
        rate = unit * sp.gcd_list(ratios) * sp.sign(sp.gcd_list(ratios))
        substitution = {power: c * _t ** (r / rate) for power, (c, r) in monomials.items()}
    rational = density.xreplace(substitution)
    is_rational = not rational.has(z) and rational.is_rational_function(_t)
    if not is_rational or bound_degree(rational) > 3 * _MAX_DEGREE:
        raise NoMatchError
    rational = sp.cancel(rational)
    # A function of t**k alone has a shorter period, and k times fewer poles in it.
    step = sp.igcd(0, *(d for part in sp.fraction(rational) for (d,) in sp.Poly(part, _t).monoms()))
    if rate != 0 and step > 1:
        rate, rational = rate * step, rational.subs(_t**step, _t)
    return rate, sp.factor(rational)


def _find_poles(rational: sp.Expr, rate: sp.Expr) -> list[_Pole]:
    numerator, divisor = sp.fraction(rational)
    denominator = sp.Poly(divisor, _t)
    if denominator.degree() > _MAX_DEGREE:
        raise NoMatchError
    roots = sp.roots(denominator, cubics=False, quartics=False)
    if sum(roots.values()) < denominator.degree() or max(roots.values(), default=0) > _MAX_ORDER:
        raise NoMatchError
    if sum(map(sp.count_ops, roots)) > _MAX_ROOT_OPERATIONS:
        raise NoMatchError
    if denominator.free_symbols != {_t}:
        # At some values of the constants two poles might coincide, and the sum would not hold.
        if denominator.sqf_part().discriminant().is_zero is not False:
            raise NoMatchError
        if len(roots) > 2 and max(roots.values()) > 1:
            raise NoMatchError  # too slow to expand

    def differentiate(expr: sp.Expr) -> sp.Expr:
        return expr.diff(_t) * (rate * _t if rate != 0 else 1)

    poles = []
    for root, order in roots.items():
        if (rate == 0 and require_sign(sp.im(root)) < 0) or root == 0:
            continue
        near_pole = {_t: root * _offset if rate != 0 else root + _offset}
        scores, score = [], differentiate(rational) / rational
        for _ in range(order - 1):
            scores.append(sp.factor(sp.cancel(score).xreplace(near_pole)))
            score = differentiate(score)
        taylor = []
        for part, length in ((numerator, order), (divisor, 2 * order)):
            terms = []
            for k in range(length):
                terms.append(sp.expand(part.xreplace({_t: root})) / factorial(k))
                part = differentiate(part)
            taylor.append(terms[-order:])
        factor = sp.factor(rational.xreplace(near_pole))
        poles.append(_Pole(root, _divide_series(*taylor)[::-1], factor, scores))
    return poles


def _divide_series(numerator: list[sp.Expr], divisor: list[sp.Expr]) -> list[sp.Expr]:
    """The quotient of two power series."""
    quotient: list[sp.Expr] = []
    for k, term in enumerate(numerator):
        convolution = sum(quotient[step] * divisor[k - step] for step in range(k))
        quotient.append(sp.expand(sp.radsimp((term - convolution) / divisor[0])))
    return quotient


def _compute_residue(
    pole: _Pole,
    rate: sp.Expr,
    coordinate: sp.Expr,
    family: Family,
    index: sp.Expr | None,
    extras: list[sp.Expr],
) -> sp.Expr:
    """The term of one pole of the factor for Y[index], or for the future value if it is None."""
    limits, is_scale = (j, 1, m), family.group.has_scale
    origin = coordinate if index is None else substitute_observation(coordinate, family, index)

    def move_term(term: sp.Expr, point: sp.Expr) -> sp.Expr:
        if is_scale:
            return term.xreplace({_offset: (point / origin) ** rate})
        return term.xreplace({_offset: sp.exp(rate * (point - origin)) if rate else point - origin})

    def reduce_sample(term: sp.Expr, is_product: bool) -> sp.Expr:
        body = move_term(term, substitute_observation(coordinate, family, j))
        if index is None:
            reduction = (sp.Product if is_product else sp.Sum)(body, limits)
        else:
            reduction = (LeaveOneOutProduct if is_product else LeaveOneOutSum)(body, limits, index)
        extra_terms = (move_term(term, coordinate.xreplace({x: extra})) for extra in extras)
        return (sp.Mul if is_product else sp.Add)(reduction, *extra_terms)

    # The derivatives of the other factors' product, relative to that product.
    sums = [reduce_sample(score, False) for score in pole.scores]
    relative = [sp.S.One]
    for k in range(len(sums)):
        relative.append(sp.Add(*(comb(k, s) * sums[s] * relative[k - s] for s in range(k + 1))))
    if rate == 0:
        weighted = [2 * sp.pi * sp.I * term for term in relative]
    else:
        # The residues of F sum to zero, so u may be measured from the middle of the strip.
        u = sp.log(-pole.root) / rate - (sp.log(origin) if is_scale else origin)
        if is_scale and coordinate == x and family.support == REAL_LINE:  # x has either sign
            u = sp.log(-pole.root / origin)
        weighted = [-rate * (u * term + k * relative[k - 1]) for k, term in enumerate(relative)]
    terms = (c * weighted[k] / factorial(k) for k, c in enumerate(pole.laurent))
    return reduce_sample(pole.factor, True) * sp.Add(*terms)
