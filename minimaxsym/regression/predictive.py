"""The predictive of new rows: each on its own, and jointly as a block."""

import math
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple, Protocol, SupportsFloat, override

import numpy as np
lazy from matplotlib.figure import Figure

from minimaxsym.data.alignment import require_same_order
from minimaxsym.data.conversion import to_float_array
from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import IDENTITY_TRANSFORM, NumericTransform, ShiftedTransform
from minimaxsym.predictive.coverage import mark_coverage
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.limits import compute_ends, read_specification
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import Predictive, Seed, Size
from minimaxsym.predictive.student import StudentT
from minimaxsym.predictive.transformed import TransformedPredictive
from minimaxsym.predictive.univariate import UnivariatePredictive
from minimaxsym.regression.covariance import ErrorCovariance, NewRows
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.responses import Responses, check_censoring, has_equivariant_censoring
lazy from minimaxsym.families.family import Family
lazy from minimaxsym.posterior.density.base import BaseDensity
lazy from minimaxsym.posterior.nodes import Nodes
lazy from minimaxsym.posterior.population import Population, TransformedPopulation
lazy from minimaxsym.predictive.bounds import BoundSearch, Estimand
lazy from minimaxsym.predictive.integral.plug_in import LinePlugIn
lazy from minimaxsym.predictive.parameters import ParameterEstimate, ParameterFrame
lazy from minimaxsym.predictive.probability_plot import plot_probability
lazy from minimaxsym.predictive.shapes.report import IntegratedConstant
lazy from minimaxsym.regression.joint_limits import solve_joint_limit
lazy from minimaxsym.regression.parameters import estimate_row_parameters

_MAX_EXACT_DRAWS = 30  # for each row; more are drawn from the interpolant


class Estimates(NamedTuple):
    coefficients: Array
    standard_errors: Array
    sigma: float


class RowsModel(Protocol):
    """A model of the transformed response at new rows."""

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...], /) -> Predictive:
        """Each new row's own predictive."""

    def compute_block_logpdf(self, new_rows: NewRows, y: Array, /) -> float:
        """log q* of one value for each new row."""

    def append_rows(self, new_rows: NewRows, responses: Responses, /) -> RowsModel:
        """The model given these rows too."""


class FittedModel(RowsModel, Protocol):
    """One regression model, as opposed to an average of several."""

    least_squares: LeastSquares

    @property
    def error(self) -> float: ...

    def append_rows(self, new_rows: NewRows, responses: Responses, /) -> FittedModel: ...

    def compute_estimates(self) -> Estimates: ...

    def compute_parameter_quantiles(self, p: Array, /) -> Array:
        """Those of the coefficients and σ, as (probability, parameter)."""

    def build_joint_population(self, new_rows: NewRows, /) -> Population:
        """One in which each point of a query can have a row of its own."""

    def compute_log_marginal(self) -> float:
        """The log of the likelihood's integral against the right Haar prior."""

    def compute_row_nats(self, start: int, /) -> Array:
        """The code length of each row from `start` on, given the rows before it."""

    def maximize_likelihood(self, new_rows: NewRows, /) -> tuple[BaseDensity, Array, Array]:
        """The errors' distribution, and each new row's location and scale at the maximum."""


def get_integrated_constants(model: FittedModel) -> dict[str, IntegratedConstant]:
    """Those with a prior, which only a mixture over shapes has."""
    return getattr(model, "integrated_constants", {})


def estimate_constants(
    model: FittedModel, level: float, shape: tuple[int, ...] = ()
) -> dict[str, ParameterEstimate]:
    """The integrated constants, repeated for each row."""
    estimate = getattr(model, "estimate_constants", None)
    return {
        name: ParameterEstimate(*(np.full(shape, value)[()] for value in values))
        for name, values in (estimate(level) if estimate else {}).items()
    }


def has_exact_coverage(model: FittedModel, observations: Observations) -> bool:
    x = model.least_squares.design.x
    return has_equivariant_censoring(x, observations) and not get_integrated_constants(model)


