"""The predictive of the next value of a correlated series."""

from functools import cached_property
from typing import NoReturn, Self, override

import numpy as np
import sympy as sp
lazy from scipy.special import ndtri, stdtrit

from minimaxsym.codegen.compiler import CompiledFunction
from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import ShiftedTransform
from minimaxsym.predictive.correlated.model import CorrelatedModel, SeriesState
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.form import DegenerateError
from minimaxsym.predictive.limits import LimitSpecification
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.student import StudentT
from minimaxsym.predictive.transformed import TransformedPredictive
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.exact import substitute_sample
from minimaxsym.symbolic.haar import has_exact_coverage
from minimaxsym.symbols import m
lazy from minimaxsym.posterior.line.normal import NormalPopulation
lazy from minimaxsym.posterior.population import Population, TransformedPopulation
lazy from minimaxsym.posterior.regression.normal import NormalMixturePopulation
lazy from minimaxsym.predictive.bounds import BoundSearch, Estimand
lazy from minimaxsym.predictive.export.series import export_series_fit
lazy from minimaxsym.predictive.parameters import (
    ParameterEstimate,
    ParameterFrame,
    estimate_usual_parameters,
)

MAX_EXACT_SIZE = 200


class CorrelatedPredictive(TransformedPredictive):
    """A Student-t or normal of transform(y). Its size does not grow with the data."""

    def __init__(
        self,
        model: CorrelatedModel,
        state: SeriesState,
        log_jacobian: Array,
        sample: list[object] | None = None,
    ) -> None:
        """`sample` holds a short series as it was given, for `expr`."""
        self._model, self._state, self._sample = model, state, sample
        self.m, self._log_jacobian = int(state.size[0]), log_jacobian
        model.check_size(self.m + 1)
        if not np.isfinite(state.root_rss + state.center).all():
            raise MinimaxError("the data are too far apart for floating point; rescale them")
        if model.marginal.family.group.has_scale and not state.root_rss.all():
            raise DegenerateError(model.degenerate_message)
        with np.errstate(all="ignore"):
            super().__init__(_drop_time(model.predict_next(state)), model.transform)

    @classmethod
    def from_observations(cls, model: CorrelatedModel, observations: Observations) -> Self:
        if observations.size < model.marginal.min_observations:
            raise build_sample_size_error(observations.size, model.marginal.min_observations)
        with np.errstate(all="ignore"):
            x, log_jacobian = transform_series(model, observations)
            state = model.append_values(model.start_series(x[..., :1]), x[..., 1:])
        return cls(model, state, log_jacobian, _extend_sample([], observations))

    @cached_property
    def exact_coverage(self) -> bool:  # type: ignore[override]
        return has_exact_coverage(self._model.marginal.family)

    @property
    def log_marginal(self) -> FloatOrArray:
        return self._evaluate_log(self._model.formulas.log_value)

    @property
    def max_log_likelihood(self) -> FloatOrArray:
        return self._evaluate_log(self._model.formulas.max_log_likelihood)

    def _evaluate_log(self, formula: CompiledFunction) -> FloatOrArray:
        with np.errstate(all="ignore"):
            return (
                self._model.evaluate_formula(formula, self._state)[..., 0] + self._log_jacobian
            )[()]

    @cached_property
    def expr(self) -> sp.Expr:
        if self.shape or self._sample is None:
            raise MinimaxError(f"expr is for one series of at most {MAX_EXACT_SIZE} values")
        marginal, sample = self._model.marginal, [sp.Rational(to_fraction(v)) for v in self._sample]
        values = {**self._model.constants, m: sp.Integer(self.m)}
        return substitute_sample(marginal.density, marginal.definitions, sample, values)

    @cached_property
    def plug_in(self) -> Predictive:
        """The next value given the past ones, at the maximum-likelihood parameters."""
        return CombinationPredictive(self, *self._model.compute_transition(self.m)).plug_in

    @property
    def _student(self) -> StudentT:
        assert isinstance(self._transformed, StudentT)
        return self._transformed

    @override
    def _predict_ahead(self, steps: Array) -> Predictive:
        self._model.check_size(self.m + steps.max())
        if not steps.ndim and (steps == 1 or self._model.structure.is_exchangeable):
            return self
        return CombinationPredictive(
            self, *self._model.compute_transition(self.m, steps[..., None])
        )

    @override
    def _joint_logpdf(self, block: Array) -> FloatOrArray:
        transform, shape = self._transform, np.broadcast_shapes(block.shape[:-1], self.shape)
        is_possible = transform.contains_values(block).all(-1)
        x = np.where(is_possible[..., None], transform.forward(block), 0)
        prefixes = self._model.scan_values(self._state, np.broadcast_to(x, (*shape, x.shape[-1])))
        logs = self._model.predict_next(prefixes.select_times(slice(-1)))._logpdf(x)
        return np.where(is_possible, (logs + transform.log_jacobian(block)).sum(-1), -np.inf)

    @override
    def _sample_paths(self, uniforms: Array) -> Array:
        model, state, df = self._model, self._state, self._student.df
        model.check_size(self.m + uniforms.shape[-1])
        # Each value adds one degree of freedom.
        paths = (
            ndtri(uniforms)
            if df == np.inf
            else stdtrit(df + np.arange(uniforms.shape[-1]), uniforms)
        )
        with np.errstate(all="ignore"):
            for step in range(paths.shape[-1]):
                student, value = model.predict_next(state), paths[..., step, None]
                value[:] = student.centre + student.scale * value
                state = model.scan_values(state, value).select_times(slice(1, None))
            return self._transform.invert_values(paths)

    @override
    def _compute_limit(self, specification: LimitSpecification) -> FloatOrArray:
        """Equicorrelated values are independent given σ and a component that they all share."""
        model, state = self._model, self._state
        if specification.n == specification.occasions == 1:
            return super()._compute_limit(specification)
        if model.rho.any() and not (model.structure.is_exchangeable and model.rho.min() >= 0):
            raise MinimaxError(
                f"{model.structure.title} errors with rho={model.rho.flat[0]:g} stay dependent "
                "given the parameters, so a limit on several future values has no binomial form; "
                "use n=1 with predict_ahead, or count over the paths of rvs(size, n=n)"
            )
        transition = model.compute_transition(state.size)
        fraction = 1 - (1 - model.rho) / model.compute_spread(state, *transition)
        conditional = NormalPopulationPredictive(self, self._student, fraction[..., 0])
        return conditional._compute_limit(specification)

    @override
    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        return self._stationary._compute_bound(estimand, level, is_upper)

    @override
    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        model, state, stationary = self._model, self._state, self._stationary
        family = model.marginal.family.substitute_constants(model.constants)
        location = (state.origin + state.center)[..., 0]
        scale = state.root_rss[..., 0] / np.sqrt(self.m) if family.group.has_scale else 1
        scale = np.broadcast_to(scale, self.shape)
        search = BoundSearch(stationary, stationary._population, self.m, level, True)
        return estimate_usual_parameters(family, ParameterFrame(*[location, scale] * 2), search)

    @cached_property
    def _stationary(self) -> NormalPopulationPredictive:
        """The predictive of a value of the population that is independent of the series."""
        if self._model.get_subexpression("df") < np.inf:
            raise MinimaxError(
                "jointly t errors share one random scale, which confidence bounds do not "
                'model; for the process that produced this series, derive "normal" instead'
            )
        student = self._model.predict_combination(self._state, np.zeros(1), np.ones(1))
        fraction = 1 / (1 + self._state.information[..., 0])
        return NormalPopulationPredictive(self, _drop_time(student), fraction)

    @property
    def _population(self) -> Population:
        raise MinimaxError(
            "this method takes future values as independent given the parameters, which with "
            "correlation= they are not"
        )

    @property
    def _has_equivariant_mean(self) -> bool:
        return self._transform.is_identity

    @override
    def _predict_mean(self, n: int) -> Predictive:
        self._model.check_size(self.m + n)
        return CombinationPredictive(self, *self._model.compute_mean_transition(self.m, n))

    @override
    def _update(self, observations: Observations) -> CorrelatedPredictive:
        with np.errstate(all="ignore"):
            x, log_jacobian = transform_series(self._model, observations)
            state = self._model.append_values(self._state, x)
        sample = _extend_sample(self._sample, observations)
        return CorrelatedPredictive(self._model, state, self._log_jacobian + log_jacobian, sample)

    def _export_source(self, language: str, name: str) -> str:
        model = self._model
        return export_series_fit(
            model.marginal, model.constants, self._state._asdict(), language, name
        )

    @override
    def _merge(self, other: Self) -> Predictive:
        raise MinimaxError(
            "merge joins independent samples, but with correlation= a fit is of one series; give "
            "update the values that follow"
        )


