"""A sample of Z = (exp(ξ·W) − 1) / ξ, given ξ and one more parameter s, for two densities of W.

Let y₀ be the end of the data at which the support is bounded, and t(y) = (1 + ξ·(y − y₀)/s)^(−1/ξ).
Any s > 0 keeps the data inside the support, and exp(−W) is a multiple of t(y).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, override

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.line.factors import ValueCounts
from minimaxsym.posterior.posterior import ImproperPosteriorError


class PointTerms(NamedTuple):
    """At a query's points, which lie along the first axis."""

    points: Array
    log_ratios: Array  # log(t(y) / T)
    log_slopes: Array  # log(dW / dy)
    shapes: Array
    log_scales: Array


class BoxCoxSample(ABC):
    """`values` are distinct and ascend from 0 to 1, in the unit `unit` from `origin`."""

    degree: float  # the power of the unit in the marginal, and the tail index that σ gives
    log_constant = 0.0  # of the marginal
    lower = -np.inf  # of the predictive's support

    def __init__(self, data: Observations, origin: float) -> None:
        self.origin, self.unit = origin, data.values.max() - origin
        values = np.append(0, (data.values - origin) / self.unit)
        self.values, index = np.unique(values, return_inverse=True)
        masks = True, ~data.censored
        self.counts, self.exact_counts = (np.bincount(index[1:], data.weights * m) for m in masks)
        self.size = float(self.exact_counts.sum())
        exact = ValueCounts(self.values, self.exact_counts)
        self.quartiles = exact.compute_quantiles(np.array([0.25, 0.5, 0.75]))

    @staticmethod
    @abstractmethod
    def accepts_data(data: Observations) -> bool: ...

    @abstractmethod
    def list_tie_limits(self) -> tuple[float, float]:
        """The shapes at which the integrand stops decaying as s tends to 0."""

    @abstractmethod
    def combine_terms(self, log_t: Array, shapes: Array, log_scales: Array) -> tuple[Array, Array]:
        """The log integrand per unit of log s, and log T. It may overwrite `log_t`."""

    @abstractmethod
    def convert_to_profile(self, shapes: Array, log_scales: Array, log_sums: Array) -> Array:
        """The log ratio of the greatest likelihood at s to the integrand."""

    @abstractmethod
    def compute_logs(self, upper: bool | None, terms: PointTerms) -> Array:
        """Given s, a log tail at the first point or, if `upper` is None, the log density."""

    @abstractmethod
    def estimate_tails(self, ratios: Array, slopes: Array, upper: bool) -> list[Array]:
        """The same tail and density, faster, without logs."""

    @abstractmethod
    def invert_logit_cdf(self, logit: Array) -> Array:
        """Given s, log(t / T) at the quantiles with these log odds."""

    @abstractmethod
    def average_function(
        self, log_function: Callable[[Array], Array], step: float, terms: PointTerms
    ) -> Array:
        """Given s, the log mean of a function of the log odds of the population's cdf."""

    def require_decay(self, shapes: Array) -> None:
        for limit, end, name in zip(
            self.list_tie_limits(), (-1, 0), ("greatest", "least"), strict=True
        ):
            if np.any(shapes / limit >= 1):
                raise ImproperPosteriorError(
                    f"{self.exact_counts[end]:g} values are tied at the {name}, so the marginal "
                    f"diverges from the shape {limit:.4g} outward"
                )


