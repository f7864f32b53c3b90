"""The one interface between a statistical model and the integrators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.adaptive import AdaptiveIntegral, Axis
from minimaxsym.posterior.integrators.lattice import Proposal
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.integrators.weighted_nodes import TOLERANCE
from minimaxsym.posterior.nodes import Nodes


class FutureDistribution(Protocol):
    """The distribution of a future z = origin + offset, given a node.

    It is the base density, unless a parameter has been eliminated exactly.
    """

    def logpdf(self, offset: Array, origin: Array, /) -> Array: ...

    def logit_cdf(self, offset: Array, origin: Array, /) -> Array:
        """log(F / (1 − F)), which keeps the digits of both tails."""


# Takes the points of a query along the first axis.
type LogFunction = Callable[[FutureDistribution, Nodes, Array], Array]


class Functional(NamedTuple):
    """Positive functions of the parameters, one for each query, whose means are needed."""

    points: Array  # (query, point): the future values on which a function depends
    log_function: LogFunction | None  # None for the constant 1


CONSTANT_ONE = Functional(np.zeros((1, 0)), None)


class PosteriorModel(ABC):
    """Likelihood × prior, over the parameters that no rule has eliminated.

    A model describes its structure by the grids, proposals and axes that it offers.
    """

    dimension: int  # the number of those parameters
    size: float  # the number of exact observations
    future: FutureDistribution
    tolerance = TOLERANCE  # on the relative error of a posterior mean

    @property
    def cost(self) -> float:
        """Evaluations of the base density for each node."""
        return self.size

    @property
    def log_density_bound(self) -> float:
        """About the log of the largest density that a future value has at likely parameters."""
        return 0.0

    @abstractmethod
    def compute_log_integrand(self, nodes: Nodes) -> Array:
        """The log of likelihood × prior, per unit of the coordinates of the axes and grids."""

    def generate_grids(self) -> Iterator[Grid]:
        """Trapezoid grids, from coarse to fine, if the integrand is smooth with known modes."""
        yield from ()

    def build_proposal(self, functional: Functional) -> Proposal | None:
        """A density for lattice rules, close to the integrand times one query's function."""
        return None

    def build_axis(self, points: Array) -> Axis | None:
        """The outermost axis of adaptive quadrature, with a row for each query's future values."""
        return None

    def refine_approximation(self, integral: AdaptiveIntegral) -> bool:
        """Improve any approximation where this integral's mass lies; say whether one changed."""
        return False

    def find_unresolved_ranges(self, nodes: Nodes) -> list[tuple[float, float]]:
        """The future values that can put a kink or a narrow peak between these nodes."""
        return []
