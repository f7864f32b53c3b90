"""The axes of adaptive quadrature over a linear model's parameters.

The log rate is outermost and coefficient 0 innermost. Given the rate, independent blocks of rows
integrate separately, so only the largest block counts towards the dimension.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import QuadratureIntervals, build_intervals_from_gaps
from minimaxsym.posterior.integrators.adaptive import (
    Axis,
    InnerAxis,
    OuterAxis,
    RowIntegrand,
    integrate_axis,
)
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.regression.blocks import RowBlock
from minimaxsym.posterior.regression.hyperplanes import Hyperplanes

_FAR = 1e7  # in widths: a feasible range that reaches so far is taken to be unbounded
_MAX_OUTER_KINKS = 40  # more are each so mild that subdivision costs less
_LOG_NEGLIGIBLE = -24.0  # a breakpoint this far below the integral is left out


@dataclass
class EvaluatedNodes(Nodes):
    """Nodes of a future row, with the log of likelihood × prior at each."""

    log_integrand: Array


class AxisRows(NamedTuple):
    """What the enclosing axes have fixed, for each integral along an axis."""

    coordinates: Array  # the coefficients and σ; those that are not yet fixed are at the centre
    points: Array  # the query's future values
    log_factor: Array  # the integrals over the other blocks

    def select_rows(self, index: Array) -> AxisRows:
        return AxisRows(*(field[index] for field in self))


class _DesignAxis(Axis):
    """The integrals over coordinate `index` of a block."""

    def __init__(self, block: RowBlock, rows: AxisRows, index: int) -> None:
        self.block, self.rows, self.index = block, rows, index
        self.likelihood, self.base = block.likelihood, block.likelihood.base

    def _find_vertices(self, block: RowBlock, rows: AxisRows, index: int) -> Array:
        """Each integral's two ends, and then its kinks; NaN for those outside the support."""
        likelihood, coordinates, count = block.likelihood, rows.coordinates, index + 1
        facets = block.facets.fix_coordinates(coordinates, count)
        reach = np.outer(_FAR * block.width * coordinates[:, -1], [-1, 1])
        limits = coordinates[:, index, None] + reach
        if index == likelihood.coefficient_count:
            limits = np.outer(coordinates[:, -1], [1 / _FAR, _FAR])
        planes = Hyperplanes(np.eye(count)[[index, index]], limits).append_planes(facets)
        if rows.points.size:
            planes = planes.append_planes(self._locate_future(self.base.breakpoints))
        kinks = Hyperplanes.from_likelihood(likelihood, block.kinks)
        with_kinks = planes.append_planes(kinks.fix_coordinates(coordinates, count))
        if index == 0 or with_kinks.count_vertices() <= _MAX_OUTER_KINKS:
            planes = with_kinks
        vertices, first_plane = planes.compute_vertices()
        self._kink_index = first_plane - (len(planes.normals) - len(kinks.normals))
        feasible = facets.contains_points(vertices)
        positions = np.where(feasible & (first_plane > 1), vertices[..., index], np.nan)
        ends = []
        for side, sign, extreme in ((0, -1, np.fmin), (1, 1, np.fmax)):
            is_open = feasible[:, first_plane == side].any(1) | (not likelihood.is_bounded)
            end = extreme.reduce(positions, axis=1, initial=np.nan)
            ends.append(np.where(is_open, sign * np.inf, end))
        return np.column_stack([*ends, positions])

    def _locate_future(self, z: Array) -> Hyperplanes:
        """Where the query's values have these errors."""
        (basis, root_weight), points = self.block.row, self.rows.points
        bases = np.tile(basis * root_weight, (points.shape[1], 1))
        planes = Hyperplanes.from_rows(bases, points * root_weight, z)
        return planes.fix_coordinates(self.rows.coordinates, self.index + 1)

    def _find_peaks(self, integrand: RowIntegrand, widths: Array) -> Array:
        """The highest vertex of the modes' hyperplanes in each cell of the axis, if it has mass."""
        likelihood, rows, count, modes = self.likelihood, self.rows, self.index + 1, self.base.modes
        planes = Hyperplanes.from_likelihood(likelihood, modes)
        planes = planes.fix_coordinates(rows.coordinates, count).append_planes(
            self._locate_future(modes)
        )
        vertices = planes.compute_vertices()[0] + 1e-3 * widths[:, None, None]  # clear of a pole
        row = np.repeat(np.arange(len(widths)), vertices.shape[1])
        trials = rows.select_rows(row)
        trials.coordinates[:, :count] = vertices.reshape(-1, count)
        nodes = _build_line_nodes(self.block, trials, np.zeros((len(row), 1)))
        heights = integrand.evaluate_rows(nodes, row).reshape(vertices.shape[:2])
        heights += count * np.log(widths)[:, None]
        scales = integrand.get_log_scales(heights.max(1, initial=-np.inf))
        positions = np.where(heights > scales[:, None] + _LOG_NEGLIGIBLE, vertices[..., -1], np.nan)
        cells = np.floor(positions / (3 * widths[:, None]))
        order = np.lexsort((-heights, cells))
        cells, positions = (np.take_along_axis(a, order, 1) for a in (cells, positions))
        return np.where(np.diff(cells, prepend=-np.inf) > 0, positions, np.nan)

    def _sort_breakpoints(self, vertices: Array, centres: Array, widths: Array) -> Array:
        """Sort the kinks and `centres` within the ends; NaN comes last. Kinks are marked."""
        self._ends, kinks = vertices[:, :2], vertices[:, 2:]
        low, high = self._ends[:, :1], self._ends[:, 1:]
        distance = np.fmin.reduce(np.abs(kinks - centres[:, :1]), axis=1, initial=np.inf)
        centres[distance < widths / 4, 0] = np.nan
        positions = np.hstack(
            [kinks, np.where((low < centres) & (centres < high), centres, np.nan)]
        )
        positions[~((low <= positions) & (positions <= high))] = np.nan
        self._order = np.argsort(positions, axis=1)
        self._is_kink = self._order < kinks.shape[1]
        return np.take_along_axis(positions, self._order, 1)

    def _index_breakpoints(self, positions: Array) -> None:
        self._row, self._column = np.nonzero(np.isfinite(positions))
        self._position = positions[self._row, self._column]

    def _cover_breakpoints(
        self, positions: Array, widths: Array, singular: bool = False
    ) -> QuadratureIntervals:
        """The intervals between sorted positions, as (integral, breakpoint) with NaN for none."""
        self._index_breakpoints(positions)
        row, column, gaps = self._row, self._column, np.diff(self._position)
        is_same = row[1:] == row[:-1]
        gaps = np.where(is_same, gaps * (gaps > 1e-11 * widths[row[1:]]), np.inf)
        is_singular = self._is_kink[row, column] & singular
        gaps = np.r_[np.inf, gaps, np.inf][: len(row) + 1]
        intervals = build_intervals_from_gaps(row, gaps, widths[row], is_singular, 1e100)
        end = self._ends[intervals.row, (intervals.sign > 0).astype(int)]
        is_outermost = np.isinf(gaps[intervals.breakpoint + (intervals.sign > 0)])
        return intervals.select(~is_outermost | np.isinf(end))

    def _find_coefficient_breakpoints(self, integrand: RowIntegrand) -> tuple[Array, Array]:
        """The sorted breakpoints of a coefficient, and each integral's width."""
        block, coordinates = self.block, self.rows.coordinates
        sigma, centres = coordinates[:, -1], coordinates[:, self.index, None].copy()
        if block.power:  # the rate that it eliminates falls with the distance from the centre
            sigma = np.hypot(
                sigma, np.hypot.reduce(coordinates - block.centre, 1) / self.base.peak_width
            )
        widths = block.width * sigma
        if not self.base.log_concave:
            centres = np.hstack([centres, self._find_peaks(integrand, widths)])
        vertices = self._find_vertices(block, self.rows, self.index)
        return self._sort_breakpoints(vertices, centres, widths), widths


