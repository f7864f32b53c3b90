"""The compiled inner loops of branch and bound, enumeration and Gibbs sampling.

They share one file because Numba's disk cache does not detect a change in another one.

A model is scored from `factors`: R factors of [candidate columns, y], indexed by (row, column,
lane). Lane 0 is the factor of all rows, and each other lane that of one initial set. A column is
included in the model by moving it to the front: the block after its row and column is then the
factor of the residuals. `coefficients[k]` holds the `CodeLengthCoefficients` for k candidate
columns, and `size_codes[k]` is L(γ) for k terms. Term t has the columns from `offsets[t]` to
`offsets[t + 1]`, and a `mask` marks a model's terms.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.jit import compile_cached
from minimaxsym.selection.problem import SCORE

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}
_compile_helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
_inline = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)

type Record = Any  # one element of a structured array, whose fields Numba exposes as attributes
# Buffers, offsets, coefficients, whether the buffers hold Gram matrices, and two work arrays.
type ScoringArguments = tuple[Array, Array, Array, bool, Array, Array]

_TANGENT_POINT = 0.5

# A node holds the models that have all its included terms and at least one of its free ones.
NODE = np.dtype(
    [
        ("free_count", "i8"),  # columns that are neither included nor excluded
        ("column_count", "i8"),  # included columns
        ("free_term_count", "i8"),
        ("branch_term", "i8"),  # the term that its child includes
        ("buffer", "i8"),  # the buffer that holds its factors,
        ("first_row", "i8"),  # from which row and column on,
        ("y_column", "i8"),  # and the column of y in them
        ("min_rss", "f8"),  # RSS_N with every free column
        ("max_rss", "f8"),  # RSS_N with none
        ("log_det_ratio", "f8"),  # log(|S_N| / |S_m|) of the included columns: a lower bound
        ("initial_rss", "f8"),  # RSS_m of the included columns: an upper bound
        ("log_initial_rss", "f8"),
        ("rounding_error", "f8"),  # of the square root of an RSS
    ]
)
# A node's free column. Its row of the inverse factor is kept apart, in `inverses`.
FREE_COLUMN = np.dtype(
    [
        ("term", "i8"),
        ("position", "i8"),  # its column in the node's factors
        ("curvature", "f8"),  # excluding any set adds at least Σ curvature · slope² to RSS_N
        ("slope", "f8"),  # its coefficient in the model with all the node's columns,
        ("variance", "f8"),  # and that coefficient's variance over σ²
        ("residual_product", "f8"),  # its inner product with the included columns' residuals
        ("initial_rss", "f8"),  # its own residual sum of squares in the initial sets
    ]
)


def _compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    return compile_cached(function, **_OPTIONS)


@_inline
def _triangularize(target: Array, heights: Array, count: int, work: Array, lanes: int) -> None:
    """Givens rotations that zero each column c, which ends at row `heights[c]`, below row c."""
    for c in range(count):
        for r in range(heights[c], c, -1):
            for k in range(lanes):
                upper, lower = target[r - 1, c, k], target[r, c, k]
                target[r - 1, c, k] = length = math.sqrt(upper * upper + lower * lower)
                work[0, k] = upper / length if length > 0 else 1.0
                work[1, k] = lower / length if length > 0 else 0.0
            above, below = np.uint64(r - 1), np.uint64(r)  # unsigned indices need no sign test
            for j in range(np.uint64(c + 1), np.uint64(count)):
                if heights[j] == r - 1:
                    heights[j] = r
                    for k in range(lanes):
                        target[below, j, k] = 0.0
                if heights[j] >= r:
                    for k in range(lanes):
                        upper, lower = target[above, j, k], target[below, j, k]
                        cos, sin = work[0, k], work[1, k]
                        target[above, j, k] = cos * upper + sin * lower
                        target[below, j, k] = cos * lower - sin * upper


@_inline
def _gather_columns(
    source: Array, first_row: int, order: Array, count: int, target: Array, lanes: int
) -> None:
    for c in range(count):
        column = np.uint64(order[c])
        order[c] -= first_row
        for r in range(order[c] + 1):
            for k in range(lanes):
                target[r, c, k] = source[np.uint64(first_row + r), column, k]


@_compile_helper
def _permute_columns(
    source: Array, first_row: int, order: Array, count: int, target: Array, work: Array
) -> None:
    """Write to `target` the factors of the columns `order[:count]`, from `first_row` on.

    The last of those columns must have the greatest index. `order` is overwritten.
    """
    if source.shape[2] == 2:  # a constant lets the compiler unroll the innermost loops
        _gather_columns(source, first_row, order, count, target, 2)
        _triangularize(target, order, count, work, 2)
    else:
        _gather_columns(source, first_row, order, count, target, source.shape[2])
        _triangularize(target, order, count, work, source.shape[2])


@_compile_helper
def _average_logs(work: Array) -> float:
    """The mean log of `work[0]` over the initial sets, with few calls of log."""
    total, product = 0.0, 1.0
    for k in range(1, work.shape[1]):
        product *= max(work[0, k], 1e-150)
        if product < 1e-150:
            total, product = total + math.log(product), 1.0
    return (total + math.log(product)) / (work.shape[1] - 1)


@_compile_helper
def _compute_log_det_ratio(factors: Array, start: int, stop: int, work: Array) -> float:
    """What these columns add to log(|S_N| / |S_m|)."""
    total = 0.0
    for c in range(start, stop):
        inverse = 1 / factors[c, c, 0] ** 2
        for k in range(factors.shape[2]):
            work[0, k] = factors[c, c, k] ** 2 * inverse
        total -= _average_logs(work)
    return total


@_compile_helper
def _compute_rss(factors: Array, first_row: int, column: int, work: Array) -> float:
    """Write each lane's RSS of a column to `work[0]`, and return the initial sets' mean."""
    lanes = factors.shape[2]
    for k in range(lanes):
        work[0, k] = factors[first_row, column, k] ** 2
    for r in range(first_row + 1, column + 1):
        for k in range(lanes):
            work[0, k] += factors[r, column, k] ** 2
    total = 0.0
    for k in range(1, lanes):
        total += work[0, k]
    return total / (lanes - 1)


@_compile_helper
def _compute_nats(
    table: Array, k: int, rss: float, initial_rss: float, log_initial_rss: float, ratio: float
) -> float:
    linear = table[k, 0] + table[k, 1] * rss + table[k, 2] * initial_rss + table[k, 5] * ratio
    return linear + table[k, 3] * math.log(rss + 1e-300) + table[k, 4] * log_initial_rss


@_compile_helper
def _complete_score(
    score: Record, factors: Array, y_column: int, coefficients: Array, work: Array
) -> None:
    """Fill in a score whose `column_count` and `log_det_ratio` are set."""
    score.initial_rss = initial_rss = _compute_rss(factors, y_column, y_column, work)
    score.rss, score.log_initial_rss = rss, log_rss = work[0, 0], _average_logs(work)
    count, ratio = score.column_count, score.log_det_ratio
    score.nats = _compute_nats(coefficients, count, rss, initial_rss, log_rss, ratio)


# Branch and bound


@_compile_helper
def _insert_sorted(rows: Array, row: int, count: int, value: float) -> None:
    while count and rows[row, count - 1] > value:
        rows[row, count] = rows[row, count - 1]
        count -= 1
    rows[row, count] = value


@_compile_helper
def _compute_gain(column: Record) -> float:
    """By how much including a column can reduce the relaxed RSS_N."""
    gradient = (1 - _TANGENT_POINT) * column.curvature * column.slope
    return (gradient + _TANGENT_POINT * column.residual_product) ** 2 / column.curvature


@_compile_kernel
def compute_lower_bound(
    nodes: Array, free: Array, depth: int, coefficients: Array, size_codes: Array, work: Array
) -> float:
    """A lower bound on the code lengths of a node's models.

    RSS_N is `min_rss` plus a quadratic form in the slopes' changes, which is the diagonal of
    `curvature` plus a convex remainder. The remainder lies above its tangent at `_TANGENT_POINT`
    of the way from all free columns to none. With the tangent in its place, the form is separable.
    """
    node = nodes[depth]
    remainder = node.max_rss - node.min_rss
    for c in range(node.free_count):
        column = free[depth, c]
        remainder -= column.curvature * column.slope**2
        _insert_sorted(work, 0, c, _compute_gain(column))
        _insert_sorted(work, 1, c, column.slope**2 / column.variance)
        # A column's residual is least given all the others, and greatest given none.
        _insert_sorted(work, 2, c, max(0.0, -math.log(column.variance * column.initial_rss)))
    relaxed = node.max_rss - (1 - _TANGENT_POINT) ** 2 * remainder
    relaxed -= node.rounding_error * math.sqrt(node.max_rss)
    bound, ratio = math.inf, node.log_det_ratio
    for added in range(1, node.free_count + 1):
        excluded, count = node.free_count - added, node.column_count + added
        relaxed -= work[0, excluded]
        rss = node.min_rss + (work[1, excluded - 1] if excluded else 0.0)
        rss = max(relaxed, rss - node.rounding_error * math.sqrt(rss), rss / 2)
        ratio += work[2, added - 1]
        nats = _compute_nats(
            coefficients, count, rss, node.initial_rss, node.log_initial_rss, ratio
        )
        # L(γ) is concave in the number of terms, so it is least at an end of their range.
        fewest, most = max(1, node.free_term_count - excluded), min(added, node.free_term_count)
        bound = min(bound, nats + min(size_codes[depth + fewest], size_codes[depth + most]))
    return bound


@_compile_helper
def _find_worst(scores: Array) -> int:
    worst = 0
    for i in range(len(scores)):
        if scores[i].nats > scores[worst].nats:
            worst = i
    return worst


@_compile_helper
def _choose_branch_term(free: Array, count: int) -> tuple[int, int]:
    """The first column and the width of the term that has the column with the greatest gain."""
    term, max_gain = free[0].term, 0.0
    for c in range(count):
        # Among nearly collinear columns the relaxed gain is an overestimate.
        gain = min(_compute_gain(free[c]), 8 * free[c].slope ** 2 / free[c].variance)
        if gain > max_gain:
            term, max_gain = free[c].term, gain
    start, width = 0, 0
    for c in range(count - 1, -1, -1):
        if free[c].term == term:
            start, width = c, width + 1
    return start, width


@_compile_helper
def _copy_column(
    free: Array, inverses: Array, source: int, old: int, target: int, new: int
) -> None:
    free[target, new] = free[source, old]
    for k in range(inverses.shape[2]):
        inverses[target, new, k] = inverses[source, old, k]


@_compile_helper
def _exclude_column(node: Record, free: Array, inverses: Array, depth: int, column: int) -> None:
    """Exclude a free column, by a step of Gram-Schmidt on the rows of the inverse factor."""
    slope, variance = free[depth, column].slope, free[depth, column].variance
    node.min_rss += slope**2 / variance
    for j in range(node.free_count):
        if j != column:
            product, squared_norm = 0.0, 0.0
            for k in range(inverses.shape[2]):
                product += inverses[depth, j, k] * inverses[depth, column, k]
            product /= variance
            for k in range(inverses.shape[2]):
                inverses[depth, j, k] -= product * inverses[depth, column, k]
                squared_norm += inverses[depth, j, k] ** 2
            free[depth, j].slope -= product * slope
            free[depth, j].variance = squared_norm
    node.free_count -= 1
    for j in range(column, node.free_count):
        _copy_column(free, inverses, depth, j + 1, depth, j)


@_compile_helper
def _update_residuals(column: Record, factors: Array, width: int, index: int, y_index: int) -> None:
    """Update a free column's statistics, once the first `width` columns are included."""
    explained, product = 0.0, 0.0
    for r in range(width):
        for k in range(1, factors.shape[2]):
            explained += factors[r, index, k] ** 2
    for r in range(width, index + 1):
        product += factors[r, index, 0] * factors[r, y_index, 0]
    column.initial_rss = (1 + 1e-13) * column.initial_rss - explained / (factors.shape[2] - 1)
    column.residual_product = product


