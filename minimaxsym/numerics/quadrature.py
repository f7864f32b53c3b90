"""Adaptive Gauss-Lobatto quadrature of many integrals at once, in the log domain.

Each integral is a *row*. Its range is cut at *breakpoints* (kinks, edges, likely peaks), and each
node is stored as an offset from the nearest one, so that no digit is lost beside a singularity.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array


class LobattoRule(NamedTuple):
    """With nodes at its ends, a panel cannot hide a step. They lie just inside, clear of a jump."""

    nodes: Array
    weights: Array
    null_rules: Array  # applied to a panel's masses: its two highest Legendre coefficients


@cache
def build_lobatto_rule(order: int) -> LobattoRule:
    legendre = np.polynomial.Legendre.basis(order - 1)
    inner = legendre.deriv().roots().real.copy()
    inner -= legendre.deriv()(inner) / legendre.deriv(2)(inner)
    weights = 2 / (order * (order - 1) * legendre(np.array([-1, *inner, 1])) ** 2)
    nodes = np.array([-1 + 2e-13, *inner, 1 - 2e-13])
    null_rules = np.polynomial.legendre.legvander(nodes, order - 1)[:, -2:] * np.sqrt(2 * order)
    return LobattoRule(nodes, weights, null_rules)


ORDER = 20
NODES, WEIGHTS = build_lobatto_rule(ORDER)[:2]
PANEL_TOLERANCE = 4e-11  # on each panel's error, relative to its row's integral
LOG_NEGLIGIBLE = -36.0  # the log of a relative mass that cannot affect a result
MAX_PANELS = 600_000
_MAX_ITERATIONS = 120
_ROUNDING_ERROR = 2e-15  # relative, of a computed log integrand
_PANEL_EDGES = np.array([0.0, 1, 2, 3, 4, 6, 10, 18, 34, 66, 130, 258, 514, 1026])
_OUTWARD_STEP, _INWARD_STEP = 1.6, 9.0


class ConvergenceError(MinimaxError):
    """A numerical integral that does not reach its tolerance."""

    def __str__(self) -> str:
        return f"quadrature cannot reach its tolerance here: {super().__str__()}"


class QuadratureIntervals(NamedTuple):
    """Intervals beside breakpoints, with offsets sign·(growth·sinh(s) + decay·exp(−s)).

    For 0 < s < end, that map is linear near a regular breakpoint, and logarithmic far from it or
    near a singular one.
    """

    row: Array
    breakpoint: Array  # its index
    sign: Array
    growth: Array
    decay: Array
    end: Array
    unbounded: Array  # whether `end` is only the limit of the floats' range

    def select(self, mask: Array) -> QuadratureIntervals:
        return QuadratureIntervals(*(field[mask] for field in self))


class ConvergedPanels(NamedTuple):
    """The integrals, and the panels on which they converged."""

    log_totals: Array  # by row; +inf where the integrand does not decay within the floats' range
    interval: Array
    evaluation_index: Array  # of each panel, counted over all calls of the integrand
    offsets: Array  # (panel, node)
    log_masses: Array


def build_intervals(
    row: Array,
    position: Array,
    width: Array,
    singular: Array,
    bounded: bool = False,
    max_offset: float = 1e300,
) -> QuadratureIntervals:
    """Intervals around breakpoints that are sorted by row and position.

    With `bounded`, each row runs from its first breakpoint to its last; else over the whole line.
    """
    outside = 0.0 if bounded else np.inf
    gaps = np.where(row[1:] == row[:-1], np.diff(position), outside)
    return build_intervals_from_gaps(
        row, np.r_[outside, gaps, outside], width, singular, max_offset
    )


def build_intervals_from_gaps(
    row: Array, gaps: Array, width: Array, singular: Array, max_offset: float = 1e300
) -> QuadratureIntervals:
    """Intervals around sorted breakpoints, where breakpoint i lies between gaps i and i + 1.

    A gap is infinite where the range is unbounded, and zero where it ends. `width` is the scale of
    the integrand's features near each breakpoint.
    """
    if singular.any():  # coincident breakpoints of one row are singular together
        group = np.cumsum(np.append(0, (gaps[1:-1] > 0) | (row[1:] != row[:-1])))
        singular = (np.bincount(group, singular) > 0)[group]
    unsplit = (gaps[1:-1] <= 3 * np.minimum(width[:-1], width[1:])) & ~singular[:-1] & ~singular[1:]
    unsplit &= row[:-1] == row[1:]
    lengths = np.array([gaps[:-1], gaps[1:]]) / 2
    lengths[0, 1:][unsplit] = 0
    lengths[1, :-1][unsplit] *= 2
    side, index = np.nonzero(lengths > 0)
    length, inward = lengths[side, index], singular[index]
    unbounded, length = np.isinf(length), np.minimum(length, max_offset)
    near = np.minimum(width[index], length)
    log_ratio = np.log(length) - np.log(near)
    end = log_ratio + np.log1p(np.sqrt(1 + np.exp(-2 * log_ratio)))
    sign, growth, decay = 2.0 * side - 1, near * ~inward, near * inward
    if inward.any():  # one interval runs towards a singular breakpoint, and a second away from it
        first_end = np.where(inward, np.maximum(np.log(near) + 690, 30), end)
        first = (index, sign, growth, decay, first_end, unbounded | inward)
        second = (index, sign, 2 * near, near, log_ratio, unbounded)
        has_second = inward & (log_ratio > 0)
        index, sign, growth, decay, end, unbounded = (
            np.concatenate([a, b[has_second]]) for a, b in zip(first, second, strict=True)
        )
    end = np.minimum(end, 700)
    return QuadratureIntervals(row[index], index, sign, growth, decay, end, unbounded)


def integrate_rows(
    log_integrand: Callable[[Array, Array, Array], Array],
    intervals: QuadratureIntervals,
    row_count: int,
    *,
    analytic: bool,
    order: int = ORDER,
    tolerance: float = PANEL_TOLERANCE,
    get_log_scales: Callable[[Array], Array] = np.asarray,
) -> ConvergedPanels:
    """Integrate exp(log_integrand(interval indices, offsets, log Jacobians)) over every row.

    `analytic` asserts that no panel holds a singularity. `get_log_scales` maps the rows' log
    magnitudes to the scales, no smaller, against which their errors are measured.
    """
    nodes, weights, _ = build_lobatto_rule(order)
    step = np.where(intervals.growth > 0, _OUTWARD_STEP, _INWARD_STEP)
    interval, low, high = _build_initial_panels(intervals, step)
    log_negligible = max(LOG_NEGLIGIBLE, np.log(tolerance) - 12)
    panels, offsets, masses, panel_count = np.empty((9, 0)), [], [], 0
    for _ in range(_MAX_ITERATIONS):
        offset, log_jacobian = _compute_offsets(intervals, interval, low, high, nodes)
        logs = log_integrand(interval, offset, log_jacobian) + log_jacobian
        offsets.append(offset)
        masses.append(logs + np.log((high - low)[:, None] / 2) + np.log(weights))
        index = panel_count + np.arange(len(interval))
        panel_count += len(interval)
        added = [interval, index, low, high, *_assess_panels(logs, (high - low) / 2, analytic)]
        panels = np.concatenate([panels, added], axis=1)
        interval, (low, high, mass, error, peak, last, rise) = panels[0].astype(int), panels[2:]
        row = intervals.row[interval]
        scale = get_log_scales(reduce_max(mass, row, row_count))[row]
        split = (error > scale + np.log(tolerance)) | (peak > scale + log_negligible + 8)
        reached = reduce_max(high, interval, len(step))[interval]
        outermost = (high == reached) & intervals.unbounded[interval] & (scale < np.inf)
        continues = (last > scale + log_negligible) | (rise > 0) | (scale == -np.inf)
        extend = outermost & (high < intervals.end[interval]) & continues
        if not (split.any() or extend.any()):
            break
        if panel_count > MAX_PANELS:
            raise ConvergenceError(f"the integrand needs more than {MAX_PANELS} panels")
        middle, stop, extended = (low[split] + high[split]) / 2, high[extend], interval[extend]
        next_edge = _PANEL_EDGES[np.searchsorted(_PANEL_EDGES, stop / step[extended] + 0.5)]
        next_edge = np.minimum(next_edge * step[extended], intervals.end[extended])
        interval = np.concatenate([interval[split], interval[split], extended])
        low = np.concatenate([low[split], middle, stop])
        high = np.concatenate([middle, high[split], next_edge])
        panels = panels[:, ~split]
    else:
        raise ConvergenceError(
            f"the error estimate stays too large after {_MAX_ITERATIONS} subdivisions"
        )
    totals = reduce_logsumexp(mass, row, row_count)
    truncated = outermost & (last > scale + np.log(tolerance) - 4)
    totals[row[truncated & (rise > -1e-6)]] = np.inf
    if (totals[row[truncated]] < np.inf).any():
        raise ConvergenceError("the integrand decays too slowly for the floats' range")
    index = panels[1].astype(int)
    return ConvergedPanels(
        totals, interval, index, np.concatenate(offsets)[index], np.concatenate(masses)[index]
    )


def estimate_panel_errors(masses: Array, analytic: bool) -> Array:
    """Error estimates for panels whose nodes' masses lie along the last axis."""
    order = masses.shape[-1]
    coefficients = np.abs(masses @ build_lobatto_rule(order).null_rules)
    errors = coefficients[..., 0] + coefficients[..., 1]
    if analytic:  # the error falls as the square of these coefficients; assume the power 3/2
        errors *= np.sqrt(np.minimum(1, 4 * errors / (masses @ np.ones(order) + 1e-300)))
    return errors


