"""The posterior model of a rotation of the circle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.optimization import maximize_on_grids
from minimaxsym.numerics.quadrature import QuadratureIntervals, build_intervals
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.integrators.adaptive import InnerAxis, RowIntegrand
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.line.factors import ValueCounts
from minimaxsym.posterior.model import PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.sums import Block, sum_blocks, sum_terms

_GRID_SIZES = 6 * 2 ** np.arange(3, 13)


@dataclass
class WrappedDensity:
    """A base density on at most one period, repeated along the line."""

    base: BaseDensity
    period: float

    def logpdf(self, offset: Array, origin: Array) -> Array:
        return self.base.logpdf(offset - self.period * self._count_periods(offset, origin), origin)

    def logit_cdf(self, offset: Array, origin: Array) -> Array:
        """The log odds of the arc that runs from the base density's lower end to the point."""
        offset = offset - self.period * self._count_periods(offset, origin)
        return self.base.logit_cdf(offset, origin)

    def compute_arc_logit(self, nodes: Nodes, start: Array | float, end: Array) -> Array:
        """The log odds that a value lies between `start` and `end`, at most a period apart."""
        first, last = (nodes.standardize_values(point) for point in (start, end))
        below = [1 / (1 + np.exp(-self.logit_cdf(*point))) for point in (first, last)]
        periods = self._count_periods(*last) - self._count_periods(*first)
        mass = np.clip(periods + below[1] - below[0], 0, 1)
        return np.log(mass) - np.log1p(-mass)

    def compute_arc_log_mass(self, nodes: Nodes, start: Array, end: Array) -> Array:
        """The log of that probability, accurate where it is small."""
        offset, origin = nodes.standardize_values(start)
        offset = offset - self.period * self._count_periods(offset, origin)
        length = end - start + 0 * offset
        # The arc is cut where the base density's period ends.
        first = np.minimum(length, self.base.lower + self.period - origin - offset)
        edge, rest = np.array(self.base.lower), length - first
        return np.logaddexp(
            self.base.compute_log_mass((offset, origin), (offset + first, origin), first),
            self.base.compute_log_mass((0 * rest, edge), (rest, edge), rest),
        )

    @cached_property
    def min_grid_size(self) -> float:
        """The smallest trapezoid grid that integrates the density; infinite if it is not smooth."""
        errors = [np.inf, np.inf]
        for size in _GRID_SIZES:
            z = (np.arange(size) + np.array([[0.318], [0.647]])) * (self.period / size)
            totals = np.exp(self.logpdf(z, np.array(self.base.lower))).mean(1) * self.period
            errors.append(np.abs(totals - 1).max())
            if errors[-1] < 1e-12:  # with a weak kink, the error falls only as a power of the size
                return int(size) if errors[-3] > 1e-8 else np.inf
        return np.inf

    def _count_periods(self, offset: Array, origin: Array) -> Array:
        return np.floor((offset + (origin - self.base.lower)) / self.period)


