"""A model of a series of integers, and running the kernel under it, compiled or interpreted."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
lazy from numba.extending import register_jitable

from minimaxsym.coding import kernel, rangecoder, student
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.jit import compile_cached

MAX_ORDER = 32
MAX_DEGREES = 32
MAX_MEMORY = 10
_MAX_BYTES_PER_VALUE = 18  # a flag and an escape of 32 bits each, and 68 literal bits
_MAX_INTERPRETED_SEARCH_LENGTH = 1000
_SHORT_SERIES_DISCOUNT = 0.2  # so that one whole search is interpreted, and nothing is compiled


class SeriesModel(NamedTuple):
    """An autoregression: plain, which is q*, if `degrees` is 0, and otherwise adaptive."""

    order: int
    degrees: int = 0  # of the Student-t errors
    memory: int = 0  # the variance follows about the last 2**memory errors
    flag: int = kernel.NO_FLAG

    @property
    def name(self) -> str:
        return "adaptive" if self.degrees else "plain"


def encode_integers(values: Array, model: SeriesModel, trace: Array | None = None) -> bytes:
    """Return the range code of `values`, whose magnitudes are below `kernel.BOUND`."""
    data = np.empty(_MAX_BYTES_PER_VALUE * len(values) + rangecoder.FLUSH_BYTES, np.uint8)
    return data[: _run_kernel(values, data, model, False, trace)].tobytes()


def decode_integers(data: Array, count: int, model: SeriesModel) -> tuple[Array, int]:
    """Return the integers coded at the start of `data`, and the bytes used or `kernel.CORRUPT`."""
    values = np.zeros(count, np.int64)
    return values, _run_kernel(values, data, model, True, None)


def _run_kernel(
    values: Array, data: Array, model: SeriesModel, decoding: bool, trace: Array | None
) -> int:
    width = model.order + 3
    coder = np.array([0, 0, 0, decoding], np.int64)
    workspace = tuple(map(np.zeros, (width * width, width, width, width, 2 * kernel.CONTEXT_COUNT)))
    trace = np.empty(0) if trace is None else trace
    arguments = (values, data, coder, tuple(model), student.build_tail_table(), workspace, trace)
    # The model search encodes a series dozens of times, whereas it is decoded once.
    step_count: float = len(values) * (50 + width * width)
    if len(values) <= _MAX_INTERPRETED_SEARCH_LENGTH:
        step_count *= _SHORT_SERIES_DISCOUNT
    elif not decoding:
        step_count = np.inf
    if interpreter_budget.spend_steps(step_count):
        interpreted: Callable[..., int] = kernel.code_series
        return interpreted(*map(_to_memoryviews, arguments))
    return compile_kernel()(*arguments)


def _to_memoryviews(item: object) -> object:
    """Replace arrays with memoryviews, whose items are Python's own floats and integers."""
    if isinstance(item, tuple):
        return tuple(map(_to_memoryviews, item))
    return item.data if isinstance(item, np.ndarray) else item


class _InterpreterBudget:
    """The kernel is interpreted until that has cost about as much time as importing Numba."""

    remaining_steps = 6e6

    def spend_steps(self, step_count: float) -> bool:
        """Deduct `step_count`, and return whether the budget covered it."""
        self.remaining_steps -= step_count
        return self.remaining_steps > 0


interpreter_budget = _InterpreterBudget()


@cache
def compile_kernel() -> Callable[..., int]:
    """Compile with Numba, which without `fastmath` neither reorders nor fuses arithmetic."""
    options = {"error_model": "numpy", "_nrt": False}  # no allocation, so no reference counting
    for module in (rangecoder, student, kernel):
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                register_jitable(forceinline=True, **options)(function)
    return compile_cached(kernel.code_series, **options)
