"""The product trapezoid rule, for a smooth posterior. It needs far fewer nodes than panels do."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.trapezoid import build_check_columns, sum_with_errors
from minimaxsym.posterior.integrators.weighted_nodes import TOLERANCE, WeightedNodes
from minimaxsym.posterior.nodes import Nodes

_MASS_OUTSIDE_GRID = 1e-16


class Grid(NamedTuple):
    """Nodes that are equally spaced in some coordinates, with one array axis for each."""

    nodes: Nodes
    weights: Array | float  # the steps times the Jacobian of those coordinates
    tolerance: float = TOLERANCE  # the relative error of the integral that is acceptable
    periodic: bool = False


class TrapezoidNodes(WeightedNodes):
    """The posterior on a grid."""

    def __init__(self, grid: Grid, log_integrand: Callable[[Nodes], Array]) -> None:
        logs = np.fmax(log_integrand(grid.nodes), -np.inf)
        columns, maximum = build_check_columns(logs.shape, grid.periodic), logs.max()
        masses = (np.exp(logs - maximum) * grid.weights).ravel()
        total, error = sum_with_errors(masses, columns)
        self.has_converged = bool(error <= grid.tolerance * total)
        self.log_total = float(maximum + np.log(total))
        kept = np.flatnonzero(masses > 1e-19 * total)
        self.weights, self.nodes = masses[None, kept] / total, grid.nodes.take(kept[None])
        self._check_columns = columns[kept] * self.weights.T

    def compute_means(self, values: Array) -> tuple[Array, Array]:
        means, errors = sum_with_errors(values[:, 0], self._check_columns)
        return means, errors + _MASS_OUTSIDE_GRID
