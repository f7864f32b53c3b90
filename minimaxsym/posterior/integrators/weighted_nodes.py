"""The result of every integrator."""

from abc import ABC, abstractmethod

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.nodes import Nodes

TOLERANCE = 1e-9  # the relative error of a posterior mean that needs no further integration


class WeightedNodes(ABC):
    """The posterior as a discrete distribution on the nodes of its own integral."""

    nodes: Nodes
    weights: Array  # two-dimensional, in the shape of the nodes; they sum to 1
    log_total: float  # the log of the integral

    @abstractmethod
    def compute_means(self, values: Array) -> tuple[Array, Array]:
        """Posterior means with their absolute errors, from values as (function, *weights.shape).

        The errors include the truncated mass only for functions that are bounded by about 1.
        """

    def draw_nodes(self, uniforms: Array) -> Nodes:
        """One node for each uniform variate."""
        cumulative = np.cumsum(self.weights)
        return self.nodes.take(np.searchsorted(cumulative[:-1], uniforms * cumulative[-1]))
