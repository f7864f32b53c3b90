"""Compile a density's formula to a log kernel that is accurate on its whole support.

The float formula is compared with reference values along every ray. Wherever it is inaccurate, a
table of values computed at adaptive precision replaces it.
"""

from dataclasses import replace

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_expression
from minimaxsym.errors import MinimaxError
from minimaxsym.families.sampling import (
    Ray,
    RaySamples,
    compute_log_tolerance,
    find_runs,
    split_into_rays,
)
from minimaxsym.families.validity import find_invalid_value
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.piecewise_polynomial import tabulate_function
from minimaxsym.posterior.density.base import KernelPatch, LogKernel
from minimaxsym.posterior.density.breakpoints import estimate_log_limit, find_special_points
from minimaxsym.symbols import z

LOG_UNDERFLOW = -1e290  # a density whose log is below this counts as zero

_DISTANCES = np.union1d(np.geomspace(1e-300, 1e300, 601), np.geomspace(1e-7, 1e7, 701))
_LOG_FLOAT_RANGE = (-745.0, 709.8)
_PATCH_EDGES = np.outer([-1, 1], [400, 200, 100, 50, 32, 16, 8, 4, 2, 1, 0]).ravel()
_MIN_COMPARED_LOG = -1e15  # below it, rounding alone changes the density by a factor
_PATCH_ERROR_RATIO = 1 / 30  # a patch extends until the error bound is this far below the tolerance
_PATCH_TOLERANCE = 3e-14
_MAX_PATCH_EVALUATIONS = 5000


def build_log_kernel(
    density: sp.Expr, lower: sp.Expr, upper: sp.Expr
) -> tuple[LogKernel, Array, Array]:
    """The log kernel, its breakpoints, and ascending points that sample it at every scale."""
    interior_breakpoints, exact_origins = find_special_points(density, lower, upper)
    rays = split_into_rays(density, exact_origins, lower, upper)
    samples = [ray.sample_values(_DISTANCES) for ray in rays]
    if defect := find_invalid_value(samples):
        raise MinimaxError(f"{density} is not a density: {defect}")
    kernel = _compile_kernel(density, float(lower), float(upper), samples)
    nearest_rays = {float(ray.origin): ray for ray in rays}
    origins = np.array(list(nearest_rays))
    indeterminate = origins[np.isnan(kernel.formula(origins.copy()))].tolist()
    limits = tuple((point, estimate_log_limit(nearest_rays[point])) for point in indeterminate)
    kernel = replace(kernel, limits=limits)

    breakpoints = np.unique([float(p) for p in (lower, upper, *interior_breakpoints)])
    grid = np.setdiff1d(np.add.outer(origins, np.append(_DISTANCES, -_DISTANCES)), breakpoints)
    grid = grid[(kernel.lower < grid) & (grid < kernel.upper)]
    # A breakpoint with no mass beyond it, as in max(0, 1 - z²), is an end of the support.
    if (positive := grid[kernel(grid) > -np.inf]).size:
        first, last = np.searchsorted(breakpoints, positive[[0, -1]])
        breakpoints = breakpoints[first - 1 : last + 1]
        # An end far beyond the last point of any mass is, in floats, infinite.
        ends = breakpoints[[0, -1]]
        midpoints = (ends + grid[np.nanargmax(kernel(grid))]) / 2
        is_far = (np.abs(ends) > 100) & (kernel(midpoints) < -1e13)
        breakpoints[[0, -1]] = np.where(is_far, [-np.inf, np.inf], ends)
    kernel = replace(kernel, lower=float(breakpoints[0]), upper=float(breakpoints[-1]))
    grid = grid[(kernel.lower < grid) & (grid < kernel.upper)]
    return kernel, breakpoints[np.isfinite(breakpoints)], grid


