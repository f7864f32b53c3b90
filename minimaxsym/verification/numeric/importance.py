"""Importance sampling in several dimensions: of a group's parameters, and of a future value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.verification.numeric.evaluation import Evaluator
from minimaxsym.verification.numeric.groups import GroupSample
from minimaxsym.verification.numeric.prior import AffineCoordinates
from minimaxsym.verification.numeric.trials import Trial
from minimaxsym.verification.numeric.vector_evaluation import ParameterNodes

_MAX_ROUNDS, _ADAPTATION_DRAWS = 15, 20_000
_DEGREES_OF_FREEDOM = 6
_REPLICATES = 8


@dataclass(frozen=True)
class WeightedDraws:
    """Draws of z -> shift + matrix z, with each observation's log density under them."""

    shifts: Array
    matrices: Array
    log_weights: Array  # for Lebesgue measure on the parameters
    log_prior: Array
    log_densities: Array  # one row for each observation

    @np.errstate(all="ignore")
    def compute_posterior(self, size: int, power: float = 1.0) -> Array:
        """The normalised weights given the first `size` observations, tempered by `power`."""
        logs = self.log_weights + self.log_prior + self.log_densities[:size].sum(0)
        weights = np.nan_to_num(np.exp(power * (logs - np.nanmax(logs))))
        return weights / weights.sum()

    @np.errstate(all="ignore")
    def estimate_density(self, size: int) -> tuple[float, float]:
        """q* of the observation after the first `size`, and its relative standard error."""
        weights = self.compute_posterior(size)
        heights = np.where(weights > 0, np.exp(self.log_densities[size]), 0)
        value = float(weights @ heights)
        return value, float(np.sqrt(weights**2 @ (heights - value) ** 2) / value)