class InterceptAxis(_DesignAxis, InnerAxis):
    """Coefficient 0, along which every kink is a breakpoint."""

    keeps_nodes = False

    def __init__(self, block: RowBlock, rows: AxisRows) -> None:
        super().__init__(block, rows, 0)
        self.analytic = not self.base.singular.any()
        self._has_many_kinks = self.analytic and len(block.kinks) * len(self.likelihood.basis) > 6
        self.order = 8 if self._has_many_kinks else 14
        self._linear_pieces: tuple[Array, Array, Array] | None = None

    @override
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        positions, widths = self._find_coefficient_breakpoints(integrand)
        likelihood = self.likelihood
        is_truncated = likelihood.is_bounded and len(self.block.kinks) > 0
        is_simple = not (is_truncated or likelihood.is_censored)
        if likelihood.slopes is not None and self.base.log_concave and is_simple:
            self._linear_pieces = self._accumulate_slopes(positions, likelihood.slopes)
        if self._has_many_kinks:
            self._drop_negligible_kinks(positions, widths, integrand)
        return self._cover_breakpoints(positions, widths, not self.analytic)

    @override
    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        row, column = self._row[breakpoint], self._column[breakpoint]
        rows, log_factors = self.rows.select_rows(row), None
        rows.coordinates[:, 0] = self._position[breakpoint]
        if self._linear_pieces:
            height, left, right = (each[row, column, None] for each in self._linear_pieces)
            log_factors = height + offsets * np.where(offsets[:, -1:] > 0, right, left)
        return _build_line_nodes(self.block, rows, offsets, log_factors)

    def _accumulate_slopes(self, positions: Array, slopes: Array) -> tuple[Array, Array, Array]:
        """At each breakpoint, a piecewise linear Σ log f(z) and its slopes on the two sides."""
        direction, coordinates = self.likelihood.basis[:, 0], self.rows.coordinates.copy()
        rate = np.ones((1, 1)) if self.block.power else 1 / coordinates[:, -1:]
        jumps, is_kink = np.zeros(positions.shape[1]), self._kink_index >= 0
        direction = direction * self.likelihood.counts
        changes = np.outer(np.abs(direction), np.diff(slopes)[: len(self.block.kinks)]).ravel()
        jumps[np.flatnonzero(is_kink)] = changes[self._kink_index[is_kink]]
        first = -direction @ np.where(direction > 0, slopes[-1], slopes[0])
        right = rate * (first + np.cumsum(jumps[self._order], axis=1))
        # Sum outwards from the centre, since the heights at outliers have large rounding errors.
        start = np.nan_to_num(np.abs(positions - coordinates[:, :1]), nan=np.inf).argmin(1)[:, None]
        coordinates[:, :1] = np.take_along_axis(positions, start, 1)
        rises = np.nan_to_num(right[:, :-1] * np.diff(positions, axis=1))
        is_after = np.arange(rises.shape[1]) >= start
        heights = np.zeros(positions.shape)
        heights[:, 1:] = np.cumsum(rises * is_after, axis=1)
        heights[:, :-1] -= np.cumsum((rises * ~is_after)[:, ::-1], axis=1)[:, ::-1]
        heights += _sum_along_lines(self.block, coordinates, np.zeros(start.shape))
        return heights, right - rate * jumps[self._order], right

    def _drop_negligible_kinks(
        self, positions: Array, widths: Array, integrand: RowIntegrand
    ) -> None:
        """Keep the ends, and the breakpoints that have mass or are beside one that has."""
        self._index_breakpoints(positions)
        count, heights = len(self._row), np.full(positions.shape, -np.inf)
        nodes = self.build_nodes(np.arange(count), np.zeros((count, 1)))
        heights[self._row, self._column] = integrand.evaluate_rows(nodes, self._row)[:, 0]
        highest, log_widths = heights.max(1), np.log(widths)
        threshold = integrand.get_log_scales(highest + log_widths) - log_widths + _LOG_NEGLIGIBLE
        # Linear pieces are extrapolated from the last breakpoints, so these must be past the peak.
        has_mass = np.pad(heights >= np.minimum(threshold, highest - 3)[:, None], ((0, 0), (1, 1)))
        kept = has_mass[:, :-2] | has_mass[:, 1:-1] | has_mass[:, 2:]
        positions[~kept & (self._ends[:, :1] < positions) & (positions < self._ends[:, 1:])] = (
            np.nan
        )


