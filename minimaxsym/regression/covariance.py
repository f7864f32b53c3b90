"""The errors' covariance, up to the factor σ², for the fitted rows and for new ones."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import solve_triangular

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array


@dataclass(frozen=True)
class ErrorCovariance:
    """The identity; a diagonal matrix, from weights; or a full matrix, by its Cholesky factor."""

    root_weights: Array | None = None
    cholesky: Array | None = None
    row_labels: object = None  # the pandas index of the rows, if they had one

    @property
    def is_identity(self) -> bool:
        return self.root_weights is None and self.cholesky is None

    def compute_mean_weights(self, row_count: int) -> Array:
        """Each row's weight in a weighted mean."""
        if self.is_identity:
            return np.full(row_count, 1 / row_count)
        inverse_scales = self.compute_inverse_scales(row_count)
        weights = (inverse_scales / inverse_scales.max()) ** 2
        return weights / weights.sum()

    def compute_inverse_scales(self, row_count: int) -> Array:
        """The inverse standard deviation of each row's error, given the errors before it."""
        if self.cholesky is not None:
            return 1 / np.diag(self.cholesky)
        return np.ones(row_count) if self.root_weights is None else self.root_weights

    def compute_marginal_scales(self, row_count: int) -> Array:
        """The marginal standard deviation of each row's error."""
        if self.cholesky is not None:
            return np.hypot.reduce(self.cholesky, axis=1)
        return 1 / self.compute_inverse_scales(row_count)

    def compute_log_jacobians(self, index: slice | Array = slice(None)) -> Array | float:
        """What whitening adds to these rows' log densities: the scalar 0 for the identity."""
        return 0.0 if self.is_identity else np.log(self.compute_inverse_scales(0)[index])

    def select_rows(self, index: slice | Array) -> ErrorCovariance:
        """The covariance of these rows, given the rows before them."""
        if self.cholesky is not None:
            return ErrorCovariance(cholesky=self.cholesky[index, index])
        return self if self.root_weights is None else ErrorCovariance(self.root_weights[index])

    def append_rows(self, row_count: int, new_rows: NewRows) -> ErrorCovariance:
        """The joint covariance of these `row_count` rows and the new ones."""
        other, new_count = new_rows.covariance, len(new_rows.x)
        if self.cholesky is not None:
            upper = np.pad(self.cholesky, ((0, 0), (0, new_count)))
            return ErrorCovariance(cholesky=np.vstack([upper, new_rows.cholesky_rows]))
        if self.is_identity and other.is_identity:
            return self
        parts = self.compute_inverse_scales(row_count), other.compute_inverse_scales(new_count)
        return ErrorCovariance(np.concatenate(parts))

    def whiten_rows(self, rows: Array) -> Array:
        """Transform all the rows so that their errors are independent, with equal variance."""
        if self.cholesky is not None:
            return solve_lower_triangular(self.cholesky, rows)
        return rows if self.root_weights is None else rows * self.root_weights[:, None]


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. Correlated ones have loadings on the fitted rows' whitened errors."""

    x: Array
    covariance: ErrorCovariance = ErrorCovariance()
    loadings: Array | None = None
    labels: object = None  # the pandas index of the rows, if they had one

    @property
    def cholesky_rows(self) -> Array:
        """Correlated rows' part of the Cholesky factor of the fitted and new rows together."""
        assert self.loadings is not None and self.covariance.cholesky is not None
        return np.hstack([self.loadings, self.covariance.cholesky])

    def select_rows(self, index: slice) -> NewRows:
        """These rows, as new ones for a fit that has seen the rows before them."""
        loadings = self.loadings
        if loadings is not None:
            loadings = self.cholesky_rows[index, : loadings.shape[1] + index.start]
        return NewRows(self.x[index], self.covariance.select_rows(index), loadings)

    def take_rows(self, index: Array) -> NewRows:
        """These rows, each with its marginal variance and no correlation."""
        scales = self.covariance.compute_marginal_scales(len(self.x))
        if self.loadings is not None:
            scales = np.hypot.reduce(self.cholesky_rows, axis=1)
        is_identity = self.covariance.is_identity
        return NewRows(self.x[index], ErrorCovariance(None if is_identity else 1 / scales[index]))

    def repeat(self, count: int) -> NewRows:
        """This one row, `count` times."""
        if count == 1:
            return self
        if self.loadings is not None:
            raise MinimaxError("With cov, give predict one row of x_new for each future value.")
        return self.take_rows(np.zeros(count, int))


def solve_lower_triangular(matrix: Array, right_side: Array) -> Array:
    return solve_triangular(matrix, right_side, lower=True, check_finite=False)
