"""Integrals of a base density that a population's mean needs."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import build_intervals, integrate_rows
from minimaxsym.posterior.density.base import BaseDensity

_FAR = 1e15  # in peak widths: where the slope of the log density is that of its tail
_MAX_EXPONENT = 1e6  # in inverse peak widths


@lru_cache(maxsize=64)
def compute_base_mean(base: BaseDensity) -> float:
    """E[Z]: infinite if one tail is too heavy, and NaN if both are."""
    if (diverges := np.array(base.tail_indices) <= 1).any():
        return float(np.where(diverges, [-np.inf, np.inf], 0).sum())
    # Measured from an end, the deviation vanishes at a pole there.
    centre = next(filter(np.isfinite, (base.lower, base.upper, base.quartiles[1])))
    signs = np.array([-1.0, 1.0])
    # A power tail with an index near 1 has mass beyond the floats, so its far part is analytic.
    far, indices = _FAR**2 * base.peak_width, np.array(base.tail_indices)
    remainders = np.nan_to_num(np.exp(base.logpdf(signs * far)) * far**2 / (indices - 1))

    def compute_logs(z: Array, row: Array) -> Array:
        return np.log(np.maximum(signs[row, None] * (z - centre), 0) * (np.abs(z) < far))

    logs = integrate_base_rows(base, compute_logs, np.tile([centre, -far, far], (2, 1)))
    return float(centre + signs @ (np.exp(logs) + remainders))


def compute_exponential_means(base: BaseDensity, s: Array) -> Array:
    """log(E[exp(s·Z)]) / s for each nonzero s; infinite where the expectation diverges."""
    width, centre = base.peak_width, base.quartiles[1]
    far = np.sign(s) * _FAR * width
    is_finite = np.abs(s) * _FAR * width < -base.logpdf(far) * (1 - 1e-6)
    # Beyond these, the result changes only where no posterior has mass, or rounding hides it.
    clipped = np.sign(s) * np.abs(s).clip(1e-3 / width, _MAX_EXPONENT / width)
    exponents, index = np.unique(clipped[is_finite], return_inverse=True)
    logs = integrate_base_rows(
        base, lambda z, row: exponents[row, None] * (z - centre), np.full(len(exponents), centre)
    )
    means = np.sign(s) * np.inf
    means[is_finite] = (centre + logs / exponents)[index]
    if (is_small := is_finite & (np.abs(s) < np.abs(clipped))).any():
        mean = compute_base_mean(base)
        means[is_small] = mean + (means - mean)[is_small] * (s / clipped)[is_small]
    return means


def integrate_base_rows(
    base: BaseDensity, log_function: Callable[[Array, Array], Array], cuts: Array
) -> Array:
    """log E[exp(log_function(Z, row))], with further breakpoints in each row."""
    if not len(cuts):
        return np.zeros(0)
    points = np.sort(np.column_stack([np.tile(base.critical_points, (len(cuts), 1)), cuts]))
    row, points = np.repeat(np.arange(len(cuts)), points.shape[1]), points.ravel()
    singular = np.isin(points, base.breakpoints[base.singular])
    intervals = build_intervals(row, points, np.full(len(row), base.peak_width), singular)
    start = points[intervals.breakpoint]
    intervals = intervals.select(
        np.where(intervals.sign > 0, start < base.upper, start > base.lower)
    )

    def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
        origin = points[intervals.breakpoint[interval], None]
        logs = base.logpdf(offsets, origin) + log_function(
            origin + offsets, intervals.row[interval]
        )
        return np.fmax(logs, -np.inf)

    panels = integrate_rows(log_integrand, intervals, len(cuts), analytic=False, tolerance=1e-9)
    return panels.log_totals