class CircleModel(PosteriorModel):
    """Y = Z + μ, modulo the period. The integral is over the z of the value 0, which is −μ."""

    dimension = 1
    future: WrappedDensity

    def __init__(
        self,
        density: WrappedDensity,
        data: ValueCounts,
        arcs: Array,
        log_prior: Callable[[Array], Array] | None = None,
        prior_start: float = 0.0,
    ) -> None:
        """`arcs` has the starts, the ends and the counts of censored values in its rows.

        The prior is uniform, or a function of μ on the period from `prior_start`.
        """
        self.future, self.data, self.arcs = density, data, arcs
        self.size = float(data.counts.sum() + arcs[2].sum())
        self.log_prior, self.prior_start = log_prior, prior_start
        self.is_smooth = density.min_grid_size < np.inf

    @property
    def cost(self) -> float:
        return len(self.data.values) + 4 * self.arcs.shape[1]

    @property
    def log_density_bound(self) -> float:
        return -np.log(self.future.base.peak_width)

    def compute_log_likelihood(self, nodes: Nodes) -> Array:
        starts, ends, counts = self.arcs

        def compute_logs(block: Block) -> Array:
            return self.future.compute_arc_log_mass(nodes, starts[block], ends[block])

        exact = sum_terms(self.future.logpdf, nodes, *self.data)
        return exact + sum_blocks(compute_logs, nodes, counts)

    def compute_log_integrand(self, nodes: Nodes) -> Array:
        logs = self.compute_log_likelihood(nodes)
        if not self.log_prior:
            return logs
        rotation = np.mod(nodes.compute_y(0.0) - self.prior_start, self.future.period)
        return logs + self.log_prior(self.prior_start + rotation)

    def generate_grids(self) -> Iterator[Grid]:
        # With fewer nodes than the density needs, a narrow mode could lie unseen between two.
        sizes = _GRID_SIZES[2 * self.future.min_grid_size <= _GRID_SIZES]
        for size in () if self.log_prior else sizes:
            step = self.future.period / size
            yield Grid(_build_rotations(step * np.arange(size)), step, periodic=True)

    def build_axis(self, points: Array) -> CircleAxis:
        return CircleAxis(self, points)

    def find_unresolved_ranges(self, nodes: Nodes) -> list[tuple[float, float]]:
        return [] if self.is_smooth and len(nodes.offset) == 1 else [(-np.inf, np.inf)]

    def maximize_likelihood(self, nodes: Nodes) -> float:
        """The maximum-likelihood μ, by a search around the best of these nodes."""
        positions = np.mod(nodes.compute_z(0.0).ravel(), self.future.period)
        best = positions[np.nanargmax(self.compute_log_likelihood(nodes))]
        radius = 3 * self.future.base.peak_width / self.size**0.5
        low, high = best + radius * np.array([[[-1.0]], [[1.0]]])
        maximizer, _ = maximize_on_grids(
            lambda z: self.compute_log_likelihood(_build_rotations(z)), low, high, 14
        )
        return -float(maximizer[0])


class CircleAxis(InnerAxis):
    """One period, cut wherever a value meets a breakpoint or a mode of the base density."""

    def __init__(self, model: CircleModel, points: Array) -> None:
        self.model, self.points = model, points
        self.analytic = not (model.log_prior or model.future.base.singular.any())

    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        model, row_count = self.model, len(self.points)
        base, period = model.future.base, model.future.period
        values = model.data.select_representatives() if model.is_smooth else model.data.values
        values = np.union1d(values, model.arcs[:2])
        origins = base.modes if model.is_smooth else base.critical_points
        x = np.hstack([np.tile(values, (row_count, 1)), self.points])
        x, origin = np.repeat(x, len(origins), axis=1), np.tile(origins, x.shape)
        # The prior may jump where its period starts.
        x, origin = (
            np.pad(field, ((0, 0), (0, 1)), constant_values=value)
            for field, value in ((x, model.prior_start), (origin, 0.0))
        )
        position = np.mod(origin - x, period)
        order = np.argsort(position, axis=1)
        order = np.hstack([order, order[:, :1]])  # the first breakpoint also closes the circle
        x, origin, position = (np.take_along_axis(a, order, 1) for a in (x, origin, position))
        position[:, -1] += period
        self._x, self._origin = x.ravel(), origin.ravel()
        row = np.repeat(np.arange(row_count), x.shape[1])
        width = np.full(x.size, base.peak_width / model.size**0.5)
        singular = np.isin(self._origin, base.breakpoints[base.singular])
        return build_intervals(row, position.ravel(), width, singular, bounded=True)

    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        x, origin = self._x[breakpoint, None], self._origin[breakpoint, None]
        return Nodes(x, origin, offsets, np.ones(x.shape), np.zeros(x.shape))


def _build_rotations(z: Array) -> Nodes:
    return Nodes.from_pivot(0.0, z, np.array(0.0))
