"""The population at new rows under normal errors, for many rows and models at once.

Gauss-Hermite rules of increasing size integrate over the mean and, through the normal scores of χ²,
over σ. Where they disagree, the line's adaptive integrator takes one model at a time.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import sympy as sp
from scipy.special import gammaincc, gammainccinv, ndtr, roots_hermitenorm

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.tabulation import tabulate_distribution
from minimaxsym.posterior.events import Event
from minimaxsym.posterior.line.normal import NormalPopulation
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.regression.likelihood import BLOCK_SIZE, DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.population import DesignPopulation
from minimaxsym.posterior.regression.posterior import DesignPosterior
from minimaxsym.symbols import z

_RULE_SIZES = 7, 12, 25, 48, 97  # odd and even, so that a step function cannot fool two in a row

# The log means of pairs of a query and a component, from their indices.
type PairFunction = Callable[[Array, Array], Array]


class NormalMixturePopulation:
    """Each field is (row, component); the means are centre + sigma·√leverage·t(df)."""

    def __init__(
        self,
        weight: Array,
        df: Array,
        centre: Array,
        sigma: Array,
        leverage: Array,
        tolerance: float,
    ) -> None:
        with np.errstate(divide="ignore"):
            self._log_weights, self._tolerance = np.log(weight / weight.sum(1)[:, None]), tolerance
        fields = df, centre, sigma, np.maximum(leverage, 1e-20)
        self._df, self._centre, self._sigma, self._leverage = np.reshape(fields, (4, -1))
        self._base = build_normal_base()

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        def apply_rule(size: int, query: Array, component: Array) -> Array:
            nodes, weights = _build_hermite_rule(size)
            rates, rate_weights = self._compute_rates(size, component, np.ones((len(query), 1)))
            rates = (rates / self._sigma[component, None])[..., None]
            offsets = (functional.points[query].T - self._centre[component])[..., None, None]
            offsets = offsets * rates - np.sqrt(self._leverage[component, None, None]) * nodes
            logs = functional.evaluate_logs(self._base, (offsets, np.array(0.0)), np.log(rates))
            logs = logs + np.log(np.outer(rate_weights, weights))
            return log_sum_exp(logs.reshape(len(query), -1))

        def integrate_pairs(query: Array, component: Array) -> Array:
            own = functional._replace(points=functional.points[query])
            return self._adaptive.compute_log_means(own, component[:, None])

        return self._average_components(apply_rule, integrate_pairs, sample[:, 0], 2)

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        def apply_rule(size: int, query: Array, component: Array) -> Array:
            """Over the rates at which the event is possible; given one, the mean is normal."""
            fields = self._centre[component], self._sigma[component]
            own = event.select_events(query).standardize_events(*fields)
            masses, shapes = np.ones(len(query)), self._df[component] / 2
            if (
                shapes[0] < np.inf
                and (start := own.find_log_rate_breakpoints(self._base)) is not None
            ):
                masses = gammaincc(shapes, shapes * np.exp(2 * start))
            rates, weights = self._compute_rates(size, component, masses[:, None])
            own = own.select_events(np.arange(len(query))[:, None])
            ends = np.array(own.compute_ends(self._base, np.log(rates)))
            low, high = np.where(np.isinf(ends), ends, ends - own.x * rates)
            low, high = np.array([low, high]) / np.sqrt(self._leverage[component, None])
            if not holds:
                return np.log(1 - masses + masses * ((ndtr(low) + ndtr(-high)) @ weights))
            inside = ndtr(np.minimum(high, -low)) - ndtr(np.minimum(low, -high))
            return np.log(masses * (inside @ weights))

        def integrate_pairs(query: Array, component: Array) -> Array:
            own = event.select_events(query)
            return np.log(self._adaptive.compute_probabilities(own, holds, component))

        return np.exp(self._average_components(apply_rule, integrate_pairs, sample, 1))

    def _average_components(
        self,
        apply_rule: Callable[[int, Array, Array], Array],
        integrate_pairs: PairFunction,
        rows: Array,
        dimension: int,
    ) -> Array:
        log_weights, width = self._log_weights[rows], self._log_weights.shape[1]
        logs, previous = np.full((2, *log_weights.shape), np.nan)
        logs[log_weights == -np.inf] = -np.inf
        query, column = np.nonzero(log_weights > -np.inf)
        for size in _RULE_SIZES:
            previous[:], step = logs, max(1, BLOCK_SIZE // size**dimension)
            for start in range(0, len(query), step):
                index = query[start : start + step], column[start : start + step]
                logs[index] = apply_rule(size, index[0], rows[index[0]] * width + index[1])
            shares = log_weights - log_sum_exp(logs + log_weights)[:, None]
            changes = np.abs(np.exp(logs + shares) - np.exp(previous + shares))
            pending = ~((changes < self._tolerance / width) | (logs == previous))[query, column]
            if not pending.any():
                break
            query, column = query[pending], column[pending]
        else:
            logs[query, column] = integrate_pairs(query, rows[query] * width + column)
        return log_sum_exp(logs + log_weights)

    def _compute_rates(self, size: int, component: Array, masses: Array) -> tuple[Array, Array]:
        """Nodes of the estimate of σ over σ, in the upper `masses` of its range; their weights."""
        if (shapes := self._df[component, None] / 2)[0] == np.inf:
            return np.ones(shapes.shape), np.ones(1)
        nodes, weights = _build_hermite_rule(size)
        cases, index = np.unique(np.hstack([shapes, masses]), axis=0, return_inverse=True)
        tails = np.clip(cases[:, 1:] * ndtr(-nodes), 1e-300, 1 - 2**-53)
        return np.sqrt(gammainccinv(cases[:, :1], tails) / cases[:, :1])[index], weights

    @cached_property
    def _adaptive(self) -> NormalPopulation:
        scale, fraction = self._sigma * np.sqrt(1 + self._leverage), 1 - 1 / (1 + self._leverage)
        return NormalPopulation(self._centre, scale, self._df, fraction)


def build_normal_base() -> BaseDensity:
    return tabulate_distribution(sp.exp(-(z**2) / 2), -sp.oo, sp.oo)


def build_joint_population(
    df: float, centre: Array, sigma: float, loadings: Array, root_weights: Array
) -> DesignPopulation:
    """Of several rows together, whose means are centre + σ·loadings @ independent normal values.

    Its likelihood has a row for each direction in which the means vary, and one for the residuals.
    """
    directions, lengths, _ = np.linalg.svd(loadings, full_matrices=False)
    basis = (directions * lengths)[:, lengths > 1e-10 * lengths.max(initial=0)]
    rank, has_scale = basis.shape[1], df < np.inf
    unit, counts = np.eye(rank + 1), np.append(np.ones(rank), df if has_scale else 1)
    likelihood = DesignLikelihood(
        build_normal_base(), None, unit[:, :-1], unit[-1], 0 * counts, counts, False, has_scale
    )
    rows = list(map(FutureRow, basis, root_weights, strict=True))
    return DesignPopulation(DesignPosterior(likelihood, eliminates=False), rows, centre, sigma)


@cache
def _build_hermite_rule(size: int) -> tuple[Array, Array]:
    nodes, weights = roots_hermitenorm(size)
    return nodes, weights / weights.sum()
