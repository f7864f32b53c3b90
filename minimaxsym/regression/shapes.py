"""A regression whose errors have an unknown shape: the mixture of the fits at its values."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, override

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.box_cox import has_box_cox_form, transform_density
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.posterior.line.family import LogGammaKernel
from minimaxsym.posterior.population import MixturePopulation, Population
from minimaxsym.posterior.shapes.posterior import ShapeNodes, ShapePosterior
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.predictive.shapes.conditional import ConditionalFits, compute_log_marginals
from minimaxsym.predictive.shapes.fit import check_ends, maximize_profile
from minimaxsym.predictive.shapes.form import read_priors
from minimaxsym.predictive.shapes.predictive import ShapeMixture
from minimaxsym.predictive.shapes.report import IntegratedConstant
from minimaxsym.regression.covariance import NewRows
from minimaxsym.regression.errors.model import IntegratedModel
from minimaxsym.regression.errors.spline import SplinePredictive
from minimaxsym.regression.predictive import FittedModel
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.shape_lattice import ShapeLatticeModel
from minimaxsym.regression.shape_model import ShapedErrorModel

type FittedErrors = tuple[FittedModel, NumericTransform, str, Family]
# Takes every constant's value, a tolerance, and the density of the errors if it is at hand.
type FitErrors = Callable[[Mapping[str, object], float, BaseDensity | None], FittedErrors]

_LATTICE_TOLERANCE, _ROUGH_TOLERANCE, _SHAPE_TOLERANCE = 2e-4, 3e-2, 3e-4
_MAX_RELATIVE_ERROR = 0.05  # of a tail, as the lattices state it
_NODE_COUNT = 10


class RowFits(ConditionalFits):
    """A mixture needs only absolute accuracy of each component, which its own lattice has."""

    population_tolerance = 1e-3

    @override
    def estimate_tails(self, nodes: ShapeNodes, y: Array, upper: bool) -> Array:
        return np.log(
            np.tensordot(np.exp(nodes.log_weights), self._sum_lattices(nodes, y, upper), 1)[:2]
        )

    @override
    def compute_logs(self, nodes: ShapeNodes, y: Array, upper: bool | None) -> Array:
        """Only a far point, whose tail the lattices do not resolve, gets integrals of its own."""
        is_upper = (
            bool(np.all(y > self.estimate_location_scale(nodes)[0])) if upper is None else upper
        )
        results = self._sum_lattices(nodes, y, is_upper)
        tails, _, errors = np.tensordot(np.exp(nodes.log_weights), results, 1)
        if np.any(
            errors > _MAX_RELATIVE_ERROR * np.minimum(tails, 1 - tails if upper is None else 1)
        ):
            return super().compute_logs(nodes, y, upper)
        return np.log(results[:, int(upper is None)])

    def _sum_lattices(self, nodes: ShapeNodes, y: Array, upper: bool) -> Array:
        """As (node, 3, ...): the tails, the densities and the tails' errors."""

        def sum_lattice(rows: Any) -> Array:
            x = ((y - rows._fitted) / rows._unit).reshape(-1, len(rows._rows))
            estimate = partial(rows._posterior.estimate_tails, rows._integrator.rule, upper=upper)
            results = np.stack([*map(estimate, rows._rows, x.T, strict=True)], -1)
            results[1] /= rows._unit
            return results.clip(0).reshape(3, *np.shape(y))

        return self.map_fits(nodes, sum_lattice)


class ShapeRows(ShapeMixture):
    @cached_property
    def interpolant(self) -> SplinePredictive:
        """The same distributions, for the thousands of evaluations that an expectation takes."""
        return SplinePredictive(self, self._compute_logits)

    def _compute_logits(self, index: int, y: Array) -> Array:
        nodes = self._posterior.nodes
        logits = self._fits.map_fits(nodes, methodcaller("_compute_logits", index, y))
        below, above = (nodes.log_weights[:, None] - np.logaddexp(0, s * logits) for s in (-1, 1))
        return np.logaddexp.reduce(below) - np.logaddexp.reduce(above)


