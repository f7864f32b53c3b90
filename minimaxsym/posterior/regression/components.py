"""The components of a proposal, and their adaptation to a density that may have kinks and edges."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.integrators.lattice import compute_normal_points

_MIN_EFFECTIVE_FRACTION = 0.04  # of the points, in the weights from which moments are taken
_MAX_LOG_RATE = 80.0
_MAX_NEWTON_STEPS = 60
_STEP_LENGTHS = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16])


@dataclass(frozen=True)
class ProposalComponent:
    """A density for the parameters, through coordinates that keep their spread as σ varies.

    The coordinates are the log rate, if it is free, and rate · (coefficients − origin). They equal
    mean + root @ (tail_start · sinh(width · normal / tail_start)) for a standard normal vector.
    Tails heavier than the target's make the weights vanish at the faces of the unit cube, as a
    periodic function does, and on those a lattice rule converges quickly.
    """

    origin: Array  # for the last coefficients; those before them are eliminated
    mean: Array
    root: Array  # lower triangular
    coefficient_count: int
    tail_start: float
    width: float = 1.2
    log_mass: float = -np.inf  # of the target around it

    @property
    def centre(self) -> Array:
        """As one column of parameters."""
        return self.transform_normals(np.zeros((len(self.mean), 1)))[0]

    def transform_normals(self, normals: Array) -> tuple[Array, Array]:
        """The parameters, and their log density per unit of the coefficients and the log rate."""
        stretched = np.sinh(normals * (self.width / self.tail_start))
        coordinates = self.mean[:, None] + (self.root * self.tail_start) @ stretched
        parameters = self.build_parameters(coordinates)
        return parameters, self._compute_log_density(normals, stretched, parameters[-1])

    def build_parameters(self, coordinates: Array) -> Array:
        parameters = np.zeros((self.coefficient_count + 1, coordinates.shape[1]))
        if has_rate := len(self.mean) - len(self.origin):
            parameters[-1] = np.where(abs(coordinates[0]) < _MAX_LOG_RATE, coordinates[0], np.nan)
        coefficients = self.origin[:, None] + coordinates[has_rate:] * np.exp(-parameters[-1])
        parameters[self._free_rows] = coefficients
        return parameters

    def logpdf(self, parameters: Array) -> Array:
        stretched = self.standardize_parameters(parameters) / self.tail_start
        normals = np.arcsinh(stretched) * (self.tail_start / self.width)
        return np.fmax(self._compute_log_density(normals, stretched, parameters[-1]), -np.inf)

    def standardize_parameters(self, parameters: Array) -> Array:
        coordinates = self._compute_coordinates(parameters, self.origin) - self.mean[:, None]
        return np.linalg.inv(self.root) @ coordinates

    def match_moments(self, parameters: Array, weights: Array) -> ProposalComponent:
        parameters, weights = parameters[:, weights > 0], weights[weights > 0] / weights.sum()
        precisions = weights * np.exp(2 * (parameters[-1] - parameters[-1].max()))
        origin = parameters[self._free_rows] @ precisions / precisions.sum()
        coordinates = self._compute_coordinates(parameters, origin)
        mean = coordinates @ weights
        root = np.linalg.qr((coordinates.T - mean) * np.sqrt(weights)[:, None], mode="r").T
        return replace(self, origin=origin, mean=mean, root=root * np.sign(np.diag(root)))

    @property
    def _free_rows(self) -> slice:
        return slice(self.coefficient_count - len(self.origin), -1)

    def _compute_coordinates(self, parameters: Array, origin: Array) -> Array:
        scaled = (parameters[self._free_rows] - origin[:, None]) * np.exp(parameters[-1])
        return np.vstack([parameters[-1], scaled]) if len(self.mean) > len(origin) else scaled

    def _compute_log_density(self, normals: Array, stretched: Array, log_rate: Array) -> Array:
        log_volume = np.log(np.diag(self.root) * self.width * math.sqrt(2 * math.pi)).sum()
        exponent = np.einsum("ij,ij->j", normals, normals) + np.log((1 + stretched**2).prod(0))
        return len(self.origin) * log_rate - exponent / 2 - log_volume


def approximate_mode(
    component: ProposalComponent, log_target: Callable[[Array], Array]
) -> tuple[ProposalComponent, bool]:
    """Move a component to the mode and its curvature by Newton's method; say if that converged.

    The differences span about a standard deviation, so that they average over kinks.
    """
    dimension = len(component.mean)
    first, second = np.triu_indices(dimension, 1)
    unit = np.eye(dimension)
    stencil = np.hstack([unit, unit[:, first] + unit[:, second]])
    stencil = np.hstack([stencil, -stencil, np.zeros((dimension, 1))])

    def evaluate_offsets(offsets: Array) -> Array:
        coordinates = component.mean[:, None] + component.root @ offsets
        parameters = component.build_parameters(coordinates)
        return log_target(parameters) - len(component.origin) * parameters[-1]

    for _ in range(_MAX_NEWTON_STEPS if dimension else 0):
        if not np.isfinite(logs := evaluate_offsets(stencil)).all():
            break
        ahead, behind = np.split(logs[:-1] - logs[-1], 2)
        curvatures = -(ahead + behind)
        hessian = np.diag(curvatures[:dimension])
        hessian[second, first] = (
            curvatures[dimension:] - curvatures[first] - curvatures[second]
        ) / 2
        values, vectors = np.linalg.eigh(hessian)
        root = vectors / np.sqrt(np.maximum(np.abs(values), 1 / 16))
        gradient = (ahead - behind)[:dimension] / 2
        steps = np.outer(root @ (gradient @ root), _STEP_LENGTHS)
        step = steps[:, (gains := evaluate_offsets(steps) - logs[-1]).argmax()]
        root = np.linalg.qr((component.root @ root).T, mode="r").T
        mean = component.mean + component.root @ step
        component = replace(component, mean=mean, root=root * np.sign(np.diag(root)))
        if gains.max() < 0.1 and values[0] > 0.5 and values[-1] < 2:
            return component, True
    return component, False


def adapt_component(
    component: ProposalComponent, log_target: Callable[[Array], Array], max_iterations: int = 100
) -> ProposalComponent:
    """Move a component to the moments of its own weighted points, until they stop changing."""
    dimension = len(component.mean)
    count = 512 if dimension <= 3 else 2048
    for iteration in range(max_iterations if dimension else 0):
        normals = compute_normal_points(count, dimension, iteration)
        parameters, log_densities = component.transform_normals(normals)
        logs = np.fmax(log_target(parameters) - log_densities, -np.inf)
        if np.isfinite(logs).mean() <= 2 * _MIN_EFFECTIVE_FRACTION:
            component = replace(component, root=component.root / 2)  # its centre is feasible
            continue
        # The far points of a heavy tail must not dominate the moments.
        distances = (component.standardize_parameters(parameters) ** 2).sum(0) / (8 + 2 * dimension)
        weights = _temper_weights(logs) / np.fmax(1, distances) ** 2
        moved = component.match_moments(parameters, weights)
        changes = np.log(np.diag(moved.root) / np.diag(component.root))
        change = np.abs(np.append(changes, component.standardize_parameters(moved.centre))).max()
        component = replace(moved, log_mass=float(log_sum_exp(logs)) - math.log(count))
        if change < 0.1 + 0.005 * iteration:
            break
    return component


def _temper_weights(logs: Array) -> Array:
    """The weights, to the greatest power up to 1 that keeps enough effective points."""
    logs, min_count = logs - logs.max(), _MIN_EFFECTIVE_FRACTION * len(logs)
    power = min(1.0, 8 / abs(np.sort(logs)[-int(min_count) - 1]))
    while (weights := np.exp(power * logs)).sum() ** 2 < min_count * (weights @ weights):
        power *= 0.7
    return weights
