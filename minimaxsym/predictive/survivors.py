"""The predictive of the values of right-censored units.

Given the parameters, a unit of age a survives to y with probability S(y) / S(a).
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail, log_sum_exp
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.predictive.counting import compute_count_tail
from minimaxsym.predictive.derived import DerivedPredictive
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.limits import LimitSpecification, compute_limit, read_specification
from minimaxsym.predictive.predictive import Predictive

_MIN_RELATIVE_AGE = 1e-6  # nearer to the least age, in scales, two survival functions cancel


class SurvivorPredictive(DerivedPredictive):
    """The value of one of the units, chosen at random. In `limit`, n and k count the units."""

    def __init__(
        self,
        parent: Predictive,
        ages: Array,
        counts: Array,
        rows: Array | None = None,
        remaining: bool = False,
    ) -> None:
        """Each group of units has an age, a count and, in a regression, a row of `parent`."""
        total = f"{counts.sum():.0f} surviving unit{'s' * bool(counts.sum() > 1)}"
        super().__init__(parent, f"{'remaining ' * remaining}life of {total}")
        self.shape, self.ages, self.counts, self._remaining = (), ages, counts, remaining
        self.exact_coverage = bool(np.all(parent.exact_coverage))
        self._rows = np.zeros(len(ages), int) if rows is None else rows
        self._origins = ages * remaining

    @cached_property
    def plug_in(self) -> Predictive:
        parent = self._parent.plug_in
        return SurvivorPredictive(parent, self.ages, self.counts, self._rows, self._remaining)

    def _read_specification(
        self, level: object, side: object, n: object, *plan: object
    ) -> LimitSpecification:
        total = int(self.counts.sum())
        specification = read_specification(level, side, total if n is None else n, *plan)
        if specification.occasions > 1 or specification.has_retests:
            raise MinimaxError("each unit fails once, so survivors take no occasions= or rule=")
        if (n := specification.n) > total or (1 < n < total and len(self.ages) > 1):
            raise MinimaxError(
                f"n={n} does not identify units among the {total} that survive: omit it for all "
                "of them, or select those of one age with predict_survivors(age)"
            )
        return specification

    def _compute_limit(self, specification: LimitSpecification) -> FloatOrArray:
        counts = self.counts if len(self.ages) > 1 else np.array([specification.n])
        passes = not specification.is_failure_rarer

        def compute_logs(log_survivals: Array) -> Array:
            surviving, failed = np.exp(log_survivals), -np.expm1(log_survivals)
            beyond, within = surviving[0], failed[0]
            if specification.side == "lower":
                beyond, within = within, beyond
            elif specification.side == "both":
                beyond, within = (
                    failed[0] + surviving[1],
                    np.maximum(-np.diff(surviving, axis=0)[0], 0),
                )
            return np.log(compute_count_tail(beyond, within, counts, specification.k, passes))

        return compute_limit(
            self, specification, lambda ends, _: np.exp(self._average_survivals(ends, compute_logs))
        )

    def _average_survivals(self, y: Array, log_function: Callable[[Array], Array]) -> Array:
        """The log mean of a function of log P(unit > y), as (point, group, ...), for rows of y."""
        points = np.maximum(y[..., None] + self._origins, self.ages).reshape(len(y), -1)
        points = np.hstack([np.tile(self.ages, (len(y), 1)), points])

        def compute_logs(logits: Array) -> Array:
            logs = convert_logit_to_log_tail(logits, True)
            logs = logs.reshape(-1, len(self.ages), *logs.shape[1:])
            return log_function(np.fmin(logs[1:] - logs[0], 0))

        rows = np.tile(self._rows, (len(y), y.shape[1] + 1))
        return self._parent._population.compute_log_means(
            PointFunctional(points, compute_logs), rows
        )

    def _logpdf(self, y: Array) -> Array:
        points = y.reshape(-1, 1) + self._origins
        query, group = np.nonzero(points >= self.ages)
        functional = PointFunctional(
            np.column_stack([points[query, group], self.ages[group]]),
            lambda logits: -convert_logit_to_log_tail(logits[1], True),
            has_density=True,
        )
        logs = np.full(points.shape, -np.inf)
        logs[query, group] = self._parent._population.compute_log_means(
            functional, self._rows[group, None]
        )
        return log_sum_exp(logs + np.log(self.counts / self.counts.sum())).reshape(y.shape)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        def compute_logs(log_survivals: Array) -> Array:
            logs = log_survivals[0] if upper else np.log(-np.expm1(log_survivals[0]))
            return log_sum_exp(np.moveaxis(logs, 0, -1) + np.log(self.counts / self.counts.sum()))

        points, start = y.ravel(), self._get_support()[0]
        distances = points - start
        is_near = (distances < _MIN_RELATIVE_AGE * self._estimate_location_scale()[1]) & (not upper)
        logs = np.empty(len(points))
        if is_near.any():
            logs[is_near] = self._logpdf(start + distances[is_near] / 2) + np.log(
                distances[is_near]
            )
        if not is_near.all():
            logs[~is_near] = self._average_survivals(points[~is_near, None], compute_logs)
        return logs.reshape(y.shape)

    def _get_support(self) -> tuple[float, float]:
        low, high = (np.ravel(end)[self._rows] for end in self._parent.support())
        return (np.maximum(self.ages, low) - self._origins).min(), (high - self._origins).max()

    def _get_breakpoints(self) -> list[FloatOrArray]:
        return np.unique(self.ages - self._origins)[1:].tolist()

    def _estimate_quantiles(self, log_odds: Array) -> Array:
        """Those of an exponential remaining life, kept within the support."""
        start, end = self._get_support()
        lives = (self._location_scale[0] - start) * np.logaddexp(0, log_odds)
        return start + lives / (1 + lives / (end - start))

    def _estimate_location_scale(self) -> tuple[float, float]:
        return self._location_scale

    @cached_property
    def _location_scale(self) -> tuple[float, float]:
        location, scale = (np.median(part) for part in self._parent._estimate_location_scale())
        start, end = self._get_support()
        scale = min(scale, (end - start) / 2)
        return max(location - np.median(self._origins), start + scale / 2), scale

    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        return np.min(self._parent._get_tail_index(upper))
