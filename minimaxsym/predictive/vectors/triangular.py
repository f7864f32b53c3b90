"""Any density under the triangular group.

Its right Haar prior makes each coordinate a regression on the earlier ones, independently.
"""

import math

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.line.lowering import lower_family
from minimaxsym.posterior.posterior import compute_log_density
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.mle import maximize_likelihood
from minimaxsym.posterior.regression.posterior import DesignPosterior
from minimaxsym.predictive.predictive import RandomSource
from minimaxsym.predictive.vectors.matrix import MatrixPredictive
from minimaxsym.symbolic.groups.coordinates import build_coordinate_family
from minimaxsym.symbolic.haar import has_right_haar_prior

MAX_DIMENSION = 6
_SMOOTH_TOLERANCE, _KINKED_TOLERANCE, _MAX_ERROR = 1e-5, 1e-3, 3e-2  # for one coordinate
_MAX_POINT_COUNT = 2**15
_ERROR_MARGIN = 2.0  # of the stated error, over the largest estimate at the probes


class TriangularPredictive(MatrixPredictive):
    """Whitened columns are orthogonal, so each is the residual on those before it."""

    def _integrate_posterior(self) -> None:
        family = self.bound_family.family
        if family.signed or not has_right_haar_prior(family) or self.dim > MAX_DIMENSION:
            raise MinimaxError(
                f"under the triangular group, a fit of this density has at most {MAX_DIMENSION} "
                "dimensions, without prior= or signed=True"
            )
        kernel = lower_family(build_coordinate_family(family, "location-scale"), 2).kernel
        design, widths = _add_intercept(self._rows), np.zeros(len(self._rows))
        likelihoods = (
            DesignLikelihood(
                self._base,
                kernel,
                design[:, : k + 1].copy(),
                design[:, k + 1].copy(),
                widths,
                self._counts,
                True,
                True,
            )
            for k in range(self.dim)
        )
        self._posteriors = [*map(DesignPosterior, likelihoods)]
        probes, self._rules, errors = self._list_probes(), [], []
        tolerance = _KINKED_TOLERANCE if len(self._base.breakpoints) else _SMOOTH_TOLERANCE
        for column, posterior in enumerate(self._posteriors):
            for rule in posterior.coarse_rule.iterate_refinements():
                error = max(rule.total_error, self._estimate_column(column, rule, probes)[1].max())
                if _ERROR_MARGIN * error <= tolerance or rule.point_count >= _MAX_POINT_COUNT:
                    break
            self._rules.append(rule)
            errors.append(max(_ERROR_MARGIN * error, tolerance))
        if not (error := sum(errors)) <= _MAX_ERROR:
            raise ConvergenceError(
                f"the error of the integral over the matrix is {error:.2g}; use more rows, fewer "
                "dimensions, or a smoother density with lighter tails"
            )
        self.error, self._log_typical_density = error, self._estimate_log_densities(probes)[0].max()

    def _compute_log_marginal(self) -> float:
        """Coordinate k has k + 1 coefficients, of which k scale with the earlier coordinates."""
        log_scales = np.log(np.diag(self._factor))
        degrees = self.m - 1 - np.arange(self.dim) + np.arange(self.dim)[::-1]
        return sum(rule.log_total for rule in self._rules) - float(degrees @ log_scales)

    def _estimate_log_densities(self, w: Array) -> tuple[Array, Array]:
        logs, errors = sum(self._estimate_column(k, rule, w) for k, rule in enumerate(self._rules))  # type: ignore[misc]
        return logs, errors

    def _estimate_column(self, column: int, rule: LatticeNodes, w: Array) -> Array:
        """The log density of one coordinate given the earlier ones, and its error, as two rows."""
        results, parameterization = np.empty((2, len(w))), self._posteriors[column].parameterization
        for index, point in enumerate(_add_intercept(w)):
            row = FutureRow(point[: column + 1])
            future, nodes = parameterization.build_future(row), row.build_nodes(rule.parameters)
            logs = compute_log_density(future, nodes, point[column + 1, None, None])
            (mean,), (error,) = rule.compute_means(np.exp(logs - logs.max())[None, None])
            results[:, index] = np.log(mean) + logs.max(), error / mean
        return results

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        design = np.ones((count, length, self.dim + 1))
        for column, posterior in enumerate(self._posteriors):
            for rule in posterior.joint.coarse_rule.iterate_refinements():
                if rule.point_count >= 2**13:
                    break
            index = np.searchsorted(np.cumsum(rule.weights)[:-1], rng.random(count))
            *coefficients, log_rates = rule.parameters[:, index]
            errors = self._base.ppf(rng.uniform(2.0**-54, 1, (count, length)))
            fitted = np.einsum("cnk,kc->cn", design[..., : column + 1], coefficients)
            design[..., column + 1] = fitted + errors * np.exp(-log_rates)[:, None]
        return self._centre + design[..., 1:] @ self._factor

    def _estimate_inverse(self) -> Array:
        matrix = np.zeros((self.dim + 1, self.dim))
        for column, posterior in enumerate(self._posteriors):
            estimate = maximize_likelihood(posterior.likelihood, posterior.coarse_rule.parameters)
            matrix[-1, column], matrix[:column, column] = -estimate[0], -estimate[1:-1]
            matrix[column, column] = 1
            matrix[:, column] *= math.exp(estimate[-1])
        return matrix


def _add_intercept(rows: Array) -> Array:
    return np.column_stack([np.ones(len(rows)), rows])
