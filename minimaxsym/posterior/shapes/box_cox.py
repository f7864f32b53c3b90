"""The posterior of the parameter s of a `BoxCoxSample`, at many shapes at once.

One trapezoid rule in log s serves all shapes. Means that miss the tolerance go to adaptive panels.
"""

from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.optimization import maximize_on_grids
from minimaxsym.numerics.quadrature import build_intervals, integrate_rows
from minimaxsym.numerics.trapezoid import build_check_columns, sum_with_errors
from minimaxsym.posterior.shapes.samples import BoxCoxSample, PointTerms

type RatioFunction = Callable[[PointTerms], Array]

_TOLERANCE = 2e-8
_STEP, _MAX_WIDTH = 0.4, 0.5
_STEPS = _STEP * np.arange(-27, 22)
# In widths from the mode: evenly spaced, then ever sparser along the slow decay towards s = 0.
_LEFT, _RIGHT = np.exp(-(_STEPS + 2.3) / 2.1), np.exp((_STEPS - 4) / 2.5)
_GRID, _GRID_WEIGHTS = _STEPS - _LEFT + _RIGHT, _STEP * (1 + _LEFT / 2.1 + _RIGHT / 2.5)
_STENCIL = np.array([-0.5, 0.0, 0.5])
_BLOCK_SIZE = 30_000  # terms that fit in the cache


