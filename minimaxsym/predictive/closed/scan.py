"""Score each value of a series given the values before it, without a Python loop over them.

A batch of the series is cut into runs that advance in parallel. Each run starts from the merged
state of all before it, so the accuracy is that of `merge_states`. Where one long series seldom
has a new extremum, cumulative sums are faster.
"""

import math
from functools import partial

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_integer_range
from minimaxsym.numerics.vectorize import BLOCK_SIZE
from minimaxsym.predictive.closed.accumulation import (
    accumulate_states,
    index_fields,
    truncate_at_extremum,
)
from minimaxsym.predictive.closed.evaluation import compute_log_tail
from minimaxsym.predictive.closed.model import ClosedModel, State
from minimaxsym.predictive.closed.reduction import TILE_SIZE, reduce_tile

_MAX_RUN_LENGTH = 64
_FIRST_BATCH_SIZE = 4096  # small sample sizes take other branches, so they get their own batch
_MAX_SUM_LENGTH = 4 * BLOCK_SIZE  # of one cumulative sum
_MAX_RESTARTS = 32  # of the cumulative sums, besides one in each _RESTART_INTERVAL values
_RESTART_INTERVAL = 2000


def score_sequence(model: ClosedModel, observations: Observations, with_tails: bool) -> Array:
    """Stacked: each value's bits given those before it, and `with_tails` its log cdf and log sf.

    The first `min_observations` values are omitted. A score is NaN while the values are tied.
    """
    model.validate_values(observations.values)
    rows, start = observations.values.reshape(-1, observations.size), model.min_observations
    scores = np.full((3 if with_tails else 1, *rows.shape), np.nan)
    final = np.empty((model.core_size, len(rows)))
    with np.errstate(all="ignore"):
        for first in range(0, len(rows), BLOCK_SIZE):
            batch = slice(first, first + BLOCK_SIZE)
            state = _Scanner(model, with_tails).scan_rows(rows[batch], scores[:, batch])
            final[:, batch] = np.broadcast_arrays(*state)
    size_term = partial(model.executable.call_function, "compute_logpdf_term__size")
    for sizes, logs in interpolate_integer_range(size_term, start, observations.size):
        scores[0, :, sizes] += logs
        scores[0, :, sizes] *= -1 / math.log(2)
    fields = final[1:].reshape(-1, *observations.shape)
    model.validate_state((float(final[0, 0]), *fields), allow_ties=True)
    return scores.reshape(len(scores), *observations.values.shape)[..., start:]


class _Scanner:
    """Writes the data term of each log density, and the log tails, into an array of scores."""

    def __init__(self, model: ClosedModel, with_tails: bool) -> None:
        self.model, self.functions = model, model.executable.array
        self.tail_sides = (False, True) if with_tails else ()

    def scan_rows(self, rows: Array, scores: Array) -> State:
        """Returns the core state after each row."""
        start, (row_count, length) = 1, rows.shape
        state = self.functions["create_state__core"](rows[:, 0])
        state = (np.float64(state[0]), *(np.broadcast_to(f, row_count) for f in state[1:]))
        while start < length:
            if row_count == 1 and start >= _FIRST_BATCH_SIZE:
                start, state = self._accumulate_row(rows[0], start, state, scores[:, 0])
            if not (remaining := length - start):
                break
            if start < _FIRST_BATCH_SIZE:
                remaining = min(remaining, _FIRST_BATCH_SIZE)
            run_count = (
                min(remaining, BLOCK_SIZE // row_count) if row_count < BLOCK_SIZE // 8 else 1
            )
            run_length = min(remaining // run_count, _MAX_RUN_LENGTH)
            batch = slice(start, start + run_count * run_length)
            runs = rows[:, batch].reshape(-1, run_length).T.copy()
            results, state = self._advance_runs(self._merge_prefixes(state, runs, run_count), runs)
            scores[:, :, batch] = results.transpose(0, 2, 1).reshape(len(results), row_count, -1)
            state = (np.max(state[0]), *(field[run_count - 1 :: run_count] for field in state[1:]))
            start = batch.stop
        return state

    def _compute_scores(self, state: State, y: Array) -> list[Array]:
        tails = (compute_log_tail(self.model, state, y, upper) for upper in self.tail_sides)
        return [self.functions["compute_logpdf_term__data"](*state, y), *tails]

    def _accumulate_row(
        self, row: Array, start: int, state: State, scores: Array
    ) -> tuple[int, State]:
        """Advance by cumulative sums, until they are invalid or restart too often to be faster."""
        restart_budget, state = _MAX_RESTARTS, tuple(np.ravel(field)[0] for field in state)
        while start < len(row) and restart_budget > 0:
            values = row[start : start + min(_MAX_SUM_LENGTH, start)]
            values = truncate_at_extremum(self.model, state, values)
            states = accumulate_states(self.model, state, values)
            if states is None or not np.all(self.functions["check_conditions__all"](*states)):
                break
            for output, result in zip(scores, self._compute_scores(states, values), strict=True):
                output[start : start + len(values)] = result
            state = self.functions["merge_states__value"](*index_fields(states, -1), values[-1])
            state = tuple(map(np.float64, state))
            start += len(values)
            restart_budget += len(values) // _RESTART_INTERVAL - 1
        return start, (state[0], *map(np.atleast_1d, state[1:]))

    def _merge_prefixes(self, state: State, runs: Array, run_count: int) -> State:
        """The state before each run, by the Hillis-Steele prefix scan."""
        if run_count == 1:
            return state
        tiles = np.array_split(runs, 1 + runs.size // TILE_SIZE, axis=1)
        _, *columns = zip(*(reduce_tile(self.model, t, core_only=True) for t in tiles), strict=True)
        run_states: State = len(runs), *map(np.concatenate, columns)
        fields = np.empty((len(run_states), len(state[1]), run_count))
        for field, initial, total in zip(fields, state, run_states, strict=True):
            field[:, 0] = initial
            field[:, 1:] = np.broadcast_to(total, field.size).reshape(field.shape)[:, :-1]
        merge_states = self.functions["merge_states__core"]
        for offset in 2 ** np.arange((run_count - 1).bit_length()):
            fields[..., offset:] = merge_states(*fields[..., :-offset], *fields[..., offset:])
        return tuple(fields.reshape(len(fields), -1))

    def _advance_runs(self, state: State, runs: Array) -> tuple[Array, State]:
        scores = np.full((1 + len(self.tail_sides), *runs.shape), np.nan)
        for step, y in enumerate(runs):
            is_valid = self.functions["check_conditions__all"](*state)
            if np.all(is_valid):
                scores[:, step] = self._compute_scores(state, y)
            elif np.any(is_valid):
                subset = index_fields(state, is_valid)
                scores[:, step, is_valid] = self._compute_scores(subset, y[is_valid])
            state = self.functions["merge_states__value"](*state, y)
        return scores, state
