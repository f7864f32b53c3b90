"""Where to cut the axes of integration: at kinks and edges, and wherever a peak may lie."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import MAX_PANELS, ConvergenceError
from minimaxsym.posterior.line.coordinates import Coordinate, ScaleCoordinate
from minimaxsym.posterior.line.likelihood import InitialEstimate, SampleLikelihood
from minimaxsym.posterior.nodes import Nodes

_MAX_CROSSINGS, _MAX_WEAK_CROSSINGS = 300, 16


class Breakpoints(NamedTuple):
    """Points on the rows of an axis, each where the value x is standardized to `origin`."""

    row: Array
    x: Array
    origin: Array
    width: Array
    singular: Array

    @classmethod
    def from_fields(cls, *fields: ArrayLike) -> Breakpoints:
        """One breakpoint for each element of the broadcast fields."""
        shape = np.broadcast(*fields).shape
        return cls(*(np.full(shape, field).ravel() for field in fields))

    def concatenate(self, *others: Breakpoints) -> Breakpoints:
        return (
            Breakpoints(*map(np.concatenate, zip(self, *others, strict=True))) if others else self
        )

    def select(self, index: Array) -> Breakpoints:
        return Breakpoints(*(field[index] for field in self))

    def build_nodes(self, coordinate: Coordinate, index: Array, offsets: Array) -> Nodes:
        column = index[:, None]
        return coordinate.build_nodes(
            self.row[column], self.x[column], self.origin[column], offsets
        )


def find_main_breakpoints(
    likelihood: SampleLikelihood, estimate: InitialEstimate, coordinate: Coordinate, points: Array
) -> Breakpoints:
    """The estimated mode, the edges that the data set, and the kinks of the queries' points."""
    base, rows, width = likelihood.base, np.arange(len(points)), _get_width(estimate, coordinate)
    is_scale = isinstance(coordinate, ScaleCoordinate)
    mode = (np.exp(-estimate.log_rate), 1.0) if is_scale else estimate[:2]
    parts = []
    for origin, singular in zip(base.breakpoints, base.singular, strict=True):
        parts.append(Breakpoints.from_fields(rows[:, None], points, origin, width, singular))
        if origin in (base.lower, base.upper):
            extreme = likelihood.required_range[int(origin == base.upper)]
            parts.append(Breakpoints.from_fields(rows, extreme, origin, width, singular))
    return Breakpoints.from_fields(rows, *mode, width, False).concatenate(*parts)


def find_kink_breakpoints(
    likelihood: SampleLikelihood,
    estimate: InitialEstimate,
    coordinate: Coordinate,
    low: Array,
    high: Array,
) -> Breakpoints:
    """The data's kinks, between two positions on each row."""
    base, rows, width = likelihood.base, np.arange(len(low)), _get_width(estimate, coordinate)
    parts = []
    for origin, singular, values in zip(
        base.breakpoints, base.singular, likelihood.kink_values, strict=True
    ):
        ends = np.sort([coordinate.compute_x(rows, end, origin) for end in (low, high)], axis=0)
        first, last = np.searchsorted(values, ends[0]), np.searchsorted(values, ends[1], "right")
        count = np.where(low <= high, last - first, 0)
        if count.sum() > MAX_PANELS:
            raise ConvergenceError(
                f"the kinks of {len(values)} values need more than {MAX_PANELS} panels; use fewer"
            )
        row = np.repeat(rows, count)
        index = np.arange(len(row)) + (first - np.cumsum(count) + count)[row]
        parts.append(Breakpoints.from_fields(row, values[index], origin, width, singular))
    return parts[0].concatenate(*parts[1:])


