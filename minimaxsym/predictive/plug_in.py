"""The base of distributions that take estimated parameters for the true ones."""

from functools import cached_property

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.limits import LimitSpecification, compute_limit
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.univariate import UnivariatePredictive
lazy from minimaxsym.predictive.bounds import Estimand


class PlugInDistribution(UnivariatePredictive):
    """Future values are independent draws from it, and a confidence bound is its own value."""

    name = "maximum-likelihood plug-in"

    @cached_property
    def plug_in(self) -> Predictive:
        return self

    def _compute_limit(self, specification: LimitSpecification) -> FloatOrArray:
        return compute_limit(self, specification, None)

    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        return estimand.evaluate_distribution(self)

    def _predict_survivors(self, age: float | None, remaining: bool) -> Predictive:
        raise MinimaxError("a plug-in distribution keeps no data; use predict_survivors().plug_in")

    def _condition_on(self, y: FloatOrArray) -> Predictive:
        return self

    def _sample_paths(self, uniforms: Array) -> Array:
        return np.moveaxis(self.ppf(np.moveaxis(uniforms, -1, 0)), 0, -1)
