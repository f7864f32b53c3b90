"""`regress`, and the fit that it returns."""

import math
from functools import cached_property
from typing import Literal, override

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy import sympy as sp
lazy from scipy.stats import CensoredData

from minimaxsym.data.observations import Censoring, Observations, collect_options
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array, FloatArray
from minimaxsym.numerics.transform import IDENTITY_TRANSFORM, NumericTransform
from minimaxsym.predictive.limits import read_level
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.regression.covariance import ErrorCovariance, NewRows
from minimaxsym.regression.design import Design
from minimaxsym.regression.display import ResultTable, TableColumns
from minimaxsym.regression.inputs import read_inputs, read_new_rows
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.normal import build_normal_model
from minimaxsym.regression.predictive import (
    Estimates,
    FittedModel,
    RegressionPredictive,
    RowsPredictive,
    estimate_constants,
    get_integrated_constants,
    has_exact_coverage,
)
from minimaxsym.regression.responses import Responses, describe_censoring
from minimaxsym.regression.variables import Table, require_positive
lazy from minimaxsym.api import Derivation
lazy from minimaxsym.families.family import Family
lazy from minimaxsym.predictive.parameters import ParameterEstimate, build_parameter_table
lazy from minimaxsym.predictive.survivors import SurvivorPredictive
lazy from minimaxsym.regression.error_family import fit_error_family
lazy from minimaxsym.regression.export import export_regression
lazy from minimaxsym.regression.parameters import list_fit_parameters
lazy from minimaxsym.regression.shrinkage import predict_with_prior


