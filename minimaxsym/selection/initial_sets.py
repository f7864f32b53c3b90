"""The rows that a code is conditioned on, drawn independently of their order and units."""

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.variables import require_integer
from minimaxsym.selection.ranking import INITIAL_SET_COUNT, compute_skewness_sign

# A linear congruential generator, whose stream never changes.
_MULTIPLIER, _INCREMENT, _SEED_STEP = np.array(
    [6364136223846793005, 1442695040888963407, 0x9E3779B97F4A7C15], np.uint64
)
_MIN_PIVOT = 1e-3
_MAX_BATCH_SIZE = 2**20  # entries of the rows that are drawn at a time


def select_leading_rows(fit: LeastSquares, initial: object) -> tuple[Array, Array]:
    """The one initial set of the first `initial` rows, and its R factor."""
    count = require_integer(initial, "initial", 0, fit.row_count - 1)
    r_factor = fit.factorize_leading_rows(count)
    if count < fit.min_observations:
        cause = "They are fewer than the unknowns"
    elif columns := fit.find_dependent_columns(r_factor):
        cause = fit.describe_dependence(columns)
    else:
        return np.arange(count)[None], r_factor[None]
    least = fit.find_min_initial_rows()
    remedy = f"The least that works is initial={least}" if least < fit.row_count else "None works"
    raise MinimaxError(
        f"The first {count} rows cannot start the code of the largest model. {cause}. "
        f"{remedy}; the default draws its own rows."
    )


def draw_initial_sets(fit: LeastSquares) -> Array:
    """Row indices, as (set, row): seeded sets of the least size from which q* exists."""
    size, order = fit.min_observations, _sort_rows(fit)
    # In these coordinates the columns are orthonormal, so one tolerance suits any units.
    inverse = np.linalg.inv(fit.r_factor[:size, :size]) * np.sqrt(fit.row_count)
    seeds = np.arange(1, INITIAL_SET_COUNT + 1, dtype=np.uint64) * _SEED_STEP

    def get_indices(states: Array) -> Array:
        return order[((states >> np.uint64(11)) * 2.0**-53 * fit.row_count).astype(np.intp)]

    def get_rows(indices: Array) -> Array:
        rows = fit.standardize_rows(indices.ravel())[:, :size] @ inverse
        return rows.reshape(*indices.shape, size)

    # A set keeps each drawn row that increases its rank. Most often those are all the new rows.
    draws = get_indices(_advance_seeds(seeds, 4 * size)).tolist()
    sets = np.array([[*dict.fromkeys(draw), *draw][:size] for draw in draws])
    pivots = np.linalg.diagonal(np.linalg.qr(get_rows(sets).mT, mode="r"))
    deficient = np.flatnonzero((np.abs(pivots) < _MIN_PIVOT).any(1))
    bases = np.zeros((INITIAL_SET_COUNT, size, size))
    for rank in range(size):
        pending, batch_size = deficient, 2
        while len(pending):  # the rows' squared residuals have the mean size − rank, so one passes
            states, basis = _advance_seeds(seeds[pending], batch_size), bases[pending, :rank]
            rows = get_rows(drawn := get_indices(states))
            for _ in range(2):
                rows -= rows @ basis.mT @ basis
            passes = (norms := np.linalg.norm(rows, axis=2)) >= _MIN_PIVOT
            is_found, first = passes.any(1), passes.argmax(1)
            seeds[pending] = states[range(len(pending)), np.where(is_found, first, -1)]
            found, index = pending[is_found], (np.flatnonzero(is_found), first[is_found])
            sets[found, rank], bases[found, rank] = drawn[index], rows[index] / norms[*index, None]
            pending = pending[~is_found]
            batch_size = min(8 * batch_size, _MAX_BATCH_SIZE // (size * INITIAL_SET_COUNT))
    return sets[:, ::-1]


def _advance_seeds(seeds: Array, count: int) -> Array:
    """The next states of each seed."""
    powers = np.cumprod(np.full(count, _MULTIPLIER))
    return seeds[:, None] * powers + _INCREMENT * (np.cumsum(powers) - powers + np.uint64(1))


def _sort_rows(fit: LeastSquares) -> Array:
    """A canonical order: by the response, and ties by a combination of the standardized columns."""
    sign = compute_skewness_sign(fit.design.y)
    response = sign * fit.design.y
    order = np.argsort(response)
    if np.diff(response[order]).all():
        return order
    correlation = np.round(sign * fit.r_factor[:, 1:-1].T @ fit.r_factor[:, -1], 7)
    rank = np.argsort(np.argsort(np.abs(correlation), kind="stable"))
    weights = np.where(correlation < 0, -1, 1) * np.sin(1.0 + rank)
    blocks = (fit.standardize_rows(slice(i, i + 4096)) for i in range(0, fit.row_count, 4096))
    return np.lexsort((np.concatenate([block[:, 1:-1] @ weights for block in blocks]), response))
