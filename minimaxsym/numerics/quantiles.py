"""Invert a tail probability, for any continuous distribution."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError

# (points, whether each tail is the upper one, each point's index in `p`) -> (log tail, log density)
type TailFunction = Callable[[Array, Array, Array], Sequence[Array] | Array]

_MAX_FLOAT = float(np.finfo(float).max)
_APPROXIMATE_STEPS = 10
_NEWTON_STEPS = 60  # then bisection of the floats themselves, which ends within 64 more
_MIN_APPROXIMATE_LOG_TAIL = -30.0


class _Search(NamedTuple):
    """One entry for each quantile. Points are multiplied by `sign`, so tails fall to the right."""

    position: Array
    sign: Array
    target: Array
    location: Array
    scale: Array
    max_abs: Array
    end: Array  # of the support
    point: Array
    low: Array  # the bracket
    high: Array

    def take(self, mask: Array) -> _Search:
        return _Search(*(field[mask] for field in self))


def search_quantiles(
    evaluate: TailFunction,
    p: Array,
    upper: Array,
    support: Sequence[Array],
    location_scale: Sequence[Array],
    *,
    start: Array | None = None,
    approximate: TailFunction | None = None,
    tolerance: float = 1e-8,
    max_abs: Array | float = _MAX_FLOAT,
) -> Array:
    """The points with probability `p`, in (0, 1/2], above them (`upper`) or below them.

    All arrays are flat, with one entry for each quantile. The search ends after a Newton step below
    `tolerance`, which leaves an error near its square. A quantile beyond `max_abs` is infinite.

    `approximate` is a cheaper `evaluate` that is searched first. It returns a third array, which is
    positive where its tail is accurate enough to end the search.
    """
    sign, target, scale = np.where(upper, 1.0, -1.0), np.log(p), location_scale[1]
    first, second, location = sign * support[0], sign * support[1], sign * location_scale[0]
    low, high = np.minimum(first, second), np.maximum(first, second)
    point = location if start is None else sign * start
    bounds = np.full(len(p), max_abs), high
    search = _Search(np.arange(len(p)), sign, target, location, scale, *bounds, point, low, high)
    if not (inside := (low < point) & (point < high)).all():
        fallback = np.where((low < location) & (location < high), location, _bisect(search))
        search = search._replace(point=np.where(inside, point, fallback))
    result, converged = search.point.copy(), np.zeros(len(p), bool)
    if approximate is not None:
        _iterate_newton(search, approximate, _APPROXIMATE_STEPS, tolerance, result, converged)
        if converged.all():
            return sign * result
        usable = (target > _MIN_APPROXIMATE_LOG_TAIL) & (low < result) & (result < high)
        search = search._replace(point=np.where(usable, result, search.point)).take(~converged)
    _iterate_newton(search, evaluate, _NEWTON_STEPS + 66, tolerance, result, converged)
    if not converged.all():
        raise ConvergenceError(f"the search for the quantile at p={p[~converged][0]:g} diverges")
    return sign * result


def _iterate_newton(
    search: _Search,
    evaluate: TailFunction,
    max_steps: int,
    tolerance: float,
    result: Array,
    converged: Array,
) -> None:
    """Fill in `result` and `converged`.

    The iteration is on log(-log tail) against the log of the distance, which is near linear for
    power, exponential and Gaussian tails alike.
    """
    s = search
    for step in range(max_steps):
        tail, density, *accurate = evaluate(s.sign * s.point, s.sign > 0, s.position)
        distance, residual = np.hypot(s.point - s.location, s.scale), np.log(tail / s.target) * tail
        if (bounded := s.end < np.inf).any():
            distance = np.where(bounded, s.point - s.end, distance)
            residual = np.where(bounded & (tail > 2 * s.target), tail - s.target, residual)
        ratio = residual * np.exp(tail - density) / distance
        point = s.point + distance * np.expm1(ratio)
        is_low = tail > s.target
        low, high = np.where(is_low, s.point, s.low), np.where(is_low, s.high, s.point)
        stop = (np.maximum(np.abs(residual), np.abs(ratio)) < tolerance) | (tail == s.target)
        stop = (stop | (point == s.point) & (tail > -1e9)) & (np.abs(density) < np.inf)
        accepted = (low < point) & (point < high) & (np.abs(ratio) < 20 - s.target)
        accepted = stop | accepted & (np.abs(point) <= s.max_abs) & (step < _NEWTON_STEPS)
        s = s._replace(point=point, low=low, high=high)
        if not accepted.all():
            middle = np.where(np.isnan(tail), np.nan, _bisect(s, step >= _NEWTON_STEPS))
            s = s._replace(point=np.where(accepted, point, middle))
            stop |= ~((low < s.point) & (s.point < high))
        result[s.position] = s.point
        converged[s.position] = stop & (accurate[0] > 0) if accurate else stop
        if stop.all():
            break
        if stop.any():
            s = s.take(~stop)


def _bisect(s: _Search, by_rank: bool = False) -> Array:
    """Halve the bracket on a logarithmic scale, or double an open one, up to infinity."""
    bounded = s.end < np.inf
    origin = np.where(bounded, s.end, s.location)
    log_unit = np.log(np.where(bounded, np.abs(np.spacing(s.end)), s.scale))
    low, high, location = (
        np.sign(x - origin) * np.logaddexp(0, np.log(np.abs(x - origin)) - log_unit)
        for x in (s.low, s.high, s.location)
    )
    middle = (low + high) / 2
    middle = np.where(s.high == s.end, np.fmin(low + np.abs(low - location) + 1, middle), middle)
    middle = np.where(s.low == -np.inf, high - np.abs(high - location) - 1, middle)
    point = origin + np.sign(middle) * (np.exp(np.abs(middle) + log_unit) - np.exp(log_unit))
    point = np.clip(point, -s.max_abs, s.max_abs)
    by_floats = np.clip(bisect_floats(s.low, s.high), -s.max_abs, s.max_abs)
    point = np.where((s.low < point) & (point < s.high) & (not by_rank), point, by_floats)
    last = np.where(s.low == -np.inf, s.low, s.high)
    return np.where((s.low < point) & (point < s.high), point, last)


def bisect_floats(low: Array, high: Array) -> Array:
    """The float that has as many floats below it as above it in the bracket."""
    a, b = (np.sign(v).astype(np.int64) * np.asarray(abs(v)).view(np.int64) for v in (low, high))
    rank = (a >> 1) + (b >> 1) + (a & b & 1)
    return np.sign(rank) * np.asarray(abs(rank)).view(np.float64)
