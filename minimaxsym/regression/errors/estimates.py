"""Posterior quantiles of a regression's coefficients and σ, from their cdfs."""

from typing import Protocol

import numpy as np
lazy from scipy.special import ndtri

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.regression.predictive import Estimates

_ONE_SIGMA = np.array([0.158655253931457, 0.5, 0.841344746068543])
_MAX_DISTANCE = 30.0  # on the scale of asinh, in standard deviations


class ParameterPosterior(Protocol):
    """The parameters are the coefficients, then σ."""

    def sample_parameters(self) -> Array:
        """A small sample, as (parameter, draw)."""

    def compute_parameter_cdfs(self, values: Array, index: Array, /) -> Array:
        """The probability that each indexed parameter is below its value."""


def estimate_parameters(posterior: ParameterPosterior) -> Estimates:
    """Medians, with half the central 68% interval as the standard error."""
    low, median, high = compute_parameter_quantiles(posterior, _ONE_SIGMA)
    return Estimates(median[:-1], (high - low)[:-1] / 2, float(median[-1]))


def compute_parameter_quantiles(posterior: ParameterPosterior, p: Array) -> Array:
    """As (probability, parameter)."""
    draws = posterior.sample_parameters()
    known_sigma = None if np.ptp(draws[-1]) else draws[-1, 0]
    draws = draws[:-1] if known_sigma else np.vstack([draws[:-1], np.log(draws[-1])])
    low, median, high = np.quantile(draws, _ONE_SIGMA, axis=1)
    spread, index = (high - low) / 2, np.tile(np.arange(len(draws)), len(p))
    targets = np.repeat(ndtri(p), len(draws))

    def compute_values(t: Array, index: Array) -> Array:
        values = median[index] + 2 * spread[index] * np.sinh(t / 2)
        return values if known_sigma else np.where(index == len(draws) - 1, np.exp(values), values)

    def compute_residual(t: Array, query: Array) -> Array:
        cdfs = posterior.compute_parameter_cdfs(compute_values(t, index[query]), index[query])
        return ndtri(cdfs.clip(1e-30, 1 - 1e-16)) - targets[query]

    t = solve_increasing(compute_residual, targets, -_MAX_DISTANCE, _MAX_DISTANCE, tolerance=1e-7)
    quantiles = compute_values(t, index).reshape(len(p), len(draws))
    return np.column_stack([quantiles, np.full(len(p), known_sigma)]) if known_sigma else quantiles
