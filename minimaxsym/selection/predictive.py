"""The predictives of new rows, from the best model and from the average of all models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.regression.covariance import NewRows
from minimaxsym.regression.fit import Regression, fit_normal_errors
from minimaxsym.regression.predictive import RegressionPredictive, RowsPredictive
from minimaxsym.selection import importance
from minimaxsym.selection.averaging import ModelAverage
from minimaxsym.selection.components import build_population
from minimaxsym.selection.problem import SelectionProblem
from minimaxsym.selection.sampling import TOLERANCE, build_convergence_error
from minimaxsym.selection.search import search_models
from minimaxsym.selection.weights import (
    EnumeratedWeights,
    SampledWeights,
    WeightedModels,
    requires_sampling,
)
lazy from minimaxsym.posterior.population import Population
lazy from minimaxsym.predictive.parameters import ParameterEstimate


class SearchedModels:
    """The result of a search. The weights and the best model's fit are computed on demand."""

    def __init__(self, problem: SelectionProblem, top: int, time_limit: float | None) -> None:
        self.problem, self.time_limit = problem, time_limit
        self.top_models = search_models(problem, top, time_limit)
        self.best_terms = problem.get_terms(self.top_models.masks[0])

    @cached_property
    def weights(self) -> EnumeratedWeights | SampledWeights:
        method = SampledWeights if requires_sampling(self.problem) else EnumeratedWeights
        return method(self.problem, self.top_models)

    def iterate_models(self, row_count: int) -> Iterator[tuple[WeightedModels, float]]:
        """Ever more accurate weights for so many new rows, each with the error that it may have."""
        arguments = self.problem, self.top_models, row_count
        if not requires_sampling(self.problem) and (sample := importance.sample_models(*arguments)):
            yield sample, importance.TOLERANCE
        for models in self.weights.iterate_models():
            yield models, TOLERANCE

    @cached_property
    def best_fit(self) -> Regression:
        design, covariance = self.problem.design, self.problem.least_squares.covariance
        design = design.select_terms(self.best_terms)
        return fit_normal_errors(design, Observations(design.y), covariance, self.problem.sigma)

    def predict_best(self, new_rows: NewRows, shape: tuple[int, ...]) -> RowsPredictive:
        x = new_rows.x[:, self.problem.design.get_column_indices(self.best_terms)]
        new_rows = replace(new_rows, x=x)
        return BestModelPredictive(self.best_fit._predict_rows(new_rows, shape))


class BestModelPredictive(RegressionPredictive):
    """A model's own predictive. Its coverage is not exact, since the same data chose the model."""

    def __init__(self, source: RegressionPredictive) -> None:
        rows = source._new_rows, source.shape
        super().__init__(source._model, *rows, source._transform, source._observations)
        self.exact_coverage = False

    def _update(self, observations: Observations) -> Predictive:
        return BestModelPredictive(cast(RegressionPredictive, super()._update(observations)))


class ModelAveragePredictive(RowsPredictive):
    """The model average at new rows. A sample of models grows until `error` is within tolerance."""

    def __init__(self, search: SearchedModels, new_rows: NewRows, shape: tuple[int, ...]) -> None:
        self._search = search
        for models, tolerance in search.iterate_models(len(new_rows.x)):
            self._average = ModelAverage(search.problem, models)
            super().__init__(self._average, new_rows, shape)
            if self.error <= tolerance or not models.is_sample:
                break
        else:
            raise build_convergence_error(self.error)
        self.m, self.exact_coverage = search.problem.least_squares.row_count, False

    @cached_property
    def plug_in(self) -> Predictive:
        return self._search.predict_best(self._new_rows, self.shape).plug_in

    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        return self._search.predict_best(self._new_rows, self.shape)._estimate_parameters(level)

    @cached_property
    def _population(self) -> Population:
        fit, rows = self._average.least_squares, self._new_rows
        components = self._average.compute_components(rows, for_limits=True)[0]
        return build_population(components, fit.column_means[-1], fit.column_norms[-1])

    def _update(self, observations: Observations) -> Predictive:
        """Select again from all the rows, since the default initial sets depend on them."""
        if observations.is_censored:
            raise MinimaxError(
                "A model average takes no censored values, since select takes none. Update the "
                "best model instead: predict(x_new, average=False)."
            )
        y = np.asarray(observations.repeat_values(), float)
        problem = self._search.problem.append_rows(self._repeat_row(len(y)), y)
        search = SearchedModels(problem, 1, self._search.time_limit)
        return ModelAveragePredictive(search, self._new_rows, ())