def reduce_max(values: Array, group: Array, group_count: int) -> Array:
    """The maximum of each group's values."""
    result = np.full(group_count, -np.inf)
    np.maximum.at(result, group, values)
    return result


def reduce_logsumexp(logs: Array, group: Array, group_count: int) -> Array:
    """log Σ exp of each group's values."""
    maxima = reduce_max(logs, group, group_count)
    maxima[np.isinf(maxima)] = 0
    return maxima + np.log(np.bincount(group, np.exp(logs - maxima[group]), group_count))


def _build_initial_panels(intervals: QuadratureIntervals, step: Array) -> tuple[Array, ...]:
    """Each panel's interval index, and its two ends in s."""
    stop = np.where(intervals.unbounded, np.minimum(2 * step, intervals.end), intervals.end)
    count = np.searchsorted(_PANEL_EDGES, stop / step - 0.2, "right").clip(1)
    interval = np.repeat(np.arange(len(step)), count)
    index = np.arange(len(interval)) - (np.cumsum(count) - count)[interval]
    high = _PANEL_EDGES[index + 1] * step[interval]
    high = np.where(index + 1 == count[interval], stop[interval], high)
    return interval, _PANEL_EDGES[index] * step[interval], high


def _compute_offsets(
    intervals: QuadratureIntervals, interval: Array, low: Array, high: Array, nodes: Array
) -> tuple[Array, Array]:
    """The offset and the log Jacobian at each node of the panels."""
    s = low[:, None] + (high - low)[:, None] * ((1 + nodes) / 2)
    growth = intervals.growth[interval, None]
    offset, slope = growth * np.sinh(s), growth * np.cosh(s)
    if intervals.decay.any():
        decay = intervals.decay[interval, None] * np.exp(-s)
        offset, slope = offset + decay, np.abs(slope - decay)
    return intervals.sign[interval, None] * offset, np.log(slope)


