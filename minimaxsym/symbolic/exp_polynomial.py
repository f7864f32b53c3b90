"""The normal form on which every rule works: a sum of terms c * v**power * exp(rate * v).

This exponential polynomial is unique, however a density is written.
"""

import math
from dataclasses import dataclass
from functools import reduce

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.signs import infer_sign
from minimaxsym.symbolic.products import expand_exp, multiply_out

type TermKey = tuple[int, sp.Expr]  # power, rate
CONSTANT, LINEAR, QUADRATIC = ((power, sp.S.Zero) for power in range(3))

_MAX_TERMS = 24
_MAX_POWER = 8


class NoMatchError(Exception):
    """The expression does not have the form that a rule requires."""


class ExpPolynomial(dict[TermKey, sp.Expr]):
    """Coefficients by power and rate. A missing one is zero."""

    def __missing__(self, key: TermKey) -> sp.Expr:
        return sp.S.Zero

    @staticmethod
    def from_terms(terms: list[tuple[TermKey, sp.Expr]]) -> ExpPolynomial:
        total = ExpPolynomial()
        for key, coefficient in terms:
            total[key] += coefficient
        pairs = ((key, multiply_out(coefficient)) for key, coefficient in total.items())
        total = ExpPolynomial(pair for pair in pairs if pair[1] != 0)
        if len(total) > _MAX_TERMS:
            raise NoMatchError
        return total

    def __add__(self, other: ExpPolynomial) -> ExpPolynomial:
        return ExpPolynomial.from_terms([*self.items(), *other.items()])

    def __mul__(self, other: ExpPolynomial) -> ExpPolynomial:
        return ExpPolynomial.from_terms(
            [
                ((p + q, multiply_out(r + s)), a * b)
                for (p, r), a in self.items()
                for (q, s), b in other.items()
            ]
        )

    @property
    def exponentials(self) -> dict[sp.Expr, sp.Expr]:
        """The coefficient of exp(rate * v), by rate."""
        return {rate: c for (power, rate), c in self.items() if power == 0 and rate != 0}

    def has_only(self, *keys: TermKey) -> bool:
        """Whether it has no terms but a constant and `keys`."""
        return set(self) <= {CONSTANT, *keys}

    def has_only_exponentials(self) -> bool:
        return self.has_only(*((0, rate) for rate in self.exponentials))

    def is_exponential_sum(self) -> bool:
        """Whether it is a linear part plus pure exponentials."""
        return self.has_only(LINEAR, *((0, rate) for rate in self.exponentials))

    def get_monomial(self) -> tuple[sp.Expr, sp.Expr]:
        """The c and rate of c * exp(rate * v), which must be the only term."""
        if len(self) != 1 or next(iter(self))[0] != 0:
            raise NoMatchError
        (((_, rate), coefficient),) = self.items()
        return coefficient, rate


@dataclass(frozen=True)
class VariableChange:
    """The substitution variable = v if `side` is 0, and otherwise variable = side * exp(v)."""

    variable: sp.Symbol
    side: int = 0

    @staticmethod
    def from_parameter(family: Family, parameter: sp.Symbol) -> VariableChange:
        """v is a location itself, and the logarithm of a scale."""
        return VariableChange(parameter, int(parameter == family.group.scale))

    def map_point(self, point: sp.Expr) -> sp.Expr:
        """The v of a point."""
        if not self.side:
            return point
        return -sp.oo if point == 0 else sp.log(self.side * point)

    def map_bounds(self, lower: sp.Expr, upper: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The range of v for a range of the variable."""
        ends = (upper, lower) if self.side < 0 else (lower, upper)
        return self.map_point(ends[0]), self.map_point(ends[1])

    @property
    def log_jacobian(self) -> ExpPolynomial:
        """log |d variable / dv|."""
        return ExpPolynomial({LINEAR: sp.S.One} if self.side else {})

    def expand(self, expr: sp.Expr) -> ExpPolynomial:
        """The normal form of an expression."""
        if not expr.has(self.variable):
            return ExpPolynomial.from_terms([(CONSTANT, expr)])
        if expr == self.variable:
            return ExpPolynomial(
                {(0, sp.S.One): sp.Integer(self.side)} if self.side else {LINEAR: sp.S.One}
            )
        if expr.is_Add:
            return ExpPolynomial.from_terms(
                [item for term in expr.args for item in self.expand(term).items()]
            )
        if expr.is_Mul:
            return reduce(ExpPolynomial.__mul__, map(self.expand, expr.args))
        if isinstance(expr, sp.exp) or (expr.is_Pow and expr.exp.has(self.variable)):
            return self._expand_exponential(self.expand_log(expr))
        if expr.is_Pow:
            return self._expand_power(expr.base, expr.exp)
        if isinstance(expr, sp.log):
            return self.expand_log(expr.args[0])
        if isinstance(expr, sp.cosh | sp.sinh | sp.sech | sp.csch):
            return self.expand(expr.rewrite(sp.exp, deep=False))
        if isinstance(expr, sp.Abs | sp.sign):
            coefficient, rate = self.expand(expr.args[0]).get_monomial()
            return ExpPolynomial(
                {(0, rate if isinstance(expr, sp.Abs) else sp.S.Zero): expr.func(coefficient)}
            )
        raise NoMatchError

    def expand_log(self, expr: sp.Expr) -> ExpPolynomial:
        """The normal form of log |expr|."""
        if not expr.has(self.variable):
            return ExpPolynomial.from_terms([(CONSTANT, _build_log_abs(expr))])
        if expr.is_Mul:
            return ExpPolynomial.from_terms(
                [item for part in expr.args for item in self.expand_log(part).items()]
            )
        if isinstance(expr, sp.exp):
            return self.expand(expr.exp)
        if expr.is_Pow:
            return self.expand(expr.exp) * self.expand_log(expr.base)
        coefficient, rate = self.expand(expr).get_monomial()
        return ExpPolynomial.from_terms([(CONSTANT, _build_log_abs(coefficient)), (LINEAR, rate)])

    def find_sign(self, expr: sp.Expr) -> int:
        """The sign of a real expression that `expand_log` accepts."""
        if expr.is_Mul:
            return math.prod(map(self.find_sign, expr.args))
        if isinstance(expr, sp.exp) or expr.is_Pow:
            return self.find_sign(expr.base) if expr.is_Pow and expr.exp.is_odd else 1
        return require_sign(self.expand(expr).get_monomial()[0])

    def _expand_exponential(self, exponent: ExpPolynomial) -> ExpPolynomial:
        if not exponent.has_only(LINEAR):
            raise NoMatchError
        return ExpPolynomial({(0, exponent[LINEAR]): expand_exp(exponent[CONSTANT])})

    def _expand_power(self, base: sp.Expr, exponent: sp.Expr) -> ExpPolynomial:
        if isinstance(base, sp.Abs) and exponent.is_even:
            base = base.args[0]
        inner = self.expand(base)
        if exponent.is_Integer and 0 < exponent <= _MAX_POWER:
            return reduce(ExpPolynomial.__mul__, [inner] * int(exponent))
        coefficient, rate = inner.get_monomial()
        if not (exponent.is_integer or coefficient.is_positive):
            raise NoMatchError
        return ExpPolynomial({(0, multiply_out(rate * exponent)): coefficient**exponent})


def require_sign(expr: sp.Expr) -> int:
    """The sign of an expression, which must be provably non-zero."""
    if sign := infer_sign(expr):
        return sign
    raise NoMatchError


def _build_log_abs(value: sp.Expr) -> sp.Expr:
    return sp.log(value if value.is_nonnegative else sp.Abs(value))
