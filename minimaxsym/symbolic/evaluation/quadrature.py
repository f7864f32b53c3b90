"""Evaluate nested integrals in floats and logarithms, with breakpoints read from the formula."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.special import hyp1f1, log_ndtr

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import ExpressionEvaluator, private_context
from minimaxsym.numerics.quadrature import build_intervals, integrate_rows

type Bindings = dict[sp.Expr, Array]
type SignedLog = tuple[Array, Array]  # the sign, and the logarithm of the magnitude

_MAX_SMOOTH_BREAKPOINTS = 8
_MAX_ARGUMENT = 1e100  # of a special function that mpmath evaluates
_LOG_MARGIN = 4.0
_MAX_ROWS = 500  # of an inner integral in one call, which bounds the memory


class _OuterNodes(NamedTuple):
    """The nodes of an outer integral. Inner ones need little accuracy where they add little."""

    log_weights: Array
    log_peak: float  # of the weighted integrand at earlier nodes

    def get_log_scales(self, rows: slice, logs: Array) -> Array:
        weights = self.log_weights.ravel()[rows]
        return np.maximum(logs, max(self.log_peak, np.max(logs + weights)) - weights - _LOG_MARGIN)


@lru_cache(256)
def compute_log_integral(integral: sp.Integral) -> tuple[float, float]:
    """The sign and the log magnitude of an integral that has no free symbols."""
    with np.errstate(all="ignore"):
        sign, log_magnitude = _evaluate_log(integral, {})
    return float(sign), float(log_magnitude)


def _evaluate_floats(expr: sp.Basic, values: Bindings) -> Array:
    if expr in values:
        return values[expr]
    if expr.is_Atom:
        return np.array(bool(expr) if expr.is_Boolean else float(expr))
    if isinstance(expr, sp.Integral | sp.Piecewise):
        sign, logs = _evaluate_log(expr, values)
        return sign * np.exp(logs)
    if isinstance(expr, sp.log):
        sign, logs = _evaluate_log(expr.args[0], values)
        return np.where(sign < 0, np.nan, logs)
    if isinstance(expr, sp.hyper):  # the confluent one, of a truncated gamma kernel
        return hyp1f1(*(_evaluate_floats(a, values) for a in (*expr.ap, *expr.bq, expr.argument)))
    operands = [_evaluate_floats(operand, values) for operand in expr.args]
    operations = {sp.Add: np.add, sp.Mul: np.multiply, sp.Min: np.minimum, sp.Max: np.maximum}
    operations |= {sp.Pow: np.power, sp.And: np.logical_and, sp.Or: np.logical_or}
    if isinstance(expr, sp.Heaviside):
        return np.heaviside(*operands)
    if expr.func in operations:
        return reduce(operations[expr.func], operands)
    return _compile_function(expr.func, len(operands))(*operands)


def _evaluate_log(expr: sp.Expr, values: Bindings) -> SignedLog:
    if isinstance(expr, sp.Integral):
        return _integrate(expr.function, expr.limits, values)
    if isinstance(expr, sp.exp):
        return np.ones(()), _evaluate_floats(expr.exp, values)
    if expr.is_Add and (reflected := _reflect_error_function(expr)):
        return _evaluate_log(reflected, values)
    if isinstance(expr, sp.erfc):
        point = _evaluate_floats(expr.args[0], values)
        return np.ones(()), np.log(2) + log_ndtr(-np.sqrt(2) * point)
    if isinstance(expr, sp.Piecewise):
        return _evaluate_cases(expr, values)
    if expr.is_Pow:
        (sign, logs), power = _evaluate_log(expr.base, values), _evaluate_floats(expr.exp, values)
        return np.where(sign < 0, np.power(-1.0, power), 1), logs * power
    if expr.is_Mul:
        sign, logs, is_zero = np.ones(()), np.zeros(()), np.zeros((), bool)
        for factor_sign, factor_logs in (_evaluate_log(factor, values) for factor in expr.args):
            # A step function is zero where the factors beside it are not defined.
            sign, logs = sign * factor_sign, logs + factor_logs
            is_zero = is_zero | (factor_logs == -np.inf)
        return np.where(is_zero, 0, sign), np.where(is_zero, -np.inf, logs)
    if expr.is_Add and _can_overflow(expr):
        return reduce(_add_logs, (_evaluate_log(term, values) for term in expr.args))
    value = _evaluate_floats(expr, values)
    sign, logs = np.array(np.sign(value)), np.array(np.log(np.abs(value)))
    if isinstance(expr, sp.uppergamma | sp.lowergamma | sp.besselk | sp.besseli):
        # These positive functions leave the range of floats, and SciPy lacks some of their orders.
        operands = np.broadcast_arrays(*(_evaluate_floats(a, values) for a in expr.args))
        failed = ~np.isfinite(logs) & (operands[1] > 0) & (operands[1] < _MAX_ARGUMENT)
        with private_context() as context:
            evaluate = partial(ExpressionEvaluator(context).apply_function, type(expr).__name__)
            pairs = zip(*(operand[failed].tolist() for operand in operands), strict=True)
            logs[failed] = [float(context.log(abs(evaluate(*pair)))) for pair in pairs]
        sign[failed] = 1
    return sign, logs


def _evaluate_cases(expr: sp.Piecewise, values: Bindings) -> SignedLog:
    """Each case only where it applies: elsewhere a special function may take very long."""
    shape = np.broadcast_shapes(*(array.shape for array in values.values()))
    signs, logs, is_open = np.full(shape, np.nan), np.full(shape, np.nan), np.ones(shape, bool)
    for value, test in expr.args:
        if (mask := is_open & _evaluate_floats(test, values)).any():
            selected = {s: np.broadcast_to(array, shape)[mask] for s, array in values.items()}
            signs[mask], logs[mask] = _evaluate_log(value, selected)
            is_open &= ~mask
    return signs, logs


def _add_logs(first: SignedLog, second: SignedLog) -> SignedLog:
    shift = np.nan_to_num(np.maximum(first[1], second[1]), posinf=0, neginf=0)
    total = first[0] * np.exp(first[1] - shift) + second[0] * np.exp(second[1] - shift)
    return np.sign(total), shift + np.log(np.abs(total))


@lru_cache(4096)
def _reflect_error_function(total: sp.Add) -> sp.Expr | None:
    """2 − erfc(u) and 1 + erf(u), which cancel, as the erfc(−u) that SymPy rewrites to them."""
    constant, term = total.as_coeff_Add()
    factor, function = term.as_coeff_Mul()
    if isinstance(function, sp.erfc) and constant == -2 * factor:
        return -factor * sp.erfc(-function.args[0], evaluate=False)
    if isinstance(function, sp.erf) and abs(constant) == abs(factor):
        return constant * sp.erfc(-factor / constant * function.args[0], evaluate=False)
    return None


@lru_cache(4096)
def _can_overflow(total: sp.Add) -> bool:
    return total.has(sp.exp, sp.Integral)


@cache
def _compile_function(function: type, argument_count: int) -> Callable[..., Array]:
    arguments = sp.symbols(f"argument:{argument_count}", real=True)
    return sp.lambdify(arguments, function(*arguments), "scipy")


def _integrate(
    function: sp.Expr,
    limits: Sequence[sp.Tuple],
    values: Bindings,
    outer: _OuterNodes | None = None,
) -> SignedLog:
    """The integral for each entry of `values`. The last of `limits` is the outermost."""
    if not limits:
        return _evaluate_log(function, values)
    used = [symbol for symbol in values if sp.Tuple(function, *limits).has(symbol)]
    shape = np.broadcast_shapes(*(values[symbol].shape for symbol in used))
    flat = {symbol: np.broadcast_to(values[symbol], shape).ravel() for symbol in used}
    results = np.empty((2, int(np.prod(shape))))
    for start in range(0, results.shape[1], _MAX_ROWS):
        rows = slice(start, start + _MAX_ROWS)
        block = {symbol: array[rows] for symbol, array in flat.items()}
        is_weighted = outer and outer.log_weights.shape == shape
        get_scales = partial(outer.get_log_scales, rows) if outer and is_weighted else np.asarray
        results[:, rows] = _integrate_block(
            function, limits, block, results[0, rows].size, get_scales
        )
    return results[0].reshape(shape), results[1].reshape(shape)


def _integrate_block(
    function: sp.Expr,
    limits: Sequence[sp.Tuple],
    values: Bindings,
    row_count: int,
    get_log_scales: Callable[[Array], Array],
) -> SignedLog:
    *inner, (variable, *ends) = limits
    lower, upper = (np.broadcast_to(_evaluate_floats(end, values), row_count) for end in ends)
    positions, widths = _locate_breakpoints(function, variable, values, lower, upper)
    row = np.repeat(np.arange(row_count), positions.shape[1])
    is_singular = (positions == 0) & ((lower == 0) | (upper == 0))[:, None]
    intervals = build_intervals(row, positions.ravel(), widths.ravel(), is_singular.ravel())
    origins = positions.ravel()[intervals.breakpoint]
    is_inside = origins != np.where(intervals.sign < 0, lower[intervals.row], upper[intervals.row])
    intervals, origins = intervals.select(is_inside), origins[is_inside]
    signs, log_peak = [], -np.inf

    def compute_log_integrand(interval: Array, offsets: Array, log_jacobians: Array) -> Array:
        nonlocal log_peak
        bindings = {s: array[intervals.row[interval], None] for s, array in values.items()}
        points = origins[interval, None] + offsets
        nodes = _OuterNodes(log_jacobians, log_peak) if row_count == 1 else None
        sign, logs = _integrate(function, inner, bindings | {variable: points}, nodes)
        log_peak = max(log_peak, np.max(logs + log_jacobians))
        signs.append(np.broadcast_to(sign, points.shape))
        return np.broadcast_to(logs, points.shape)

    if not origins.size:
        return np.zeros(row_count), np.full(row_count, -np.inf)
    panels = integrate_rows(
        compute_log_integrand, intervals, row_count, analytic=False, get_log_scales=get_log_scales
    )
    # The magnitude was integrated; the signed masses give the fraction that does not cancel.
    panel_row, totals = intervals.row[panels.interval], panels.log_totals
    shift = np.where(np.isfinite(totals), totals, panels.log_masses.max())[panel_row, None]
    panel_signs = np.concatenate(signs)[panels.evaluation_index]
    masses = (panel_signs * np.exp(panels.log_masses - shift)).sum(1)
    fraction = np.bincount(panel_row, np.nan_to_num(masses), row_count)
    positive, negative = (
        np.bincount(panel_row, (panel_signs == s).any(1), row_count) > 0 for s in (1, -1)
    )
    divergent = np.where(positive & negative, np.nan, positive - 1.0 * negative)
    fraction = np.where(totals == np.inf, divergent, fraction)
    return np.sign(fraction), totals + np.log(np.abs(fraction))


def _locate_breakpoints(
    function: sp.Expr, variable: sp.Symbol, values: Bindings, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """Each row's sorted breakpoints, with its finite ends, and the width of features near them."""
    kinks, smooth = _find_linear_forms(function, variable, frozenset(values))
    columns, width = [], np.full(len(lower), np.inf)
    for forms in (kinks, smooth):
        zeros = np.empty((len(forms), len(lower)))
        for index, (intercept, slope) in enumerate(forms):
            rate = _evaluate_floats(slope, values)
            zeros[index] = -_evaluate_floats(intercept, values) / rate
            width = np.fmin(width, 1 / np.abs(rate))
        if forms is smooth and len(forms) > _MAX_SMOOTH_BREAKPOINTS:
            zeros = np.quantile(zeros, np.linspace(0, 1, _MAX_SMOOTH_BREAKPOINTS), axis=0)
        columns += list(zeros)
    # An infinite end or zero is replaced by a breakpoint that is there already.
    candidates = np.array([*columns, lower, upper]).clip(lower, upper)
    finite = np.where(np.isfinite(candidates), candidates, np.inf).min(0)
    fallback = np.where(np.isfinite(finite), finite, 0)
    positions = np.sort(np.where(np.isfinite(candidates), candidates, fallback), 0).T
    spread = np.ptp(positions, axis=1)
    width = np.where(spread > 0, np.fmin(width, spread), np.where(np.isfinite(width), width, 1))
    return positions, np.broadcast_to(np.maximum(width, 1e-300)[:, None], positions.shape)


