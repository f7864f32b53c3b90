"""The fits of a GEV or generalized Pareto sample at many shapes, vectorized over the shapes."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import override

import numpy as np
lazy from scipy.special import exprel, gammainc, gammaincc, gammaln

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.shapes.box_cox import BoxCoxRows, RatioFunction
from minimaxsym.posterior.shapes.posterior import LOG_FLOOR, ShapeNodes
from minimaxsym.posterior.shapes.samples import BoxCoxSample, ExponentialSample, PointTerms
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.shapes.conditional import ConditionalFits
lazy from minimaxsym.posterior.events import (
    ContentEvent,
    Event,
    LocationEvent,
    MeanEvent,
    QuantileEvent,
    ScaleEvent,
)

_GAMMA_STEPS = (0.45, 0.15)  # in standard deviations
_MAX_ROW_SETS = 16
_NEWTON_STEPS = 12


class BoxCoxFits(ConditionalFits):
    """What it does not override goes to one fit for each shape."""

    node_count, population_tolerance, is_vectorized = 52, 1e-6, True

    def __init__(self, fit: Callable[[float], Predictive], sample: BoxCoxSample) -> None:
        super().__init__(fit)
        self._sample, self._rows = sample, dict[bytes, BoxCoxRows]()
        self._log_constant = sample.log_constant - sample.degree * math.log(sample.unit)

    @override
    def check_propriety(self, value: float) -> None:
        self._sample.require_decay(np.array([value]))

    @override
    def compute_log_marginals(self, values: Array) -> Array:
        return self._get_rows(values).log_totals + self._log_constant

    @override
    def estimate_log_marginals(self, values: Array) -> Array:
        return BoxCoxRows(self._sample, values).rough_log_totals + self._log_constant

    def maximize_likelihood(self, value: float) -> float:
        """The greatest log likelihood at this shape."""
        (log,) = BoxCoxRows(self._sample, np.array([value])).maximize_likelihoods()
        return log - self._sample.size * math.log(self._sample.unit)

    @override
    def compute_logs(self, nodes: ShapeNodes, y: Array, upper: bool | None) -> Array:
        log_function = partial(self._sample.compute_logs, upper)
        if upper is not None:
            return self._average_rows(nodes, y[:, None], log_function)
        logs = self._average_rows(nodes, y[:, None], log_function, None)
        return logs - math.log(self._sample.unit)

    @override
    def estimate_tails(self, nodes: ShapeNodes, y: Array, upper: bool) -> Array:
        rows, x = self._get_rows(nodes.values), self._standardize_values(y)
        return np.log(rows.estimate_tails(x, upper, nodes.log_weights) / [[1], [self._sample.unit]])

    @override
    def estimate_location_scale(self, nodes: ShapeNodes) -> tuple[Array, Array]:
        rows, row = self._get_rows(nodes.values), int(nodes.log_weights.argmax())
        low, centre, high = self._sample.unit * rows.estimate_quantiles(row, np.array([-1.0, 0, 1]))
        return self._sample.origin + centre, high - low

    @override
    def find_support(self, values: list[float]) -> tuple[Array, Array]:
        return np.array(self._sample.lower), np.array(np.inf)

    @override
    def find_tail_index(self, value: float, upper: bool) -> Array:
        """That of σ or, if it is less, that of Z."""
        return np.array(min(self._sample.degree, 1 / value if upper and value > 0 else np.inf))

    @override
    def has_smooth_probability(self, event: Event) -> bool:
        return event.mean_count == 1 and not isinstance(event, ContentEvent)

    @override
    def compute_probabilities(
        self, nodes: ShapeNodes, event: Event, holds: bool, sample: Array
    ) -> Array:
        has_scale_only = isinstance(self._sample, ExponentialSample)
        if event.mean_count > 1 or (has_scale_only and isinstance(event, ContentEvent)):
            return super().compute_probabilities(nodes, event, holds, sample)
        event = event.standardize_events(self._sample.origin, self._sample.unit)
        integrate = self._integrate_scale_event if has_scale_only else self._average_gamma_event
        events = (event.select_events(slice(index, index + 1)) for index in range(len(sample)))
        return np.exp(np.column_stack([integrate(nodes, each, holds) for each in events]))

    @override
    def compute_point_means(
        self, nodes: ShapeNodes, functional: PointFunctional, sample: Array
    ) -> Array:
        is_plain = not (functional.has_density or functional.shift or functional.mean_count > 1)
        for step in _GAMMA_STEPS if is_plain else ():
            log_function = partial(self._sample.average_function, functional.log_function, step)
            average = partial(self._average_rows, nodes, log_function=log_function)
            with suppress(ConvergenceError):
                return np.hstack([*map(average, functional.points[:, None])])
        return super().compute_point_means(nodes, functional, sample)

    def _integrate_scale_event(self, nodes: ShapeNodes, event: Event, holds: bool) -> Array:
        """Without a location, each event says that σ is below a bound."""
        shapes, is_below = nodes.values, getattr(event, "is_below", True)
        if isinstance(event, ScaleEvent):
            bounds = np.exp(event.log_scale)
        elif isinstance(event, QuantileEvent):
            w = np.logaddexp(0, event.logit)
            bounds = event.x / (w * exprel(shapes * w))
        else:
            assert isinstance(event, MeanEvent)
            bounds = event.x * np.maximum(1 - shapes, 0)
        log_scales = np.log(np.maximum(bounds + np.minimum(shapes, 0), 0))
        return self._get_rows(shapes).compute_log_shares(log_scales, is_below != holds)

    def _average_gamma_event(self, nodes: ShapeNodes, event: Event, holds: bool) -> Array:
        """Any value inside the data serves an event about the scale, and puts no kink."""
        points = np.array([[0.5 if isinstance(event, ScaleEvent) else event.x[0]]])
        log_function = partial(_compute_gamma_tails, self._sample.size, event, holds)
        if isinstance(event, ContentEvent):
            points = np.column_stack([event.x, event.end])
            log_function = partial(_compute_gamma_masses, self._sample.size, event, holds)
        rows = self._get_rows(nodes.values)
        return rows.compute_log_means(points, log_function, nodes.log_weights, LOG_FLOOR)[:, 0]

    def _average_rows(
        self,
        nodes: ShapeNodes,
        y: Array,
        log_function: RatioFunction,
        log_floor: float | None = LOG_FLOOR,
    ) -> Array:
        rows, x = self._get_rows(nodes.values), self._standardize_values(y)
        return rows.compute_log_means(x, log_function, nodes.log_weights, log_floor)

    def _standardize_values(self, y: Array) -> Array:
        return (y - self._sample.origin) / self._sample.unit

    def _get_rows(self, values: Array) -> BoxCoxRows:
        if (key := values.tobytes()) not in self._rows:
            if len(self._rows) > _MAX_ROW_SETS:
                del self._rows[list(self._rows)[3]]  # the first few are the Gauss rules'
            self._rows[key] = BoxCoxRows(self._sample, values)
            self._rows[key].integrate_grid()
        return self._rows[key]


def _compute_gamma_masses(
    size: float, event: ContentEvent, holds: bool, terms: PointTerms
) -> Array:
    """The content, exp(−a·u)·(1 − exp(−d·u)), is log-concave in u = λ·T. Newton's method finds the
    two u at which it has the required value, each from where one factor alone has that value.
    """
    excluded, (b, a) = event.excluded[0], np.exp(terms.log_ratios)
    d, log_share = b - a, np.log1p(-excluded)

    def compute_residual(u: Array) -> Array:
        return np.log(-np.expm1(-d * u)) - a * u - log_share

    roots = np.array([-np.log(excluded) / d, -log_share / a])
    is_interior = (a > 0) & (b < np.inf)
    is_possible = (d > 0) & (~is_interior | (compute_residual(np.log1p(d / a) / d) > 0))
    for _ in range(_NEWTON_STEPS):
        steps = compute_residual(roots) / (d / np.expm1(d * roots) - a)
        roots -= np.where(is_interior & np.isfinite(steps), steps, 0)
    low, high = np.where(is_possible, roots, 0)
    if holds:
        return np.log(np.maximum(gammainc(size, high) - gammainc(size, low), 0))
    return np.log(gammainc(size, low) + gammaincc(size, high))


def _compute_gamma_tails(size: float, event: Event, holds: bool, terms: PointTerms) -> Array:
    """With a Gumbel W, each event bounds λ·T, which has a gamma distribution."""
    shapes, is_below = terms.shapes, getattr(event, "is_below", terms.shapes > 0)
    if isinstance(event, ScaleEvent):  # σ = s·λ^ξ
        log_bound = (event.log_scale + terms.log_slopes[0]) / shapes
    elif isinstance(event, QuantileEvent):  # λ·t = −log F
        log_bound = np.log(np.logaddexp(0, -event.logit))
    elif isinstance(event, MeanEvent):  # E[exp(ξ·W)] = Γ(1 − ξ)
        means = np.where(np.abs(shapes) < 1e-8, np.euler_gamma, gammaln(1 - shapes) / shapes)
        log_bound = np.where(shapes < 1, -means, -np.inf)
    else:
        assert isinstance(event, LocationEvent)
        log_bound = np.log1p(np.maximum(shapes * event.threshold, -1)) / -shapes
    bounds = np.exp(np.fmax(log_bound - terms.log_ratios[0], -np.inf))
    is_lower = np.broadcast_to(is_below == holds, bounds.shape)
    return np.log(
        np.piecewise(bounds, [is_lower], [partial(f, size) for f in (gammainc, gammaincc)])
    )
