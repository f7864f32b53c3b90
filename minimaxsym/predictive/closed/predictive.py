"""The predictive of a closed form: a state of a few floats, evaluated by generated code."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
lazy import sympy as sp
lazy from matplotlib.figure import Figure

from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.predictive.closed import evaluation, exact
from minimaxsym.predictive.closed.model import ClosedModel, State
from minimaxsym.predictive.closed.reduction import reduce_observations
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.moments import has_logarithmic_growth
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.univariate import UnivariatePredictive
lazy from minimaxsym.posterior.population import Population
lazy from minimaxsym.predictive.integral.predictive import fit_statistics, fit_values
lazy from minimaxsym.predictive.parameters import ParameterEstimate

type _Pickled = tuple[ClosedModel, State, exact.ExactSample | None, bool]


class ClosedPredictive(UnivariatePredictive):
    """q* for one sample or many. Its size does not grow with the data.

    `exact_sample` holds the values of a short sample, from which `expr` is written exactly.
    """

    def __init__(
        self,
        model: ClosedModel,
        state: State,
        exact_sample: exact.ExactSample | None = None,
        from_summary: bool = False,
    ) -> None:
        self.model, self._state, self._exact_sample = model, state, exact_sample
        self.m, self._from_summary = int(state[0]), from_summary
        self._core = state[: model.core_size]
        if type(state[-1]) is not float:
            self.shape = state[-1].shape

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        return (
            self.model.bound.generic_name if self.shape else self.model.describe_state(self._core)
        )

    @cached_property
    def statistics(self) -> dict[sp.Expr, sp.Expr]:
        """The value of m and of each statistic.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").fit([1, 2, 3]).statistics[mm.m]
        3
        """
        self._require_one_sample("statistics")
        return exact.compute_statistics(self.model, self._core)

    @cached_property
    def expr(self) -> sp.Expr:
        self._require_one_sample("expr")
        return exact.build_density(self.model, self._exact_sample or self.statistics)

    @property
    def log_marginal(self) -> FloatOrArray:
        if self._from_summary:
            raise MinimaxError("summaries do not determine the marginal; fit the values themselves")
        return evaluation.compute_log_marginal(self.model, self._full_state)

    @cached_property
    def exact_coverage(self) -> bool:  # type: ignore[override]
        return self.model.bound.exact_coverage

    @cached_property
    def plug_in(self) -> Predictive:
        return self._posterior.plug_in

    def logpdf(self, y: RealValues) -> FloatOrArray:
        if isinstance(y, float) and not self.shape and math.isfinite(y):
            return np.float64(evaluation.compute_scalar_logpdf(self.model, self._core, float(y)))
        return evaluation.compute_logpdf(self.model, self._core, self._read_points(y))

    def logcdf(self, y: RealValues) -> FloatOrArray:
        return self._evaluate_many(lambda y: self._compute_log_tail(y, False), self._read_points(y))

    def logsf(self, y: RealValues) -> FloatOrArray:
        return self._evaluate_many(lambda y: self._compute_log_tail(y, True), self._read_points(y))

    def __getstate__(self) -> _Pickled:
        return self.model, self._state, self._exact_sample, self._from_summary

    def __setstate__(self, parts: _Pickled) -> None:
        ClosedPredictive.__init__(self, *parts)

    @cached_property
    def _full_state(self) -> State:
        """A short sample's fit leaves out the carrier, which few calls need."""
        if len(self._state) == self.model.full_size:
            return self._state
        assert self._exact_sample
        observations = Observations(np.array(self._exact_sample.values, float))
        return self._core + reduce_observations(self.model, observations)[self.model.core_size :]

    def _update(self, observations: Observations) -> Predictive:
        if observations.is_censored:
            return self._general_form._update(observations)
        state = reduce_observations(self.model, observations)
        exact_sample = exact.get_exact_sample(observations)
        return self._merge(ClosedPredictive(self.model, state, exact_sample))

    def _merge(self, other: ClosedPredictive) -> Predictive:
        if other.model.family != self.model.family:
            raise MinimaxError("merge needs a predictive of the same family and constants")
        if other.model.reductions != self.model.reductions:
            return self._general_form._merge(other._general_form)
        merged = self.model.merge_states(self._full_state, other._full_state)
        self.model.validate_state(merged)
        exact_sample = exact.concatenate_samples(self._exact_sample, other._exact_sample)
        from_summary = self._from_summary or other._from_summary
        return ClosedPredictive(self.model, merged, exact_sample, from_summary)

    @cached_property
    def _general_form(self) -> Predictive:
        """As an integral: of the values if they were kept, since `expr` needs them."""
        if self._exact_sample is None:
            return self._fit_statistics(np.nan if self._from_summary else self.log_marginal)
        return fit_values(
            self.model.bound,
            read_observations(self._exact_sample.values, self._exact_sample.counts),
        )

    @cached_property
    def _posterior(self) -> Predictive:
        """As an integral whose cost does not depend on the sample size."""
        return self._fit_statistics(np.nan)

    def _fit_statistics(self, log_marginal: Array | float) -> Predictive:
        model, states = self.model, [*np.broadcast(*self._core)]
        reader = model.bound.statistics_reader
        with np.errstate(all="ignore"):
            statistics = [
                reader.standardize_statistics(model.statistic_formulas, s) for s in states
            ]
        summaries = [partial(exact.compute_statistics, model, state) for state in states]
        return fit_statistics(model.bound, statistics, summaries, self.shape, log_marginal)

    def _export_source(self, language: str, name: str) -> str:
        return self.model.export_state(self._core, self._exact_sample, language, name)

    @property
    def _population(self) -> Population:
        return self._posterior._population

    @property
    def _has_equivariant_mean(self) -> bool:
        return self._posterior._has_equivariant_mean

    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        return self._posterior._estimate_parameters(level)

    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        if observations is None and (sample := self._exact_sample):
            observations = read_observations(sample.values, sample.counts)
        figure = self._posterior._plot_probability(observations, level)
        figure.axes[0].title.set_text(self.name[:90])
        return figure

    def _require_one_sample(self, name: str) -> None:
        if self.shape:
            raise MinimaxError(f"{name} is for one sample, not shape {self.shape}; fit it alone")

    def _evaluate_many(self, function: Callable[[Array], Array], points: Array) -> FloatOrArray:
        if self.shape:
            return function(points)
        return interpolate_function(
            function, points, 20_000 if self.model.has_closed_tails else 400
        )

    @property
    def _has_costly_tails(self) -> bool:
        model = self.model
        is_bounded = model.structure.has_location and model.transform.is_identity
        return is_bounded and not model.has_closed_tails

    @cached_property
    def _panel_edges(self) -> list[FloatOrArray]:
        # With a location, the density has one mode, so costly quantiles are not needed to find it.
        return self._get_breakpoints() if self._has_costly_tails else super()._panel_edges

    def _logpdf(self, y: Array) -> Array:
        return self.logpdf(y)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return evaluation.compute_log_tail(self.model, self._core, y, upper)

    def _invert_tail(self, q: object, upper: bool) -> FloatOrArray:
        p = self._read_points(q, "the probabilities")
        if not self.model.has_closed_quantile:
            return self._evaluate_many(partial(super()._invert_tail, upper=upper), p)
        compute = partial(evaluation.compute_quantile, self.model, self._core, upper=upper)
        y = self._evaluate_many(compute, p)
        if p.size and not (p.min() > 0 and p.max() < 1):
            ends = self._get_support()
            y = np.where(p == 0, ends[upper], np.where(p == 1, ends[not upper], y))[()]
        return y

    @cached_property
    def _piece_boundaries(self) -> list[FloatOrArray]:
        return evaluation.compute_piece_boundaries(self.model, self._core)

    def _get_support(self) -> tuple[FloatOrArray, FloatOrArray]:
        return self._piece_boundaries[0], self._piece_boundaries[-1]

    def _get_breakpoints(self) -> list[FloatOrArray]:
        return self._piece_boundaries[1:-1]

    def _estimate_location_scale(self) -> tuple[FloatOrArray, FloatOrArray]:
        return self._core[1], evaluation.estimate_scale(self.model, self._core)

    @cached_property
    def _mean_and_std(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            location, scale = self._estimate_location_scale()
            is_extreme = (np.abs(location) > 1e8 * scale) | (np.abs(np.log10(scale)) > 295)
        # The posterior works in standardized coordinates, where floats resolve the bulk.
        if is_extreme.any() and self.model.transform.is_identity:
            return self._posterior._mean_and_std
        return super()._mean_and_std

    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        # Under a scale group, the tails in x are no lighter than a log-normal's.
        log_abs = partial(evaluation.compute_log_abs_x, self.model)
        if self.model.structure.has_scale and has_logarithmic_growth(log_abs, upper):
            return 0.0
        return super()._get_tail_index(upper)

    def _joint_logpdf(self, block: Array) -> FloatOrArray:
        model = self.model
        if model.contains_range(block.min(), block.max()):
            possible = np.array(True)
        else:
            possible = model.contains_values(block).all(-1)
            block = np.where(possible[..., None], block, np.expand_dims(self._core[1], -1))
        state = reduce_observations(model, Observations(block))
        logs = evaluation.compute_joint_logpdf(model, self._core, state)
        return np.where(possible, logs, -np.inf)

    def _condition_on(self, y: FloatOrArray) -> ClosedPredictive:
        return ClosedPredictive(self.model, self.model.append_value(self._core, y))

    def _sample_paths(self, uniforms: Array) -> Array:
        conditional = self
        for step in range(uniforms.shape[-1]):
            uniforms[..., step] = conditional.ppf(uniforms[..., step])
            conditional = conditional._condition_on(uniforms[..., step])
        return uniforms
