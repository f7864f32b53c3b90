"""The model average: at each new row, the mixture of the models' predictives."""

import math
from collections.abc import Iterator

import numpy as np
lazy from scipy.special import ndtr

from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.covariance import NewRows, solve_lower_triangular
from minimaxsym.regression.responses import Responses
from minimaxsym.selection.components import ComponentAccumulator, StudentComponents, StudentMixture
from minimaxsym.selection.problem import SelectionProblem
from minimaxsym.selection.sampling import estimate_sampling_error
from minimaxsym.selection.weights import WeightedModels
from minimaxsym.terminal import report_progress

_MIN_BATCH_ROWS = 32  # new rows carried through the models at a time,
_BATCH_SIZE = 2**16  # or as many as make this many pairs of a row and a model of one block
_OMITTED_WEIGHT = 1e-10  # the total of the models that a predictive leaves out
_PROBED_ROWS = 2  # of each batch
_GRID_SCORES = np.linspace(-2, 2, 9)  # normal scores at which the chains' cdfs are compared


class ModelAverage:
    """Weighted models of one problem."""

    def __init__(self, problem: SelectionProblem, models: WeightedModels) -> None:
        self.problem, self.least_squares, self._models = problem, problem.least_squares, models

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> StudentMixture:
        """Each new row's mixture of the models' predictives."""
        fit, (rows, error) = self.least_squares, self.compute_components(new_rows)
        mixture = StudentMixture(rows, fit.column_means[-1], fit.column_norms[-1], shape)
        mixture.error = error
        return mixture

    def compute_components(
        self, new_rows: NewRows, for_limits: bool = False
    ) -> tuple[list[StudentComponents], float]:
        """Each row's components, for the standardized response, and a probability's error."""
        row_count, regressors = len(new_rows.x), self._remove_forced_columns(new_rows)
        noise = new_rows.covariance.compute_marginal_scales(row_count) ** 2
        step = max(_MIN_BATCH_ROWS, _BATCH_SIZE // max(map(len, self._models.log_weights)))
        rows, error = [], 0.0
        for start in range(0, row_count, step):
            batch = slice(start, start + step)
            accumulators = [ComponentAccumulator(row_count, for_limits) for _ in noise[batch]]
            chains = []
            for block in self._fit_blocks(regressors[:, batch], noise[batch], row_count):
                chains += [block] * self._models.is_sample
                for accumulator, *columns in zip(accumulators, *block[2:], strict=True):
                    accumulator.add_components(StudentComponents(*block[:2], *columns))
            rows += [accumulator.merge_components() for accumulator in accumulators]
            merge_error = max(accumulator.error for accumulator in accumulators)
            sampling_error = _estimate_cdf_error(chains, self._models.min_error) if chains else 0.0
            error = max(error, merge_error + sampling_error)
        return rows, error

    def _fit_blocks(
        self, regressors: Array, noise: Array, row_count: int
    ) -> Iterator[StudentComponents]:
        """Each block's components, with the rows on a first axis. Few models are all kept."""
        problem, fit, models = self.problem, self.least_squares, self._models
        factors = np.repeat(problem.criterion.factors[:, :, :1], 2, axis=2)  # no initial sets
        scorer = models.create_scorer(problem.criterion._replace(factors=factors))
        count = sum(map(len, models.log_weights))
        cutoff = math.log(1e-300 if count * row_count <= _BATCH_SIZE else _OMITTED_WEIGHT / count)
        with report_progress() as show:
            for index, log_weights in enumerate(models.log_weights):
                show(f"Averaging {len(noise)} of {row_count} rows: {index / len(models.masks):.0%}")
                if not len(kept := np.flatnonzero(log_weights > cutoff)):
                    continue
                fits = scorer.fit_models(models.masks[index], regressors)
                scores, residuals, leverages = (values[..., kept] for values in fits)
                df = float(fit.row_count - problem.forced_count) - scores["column_count"]
                variance = scores["rss"] / df
                if problem.sigma:
                    df[:], variance[:] = np.inf, (problem.sigma / fit.column_norms[-1]) ** 2
                noise_variance = variance * noise[:, None]
                variance = noise_variance + variance * leverages
                yield StudentComponents(
                    np.exp(log_weights[kept]), df, -residuals, variance, noise_variance
                )

    def _remove_forced_columns(self, new_rows: NewRows) -> Array:
        """New rows as the kernels take them: regressed on the forced columns, then the leverage."""
        problem, fit, count = self.problem, self.least_squares, self.problem.forced_count
        rows = fit.standardize_new_rows(new_rows, fit.column_means[-1])[:, problem.column_order].T
        loadings = solve_lower_triangular(problem.r_factor[:count, :count].T, rows[:count])
        residuals = rows[count:] - problem.r_factor[:count, count:].T @ loadings
        return np.vstack([residuals, (loadings**2).sum(axis=0)])

    def compute_block_logpdf(self, new_rows: NewRows, y: Array) -> float:
        """The log of the weighted mean of the models' joint densities."""
        return self._condition_models(new_rows, y)[1]

    def append_rows(self, new_rows: NewRows, responses: Responses) -> ModelAverage:
        """The same models, with their weights and fits given these rows too."""
        problem = self.problem.append_rows(new_rows, responses.y, self.problem.initial_sets)
        return ModelAverage(problem, self._condition_models(new_rows, responses.y)[0])

    def _condition_models(self, new_rows: NewRows, y: Array) -> tuple[WeightedModels, float]:
        problem, fit, models = self.problem, self.least_squares, self._models
        rows = new_rows.covariance.whiten_rows(fit.standardize_new_rows(new_rows, y))
        r_factor = problem.factorize_rows(np.vstack([fit.r_factor, rows]))
        log_jacobian = float(np.sum(new_rows.covariance.compute_log_jacobians()))
        scorer = models.create_scorer(
            problem.build_criterion(
                r_factor, problem.r_factor[None], fit.row_count, len(y), log_jacobian
            )
        )
        blocks = zip(models.masks, models.log_weights, strict=True)
        return models.reweight([logs - scorer.fit_models(m).scores["nats"] for m, logs in blocks])


def _estimate_cdf_error(chains: list[StudentComponents], min_error: float) -> float:
    """The sampling error of the cdf, from the chains' own mixtures with normal components.

    It is taken at the rows on which the models differ most.
    """
    first = chains[0]
    weights = first.weight / first.weight.sum()
    means, variances = first.centre @ weights, first.variance @ weights
    spreads = (first.centre - means[:, None]) ** 2 @ weights
    rows = np.argsort(-spreads / variances)[:_PROBED_ROWS]
    points = (means + _GRID_SCORES[:, None] * np.sqrt(variances + spreads))[:, rows, None]
    cdfs = [ndtr((points - c.centre[rows]) / np.sqrt(c.variance[rows])) @ c.weight for c in chains]
    return estimate_sampling_error(len(chains) * np.array(cdfs), min_error)
