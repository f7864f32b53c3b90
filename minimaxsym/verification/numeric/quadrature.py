"""Composite tanh-sinh rules in floats, with nodes from mpmath."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from mpmath.calculus.quadrature import TanhSinh
from numpy.typing import ArrayLike

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import private_context
from minimaxsym.verification.numeric.evaluation import Value, WorkLimitError

_MAX_NODES = 6e6


def build_rule(
    lower: Value,
    upper: Value,
    breakpoints: Sequence[Value],
    scale: Value,
    level: int,
    depth: int = 0,
) -> tuple[Array, Array]:
    """Nodes and weights between the limits, on a new first axis that precedes `depth` others.

    The limits and breakpoints may be arrays. The nodes of an infinite panel are proportional to
    `scale`. Each level halves the step and truncates less, so two levels show both errors.
    """
    lower, upper, scale, *points = np.broadcast_arrays(lower, upper, scale, *breakpoints)
    shape = (-1,) + (1,) * (depth - lower.ndim) + lower.shape
    is_left_infinite, is_right_infinite = np.isinf(lower).all(), np.isinf(upper).all()
    upper = np.maximum(lower, upper)
    points = [np.clip(point, lower, upper) for point in points]
    points += [lower] * (not is_left_infinite) + [upper] * (not is_right_infinite)
    edges = np.sort(points, axis=0).reshape(shape)
    column = (-1,) + (1,) * (len(shape) - 1)
    offsets, unit_weights, tail_nodes, tail_weights = (
        part.reshape(column) for part in _build_unit_rules(level)
    )
    if (len(edges) + 1) * offsets.size * lower.size > _MAX_NODES:
        raise WorkLimitError
    nodes, weights = [], []
    for start, end in pairwise(edges):
        if (end > start).any():
            nodes.append(np.where(offsets > 0, start, end) + offsets * (end - start))
            weights.append(unit_weights * (end - start))
    for is_infinite, edge, side in ((is_left_infinite, 0, -1), (is_right_infinite, -1, 1)):
        if is_infinite:
            nodes.append(edges[edge] + side * scale * tail_nodes)
            weights.append(np.broadcast_to(scale * tail_weights, nodes[-1].shape))
    if not nodes:
        return edges[:1], np.zeros_like(edges[:1])
    return np.concatenate(nodes), np.concatenate(weights)


def build_log_rule(
    lower: Value, upper: Value, breakpoints: Sequence[Value], level: int, depth: int = 0
) -> tuple[Array, Array]:
    """`build_rule` for a positive variable, applied to its logarithm."""
    logs = [np.log(np.where(point > 0, point, 1.0)) for point in breakpoints]
    nodes, weights = build_rule(np.log(lower), np.log(upper), logs, 1.0, level, depth)
    is_in_range = np.abs(nodes) < 300
    nodes = np.exp(np.where(is_in_range, nodes, 0.0))
    return nodes, weights * nodes * is_in_range


def sum_finite(terms: ArrayLike) -> float:
    """The sum of a rule's terms. Nodes at which floats overflow have no mass."""
    array = np.asarray(terms, complex)
    return float(array.real[np.isfinite(array)].sum())


@cache
def _build_unit_rules(level: int) -> tuple[Array, Array, Array, Array]:
    """A rule on (0, 1), with nodes as signed distances from the nearer end, and one on (0, ∞)."""
    with private_context(bits=200) as context:
        rule, step = TanhSinh(context), 0.5**level
        pairs = [pair for degree in range(1, level + 1) for pair in rule.calc_nodes(degree, 130)]
        left, right, weights = np.array(
            [[float((1 + x) / 2), float((1 - x) / 2), float(w) * step / 2] for x, w in pairs]
        ).T
    offsets, cutoff = np.where(left <= right, left, -right), 10.0 ** -(7 + 2 * level)
    tail_nodes = np.sqrt(left / right)
    tail_weights = weights * tail_nodes / (2 * left * right)
    finite, tail = np.abs(offsets) > cutoff, np.abs(offsets) > cutoff**2
    return offsets[finite], weights[finite], tail_nodes[tail], tail_weights[tail]
