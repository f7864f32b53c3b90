"""The fits of one sample at given values of a constant."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.posterior import ImpossibleDataError
from minimaxsym.posterior.shapes.posterior import ShapeNodes
from minimaxsym.predictive.integral.predictive import IntegralPredictive
from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.posterior.events import (
    Event,
)

_MAX_FITS = 1000
_NEGLIGIBLE_WEIGHT = 1e-6  # as a share of the largest


class ConditionalFits:
    """One predictive for each value. Results have one row for each of the nodes."""

    is_vectorized = False
    node_count = 16  # of the first Gauss rule
    # Bounds and limits take many integrals at each node, and can have kinks in the constant.
    population_tolerance = 1e-4

    def __init__(self, fit: Callable[[float], Predictive]) -> None:
        self._fit: Callable[[float], Predictive] = fit
        self._fits: dict[float, Predictive] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_fits": {}}

    def get_fit(self, value: float) -> Predictive:
        if value not in self._fits:
            if len(self._fits) > _MAX_FITS:  # evict the oldest fit, to bound the memory
                del self._fits[next(iter(self._fits))]
            self._fits[value] = self._fit(float(value))
        return self._fits[value]

    def map_fits(self, nodes: ShapeNodes, function: Callable[[Predictive], object]) -> Array:
        return np.array([function(self.get_fit(value)) for value in nodes.values])

    def check_propriety(self, value: float) -> None:
        """Raise if the marginal diverges at this value."""
        self.get_fit(value)

    def compute_log_marginals(self, values: Array) -> Array:
        return compute_log_marginals(lambda value: self.get_fit(value).log_marginal, values)

    def estimate_log_marginals(self, values: Array) -> Array:
        return self.compute_log_marginals(values)

    def compute_logs(self, nodes: ShapeNodes, y: Array, upper: bool | None) -> Array:
        """The log tails at y or, if `upper` is None, the log densities."""
        method = "logpdf" if upper is None else "logsf" if upper else "logcdf"
        return self.map_fits(nodes, lambda fit: getattr(fit, method)(y))

    def estimate_tails(self, nodes: ShapeNodes, y: Array, upper: bool) -> Array:
        """The mixture's log tails and log densities, roughly, as two rows."""
        return _mix_logs(nodes, self.map_fits(nodes, partial(_estimate_tails, y=y, upper=upper)))

    def estimate_location_scale(self, nodes: ShapeNodes) -> tuple[Array, Array]:
        return self.get_fit(nodes.values[nodes.log_weights.argmax()])._estimate_location_scale()

    def find_support(self, values: list[float]) -> tuple[Array, Array]:
        """The union of the supports."""
        ends = np.array([self.get_fit(value).support() for value in values])
        return ends[:, 0].min(0), ends[:, 1].max(0)

    def find_tail_index(self, value: float, upper: bool) -> Array:
        return self.get_fit(value)._tail_indices[upper]

    def compute_point_means(
        self, nodes: ShapeNodes, functional: PointFunctional, sample: Array
    ) -> Array:
        return self.map_fits(nodes, lambda f: f._population.compute_log_means(functional, sample))

    def has_smooth_probability(self, event: Event) -> bool:
        """Whether `population_tolerance` is cheap to reach, if it is below the default."""
        return False

    def compute_probabilities(
        self, nodes: ShapeNodes, event: Event, holds: bool, sample: Array
    ) -> Array:
        """A node takes its neighbour's result if its weight cannot affect the mean, or if that
        weight is below the tolerance and floats cannot hold its posterior.
        """
        weights, tolerance = np.exp(nodes.log_weights), ConditionalFits.population_tolerance
        found: dict[int, Array] = {}

        def compute_nodes(mask: Array) -> Array:
            for index in np.flatnonzero(mask).tolist():
                try:
                    population = self.get_fit(nodes.values[index])._population
                    found[index] = population.compute_probabilities(event, holds, sample)
                except ConvergenceError:
                    if weights[index] > tolerance * weights.max():
                        raise
            neighbours = np.abs(np.arange(len(weights))[:, None] - [*found]).argmin(1)
            return np.array([*found.values()])[neighbours]

        is_light = weights < _NEGLIGIBLE_WEIGHT * weights.max()
        results = compute_nodes(~is_light)
        if weights[is_light].sum() > tolerance / 4 * (weights @ results).min():
            return compute_nodes(is_light)
        return results


def compute_log_marginals(compute: Callable[[float], float], values: Array) -> Array:
    """-inf at a value under which the data are impossible."""
    logs = np.full(len(values), -np.inf)
    for index, value in enumerate(values):
        try:
            logs[index] = compute(value)
        except MinimaxError as error:
            # Closed forms and transforms, which lie below the posterior's errors, say it in words.
            if not (isinstance(error, ImpossibleDataError) or "cannot produce" in str(error)):
                raise
    return logs


def _estimate_tails(fit: Predictive, y: Array, upper: bool) -> Array:
    """The log tails and log densities; for an integral, on its existing nodes."""
    if isinstance(fit, IntegralPredictive):
        line, sample = fit._fit, np.zeros(len(y), int)
        transform, x = line.family.transform, line.transform.transform_values(y, sample)
        if np.isfinite(x).all():
            sides = np.full(len(y), upper == transform.increasing)
            tails, densities, _ = line.batch.estimate_tails(x, sides, sample)
            return np.fmax([tails, densities + transform.log_jacobian(y)], -np.inf)
    return np.array([fit.logsf(y) if upper else fit.logcdf(y), fit.logpdf(y)])


def _mix_logs(nodes: ShapeNodes, logs: Array) -> Array:
    return log_sum_exp(np.moveaxis(logs, 0, -1) + nodes.log_weights)
