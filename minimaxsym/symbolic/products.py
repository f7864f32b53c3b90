"""Positive products, stored as a table of bases and exponents so that they cancel."""

from collections import defaultdict
from collections.abc import Iterable

import sympy as sp

from minimaxsym.families.signs import bound_degree
from minimaxsym.symbols import x

_MAX_EXPANDED_DEGREE = 16
_MAX_GAMMA_STEPS = 6


def multiply_out(expr: sp.Expr) -> sp.Expr:
    """Distribute sums so that like terms cancel; functions and their arguments are not expanded."""
    if expr.is_Add:
        return sp.Add(*map(multiply_out, expr.args))
    if expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer and expr.exp > 1:
        factors = [expr.base] * int(expr.exp) if bound_degree(expr) <= 4 else []
    else:
        factors = list(expr.args) if expr.is_Mul else []
    sums = [sp.Add.make_args(multiply_out(factor)) for factor in factors]
    if not 0 < sum(len(terms) - 1 for terms in sums) <= _MAX_EXPANDED_DEGREE:
        return expr
    product: Iterable[sp.Expr] = sums[0]
    for terms in sums[1:]:
        product = sp.Add.make_args(sp.Add(*(a * b for a in product for b in terms)))
    return sp.Add(*product)


def cancel_fraction(expr: sp.Expr) -> sp.Expr:
    """A small rational expression, cancelled and with common factors extracted."""
    if not expr.has(sp.Add) or bound_degree(expr) > _MAX_EXPANDED_DEGREE:
        return expr
    numerator, denominator = expr.as_numer_denom()
    return sp.factor_terms(multiply_out(numerator)) / sp.factor_terms(multiply_out(denominator))


def expand_exp(exponent: sp.Expr) -> sp.Expr:
    """exp(exponent), with each c * log(b) in it turned back into b**c."""
    factors, rest = [], []
    for term in sp.Add.make_args(multiply_out(exponent) if exponent.has(sp.log) else exponent):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1:
            factors.append(logs[0].args[0] ** (term / logs[0]))
        else:
            rest.append(term)
    return sp.Mul(*factors, sp.exp(sp.Add(*rest)))