class SlopeAxis(_DesignAxis, OuterAxis):
    """A coefficient other than the first."""

    def __init__(self, block: RowBlock, rows: AxisRows, index: int) -> None:
        super().__init__(block, rows, index)
        self.analytic = not (len(block.kinks) or self.base.singular.any())
        self.order = 14

    @override
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        return self._cover_breakpoints(*self._find_coefficient_breakpoints(integrand))

    @override
    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> Axis:
        rows = self.rows.select_rows(np.repeat(self._row[breakpoint], offsets.shape[1]))
        rows.coordinates[:, self.index] = (self._position[breakpoint, None] + offsets).ravel()
        return _build_coefficient_axis(self.block, rows, self.index - 1)


class LogRateAxis(_DesignAxis, OuterAxis):
    """The log rate, with a breakpoint at that of each mode."""

    def __init__(
        self, blocks: list[RowBlock], points: Array, mode_log_rates: Array, tolerance: float
    ) -> None:
        block = blocks[0]
        super().__init__(block, _start_rows(block, points), block.likelihood.coefficient_count)
        self._blocks, self._mode_log_rates, self._tolerance = blocks, mode_log_rates, tolerance
        self.analytic = not (len(block.kinks) or self.base.singular.any())
        self.order = 14

    @override
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        count = len(self.rows.points)
        parts = [self._find_vertices(self.block, self.rows, self.index)]
        for block in self._blocks[1:]:
            rows = _start_rows(block, np.zeros((count, 0)))
            parts.append(self._find_vertices(block, rows, block.likelihood.coefficient_count))
        ends = np.array([part[:, :2] for part in parts])
        columns = [ends[..., 1].min(0), ends[..., 0].max(0).clip(0), *(p[:, 2:] for p in parts)]
        sigmas = np.column_stack(columns)
        sigmas[:, 2:][sigmas[:, 2:] < self.block.centre[-1] / _FAR] = np.nan
        degrees = sum(block.likelihood.residual_degrees for block in self._blocks)
        widths = np.full(count, 1.5 / math.sqrt(max(degrees, 1)))
        centres = np.unique(np.round(self._mode_log_rates / widths[0] / 3), return_index=True)[1]
        centres = np.tile(self._mode_log_rates[centres], (count, 1))
        positions = self._sort_breakpoints(-np.log(sigmas), centres, widths)
        return self._cover_breakpoints(positions, widths)

    @override
    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> Axis:
        points = np.repeat(self.rows.points[self._row[breakpoint]], offsets.shape[1], axis=0)
        sigma = np.exp(-self._position[breakpoint, None] - offsets).ravel()
        return build_block_axis(self._blocks, points, sigma, self._tolerance)


