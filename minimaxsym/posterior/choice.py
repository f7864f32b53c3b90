"""Choose an integrator from a model's structure."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.integrators.adaptive import (
    AdaptiveIntegral,
    AdaptiveNodes,
    RowIntegrand,
    integrate_axis,
)
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.integrators.trapezoid import TrapezoidNodes
from minimaxsym.posterior.integrators.weighted_nodes import WeightedNodes
from minimaxsym.posterior.model import CONSTANT_ONE, Functional, PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.terminal import report_progress

MAX_EVALUATIONS = 3e9  # of the base density, in one adaptive integral
MAX_LATTICE_ERROR = 1e-3


def generate_weighted_nodes(model: PosteriorModel) -> Iterator[WeightedNodes]:
    """The posterior by each strategy that suits the model, from the cheapest to the finest."""
    for grid in model.generate_grids():
        if (rule := TrapezoidNodes(grid, model.compute_log_integrand)).has_converged:
            yield rule
    if proposal := model.build_proposal(CONSTANT_ONE):
        yield from proposal.build_rule(model.cost).iterate_refinements()
    else:
        yield AdaptiveNodes(integrate_functional(model), 1e-14 * model.size)


def refine_lattice_rule(
    rule: LatticeNodes,
    estimate_error: Callable[[LatticeNodes], float],
    tolerance: float,
    max_node_count: float = math.inf,
) -> tuple[LatticeNodes, float]:
    """The first refinement that meets the tolerance, or from which none is expected to; its error.

    `max_node_count` is the size beyond which adaptive quadrature is faster.
    """
    with report_progress() as show:
        for finer in rule.iterate_refinements():
            error, growth = estimate_error(finer), max_node_count / finer.weights.size
            if max_node_count < math.inf:
                is_unreachable = error > tolerance * min(growth, finer.max_growth) ** 2
            else:
                target_error = tolerance if error < MAX_LATTICE_ERROR / 3 else MAX_LATTICE_ERROR
                is_unreachable = error > min(target_error * finer.max_growth**1.5, 0.1)
            # A small rule has not reached its rate of convergence, so only a large error stops it.
            is_reliable = finer.point_count >= min(2**13, max_node_count / 256) or error > 1
            if error <= tolerance or (is_unreachable and is_reliable):
                break
            show(f"Integrating: the error is {error:.0e}, and the tolerance {tolerance:.0e}")
    return finer, error


def integrate_functional(
    model: PosteriorModel, functional: Functional = CONSTANT_ONE
) -> AdaptiveIntegral:
    """The integral of likelihood × prior × each query's function, by adaptive quadrature."""
    (points, log_function), evaluation_count = functional, 0.0

    def log_integrand(nodes: Nodes, query: Array) -> Array:
        nonlocal evaluation_count
        evaluation_count += nodes.offset.size * model.cost
        if evaluation_count > MAX_EVALUATIONS:
            raise ConvergenceError(
                f"{model.size:g} observations need more than {MAX_EVALUATIONS:g} evaluations of "
                "this density; use fewer, or a smoother density"
            )
        logs = model.compute_log_integrand(nodes)
        if log_function:
            return logs + log_function(model.future, nodes, points[query].T[..., None])
        return logs

    integrand = RowIntegrand(log_integrand, np.arange(len(points)), model.tolerance / 25)
    while axis := model.build_axis(points):
        evaluation_count = 0.0
        if not model.refine_approximation(integral := integrate_axis(axis, integrand)):
            return integral
    raise ConvergenceError(f"no integrator converges over {model.dimension} parameters")
