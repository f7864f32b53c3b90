"""Reduce observations to a state."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.vectorize import BLOCK_SIZE, Value
from minimaxsym.predictive.closed.model import ClosedModel, State
lazy from minimaxsym.codegen.closed.state import Reduction

TILE_SIZE = 4 * BLOCK_SIZE


def reduce_floats(model: ClosedModel, values: Sequence[float]) -> State | None:
    """The core state of a few floats, without NumPy; None if the general path must check them."""
    size, functions = float(len(values)), model.executable.scalar
    if not (size and math.isfinite(sum(values))):
        return None
    if model.is_bounded and not model.contains_range(min(values), max(values)):
        return None
    state: list[float] = []
    try:
        for kind, term, comparison in model.core_reductions:
            if kind == "first":
                state.append(values[0])
            elif kind in ("min", "max"):
                state.append(min(values) if kind == "min" else max(values))
            elif kind == "mean":
                state.append(math.fsum(map(partial(functions[term], *state), values)) / size)
            elif kind == "rms":
                norm = math.hypot(*map(partial(functions[term], *state), values))
                state.append(norm / math.sqrt(size))
            else:
                candidate = max(values, key=partial(functions[term], *state))
                state.append(max(values, key=partial(functions[comparison], *state, candidate)))
        is_valid = math.isfinite(sum(state)) and functions["check_conditions__all"](size, *state)
    except ArithmeticError, ValueError:
        return None
    return (size, *state) if is_valid else None


def reduce_observations(model: ClosedModel, observations: Observations) -> State:
    """The full state of each sample, which must not be empty."""
    values, counts = observations.values, observations.counts
    if not observations.shape:
        return tuple(map(float, _reduce_columns(model, values, counts)))
    rows = values.reshape(-1, values.shape[-1])
    fields = np.empty((len(model.reductions), len(rows)))
    row_count = max(1, TILE_SIZE // min(rows.shape[1], 64))
    for start in range(0, len(rows), row_count):
        batch = slice(start, start + row_count)
        state = _reduce_columns(model, rows[batch].T, counts)
        for field, value in zip(fields, state[1:], strict=True):
            field[batch] = value
    return (float(observations.size), *fields.reshape(-1, *observations.shape))


def _reduce_columns(model: ClosedModel, columns: Array, counts: Array | None) -> State:
    """Reduce along the first axis, a tile at a time."""
    length = max(1, TILE_SIZE // columns[0].size)

    def reduce_from(start: int) -> State:
        tile = slice(start, start + length)
        model.validate_values(values := np.ascontiguousarray(columns[tile]))
        return reduce_tile(model, values, None if counts is None else counts[tile])

    return reduce(model.merge_states, map(reduce_from, range(0, len(columns), length)))


def reduce_tile(
    model: ClosedModel, values: Array, counts: Array | None = None, core_only: bool = False
) -> State:
    """The state of each column of validated values."""
    weights = np.ones(len(values)) if counts is None else counts
    size, functions = float(weights.sum()), model.executable.array
    state: list[Value] = []
    with np.errstate(all="ignore"):
        for kind, term, comparison in model.core_reductions if core_only else model.reductions:
            if kind == "first":  # the value with the largest weight cannot be far from the mean
                state.append(values[weights.argmax()].copy())
            elif kind in ("min", "max"):
                state.append(getattr(values, kind)(0))
            elif kind == "argmax":
                candidate = _take_argmax(values, functions[term](*state, values))
                state.append(_take_argmax(values, functions[comparison](*state, candidate, values)))
            else:
                terms = np.broadcast_to(functions[term](*state, values), values.shape)
                state.append(_average_terms(kind, terms, weights, size))
    return (size, *state)


def _take_argmax(values: Array, keys: Array) -> Array:
    indices = np.broadcast_to(keys, values.shape).argmax(0, keepdims=True)
    return np.take_along_axis(values, indices, 0)[0]


def _average_terms(kind: Reduction, terms: Array, weights: Array, size: float) -> Array:
    if kind == "mean":
        mean = weights @ terms / size
        return mean if np.isfinite(mean).all() else weights / size @ terms
    rms = np.sqrt(weights @ (terms * terms) / size)
    if rms.min() > 1e-140 and rms.max() < 1e140:
        return rms
    unit = np.maximum(abs(terms).max(0), 1e-300)
    return unit * np.sqrt(weights @ (terms / unit) ** 2 / size)
