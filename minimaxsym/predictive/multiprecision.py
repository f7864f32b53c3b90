"""The mpmath back end: closed forms by their formulas, and the others by quadrature."""

from collections.abc import Callable
from functools import partial

import mpmath
import numpy as np

from minimaxsym.data.censoring import is_scipy_censored
from minimaxsym.data.conversion import to_float_array, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import Context, Multiprecision, private_context
from minimaxsym.predictive.closed.multiprecision_predictive import (
    MultiprecisionPredictive,
    convert_number,
)
from minimaxsym.predictive.closed.predictive import ClosedPredictive
from minimaxsym.predictive.export.multiprecision import MultiprecisionQuadrature
from minimaxsym.predictive.export.program import PredictionProgram
from minimaxsym.predictive.functions import BLOCK_METHODS
from minimaxsym.predictive.predictive import Predictive

MAX_DIGITS, MAX_QUADRATURE_DIGITS = 10_000, 200
_GUARD_BITS = (30, 60, 200, 600, 2000, 6000)
_GUARD_DIGITS = 20


def build_multiprecision_function(
    name: str, fit: Callable[[object], Predictive], get_program: Callable[[], PredictionProgram]
) -> Callable[..., Multiprecision]:
    """f(future, data, dps=None): at `dps` digits, or at mpmath's current precision."""

    def evaluate_future(future: object, data: object, dps: int | None = None) -> Multiprecision:
        digits = mpmath.mp.dps if dps is None else to_integer(dps, "dps")
        if is_scipy_censored(data):
            raise MinimaxError("the mpmath back end takes no censored data; use numpy")
        values, points = _to_object_array(data), _to_object_array(future)
        float_fit = fit(to_float_array(values))  # this validates the data too
        to_float_array(points, "the points")
        is_closed = isinstance(float_fit, ClosedPredictive)
        if digits > (limit := MAX_DIGITS if is_closed else MAX_QUADRATURE_DIGITS):
            raise MinimaxError(f"dps={digits}: the precision must be at most {limit} digits")
        if isinstance(float_fit, ClosedPredictive):
            return _evaluate_formula(name, float_fit, values, points, digits)
        return _evaluate_quadrature(name, get_program(), values, points, digits)

    evaluate_future.__name__ = evaluate_future.__qualname__ = name
    return evaluate_future


def _evaluate_formula(
    name: str, float_fit: ClosedPredictive, values: Array, points: Array, digits: int
) -> Multiprecision:
    can_be_zero = name in ("logpdf", "joint_logpdf", "code_length")
    sample = [(value, 1) for value in values.ravel()]

    def evaluate_point(point: object) -> Multiprecision:
        def call_method(context: Context) -> Multiprecision:
            return getattr(MultiprecisionPredictive(context, float_fit, sample), name)(point)

        return _increase_precision(call_method, digits, 1e-10 if can_be_zero else 0)

    if name in BLOCK_METHODS:
        return evaluate_point([(value, 1) for value in points.ravel()])
    return np.frompyfunc(evaluate_point, 1, 1)(points)


def _evaluate_quadrature(
    name: str, program: PredictionProgram, values: Array, points: Array, digits: int
) -> Multiprecision:
    with private_context(digits + _GUARD_DIGITS) as context:
        convert, is_block = partial(convert_number, context), name in BLOCK_METHODS
        quadrature = MultiprecisionQuadrature(
            program, "logpdf" if is_block else name, context, digits
        )
        sample = [*map(convert, values.ravel())]

        def evaluate_point(point: Multiprecision) -> Multiprecision:
            value = quadrature.evaluate_point(sample, point)
            is_defined = 0 <= point <= 1 if name in ("ppf", "isf") else context.isfinite(point)
            if is_defined and context.isnan(value):
                raise MinimaxError(f"mpmath cannot reach dps={digits} here; use the numpy back end")
            return value

        def round_value(value: Multiprecision) -> Multiprecision:
            with context.workdps(digits):
                return mpmath.mp.make_mpf((+context.convert(value))._mpf_)

        if not is_block:
            return np.frompyfunc(lambda y: round_value(evaluate_point(convert(y))), 1, 1)(points)
        total = context.zero
        for point in map(convert, points.ravel()):
            total += evaluate_point(point) if total > -context.inf else 0
            sample.append(point)
        results = {"joint_density": context.exp(total), "code_length": -total / context.ln2}
        return round_value(results.get(name, total))


def _increase_precision(
    compute: Callable[[Context], Multiprecision], digits: int, min_magnitude: float
) -> Multiprecision:
    """Add guard bits until the result stops changing, relative to itself or to `min_magnitude`."""
    with private_context(digits) as context:
        bits, previous = context.prec, None
        for guard_bits in _GUARD_BITS:
            context.prec = bits + guard_bits
            try:
                value = context.mpf(context.re(compute(context)))
            except ZeroDivisionError:  # a difference that these bits cannot resolve
                continue
            except mpmath.libmp.NoConvergence:
                break
            if previous is not None:
                tolerance = context.ldexp(max(abs(value), min_magnitude), -bits)
                if value._mpf_ == previous._mpf_ or abs(value - previous) < tolerance:
                    context.prec = bits
                    return mpmath.mp.make_mpf((+value)._mpf_)
            previous = value
    raise MinimaxError(f"mpmath cannot reach dps={digits} here; use the numpy back end")


def _to_object_array(data: object) -> Array:
    try:
        return np.array(data, object)
    except ValueError:
        return to_float_array(data).astype(object)
