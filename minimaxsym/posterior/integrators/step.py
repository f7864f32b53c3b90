"""The probability that a smooth function of the parameters is positive, on a lattice rule.

A lattice integrates the step at 0 slowly. The function's own distribution is smooth, though, so a
band-limited step has almost the same mean, and a lattice integrates that quickly. The bandwidth is
the one at which the bias and the rule's error are least together.
"""

from functools import cache

import numpy as np
lazy from scipy.special import ndtr

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.lattice import LatticeNodes

_KERNEL_TERMS = 8  # twice as many moments of the kernel vanish
_BANDWIDTHS = 1.6 * 2 ** -np.arange(0, 8, 1 / 3)  # in standard deviations of the function
_BIN_WIDTH, _BIN_COUNT = 2**-8, 2**12  # on each side of the step
_LINEAR_RANGE = 2.0  # in standard deviations; beyond it, the function is on a log scale
_MAX_MARGIN = 1e12


def estimate_positive_probability(
    rule: LatticeNodes, margins: Array, typical_margins: Array
) -> tuple[float, float]:
    """The probability and its error, from the function at the nodes and at some draws."""
    ordered = np.sort(typical_margins).clip(-_MAX_MARGIN, _MAX_MARGIN)
    first, median, third = ordered[np.arange(1, 4) * len(ordered) // 4]
    scale = _LINEAR_RANGE * max((third - first) / 1.35, 1e-14 * abs(median), 1e-100)
    positions = np.arcsinh((margins - median) / scale) + np.arcsinh(median / scale)
    positions = positions * (_LINEAR_RANGE / _BIN_WIDTH) + _BIN_COUNT
    masses = rule.bin_weights(np.fmax(np.minimum(positions, 2 * _BIN_COUNT), 0), 2 * _BIN_COUNT + 2)
    means, errors = rule.combine_shifts(_tabulate_steps() @ masses.T)
    # The bias shows in the change from the next wider kernel, or from any narrower one.
    distances = np.abs(means - means[:, None])
    biases = np.maximum(np.diag(distances, -1), np.triu(distances - 2 * errors).max(1)[1:])
    errors = errors[1:] + biases + 1e-300
    weights = (errors.min() / errors) ** 8  # so that the result is continuous in the margins
    return float(np.clip(weights @ means[1:] / weights.sum(), 0, 1)), float(errors.min())


@cache
def _tabulate_steps() -> Array:
    """The integrals of Gaussian kernels of high order, as (bandwidth, bin)."""
    u = np.arange(-_BIN_COUNT - 1, _BIN_COUNT + 3) * _BIN_WIDTH / _BANDWIDTHS[:, None]
    orders = np.arange(1, _KERNEL_TERMS)
    coefficients = np.zeros(2 * _KERNEL_TERMS)
    coefficients[2 * orders - 1] = -((-1.0) ** orders) / np.cumprod(2.0 * orders)
    series = np.polynomial.hermite_e.hermeval(u, coefficients)
    steps = ndtr(u) + np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi) * series
    return steps[:, 1:-1] - np.diff(steps, 2) / 12  # less the variance that binning adds
