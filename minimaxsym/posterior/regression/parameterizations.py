"""The coordinates over which a lattice rule integrates, after any exact elimination.

An eliminated parameter is set to its conditional maximum-likelihood value. By equivariance the
next standardized error then has one distribution at all nodes, which `build_future` gives.
"""

import math
from typing import override

import numpy as np
lazy from scipy.special import gammainc, gammaincc

from minimaxsym.codegen.distributions import compute_beta_prime_logcdf, compute_log_beta
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.line.family import LogGammaKernel, PowerKernel
from minimaxsym.posterior.line.power import PowerFuture
from minimaxsym.posterior.model import FutureDistribution
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow

_KNOWN_SCALE_SIZE = 1e30  # a scale that so many observations determine is known


class Parameterization:
    """All the parameters. Subclasses leave out the intercept, the rate or both."""

    first_coefficient = 0  # the index of the first that is a coordinate

    def __init__(self, likelihood: DesignLikelihood) -> None:
        self.likelihood, self.base, self.size = likelihood, likelihood.base, likelihood.size
        self.has_rate = likelihood.has_scale  # whether the log rate is a coordinate

    @property
    def dimension(self) -> int:
        return self.likelihood.coefficient_count - self.first_coefficient + self.has_rate

    def build_future(self, row: FutureRow) -> FutureDistribution:
        return self.base

    def evaluate_integrand(self, parameters: Array) -> Array:
        """The log integrand. Entries that are no coordinates arrive as 0, and are filled in."""
        logs = np.empty(parameters.shape[1])
        for block in self.likelihood.split_nodes(len(logs)):
            residuals = self.likelihood.compute_residuals(parameters[:-1, block])
            logs[block] = self._evaluate_block(parameters[:, block], residuals)
        return np.fmax(logs, -np.inf)

    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        residuals *= (rate := np.exp(parameters[-1]))
        return self.likelihood.sum_log_factors(residuals, rate) + self.size * parameters[-1]


class PowerParameterization(Parameterization):
    """log f = constant − c·|z|^p, whose rate integrates to a gamma function."""

    def __init__(self, likelihood: DesignLikelihood, kernel: PowerKernel) -> None:
        super().__init__(likelihood)
        self.kernel, self.has_rate, self._degrees = kernel, False, self.size
        self._log_peak = self.size * float(self.base.logpdf(0.0))

    @override
    def build_future(self, row: FutureRow) -> FutureDistribution:
        return PowerFuture(self.kernel, 0.0, self._degrees)

    def integrate_rate(self, log_likelihood: Array) -> tuple[Array, Array]:
        """From the log likelihood at rate 1: its log integral, and the log rate at its maximum."""
        power, shape = self.kernel.power, self._degrees / self.kernel.power
        log_sum = np.log(self._log_peak - log_likelihood)
        constant = self._log_peak + math.lgamma(shape) - math.log(power)
        return constant - shape * log_sum, (math.log(shape) - log_sum) / power

    @override
    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        logs, parameters[-1] = self.integrate_rate(self.likelihood.sum_log_factors(residuals))
        return logs


class ExponentialParameterization(PowerParameterization):
    """Exponential errors: the intercept integrates up to the nearest row, and then the rate."""

    first_coefficient = 1

    def __init__(self, likelihood: DesignLikelihood, kernel: PowerKernel) -> None:
        super().__init__(likelihood, kernel)
        self._degrees, self._direction = self.size - 1, likelihood.basis[:, :1]
        self._row_weights = likelihood.counts * likelihood.basis[:, 0]
        self._decay = min(kernel.coefficients) * self._row_weights.sum()  # along the intercept

    @override
    def build_future(self, row: FutureRow) -> FutureDistribution:
        beyond_edge = self._decay / (row.root_weight * row.basis[0])
        below, above = (c if c < np.inf else beyond_edge for c in self.kernel.coefficients)
        size = self._degrees if self.likelihood.has_scale else _KNOWN_SCALE_SIZE
        return PowerFuture(PowerKernel(1.0, (below, above)), 0.0, size)

    @override
    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        ratios = residuals / self._direction
        parameters[0] = ratios.min(0) if self.base.lower == 0 else ratios.max(0)
        distance = np.abs(self._row_weights @ (ratios - parameters[0]))
        logs = self._log_peak - min(self.kernel.coefficients) * distance
        if self.likelihood.has_scale:
            logs, parameters[-1] = self.integrate_rate(logs)
        return logs - math.log(self._decay)


