"""Decide whether the posterior of a censored linear model is proper, from the rows alone.

In the coordinates (rate · coefficients, rate) every bound on an error is linear. The integral can
diverge only as σ grows, along a direction of the coefficients that no row resists, or as σ → 0 on
planes that agree with every row.
"""

import itertools
import math

import numpy as np
lazy from scipy.optimize import linprog

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.posterior.regression.likelihood import DesignLikelihood

_RANK_TOLERANCE = 1e-10
_MAX_SUBSETS = 200_000


class UnboundedCoefficientsError(ImproperPosteriorError):
    """The coefficients can move along `direction`, which changes no exact or interval row."""

    def __init__(self, direction: Array, is_separated: bool) -> None:
        super().__init__(direction, is_separated)
        self.direction, self.is_separated = direction, is_separated


def require_proper_posterior(likelihood: DesignLikelihood) -> None:
    """With power tails, `ElementalSubsets` also checks the planes that only some rows agree on."""
    _require_bounded_coefficients(likelihood)
    if not likelihood.has_scale:
        return
    if likelihood.residual_degrees < 1:
        raise ImproperPosteriorError(
            "The posterior is improper: the marginal diverges as σ grows. It needs more values "
            f"that are uncensored or in intervals ({likelihood.effective_size:g}) than there are "
            f"coefficients ({likelihood.coefficient_count}). Give sigma, or use fewer terms."
        )
    _require_decay_at_small_scales(likelihood)


def _require_bounded_coefficients(likelihood: DesignLikelihood) -> None:
    is_tail = np.isinf(likelihood.widths)
    directions = _find_null_space(likelihood.basis[~is_tail])
    if not directions.size:
        return
    # A row's tail probability decays where its normal has a negative product with the direction.
    normals = likelihood.basis[is_tail] @ directions * np.sign(likelihood.widths[is_tail, None])
    is_moved = np.abs(normals).max(1) > _RANK_TOLERANCE
    normals = normals[is_moved]
    is_strict, direction = _find_interior_point(normals)
    if is_strict.any():
        raise UnboundedCoefficientsError(directions @ direction, True)
    indices = np.where(likelihood.widths > 0, *likelihood.base.tail_indices[::-1])
    orders = (indices * likelihood.counts)[is_tail][is_moved]
    is_heavy = orders.min() < directions.shape[1] + 1e-6
    if is_heavy and (slow := _find_slow_decay(normals, orders)) is not None:
        raise UnboundedCoefficientsError(directions @ slow, False)


def _find_slow_decay(normals: Array, orders: Array) -> Array | None:
    """A direction in a cone of k dimensions on which the tails decay as a power of at most k.

    Such a cone is spanned by rays on which all but one of the dimensions are fixed by rows.
    """
    normals, index = np.unique(normals.round(12), axis=0, return_inverse=True)
    orders, size = np.bincount(index, np.minimum(orders, 1e6)), normals.shape[1]
    matrices = normals[_list_subsets(len(normals), size - 1)]
    rays = np.linalg.svd(np.pad(matrices, ((0, 0), (0, 1), (0, 0)))).Vh[:, -1]
    rays = np.vstack([rays, -rays])
    decays, first = np.unique(rays @ normals.T < -1e-9, axis=0, return_index=True)
    for dimension in range(1, size + 1):
        is_slow = decays @ orders < size + 1e-6
        subsets = np.flatnonzero(is_slow)[_list_subsets(is_slow.sum(), dimension)]
        for cone in rays[first[subsets[decays[subsets].any(1) @ orders < dimension + 1e-6]]]:
            if np.linalg.matrix_rank(cone, 1e-9) == dimension:
                return cone.sum(0)
    return None


def _list_subsets(count: int, size: int) -> Array:
    if math.comb(count, size) * count > 100 * _MAX_SUBSETS or math.comb(count, size) > _MAX_SUBSETS:
        raise ImproperPosteriorError(
            "The posterior may be improper: with tails this heavy, too many coefficients rest on "
            "censored rows alone for that to be decided. Use fewer terms, or lighter tails."
        )
    subsets = list(itertools.combinations(range(count), size))
    return np.array(subsets, int).reshape(len(subsets), size)


def _require_decay_at_small_scales(likelihood: DesignLikelihood) -> None:
    """Planes that agree with every row fill a volume σ^k, and each exact value gives 1/σ."""
    rows = np.column_stack([likelihood.basis, -likelihood.response])
    directions = _find_null_space(rows[likelihood.widths == 0])
    if not directions.size:
        return
    end_rows, shifts = likelihood.ends
    ends = rows[end_rows] - np.outer(shifts, np.eye(rows.shape[1])[-1])
    signs = np.where(shifts > 0, -1, np.sign(likelihood.widths[end_rows]))
    normals = np.vstack([ends * signs[:, None], np.eye(rows.shape[1])[-1]])  # the last is the rate
    is_strict = _find_interior_point(normals @ directions)[0]
    if not is_strict[-1]:
        return
    free_count = _find_null_space(ends[~is_strict[:-1], :-1]).shape[1]
    if likelihood.size >= likelihood.coefficient_count - free_count:
        raise ImproperPosteriorError(
            "The posterior is improper: the marginal diverges as σ → 0, since one plane passes "
            "through every uncensored value and agrees with every bound. Give sigma, or use "
            "fewer terms."
        )


def _find_null_space(rows: Array) -> Array:
    """Orthonormal columns that are orthogonal to the rows, whose entries are of order 1."""
    square = np.linalg.qr(np.vstack([rows, np.zeros((rows.shape[1],) * 2)]), mode="r")
    _, values, vectors = np.linalg.svd(square)
    return vectors[values <= _RANK_TOLERANCE * values.max(initial=1)].T


def _find_interior_point(normals: Array) -> tuple[Array, Array]:
    """In the cone normals @ point >= 0: the constraints that can be strict, and such a point.

    Each program finds a point that is strict in at least one more constraint.
    """
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals = np.where(lengths > _RANK_TOLERANCE, normals / lengths, 0)
    is_strict, point = np.zeros(len(normals), bool), np.zeros(normals.shape[1])
    while not is_strict.all():
        cost = -normals[~is_strict].sum(0)
        step = linprog(cost, -normals, np.zeros(len(normals)), bounds=(-1e3, 1e3)).x
        if step is None or not (is_new := (normals @ step > 1e-5) & ~is_strict).any():
            break
        is_strict, point = is_strict | is_new, point + step
    return is_strict, point