class ShapeMixtureModel(ShapedErrorModel):
    """`fit` gives the model at one value of the constant, to a tolerance."""

    def __init__(self, prior: ShapePrior, fit: Callable[[float, float], IntegratedModel]) -> None:
        self._fit, self._models, self._prior = fit, dict[float, IntegratedModel](), prior
        self._max_log_density = -np.inf  # of the constant's posterior, among the values so far
        with np.errstate(all="ignore"):
            self.posterior = ShapePosterior(
                prior,
                self._compute_log_marginals,
                self._estimate_log_marginals,
                _SHAPE_TOLERANCE,
                _NODE_COUNT,
            )
        self.least_squares = self.get_model(self.posterior.mode).least_squares
        constant = IntegratedConstant(prior, self.posterior.tabulate_cdf)
        self.integrated_constants = {prior.name: constant}

    @property
    def error(self) -> float:
        """The lattices' errors enter the components and their weights."""
        return _SHAPE_TOLERANCE + 3 * _LATTICE_TOLERANCE

    def get_model(self, value: float) -> IntegratedModel:
        """The less probable the value, the larger the error that its lattices may have."""
        if value not in self._models:
            model = self._fit(float(value), _ROUGH_TOLERANCE)
            share = np.exp(self._estimate_log_density(model, value) - self._max_log_density)
            if (tolerance := _LATTICE_TOLERANCE / share**0.5) < _ROUGH_TOLERANCE:
                model = self._fit(float(value), float(tolerance))
            self._models[value] = model
        return self._models[value]

    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> ShapeRows:
        fits = RowFits(partial(self._call_model, methodcaller("predict_rows", new_rows, shape)))
        name = f"predictive with {self.posterior.prior.name} integrated"
        rows = ShapeRows(self.posterior, fits, name, int(self.least_squares.size), shape)
        rows.error = self.error
        return rows

    def append_rows(self, new_rows: NewRows, responses: Responses) -> ShapeMixtureModel:
        return ShapeMixtureModel(self._prior, partial(_append_rows, self._fit, new_rows, responses))

    def compute_log_marginal(self) -> float:
        return self.posterior.log_total

    def sample_parameters(self) -> Array:
        return self.get_model(self.posterior.mode).sample_parameters()

    def compute_parameter_cdfs(self, values: Array, index: Array) -> Array:
        models, weights = self._components
        return weights @ [model.compute_parameter_cdfs(values, index) for model in models]

    def build_joint_population(self, new_rows: NewRows) -> Population:
        models, weights = self._components
        populations = [model.build_joint_population(new_rows) for model in models]
        return MixturePopulation(populations, weights[:, None])

    def maximize_likelihood(self, new_rows: NewRows) -> tuple[BaseDensity, Array, Array]:
        return self.get_model(self._estimated_constant).maximize_likelihood(new_rows)

    @cached_property
    def _components(self) -> tuple[list[IntegratedModel], Array]:
        """Those whose weight matters at the lattices' accuracy."""
        values, log_weights, _ = self.posterior.nodes
        has_weight = log_weights > np.log(_LATTICE_TOLERANCE / len(values))
        weights = np.exp(log_weights[has_weight])
        return [*map(self.get_model, values[has_weight])], weights / weights.sum()

    @cached_property
    def _estimated_constant(self) -> float:
        return maximize_profile(self.posterior, self._compute_profile, 1e-4)[0]

    def _compute_profile(self, value: float) -> float:
        fit = self.least_squares
        rows = NewRows(fit.design.x, fit.covariance)
        base, locations, scales = self.get_model(value).maximize_likelihood(rows)
        z, widths = (fit.responses.y - locations) / scales, fit.responses.get_widths() / scales
        low, high = np.sort([z, z + widths], axis=0)
        masses = base.compute_log_mass((low, 0 * z), (high, 0 * z), np.abs(widths))
        logs = np.where(widths == 0, base.logpdf(z) - np.log(scales), masses)
        counts = fit.responses.get_counts()
        return float(logs[counts > 0] @ counts[counts > 0])

    def _call_model[T](self, method: Callable[[IntegratedModel], T], value: float) -> T:
        return method(self.get_model(value))

    def _estimate_log_density(self, model: IntegratedModel, value: float) -> float:
        """Up to a constant, and per unit of the prior's coordinate."""
        prior, point = self._prior, np.array([value])
        log_prior = (
            prior.log_density(point)
            if prior.atoms
            else prior.logpdf(prior.compute_coordinates(point))
        )
        log_density = model.posterior.coarse_rule.log_total + log_prior[0]
        self._max_log_density = max(self._max_log_density, log_density)
        return log_density

    def _estimate_log_marginal(self, value: float) -> float:
        model = self._fit(float(value), _ROUGH_TOLERANCE)
        self._estimate_log_density(model, value)
        return model.posterior.coarse_rule.log_total

    def _estimate_log_marginals(self, values: Array) -> Array:
        return compute_log_marginals(self._estimate_log_marginal, values)

    def _compute_log_marginals(self, values: Array) -> Array:
        return compute_log_marginals(lambda v: self.get_model(v).compute_log_marginal(), values)


