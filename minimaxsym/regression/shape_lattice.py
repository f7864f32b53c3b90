"""A regression with GEV errors of unknown shape, on one lattice over all its parameters."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, override

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import gamma

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.choice import MAX_LATTICE_ERROR
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.box_cox import build_shape_array, transform_density
from minimaxsym.posterior.events import Event, MeanEvent
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.integrators.step import estimate_positive_probability
from minimaxsym.posterior.population import PointFunctional, Population
from minimaxsym.posterior.regression.likelihood import FutureRow
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.posterior.shapes.trend import TrendProposal, compute_gumbel_terms
from minimaxsym.predictive.shapes.report import IntegratedConstant
from minimaxsym.predictive.weighted_sum import WeightedSumPredictive
from minimaxsym.regression.covariance import NewRows
from minimaxsym.regression.errors.model import IntegratedModel
from minimaxsym.regression.errors.spline import SplinePredictive
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.shape_model import ShapedErrorModel

_TOLERANCE, _MAX_ERROR = 1e-4, 10 * MAX_LATTICE_ERROR
_MAX_POINT_COUNT = 2**15
_PROBE_PROBABILITIES, _PROBE_MARGIN = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95), 1.5
_DRAW_COUNT = 233


class LatticePopulation(NamedTuple):
    """Values of the rows are x = (y − fitted) / unit."""

    model: ShapeLatticeModel
    rows: Sequence[FutureRow]
    fitted: Array

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        model, logs = self.model, np.empty(len(sample))
        for query, points in enumerate((functional.points - self.fitted[sample]) / model.unit):
            basis = np.array([self.rows[index].basis for index in sample[query]])
            nodes = FutureRow(basis).build_nodes(model.rule.parameters[:-1])
            z = nodes.standardize_values(points[:, None])
            values = functional.evaluate_logs(model.node_densities[0], z, nodes.log_rate)
            shift = np.nan_to_num(values.max(), neginf=0)
            logs[query] = np.log(np.exp(values - shift) @ model.rule.weights[0]) + shift
        return logs - functional.has_density * math.log(model.unit)

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        model, probabilities = self.model, np.empty(len(sample))
        event = event.standardize_events(self.fitted[sample], model.unit)
        for query, index in enumerate(sample):
            own, margins = event.select_events(slice(query, query + 1)), []
            for parameters, base in zip(
                (model.rule.parameters, model.draws), model.node_densities, strict=True
            ):
                nodes = self.rows[index].build_nodes(parameters[:-1])
                margins.append(
                    _compute_margin(
                        own, base, nodes.compute_z(own.x), nodes.log_rate, parameters[-1]
                    )
                )
            probabilities[query] = estimate_positive_probability(
                model.rule, *((1 if holds else -1) * m for m in margins)
            )[0]
        return probabilities


class LatticeRows(WeightedSumPredictive):
    name = "predictive with the shape integrated"

    def __init__(self, population: LatticePopulation, shape: tuple[int, ...]) -> None:
        self._lattice, self._model, self.shape = population, population.model, shape
        self.term_count = self._model.rule.weights.size
        leverages = [np.linalg.norm(row.basis) for row in population.rows]
        extremes = [population.rows[index] for index in np.argsort(leverages)[-2:]]
        self.error = max(
            [
                self._model.error,
                *(self._model.estimate_error(self._model.rule, row) for row in extremes),
            ]
        )

    @cached_property
    def interpolant(self) -> SplinePredictive:
        """The same distributions, for the thousands of evaluations that an expectation takes."""

        def compute_logits(index: int, y: Array) -> Array:
            row = LatticeRows(
                self._lattice._replace(
                    rows=[self._lattice.rows[index]], fitted=self._lattice.fitted[[index]]
                ),
                (),
            )
            return row.logcdf(y) - row.logsf(y)

        return SplinePredictive(self, compute_logits)

    @property
    @override
    def _population(self) -> Population:
        return self._lattice

    @override
    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        model, (_, rows, fitted) = self._model, self._lattice
        basis = np.array([rows[index].basis for index in row])
        nodes = FutureRow(basis).build_nodes(model.rule.parameters[:-1])
        z = nodes.compute_z((y - fitted[row])[:, None] / model.unit)
        exponents, logs = compute_gumbel_terms(z, model.rule.parameters[-1])
        terms = -np.exp(exponents)
        if upper is None:
            terms += exponents - logs + (nodes.log_rate - math.log(model.unit))
        elif upper:
            terms = np.log(-np.expm1(terms))
        return np.fmax(terms, -np.inf) + model.log_weights

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        model, (_, rows, fitted) = self._model, self._lattice
        quartiles = [np.quantile(model.draw_values(row), [0.25, 0.5, 0.75]) for row in rows]
        first, median, third = (model.unit * np.transpose(quartiles) + fitted).reshape(
            3, *self.shape
        )
        return median, third - first

    @override
    def _get_tail_index(self, upper: bool) -> float:
        """That of σ or, if it is less, that of the errors at the greatest shape."""
        model = self._model
        own = 1 / model.prior.upper if upper and model.prior.upper > 0 else np.inf
        return min(own, model.proposal.likelihood.residual_degrees)


class ShapeLatticeModel(ShapedErrorModel):
    """`gumbel` is the model at ξ = 0, with an intercept, equal weights and an unknown scale."""

    def __init__(self, prior: ShapePrior, gumbel: IntegratedModel) -> None:
        self.prior, self.least_squares, self.unit = prior, gumbel.least_squares, gumbel.unit
        self._gumbel, likelihood = gumbel, gumbel.posterior.likelihood
        with np.errstate(all="ignore"):
            self.proposal = TrendProposal(likelihood, prior, gumbel.posterior.joint.draws)
            coarse_rule = self.proposal.build_rule(len(likelihood.response))
            uniforms = (np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT
            self.draws = coarse_rule.parameters[
                :, np.searchsorted(np.cumsum(coarse_rule.weights), uniforms)
            ]
            row = FutureRow(likelihood.basis[np.abs(likelihood.basis).sum(1).argmax()])
            for self.rule in coarse_rule.iterate_refinements():
                self.error = max(self.estimate_error(self.rule, row), _TOLERANCE)
                if self.error <= _TOLERANCE or self.rule.point_count >= _MAX_POINT_COUNT:
                    break
            self.log_weights = np.log(self.rule.weights[0])
        if not self.error <= _MAX_ERROR:
            raise ConvergenceError(
                f"the error of the integral over the coefficients and {prior.name} is "
                f"{self.error:.2g}; use more rows, fewer predictors, or a narrower prior"
            )
        self.integrated_constants = {prior.name: IntegratedConstant(prior, self._tabulate_cdf)}

    @cached_property
    def node_densities(self) -> list[BaseDensity]:
        """The errors' density at each node of the rule, and at each of the draws."""
        inner = self._gumbel.density.base
        return [build_shape_array(inner, each[-1]) for each in (self.rule.parameters, self.draws)]

    def draw_values(self, row: FutureRow) -> Array:
        """A small stratified sample of roughly the predictive distribution of x at this row."""
        uniforms = (np.arange(_DRAW_COUNT) * 144 % _DRAW_COUNT + 0.5) / _DRAW_COUNT
        z = np.expm1(-self.draws[-1] * np.log(-np.log(uniforms))) / self.draws[-1]
        return row.build_nodes(self.draws[:-1]).compute_y(z)

    def estimate_error(self, rule: LatticeNodes, row: FutureRow) -> float:
        """That of the cdf at this row."""
        points = np.quantile(self.draw_values(row), _PROBE_PROBABILITIES)
        z = row.build_nodes(rule.parameters[:-1]).compute_z(points[:, None])
        cdfs = np.exp(-np.exp(compute_gumbel_terms(z, rule.parameters[-1])[0]))
        return float(_PROBE_MARGIN * rule.compute_means(cdfs[:, None])[1].max())

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> LatticeRows:
        if not new_rows.covariance.is_identity:
            raise MinimaxError("The fit had no weights. Give them to regress as well.")
        return LatticeRows(self.build_joint_population(new_rows), shape)

    def build_joint_population(self, new_rows: NewRows) -> LatticePopulation:
        return LatticePopulation(self, *self._gumbel._standardize_rows(new_rows))

    @override
    def append_rows(self, new_rows: NewRows, responses: Responses) -> ShapeLatticeModel:
        return ShapeLatticeModel(self.prior, self._gumbel.append_rows(new_rows, responses))

    @override
    def compute_log_marginal(self) -> float:
        """The Gumbel's, times the ratio of the two integrals, which have the same units."""
        gumbel = self._gumbel
        return (
            gumbel.compute_log_marginal()
            + self.rule.log_total
            - gumbel.posterior.compute_log_marginal(gumbel.posterior.tolerance)
        )

    def sample_parameters(self) -> Array:
        return self._gumbel._convert_parameters(self.draws[:-1])

    def compute_parameter_cdfs(self, values: Array, index: Array) -> Array:
        def compute_cdf(value: float, row: int) -> float:
            margins = (value - each[row] for each in self._natural_parameters)
            return estimate_positive_probability(self.rule, *margins)[0]

        return np.array([*map(compute_cdf, values, index, strict=True)])

    def maximize_likelihood(self, new_rows: NewRows) -> tuple[BaseDensity, Array, Array]:
        rows, fitted = self._gumbel._standardize_rows(new_rows)
        locations = np.array([row.basis @ self._mle[:-2] for row in rows])
        base = transform_density(self._gumbel.density.base, self._estimated_constant)
        return (
            base,
            fitted + self.unit * locations,
            np.full(len(rows), self.unit * np.exp(-self._mle[-2])),
        )

    @property
    @override
    def _estimated_constant(self) -> float:
        return float(self._mle[-1])

    @cached_property
    def _natural_parameters(self) -> list[Array]:
        return [
            self._gumbel._convert_parameters(each[:-1])
            for each in (self.rule.parameters, self.draws)
        ]

    @cached_property
    def _mle(self) -> Array:
        """By the simplex method, restarted. Below ξ = −1 the likelihood has no maximum."""
        compute_logs, spreads = self.proposal.compute_log_likelihood, self.draws.std(1)
        bounds = max(self.prior.lower, -1), self.prior.upper

        def compute_loss(steps: Array) -> float:
            parameters = best + spreads * steps
            is_allowed = bounds[0] < parameters[-1] < bounds[1]
            return -max(compute_logs(parameters[:, None])[0], -1e300) if is_allowed else 1e300

        with np.errstate(all="ignore"):
            best = self.draws[
                :, np.argmax(np.where(self.draws[-1] > -1, compute_logs(self.draws), -np.inf))
            ]
            for scale in (0.5, 0.05, 0.005):
                simplex = scale * np.eye(len(best) + 1, len(best), -1)
                options = {
                    "xatol": 1e-7,
                    "fatol": 1e-11,
                    "adaptive": True,
                    "initial_simplex": simplex,
                }
                best = (
                    best
                    + spreads
                    * minimize(compute_loss, simplex[0], method="Nelder-Mead", options=options).x
                )
        return best

    def _tabulate_cdf(self) -> tuple[Array, Array]:
        masses, edges = np.histogram(self.rule.parameters[-1], 2048, weights=self.rule.weights[0])
        return edges, np.append(0, np.cumsum(masses)) / masses.sum()


def _compute_margin(
    event: Event, base: BaseDensity, z: Array, log_rate: Array, shapes: Array
) -> Array:
    if not isinstance(event, MeanEvent):
        return event.compute_margin(base, z, log_rate)
    if event.growth.any():
        raise MinimaxError("With an unknown shape, bound_mean needs an untransformed response.")
    means = np.where(shapes < 1, (gamma(1 - shapes) - 1) / shapes, np.inf)
    return (z - means) * (1 if event.is_below else -1)