class PosteriorSampler:
    """Adapts a Student-t proposal to the posterior of a sample.

    It draws the parameters of the inverse map z = B x − c, whose posterior is nearly normal.
    """

    def __init__(
        self, trial: Trial, group: VectorGroup, coordinates: AffineCoordinates, sample: GroupSample
    ):
        self.trial, self.group, self.coordinates = trial, group, coordinates
        self.xs, self.design = sample.xs, sample.design
        self._rng, count = np.random.default_rng(3), len(coordinates.parameters)
        self._mean = np.zeros(count)
        self._factor = np.eye(count) / np.ptp(trial.quantiles) * np.ptp(sample.xs)
        untempered_rounds = 0
        for _ in range(_MAX_ROUNDS):
            points, draws = self._draw_points(_ADAPTATION_DRAWS)
            # Temper the weights until they leave enough effective draws for a covariance.
            for power in 0.5 ** np.arange(12):
                weights = draws.compute_posterior(sample.size, power)
                if 1 / (weights @ weights) > 10 * count + 20:
                    self._mean = weights @ points
                    covariance = np.atleast_2d(np.cov(points.T, aweights=weights))
                    self._factor = np.linalg.cholesky(covariance)
                    break
            if (untempered_rounds := untempered_rounds + (power == 1)) == 2:
                break

    def draw_parameters(self, count: int) -> WeightedDraws:
        return self._draw_points(count)[1]

    @np.errstate(all="ignore")
    def build_nodes(self, draws: WeightedDraws) -> ParameterNodes:
        """The draws as a rule for the printed integrals, in which every scale is positive."""
        group = self.group
        matrices = np.moveaxis(draws.matrices, 0, -1)
        values = {
            group.location: draws.shifts.T,
            group.scale: matrices[0, 0],
            group.matrix: matrices,
            group.determinant: np.abs(np.linalg.det(draws.matrices)),
        }
        weights = np.exp(draws.log_weights) * self._has_positive_scales(draws.matrices)
        return ParameterNodes({k: v for k, v in values.items() if k is not None}, weights)

    def _has_positive_scales(self, matrices: Array) -> Array:
        group = self.group
        return (matrices.diagonal(0, 1, 2) > 0).all(1) | (
            not (group.has_scale or group.is_triangular)
        )

    @np.errstate(all="ignore")
    def _draw_points(self, count: int) -> tuple[Array, WeightedDraws]:
        family, group, dim = self.trial.family, self.group, self.design.shape[1]
        proposal = stats.multivariate_t(np.zeros(len(self._mean)), df=_DEGREES_OF_FREEDOM)
        steps = proposal.rvs(count, self._rng).reshape(count, -1)
        points = self._mean + steps @ self._factor.T
        offsets, entries = np.split(points, [dim * group.has_location], axis=1)
        offsets = offsets if group.has_location else np.zeros((count, dim))
        is_free = np.tri(dim, dtype=bool) | (not group.is_triangular)
        inverses = np.tile(np.eye(dim), (count, 1, 1))
        if group.matrix:
            inverses[:, is_free] = entries
        elif group.has_scale:
            inverses *= entries[..., None]
        matrices, log_determinants = np.linalg.inv(inverses), np.linalg.slogdet(inverses)[1]
        shifts = (matrices @ offsets[..., None])[..., 0]

        # The Jacobian of the entries of A = B⁻¹ and of μ = A c, with respect to B and c.
        power = 2 / dim if group.has_scale else dim + 1 if group.is_triangular else 2 * dim
        log_weights = -(power + group.has_location) * log_determinants
        log_weights += np.linalg.slogdet(self._factor)[1] - proposal.logpdf(steps) - np.log(count)

        symbols = [*self.coordinates.shift, *self.coordinates.matrix]
        columns = np.hstack([shifts, matrices.reshape(count, -1)]).T
        values = {s: column for s, column in zip(symbols, columns, strict=True) if s.is_Symbol}
        log_prior = Evaluator().evaluate_log_abs(self.coordinates.prior, self.trial.values | values)
        log_prior = np.where(
            self._has_positive_scales(matrices) | family.signed, log_prior, -np.inf
        )

        if group.is_regression:
            zs = (self.xs * inverses[:, 0, 0] - self.design @ offsets.T)[..., None]
        else:
            zs = np.moveaxis(inverses @ self.xs.T, -1, 0) - offsets
        logs = (self.trial.evaluate_log_kernel(zs) - self.trial.base.log_normalizer).sum(-1)
        logs += log_determinants * self.xs.shape[1] / dim
        return points, WeightedDraws(shifts, matrices, log_weights, log_prior, logs)


@np.errstate(all="ignore")
def estimate_integral(
    density: Callable[[Array], Array], centre: Array, factor: Array, count: int
) -> tuple[float, float]:
    """The integral of `density` and its relative standard error, from `count` Sobol points.

    The proposal is centre + factor t, where t is a multivariate Cauchy vector half the time, and
    otherwise has independent Cauchy coordinates. Its tails are heavy in every direction.
    """
    dim, estimates = len(centre), []
    spherical = stats.multivariate_t(np.zeros(dim), df=1)
    for seed in range(_REPLICATES):
        uniforms = stats.qmc.Sobol(dim + 1, rng=seed).random(count // _REPLICATES)
        first, second = np.split(uniforms.clip(1e-12, 1 - 1e-12), 2)
        normals = stats.norm.ppf(first[:, 1:]) / stats.halfnorm.ppf(first[:, :1])
        steps = np.vstack([normals, stats.cauchy.ppf(second[:, 1:])])
        proposal = (spherical.pdf(steps) + stats.cauchy.pdf(steps).prod(1)) / 2
        terms = density((centre + steps @ factor.T).T) * abs(np.linalg.det(factor)) / proposal
        estimates.append(np.nan_to_num(terms, posinf=0).mean())
    mean = float(np.mean(estimates))
    return mean, float(stats.sem(estimates) / mean) if mean else np.inf