class Regression(ResultTable):
    """A fitted regression, as `regress` returns it. It prints as a table of estimates.

    Attributes
    ----------
    names : list of str
        The name of each coefficient.
    errors : str
        The name of the errors' family.
    min_observations : int
        The number of rows from which q* can exist: one for each unknown.
    exact_coverage : bool
        Whether limits and bounds hold with exactly their stated probability. With censoring, that
        needs `censoring="type-ii"`, and each bound to be a value observed at the same predictors.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> fit = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1])
    >>> fit.names, fit.min_observations
    (['intercept', 'column 0'], 3)
    >>> fit.coefficients
    array([0.04, 1.  ])
    """

    def __init__(
        self,
        design: Design,
        observations: Observations,
        model: FittedModel,
        transform: NumericTransform,
        errors: str,
        family: Family | None = None,
    ) -> None:
        """`family` names the usual parameters; by default, it is the normal."""
        self._family = family
        self.observations = observations
        self.integrated_constants = get_integrated_constants(model)
        self.exact_coverage = has_exact_coverage(model, observations)
        self.design, self.errors, self._model, self._transform = design, errors, model, transform
        self.names = design.names
        self.min_observations: int = model.least_squares.min_observations

    @property
    def coefficients(self) -> FloatArray:
        """In the order of `names`: posterior medians, which for normal errors are least squares.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).coefficients
        array([0.04, 1.  ])
        """
        return self._estimates.coefficients.copy()

    @property
    def standard_errors(self) -> FloatArray:
        """For errors that are censored or not normal, half the central 68% posterior interval."""
        return self._estimates.standard_errors.copy()

    @property
    def sigma(self) -> float:
        """σ as given; else the residual standard deviation, or the posterior median of σ.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).sigma, 4)
        0.1549
        """
        return self._estimates.sigma

    @property
    def error(self) -> float:
        """A bound on the error of predictive probabilities at the fitted rows; 0 if exact.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).error
        0.0
        """
        return self._model.error

    @cached_property
    def log_marginal(self) -> float:
        """log M of the responses, in nats: their likelihood, integrated against dβ dσ/σ.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).log_marginal, 4)
        -0.5404
        """
        with np.errstate(all="ignore"):
            return self._model.compute_log_marginal() + float(self._compute_log_jacobians().sum())

    @cached_property
    def code_lengths(self) -> FloatArray:
        """Bits for each row after the first `min_observations`, given the rows before it.

        They are in the response's own units, and NaN while the earlier rows are collinear or
        fitted exactly. A row's bits cover all of its count; a censored row's are those of the
        probability of its bounds.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).code_lengths
        array([ 0.82396, -0.04432])
        """
        start = self._model.least_squares.find_min_initial_rows()
        with np.errstate(all="ignore"):
            nats = self._model.compute_row_nats(start) - self._compute_log_jacobians()[start:]
        return np.append(np.full(start - self.min_observations, np.nan), nats / math.log(2))

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The table of `estimate_parameters`: the `estimate`, and `lower` and `upper` 95% bounds.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1])
        >>> fit.parameters["lower"].round(3).tolist()
        [-0.477, 0.844, 0.088]
        """
        return build_parameter_table(self.estimate_parameters())

    def estimate_parameters(self, level: float = 0.95) -> dict[str, ParameterEstimate]:
        """The coefficients, σ and any shape: maximum-likelihood estimates, with their intervals.

        Parameters
        ----------
        level : float
            The posterior probability of each interval, whose tails are equal.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1])
        >>> round(fit.estimate_parameters(0.9)["column 0"].upper, 4)
        1.1153
        """
        tail, steps = (1 - read_level(level)) / 2, self._model.least_squares.column_norms
        steps = steps[int(self.design.intercept) : -1]
        with np.errstate(all="ignore"):
            bounds = self._model.compute_parameter_quantiles(np.array([tail, 1 - tail]))
            # The estimates are those of the location at 0, and at one step along each column.
            rows = NewRows(np.vstack([0 * steps, np.diag(steps)]))
            _, locations, scales = self._model.maximize_likelihood(rows)
            slopes = (locations[1:] - locations[0]) / steps
            estimates = [*locations[: self.design.intercept], *slopes, scales[0]]
            results = list_fit_parameters(self.names, self._family, np.vstack([estimates, bounds]))
            return results | estimate_constants(self._model, level)

    def predict(
        self,
        x_new: Table | ArrayLike,
        weights: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        *,
        prior: Literal["harmonic"] | None = None,
    ) -> RowsPredictive:
        """The minimax predictive of each new row.

        Parameters
        ----------
        x_new : data frame, mapping or array_like
            One row or several, without an intercept column.
        weights : array_like, optional
            The new rows' weights, which a fit with `weights` needs.
        cov : array_like, optional
            For a fit with `cov`: each new row's covariance with the fitted rows, and then with
            the new ones.
        prior : {"harmonic"}, optional
            Shrinks the new rows' means toward zero. With normal errors, a known `sigma` and new
            rows of rank 3 or more, the joint density of the block then dominates q*.

        Returns
        -------
        Predictive
            Its `shape` is () for a single row. `error` bounds the error of its probabilities.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1])
        >>> fit.predict([6, 7]).median()
        array([6.04, 7.04])
        """
        covariance = self._model.least_squares.covariance
        new_rows, shape = read_new_rows(self.design, covariance, x_new, weights, cov)
        if prior is not None:
            return predict_with_prior(prior, self._model, new_rows, self._transform)
        return self._predict_rows(new_rows, shape)

    def predict_survivors(self, remaining: bool = False) -> Predictive:
        """The predictive of a right-censored unit's own value, with each unit at its own row.

        The unit is chosen at random. In its `limit`, n is the number of the units, and k counts
        them. For the units at one row, use `predict(row).predict_survivors()`.

        Parameters
        ----------
        remaining : bool
            Whether each unit's value is measured from its own age.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> load, hours = [1, 1, 1, 2, 2, 2], [40, 75, 90, 9, 14, 20]
        >>> fit = mm.regress(load, hours, errors="weibull", censored=[0, 0, 1, 0, 0, 1])
        >>> round(fit.predict_survivors().limit(0.9, "lower"), 2)
        21.33
        """
        data, covariance = self.observations, self._model.least_squares.covariance
        if not len(rows := np.flatnonzero(data.right_censored & (data.weights > 0))):
            raise MinimaxError("No value of this fit is right-censored, so no unit survives.")
        scales = covariance.compute_inverse_scales(len(data.values))
        table = np.column_stack([data.values, self.design.x, scales])[rows]
        _, first, index = np.unique(table, axis=0, return_index=True, return_inverse=True)
        new_rows = NewRows(self.design.x, covariance).take_rows(rows[first])
        ages, counts = table[first, 0], np.bincount(index, data.weights[rows])
        parent = self._predict_rows(new_rows, first.shape)
        return SurvivorPredictive(parent, ages, counts, np.arange(len(ages)), bool(remaining))

    def export(self, language: str, name: str = "q") -> str:
        """Standalone source whose `q_init` gives the state of this fit, for normal errors.

        Parameters
        ----------
        language : {"python", "c", "r", "h"}
            The target.
        name : str
            The prefix of every exported function.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> "q_ppf" in mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).export("c")
        True
        """
        return export_regression(self._model, self._family, language, name)

    @override
    def build_columns(self) -> TableColumns:
        return {
            "term": self.names,
            "estimate": self.coefficients,
            "standard error": self.standard_errors,
        }

    @property
    @override
    def heading(self) -> str:
        response, transform = self.design.response, self._transform
        linear = "" if transform.is_identity else f" (linear in {transform.name})"
        rows = f"{len(self.design.y)} rows"
        if self.observations.counts is not None:
            rows = f"{self.observations.size} values in {rows}"
        return f"Regression of {response}{linear} on {rows}, {self.errors} errors"

    @property
    @override
    def notes(self) -> list[str]:
        is_known = self.min_observations == self.design.coefficient_count
        notes = [f"sigma is {self.sigma:.6g} ({'known' if is_known else 'estimated'})."]
        if self.error:
            notes.append(f"Estimates are posterior medians. Numerical error: {self.error:.1e}.")
        for constant in self.integrated_constants.values():
            notes.append(
                f"{str(constant)[1:-1]}. The rule is not minimax, and its coverage is not exact."
            )
        notes += describe_censoring(self.observations, self.exact_coverage)
        return notes + self.design.notes

    def _compute_log_jacobians(self) -> Array:
        """What the transform adds to each row's log probability."""
        counts = self._model.least_squares.responses.get_exact_counts()
        return np.where(counts > 0, counts * self._transform.log_jacobian(self.design.y), 0)

    def _predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> RegressionPredictive:
        return RegressionPredictive(
            self._model, new_rows, shape, self._transform, self.observations, self._family
        )

    @cached_property
    def _estimates(self) -> Estimates:
        with np.errstate(all="ignore"):
            return self._model.compute_estimates()


