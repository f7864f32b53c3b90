"""The likelihood f(z₁)·Π k(zᵢ | zᵢ₋₁) as a `PosteriorModel`. A node costs a pass over the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ORDER, QuadratureIntervals, build_intervals
from minimaxsym.posterior.integrators.adaptive import (
    Axis,
    InnerAxis,
    OuterAxis,
    RowIntegrand,
    integrate_axis,
)
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.line.factors import ValueCounts
from minimaxsym.posterior.line.family import NumericFamily
from minimaxsym.posterior.line.grids import COARSE_GRID, FINE_GRID, find_mode
from minimaxsym.posterior.line.likelihood import InitialEstimate
from minimaxsym.posterior.markov.transition import InnovationTransition, Transition
from minimaxsym.posterior.model import CONSTANT_ONE, PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.posterior.sums import PiecewiseLinearSum

_TERMS_PER_BLOCK = 15_000
_ROUGH_TOLERANCE = 1e-2
_MAX_UNSCREENED_KINKS = 48  # with more, only those within the window are breakpoints
_WINDOW = 9.0  # in widths of the posterior


class ChainNodes(Nodes):
    """The reference point is the last value, so that a future z has its z as the origin."""

    @override
    def standardize_values(
        self, y: Array | float, residual: Array | float = 0.0
    ) -> tuple[Array, Array]:
        return self.compute_z(y), self.offset

    @override
    def compute_z(self, y: Array | float) -> Array:
        return self.offset + self.rate * (y - self.x)


class ChainModel(PosteriorModel):
    """`log_prior_ratio` is the prior's ratio to right Haar measure."""

    future: Transition

    def __init__(
        self,
        family: NumericFamily,
        transition: Transition,
        x: Array,
        log_prior_ratio: Callable[[Nodes], Array] | None,
    ) -> None:
        self.family, self.future, self.x = family, transition, x
        self._log_prior_ratio = log_prior_ratio
        self.dimension, self.size = int(family.has_location) + int(family.has_scale), len(x)
        self._residual_sum = None
        if isinstance(transition, InnovationTransition) and transition.line and len(x) > 12:
            base, line = transition.base, transition.line
            if base.linear_pieces is not None and np.isinf([base.lower, base.upper]).all():
                residuals = ValueCounts.from_values(x[1:] + line[1] * x[:-1], np.ones(len(x) - 1))
                self._residual_sum = PiecewiseLinearSum(base, *residuals), line
        self.estimate, self._is_centred = self._match_quartiles(), False
        self._kinks = self._list_kinks()
        if family.has_scale:
            self._require_decay()

    @property
    @override
    def cost(self) -> float:
        return 10 if self._residual_sum else self.size

    @property
    @override
    def log_density_bound(self) -> float:
        return self.estimate.log_rate - np.log(self.family.base.peak_width)

    def build_nodes(self, z: Array, log_rate: Array) -> ChainNodes:
        """From the pivot's z."""
        rate = np.exp(log_rate)
        last = z + rate * (self.x[-1] - self.estimate.pivot)
        return ChainNodes(*np.broadcast_arrays(self.x[-1], 0.0, last, rate, log_rate))

    def compute_log_likelihood(self, nodes: Nodes) -> Array:
        logs = self.family.base.logpdf(nodes.compute_z(self.x[0])) + self.size * nodes.log_rate
        if self._residual_sum:
            log_sum, (_, slope, intercept) = self._residual_sum
            origin = (1 + slope) * nodes.compute_z(0.0) + intercept
            return logs + log_sum(Nodes.from_pivot(0.0, origin, nodes.log_rate))
        step = max(1, _TERMS_PER_BLOCK // max(logs.size, 1))
        for start in range(0, len(self.x) - 1, step):
            z = nodes.compute_z(self.x[start : start + step + 1].reshape(-1, *[1] * logs.ndim))
            logs += self.future.logpdf(z[1:], z[:-1]).sum(0)
        return np.fmax(logs, -np.inf)

    @override
    def compute_log_integrand(self, nodes: Nodes) -> Array:
        logs = self.compute_log_likelihood(nodes) - self.family.has_location * nodes.log_rate
        return logs + self._log_prior_ratio(nodes) if self._log_prior_ratio else logs

    @override
    def generate_grids(self) -> Iterator[Grid]:
        if not (self.dimension == 2 and self.future.is_smooth and not len(self._kinks[0])):
            return
        if mode := find_mode(self.compute_log_integrand, self.estimate, self.size):
            self.estimate, self._is_centred = mode, True
            for grid in (template.build_grid(mode) for template in (COARSE_GRID, FINE_GRID)):
                yield grid._replace(nodes=self.build_nodes(grid.nodes.offset, grid.nodes.log_rate))

    @override
    def build_axis(self, points: Array) -> Axis:
        if not self._is_centred:
            self._centre_estimate()
        if self.dimension == 2:
            return ChainRateAxis(self, points)
        return ChainAxis(self, points, np.zeros(len(points)))

    @override
    def find_unresolved_ranges(self, nodes: Nodes) -> list[tuple[float, float]]:
        return [] if self.future.is_smooth else [(-np.inf, np.inf)]

    def locate_kinks(self, points: Array, log_rate: Array, is_rough: bool) -> Array:
        """For each row, positions on the innermost axis; NaN for those that it can do without."""
        a, b, c = self.future.lines.T[..., None, None]
        future = [
            np.broadcast_to(part, (len(a), *points.shape))
            for part in (a + b, a * points + b * self.x[-1], c)
        ]
        future = [np.moveaxis(part, 0, 1).reshape(len(points), -1) for part in future]
        edges = self.family.base.breakpoints
        positions = [self._solve_lines(a, b, c, log_rate) for a, b, c in (self._kinks, future)]
        positions.append(
            self._solve_lines(
                1.0, np.repeat(points, len(edges), 1), -np.tile(edges, points.shape[1]), log_rate
            )
        )
        if (own := positions[0]).shape[1] > _MAX_UNSCREENED_KINKS:
            centre, width = self.get_anchor()
            is_kept = (np.abs(own - centre) < _WINDOW * width) & (not is_rough)
            is_kept |= (own == np.fmin.reduce(own, 1)[:, None]) | (
                own == np.fmax.reduce(own, 1)[:, None]
            )
            positions[0] = np.where(is_kept, own, np.nan)
        return np.hstack(positions)

    def get_anchor(self) -> tuple[float, float]:
        """The posterior's centre and width on the innermost axis."""
        _, z, log_rate, z_width, log_rate_width = self.estimate
        return (z, z_width) if self.family.has_location else (log_rate, log_rate_width)

    def _solve_lines(
        self, slope: Array | float, value: Array, constant: Array, log_rate: Array
    ) -> Array:
        """Where slope·(the z of 0) + rate·value + constant is 0."""
        if not self.family.has_location:
            return np.log(-constant / value) + np.zeros((len(log_rate), 1))
        return (
            -(constant + np.exp(log_rate)[:, None] * (value - slope * self.estimate.pivot)) / slope
        )

    def _list_kinks(self) -> tuple[Array, Array, Array]:
        """The arguments of `_solve_lines` for the sample's own values."""
        base, x = self.family.base, self.x
        points = base.breakpoints if base.log_concave else base.critical_points
        parts = [
            np.broadcast_arrays(a + b, a * x[1:] + b * x[:-1], c) for a, b, c in self.future.lines
        ]
        parts.append(np.broadcast_arrays(1.0, x[0], -points))
        parts.append(np.broadcast_arrays(1.0, [x.min(), x.max()], [-base.lower, -base.upper]))
        slope, value, constant = np.hstack(parts)
        return slope[mask := np.isfinite(constant)], value[mask], constant[mask]

    def _match_quartiles(self) -> InitialEstimate:
        family, base = self.family, self.family.base
        points, rate = np.quantile(self.x, [0.25, 0.5, 0.75]), 1.0
        if family.has_scale and family.has_location:
            rate = np.ptp(base.quartiles) / (np.ptp(points) or np.ptp(self.x))
        elif family.has_scale:
            rate = np.abs(base.quartiles).sum() / np.abs(points).sum()
        pivot, z = (points[1], base.quartiles[1]) if family.has_location else (0.0, 0.0)
        log_rate, root = np.log(rate) if 0 < rate < np.inf else 0.0, self.size**0.5
        return InitialEstimate(pivot, z, log_rate, 2 * base.peak_width / root, 1.1 / root)

    def _centre_estimate(self) -> None:
        """Move the estimate to the moments of a rough integral."""
        self._is_centred, estimate = True, self.estimate
        integrand = RowIntegrand(
            lambda nodes, _: self.compute_log_integrand(nodes), np.zeros(1, int), _ROUGH_TOLERANCE
        )
        rough = integrate_axis(self.build_axis(CONSTANT_ONE.points), integrand)
        if not np.isfinite(rough.log_totals[0]):
            return
        weights = np.exp(rough.log_masses - rough.log_totals[0]).ravel()
        nodes, weights = rough.nodes.take(np.flatnonzero(weights > 1e-6)), weights[weights > 1e-6]
        pivot = estimate.pivot
        if self.dimension == 2:
            covariance = np.cov(nodes.rate, nodes.compute_z(pivot), ddof=0, aweights=weights)
            pivot -= np.nan_to_num(covariance[0, 1] / covariance[0, 0])
        values = np.array([nodes.compute_z(pivot) * self.family.has_location, nodes.log_rate])
        means = np.average(values, 1, weights)
        widths = np.average((values - means[:, None]) ** 2, 1, weights) ** 0.5
        self.estimate = InitialEstimate(
            pivot, *means, *np.maximum(widths, np.array(estimate[3:]) / 1e3)
        )

    def _require_decay(self) -> None:
        """As σ shrinks onto a repeated value, or onto a level at which many innovations vanish."""
        slope, value, _ = self._kinks
        if isinstance(self.future, InnovationTransition) and (line := self.future.line):
            slope, value = np.array(1 + line[1]), self.x[1:] + line[1] * self.x[:-1]
        levels = np.zeros(1)
        if self.family.has_location:
            levels = np.append(self.x, np.divide(value, slope).round(12))
            levels, counts = np.unique(levels[np.isfinite(levels)], return_counts=True)
            levels = levels[np.argsort(-counts)[:5]]
        z = self.family.base.quartiles[1] * self.family.has_location
        nodes = Nodes.from_pivot(levels, z + 0 * levels, np.array([[20.0], [21.0]]) + 0 * levels)
        if np.any(np.diff(self.compute_log_integrand(nodes), axis=0) > -1e-6):
            raise ImproperPosteriorError(
                "the posterior is improper: the marginal diverges as the scale tends to 0, since "
                "too many values are tied or follow the transition exactly; add distinct values"
            )


@dataclass
class ChainAxis(InnerAxis):
    """The only parameter, or the pivot's z at given log rates."""

    model: ChainModel
    points: Array  # (row, point)
    log_rate: Array

    def __post_init__(self) -> None:
        self.analytic = self.model.future.is_smooth

    @override
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        is_rough, (centre, width) = integrand.tolerance >= _ROUGH_TOLERANCE, self.model.get_anchor()
        kinks = self.model.locate_kinks(self.points, self.log_rate, is_rough)
        positions = np.sort(np.column_stack([kinks, np.full(len(kinks), centre)]))
        is_finite = np.isfinite(positions)
        self._rows, self._positions = np.nonzero(is_finite)[0], positions[is_finite]
        widths, max_offset = (
            np.full(len(self._rows), width),
            1e300 if self.model.family.has_location else 600.0,
        )
        return build_intervals(self._rows, self._positions, widths, widths < 0, False, max_offset)

    @override
    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        positions = self._positions[breakpoint, None] + offsets
        if not self.model.family.has_location:
            return self.model.build_nodes(0 * positions, positions)
        return self.model.build_nodes(positions, self.log_rate[self._rows[breakpoint], None])


@dataclass
class ChainRateAxis(OuterAxis):
    """The log of the rate 1/σ, outside the location."""

    model: ChainModel
    points: Array

    def __post_init__(self) -> None:
        self.analytic = self.model.future.is_smooth

    @override
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        estimate, rows = self.model.estimate, np.arange(len(self.points))
        centres, widths = (np.full(len(rows), value) for value in estimate[2::2])
        return build_intervals(rows, centres, widths, rows < 0, max_offset=600.0)

    @override
    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> ChainAxis:
        log_rate = (self.model.estimate.log_rate + offsets).ravel()
        return ChainAxis(self.model, self.points[np.repeat(breakpoint, ORDER)], log_rate)