class RowsPredictive(TransformedPredictive, UnivariatePredictive):
    """One distribution for each new row.

    A block has one value for each row, in order; for a single bare row, it has any number of
    values at that row. `error` bounds the numerical error of any probability.
    """

    def __init__(
        self,
        model: RowsModel,
        new_rows: NewRows,
        shape: tuple[int, ...],
        transform: NumericTransform = IDENTITY_TRANSFORM,
    ) -> None:
        self._model, self._new_rows = model, new_rows
        with np.errstate(all="ignore"):
            super().__init__(model.predict_rows(new_rows, shape), transform)

    @override
    def joint_logpdf(self, block: RealValues) -> FloatOrArray:
        return self._map_blocks(self._compute_block_logpdf, self._read_block(block))

    @override
    def _read_block(self, block: object) -> Array:
        require_same_order(x_new=SimpleNamespace(index=self._new_rows.labels), block=block)
        values = np.atleast_1d(to_float_array(block, "the block"))
        if self.shape and values.shape[-1] != self.shape[0]:
            raise MinimaxError(
                f"The block needs one value for each of the {self.shape[0]} new rows, "
                f"not {values.shape[-1]}."
            )
        return values

    @override
    def _condition_on(self, y: FloatOrArray) -> Predictive:
        new_rows = self._repeat_row(2).select_rows(slice(0, 1))
        model = self._append_rows(self._model, new_rows, np.reshape(y, 1))
        return RowsPredictive(model, self._new_rows, (), self._transform)

    @override
    def _compute_joint_log_mass(self, block: Array, step: float) -> FloatOrArray:
        def apply_chain_rule(new_rows: NewRows, values: Array) -> float:
            total, model = 0.0, self._model
            for index, value in enumerate(values):
                row = new_rows.select_rows(slice(index, index + 1))
                predictive = RowsPredictive(model, row, (), self._transform)
                total += float(predictive._compute_log_mass(value, step))
                if total == -np.inf or index + 1 == len(values):
                    break
                model = self._append_rows(model, row, values[index : index + 1])
            return total

        return self._map_blocks(apply_chain_rule, block)

    @property
    @override
    def _population(self) -> Population:
        self._require_independent_rows()
        return self._transform_population(self._transformed._population)

    def _transform_population(self, population: Population) -> Population:
        shifts = np.zeros(len(self._new_rows.x))
        return TransformedPopulation(population, ShiftedTransform(self._transform, shifts))

    def _require_independent_rows(self) -> None:
        if self._new_rows.loadings is not None:
            raise MinimaxError(
                "Plans, powers, future means and limits on several values need future errors that "
                "are independent, which with cov they are not. A limit on one value, and "
                "confidence bounds, are available."
            )

    def joint_limit(
        self, level: float, side: str = "upper", k: int | None = None, *, common: bool = True
    ) -> FloatOrArray:
        """A limit that the new rows respect together, with one future value at each.

        Parameters
        ----------
        level : float
            The probability that at least k of the values respect it.
        side : {"upper", "lower", "both"}
            "both" gives a pair of limits.
        k : int, optional
            How many of the values must respect it; by default, all.
        common : bool
            Whether it is one number for all the rows. That does not move with the coefficients,
            so its coverage is not exact. If false, each row has its own limit, and those have
            equal tail probabilities.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> years = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1]).predict([6, 7, 8])
        >>> round(years.joint_limit(0.9), 3), years.joint_limit(0.9, common=False).round(3)
        (8.53, array([6.561, 7.642, 8.732]))
        """
        if not (count := len(self._new_rows.x)):
            raise MinimaxError("joint_limit needs at least one new row, but x_new has none.")
        plan, is_common = read_specification(level, side, count, k), bool(common) and count > 1
        self._require_independent_rows()
        population, rows = self._build_joint_population(), self
        with np.errstate(all="ignore"):
            if is_common:  # the rows that decide whether k values pass, below and above
                order = np.argsort(self._estimate_location_scale()[0])
                decisive = self._new_rows.take_rows(order[[-plan.k, plan.k - 1]])
                rows = RowsPredictive(self._model, decisive, (2,), self._transform)

            def compute_row_ends(log_odds: Array) -> Array:
                ends = np.reshape(
                    compute_ends(rows, plan.side, log_odds), (-1, 2 if is_common else count)
                )
                if not is_common:
                    return ends
                columns = {"lower": [0], "upper": [1], "both": [0, 1]}[plan.side]
                return np.tile(ends[range(len(ends)), columns][:, None], count)

            ends = solve_joint_limit(population, plan, compute_row_ends)
        ends = ends[:, 0] if common or not self.shape else ends
        result = tuple(ends) if plan.side == "both" else ends[0]
        return mark_coverage(result, self.exact_coverage and not is_common)

    def _build_joint_population(self) -> Population:
        raise MinimaxError(
            f"This {self.name} has no limits over several rows. Predict from one model, with "
            "regress or average=False."
        )

    def _append_rows(self, model: RowsModel, new_rows: NewRows, y: Array) -> RowsModel:
        return model.append_rows(new_rows, Responses(self._transform.transform_data(y)))

    def _repeat_row(self, count: int) -> NewRows:
        if self.shape:
            raise MinimaxError(
                f"Updates and joint paths need a single row, but the shape is {self.shape}. "
                "Give predict that row alone, or call regress again with the new rows."
            )
        return self._new_rows.repeat(count)

    def _map_blocks(
        self, log_probability: Callable[[NewRows, Array], float], blocks: Array
    ) -> FloatOrArray:
        count, logs = blocks.shape[-1], np.zeros(blocks.shape[:-1])
        new_rows = self._new_rows if self.shape else self._new_rows.repeat(count)
        with np.errstate(all="ignore"):
            for index in np.ndindex(logs.shape if count else 0):
                is_missing = np.isnan(blocks[index]).any()
                logs[index] = np.nan if is_missing else log_probability(new_rows, blocks[index])
        return logs[()]

    def _compute_block_logpdf(self, new_rows: NewRows, values: Array) -> float:
        if not self._transform.contains_values(values).all():
            return -np.inf
        log_density = self._model.compute_block_logpdf(new_rows, self._transform.forward(values))
        return log_density + self._transform.log_jacobian(values).sum()