@_compile_helper
def _branch_node(state: tuple[Array, ...], depth: int, order: Array, work: Array) -> None:
    """Split a node on one term, which its child includes and it excludes."""
    nodes, free, inverses, buffers = state
    node, child = nodes[depth], nodes[depth + 1]
    start, width = _choose_branch_term(free[depth], node.free_count)
    node.branch_term = free[depth, start].term
    for c in range(node.free_count):
        new = c + width if c < start else c - start if c < start + width else c
        order[new] = free[depth, c].position
        free[depth, c].position = new
        if new >= width:
            _copy_column(free, inverses, depth, c, depth + 1, new - width)
    order[node.free_count] = node.y_column
    buffer = 2 * depth + (node.buffer == 2 * depth)  # each depth alternates between two
    factors = buffers[buffer]
    _permute_columns(
        buffers[node.buffer], node.first_row, order, node.free_count + 1, factors, work
    )
    node.buffer, node.first_row, node.y_column = buffer, 0, node.free_count
    node.free_term_count -= 1
    nodes[depth + 1] = node
    child.free_count -= width
    child.column_count, child.first_row = node.column_count + width, width
    child.log_det_ratio += _compute_log_det_ratio(factors, 0, width, work)
    for c in range(child.free_count):
        _update_residuals(free[depth + 1, c], factors, width, width + c, child.y_column)
    child.initial_rss = _compute_rss(factors, width, child.y_column, work)
    child.max_rss, child.log_initial_rss = work[0, 0], _average_logs(work)
    for _ in range(width):
        _exclude_column(node, free, inverses, depth, start)


