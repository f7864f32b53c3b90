"""The posterior of the population: what limits, bounds and derived predictives ask of any fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import ShiftedTransform
from minimaxsym.posterior.density.base import BaseDensity, Point
from minimaxsym.posterior.nodes import Nodes
lazy from minimaxsym.posterior.density.mean import build_mean_density
lazy from minimaxsym.posterior.events import Event


class PointFunctional(NamedTuple):
    """For each query, one positive function of the population's cdf at the query's points."""

    points: Array  # (query, point); they may be infinite
    log_function: Callable[[Array], Array]  # of the cdf's log odds, with the points on axis 0
    has_density: bool = False  # whether the density at the first point is a further factor
    mean_count: int = 1  # the population is of means of this many values
    shift: float = 0.0  # it has moved up by this multiple of `robust_deviation`

    def evaluate_logs(self, base: BaseDensity, z: Point, log_rate: Array) -> Array:
        """The log of the function, given the z of the points along axis 0."""
        density = base if self.mean_count == 1 else build_mean_density(base, self.mean_count)
        offset, origin = z[0] - self.shift * base.robust_deviation if self.shift else z[0], z[1]
        logs = self.log_function(density.logit_cdf(offset, origin))
        if self.has_density:
            logs = logs + density.logpdf(offset[0], np.broadcast_to(origin, offset.shape)[0])
            logs += log_rate
        return np.fmax(logs, -np.inf)


class Population(Protocol):
    """`sample` holds the flat index of each query's sample, or of its row in a regression."""

    def compute_log_means(self, functional: PointFunctional, sample: Array, /) -> Array:
        """The log of each query's posterior mean. `sample` is (query, 1) or (query, point)."""

    def compute_probabilities(self, event: Event, holds: bool, sample: Array, /) -> Array:
        """The posterior probability that each event holds or, if not `holds`, that it fails."""


class KnownPopulation(NamedTuple):
    """Each sample's population has the parameters of one node, whose rate may be negative."""

    base: BaseDensity
    nodes: Nodes

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        nodes = self.nodes.take(sample.T)
        if (nodes.rate < 0).any():
            raise MinimaxError("this needs a positive scale, but the estimate of σ is negative")
        z = nodes.standardize_values(functional.points.T)
        return functional.evaluate_logs(self.base, z, nodes.log_rate[0])

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        nodes = self.nodes.take(sample)
        margins = event.compute_margin(self.base, nodes.compute_z(event.x), nodes.log_rate)
        return 1.0 * ((margins > 0) == holds)


class TransformedPopulation(NamedTuple):
    """The population of y, given that of x."""

    population: Population
    transform: ShiftedTransform

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        y, transform = functional.points, self.transform.transform
        transformed = functional._replace(points=self.transform.transform_values(y, sample))
        if not transform.increasing:
            transformed = transformed._replace(
                log_function=lambda logits: functional.log_function(-logits),
                shift=-functional.shift,
            )
        logs = self.population.compute_log_means(transformed, sample)
        if functional.has_density:
            return np.fmax(logs + transform.log_jacobian(y[:, 0]), -np.inf)
        return logs

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        transformed = event.transform_events(self.transform, sample)
        return self.population.compute_probabilities(transformed, holds, sample)


class MixturePopulation(NamedTuple):
    """The population under one of several models."""

    populations: Sequence[Population]
    weights: Array  # (model, 1) or (model, sample); they sum to 1 over the models

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        logs = [part.compute_log_means(functional, sample) for part in self.populations]
        return np.logaddexp.reduce(logs + np.log(self._get_weights(sample[:, 0])))

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        terms = [part.compute_probabilities(event, holds, sample) for part in self.populations]
        return np.sum(self._get_weights(sample) * terms, axis=0)

    def _get_weights(self, sample: Array) -> Array:
        return self.weights.take(sample, 1, mode="clip")
