"""The predictive of the mean of several future values."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail
from minimaxsym.posterior.events import Event
from minimaxsym.posterior.population import PointFunctional, Population
from minimaxsym.predictive.derived import DerivedPredictive
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.predictive import Predictive


class MeanPopulation(NamedTuple):
    """The population of the means of `mean_count` values."""

    population: Population
    mean_count: int

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        return self.population.compute_log_means(
            functional._replace(mean_count=self.mean_count), sample
        )

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        event = replace(event, mean_count=self.mean_count)
        return self.population.compute_probabilities(event, holds, sample)


class MeanPredictive(DerivedPredictive):
    """The mean is taken on the scale where the group acts. In `limit`, n counts such means."""

    def __init__(self, parent: Predictive, count: int) -> None:
        super().__init__(parent, f"mean of the next {count} values")
        self._count = count
        self.logpdf(self._estimate_location_scale()[0])  # refuses a density that has no rule

    @cached_property
    def plug_in(self) -> Predictive:
        return MeanPredictive(self._parent.plug_in, self._count)

    @property
    def _population(self) -> Population:
        return MeanPopulation(self._parent._population, self._count)

    @property
    def _has_equivariant_mean(self) -> bool:
        return self._parent._has_equivariant_mean

    def _logpdf(self, y: Array) -> Array:
        return self._average_function(PointFunctional(y, lambda _: np.array(0.0), True))

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._average_function(
            PointFunctional(y, lambda logits: convert_logit_to_log_tail(logits[0], upper))
        )

    def _average_function(self, functional: PointFunctional) -> Array:
        """Of one point each, in any shape that broadcasts against the samples."""
        sample = np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        y, sample = np.broadcast_arrays(functional.points, sample)
        functional = functional._replace(points=y.reshape(-1, 1))
        return self._population.compute_log_means(functional, sample.reshape(-1, 1)).reshape(
            y.shape
        )

    def _get_support(self) -> tuple[FloatOrArray, FloatOrArray]:
        return self._parent._get_support()

    def _estimate_location_scale(self) -> tuple[FloatOrArray, FloatOrArray]:
        return self._parent._estimate_location_scale()
