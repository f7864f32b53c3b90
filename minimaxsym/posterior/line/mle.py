"""The maximum-likelihood estimate, by nested grid search: it may lie on a kink or an edge."""

from functools import lru_cache

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.optimization import maximize_on_grids
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import Posterior, PosteriorComponent

_SEARCH_RADIUS = 5.0  # in widths of the posterior, around the best point so far


def maximize_likelihood(posterior: Posterior[LineModel]) -> Nodes:
    """One node, in the data's units; NaN if there is no maximum. A negative scale has rate < 0."""
    maxima = [(*_maximize_component(c), c.model) for c in posterior.components]
    _, z, log_rate, model = max(maxima, key=lambda maximum: maximum[0])
    x, log_rate = model.estimate.pivot * model.has_location, log_rate - np.log(posterior.unit)
    sign = model.scale_sign
    fields = x * posterior.unit, sign * z, 0, sign * np.exp(log_rate), log_rate
    return Nodes(*np.array(fields)[:, None])


def _has_maximum(model: LineModel) -> bool:
    """False if the data bound no parameter, a value can sit on a pole, or σ can collapse."""
    base = model.base
    reachable = base.breakpoints[base.singular & (model.has_location | (base.breakpoints != 0))]
    offsets = np.array([[[-1e-100], [1e-100]], [[-1e-200], [1e-200]]])
    near, nearer = base.logpdf(offsets + 0 * reachable, reachable)
    is_bounded = model.dimension == 1 and np.isfinite(model.likelihood.required_range).all()
    if not (model.likelihood.effective_size or is_bounded):
        return False
    if model.size and np.any(nearer > near + 1e-3):
        return False
    return not (model.has_scale and np.any(model.compute_collapse_growth()[1] > -1e-7))


@lru_cache(maxsize=4)  # samples with equal standardized statistics share their components
def _maximize_component(component: PosteriorComponent[LineModel]) -> tuple[float, float, float]:
    """The log likelihood, the pivot's z and the log rate."""
    model, nodes = component.model, component.rule.nodes
    if not _has_maximum(model):
        return np.inf, np.nan, np.nan
    base, likelihood, pivot = (
        model.base,
        model.likelihood,
        model.estimate.pivot * model.has_location,
    )
    minimum, maximum = likelihood.required_range - pivot
    radii = _SEARCH_RADIUS * np.array(model.estimate[3:]) * (model.has_location, model.has_scale)

    def maximize_over_location(log_rates: Array) -> tuple[Array, Array]:
        log_rate = log_rates.reshape(-1, 1)

        def compute_logs(z: Array) -> Array:
            return likelihood(Nodes.from_pivot(pivot, z, log_rate))

        if not model.has_location:
            return 0 * log_rate[:, 0], compute_logs(0 * log_rate)[:, 0]
        feasible = base.lower - np.exp(log_rate) * minimum, base.upper - np.exp(log_rate) * maximum
        low, high = (np.clip(start[0] + side * radii[0], *feasible) for side in (-1, 1))
        if base.log_concave and np.isfinite(feasible).all():  # so that a plateau is seen whole
            low, high = feasible
        return maximize_on_grids(compute_logs, low, high, 14 if len(base.breakpoints) else 8)

    best = nodes.take(np.array([np.nanargmax(likelihood(nodes))]))
    start = np.append(best.compute_z(pivot) * model.has_location, best.log_rate)
    for _ in range(30):
        log_rate = start[1:]
        if model.has_scale:
            ends = (start[1] + radii[1] * np.array([-1, 1])).clip(
                *np.log(model.compute_rate_range())
            )
            low, high = ends.reshape(2, 1, 1)
            log_rate = maximize_on_grids(
                lambda v: maximize_over_location(v)[1][None], low, high, 9
            )[0]
        z, log_likelihood = maximize_over_location(log_rate)
        start, previous = np.append(z, log_rate), start
        if np.all(np.abs(start - previous) <= 0.9 * radii):
            break
    return log_likelihood[0], start[0], start[1]
