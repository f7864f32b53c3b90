"""Moments of Y = μ + σ·Z as posterior means of polynomials in μ and σ: one integral for each."""

import math
from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.choice import integrate_functional
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.line.batch import PosteriorBatch
from minimaxsym.posterior.line.factors import DensityFactor, ValueCounts
from minimaxsym.posterior.line.likelihood import SampleLikelihood
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.model import CONSTANT_ONE
from minimaxsym.posterior.nodes import Nodes


def compute_predictive_moments(batch: PosteriorBatch, order: int) -> Array:
    """E[((Y − centre) / spread)^k] as (k, sample), for k up to `order`; inf or NaN if undefined."""
    base_moments = [_compute_base_moments(base, order) for base in batch.family.bases]
    moments = np.zeros((order + 1, batch.sample_count))
    moments[0] = 1
    for sample, centre_and_spread in enumerate(np.transpose(batch.centre_and_spread)):
        posterior = batch.get_posterior(sample)
        centre, spread = centre_and_spread / posterior.unit
        for model in (component.model for component in posterior.components):
            own = base_moments[model.scale_sign < 0]
            moments[1:, sample] += [
                _integrate_moment(model, k, own, centre, spread, posterior.log_total)
                for k in range(1, order + 1)
            ]
    return moments


def _integrate_moment(
    model: LineModel,
    order: int,
    base_moments: list[float],
    centre: float,
    spread: float,
    log_total: float,
) -> float:
    """One component's part of a moment. `base_moments` are those that are finite."""
    base, width = model.base, model.base.peak_width
    diverges = np.array(base.tail_indices) <= order  # below and above

    def compute_deviation(nodes: Nodes) -> Array:
        return (base.quartiles[1] - nodes.compute_z(centre)) / width

    def compute_log_bound(nodes: Nodes) -> Array:
        if diverges.any():  # then only the moment of σ is still in question
            return -order * nodes.log_rate
        bound = np.hypot(compute_deviation(nodes), 1)
        return order * (np.log(bound) + np.log(width / spread) - nodes.log_rate)

    nodes, log_masses = _integrate_function(model, compute_log_bound)
    if log_masses is None:
        diverges |= model.has_location | np.array([base.lower < 0, base.upper > 0])
    if log_masses is None or diverges.any():
        return np.where(diverges, [(-1) ** order * np.inf, np.inf], 0).sum()
    deviation = compute_deviation(nodes)
    bound = np.hypot(deviation, 1)
    ratio = sum(
        math.comb(order, j) * base_moments[j] / bound**j * (deviation / bound) ** (order - j)
        for j in range(order + 1)
    )
    return np.sum(np.exp(log_masses - log_total) * ratio)


def _compute_base_moments(base: BaseDensity, order: int) -> list[float]:
    """The finite moments of (Z − median) / peak_width. Z is the posterior z of a single value."""
    factor = DensityFactor(base, ValueCounts(np.zeros(1), np.ones(1)))
    model = LineModel(SampleLikelihood(base, [factor]), True, False)

    def compute_deviation(nodes: Nodes) -> Array:
        return (nodes.compute_z(0.0) - base.quartiles[1]) / base.peak_width

    def compute_moment(k: int) -> float:
        nodes, log_masses = _integrate_function(
            model, lambda nodes: k * np.log(np.hypot(compute_deviation(nodes), 1))
        )
        if log_masses is None:
            return np.nan
        deviation = compute_deviation(nodes)
        return np.sum(np.exp(log_masses) * (deviation / np.hypot(deviation, 1)) ** k)

    return [1.0, *(compute_moment(k) for k in range(1, order + 1) if k < min(base.tail_indices))]


def _integrate_function(
    model: LineModel, log_function: Callable[[Nodes], Array]
) -> tuple[Nodes, Array | None]:
    """The nodes and log masses of the integral with this factor; no masses if it diverges."""
    functional = CONSTANT_ONE._replace(log_function=lambda _, nodes, __: log_function(nodes))
    integral = integrate_functional(model, functional)
    return integral.nodes, integral.log_masses if integral.log_totals[0] < np.inf else None
