"""A normal regression with a known σ, under the harmonic prior on the new rows' means.

Scaled to errors of variance 1, the estimates of those means have principal variances h_j, which
the new rows lower to h_j / (1 + h_j). The prior is harmonic in units of that decrease.
"""

from typing import NoReturn, override

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.posterior.shrinkage import ShrinkagePrior
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.student import StudentT
from minimaxsym.predictive.weighted_sum import WeightedSumPredictive
from minimaxsym.regression.covariance import NewRows, solve_lower_triangular
from minimaxsym.regression.normal import NormalModel
from minimaxsym.regression.predictive import FittedModel, RowsPredictive

_MIN_RANK = 3
_RANK_TOLERANCE = 1e-9  # the prior is flat along a direction that it drops, and still dominates


class ShrunkRows(WeightedSumPredictive):
    """Each row's own predictive: a mixture of normal densities over the prior's variance s."""

    name = "predictive under the harmonic prior"

    def __init__(self, model: NormalModel, new_rows: NewRows) -> None:
        fit, count = model.least_squares, len(new_rows.x)
        scales = new_rows.covariance.compute_marginal_scales(count)
        rows = fit.standardize_new_rows(new_rows, fit.column_means[-1])
        basis = solve_lower_triangular(fit.r_factor[:-1, :-1].T, rows[:, :-1].T).T / scales[:, None]
        directions, roots, _ = np.linalg.svd(basis, full_matrices=False)
        if (rank := int(np.sum(roots > _RANK_TOLERANCE * roots.max(initial=0)))) < _MIN_RANK:
            raise MinimaxError(
                f'prior="harmonic" dominates q* only for new rows of rank {_MIN_RANK} or more, but '
                f"these {count} have rank {rank}; give more rows, or omit prior"
            )
        self.shape, self._sigmas = (count,), model.known_sigma * scales
        self._directions, self._leverages = directions[:, :rank], roots[:rank] ** 2
        self._centre = model.predict_rows(new_rows, self.shape).centre
        self._estimates = self._centre / self._sigmas @ self._directions
        self._variances = 1 + 1 / self._leverages
        log_squares = self._compute_log_squares(self._estimates)
        self._weights, self._factors = ShrinkagePrior().compute_posterior(
            log_squares, self._variances
        )
        self.term_count = len(self._weights)

    def compute_log_ratio(self, y: Array) -> float:
        """The log of the joint density of one value for each row, over that of q*."""
        leverages, prior = self._leverages, ShrinkagePrior()
        pooled = (self._estimates + leverages * (y / self._sigmas @ self._directions)) / (
            1 + leverages
        )
        after, before = (
            prior.compute_log_factors(self._compute_log_squares(estimates)[None], variances)[0]
            for estimates, variances in (
                (pooled, 1 / leverages),
                (self._estimates, self._variances),
            )
        )
        return after - before

    def _compute_log_squares(self, estimates: Array) -> Array:
        return 2 * np.log(np.abs(estimates) / self._leverages) + np.log1p(self._leverages)

    def _build_terms(self, row: Array | slice) -> StudentT:
        directions, sigmas = self._directions[row], self._sigmas[row, None]
        shifts = directions @ ((self._factors - 1) * self._estimates).T
        variances = 1 + directions**2 @ (self._factors * self._leverages).T
        return StudentT(np.inf, self._centre[row, None] + sigmas * shifts, sigmas * variances**0.5)

    @override
    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        terms, y = self._build_terms(row), y[:, None]
        logs = terms._logpdf(y) if upper is None else terms._compute_log_tail(y, upper)
        return logs + np.log(self._weights)

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        shifts = self._directions @ ((self._weights @ self._factors - 1) * self._estimates)
        scales = np.sqrt(1 + self._directions**2 @ self._leverages)
        return self._centre + self._sigmas * shifts, self._sigmas * scales

    @override
    def _get_tail_index(self, upper: bool) -> float:
        return np.inf

    @override
    def _compute_moments(self, order: int) -> Moments:
        centre, scale = self._estimate_location_scale()
        moments = self._build_terms(slice(None))._compute_moments(order)
        values = moments.change_origin(centre[:, None], scale[:, None]).values
        return Moments(centre, scale, values @ self._weights)


class ShrinkageModel:
    """The model of one block of new rows."""

    def __init__(self, model: NormalModel, new_rows: NewRows) -> None:
        with np.errstate(all="ignore"):
            self._flat, self._rows = model, ShrunkRows(model, new_rows)

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> ShrunkRows:
        return self._rows if shape == self._rows.shape else self.append_rows()

    def compute_block_logpdf(self, new_rows: NewRows, y: Array) -> float:
        return self._flat.compute_block_logpdf(new_rows, y) + self._rows.compute_log_ratio(y)

    def append_rows(self, *arguments: object) -> NoReturn:
        raise MinimaxError(
            'prior="harmonic" depends on the whole block of new rows, so it has no chain rule; '
            "use joint_logpdf, or code_length without resolution"
        )


def predict_with_prior(
    prior: object, model: FittedModel, new_rows: NewRows, transform: NumericTransform
) -> RowsPredictive:
    """The predictive of new rows under a shrinkage prior. Its coverage is not exact."""
    if not (isinstance(prior, str) and prior == "harmonic"):
        raise MinimaxError(f'prior must be "harmonic" or None, not {prior!r:.60}')
    if not (isinstance(model, NormalModel) and model.known_sigma):
        raise MinimaxError(
            'prior="harmonic" is known to dominate q* only for normal errors with a known scale '
            "and no censoring; give regress sigma="
        )
    if new_rows.loadings is not None:
        raise MinimaxError('prior="harmonic" is for independent errors, not for a fit with cov=')
    shape = (len(new_rows.x),)
    predictive = RowsPredictive(ShrinkageModel(model, new_rows), new_rows, shape, transform)
    predictive.m = model.least_squares.size
    return predictive