class RegressionPredictive(RowsPredictive):
    """The minimax predictive of new rows under one fitted model."""

    _model: FittedModel

    def __init__(
        self,
        model: FittedModel,
        new_rows: NewRows,
        shape: tuple[int, ...],
        transform: NumericTransform,
        observations: Observations,
        family: Family | None = None,
    ) -> None:
        """`observations` are the fitted rows' responses, in their own units."""
        super().__init__(model, new_rows, shape, transform)
        self._observations, self.m, self._family = observations, observations.size, family
        self.integrated_constants = get_integrated_constants(model)
        self.exact_coverage = has_exact_coverage(model, observations)

    @cached_property
    def plug_in(self) -> Predictive:
        with np.errstate(all="ignore"):
            base, locations, scales = self._model.maximize_likelihood(self._new_rows)
            estimates = Nodes(locations, 0 * scales, 0 * scales, 1 / scales, -np.log(scales))
            transform = ShiftedTransform(self._transform, np.zeros(len(scales)))
            return LinePlugIn(base, transform, estimates, self.shape, self.m)

    @override
    def entropy(self) -> FloatOrArray:
        return self._interpolant.entropy()

    @override
    def expect(
        self,
        func: Callable[[float], SupportsFloat] | None = None,
        lb: RealValues | None = None,
        ub: RealValues | None = None,
        conditional: bool = False,
        **kwds: object,
    ) -> FloatOrArray:
        return self._interpolant.expect(func, lb, ub, conditional, **kwds)

    @override
    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        count = math.prod(self._read_size(size)) / max(math.prod(self.shape), 1)
        if n is None and count > _MAX_EXACT_DRAWS:
            return self._interpolant.rvs(size, random_state)
        return super().rvs(size, random_state, n=n)

    @override
    def _compute_moments(self, order: int) -> Moments:
        return self._interpolant._compute_moments(order)

    @property
    @override
    def _has_equivariant_mean(self) -> bool:
        return self._model.least_squares.known_scale or self._transform.inverse_growth == 0

    @override
    def _build_joint_population(self) -> Population:
        return self._transform_population(self._model.build_joint_population(self._new_rows))

    @override
    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        if self._new_rows.loadings is not None:
            return self._marginal._compute_bound(estimand, level, is_upper)
        if (rarer := min(level, 1 - level)) < self.error:
            raise MinimaxError(
                f"The level leaves a tail of {rarer:.2g}, too little for this integral, whose "
                f"error is {self.error:.1g}. Choose a less extreme level."
            )
        return super()._compute_bound(estimand, level, is_upper)

    @override
    def _predict_mean(self, n: int) -> Predictive:
        """The mean of n normal errors is one error of n times the weight."""
        self._require_independent_rows()
        if not isinstance(self._transformed, StudentT):
            return super()._predict_mean(n)
        scales = self._new_rows.covariance.compute_inverse_scales(len(self._new_rows.x))
        return self._replace_rows(NewRows(self._new_rows.x, ErrorCovariance(scales * math.sqrt(n))))

    @override
    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        if self._new_rows.loadings is not None:
            return self._marginal._estimate_parameters(level)
        base, *estimates = self._model.maximize_likelihood(self._new_rows)
        centre, spread = self._transformed._estimate_location_scale()
        first, median, third = base.quartiles
        scale = spread / (third - first)
        estimates = [estimate.reshape(self.shape) for estimate in estimates]
        frame = ParameterFrame(centre - scale * median, scale, *estimates)
        search = BoundSearch(self, self._population, self.m, level, True)
        known_scale = self._model.least_squares.known_scale
        results = estimate_row_parameters(self._family, frame, search, known_scale)
        return results | estimate_constants(self._model, level, self.shape)

    @override
    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        """By default, of every fitted value moved to this row along the maximum-likelihood fit."""
        if self.shape:
            raise MinimaxError(f"A plot is of one row, not of the shape {self.shape}.")
        fit, data = self._model.least_squares, self._observations
        base, location, scale = self._model.maximize_likelihood(self._marginal._new_rows)
        if observations is None:
            rows = NewRows(fit.design.x, fit.covariance)
            _, locations, scales = self._model.maximize_likelihood(rows)
            if np.isnan(locations).any():
                raise MinimaxError("The likelihood has no maximum, so give the values as data.")
            x = self._transform.transform_bounds(np.array([data.lower_bounds, data.upper_bounds]))
            x = location + (x - locations) * (scale / scales)
            lower, upper = np.sort(self._transform.invert_values(x), axis=0)
            lower = np.where(data.left_censored, -np.inf, lower)
            upper = np.where(data.right_censored, np.inf, upper)
            observations = read_observations(lower, data.counts, upper_bounds=upper)
        return plot_probability(self, observations, base, self._transform, level)

    @cached_property
    def _marginal(self) -> RegressionPredictive:
        """With cov, the population at a row is not conditioned on the fitted rows' errors."""
        return self._replace_rows(self._new_rows.take_rows(np.arange(len(self._new_rows.x))))

    @override
    def _get_observations(self) -> Observations:
        """Those at this one row."""
        fit, row = self._model.least_squares, self._new_rows
        scales = fit.covariance.compute_inverse_scales(fit.row_count)
        is_here = np.isclose(fit.design.x, row.x, rtol=1e-12, atol=0).all(1)
        is_here &= np.isclose(scales, row.covariance.compute_inverse_scales(1), rtol=1e-12, atol=0)
        return self._observations.select_values(is_here & (self._observations.weights > 0))

    @override
    def _predict_survivors(self, age: float | None, remaining: bool) -> Predictive:
        if self.shape or not self._get_observations().right_censored.any():
            raise MinimaxError(
                "Survivors are the right-censored units at a single row, and this predictive has "
                "none. The fit's own predict_survivors covers every row. For a new unit of some "
                "age, predict its row alone, then call update([age], censored=[True])."
            )
        return super()._predict_survivors(age, remaining)

    def _replace_rows(self, new_rows: NewRows) -> RegressionPredictive:
        arguments = self.shape, self._transform, self._observations, self._family
        predictive = RegressionPredictive(self._model, new_rows, *arguments)
        predictive.exact_coverage = self.exact_coverage
        return predictive

    @override
    def _update(self, observations: Observations) -> Predictive:
        count = len(observations.values)
        new_rows = self._repeat_row(count + 1).select_rows(slice(0, count))
        joined = self._observations.concatenate(observations)
        check_censoring(joined)
        responses = Responses.from_observations(observations, self._transform)
        model = self._model.append_rows(new_rows, responses)
        return RegressionPredictive(
            model, self._new_rows, (), self._transform, joined, self._family
        )

    @cached_property
    def _interpolant(self) -> Predictive:
        """The same distribution, but fast enough for thousands of evaluations."""
        with np.errstate(all="ignore"):
            inner = getattr(self._transformed, "interpolant", self._transformed)
        return TransformedPredictive(inner, self._transform)