@lru_cache(64)
def _find_linear_forms(
    function: sp.Expr, variable: sp.Symbol, known: frozenset[sp.Expr]
) -> tuple[list[tuple[sp.Expr, sp.Expr]], ...]:
    """The intercept and slope of each linear part: those inside a kink, and the others."""

    def walk(node: sp.Basic, is_kink: bool) -> Iterator[tuple[sp.Expr, bool]]:
        if not node.has(variable):
            return
        if node.is_Relational:
            yield from walk(node.lhs - node.rhs, True)
        elif isinstance(node, sp.Expr) and _is_linear(node, variable):
            if node.free_symbols <= known | {variable} and (is_kink or node.has(sp.Add)):
                yield node, is_kink
        else:
            is_kink = is_kink or isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.Max | sp.Min)
            for argument in node.args:
                yield from walk(argument, is_kink)

    forms = dict.fromkeys(walk(function, False))
    return tuple(
        [(f.xreplace({variable: sp.S.Zero}), f.diff(variable)) for f, k in forms if k == is_kink]
        for is_kink in (True, False)
    )


def _is_linear(expr: sp.Expr, variable: sp.Symbol) -> bool:
    parts = [part for part in expr.args if part.has(variable)]
    if expr.is_Add or (expr.is_Mul and len(parts) == 1):
        return all(_is_linear(part, variable) for part in parts)
    return bool(expr == variable)
