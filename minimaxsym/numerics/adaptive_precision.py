"""Evaluate a formula to full float accuracy, however many digits its terms cancel.

Ball arithmetic bounds the rounding error, and the working precision rises until the bound is small.
No precision resolves an exponentially small difference such as tanh(z + 1) - tanh(z - 1) at
z = 1e9, so such a formula is first expanded in its small terms, and the large ones cancel exactly.
"""

import math
from typing import NamedTuple

import mpmath
import sympy as sp

from minimaxsym.numerics.precision import ExpressionEvaluator, Multiprecision, private_context

_MAX_EXPANSIONS, _MAX_SMALL_TERMS, _MAX_OPERATIONS = 6, 6, 3000
_TAYLOR_ORDER = 3
_REMAINDER_FACTORS = sp.symbols("remainder:64", cls=sp.Dummy, real=True)
# mpmath never overflows, so exp(exp(1e9)) would not return. Larger arguments count as infinite.
_OVERFLOW_BITS = 1030
_SLOWLY_GROWING = {"Pow", "log", "Abs", "sign", "Max", "Min", "atan", "atan2", "asinh"}
# Identities for all x, whose last term is small when x is large and has the sign s.
_ASYMPTOTIC_FORMS = {
    sp.tanh: lambda x, s: s - 2 * s / (1 + sp.exp(2 * s * x)),
    sp.erf: lambda x, s: s - s * sp.erfc(s * x, evaluate=False),
    sp.erfc: lambda x, s: 1 - s + s * sp.erfc(s * x, evaluate=False),
    sp.cosh: lambda x, _: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.sinh: lambda x, _: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.atan: lambda x, s: s * sp.pi / 2 - s * sp.atan2(1, s * x),
}


class NotRealError(ArithmeticError):
    """The formula has a subexpression that is certainly not real at the point."""


class PrecisionError(ArithmeticError):
    """The working precision does not determine the value."""


class Ball(NamedTuple):
    """The interval midpoint ± radius."""

    midpoint: Multiprecision
    radius: Multiprecision

    @property
    def contains_zero(self) -> bool:
        return bool(self.radius and self.radius >= abs(self.midpoint))


class BallEvaluator(ExpressionEvaluator):
    """Evaluates to balls. A dummy symbol without a value is any number in [-1, 1]."""

    def evaluate_node(self, expr: sp.Basic) -> Ball | bool:
        context = self.context
        if expr.is_Dummy or expr.is_Integer:
            return Ball(context.convert(0 if expr.is_Dummy else expr.p), int(expr.is_Dummy))
        if expr.is_Add:
            midpoints, radii = zip(*map(self, expr.args), strict=True)
            rounding = context.eps * context.fsum(midpoints, absolute=True)
            return self._make_ball(context.fsum(midpoints), context.fsum(radii) + rounding)
        if expr.is_Mul:
            product, radius = self(expr.args[0])
            for factor, error in map(self, expr.args[1:]):
                radius = radius * (abs(factor) + error) + abs(product) * error
                product *= factor
            return self._make_ball(product, radius)
        if expr.is_Relational:
            difference = self(expr.lhs - expr.rhs)
            if difference.contains_zero:
                raise PrecisionError
            return bool(super().apply_function(type(expr).__name__, difference.midpoint, 0))
        value = super().evaluate_node(expr)
        return value if isinstance(value, Ball | bool) else self._make_ball(value, 0)

    def apply_function(self, name: str, *arguments: Multiprecision) -> Ball | bool:
        if name == "Not":
            return not arguments[0]
        if name in ("Pow", "log") and arguments[0].contains_zero:
            if name == "log" or arguments[1].midpoint <= 0:
                raise PrecisionError
            return Ball(self.context.zero, (2 * arguments[0].radius) ** arguments[1].midpoint)
        midpoints = [ball.midpoint for ball in arguments]
        value, radius = self._apply_with_overflow(name, midpoints), 0
        for index, (midpoint, error) in enumerate(arguments):
            is_linear = error * 2**20 < min(1, abs(midpoint))
            for step in () if not error else (error,) if is_linear else (error, -error):
                perturbed = [*midpoints[:index], midpoint + step, *midpoints[index + 1 :]]
                radius += abs(self._apply_with_overflow(name, perturbed) - value)
        return self._make_ball(value, radius)

    def _apply_with_overflow(self, name: str, arguments: list[Multiprecision]) -> Multiprecision:
        context, last = self.context, arguments[-1]
        if any(map(context.isnan, arguments)):
            return context.nan
        if (name == "Pow" or name not in _SLOWLY_GROWING) and context.mag(last) > _OVERFLOW_BITS:
            arguments = [*arguments[:-1], last * context.inf]
        elif name == "exp" and context.prec < context.mag(last):
            # No digit of the mantissa is significant, and mpmath would be slow to compute them.
            return context.ldexp(1, int(last / context.ln2))
        try:
            return super().apply_function(name, *arguments)
        except ArithmeticError, ValueError, TypeError, mpmath.libmp.NoConvergence:
            return context.nan

    def _make_ball(self, value: Multiprecision, radius: Multiprecision) -> Ball:
        """The ball with the rounding of `value` added; an overflow has no radius."""
        context = self.context
        if not context.isfinite(value):
            return Ball(context.nan if value.imag else value.real, 0)
        if value.imag:
            raise NotRealError if abs(value.imag) > radius else PrecisionError
        radius = 0 if context.isnan(radius) and not value else radius
        return Ball(value.real, radius + 4 * context.eps * abs(value))


