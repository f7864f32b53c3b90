"""The predictive of each new row, from a numerically integrated posterior."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import starmap
from typing import override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.regression.likelihood import FutureRow
from minimaxsym.posterior.regression.population import DesignPopulation
from minimaxsym.posterior.regression.posterior import DesignPosterior
from minimaxsym.posterior.regression.support import find_support
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.regression.errors.spline import SplinePredictive

_MIN_COARSE_TAIL = 1e-4
_MAX_DISTANCE = 1e8  # in interquartile ranges; beyond it a power tail is extrapolated


class IntegratedRows(Predictive):
    """Values of the posterior's rows are x = (y − fitted) / unit."""

    name = "numerically integrated predictive"

    def __init__(
        self,
        posterior: DesignPosterior,
        rows: Sequence[FutureRow],
        fitted: Array,
        unit: float,
        shape: tuple[int, ...],
        build_mean_density: Callable[[int], BaseDensity] | None = None,
    ) -> None:
        self._build_mean_density = build_mean_density
        self.shape, self._posterior, self._rows = shape, posterior, rows
        self._fitted, self._unit = fitted.reshape(shape), unit
        self._integrator = posterior.integrate_rows(rows)
        self.error = self._integrator.error

    @cached_property
    def interpolant(self) -> Predictive:
        """The same distributions, for the thousands of evaluations that an expectation takes."""
        return SplinePredictive(self, self._compute_logits)

    @override
    def _logpdf(self, y: Array) -> Array:
        return self._compute_logs(None, y) - np.log(self._unit)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._compute_logs(upper, y)

    @override
    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        p, index = np.broadcast_arrays(p, np.arange(len(self._rows)).reshape(self.shape))
        x = self._search_quantiles(p.ravel(), upper, index.ravel())
        return self._fitted + self._unit * x.reshape(p.shape)

    @override
    def _get_support(self) -> tuple[Array, Array]:
        low, high = self._fitted + self._unit * self._support.reshape(2, *self.shape)
        return low, high

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        median, spread = self._unit * self._bulk.reshape(2, *self.shape)
        return self._fitted + median, spread

    @override
    def _get_tail_index(self, upper: bool) -> Array:
        indices = [self._find_tail_index(index, upper) for index in range(len(self._rows))]
        return np.reshape(indices, self.shape)

    @cached_property
    def _population(self) -> DesignPopulation:
        rows = self._rows, self._fitted.ravel(), self._unit
        return DesignPopulation(self._posterior, *rows, self._build_mean_density)

    @cached_property
    def _support(self) -> Array:
        return find_support(self._posterior.likelihood, self._rows)

    def _compute_logs(self, upper: bool | None, y: Array) -> Array:
        x = (y - self._fitted) / self._unit
        return self._map_rows(partial(self._compute_row_logs, upper), x)

    def _map_rows(self, function: Callable[[int, Array], Array], values: Array) -> Array:
        """Apply function(row index, that row's values) to an array that ends with `shape`."""
        columns = np.reshape(values, (-1, len(self._rows) or 1)).T[: len(self._rows)]
        return np.transpose([*starmap(function, enumerate(columns))]).reshape(np.shape(values))

    @cached_property
    def _draws(self) -> Array:
        """A sorted sample of x, as (row, draw)."""
        return np.sort([self._posterior.draw_values(row) for row in self._rows])

    @cached_property
    def _bulk(self) -> Array:
        """Roughly, the median and the interquartile range of x, as (2, row)."""
        if not self._rows:
            return np.zeros((2, 0))
        first, median, third = self._draws.T[np.arange(1, 4) * self._draws.shape[1] // 4]
        return np.array([median, third - first])

    def _find_tail_index(self, index: int, upper: bool) -> float:
        """The least of the errors' own, that of σ, and any that the coefficients bring."""
        likelihood = self._posterior.likelihood
        own, opposite = likelihood.base.tail_indices[:: -1 if upper else 1]
        if np.isfinite(self._support[int(upper), index]):
            return np.inf
        own = min(own, likelihood.residual_degrees if likelihood.has_scale else np.inf)
        if opposite >= own and not (likelihood.is_censored and opposite < np.inf):
            return own
        median, spread = self._bulk[:, index]
        x = median + spread * (2 * upper - 1) * np.array([1e4, 1e5])
        logs = self._posterior.build_posterior(
            self._integrator, self._rows[index]
        ).compute_log_tail(x, upper)
        return min(own, round((logs[0] - logs[1]) / np.log(10), 2))

    def _compute_row_logs(self, upper: bool | None, index: int, x: Array) -> Array:
        """The log of a tail, or of the density if `upper` is None."""
        posterior = self._posterior.build_posterior(self._integrator, self._rows[index])
        median, spread = self._bulk[:, index]
        log_factors = np.zeros(len(x))
        for side in (False, True):
            limit = median + (2 * side - 1) * _MAX_DISTANCE * spread
            if (is_far := (x > limit) == side).any():
                power = self._find_tail_index(index, side) + (upper is None)
                if power < np.inf and upper in (side, None):
                    log_factors[is_far] = -power * np.log((x[is_far] - median) / (limit - median))
                x = np.where(is_far & (power < np.inf), limit, x)
        points, inverse = np.unique(x, return_inverse=True)
        logs = (
            posterior.logpdf(points) if upper is None else posterior.compute_log_tail(points, upper)
        )
        return logs[inverse] + log_factors

    def _compute_logits(self, index: int, y: Array) -> Array:
        """log(F / (1 − F)) at one row, from the smaller tail."""
        x, logits = (y - self._fitted.flat[index]) / self._unit, np.empty(len(y))
        is_upper = x > self._bulk[0, index]
        for upper in set(is_upper.tolist()):
            logs = self._compute_row_logs(upper, index, x[is_upper == upper])
            logits[is_upper == upper] = (np.log1p(-np.exp(logs)) - logs) * (2 * upper - 1)
        return logits

    def _search_quantiles(self, p: Array, upper: bool, index: Array) -> Array:
        """Each p has the row `index`. The search moves from the coarse rule to the fine one, whose
        density also serves for any steps that need integrals of their own.
        """
        posterior, integrator = self._posterior, self._integrator

        def estimate_tails(
            rules: Iterable[LatticeNodes], x: Array, _: Array, position: Array
        ) -> list[Array]:
            """On the first rule that is accurate, or else the last."""
            results, pending = np.empty((3, len(x))), np.ones(len(x), bool)
            for rule in rules:
                for row in np.unique(index[position[pending]]).tolist():
                    mask = pending & (index[position] == row)
                    results[:, mask] = posterior.estimate_tails(
                        rule, self._rows[row], x[mask], upper
                    )
                if not (pending := ~integrator.is_accurate(*results[::2])).any():
                    break
            return [*np.log(results[:2].clip(0)), ~pending]

        def compute_tails(x: Array, is_upper: Array, position: Array) -> Sequence[Array]:
            rough_logs, log_densities, _ = estimate_tails([integrator.rule], x, is_upper, position)
            logs = np.empty(len(x))
            for row, mask in _group_rows(index[position]):
                logs[mask] = self._compute_row_logs(upper, row, x[mask])
                if (differs := mask & ~(np.abs(logs - rough_logs) < 1e-3)).any():
                    log_densities[differs] = self._compute_row_logs(None, row, x[differs])
            return logs, log_densities

        arguments = np.full(len(p), upper), [*self._support[:, index]], [*self._bulk[:, index]]
        ranks = ((1 - p if upper else p) * (self._draws.shape[1] - 1)).astype(int)
        start = self._draws[index, ranks]
        if integrator.rule is not posterior.coarse_rule or integrator.max_node_count:
            start = search_quantiles(
                lambda *query: estimate_tails([posterior.coarse_rule], *query)[:2],
                np.maximum(p, _MIN_COARSE_TAIL),
                *arguments,
                start=start,
                tolerance=3e-3,
            )
        tolerance = 3e-5 if self.error <= 1e-7 else 0.1 * self.error**0.5
        return search_quantiles(
            compute_tails,
            p,
            *arguments,
            start=start,
            approximate=lambda *query: estimate_tails(integrator.iterate_rules(), *query),
            tolerance=tolerance,
        )


def _group_rows(index: Array) -> Iterator[tuple[int, Array]]:
    return ((row, index == row) for row in np.unique(index).tolist())
