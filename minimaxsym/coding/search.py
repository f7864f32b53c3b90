"""Choosing a model by the length of its code. Free to change: a decoder never searches."""

from collections.abc import Callable
from functools import cache

import numpy as np

from minimaxsym.coding.kernel import FLAG_REPEATS, FLAG_ZEROS, NO_FLAG
from minimaxsym.coding.model import SeriesModel, encode_integers
from minimaxsym.numerics.arrays import Array

ORDERS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 13, 16, 26, 32)  # 8, 13 and 26 span a week, year and day
SEGMENT_COUNT, SEGMENT_LENGTH = 4, 2048
FLAG_FREQUENCY = 0.1  # the search tries a flag for repeats or zeros above this frequency
PLAIN_MARGIN = 1.01  # the adaptive model must beat q* by more than this
LONG_SERIES, LONG_PLAIN_ORDER = 100_000, 4  # q* refits at every value, at a cost of order²


def sample_segments(values: Array) -> list[Array]:
    """Return a short series whole, or evenly spaced segments of a long one."""
    if len(values) <= SEGMENT_COUNT * SEGMENT_LENGTH:
        return [values]
    starts = np.linspace(0, len(values) - SEGMENT_LENGTH, SEGMENT_COUNT).astype(int)
    return [values[start : start + SEGMENT_LENGTH] for start in starts]


def search_models(values: Array, kind: str, order: int | None) -> tuple[list[SeriesModel], int]:
    """Return the candidates for the whole series, and the first one's bytes on the sample."""
    segments = sample_segments(values)
    measure_size = cache(lambda model: sum(len(encode_integers(s, model)) for s in segments))
    orders = [p for p in ORDERS if 6 * p <= len(values)] if order is None else [order]
    if kind == "plain":
        plain = min(map(SeriesModel, orders), key=measure_size)
        return [plain], measure_size(plain)

    flags = _find_candidate_flags(np.concatenate(segments))
    adaptive = _search_adaptive(measure_size, orders, flags)
    if kind == "auto":
        max_order = min(adaptive.order + 1, LONG_PLAIN_ORDER if len(values) > LONG_SERIES else 8)
        plain_orders = [p for p in orders if p <= max_order] or orders
        plain = min(map(SeriesModel, plain_orders), key=measure_size)
        if measure_size(plain) <= PLAIN_MARGIN * measure_size(adaptive):
            # One outlier outside the sample inflates the size under q*, so both are candidates.
            return [plain, adaptive], measure_size(plain)
    return [adaptive], measure_size(adaptive)


def _search_adaptive(
    measure_size: Callable[[SeriesModel], int], orders: list[int], flags: list[int]
) -> SeriesModel:
    model = SeriesModel(orders[min(1, len(orders) - 1)], degrees=4, memory=5)
    settings = {
        "flag": flags,
        "order": orders,
        "degrees": (1, 2, 4, 8, 32),
        "memory": (2, 3, 5, 7, 10),
    }
    for name, choices in settings.items():
        model = min((model._replace(**{name: choice}) for choice in choices), key=measure_size)
    return model


def _find_candidate_flags(values: Array) -> list[int]:
    masks = {FLAG_REPEATS: values[1:] == values[:-1], FLAG_ZEROS: values == 0}
    return [NO_FLAG, *(flag for flag, mask in masks.items() if np.mean(mask) > FLAG_FREQUENCY)]


def choose_origin_index(values: Array) -> int:
    """Return the index of a value frequent enough for a flag, or else 0."""
    sample = np.concatenate(sample_segments(values))
    distinct, counts = np.unique(sample, return_counts=True)
    if counts.max() <= max(FLAG_FREQUENCY * len(sample), 2):
        return 0
    return int(np.argmax(values == distinct[counts.argmax()]))
