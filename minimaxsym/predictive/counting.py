"""How many of several independent values lie beyond a limit, at given parameters."""

import numpy as np
lazy from scipy.special import betainc, betaincc, gammaln, xlogy

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

MAX_CONVOLUTION_COST = 200_000  # products at each node


def split_probability(low: Array, high: Array) -> tuple[Array, Array]:
    """The probabilities beyond and within an interval, from the cdf's log odds at its ends."""
    within = expit(-np.maximum(low, -high)) - expit(np.minimum(low, -high))
    return expit(low) + expit(-high), np.maximum(within, 0)


def compute_binomial_tail(beyond: Array, within: Array, n: int, k: int, holds: bool) -> Array:
    """The probability that at least k of n values lie within or, if not `holds`, that fewer do."""
    if k == 1 < n:
        return compute_binomial_tail(within, beyond, n, n, not holds)
    rare = beyond < within
    if k == n:
        log_holds = n * np.where(rare, np.log1p(-beyond), np.log(within))
        return np.exp(log_holds) if holds else -np.expm1(log_holds)
    probability = np.empty(np.shape(beyond))
    of_beyond, of_within = (betaincc, betainc) if holds else (betainc, betaincc)
    probability[rare] = of_beyond(n - k + 1, k, beyond[rare])
    probability[~rare] = of_within(k, n - k + 1, within[~rare])
    return probability


def compute_count_tail(beyond: Array, within: Array, counts: Array, k: int, holds: bool) -> Array:
    """The same for groups of values, along axis 0, that differ in their probabilities."""
    n = int(counts.sum())
    if len(counts) == 1:
        return compute_binomial_tail(beyond[0], within[0], n, k, holds)
    if 2 * k > n + 1:
        return compute_count_tail(within, beyond, counts, n - k + 1, not holds)
    if k * np.minimum(counts + 1, k).sum() > MAX_CONVOLUTION_COST:
        raise MinimaxError(
            f"a limit on value number {k} from one end of {n}, in {len(counts)} groups, needs more "
            f"than {MAX_CONVOLUTION_COST:,} terms; merge similar groups, or choose k nearer an end"
        )
    # The probabilities of 0 to k − 1 values within so far, and that of more.
    masses, reached = np.zeros((k, *beyond.shape[1:])), np.zeros(beyond.shape[1:])
    masses[0] = 1
    for out, inside, count in zip(beyond, within, counts.astype(int).tolist(), strict=True):
        terms = _compute_binomial_masses(out, inside, count, min(count + 1, k))
        tail = compute_binomial_tail(out, inside, count, k, True) if count >= k else 0 * out
        updated = masses * terms[0]
        reached += masses[0] * tail
        for index in range(len(terms) - 1, 0, -1):
            tail = tail + terms[index]
            reached += masses[k - index] * tail
            updated[index:] += masses[:-index] * terms[index]
        masses = updated
    return reached if holds else masses.sum(0)


def _compute_binomial_masses(beyond: Array, within: Array, n: int, length: int) -> Array:
    if n == 1:
        return np.array([beyond, within])[:length]
    k = np.arange(length).reshape(-1, *[1] * beyond.ndim)
    log_beyond = np.where(within < beyond, (n - k) * np.log1p(-within), xlogy(n - k, beyond))
    log_choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return np.exp(log_choices + xlogy(k, within) + log_beyond)


# These two save the import of SciPy, which a limit with k = n does not need.
def expit(log_odds: Array) -> Array:
    return np.exp(-np.logaddexp(0, -log_odds))


def logit(p: Array | float) -> Array:
    return np.log(p) - np.log1p(-p)