def _assess_panels(logs: Array, half_width: Array, analytic: bool) -> tuple[Array, ...]:
    """For each panel, the logs of its mass, its error, any peak that could lie between its nodes
    and its last value, and the rise of the log integrand at its end."""
    index, best, order = np.arange(len(logs)), logs.argmax(1), logs.shape[1]
    maximum = logs[index, best]
    if np.isnan(maximum).any():
        raise ConvergenceError("the density or the prior is NaN at some point")
    shift = np.where(np.isfinite(maximum), maximum, 0)
    masses = np.exp(logs - shift[:, None]) * build_lobatto_rule(order).weights
    mass, noise = masses @ np.ones(order), _ROUNDING_ERROR * 8 * np.abs(maximum)
    scale = shift + np.log(half_width)
    error = np.where(noise < 1, estimate_panel_errors(masses, analytic), 0)
    error = np.where(error > (noise ** (1.5 if analytic else 1)) * 4 * mass, error, 0)
    # A peak between two nodes shows as a fall on both sides, or at an end as a fall that steepens.
    at_end, inward = (best == 0) | (best == order - 1), np.where(best == 0, 1, -1)
    first = maximum - logs[index, best + inward]
    second = maximum - logs[index, best + np.where(at_end, 2, -1) * inward]
    drop = np.maximum(first, second)
    overshoot = drop * np.where(at_end, 0.05 * (second > 10 * first), 0.5)
    unresolved = (overshoot > 1 + noise) & (drop < 50 * np.abs(maximum) + 1e3)
    peak = np.where(unresolved, scale + overshoot, -np.inf)
    rise = logs[:, -1] - logs[:, -2]
    return scale + np.log(mass), scale + np.log(error), peak, logs[:, -1], rise
