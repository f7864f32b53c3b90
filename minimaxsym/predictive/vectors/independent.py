"""Vector location: the coordinates are separate samples of one family on the line."""

from functools import cached_property
from typing import Self

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.family import BoundFamily
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import VectorPredictive


class IndependentPredictive(VectorPredictive):
    def __init__(self, bound_family: BoundFamily, marginals: Predictive) -> None:
        super().__init__(bound_family)
        self._marginals, self.m = marginals, marginals.m
        self.has_costly_density = bound_family.marginal.form != "closed"

    @classmethod
    def from_observations(cls, bound_family: BoundFamily, rows: Observations) -> Self:
        x = bound_family.transform_observations(rows.values)
        form = bound_family.get_line_form("location")
        return cls(bound_family, form.fit(x, {}, -1, counts=rows.counts))

    @cached_property
    def plug_in(self) -> Predictive:
        return VectorPlugIn(self, self._marginals.plug_in)

    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        return self._marginals._mean_and_std

    def _compute_log_marginal(self) -> float:
        return self._marginals.log_marginal.sum()

    def _compute_entropy(self) -> float:
        return self._marginals.entropy().sum()

    def _logpdf(self, x: Array) -> Array:
        return self._marginals.logpdf(x).sum(-1)

    def _joint_logpdf(self, x: Array) -> float:
        return self._marginals.joint_logpdf(x.T).sum()

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        return self._marginals.rvs((count, self.dim), rng, n=length).transpose(0, 2, 1)

    def _update(self, rows: Observations) -> VectorPredictive:
        x = self.bound_family.transform_observations(rows.values)
        marginals = self._marginals.update(x, counts=rows.counts)
        return IndependentPredictive(self.bound_family, marginals)

    def _merge(self, other: Self) -> VectorPredictive:
        return IndependentPredictive(self.bound_family, self._marginals.merge(other._marginals))