@_compile_kernel
def visit_nodes(
    state: tuple[Array, ...],
    current_depth: Array,
    coefficients: Array,
    size_codes: Array,
    top_models: tuple[Array, Array],
    step_count: int,
) -> None:
    """Search for some steps, keeping the best models. `current_depth[0]` is -1 at the end."""
    (nodes, free, _, buffers), (scores, masks) = state, top_models
    order, bound_work = np.empty(buffers.shape[1], np.int64), np.empty((3, buffers.shape[1]))
    work, worst, depth = np.empty((2, buffers.shape[3])), _find_worst(scores), current_depth[0]
    while step_count and depth >= 0:
        step_count -= 1
        score = scores[worst]
        if (
            compute_lower_bound(nodes, free, depth, coefficients, size_codes, bound_work)
            >= score.nats
        ):
            depth -= 1
            continue
        _branch_node(state, depth, order, work)
        depth += 1
        node = nodes[depth]
        count, rss, ratio = node.column_count, node.max_rss, node.log_det_ratio
        nats = size_codes[depth] + _compute_nats(
            coefficients, count, rss, node.initial_rss, node.log_initial_rss, ratio
        )
        if nats < score.nats:
            score.nats, score.log_det_ratio, score.rss, score.column_count = nats, ratio, rss, count
            for term in range(masks.shape[1]):
                masks[worst, term] = False
            for level in range(depth):
                masks[worst, nodes[level].branch_term] = True
            worst = _find_worst(scores)
    current_depth[0] = depth


