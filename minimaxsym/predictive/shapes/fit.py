"""One sample's fit with a constant integrated out, on the line or for vectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter, methodcaller
from typing import NamedTuple, Self, override

import numpy as np
lazy import sympy as sp
lazy from matplotlib.figure import Figure
lazy from scipy.optimize import minimize_scalar

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.posterior.shapes.posterior import ShapePosterior
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.integral.plug_in import LinePlugIn
from minimaxsym.predictive.integral.predictive import IntegralPredictive
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.shapes.box_cox import BoxCoxFits
from minimaxsym.predictive.shapes.conditional import ConditionalFits
from minimaxsym.predictive.shapes.predictive import ShapeMixture
from minimaxsym.predictive.shapes.report import IntegratedConstant, mix_constants
lazy from minimaxsym.codegen.compiler import compile_expression, compile_transform
lazy from minimaxsym.families.family import ConstantValues, Family
lazy from minimaxsym.predictive.bounds import BoundSearch, Estimand
lazy from minimaxsym.predictive.export.fitted import export_observations
lazy from minimaxsym.predictive.parameters import (
    ParameterEstimate,
    ParameterFrame,
    estimate_usual_parameters,
)
lazy from minimaxsym.predictive.probability_plot import plot_probability
lazy from minimaxsym.predictive.shapes.exact import build_mixture_density
lazy from minimaxsym.symbolic.build import derive_marginal
lazy from minimaxsym.symbols import y

_TABLE_TOLERANCE = 5e-3

type _Family = Family  # an alias, because a named tuple would resolve the lazy import


class ShapeProblem(NamedTuple):
    """What a fit needs to repeat itself with more data."""

    get_family: Callable[[], _Family]
    generic_name: str
    is_independent: bool
    settings: tuple[tuple[str, object], ...]  # each constant's value, or its prior's description
    priors: tuple[ShapePrior, ...]  # the first is the outermost integral
    observations: Observations
    refit: Callable[[Observations], Predictive]

    @property
    def family(self) -> Family:
        return self.get_family()

    @property
    def known_values(self) -> ConstantValues:
        names = {prior.name for prior in self.priors}
        values = self.family.bind_constants(
            dict(self.settings) | {p.name: p.quartiles[1] for p in self.priors}
        )
        return {constant: value for constant, value in values.items() if constant.name not in names}

    @property
    def name(self) -> str:
        ranges = (f"{p.name} integrated over ({p.lower:g}, {p.upper:g})" for p in self.priors)
        return f"{self.generic_name}, {', '.join(ranges)}"


class ShapeFit(Predictive):
    """The members that need the data, whatever their dimension."""

    _problem: ShapeProblem
    _posterior: ShapePosterior
    _fits: ConditionalFits

    @cached_property
    def integrated_constants(self) -> dict[str, IntegratedConstant]:  # type: ignore[override]
        return report_constants(self._posterior, self._fits.get_fit, len(self._problem.priors) > 1)

    @property
    @override
    def log_marginal(self) -> np.float64:
        return np.float64(self._posterior.log_total)

    @cached_property
    def plug_in(self) -> Predictive:
        return self._fits.get_fit(self._estimated_value).plug_in

    @property
    def estimated_constants(self) -> dict[str, float]:
        """The integrated constants of `plug_in`."""
        inner = getattr(self._fits.get_fit(self._estimated_value), "estimated_constants", {})
        return {self._posterior.prior.name: self._mle[0]} | inner

    @property
    def _estimated_value(self) -> float:
        return self._mle[0]

    @property
    def max_log_likelihood(self) -> float:
        return self._mle[1]

    @cached_property
    def _mle(self) -> tuple[float, float]:
        def compute_profile(value: float) -> float:
            if isinstance(self._fits, BoxCoxFits):
                return self._fits.maximize_likelihood(value)
            fit, data = self._fits.get_fit(value), self._problem.observations
            if not self._problem.is_independent:
                return fit.max_log_likelihood  # type: ignore[attr-defined]
            logs = fit.plug_in.logpdf(data.values.T)
            if data.bounds is not None:
                masses = fit.plug_in._compute_interval_log_mass(*data.bounds)
                logs = np.where(data.censored, masses, logs)
            return logs @ data.weights

        return maximize_profile(self._posterior, compute_profile)

    @override
    def _update(self, observations: Observations) -> Predictive:
        return self._problem.refit(self._problem.observations.concatenate(observations))

    @override
    def _merge(self, other: Self) -> Predictive:
        if (
            other._problem.family != self._problem.family
            or other._problem.settings != self._problem.settings
        ):
            raise MinimaxError("merge needs a predictive of the same family, constants and priors")
        if not self._problem.is_independent:
            raise MinimaxError("merge would join two series of dependent values; use update")
        return self._update(other._problem.observations)


class ShapePredictive(ShapeFit, ShapeMixture):
    def __init__(
        self, problem: ShapeProblem, posterior: ShapePosterior, fits: ConditionalFits
    ) -> None:
        super().__init__(posterior, fits, problem.name, problem.observations.size)
        self._problem = problem

    @property
    def family(self) -> Family:
        return self._problem.family

    @override
    def _get_observations(self) -> Observations:
        return self._problem.observations

    @cached_property
    def expr(self) -> sp.Expr:
        problem, (low, high) = self._problem, self.support()
        density = build_mixture_density(
            self.family, problem.known_values, problem.priors, problem.observations
        )
        tests = [test for test, end in ((y > low, low), (y < high, high)) if np.isfinite(end)]
        return sp.Piecewise((density, sp.And(*tests)), (0, True))

    def _export_source(self, language: str, name: str) -> str:
        problem, marginal = self._problem, derive_marginal(self.family)
        return export_observations(
            marginal, problem.known_values, problem.observations, language, name, problem.priors
        )

    @override
    def _joint_logpdf(self, block: Array) -> Array:
        """The change that the values make to the log marginal."""
        if block.ndim > 1:
            return np.array([*map(self._joint_logpdf, block)])
        try:
            return self._update(Observations(block)).log_marginal - self.log_marginal
        except ImproperPosteriorError as error:
            return np.array(error.log_marginal)

    @override
    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        """Parameters that mix an integrated constant with the location or the scale are omitted."""
        family, unknown = self.family, {prior.constant for prior in self._problem.priors}
        pairs = [*family.usual_parameters]
        pairs += [(c.name, c) for c in unknown if c not in dict(pairs).values()]
        known = self._problem.known_values
        formulas = {name: formula.xreplace(known) for name, formula in pairs}
        usual = tuple(pair for pair in formulas.items() if not pair[1].has(*unknown))
        results = self._estimate_group_parameters(replace(family, usual_parameters=usual), level)
        for name, formula in formulas.items():
            if len(symbols := formula.free_symbols) == 1 and symbols <= unknown:
                (constant,) = symbols
                ends = self.integrated_constants[constant.name].posterior.interval(level)
                values = np.array([self.estimated_constants[constant.name], *ends], float)
                estimate, *bounds = compile_expression(formula, [constant])(values)
                results[name] = ParameterEstimate(estimate, *sorted(bounds))
        return {name: results[name] for name in formulas if name in results}

    def _estimate_group_parameters(
        self, family: Family, level: float
    ) -> dict[str, ParameterEstimate]:
        if family.transition is not None:
            return {}
        population = self._stationary._population
        if (
            not self._fits.is_vectorized
        ):  # four searches over costly fits, for a table of few digits
            population = population._replace(tolerance=_TABLE_TOLERANCE)
        search = BoundSearch(self._stationary, population, self.m, level, True)
        if isinstance(plug_in := self.plug_in, LinePlugIn):
            frame = ParameterFrame(*[np.asarray(plug_in.location), np.abs(plug_in.scale)] * 2)
            return estimate_usual_parameters(family, frame, search)
        best = self._fits.get_fit(self._estimated_value)
        transform = compile_transform(family.transform)
        low, location, high = transform.forward(best.ppf([0.25, 0.5, 0.75]))
        frame = ParameterFrame(*[np.asarray(location), np.abs(high - low)] * 2)
        estimates = best._estimate_parameters(level)
        return {
            name: row._replace(estimate=estimates[name].estimate)
            for name, row in estimate_usual_parameters(family, frame, search).items()
        }

    @cached_property
    def _stationary(self) -> ShapeMixture:
        """The predictive of a value of the population, without regard to the latest ones."""
        if self._problem.is_independent or not self.family.correlation:
            return self
        return self.derive_mixture(attrgetter("_stationary"), self._fits.population_tolerance)

    @override
    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        return ShapeMixture._compute_bound(self._stationary, estimand, level, is_upper)

    @override
    def _predict_mean(self, n: int) -> Predictive:
        if self._problem.is_independent:
            return super()._predict_mean(n)
        return self.derive_mixture(methodcaller("_predict_mean", n))

    @override
    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        """On the axes of the family at the most probable node."""
        leader = self._fits.get_fit(self._posterior.mode)._general_form
        if not isinstance(leader, IntegralPredictive):
            return super()._plot_probability(observations, level)
        family, data = leader._fit.family, observations or self._problem.observations
        return plot_probability(self, data, family.base, family.transform, level)


def report_constants(
    posterior: ShapePosterior, get_fit: Callable[[float], Predictive], is_nested: bool
) -> dict[str, IntegratedConstant]:
    """The constant of this posterior and, if `is_nested`, those that each fit integrates."""
    constants = {posterior.prior.name: IntegratedConstant(posterior.prior, posterior.tabulate_cdf)}
    if is_nested:
        inner = [get_fit(value).integrated_constants for value in posterior.nodes.values]
        weights = np.exp(posterior.nodes.log_weights)
        constants |= {n: mix_constants([each[n] for each in inner], weights) for n in inner[0]}
    return constants


def check_ends(prior: ShapePrior, check_propriety: Callable[[float], object], size: int) -> None:
    """Refuse ties under which the marginal diverges at an end of the prior's range.

    Nodes never lie there, and the marginal's integral diverges as they approach such a value.
    """
    for value in prior.list_probes(size):
        try:
            check_propriety(value)
        except ImproperPosteriorError as error:
            if "tied" in str(error):
                raise ImproperPosteriorError(
                    f"the posterior is improper: the prior of {prior.name} allows {value:g}, "
                    f"where {str(error).removeprefix('the posterior is improper: ')}. Or give "
                    f"{prior.name} a value, or a prior with a narrower range"
                ) from None
        except MinimaxError:
            continue  # a value such as rho = 1, which is only a limit of the family


@np.errstate(all="ignore")
def maximize_profile(
    posterior: ShapePosterior, compute_profile: Callable[[float], float], tolerance: float = 1e-7
) -> tuple[float, float]:
    """The constant's MLE within the range that has posterior mass, and the log likelihood."""
    prior = posterior.prior

    def compute_loss(value: float) -> float:
        return -float(np.fmax(compute_profile(value), -1e300))

    if prior.atoms:
        losses = [*map(compute_loss, posterior.nodes.values)]
        return posterior.nodes.values[np.argmin(losses)], -min(losses)
    edges = np.linspace(posterior.mass_range[0], posterior.mass_range[1], 7)
    best = int(np.argmin([*map(compute_loss, prior.compute_values(edges[1:-1]))]))
    search = minimize_scalar(
        lambda u: compute_loss(float(prior.compute_values(np.array(u)))),
        bounds=edges[[best, best + 2]],
        options={"xatol": tolerance * np.ptp(edges)},
    )
    return float(prior.compute_values(np.array(search.x))), -search.fun
