"""Proof by cases.

A region is a set of points, parameterized by substitutions. Where a sign varies, the region is
split into subregions that cover it, boundaries included. Each writes one symbol in terms of a new
one, so that the sign can be read from the coefficients of a polynomial.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NoReturn

import sympy as sp

from minimaxsym.checker.algebra.cases import (
    UndecidedError,
    decide_condition,
    resolve_branches,
)
from minimaxsym.checker.algebra.normal_form import Algebra, Substitutions
from minimaxsym.checker.algebra.polynomials import find_definite_sign

type Statement = Callable[[Region], bool]

_MAX_SUMS = 4000  # factored in one proof
_MAX_REGIONS = 300
_MAX_SPLIT_DEPTH = 20
_MAX_MULTIPLICITY = 4
_MAX_ENUMERATED = 12  # consecutive integers that get one subregion each


class SplitError(Exception):
    """A sign varies. The arguments are a symbol and its value in each subregion."""


class Region(Algebra):
    """All values of the symbols that satisfy their assumptions and `conditions`."""

    def __init__(
        self,
        substitutions: Substitutions | None = None,
        conditions: Iterable[sp.Basic] = (),
        is_trusted: bool = False,
        parent: Region | None = None,
    ) -> None:
        budget = parent.budget if parent else iter(range(_MAX_SUMS))
        super().__init__(substitutions or {}, budget, is_trusted)
        self._conditions = tuple(conditions)
        self._root: Region = parent._root if parent else self
        self._undecided_bases: set[sp.Expr] = set()

    def prove_statement(self, statement: Statement) -> bool:
        """Whether `statement` is proved at every point."""
        return next(self.find_unproved(statement), None) is None

    def prove_sign(self, expr: sp.Expr, *signs: int) -> bool:
        """Whether the sign of `expr` is proved to be one of `signs` at every point."""
        return self.prove_statement(lambda region: region.decide_sign(expr) in signs)

    def find_unproved(self, statement: Statement) -> Iterator[Region]:
        """Subregions that cover all points at which `statement` is false or is not proved."""
        pending = [self]
        for _ in range(_MAX_REGIONS):
            if not pending:
                return
            region = pending.pop()
            try:
                is_proved = region._is_empty() or statement(region)
            except SplitError as split:
                symbol, *values = split.args
                pending += (region._create_subregion(symbol, value) for value in reversed(values))
                continue
            except UndecidedError:
                is_proved = False
            if not is_proved:
                yield region
        yield from pending

    def are_equal(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Substitutions can complicate an exponent, so also compare the branches without them."""
        for side in (first, second):  # both must be defined here
            self.normalize_expression(side)
        try:
            return super().are_equal(first, second) or self._are_equal_at_root(first, second)
        except UndecidedError:
            if self._are_equal_at_root(first, second):
                return True
            raise

    def is_isolated_zero(
        self, functions: Iterable[sp.Expr], variables: Iterable[sp.Symbol]
    ) -> bool:
        """Whether one of `functions` is zero throughout, and a derivative of it nowhere."""
        for function, variable in itertools.product(functions, variables):
            with suppress(UndecidedError, SplitError):
                orders = range(_MAX_MULTIPLICITY + 1)
                signs = (self.decide_sign(function.diff(variable, order)) for order in orders)
                if function.has(variable) and next(signs) == 0 and any(signs):
                    return True
        return False

    def apply_substitutions(self, expr: sp.Expr) -> sp.Expr:
        """`expr` in the symbols that are free in this region."""
        while expr.has(*self.substitutions):
            expr = expr.xreplace(self.substitutions)
        return expr

    def decide_sign(self, expr: sp.Expr) -> int:
        if expr.is_Add and len(expr.args) == 2:
            exponents = (e for term in expr.args for e in self.normalize_expression(term).values())
            if not all(exponent.is_Integer for exponent in exponents):
                with suppress(UndecidedError):
                    return self._compare_powers(*expr.args)
        return super().decide_sign(expr)

    def decide_base_sign(self, base: sp.Expr) -> int:
        if sign := self._compare_coefficients(base) or find_definite_sign(base):
            return sign
        if base in self._undecided_bases:  # the methods below have led back to it
            raise UndecidedError
        self._undecided_bases.add(base)
        try:
            for decide in (self._solve_linear, self._compare_logarithms, self._split_integer):
                with suppress(UndecidedError):
                    return decide(base)
            raise UndecidedError
        finally:
            self._undecided_bases.remove(base)

    def _are_equal_at_root(self, first: sp.Expr, second: sp.Expr) -> bool:
        if self._root is self:
            return False
        with suppress(UndecidedError, SplitError):
            branches = [resolve_branches(side, self.decide_sign) for side in (first, second)]
            return Algebra.are_equal(Region(self._root.substitutions, (), True, self), *branches)
        return False

    def _is_empty(self) -> bool:
        """Whether a condition is false. Ignoring an undecided one only enlarges the region."""
        for condition in self._conditions:
            with suppress(UndecidedError):
                if not decide_condition(condition, self.decide_sign):
                    return True
        return False

    def _create_subregion(self, symbol: sp.Symbol, value: sp.Expr) -> Region:
        substitutions = {**self.substitutions, symbol: self.expand_placeholders(sp.S(value))}
        return Region(substitutions, self._conditions, self._root.is_trusted, self)

    def _raise_split(self, symbol: sp.Symbol, *values: sp.Expr | int) -> NoReturn:
        if len(self.substitutions) - len(self._root.substitutions) >= _MAX_SPLIT_DEPTH:
            raise UndecidedError
        raise SplitError(symbol, *values)

    def _compare_coefficients(self, base: sp.Expr) -> int:
        """The sign that every term has once numbers such as log 2 are collected, or else 0."""
        symbols = [s for s in base.free_symbols if not self.expand_placeholders(s).is_number]
        terms = base.as_coefficients_dict(*symbols) if symbols else {sp.S.One: base}
        if not (all(t.is_nonnegative for t in terms) and any(t.is_positive for t in terms)):
            return 0
        numbers = [*map(self.expand_placeholders, terms.values())]
        return int(all(c.is_positive for c in numbers)) - int(all(c.is_negative for c in numbers))

    def _solve_linear(self, base: sp.Expr) -> int:
        """Split at the root in a continuous symbol in which `base` is linear."""
        for symbol in self._list_symbols(base):
            if symbol.is_nonpositive:
                facts = {"positive": symbol.is_negative, "integer": symbol.is_integer}
                self._raise_split(symbol, -sp.Dummy(nonnegative=True, **facts))
        step, opaque = sp.Dummy(positive=True), self._find_opaque_symbols(base)
        symbols = [s for s in self._list_symbols(base) if not s.is_integer]
        candidates = []
        for symbol in symbols:
            slope, intercept = base.diff(symbol), base.xreplace({symbol: sp.S.Zero})
            if symbol not in opaque and not slope.has(symbol):
                needed = (slope, intercept) if symbol.is_nonnegative else (slope,)
                unknown_count = sum(len(self.bound_base_signs(part)) > 1 for part in needed)
                rank = (unknown_count, bool(symbol.is_nonnegative))
                candidates.append((rank, symbol, slope, intercept))
        for _, symbol, slope, intercept in sorted(candidates, key=lambda candidate: candidate[0]):
            if symbol.is_nonnegative and not symbol.is_positive:
                self._raise_split(symbol, step, 0)
            with suppress(UndecidedError):
                if (slope_sign := self.decide_sign(slope)) == 0:
                    return self.decide_sign(intercept)
                root = -intercept / slope
                if not symbol.is_positive:
                    self._raise_split(symbol, root + step, root - step, root)
                if self.decide_sign(intercept) != -slope_sign:
                    return slope_sign
                self._raise_split(symbol, root + step, root / (1 + step), root)
        for symbol in symbols:
            if not symbol.is_positive:
                self._raise_split(symbol, step, 0, *([] if symbol.is_nonnegative else [-step]))
        raise UndecidedError

    def _compare_logarithms(self, base: sp.Expr) -> int:
        """Use that a − b and log a − log b have the same sign, in either direction."""
        definitions = {value: key for key, value in self.placeholders.items()}
        terms = base.as_coefficients_dict()
        logs = {term: definitions.get(term, term) for term in terms if term != 1}
        is_linear = logs and all(isinstance(log, sp.log) for log in logs.values())
        if is_linear and max(map(abs, terms.values())) <= _MAX_ENUMERATED:
            powers = ((logs[t].args[0] if t in logs else sp.E) ** c for t, c in terms.items())
            return self.decide_sign(sp.Mul(*powers) - 1)
        if len(terms) == 2 and any(definitions.get(s, s).is_Pow for s in base.free_symbols):
            return self._compare_powers(*map(self.expand_placeholders, base.args))
        raise UndecidedError

    def _compare_powers(self, first: sp.Expr, second: sp.Expr) -> int:
        """The sign of the sum of two products, from the logarithm of their ratio."""
        if (sign := self.decide_sign(first)) * (other := self.decide_sign(second)) >= 0:
            return sign or other
        return sign * self.decide_sign(sp.log(-first / second, evaluate=False))

    def _split_integer(self, base: sp.Expr) -> NoReturn:
        """Separate the least value of an integer symbol, or all values up to a linear root."""
        for symbol in self._list_symbols(base):
            if not symbol.is_integer:
                continue
            offset = sp.Dummy(integer=True, nonnegative=True)
            if not symbol.is_nonnegative:
                self._raise_split(symbol, offset, -1 - offset)
            least, expanded = int(bool(symbol.is_positive)), self.expand_placeholders(base)
            root = -expanded.xreplace({symbol: sp.S.Zero}) / (slope := expanded.diff(symbol))
            last = max(least, math.floor(root)) if slope.is_number and root.is_comparable else least
            lower: list[sp.Expr | int] = [*range(least, min(last, _MAX_ENUMERATED) + 1)]
            if last > _MAX_ENUMERATED:  # a superset: all real numbers between the ends
                lower = [least, least + (last - least) / (1 + sp.Dummy(positive=True)), last]
            self._raise_split(symbol, last + 1 + offset, *lower)
        raise UndecidedError

    def _list_symbols(self, base: sp.Expr) -> list[sp.Symbol]:
        return sorted(self.expand_placeholders(base).free_symbols, key=sp.default_sort_key)

    def _find_opaque_symbols(self, base: sp.Expr) -> set[sp.Symbol]:
        """The symbols on which the placeholders in `base` depend."""
        placeholders = base.free_symbols & set(self.placeholders.values())
        return self.expand_placeholders(sp.Tuple(*placeholders)).free_symbols
