"""The posterior of s, for a normal mean whose prior mixes Normal(0, s I) over s.

Given s, independent estimates z_j with variances λ_j are Normal(0, s + λ_j). H is the integral of
that density against the weight of s.
"""

import math
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quadrature import ConvergedPanels, build_intervals, integrate_rows

_MIN_INTERPOLATED_POINTS = 300
_MAX_ROWS = 2000  # integrated at once
_NORMAL_STEP, _NORMAL_RANGE = 0.4, 9.0
_LOG_NEGLIGIBLE = -38.0


class ShrinkagePrior(NamedTuple):
    """s has the weight (1 + s / unit)^exponent. The harmonic prior has the exponent 0."""

    exponent: float = 0.0
    log_unit: float = 0.0

    def compute_log_factors(
        self, log_squares: Array, variances: Array, multiplicity: int = 1
    ) -> Array:
        """log H, up to a constant, for each row of log z_j², against which λ_j broadcasts.

        Each column sums the squares of `multiplicity` coordinates that share a variance.
        """
        arrays = np.broadcast_arrays(log_squares, variances)
        blocks = (np.array_split(array, 1 + len(array) // _MAX_ROWS) for array in arrays)
        pairs = zip(*blocks, strict=True)
        return np.concatenate([self._integrate(a, b, multiplicity)[0].log_totals for a, b in pairs])

    def compute_radial_log_factors(self, log_squares: Array, variance: float, dim: int) -> Array:
        """The same for any array of log |z|², where every coordinate has one variance."""

        def integrate_points(log_one_plus: Array) -> Array:
            logs = math.log(variance) + log_one_plus + np.log(-np.expm1(-log_one_plus))
            factors = self.compute_log_factors(logs.reshape(-1, 1), np.array([variance]), dim)
            return factors.reshape(log_one_plus.shape)

        points = np.logaddexp(0, np.asarray(log_squares) - math.log(variance))
        return interpolate_function(integrate_points, np.asarray(points), _MIN_INTERPOLATED_POINTS)

    def compute_posterior(
        self, log_squares: Array, variances: Array, multiplicity: int = 1
    ) -> tuple[Array, Array]:
        """For one row, each node's probability, and its factors s / (s + λ_j) on the estimates."""
        panels, log_s = self._integrate(log_squares[None], variances[None], multiplicity)
        log_weights = panels.log_masses.ravel() - panels.log_totals[0]
        is_kept = log_weights > _LOG_NEGLIGIBLE
        weights, log_s = np.exp(log_weights[is_kept]), log_s.ravel()[is_kept, None]
        return weights / weights.sum(), np.exp(-np.logaddexp(0, np.log(variances) - log_s))

    def compute_mean_log_factor(self, theta_norms: Array, variance: float, dim: int) -> Array:
        """E log H, where z is normal about a mean with each of these norms.

        |z|² is one shifted square plus a χ², and the trapezoid rule integrates over both.
        """
        normal = np.arange(-_NORMAL_RANGE, _NORMAL_RANGE, _NORMAL_STEP)
        shape = (dim - 1) / 2
        logs = np.arange(_LOG_NEGLIGIBLE, 4, _NORMAL_STEP / math.sqrt(2 + shape))
        log_masses = shape * (logs - np.expm1(logs))
        logs, log_masses = (a[log_masses > _LOG_NEGLIGIBLE] for a in (logs, log_masses))
        weights = np.exp(np.add.outer(-(normal**2) / 2, log_masses))
        along = 2 * np.log(np.abs(np.add.outer(theta_norms, math.sqrt(variance) * normal)))
        log_squares = np.logaddexp.outer(along, logs + math.log(2 * shape * variance))
        factors = self.compute_radial_log_factors(log_squares, variance, dim)
        return np.tensordot(factors, weights / weights.sum())

    def _integrate(
        self, log_squares: Array, variances: Array, multiplicity: int
    ) -> tuple[ConvergedPanels, Array]:
        """The integrals over log s, and the log s of each node."""
        count, dim = len(log_squares), log_squares.shape[1] * multiplicity
        log_variances = np.log(variances)
        # The mode is near the excess of the mean square over the variance.
        log_mean_square, log_floor = log_sum_exp(log_squares) - math.log(dim), log_variances.min(1)
        excess = -np.expm1(np.minimum(log_floor - log_mean_square, 0))
        modes = np.logaddexp(log_mean_square + np.log(excess), log_floor - math.log(dim) / 2)
        widths, is_singular = np.full(count, 2 / math.sqrt(dim)), np.zeros(count, bool)
        intervals = build_intervals(np.arange(count), modes, widths, is_singular)

        def compute_log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
            row = intervals.row[interval]
            log_s = modes[row, None] + offsets
            log_totals = np.logaddexp(log_s[..., None], log_variances[row, None])
            terms = multiplicity * log_totals + np.exp(log_squares[row, None] - log_totals)
            return (
                log_s + self.exponent * np.logaddexp(0, log_s - self.log_unit) - terms.sum(-1) / 2
            )

        panels = integrate_rows(compute_log_integrand, intervals, count, analytic=True)
        return panels, modes[intervals.row[panels.interval], None] + panels.offsets
