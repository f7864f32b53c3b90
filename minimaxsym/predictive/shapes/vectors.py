"""A vector family with a constant integrated out."""

from operator import methodcaller
from typing import override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.shapes.posterior import ShapePosterior
from minimaxsym.predictive.predictive import RandomSource
from minimaxsym.predictive.shapes.conditional import ConditionalFits
from minimaxsym.predictive.shapes.fit import ShapeFit, ShapeProblem
from minimaxsym.predictive.shapes.predictive import average_results, draw_mixture
from minimaxsym.predictive.vectors.predictive import VectorPredictive


class ShapeVectorPredictive(ShapeFit, VectorPredictive):
    """The components apply their own transforms, which may hold the constant."""

    exact_coverage, has_costly_density = False, True

    def __init__(
        self, problem: ShapeProblem, posterior: ShapePosterior, fits: ConditionalFits
    ) -> None:
        leader = fits.get_fit(posterior.mode)
        assert isinstance(leader, VectorPredictive)
        super().__init__(leader.bound_family.remove_transform())
        self._problem, self._posterior, self._fits = problem, posterior, fits
        self.name, self.m = problem.name, leader.m
        self.error = posterior.error + leader.error

    def __repr__(self) -> str:
        return f"<{self.name}, in {self.dim} dimensions>"

    @override
    def _logpdf(self, x: Array) -> Array:
        return average_results(self._posterior, self._fits, methodcaller("logpdf", x))

    @override
    def _joint_logpdf(self, x: Array) -> Array:
        return average_results(self._posterior, self._fits, methodcaller("joint_logpdf", x))

    @override
    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        with np.errstate(all="ignore"):
            return draw_mixture(self._posterior, self._fits, (count,), (), rng, length)
