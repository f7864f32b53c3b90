"""A linear model with GEV errors, whose shape ξ is one more coordinate of a lattice rule.

With residuals e about a centre c, write W = log(1 + ξ·(e − c)/s)/ξ − log λ. Then s and λ replace
the intercept and σ, the right Haar measure is ds d log λ, and only s is bounded by the support.
"""

import math
from typing import override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.integrators.lattice import Proposal, compute_normal_points
from minimaxsym.posterior.regression.likelihood import DesignLikelihood
from minimaxsym.posterior.shapes.prior import ShapePrior

_SHARPNESS = 3.0  # of the smooth maximum of exp(v) and the least s that the support allows
_WIDTH, _TAIL_START = 1.35, 2.6  # of the proposal, in standard deviations
_BLOCK_SIZE = 2**15


def compute_gumbel_terms(z: Array, shapes: Array) -> tuple[Array, Array]:
    """−W, and log(1 + ξ·z), at errors z; infinite outside the support."""
    logs = np.log1p(np.maximum(shapes * z, -1))
    return -logs / shapes, logs


class TrendProposal(Proposal):
    """Parameters are the coefficients, the log rate and ξ. The basis's column 0 is constant."""

    point_fractions = np.ones(1)

    def __init__(self, likelihood: DesignLikelihood, prior: ShapePrior, draws: Array) -> None:
        """`draws` are parameters, without ξ, from the posterior at ξ = 0."""
        self.likelihood, self.prior, self.dimension = likelihood, prior, len(draws) + 1
        self._slopes, self._is_exact = np.median(draws[1:-1], 1)[:, None], likelihood.widths == 0
        self._bounds = np.array([likelihood.widths.clip(max=0), likelihood.widths.clip(0)])[
            ..., None
        ]
        self._centre = np.median(likelihood.response - likelihood.basis[:, 1:] @ self._slopes[:, 0])
        self._is_bounded = math.isfinite(prior.upper - prior.lower)
        first, median, third = prior.quartiles
        shape = (0.0, 1.0) if self._is_bounded else (median, min(third - first, 0.3))
        spreads = [shape[1], 2 * draws[-1].std(), likelihood.effective_size**-0.5]
        self._root = np.diag([*spreads, *((draws[1:-1] - self._slopes) * np.exp(draws[-1])).std(1)])
        self._mean = np.pad([shape[0], -np.median(draws[-1])], (0, self.dimension - 2))
        for iteration in range(40):
            if self._adapt_moments(iteration) < 0.08 + 0.005 * iteration:
                break

    @property
    @override
    def centres(self) -> Array:
        return self.weigh_points(0, np.zeros((self.dimension, 1)))[0]

    @override
    def estimate_missed_mass(self, point_count: int, log_total: float) -> float:
        return 0.0

    @override
    def weigh_points(self, component: int, normals: Array) -> tuple[Array, Array]:
        coordinates, log_densities = self._transform_normals(normals)
        step = max(16, _BLOCK_SIZE // len(self._is_exact))
        blocks = np.hsplit(coordinates, range(step, coordinates.shape[1], step))
        results = np.hstack([*map(self._evaluate_integrand, blocks)])
        return results[:-1], np.fmax(results[-1] - log_densities, -np.inf)

    def compute_log_likelihood(self, parameters: Array) -> Array:
        rate, shapes = np.exp(parameters[-2]), parameters[-1]
        z = rate * self.likelihood.compute_residuals(parameters[:-2])
        terms = compute_gumbel_terms(z[self._is_exact], shapes)
        logs = self._sum_log_factors(terms, z, rate, shapes, np.zeros(len(rate)))
        return np.fmax(logs, -np.inf)

    def _transform_normals(self, normals: Array) -> tuple[Array, Array]:
        """The coordinates and their log density."""
        stretched = np.sinh(normals * (_WIDTH / _TAIL_START))
        log_volume = np.log(np.abs(np.diag(self._root)) * _WIDTH * math.sqrt(2 * math.pi)).sum()
        exponent = (normals**2 + np.log1p(stretched**2)).sum(0)
        return self._mean[
            :, None
        ] + _TAIL_START * self._root @ stretched, -exponent / 2 - log_volume

    def _adapt_moments(self, seed: int) -> float:
        """Move to the moments of tempered weights; return the change, in standard deviations."""
        normals = compute_normal_points(2048, self.dimension, seed)
        coordinates, logs = self._transform_normals(normals)[0], self.weigh_points(0, normals)[1]
        power, logs = 1.0, logs - logs.max()
        while (
            weights := np.exp(power * logs)
        ).sum() ** 2 < 150 * weights @ weights and power > 1e-9:
            power *= 0.7
        mean = coordinates @ weights / weights.sum()
        root = np.linalg.qr(
            (coordinates.T - mean) * np.sqrt(weights / weights.sum())[:, None], "r"
        ).T
        changes = (
            np.log(np.abs(np.diag(root) / np.diag(self._root))),
            np.linalg.solve(root, mean - self._mean),
        )
        self._mean, self._root = mean, root
        return float(np.abs(changes).max()) + (power < 1)

    def _evaluate_integrand(self, coordinates: Array) -> Array:
        """The parameters and log integrand, from ξ's coordinate, v, log(λ·T/m) and the slopes."""
        likelihood, prior, (shapes, v, log_g) = self.likelihood, self.prior, coordinates[:3]
        logs = np.zeros(len(v))
        if self._is_bounded:
            logs += (
                math.log(prior.upper - prior.lower)
                - np.logaddexp(0, shapes)
                - np.logaddexp(0, -shapes)
            )
            shapes = prior.lower + (prior.upper - prior.lower) / (1 + np.exp(-shapes))
        shapes = np.where(shapes == 0, 1e-100, shapes)
        logs += np.where(
            (prior.lower < shapes) & (shapes < prior.upper), prior.logpdf(shapes), -np.inf
        )
        slopes = self._slopes + coordinates[3:] * np.exp(v)
        residuals = (likelihood.response - self._centre)[:, None] - likelihood.basis[:, 1:] @ slopes
        low, high = (residuals + self._bounds[1]).min(0), (residuals + self._bounds[0]).max(0)
        log_least = np.log(np.maximum(-shapes * np.where(shapes > 0, low, high), 0))
        log_scale = np.logaddexp(_SHARPNESS * v, _SHARPNESS * log_least) / _SHARPNESS
        logs += log_scale + _SHARPNESS * (v - log_scale) + len(slopes) * v
        rate = np.exp(-log_scale)
        z = residuals * rate
        terms = compute_gumbel_terms(z[self._is_exact], shapes)
        log_counts = np.log(likelihood.counts[self._is_exact] / likelihood.size)
        log_lambda = log_g - log_sum_exp(terms[0].T + log_counts)
        logs += self._sum_log_factors(terms, z, rate, shapes, log_lambda)
        location = self._centre + np.expm1(shapes * log_lambda) / (shapes * rate)
        log_rate = -log_scale - shapes * log_lambda
        return np.vstack([location / likelihood.basis[0, 0], slopes, log_rate, shapes, logs])

    def _sum_log_factors(
        self, terms: tuple[Array, Array], z: Array, rate: Array, shapes: Array, log_lambda: Array
    ) -> Array:
        """`terms` are those of the exact rows."""
        counts, is_exact, exponents = self.likelihood.counts, self._is_exact, terms[0] + log_lambda
        logs = counts[is_exact] @ (exponents - np.exp(exponents) - terms[1])
        if self.likelihood.is_censored:
            ends = z[~is_exact] + rate * self._bounds[:, ~is_exact]
            low, high = np.exp(compute_gumbel_terms(ends, shapes)[0] + log_lambda)
            logs += counts[~is_exact] @ (np.log(-np.expm1(high - low)) - high)
        return logs + self.likelihood.size * np.log(rate)
