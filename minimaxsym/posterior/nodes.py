"""Parameter values, stored as the map from a value y to its standardized z.

The map goes through a reference point: the value `x` lies at `origin + offset` on the base density.
With a breakpoint of the density as `origin`, offsets far below its rounding error stay exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from minimaxsym.numerics.arrays import Array


@dataclass
class Nodes:
    """The maps z = origin + offset + rate·(y − x), where rate = 1/σ.

    The fields broadcast to the shape of `offset`. A model with more parameters adds fields.
    """

    x: Array
    origin: Array
    offset: Array
    rate: Array
    log_rate: Array

    @classmethod
    def from_pivot(cls, pivot: Array | float, z: Array, log_rate: Array) -> Self:
        """The maps that take `pivot` to `z`."""
        return cls(np.asarray(pivot), np.array(0.0), z + 0 * log_rate, np.exp(log_rate), log_rate)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join along the first axis."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return type(parts[0])(*map(np.concatenate, fields))

    def standardize_values(
        self, y: Array | float, residual: Array | float = 0.0
    ) -> tuple[Array, Array]:
        """The z of y + residual, as an offset and its origin."""
        return self.offset + self.rate * (y - self.x + residual), self.origin

    def compute_z(self, y: Array | float) -> Array:
        return np.add(*self.standardize_values(y))

    def compute_y(self, z: Array | float) -> Array:
        return self.x + (z - self.origin - self.offset) / self.rate

    def map_fields(self, function: Callable[[Array], Array]) -> Self:
        return type(self)(*map(function, vars(self).values()))

    def take(self, index: Array) -> Self:
        """The nodes at these flat indices, in their shape. Scalar fields stay scalar."""
        shape = self.offset.shape
        return self.map_fields(
            lambda field: np.broadcast_to(field, shape).ravel()[index] if field.ndim else field
        )


class ScaleNodes(Nodes):
    """The maps z = rate·y, for which the reference point matters only to values close to it."""

    def standardize_values(
        self, y: Array | float, residual: Array | float = 0.0
    ) -> tuple[Array, Array]:
        near = (abs(y - self.x) < abs(self.x) / 2) & (abs(self.offset) < abs(self.origin) / 2)
        offset = super().standardize_values(y, residual)[0]
        return np.where(near, offset, self.rate * (y + residual)), near * self.origin

    def compute_y(self, z: Array | float) -> Array:
        return z / self.rate
