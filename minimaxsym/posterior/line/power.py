"""Location-scale families with log f = −c·|z − breakpoint|^p, whose scale integrates exactly.

The coefficient c may differ between the two sides. The marginal posterior of the location is
proportional to the profile likelihood. At a location and its maximum-likelihood scale, the next z
has density proportional to (1 + p·c·|z − breakpoint|^p / m)^(−(m + 1)/p).
"""

import math
from dataclasses import dataclass

import numpy as np

from minimaxsym.codegen.distributions import compute_beta_prime_logcdf, compute_log_beta
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.line.batch import BatchData, LinePosterior, PosteriorBatch
from minimaxsym.posterior.line.coordinates import Coordinate, LocationCoordinate
from minimaxsym.posterior.line.factors import DensityFactor, ValueCounts
from minimaxsym.posterior.line.family import NumericFamily, PowerKernel
from minimaxsym.posterior.line.likelihood import SampleLikelihood
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import Posterior, PosteriorComponent


class PowerFuture:
    """The distribution of the next z, with the scale integrated over `size` observations."""

    def __init__(self, kernel: PowerKernel, breakpoint: float, size: float) -> None:
        self.power, self.breakpoint, self.size = kernel.power, breakpoint, size
        self._log_coefficients = np.log(kernel.power / size * np.array(kernel.coefficients))
        masses, shape = np.exp(-self._log_coefficients / kernel.power), 1 / kernel.power
        self._log_side_masses = np.log(masses / masses.sum())
        self._log_peak = -math.log(shape * masses.sum()) - compute_log_beta(shape, shape * size)

    def logpdf(self, offset: Array, origin: Array) -> Array:
        log_one_plus = np.logaddexp(0, self._compute_log_ratio(offset, origin)[1])
        return self._log_peak - (self.size + 1) / self.power * log_one_plus

    def logit_cdf(self, offset: Array, origin: Array) -> Array:
        side, log_ratio = self._compute_log_ratio(offset, origin)
        if self.power == 1:
            outer = -self.size * np.logaddexp(0, log_ratio)
        else:
            outer = compute_beta_prime_logcdf(self.size / self.power, 1 / self.power, -log_ratio)
        outer += self._log_side_masses[side]
        return (np.log1p(-np.exp(outer)) - outer) * (2 * side - 1)

    def _compute_log_ratio(self, offset: Array, origin: Array) -> tuple[Array, Array]:
        """The side of the breakpoint, 0 or 1, and the log of p·c·|z − breakpoint|^p / m."""
        distance = offset + (origin - self.breakpoint)
        side = (distance > 0).astype(int)
        return side, self._log_coefficients[side] + self.power * np.log(np.abs(distance))


@dataclass
class ProfileCoordinate(LocationCoordinate):
    """Locations, measured at one rate, whose nodes have their own maximum-likelihood rates."""

    likelihood: SampleLikelihood
    power: float

    def build_nodes(self, row: Array, x: Array, origin: Array, offsets: Array) -> Nodes:
        likelihood, rate, log_rate = self.likelihood, self.rate[row], self.log_rate[row]
        # Far out the power would overflow, so the homogeneous sum is scaled down first.
        scale = 1 / (1 + np.abs(offsets) + rate * np.abs(x - self.pivot))
        log_likelihood = likelihood(Nodes(x, origin, offsets * scale, rate * scale, 0 * log_rate))
        log_peak = likelihood.base.logpdf(0.0, likelihood.base.breakpoints[0])
        scale *= (self.power * (log_peak - log_likelihood / likelihood.size)) ** (-1 / self.power)
        return Nodes(x, origin, offsets * scale, rate * scale, log_rate + np.log(scale))

    def compute_node_position(self, nodes: Nodes, row: Array) -> Array:
        offset = nodes.offset / nodes.rate * self.rate[row]
        return self.compute_position(row, nodes.x, nodes.origin) + offset


class ProfileModel(LineModel):
    """The marginal posterior of the location."""

    def __init__(self, factor: DensityFactor, kernel: PowerKernel) -> None:
        base = factor.base
        super().__init__(SampleLikelihood(base, [factor]), True, True)
        pivot = factor.data.compute_quantiles(np.exp(base.logcdf(base.breakpoints)))[0]
        self.estimate = self.estimate._replace(pivot=pivot, z=base.breakpoints[0])
        self.dimension, self.power = 1, kernel.power
        self.future = PowerFuture(kernel, base.breakpoints[0], self.size)

    def _build_coordinate(self, row_count: int) -> Coordinate:
        log_rate = np.full(row_count, self.estimate.log_rate)
        return ProfileCoordinate(
            self.estimate.pivot, log_rate, np.exp(log_rate), self.likelihood, self.power
        )

    def _compute_log_measure(self, nodes: Nodes) -> float:
        """The integral over the scale, as a multiple of the profile likelihood."""
        shape = self.size / self.power
        log_gamma_ratio = math.lgamma(shape) + shape - shape * math.log(shape)
        return log_gamma_ratio - math.log(self.power) - self.estimate.log_rate


class PowerBatch(PosteriorBatch):
    """For samples with no censoring."""

    def __init__(self, family: NumericFamily, data: BatchData, kernel: PowerKernel) -> None:
        self.kernel = kernel
        self._marginal_posteriors: dict[int, LinePosterior] = {}
        super().__init__(family, data)

    def get_marginal_posterior(self, sample: int) -> LinePosterior:
        if sample not in self._marginal_posteriors:
            x, unit = self.data.x[sample], self._choose_unit(sample)
            if np.ptp(x) == 0:
                return self.get_posterior(sample)  # which refuses tied values
            data = ValueCounts.from_values(x / unit, self.data.counts)
            model: LineModel = ProfileModel(DensityFactor(self.family.base, data), self.kernel)
            self._marginal_posteriors[sample] = Posterior([PosteriorComponent(model)], unit)
        return self._marginal_posteriors[sample]