class PowerProduct:
    """A product of positive factors, as base -> exponent. Exponentials have the base e."""

    def __init__(self, *factors: sp.Expr) -> None:
        self._table: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for factor in factors:
            self.multiply_by(factor)

    def multiply_by(self, factor: sp.Expr, exponent: sp.Expr = sp.S.One) -> None:
        """Multiply by factor**exponent."""
        if factor == 1 or exponent == 0:
            return
        if isinstance(factor, sp.exp):
            self._table[sp.E] += factor.exp * exponent
        elif factor.is_Rational and factor > 0:
            for prime, count in sp.factorrat(factor, limit=100, use_rho=False).items():
                self._table[sp.Integer(prime)] += count * exponent
        elif factor.is_Pow and (exponent.is_Integer or not _is_even_power_of_signed(factor)):
            self.multiply_by(factor.base, factor.exp * exponent)
        elif factor.is_Mul and (parts := _split_factors(factor, exponent)):
            for part in parts:
                self.multiply_by(part, exponent)
        elif factor.is_Add and (factored := _extract_common_factor(factor)).is_Mul:
            for part in factored.args:
                if part.is_Add:
                    self._table[part] += exponent
                else:
                    self.multiply_by(part, exponent)
        elif isinstance(factor, sp.gamma):
            self._table[sp.gamma(multiply_out(factor.args[0]), evaluate=False)] += exponent
        else:
            self._table[factor] += exponent

    def pop(self, base: sp.Expr) -> sp.Expr:
        """Remove a base, and return its exponent."""
        return multiply_out(self._table.pop(base, sp.S.Zero))

    def items(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The bases and exponents that remain after cancellation."""
        self._cancel_gammas()
        pairs = ((base, multiply_out(exponent)) for base, exponent in self._table.items())
        return [(base, exponent) for base, exponent in pairs if exponent != 0]

    def to_expr(self) -> sp.Expr:
        return sp.Mul(*(base**exponent for base, exponent in self.items()))

    def _cancel_gammas(self) -> None:
        """Use Γ(a + 1) = a Γ(a) among gammas whose arguments differ by a small integer."""
        gammas = [base for base in self._table if isinstance(base, sp.gamma)]
        for high in gammas:
            steps = {high.args[0] - low.args[0]: low for low in gammas if low in self._table}
            if counts := [k for k in steps if k.is_Integer and 0 < k <= _MAX_GAMMA_STEPS]:
                low = steps[max(counts)]
                exponent = self._table.pop(high)
                self._table[low] += exponent
                for step in range(max(counts)):
                    self.multiply_by(low.args[0] + step, exponent)


def simplify_product(*factors: sp.Expr) -> sp.Expr:
    """The product of the factors, with powers, exponentials and gamma ratios cancelled."""
    return PowerProduct(*factors).to_expr()


def add_products(terms: Iterable[sp.Expr]) -> sp.Expr:
    """A sum of products, as one product wherever the terms differ by rational factors."""
    first, *others = terms
    if not others:
        return simplify_product(first)
    ratios = [simplify_product(term, 1 / first) for term in others]
    if all(_is_rational(ratio) for ratio in ratios):
        return simplify_product(first, cancel_fraction(sp.Add(1, *ratios)))
    tables = [dict(PowerProduct(term).items()) for term in (first, *others)]
    shared = [b**e for b, e in tables[0].items() if all(t.get(b) == e for t in tables)]
    common = sp.Mul(*shared)
    return common * sp.Add(*(simplify_product(term, 1 / common) for term in (first, *others)))


class loggamma(sp.loggamma):
    """SymPy's own rewrites log Γ(m/2) by the duplication formula, which is far longer."""

    @classmethod
    def eval(cls, point: sp.Expr) -> sp.Expr | None:
        return super().eval(point) if point.is_number else None


def expand_log(product: sp.Expr, multiple: int = 1) -> sp.Expr:
    """A multiple of the logarithm of a positive product, as a sum."""
    terms, powers = [], PowerProduct()
    powers.multiply_by(product, sp.Integer(multiple))
    table = powers.items()
    # Observations may be negative, and then only the entire product is known to be positive.
    signed_bases = [b for b, e in table if e.is_Integer and (b == -1 or _can_be_negative(b))]
    for base, exponent in table:
        if base in signed_bases and (len(signed_bases) > 1 or exponent.is_even):
            terms.append(exponent * sp.log(sp.Abs(base)))
        elif isinstance(base, sp.Product):
            terms.append(exponent * sp.Sum(expand_log(base.function), *base.limits))
        elif isinstance(base, sp.gamma):
            terms.append(exponent * loggamma(base.args[0]))
        else:
            terms.append(exponent * sp.log(base))
    return sp.Add(*terms)


def _can_be_negative(base: sp.Expr) -> bool:
    is_reduction = base.has(sp.Sum, sp.Product, sp.Integral)
    return base.has(sp.Indexed) and not is_reduction and not base.is_nonnegative


def _is_rational(expr: sp.Expr) -> bool:
    powers = expr.atoms(sp.Pow)
    return not expr.atoms(sp.Function) and all(power.exp.is_Integer for power in powers)


def _is_even_power_of_signed(power: sp.Pow) -> bool:
    return bool(power.exp.is_even) and not power.base.is_nonnegative


def _split_factors(product: sp.Mul, exponent: sp.Expr) -> list[sp.Expr] | None:
    """Factors that may each be raised to the exponent; one of unknown sign must be positive."""
    is_negated = product.args[0].is_Number and product.args[0] < 0
    if exponent.is_Integer and not is_negated:  # sign queries on long sums are slow
        return list(product.args)
    unsigned = [part for part in product.args if not part.is_nonnegative]
    if len(unsigned) == 2 and is_negated and unsigned[1].is_Add:
        rest = [part for part in product.args if part not in unsigned]
        return [-unsigned[0], -unsigned[1], *rest]
    if exponent.is_Integer and product.args[0] != -1:
        return [sp.S.NegativeOne, -product.args[0], *product.args[1:]]
    return list(product.args) if exponent.is_Integer or len(unsigned) <= 1 else None


def _extract_common_factor(total: sp.Add) -> sp.Expr:
    """Extract the factor that the terms share, so that m/2 + 1/2 cancels against m + 1."""
    if total.has(x) or total.atoms(sp.Dummy) or not _is_rational(total):
        return total
    return sp.gcd_terms(total, fraction=False) if not total.is_negative else total
