"""The posterior probability of an event: the same integral, with its axes cut at the event."""

from dataclasses import dataclass

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.optimization import maximize_on_grids
from minimaxsym.numerics.quadrature import ORDER, QuadratureIntervals
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.posterior.choice import integrate_functional
from minimaxsym.posterior.events import Event
from minimaxsym.posterior.integrators.adaptive import Axis, RowIntegrand
from minimaxsym.posterior.line.axes import LineAxis, LineRateAxis
from minimaxsym.posterior.line.breakpoints import Breakpoints, find_crossings
from minimaxsym.posterior.line.coordinates import LocationCoordinate
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.model import Functional
from minimaxsym.posterior.posterior import Posterior

_MAX_ANCHORED_Z = 1e4  # in widths of the posterior
_MAX_QUERIES = 32  # in one batch of integrals
# At a kink the error estimate exceeds the error a thousandfold, and the boundary crosses many.
_KINKED_TOLERANCE = 3e-6
_SCAN_STEPS = np.sinh(np.linspace(-7, 7, 85))  # in widths of the posterior


def compute_event_probabilities(
    posterior: Posterior[LineModel], event: Event, holds: bool
) -> Array:
    """The probability that each event holds or, if not `holds`, that it fails."""
    event, probabilities = event.standardize_events(0.0, posterior.unit), np.zeros(len(event.x))
    for start in range(0, len(event.x), _MAX_QUERIES):
        block = event.select_events(index := slice(start, start + _MAX_QUERIES))
        for component in posterior.components:
            model = _RestrictedModel(component.model, block, holds)
            integral = integrate_functional(model, Functional(block.x[:, None], None))
            probabilities[index] += np.exp(integral.log_totals - posterior.log_total)
    return probabilities


class _RestrictedModel(LineModel):
    def __init__(self, model: LineModel, event: Event, holds: bool) -> None:
        vars(self).update(vars(model))
        self._model, self._restriction = model, {"event": event, "holds": holds}
        if len(model.base.breakpoints):
            self.tolerance = _KINKED_TOLERANCE

    def build_axis(self, points: Array) -> Axis:
        axis = self._model.build_axis(points)
        if isinstance(axis, LineAxis):
            return _RestrictedAxis(**vars(axis), **self._restriction)  # type: ignore[arg-type]
        return _RestrictedRateAxis(**vars(axis), **self._restriction)  # type: ignore[arg-type]


@dataclass
class _RestrictedAxis(LineAxis):
    event: Event  # one for each row
    holds: bool

    def _find_breakpoints(self, integrand: RowIntegrand) -> Breakpoints:
        if isinstance(self.coordinate, LocationCoordinate):
            ends = np.array(self.event.compute_ends(self.likelihood.base, self.coordinate.log_rate))
            rows, width, self._ends = np.arange(ends.shape[1]), self.estimate.z_width, ends
            # Measured from a distant point, the nodes would have the rounding error of its z.
            x, pivot = self.event.x, self.estimate.pivot
            is_far = np.abs(ends) > _MAX_ANCHORED_Z * width
            origins = np.where(is_far, self.coordinate.compute_position(rows, x, ends), ends)
            cuts = Breakpoints.from_fields(rows, np.where(is_far, pivot, x), origins, width, False)
        else:
            rows, log_rates = self._find_boundary_log_rates()
            width = self.estimate.log_rate_width
            cuts = Breakpoints.from_fields(rows, np.exp(-log_rates), 1.0, width, False)
        return super()._find_breakpoints(integrand).concatenate(cuts)

    def _select_feasible(self, intervals: QuadratureIntervals) -> QuadratureIntervals:
        intervals = super()._select_feasible(intervals)
        nodes, row = self._build_inner_nodes(intervals), intervals.row[:, None]
        offset, origin = nodes.standardize_values(self.event.x[row])
        if isinstance(self.coordinate, LocationCoordinate):
            low, high = self._ends[:, row] - origin
            inside = (low < offset) & (offset < high)
        else:
            inside = self._compute_margins(nodes.log_rate, row) > 0
        return intervals.select(inside[:, 0] == self.holds)

    def _compute_margins(self, log_rate: Array, row: Array) -> Array:
        """Under the scale group."""
        event = self.event.select_events(row)
        return event.compute_margin(self.likelihood.base, np.exp(log_rate) * event.x, log_rate)

    def _find_boundary_log_rates(self) -> tuple[Array, Array]:
        """Under the scale group: the rows and the log rates at which margins change sign."""
        rows, centre = np.arange(len(self.points))[:, None], self.estimate.log_rate
        steps = (self.estimate.log_rate_width * _SCAN_STEPS).clip(-600, 600)
        grid = np.tile(centre + np.union1d(steps, [-600, -30, 30, 600]), (len(rows), 1))
        # A narrow range in which the margin is positive lies around its maximum.
        margins = self._compute_margins(grid, rows)
        if (margins <= 0).all(1).any():
            best = margins.argmax(1, keepdims=True).clip(1, grid.shape[1] - 2)
            ends = grid[rows, best - 1], grid[rows, best + 1]
            peaks = maximize_on_grids(lambda v: self._compute_margins(v, rows), *ends, 6)[0]
            grid = np.sort(np.column_stack([grid, peaks]))
            margins = self._compute_margins(grid, rows)
        row, column = np.nonzero(np.diff(margins > 0))
        low, high = grid[row, column], grid[row, column + 1]
        # Margins have any scale, so a small one is divided by its slope.
        slopes = np.nan_to_num((margins[row, column + 1] - margins[row, column]) / (high - low))
        slopes = np.where(np.abs(slopes) < 1, slopes, np.sign(slopes))

        def compute_residual(log_rate: Array, index: Array) -> Array:
            return self._compute_margins(log_rate, row[index]) / slopes[index]

        return row, solve_increasing(compute_residual, (low + high) / 2, low, high, 1.0, 1e-14)


@dataclass
class _RestrictedRateAxis(LineRateAxis):
    event: Event  # one for each row
    holds: bool

    def __post_init__(self) -> None:
        # The event's boundary may cross a kink of the likelihood at an unmarked rate.
        self.analytic &= not len(self.likelihood.base.breakpoints)

    def _find_breakpoints(self) -> Breakpoints:
        base, width, parts = self.likelihood.base, self.estimate.log_rate_width, []
        rows = np.arange(len(self.points))
        if (log_rates := self.event.find_log_rate_breakpoints(base)) is not None:
            parts.append(Breakpoints.from_fields(rows, log_rates, 0.0, width, True))
        elif len(base.breakpoints):
            # If the boundary is the same z at every rate, its crossings are known.
            near, far = (np.array(self.event.compute_ends(base, 0.0 * rows + r)) for r in (0, 1))
            for side, row in np.argwhere(np.isfinite(near) & (near == far)):
                crossings = find_crossings(self.likelihood, [(self.event.x[row], near[side, row])])
                parts.append(
                    Breakpoints.from_fields(row, crossings, 0.0, width, base.singular.any())
                )
        return super()._find_breakpoints().concatenate(*parts)

    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> LineAxis:
        event = self.event.select_events(np.repeat(self._breakpoints.row[breakpoint], ORDER))
        axis = super().build_inner_axis(breakpoint, offsets)
        return _RestrictedAxis(**vars(axis), event=event, holds=self.holds)
