"""A least-squares fit as the arrays of a `DesignPosterior`, and its results in the data's units."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.line.family import LogGammaKernel, PowerKernel
from minimaxsym.posterior.population import Population
from minimaxsym.posterior.posterior import ImpossibleDataError, ImproperPosteriorError
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.mle import maximize_likelihood
from minimaxsym.posterior.regression.population import DesignPopulation
from minimaxsym.posterior.regression.posterior import DesignPosterior
from minimaxsym.posterior.regression.propriety import UnboundedCoefficientsError
from minimaxsym.regression.covariance import NewRows, solve_lower_triangular
from minimaxsym.regression.errors.estimates import compute_parameter_quantiles, estimate_parameters
from minimaxsym.regression.errors.predictive import IntegratedRows
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.predictive import Estimates
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.variables import format_names

MAX_COEFFICIENTS, MAX_ROWS, MAX_CODED_ROWS = 12, 20_000, 1000
_PARAMETER_TOLERANCE = 1e-3  # of their cdfs, with several predictors
_CODE_LENGTH_TOLERANCE = 1e-4  # in nats, for each fitted row


class ErrorDensity(NamedTuple):
    """The distribution of the standardized errors, and the closed form that its kernel has."""

    base: BaseDensity
    kernel: LogGammaKernel | PowerKernel | None = None
    # For the logarithm of a scale family: the density of that of the mean of n values.
    build_mean_density: Callable[[int], BaseDensity] | None = None


class IntegratedModel:
    """Errors of any density. The posterior's response is the least-squares residual over `unit`."""

    def __init__(
        self,
        least_squares: LeastSquares,
        density: ErrorDensity,
        sigma: float | None,
        tolerance: float = 0.0,
    ) -> None:
        """A `tolerance` above the default trades accuracy for speed."""
        fit = least_squares
        self.least_squares, self.density, self.known_sigma = fit, density, sigma
        rows, counts = _merge_equal_rows(fit)
        if fit.coefficient_count > MAX_COEFFICIENTS or len(rows) > MAX_ROWS:
            raise MinimaxError(
                f"Errors that are censored or not normal are limited to {MAX_COEFFICIENTS} "
                f"coefficients and {MAX_ROWS} rows; there are {fit.coefficient_count} and "
                f"{len(rows)}."
            )
        root_weights = fit.covariance.compute_inverse_scales(fit.row_count)[rows]
        widths = fit.responses.get_widths()[rows] * root_weights
        residual = abs(fit.r_factor[-1, -1]) or 1.0  # bounds, unlike values, can fit exactly
        self.unit = sigma or residual * fit.column_norms[-1] / math.sqrt(fit.size)
        self._column_scales = np.sign(np.diag(fit.r_factor)[:-1]) * math.sqrt(fit.size)
        root_counts = np.sqrt(fit.responses.get_counts()[rows, None])
        basis, response = self._orthogonalize_rows(fit.standardize_rows(rows) / root_counts)
        self._likelihood = DesignLikelihood(
            *density[:2],
            basis,
            response,
            widths / self.unit,
            counts,
            fit.design.intercept,
            not sigma,
            not fit.covariance.is_identity,
        )
        try:
            with np.errstate(all="ignore"):
                self.posterior = DesignPosterior(self._likelihood, min_tolerance=tolerance)
        except UnboundedCoefficientsError as error:
            raise ImproperPosteriorError(self._describe_unbounded_coefficients(error)) from None

    @cached_property
    def error(self) -> float:
        """The bound on the error of predictive probabilities at the fitted rows."""
        fit = self.least_squares
        with np.errstate(all="ignore"):
            return self.predict_rows(NewRows(fit.design.x, fit.covariance), (fit.row_count,)).error

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> IntegratedRows:
        if self.least_squares.covariance.is_identity and not new_rows.covariance.is_identity:
            raise MinimaxError("The fit had no weights. Give them to regress as well.")
        rows = *self._standardize_rows(new_rows), self.unit, shape
        return IntegratedRows(self.posterior, *rows, self.density.build_mean_density)

    def append_rows(self, new_rows: NewRows, responses: Responses) -> IntegratedModel:
        fit = self.least_squares.append_rows(new_rows, responses)
        return IntegratedModel(fit, self.density, self.known_sigma, self.posterior.min_tolerance)

    def compute_block_logpdf(self, new_rows: NewRows, y: Array) -> float:
        if len(y) == 1:
            return float(self.predict_rows(new_rows, ()).logpdf(y[0]))
        try:
            extended = self.append_rows(new_rows, Responses(y))
        except ImpossibleDataError:
            return -np.inf
        return extended.compute_log_marginal() - self.compute_log_marginal()

    def compute_log_marginal(self, tolerance: float = 0.0) -> float:
        """The log of the likelihood's integral against the right Haar prior."""
        fit = self.least_squares
        log_volume = fit.coefficient_count * math.log(fit.size) / 2 + fit.compute_log_measure()
        log_unit = (self._likelihood.size - fit.coefficient_count) * math.log(self.unit)
        log_total = self.posterior.compute_log_marginal(max(tolerance, self.posterior.tolerance))
        return float(log_total + log_volume - log_unit)

    def compute_row_nats(self, start: int) -> Array:
        row_count = self.least_squares.row_count
        if row_count > MAX_CODED_ROWS:
            raise MinimaxError(
                "Each row's code length takes an integral of its own, so with errors that are "
                f"censored or not normal the limit is {MAX_CODED_ROWS} rows, not {row_count}. "
                "Code a block with predict instead."
            )
        return -np.diff([self._compute_leading_marginal(m) for m in range(start, row_count + 1)])

    def compute_estimates(self) -> Estimates:
        return estimate_parameters(self)

    def compute_parameter_quantiles(self, p: Array) -> Array:
        return compute_parameter_quantiles(self, p)

    def sample_parameters(self) -> Array:
        """A small sample of the posterior, as (parameter, draw): the coefficients, then σ."""
        return self._convert_parameters(self.posterior.joint.draws)

    def compute_parameter_cdfs(self, values: Array, index: Array) -> Array:
        """The posterior probability that each indexed parameter is below its value."""

        def compute_margins(parameters: Array, query: int) -> Array:
            if index[query] == len(parameters) - 1:
                return np.log(values[query] / self.unit) + parameters[-1]
            offsets, matrix = self._coefficient_map
            distances = (
                values[query] - offsets[index[query]] - matrix[index[query]] @ parameters[:-1]
            )
            return distances * np.exp(parameters[-1]) / np.abs(matrix[index[query]]).max()

        tolerance = _PARAMETER_TOLERANCE if self.posterior.tolerance > 1e-7 else 1e-5
        return self.posterior.joint.compute_probabilities(compute_margins, len(index), tolerance)

    def build_joint_population(self, new_rows: NewRows) -> Population:
        return DesignPopulation(self.posterior, *self._standardize_rows(new_rows), self.unit)

    def _convert_parameters(self, parameters: Array) -> Array:
        offsets, matrix = self._coefficient_map
        sigma = self.unit * np.exp(-parameters[-1])
        return np.vstack([offsets[:, None] + matrix @ parameters[:-1], sigma])

    @cached_property
    def _coefficient_map(self) -> tuple[Array, Array]:
        """In the data's units, the coefficients are offsets + matrix @ those of the posterior."""
        fit = self.least_squares
        scales = np.diag(self._column_scales * (self.unit / fit.column_norms[-1]))
        solved = np.linalg.solve(
            fit.r_factor[:-1, :-1], np.hstack([fit.r_factor[:-1, -1:], scales])
        )
        columns = fit.unscale_coefficients(solved.T).T
        columns[: fit.design.intercept, 0] += fit.column_means[-1]
        return columns[:, 0], columns[:, 1:]

    def maximize_likelihood(self, new_rows: NewRows) -> tuple[BaseDensity, Array, Array]:
        rows, fitted = self._standardize_rows(new_rows)
        locations = np.array([row.basis @ self._mle[:-1] for row in rows])
        scales = np.exp(-self._mle[-1]) / [row.root_weight for row in rows]
        return self.density.base, fitted + self.unit * locations, self.unit * scales

    @cached_property
    def _mle(self) -> Array:
        return maximize_likelihood(self._likelihood, self.posterior.coarse_rule.parameters)

    def _orthogonalize_rows(self, rows: Array) -> tuple[Array, Array]:
        """The basis and the response at rows in the standard units of the least-squares fit."""
        r_factor = self.least_squares.r_factor
        basis = solve_lower_triangular(r_factor[:-1, :-1].T, rows[:, :-1].T).T
        residuals = (rows[:, -1] - basis @ r_factor[:-1, -1]) * self.least_squares.column_norms[-1]
        return np.ascontiguousarray(basis * self._column_scales), residuals / self.unit

    def _standardize_rows(self, new_rows: NewRows) -> tuple[list[FutureRow], Array]:
        """The rows for the posterior, and their least-squares predictions."""
        fit, mean = self.least_squares, self.least_squares.column_means[-1]
        basis, residuals = self._orthogonalize_rows(fit.standardize_new_rows(new_rows, mean))
        root_weights = new_rows.covariance.compute_inverse_scales(len(basis))
        return list(map(FutureRow, basis, root_weights, strict=True)), mean - self.unit * residuals

    def _compute_leading_marginal(self, row_count: int) -> float:
        """NaN if the first rows have no q*, or its integral does not converge."""
        fit, rows, sigma = self.least_squares, slice(0, row_count), self.known_sigma
        design, covariance = (
            replace(fit.design, x=fit.design.x[rows]),
            fit.covariance.select_rows(rows),
        )
        try:
            leading = LeastSquares(design, covariance, bool(sigma), fit.responses.select_rows(rows))
            model = IntegratedModel(leading, self.density, sigma, self.posterior.min_tolerance)
            return model.compute_log_marginal(_CODE_LENGTH_TOLERANCE)
        except MinimaxError:
            return math.nan

    def _describe_unbounded_coefficients(self, error: UnboundedCoefficientsError) -> str:
        fit = self.least_squares
        changes = np.abs(self._coefficient_map[1] @ error.direction) * fit.column_norms[:-1]
        names = format_names(compress(fit.design.names, changes > 1e-7 * changes.max()))
        cause = (
            "the censored rows bound it on one side only, as in a group with no observed value"
            if error.is_separated
            else "with tails this heavy the censored rows bound it too weakly"
        )
        return (
            f"The posterior is improper: a change in the coefficients of {names} moves no "
            f"uncensored value or interval, and {cause}. Add observed values there, merge the "
            "group with another, or leave out the term."
        )


def _merge_equal_rows(fit: LeastSquares) -> tuple[Array, Array]:
    """The indices of the rows that count, and their counts. Censored rows often repeat."""
    counts = fit.responses.get_counts()
    rows = np.flatnonzero(counts)
    if fit.responses.widths is None:
        return rows, counts[rows]
    scales = fit.covariance.compute_inverse_scales(fit.row_count)
    table = np.column_stack([fit.responses.widths, fit.design.x, fit.design.y, scales])[rows]
    _, first, index = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return rows[first], np.bincount(index, counts[rows])
