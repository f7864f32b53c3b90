"""Separate fits of several samples, as one predictive with a `shape`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self, override

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import Predictive, Seed, Size, create_generator
from minimaxsym.predictive.univariate import UnivariatePredictive
lazy from minimaxsym.posterior.events import Event
lazy from minimaxsym.predictive.parameters import ParameterEstimate


class StackedPopulation(NamedTuple):
    parts: Sequence[Predictive]

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        logs = np.empty(len(sample))
        for index in np.unique(sample):
            mask = sample[:, 0] == index
            selected = functional._replace(points=functional.points[mask])
            logs[mask] = self.parts[index]._population.compute_log_means(selected, 0 * sample[mask])
        return logs

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        probabilities = np.empty(len(sample))
        for index in np.unique(sample):
            mask, population = sample == index, self.parts[index]._population
            events = event.select_events(mask)
            probabilities[mask] = population.compute_probabilities(events, holds, 0 * sample[mask])
        return probabilities


class StackedPredictive(UnivariatePredictive):
    """`parts` are in C order, and each has the shape ()."""

    def __init__(self, parts: Sequence[Predictive], shape: tuple[int, ...]) -> None:
        self.parts, self.shape, self.name, self.m = parts, shape, parts[0].name, parts[0].m
        self.error = max(part.error for part in parts)

    @cached_property
    def exact_coverage(self) -> FloatOrArray:  # type: ignore[override]
        return self._collect_values(lambda part: part.exact_coverage)

    @cached_property
    def integrated_constants(self) -> dict[str, Array]:  # type: ignore[override]
        constants = [part.integrated_constants for part in self.parts]
        return {n: np.reshape([c[n] for c in constants], self.shape) for n in constants[0]}

    @cached_property
    def plug_in(self) -> Predictive:
        return StackedPredictive([part.plug_in for part in self.parts], self.shape)

    @property
    @override
    def log_marginal(self) -> Array:
        return self._collect_values(lambda part: part.log_marginal)

    @override
    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        shape, rng = self._read_size(size), create_generator(random_state)
        count = math.prod(shape) // len(self.parts)
        draws = np.stack([part.rvs(count, rng, n=n) for part in self.parts], 1)
        return draws.reshape(shape + draws.shape[2:])

    @cached_property
    def _population(self) -> StackedPopulation:
        return StackedPopulation(self.parts)

    @override
    def _logpdf(self, y: Array) -> Array:
        return self._map_points(lambda part, y: part.logpdf(y), y)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._map_points(lambda part, y: part.logsf(y) if upper else part.logcdf(y), y)

    @override
    def _invert_tail(self, q: object, upper: bool) -> Array:
        p = self._read_points(q, "the probabilities")
        return self._map_points(lambda part, p: part._invert_tail(p, upper), p)

    @override
    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        return self._invert_tail(p, upper)

    @override
    def _get_support(self) -> tuple[Array, Array]:
        low, high = self._collect_values(lambda part: part.support())
        return low, high

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        location, scale = self._collect_values(lambda part: part._estimate_location_scale())
        return location, scale

    @override
    def _get_tail_index(self, upper: bool) -> Array:
        return self._collect_values(lambda part: part._tail_indices[upper])

    @override
    def _compute_moments(self, order: int) -> Moments:
        fields = zip(*(part._compute_moments(order) for part in self.parts), strict=True)
        return Moments(*map(self._stack_values, fields))

    @override
    def _joint_logpdf(self, block: Array) -> Array:
        shape = np.broadcast_shapes(block.shape[:-1], self.shape)
        blocks = np.broadcast_to(block, (*shape, block.shape[-1])).reshape(-1, block.shape[-1])
        samples = self._index_samples(shape).ravel()
        logs = [
            self.parts[index].joint_logpdf(row) for index, row in zip(samples, blocks, strict=True)
        ]
        return np.reshape(logs, shape)

    @override
    def _predict_ahead(self, steps: Array) -> Predictive:
        shape = np.broadcast_shapes(steps.shape, self.shape)
        pairs = np.broadcast(self._index_samples(shape), steps)
        parts = [self.parts[index]._predict_ahead(np.array(step)) for index, step in pairs]
        return self if parts[0] is self.parts[0] else StackedPredictive(parts, shape)

    @override
    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        tables = [part._estimate_parameters(level) for part in self.parts]
        return {
            name: ParameterEstimate(*self._stack_values([table[name] for table in tables]))
            for name in tables[0]
        }

    @override
    def _update(self, observations: Observations) -> Predictive:
        samples = split_samples(observations, self.shape)
        pairs = zip(self.parts, samples, strict=True)
        return StackedPredictive([part._update(sample) for part, sample in pairs], self.shape)

    @override
    def _merge(self, other: Self) -> Predictive:
        pairs = zip(self.parts, other.parts, strict=True)
        return StackedPredictive([first.merge(second) for first, second in pairs], self.shape)

    def _index_samples(self, shape: tuple[int, ...]) -> Array:
        return np.broadcast_to(np.arange(len(self.parts)).reshape(self.shape), shape)

    def _collect_values(self, function: Callable[[Predictive], object]) -> Array:
        return self._stack_values([*map(function, self.parts)])

    def _stack_values(self, values: Sequence[object]) -> Array:
        array = np.stack([*map(np.asarray, values)], -1)
        return array.reshape(array.shape[:-1] + self.shape)

    def _map_points(self, function: Callable[[Predictive, Array], Array], points: Array) -> Array:
        points = points + np.zeros(self.shape)
        samples, results = self._index_samples(points.shape), np.empty(points.shape)
        for index, part in enumerate(self.parts):
            results[samples == index] = function(part, points[samples == index])
        return results


def fit_each_sample(
    fit: Callable[[Observations], Predictive], observations: Observations
) -> Predictive:
    """`fit` takes one sample."""
    if not observations.shape:
        return fit(observations)
    parts = []
    for index, sample in enumerate(split_samples(observations, observations.shape)):
        try:
            parts.append(fit(sample))
        except MinimaxError as error:
            error.args = (f"sample {index} (counting from 0): {error.args[0]}",)
            raise
    if not parts:
        raise MinimaxError(f"there are no samples to fit: their shape is {observations.shape}")
    return StackedPredictive(parts, observations.shape)


def split_samples(observations: Observations, shape: tuple[int, ...]) -> list[Observations]:
    """In C order, after broadcasting to `shape`."""
    full_shape = (*shape, observations.values.shape[-1])
    values, lower, upper = (
        np.broadcast_to(field, full_shape)
        for field in (observations.values, observations.lower_bounds, observations.upper_bounds)
    )
    return [
        replace(
            observations, values=values[i], unrounded=None, bounds=np.array([lower[i], upper[i]])
        ).select_values(slice(None))
        for i in np.ndindex(shape)
    ]