class BoxCoxRows:
    """The posterior of log s, with one row for each shape."""

    def __init__(self, sample: BoxCoxSample, shapes: Array) -> None:
        self.sample, self.shapes = sample, np.where(shapes == 0, 1e-100, shapes)
        self.extremes = (shapes < 0).astype(float)
        sample.require_decay(shapes)
        self.modes, self.widths, self.rough_log_totals = self._find_modes()

    def integrate_grid(self) -> None:
        """Set the nodes, their weights and `log_totals`, which every other method needs."""
        rows = np.arange(len(self.shapes))
        self.log_scales = self.modes[:, None] + self.widths[:, None] * _GRID
        logs, self.log_sums = self._evaluate_integrand(rows, self.log_scales)
        maxima = logs.max(1)
        masses = np.exp(logs - maxima[:, None]) * (self.widths[:, None] * _GRID_WEIGHTS)
        totals, errors = sum_with_errors(masses, build_check_columns(_GRID.shape))
        self.weights, self.log_totals = masses / totals[:, None], maxima + np.log(totals)
        self.errors = errors / totals
        if len(rows := rows[~(self.errors <= _TOLERANCE)]):
            ends = np.outer([-np.inf, np.inf], np.ones(len(rows)))
            self.log_totals[rows] = self._integrate_rows(rows, ends[:0].T, None, ends)

    def compute_log_shares(self, log_scales: Array, upper: bool) -> Array:
        """For each row, the log probability above (`upper`) or below its log scale."""
        low, high = self.modes - 40, self.log_scales[:, -1] + 25 / self.sample.degree
        cuts = log_scales.clip(low, high)
        ends, logs = np.array([cuts, high] if upper else [low, cuts]), np.full(len(cuts), -np.inf)
        if len(rows := np.flatnonzero(ends[0] < ends[1])):
            totals = self.log_totals[rows]
            points = np.zeros((len(rows), 0))
            logs[rows] = (
                self._integrate_rows(rows, points, None, ends[:, rows], totals - 5) - totals
            )
        return logs

    def estimate_tails(self, y: Array, upper: bool, log_weights: Array) -> Array:
        """The tails and the densities of the rows' mixture, on the nodes that have weight."""
        weights = np.exp(log_weights)[:, None] * self.weights
        row, node = np.nonzero(weights > 1e-11)
        shapes, rates = self.shapes[row], np.exp(-self.log_scales[row, node])
        excess = np.maximum((y[:, None] - self.extremes[row]) * (shapes * rates), -1)
        ratios = np.exp(np.minimum(np.log1p(excess) / -shapes - self.log_sums[row, node], 700))
        terms = self.sample.estimate_tails(ratios, rates / (1 + excess), upper)
        return np.fmax(terms, 0) @ weights[row, node]

    def compute_log_means(
        self,
        points: Array,
        log_function: RatioFunction,
        log_weights: Array,
        log_floor: float | None,
    ) -> Array:
        """As (row, query). Errors count against the sum with these weights, or its floor.

        Densities have no floor, and a stricter tolerance, since their kinks are one order sharper.
        """
        step = max(1, _BLOCK_SIZE // (len(self.shapes) * len(_GRID)))
        blocks = (points[start : start + step] for start in range(0, len(points), step))
        return np.vstack(
            [self._average_block(b, log_function, log_weights, log_floor) for b in blocks]
        ).T

    def maximize_likelihoods(self) -> Array:
        """For each row, the greatest log likelihood of the standardized values."""
        rows, modes = np.arange(len(self.shapes)), self.modes[:, None]

        def compute_profile(log_scales: Array) -> Array:
            logs, log_sums = self._evaluate_integrand(rows, log_scales)
            return logs + self.sample.convert_to_profile(self.shapes[:, None], log_scales, log_sums)

        return maximize_on_grids(compute_profile, modes - 30, modes + 10, 7)[1]

    def estimate_quantiles(self, row: int, logit: Array) -> Array:
        """At the mode of one row's s."""
        log_scale, shape = self.modes[row], self.shapes[row]
        log_sum = self._evaluate_integrand(np.array([row]), np.array([[log_scale]]))[1][0, 0]
        log_t = log_sum + self.sample.invert_logit_cdf(logit)
        return self.extremes[row] + np.exp(log_scale) * np.expm1(-shape * log_t) / shape

    def _average_block(
        self,
        points: Array,
        log_function: RatioFunction,
        log_weights: Array,
        log_floor: float | None,
    ) -> Array:
        rows, y = np.arange(len(self.shapes)), points.T[..., None, None]
        logs = log_function(self._standardize_points(y, rows, self.log_scales, self.log_sums))
        logs = np.fmax(logs, -np.inf)
        shifts = np.nan_to_num(logs.max(-1), neginf=0.0)
        masses = np.exp(logs - shifts[..., None]) * self.weights
        totals, errors = sum_with_errors(masses, build_check_columns(_GRID.shape))
        means, errors = np.log(totals) + shifts, np.fmax(errors / totals, self.errors)
        # Where an end of the support crosses a point, convergence is only as a power of the step.
        orders = 1 / np.abs(self.shapes)
        differences = np.abs(masses @ (-1.0) ** np.arange(len(_GRID))) / totals
        has_kink = (self._locate_kinks(points.T[..., None], slice(None)) > -np.inf).any(0)
        errors = np.where(has_kink, np.fmax(errors, 4 * differences / 2**orders), errors)
        log_sums = log_sum_exp(means + log_weights)
        log_sums += -2 if log_floor is None else (log_floor - log_sums).clip(0, 5)
        log_scales = log_sums[:, None] - log_weights
        is_accurate = np.minimum(errors, 1e3) * np.exp(means - log_scales) <= _TOLERANCE
        query, row = np.nonzero(~is_accurate | (means == -np.inf).all(1, keepdims=True))
        if len(row):
            minima = log_scales[query, row] + self.log_totals[row]
            ends = self._enclose_masses(row, points[query], masses[query, row])
            logs = self._integrate_rows(row, points[query], log_function, ends, minima)
            means[query, row] = logs - self.log_totals[row]
        return means

    def _evaluate_integrand(self, rows: Array, log_scales: Array) -> tuple[Array, Array]:
        """The log integrand and log T, at log scales given as (row, node)."""
        values, (logs, log_sums) = self.sample.values, np.empty((2, *log_scales.shape))
        step = max(1, _BLOCK_SIZE // (log_scales.shape[1] * len(values)))
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            shapes = self.shapes[rows[block], None]
            distances = shapes * (values - self.extremes[rows[block], None])
            terms = np.exp(-log_scales[block, :, None]) * distances[:, None]
            np.log1p(terms, out=terms)
            terms *= -1 / shapes[..., None]
            logs[block], log_sums[block] = self.sample.combine_terms(
                terms, shapes, log_scales[block]
            )
        return np.fmax(logs, -np.inf), log_sums

    def _find_modes(self) -> tuple[Array, Array, Array]:
        """By Newton's method on differences: the modes, the widths, and Laplace's log marginals."""
        rows, (low, median, high) = np.arange(len(self.shapes)), self.sample.quartiles
        # s is the density's scale at y₀, which grows from the median as ξ·(y₀ − median).
        scale = 0.65 * (high - low) or 0.25
        modes = np.log(np.maximum(scale + self.shapes * (self.extremes - median), scale / 4))
        widths = np.full(len(rows), self.sample.size**-0.5)
        for _ in range(60):
            stencil = modes[:, None] + widths[:, None] * _STENCIL
            below, centre, above = self._evaluate_integrand(rows, stencil)[0].T
            slope, curvature = above - below, np.fmax(4 * (2 * centre - above - below), 0.1)
            step = (slope / curvature * widths).clip(-1.5, 1.5)
            true_widths = widths / np.sqrt(curvature)
            modes, widths = modes + step, np.minimum(true_widths, _MAX_WIDTH)
            if np.all(np.abs(step) < 0.3 * widths):
                break
        return modes, widths, centre + slope**2 / (2 * curvature) + np.log(true_widths)

    def _locate_kinks(self, y: Array, rows: Array | slice) -> Array:
        """The log scale below which y lies outside the support; -inf if there is none."""
        distances = np.where(np.isinf(y), 0, self.extremes[rows] - y)
        return np.log(np.maximum(self.shapes[rows] * distances, 0))

    def _standardize_points(
        self, y: Array, rows: Array, log_scales: Array, log_sums: Array
    ) -> PointTerms:
        shapes = self.shapes[rows, None]
        logs = shapes * (y - self.extremes[rows, None]) * np.exp(-log_scales)
        logs = np.log1p(np.maximum(logs, -1))
        return PointTerms(y, -logs / shapes - log_sums, -logs - log_scales, shapes, log_scales)

    def _enclose_masses(self, rows: Array, points: Array, masses: Array) -> Array:
        """Log scales around each row's masses on the grid; infinite if they reach an end of it."""
        has_mass = masses > 1e-10 * masses.max(1, keepdims=True)
        first, last = has_mass.argmax(1) - 1, len(_GRID) - has_mass[:, ::-1].argmax(1)
        low, high = self.log_scales[rows, first], self.log_scales[rows, last % len(_GRID)]
        kinks = self._locate_kinks(points.T, rows).max(0)
        starts_at_kink = (masses[np.arange(len(rows)), first] == 0) & (kinks > low)
        ends = np.array([np.where(starts_at_kink, kinks, low), high])
        return np.where((first < 0) | (last == len(_GRID)), [[-np.inf], [np.inf]], ends)

    def _integrate_rows(
        self,
        rows: Array,
        points: Array,
        log_function: RatioFunction | None,
        ends: Array,
        log_minima: Array | float = -np.inf,
    ) -> Array:
        """One integral for each row and its points, accurate relative to at least `log_minima`."""
        modes, widths, is_bounded = self.modes[rows], self.widths[rows], np.isfinite(ends[0])
        modes = np.where(modes > ends[0] + 3 * widths, modes, np.nan)
        positions = np.vstack([*ends, modes, *self._locate_kinks(points.T, rows)])
        positions = np.where((ends[0] <= positions) & (positions <= ends[1]), positions, np.nan)
        positions = np.sort(positions.T)
        entry, positions = np.nonzero(np.isfinite(positions))[0], positions[np.isfinite(positions)]
        widths = widths[entry] * np.where(is_bounded[entry], 8, 2)
        intervals = build_intervals(entry, positions, widths, widths < 0, max_offset=600.0)
        intervals = intervals.select(~(intervals.unbounded & is_bounded[intervals.row]))

        def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
            index = intervals.row[interval]
            log_scales = positions[intervals.breakpoint[interval], None] + offsets
            logs, log_sums = self._evaluate_integrand(rows[index], log_scales)
            if log_function:
                y = points[index].T[..., None]
                logs += log_function(self._standardize_points(y, rows[index], log_scales, log_sums))
            return np.fmax(logs, -np.inf)

        return integrate_rows(
            log_integrand,
            intervals,
            len(rows),
            analytic=True,
            order=30,
            tolerance=_TOLERANCE,
            get_log_scales=lambda logs: np.maximum(logs, log_minima),
        ).log_totals
