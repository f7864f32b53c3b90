"""Moments about a point in the bulk, from which all others follow with little cancellation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.expectation import SupportMap, integrate_support


class Moments(NamedTuple):
    """values[k] = E[((Y − centre) / scale)^k]: infinite if it diverges, NaN if it is ∞ − ∞."""

    centre: Array
    scale: Array
    values: Array

    def change_origin(self, centre: Array | float, scale: Array | float) -> Moments:
        """The moments of (Y − `centre`) / `scale`."""
        shift, ratio = (self.centre - centre) / scale, self.scale / scale
        values = []
        for k, value in enumerate(self.values):
            terms = (
                math.comb(k, j) * (self.values[j] * ratio**j) * shift ** (k - j)
                for j in range(k + 1)
            )
            values.append(np.where(np.isfinite(value), sum(terms), value))
        return Moments(np.asarray(centre), np.asarray(scale), np.stack(values))

    def compute_raw_moment(self) -> Array:
        """E[Y^k] for the highest order k."""
        order, scale = len(self.values) - 1, np.maximum(np.abs(self.centre), self.scale)
        value = self.change_origin(0.0, scale).values[-1]
        return np.where(np.isfinite(value) & (value != 0), value * scale**order, value)

    def compute_mean_and_std(self) -> tuple[Array, Array]:
        shift, square = self.values[1:3]
        std = np.where(np.isinf(square), np.inf, self.scale * np.sqrt(square - shift**2))
        return np.asarray(self.centre + self.scale * shift), np.where(np.isnan(shift), np.nan, std)

    def compute_standardized_moment(self, order: int) -> Array:
        """E[((Y − mean) / std)^order], which is NaN if the variance is not finite."""
        shift, std = self.values[1], np.sqrt(self.values[2] - self.values[1] ** 2)
        standardized = Moments(0 * shift, np.array(1.0), self.values).change_origin(shift, std)
        return np.where(np.isfinite(std), standardized.values[order], np.nan)


def integrate_moments(
    order: int,
    support_map: SupportMap,
    breakpoints: Sequence[Array | float],
    tail_indices: Sequence[Array],
    log_function: Callable[[Array], Array],
    is_density: bool,
) -> Moments:
    """The moments up to `order`, from the log density or the log of the tail beyond each point.

    The tail is bounded and continuous even where the density is not.
    """
    centre, log_scale = support_map.centre, np.log(support_map.scale)
    orders = np.arange(1, order + 1).reshape(-1, *[1] * centre.ndim)
    below, above = (np.where(orders < index, 0, np.inf) for index in tail_indices)
    divergence = (-1) ** orders * below + above

    def integrand(y: Array, log_jacobian: Array) -> Array:
        k, exists = orders[:, None, None], (divergence == 0)[:, None, None]
        log_mass, sign = log_function(y) + log_jacobian, np.where(y < centre, -1, 1)
        log_distance = np.fmax(np.log(np.abs(y - centre)) - log_scale, -800)
        if not is_density:
            log_mass = log_mass + np.log(k) - log_distance - log_scale
        return np.where(exists, sign**k * np.exp(log_mass + k * log_distance), 0)

    values = divergence
    if (divergence == 0).any():
        values = values + integrate_support(integrand, support_map, breakpoints, "the moment")
    return Moments(centre, support_map.scale, np.concatenate([np.ones((1, *centre.shape)), values]))


def has_logarithmic_growth(log_abs_transform: Callable[[Array], Array], upper: bool) -> bool:
    """Whether a transform x of y grows more slowly than every power of |y|, on one side.

    A power tail in x then has the tail index 0 in y, even where floats cannot show it.
    """
    inner, outer = np.diff(
        log_abs_transform(np.array([1e100, 1e200, 1e300]) * (1 if upper else -1))
    )
    return bool(abs(outer) < 0.99 * abs(inner))
