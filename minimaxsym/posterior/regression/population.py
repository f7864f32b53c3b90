"""The population at new rows of a linear model, on the lattice rules of its posterior."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.events import Event, MeanEvent, ThresholdEvent
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.regression.likelihood import BLOCK_SIZE, FutureRow
from minimaxsym.posterior.regression.parameterizations import LogGammaParameterization
from minimaxsym.posterior.regression.posterior import DesignPosterior

_MIN_INTERPOLATED = 100
_SMALL_MEAN = 1e-3  # a smaller one needs relative accuracy
_TINY_MEAN = 1e-7  # no rule is refined for a smaller one, which gets a rule of its own


@dataclass
class DesignPopulation:
    """Values of the posterior's rows are x = (y − fitted) / unit."""

    posterior: DesignPosterior
    rows: Sequence[FutureRow]
    fitted: Array
    unit: float
    # The density of z for a mean of n values, where the mean is not that of their own z.
    build_mean_density: Callable[[int], BaseDensity] | None = None
    # The z of the population's mean at a rule's nodes; under a logarithm each is an integral.
    _mean_thresholds: dict[object, Array] = field(default_factory=dict, init=False)

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        base, count = self._get_base(functional.mean_count)
        points = (functional.points - self.fitted[sample]) / self.unit
        functional = functional._replace(points=points, mean_count=count)
        joint = self.posterior.joint
        logs, relative_errors = np.empty((2, len(points)))

        def estimate_error(rule: LatticeNodes, query: int) -> float:
            values = self._evaluate_nodes(base, functional, rule, query, sample[query])
            shift = np.nan_to_num(values.max(), neginf=0)
            (mean,), (error,) = rule.compute_means(np.exp(values - shift)[None, None])
            logs[query], relative_errors[query] = np.log(mean) + shift, error / mean
            mean, error = mean * math.exp(min(shift, 0)), error * math.exp(min(shift, 0))
            return error * max(1, _SMALL_MEAN / max(mean, _TINY_MEAN))

        is_local = (sample == sample[:, :1]).all() and base is self.posterior.likelihood.base
        rows = [self.rows[index] for index in sample[[0, -1], 0]] if is_local else None
        integrator, failed = joint.refine_queries(
            estimate_error, len(points), joint.limit_tolerance, rows
        )
        is_rough = (relative_errors > 0.01) & np.isfinite(points).all(1)
        is_rough[failed] |= integrator.quadrature_log_total is not None
        for index in np.unique(sample[is_rough, 0]) if is_local else []:
            mask = is_rough & (sample[:, 0] == index)
            posterior = joint.build_posterior(integrator, self.rows[index])
            logs[mask] = posterior.compute_point_means(functional._replace(points=points[mask]))
        return logs - functional.has_density * math.log(self.unit)

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        base, count = self._get_base(event.mean_count)
        event = replace(event.standardize_events(self.fitted[sample], self.unit), mean_count=count)

        def compute_margins(parameters: Array, query: int) -> Array:
            own, row = event.select_events(slice(query, query + 1)), self.rows[sample[query]]
            nodes = row.build_nodes(parameters)
            z = nodes.compute_z(own.x)
            if not (isinstance(own, MeanEvent) and own.growth.any()):
                return own.compute_margin(base, z, nodes.log_rate) * (1 if holds else -1)
            if (key := (row.root_weight, z.size, base, count)) not in self._mean_thresholds:
                compute = partial(own.compute_thresholds, base)
                thresholds = interpolate_function(compute, nodes.log_rate, _MIN_INTERPOLATED)
                self._mean_thresholds[key] = thresholds
            return (z - self._mean_thresholds[key]) * (1 if own.is_below == holds else -1)

        eliminated = self.posterior.parameterization
        if not (
            isinstance(event, ThresholdEvent) and isinstance(eliminated, LogGammaParameterization)
        ):
            return self.posterior.joint.compute_probabilities(compute_margins, len(sample))
        upper = event.is_below == holds

        def estimate_probability(rule: LatticeNodes, query: int) -> tuple[float, float]:
            """With the intercept integrated exactly, which smooths the step."""
            shifts = compute_margins(rule.parameters, query) * (-1 if upper else 1)
            means, errors = rule.compute_means(
                eliminated.compute_shift_tail(shifts, upper)[None, None]
            )
            return means[0], errors[0]

        return self.posterior.refine_probabilities(estimate_probability, len(sample))

    def _get_base(self, mean_count: int) -> tuple[BaseDensity, int]:
        if mean_count > 1 and self.build_mean_density:
            return self.build_mean_density(mean_count), 1
        return self.posterior.likelihood.base, mean_count

    def _evaluate_nodes(
        self,
        base: BaseDensity,
        functional: PointFunctional,
        rule: LatticeNodes,
        query: int,
        sample: Array,
    ) -> Array:
        """The log of one query's function. `sample` has the row of each point, or of them all."""
        points, logs = functional.points[query, :, None], np.empty(rule.weights.size)
        basis = np.array([self.rows[index].basis for index in sample])
        root_weights = np.array([[self.rows[index].root_weight] for index in sample])
        step = max(512, BLOCK_SIZE // len(points))
        for start in range(0, len(logs), step):
            block, zero = slice(start, start + step), np.array(0.0)
            log_rates = rule.parameters[-1, block] + np.log(root_weights)
            locations = basis @ rule.parameters[:-1, block]
            nodes = Nodes(locations, zero, zero, np.exp(log_rates), log_rates)
            z = nodes.standardize_values(points)
            logs[block] = functional.evaluate_logs(base, z, nodes.log_rate[0])
        return logs
