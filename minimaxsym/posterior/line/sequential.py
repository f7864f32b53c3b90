"""Each value of a series, predicted from those before it."""

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.line.family import NumericFamily, PowerKernel
from minimaxsym.posterior.line.fit import LineFit
from minimaxsym.posterior.line.linear import PiecewiseLinearPosterior, is_representable
from minimaxsym.posterior.line.model import LineModel
from minimaxsym.posterior.posterior import (
    ImpossibleDataError,
    ImproperPosteriorError,
    PosteriorComponent,
)
from minimaxsym.terminal import report_progress

_MIN_REWEIGHTED_SIZE = 12  # below this, the posterior changes too fast to reuse its nodes
_BLOCK_SIZE = 30_000


def predict_sequentially(family: NumericFamily, y: Array, with_tails: bool) -> Array:
    """The log density of each value after the first `min_observations`, and its log tails.

    The rows are the density and, `with_tails`, the lower and the upper tail. They hold NaN where
    the preceding values are too tied to predict from.
    """
    family.transform.transform_data(y)
    logs, index = np.full((3 if with_tails else 1, len(y)), np.nan), family.min_observations
    next_fit = None
    with report_progress() as show:
        while index < len(y):
            show(f"{index:,} of {len(y):,} values")
            if (block := _predict_linear_block(family, y, index, with_tails)).size:
                logs[:, index : index + block.shape[1]] = block
                index, next_fit = index + block.shape[1], None
                continue
            fit, next_fit = next_fit or _fit_prefix(family, y[:index]), None
            if fit and (block := _predict_on_nodes(fit, y[index : 2 * index], with_tails)).size:
                logs[:, index : index + block.shape[1]] = block
                index += block.shape[1]
                continue
            if fit:
                next_fit = _fit_prefix(family, y[: index + 1])
                logs[:, index] = _predict_one_value(fit, next_fit, y[index, None], with_tails)
            index += 1
    return logs[:, family.min_observations :]


def _fit_prefix(family: NumericFamily, y: Array) -> LineFit | None:
    try:
        return LineFit(family, Observations(y))
    except ImpossibleDataError:
        raise
    except ImproperPosteriorError:
        return None


def _predict_one_value(
    fit: LineFit, next_fit: LineFit | None, value: Array, with_tails: bool
) -> list[float]:
    sample = np.zeros(1, int)
    if next_fit is None:
        logs = [np.inf]  # the value adds a tie that makes the marginal diverge
    elif fit.counts.size < 1000:
        logs = [next_fit.log_marginals[0] - fit.log_marginals[0]]
    else:
        logs = [fit.logpdf(value, sample)[0]]
    if with_tails:
        lower = fit.compute_log_tail(value, False, sample)[0]
        upper = np.log(-np.expm1(lower))  # a log near zero has its digits from the opposite tail
        logs += [lower, upper if upper > -700 else fit.compute_log_tail(value, True, sample)[0]]
    return logs


def _predict_linear_block(family: NumericFamily, y: Array, start: int, with_tails: bool) -> Array:
    """Under a piecewise-linear kernel, the prefixes from `start` are the rows of one posterior."""
    kernel, transform = family.kernel, family.transform
    if not (isinstance(kernel, PowerKernel) and kernel.power == 1):
        return np.zeros((1, 0))
    y = y[: start + 1 + _BLOCK_SIZE // (start + 150)]
    x = y if transform.is_identity else transform.compute_difference(y, y[:1])
    if not is_representable(x[:start]) & is_representable(x):
        return np.zeros((1, 0))
    order, sizes = np.argsort(x), np.arange(start, len(y))
    counts = 1.0 * (order < sizes[:, None])
    posterior = PiecewiseLinearPosterior(np.broadcast_to(x[order], counts.shape), counts, kernel)
    logs = posterior.compute_logs(x[start:], sizes - start, with_tails)
    return _transform_logs(family, logs, y[start:])


def _transform_logs(family: NumericFamily, logs: Array, y: Array) -> Array:
    logs[0] += family.transform.log_jacobian(y[: logs.shape[1]])
    return logs if family.transform.increasing or len(logs) == 1 else logs[[0, 2, 1]]


def _predict_on_nodes(fit: LineFit, y: Array, with_tails: bool) -> Array:
    """Reweight the fit's nodes value by value, for as long as the results meet the tolerance."""
    family = fit.family
    is_reweightable = len(family.bases) == 1 and not isinstance(family.kernel, PowerKernel)
    if fit.counts.size < _MIN_REWEIGHTED_SIZE or not is_reweightable:
        return np.zeros((1, 0))
    posterior = fit.batch.get_posterior(0)
    points = posterior.scale_points(fit.transform.transform_values(y, np.zeros(len(y), int)))
    logs = _reweight_nodes(posterior.components[0], points, with_tails)
    logs[0] -= np.log(posterior.unit)
    return _transform_logs(family, logs, y)


def _reweight_nodes(
    component: PosteriorComponent[LineModel], points: Array, with_tails: bool
) -> Array:
    rule, base = component.rule, component.model.base
    step, parts = max(1, _BLOCK_SIZE // rule.weights.size), []
    ratios, means = np.ones((1, *rule.weights.shape)), np.ones(1)  # to the fit's own posterior
    for start in range(0, len(points), step):
        block, last_ratio, last_mean = points[start : start + step], ratios[-1], means[-1]
        offset, origin = rule.nodes.standardize_values(block[:, None, None])
        densities = np.exp(base.logpdf(offset, origin)) * rule.nodes.rate
        ratios, maxima = np.empty((len(block) + 1, *rule.weights.shape)), np.empty(len(block))
        ratios[0] = last_ratio
        for index, density in enumerate(densities):
            np.multiply(ratios[index], density, out=ratios[index + 1])
            maxima[index] = ratios[index + 1].max()
            ratios[index + 1] /= maxima[index]
        means, errors = rule.compute_means(ratios[1:])
        previous = np.append(last_mean, means[:-1])
        logs = [np.log(means * maxima / previous)]
        accurate = component.is_accurate(means, errors) & (maxima > 1e-200)
        accurate &= component.is_resolved(block[:, None])
        if with_tails:
            odds = np.exp(base.logit_cdf(offset, origin))
            for probability in (1 / (1 + 1 / odds), 1 / (1 + odds)):
                tails, errors = rule.compute_means(ratios[:-1] * probability)
                logs.append(np.log(tails / previous))
                accurate &= component.is_accurate(tails, errors)
        count = len(block) if accurate.all() else accurate.argmin()
        parts.append(np.array(logs)[:, :count])
        if count < len(block):
            break
    return np.hstack(parts)
