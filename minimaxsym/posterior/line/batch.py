"""The posteriors of many samples, on the scale where the group acts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quantile_table import MIN_QUANTILE_COUNT, interpolate_quantiles
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.posterior.line.factors import Factor, StatisticsFactor, build_factors
from minimaxsym.posterior.line.family import NumericFamily
from minimaxsym.posterior.line.likelihood import SampleLikelihood
from minimaxsym.posterior.line.mle import maximize_likelihood
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.line.propriety import require_proper_posterior
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.posterior import (
    ImpossibleDataError,
    ImproperPosteriorError,
    Posterior,
    PosteriorComponent,
)
lazy from minimaxsym.posterior.events import Event
lazy from minimaxsym.posterior.line.restriction import compute_event_probabilities

type LinePosterior = Posterior[LineModel]


class StandardizedStatistics(NamedTuple):
    """The factors of one sample's sufficient statistics, for the values (x − shift) / unit."""

    shift: float
    unit: float
    factors: tuple[tuple[StatisticsFactor, ...], ...]  # for each sign of the scale


class BatchData(NamedTuple):
    """Values x − shift, as (sample, value), and any statistics of further exact values."""

    x: Array  # finite
    counts: Array
    bounds: Array | None  # as in `Observations`; both are infinite if a value excludes nothing
    shifts: Array
    statistics: Sequence[StandardizedStatistics] = ()

    @property
    def censored(self) -> Array:
        return np.zeros(self.x.shape, bool) if self.bounds is None else np.less(*self.bounds)

    def get_bounds(self, sample: int) -> Array:
        return np.array(2 * [self.x[sample]]) if self.bounds is None else self.bounds[:, sample]


