"""Confidence bounds on the population: each is where an event has the stated posterior probability.

Under the right Haar prior, that probability is the coverage of any bound that moves with the data.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import clip_inside, solve_increasing
from minimaxsym.posterior.events import ContentEvent, Event, MeanEvent, QuantileEvent
from minimaxsym.posterior.population import Population
from minimaxsym.predictive.counting import expit, logit
from minimaxsym.predictive.distribution import FloatOrArray, FrozenDistribution
from minimaxsym.predictive.limits import build_coordinate, compute_ends

_MAX_LOGIT, _MAX_STEP = 700.0, 1.5


class BoundSearch(NamedTuple):
    """A search for bounds on one side."""

    distribution: FrozenDistribution
    population: Population
    size: int  # of a sample, from which the first step is estimated
    level: float
    is_upper: bool

    def solve_events(
        self,
        build_event: Callable[[Array], Event],
        centre: Array,
        limits: tuple[ArrayLike, ArrayLike],
        spread: Array | float = 1.0,
    ) -> Array:
        """The t at which the event, that the estimand is below t, has the level of this side.

        The estimand is about `centre` ± `spread` / √size. `build_event` gets t in the shape of the
        result, and returns flat events.
        """
        step = spread / math.sqrt(self.size) + np.zeros(self.distribution.shape)
        t = np.asarray(centre + self._estimate_deviate() * step)

        def compute_residual(trial: Array, index: Array) -> Array:
            t.flat[index] = trial
            return self._compute_residual(build_event, t, index)

        low, high, slope = (np.broadcast_to(a, t.shape).ravel() for a in (*limits, 0.8 / step))
        return solve_increasing(compute_residual, t.flatten(), low, high, slope).reshape(t.shape)

    def solve_points(self, build_event: Callable[[Array], Event], log_odds: Array) -> FloatOrArray:
        """The same for a value. The estimand is near the predictive's quantile at `log_odds`."""
        # In a power tail, a start that is many times the root would cost the root its digits.
        step = np.minimum(_estimate_spread(log_odds) / math.sqrt(self.size), _MAX_STEP)
        step = step + np.zeros(self.distribution.shape)
        coordinate = build_coordinate(
            self.distribution, log_odds + self._estimate_deviate() * step, step
        )
        return coordinate.find_roots(partial(self._compute_residual, build_event), 0.8)

    @property
    def _holds_rarely(self) -> bool:
        return self.is_upper == (self.level < 0.5)

    def _estimate_deviate(self) -> float:
        """About the normal quantile of the probability that the estimand is below the bound."""
        root = math.sqrt(-2 * math.log(min(self.level, 1 - self.level)))
        return (root - 2.3 / (root + 0.8)) * (-1 if self._holds_rarely else 1)

    def _compute_residual(
        self, build_event: Callable[[Array], Event], t: Array, index: Array
    ) -> Array:
        """On a scale that is close to the normal quantile's."""
        shape, holds = self.distribution.shape, self._holds_rarely
        sample = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), t.shape).flat[index]
        event = build_event(t).select_events(index)
        probability = np.minimum(self.population.compute_probabilities(event, holds, sample), 1)
        target = min(self.level, 1 - self.level)
        return (np.sqrt(-2 * np.log(probability)) - np.sqrt(-2 * np.log(target))) * (
            -1 if holds else 1
        )


class Estimand(ABC):
    """A number that describes the population."""

    @abstractmethod
    def evaluate_distribution(self, distribution: FrozenDistribution) -> FloatOrArray:
        """Its value for a population that is known."""

    @abstractmethod
    def find_bound(self, search: BoundSearch) -> FloatOrArray: ...


@dataclass
class PopulationQuantile(Estimand):
    p: Array

    def evaluate_distribution(self, distribution: FrozenDistribution) -> FloatOrArray:
        return distribution.ppf(self.p)

    def find_bound(self, search: BoundSearch) -> FloatOrArray:
        log_odds = logit(self.p)
        return search.solve_points(
            lambda y: QuantileEvent(y.ravel(), np.full(y.shape, log_odds).ravel()), log_odds
        )


@dataclass
class TailProbability(Estimand):
    y: Array

    def evaluate_distribution(self, distribution: FrozenDistribution) -> FloatOrArray:
        return distribution.sf(self.y)

    def find_bound(self, search: BoundSearch) -> FloatOrArray:
        distribution = search.distribution
        centre = distribution.logsf(self.y) - distribution.logcdf(self.y)
        is_inside = np.abs(centre) < _MAX_LOGIT
        y = np.where(is_inside, self.y, distribution._estimate_location_scale()[0]).ravel()
        start = np.where(is_inside, centre, 0)
        t = search.solve_events(
            lambda t: QuantileEvent(y, -t.ravel()),
            start,
            (-_MAX_LOGIT, _MAX_LOGIT),
            _estimate_spread(start),
        )
        return np.where(is_inside, expit(t) * (t > -_MAX_LOGIT), expit(centre))[()]


class PopulationMean(Estimand):
    def evaluate_distribution(self, distribution: FrozenDistribution) -> FloatOrArray:
        return distribution.mean()

    def find_bound(self, search: BoundSearch) -> FloatOrArray:
        return search.solve_points(lambda y: MeanEvent(y.ravel(), np.zeros(y.size)), np.array(0.0))


@dataclass
class CentralShare(Estimand):
    """The interval, with equal predictive tails, that holds at least this share."""

    share: Array

    def evaluate_distribution(self, distribution: FrozenDistribution) -> FloatOrArray:
        return distribution.interval(self.share)

    def find_bound(self, search: BoundSearch) -> FloatOrArray:
        def build_event(t: Array) -> Event:
            excluded = np.broadcast_to(1 - self.share, t.shape).ravel()
            ends = compute_ends(distribution, "both", -t)
            low, high = clip_inside(ends, *distribution.support()).reshape(2, -1)
            return ContentEvent(low, high, excluded)

        distribution, level, centre = search.distribution, search.level, logit(self.share)
        # Markov's inequality bounds the predictive's probability of the result.
        limits = logit(level * self.share) - 1e-6, 1e-6 - logit((1 - level) * (1 - self.share))
        t = search.solve_events(build_event, centre, limits, _estimate_spread(centre))
        return compute_ends(distribution, "both", -t)


def _estimate_spread(log_odds: Array) -> Array:
    """About √m times the posterior's standard deviation of the log odds of a tail."""
    return np.hypot(1.6, 0.8 * log_odds)
