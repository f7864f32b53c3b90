"""Vector location with one scale, for any density."""

from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.optimize import minimize_scalar

from minimaxsym.codegen.compiler import compile_expression
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError, PosteriorComponent
from minimaxsym.posterior.shared_scale import SharedScaleModel
from minimaxsym.predictive.form import DegenerateError
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.family import BoundFamily, check_finite_spread
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import StoredRowsPredictive
from minimaxsym.symbolic.conditions import TIED_MESSAGE
from minimaxsym.symbolic.haar import has_equivariant_prior


class SharedScalePredictive(StoredRowsPredictive):
    has_costly_density = True

    def __init__(self, bound_family: BoundFamily, x: Array, counts: Array) -> None:
        """`x` holds the transformed rows."""
        super().__init__(bound_family, x, counts)
        bound_family.check_sample_size(counts.sum())
        self.m = int(counts.sum())
        family = bound_family.family
        prior = bound_family.marginal.prior.xreplace(bound_family.substitutions)
        self._log_prior = compile_expression(prior, [family.group.scale], "log_abs")
        with np.errstate(all="ignore"):
            data_range = np.ptp(x, axis=0).max()
            if not data_range and has_equivariant_prior(family):
                raise DegenerateError(TIED_MESSAGE)
            check_finite_spread(data_range)
            support_length = float(family.upper - family.lower)
            model = SharedScaleModel(
                self._compute_log_integrand, self.m * self.dim, data_range, support_length
            )
            self._min_scale = model.min_scale
            try:
                self._rule = PosteriorComponent(model).rule
            except ImproperPosteriorError as error:
                raise DegenerateError(str(error)) from None

    @classmethod
    def from_observations(cls, bound_family: BoundFamily, rows: Observations) -> Self:
        x = np.array(bound_family.transform_observations(rows.values.T))
        return cls(bound_family, x, rows.weights)

    @cached_property
    def plug_in(self) -> Predictive:
        def compute_negative_profile(log_scale: float) -> float:
            samples = (self._x - self._x[0]) / np.exp(log_scale)
            logs = self._fit_locations(np.exp(log_scale)).plug_in.logpdf(samples)
            return self.m * self.dim * log_scale - self._counts @ logs.sum(1)

        log_scales = -self._rule.nodes.log_rate
        low, high = log_scales.min() - 10, log_scales.max() + 10
        with np.errstate(all="ignore"):
            bounds = max(low, np.log(self._min_scale)), high
            search = minimize_scalar(
                compute_negative_profile, bounds=bounds, options={"xatol": 1e-9}
            )
        if not low + 1e-3 < search.x < high - 1e-3:
            raise MinimaxError("plug_in needs a maximum of the likelihood, but none was found")
        scale = np.exp(search.x)
        base = self._fit_locations(scale).plug_in
        return VectorPlugIn(self, base, self._x[0], scale * np.eye(self.dim))

    def _compute_log_marginal(self) -> float:
        return self._rule.log_total

    def _logpdf(self, x: Array) -> Array:
        return np.array([self._joint_logpdf(point[None]) for point in x])

    def _joint_logpdf(self, x: Array) -> float:
        return self._append_rows(x, np.ones(len(x)))._rule.log_total - self._rule.log_total

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        scales, paths = (
            1 / self._rule.draw_nodes(rng.random(count)).rate,
            np.empty((count, length, self.dim)),
        )
        for scale in np.unique(scales):
            mask = scales == scale
            draws = self._fit_locations(np.array(scale)).rvs((mask.sum(), self.dim), rng, n=length)
            paths[mask] = self._x[0] + scale * draws.transpose(0, 2, 1)
        return paths

    def _fit_locations(self, scales: Array) -> Predictive:
        """The location family's fit to each coordinate, in units of each scale."""
        samples = (self._x - self._x[0]).T / scales[..., None, None]
        return self.bound_family.get_line_form("location").fit(samples, {}, -1, counts=self._counts)

    def _compute_log_integrand(self, scales: Array) -> Array:
        logs = self._fit_locations(scales).log_marginal.sum(1) + self._log_prior(scales)
        return logs - (self.m - 1) * self.dim * np.log(scales)