class UniformParameterization(Parameterization):
    """Uniform errors of equal weight: the intercept and the rate leave a power of the range."""

    first_coefficient = 1

    def __init__(self, likelihood: DesignLikelihood) -> None:
        super().__init__(likelihood)
        self.has_rate, self._length = False, self.base.upper - self.base.lower

    @override
    def build_future(self, row: FutureRow) -> FutureDistribution:
        return self

    def logpdf(self, offset: Array, origin: Array) -> Array:
        outside = np.maximum(np.abs(self._centre_values(offset, origin)) - 0.5, 0)
        height = (self.size - 1) / (self.size + 1) / self._length
        return math.log(height) - self.size * np.log1p(outside)

    def logit_cdf(self, offset: Array, origin: Array) -> Array:
        centred = self._centre_values(offset, origin)
        outside = (self.size - 1) * np.log1p(np.maximum(np.abs(centred) - 0.5, 0))
        inside = np.log1p((self.size - 1) * np.maximum(0.5 - np.abs(centred), 0))
        log_tail = inside - outside - math.log(self.size + 1)
        return (np.log1p(-np.exp(log_tail)) - log_tail) * np.sign(centred)

    def _centre_values(self, offset: Array, origin: Array) -> Array:
        return (offset + (origin - self.base.lower)) / self._length - 0.5

    @override
    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        least, size = residuals.min(0), self.size
        extent = residuals.max(0) - least
        parameters[0] = least - self.base.lower * extent / self._length
        parameters[-1] = np.log(self._length / extent)
        return (1 - size) * np.log(extent) - math.log(size * (size - 1))


class LogGammaParameterization(Parameterization):
    """log f = a·z − b·exp(c·z) with equal weights, whose intercept integrates exactly.

    With k = a/c, the next exp(c·(z − mode)) / m is beta-prime with shapes k and m·k. If k = 1,
    one tail is exp(−b·exp(c·z)), so rows that are censored on that side keep this form.
    """

    first_coefficient = 1

    def __init__(self, likelihood: DesignLikelihood, kernel: LogGammaKernel) -> None:
        super().__init__(likelihood)
        self.kernel, total = kernel, self.size * kernel.shape
        log_integral = math.lgamma(total) + total - total * math.log(total)
        log_peak = self.size * float(self.base.logpdf(kernel.mode))
        self._log_constant = log_peak + log_integral - math.log(abs(kernel.growth))

    @override
    def build_future(self, row: FutureRow) -> FutureDistribution:
        return self

    def logpdf(self, offset: Array, origin: Array) -> Array:
        log_ratio, log_one_plus = self._compute_log_ratios(offset, origin)
        shape, growth, _ = self.kernel
        constant = math.log(abs(growth)) - compute_log_beta(shape, shape * self.size)
        return np.fmax(constant + shape * (log_ratio - (self.size + 1) * log_one_plus), -np.inf)

    def logit_cdf(self, offset: Array, origin: Array) -> Array:
        ratios, (shape, growth, _) = self._compute_log_ratios(offset, origin), self.kernel
        if shape == 1:
            log_upper = -self.size * ratios[1]
            leading_term = ratios[0] + math.log(self.size)
            log_lower = np.where(leading_term < -40, leading_term, np.log(-np.expm1(log_upper)))
        else:
            log_lower = compute_beta_prime_logcdf(shape, shape * self.size, ratios[0])
            log_upper = compute_beta_prime_logcdf(shape * self.size, shape, -ratios[0])
        return np.sign(growth) * (log_lower - log_upper)

    def compute_shift_tail(self, shift: Array, upper: bool) -> Array:
        """Given a node, the probability that the intercept adds more (or less) than this to z."""
        total, growth = self.size * self.kernel.shape, self.kernel.growth
        tail = gammaincc if upper == (growth > 0) else gammainc
        return tail(total, total * np.exp(growth * shift))

    def _compute_log_ratios(self, offset: Array, origin: Array) -> tuple[Array, Array]:
        """The logs of the beta-prime variable and of one more than it."""
        log_ratio = self.kernel.growth * (offset + (origin - self.kernel.mode)) - np.log(self.size)
        return log_ratio, np.maximum(log_ratio, 0) + np.log1p(np.exp(-np.abs(log_ratio)))

    @override
    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        (shape, growth, mode), rate = self.kernel, np.exp(parameters[-1])
        residuals *= growth * rate
        maximum, mean = residuals.max(0), self.likelihood.exact_counts @ residuals / self.size
        residuals -= maximum
        log_mean = maximum + np.log(
            self.likelihood.counts @ np.exp(residuals, out=residuals) / self.size
        )
        parameters[0] = (log_mean / growth - mode) / rate
        logs = self._log_constant + self.size * shape * (mean - log_mean)
        return logs + (self.size - 1) * parameters[-1]


