"""The posterior behind a Student-t predictive of normal errors, as in regression."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.tabulation import tabulate_distribution
from minimaxsym.posterior.events import Event
from minimaxsym.posterior.line.factors import StatisticsFactor
from minimaxsym.posterior.line.likelihood import InitialEstimate, SampleLikelihood
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.line.restriction import compute_event_probabilities
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.population import PointFunctional
from minimaxsym.posterior.posterior import Posterior, PosteriorComponent
from minimaxsym.symbols import z


class NormalPopulation:
    """The population of each row whose predictive is centre + scale·t(df).

    `centre_fraction` is the part of the squared scale that is due to the centre's uncertainty.
    All the points of a query belong to one row.
    """

    def __init__(self, centre: Array, scale: Array, df: ArrayLike, centre_fraction: Array) -> None:
        sigma = scale * np.sqrt(1 - centre_fraction)
        leverage = np.maximum(centre_fraction / (1 - centre_fraction), 1e-20)
        arrays = np.reshape(np.broadcast_arrays(centre, sigma, df, leverage), (4, -1))
        self._centre, self._sigma = arrays[:2]
        self._cases, self._case_index = np.unique(arrays[2:].T, axis=0, return_inverse=True)

    def compute_log_means(self, functional: PointFunctional, sample: Array) -> Array:
        points = (functional.points - self._centre[sample]) / self._sigma[sample]
        logs = np.empty(len(sample))
        for posterior, mask in self._group_queries(sample[:, 0]):
            logs[mask] = posterior.compute_point_means(functional._replace(points=points[mask]))
        return logs - functional.has_density * np.log(self._sigma[sample[:, 0]])

    def compute_probabilities(self, event: Event, holds: bool, sample: Array) -> Array:
        event = event.standardize_events(self._centre[sample], self._sigma[sample])
        probabilities = np.empty(len(sample))
        for posterior, mask in self._group_queries(sample):
            own = event.select_events(mask)
            probabilities[mask] = compute_event_probabilities(posterior, own, holds)
        return probabilities

    def _group_queries(self, sample: Array) -> Iterator[tuple[Posterior[LineModel], Array]]:
        cases = self._case_index[sample]
        for case in np.unique(cases):
            yield _fit_posterior(*self._cases[case]), cases == case


@lru_cache(maxsize=256)
def _fit_posterior(df: float, leverage: float) -> Posterior[LineModel]:
    factor = StatisticsFactor(partial(_compute_log_likelihood, df, leverage), 1.0, (0.0, 0.0))
    likelihood = SampleLikelihood(
        tabulate_distribution(sp.exp(-(z**2) / 2), -sp.oo, sp.oo), [factor]
    )
    estimate = InitialEstimate(0.0, 0.0, 0.0, 1.4 * leverage**0.5, (df + 1) ** -0.5 or 1.0)
    model = LineModel(likelihood, True, df < np.inf, estimate=estimate)
    return Posterior([PosteriorComponent(model)])


def _compute_log_likelihood(df: float, leverage: float, nodes: Nodes) -> Array:
    of_scale = df * (nodes.log_rate - np.expm1(2 * nodes.log_rate) / 2) if df < np.inf else 0
    return of_scale - nodes.compute_z(0.0) ** 2 / (2 * leverage)
