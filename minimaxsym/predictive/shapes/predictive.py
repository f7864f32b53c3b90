"""The mixture of a family's predictives over the posterior of a constant."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from operator import methodcaller
from typing import NamedTuple, override

import numpy as np

from minimaxsym.data.conversion import to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.shapes.posterior import (
    LOG_FLOOR,
    ShapeFunction,
    ShapeNodes,
    ShapePosterior,
)
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import (
    Predictive,
    Seed,
    Size,
    check_draw_count,
    create_generator,
)
from minimaxsym.predictive.shapes.conditional import ConditionalFits
from minimaxsym.predictive.univariate import UnivariatePredictive
lazy from minimaxsym.posterior.events import Event

_MIN_INTERPOLATED_POINTS = 300


class ShapePopulation(NamedTuple):
    posterior: ShapePosterior
    fits: ConditionalFits
    tolerance: float

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        def log_function(nodes: ShapeNodes, index: Array) -> Array:
            selected = functional._replace(points=functional.points[index])
            return self.fits.compute_point_means(nodes, selected, sample[index])

        return self._average_logs(log_function, len(sample), self.tolerance)

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        def log_function(nodes: ShapeNodes, index: Array) -> Array:
            events = event.select_events(index)
            return np.log(self.fits.compute_probabilities(nodes, events, holds, sample[index]))

        tolerance = self.tolerance
        if not self.fits.has_smooth_probability(event):
            tolerance = max(tolerance, ConditionalFits.population_tolerance)
        return np.exp(self._average_logs(log_function, len(sample), tolerance))

    def _average_logs(self, log_function: ShapeFunction, count: int, tolerance: float) -> Array:
        return self.posterior.compute_log_means(log_function, count, LOG_FLOOR, tolerance)


class ShapeMixture(UnivariatePredictive):
    """`fits` may predict something else than those whose marginals gave the posterior."""

    def __init__(
        self,
        posterior: ShapePosterior,
        fits: ConditionalFits,
        name: str,
        m: int,
        shape: tuple[int, ...] = (),
    ) -> None:
        self._posterior, self._fits, self.name, self.m, self.shape = posterior, fits, name, m, shape
        self.error, self._tolerance = posterior.error, 0.0

    def derive_mixture(
        self, derive: Callable[[Predictive], Predictive], tolerance: float = 0.0
    ) -> ShapeMixture:
        """The mixture, with the same weights, of what `derive` makes of each component."""
        fits = ConditionalFits(partial(_derive_component, self._fits, derive))
        leader = fits.get_fit(self._posterior.mode)
        mixture = DerivedMixture(self, fits, leader.shape)
        # A component that is simulated has an error that no rule over the constant can reduce.
        mixture._tolerance = max(tolerance, leader.error)
        mixture.error += mixture._tolerance + leader.error
        return mixture

    @property
    def _estimated_value(self) -> float:
        """The constant's maximum-likelihood estimate."""
        raise MinimaxError(f"this {self.name} has no plug-in distribution")

    @override
    def logpdf(self, y: RealValues) -> FloatOrArray:
        """The components decide what lies outside the support, which a circle does not have."""
        points = self._read_points(y) + np.zeros(self.shape)
        with np.errstate(all="ignore"):
            placeholder = self._estimate_location_scale()[0]
            logs = self._logpdf(np.where(np.isfinite(points), points, placeholder))
        return np.where(np.isfinite(points), logs, np.where(np.isnan(points), np.nan, -np.inf))[()]

    @override
    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        shape, steps = self._read_size(size), () if n is None else (to_integer(n, "n"),)
        check_draw_count(shape + steps)
        rng, outer = create_generator(random_state), shape[: len(shape) - len(self.shape)]
        return draw_mixture(self._posterior, self._fits, outer, self.shape, rng, n)

    @cached_property
    def _population(self) -> ShapePopulation:
        return ShapePopulation(self._posterior, self._fits, self._fits.population_tolerance)

    @override
    def _logpdf(self, y: Array) -> Array:
        log_floor = 2 * LOG_FLOOR - np.log(self._estimate_location_scale()[1])
        return self._evaluate_many(partial(self._average_logs, None, log_floor), y)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        def compute(y: Array) -> Array:
            logs = self._average_logs(upper, LOG_FLOOR, y)
            # The log of a probability near 1 takes its digits from the opposite tail.
            if (is_near_one := logs > -1e-3).any():
                points = y if self.shape else y[is_near_one]
                opposite = np.log1p(-np.exp(self._average_logs(not upper, LOG_FLOOR, points)))
                logs[is_near_one] = opposite[is_near_one] if self.shape else opposite
            return logs

        return self._evaluate_many(compute, y)

    @override
    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        return self._evaluate_many(partial(self._search_quantiles, upper), p)

    @override
    def _get_support(self) -> tuple[Array, Array]:
        return self._support

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        return self._location_scale

    @override
    def _get_tail_index(self, upper: bool) -> Array:
        """The least over the range. A prior that vanishes at an end leaves its own order finite."""
        prior, indices = self._posterior.prior, []
        for value in self._extreme_values:
            is_excluded = prior.log_density(np.array([value]))[0] == -np.inf
            indices.append(self._fits.find_tail_index(value, upper) + 1e-6 * is_excluded)
        return np.min(indices, axis=0)

    @override
    def _compute_moments(self, order: int) -> Moments:
        if self._fits.is_vectorized:  # its tails cost less than one fit's moments
            return super()._compute_moments(order)
        centre, scale = map(np.asarray, self._estimate_location_scale())
        orders = np.arange(order + 1).reshape(-1, *[1] * len(self.shape))
        below, above = (np.where(orders < index, 0, np.inf) for index in self._tail_indices)
        divergence = np.where(orders > 0, (-1) ** orders * below + above, 0)
        if not (finite_order := int((divergence == 0).sum(0).max()) - 1):
            return Moments(centre, scale, divergence + (orders == 0))

        def compute_finite(fit: Predictive) -> Array:
            values = np.zeros(divergence.shape)
            moments = fit._compute_moments(finite_order).change_origin(centre, scale)
            values[: finite_order + 1] = moments.values
            return np.where(divergence == 0, values, 0)

        means = self._posterior.compute_means(partial(self._fits.map_fits, function=compute_finite))
        return Moments(centre, scale, means + divergence)

    @override
    def _joint_logpdf(self, block: Array) -> Array:
        return average_results(self._posterior, self._fits, methodcaller("joint_logpdf", block))

    @override
    def _predict_ahead(self, steps: Array) -> Predictive:
        leader = self._fits.get_fit(self._posterior.mode)
        if leader._predict_ahead(steps) is leader:
            return self
        return self.derive_mixture(methodcaller("_predict_ahead", steps))

    @cached_property
    def _location_scale(self) -> tuple[Array, Array]:
        return self._fits.estimate_location_scale(self._posterior.nodes)

    @cached_property
    def _has_kinks(self) -> bool:
        """Whether an end of the support moves with the constant, and so can cross a point."""
        values = self._posterior.nodes.values
        first, last = (self._fits.find_support([v]) for v in (values.min(), values.max()))
        return not np.array_equal(first, last)

    @cached_property
    def _extreme_values(self) -> list[float]:
        """The outermost nodes, and those ends of the prior's range at which there is a fit."""
        nodes = self._posterior.nodes.values
        values = [nodes.min(), nodes.max()]
        for value in self._posterior.prior.list_probes(self.m):
            with suppress(MinimaxError):
                self._fits.check_propriety(value)
                values.append(value)
        return values

    @cached_property
    def _support(self) -> tuple[Array, Array]:
        """The union. An end that moves with a constant of unbounded range is taken as infinite."""
        low, high = self._fits.find_support([self._posterior.mode])
        if np.isinf([low, high]).all():
            return low, high
        outer_low, outer_high = self._fits.find_support(self._extreme_values)
        if np.isfinite([self._posterior.prior.lower, self._posterior.prior.upper]).all():
            return np.minimum(low, outer_low), np.maximum(high, outer_high)
        return np.where(outer_low < low, -np.inf, low), np.where(outer_high > high, np.inf, high)

    def _evaluate_many(self, function: Callable[[Array], Array], points: Array) -> Array:
        if self.shape:
            return function(points + np.zeros(self.shape))
        flat = np.ravel(points)
        return interpolate_function(
            lambda part: function(part.ravel()).reshape(part.shape), flat, _MIN_INTERPOLATED_POINTS
        ).reshape(np.shape(points))

    def _average_logs(self, upper: bool | None, log_floor: Array | float, y: Array) -> Array:
        """`y` is flat, or ends with `shape`."""

        def log_function(nodes: ShapeNodes, index: Array) -> Array:
            if not self.shape:
                return self._fits.compute_logs(nodes, y[index], upper)
            return self._fits.compute_logs(nodes, y, upper).reshape(-1, y.size)[:, index]

        floors = np.broadcast_to(log_floor, y.shape).ravel()
        logs = self._posterior.compute_log_means(
            log_function, y.size, floors, self._tolerance, self._has_kinks
        )
        return logs.reshape(y.shape)

    def _search_quantiles(self, upper: bool, p: Array) -> Array:
        """First on the posterior's own nodes, with no check of the error."""
        arrays = (upper, *self._get_support(), *self._estimate_location_scale())
        sides, low, high, location, scale = (np.full(p.shape, a).ravel() for a in arrays)
        points, nodes = location.astype(float), self._posterior.nodes

        def evaluate(is_rough: bool, y: Array, _: Array, index: Array) -> Sequence[Array]:
            points[index] = y
            y, index = (points.reshape(p.shape), index) if self.shape else (y, np.arange(len(y)))
            if is_rough:
                logs = self._fits.estimate_tails(nodes, y, upper).reshape(2, -1)[:, index]
                return *logs, np.zeros(logs.shape[1])
            densities = self._fits.estimate_tails(nodes, y, upper)[1]
            tails = self._average_logs(upper, LOG_FLOOR, y)
            if (tails < -12).any():
                densities = self._average_logs(None, np.inf, y)
            return tails.ravel()[index], densities.ravel()[index]

        return search_quantiles(
            partial(evaluate, False),
            p.ravel(),
            sides,
            (low, high),
            (location, scale),
            start=location + (2 * upper - 1) * scale / 2 * (np.log1p(-p) - np.log(p)).ravel(),
            approximate=partial(evaluate, True),
            tolerance=max(3e-5, self._tolerance),
        ).reshape(p.shape)


