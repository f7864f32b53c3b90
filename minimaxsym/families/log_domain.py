"""Evaluate a formula on arrays in the log domain, with a running bound on the rounding error."""

import math
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
lazy from scipy.special import erfcx

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.adaptive_precision import AdaptiveFunction
from minimaxsym.numerics.arrays import Array

_EPSILON = 2.0**-53
_HYPERBOLIC_FUNCTIONS = (sp.cosh, sp.sinh, sp.sech, sp.csch)


class LogValues(NamedTuple):
    """Numbers sign * exp(log_magnitude ± error).

    Where rounding hides the sign, it is 0 and the rest is an upper bound. It is NaN where the
    number is not real.
    """

    sign: Array
    log_magnitude: Array
    error: Array

    @classmethod
    def from_floats(cls, values: Array, absolute_error: Array | float = 0.0) -> LogValues:
        with np.errstate(all="ignore"):
            magnitude = np.abs(values)
            is_hidden = absolute_error > magnitude / 2
            logs = np.log(np.where(is_hidden, 3 * absolute_error, magnitude))
            error = np.where(is_hidden | (magnitude == 0), 0, 2 * absolute_error / magnitude)
            sign = np.where(values == 0, 1, np.sign(values))
            return _add_rounding(np.where(is_hidden, 0, sign), logs, error)

    @classmethod
    def from_logs(cls, logs: Array) -> LogValues:
        return cls(np.ones_like(logs), logs, np.zeros_like(logs))

    def assign_entries(self, indices: Array, values: Iterable[ArrayLike]) -> None:
        for part, replacement in zip(self, values, strict=True):
            part[indices] = replacement

    def to_floats(self) -> tuple[Array, Array, Array]:
        """The values, and the two ends of their error intervals."""
        outer, inner = (np.exp(self.log_magnitude + step) for step in (self.error, -self.error))
        is_hidden = self.sign == 0
        return (
            np.where(is_hidden, 0, self.sign * np.exp(self.log_magnitude)),
            np.where(is_hidden, outer, self.sign * outer),
            np.where(is_hidden, -outer, self.sign * inner),
        )


def evaluate_in_log_domain(expr: sp.Expr, variable: sp.Symbol, points: LogValues) -> LogValues:
    """The values of `expr` where `variable` takes the values `points`."""
    with np.errstate(all="ignore"):
        values = _evaluate_node(expr, {variable: points})
    return LogValues(*(np.full(points.log_magnitude.shape, part, float) for part in values))


def _add_rounding(sign: Array, logs: Array, error: Array) -> LogValues:
    return LogValues(sign, logs, np.where(np.isinf(logs), 0, error + _EPSILON * (1 + np.abs(logs))))


def _evaluate_node(expr: sp.Expr, known: dict[sp.Expr, LogValues]) -> LogValues:
    if expr in known:
        return known[expr]
    if expr.is_Dummy:  # an unknown in [-1, 1]
        return LogValues(*np.zeros(3))
    if expr.is_number:
        return _evaluate_constant(expr)
    if isinstance(expr, _HYPERBOLIC_FUNCTIONS):
        return _evaluate_node(expr.rewrite(sp.exp, deep=False), known)
    if isinstance(expr, sp.Piecewise):
        return _evaluate_piecewise(expr, known)
    known[expr] = _apply_operation(expr, [_evaluate_node(part, known) for part in expr.args])
    return known[expr]


def _apply_operation(expr: sp.Expr, operands: list[LogValues]) -> LogValues:
    if expr.is_Add:
        return reduce(_add_values, operands)
    if expr.is_Mul:
        return reduce(_multiply_values, operands)
    sign, logs, error = operands[0]
    if expr.is_Pow and expr.exp.is_Rational:
        exponent = float(expr.exp)
        power_sign = np.where(sign == 0, 0, np.power(sign, exponent))
        error = np.where((sign == 0) & (exponent < 0), np.nan, abs(exponent) * error)
        return _add_rounding(power_sign, exponent * logs + 0 * error, error)
    if expr.is_Pow:
        return _exponentiate(_multiply_values(operands[1], _take_log(operands[0])))
    if isinstance(expr, sp.exp):
        return _exponentiate(operands[0])
    if isinstance(expr, sp.log):
        return _take_log(operands[0])
    if isinstance(expr, sp.Abs):
        return LogValues(np.abs(sign), logs, error)
    values = _apply_function(_compile_function(expr.func, len(operands)), operands)
    if isinstance(expr, sp.erfc):  # scaled, it does not underflow
        gaussian = _exponentiate(_add_rounding(-np.abs(sign), 2 * logs, 2 * error))
        scaled = _multiply_values(_apply_function(erfcx, operands), gaussian)
        return _select_values(sign > 0, scaled, values)
    return values


def _select_values(mask: Array, if_true: LogValues, if_false: LogValues) -> LogValues:
    return LogValues(*(np.where(mask, a, b) for a, b in zip(if_true, if_false, strict=True)))