# Enumeration


@_compile_helper
def _project_rows(factors: Array, start: int, stop: int, rows: Array, first: int) -> None:
    """Regress new rows on these columns. Column `start` of the factors is `first` in `rows`."""
    for c in range(start, stop):
        pivot = first + c - start
        for i in range(rows.shape[1]):
            rows[pivot, i] /= factors[c, c, 0]
            rows[-1, i] += rows[pivot, i] ** 2
        for j in range(pivot + 1, len(rows) - 1):
            for i in range(rows.shape[1]):
                rows[j, i] -= rows[pivot, i] * factors[c, c + j - pivot, 0]


@_compile_kernel
def enumerate_models(
    buffers: Array,
    offsets: Array,
    mask: Array,
    coefficients: Array,
    scores: Array,
    rows: Array,
    fits: Array,
) -> None:
    """Score models, without L(γ), counting down in binary from `mask`, into `scores` reversed.

    `buffers[0]` holds the factors. `rows[0]` holds new rows as (column, row), then their y and
    their leverage; `fits` receives each model's residual and leverage at them.
    """
    term_count, level = len(mask), 0
    order, work = np.empty(buffers.shape[1], np.int64), np.empty((2, buffers.shape[3]))
    # The state before each term.
    buffer, first_row = np.zeros(term_count + 1, np.int64), np.zeros(term_count + 1, np.int64)
    count, ratio = np.zeros(term_count + 1, np.int64), np.zeros(term_count + 1)
    for index in range(len(scores) - 1, -1, -1):
        for t in range(level, term_count):
            factors, start = buffers[buffer[t]], first_row[t]
            stop = start + offsets[t + 1] - offsets[t]
            for j in range(offsets[t], rows.shape[1]):
                for i in range(rows.shape[2]):
                    rows[t + 1, j, i] = rows[t, j, i]
            count[t + 1], ratio[t + 1] = count[t], ratio[t]
            if mask[t]:
                buffer[t + 1], first_row[t + 1] = buffer[t], stop
                count[t + 1] += stop - start
                ratio[t + 1] += _compute_log_det_ratio(factors, start, stop, work)
                if rows.shape[2]:
                    _project_rows(factors, start, stop, rows[t + 1], offsets[t])
            else:
                buffer[t + 1], first_row[t + 1] = t + 1, 0
                remaining = offsets[term_count] - offsets[t + 1] + 1
                for c in range(remaining):
                    order[c] = stop + c
                _permute_columns(factors, start, order, remaining, buffers[t + 1], work)
        score = scores[index]
        score.log_det_ratio, score.column_count = ratio[-1], count[-1]
        _complete_score(score, buffers[buffer[-1]], first_row[-1], coefficients, work)
        for i in range(rows.shape[2]):
            fits[0, i, index], fits[1, i, index] = rows[-1, -2, i], rows[-1, -1, i]
        level = term_count - 1
        while index and not mask[level]:
            mask[level], level = True, level - 1
        if index:
            mask[level] = False


