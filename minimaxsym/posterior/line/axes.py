"""The axes of adaptive quadrature over a location and a scale."""

from dataclasses import dataclass, replace

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import (
    LOG_NEGLIGIBLE,
    ORDER,
    QuadratureIntervals,
    build_intervals,
    build_intervals_from_gaps,
    reduce_max,
)
from minimaxsym.posterior.integrators.adaptive import (
    InnerAxis,
    OuterAxis,
    RowIntegrand,
    integrate_axis,
)
from minimaxsym.posterior.line.breakpoints import (
    Breakpoints,
    compute_max_log_rate,
    find_kink_breakpoints,
    find_main_breakpoints,
    find_mode_breakpoints,
    find_rate_breakpoints,
)
from minimaxsym.posterior.line.coordinates import Coordinate, LocationCoordinate, ScaleCoordinate
from minimaxsym.posterior.line.likelihood import InitialEstimate, SampleLikelihood
from minimaxsym.posterior.nodes import Nodes

ROUGH_TOLERANCE = 1e-2
_ROUGH_ORDER = 10
_MAX_UNSCREENED_KINKS = 48  # with more, a rough integral first finds those that carry mass
_LOG_KINK_MASS = -21.0  # a kink under less relative mass cannot affect a panel's integral


@dataclass
class LineAxis(InnerAxis):
    """The only parameter, or the location at given scales."""

    likelihood: SampleLikelihood
    estimate: InitialEstimate
    coordinate: Coordinate
    points: Array  # (row, point)
    analytic: bool

    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        breakpoints, coordinate = self._find_breakpoints(integrand), self.coordinate
        position = coordinate.compute_position(*breakpoints[:3])
        # Where positions round to one float, the breakpoints' own fields still order them.
        order = np.lexsort((breakpoints.origin, -breakpoints.x, position, breakpoints.row))
        self._breakpoints = breakpoints.select(order[np.isfinite(position[order])])
        row, x, origin, width, singular = self._breakpoints
        gaps = np.full(len(row) + 1, np.inf)
        gaps[1:-1] = np.where(row[1:] == row[:-1], coordinate.compute_gaps(row, x, origin), np.inf)
        intervals = build_intervals_from_gaps(row, gaps, width, singular, coordinate.max_offset)
        return self._select_feasible(intervals)

    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        return self._breakpoints.build_nodes(self.coordinate, breakpoint, offsets)

    def _find_breakpoints(self, integrand: RowIntegrand) -> Breakpoints:
        likelihood, row_count = self.likelihood, len(self.points)
        arguments = likelihood, self.estimate, self.coordinate
        breakpoints = find_main_breakpoints(*arguments, self.points)
        if not likelihood.base.log_concave:
            breakpoints = breakpoints.concatenate(self._find_peaks(integrand, breakpoints))
        if len(likelihood.step_values):
            steps = np.tile(likelihood.step_values, (row_count, 1))
            breakpoints = breakpoints.concatenate(find_mode_breakpoints(*arguments, steps))
        kink_count = sum(map(len, likelihood.kink_values))
        window = np.full(row_count, -np.inf), np.full(row_count, np.inf)
        if kink_count > _MAX_UNSCREENED_KINKS:
            if integrand.tolerance >= ROUGH_TOLERANCE:
                return breakpoints
            window = self._find_mass_window(integrand)
        if kink_count:
            return breakpoints.concatenate(find_kink_breakpoints(*arguments, *window))
        return breakpoints

    def _find_peaks(self, integrand: RowIntegrand, main: Breakpoints) -> Breakpoints:
        """Breakpoints at the values that could have a peak of their own."""
        likelihood, row_count = self.likelihood, len(self.points)
        x = np.hstack([np.tile(likelihood.peak_values, (row_count, 1)), self.points])
        if not x.size:
            return main.select(np.zeros(0, int))
        peaks = find_mode_breakpoints(likelihood, self.estimate, self.coordinate, x)
        if len(likelihood.base.modes) > 1 or not len(peaks.row):
            return peaks
        both = peaks.concatenate(main)
        nodes = both.build_nodes(self.coordinate, np.arange(len(both.row)), both.width[:, None] / 3)
        logs = integrand.evaluate_rows(nodes, both.row)[:, 0]
        scales = integrand.get_log_scales(reduce_max(logs, both.row, row_count))[peaks.row]
        return peaks.select(logs[: len(scales)] > scales + LOG_NEGLIGIBLE - likelihood.size / 4)

    def _find_mass_window(self, integrand: RowIntegrand) -> tuple[Array, Array]:
        """For each row, the positions between which all its mass lies."""
        axis = replace(self)
        axis.order = _ROUGH_ORDER
        rough = integrate_axis(axis, integrand._replace(tolerance=ROUGH_TOLERANCE))
        row, scales = rough.row, integrand.get_log_scales(rough.log_totals)
        position = self.coordinate.compute_node_position(rough.nodes, row[:, None])
        has_mass = rough.log_masses > scales[row, None] + _LOG_KINK_MASS
        has_mass[:, 1:] |= has_mass[:, :-1]
        has_mass[:, :-1] |= has_mass[:, 1:]
        low, high = (
            side * reduce_max(np.where(has_mass, side * position, -np.inf).max(1), row, len(scales))
            for side in (-1, 1)
        )
        return low, high

    def _select_feasible(self, intervals: QuadratureIntervals) -> QuadratureIntervals:
        """Drop the intervals on which an observed value would lie outside the support."""
        base = self.likelihood.base
        if base.lower == -np.inf and base.upper == np.inf:
            return intervals
        nodes = self._build_inner_nodes(intervals)
        (low, low_origin), (high, high_origin) = map(
            nodes.standardize_values, self.likelihood.required_range
        )
        feasible = (low >= base.lower - low_origin) & (high <= base.upper - high_origin)
        return intervals.select(feasible[:, 0])

    def _build_inner_nodes(self, intervals: QuadratureIntervals) -> Nodes:
        """One node inside each interval."""
        lengths = np.where(intervals.decay > 0, intervals.decay, intervals.growth)
        return self.build_nodes(intervals.breakpoint, (intervals.sign * lengths / 2)[:, None])


@dataclass
class LineRateAxis(OuterAxis):
    """The log of the rate 1/σ, outside the location."""

    likelihood: SampleLikelihood
    estimate: InitialEstimate
    points: Array
    analytic: bool
    is_inner_analytic: bool

    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        breakpoints = self._find_breakpoints()
        self._breakpoints = breakpoints.select(np.lexsort((breakpoints.x, breakpoints.row)))
        row, position, _, width, singular = self._breakpoints
        intervals = build_intervals(
            row, position, width, singular, max_offset=ScaleCoordinate.max_offset
        )
        starts = position[intervals.breakpoint] + intervals.sign * 1e-13
        return intervals.select(starts < compute_max_log_rate(self.likelihood))

    def _find_breakpoints(self) -> Breakpoints:
        return find_rate_breakpoints(self.likelihood, self.estimate, self.points)

    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> LineAxis:
        log_rate = (self._breakpoints.x[breakpoint, None] + offsets).ravel()
        coordinate = LocationCoordinate(self.estimate.pivot, log_rate, np.exp(log_rate))
        points = self.points[np.repeat(self._breakpoints.row[breakpoint], ORDER)]
        return LineAxis(self.likelihood, self.estimate, coordinate, points, self.is_inner_analytic)
