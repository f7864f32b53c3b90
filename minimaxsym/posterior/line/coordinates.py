"""Coordinates of the innermost axis of integration: a location at fixed scales, or a scale.

A breakpoint is the parameter value at which the value `x` is standardized to `origin`.
"""

from dataclasses import dataclass

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.nodes import Nodes, ScaleNodes


@dataclass
class LocationCoordinate:
    """The z of the pivot, at one scale for each row."""

    pivot: float
    log_rate: Array
    rate: Array
    max_offset = 1e300

    def compute_position(self, row: Array, x: Array, origin: Array) -> Array:
        return origin - self.rate[row] * (x - self.pivot)

    def compute_node_position(self, nodes: Nodes, row: Array) -> Array:
        return nodes.compute_z(self.pivot)

    def compute_x(self, row: Array, position: Array, origin: float) -> Array:
        """The value whose breakpoint at `origin` has this position."""
        return self.pivot + (origin - position) / self.rate[row].clip(1e-300)

    def compute_gaps(self, row: Array, x: Array, origin: Array) -> Array:
        """The differences of consecutive positions, without cancellation."""
        return origin[1:] - origin[:-1] - self.rate[row[1:]] * (x[1:] - x[:-1])

    def build_nodes(self, row: Array, x: Array, origin: Array, offsets: Array) -> Nodes:
        return Nodes(x, origin, offsets, self.rate[row], self.log_rate[row])


class ScaleCoordinate:
    """The log of the rate, at the location zero."""

    max_offset = 600.0

    def compute_position(self, row: Array, x: Array, origin: Array) -> Array:
        return np.where(x * np.sign(origin) > 0, np.log(abs(origin)) - np.log(abs(x)), np.nan)

    def compute_node_position(self, nodes: Nodes, row: Array) -> Array:
        return nodes.log_rate

    def compute_x(self, row: Array, position: Array, origin: float) -> Array:
        return origin * np.exp(-position.clip(-700))

    def compute_gaps(self, row: Array, x: Array, origin: Array) -> Array:
        close = (origin[1:] == origin[:-1]) & (abs(x[1:] - x[:-1]) < abs(x[1:]) / 2)
        exact = np.log1p((x[:-1] - x[1:]) / x[1:])
        return np.where(close, exact, np.diff(self.compute_position(row, x, origin)))

    def build_nodes(self, row: Array, x: Array, origin: Array, offsets: Array) -> Nodes:
        log_rate = self.compute_position(row, x, origin) + offsets
        return ScaleNodes(x, origin, origin * np.expm1(offsets), np.exp(log_rate), log_rate)


type Coordinate = LocationCoordinate | ScaleCoordinate
