"""One scale and no location: all the coordinates together are one sample on the line."""

from functools import cached_property
from typing import Self

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.family import BoundFamily
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import VectorPredictive


class PooledPredictive(VectorPredictive):
    def __init__(self, bound_family: BoundFamily, line: Predictive) -> None:
        super().__init__(bound_family)
        self._line, self.m = line, line.m // bound_family.dim
        self.has_costly_density = bound_family.marginal.form != "closed"

    @classmethod
    def from_observations(cls, bound_family: BoundFamily, rows: Observations) -> PooledPredictive:
        bound_family.check_sample_size(rows.size)
        values, counts = _pool_coordinates(bound_family, rows)
        return cls(bound_family, bound_family.get_line_form("scale").fit(values, {}, counts=counts))

    @cached_property
    def plug_in(self) -> Predictive:
        return VectorPlugIn(self, self._line.plug_in)

    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        return np.full(self.dim, self._line.mean()), np.full(self.dim, self._line.std())

    def _compute_log_marginal(self) -> float:
        return self._line.log_marginal

    def _logpdf(self, x: Array) -> Array:
        return self._line.joint_logpdf(x)

    def _joint_logpdf(self, x: Array) -> float:
        return self._line.joint_logpdf(x.ravel())

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        return self._line.rvs(count, rng, n=length * self.dim).reshape(count, length, self.dim)

    def _update(self, rows: Observations) -> VectorPredictive:
        values, counts = _pool_coordinates(self.bound_family, rows)
        return PooledPredictive(self.bound_family, self._line.update(values, counts=counts))

    def _merge(self, other: Self) -> VectorPredictive:
        return PooledPredictive(self.bound_family, self._line.merge(other._line))


def _pool_coordinates(bound_family: BoundFamily, rows: Observations) -> tuple[Array, Array]:
    x = bound_family.transform_observations(rows.values)
    return x.ravel(), np.tile(rows.weights, bound_family.dim)