def find_mode_breakpoints(
    likelihood: SampleLikelihood, estimate: InitialEstimate, coordinate: Coordinate, x: Array
) -> Breakpoints:
    """Each row's values `x` at each mode of the base density, unless a breakpoint is near."""
    base, rows, x, parts = likelihood.base, np.arange(len(x))[:, None], np.sort(x), []
    for mode in base.modes:
        origin, width, centre = np.full(x.shape, mode), base.peak_width, estimate.z
        if isinstance(coordinate, ScaleCoordinate):
            origin = origin if abs(mode) > width else width * np.sign(x)
            width, centre = width / max(abs(mode), width), estimate.log_rate
        distance = (coordinate.compute_position(rows, x, origin) - centre) / width
        # Distant positions are too coarse to compare, so neighbours are compared by their gap.
        gaps = coordinate.compute_gaps(np.repeat(rows, x.shape[1]), x.ravel(), origin.ravel())
        steps = np.fmin(np.abs(np.append(0, gaps)) / (4 * width), 1).reshape(x.shape)
        isolated = np.diff(np.floor(np.cumsum(steps, axis=1) + 1e-9), prepend=-1) > 0
        kept = isolated & (np.abs(distance) > (8 if len(base.modes) == 1 else 2))
        parts.append(Breakpoints.from_fields(rows, x, origin, width, False).select(kept.ravel()))
    return parts[0].concatenate(*parts[1:])


def find_rate_breakpoints(
    likelihood: SampleLikelihood, estimate: InitialEstimate, points: Array
) -> Breakpoints:
    """Breakpoints of the outer axis. Their `x` is the log of the rate."""
    base, rows, width = likelihood.base, np.arange(len(points)), estimate.log_rate_width
    # A distant point attracts mass to the scale of its distance, and tight clusters to theirs.
    far = np.log(base.peak_width) - np.log(np.abs(points - estimate.pivot).max(1, initial=0))
    parts = [
        Breakpoints.from_fields(rows, far, 0.0, 1.0, False).select(far < estimate.log_rate - 6)
    ]
    if len(values := np.union1d(likelihood.peak_values, likelihood.step_values)) > 1:
        for position in np.log(base.peak_width / np.array([np.diff(values).min(), np.ptp(values)])):
            if 8 < abs(position - estimate.log_rate) < np.inf:
                parts.append(Breakpoints.from_fields(rows, position, 0.0, 1.0, False))
    if len(base.breakpoints) > 1:
        for row in rows:
            crossings = find_crossings(likelihood, [*product(points[row], base.breakpoints)])
            parts.append(Breakpoints.from_fields(row, crossings, 0.0, width, base.singular.any()))
    return Breakpoints.from_fields(rows, estimate.log_rate, 0.0, width, False).concatenate(*parts)


def compute_max_log_rate(likelihood: SampleLikelihood) -> float:
    """Above this, the support cannot cover the data at any location."""
    low, high = likelihood.required_range
    return np.log(likelihood.base.upper - likelihood.base.lower) - np.log(max(high - low, 0))


def _get_width(estimate: InitialEstimate, coordinate: Coordinate) -> float:
    return estimate.log_rate_width if isinstance(coordinate, ScaleCoordinate) else estimate.z_width


def find_crossings(likelihood: SampleLikelihood, sharp: list[tuple[float, float]]) -> Array:
    """The log rates at which two values lie on breakpoints at once. Of very many, the sharpest.

    `sharp` holds the breakpoints of a query, each as a value and its z.
    """
    base = likelihood.base
    edges = zip(likelihood.required_range, (base.lower, base.upper), strict=True)
    sharp = sharp + [(x, edge) for x, edge in edges if np.isfinite(edge)]
    kinks = zip(base.breakpoints, likelihood.kink_values, strict=True)
    every = sharp + [(x, origin) for origin, values in kinks for x in values[:999]]
    # Where the density is continuous, a crossing is so weak a kink that subdivision is cheaper.
    jumps = np.isfinite([base.lower, base.upper]) & (
        base.logpdf([base.lower, base.upper]) > -np.inf
    )
    max_count = _MAX_CROSSINGS if jumps.any() else _MAX_WEAK_CROSSINGS
    for first, second in ((every, every), (sharp, every), (sharp, sharp)):
        if len(first) * len(second) > 20 * _MAX_CROSSINGS:
            continue
        x, z = (np.reshape(first, (-1, 1, 2)) - np.reshape(second, (1, -1, 2))).reshape(-1, 2).T
        crossings = np.unique((np.log(np.abs(z)) - np.log(np.abs(x)))[np.sign(x) * z > 0])
        crossings = crossings[crossings <= compute_max_log_rate(likelihood)]
        if len(crossings) <= max_count:
            break
    return crossings