def regress(
    X: str | Table | ArrayLike,
    y: Table | ArrayLike | CensoredData,
    sigma: float | None = None,
    weights: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    intercept: bool = True,
    errors: str | sp.Expr | Derivation = "normal",
    *,
    counts: ArrayLike | str | None = None,
    censored: ArrayLike | str | None = None,
    left_censored: ArrayLike | str | None = None,
    upper_bounds: ArrayLike | str | None = None,
    censoring: Censoring | None = None,
    **constants: object,
) -> Regression:
    """Fit y = Xβ + σ·errors, as `regress(X, y)` or `regress("y ~ a + b", frame)`.

    Parameters
    ----------
    X : array_like, data frame or str
        The predictors, with one row for each observation; or a formula.
    y : array_like, str or data frame
        The response, or its column's name in `X`; after a formula, the data. SciPy's
        `CensoredData` must hold one kind of value, since it does not keep the order of several.
    sigma : float, optional
        The errors' scale, if it is known.
    weights : array_like, optional
        Row i has the scale σ / √weights[i].
    cov : array_like, optional
        Normal errors have the covariance σ²·cov.
    intercept : bool
        Whether to add an intercept.
    errors : str, SymPy expression or Derivation
        A catalogue name, a density in z, or the derivation of a family on the line.
    counts, censored, left_censored, upper_bounds : array_like or str, optional
        As in `Derivation.fit`, with one entry for each row; or the name of a column, which is then
        not a predictor unless the formula names it.
    censoring : {"type-ii"}, optional
        Declares that units are censored only at an observed value.
    **constants
        The constants of `errors`, such as `nu=4`. One may be a frozen SciPy distribution, over
        which it is integrated.

    Returns
    -------
    Regression

    Raises
    ------
    MinimaxError
        If the columns are collinear, the fit is exact, there are too few rows, or censoring
        leaves the posterior improper.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> data = {"x": [1, 2, 3, 4, 5, 6], "y": [1.1, 1.9, 3.2, 3.9, 5.1, 6.4]}
    >>> predictive = mm.regress("y ~ x", data, errors="gumbel").predict([7])
    >>> print(predictive.ppf(0.95).round(3), predictive.error <= 1e-7)
    7.954 True
    """
    sigma = None if sigma is None else require_positive(sigma, "sigma")
    options = collect_options(counts, censored, left_censored, upper_bounds, censoring)
    design, covariance, observations = read_inputs(X, y, weights, cov, bool(intercept), options)
    if isinstance(errors, str) and errors == "normal" and not constants:
        return fit_normal_errors(design, observations, covariance, sigma)
    fitted = fit_error_family(design, observations, covariance, sigma, errors, constants)
    return Regression(design, observations, *fitted)


def fit_normal_errors(
    design: Design, observations: Observations, covariance: ErrorCovariance, sigma: float | None
) -> Regression:
    responses = Responses(design.y, observations.counts)
    if observations.is_censored:
        responses = Responses.from_observations(observations, IDENTITY_TRANSFORM)
    model = build_normal_model(LeastSquares(design, covariance, bool(sigma), responses), sigma)
    return Regression(design, observations, model, IDENTITY_TRANSFORM, "normal")
