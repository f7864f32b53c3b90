"""Regression with normal errors, where every integral is exact."""

import math
from functools import cached_property

import numpy as np
lazy from scipy.special import chdtri

from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.student import StudentT
from minimaxsym.regression.covariance import NewRows, solve_lower_triangular
from minimaxsym.regression.criterion import Numeric, compute_coefficients
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.predictive import Estimates, FittedModel
from minimaxsym.regression.recursion import iterate_row_updates
from minimaxsym.regression.responses import Responses
lazy from minimaxsym.posterior.density.base import BaseDensity
lazy from minimaxsym.posterior.population import Population
lazy from minimaxsym.posterior.regression.normal import (
    NormalMixturePopulation,
    build_joint_population,
    build_normal_base,
)
lazy from minimaxsym.regression.errors.model import ErrorDensity, IntegratedModel

_TOLERANCE = 1e-9  # of a posterior mean, relative


class NormalRows(StudentT):
    """`sigma` estimates each row's own σ, and `root_leverage` is its centre's error over that."""

    def __init__(self, df: float, centre: Array, sigma: Array, root_leverage: Array) -> None:
        super().__init__(df, centre, sigma * np.hypot(1, root_leverage))
        self._sigma, self._root_leverage = sigma, root_leverage

    @cached_property
    def _population(self) -> Population:
        fields = 1.0, self.df, self.centre, self._sigma, self._root_leverage**2
        weight, df, centre, sigma, leverage = np.reshape(np.broadcast_arrays(*fields), (5, -1, 1))
        return NormalMixturePopulation(weight, df, centre, sigma, leverage, _TOLERANCE)


class NormalModel:
    """Least squares, with σ known or not."""

    error = 0.0

    def __init__(self, least_squares: LeastSquares, sigma: float | None) -> None:
        self.least_squares, self.known_sigma = least_squares, sigma
        self._unit, self._rss = least_squares.column_norms[-1], least_squares.r_factor[-1, -1] ** 2
        self._df = math.inf if sigma else least_squares.size - least_squares.coefficient_count
        self._sigma = sigma or float(self._unit * math.sqrt(self._rss / self._df))

    def compute_estimates(self) -> Estimates:
        fit, r_factor = self.least_squares, self.least_squares.r_factor[:-1, :-1]
        coefficients = fit.unscale_coefficients(np.linalg.solve(r_factor, fit.r_factor[:-1, -1]))
        coefficients[: fit.design.intercept] += fit.column_means[-1]
        inverse = fit.unscale_coefficients(np.linalg.inv(r_factor).T)
        standard_errors = np.hypot.reduce(inverse, axis=0, initial=0.0) * (self._sigma / self._unit)
        return Estimates(coefficients, standard_errors, self._sigma)

    def compute_log_marginal(self) -> float:
        fit = self.least_squares
        df, root_rss = fit.size - fit.coefficient_count, self._unit * math.sqrt(self._rss)
        if sigma := self.known_sigma:
            logs = -df * math.log(math.sqrt(2 * math.pi) * sigma) - (root_rss / sigma) ** 2 / 2
        else:
            logs = math.lgamma(df / 2) - math.log(2) - df * math.log(math.sqrt(math.pi) * root_rss)
        return logs + fit.compute_log_measure()

    def compute_parameter_quantiles(self, p: Array) -> Array:
        coefficients, standard_errors, sigma = self.compute_estimates()
        quantiles = StudentT(self._df, coefficients, standard_errors).ppf(p[:, None])
        ratios = np.ones(len(p)) if self.known_sigma else self._df / chdtri(self._df, p)
        return np.column_stack([quantiles, sigma * np.sqrt(ratios)])

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> NormalRows:
        centre, basis = self._project_rows(new_rows)
        scales = new_rows.covariance.compute_marginal_scales(len(centre))
        fields = centre, self._sigma * scales, np.hypot.reduce(basis, axis=0, initial=0.0) / scales
        return NormalRows(self._df, *(field.reshape(shape) for field in fields))

    def build_joint_population(self, new_rows: NewRows) -> Population:
        centre, basis = self._project_rows(new_rows)
        root_weights = new_rows.covariance.compute_inverse_scales(len(centre))
        return build_joint_population(self._df, centre, self._sigma, basis.T, root_weights)

    def _project_rows(self, new_rows: NewRows) -> tuple[Array, Array]:
        """Their centres, and their coordinates, as columns, in the orthonormal basis of the fit."""
        fit, mean = self.least_squares, self.least_squares.column_means[-1]
        rows = fit.standardize_new_rows(new_rows, mean)
        basis = solve_lower_triangular(fit.r_factor[:-1, :-1].T, rows[:, :-1].T)
        return mean + self._unit * (fit.r_factor[:-1, -1] @ basis - rows[:, -1]), basis

    def maximize_likelihood(self, new_rows: NewRows) -> tuple[BaseDensity, Array, Array]:
        count = len(new_rows.x)
        sigma = self.known_sigma or self._sigma * math.sqrt(self._df / self.least_squares.size)
        scales = sigma * new_rows.covariance.compute_marginal_scales(count)
        return build_normal_base(), self.predict_rows(new_rows, (count,)).centre, scales

    def compute_block_logpdf(self, new_rows: NewRows, y: Array) -> float:
        fit = self.least_squares
        before = fit.r_factor.copy()
        before[-1, -1] = 0.0  # so that the corner becomes the increase in RSS alone
        rows = new_rows.covariance.whiten_rows(fit.standardize_new_rows(new_rows, y))
        after = np.linalg.qr(np.vstack([before, rows]), mode="r")
        log_ratio = 2 * np.log(np.abs(np.diag(after)[:-1] / np.diag(before)[:-1])).sum()
        nats = self._compute_nats(fit.size, len(y), self._rss, after[-1, -1] ** 2, log_ratio)
        return float(np.sum(new_rows.covariance.compute_log_jacobians()) - nats)

    def append_rows(self, new_rows: NewRows, responses: Responses) -> FittedModel:
        fit = self.least_squares.append_rows(new_rows, responses)
        return build_normal_model(fit, self.known_sigma)

    def compute_row_nats(self, start: int) -> Array:
        fit, counts = self.least_squares, self.least_squares.responses.counts
        sizes = None if counts is None else np.cumsum(counts) - counts
        blocks = [
            self._compute_nats(row, 1, *update)
            if counts is None or sizes is None
            else self._compute_nats(sizes[row], counts[row], *update)
            for row, *update in iterate_row_updates(fit, start)
        ]
        log_jacobians = fit.covariance.compute_log_jacobians(slice(start, None))
        return np.concatenate([[], *blocks]) - log_jacobians * (
            1 if counts is None else counts[start:]
        )

    def _compute_nats(
        self, m: Numeric, n: Numeric, rss: Numeric, rss_increase: Numeric, log_det_ratio: Numeric
    ) -> Numeric:
        sigma = self.known_sigma and self.known_sigma / self._unit
        coefficients = compute_coefficients(m, n, self.least_squares.coefficient_count, sigma)
        return coefficients.evaluate_block(rss, rss_increase, log_det_ratio) + n * math.log(
            self._unit
        )


def build_normal_model(least_squares: LeastSquares, sigma: float | None) -> FittedModel:
    """In closed form, unless rows are censored."""
    if least_squares.responses.widths is None:
        return NormalModel(least_squares, sigma)
    return IntegratedModel(least_squares, ErrorDensity(build_normal_base()), sigma)
