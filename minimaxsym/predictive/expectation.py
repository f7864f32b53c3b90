"""Integrals over the support of a distribution, for all its samples at once.

The variable of integration t is linear in the bulk and logarithmic towards both ends. What lies
beyond the range of floats is extrapolated, since under a transform it can hold much of the mass.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import NODES, WEIGHTS, estimate_panel_errors

# (y, log dy/dt) -> each component's integrand in t, stacked on a new first axis
type Integrand = Callable[[Array, Array], Array]

MAX_ERROR = 1e-5  # of a result, relative to the integral of its absolute value
_PANEL_TOLERANCE = 1e-10
_NEGLIGIBLE = 1e-13
_FIRST_EDGES = np.array([0.5, 1.5, 3, 6, 12, 24, 48, 96, 192, 384, np.inf])
_PROBE_FRACTIONS = np.array([1, 0.98, 0.96, 0.94])
_MAX_ROUNDS, _MAX_PANELS, _BLOCK_SIZE = 45, 3000, 2**18


class SupportMap(NamedTuple):
    """t = ±log((1 + d/scale) / (1 − d/L)), at distance d from `centre` on a side of length L."""

    centre: Array
    scale: Array
    lower: Array
    upper: Array

    @property
    def resolution(self) -> Array:
        """The spacing of the floats in the bulk, relative to its scale."""
        return np.abs(np.spacing(self.centre)) / self.scale

    def restrict_interval(self, low: Array, high: Array) -> SupportMap:
        """The map of the part of the support that lies between `low` and `high`."""
        lower, upper = (np.clip(end, self.lower, self.upper) for end in (low, high))
        centre = np.asarray(np.nan_to_num(np.clip(self.centre, lower, upper)))
        scale = np.maximum(self.scale, np.abs(centre - self.centre))
        scale = np.where(upper > lower, np.minimum(scale, upper - lower), scale)
        return SupportMap(centre, scale, lower, upper)

    def compute_points(self, t: Array) -> tuple[Array, Array]:
        """y, and log dy/dt at the rounded y."""
        sign, end = np.where(t < 0, -1, 1), np.where(t < 0, self.lower, self.upper)
        length, log_growth = np.abs(end - self.centre), np.abs(t) + np.log(self.scale)
        log_divisor = np.logaddexp(0, log_growth - np.log(length))
        distance = -np.expm1(-np.abs(t)) * np.exp(log_growth - log_divisor)
        remaining = np.exp(np.log(length + self.scale) - log_divisor)
        y = np.where(remaining < distance, end - sign * remaining, self.centre + sign * distance)
        y = np.where(t == 0, self.centre, y)
        logs = np.log(np.abs(y - self.centre) + self.scale), np.log(np.abs(end - y))
        return y, -np.logaddexp(-logs[0], -logs[1])

    def transform_points(self, y: Array) -> Array:
        """t, for y between the ends."""
        end, distance = np.where(y < self.centre, self.lower, self.upper), np.abs(y - self.centre)
        compression = np.where(np.isinf(end), 0, np.log((end - y) / (end - self.centre)))
        t = np.log1p(distance / self.scale) - compression
        return np.where(distance > 0, np.sign(y - self.centre) * t, 0)

    def compute_range(self) -> Array:
        """The least and the greatest t at which floats still resolve y."""
        ends = []
        for sign, end in ((-1, self.lower), (1, self.upper)):
            length = np.abs(end - self.centre)
            margin = np.maximum(16 * np.abs(np.spacing(end)), 1e-300 * np.maximum(length, 1e-5))
            bounded = np.where(margin < length, end - sign * margin, self.centre)
            unbounded = self.centre + sign * compute_max_distance(self.scale)
            ends.append(np.where(np.isinf(end), unbounded, bounded))
        return self.transform_points(np.stack(ends))

    def compute_probes(self, t_range: Array) -> Array:
        """Four values of t at each end of a range, from the outside in: shape (4, 2, ...)."""
        return np.multiply.outer(_PROBE_FRACTIONS, t_range)


def compute_max_distance(scale: Array) -> Array:
    """The greatest distance from the bulk at which a posterior of the scale does not overflow."""
    return np.minimum(scale, 1e26) * 1e280


def integrate_support(
    integrand: Integrand,
    support_map: SupportMap,
    breakpoints: Sequence[Array | float],
    name: str,
    t_range: Array | None = None,
) -> Array:
    """Each component's integral, which is infinite if it diverges at an end of the support."""
    t_range = support_map.compute_range() if t_range is None else t_range
    points = np.stack(np.broadcast_arrays(support_map.centre, *breakpoints))
    edges = np.nan_to_num(support_map.transform_points(np.clip(points, *support_map[2:])))
    t_range = _trim_range(integrand, support_map, t_range, np.stack([edges.min(0), edges.max(0)]))
    fixed = np.multiply.outer([*-_FIRST_EDGES, *_FIRST_EDGES], np.ones(support_map.centre.shape))
    edges = np.sort(np.clip(np.concatenate([edges, fixed]), *t_range), axis=0)
    nonempty = (edges[1:] > edges[:-1]).reshape(len(edges) - 1, -1).any(axis=1)
    nonempty[0] = True
    total, magnitude, error = _integrate_panels(
        integrand, support_map, edges[:-1][nonempty], edges[1:][nonempty]
    )
    remainder, remainder_error = _extrapolate_ends(integrand, support_map, t_range, magnitude)
    total, error = total + remainder, (error + remainder_error) / magnitude
    inaccurate = np.isfinite(total) & (error > np.maximum(MAX_ERROR, 100 * support_map.resolution))
    if inaccurate.any():
        raise MinimaxError(
            f"{name} cannot be computed to {MAX_ERROR:g}, only to {error[inaccurate].max():.1g}: "
            "the integrand is too rough, or too much of it lies beyond the range of floats"
        )
    return total