class SingleValuePredictive(TransformedPredictive):
    """The distribution of one quantity, which says nothing of the values after it."""

    def __init__(self, fit: CorrelatedPredictive, student: StudentT, exact_coverage: bool) -> None:
        super().__init__(student, fit._transform)
        self.m, self.exact_coverage = fit.m, exact_coverage

    def _refuse_other_values(self, *arguments: object, **options: object) -> NoReturn:
        raise MinimaxError(
            "this is the distribution of one quantity of a correlated series; for later values, "
            "blocks and updates, use the fit itself"
        )

    _predict_ahead = _predict_mean = _update = _refuse_other_values


class CombinationPredictive(SingleValuePredictive):
    """That of μ + σ Z, where Z has this slope and variance given the past errors."""

    def __init__(self, fit: CorrelatedPredictive, slope: Array, variance: Array) -> None:
        self._fit, self._arguments = fit, (fit._state, slope, variance)
        student = fit._model.predict_combination(*self._arguments)
        super().__init__(fit, _drop_time(student), fit.exact_coverage)

    @cached_property
    def plug_in(self) -> Predictive:
        student = self._fit._model.estimate_combination(*self._arguments)
        return SingleValuePredictive(self._fit, _drop_time(student), exact_coverage=False)


class NormalPopulationPredictive(SingleValuePredictive):
    """A value of a normal population, with `fraction` of its squared scale due to the mean."""

    def __init__(self, fit: CorrelatedPredictive, student: StudentT, fraction: Array) -> None:
        super().__init__(fit, student, fit.exact_coverage)
        self._parameters = student.centre, student.scale, student.df, fraction

    @property
    def _population(self) -> Population:
        transform = ShiftedTransform(self._transform, np.zeros(np.prod(self.shape, dtype=int)))
        centre, scale, df, fraction = self._parameters
        if not np.all(fraction > 0):
            return TransformedPopulation(NormalPopulation(*self._parameters), transform)
        fields = 1.0, df, centre, scale * np.sqrt(1 - fraction), fraction / (1 - fraction)
        columns = np.reshape(np.broadcast_arrays(*fields), (5, -1, 1))
        weight, df, centre, sigma, leverage = columns
        population = NormalMixturePopulation(weight, df, centre, sigma, leverage, 1e-10)
        return TransformedPopulation(population, transform)


def transform_series(model: CorrelatedModel, observations: Observations) -> tuple[Array, Array]:
    """The values on the scale where the group acts, and each series' log Jacobian."""
    if observations.is_censored:
        raise MinimaxError(
            "with correlation=, censored values have no closed form; give exact ones"
        )
    if observations.counts is not None:
        raise MinimaxError("with correlation=, list each value in its order, without counts=")
    if not observations.values.size:
        raise MinimaxError(f"there are no samples to fit: their shape is {observations.shape}")
    x = model.transform.transform_data(observations.values)
    return x, model.transform.log_jacobian(observations.values).sum(-1)


def _extend_sample(sample: list[object] | None, observations: Observations) -> list[object] | None:
    if sample is None or observations.shape or len(sample) + observations.size > MAX_EXACT_SIZE:
        return None
    return sample + observations.exact_values.tolist()


def _drop_time(student: StudentT) -> StudentT:
    """The distributions after one prefix, which share their degrees of freedom."""
    return StudentT(np.ravel(student.df)[0], student.centre[..., 0], student.scale[..., 0])
