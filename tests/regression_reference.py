"""Section IV's printed formulas, evaluated directly, and seeded test data."""

import itertools
import math

import numpy as np
from scipy import stats
from scipy.special import gammaln


def generate_correlated_data(rows, columns, effects=(), seed=0, correlation=0.5):
    rng = np.random.default_rng(seed)
    own, shared = rng.normal(size=(rows, columns)), rng.normal(size=(rows, 1))
    x = math.sqrt(1 - correlation) * own + math.sqrt(correlation) * shared
    return x, x[:, : len(effects)] @ np.array(effects, float) + rng.normal(size=rows)


def add_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


def compute_log_marginal(x, y, sigma=None, weights=None):
    """log ∫ likelihood dβ, or dβ dσ/σ. `x` holds the intercept's column, if there is one."""
    (count, size), roots = x.shape, np.ones(len(y)) if weights is None else np.sqrt(weights)
    diagonal = np.diag(np.linalg.qr(np.column_stack([x, y]) * roots[:, None], mode="r"))
    rss, free = (diagonal[size:] ** 2).sum(), count - size
    common = np.log(roots).sum() - np.log(abs(diagonal[:size])).sum()
    if sigma:
        return common - free / 2 * math.log(2 * math.pi * sigma**2) - rss / (2 * sigma**2)
    return common + gammaln(free / 2) - free / 2 * math.log(math.pi * rss) - math.log(2)


def compute_bits(x, y, initial, sigma=None, weights=None):
    """The code length of all rows, given those numbered in `initial`."""
    part = compute_log_marginal(
        x[initial], y[initial], sigma, None if weights is None else weights[initial]
    )
    return (part - compute_log_marginal(x, y, sigma, weights)) / math.log(2)


def score_all_models(blocks, y, sets, sigma=None, keep=(), model_code="uniform", weights=None):
    """Each subset of the terms, whose columns are `blocks`, with its bits; the best first."""
    free, scores = [term for term in range(len(blocks)) if term not in keep], {}
    for size in range(len(free) + 1):
        by_size = math.log2((len(free) + 1) * math.comb(len(free), size))
        for chosen in itertools.combinations(free, size):
            model = tuple(sorted([*keep, *chosen]))
            x = np.column_stack([np.ones(len(y)), *(blocks[term] for term in model)])
            scores[model] = np.mean([compute_bits(x, y, rows, sigma, weights) for rows in sets])
            scores[model] += len(free) if model_code == "uniform" else by_size
    return dict(sorted(scores.items(), key=lambda item: item[1]))


def build_textbook_predictive(x, y, row, sigma=None):
    inverse, free = np.linalg.pinv(x), len(y) - x.shape[1]
    centre, spread = row @ inverse @ y, np.sqrt(1 + ((row @ inverse) ** 2).sum(axis=-1))
    if sigma:
        return stats.norm(centre, sigma * spread)
    return stats.t(free, centre, spread * np.linalg.norm(y - x @ inverse @ y) / math.sqrt(free))