def _trim_range(
    integrand: Integrand, support_map: SupportMap, t_range: Array, required: Array
) -> Array:
    """End each side at the first of two successive edges at which the integrand is negligible.

    Far points are costly where the density is itself an integral.
    """
    peak, streak, last_t = np.zeros(()), np.zeros(t_range.shape), t_range
    for edge in _FIRST_EDGES[:-1]:
        t = np.clip(t_range, -edge, edge)
        g = np.abs(integrand(*support_map.compute_points(t[None])))[:, 0]
        peak = np.fmax(peak, g.max(1, keepdims=True))
        negligible = (g <= _NEGLIGIBLE * peak).all(0) & (peak < np.inf).all(0)
        streak = np.where(negligible & (peak[0] > 0) & (edge >= np.abs(required)), streak + 1, 0)
        t_range, last_t = np.where(streak == 2, last_t, t_range), t
        if (np.abs(t_range) <= edge).all():
            break
    return t_range


def _integrate_panels(
    integrand: Integrand, support_map: SupportMap, low: Array, high: Array
) -> Array:
    """The integrals, those of the absolute values, and the errors. Panels are on the first axis.

    All samples have the same number of panels, but each halves those with its own largest errors.
    """
    tolerance = np.maximum(_PANEL_TOLERANCE, support_map.resolution)
    results = _apply_rule(integrand, support_map, low, high)
    for _ in range(_MAX_ROUNDS):
        excess = np.nan_to_num(results[2] / results[1].sum(1, keepdims=True)).max(0) / tolerance
        count = (excess > 1).sum(0).max(initial=0)
        if not count or len(low) > _MAX_PANELS:
            break
        order = np.argsort(-excess, axis=0)
        low, high = np.take_along_axis(low, order, 0), np.take_along_axis(high, order, 0)
        middle = (low[:count] + high[:count]) / 2
        low = np.concatenate([low[:count], middle, low[count:]])
        high = np.concatenate([middle, high])
        halves = _apply_rule(integrand, support_map, low[: 2 * count], high[: 2 * count])
        others = np.take_along_axis(results, order[None, None, count:], 2)
        results = np.concatenate([halves, others], axis=2)
    return results.sum(2)


