"""The posterior model of a location, a scale or both."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.adaptive import (
    AdaptiveIntegral,
    Axis,
    RowIntegrand,
    integrate_axis,
)
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.line.axes import ROUGH_TOLERANCE, LineAxis, LineRateAxis
from minimaxsym.posterior.line.coordinates import Coordinate, LocationCoordinate, ScaleCoordinate
from minimaxsym.posterior.line.grids import COARSE_GRID, FINE_GRID, WIDE_GRID, find_mode
from minimaxsym.posterior.line.likelihood import InitialEstimate, SampleLikelihood
from minimaxsym.posterior.model import CONSTANT_ONE, PosteriorModel
from minimaxsym.posterior.nodes import Nodes

_MIN_RECENTRED_SIZE = 5000  # from this size, a rough integral that centres the nodes saves time
_MIN_UNIMODAL_SIZE = 14  # below it, a heavy-tailed posterior outruns every grid
_LOG_PROBED_MASS = -22.0
_MODE_PROBES = np.array([[0, 0, 0, -6, 6], [0, -6, 6, 0, 0]], float)  # in z and in the log rate
_ESTIMATE_PROBES = np.array([[-4, 4], [5, 5]], float)


class LineModel(PosteriorModel):
    """A likelihood under a group on the line."""

    def __init__(
        self,
        likelihood: SampleLikelihood,
        has_location: bool,
        has_scale: bool,
        log_prior_ratio: Callable[[Nodes], Array] | None = None,
        scale_sign: int = 1,
        estimate: InitialEstimate | None = None,
    ) -> None:
        """The prior's ratio is to right Haar measure. The base density is that of scale_sign·Z."""
        self.likelihood, self.has_location, self.has_scale = likelihood, has_location, has_scale
        self.log_prior_ratio, self.scale_sign = log_prior_ratio, scale_sign
        self.estimate = estimate or likelihood.estimate_parameters(has_location, has_scale)
        self.base = self.future = likelihood.base
        self.dimension, self.size = int(has_location) + int(has_scale), likelihood.size
        self._is_centred = False

    @property
    def cost(self) -> float:
        return self.likelihood.cost

    @property
    def log_density_bound(self) -> float:
        return self.estimate.log_rate - np.log(self.base.peak_width)

    def compute_log_integrand(self, nodes: Nodes) -> Array:
        logs = self.likelihood(nodes) + self._compute_log_measure(nodes)
        return logs + self.log_prior_ratio(nodes) if self.log_prior_ratio else logs

    def generate_grids(self) -> Iterator[Grid]:
        base, size = self.base, self.likelihood.effective_size
        is_regular = base.log_concave or (len(base.modes) == 1 and size >= _MIN_UNIMODAL_SIZE)
        if self.dimension < 2 or self.log_prior_ratio or len(base.breakpoints) or not is_regular:
            return
        mode = find_mode(self.compute_log_integrand, self.estimate, size)
        if mode and (base.log_concave or self._is_only_mode(mode)):
            self.estimate, self._is_centred = mode, True
            self._refine_at(_MODE_PROBES)
            if size >= (12 if base.log_concave else 150):
                yield COARSE_GRID.build_grid(mode)
            yield (FINE_GRID if base.log_concave else WIDE_GRID).build_grid(mode)

    def build_axis(self, points: Array) -> Axis:
        likelihood, is_haar = self.likelihood, self.log_prior_ratio is None
        analytic = is_haar and not self.base.singular.any()
        if self.dimension == 1:
            coordinate = self._build_coordinate(len(points))
            return LineAxis(likelihood, self.estimate, coordinate, points, analytic)
        if not self._is_centred:
            self._centre_estimate()
        analytic_in_rate = is_haar and len(self.base.breakpoints) < 2
        return LineRateAxis(likelihood, self.estimate, points, analytic_in_rate, analytic)

    def refine_approximation(
        self, integral: AdaptiveIntegral, log_min_mass: float = _LOG_PROBED_MASS
    ) -> bool:
        """Check the binned sums at a few nodes through the mass, and at its extremes."""
        if not self.likelihood.binned_sums:
            return False
        log_weights = (integral.log_masses - integral.log_totals[integral.row, None]).ravel()
        if not len(index := np.flatnonzero(log_weights > log_min_mass)):
            return False
        nodes, cumulative = integral.nodes.take(index), np.cumsum(np.exp(log_weights[index]))
        probes = [*np.searchsorted(cumulative, cumulative[-1] * np.array([0.2, 0.5, 0.8]))]
        for parameter in (nodes.compute_z(self.estimate.pivot), nodes.log_rate):
            probes += [parameter.argmin(), parameter.argmax()]
        return self.likelihood.refine_approximation(nodes.take(np.unique(probes)))

    def find_unresolved_ranges(self, nodes: Nodes) -> list[tuple[float, float]]:
        base, (minimum, maximum) = self.base, self.likelihood.required_range
        if not base.log_concave:
            is_narrow = 30 * base.peak_width <= base.quartiles[2] - base.quartiles[0]
            if is_narrow or self.dimension < 2:
                return [(-np.inf, np.inf)]
        ranges = []
        for breakpoint in base.breakpoints:
            values = nodes.compute_y(breakpoint)
            margin = np.abs(values[:, -1] - values[:, 0]) / 20
            low, high = (values.min(1) - margin).min(), (values.max(1) + margin).max()
            low = max(low, maximum) if breakpoint == base.upper else low
            ranges.append((low, min(high, minimum) if breakpoint == base.lower else high))
        return ranges

    def compute_rate_range(self) -> tuple[float, float]:
        """The rates at which the support can cover the data."""
        (lower, upper), (low, high) = (
            (self.base.lower, self.base.upper),
            self.likelihood.required_range,
        )
        if self.has_location:
            return 0.0, np.divide(upper - lower, high - low)
        bounds = (np.divide(lower, low), low < 0), (np.divide(upper, high), high > 0)
        minima = [bound for bound, is_maximum in bounds if not is_maximum and 0 < bound < np.inf]
        maxima = [bound for bound, is_maximum in bounds if is_maximum]
        return max(minima, default=0.0), min(maxima, default=np.inf)

    def compute_support(self) -> tuple[float, float]:
        """The ends of the predictive's support."""
        edges, (low, high) = (self.base.lower, self.base.upper), self.likelihood.required_range
        if self.has_location:
            length = np.inf if self.has_scale else edges[1] - edges[0]
            return high - length, low + length
        ends = np.outer(edges, 1 / np.array(self.compute_rate_range()))
        ends[np.isnan(ends)] = 0
        return ends.min(), ends.max()

    def compute_collapse_growth(self) -> tuple[Array, Array]:
        """The points onto which σ can shrink, and the likelihood's power of 1/σ as it does."""
        points = self.likelihood.exact_values if self.has_location else np.zeros(1)
        low, high = self.likelihood.required_range
        if not len(points) and high <= low:  # every point between them satisfies all bounds
            near = np.clip(0, high, low) + np.array([-1, 1])
            points = near.clip(high, low).mean(keepdims=True)
        return points, self.likelihood.compute_collapse_growth(points)

    def _is_only_mode(self, mode: InitialEstimate) -> bool:
        """Whether no value, placed at the density's peak, has mass far from the mode."""
        x = np.union1d(self.likelihood.peak_values, self.likelihood.step_values)[:, None]
        gaps = np.diff(x, axis=0)
        span = np.log([np.ptp(x), gaps.min()]) + mode.log_rate if len(gaps) else np.zeros(2)
        log_rate = mode.log_rate + np.arange(-span[0] - 1, 2 - span[1], max(0.7, np.ptp(span) / 20))
        probes = Nodes.from_pivot(x, self.base.modes[0] + 0 * x, log_rate)
        is_far = (
            np.abs(probes.compute_z(mode.pivot) - mode.z) > 0.9 * WIDE_GRID.z[-1] * mode.z_width
        )
        is_far |= log_rate > mode.log_rate + WIDE_GRID.log_rate[-1] * mode.log_rate_width
        peak = self.compute_log_integrand(mode.build_nodes(np.zeros(1), np.zeros(1)))[0]
        far = probes.take(np.flatnonzero(is_far))
        return bool(np.all(self.compute_log_integrand(far) < peak - 26))

    def _build_coordinate(self, row_count: int) -> Coordinate:
        if self.has_location:
            return LocationCoordinate(self.estimate.pivot, np.zeros(row_count), np.ones(row_count))
        return ScaleCoordinate()

    def _compute_log_measure(self, nodes: Nodes) -> Array | float:
        """Right Haar measure, per unit of the pivot's z and of the log rate."""
        return -nodes.log_rate if self.has_location else 0.0

    def _refine_at(self, steps: Array) -> None:
        if self.likelihood.binned_sums:
            self.likelihood.refine_approximation(self.estimate.build_nodes(*steps))

    def _centre_estimate(self) -> None:
        """Move the estimate to the posterior's moments, with a pivot whose z is uncorrelated."""
        self._is_centred, estimate = True, self.estimate
        self._refine_at(_ESTIMATE_PROBES)
        has_binned_kinks = self.likelihood.binned_sums and any(
            map(len, self.likelihood.kink_values)
        )
        if self.likelihood.effective_size < _MIN_RECENTRED_SIZE and not has_binned_kinks:
            return
        integrand = RowIntegrand(
            lambda nodes, _: self.compute_log_integrand(nodes), np.zeros(1, int), ROUGH_TOLERANCE
        )
        rough = integrate_axis(self.build_axis(CONSTANT_ONE.points), integrand)
        if not np.isfinite(rough.log_totals[0]):
            return
        weights = np.exp(rough.log_masses - rough.log_totals[0]).ravel()
        nodes = rough.nodes.take(np.flatnonzero(weights > 1e-9))
        average = partial(np.average, weights=weights[weights > 1e-9])
        deviation = nodes.rate - average(nodes.rate)
        slope = average(deviation * nodes.compute_z(estimate.pivot)) / average(deviation**2)
        pivot = estimate.pivot - np.nan_to_num(slope)
        parameters = nodes.compute_z(pivot), nodes.log_rate
        z, log_rate = map(average, parameters)
        z_width, log_rate_width = (
            np.clip(1.1 * average((values - average(values)) ** 2) ** 0.5, width / 1e4, 3 * width)
            for values, width in zip(parameters, estimate[3:], strict=True)
        )
        self.estimate = InitialEstimate(pivot, z, log_rate, z_width, log_rate_width)
        self.refine_approximation(rough, _LOG_PROBED_MASS - 4)
