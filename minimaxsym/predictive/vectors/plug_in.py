"""The plug-in distribution of vectors: an affine image of independent coordinates."""

from functools import cached_property

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.predictive import VectorPredictive


class VectorPlugIn(VectorPredictive):
    """x = location + z @ matrix, where the coordinates of z are independent draws from `base`.

    `base` has the shape () or (dim,).
    """

    name = "maximum-likelihood plug-in"

    def __init__(
        self,
        fit: VectorPredictive,
        base: Predictive,
        location: Array | float = 0.0,
        matrix: Array | None = None,
    ) -> None:
        super().__init__(fit.bound_family)
        self.m, self.exact_coverage, self._base, self._location = fit.m, False, base, location
        self._matrix = np.eye(self.dim) if matrix is None else matrix
        self._log_determinant = np.linalg.slogdet(self._matrix).logabsdet

    @cached_property
    def plug_in(self) -> Predictive:
        return self

    def __repr__(self) -> str:
        return f"<{self.name} in {self.dim} dimensions>"

    def _logpdf(self, x: Array) -> Array:
        z = np.linalg.solve(self._matrix.T, (x - self._location).T).T
        return self._base.logpdf(z).sum(-1) - self._log_determinant

    def _joint_logpdf(self, x: Array) -> float:
        return self._logpdf(x).sum()

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        return self._location + self._base.rvs((count, length, self.dim), rng) @ self._matrix

    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        mean, std = (self._compute_terms(np.full(self.dim, v)) for v in self._base._mean_and_std)
        return self._location + mean.sum(0), np.hypot.reduce(np.abs(std), 0)

    def _compute_entropy(self) -> float:
        return np.full(self.dim, self._base.entropy()).sum() + self._log_determinant

    def _compute_terms(self, z: Array) -> Array:
        """The terms of z @ matrix, in which a zero entry cancels an infinite coordinate."""
        return np.where(self._matrix == 0, 0, z[..., None] * self._matrix)
