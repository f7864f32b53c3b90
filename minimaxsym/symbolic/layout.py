"""The order and grouping in which a textbook would write a formula."""

from dataclasses import dataclass, field

import sympy as sp

from minimaxsym.symbols import m, n, y

_MAX_SHORT_OPERATIONS = 5


@dataclass
class ProductLayout:
    """A product as: sign, a fraction, the root of a fraction, and then the long factors."""

    negative: bool = False
    numerator: list[sp.Expr] = field(default_factory=list)
    denominator: list[sp.Expr] = field(default_factory=list)
    root_numerator: list[sp.Expr] = field(default_factory=list)
    root_denominator: list[sp.Expr] = field(default_factory=list)
    trailing: list[sp.Expr] = field(default_factory=list)


def build_layout(product: sp.Expr) -> ProductLayout:
    coefficient, factors = _split_coefficient(product)
    layout = ProductLayout(negative=bool(coefficient < 0))
    numerator, denominator = abs(coefficient.p), coefficient.q
    powers: dict[sp.Expr, sp.Expr] = {}
    for factor in sorted(factors, key=_rank_factor):
        base, exponent = (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)
        powers[base] = powers.get(base, 0) + exponent
    for base, exponent in powers.items():
        factor = base if exponent == 1 else sp.Pow(base, exponent, evaluate=False)
        if base == 1 or exponent == 0:
            continue
        if exponent == sp.S.Half and base.is_Integer and denominator % int(base) == 0:
            denominator //= int(base)  # √2 / 2 is written as 1 / √2
            layout.root_denominator.append(base)
        elif abs(exponent) == sp.S.Half:
            (layout.root_numerator if exponent > 0 else layout.root_denominator).append(base)
        elif _is_long(factor, base, exponent):
            layout.trailing.append(factor)
        elif _is_eventually_negative(exponent):
            inverse = base if exponent == -1 else sp.Pow(base, -exponent, evaluate=False)
            layout.denominator.append(inverse)
        else:
            layout.numerator.append(factor)
    # A single short exponential replaces a numerator of 1.
    is_single = len(layout.trailing) == 1 and numerator == 1 and not layout.numerator
    last = layout.trailing[0] if is_single else sp.S.One
    if isinstance(last, sp.exp) and sp.count_ops(last) <= _MAX_SHORT_OPERATIONS:
        layout.numerator, layout.trailing = layout.trailing, []
    layout.numerator[:0] = [sp.Integer(numerator)] * (numerator != 1)
    layout.denominator[:0] = [sp.Integer(denominator)] * (denominator != 1)
    return layout


def sort_terms(total: sp.Add) -> list[tuple[bool, sp.Expr]]:
    """Each term as whether it is subtracted, and its magnitude.

    Added terms come first; the future value leads, and so does the 1 of 1 + ratio.
    """
    has_ratio = any(p.exp.is_negative for p in total.atoms(sp.Pow)) or total.has(sp.exp)

    def rank_term(term: sp.Expr) -> tuple[object, ...]:
        constant = (-1 if has_ratio or (total.has(y) and term == 1) else 1) if term.is_number else 0
        return (
            bool(_split_coefficient(term)[0] < 0),
            constant,
            not term.has(y),
            term.is_Symbol and term.name[0].isupper(),
            sp.default_sort_key(term),
        )

    terms = sorted(total.args, key=rank_term)
    powers = {term: term.as_independent(m, as_Add=False)[1].as_base_exp() for term in terms}
    if all(
        base == m and exponent.is_Integer and exponent < 0 for base, exponent in powers.values()
    ):
        terms.sort(key=lambda term: -powers[term][1])  # a series in 1/m
    return [(True, -term) if _split_coefficient(term)[0] < 0 else (False, term) for term in terms]


def combine_fractions(expr: sp.Expr) -> sp.Expr:
    """An exponent or order over one denominator, such as −(m + 1)/2."""
    if not expr.is_Add or expr.has(y) or expr.atoms(sp.Function):
        return expr
    content, primitive = sp.factor_terms(expr, clear=True).as_coeff_Mul(rational=True)
    if primitive.is_Add and _is_eventually_negative(primitive) and abs(content) != 1:
        content, primitive = -content, -primitive
    return primitive if content == 1 else sp.Mul(content, primitive, evaluate=False)


def _split_coefficient(product: sp.Expr) -> tuple[sp.Rational, list[sp.Expr]]:
    """The rational factor, with the content of any sum in m and n, and the other factors."""
    coefficient, rest = product.as_coeff_Mul(rational=True)
    factors = []
    for factor in sp.Mul.make_args(rest):
        if factor.is_Add and factor.free_symbols <= {m, n} and factor.has(m, n):
            content, factor = factor.primitive()
            sign = -1 if _is_eventually_negative(factor) else 1
            coefficient, factor = coefficient * content * sign, factor * sign
        factors.append(factor)
    return coefficient, factors


def _is_eventually_negative(exponent: sp.Expr) -> bool:
    """Whether it is negative for a large sample."""
    terms = sp.Add.make_args(exponent)
    leading = [term for term in terms if term.has(m, n)] or terms
    return all(term.could_extract_minus_sign() for term in leading)


def _is_long(factor: sp.Expr, base: sp.Expr, exponent: sp.Expr) -> bool:
    if isinstance(factor, sp.exp | sp.Product):
        return True
    if exponent == 1 and (factor.is_Add or factor.is_Function) and factor.has(sp.Sum):
        return True
    return not exponent.is_number and (base.is_Add or base.is_Mul) and len(base.free_symbols) > 1


def _rank_factor(factor: sp.Expr) -> tuple[object, ...]:
    base = factor.base if factor.is_Pow else factor
    ranks = (
        base.is_number and not base.is_Function,
        base.is_Symbol and base.name.islower() and base != y,
        base.is_Add and base.free_symbols <= {m, n},
        isinstance(base, sp.gamma),
        base.is_Symbol or isinstance(base, sp.exp),
        not isinstance(base, sp.Product | sp.Sum | sp.Integral),
        True,
    )
    return (ranks.index(True), sp.default_sort_key(base))
