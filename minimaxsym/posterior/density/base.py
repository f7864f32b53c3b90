"""The distribution of Z as NumPy functions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import sympy as sp

from minimaxsym.codegen.targets.numpy import CompiledFunction
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.deferred import Deferred
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail, log_sum_exp
from minimaxsym.numerics.piecewise_polynomial import PiecewisePolynomial
from minimaxsym.numerics.transform import SECANT_NODES, SECANT_WEIGHTS

type Formula = tuple[sp.Expr, sp.Expr, sp.Expr]  # a density in z, and the ends of its support
type Point = tuple[Array, Array]  # an offset and its origin

_NORMAL_INTERQUARTILE_RANGE = 1.3489795003921634


class KernelPatch(NamedTuple):
    """The log kernel at origin + side * distance, where its formula is inaccurate in floats."""

    origin: float
    side: int
    min_distance: float
    max_distance: float
    table: PiecewisePolynomial  # asinh(log kernel) against log(distance); the kernel is 0 beyond it


@dataclass(frozen=True)
class LogKernel:
    """The log of an unnormalised density, accurate everywhere on its support."""

    formula: CompiledFunction
    overflow_formula: CompiledFunction | None  # replaces `formula` where that may overflow
    lower: float
    upper: float
    patches: tuple[KernelPatch, ...] = ()
    limits: tuple[tuple[float, float], ...] = ()  # (z, limit) where the formula is indeterminate

    def __call__(self, offset: Array, origin: Array | float | None = None) -> Array:
        """The value at origin + offset. With a breakpoint as origin, that sum is taken exactly."""
        z = offset if origin is None else offset + origin
        logs = self.formula(z)
        if not (logs.min(initial=0) > -600 and logs.max(initial=0) < 600):
            if self.overflow_formula:
                may_overflow = ~(np.abs(logs) < 600)
                logs[may_overflow] = self.overflow_formula(z[may_overflow])
            # In a far tail two overflows can meet, but an integrable density vanishes there.
            logs[~(logs < np.inf) & (np.abs(z) > 30)] = -np.inf
            for point, limit in self.limits:
                logs[z == point] = limit
        shift = 0.0 if origin is None else origin
        if self.lower > -np.inf:
            logs[offset < self.lower - shift] = -np.inf
        if self.upper < np.inf:
            logs[offset > self.upper - shift] = -np.inf
        for patch_origin, side, min_distance, max_distance, table in self.patches:
            distance = side * (offset + (shift - patch_origin))
            is_covered = (distance > min_distance) & (distance <= max_distance)
            if is_covered.any():
                r = np.log(distance[is_covered])
                is_tabulated = (r >= table.low[0] - 1e-9) & (r <= table.high[-1] + 1e-9)
                logs[is_covered] = np.where(
                    is_tabulated, np.sinh(table.evaluate_points(r)), -np.inf
                )
        return logs


@dataclass(eq=False)
class BaseDensity:
    """A normalised density with its tail probabilities and quantiles, as functions of arrays."""

    log_kernel: LogKernel
    log_normalizer: float  # the log of the kernel's integral
    breakpoints: Array  # finite ends of the support, and where the log density is not analytic
    singular: Array  # for each breakpoint, whether the density is not even one-sidedly analytic
    modes: Array
    peak_width: float  # of the narrowest peak
    log_concave: bool
    tail_indices: tuple[float, float]  # moments diverge from these orders, below and above
    linear_pieces: Array | None  # intercepts and slopes, if the log kernel is piecewise linear
    critical_points: Array  # breakpoints and modes
    # asinh(logit F) against the log distance below (branch 2k) and above (2k + 1) critical point k
    logit_table: PiecewisePolynomial
    formula: Deferred[Formula] | None = None

    @property
    def lower(self) -> float:
        return self.log_kernel.lower

    @property
    def upper(self) -> float:
        return self.log_kernel.upper

    @cached_property
    def quartiles(self) -> Array:
        return self.ppf([0.25, 0.5, 0.75])

    @property
    def robust_deviation(self) -> float:
        """The standard deviation of the normal that has the same interquartile range."""
        return (self.quartiles[2] - self.quartiles[0]) / _NORMAL_INTERQUARTILE_RANGE

    def logpdf(self, z: ArrayLike, origin: Array | float | None = None) -> Array:
        with np.errstate(all="ignore"):
            logs = self.log_kernel(np.array(z, float, ndmin=1, copy=None), origin)
        return (logs - self.log_normalizer).reshape(np.shape(z))

    def log_tail(self, z: ArrayLike, upper: Array | bool, origin: Array | float = 0.0) -> Array:
        """log P(Z > origin + z) where `upper`, and log P(Z <= origin + z) elsewhere."""
        with np.errstate(all="ignore"):
            return convert_logit_to_log_tail(self.logit_cdf(np.asarray(z, float), origin), upper)

    def compute_log_mass(self, low: Point, high: Point, width: Array) -> Array:
        """log P(low < Z < high). Their distance is `width`, which their rounding may not show."""
        start, end = self.logit_cdf(*low), self.logit_cdf(*high)
        # F(b) − F(a) = F(b)·S(a)·(1 − the odds ratio)
        logs = convert_logit_to_log_tail(end, False) + convert_logit_to_log_tail(start, True)
        logs = np.fmax(logs + np.log(-np.expm1(np.minimum(start - end, 0))), -np.inf)
        if (is_narrow := end - start < 0.02).any():  # the odds cancel
            fields = (np.broadcast_to(field, logs.shape)[is_narrow] for field in (*low, width))
            integrals = self._integrate_narrow_intervals(*fields)
            logs[is_narrow] = np.where(np.isnan(integrals), logs[is_narrow], integrals)
        return logs

    def logcdf(self, z: ArrayLike) -> Array:
        return self.log_tail(z, False)

    def ppf(self, p: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return self.invert_logit_cdf(np.log(p) - np.log1p(-np.asarray(p, float)))

    def isf(self, p: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return self.invert_logit_cdf(np.log1p(-np.asarray(p, float)) - np.log(p))

    def rvs(self, size: int | tuple[int, ...] | None, rng: np.random.Generator) -> Array:
        return self.invert_logit_cdf(rng.logistic(size=size))

    def logit_cdf(self, offset: Array, origin: Array | float = 0.0) -> Array:
        """log(F / (1 - F)) at origin + offset."""
        points = self.critical_points
        nearest: Array | int = 0
        if len(points) > 1:
            nearest = np.searchsorted((points[1:] + points[:-1]) / 2, offset + origin)
        distance = offset + (origin - points[nearest])
        branch, r = 2 * nearest + (distance > 0), np.log(np.abs(distance))
        first, last = self._branch_ranges[0].take(branch), self._branch_ranges[1].take(branch)
        clipped = np.minimum(np.maximum(r, first), last - 1e-13)
        logit = np.sinh(self.logit_table.evaluate_points(clipped, branch))
        if self.lower > -np.inf or self.upper < np.inf or not np.all(r < last):
            is_beyond_table = (r > last + 1e-9) & (branch % (2 * len(points) - 1) == 0)
            logit = np.where(is_beyond_table, np.inf * distance, logit)
            logit = np.where(offset <= self.lower - origin, -np.inf, logit)
            logit = np.where(offset >= self.upper - origin, np.inf, logit)
        return logit

    def invert_logit_cdf(self, logit: ArrayLike) -> Array:
        """The point at which `logit_cdf` has this value, by Newton's method within a bracket."""
        table, (panels, starts, stops, values) = self.logit_table, self._brackets
        with np.errstate(all="ignore"):
            target = np.arcsinh(logit)
            bracket = (np.searchsorted(values[0], target) - 1).clip(0)
            panel, start, stop = panels.take(bracket), starts.take(bracket), stops.take(bracket)
            before, after = values[0].take(bracket), values[1].take(bracket)
            low, high = np.minimum(start, stop), np.maximum(start, stop)
            t = start + (stop - start) * (target - before) / (after - before)
            for _ in range(3):
                t = np.fmin(np.fmax(t, low), high)
                slope = self._slope_table.evaluate_panels(panel, t)
                t = np.where(slope == 0, t, t - (table.evaluate_panels(panel, t) - target) / slope)
            half_width = (table.high - table.low).take(panel) / 2
            distance = np.exp(table.low.take(panel) + half_width * (1 + t.clip(low, high)))
            branch = table.branch.take(panel)
            z = self.critical_points.take(branch // 2) + distance * (branch % 2 * 2 - 1)
            z = np.where(target < values[0, 0], self.lower, z)
            z = np.where(target > values[1, -1], self.upper, z)
        return np.where(np.isnan(target), np.nan, z)

    def approximate_quantile(self, logit: Array) -> Array:
        """`invert_logit_cdf` to a few digits, by linear interpolation."""
        return np.interp(np.arcsinh(logit), *self._quantile_grid)

    def _integrate_narrow_intervals(self, offset: Array, origin: Array, width: Array) -> Array:
        """By Gauss's rule between breakpoints; NaN where the density varies too much for it."""
        inner = (self.breakpoints[:, None] - origin - offset).clip(0, width)
        edges = np.vstack([0 * width, inner, width])
        lengths = np.diff(edges, axis=0)
        logs = self.logpdf(offset + edges[:-1] + lengths * SECANT_NODES[:, None, None], origin)
        is_rough = ((np.ptp(logs, axis=0) > 0.1) & (lengths > 0)).any(0)
        logs = np.where(
            lengths > 0, logs + np.log(lengths * SECANT_WEIGHTS[:, None, None]), -np.inf
        )
        return np.where(is_rough, np.nan, log_sum_exp(logs.reshape(-1, len(width)).T))

    @cached_property
    def _quantile_grid(self) -> tuple[Array, Array]:
        asinh_logits = np.linspace(-7.4, 7.4, 297)
        return asinh_logits, self.invert_logit_cdf(np.sinh(asinh_logits)).clip(-1e300, 1e300)

    @cached_property
    def _slope_table(self) -> PiecewisePolynomial:
        slopes = np.polynomial.polynomial.polyder(self.logit_table.coefficients)
        return self.logit_table._replace(coefficients=slopes)

    @cached_property
    def _branch_ranges(self) -> Array:
        """The first and last log distance of each branch; zeros for one outside the support."""
        table, ranges = self.logit_table, np.zeros((2, 2 * len(self.critical_points)))
        ranges[0, table.branch[::-1]], ranges[1, table.branch] = table.low[::-1], table.high
        return ranges

    @cached_property
    def _brackets(self) -> tuple[Array, Array, Array, Array]:
        """Subintervals of the table's panels, in the order of z, with the values at their ends."""
        table, part_count = self.logit_table, 32
        side = table.branch % 2 * 2 - 1
        order = np.lexsort((side * table.low, table.branch))
        grid = side[order, None] * np.linspace(-1, 1, part_count + 1)
        panels, starts, stops = order.repeat(part_count), grid[:, :-1].ravel(), grid[:, 1:].ravel()
        values = [table.evaluate_panels(panels, starts), table.evaluate_panels(panels, stops)]
        return panels, starts, stops, np.maximum.accumulate(values, axis=1)