class GumbelSample(BoxCoxSample):
    """A location and a scale. With T = Σ t(Y), the multiple λ is Gamma(m, T) given s, and

        M = Γ(m) ∫ s^(1−m) T^(−m) Π t(Y)^(1+ξ) d log s.

    A left-censored value adds only to T.
    """

    def __init__(self, data: Observations) -> None:
        super().__init__(data, data.values.min())
        self.degree, self.log_constant = self.size - 1, math.lgamma(self.size)

    @staticmethod
    @override
    def accepts_data(data: Observations) -> bool:
        exact = data.values[~data.censored]
        is_conjugate = len(exact) > 1 and (data.censored == data.left_censored).all()
        return bool(is_conjugate and exact.min() < exact.max() == data.values.max())

    @override
    def list_tie_limits(self) -> tuple[float, float]:
        least, greatest = self.exact_counts[[0, -1]]
        return -greatest / (greatest - 1), (self.size - least) / np.maximum(least - 1, 0)

    @override
    def combine_terms(self, log_t: Array, shapes: Array, log_scales: Array) -> tuple[Array, Array]:
        log_product, largest = log_t @ self.exact_counts, log_t[..., :1].copy()
        log_t -= largest
        log_sums = np.log(np.exp(log_t, out=log_t) @ self.counts) + largest[..., 0]
        logs = (1 + shapes) * log_product - self.degree * log_scales - self.size * log_sums
        return logs, log_sums

    @override
    def convert_to_profile(self, shapes: Array, log_scales: Array, log_sums: Array) -> Array:
        return self.size * (math.log(self.size) - 1) - log_scales

    @override
    def compute_logs(self, upper: bool | None, terms: PointTerms) -> Array:
        """The cdf is (1 + t/T)^−m."""
        log_ratios, log_size = terms.log_ratios[0], math.log(self.size)
        log_one_plus = np.logaddexp(0, log_ratios)
        log_cdf = -self.size * log_one_plus
        if upper is None:
            return log_cdf + (log_ratios - log_one_plus) + terms.log_slopes[0] + log_size
        if not upper:
            return log_cdf
        return np.where(log_ratios < -600, log_ratios + log_size, np.log(-np.expm1(log_cdf)))

    @override
    def estimate_tails(self, ratios: Array, slopes: Array, upper: bool) -> list[Array]:
        log_cdf = -self.size * np.log1p(ratios)
        tails = -np.expm1(log_cdf) if upper else np.exp(log_cdf)
        return [tails, self.size * slopes * (1 - tails if upper else tails) * ratios / (1 + ratios)]

    @override
    def invert_logit_cdf(self, logit: Array) -> Array:
        return np.log(np.expm1(np.logaddexp(0, -logit) / self.size))

    @override
    def average_function(
        self, log_function: Callable[[Array], Array], step: float, terms: PointTerms
    ) -> Array:
        """By the trapezoid rule in log(λ·T), with this step in standard deviations."""
        size, t = self.size, np.arange(-9.5, 7.5, step)
        shift = np.exp(-t / 1.5 - 3.5 * min(size / 8, 1) ** 0.5)
        log_g = (t - shift) / size**0.5
        log_weights = size * (log_g - np.exp(log_g)) + np.log1p(shift / 1.5)
        exponents = size * np.exp(terms.log_ratios[..., None] + log_g)
        logs = np.fmax(log_function(-np.log(np.expm1(exponents))), -np.inf)
        masses = np.exp(logs + log_weights - log_sum_exp(log_weights))
        totals = masses.sum(-1)
        if np.abs(masses @ (-1.0) ** np.arange(len(t))).max() > 1e-5 * totals.max():
            raise ConvergenceError(f"the step {step} does not resolve the function")
        return np.log(totals)


class ExponentialSample(BoxCoxSample):
    """A scale alone, σ = s − ξ·y₀. With T = t(0), the upper tail is t(y) / T."""

    lower = 0.0

    def __init__(self, data: Observations) -> None:
        super().__init__(data, 0.0)
        self.degree = self.size

    @staticmethod
    @override
    def accepts_data(data: Observations) -> bool:
        has_exact = data.values[~data.censored].max(initial=0) > 0
        return bool(
            has_exact and data.values.min() >= 0 and (data.censored == data.right_censored).all()
        )

    @override
    def list_tie_limits(self) -> tuple[float, float]:
        zeros, greatest = self.exact_counts[[0, -1]]
        return -self.counts[-1] / np.maximum(greatest - 1, 0), self.counts[1:].sum() / zeros

    @override
    def combine_terms(self, log_t: Array, shapes: Array, log_scales: Array) -> tuple[Array, Array]:
        log_sums = log_t[..., 0]
        logs = log_t @ self.counts - self.counts.sum() * log_sums - self.size * log_scales
        return logs + shapes * (log_t @ self.exact_counts + log_sums), log_sums

    @override
    def convert_to_profile(self, shapes: Array, log_scales: Array, log_sums: Array) -> Array:
        return -shapes * log_sums

    @override
    def compute_logs(self, upper: bool | None, terms: PointTerms) -> Array:
        logs = self._compute_log_survivals(terms)[0]
        if upper is None:
            return np.where(terms.points[0] < 0, -np.inf, logs + terms.log_slopes[0])
        return logs if upper else np.log(-np.expm1(logs))

    @override
    def estimate_tails(self, ratios: Array, slopes: Array, upper: bool) -> list[Array]:
        return [ratios if upper else np.maximum(1 - ratios, 0), ratios * slopes]

    @override
    def invert_logit_cdf(self, logit: Array) -> Array:
        return -np.logaddexp(0, logit)

    @override
    def average_function(
        self, log_function: Callable[[Array], Array], step: float, terms: PointTerms
    ) -> Array:
        return log_function(np.log(np.expm1(-self._compute_log_survivals(terms))))

    def _compute_log_survivals(self, terms: PointTerms) -> Array:
        """Near 0 from σ, since log t(y) − log t(0) cancels there."""
        y, shapes = np.maximum(terms.points, 0), terms.shapes
        z = y / (np.exp(terms.log_scales) - np.minimum(shapes, 0))
        return np.where(y < 0.5, np.log1p(shapes * z) / -shapes, terms.log_ratios)