# Sampling


@_inline
def _eliminate_gram(
    source: Array, order: Array, count: int, pivot_count: int, target: Array, lanes: int
) -> None:
    """Gather rows and columns of Gram matrices, and make `pivot_count` steps of Cholesky."""
    for r in range(np.uint64(count)):
        for j in range(r, np.uint64(count)):
            i, column = np.uint64(min(order[r], order[j])), np.uint64(max(order[r], order[j]))
            for k in range(lanes):
                target[r, j, k] = source[i, column, k]
    for pivot in range(pivot_count):
        c = np.uint64(pivot)
        for k in range(lanes):
            target[c, c, k] = math.sqrt(max(target[c, c, k], 1e-300))
        for j in range(np.uint64(pivot + 1), np.uint64(count)):
            for k in range(lanes):
                target[c, j, k] /= target[c, c, k]
        for r in range(np.uint64(pivot + 1), np.uint64(count)):
            for j in range(r, np.uint64(count)):
                for k in range(lanes):
                    target[r, j, k] -= target[c, r, k] * target[c, j, k]


@_compile_helper
def _narrow_range(
    problem: ScoringArguments, mask: Array, ranges: Array, scores: Array, depth: int
) -> None:
    """From `depth - 1` to `depth`: fix the terms that leave the range, as in `mask`.

    At each depth the buffer holds the residuals of y and of the terms from `ranges[depth, 0]` to
    `ranges[depth, 1]`, from row `ranges[depth, 2]` on. An empty range completes the score.
    """
    buffers, offsets, coefficients, is_gram, order, work = problem
    outer_start, outer_stop, first_row = ranges[depth - 1]
    start, stop = ranges[depth, 0], ranges[depth, 1]
    shift, fixed_count = first_row - offsets[outer_start], 0
    for t in range(outer_start, outer_stop):
        if mask[t] and not start <= t < stop:
            for column in range(offsets[t], offsets[t + 1]):
                order[fixed_count], fixed_count = column + shift, fixed_count + 1
    count = fixed_count + offsets[stop] - offsets[start] + 1
    for c in range(fixed_count, count - 1):
        order[c] = offsets[start] + shift + c - fixed_count
    order[count - 1] = offsets[outer_stop] + shift
    source, target, pivot_count = buffers[depth - 1], buffers[depth], fixed_count + (start == stop)
    if not is_gram:
        _permute_columns(source, first_row, order, count, target, work)
    elif source.shape[2] == 2:
        _eliminate_gram(source, order, count, pivot_count, target, 2)
    else:
        _eliminate_gram(source, order, count, pivot_count, target, source.shape[2])
    ranges[depth, 2], score, outer = fixed_count, scores[depth], scores[depth - 1]
    score.column_count = outer.column_count + fixed_count
    score.log_det_ratio = outer.log_det_ratio + _compute_log_det_ratio(target, 0, fixed_count, work)
    if start == stop:
        _complete_score(score, target, fixed_count, coefficients, work)


