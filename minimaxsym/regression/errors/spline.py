"""A predictive whose every evaluation is an integral, replaced by a spline of its log odds."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import override

import numpy as np
lazy from scipy.interpolate import make_interp_spline

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.predictive.expectation import SupportMap
from minimaxsym.predictive.predictive import Predictive

_BULK = np.linspace(-2.5, 2.5, 11)
_TAIL = np.array([[3.2, 4, 5], [6, 7.5, 9], [11, 13, 15]])
_MAX_LOGIT, _LINEAR_LOGIT = 700.0, 30.0  # larger log odds than the second are on a log scale
_MAX_REFINEMENTS, _MAX_POINTS = 24, 2000


class LogitSpline:
    """log(F / (1 − F)) against the t of a `SupportMap`. Beyond the knots it is linear."""

    def __init__(
        self, compute_logits: Callable[[Array], Array], tail_slopes: Array, error: float
    ) -> None:
        """A tail slope is infinite for a light tail, and NaN where it is to be estimated."""
        t, logits = _BULK, compute_logits(_BULK)
        for sign in (-1, 1):
            for distances in _TAIL:
                if abs(logits[np.argmax(sign * t)]) < _MAX_LOGIT:
                    t = np.append(t, sign * distances)
                    logits = np.append(logits, compute_logits(sign * distances))
        t, logits = t[np.abs(logits) < 1e8], logits[np.abs(logits) < 1e8]
        pending = np.sort(t)[:-1]  # the left ends of the intervals to check
        for _ in range(_MAX_REFINEMENTS):
            t, logits = np.sort(t), logits[np.argsort(t)]
            self._spline = make_interp_spline(t, np.arcsinh(logits / _LINEAR_LOGIT), 5)
            if not len(pending) or len(t) > _MAX_POINTS:
                break
            middles = (pending + t[np.searchsorted(t, pending) + 1]) / 2
            values = compute_logits(middles)
            # With the new knots the error falls about 64-fold. Far tails need few digits.
            allowed = np.minimum(100 * error * (2 + 2 * np.cosh(values)) ** 0.75, 10 * error**0.5)
            misfit = _LINEAR_LOGIT * np.abs(
                np.arcsinh(values / _LINEAR_LOGIT) - self._spline(middles)
            )
            failed = misfit > allowed
            pending = np.append(pending[failed], middles[failed])
            t, logits = np.append(t, middles), np.append(logits, values)
        if len(pending):
            raise ConvergenceError(f"{len(t)} points do not resolve the predictive distribution")
        secants = np.diff(logits)[[0, -1]] / np.diff(t)[[0, -1]]
        self._range = t[[0, -1]]
        self._tail_slopes = np.where(np.isnan(tail_slopes), secants, tail_slopes)

    def evaluate_logits(self, t: Array) -> tuple[Array, Array]:
        """The log odds and their derivative."""
        inside = np.clip(t, *self._range)
        scaled, tail_slope = self._spline(inside), self._tail_slopes[(t > 0).astype(int)]
        logits = _LINEAR_LOGIT * np.sinh(scaled) + np.where(
            t == inside, 0, tail_slope * (t - inside)
        )
        slopes = _LINEAR_LOGIT * np.cosh(scaled) * np.abs(self._spline(inside, 1))
        return logits, np.where(t == inside, slopes, tail_slope)


class SplinePredictive(Predictive):
    """`compute_logits(row index, y)` gives the log odds of the exact predictive."""

    def __init__(self, exact: Predictive, compute_logits: Callable[[int, Array], Array]) -> None:
        self.shape, self.error = exact.shape, exact.error
        self._map = SupportMap(
            *map(np.asarray, (*exact._estimate_location_scale(), *exact.support()))
        )
        self._indices, self._compute_logits = exact._tail_indices, compute_logits
        self._support_map = self._map  # so that moments that diverge need no spline

    @cached_property
    def _splines(self) -> list[LogitSpline]:
        slopes = np.where(np.isinf(self.support()), self._indices, np.nan).reshape(2, -1)

        def compute_row_logits(index: int, support_map: SupportMap, t: Array) -> Array:
            return self._compute_logits(index, support_map.compute_points(t)[0])

        return [
            LogitSpline(
                partial(compute_row_logits, index, SupportMap(*fields)),
                slopes[:, index],
                max(self.error, 1e-8),
            )
            for index, fields in enumerate(np.reshape(self._map, (4, -1)).T)
        ]

    @override
    def _logpdf(self, y: Array) -> Array:
        t, logits, slopes = self._evaluate_splines(y)
        logs = convert_logit_to_log_tail(logits, False) + convert_logit_to_log_tail(logits, True)
        return np.fmax(logs + np.log(slopes) - self._map.compute_points(t)[1], -np.inf)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return convert_logit_to_log_tail(self._evaluate_splines(y)[1], upper)

    @override
    def _get_support(self) -> tuple[Array, Array]:
        return self._map.lower, self._map.upper

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        return self._map.centre, self._map.scale

    @override
    def _get_tail_index(self, upper: bool) -> Array:
        return self._indices[upper]

    def _evaluate_splines(self, y: Array) -> Array:
        """t, the log odds and their derivative in t."""
        t = self._map.transform_points(y)
        columns = t.reshape(-1, len(self._splines)).T
        values = [
            each.evaluate_logits(column)
            for each, column in zip(self._splines, columns, strict=True)
        ]
        return np.array([t, *np.stack(values, -1).reshape(2, *t.shape)])
