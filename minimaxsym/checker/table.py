"""The trusted table of integrals in one variable, and the check of an integral against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Case, Domain
from minimaxsym.checker.formulas import Interval, Scope
from minimaxsym.checker.monotone import MonotoneMap
from minimaxsym.checker.nodes import Branch, substitute
from minimaxsym.checker.schema import RejectedError

SYMBOLS = {name: sp.Dummy(name, real=True) for name in "abct"}
t = SYMBOLS["t"]
read_table_formula = cache(Scope(SYMBOLS).read_formula)


@dataclass(frozen=True)
class Entry:
    """A kernel in t, for t from `start` to ∞. Its integral is the increase of `antiderivative`.

    The formulas hold if those in `positive` are positive. The antiderivative's limits, `at_start`
    and `at_infinity`, are each a value followed by what else must be positive.
    """

    arguments: str
    kernel: str
    start: sp.Expr
    positive: tuple[str, ...] = ()
    antiderivative: str | None = None
    at_start: tuple[str, ...] = ()
    at_infinity: tuple[str, ...] = ()
    is_periodic: bool = False  # if so, the range must be a multiple of 2π long


_GAMMA_KERNEL, _GAMMA_VALUE = "t^(a - 1)*exp(-b*t)", "gamma(a)/b^a"
TABLE = {
    "exponential": Entry(
        "c", "exp(c*t)", -sp.oo, (), "t if c = 0 else exp(c*t)/c", ("0", "c"), ("0", "-c")
    ),
    "Gaussian": Entry(
        *("ac", "exp(-a*(t - c)^2)", -sp.oo, ("a",), "sqrt(pi/a)*erf(sqrt(a)*(t - c))/2"),
        at_start=("-sqrt(pi/a)/2",),
        at_infinity=("sqrt(pi/a)/2",),
    ),
    "gamma": Entry(
        "ab",
        _GAMMA_KERNEL,
        sp.S.Zero,
        ("a", "b"),
        "lowergamma(a, b*t)/b^a",
        ("0",),
        (_GAMMA_VALUE,),
    ),
    "upper gamma": Entry(
        *("ab", _GAMMA_KERNEL, sp.S.Zero, ("b",), "-uppergamma(a, b*t)/b^a"),
        at_start=(f"-{_GAMMA_VALUE}", "a"),
        at_infinity=("0",),
    ),
    "Kummer": Entry(
        *("ab", _GAMMA_KERNEL, sp.S.Zero, ("a",), "t^a*hyper((a,), (a + 1,), -b*t)/a"),
        at_start=("0",),
        at_infinity=(_GAMMA_VALUE, "b"),
    ),
    "Bessel K": Entry(
        *("abc", "t^(a - 1)*exp(-b*t - c/t)", sp.S.Zero, ("b", "c")),
        at_start=("0",),
        at_infinity=("2*(c/b)^(a/2)*besselk(a, 2*sqrt(b*c))",),
    ),
    "Bessel I": Entry(
        *("ab", "exp(a*cos(t) + b*sin(t))", -sp.oo, (), "t*besseli(0, sqrt(a^2 + b^2))"),
        is_periodic=True,
    ),
}


class _Term:
    """factor × kernel(t) × |dt/dv|, where t is a monotone function of the variable v."""

    def __init__(self, fields: schema.Term, scope: Scope, substitution: MonotoneMap) -> None:
        if fields["entry"] not in TABLE:
            raise RejectedError(f"the table has no entry {fields['entry']!r:.40}")
        self.entry, self.substitution = TABLE[fields["entry"]], substitution
        self.factor = scope.read_formula(fields["factor"])
        values = scope.read_formulas(fields["arguments"], self.entry.arguments)
        self._arguments = dict(zip(map(SYMBOLS.get, self.entry.arguments), values, strict=True))
        self.constants = (self.factor, *values)
        kernel = self._evaluate_at(self.entry.kernel, substitution.formula)
        self.integrand = self.factor * kernel * substitution.jacobian

    def find_value(self, interval: Interval, case: Case) -> sp.Expr | None:
        """The integral over `interval`, or None if the entry does not apply in this case."""
        entry, (lower, upper) = self.entry, self.substitution.map_interval(interval, case)
        if entry.is_periodic and not ((upper - lower) / (2 * sp.pi)).expand().is_Integer:
            return None
        offset = (lower != -sp.oo) if entry.start == -sp.oo else case.decide_sign(lower)
        interior = () if entry.antiderivative is None else (entry.antiderivative,)
        first = interior if offset else entry.at_start
        last = entry.at_infinity if upper == sp.oo else interior
        if offset < 0 or not (first and last):
            return None
        positive = (*entry.positive, *first[1:], *last[1:])
        if not case.are_positive(*(self._evaluate_at(text, t) for text in positive)):
            return None
        return self.factor * (
            self._evaluate_at(last[0], upper) - self._evaluate_at(first[0], lower)
        )

    def _evaluate_at(self, text: str, point: sp.Expr) -> sp.Expr:
        return substitute(read_table_formula(text), {t: point, **self._arguments})


class TableIntegral:
    """An integral over `interval`, which lies in `bounds`, as a sum of entries of the table."""

    def __init__(
        self,
        fields: schema.IntegralFields,
        scope: Scope,
        variable: sp.Symbol,
        bounds: Interval | None,
        domain: Domain,
    ) -> None:
        """`scope` does not hold `variable`. Without `bounds`, they are the stated range."""
        self.variable, self.interval = variable, scope.read_interval(fields["range"])
        self.value = scope.read_formula(fields["value"])
        self._bounds, self._terms = bounds or self.interval, []
        inner = scope.declare_names([(variable.name, variable)])
        for term in fields["terms"]:
            formula = inner.read_formula(term["substitution"])
            if formula.has(Branch) or formula.is_Add:  # a shift belongs in the arguments
                text = term["substitution"]
                raise RejectedError(f"the substitution {text!r:.60} has cases or is a sum")
            self._terms.append(
                _Term(term, scope, MonotoneMap(formula, variable, self._bounds, domain))
            )

    def find_values(self, case: Case) -> Sequence[sp.Expr] | None:
        """The value of each term, or None if the range is empty or an entry does not apply."""
        if not is_ordered(self.interval, case):
            return None
        values = [term.find_value(self.interval, case) for term in self._terms]
        return None if None in values else values

    def check_value(self, integrand: sp.Expr, domain: Domain) -> None:
        """Prove that `value` is the integral of `integrand`, which is defined within the bounds."""
        subject, (lower, upper) = f"the integral over {self.variable.name}", self.interval

        def is_within_bounds(case: Case) -> bool:
            pairs = ((self._bounds[0], lower), (upper, self._bounds[1]))
            return all(
                a == b or a == -sp.oo or b == sp.oo or case.decide_sign(b - a) >= 0
                for a, b in pairs
            )

        def is_sum_of_terms(case: Case) -> bool:
            total = sp.Add(*(term.integrand for term in self._terms))
            case.region.assume_defined(case.resolve_branches(integrand))
            case.require_defined(*(value for term in self._terms for value in term.constants))
            return case.has_value(total, integrand)

        def has_stated_value(case: Case) -> bool:
            values = self.find_values(case)
            return values is not None and case.has_value(self.value, sp.Add(*values))

        domain.require_statement(is_within_bounds, f"{subject} has a valid range")
        inside = domain.restrict_variable(self.variable, self._bounds)
        inside.require_statement(is_sum_of_terms, f"{subject} is the stated sum of table entries")
        domain.require_statement(has_stated_value, f"{subject} converges to the stated value")


def is_ordered(interval: Interval, case: Case) -> bool:
    lower, upper = interval
    return lower == -sp.oo or upper == sp.oo or case.are_positive(upper - lower)
