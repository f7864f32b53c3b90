"""Strictly monotone maps of an interval, and their limits at its ends."""

import sympy as sp

from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.domain import Case, Domain
from minimaxsym.checker.formulas import Interval
from minimaxsym.checker.nodes import Branch, build_node
from minimaxsym.checker.schema import RejectedError

_CONTINUOUS = (sp.exp, sp.log, sp.sinh, sp.cosh, sp.tanh, sp.asinh, sp.atan, sp.erf, sp.erfc)


class MonotoneMap:
    """A formula that is proved continuous and strictly monotone in `variable` on `interval`."""

    def __init__(
        self, formula: sp.Expr, variable: sp.Symbol, interval: Interval, domain: Domain
    ) -> None:
        self.formula, self.variable = formula, variable
        self._subject = f"{formula!s:.60} is continuous and strictly monotone"
        lower, upper = interval
        pieces = [interval]
        if formula.has(Branch) and domain.decide_sign(lower) < 0 < domain.decide_sign(upper):
            pieces = [(lower, sp.S.Zero), (sp.S.Zero, upper)]
        parts = [domain.restrict_variable(variable, piece) for piece in pieces]
        branches = [part.find_invariant(self._analyze, self._subject) for part in parts]
        below, above = branches[0], branches[-1]
        self._forms, self.direction = (below[0], above[0]), below[1]
        self.jacobian = self.direction * below[0].diff(variable)
        if len(pieces) == 2:
            domain.require_statement(self._is_continuous_at_zero, self._subject)
            right = self.direction * above[0].diff(variable)
            self.jacobian = Branch(variable, self.jacobian, right, right)
        if above[1] != self.direction:
            raise RejectedError(f"it does not follow that {self._subject}")

    def map_interval(self, interval: Interval, case: Case) -> Interval:
        """The image of the whole interval or, if the formula has no cases, of a part of it."""
        lower, upper = (
            _Limit(self.variable, case.resolve_branches(end), side, case).compute_value(form)
            for end, side, form in zip(interval, (1, -1), self._forms, strict=True)
        )
        return (lower, upper) if self.direction > 0 else (upper, lower)

    def _analyze(self, case: Case) -> tuple[sp.Expr, int]:
        """The active branch, and the sign of the lowest derivative of odd order that has one."""
        derivative = form = case.resolve_branches(self.formula)
        case.require_defined(form)  # an elementary function is then continuous
        for order in range(1, 10):
            derivative = derivative.diff(self.variable)
            if sign := case.decide_sign(derivative):
                if order % 2:
                    return form, sign
                break
        raise RejectedError(f"it does not follow that {self._subject}")

    def _is_continuous_at_zero(self, case: Case) -> bool:
        left, right = (
            _Limit(self.variable, sp.S.Zero, side, case).compute_value(form)
            for side, form in zip((-1, 1), self._forms, strict=True)
        )
        return not left.is_infinite and case.are_equal(left, right)


class _Limit:
    """Limits as `variable` tends to `point` from above (`side` 1) or from below (`side` −1).

    Only the limit laws are used: an indeterminate form raises UndecidedError.
    """

    def __init__(self, variable: sp.Symbol, point: sp.Expr, side: int, case: Case) -> None:
        self.variable, self.point, self.side, self.case = variable, point, side, case

    def compute_value(self, expr: sp.Expr) -> sp.Expr:
        """The limit: 0, ±∞, or an expression that is not zero."""
        value = self._apply_limit_law(expr)
        if value.has(sp.nan, sp.zoo):
            raise UndecidedError
        return value

    def _apply_limit_law(self, expr: sp.Expr) -> sp.Expr:
        if expr == self.variable or not expr.has(self.variable):
            return self.point if expr == self.variable else expr
        if expr.is_Pow and expr.exp.has(self.variable):
            return self.compute_value(sp.exp(expr.exp * sp.log(expr.base), evaluate=False))
        limits = [*map(self.compute_value, expr.args)]
        infinite = [value for value in limits if value in (sp.oo, -sp.oo)]
        if expr.is_Add and infinite:
            return sp.Add(*infinite)
        if expr.is_Mul and infinite:
            return sp.Mul(*map(self.case.decide_sign, limits), sp.oo)
        is_singular = expr.is_Pow or isinstance(expr, sp.log)
        if is_singular and (infinite or self.case.decide_sign(limits[0]) == 0):
            return self._take_singular_limit(expr, bool(infinite))
        if not isinstance(expr, (sp.Add, sp.Mul, sp.Pow, *_CONTINUOUS)):
            raise UndecidedError
        return build_node(expr.func, *limits)

    def _take_singular_limit(self, expr: sp.Expr, is_infinite: bool) -> sp.Expr:
        """Of a logarithm or a power whose argument tends to ±∞ or to 0."""
        if isinstance(expr, sp.log):
            return sp.oo if is_infinite else -sp.oo
        if not (exponent_sign := self.case.decide_sign(expr.exp)):
            return sp.S.One
        if is_infinite != (exponent_sign > 0):
            return sp.S.Zero
        if not expr.exp.is_integer or expr.exp.is_even:  # the power is defined, and so positive
            return sp.oo
        sign = self.case.decide_sign(
            self.compute_value(
                expr.base if is_infinite else self.side * expr.base.diff(self.variable)
            )
        )
        return sign * sp.oo if sign > 0 or expr.exp.is_odd else sp.nan
