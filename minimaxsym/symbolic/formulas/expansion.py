"""The one-step risk as an asymptotic series in 1/m, from Stirling's series for each term."""

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Expectation
from minimaxsym.symbolic.risk import derive_risk
from minimaxsym.symbolic.vector_notation import MultiGamma
from minimaxsym.symbols import m, n

MAX_ORDER = 30
_MAX_GROWTH = 4  # the highest power of m in a term, before terms cancel
_INVERSE = sp.Dummy("inverse", positive=True)  # 1/m
_LOG = sp.Dummy("log", positive=True)  # log m
_INDEX = sp.Dummy("index", integer=True, positive=True)


def expand_risk(marginal: MarginalLikelihood, order: int) -> sp.Expr:
    """The terms of the risk at n = 1 up to 1/m**order. Terms that are free of m are kept."""
    if marginal.kind == "shrinkage":
        raise MinimaxError(
            "under a shrinkage prior the risk varies with the parameters, and no rule expands it "
            "in 1/m; compute_risk evaluates it"
        )
    risk = derive_risk(marginal)
    if risk.has(Expectation):
        raise MinimaxError(
            "no rule gives this risk a closed form, so it has no expansion in 1/m: risk is an "
            "exact expectation, and risk_estimate simulates it"
        )
    try:
        # A coefficient may grow as m, so each factor needs one more term.
        series = _expand_node(risk.xreplace({n: sp.S.One}), order + 1)
    except NoMatchError:
        raise MinimaxError(f"no rule expands the risk {risk} in powers of 1/m") from None
    terms = _list_terms(series * _INVERSE**_MAX_GROWTH, _INVERSE)
    powers = ((k - _MAX_GROWTH, c) for k, c in terms if k - _MAX_GROWTH <= order)
    return sp.Add(*(sp.factor(c).xreplace({_LOG: sp.log(m)}) / m**k for k, c in powers))


def _list_terms(polynomial: sp.Expr, variable: sp.Symbol) -> list[tuple[int, sp.Expr]]:
    """Each power with its coefficient. `expand` would move a power into a symbolic denominator."""
    hidden = {p: sp.Dummy() for p in polynomial.atoms(sp.Pow, sp.Function) if not p.has(variable)}
    restored = {dummy: node for node, dummy in hidden.items()}
    terms = sp.Poly(sp.expand(polynomial.xreplace(hidden)), variable).terms()
    return [(k, c.xreplace(restored)) for (k,), c in terms]


def _expand_node(node: sp.Expr, order: int) -> sp.Expr:
    if not node.has(m):
        return node
    if node.is_rational_function(m):
        return _expand_rational(node, order)
    if node.is_Add:
        return sp.Add(*(_expand_node(term, order) for term in node.args))
    if node.is_Mul:
        polynomial = sp.Mul(*(f for f in node.args if f.is_polynomial(m)))
        extra = max(int(sp.degree(polynomial, m)) - 1, 0)
        return sp.Mul(*(_expand_node(factor, order + extra) for factor in node.args))
    if isinstance(node, sp.Sum):
        return _sum_polynomial(_expand_node(node.function, order), *node.limits)
    if isinstance(node, sp.log) and isinstance(node.args[0], MultiGamma):
        dim, shape = node.args[0].args
        terms = _expand_node(sp.loggamma(shape - (_INDEX - 1) / 2, evaluate=False), order)
        return dim * (dim - 1) / 4 * sp.log(sp.pi) + _sum_polynomial(terms, (_INDEX, 1, dim))
    if isinstance(node, sp.log) and node.args[0].is_rational_function(m):
        numerator, denominator = sp.fraction(sp.cancel(node.args[0]))
        return _expand_log(numerator, order) - _expand_log(denominator, order)
    if not isinstance(node, sp.polygamma | sp.loggamma):
        raise NoMatchError
    is_digamma = isinstance(node, sp.polygamma) and node.args[0] == 0
    slope = node.args[-1].diff(m)
    if not (is_digamma or isinstance(node, sp.loggamma)) or slope.has(m) or not slope.is_positive:
        raise NoMatchError
    shift, size = sp.expand(node.args[-1] - slope * m), slope / _INVERSE
    log_size, steps = sp.expand_log(sp.log(slope)) + _LOG, range(1, order + 1)
    if is_digamma:
        return log_size - sp.Add(*(sp.bernoulli(k, shift) / (k * (-size) ** k) for k in steps))
    tail = (sp.bernoulli(k + 1, shift) / (k * (k + 1) * (-size) ** k) for k in steps)
    return (size + shift - sp.S.Half) * log_size - size + sp.log(2 * sp.pi) / 2 - sp.Add(*tail)


def _expand_rational(function: sp.Expr, order: int) -> sp.Expr:
    """The polynomial part of m**order times the function, divided by m**order."""
    numerator, denominator = sp.fraction(sp.together(function))
    dividend, divisor = (sp.Poly(p, m, field=True) for p in (numerator * m**order, denominator))
    return sp.Add(*(c * _INVERSE ** (order - k) for (k,), c in dividend.quo(divisor).terms()))


def _expand_log(polynomial: sp.Expr, order: int) -> sp.Expr:
    """The series of the logarithm, by integrating that of its derivative."""
    degree, leading = sp.degree(polynomial, m), sp.LC(polynomial, m)
    slope = _expand_rational(polynomial.diff(m) / polynomial, order + 1)
    tail = (c * _INVERSE ** (k - 1) / (k - 1) for k, c in _list_terms(slope, _INVERSE) if k > 1)
    return sp.expand_log(sp.log(leading)) + degree * _LOG - sp.Add(*tail)


def _sum_polynomial(body: sp.Expr, limits: tuple[sp.Expr, ...]) -> sp.Expr:
    """The sum of a polynomial in the index, by Faulhaber's formula."""
    index, first, last = limits
    if sp.Tuple(first, last).has(m) or not body.is_polynomial(index):
        raise NoMatchError
    return sp.Add(
        *(
            c * (sp.bernoulli(k + 1, last + 1) - sp.bernoulli(k + 1, first)) / (k + 1)
            for k, c in _list_terms(body, index)
        )
    )
