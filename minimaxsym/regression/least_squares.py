"""Least squares by blocked QR, on standardized columns: centred, and of norm 1."""

import bisect
from dataclasses import replace

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.covariance import ErrorCovariance, NewRows
from minimaxsym.regression.design import Design, describe_widest_term
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.variables import format_names

_EPSILON = np.finfo(float).eps
_BLOCK_ROWS = 2048  # rows factorized at a time, so that the data are never copied whole


class LeastSquares:
    """The R factor of the whitened and standardized matrix [1, X, y].

    Its first `min_observations` columns must be independent: those of X, and y if σ is unknown.
    `responses` replace those of the design. A bound counts as a value, so that a fit to censored
    rows only standardizes them.
    """

    def __init__(
        self,
        design: Design,
        covariance: ErrorCovariance,
        known_scale: bool,
        responses: Responses | None = None,
    ) -> None:
        self.responses = responses = responses or Responses(design.y)
        self.design = design = replace(design, y=responses.y)
        self.covariance, self.known_scale = covariance, known_scale
        if covariance.cholesky is not None and not responses.counts is responses.widths is None:
            raise MinimaxError(
                "cov takes no counts or censored values, which need independent errors. "
                "Use weights, or leave out cov."
            )
        self.row_count, self.coefficient_count = len(design.y), design.coefficient_count
        self.size = self.row_count if responses.counts is None else int(responses.counts.sum())
        self.min_observations = self.coefficient_count + (not known_scale)
        self._check_row_count()
        self.column_norms = np.ones(self.coefficient_count + 1)
        with np.errstate(all="ignore"):
            weights = covariance.compute_mean_weights(self.row_count) * design.intercept
            if responses.counts is not None and design.intercept:
                weights = weights * responses.counts / (weights @ responses.counts)
            self.column_means = np.append(weights @ design.x, weights @ design.y)
            self._decorrelated_rows = None
            if covariance.cholesky is not None:
                self._decorrelated_rows = covariance.whiten_rows(
                    self._centre_rows(design.x, design.y)
                )
            r_factor = self.factorize_leading_rows(self.row_count)
            norms = np.hypot.reduce(r_factor, axis=0)
        if not np.all(norms < 1e308):
            raise MinimaxError("The data are too large for floating point. Use larger units.")
        self.column_norms = np.where(norms > 0, norms, 1.0)
        self.r_factor = r_factor / self.column_norms
        self._rounding_errors = self._estimate_rounding_errors()
        columns = self.find_dependent_columns(self.r_factor)
        is_exact_fit = self.coefficient_count in columns
        if is_exact_fit and responses.widths is not None:
            self.r_factor[-1, -1] = 0.0
        elif columns:
            remedy = "Give sigma, or use data with noise." if is_exact_fit else "Leave one out."
            if columns[:-1] == [0] and design.intercept and not is_exact_fit:
                remedy += " If it is the intercept's column of ones, give intercept=False."
            raise MinimaxError(f"{self.describe_dependence(columns)}. {remedy}")

    def _centre_rows(self, x: Array, y: Array | float) -> Array:
        """Rows of [1, X, y] minus the column means, in the data's units."""
        rows = np.ones((len(x), self.coefficient_count + 1), order="F")
        slopes = rows[:, int(self.design.intercept) : -1]
        np.subtract(x, self.column_means[:-1], out=slopes, order="F")
        rows[:, -1] = y - self.column_means[-1]
        return rows

    def standardize_rows(self, index: slice | Array) -> Array:
        """These rows of the whitened and standardized matrix, times the roots of their counts."""
        if self._decorrelated_rows is not None:
            return self._decorrelated_rows[index] / self.column_norms
        rows = self._centre_rows(self.design.x[index], self.design.y[index])
        whitened = self.covariance.select_rows(index).whiten_rows(rows)
        if self.responses.counts is not None:
            whitened *= np.sqrt(self.responses.counts[index, None])
        return np.divide(whitened, self.column_norms, out=rows)

    def standardize_new_rows(self, new_rows: NewRows, y: Array | float) -> Array:
        """New rows, standardized, minus the part that the fitted rows' errors explain."""
        rows = self._centre_rows(new_rows.x, y) / self.column_norms
        if new_rows.loadings is None:
            return rows
        return rows - new_rows.loadings @ self.standardize_rows(slice(None))

    def factorize_leading_rows(self, row_count: int) -> Array:
        """The R factor of the first `row_count` rows."""
        r_factor = np.zeros((self.coefficient_count + 1,) * 2)
        step = max(_BLOCK_ROWS, 4 * self.coefficient_count)
        for start in range(0, row_count, step):
            rows = self.standardize_rows(slice(start, min(start + step, row_count)))
            r_factor = np.linalg.qr(np.vstack([rows, r_factor]), mode="r")
        return r_factor

    def append_rows(self, new_rows: NewRows, responses: Responses) -> LeastSquares:
        """The fit to these rows and the new ones."""
        design = replace(self.design, x=np.vstack([self.design.x, new_rows.x]))
        covariance = self.covariance.append_rows(self.row_count, new_rows)
        responses = self.responses.append_rows(responses)
        return LeastSquares(design, covariance, self.known_scale, responses)

    def compute_log_measure(self) -> float:
        """What whitening the rows and orthonormalizing the columns add to a log marginal."""
        log_lengths = np.log(np.abs(np.diag(self.r_factor)[:-1]) * self.column_norms[:-1])
        log_jacobians = self.covariance.compute_log_jacobians() * self.responses.get_exact_counts()
        return float(log_jacobians.sum() - log_lengths.sum())

    def unscale_coefficients(self, standardized: Array) -> Array:
        """Coefficients in the data's units. The caller adds the mean of y to the intercept."""
        coefficients = standardized * (self.column_norms[-1] / self.column_norms[:-1])
        if self.design.intercept:
            coefficients[..., 0] -= coefficients[..., 1:] @ self.column_means[:-1]
        return coefficients

    def find_min_initial_rows(self) -> int:
        """The least number of leading rows from which q* exists."""

        def has_full_rank(row_count: int) -> bool:
            return not self.find_dependent_columns(self.factorize_leading_rows(row_count))

        upper = self.min_observations
        while upper < self.row_count and not has_full_rank(upper):
            upper = min(2 * upper, self.row_count)
        counts = range(max(self.min_observations, upper // 2), upper)
        return counts.start + bisect.bisect(counts, False, key=has_full_rank)

    def find_dependent_columns(self, r_factor: Array) -> list[int]:
        """The first column that is, within rounding, a combination of earlier ones, after those."""
        if not (size := self.min_observations):
            return []
        square = r_factor[:size, :size]
        norms = np.hypot.reduce(square, axis=0)
        errors = self._rounding_errors[:size] * np.sqrt(norms[0] if self.design.intercept else 1)
        errors = np.minimum(errors, np.maximum(norms, 1e-300))
        zero_pivots = np.flatnonzero(np.abs(np.diag(square)) <= errors)
        stop = int(zero_pivots[0]) if len(zero_pivots) else size
        with np.errstate(all="ignore"):
            relative_errors = errors[:stop] @ np.abs(np.linalg.inv(square[:stop, :stop]))
        column = int(np.argmin(np.append(relative_errors < 1, False)))
        if column == size:
            return []
        weights = np.abs(np.linalg.solve(square[:column, :column], square[:column, column]))
        weights *= norms[:column]
        return [*np.flatnonzero(weights > 1e-7 * weights.max(initial=0)).tolist(), column]

    def describe_dependence(self, columns: list[int]) -> str:
        """The result of `find_dependent_columns`, as a message."""
        names = [*self.design.names, self.design.response]
        *others, last = (names[column] for column in columns)
        relation = f"a linear function of {format_names(others)}"
        if len(columns) == 1 + (self.design.intercept and columns[0] == 0):
            relation = "constant" if self.design.intercept else "zero"
        if columns[-1] == self.coefficient_count:
            return f"The fit is exact, so σ cannot be estimated: {last} is {relation}"
        return f"The columns are collinear: {last} is {relation}"

    def _estimate_rounding_errors(self) -> Array:
        """Each standardized column's rounding error: the factorization's, and that of its mean."""
        offsets, norms = np.zeros(self.coefficient_count + 1), self.column_norms
        if self.design.intercept:
            with np.errstate(over="ignore"):
                offsets[1:] = np.abs(self.column_means) / norms[1:] * norms[0]
        return _EPSILON * (64 + 2 * offsets)

    def _check_row_count(self) -> None:
        if (count := min(self.row_count, self.size)) < (required := max(self.min_observations, 1)):
            unknowns = format_names(self.design.names + ["σ"] * (not self.known_scale))
            raise MinimaxError(
                f"Too few rows: there are {count}, and the unknowns ({unknowns}) "
                f"need at least {required}. Add rows or use fewer terms."
                + describe_widest_term(self.design.terms)
            )
