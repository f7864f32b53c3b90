"""Statements about every point of a domain, proved case by case."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp

from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.algebra.regions import Region, SplitError
from minimaxsym.checker.formulas import Interval
from minimaxsym.checker.nodes import Branch, rebuild_node
from minimaxsym.checker.schema import RejectedError

type Statement = Callable[[Case], bool]


class NullSetError(Exception):
    """The case holds only isolated values of the domain's `variable`."""


class Case:
    """A region of a domain. Its methods split the region where their answer varies."""

    def __init__(self, region: Region, variable: sp.Symbol | None) -> None:
        self.region, self._variable = region, variable
        self._resolved: dict[sp.Expr, sp.Expr] = {}

    def resolve_branches(self, expr: sp.Expr) -> sp.Expr:
        if expr not in self._resolved:
            if isinstance(expr, Branch):
                value = self.resolve_branches(expr.args[2 + self.decide_sign(expr.args[0])])
            else:
                value = rebuild_node(expr, self.resolve_branches)
            self._resolved[expr] = value
        return self._resolved[expr]

    def decide_sign(self, expr: sp.Expr) -> int:
        expr = self.resolve_branches(expr)
        if expr.is_Rational or expr in (sp.oo, -sp.oo):
            return int(sp.sign(expr))
        sign = self.region.decide_sign(expr)
        if sign == 0 and self._variable and self.region.is_isolated_zero([expr], [self._variable]):
            raise NullSetError
        return sign

    def require_defined(self, *values: sp.Expr) -> None:
        """Raise UndecidedError unless each value is real and finite."""
        for value in values:
            self.region.normalize_expression(self.resolve_branches(value))

    def are_positive(self, *values: sp.Expr) -> bool:
        return all(self.decide_sign(value) > 0 for value in values)

    def are_equal(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Whether the two are defined and equal."""
        if sp.oo in (first, second) or -sp.oo in (first, second):
            return bool(first == second)
        return self.region.are_equal(*map(self.resolve_branches, (first, second)))

    def has_value(self, stated: sp.Expr, established: sp.Expr) -> bool:
        """Whether `stated` equals `established`, which an earlier step has shown to be defined."""
        stated, established = map(self.resolve_branches, (stated, established))
        if stated == established:
            return True
        self.region.assume_defined(established)
        return self.region.are_equal(established, stated)


def state_sign(value: sp.Expr, *signs: int) -> Statement:
    """The statement that the sign of `value` is one of `signs`."""
    return lambda case: case.decide_sign(value) in signs


@dataclass(frozen=True)
class Domain:
    """The points at which all `conditions` hold, parameterized by `substitutions`."""

    substitutions: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    conditions: tuple[Statement, ...] = ()
    positive: tuple[sp.Expr, ...] = ()  # proved to be positive on the domain
    variable: sp.Symbol | None = None  # statements need not hold at isolated values of it

    def assume_positive(self, *values: sp.Expr) -> Domain:
        """The part of the domain on which each value is positive."""
        substitutions, conditions = dict(self.substitutions), list(self.conditions)
        for value in values:
            symbol = value
            while symbol.has(*substitutions) and not symbol.has(Branch):
                symbol = symbol.xreplace(substitutions)
            sign, symbol = symbol.as_coeff_Mul()
            if symbol.is_positive and sign > 0:
                continue
            has_both_signs = symbol.is_nonnegative is None and symbol.is_nonpositive is None
            is_compatible = has_both_signs or (symbol.is_nonnegative and sign > 0)
            if symbol.is_Symbol and not symbol.is_integer and is_compatible:
                substitutions[symbol] = sp.sign(sign) * sp.Dummy(positive=True)
            else:
                conditions.append(state_sign(value, 1))
        return replace(self, substitutions=substitutions, conditions=tuple(conditions))

    def restrict_variable(self, variable: sp.Symbol, interval: Interval) -> Domain:
        lower, upper = interval
        signs = [variable] * bool(lower.is_positive) + [-variable] * bool(upper.is_negative)
        gaps = [variable - lower] * (lower != -sp.oo) + [upper - variable] * (upper != sp.oo)
        return self.assume_positive(*signs, *gaps)

    def add_condition(self, condition: Statement) -> Domain:
        return replace(self, conditions=(*self.conditions, condition))

    def add_substitutions(self, substitutions: Mapping[sp.Expr, sp.Expr]) -> Domain:
        return replace(self, substitutions={**self.substitutions, **substitutions})

    def require_statement(self, statement: Statement, subject: str) -> None:
        """Raise RejectedError if `statement` is false in a case, and UndecidedError if unknown."""

        def check_region(region: Region) -> bool:
            case = Case(region, self.variable)
            try:
                if self._holds_in(case, statement) or self._excludes(case):
                    return True
            except NullSetError:
                return True
            raise RejectedError(f"it does not follow that {subject}")

        if not Region(self.substitutions).prove_statement(check_region):
            raise UndecidedError(f"the algebra cannot decide whether {subject}")

    def require_equal(self, first: sp.Expr, second: sp.Expr, subject: str) -> None:
        self.require_statement(lambda case: case.are_equal(first, second), subject)

    def prove_statement(self, statement: Statement) -> bool:
        with suppress(RejectedError, UndecidedError):
            self.require_statement(statement, "")
            return True
        return False

    def find_invariant[T: Hashable](self, compute: Callable[[Case], T], subject: str) -> T:
        """The one value that `compute` has in all cases."""
        values = set()

        def record_value(case: Case) -> bool:
            if not self._excludes(case):
                values.add(compute(case))
            return len(values) <= 1

        self.require_statement(record_value, subject)
        if not values:
            raise RejectedError("the ranges or the conditions are empty")
        return values.pop()

    def decide_sign(self, expr: sp.Expr) -> int:
        subject = f"{expr!s:.60} has one sign"
        return self.find_invariant(lambda case: case.decide_sign(expr), subject)

    def _holds_in(self, case: Case, statement: Statement) -> bool:
        """Split on the conditions only if the statement needs them."""
        for condition in self.conditions:
            with suppress(UndecidedError, SplitError):
                if not condition(case):
                    return True
        try:
            for value in self.positive:
                case.region.assume_positive(case.resolve_branches(value))
            return statement(case)
        except UndecidedError:
            if self._excludes(case):
                return True
            raise

    def _excludes(self, case: Case) -> bool:
        """Whether a condition is false. Ignoring an undecided one only enlarges the domain."""
        for condition in self.conditions:
            with suppress(UndecidedError):
                if not condition(case):
                    return True
        return False
