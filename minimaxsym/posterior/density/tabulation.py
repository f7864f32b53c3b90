"""Analyse a base density once: its modes, its normalizer and a table of its cdf."""

from functools import lru_cache

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.validity import check_density
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.deferred import Deferred
from minimaxsym.numerics.quadrature import NODES, WEIGHTS, ConvergenceError, estimate_panel_errors
from minimaxsym.posterior.density.base import BaseDensity, LogKernel
from minimaxsym.posterior.density.cumulative import MIN_LOG_DISTANCE, CumulativeMass
from minimaxsym.posterior.density.log_kernel import LOG_UNDERFLOW, build_log_kernel

MAX_MODES = 24


def build_base_density(family: Family) -> BaseDensity:
    """The distribution of Z, for a family whose constants have values (`substitute_constants`)."""
    return tabulate_distribution(family.density, family.lower, family.upper)


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def tabulate_distribution(density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> BaseDensity:
    """The distribution whose density is proportional to a formula in z."""
    if not (lower.is_extended_real and upper.is_extended_real and lower < upper):
        raise MinimaxError(f"the support ({lower}, {upper}) is empty; change the constants")
    kernel, breakpoints, grid = build_log_kernel(density, lower, upper)
    logs = kernel(grid)
    try:
        modes, peak_width = _find_modes(kernel, breakpoints, grid, logs)
        critical_points = np.union1d(breakpoints, modes)
        mass = CumulativeMass(kernel, critical_points, peak_width, grid[logs > LOG_UNDERFLOW])
        logit_table = mass.tabulate_logit()
    except ConvergenceError:
        check_density(density, lower, upper)  # reports divergence, where it can be established
        raise
    return BaseDensity(
        kernel,
        mass.log_total,
        breakpoints,
        np.array([_is_singular(kernel, p, breakpoints, peak_width) for p in breakpoints], bool),
        modes,
        peak_width,
        len(modes) == 1 and _is_log_concave(grid, logs),
        mass.tail_indices,
        _fit_linear_pieces(kernel, breakpoints, grid, logs),
        critical_points,
        logit_table,
        Deferred((density, lower, upper)),
    )


def _find_modes(
    kernel: LogKernel, breakpoints: Array, grid: Array, logs: Array
) -> tuple[Array, float]:
    """The local maxima, and the width of the narrowest."""
    rounded = np.round(np.arcsinh(np.nan_to_num(logs, nan=-1e300)), 7)  # hides rounding noise
    starts = np.flatnonzero(np.append(True, rounded[1:] != rounded[:-1]))
    heights, stops = np.pad(rounded[starts], 1, constant_values=-1e9), [*starts[1:], len(grid)]
    runs = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
    bounds = np.concatenate([[kernel.lower], grid, [kernel.upper]]).clip(-1e300, 1e300)
    peaks = {}
    for run in runs[np.argsort(-heights[runs + 1])][: 4 * MAX_MODES]:
        low, high = bounds[starts[run]], bounds[stops[run] + 1]
        enclosed = breakpoints[(low <= breakpoints) & (breakpoints <= high)]
        mode = enclosed[0] if len(enclosed) else _locate_maximum(kernel, low, high)
        peaks[mode] = _measure_peak(kernel, mode, breakpoints)
    if not peaks:
        raise ConvergenceError("the density has no local maximum within the range of floats")
    # Local maxima far down a tail, or rounding noise there, carry negligible mass.
    threshold = max(log_mass for _, log_mass in peaks.values()) - 200
    modes = np.array(sorted(mode for mode, (_, log_mass) in peaks.items() if log_mass > threshold))
    if len(modes) > MAX_MODES:
        raise ConvergenceError(f"the density has more than {MAX_MODES} modes")
    return modes, min(peaks[mode][0] for mode in modes)


def _locate_maximum(kernel: LogKernel, low: float, high: float) -> float:
    for _ in range(12):
        points = np.linspace(low, high, 33)
        logs = np.nan_to_num(kernel(points), nan=-np.inf)
        best = np.flatnonzero(logs >= logs.max() - 1e-12)
        low, high = points[max(best[0] - 1, 0)], points[min(best[-1] + 1, 32)]
    return 0.0 if low <= 0 <= high else float(low / 2 + high / 2)


def _measure_peak(kernel: LogKernel, mode: float, breakpoints: Array) -> tuple[float, float]:
    """The distance at which the mass per log distance first peaks, and the log of that mass."""
    r = np.arange(MIN_LOG_DISTANCE, -MIN_LOG_DISTANCE, 0.25)
    sides = []
    for side in (-1, 1):
        log_mass = kernel(side * np.exp(r), mode) + r
        log_mass[~np.isfinite(log_mass)] = -np.inf
        if log_mass.max() > -np.inf:
            declines = np.flatnonzero(log_mass < np.maximum.accumulate(log_mass) - 1e-3)
            peak = int(log_mass[: declines[0]].argmax()) if len(declines) else len(r) - 1
            sides.append((float(np.exp(r[peak])), float(log_mass[peak])))
    # A side that an end of the support truncates does not measure the peak.
    return max(sides) if len(breakpoints) else min(sides)


def _is_singular(kernel: LogKernel, point: float, breakpoints: Array, peak_width: float) -> bool:
    """Whether one quadrature panel fails to resolve the density on either side of the point."""
    length = min([peak_width, *np.abs(breakpoints[breakpoints != point] - point)]) / 16
    logs = kernel(np.outer([-length, length], (1 + NODES) / 2), point)
    logs = logs[logs.max(1) > -np.inf]
    masses = np.exp(logs - logs.max(1, keepdims=True)) * WEIGHTS
    return bool(np.any(estimate_panel_errors(masses, False) > 1e-11 * masses.sum(1)))


def _is_log_concave(grid: Array, logs: Array) -> bool:
    finite = np.flatnonzero(np.abs(logs) < 1e200)
    left, middle, right = finite[:-2], finite[1:-1], finite[2:]
    fraction = (grid[middle] - grid[left]) / (grid[right] - grid[left])
    chord = logs[left] + fraction * (logs[right] - logs[left])
    return bool(np.all(logs[middle] >= chord - 1e-9 * (1 + np.abs(chord))))


def _fit_linear_pieces(
    kernel: LogKernel, breakpoints: Array, grid: Array, logs: Array
) -> Array | None:
    """The log kernel's intercept and slope between breakpoints, if it is linear there and kinks."""
    pieces = np.zeros((2, len(breakpoints) + 1))
    piece_index = np.searchsorted(breakpoints, grid)
    for index in np.unique(piece_index):
        is_inside = (piece_index == index) & (np.abs(grid) < 1e200)
        points, values = grid[is_inside], logs[is_inside]
        slope = (values[-1] - values[0]) / (points[-1] - points[0])
        nearest = np.abs(points).argmin()
        pieces[:, index] = values[nearest] - slope * points[nearest], slope
        error = np.abs(pieces[0, index] + slope * points - values)
        if not np.all(error <= 1e-14 * (1 + np.abs(values) + np.abs(slope * points))):
            return None
    return pieces if np.any((kernel.lower < breakpoints) & (breakpoints < kernel.upper)) else None
