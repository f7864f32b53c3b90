"""Where iterated integrals over a linear model's parameters have edges, kinks and peaks.

A row's error takes a given value on a hyperplane in the coordinates (coefficients, σ). The integral
over the first k coordinates is smooth in the next one, except where k + 1 hyperplanes meet.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import ConvexHull

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.regression.likelihood import DesignLikelihood

_MAX_UNFILTERED_EDGES = 8


class Hyperplanes(NamedTuple):
    """normals @ (coefficients, σ) = levels, with one row of `levels` for each integral."""

    normals: Array
    levels: Array

    @classmethod
    def from_rows(cls, basis: Array, responses: Array, z: Array) -> Hyperplanes:
        """Where each row has each of the errors `z`. `responses` is (integral, row)."""
        normals = np.column_stack([np.repeat(basis, len(z), axis=0), np.tile(z, len(basis))])
        return cls(normals, np.repeat(responses, len(z), axis=1))

    @classmethod
    def from_likelihood(cls, likelihood: DesignLikelihood, z: Array) -> Hyperplanes:
        """Where each value or bound has each of the errors `z`."""
        row, shift = likelihood.ends
        return cls.from_rows(likelihood.basis[row], (likelihood.response[row] + shift)[None], z)

    def append_planes(self, other: Hyperplanes) -> Hyperplanes:
        levels = np.hstack([self.levels, other.levels])
        return Hyperplanes(np.vstack([self.normals, other.normals]), levels)

    def fix_coordinates(self, coordinates: Array, free_count: int) -> Hyperplanes:
        """In the first `free_count` coordinates, with the others fixed for each integral."""
        fixed = coordinates[:, free_count:] @ self.normals[:, free_count:].T
        return Hyperplanes(self.normals[:, :free_count], self.levels - fixed)

    def count_vertices(self) -> int:
        return math.comb(*self.normals.shape)

    def compute_vertices(self) -> tuple[Array, Array]:
        """As (integral, vertex, coordinate), and the index of each vertex's first hyperplane."""
        count, size = self.normals.shape
        subsets = np.array([*itertools.combinations(range(count), size)], int).reshape(-1, size)
        matrices = self.normals[subsets]
        regular = np.abs(np.linalg.det(matrices)) > 1e-11 * np.hypot.reduce(matrices, 2).prod(1)
        subsets, inverses = subsets[regular], np.linalg.inv(matrices[regular])
        return (inverses @ self.levels.T[subsets]).transpose(2, 0, 1), subsets[:, 0]

    def contains_points(self, points: Array) -> Array:
        """Whether normals @ point <= levels, up to rounding, for (integral, point, coordinate)."""
        inside, margin = np.ones(points.shape[:2], bool), 1e-11 * np.abs(points).sum(2)
        for normal, level in zip(self.normals, self.levels.T[..., None], strict=True):
            inside &= points @ normal - margin <= level + 1e-11 * np.abs(level)
        return inside


def find_facets(likelihood: DesignLikelihood) -> Hyperplanes:
    """The constraints of a bounded density that no others imply: extreme rays of their cone."""
    row, shift, edge, sign = likelihood.edge_constraints
    levels = likelihood.response[row] + shift
    rays = sign[:, None] * np.column_stack([likelihood.basis[row], edge, levels])
    if len(rays) > _MAX_UNFILTERED_EDGES:
        rays = np.unique(rays[rays.any(1)], axis=0)
        vectors, values, _ = np.linalg.svd(rays, full_matrices=False)
        points = vectors[:, values > 1e-10 * values[0]]
        if len(points) > points.shape[1] + 1 > 2:
            points /= np.linalg.norm(points, axis=1, keepdims=True)
            faces = ConvexHull(np.vstack([0 * points[0], points]), qhull_options="QJ").simplices
            rays = rays[np.unique(faces[(faces == 0).any(1)])[1:] - 1] if 0 in faces else rays
    return Hyperplanes(rays[:, :-1], rays[None, :, -1])
