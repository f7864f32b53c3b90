"""The mixture of several families' predictives."""

from collections.abc import Callable
from functools import cached_property
from itertools import compress

import numpy as np
import sympy as sp
lazy from matplotlib.figure import Figure

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.univariate import UnivariatePredictive
from minimaxsym.predictive.weighted_sum import WeightedSumPredictive
lazy from minimaxsym.posterior.population import MixturePopulation, Population
lazy from minimaxsym.predictive.parameters import ParameterEstimate

_LOG_NEGLIGIBLE_WEIGHT = -32.0  # a family of less weight takes no part in limits and bounds


class MixturePredictive(WeightedSumPredictive, UnivariatePredictive):
    """Weighted predictives of one sample. `refit` ranks the families again, with more data."""

    name = "mixture of families"

    def __init__(
        self,
        components: list[Predictive],
        log_weights: Array,
        refit: Callable[[Observations], Predictive],
    ) -> None:
        self.components, self.term_count, self._refit = components, len(components), refit
        self.log_weights = log_weights - log_sum_exp(log_weights)
        self._leader = components[int(np.argmax(log_weights))]
        self.m = self._leader.m
        self.error = float(np.exp(self.log_weights) @ [part.error for part in components])

    @cached_property
    def plug_in(self) -> Predictive:
        return self._leader.plug_in

    @cached_property
    def expr(self) -> sp.Expr:
        terms = zip(np.exp(self.log_weights).tolist(), self.components, strict=True)
        return sp.Add(*(weight * part.expr for weight, part in terms))

    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        method = "logpdf" if upper is None else "logsf" if upper else "logcdf"
        logs = [getattr(part, method)(y) for part in self.components]
        return np.stack(logs, -1) + self.log_weights

    def _get_support(self) -> tuple[float, float]:
        ends = np.array([part.support() for part in self.components])
        return ends[:, 0].min(), ends[:, 1].max()

    def _estimate_location_scale(self) -> tuple[float, float]:
        return self._leader._estimate_location_scale()

    def _get_breakpoints(self) -> list[float]:
        points = [
            p for part in self.components for p in (*part._get_breakpoints(), *part.support())
        ]
        low, high = self._get_support()
        return [point for point in points if low < point < high]

    def _get_tail_index(self, upper: bool) -> float:
        return min(float(part._tail_indices[upper]) for part in self.components)

    def _compute_moments(self, order: int) -> Moments:
        moments = [part._compute_moments(order) for part in self.components]
        centre, scale, _ = moments[int(np.argmax(self.log_weights))]
        values = np.stack([each.change_origin(centre, scale).values for each in moments], -1)
        # A weight that underflows must still pass on an infinite moment.
        weights = np.where(np.isfinite(values), np.exp(self.log_weights), 1)
        return Moments(centre, scale, (weights * values).sum(axis=-1))

    @cached_property
    def _population(self) -> Population:
        weights = np.exp(self.log_weights[self._has_weight, None])
        parts = compress(self.components, self._has_weight)
        return MixturePopulation([part._population for part in parts], weights / weights.sum())

    @property
    def _has_weight(self) -> Array:
        return self.log_weights > _LOG_NEGLIGIBLE_WEIGHT

    def _predict_mean(self, n: int) -> Predictive:
        parts = compress(self.components, self._has_weight)
        families = (getattr(part._general_form, "family", None) for part in parts)
        if len({family.transform.formula for family in families if family}) > 1:
            raise MinimaxError(
                "these families take a mean on different scales, such as the arithmetic and the "
                "geometric, so their mixture has none; call predict_mean on one of the fits"
            )
        return super()._predict_mean(n)

    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        return self._leader._estimate_parameters(level)

    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        return self._leader._plot_probability(observations, level)

    def _get_observations(self) -> Observations | None:
        leader = self._leader
        return leader._get_observations() if isinstance(leader, UnivariatePredictive) else None

    def _joint_logpdf(self, block: Array) -> Array:
        logs = np.stack([part.joint_logpdf(block) for part in self.components], -1)
        return log_sum_exp(logs + self.log_weights)

    def _condition_on(self, y: Array) -> Predictive:
        logs = self._compute_log_terms(y, np.array(0), None)
        possible = np.flatnonzero(np.isfinite(logs))
        components = [self.components[index]._condition_on(y) for index in possible]
        return MixturePredictive(components, logs[possible], self._refit)

    def _update(self, observations: Observations) -> Predictive:
        return self._refit(observations)
