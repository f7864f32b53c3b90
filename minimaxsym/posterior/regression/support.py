"""Linear programs over the parameters at which bounded errors all lie inside their support."""

import math
from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import linprog

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow


def find_support(likelihood: DesignLikelihood, rows: Sequence[FutureRow]) -> Array:
    """The least and the greatest value with a positive predictive density, as (2, row)."""
    base, support = likelihood.base, np.repeat([[-np.inf], [np.inf]], len(rows), axis=1)
    is_one_sided = np.isinf([base.lower, base.upper]).any()
    is_scalable = likelihood.has_scale and base.lower <= 0 <= base.upper
    if not likelihood.is_bounded or (likelihood.has_intercept and (is_one_sided or is_scalable)):
        return support
    row, shift, edge, sign = likelihood.edge_constraints
    levels = sign * (likelihood.response[row] + shift)
    matrix = sign[:, None] * np.column_stack([likelihood.basis[row], edge])
    sigma_bounds = (0, None) if likelihood.has_scale else (1, 1)
    bounds = [(None, None)] * likelihood.coefficient_count + [sigma_bounds]
    for side, end in enumerate((base.lower, base.upper)):
        for index, future in enumerate(rows if np.isfinite(end) else []):
            cost = (1 - 2 * side) * np.append(future.basis, end / future.root_weight)
            result = linprog(cost, matrix, levels, bounds=bounds)
            if result.success:
                support[side, index] = (1 - 2 * side) * result.fun
    return support


def maximize_margin(likelihood: DesignLikelihood, rate: float) -> Array | None:
    """Parameters that keep all errors inside the support, by a linear program; None if none do.

    Its variables are rate · coefficients, the rate as a multiple of `rate`, and the margin. A small
    cost on the errors' sum and on the rate keeps the solution near the posterior.
    """
    row, shift, edge, sign = likelihood.edge_constraints
    max_margin = likelihood.base.peak_width / len(row)
    errors = sign[:, None] * np.column_stack(
        [-likelihood.basis[row], rate * (likelihood.response[row] + shift)]
    )
    matrix = np.column_stack([-errors, np.full(len(row), max_margin)])
    positive_rate = np.append(np.zeros(likelihood.coefficient_count), [-1, 1])
    cost = np.append(1e-3 * errors.mean(0) / likelihood.base.peak_width, -1)
    rate_bounds = (0, None) if likelihood.has_scale else (1, 1)
    bounds = [(None, None)] * likelihood.coefficient_count + [rate_bounds, (None, 1)]
    result = linprog(cost, [*matrix, positive_rate], [*-sign * edge, 0], bounds=bounds)
    if not (result.success and result.x[-1] > 1e-9):
        return None
    return np.append(result.x[:-2] / (rate * result.x[-2]), math.log(rate * result.x[-2]))