class DerivedMixture(ShapeMixture):
    def __init__(self, parent: ShapeMixture, fits: ConditionalFits, shape: tuple[int, ...]) -> None:
        super().__init__(parent._posterior, fits, parent.name, parent.m, shape)
        self._parent, self.integrated_constants = parent, parent.integrated_constants

    @cached_property
    def plug_in(self) -> Predictive:
        return self._fits.get_fit(self._parent._estimated_value).plug_in


def average_results(
    posterior: ShapePosterior, fits: ConditionalFits, log_function: Callable[[Predictive], object]
) -> Array:
    """The log of the posterior mean of an array of results, given each component's logs."""
    shape = np.asarray(log_function(fits.get_fit(posterior.mode))).shape
    return posterior.compute_log_means(
        lambda nodes, index: fits.map_fits(nodes, log_function).reshape(len(nodes.values), -1)[
            :, index
        ],
        int(np.prod(shape)),
    ).reshape(shape)


def draw_mixture(
    posterior: ShapePosterior,
    fits: ConditionalFits,
    outer: tuple[int, ...],
    inner: tuple[int, ...],
    rng: Seed,
    n: int | None,
) -> Array:
    """Draws of shape `outer + inner`, or paths. Each entry of `outer` has one node's value."""
    rng, (values, log_weights, _) = create_generator(rng), posterior.nodes
    choices = np.searchsorted(np.cumsum(np.exp(log_weights))[:-1], rng.random(outer))
    leader = fits.get_fit(posterior.mode)
    draws = np.empty(outer + leader.rvs((0, *inner), rng, n=n).shape[1:])
    for index in np.unique(choices):
        mask = choices == index
        draws[mask] = fits.get_fit(values[index]).rvs((int(mask.sum()), *inner), rng, n=n)
    return draws[()]


def _derive_component(
    fits: ConditionalFits, derive: Callable[[Predictive], Predictive], value: float
) -> Predictive:
    return derive(fits.get_fit(value))