def _compile_kernel(
    density: sp.Expr, lower: float, upper: float, samples: list[RaySamples]
) -> LogKernel:
    """The fastest form of the formula that is accurate where any is, with patches elsewhere."""
    kernel = LogKernel(compile_expression(density, [z], "fast_log_abs"), None, lower, upper)
    errors = [_mark_inaccurate_samples(kernel, s) for s in samples]
    if any(mask.any() for mask in errors):
        log_domain = replace(kernel, formula=compile_expression(density, [z], "log_abs"))
        repaired_ratios = np.concatenate(
            [
                s.error_ratio[mask & ~_mark_inaccurate_samples(log_domain, s)]
                for s, mask in zip(samples, errors, strict=True)
            ]
        )
        if repaired_ratios.size:
            # An overflow shows in the fast formula's value, but cancellation does not.
            only_overflows = repaired_ratios.max() <= 1
            combined = replace(kernel, overflow_formula=log_domain.formula)
            kernel = combined if only_overflows else log_domain
            errors = [_mark_inaccurate_samples(kernel, s) for s in samples]
    patches = (
        _build_patch(s, run)
        for s, is_inaccurate in zip(samples, errors, strict=True)
        for run in find_runs(is_inaccurate | (s.error_ratio > _PATCH_ERROR_RATIO))
        # In a short run, next to an isolated zero of the density, only the relative error is large.
        if len(run) > 3 and is_inaccurate[run].any()
    )
    return replace(kernel, patches=tuple(patches))


def _mark_inaccurate_samples(kernel: LogKernel, samples: RaySamples) -> Array:
    ray, (_, logs, error) = samples.ray, samples.values
    expected = logs.clip(_MIN_COMPARED_LOG)
    actual = kernel(ray.side * samples.distances, float(ray.origin)).clip(_MIN_COMPARED_LOG)
    agrees = np.abs(actual - expected) <= compute_log_tolerance(expected) + error
    return samples.is_known & (
        (error == np.inf) & np.isnan(logs) | (np.isfinite(expected) & ~agrees)
    )


def _build_patch(samples: RaySamples, run: Array) -> KernelPatch:
    ray = samples.ray
    bounds = np.concatenate([[0], samples.distances, [float(ray.length) * (1 + 1e-12)]])
    min_distance, max_distance = bounds[[run[0], run[-1] + 2]].tolist()
    first, last = np.log([min_distance, max_distance]).clip(*_LOG_FLOAT_RANGE)
    evaluation_count = 0

    def evaluate_logs(r: Array) -> Array:
        nonlocal evaluation_count
        evaluation_count += len(r)
        if evaluation_count > _MAX_PATCH_EVALUATIONS:
            raise _build_accuracy_error(ray, np.median(r), "it oscillates or vanishes too often")
        _, logs, error = ray.evaluate_accurately(r)
        if np.isinf(error).any():
            reason = "its terms cancel even at high precision; write it in a form that does not"
            raise _build_accuracy_error(ray, r[error.argmax()], reason)
        return logs

    edges = np.union1d([first, last], _PATCH_EDGES[(first < _PATCH_EDGES) & (last > _PATCH_EDGES)])
    is_positive = evaluate_logs(edges) > LOG_UNDERFLOW
    for _ in range(10):  # bisect towards the points where the density underflows
        middles = ((edges[1:] + edges[:-1]) / 2)[is_positive[1:] != is_positive[:-1]]
        edges, order = np.unique(np.append(edges, middles), return_index=True)
        is_positive = np.append(is_positive, evaluate_logs(middles) > LOG_UNDERFLOW)[order]
    if is_positive.sum() < 2:  # the density is zero on the whole run
        table = tabulate_function(lambda r, _: 0 * r, [last + np.array([1.0, 2.0])])
    else:
        table = tabulate_function(
            lambda r, _: np.arcsinh(evaluate_logs(r)), [edges[is_positive]], _PATCH_TOLERANCE
        )
    return KernelPatch(float(ray.origin), ray.side, min_distance, max_distance, table)


def _build_accuracy_error(ray: Ray, log_distance: float, reason: str) -> MinimaxError:
    point = float(ray.origin) + ray.side * np.exp(log_distance)
    return MinimaxError(f"cannot tabulate the density {ray.formula} near z = {point:.6g}: {reason}")
