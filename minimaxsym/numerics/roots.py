"""Roots of many increasing functions at once, where no derivative is available."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError

type Residual = Callable[[Array, Array], Array]

_MAX_STEPS = 150
_MAX_DISTANCE = 180.0  # in an `IntervalCoordinate`: about 1e26 times its unit


class IntervalCoordinate:
    """A map of the line onto (low, high), in which a root is of order one.

    It takes 0 to `centre`, and ±1 about to `below` and `above`. Beyond those it accelerates, and it
    is logarithmic towards a finite end.
    """

    def __init__(self, low: Array, high: Array, below: Array, centre: Array, above: Array) -> None:
        below, centre, above = clip_inside([below, centre, above], low, high)
        self.low, self.high, self.centre = low, high, centre
        self._lengths = np.array([centre - low, high - centre])
        self._is_bounded = np.isfinite(self._lengths).any(0)
        self._slopes = np.fmin(1 / self._lengths, 1e300)
        offsets = np.array([below - centre, above - centre, np.abs(np.spacing(centre))])
        logs = np.log1p(np.maximum([offsets * self._slopes[0], -offsets * self._slopes[1]], -0.999))
        start, end, spacing = np.where(self._is_bounded, logs[0] - logs[1], offsets)
        self._width = np.clip(
            np.minimum(end, -start), spacing, np.where(self._is_bounded, 100, np.inf)
        )
        self._resolution = np.ravel(spacing / self._width)

    def find_roots(self, compute_residual: Residual, slope: ArrayLike = 1.0) -> Array:
        """The root of an increasing function in each entry, or else the nearer end.

        `compute_residual(y, index)` gets all the points, and the flat indices of unfinished ones.
        """
        t, resolution = np.zeros(np.shape(self.centre)), self._resolution.clip(1e-16, 1e-3)

        def evaluate(trial: Array, index: Array) -> Array:
            t.flat[index] = trial
            return compute_residual(
                clip_inside(self._compute_points(t), self.low, self.high), index
            )

        roots = solve_increasing(
            evaluate, t.flatten(), -_MAX_DISTANCE, _MAX_DISTANCE, slope, 1e-10, resolution
        )
        roots = np.where(np.abs(roots) < _MAX_DISTANCE, roots, roots * np.inf)
        return self._compute_points(roots.reshape(t.shape))[()]

    def _compute_points(self, t: Array) -> Array:
        """The log of (y − low) / (high − y) is linear in u; an infinite end drops out of it."""
        u, (lower, upper) = 3 * self._width * np.sinh(t / 3), self._slopes
        near = self.centre + np.where(
            self._is_bounded, np.expm1(u) / (lower + upper * np.exp(u)), u
        )
        is_near = ~self._is_bounded | (np.abs(u) < 1)
        if is_near.all():
            return near
        log_below, log_above = np.log(self._lengths)
        log_total, log_odds = np.logaddexp(log_below, log_above), u + log_below - log_above
        from_low = np.where(upper, log_total - np.logaddexp(0, -log_odds), log_below + u)
        from_high = np.where(lower, log_total - np.logaddexp(0, log_odds), log_above - u)
        is_low = (upper == 0) | (log_odds < 0)
        far = np.where(is_low, self.low + np.exp(from_low), self.high - np.exp(from_high))
        return np.where(is_near, near, far)


def clip_inside(y: ArrayLike, low: Array, high: Array) -> Array:
    """Finite points strictly between the ends."""
    return np.clip(
        y, np.nextafter(low, np.inf).clip(-1e308), np.nextafter(high, -np.inf).clip(max=1e308)
    )


def solve_increasing(
    compute_residual: Residual,
    start: Array,
    low: ArrayLike,
    high: ArrayLike,
    slope: ArrayLike = 1.0,
    tolerance: float = 1e-10,
    resolution: ArrayLike | None = None,
) -> Array:
    """For each entry of `start`, the root between `low` and `high`, or else the nearer of those.

    `compute_residual(t, index)` gets the points of the unfinished entries. The secant method starts
    with `slope`, and falls back on bisection. Arguments and residuals should be of order one. At a
    jump, a bracket as narrow as `resolution` ends the search; by default, `tolerance` / 10.
    """
    start = np.fmin(np.fmax(start, low), high)
    result, index = start.copy(), np.arange(len(start))
    unknown = np.full(len(start), np.nan)
    resolution = tolerance / 10 if resolution is None else resolution
    # The point, the previous one and its residual, the bracket, and the arguments.
    rows = start, unknown, unknown, -np.inf, np.inf, low, high, resolution
    state: Array = np.array(np.broadcast_arrays(*rows))
    for step in range(_MAX_STEPS):
        t, last_t, last_residual, below, above, minimum, maximum, min_width = state
        residual = compute_residual(t, index)
        if np.isnan(residual).any():
            raise ConvergenceError("a function whose root is needed is not a number")
        below = np.where(residual < 0, t, below)
        above = np.where(residual < 0, above, t)
        secant = (residual - last_residual) / (t - last_t) if step else slope
        change = np.where(residual == 0, 0, -residual / secant)
        # The secant's error is about the product of its last two steps.
        converged = np.abs(change) * np.fmin(np.abs(t - last_t) + 1e-4, 1) < tolerance
        converged |= np.abs(change) < min_width
        converged &= np.abs(residual) < np.sqrt(tolerance + min_width)
        reach = 2 + 3 * np.abs(t - start[index])
        accepted = (below < t + change) & (t + change < above) & (np.abs(change) < reach)
        accepted &= ~(np.abs(residual) > 0.7 * np.abs(last_residual))
        fallback = np.where(np.isfinite(above - below), (below + above) / 2, t)
        fallback += reach * (np.isinf(above) * 1.0 - np.isinf(below))
        result[index] = np.where(converged | accepted, t + change, fallback).clip(minimum, maximum)
        width = np.minimum(above, maximum) - np.maximum(below, minimum)
        active = ~converged & (width > min_width + 4e-16 * np.abs(t))
        if not active.any():
            return result
        state = np.array([result[index], t, residual, below, above, *state[5:]])[:, active]
        index = index[active]
    raise ConvergenceError(f"the search for a root does not converge in {_MAX_STEPS} steps")
