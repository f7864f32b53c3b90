"""Means of a function of a vector, on independent copies of a rule, whose spread is the error."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.lattice import SHIFT_COUNT, compute_normal_points

type Cubature = tuple[Array, Array]  # points as (copy, point, coordinate), and their weights

MAX_LATTICE_DIMENSION = 8
DRAW_COUNT = 2**18
_POINT_COUNTS = (2**9, 2**12, 2**15)  # in each copy
_TOLERANCE, _MAX_ERROR = 1e-6, 2e-2  # standard errors, relative to the mean magnitude
_STRETCH, _GROWTH = 1.3, 1.1  # of the proposal, whose coordinates are sinh of normal ones


def generate_lattices(draws: Array, logpdf: Callable[[Array], Array]) -> Iterator[Cubature]:
    """Importance sampling, from a heavy-tailed density that matches the bulk of the draws."""
    centre, dim = np.median(draws, 0), draws.shape[1]
    deviations = draws - centre
    lengths = np.hypot.reduce(deviations / np.median(np.abs(deviations), 0), axis=1)
    bulk = deviations[lengths < np.quantile(lengths, 0.95)]
    factor = np.linalg.qr(bulk / math.sqrt(len(bulk)), "r")
    for count in _POINT_COUNTS:
        normals = np.array([compute_normal_points(count, dim, s).T for s in range(SHIFT_COUNT)])
        points = centre + _STRETCH * np.sinh(_GROWTH * normals) @ factor
        logs = logpdf(points.reshape(-1, dim)).reshape(SHIFT_COUNT, count)
        logs += (normals**2 / 2 + np.log(np.cosh(_GROWTH * normals))).sum(-1)
        yield points, np.exp(logs - logs.max())


def average_function(
    function: Callable[[Array], Array], cubatures: Iterable[Cubature], box: Array, conditional: bool
) -> Array:
    """The integral over the box, on the first rule that meets the tolerance, or else the last."""
    for points, weights in cubatures:
        is_inside = ((box[0] <= points) & (points <= box[1])).all(-1)
        if not (mask := is_inside & (weights > 1e-25)).any():
            error = math.inf
            continue
        values = function(points[mask])
        terms = np.zeros(weights.shape + values.shape[1:])
        terms[mask] = (values.T * weights[mask]).T
        masses = (weights * (is_inside | (not conditional))).sum(1)
        mean = terms.sum((0, 1)) / masses.sum()
        residuals = terms.sum(1) - np.multiply.outer(masses, mean)
        spread = residuals.std(0, ddof=1) * math.sqrt(len(masses))
        if (error := np.max(spread / (np.abs(terms).sum((0, 1)) + 1e-300))) <= _TOLERANCE:
            break
    if not error <= _MAX_ERROR:
        raise MinimaxError(
            f"the expectation has the relative standard error {error:.2g}: it may diverge, or lie "
            "where the predictive has almost no mass"
        )
    return mean