def build_block_axis(
    blocks: list[RowBlock], points: Array, sigma: Array | float, tolerance: float
) -> Axis:
    """The outermost coefficient of the first block at these σ, with the others integrated."""
    log_factor = np.zeros(len(points))
    for block in blocks[::-1]:
        rows = _start_rows(block, points if block is blocks[0] else points[:, :0])
        rows.coordinates[:, -1] = sigma
        rows.log_factor[:] = log_factor * (block is blocks[0])
        axis = _build_coefficient_axis(block, rows, block.likelihood.coefficient_count - 1)
        if block is not blocks[0]:
            integrand = RowIntegrand(get_log_integrand, np.arange(len(points)), tolerance)
            log_factor += integrate_axis(axis, integrand).log_totals
    return axis


def get_log_integrand(nodes: Nodes, _query: Array | None = None) -> Array:
    assert isinstance(nodes, EvaluatedNodes)
    return nodes.log_integrand


def _start_rows(block: RowBlock, points: Array) -> AxisRows:
    return AxisRows(np.tile(block.centre, (len(points), 1)), points, np.zeros(len(points)))


def _build_coefficient_axis(block: RowBlock, rows: AxisRows, index: int) -> Axis:
    return SlopeAxis(block, rows, index) if index else InterceptAxis(block, rows)


def _build_line_nodes(
    block: RowBlock, rows: AxisRows, offsets: Array, log_factors: Array | None = None
) -> EvaluatedNodes:
    """The nodes at these offsets of coefficient 0, as (line, node), from each line's origin."""
    likelihood, (future_basis, root_weight) = block.likelihood, block.row
    if log_factors is None:
        log_factors = _sum_along_lines(block, rows.coordinates, offsets)
    sigma = rows.coordinates[:, -1:]
    if block.power:
        logs, log_rate = block.power.integrate_rate(log_factors)
    else:
        log_rate = -np.log(sigma)
        logs = log_factors + (rows.log_factor[:, None] + likelihood.size * log_rate)
    fitted = rows.coordinates[:, :-1] @ future_basis[:, None]
    x, origin = fitted, np.zeros(fitted.shape)
    # Where a future value is on a breakpoint, offsets from that keep their digits.
    for breakpoint in likelihood.base.breakpoints:
        for y in rows.points.T[..., None]:
            distance = np.abs(y - fitted - breakpoint * sigma / root_weight)
            is_on = distance < 1e-13 * (np.abs(y) + sigma)
            x, origin = np.where(is_on, y, x), np.where(is_on, breakpoint, origin)
    log_rate = log_rate + math.log(root_weight)
    rate = np.exp(log_rate)
    return EvaluatedNodes(x, origin, -future_basis[0] * rate * offsets, rate, log_rate, logs)


def _sum_along_lines(block: RowBlock, coordinates: Array, offsets: Array) -> Array:
    """Σ log f(z) at offsets that are known to be feasible. An eliminated rate counts as 1."""
    likelihood, base, sums = block.likelihood, block.likelihood.base, np.empty(offsets.shape)
    direction = likelihood.basis[:, :1, None]
    for lines in likelihood.split_nodes(*offsets.shape):
        rate = np.ones((1, 1)) if block.power else 1 / coordinates[lines, -1:]
        origin = likelihood.compute_residuals(coordinates[lines, :-1].T)[..., None] * rate
        z = direction * (-rate * offsets[lines])
        if base.singular.any():
            for breakpoint in base.breakpoints:
                origin[np.abs(origin - breakpoint) < 1e-12 * (1 + rate)] = breakpoint
            sums[lines] = likelihood.sum_log_factors(z, rate, origin)
            continue
        z += origin
        if likelihood.is_bounded:  # against rounding at the ends
            np.clip(z, base.lower, base.upper, out=z, where=likelihood.widths[:, None, None] == 0)
        sums[lines] = likelihood.sum_log_factors(z, rate)
    return sums