@_compile_kernel
def score_models(
    problem: ScoringArguments, masks: Array, scores: Array, rows: Array, fits: Array
) -> None:
    """Score the given models, without L(γ). `rows` and `fits` are as in `enumerate_models`."""
    buffers, offsets = problem[0], problem[1]
    ranges, stack, kept = np.zeros((2, 3), np.int64), np.zeros(2, SCORE), np.empty_like(rows)
    ranges[0, 1] = masks.shape[1]
    for index in range(len(masks)):
        _narrow_range(problem, masks[index], ranges, stack, 1)
        scores[index], count = stack[1], 0
        for t in range(masks.shape[1] + 1):
            is_term = t < masks.shape[1]  # y and the leverage follow the terms
            if not is_term or masks[index, t]:
                for j in range(offsets[t], offsets[t + 1] if is_term else len(rows)):
                    for i in range(rows.shape[1]):
                        kept[count, i] = rows[j, i]
                    count += 1
        if rows.shape[1]:
            _project_rows(buffers[1], 0, count - 2, kept[:count], 0)
        for i in range(rows.shape[1]):
            fits[0, i, index], fits[1, i, index] = kept[count - 2, i], kept[count - 1, i]


@_compile_kernel
def sweep_terms(
    problem: ScoringArguments, size_codes: Array, masks: Array, thresholds: Array, log_odds: Array
) -> None:
    """In each model, include each term in turn if its conditional log odds exceed its threshold.

    Logistic thresholds make this a Gibbs sweep. The terms are bisected recursively, so that a
    sweep costs a few factorizations and not one for each term.
    """
    term_count, max_depth = masks.shape[1], len(problem[0])
    ranges, scores = np.zeros((max_depth, 3), np.int64), np.zeros(max_depth, SCORE)
    ranges[0, 1] = term_count
    for index in range(len(masks)):
        mask, depth, size = masks[index], 0, 0
        for t in range(term_count):
            size += mask[t]
        for t in range(term_count):
            while t >= ranges[depth, 1]:
                depth -= 1
            while ranges[depth, 1] - ranges[depth, 0] > 1:
                start, stop = ranges[depth, 0], ranges[depth, 1]
                middle, depth = (start + stop) // 2, depth + 1
                ranges[depth, 0], ranges[depth, 1] = (
                    (start, middle) if t < middle else (middle, stop)
                )
                _narrow_range(problem, mask, ranges, scores, depth)
            ranges[depth + 1, 0] = ranges[depth + 1, 1] = t
            size -= mask[t]
            odds = size_codes[size] - size_codes[size + 1]
            for sign in (1, -1):
                mask[t] = sign < 0
                _narrow_range(problem, mask, ranges, scores, depth + 1)
                odds += sign * scores[depth + 1].nats
            log_odds[index, t], mask[t] = odds, odds > thresholds[index, t]
            size += mask[t]