class PosteriorBatch:
    """Quadrature over every parameter. A subclass first eliminates one of them exactly.

    Methods take flat arrays, with `sample` holding the index of each entry's sample.
    """

    def __init__(self, family: NumericFamily, data: BatchData) -> None:
        self.family, self.data, self.sample_count = family, data, len(data.x)
        self._posteriors: dict[int, LinePosterior] = {}
        self.log_marginals = self._compute_log_marginals()

    def get_posterior(self, sample: int) -> LinePosterior:
        """The posterior of all the parameters."""
        if sample not in self._posteriors:
            try:
                self._posteriors[sample] = self._fit_posterior(sample)
            except MinimaxError as error:
                if self.sample_count > 1:
                    error.args = (f"sample {sample} (counting from 0): {error.args[0]}",)
                raise
        return self._posteriors[sample]

    def get_marginal_posterior(self, sample: int) -> LinePosterior:
        """The posterior of the parameters that are not eliminated, which predicts one value."""
        return self.get_posterior(sample)

    def logpdf(self, x: Array, sample: Array) -> Array:
        return self._map_samples(Posterior.logpdf, sample, x)[0]

    def compute_log_tail(self, x: Array, upper: bool, sample: Array) -> Array:
        return self._map_samples(partial(Posterior.compute_log_tail, upper=upper), sample, x)[0]

    def estimate_tails(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        """The log tail, an approximate log density, and whether the tail is accurate."""
        return [*self._map_samples(Posterior.estimate_tails, sample, x, upper)]

    def integrate_tails(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        """The accurate log tail, and an approximate log density."""
        return [*self._map_samples(Posterior.integrate_tails, sample, x, upper)]

    def estimate_quantiles(self, logit: Array, sample: Array) -> Array:
        """The quantiles at typical parameters, from which searches start."""
        return self._map_samples(_estimate_quantiles, sample, logit)[0]

    def compute_quantiles(self, p: Array, upper: Array, sample: Array) -> Array:
        """The points with the probabilities `p`, at most 1/2, above them (`upper`) or below."""
        if self.sample_count == 1 and len(p) >= MIN_QUANTILE_COUNT and np.isinf(self.support).all():
            points = interpolate_quantiles(
                self._compute_outer_tails, self._invert_logits, _to_logits(p, upper)
            )
            if points is not None:
                return points
        centre, spread = (part[sample] for part in self.centre_and_spread)
        return search_quantiles(
            lambda x, above, index: self.integrate_tails(x, above, sample[index]),
            p,
            upper,
            [end[sample] for end in self.support],
            (centre, spread),
            start=self.estimate_quantiles(_to_logits(p, upper), sample),
            approximate=lambda x, above, index: self.estimate_tails(x, above, sample[index]),
            tolerance=2e-6,
            max_abs=np.minimum(spread, 1e3) * 1.7e305,  # beyond it, z overflows
        )

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        logs = np.empty(len(sample))
        for posterior, entries, units in self._group_posteriors(sample[:, 0]):
            points = functional.points[entries] / units[:, None]
            distinct, index = self._find_distinct_queries(points)
            logs[entries] = posterior.compute_point_means(
                functional._replace(points=points[distinct])
            )[index]
            logs[entries] -= functional.has_density * np.log(units)
        return logs

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        probabilities = np.empty(len(sample))
        for posterior, entries, units in self._group_posteriors(sample):
            own = event.select_events(entries).standardize_events(0.0, units)
            distinct, index = self._find_distinct_queries(np.transpose([*own.arrays.values()]))
            own = own.select_events(distinct)
            probabilities[entries] = compute_event_probabilities(posterior, own, holds)[index]
        return probabilities

    def maximize_likelihood(self) -> Nodes:
        """Each sample's MLE; NaN where the likelihood has no maximum."""
        posteriors = map(self.get_posterior, range(self.sample_count))
        return Nodes.concatenate([*map(maximize_likelihood, posteriors)])

    @cached_property
    def centre_and_spread(self) -> tuple[Array, Array]:
        """Approximately, for each sample."""
        count = self.sample_count
        logits, sample = np.repeat([-1.0, 0.0, 1.0], count), np.arange(3 * count) % count
        low, centre, high = self.estimate_quantiles(logits, sample).reshape(3, -1)
        return centre, np.maximum(high - low, np.spacing(np.abs(centre)))

    @cached_property
    def support(self) -> tuple[Array, Array]:
        """For each sample, the least and the greatest value that the posterior allows."""
        low, high = np.full(self.sample_count, -np.inf), np.full(self.sample_count, np.inf)
        if not (self.family.has_location and self.family.has_scale):
            for sample, posterior in enumerate(map(self.get_posterior, range(self.sample_count))):
                ends = np.array([c.model.compute_support() for c in posterior.components])
                low[sample], high[sample] = posterior.unit * ends.min(), posterior.unit * ends.max()
        return low, high

    def _invert_logits(self, logits: Array) -> Array:
        p = np.exp(-np.logaddexp(0, np.abs(logits)))
        return self.compute_quantiles(p, logits > 0, np.zeros(len(p), int))

    def _compute_outer_tails(self, x: Array, upper: Array) -> Array:
        logs = np.empty(len(x))
        for side in set(upper.tolist()):
            points = x[upper == side]
            logs[upper == side] = self.compute_log_tail(points, side, np.zeros(len(points), int))
        return logs

    def _compute_log_marginals(self) -> Array:
        return np.array([self._compute_log_marginal(s) for s in range(self.sample_count)])

    def _compute_log_marginal(self, sample: int) -> float:
        posterior = self.get_marginal_posterior(sample)
        degree = posterior.components[0].model.size - self.family.has_location
        return posterior.log_total - degree * np.log(posterior.unit)

    def _choose_unit(self, sample: int) -> float:
        """A power of two near the data's spread, so that dividing by it changes no digit."""
        if not self.family.has_scale:
            return 1.0
        bounds = self.data.get_bounds(sample)
        exact = bounds[0, bounds[0] == bounds[1]]
        is_spread = len(exact) and np.ptp(exact)
        x = exact if is_spread else np.append(self.data.x[sample], bounds[np.isfinite(bounds)])
        size = x.max() / 2 - x.min() / 2 if self.family.has_location else np.abs(x).max()
        return float(np.ldexp(0.5, np.frexp(size)[1]))

    def _fit_posterior(self, sample: int) -> LinePosterior:
        family, data = self.family, self.data
        (low, high), shift = data.get_bounds(sample), float(data.shifts[sample])
        if data.statistics:
            _, unit, statistics = data.statistics[sample]
        else:
            unit, statistics = self._choose_unit(sample), ((),) * len(family.bases)
        if not family.has_location and ((low == 0) & (high == 0)).any():
            _require_finite_density_at_zero(family)
        factors = [
            (*summarized, *build_factors(base, low / unit, high / unit, data.counts))
            for base, summarized in zip(family.bases, statistics, strict=True)
        ]
        if not factors[0]:
            raise MinimaxError("every value is censored at an end of the support, so none informs")
        integrate = _integrate_factors if len(low) else _integrate_shared_factors
        frame = (shift, unit) if family.log_prior_ratio else (0.0, 1.0)
        return Posterior(integrate(family, tuple(factors), *frame), unit)

    def _map_samples(self, method: Callable[..., object], sample: Array, *arrays: Array) -> Array:
        """Call a method of each sample's marginal posterior; its results are the rows."""
        result = np.empty((3, 0))
        for index, entries in self._group_entries(sample):
            posterior = self.get_marginal_posterior(index)
            rows = np.array(method(posterior, *(array[entries] for array in arrays)), ndmin=2)
            result = result if result.size else np.empty((len(rows), len(sample)))
            result[:, entries] = rows
        return result

    def _group_posteriors(self, sample: Array) -> Iterator[tuple[LinePosterior, Array, Array]]:
        """Each distinct posterior, the entries that share it, and their relative units."""
        posteriors = [*map(self.get_posterior, sample.tolist())]
        groups = defaultdict(list)
        for entry, posterior in enumerate(posteriors):
            groups[posterior.components[0]].append(entry)
        for entries in groups.values():
            first, units = posteriors[entries[0]], [posteriors[entry].unit for entry in entries]
            yield first, np.array(entries), np.divide(units, first.unit)

    def _find_distinct_queries(self, rows: Array) -> tuple[Array, Array]:
        """One index for each distinct row, and each row's position among those.

        Samples that share a standardized posterior ask it the same question, up to rounding.
        """
        if self.sample_count == 1 or not self.data.statistics:
            return np.arange(len(rows)), np.arange(len(rows))
        fractions, exponents = np.frexp(rows)
        keys = np.ldexp(fractions.round(12), exponents)
        return np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]

    def _group_entries(self, sample: Array) -> Iterator[tuple[int, Array | slice]]:
        if self.sample_count == 1 and len(sample):
            yield 0, slice(None)
        elif len(sample):
            order = np.argsort(sample, kind="stable")
            for entries in np.split(order, np.flatnonzero(np.diff(sample[order])) + 1):
                yield int(sample[entries[0]]), entries


def _to_logits(p: Array, upper: Array) -> Array:
    return np.where(upper, 1.0, -1.0) * (np.log1p(-p) - np.log(p))


def _integrate_factors(
    family: NumericFamily, factors: tuple[tuple[Factor, ...], ...], shift: float, unit: float
) -> list[PosteriorComponent[LineModel]]:
    log_prior_ratio = family.log_prior_ratio and partial(_compute_log_prior, family, shift, unit)
    components = []
    for sign, base, own in zip((1, -1), family.bases, factors, strict=False):
        likelihood = SampleLikelihood(base, own)
        model = LineModel(likelihood, family.has_location, family.has_scale, log_prior_ratio, sign)
        require_proper_posterior(model)
        components.append(PosteriorComponent(model))
    return components


# Samples with equal standardized statistics, such as all normal ones of one size, share a result.
_integrate_shared_factors = lru_cache(maxsize=32)(_integrate_factors)


def _compute_log_prior(family: NumericFamily, shift: float, unit: float, nodes: Nodes) -> Array:
    assert family.log_prior_ratio
    return family.log_prior_ratio(
        shift + unit * nodes.compute_y(0.0), np.log(unit) - nodes.log_rate
    )


def _estimate_quantiles(posterior: LinePosterior, logit: Array) -> Array:
    """The quantiles at the main component's mean log rate and mean z of the pivot."""
    component = posterior.components[posterior.log_weights.argmax()]
    model, nodes, weights = component.model, component.rule.nodes, component.rule.weights
    pivot = model.estimate.pivot
    z, log_rate = ((weights * values).sum() for values in (nodes.compute_z(pivot), nodes.log_rate))
    mean_node = type(nodes).from_pivot(pivot, z, log_rate)
    return posterior.unit * mean_node.compute_y(model.base.approximate_quantile(logit))


def _require_finite_density_at_zero(family: NumericFamily) -> None:
    """No scale moves a value of zero, so the density there must be positive and finite."""
    if not np.isfinite(log_density := family.base.logpdf(0.0)):
        error = ImproperPosteriorError if log_density == np.inf else ImpossibleDataError
        raise error("this family cannot produce the value 0; remove it, or record more digits")
