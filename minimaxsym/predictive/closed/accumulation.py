"""The states along a series, by cumulative sums, for as long as no value is a new extremum.

A state's sums are relative to its extreme observations, so they are additive while those stay.
"""

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.vectorize import Value
from minimaxsym.predictive.closed.model import ClosedModel, State


def truncate_at_extremum(model: ClosedModel, core: State, values: Array) -> Array:
    """The values up to the first new extremum, that one included."""
    for index, (kind, _, comparison) in enumerate(model.core_reductions, 1):
        if kind == "argmax":
            is_interior = model.executable.array[comparison](*core[1 : index + 1], values) <= 0
        elif kind in ("min", "max"):
            is_interior = values >= core[index] if kind == "min" else values <= core[index]
        else:
            continue
        if not np.all(is_interior):
            values = values[: np.argmin(is_interior) + 1]
    return values


def accumulate_states(model: ClosedModel, core: State, values: Array) -> State | None:
    """The core state before each value; None if a sum overflows."""
    sizes = core[0] + np.arange(float(len(values)))
    fields: list[Value] = []
    for (kind, term, _), start in zip(model.core_reductions, core[1:], strict=True):
        if kind not in ("mean", "rms"):
            fields.append(start)
            continue
        terms = model.executable.array[term](*index_fields(fields, slice(-1)), values[:-1])
        terms = np.broadcast_to(terms, len(values) - 1)  # a conditional can give a scalar
        if kind == "mean":
            fields.append(start + _sum_prefixes(terms - start) / sizes)
        else:  # Welford's update, in units of the initial rms
            increments = np.square(terms / start) * (sizes[:-1] / sizes[1:])
            squares = _sum_prefixes(increments)
            fields.append(start * np.sqrt((core[0] + squares) / sizes))
    return (sizes, *fields) if np.isfinite(index_fields(fields, -1)).all() else None


def index_fields(fields: State | list[Value], index: Array | slice | int) -> State:
    """Index the fields that are arrays."""
    return tuple(field[index] if np.ndim(field) else field for field in fields)


def _sum_prefixes(terms: Array) -> Array:
    """Zero, then each partial sum. `np.cumulative_sum` would copy the result to prepend it."""
    sums = np.zeros(len(terms) + 1)
    np.cumsum(terms, out=sums[1:])
    return sums