def _apply_function(function: Callable[..., Array], operands: list[LogValues]) -> LogValues:
    intervals = zip(*(operand.to_floats() for operand in operands), strict=True)
    values, *ends = (np.asarray(function(*np.broadcast_arrays(*a)), float) for a in intervals)
    spread = np.maximum(*(np.abs(end - values) for end in ends))
    return LogValues.from_floats(
        np.where(np.isinf(values), np.nan, values), spread + 2 * _EPSILON * np.abs(values) + 1e-320
    )


@lru_cache(maxsize=1024)
def _evaluate_constant(constant: sp.Expr) -> LogValues:
    try:
        sign, log_magnitude = AdaptiveFunction(constant, sp.Dummy()).evaluate_log(0.0)
    except ArithmeticError:
        sign = log_magnitude = np.nan
    return _add_rounding(np.array(sign), np.array(log_magnitude), np.array(-_EPSILON))


def _multiply_values(first: LogValues, second: LogValues) -> LogValues:
    logs = first.log_magnitude + second.log_magnitude
    return _add_rounding(first.sign * second.sign, logs, first.error + second.error)


def _add_values(first: LogValues, second: LogValues) -> LogValues:
    first_leads = first.log_magnitude >= second.log_magnitude
    sign, leading_error = (np.where(first_leads, first[k], second[k]) for k in (0, 2))
    logs = np.maximum(first.log_magnitude, second.log_magnitude)
    agreement = first.sign * second.sign
    # The sum is the leading term times 1 ± exp(log_ratio).
    log_ratio = -np.abs(first.log_magnitude - second.log_magnitude)
    log_ratio = np.where(np.isinf(logs), -np.inf, log_ratio)
    error = first.error + second.error
    correction = np.log1p(agreement * np.exp(log_ratio))
    worst_ratio = np.exp(log_ratio + error)
    worst = np.log1p(np.where(agreement > 0, worst_ratio, -worst_ratio))
    deviation = np.abs(worst - correction) + _EPSILON * np.exp(-correction)
    deviation = np.where(agreement > 0, np.minimum(deviation, error + _EPSILON), deviation)
    is_hidden = (sign == 0) | ((agreement <= 0) & ~(deviation < 0.5))
    residual = np.where(agreement == 0, 2, 1 - np.exp(log_ratio) + 4 * (error + _EPSILON))
    return _add_rounding(
        np.where(is_hidden, 0, sign) + 0 * agreement,
        logs + np.where(is_hidden, error + np.log(residual), correction),
        np.where(is_hidden, 0, leading_error + deviation),
    )


def _exponentiate(exponent: LogValues) -> LogValues:
    values, outer, _ = exponent.to_floats()
    error = np.abs(outer - values) + _EPSILON * np.abs(values)
    return _add_rounding(1 + 0 * exponent.sign, np.where(np.isnan(outer), np.nan, values), error)


def _take_log(argument: LogValues) -> LogValues:
    logs = np.where(argument.sign > 0, argument.log_magnitude, np.nan)
    return LogValues.from_floats(logs, argument.error)


def _evaluate_piecewise(expr: sp.Piecewise, known: dict[sp.Expr, LogValues]) -> LogValues:
    relations = {r: _evaluate_node(r.lhs - r.rhs, known).sign for r in expr.atoms(sp.Rel)}

    def evaluate_condition(condition: sp.Basic) -> Array:
        if condition.is_Relational:
            sign = relations[condition]
            return np.where(sign > 0, bool(condition.func(1, 0)), bool(condition.func(-1, 0)))
        if isinstance(condition, sp.And | sp.Or):
            combine = np.logical_and if isinstance(condition, sp.And) else np.logical_or
            return reduce(combine, map(evaluate_condition, condition.args))
        if condition.is_Atom:
            return np.array(bool(condition))
        return evaluate_condition(condition.to_nnf())

    result = LogValues.from_floats(np.array(0.0))
    for value, condition in reversed(expr.args):
        result = _select_values(evaluate_condition(condition), _evaluate_node(value, known), result)
    is_decided = np.abs(math.prod(relations.values())) == 1
    return result._replace(log_magnitude=np.where(is_decided, result.log_magnitude, np.nan))


@cache
def _compile_function(function: type, argument_count: int) -> Callable[..., Array]:
    arguments = sp.symbols(f"argument:{argument_count}", real=True)
    is_elementary = function.__module__.startswith("sympy.functions.elementary")
    module = "numpy" if is_elementary else "scipy"  # SciPy is slow to import
    try:
        compiled = sp.lambdify(arguments, function(*arguments), module)
        np.asarray(compiled(*np.full((argument_count, 2), 0.5)), float)
    except NameError, NotImplementedError, TypeError:
        raise MinimaxError(f"the function {function.__name__} is not supported") from None
    return compiled