class AdaptiveFunction:
    """A formula in one positive variable, evaluated at whatever precision each point needs."""

    def __init__(self, expr: sp.Expr, variable: sp.Symbol) -> None:
        self.expr, self.variable = expr, variable
        self.expansions: tuple[sp.Expr, ...] = ()  # newest first; their dummies lie in [-1, 1]

    def evaluate_log(self, log_argument: float) -> tuple[float, float]:
        """The sign and log magnitude at exp(log_argument); the latter is NaN after an overflow.

        Raises `NotRealError`, or `PrecisionError` if no affordable precision is enough.
        """
        with private_context() as context:
            for attempt, context.prec in enumerate(_list_precisions(log_argument)):
                argument = Ball(context.exp(log_argument), 0)
                evaluator = BallEvaluator(context, {self.variable: argument})
                value = _find_accurate_value(evaluator, (*self.expansions, self.expr))
                if value is None and attempt == 1:
                    value = _find_accurate_value(evaluator, self._add_expansion(evaluator))
                if value is not None:
                    context.prec = 96
                    return -1.0 if value < 0 else 1.0, float(context.log(abs(value)))
        raise PrecisionError

    def _add_expansion(self, evaluator: BallEvaluator) -> tuple[sp.Expr, ...]:
        """The expansion that suits the evaluator's point, if there is a new one."""
        if len(self.expansions) >= _MAX_EXPANSIONS:
            return ()
        try:
            expansion = _expand_small_terms(self.expr, evaluator)
        except PrecisionError:
            return ()
        if expansion in (self.expr, *self.expansions):
            return ()
        self.expansions = (expansion, *self.expansions)
        return (expansion,)


def _list_precisions(log_argument: float) -> list[int]:
    """The precisions to try, in bits. Powers of the argument cancel in proportion to its log."""
    if abs(log_argument) > 750:  # beyond the floats' range, that proportion is unaffordable
        return [128, 512]
    return [(96 + 3 * int(abs(log_argument))) * factor for factor in (1, 4, 16)]


def _find_accurate_value(
    evaluator: BallEvaluator, forms: tuple[sp.Expr, ...]
) -> Multiprecision | None:
    """The value of the first of the equivalent `forms` that is accurate to a float's last bit."""
    for form in forms:
        try:
            midpoint, radius = evaluator(form)
        except PrecisionError:
            continue
        if not radius or radius * 2**56 <= abs(midpoint):
            return midpoint
    return None


def _expand_small_terms(expr: sp.Expr, evaluator: BallEvaluator) -> sp.Expr:
    """`expr` with each function as a Taylor polynomial in the exponentially small terms of its
    argument, as judged at the evaluator's point, plus a bound on the remainder."""
    context, remainder_factors = evaluator.context, iter(_REMAINDER_FACTORS)

    def measure_bits(term: sp.Expr) -> float:
        midpoint, radius = evaluator(term)
        magnitude = abs(midpoint) + radius
        return math.inf if context.isnan(magnitude) else context.mag(magnitude)

    def expand_node(node: sp.Expr) -> sp.Expr:
        if node.is_Atom or node.is_number:
            return node
        if node.is_Add or node.is_Mul:
            factors = [expand_node(part) for part in node.args]
            if node.is_Mul and math.prod(len(sp.Add.make_args(f)) for f in factors) > 500:
                raise PrecisionError
            return sp.expand_mul(node.func(*factors), deep=False)
        if node.is_Pow and not node.exp.is_number:
            return expand_function(sp.exp, expand_node(node.exp * sp.log(node.base)))
        if not (node.is_Pow or (node.is_Function and len(node.args) == 1)):
            return node
        argument = expand_node(node.args[0])
        if node.func in _ASYMPTOTIC_FORMS and measure_bits(argument) > 3:
            sign = 1 if evaluator(argument).midpoint > 0 else -1
            if node.func != sp.erfc or sign < 0:
                return expand_node(_ASYMPTOTIC_FORMS[node.func](argument, sign))
        return expand_function(node.func, argument, *node.args[1:])

    def expand_function(function: type, argument: sp.Expr, *exponent: sp.Expr) -> sp.Expr:
        bits = {term: measure_bits(term) for term in sp.Add.make_args(argument)}
        scale = max(bits, key=bits.__getitem__) if function in (sp.Pow, sp.log) else sp.S.One
        threshold = measure_bits(scale) - 64
        small_terms = [t for t in bits if bits[t] < threshold and (t / scale).has(sp.exp, sp.erfc)]
        if not 0 < len(small_terms) <= _MAX_SMALL_TERMS or function in (sp.Abs, sp.sign):
            value = function(argument, *exponent, evaluate=function != sp.erfc)
            return value.expand(deep=False, multinomial=False)
        # Placeholders keep SymPy from expanding inside the small terms, which can be long.
        placeholders = {sp.Dummy(): term for term in small_terms}
        small, step = sp.Add(*small_terms), sp.Dummy(real=True)
        generic, orders = function(step, *exponent), range(_TAYLOR_ORDER + 3)
        series = [
            generic.diff(step, k).subs(step, argument - small) / sp.factorial(k) for k in orders
        ]
        polynomial = sp.expand(sum(series[k] * sum(placeholders) ** k for k in orders[:-2]))
        polynomial, factor = polynomial.xreplace(placeholders), next(remainder_factors, None)
        if factor is None or polynomial.count_ops() > _MAX_OPERATIONS:
            raise PrecisionError
        remainder = (
            2 * factor * sum(sp.Abs(series[k] * small**k, evaluate=False) for k in orders[-2:])
        )
        # Where `small` is not small, this divisor's ball holds zero, so the expansion is not used.
        return polynomial + remainder / (1 + 100 * factor * small / scale)

    return expand_node(expr)