def _apply_rule(integrand: Integrand, support_map: SupportMap, low: Array, high: Array) -> Array:
    """Each panel's integral, magnitude and error, as (3, component, panel, ...)."""
    results, step = [], max(1, _BLOCK_SIZE // (len(NODES) * max(low[0].size, 1)))
    for start in range(0, len(low), step):
        half = (high - low)[start : start + step] / 2
        t = low[start : start + step] + np.multiply.outer(1 + NODES, half)
        values = np.where(half > 0, integrand(*support_map.compute_points(t)) * half, 0)
        masses = np.moveaxis(values, 1, -1) * WEIGHTS
        results.append([masses.sum(-1), abs(masses).sum(-1), estimate_panel_errors(masses, False)])
    return np.concatenate(results, axis=2)


def _extrapolate_ends(
    integrand: Integrand, support_map: SupportMap, t_range: Array, magnitude: Array
) -> tuple[Array, Array]:
    """The integrals beyond both ends of `t_range`, and their errors.

    The decay length −1 / (d log g / dt) of the integrand g is taken to be linear in t, with slope
    `growth`. That is exact for an exponential, and for a power of t, with `growth` < 1.
    """
    y, log_jacobian = support_map.compute_points(support_map.compute_probes(t_range))
    t = np.abs(support_map.transform_points(y))[:, None]
    g = np.moveaxis(integrand(y, log_jacobian), 1, 0)
    middles, steps = (t[:-1] + t[1:]) / 2, t[:-1] - t[1:]
    decay = steps / np.log(g[1:] / g[:-1])
    growth, inner_growth = np.diff(decay, axis=0) / np.diff(middles, axis=0)
    length, drift = decay[0] + growth * steps[0] / 2, np.abs(growth - inner_growth)
    remainder = g[0] * length / (1 - growth)
    error = np.abs(remainder) * drift * (1 + length / steps[0]) / (1 - growth)
    bound = np.where(t[0] > 0, np.abs(g[:2]).max(0) * t[0], 0)
    significant = bound > _NEGLIGIBLE * magnitude[:, None]
    converges = significant & (decay > 0).all(0) & (length > 0) & (growth < 0.999)
    diverges = (1 / decay < 1e-7).all(0) | (growth >= 0.999) & (drift < 0.01)
    diverges &= significant
    diverges |= diverges.any(1, keepdims=True) & converges & (growth > 0.95)  # ∞ − ∞ is undecided
    remainder = np.where(diverges, g[0] * np.inf, np.where(converges, remainder, 0))
    return remainder.sum(1), np.where(converges, error, bound).sum(1)


def find_finite_range(function: Callable[[Array], Array], support_map: SupportMap) -> Array:
    """The range of t, reduced to where `function` does not overflow."""

    def evaluate(t: Array) -> Array:
        return np.abs(function(support_map.compute_points(t)[0]))

    full = support_map.compute_range()
    if (finite := evaluate(full) < np.inf).all():
        return full
    inner, outer = np.zeros(full.shape), full
    for _ in range(20):
        middle = (inner + outer) / 2
        is_inner = evaluate(middle) < np.inf
        inner, outer = np.where(is_inner, middle, inner), np.where(is_inner, outer, middle)
    overflows = ~finite & ((evaluate(inner) > 1e150) | (np.abs(inner) > 40))
    return np.where(overflows, inner, full)


def evaluate_beside_poles(
    function: Callable[[Array], Array], y: Array, support_map: SupportMap
) -> Array:
    """`function` at y, but a few floats further in where y happens to be a pole."""
    values = function(y)
    if (is_pole := np.isinf(values)).any():
        step = 1e-14 * (np.abs(y) + support_map.scale)
        shifted = function(y + np.where(y > support_map.centre, -step, step))
        values = np.where(is_pole, shifted, values)
    return values


def detect_divergence(
    function: Callable[[Array], Array],
    support_map: SupportMap,
    t_range: Array,
    tail_indices: Sequence[Array],
) -> Array:
    """±∞ if `function` grows as a higher power than the tail index, and otherwise 0.

    Such an integrand can still be negligible over the whole range of floats.
    """
    t = support_map.compute_probes(t_range)
    values = function(support_map.compute_points(t)[0])
    powers = np.log(values[:-1] / values[1:]) / np.abs(t[:-1] - t[1:])
    trend = np.where(np.abs(values[0]) > 1e10, powers[0] / powers[-1], 0)
    order = np.where((trend > 1.01) & (powers[0] > 50), np.inf, powers.min(0))
    diverges = (trend > 0.99) & (order > np.stack(tail_indices) + 1e-6) & np.isinf(support_map[2:])
    return np.where(diverges, values[0] * np.inf, 0).sum(0)
