"""Numeric values of formulas in vectors and matrices. Coordinate axes precede batch axes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np
import sympy as sp
from scipy.special import multigammaln
from sympy.matrices.expressions.matexpr import MatrixElement

from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic import vector_notation
from minimaxsym.symbolic.groups.parallelogram import DirectionPolygon, Including, PolygonIntegral
from minimaxsym.symbolic.groups.polygons import integrate_polygon
from minimaxsym.symbolic.notation import Y
from minimaxsym.symbols import m
from minimaxsym.verification.numeric.evaluation import Evaluator, QuadratureRule, Value, Values


@dataclass(frozen=True)
class ParameterNodes:
    """A rule for Lebesgue measure on a group's parameters, with one node along each last axis."""

    values: Values
    weights: Array


def _compute_squared_distance(
    point: Array, centre: Array, metric: Array | None = None, count: float | None = None
) -> Value:
    difference = (np.transpose(point) - centre).T
    if metric is None:
        return (difference**2).sum(0)
    if count is not None:
        leading = slice(int(count))
        difference = difference[leading]
        metric = np.linalg.inv(np.linalg.inv(metric)[leading, leading])
    return (difference * (metric @ difference)).sum(0)


def _solve_coordinate(matrices: Array, point: Array, shift: Array, index: float) -> Value:
    """One coordinate of A⁻¹ (point − shift), for a batch of A and of shifts."""
    row = np.linalg.inv(np.moveaxis(matrices, -1, 0))[:, int(index) - 1].T
    return sum(
        entry * (value - offset) for entry, value, offset in zip(row, point, shift, strict=True)
    )


def _integrate_polygon(power: float, points: list[Array]) -> Value:
    *fixed, last = points
    if last.ndim > 1:
        return np.array([_integrate_polygon(power, [*fixed, point]) for point in last.T])
    exact = [[Fraction(coordinate) for coordinate in point] for point in points]
    return float(integrate_polygon(int(power), exact) or np.inf)


_OPERATIONS: dict[type, Callable[..., Value]] = {
    vector_notation.SquaredDistance: _compute_squared_distance,
    vector_notation.Component: lambda vector, index: vector[int(index) - 1],
    MatrixElement: lambda matrix, row, column: matrix[int(row) - 1, int(column) - 1],
    vector_notation.StandardizedComponent: _solve_coordinate,
    vector_notation.LinearSolve: lambda matrix, point, index: _solve_coordinate(
        matrix, point, 0 * point, index
    ),
    vector_notation.Dot: np.dot,
    vector_notation.Outer: lambda point, centre: np.outer(point - centre, point - centre),
    vector_notation.LeadingMinor: lambda matrix, count: np.linalg.det(
        matrix[: int(count), : int(count)]
    ),
    vector_notation.MultiGamma: lambda dim, shape: np.exp(multigammaln(shape, int(dim))),
    sp.Determinant: np.linalg.det,
    sp.Inverse: lambda matrix, *_: np.linalg.inv(matrix),
    sp.Transpose: np.transpose,
    sp.MatMul: lambda *factors: reduce(np.dot, factors),
    Including: lambda points, point: [*points, point],
    PolygonIntegral: _integrate_polygon,
}


class VectorEvaluator(Evaluator):
    """`design` has a row for each observation, past and future."""

    def __init__(
        self,
        definitions: Mapping[sp.Expr, sp.Expr],
        sample: Array,
        design: Array,
        rule: QuadratureRule | None = None,
        nodes: ParameterNodes | None = None,
    ) -> None:
        super().__init__(definitions, sample, rule)
        self.design, self.nodes = design, nodes

    def evaluate_node(self, expr: sp.Basic, values: Values) -> Value:
        if isinstance(expr, sp.Indexed) and expr.base != Y:
            return self.design[int(self.evaluate(expr.indices[0], values)) - 1]
        if isinstance(expr, sp.ZeroMatrix):
            return 0.0
        if isinstance(expr, sp.MatrixSymbol | sp.Symbol) and expr not in self.definitions:
            if expr.is_Matrix and expr.shape[0].has(m):
                return self.design[: int(self.evaluate(expr.shape[0], values))]
            return self.design[int(values[m])]  # the row of the future value
        if isinstance(expr, DirectionPolygon):
            projection, limits = expr.args[0].args
            return [
                self.evaluate(projection.args[1], v) for v in self.iterate_range(limits, values)
            ]
        if isinstance(expr, vector_notation.GroupIntegral):
            assert self.nodes is not None
            terms = self.evaluate(expr.function, {**values, **self.nodes.values})
            return np.nan_to_num(terms * self.nodes.weights, posinf=0).sum(-1, keepdims=True)
        if operation := _OPERATIONS.get(type(expr)):
            return operation(*(self.evaluate(argument, values) for argument in expr.args))
        return super().evaluate_node(expr, values)