class BoundedParameterization(Parameterization):
    """Coefficient 0 is mapped onto its feasible interval, so that the integrand is continuous."""

    @override
    def _evaluate_block(self, parameters: Array, residuals: Array) -> Array:
        direction, sigma = self.likelihood.basis[:, :1], np.exp(-parameters[-1])
        residuals += direction * parameters[0]
        row, shift, edge, sign = self.likelihood.edge_constraints
        bounds = (residuals[row] + shift[:, None] - np.outer(edge, sigma)) / direction[row]
        is_upper, is_lower = sign * direction[row, 0] > 0, sign * direction[row, 0] < 0
        low, high = (
            bounds[is_lower].max(0, initial=-np.inf),
            bounds[is_upper].min(0, initial=np.inf),
        )
        stretch = math.sqrt(max(self.likelihood.effective_size, 1)) / self.base.peak_width
        position = parameters[0] * stretch / sigma
        if is_upper.any() and is_lower.any():
            fraction = 1 / (1 + np.exp(-position))
            parameters[0] = low + (high - low) * fraction
            jacobian = (high - low) * fraction * (1 - fraction) * stretch / sigma
        else:
            jacobian = np.exp(position)
            gap = jacobian * sigma / stretch
            parameters[0] = high - gap if is_upper.any() else low + gap
        residuals -= direction * parameters[0]
        return super()._evaluate_block(parameters, residuals) + np.log(jacobian)


def find_power_kernel(likelihood: DesignLikelihood) -> PowerKernel | None:
    """The kernel, if it is homogeneous about 0 and no row is censored."""
    base, slopes = likelihood.base, likelihood.slopes
    if likelihood.is_censored or base.breakpoints.tolist() != [0]:
        return None
    if likelihood.is_bounded and slopes is not None:
        return PowerKernel(1.0, (np.inf, -slopes[1]) if base.lower == 0 else (slopes[0], np.inf))
    return likelihood.kernel if isinstance(likelihood.kernel, PowerKernel) else None


def choose_parameterization(likelihood: DesignLikelihood, eliminates: bool) -> Parameterization:
    """The fewest coordinates; or, unless it `eliminates`, one for each parameter."""
    base, kernel, slopes = likelihood.base, likelihood.kernel, likelihood.slopes
    if not (base.log_concave and likelihood.coefficient_count):
        return Parameterization(likelihood)
    has_equal_weights = likelihood.has_intercept and not likelihood.is_weighted
    if eliminates and has_equal_weights and isinstance(kernel, LogGammaKernel):
        tail_width = math.copysign(math.inf, kernel.growth) if kernel.shape == 1 else 0
        if np.isin(likelihood.widths, [0, tail_width]).all():
            return LogGammaParameterization(likelihood, kernel)
    if eliminates and not likelihood.is_censored:
        power = find_power_kernel(likelihood)
        if power and likelihood.is_bounded and likelihood.has_intercept:
            return ExponentialParameterization(likelihood, power)
        if power and not likelihood.is_bounded and likelihood.has_scale:
            return PowerParameterization(likelihood, power)
        if has_equal_weights and likelihood.has_scale and slopes is not None and not slopes.any():
            return UniformParameterization(likelihood)
    # An edge at which the density vanishes to a high order leaves the integrand smooth.
    near_edges = np.array([base.lower, base.upper]) + np.array([1, -1]) * base.peak_width / 10
    has_edge = (
        likelihood.is_bounded and base.log_tail(near_edges, np.array([False, True])).max() > -8
    )
    return (BoundedParameterization if has_edge else Parameterization)(likelihood)
