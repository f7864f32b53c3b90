"""Monotone transforms of the data, as functions of arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

type ArrayFunction = Callable[[Array], Array]

# The four-point Gauss-Legendre rule on (0, 1).
SECANT_NODES, SECANT_WEIGHTS = (np.array(np.polynomial.legendre.leggauss(4)) + np.c_[[1, 0]]) / 2


@dataclass(frozen=True, eq=False)
class NumericTransform:
    """x = forward(y), a bijection from the interval (lower, upper) onto the interval `image`.

    `log_jacobian` is log |dx/dy|. `codegen.compiler.compile_transform` builds an instance.
    """

    name: str
    forward: ArrayFunction
    log_jacobian: ArrayFunction
    inverse_formula: ArrayFunction | None
    lower: float = -np.inf
    upper: float = np.inf
    increasing: bool = True
    image: tuple[float, float] = (-np.inf, np.inf)

    @property
    def is_identity(self) -> bool:
        return self.name == "y"

    @cached_property
    @np.errstate(all="ignore")
    def inverse_growth(self) -> float | None:
        """c if y = a + b·exp(c·x), zero if y is linear in x, and otherwise None."""
        y = self.invert_values(np.array([-20, -3, -0.3, 0.4, 4, 20.0]).clip(*self.image))
        y = np.unique(y[self.contains_values(y)])
        slopes = -np.diff(self.log_jacobian(y)) / np.diff(self.forward(y))
        return float(slopes.mean()) if len(y) > 2 and np.ptp(slopes) < 1e-12 else None

    def contains_values(self, y: Array) -> Array:
        """The mask of lower < y < upper."""
        return (self.lower < y) & (y < self.upper)

    def transform_data(self, y: Array) -> Array:
        """forward(y); raises where y is outside the domain or the result is not finite."""
        x = self.forward(y)
        invalid = (y < self.lower) | (y > self.upper) | ~np.isfinite(x)
        if invalid.any():
            raise MinimaxError(
                f"this family cannot produce the value {y[invalid][0]:g}: its transform needs "
                f"{self.lower:g} < y < {self.upper:g} and a finite result; check the data"
            )
        return x

    def transform_bounds(self, bounds: Array) -> Array:
        """Lower and upper bounds on y, along the first axis, as those on x.

        A bound at an end of the domain excludes nothing, so it becomes infinite.
        """
        low, high = bounds
        is_open = (low < high) & np.array([low == self.lower, high == self.upper]) | np.isinf(
            bounds
        )
        x = np.full(bounds.shape, np.inf)
        x[int(not self.increasing)] *= -1
        x[~is_open] = (
            bounds[~is_open] if self.is_identity else self.transform_data(bounds[~is_open])
        )
        return x if self.increasing else x[::-1]

    def transform_logpdf(self, logpdf: ArrayFunction, y: Array) -> Array:
        """The log density of y, given the `logpdf` of x."""
        logs = logpdf(self.forward(y))
        return np.where(logs == -np.inf, logs, logs + self.log_jacobian(y))

    def compute_difference(self, y: Array, reference: Array) -> Array:
        """forward(y) − forward(reference); where that cancels, the integral of the Jacobian."""
        origin = self.forward(reference)
        difference = self.forward(y) - origin
        nodes = reference + np.multiply.outer(SECANT_NODES, y - reference)
        slope = np.tensordot(SECANT_WEIGHTS, np.exp(self.log_jacobian(nodes)), 1)
        integral = (y - reference) * (slope if self.increasing else -slope)
        is_consistent = np.abs(integral - difference) <= 1e-15 * np.abs(origin)
        return np.where(is_consistent, integral, difference)

    def invert_values(self, x: Array) -> Array:
        """The y with forward(y) = x; the endpoints of `image` map to those of the domain."""
        if self.is_identity:
            return x
        y = self.inverse_formula(x) if self.inverse_formula else self._bisect_inverse(x)
        x_at_lower, x_at_upper = self.image if self.increasing else self.image[::-1]
        y = np.where(x == x_at_lower, self.lower, np.where(x == x_at_upper, self.upper, y))
        return np.clip(y, self.lower, self.upper)

    def _bisect_inverse(self, x: Array) -> Array:
        """Bisection on the 64-bit integers that order the floats."""

        def decode_rank(rank: Array) -> Array:
            sign_bit = np.uint64(2**63)
            return np.where(rank >= sign_bit, rank ^ sign_bit, ~rank).view(np.float64)

        rank = np.zeros(np.shape(x), np.uint64)
        for bit in range(63, -1, -1):
            trial = rank | np.uint64(2**bit)
            y = decode_rank(trial)
            is_below = self.forward(y) <= x if self.increasing else self.forward(y) >= x
            rank = np.where((y <= self.lower) | is_below & (y <= self.upper), trial, rank)
        return np.where(np.isnan(x), np.nan, decode_rank(rank))


IDENTITY_TRANSFORM = NumericTransform("y", np.asarray, np.zeros_like, np.asarray)


class ShiftedTransform(NamedTuple):
    """x = transform.forward(y) − shifts[sample], with one shift for each sample."""

    transform: NumericTransform
    shifts: Array
    references: Array | None = None  # the y of each shift, if the subtraction would cancel

    def transform_values(self, y: Array, sample: Array | int | slice) -> Array:
        """The x of each y; infinite outside the transform's domain."""
        transform = self.transform
        if self.references is None:
            x = transform.forward(y) - self.shifts[sample]
        else:
            x = transform.compute_difference(y, self.references[sample])
        if transform.is_identity:
            return x
        x_above = np.inf if transform.increasing else -np.inf
        below = (y < transform.lower) | (y == transform.lower) & np.isnan(x)
        above = (y > transform.upper) | (y == transform.upper) & np.isnan(x)
        return np.where(below, -x_above, np.where(above, x_above, x))

    def invert_values(self, x: Array, sample: Array | int | slice) -> Array:
        return self.transform.invert_values(x + self.shifts[sample])
