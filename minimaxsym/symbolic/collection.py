"""Write products as in a paper: shared exponents as in (2 π σ²)^(−n/2), and squares completed."""

from collections.abc import Iterator

import sympy as sp

from minimaxsym.symbolic.products import PowerProduct, expand_log

_MAX_OPERATIONS = 600  # of a sum whose square is completed


def collect_powers(product: sp.Expr) -> sp.Expr:
    """The same product, with one power for each symbolic exponent."""
    if product.is_Add or product.has(sp.Piecewise):
        return product
    return sp.Mul(*(base**power for base, power in _group_by_exponent(product)))


def collect_logs(product: sp.Expr) -> sp.Expr:
    """Minus the logarithm of a positive product, with one term for each exponent."""
    terms = []
    for base, power in _group_by_exponent(product, for_logarithm=True):
        if base.is_Mul or base.is_Symbol:
            terms.append(sp.factor_terms(-power, clear=True) * sp.log(base))
        else:
            terms.append(sp.factor_terms(-power) if base == sp.E else expand_log(base**power, -1))
    return sp.Add(*terms)


def _group_by_exponent(
    product: sp.Expr, for_logarithm: bool = False
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Bases and exponents, in which each base includes those with ±1 or ±2 times its own."""
    groups: dict[sp.Expr, sp.Expr] = {}
    items = sorted(
        PowerProduct(product).items(), key=lambda item: abs(item[1].as_content_primitive()[0])
    )
    for base, power in items:
        is_groupable = base != sp.E and base.is_positive and not base.is_Function
        if not is_groupable or (power.is_number and not for_logarithm):
            yield base, power
            continue
        multiples = ((unit, k) for unit in groups for k in (1, -1, 2, -2) if unit * k == power)
        unit, multiple = next(multiples, (power, 1))
        groups[unit] = groups.get(unit, 1) * base**multiple
    for power, base in groups.items():
        numerator, denominator = base.as_numer_denom()
        # Prefer a positive exponent in a power, and a positive coefficient in minus a logarithm.
        is_negative = power.could_extract_minus_sign() != for_logarithm
        is_inverted = denominator != 1 and (numerator == 1 or is_negative)
        yield (1 / base, -power) if is_inverted else (base, power)


def complete_squares(product: sp.Expr, *variables: sp.Expr) -> sp.Expr:
    """Shorten each exponent and base of a product that is quadratic in the `variables`.

    A variable is a symbol or its logarithm.
    """
    symbols = {v: sp.Dummy(real=True) for v in variables if not v.is_Matrix}

    def shorten_sum(total: sp.Expr) -> sp.Expr:
        if not (total.is_Add and total.has(*symbols)) or sp.count_ops(total) > _MAX_OPERATIONS:
            return total
        if total.has(sp.exp):  # a mixture of priors
            return sp.Add(*(complete_squares(term, *variables) for term in total.args))
        completed = _complete_square(total.xreplace(symbols), [*symbols.values()])
        completed = completed.xreplace({dummy: v for v, dummy in symbols.items()})
        return min(total, completed, key=lambda e: (e.count(variables[0]), sp.count_ops(e)))

    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(product))
    return sp.Mul(*(shorten_sum(base) ** shorten_sum(power) for base, power in factors))


def _complete_square(total: sp.Expr, variables: list[sp.Symbol]) -> sp.Expr:
    """The sum of a (v − c)² for each variable in turn, and a rest, with factored coefficients."""
    if not total.is_rational_function() or not total.is_polynomial(*variables):
        return total
    squares = []
    for variable in variables:
        slope = total.diff(variable)
        curvature = slope.diff(variable)
        if curvature.has(variable):
            break
        if (curvature := sp.factor(curvature)) == 0:
            continue
        intercept, total = (part.xreplace({variable: sp.S.Zero}) for part in (slope, total))
        center = sp.factor(-intercept / curvature)
        squares.append(sp.Mul(curvature / 2, (variable - center) ** 2))
        total = sp.factor(total - curvature * center**2 / 2)
    terms = (sp.factor(c) * term for term, c in _collect_linear(total).items())
    return sp.Add(*squares, min(sp.factor(total), sp.Add(*terms), key=sp.count_ops))


def _collect_linear(total: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The coefficient of each sum of squares, which may be zero, and the rest under the key 1."""
    terms = {}
    for symbol in sp.ordered(total.free_symbols):
        if symbol.is_nonnegative and not symbol.is_positive and not total.diff(symbol).has(symbol):
            terms[symbol], total = total.diff(symbol), total.xreplace({symbol: sp.S.Zero})
    return terms | {sp.S.One: total}