def fit_unknown_shape(
    family: Family, constants: Mapping[str, object], observations: Observations, fit: FitErrors
) -> FittedErrors:
    """As `fit_error_family`, when one of the family's constants has a prior."""
    prior, *others = read_priors(family, constants)
    if others or family.transform.formula.has(prior.constant):
        names = " and ".join(each.name for each in (prior, *others))
        raise MinimaxError(
            f"A regression integrates one constant of the errors' density, and none of their "
            f"transform. Give a value in place of the prior of {names}."
        )
    inner = None
    if family.group.has_location and has_box_cox_form(family, prior.constant):
        values = family.bind_constants({**constants, prior.name: 0})
        inner = build_base_density(family.substitute_constants(values))
    fit_model = partial(_fit_model, fit, constants, prior.name, inner)
    if not prior.atoms and len(np.unique(observations.values)) < observations.size:
        check_ends(prior, lambda value: fit_model(value, _ROUGH_TOLERANCE), observations.size)
    # A Box–Cox family at 0, or any family at its prior's median, shows the model's structure.
    known = {**constants, prior.name: 0.0 if inner else prior.quartiles[1]}
    first, transform, name, additive = fit(known, _LATTICE_TOLERANCE, None)
    model: ShapedErrorModel
    if inner and not prior.atoms and isinstance(first, IntegratedModel) and _is_plain_gumbel(first):
        model = ShapeLatticeModel(prior, first)
    else:
        model = ShapeMixtureModel(prior, fit_model)
    shaped = {label for label, formula in family.usual_parameters if formula.has(prior.constant)}
    usual = tuple(pair for pair in additive.usual_parameters if pair[0] not in shaped)
    return model, transform, name, replace(additive, usual_parameters=usual)


def _fit_model(
    fit: FitErrors,
    constants: Mapping[str, object],
    name: str,
    inner: BaseDensity | None,
    value: float,
    tolerance: float,
) -> IntegratedModel:
    base = transform_density(inner, value) if inner and inner.log_concave else None
    model = fit({**constants, name: value}, tolerance, base)[0]
    if isinstance(model, IntegratedModel):
        return model
    # The errors are normal at this value alone, and the mixture needs the same kind of model.
    return _fit_model(fit, constants, name, inner, value + 1e-9 * max(abs(value), 1), tolerance)


def _append_rows(
    fit: Callable[[float, float], IntegratedModel],
    new_rows: NewRows,
    responses: Responses,
    value: float,
    tolerance: float,
) -> IntegratedModel:
    model = fit(value, _ROUGH_TOLERANCE)
    least_squares = model.least_squares.append_rows(new_rows, responses)
    return IntegratedModel(least_squares, model.density, model.known_sigma, tolerance)


def _is_plain_gumbel(model: IntegratedModel) -> bool:
    """With an intercept, equal weights, an unknown scale, and exact values enough to fit them."""
    likelihood, is_gumbel = (
        model.posterior.likelihood,
        model.density.kernel == LogGammaKernel(1, -1, 0),
    )
    is_plain = likelihood.has_intercept and model.least_squares.covariance.is_identity
    return (
        is_gumbel
        and is_plain
        and likelihood.has_scale
        and likelihood.size > likelihood.coefficient_count
    )
