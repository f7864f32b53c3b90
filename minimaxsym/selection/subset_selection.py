"""`select`, and the ranking of models that it returns."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.criterion import CodeLengthCoefficients
from minimaxsym.regression.display import ResultTable, TableColumns
from minimaxsym.regression.fit import Regression
from minimaxsym.regression.inputs import read_inputs, read_new_rows
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.predictive import RowsPredictive
from minimaxsym.regression.variables import Table, format_names, require_integer, require_positive
from minimaxsym.selection.predictive import ModelAveragePredictive, SearchedModels
from minimaxsym.selection.problem import SelectionProblem, read_kept_terms
from minimaxsym.selection.ranking import describe_closeness, describe_initial_sets
from minimaxsym.selection.sampling import TOLERANCE
from minimaxsym.selection.weights import MAX_ENUMERATED_TERMS, requires_sampling
lazy from minimaxsym.selection.plots import plot_models

MAX_TOP = 10_000

# These types depend on whether X has named columns. A union would reject correct uses of either.
type TermName = Any
type ArrayOrSeries = Any


class Selection(ResultTable):
    """The best models, best first. Code lengths are in bits and include L(γ).

    Attributes
    ----------
    terms : list
        The names of all the terms, or the column indices of an array.
    models, best : list
        The terms of each model in the table, and of the first.
    code_lengths, code_length : numpy.ndarray, float
        The bits of each model in the table, and of the first.
    proved, gap : bool, float
        Whether the search finished; if not, by how many bits another model might beat the first.
    too_close : bool
        Whether the first two models are within 2 bits.
    partial : bool
        Whether `inclusion` and the average are sampled from all models, rather than enumerated.
    initial_rows : numpy.ndarray
        The indices of the rows that the codes are conditioned on, as (set, row).
    """

    decimals = 2

    def __init__(self, search: SearchedModels) -> None:
        self._search, self._problem, top_models = search, search.problem, search.top_models
        self.design = self._problem.design
        self.terms: list[TermName] = self.design.term_names
        self.initial_rows: Array = self._problem.initial_sets
        self.code_lengths: Array = top_models.scores["nats"] / math.log(2)
        self.code_length = float(self.code_lengths[0])
        self.best = [self.terms[term] for term in search.best_terms]
        self.proved, self.gap = top_models.is_proved, top_models.gap / math.log(2)
        self.partial = requires_sampling(self._problem)
        self.too_close = bool(describe_closeness(self.code_lengths))

    @property
    def models(self) -> list[list[TermName]]:
        """The terms of each model in the table."""
        masks = self._search.top_models.masks
        return [[self.terms[term] for term in self._problem.get_terms(mask)] for mask in masks]

    @property
    def inclusion_weights(self) -> Array:
        """For each of `terms`, the total weight of all the models that have it."""
        weights = np.ones(len(self.terms))
        weights[self._problem.candidates] = np.minimum(self._search.weights.inclusion, 1.0)
        return weights

    @property
    def inclusion(self) -> ArrayOrSeries:
        """`inclusion_weights`; as a pandas series if the terms have names.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.select([1, 2, 3, 4, 5], [1, 3, 2, 5, 4]).inclusion
        array([0.47476])
        """
        if self.design.terms is None:
            return self.inclusion_weights
        return pd.Series(self.inclusion_weights, self.terms, name="inclusion")

    @property
    def inclusion_error(self) -> float:
        """The sampling error of `inclusion`: 0 unless `partial`, and at most 0.01.

        It is four standard errors of the least certain weight, from independent Markov chains.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.select([1, 2, 3, 4, 5], [1, 3, 2, 5, 4]).inclusion_error
        0.0
        """
        return self._search.weights.inclusion_error if self.partial else 0.0

    @property
    def fit(self) -> Regression:
        """The regression on the best model's terms, as if they had been chosen in advance.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.select([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).fit.coefficients
        array([0.04, 1.  ])
        """
        return self._search.best_fit

    def predict(
        self, x_new: Table | ArrayLike, weights: ArrayLike | None = None, average: bool = True
    ) -> RowsPredictive:
        """The predictive of each new row, averaged over all the models.

        Parameters
        ----------
        x_new : data frame, mapping or array_like
            One row or several, with the variables of every term.
        weights : array_like, optional
            The new rows' weights. They are required if the fitted rows had weights.
        average : bool, default True
            If false, predict from the best model alone.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> x = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0], [7, 0]]
        >>> selection = mm.select(x, [1.1, 1.9, 3.2, 3.9, 5.1, 5.8, 7.1])
        >>> selection.predict([8, 1]).interval(0.9)
        (7.543..., 8.441...)
        """
        new_rows, shape = read_new_rows(
            self.design, self._problem.least_squares.covariance, x_new, weights
        )
        if average:
            return ModelAveragePredictive(self._search, new_rows, shape)
        return self._search.predict_best(new_rows, shape)

    def plot(self) -> Figure:
        """A Matplotlib figure of the leading models' terms and code lengths.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> figure = mm.select([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).plot()
        """
        title = self.heading + ("" if self.proved else " (unproved)")
        return plot_models(title, self.terms, self.models, self.code_lengths - self.code_length)

    def build_columns(self) -> TableColumns:
        problem, top_models = self._problem, self._search.top_models
        scores, criterion = top_models.scores, problem.criterion
        coefficients = CodeLengthCoefficients(*criterion.coefficients[scores["column_count"]].T)
        log_det_ratio = scores["log_det_ratio"] + criterion.forced_log_det_ratio
        complexity = coefficients.log_det_ratio * log_det_ratio / math.log(2)
        model_bits = problem.size_codes[top_models.masks.sum(axis=1)] / math.log(2)
        deviance = self._compute_deviance(scores["rss"])
        parameter_count = scores["column_count"] + problem.forced_count + (not problem.sigma)
        return {
            "model": self.models,
            "bits": self.code_lengths,
            "fit": self.code_lengths - complexity - model_bits,
            "complexity": complexity,
            "L(γ)": model_bits,
            "AIC": deviance + 2 * parameter_count,
            "BIC": deviance + math.log(len(self.design.y)) * parameter_count,
        }

    def _compute_deviance(self, rss: Array) -> Array:
        """Minus twice the maximum log likelihood, from the standardized RSS."""
        sigma, fit = self._problem.sigma, self._problem.least_squares
        count, y_norm = fit.row_count, fit.column_norms[-1]
        variance = (sigma / y_norm) ** 2 if sigma else rss / count
        log_jacobian = np.sum(fit.covariance.compute_log_jacobians()) - count * math.log(y_norm)
        return count * np.log(2 * np.pi * variance) - 2 * log_jacobian + rss / variance

    @property
    def heading(self) -> str:
        counts = f"{self._problem.term_count} terms and {len(self.design.y)} rows"
        return f"Best models of {self.design.response}, from {counts}"

    @property
    def notes(self) -> list[str]:
        size, is_averaged = self.initial_rows.shape[1], self._problem.initial is None
        initial_note = describe_initial_sets(size, is_averaged, "rows")
        closeness = describe_closeness(self.code_lengths)
        return [initial_note, *closeness, *self.prediction_notes, *self.design.notes]

    @property
    def prediction_notes(self) -> list[str]:
        """The notes that apply to predictions too."""
        notes = self._describe_missing_main_effects()
        if not self.proved:
            notes.append(
                "Unproved: the search was stopped. A model that it did not reach may beat the "
                f"first by up to {self.gap:.2f} bits."
            )
        if self.partial:
            notes.append(
                f"With over {MAX_ENUMERATED_TERMS} terms, inclusion weights and averages are "
                f"sampled from all models, with an error of at most {TOLERANCE:g}."
            )
        return notes

    @property
    def inclusion_notes(self) -> list[str]:
        """The notes under a table of the inclusion weights."""
        return [f"Sampling error: at most {self.inclusion_error:.4f}."] if self.partial else []

    def _describe_missing_main_effects(self) -> list[str]:
        """Terms are chosen one by one, so an interaction can enter without its main effects."""
        factors, best = [set(t.factors) for t in self.design.terms or []], self._search.best_terms
        missing = [
            self.terms[index]
            for index, subset in enumerate(factors)
            if index not in best and any(subset < factors[term] for term in best)
        ]
        note = f"The best model has an interaction without {format_names(missing)}, so it depends "
        return [note + "on origins and first levels. Force those in with keep."] if missing else []


def select(
    X: str | Table | ArrayLike,
    y: Table | ArrayLike,
    sigma: float | None = None,
    initial: int | None = None,
    keep: Iterable[Hashable] | str | int = (),
    top: int = 10,
    model_code: Literal["uniform", "size"] = "uniform",
    time_limit: float | None = None,
    weights: ArrayLike | None = None,
) -> Selection:
    """Find the subsets of terms with the shortest minimax code, by branch and bound.

    Parameters
    ----------
    X : array_like, data frame, mapping or str
        The candidate terms, without an intercept column; or a formula, such as ``"y ~ ."``.
    y : array_like, str or data frame
        The response or the name of its column; after a formula, the data.
    sigma : float, optional
        The errors' standard deviation, if it is known.
    initial : int, optional
        Condition on the first `initial` rows. The default averages over 32 seeded sets of rows.
    keep : iterable, optional
        Terms that every model has, by name or index.
    top : int, default 10
        How many models to list.
    model_code : {"uniform", "size"}
        Whether L(γ) is equal for every model, or gives every size of model an equal total weight.
    time_limit : float, optional
        Seconds after which the search returns the best so far, as it does after Ctrl-C.
    weights : array_like, optional
        Row i has the variance σ² / weights[i].

    Examples
    --------
    >>> import minimaxsym as mm
    >>> data = {"a": [1, 2, 3, 4, 5, 6, 7], "b": [0, 1, 1, 0, 1, 0, 0]}
    >>> mm.select(data, [1.1, 1.9, 3.2, 3.9, 5.1, 5.8, 7.1]).best
    ['a']
    """
    sigma = None if sigma is None else require_positive(sigma, "sigma")
    time_limit = None if time_limit is None else require_positive(time_limit, "time_limit")
    top = require_integer(top, "top", 1, MAX_TOP)
    design, covariance, observations = read_inputs(X, y, weights, None)
    if observations.is_censored:
        raise MinimaxError("select takes no censored values, but y holds some. Use regress.")
    kept_terms = read_kept_terms(design, keep)
    fit = LeastSquares(design, covariance, sigma is not None)
    problem = SelectionProblem(fit, sigma, kept_terms, model_code, initial)
    return Selection(SearchedModels(problem, top, time_limit))
