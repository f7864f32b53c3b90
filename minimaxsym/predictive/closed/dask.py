"""Reduce a Dask array on its workers, by merging the states of its chunks."""

from functools import reduce
from itertools import batched

import dask

from minimaxsym.data.observations import move_observations_last, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.closed.model import ClosedModel, State
from minimaxsym.predictive.closed.reduction import reduce_observations
from minimaxsym.symbolic.conditions import build_sample_size_error

_MERGE_FAN_IN = 16


def reduce_dask_array(
    model: ClosedModel, data: dask.array.Array, counts: object, axis: int | None
) -> State:
    """The state of a Dask array or series. Only states are transferred between workers."""
    if counts is not None:
        raise MinimaxError("counts cannot be used with a Dask array; compute the array first")
    data = data.to_dask_array() if hasattr(data, "to_dask_array") else data
    array: dask.array.Array = move_observations_last(data, axis, "the data")
    if array.ndim > 1:
        array = array.rechunk(dict.fromkeys(range(array.ndim - 1), -1))
    shared = dask.delayed(model, traverse=False)
    states = [dask.delayed(_reduce_chunk)(shared, chunk) for chunk in array.to_delayed().ravel()]
    while len(states) > 1:
        groups = batched(states, _MERGE_FAN_IN, strict=False)
        states = [dask.delayed(_merge_chunk_states)(shared, *group) for group in groups]
    if (state := states[0].compute()) is None:
        raise build_sample_size_error(0, model.min_observations)
    return state


def _reduce_chunk(model: ClosedModel, chunk: Array) -> State | None:
    if not chunk.size:
        return None
    return reduce_observations(model, read_observations(chunk, None, -1, "each chunk"))


def _merge_chunk_states(model: ClosedModel, *states: State | None) -> State | None:
    nonempty = [state for state in states if state is not None]
    return reduce(model.merge_states, nonempty) if nonempty else None
