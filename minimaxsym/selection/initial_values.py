"""The values that the codes of `compare` are conditioned on, as bounds: (2, set, value)."""

from collections.abc import Sequence

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.variables import require_integer
from minimaxsym.selection.ranking import INITIAL_SET_COUNT, compute_skewness_sign


def take_initial_values(data: Observations, min_size: int, initial: int) -> Array:
    """The one set of the first `initial` values."""
    size = require_integer(initial, "initial", min_size, data.size - 1)
    index = np.searchsorted(np.cumsum(data.weights), np.arange(size), "right")
    if (data.left_censored | data.right_censored)[index].any():
        raise MinimaxError(
            f"initial={size} includes a censored value that has only one bound. Put uncensored "
            "values or intervals first."
        )
    return np.array([data.lower_bounds, data.upper_bounds])[:, None, index]


def draw_initial_values(data: Observations, size: int, families: Sequence[Family]) -> Array:
    """Seeded sets of distinct uncensored values, which do not depend on their order or units.

    If those are too few, the sets also take intervals that do not overlap.
    """
    is_usable = ~data.censored
    sign = compute_skewness_sign(data.values, data.counts)
    if size == 1 and (data.values[is_usable].any() or data.interval_censored.any()):
        is_usable &= data.values != 0  # a lone zero says nothing of a scale
    rng = np.random.RandomState(0)  # its stream is fixed across NumPy versions
    distinct, index = np.unique(sign * data.values[is_usable], return_inverse=True)
    if len(distinct) < size:
        return _draw_intervals(data, is_usable | _find_usable_intervals(data, families), size, rng)
    counts = np.bincount(index, data.weights[is_usable])
    sets = [
        rng.choice(distinct, size, False, counts / counts.sum()) for _ in range(INITIAL_SET_COUNT)
    ]
    return sign * np.array([sets, sets])


def _find_usable_intervals(data: Observations, families: Sequence[Family]) -> Array:
    """Not those that reach the end of a transform's domain or a scale's origin: one-sided ones."""
    is_usable = data.interval_censored
    for family in families:
        transform = family.transform
        ends = [end for end in (transform.lower, transform.upper) if end.is_number]
        for end in map(float, ends + [0] * (not family.group.has_location)):
            is_usable = is_usable & ((end < data.lower_bounds) | (data.upper_bounds < end))
    return is_usable


def _draw_intervals(
    data: Observations, is_usable: Array, size: int, rng: np.random.RandomState
) -> Array:
    bounds = np.array([data.lower_bounds, data.upper_bounds])[:, is_usable]
    bounds, index = np.unique(bounds, axis=1, return_inverse=True)
    counts, (lower, upper), sets = np.bincount(index, data.weights[is_usable]), bounds, []
    for _ in range(100 * INITIAL_SET_COUNT):
        weights = counts.astype(float)
        members: list[int] = []
        while len(members) < size and weights.any():
            members.append(drawn := rng.choice(len(weights), p=weights / weights.sum()))
            # An interval may touch another one, but not an uncensored value.
            gaps = np.maximum(lower - upper[drawn], lower[drawn] - upper)
            weights *= (gaps > 0) | (gaps == 0) & (lower < upper) & (lower[drawn] < upper[drawn])
        sets += [members] * (len(members) == size)
        if len(sets) == INITIAL_SET_COUNT:
            return bounds[:, sets]
    raise MinimaxError(
        f"The codes need {size} distinct uncensored values, or intervals that do not overlap, but "
        "the data have fewer."
    )
