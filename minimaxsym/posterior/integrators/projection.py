"""A posterior on very many nodes, projected onto a few. It serves the means of smooth functions.

The weights integrate every polynomial of a certain degree in z and in the log rate as the original
nodes do. So the error of a mean is that of the function's polynomial interpolant.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.weighted_nodes import WeightedNodes
from minimaxsym.posterior.nodes import Nodes

_TERM_COUNT = 24
_ROOTS = chebpts1(_TERM_COUNT)
_TO_SERIES = np.linalg.inv(chebvander(_ROOTS, _TERM_COUNT - 1))
_BLOCK_PANELS = 800  # whose nodes fit in the cache
_MIN_PANEL_MASS = 1e-17


class ProjectedNodes(WeightedNodes):
    """Some weights are negative, so these nodes give no draws."""

    def __init__(self, rule: WeightedNodes) -> None:
        """Each row of the rule's nodes has one rate."""
        masses = rule.weights.sum(1)
        kept = np.flatnonzero(masses > _MIN_PANEL_MASS)
        nodes = rule.nodes.map_fields(lambda field: field[kept])
        pivot = float(nodes.x[masses[kept].argmax(), 0])
        (s, z), (t, log_rate) = map(_map_to_unit_interval, (nodes.compute_z(pivot), nodes.log_rate))
        moments = np.empty((len(kept), _TERM_COUNT))
        for start in range(0, len(kept), _BLOCK_PANELS):
            block = slice(start, start + _BLOCK_PANELS)
            basis = chebvander(s[block], _TERM_COUNT - 1)
            moments[block] = np.einsum("ij,ijk->ik", rule.weights[kept[block]], basis)
        moments = chebvander(t[:, 0], _TERM_COUNT - 1).T @ moments
        self.weights, self.log_total = _TO_SERIES.T @ moments @ _TO_SERIES, rule.log_total
        z, log_rate = np.broadcast_arrays(z, log_rate[:, None])
        self.nodes = Nodes.from_pivot(pivot, z, log_rate)
        self._omitted_mass = 1e-14 + _MIN_PANEL_MASS * (len(masses) - len(kept))

    def compute_means(self, values: Array) -> tuple[Array, Array]:
        series = np.abs(_TO_SERIES @ values @ _TO_SERIES.T)
        errors = series[:, -2:].max((1, 2)) + series[:, :, -2:].max((1, 2))
        return (values * self.weights).sum((1, 2)), 4 * errors + self._omitted_mass


def _map_to_unit_interval(values: Array) -> tuple[Array, Array]:
    """The values on (−1, 1), and the Chebyshev roots on their own range."""
    centre, radius = (values.max() + values.min()) / 2, np.ptp(values) / 2
    return (values - centre) / radius, centre + radius * _ROOTS
