"""Search for the modes of a posterior that is not log-concave, from elemental subsets.

An elemental subset is as many rows as there are coefficients, and determines an exact fit. Every
mode lies near some rows, so such fits start the search. With noise added, they also make an
importance sample that is independent of the modes found, and so measures the mass that was missed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.posterior.regression.likelihood import DesignLikelihood

_SUBSET_COUNT, _MAX_CANDIDATE_ROWS = 2048, 128
_ASCENT_STEPS = 24


class Modes(NamedTuple):
    """Local maxima, from the largest mass to the smallest. Several may be the same one."""

    parameters: Array
    roots: Array  # Cholesky factors of the covariance of rate · coefficients
    log_masses: Array


class ElementalSubsets:
    """Subsets of rows, drawn with probability proportional to their squared determinant."""

    def __init__(self, likelihood: DesignLikelihood) -> None:
        self.likelihood, self._rng = likelihood, np.random.default_rng(0)
        rows = np.flatnonzero(np.isfinite(likelihood.widths))
        if np.linalg.matrix_rank(likelihood.basis[rows], 1e-9) < likelihood.coefficient_count:
            rows = np.arange(len(likelihood.response))
        priorities = (np.linalg.qr(likelihood.basis[rows]).Q ** 2).sum(1)
        rows = rows[np.argsort(-priorities / self._rng.random(len(rows)))[:_MAX_CANDIDATE_ROWS]]
        self._basis, self._response = likelihood.basis[rows], likelihood.response[rows]
        self._subsets = _sample_volumes(np.linalg.qr(self._basis).Q, self._rng)
        self._inverses = np.linalg.inv(self._basis[self._subsets])
        self._fits = np.matvec(self._inverses, self._response[self._subsets]).T

    def find_modes(self, log_target: Callable[[Array], Array]) -> Modes:
        """Ascend from the fits by iteratively reweighted least squares."""
        likelihood, base = self.likelihood, self.likelihood.base
        count = int(np.clip(40_000 / len(likelihood.response), 32, 512))
        if not likelihood.has_scale:  # no σ widens a mode to reach the others
            count *= 2
        fits, log_rate = self._fits[:, :count], np.zeros(count)
        if likelihood.has_scale:
            distances = np.sort(np.abs(likelihood.compute_residuals(fits)), axis=0)
            ranks = len(fits) + self._rng.integers(
                (len(distances) - len(fits)) // 2 + 1, size=count
            )
            log_rate = np.log(base.peak_width / (distances[ranks, np.arange(count)] + 1e-12))
        errors = self._rng.choice(base.modes, (count, len(fits)))
        parameters = self._perturb_fits(errors, log_rate)
        logs = log_target(parameters)
        for _ in range(_ASCENT_STEPS):
            proposed, information = _reweigh_rows(likelihood, parameters)
            proposed_logs = log_target(proposed)
            # The coordinates rate · coefficients have the Jacobian rate^(−p).
            better = proposed_logs - len(fits) * (proposed[-1] - parameters[-1]) > logs
            parameters[:, better], logs[better] = proposed[:, better], proposed_logs[better]
        self._check_exact_rows(np.hstack([fits, parameters[:-1]]))
        roots = np.linalg.cholesky(1.5 * np.linalg.inv(information))
        log_volumes = np.log(np.linalg.diagonal(roots) * math.sqrt(2 * math.pi)).sum(1)
        log_masses = logs + log_volumes - len(fits) * parameters[-1]
        order = np.argsort(-log_masses)
        return Modes(parameters[:, order], roots[order], log_masses[order])

    def sample_masses(
        self, log_target: Callable[[Array], Array], log_rates: tuple[float, float]
    ) -> tuple[Array, Array]:
        """Parameters, and log masses whose sum over any region estimates its integral.

        The errors of a subset S have Cauchy densities g. The integrand is divided among subsets
        in proportion to det(S)² · Π g(z), whose sum is a determinant by the Cauchy-Binet formula.
        """
        basis, (first, median, third) = self._basis, self.likelihood.base.quartiles
        scale, size = (third - first) / 2, basis.shape[1]
        log_rate = self._rng.uniform(*log_rates, _SUBSET_COUNT)
        errors = median + scale * self._rng.standard_cauchy((_SUBSET_COUNT, size))
        parameters = self._perturb_fits(errors, log_rate)
        z = (self._response - parameters[:-1].T @ basis.T) * np.exp(log_rate)[:, None]
        densities = 1 / (math.pi * scale * (1 + ((z - median) / scale) ** 2)) + 1e-12 / scale
        logs = log_target(parameters) - size * log_rate + np.linalg.slogdet(self._inverses)[1]
        logs -= np.linalg.slogdet(_compute_gram_matrices(basis, densities))[1]
        volume = (log_rates[1] - log_rates[0] or 1.0) / _SUBSET_COUNT
        return parameters, logs + np.linalg.slogdet(basis.T @ basis)[1] + math.log(volume)

    def _perturb_fits(self, errors: Array, log_rate: Array) -> Array:
        """The parameters at which the first subsets have these standardized errors."""
        shifts = np.matvec(self._inverses[: len(errors)], errors).T * np.exp(-log_rate)
        return np.vstack([self._fits[:, : len(errors)] - shifts, log_rate])

    def _check_exact_rows(self, fits: Array) -> None:
        """With power tails, the integral diverges as σ → 0 if too many rows lie on one plane."""
        likelihood = self.likelihood
        residuals, widths = likelihood.compute_residuals(fits), likelihood.widths[:, None]
        is_above = residuals + np.minimum(widths, 0) > 1e-11
        is_below = residuals + np.maximum(widths, 0) < -1e-11
        is_exact = (widths == 0) & ~is_above & ~is_below
        lower, upper = likelihood.base.tail_indices
        decay = likelihood.counts @ np.where(is_above, upper, np.where(is_below, lower, 0))
        sizes = likelihood.counts @ is_exact
        slow = np.flatnonzero((decay <= sizes - 1 + 1e-6) & likelihood.has_scale)
        grams = _compute_gram_matrices(likelihood.basis, is_exact.T[slow])
        slow = slow[decay[slow] <= sizes[slow] - np.linalg.matrix_rank(grams, 1e-11) + 1e-6]
        # Without ties, it diverges only if no row disagrees, which `propriety` has excluded.
        if len(slow := slow[(decay[slow] > 0) | (not likelihood.is_censored)]):
            raise ImproperPosteriorError(
                f"{sizes[slow].max():g} of the {likelihood.counts.sum():g} rows fit one plane "
                "exactly. With tails this heavy the marginal diverges as σ → 0, and q* does not "
                "exist. Give sigma, or choose lighter tails."
            )


def _sample_volumes(orthonormal: Array, rng: np.random.Generator) -> Array:
    """Row indices from the determinantal process, by Gram-Schmidt steps on all subsets at once."""
    size = orthonormal.shape[1]
    norms = np.tile((orthonormal**2).sum(1), (_SUBSET_COUNT, 1))
    subsets, directions = (
        np.zeros((_SUBSET_COUNT, size), int),
        np.zeros((_SUBSET_COUNT, size, size)),
    )
    for step in range(size):
        cumulative = np.cumsum(norms * (norms > 1e-12), axis=1)
        thresholds = rng.random((_SUBSET_COUNT, 1)) * cumulative[:, -1:]
        subsets[:, step] = (cumulative <= thresholds).sum(1)
        rows = orthonormal[subsets[:, step]]
        rows -= np.vecmat(np.matvec(directions, rows), directions)
        directions[:, step] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        norms -= (directions[:, step] @ orthonormal.T) ** 2
    return subsets


def _reweigh_rows(likelihood: DesignLikelihood, parameters: Array) -> tuple[Array, Array]:
    """One step towards a mode, and the information matrices of rate · coefficients."""
    base, basis, rate = likelihood.base, likelihood.basis, np.exp(parameters[-1])
    is_tail = np.isinf(likelihood.widths)
    half_widths = np.where(is_tail, 0, likelihood.widths / 2)[:, None]
    z = ((likelihood.compute_residuals(parameters[:-1]) + half_widths) * rate).T
    mode = base.modes[np.searchsorted((base.modes[1:] + base.modes[:-1]) / 2, z)]
    distance = np.copysign(np.maximum(np.abs(z - mode), 1e-3 * base.peak_width), z - mode)
    drop = base.logpdf(mode + distance) - base.logpdf(mode + 1.001 * distance)
    weights = np.nan_to_num(1e3 * drop * (base.peak_width / distance) ** 2, nan=1.0)
    # Roughly, an interval is its midpoint, and a bound is a value until the fit satisfies it.
    weights[is_tail & (distance * np.sign(likelihood.widths) < 0)] = 1e-3
    weights = weights.clip(1e-10, 30) * likelihood.counts / base.peak_width**2
    information = _compute_gram_matrices(basis, weights)
    step = np.matvec(np.linalg.inv(information), (weights * (z - mode)) @ basis)
    proposed = parameters + np.vstack([step.T / rate, 0 * rate])
    if likelihood.has_scale:
        z -= step @ basis.T
        square, linear = (weights * z**2).sum(1), (weights * z * mode).sum(1)
        root = np.sqrt(linear**2 + 4 * square * likelihood.residual_degrees)
        proposed[-1] = np.minimum(proposed[-1] + np.log((linear + root) / (2 * square)), 40)
    return proposed, information


def _compute_gram_matrices(basis: Array, weights: Array) -> Array:
    """basisᵀ · diag(w) · basis, for each row w of `weights`."""
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    return (weights @ products).reshape(len(weights), basis.shape[1], basis.shape[1])
