"""Run functions written for one float on arrays. Exported Python includes this code."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array

type Value = Any  # a float or an array: vectorized functions take and return both
type VectorizedFunction = Callable[..., Value]

BLOCK_SIZE = 8192  # elements at a time, so that temporary arrays stay in the cache
_RULE_BLOCK_SIZE = 512
_MAX_SAMPLE_TERMS = 1 << 16
_MIN_CLIP_SIZE = 4000


class BranchDivergenceError(Exception):
    """The elements of a condition, which is the argument, are neither all true nor all false."""


def is_array(value: Value) -> bool:
    return type(value) is np.ndarray and value.ndim > 0


def resolve_branch(condition: Value) -> bool:
    """The branch that all elements take."""
    if type(condition) is not np.ndarray:
        return bool(condition)
    true_count = np.count_nonzero(condition)
    if 0 < true_count < condition.size:
        raise BranchDivergenceError(condition)
    return true_count == condition.size


def select_lazily(
    condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]
) -> Value:
    """A conditional expression that evaluates only the operands that some element needs."""
    if type(condition) is not np.ndarray:
        return if_true() if condition else if_false()
    true_count = np.count_nonzero(condition)
    if true_count == condition.size:
        return if_true()
    return np.where(condition, if_true(), if_false()) if true_count else if_false()


def partition_branches(function: VectorizedFunction) -> VectorizedFunction:
    """Decorator: where elements diverge at an `if`, call the function again on each subset."""

    def call_partitioned(*arguments: Value) -> Value:
        try:
            return function(*arguments)
        except BranchDivergenceError as divergence:
            condition = divergence.args[0]
        shape = np.broadcast(*(a for a in arguments if type(a) is np.ndarray)).shape
        result, condition = np.empty(shape), np.broadcast_to(condition, shape)
        for mask in (condition, ~condition):
            subset = (np.broadcast_to(a, shape)[mask] if is_array(a) else a for a in arguments)
            result[mask] = call_partitioned(*subset)
        return result

    return call_partitioned


def call_broadcasting(function: VectorizedFunction, *arguments: ArrayLike) -> Array:
    """The function's value, as a new float array with the broadcast shape of the arguments."""
    if len(arguments) == 1:
        value = function(array := np.asarray(arguments[0], float))
        is_new = type(value) is np.ndarray and value is not array
        return value if is_new else np.full(array.shape, value, float)
    arrays = [np.asarray(argument, float) for argument in arguments]
    value, shape = function(*arrays), np.broadcast(*arrays).shape
    is_new = type(value) is np.ndarray and id(value) not in map(id, arrays)
    return value if is_new and value.shape == shape else np.full(shape, value, float)


def call_in_blocks(function: VectorizedFunction, block_size: int, *arguments: Value) -> Value:
    """Pass broadcast arrays to the function flat, a block at a time; scalars stay scalars."""
    is_opaque = (callable(a) or type(a) is SimpleNamespace or is_array(a) for a in arguments)
    values = [a if keep else np.float64(a) for a, keep in zip(arguments, is_opaque, strict=True)]
    indices = [index for index, value in enumerate(values) if is_array(value)]
    if not indices:
        return function(*values)
    operands = [*(values[index] for index in indices), None]
    with np.nditer(
        operands, ["external_loop", "buffered", "zerosize_ok"], buffersize=block_size
    ) as iterator:
        for *blocks, result in iterator:
            for index, block in zip(indices, blocks, strict=True):
                values[index] = block
            result[...] = function(*values)
        return iterator.operands[-1]


def limit_block_size(function: VectorizedFunction) -> VectorizedFunction:
    """Decorator for a function that puts a rule's nodes or a sample's rows on a new first axis."""

    def call_limited(*arguments: Value) -> Value:
        row_count = max([1, *(a.size for a in arguments if type(a) is SimpleNamespace)])
        block_size = min(_RULE_BLOCK_SIZE, 1 + _MAX_SAMPLE_TERMS // row_count)
        return call_in_blocks(function, block_size, *arguments)

    return call_limited


def transpose_rule(rule: ArrayLike) -> Array:
    """The columns of a quadrature rule, each with a row for every node."""
    return np.array(rule).T[..., None]


def stack_columns(*columns: ArrayLike) -> Array:
    return np.array(columns, float)[..., None]


def reduce_rows(operation: np.ufunc, terms: Value) -> Value:
    if np.ndim(terms) < 2:  # they are the same in every row
        return terms
    result = operation.reduce(terms, 0)
    return result[0] if result.size == 1 else result


def sum_rows(terms: Value, column: Array) -> Value:
    return reduce_rows(np.add, terms) if np.ndim(terms) == 2 else terms * len(column)


def compute_maximum(a: Value, b: Value) -> Value:
    """`np.maximum`. For a long array and a scalar, `clip` is several times faster."""
    a, b = (a, b) if type(a) is np.ndarray else (b, a)
    return a.clip(b, np.inf) if _should_clip(a, b) else np.maximum(a, b)


def compute_minimum(a: Value, b: Value) -> Value:
    a, b = (a, b) if type(a) is np.ndarray else (b, a)
    return a.clip(-np.inf, b) if _should_clip(a, b) else np.minimum(a, b)


def _should_clip(a: Value, b: Value) -> bool:
    return type(a) is np.ndarray and a.size > _MIN_CLIP_SIZE and not np.ndim(b)
