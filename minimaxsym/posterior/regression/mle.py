"""Maximum likelihood by the cross-entropy method, since the maximum may be at a kink or an edge."""

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.lattice import compute_normal_points
from minimaxsym.posterior.regression.likelihood import DesignLikelihood

_MAX_ITERATIONS = 600
_MAX_LOG_RATE_GAIN = 25.0


def maximize_likelihood(likelihood: DesignLikelihood, candidates: Array) -> Array:
    """The parameters at the maximum near the best candidate; NaN if the likelihood is unbounded."""
    base, size = likelihood.base, likelihood.coefficient_count
    dimension = size + likelihood.has_scale
    if size and likelihood.has_pole:
        return np.full(size + 1, np.nan)
    start = mean = candidates[:, likelihood.compute_log_likelihood(candidates).argmax()]
    spreads = np.append(np.full(size, base.peak_width * np.exp(-start[-1])), 1)
    spreads /= max(likelihood.effective_size, 1)
    root, count = np.diag(spreads)[:, :dimension], 256 if dimension <= 3 else 1024
    for iteration in range(_MAX_ITERATIONS if dimension else 0):
        points = mean[:, None] + root @ compute_normal_points(count, dimension, iteration)
        logs = likelihood.compute_log_likelihood(points)
        best = np.argsort(-logs)[: min(count // 12, np.isfinite(logs).sum())]
        if len(best) <= 2 * dimension:
            mean, root = points[:, best[0]] if len(best) else mean, root / 2
            continue
        # Deviations from the previous mean keep the search long in the direction of progress.
        deviations = 1.3 * (points[:, best].T - mean) / np.sqrt(len(best))
        mean, root = points[:, best].mean(1), np.linalg.qr(deviations, mode="r").T[:, :dimension]
        if mean[-1] > start[-1] + _MAX_LOG_RATE_GAIN:
            return np.full(size + 1, np.nan)
        if np.ptp(logs[best]) < 1e-14 * (likelihood.counts.sum() + abs(logs[best[0]])):
            return points[:, best[0]]
    return mean
