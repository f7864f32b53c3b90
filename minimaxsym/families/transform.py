"""Monotone transforms of the data: domain, direction and inverse."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.log_domain import LogValues, evaluate_in_log_domain
from minimaxsym.families.sampling import sample_interval
from minimaxsym.families.signs import (
    bound_degree,
    find_breakpoints,
    infer_sign,
    infer_sign_on_interval,
    refine_on_interval,
    use_real_roots,
)
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.symbols import x, y

# Increasing functions of one argument: the inverse and the range.
_INCREASING_FUNCTIONS = {
    sp.exp: (sp.log, (sp.S.Zero, sp.oo)),
    sp.log: (sp.exp, REAL_LINE),
    sp.sinh: (sp.asinh, REAL_LINE),
    sp.asinh: (sp.sinh, REAL_LINE),
    sp.atanh: (sp.tanh, REAL_LINE),
    sp.tanh: (sp.atanh, (sp.S.NegativeOne, sp.S.One)),
    sp.atan: (sp.tan, (-sp.pi / 2, sp.pi / 2)),
    sp.erf: (sp.erfinv, (sp.S.NegativeOne, sp.S.One)),
}


@dataclass(frozen=True)
class Transform:
    """A one-to-one map of the interval (lower, upper) of y onto the range of the model."""

    formula: sp.Expr  # in y, and real throughout the domain
    inverse: sp.Expr | None  # in x; None where it has no formula
    lower: sp.Expr
    upper: sp.Expr
    increasing: bool

    @property
    def is_identity(self) -> bool:
        return bool(self.formula == y)

    @cached_property
    def jacobian(self) -> sp.Expr:
        """|dx/dy|, in y."""
        slope = self.formula.diff(y).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        sign_powers = {p for p in slope.atoms(sp.Pow) if isinstance(p.base, sp.sign)}
        slope = slope.xreplace({power: power.base ** (power.exp % 2) for power in sign_powers})
        if slope.has(sp.Add) and bound_degree(slope) <= 12:
            slope = sp.factor(slope)
        return slope if self.increasing else -slope


class _NotInvertibleError(Exception):
    """The formula is not a composition of functions with known inverses."""


def read_transform(formula: sp.Expr, image: Interval) -> Transform:
    """Analyse a transform that must cover `image`, the values that the model can take."""
    if not formula.has(y):
        raise MinimaxError(f"the transform {formula} does not depend on y")
    try:
        inverse, (lower, upper), increasing = _TransformInverter(formula, image).invert_formula()
    except _NotInvertibleError:
        inverse, ((lower, upper), increasing) = None, _analyze_numerically(formula, image)
    real = refine_on_interval(use_real_roots(formula), y, lower, upper)
    return Transform(real, inverse, lower, upper, increasing)


def _build_monotonicity_error(formula: sp.Expr) -> MinimaxError:
    return MinimaxError(
        f"the transform {formula} is not monotone, so it does not determine y; "
        "use a one-to-one transform"
    )


def _build_range_error(formula: sp.Expr, image: Interval) -> MinimaxError:
    return MinimaxError(
        f"the transform {formula} would lose mass: the group spreads the model over "
        f"({image[0]}, {image[1]}), and part of that is outside the transform's range; "
        "use a transform with that whole range, or another group"
    )


class _TransformInverter:
    """Inverts a formula from its outermost operation inwards, tracking the range of values."""

    def __init__(self, formula: sp.Expr, image: Interval) -> None:
        self.formula, self.image = formula, image
        self.inverse, self.ends, self.increasing = x, image, True

    def invert_formula(self) -> tuple[sp.Expr, Interval, bool]:
        expr = self.formula
        while expr != y:
            expr = self.invert_outer_operation(_isolate_variable(expr))
        inverse = refine_on_interval(self.inverse, x, *self.image)
        if self.formula.count(y) > 1:  # partial fractions would cancel near an end
            inverse = sp.together(inverse)
        return inverse, self.ends, self.increasing

    def apply_inverse(
        self, inverse: sp.Expr, increasing: bool, ends: list[sp.Expr] | None = None
    ) -> None:
        """Apply one operation's inverse, written in x."""
        ends = ends or [inverse.xreplace({x: end}) for end in self.ends]
        self.inverse = inverse.xreplace({x: self.inverse})
        self.ends = (ends[0], ends[1]) if increasing else (ends[1], ends[0])
        self.increasing ^= not increasing

    def require_range(self, lower: sp.Expr, upper: sp.Expr) -> None:
        for outer, inner, side in ((lower, self.ends[0], 1), (upper, self.ends[1], -1)):
            if outer != inner and infer_sign(side * (inner - outer)) != 1:
                raise _build_range_error(self.formula, self.image)

    def infer_direction(self, factor: sp.Expr) -> bool:
        if not infer_sign(factor):
            raise MinimaxError(
                f"the direction of the transform {self.formula} depends on the sign of {factor}"
            )
        return bool(factor.is_positive)

    def invert_outer_operation(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Add or expr.is_Mul:
            constant, rest = expr.as_independent(y)
            if expr.is_Add:
                self.apply_inverse(x - constant, True)
            else:
                self.apply_inverse(x / constant, self.infer_direction(constant))
            return rest
        if expr.is_Pow and expr.exp.has(y):
            return sp.exp(expr.exp * sp.log(expr.base), evaluate=False)
        if expr.is_Pow:
            self.invert_power(expr.exp, expr.base == y and self.image != REAL_LINE)
            return expr.base
        if isinstance(expr, sp.Abs | sp.cosh | sp.sin | sp.cos | sp.tan):
            raise _build_monotonicity_error(self.formula)
        if expr.func not in _INCREASING_FUNCTIONS:
            raise _NotInvertibleError
        inverse, values = _INCREASING_FUNCTIONS[expr.func]
        self.require_range(*values)
        limits = {values[0]: -sp.oo, values[1]: sp.oo} if values != REAL_LINE else {}
        self.apply_inverse(inverse(x), True, [limits.get(end, inverse(end)) for end in self.ends])
        return expr.args[0]

    def invert_power(self, exponent: sp.Expr, base_is_positive: bool) -> None:
        """With `base_is_positive`, an even power is restricted to positive bases."""
        is_increasing = self.infer_direction(exponent)
        odd_root = exponent.is_Rational and exponent.q % 2 == 1
        lower, upper = self.ends
        spans_zero = not (lower.is_extended_nonnegative or upper.is_extended_nonpositive)
        odd_root &= not (base_is_positive and odd_root and exponent.p % 2 == 0)
        if odd_root and (exponent.p % 2 == 0 or (spans_zero and not is_increasing)):
            raise _build_monotonicity_error(self.formula)
        if not odd_root:
            self.require_range(sp.S.Zero, sp.oo)

        def map_end(end: sp.Expr, inward: int) -> sp.Expr:
            side = inward if end == 0 else sp.sign(end)
            if end == 0 or end.is_infinite:
                return sp.S.Zero if (end == 0) == is_increasing else side * sp.oo
            return side * abs(end) ** (1 / exponent)

        inverse = use_real_roots(x ** (1 / exponent)) if odd_root else x ** (1 / exponent)
        self.apply_inverse(inverse, is_increasing, [map_end(lower, 1), map_end(upper, -1)])


def _isolate_variable(expr: sp.Expr) -> sp.Expr:
    """The same function, with y in just one argument of its outermost operation."""
    if sum(argument.has(y) for argument in expr.args) == 1:
        return expr
    if expr.is_rational_function(y) and bound_degree(expr) <= 4:
        rewritten = sp.apart(expr, y)
    elif expr.is_Add and len(logs := [term for term in expr.args if term.has(y)]) == 2:
        # A difference of two logarithms of linear forms, as in the logit, has one domain.
        (a, first), (b, second) = (term.as_independent(y, as_Add=False) for term in logs)
        if not (a == -b and first.func == second.func == sp.log):
            raise _NotInvertibleError
        if not (first.args[0].diff(y) * second.args[0].diff(y)).is_negative:
            raise _NotInvertibleError
        rewritten = expr - sum(logs) + a * sp.log(first.args[0] / second.args[0])
    else:
        raise _NotInvertibleError
    if rewritten != y and sum(argument.has(y) for argument in rewritten.args) != 1:
        raise _NotInvertibleError
    return rewritten


def _analyze_numerically(formula: sp.Expr, image: Interval) -> tuple[Interval, bool]:
    """The domain and direction of a transform that has no inverse formula."""
    real = use_real_roots(formula)
    if real.free_symbols != {y}:
        raise MinimaxError(
            f"cannot tell whether the transform {formula} is monotone for all values of its "
            "constants; put numbers in their place"
        )
    edges = [-sp.oo, *sorted(find_breakpoints(real, y) | {sp.S.Zero}), sp.oo]
    pieces, values = [], []
    for piece in itertools.pairwise(edges):
        points = LogValues.from_floats(sample_interval(*map(float, piece)))
        sign, logs, _ = evaluate_in_log_domain(real, y, points)
        is_in_image = np.where(sign > 0, image[1] != 0, (sign < 0) & (image[0] != 0))
        is_in_image &= ~np.isnan(logs)
        if is_in_image.any():
            pieces.append(piece)
            values.append((sign * np.logaddexp(0, np.where(is_in_image, logs, 0)))[is_in_image])
    if not values:
        raise _build_range_error(formula, image)
    ordered_values = np.clip(np.concatenate(values), -1e300, 1e300)
    direction = 1 if ordered_values[-1] > ordered_values[0] else -1
    if np.any(direction * np.diff(ordered_values) < -1e-9):
        raise _build_monotonicity_error(formula)
    slopes = {piece: refine_on_interval(real, y, *piece).diff(y) for piece in pieces}
    if any(infer_sign_on_interval(slopes[piece], y, *piece) != direction for piece in pieces):
        raise MinimaxError(f"cannot prove that the transform {formula} is monotone; simplify it")
    lower, upper = pieces[0][0], pieces[-1][1]
    limits = (sp.limit(real, y, lower, "+"), sp.limit(real, y, upper, "-"))[::direction]
    if limits != image:
        raise _build_range_error(formula, image)
    return (lower, upper), direction == 1
