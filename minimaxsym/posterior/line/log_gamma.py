"""Location-scale families with log f = a·z − b·exp(c·z), whose location integrates exactly.

With k = a/c, s = x·sign(c), r exact values and T(β) = Σ exp(β·s) over all values, the rate β has

    β^(r−1) · exp(k·β·Σ s) / T(β)^(r·k) · dβ/β,

and given β the next exp(β·s)/T(β) is beta-prime with shapes k and r·k. One trapezoid rule in log β
then serves all samples at once. Results that miss the tolerance go to the general quadrature.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
lazy from scipy.special import gammainc, gammaincc, gammainccinv

from minimaxsym.codegen.distributions import compute_beta_prime_logcdf, compute_log_beta
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.trapezoid import build_check_columns, sum_with_errors
from minimaxsym.posterior.integrators.weighted_nodes import TOLERANCE
from minimaxsym.posterior.line.batch import BatchData, PosteriorBatch
from minimaxsym.posterior.line.family import LogGammaKernel, NumericFamily
from minimaxsym.posterior.nodes import Nodes
lazy from minimaxsym.posterior.events import Event, ThresholdEvent


@cache
def _build_rate_grid(refinement: int) -> tuple[Array, Array]:
    """Nodes in widths from the mode, ever sparser along the heavy tail towards β = 0; weights."""
    steps = np.arange(-44 * refinement, 28 * refinement + 1) / (3 * refinement)
    shifts = np.exp(-(steps + 6.5) / 1.9)
    return steps - shifts, (1 + shifts / 1.9) / (3 * refinement)


_RATE_GRID = _build_rate_grid(1)[0]
_EVENT_REFINEMENTS = (3, 12)  # the probability of an event is a steep function of the rate
_BLOCK_LENGTH = 60_000 // len(_RATE_GRID)  # values whose terms at all rates fit in the cache


class LogGammaBatch(PosteriorBatch):
    """Censoring is allowed only where the tail is exp(−b·exp(c·z)) itself."""

    def __init__(self, family: NumericFamily, data: BatchData, kernel: LogGammaKernel) -> None:
        self.kernel, self.sign = kernel, np.sign(kernel.growth)
        self._rules: dict[int, tuple[Array, ...]] = {}
        super().__init__(family, data)

    def logpdf(self, x: Array, sample: Array) -> Array:
        logs, accurate = _map_blocks(self._estimate_density, x, sample)
        if not accurate.all():
            logs[accurate == 0] = super().logpdf(x[accurate == 0], sample[accurate == 0])
        return logs

    def compute_log_tail(self, x: Array, upper: bool, sample: Array) -> Array:
        logs, _, accurate = self.estimate_tails(x, np.full(len(x), upper), sample)
        if not accurate.all():
            rest = accurate == 0
            logs[rest] = super().compute_log_tail(x[rest], upper, sample[rest])
        return logs

    def estimate_tails(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        return _map_blocks(self._estimate_tail_block, x, upper, sample)

    def estimate_quantiles(self, logit: Array, sample: Array) -> Array:
        mode, k, size = np.abs(_RATE_GRID).argmin(), self.kernel.shape, self.sizes[sample]
        if k == 1:
            ratio = np.expm1(np.logaddexp(0, self.sign * logit) / size)
        else:
            ratio = gammainccinv(k, 1 / (1 + np.exp(self.sign * logit))) / (k * size)
        s = (np.log(ratio).clip(-700, 700) + self.log_sums[sample, mode]) / self.rates[sample, mode]
        return self.extremes[sample] + self.sign * self.units[sample] * s

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        probabilities, rest = np.empty(len(sample)), np.arange(len(sample))
        for refinement in _EVENT_REFINEMENTS * isinstance(event, ThresholdEvent):

            def estimate(index: Array, refinement: int = refinement) -> Sequence[Array]:
                own = event.select_events(index[:, None])
                return self._estimate_probabilities(own, holds, sample[index], refinement)

            probabilities[rest], accurate = _map_blocks(estimate, rest)
            if not len(rest := rest[accurate == 0]):
                return probabilities
        own = event.select_events(rest)
        probabilities[rest] = super().compute_probabilities(own, holds, sample[rest])
        return probabilities

    def maximize_likelihood(self) -> Nodes:
        s = self.scaled_values
        rate = np.exp(self._find_rate_mode(s, self.sizes, tolerance=1e-7)[0])
        total = np.exp(rate[:, None] * s) @ self.data.counts
        # At the mode of the base density, b·exp(c·z) = k.
        z = self.kernel.mode + np.log(self.sizes / total) / self.kernel.growth
        rate = rate / (self.units * abs(self.kernel.growth))
        return Nodes(self.extremes, z, 0 * z, rate, np.log(rate))

    def _compute_log_marginals(self) -> Array:
        x, k, total_count = self.data.x, self.kernel.shape, self.data.counts.sum()
        exact_counts = self.data.counts * ~self.data.censored
        self.extremes = x.max(1) if self.sign > 0 else x.min(1)
        self.sizes = sizes = exact_counts.sum(1)
        s = self.sign * (x - self.extremes[:, None])
        self.units = -np.einsum("ij,ij->i", s, exact_counts / sizes[:, None])
        s /= self.units[:, None]  # now at most 0, and the exact values have the mean -1
        self.scaled_values, self.rate_mode = s, self._find_rate_mode(s, sizes - 1)
        self.rates, self.log_sums, self.weights, log_masses, self.converged = self._get_rule(1)
        log_gammas = np.array([math.lgamma(size * k) for size in sizes])
        log_betas = -np.log(sizes) if k == 1 else compute_log_beta(k, sizes * k)
        self.log_divisors = np.log(self.units) + log_betas
        marginals = log_masses + log_gammas - (sizes - 1) * np.log(self.units)
        marginals -= sizes * (math.lgamma(k) + k * math.log(total_count))
        for sample in np.flatnonzero(~self.converged).tolist():
            marginals[sample] = self._compute_log_marginal(sample)
        return marginals

    def _get_rule(self, refinement: int) -> tuple[Array, ...]:
        """For each sample: the rates, log T and weights; the log integral; whether it converged."""
        if refinement not in self._rules:
            (grid, steps), (mode, width) = _build_rate_grid(refinement), self.rate_mode
            log_rates, sizes = mode[:, None] + width[:, None] * grid, self.sizes[:, None]
            log_sums = np.log(self._sum_exponentials(rates := np.exp(log_rates)))
            logs = (sizes - 1) * log_rates
            logs -= (
                sizes * self.kernel.shape * (rates + log_sums - math.log(self.data.counts.sum()))
            )
            maximum = logs.max(1)
            weights = np.exp(logs - maximum[:, None]) * steps
            mass, converged = _sum_over_rates(weights)
            converged &= self.units > 1e-290  # subnormal floats lack the digits
            weights /= mass[:, None]
            log_masses = np.log(mass * width) + maximum
            self._rules[refinement] = rates, log_sums, weights, log_masses, converged
        return self._rules[refinement]

    def _estimate_probabilities(
        self, event: Event, holds: bool, sample: Array, refinement: int
    ) -> Sequence[Array]:
        """Given β, b·exp(c·z) at the event's point is exp(β·s)/T times a gamma variate."""
        assert isinstance(event, ThresholdEvent)
        rates, log_sums, weights, _, converged = (a[sample] for a in self._get_rule(refinement))
        (k, growth, mode), units = self.kernel, self.units[sample, None]
        thresholds = event.compute_thresholds(self.family.base, np.log(rates / units / abs(growth)))
        s = self.sign * (event.x - self.extremes[sample, None]) / units
        variates = k * np.exp(growth * (thresholds - mode) - rates * s + log_sums)
        tail = gammaincc if (event.is_below == holds) == (growth > 0) else gammainc
        total, accurate = _sum_over_rates(tail(self.sizes[sample, None] * k, variates) * weights)
        return total, accurate & converged

    def _find_rate_mode(self, s: Array, power: Array, tolerance: float = 1) -> tuple[Array, Array]:
        """Newton's method for the mode of the log rate, given the power of β, and its width."""
        k, counts, squares = self.kernel.shape, self.data.counts, s * s
        slope = power / self.sizes / k
        variance = ((s + 1) ** 2 * ~self.data.censored) @ counts / self.sizes
        rate = np.maximum(np.sqrt((1 / k + 0.6 / k**2) * slope * k / (variance + 0.01)), slope)
        for _ in range(60):
            weights = np.exp(rate[:, None] * s) * counts
            total = weights.sum(1)
            mean = np.einsum("ij,ij->i", weights, s) / total
            variance = np.einsum("ij,ij->i", weights, squares) / total - mean**2
            curvature = slope + rate**2 * variance
            step = (slope - rate * (mean + 1)) / curvature
            width = (self.sizes * k * curvature) ** -0.5
            rate = rate * np.exp(np.minimum(np.maximum(step, -1), 1))
            if not (np.abs(step) > tolerance * width).any():
                break
        return np.log(rate), width / np.sqrt(1 + 4 * width**2)

    def _sum_exponentials(self, rates: Array) -> Array:
        """T at every rate."""
        s = self.scaled_values
        sums, row_count = np.zeros(rates.shape), max(1, _BLOCK_LENGTH // s.shape[1])
        for row in range(0, len(s), row_count):
            for column in range(0, s.shape[1], _BLOCK_LENGTH):
                rows, columns = slice(row, row + row_count), slice(column, column + _BLOCK_LENGTH)
                block = rates[rows, :, None] * s[rows, None, columns]
                sums[rows] += np.exp(block, out=block) @ self.data.counts[columns]
        return sums

    def _compute_terms(self, x: Array, sample: Array) -> tuple[Array, Array, Array]:
        """At each rate: the log of W = exp(β·s)/T, log(1 + W), and the density's term."""
        k, rates = self.kernel.shape, self.rates[sample]
        s = self.sign * (x - self.extremes[sample]) / self.units[sample]
        log_ratio = rates * s[:, None] - self.log_sums[sample]
        log_one_plus = np.maximum(log_ratio, 0) + np.log1p(np.exp(-np.abs(log_ratio)))
        kernel = np.exp(k * (log_ratio - (self.sizes[sample, None] + 1) * log_one_plus))
        return log_ratio, log_one_plus, kernel * rates * self.weights[sample]

    def _estimate_density(self, x: Array, sample: Array) -> Sequence[Array]:
        total, accurate = _sum_over_rates(self._compute_terms(x, sample)[2])
        return np.log(total) - self.log_divisors[sample], accurate & self.converged[sample]

    def _estimate_tail_block(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        log_ratio, log_one_plus, densities = self._compute_terms(x, sample)
        k, size = self.kernel.shape, self.sizes[sample, None]
        outer = (upper == (self.sign > 0))[:, None]
        if k == 1:
            tails = np.where(outer, np.exp(-size * log_one_plus), -np.expm1(-size * log_one_plus))
        else:
            shapes = np.where(outer, k * size, k), np.where(outer, k, k * size)
            tails = np.exp(compute_beta_prime_logcdf(*shapes, np.where(outer, -1, 1) * log_ratio))
        total, accurate = _sum_over_rates(tails * self.weights[sample])
        log_density = np.log(densities.sum(1)) - self.log_divisors[sample]
        return np.log(total), log_density, accurate & self.converged[sample]


def _sum_over_rates(masses: Array) -> tuple[Array, Array]:
    """Each row's sum, and whether it meets the tolerance."""
    totals, errors = sum_with_errors(masses, build_check_columns(masses.shape[1:]))
    return totals, errors <= TOLERANCE * totals


def _map_blocks(function: Callable[..., Sequence[Array]], *arrays: Array) -> Sequence[Array]:
    step = _BLOCK_LENGTH // 4
    if len(arrays[0]) <= step:
        return function(*arrays)
    starts = range(0, len(arrays[0]), step)
    return [*np.hstack([function(*(a[start : start + step] for a in arrays)) for start in starts])]
