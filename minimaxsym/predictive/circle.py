"""Predictives on a circle. Values count modulo the period; the cdf runs over one period."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_expression
from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.numerics.quadrature import ConvergenceError, build_intervals, integrate_rows
from minimaxsym.posterior.circle import CircleModel, WrappedDensity
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.posterior.line.factors import ValueCounts
from minimaxsym.posterior.model import Functional
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import Posterior, PosteriorComponent
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.form import Constants, NumericForm, compute_sequential_code_lengths
from minimaxsym.predictive.limits import LimitSpecification, compute_limit
from minimaxsym.predictive.plug_in import PlugInDistribution
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.exact import MAX_TERMS, substitute_sample
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m, y, z
lazy from minimaxsym.predictive.export.fitted import export_observations

_SEGMENT_COUNT = 16  # into which a period is cut, besides at its breakpoints
_NO_OBSERVATIONS = Observations(np.zeros(0))


class CircleForm(NumericForm):
    def __init__(self, marginal: MarginalLikelihood) -> None:
        self.marginal = marginal

    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        values = self.marginal.family.bind_constants(constants)
        return CirclePredictive(_bind_family(self.marginal, *values.items()), observations)

    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        fit = partial(self.fit, constants=constants, axis=axis)
        return compute_sequential_code_lengths(fit, read_observations(data).values, 1)


class CircleFamily:
    """A family on the circle whose constants have values, as numbers."""

    def __init__(self, marginal: MarginalLikelihood, constants: ConstantValues) -> None:
        self.marginal, self.constants = marginal, constants
        self.family = marginal.family.substitute_constants(constants)
        self.start, self.period = float(self.family.lower), float(self.family.group.period or 0)

    def __reduce__(self) -> tuple[object, ...]:
        return _bind_family, (self.marginal, *self.constants.items())

    @cached_property
    def density(self) -> WrappedDensity:
        return WrappedDensity(build_base_density(self.family), self.period)

    def build_model(self, observations: Observations) -> CircleModel:
        """A value that is censored on one side reaches to that end of the period."""
        exact, arcs = (
            observations.select_values(observations.censored == c) for c in (False, True)
        )
        (low, high), end = (arcs.lower_bounds, arcs.upper_bounds), self.start + self.period
        one_sided = arcs.values[~arcs.interval_censored]
        if len(outside := one_sided[(one_sided < self.start) | (one_sided > end)]):
            raise MinimaxError(
                f"on the circle, a one-sided limit must lie between {self.start:g} and {end:g}, "
                f"not at {outside[0]:g}; give other arcs with upper_bounds="
            )
        low, high = (
            np.where(arcs.left_censored, self.start, low),
            np.where(arcs.right_censored, end, high),
        )
        bounds = np.array([low, np.minimum(high, low + self.period), arcs.weights])
        data = ValueCounts.from_values(exact.values, exact.weights)
        return CircleModel(self.density, data, bounds, *self._rotation_prior)

    def build_closed_logpdf(self, observations: Observations) -> Callable[[Array], Array]:
        log_density, terms = self._closed_form
        totals = [observations.weights @ term(observations.values) for term in terms]
        return lambda points: log_density(points, float(observations.size), *totals)

    @cached_property
    def _closed_form(self) -> tuple[Callable[..., Array], list[Callable[[Array], Array]]]:
        """The log density in y, m and the statistics, and the term that each statistic sums."""
        density = self.marginal.density.xreplace(self.constants)
        symbols = [*self.marginal.definitions]
        terms = ((self.marginal.update[s] - s).xreplace(self.constants) for s in symbols)
        log_density = compile_expression(density, [y, m, *symbols], "log_abs")
        return log_density, [compile_expression(term, [y]) for term in terms]

    @cached_property
    def _rotation_prior(self) -> tuple[Callable[[Array], Array] | None, float]:
        """The log prior of the rotation, or None if it is uniform, and where its period starts."""
        group, prior = self.family.group, self.marginal.prior.xreplace(self.constants)
        (parameter,), rotation = group.parameters, group.action - z
        if not prior.has(parameter):
            return None, 0.0
        assert group.user_action
        inverse = (y - rotation.xreplace({parameter: sp.S.Zero})) / rotation.diff(parameter)
        start = min(
            float(rotation.xreplace({parameter: end})) for end in group.user_action.ranges[0]
        )
        return compile_expression(prior.xreplace({parameter: inverse}), [y], "log_abs"), start


class CircleDistribution(Predictive):
    """A distribution whose tails are integrals of its `_logpdf`."""

    _family: CircleFamily
    _has_costly_tails = True

    def logpdf(self, y: RealValues) -> FloatOrArray:
        points = self._read_points(y)
        logs, finite = np.full(points.shape, np.nan), np.isfinite(points)
        with np.errstate(all="ignore"):
            logs[finite] = self._logpdf(points[finite])
        return logs[()]

    def _get_support(self) -> tuple[float, float]:
        return self._family.start, self._family.start + self._family.period

    def _estimate_location_scale(self) -> tuple[float, float]:
        return self._family.start + self._family.period / 2, self._family.period / 4

    def _wrap_points(self, points: Array) -> list[float]:
        start = self._family.start
        return (start + np.unique(np.mod(points - start, self._family.period))).tolist()

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        edges, log_tails = self._segments[0], self._segments[1 + upper]

        def compute_directly(points: Array) -> Array:
            edge = np.searchsorted(edges[1:-1], points.ravel()) + upper
            log_masses = self._compute_log_masses(*np.sort([edges[edge], points.ravel()], axis=0))
            return np.logaddexp(log_tails[edge], log_masses).reshape(points.shape)

        return interpolate_function(compute_directly, y, 600)

    @cached_property
    def _segments(self) -> tuple[Array, Array, Array]:
        """Edges that cut the period, and the log mass below and above each."""
        edges = np.linspace(*self._get_support(), _SEGMENT_COUNT + 1)
        edges = np.union1d(edges, self._get_breakpoints())
        log_masses = self._compute_log_masses(edges[:-1], edges[1:])
        below, above = (np.logaddexp.accumulate([-np.inf, *log_masses[::s]]) for s in (1, -1))
        if not abs(below[-1]) < 1e-9:
            raise ConvergenceError(f"the density integrates to {np.exp(below[-1])} on the circle")
        return edges, below, above[::-1]

    def _compute_log_masses(self, low: Array, high: Array) -> Array:
        """The log mass of each interval."""
        logs, nonempty = np.full(len(low), -np.inf), low < high
        if count := int(nonempty.sum()):
            ends = np.column_stack([low, high])[nonempty].ravel()
            row, width = np.repeat(np.arange(count), 2), np.full(2 * count, self._family.period)
            intervals = build_intervals(row, ends, width, np.zeros(2 * count, bool), bounded=True)

            def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
                points = ends[intervals.breakpoint[interval], None] + offsets
                return self._logpdf(points.ravel()).reshape(points.shape)

            panels = integrate_rows(log_integrand, intervals, count, analytic=False)
            logs[nonempty] = panels.log_totals
        return logs


class CirclePlugIn(PlugInDistribution, CircleDistribution):
    """The base density at the maximum-likelihood rotation, `location`."""

    scale = 1.0

    def __init__(self, family: CircleFamily, location: float, m: int) -> None:
        self._family, self.location, self.m = family, location, m

    def _logpdf(self, y: Array) -> Array:
        return self._family.density.logpdf(y - self.location, np.array(0.0))

    def _get_breakpoints(self) -> list[float]:
        return self._wrap_points(self.location + self._family.density.base.critical_points)


class CirclePredictive(CircleDistribution):
    """Its coverage is not exact: the point where the cdf starts does not rotate with the data."""

    name = "predictive on the circle"

    def __init__(
        self, family: CircleFamily, added: Observations, earlier: Observations = _NO_OBSERVATIONS
    ) -> None:
        if added.shape:
            raise MinimaxError("axis= is for a family on the line, not on the circle")
        self._family, self._observations = family, earlier.concatenate(added)
        self.m = self._observations.size
        if not self.m:
            raise build_sample_size_error(0, 1)
        self._is_closed = family.marginal.form == "closed" and not self._observations.is_censored
        if self._is_closed:
            self._log_density = family.build_closed_logpdf(self._observations)
        else:
            self._log_density = self._posterior.logpdf

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._family, self._observations)

    @cached_property
    def expr(self) -> sp.Expr:
        self._require_exact_values("expr")
        if self.m > MAX_TERMS["integral"]:
            raise MinimaxError(f"expr is limited to {MAX_TERMS['integral']} values, not {self.m}")
        sample = [sp.Rational(to_fraction(value)) for value in self._observations.repeat_values()]
        marginal, values = self._family.marginal, {**self._family.constants, m: sp.Integer(self.m)}
        return substitute_sample(marginal.density, marginal.statistics, sample, values)

    @property
    def log_marginal(self) -> np.float64:
        return np.float64(self._posterior.log_total)

    @cached_property
    def plug_in(self) -> CirclePlugIn:
        (component,) = self._posterior.components
        with np.errstate(all="ignore"):
            location = component.model.maximize_likelihood(component.rule.nodes)
        return CirclePlugIn(self._family, self._wrap_points(np.array(location))[0], self.m)

    @cached_property
    def _posterior(self) -> Posterior[CircleModel]:
        with np.errstate(all="ignore"):
            return Posterior([PosteriorComponent(self._family.build_model(self._observations))])

    def _export_source(self, language: str, name: str) -> str:
        self._require_exact_values("export")
        family = self._family
        return export_observations(
            family.marginal, family.constants, self._observations, language, name
        )

    def _require_exact_values(self, name: str) -> None:
        if self._observations.is_censored:
            raise MinimaxError(f"on the circle, {name} needs a sample with no censored value")

    def _update(self, observations: Observations) -> Self:
        return type(self)(self._family, observations, self._observations)

    def _merge(self, other: Self) -> Self:
        if other._family.family != self._family.family:
            raise MinimaxError("merge needs a predictive of the same family and constants")
        return self._update(other._observations)

    def _logpdf(self, y: Array) -> Array:
        return self._log_density(y.ravel()).reshape(y.shape) if y.size else y

    def _get_breakpoints(self) -> list[float]:
        """Where a breakpoint of the future value's density meets one of a datum's."""
        if self._is_closed or self._posterior.components[0].model.is_smooth:
            return []
        model = self._posterior.components[0].model
        differences = np.subtract.outer(*2 * [model.future.base.breakpoints])
        values = np.union1d(model.data.select_representatives(), model.arcs[:2])
        return self._wrap_points(np.add.outer(values, differences))

    def _compute_limit(self, specification: LimitSpecification) -> FloatOrArray:
        density, passes = self._family.density, not specification.is_failure_rarer

        def log_function(_: object, nodes: Nodes, points: Array) -> Array:
            logits = density.compute_arc_logit(nodes, points[0], points[1:])
            return np.log(specification.compute_probability(logits, passes))

        def compute_probability(ends: Array, _: Array) -> Array:
            points = np.insert(ends.clip(*self._get_support()), 0, self._family.start, axis=1)
            return np.exp(self._posterior.compute_log_means(Functional(points, log_function)))

        return compute_limit(self, specification, compute_probability)


@lru_cache(maxsize=32)
def _bind_family(
    marginal: MarginalLikelihood, *constants: tuple[sp.Symbol, sp.Expr]
) -> CircleFamily:
    return CircleFamily(marginal, dict(constants))
