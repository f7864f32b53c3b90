"""The predictive of a family on the line that has no closed form, or of censored data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
lazy import sympy as sp
lazy from matplotlib.figure import Figure

from minimaxsym.data.conversion import to_integer
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.numerics.transform import ShiftedTransform
from minimaxsym.posterior.line.batch import StandardizedStatistics
from minimaxsym.posterior.line.fit import LineFit
from minimaxsym.posterior.line.no_failures import (
    find_least_favourable_node,
    has_monotone_likelihood,
)
from minimaxsym.posterior.population import Population
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.predictive.binding import BoundMarginal
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.integral.plug_in import LinePlugIn
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import Seed, Size, create_generator
from minimaxsym.predictive.univariate import UnivariatePredictive
lazy from minimaxsym.families.family import Family
lazy from minimaxsym.posterior.line.moments import compute_predictive_moments
lazy from minimaxsym.posterior.line.statistics import combine_statistics
lazy from minimaxsym.predictive.bounds import BoundSearch, CentralShare, Estimand
lazy from minimaxsym.predictive.export.fitted import export_observations
lazy from minimaxsym.predictive.integral.censored import CensoredFit, Summary, match_censored_fit
lazy from minimaxsym.predictive.integral.exact import build_exact_density
lazy from minimaxsym.predictive.parameters import (
    ParameterEstimate,
    ParameterFrame,
    estimate_compiled_parameters,
)
lazy from minimaxsym.predictive.probability_plot import plot_probability

_MIN_INTERPOLATED_POINTS, _MIN_INTERPOLATED_LEVELS = 600, 5000


class IntegralPredictive(UnivariatePredictive):
    """q* as the posterior mean of the family's density, by quadrature to 1e-9."""

    def __init__(
        self,
        bound: BoundMarginal,
        observations: Observations,
        statistics: Sequence[StandardizedStatistics] = (),
        log_marginal_offset: Array | float = 0.0,
        summaries: Sequence[Callable[[], Summary]] = (),
    ) -> None:
        """`statistics` summarize further values, and their factors omit `log_marginal_offset`.

        `summaries` compute the closed form's own statistics of those values.
        """
        observations.check_censoring(has_summarized_values=bool(statistics))
        self._bound, self._observations = bound, observations
        self._log_marginal_offset, self._summaries = log_marginal_offset, summaries
        self.shape = observations.shape
        self._sample = np.arange(math.prod(self.shape)).reshape(self.shape)
        self._statistics, family = statistics, bound.numeric_family
        with np.errstate(all="ignore"):
            self.is_proper = bool(statistics) or not has_monotone_likelihood(family, observations)
            if self.is_proper:
                self._fit = LineFit(family, observations, statistics)
        summarized = statistics[0].factors[0] if statistics else ()
        self.m = observations.size + int(sum(factor.size for factor in summarized))

    @property
    def family(self) -> Family:
        return self._bound.family

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        closed_name = self._closed_fit and self._closed_fit.name
        return closed_name or self._bound.generic_name

    @cached_property
    def _closed_fit(self) -> CensoredFit | None:
        bound, observations = self._bound, self._observations
        if self.shape or not (observations.is_censored and bound.is_closed):
            return None
        summaries = [compute_summary() for compute_summary in self._summaries]
        return match_censored_fit(bound, observations, summaries)

    def __repr__(self) -> str:
        if self.shape or self._closed_fit:
            return super().__repr__()
        estimates = "no value is observed, so it gives only one-sided bounds"
        if self.is_proper:
            location, scale = self.plug_in.location, self.plug_in.scale
            estimates = ", ".join(
                f"{name} {function(location, scale):.6g}"
                for name, (function, *_) in self._bound.parameters.items()
            )
        return f"<{self.name} from {self.m} value{'s' * (self.m > 1)}: {estimates}>"

    @cached_property
    def _fit(self) -> LineFit:
        """Reached only if the posterior is improper; otherwise the constructor has set it."""
        side = "lower" if self._observations.right_censored.all() else "upper"
        raise ImproperPosteriorError(
            "every value is censored on one side, so the posterior is improper and no predictive "
            "exists: it needs an uncensored value. These data give only bound_quantile, "
            f'bound_probability and bound_mean with side="{side}"'
        )

    @cached_property
    def log_marginal(self) -> Array:
        """log M of the data, in nats."""
        if np.isnan(self._log_marginal_offset).any():
            raise MinimaxError("summaries do not determine the marginal; fit the values themselves")
        with np.errstate(all="ignore"):
            return (self._fit.log_marginals.reshape(self.shape) + self._log_marginal_offset)[()]

    @cached_property
    def exact_coverage(self) -> FloatOrArray:  # type: ignore[override]
        exact = ~self._observations.censored.any(-1) | self._observations.is_equivariant
        exact &= self._bound.exact_coverage
        return exact if self.shape else bool(exact)

    @cached_property
    def plug_in(self) -> LinePlugIn:
        fit = self._fit
        with np.errstate(all="ignore"):
            estimates = fit.batch.maximize_likelihood()
            return LinePlugIn(fit.family.base, fit.transform, estimates, self.shape, self.m)

    @cached_property
    def expr(self) -> sp.Expr:
        if self.shape:
            raise MinimaxError(f"expr is for one sample, not shape {self.shape}; fit it alone")
        if self._closed_fit:
            return self._closed_fit.density
        if self._fit.statistics:
            raise MinimaxError(
                "expr needs every value of a censored sample, but this predictive kept only "
                "statistics of some; fit all the data together"
            )
        return build_exact_density(self._bound.marginal, self._bound.constants, self._observations)

    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        shape, length = self._read_size(size), 1 if n is None else to_integer(n, "n")
        uniforms = create_generator(random_state).uniform(2.0**-54, 1, (*shape, length + 1))
        paths, samples = np.empty((*shape, length)), np.broadcast_to(self._sample, shape)
        with np.errstate(all="ignore"):
            for sample in range(self._sample.size):
                posterior, mask = self._fit.batch.get_posterior(sample), samples == sample
                x = posterior.draw_paths(uniforms[mask], lambda model, p: model.base.ppf(p))
                paths[mask] = self._fit.transform.invert_values(x, sample)
        return paths[..., 0][()] if n is None else paths

    def _update(self, observations: Observations) -> IntegralPredictive:
        joined = self._observations.concatenate(observations)
        offset = self._log_marginal_offset
        return IntegralPredictive(self._bound, joined, self._statistics, offset, self._summaries)

    def _merge(self, other: Self) -> IntegralPredictive:
        if other.family != self.family:
            raise MinimaxError("merge needs a predictive of the same family and constants")
        first, second = self._statistics, other._statistics
        both = [*map(combine_statistics, first, second, strict=True)] if first and second else ()
        return IntegralPredictive(
            self._bound,
            self._observations.concatenate(other._observations),
            both or first or second,
            self._log_marginal_offset + other._log_marginal_offset,
            (*self._summaries, *other._summaries),
        )

    def _export_source(self, language: str, name: str) -> str:
        if self._fit.statistics:
            raise MinimaxError(
                "export needs every value of a censored sample, but this predictive kept only "
                "statistics of some; fit all the data together"
            )
        marginal, constants = self._bound.marginal, self._bound.constants
        return export_observations(marginal, constants, self._observations, language, name)

    def _call_flattened(self, method: Callable[..., Array], *arrays: Array | bool) -> Array:
        """Call a method of flat arrays, whose last argument indexes each entry's sample."""
        shape = np.broadcast(*arrays, self._sample).shape
        return method(*(np.full(shape, a).ravel() for a in (*arrays, self._sample))).reshape(shape)

    def _evaluate_many(self, function: Callable[[Array], Array], points: Array) -> Array:
        """By interpolation, unless that could miss a second mode of the base density."""
        is_unimodal = len(self._fit.family.base.modes) == 1
        if self.shape or points.size < _MIN_INTERPOLATED_POINTS or not is_unimodal:
            return function(points)
        return interpolate_function(function, points, _MIN_INTERPOLATED_POINTS)

    def _logpdf(self, y: Array) -> Array:
        return self._evaluate_many(partial(self._call_flattened, self._fit.logpdf), y)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        def compute_flat(y: Array, sample: Array) -> Array:
            return self._fit.compute_log_tail(y, upper, sample)

        return self._evaluate_many(partial(self._call_flattened, compute_flat), y)

    def _invert_tail(self, q: object, upper: bool) -> FloatOrArray:
        """Both tails in one search, since each step has a fixed cost."""
        p = self._read_points(q, "the probabilities")
        if not (p.size and p.min() > 0 and p.max() < 1):
            return super()._invert_tail(p, upper)

        def search(p: Array) -> Array:
            return self._compute_quantile(np.minimum(p, 1 - p), (p > 0.5) != upper)

        with np.errstate(all="ignore"):
            if p.size < _MIN_INTERPOLATED_LEVELS:  # the search interpolates the cdf itself
                return search(p)[()]
            return self._evaluate_many(search, p)[()]

    def _compute_quantile(self, p: Array, upper: Array | bool) -> Array:
        def search(p: Array, above: Array, sample: Array) -> Array:
            x = self._fit.batch.compute_quantiles(p, above, sample)
            return self._fit.transform.invert_values(x, sample)

        return self._call_flattened(search, p, upper == self._fit.family.transform.increasing)

    def _invert_transform(self, x: Array) -> Array:
        """The y of one x for each sample."""
        return self._fit.transform.invert_values(x, slice(None)).reshape(self.shape)

    def _get_support(self) -> tuple[Array, Array]:
        return self._support_ends

    @cached_property
    def _support_ends(self) -> tuple[Array, Array]:
        ends = [*map(self._invert_transform, self._fit.batch.support)]
        return np.minimum(*ends), np.maximum(*ends)

    def _estimate_location_scale(self) -> tuple[Array, Array]:
        centre, spread = self._fit.batch.centre_and_spread
        location = self._invert_transform(centre)
        return location, 4 * np.abs(self._invert_transform(centre + spread / 4) - location)

    def _get_tail_index(self, upper: bool) -> Array:
        """The slope of the log tail against log |y|, measured in x, where y can overflow."""
        fit, side = self._fit, int(upper == self._fit.family.transform.increasing)
        (centre, spread), end = fit.batch.centre_and_spread, fit.batch.support[side]
        factors = (2 * side - 1) * np.array([[1e20], [1e25]])
        x = np.where(np.isinf(end), centre + spread * factors, end - spread / factors)
        logs = self._call_flattened(fit.batch.logpdf, x.reshape(2, *self.shape)).reshape(x.shape)
        logs += np.log(np.abs(x - np.where(np.isinf(end), centre, end)))
        if (log_abs_inverse := self._bound.log_abs_inverse) is None:
            log_sizes = np.log(np.abs(fit.transform.invert_values(x, slice(None))))
        else:
            log_sizes = log_abs_inverse(x + fit.transform.shifts)
        index = ((logs[0] - logs[1]) / (log_sizes[1] - log_sizes[0])).round(7)
        return np.where(np.isnan(index), np.inf, index).reshape(self.shape)

    def _joint_logpdf(self, block: Array) -> Array:
        shape = np.broadcast_shapes(block.shape[:-1], self.shape)
        blocks = np.broadcast_to(block, (*shape, block.shape[-1])).reshape(-1, block.shape[-1])
        samples = np.broadcast_to(self._sample, shape).ravel().tolist()
        return np.reshape(
            [*map(self._fit.compute_joint_logpdf, blocks, samples, strict=True)], shape
        )

    @property
    def _population(self) -> Population:
        return self._fit.population

    @property
    def _has_equivariant_mean(self) -> bool:
        family = self._bound.numeric_family
        return family.transform.inverse_growth == 0 or not (
            family.has_location and family.has_scale
        )

    def _get_observations(self) -> Observations:
        return self._observations

    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        family, data = self._bound.numeric_family, self._observations
        is_one_sided = not isinstance(estimand, CentralShare)
        if self.is_proper or not (is_one_sided and is_upper == data.left_censored.all()):
            return super()._compute_bound(estimand, level, is_upper)
        node = find_least_favourable_node(family, data, level)
        transform = ShiftedTransform(family.transform, np.zeros(1))
        return estimand.evaluate_distribution(LinePlugIn(family.base, transform, node, (), self.m))

    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        fit, z = self._fit, self._fit.family.base.approximate_quantile(np.array([-1.0, 0, 1]))
        centre, spread = fit.batch.centre_and_spread
        scale = spread / (z[2] - z[0])
        location = centre + fit.transform.shifts - scale * z[1]
        typical = location.reshape(self.shape), scale.reshape(self.shape)
        frame = ParameterFrame(*typical, self.plug_in.location, np.abs(self.plug_in.scale))
        search = BoundSearch(self, self._population, self.m, level, True)
        return estimate_compiled_parameters(self._bound.parameters, frame, search)

    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        if observations is None and self._statistics:
            raise MinimaxError("this fit kept only statistics of its values; pass them as data=")
        family, data = self._fit.family, observations or self._observations
        return plot_probability(self, data, family.base, family.transform, level)

    def _compute_moments(self, order: int) -> Moments:
        fit = self._fit
        if not fit.family.transform.is_identity:
            return super()._compute_moments(order)
        centre, spread = fit.batch.centre_and_spread
        values = compute_predictive_moments(fit.batch, order).reshape(-1, *self.shape)
        return Moments(self._invert_transform(centre), spread.reshape(self.shape), values)


def fit_values(bound: BoundMarginal, observations: Observations) -> IntegralPredictive:
    """The predictive of a copy of the observations."""
    unrounded, counts = (
        array if array is None else array.copy()
        for array in (observations.unrounded, observations.counts)
    )
    values = np.array(observations.values, order="C")
    copied = replace(observations, values=values, counts=counts, unrounded=unrounded)
    return IntegralPredictive(bound, copied)


def fit_statistics(
    bound: BoundMarginal,
    statistics: Sequence[StandardizedStatistics],
    summaries: Sequence[Callable[[], Summary]],
    shape: tuple[int, ...],
    log_marginal: Array | float = np.nan,
) -> IntegralPredictive:
    """A closed form's predictive as an integral, from each sample's statistics."""
    empty = Observations(np.empty((*shape, 0)))
    predictive = IntegralPredictive(bound, empty, statistics, summaries=summaries)
    with np.errstate(all="ignore"):
        own_log_marginals = predictive._fit.log_marginals.reshape(shape)
        predictive._log_marginal_offset = log_marginal - own_log_marginals
    return predictive
