"""Statements about the population, as sets of parameters. Confidence bounds invert their posterior
probabilities.

At a given scale, an event is a range of z at its point `x`. An integrator cuts its axis at the ends
of that range or, if it has no axes, takes the sign of a smooth margin.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.optimization import maximize_on_grids
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.numerics.transform import NumericTransform, ShiftedTransform
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.moments import (
    compute_base_mean,
    compute_exponential_means,
    integrate_base_rows,
)
lazy from minimaxsym.posterior.density.mean import build_mean_density


@dataclass(frozen=True)
class Event(ABC):
    """Many events of one kind: each array has an entry for each, and broadcasts against nodes."""

    x: Array
    mean_count: int = field(default=1, kw_only=True)  # the population is of means of this many

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}

    @abstractmethod
    def compute_ends(self, base: BaseDensity, log_rate: Array) -> tuple[Array, Array]:
        """The least and the greatest z at `x` for which the event holds."""

    @abstractmethod
    def compute_margin(self, base: BaseDensity, z: Array, log_rate: Array) -> Array:
        """A smooth function of z at `x` and of the log rate, positive where the event holds."""

    def find_log_rate_breakpoints(self, base: BaseDensity) -> Array | None:
        """For each event, the log rate at which its range of z appears."""
        return None

    def select_events(self, index: Array | slice) -> Self:
        arrays = {name: array[index] for name, array in self.arrays.items()}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def standardize_events(self, centre: Array | float, unit: Array | float) -> Self:
        """The same events about the values (x − centre) / unit."""
        return replace(self, x=(self.x - centre) / unit)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Self:
        """The same events about the transformed values. Those about parameters are only shifted."""
        return replace(self, x=self.x - transform.shifts[sample])

    def _get_density(self, base: BaseDensity) -> BaseDensity:
        return base if self.mean_count == 1 else build_mean_density(base, self.mean_count)


@dataclass(frozen=True)
class ThresholdEvent(Event):
    """A point of the population, whose z is the threshold, lies below `x`; or above it."""

    is_below: bool = field(default=True, kw_only=True)

    @abstractmethod
    def compute_thresholds(self, base: BaseDensity, log_rate: Array) -> Array: ...

    def compute_ends(self, base: BaseDensity, log_rate: Array) -> tuple[Array, Array]:
        threshold = self.compute_thresholds(base, log_rate) + np.zeros(log_rate.shape)
        infinite = np.full(threshold.shape, np.inf)
        return (threshold, infinite) if self.is_below else (-infinite, threshold)

    def compute_margin(self, base: BaseDensity, z: Array, log_rate: Array) -> Array:
        return (z - self.compute_thresholds(base, log_rate)) * (1 if self.is_below else -1)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Self:
        is_below = self.is_below == transform.transform.increasing
        return replace(self, x=transform.transform_values(self.x, sample), is_below=is_below)


@dataclass(frozen=True)
class QuantileEvent(ThresholdEvent):
    """The point is the quantile at which the cdf has the log odds `logit`."""

    logit: Array

    def compute_thresholds(self, base: BaseDensity, log_rate: Array) -> Array:
        density = self._get_density(base)
        if self.logit.size and (self.logit == self.logit.flat[0]).all():
            return _invert_one_logit(density, self.logit.flat[0])
        return density.invert_logit_cdf(self.logit)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Self:
        logit = self.logit if transform.transform.increasing else -self.logit
        return replace(super().transform_events(transform, sample), logit=logit)


@dataclass(frozen=True)
class LocationEvent(ThresholdEvent):
    """The point is μ + σ·threshold, on the scale where the group acts."""

    threshold: float = 0.0

    def compute_thresholds(self, base: BaseDensity, log_rate: Array) -> Array:
        return np.array(self.threshold)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Self:
        return Event.transform_events(self, transform, sample)


@dataclass(frozen=True)
class MeanEvent(ThresholdEvent):
    """The point is the mean of exp(growth·x), mapped back to x; for zero growth, the mean of x."""

    growth: Array

    def compute_thresholds(self, base: BaseDensity, log_rate: Array) -> Array:
        if self.growth.any():
            exponents = self.growth * np.exp(-log_rate)
            return compute_exponential_means(self._get_density(base), exponents)
        if np.isnan(mean := compute_base_mean(base)):
            raise MinimaxError("the population has no mean: both of its tails are too heavy")
        return np.array(mean)

    def standardize_events(self, centre: Array | float, unit: Array | float) -> Self:
        return replace(super().standardize_events(centre, unit), growth=self.growth * unit)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Any:
        event, numeric = super().transform_events(transform, sample), transform.transform
        if numeric.inverse_growth is not None:
            return replace(event, growth=self.growth + numeric.inverse_growth)
        if np.isinf([numeric.lower, numeric.upper]).all():
            raise MinimaxError(
                f"under the transform {numeric.name}, both tails of the population can diverge, "
                "so its mean may not exist; use bound_quantile(0.5) for the median"
            )
        origin, unit = numeric.forward(self.x), np.ones(self.x.shape)
        options = {"is_below": event.is_below, "mean_count": self.mean_count}
        return _TransformedMeanEvent(event.x, numeric, origin, unit, **options)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _TransformedMeanEvent(ThresholdEvent):
    """The point is the mean of y under any transform, mapped to x.

    At the threshold, the mean deviations of y below and above the event's own y are equal.
    """

    transform: NumericTransform
    origin: Array  # the event's x before any shift or standardization
    unit: Array

    def compute_thresholds(self, base: BaseDensity, log_rate: Array) -> Array:
        origin, scale = np.broadcast_arrays(self.origin, self.unit * np.exp(-log_rate))
        centre, width = base.quartiles[1], base.peak_width

        def compute_residual(t: Array, index: Array) -> Array:
            z = centre + width * np.sinh(t)
            return self._compare_deviations(base, z, origin.flat[index], scale.flat[index])

        t = solve_increasing(compute_residual, np.zeros(scale.size), -40, 40, 2.5, 1e-9)
        return centre + width * np.sinh(t).reshape(scale.shape)

    def compute_margin(self, base: BaseDensity, z: Array, log_rate: Array) -> Array:
        arrays = np.broadcast_arrays(z, self.origin, self.unit * np.exp(-log_rate))
        margins = self._compare_deviations(base, *(array.ravel() for array in arrays))
        return margins.reshape(arrays[0].shape) * (1 if self.is_below else -1)

    def standardize_events(self, centre: Array | float, unit: Array | float) -> Self:
        return replace(super().standardize_events(centre, unit), unit=self.unit * unit)

    def _compare_deviations(
        self, base: BaseDensity, z: Array, origin: Array, scale: Array
    ) -> Array:
        """The log ratio of the mean deviation from below z to that from above it."""
        y, image = self.transform.invert_values(origin), self.transform.image
        # Beyond these limits, rounding would hide the deviations.
        z = z.clip(*base.invert_logit_cdf(np.array([-60.0, 60.0])))
        scale = np.maximum(scale, 1e-5 * np.abs(origin) / base.peak_width)

        def compute_logs(points: Array, row: Array) -> Array:
            index, offsets = row[:, None] // 2, points - z[row[:, None] // 2]
            values = self.transform.invert_values(
                (origin[index] + scale[index] * offsets).clip(*image)
            )
            deviations = np.minimum(np.abs(values - y[index]), 1e300)
            return np.log(deviations * ((offsets > 0) == (row[:, None] % 2 == 1)))

        logs = integrate_base_rows(self._get_density(base), compute_logs, np.repeat(z, 2))
        return np.nan_to_num(logs[::2] - logs[1::2]).clip(-1e3, 1e3)


@dataclass(frozen=True)
class ScaleEvent(Event):
    """The log of σ is at most `log_scale`. Any `x` near the data serves."""

    log_scale: Array

    def compute_ends(self, base: BaseDensity, log_rate: Array) -> tuple[Array, Array]:
        high = np.where(log_rate > -self.log_scale, np.inf, -np.inf)
        return np.full(high.shape, -np.inf), high

    def compute_margin(self, base: BaseDensity, z: Array, log_rate: Array) -> Array:
        return log_rate + self.log_scale

    def find_log_rate_breakpoints(self, base: BaseDensity) -> Array:
        return -self.log_scale

    def standardize_events(self, centre: Array | float, unit: Array | float) -> Self:
        log_scale = self.log_scale - np.log(unit)
        return replace(super().standardize_events(centre, unit), log_scale=log_scale)


@dataclass(frozen=True)
class ContentEvent(Event):
    """At most the share `excluded` of the population lies outside the interval from `x` to `end`.

    The intervals of z that exclude exactly that share differ in the part that they leave below.
    Under a unimodal density their length falls and then rises with that part, so two of them have
    the length of the event's interval, and they bound its range of z.
    """

    end: Array
    excluded: Array

    def compute_ends(self, base: BaseDensity, log_rate: Array) -> tuple[Array, Array]:
        density, length = self._get_density(base), np.exp(log_rate) * (self.end - self.x)
        shortest, min_length = self._find_shortest_intervals(density)
        arrays = np.broadcast_arrays(length, self.excluded, shortest, length > min_length)
        length, excluded, shortest = (array[arrays[3]] for array in arrays[:3])
        ends = np.full((2, *arrays[3].shape), -np.inf)
        for side, sign in enumerate((-1, 1)):

            def compute_residual(t: Array, index: Array, sign: int = sign) -> Array:
                low, high = _split_share(density, excluded[index], sign * t)
                return np.log((high - low) / length[index])

            start = sign * shortest
            t = solve_increasing(compute_residual, start + 1, start, 700, tolerance=1e-11)
            low, high = _split_share(density, excluded, sign * t)
            # The end that leaves out the larger part is the well-conditioned one.
            ends[side, arrays[3]] = low if side else high - length
        return ends[0], ends[1]

    def compute_margin(self, base: BaseDensity, z: Array, log_rate: Array) -> Array:
        density, high = self._get_density(base), z + np.exp(log_rate) * (self.end - self.x)
        outside = np.logaddexp(density.log_tail(z, False), density.log_tail(high, True))
        return np.log(self.excluded) - np.maximum(outside, -1e3)

    def find_log_rate_breakpoints(self, base: BaseDensity) -> Array:
        min_length = self._find_shortest_intervals(self._get_density(base))[1]
        return np.log(min_length / (self.end - self.x))

    def standardize_events(self, centre: Array | float, unit: Array | float) -> Self:
        return replace(super().standardize_events(centre, unit), end=(self.end - centre) / unit)

    def transform_events(self, transform: ShiftedTransform, sample: Array) -> Self:
        x, end = np.sort([transform.transform_values(y, sample) for y in (self.x, self.end)], 0)
        return replace(self, x=x, end=end)

    def _find_shortest_intervals(self, density: BaseDensity) -> Array:
        """The log odds of the part that the shortest interval leaves below, and its length."""
        if len(density.modes) > 1:
            raise MinimaxError(
                "a two-sided tolerance interval needs a base density with one mode, not "
                f'{len(density.modes)}; use side="lower" and side="upper"'
            )
        excluded, index = np.unique(self.excluded, return_inverse=True)
        shortest = [_find_shortest_interval(density, share) for share in excluded.tolist()]
        return np.transpose(shortest)[:, index]


@lru_cache(maxsize=64)
def _find_shortest_interval(density: BaseDensity, excluded: float) -> tuple[float, float]:
    limit = np.full((1, 1), 40.0)
    t, length = maximize_on_grids(
        lambda t: np.subtract(*_split_share(density, excluded, t)), -limit, limit, 8
    )
    return t[0], -length[0]


@lru_cache(maxsize=64)  # a search asks for the same threshold at each of its steps
def _invert_one_logit(density: BaseDensity, logit: float) -> Array:
    return density.invert_logit_cdf(logit)


def _split_share(density: BaseDensity, share: Array | float, logit: Array) -> Array:
    """The z that leave `share` outside them, with the log odds `logit` of below to above."""
    below, above = share / (1 + np.exp(-logit)), share / (1 + np.exp(logit))
    return density.invert_logit_cdf([np.log(below / (1 - below)), np.log(1 / above - 1)])
