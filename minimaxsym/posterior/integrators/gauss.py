"""Gauss rules of a measure that is close to the integrand, for integrands that are costly."""

from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array


class GaussRule(NamedTuple):
    """Exact for polynomials of degree 2n − 1, against a measure of total mass 1."""

    nodes: Array
    weights: Array
    null_rules: Array  # (2, node): the two highest orthonormal polynomials

    def estimate_errors(self, shares: Array, has_kinks: bool) -> Array:
        """Relative errors, from each node's share of each sum, as (node, sum).

        For an analytic integrand the error falls as the square of its highest coefficients; this
        assumes the power 3/2, as the panels of adaptive quadrature do.
        """
        return np.abs(self.null_rules @ shares).sum(0) ** (1 if has_kinks else 1.5)


def build_gauss_rule(points: Array, masses: Array, size: int) -> GaussRule:
    """From a fine discretization of the measure, by the Lanczos recurrence."""
    masses = masses / masses.sum()
    centre = points @ masses
    jacobi, t = np.zeros((size + 1, size + 1)), points - centre
    current, previous = np.sqrt(masses), 0.0
    for i in range(size):
        product = t * current
        jacobi[i, i] = mean = product @ current
        residual = product - mean * current - previous
        jacobi[i + 1, i] = norm = (residual @ residual) ** 0.5
        current, previous = residual / norm, norm * current
    nodes, vectors = np.linalg.eigh(jacobi[:-1, :-1])
    return GaussRule(centre + nodes, vectors[0] ** 2, vectors[-2:] / vectors[0])
