"""Randomly shifted rank-1 lattice rules, with importance sampling from a mixture."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
lazy from scipy.special import ndtri

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.integrators.weighted_nodes import WeightedNodes
from minimaxsym.posterior.nodes import Nodes

SHIFT_COUNT = 8  # independent copies of a lattice, whose spread gives the error
_MIN_POINT_COUNT = 2**9
_MAX_NODES, _MAX_EVALUATIONS = 2**22, 2**30  # in one rule; the second counts the base density's
_BLOCK_SIZE = 2**10
_STANDARD_ERRORS = 4.5  # in a stated error
_PRUNED_MASS = 1e-13


class Proposal(ABC):
    """A mixture whose components are images of the standard normal distribution."""

    dimension: int
    point_fractions: Array  # each component's share of a rule's point count: 1, 1/2, 1/4, ...
    is_symmetric = False  # whether the integrand nearly is, so that reflected points pay

    @property
    @abstractmethod
    def centres(self) -> Array:
        """Of the components, as columns of parameters."""

    @abstractmethod
    def weigh_points(self, component: int, normals: Array) -> tuple[Array, Array]:
        """The parameters at these columns, as columns, and log(integrand / mixture density)."""

    @abstractmethod
    def estimate_missed_mass(self, point_count: int, log_total: float) -> float:
        """The fraction of the integral that lies where so many points are too sparse to find it."""

    def build_rule(self, node_cost: float) -> LatticeNodes:
        """The coarsest rule. `node_cost` limits the size of its refinements."""
        node_cost += 4 * self.dimension * len(self.point_fractions)
        max_nodes = min(_MAX_NODES, _MAX_EVALUATIONS / node_cost)
        max_count = max_nodes / (SHIFT_COUNT * self.point_fractions.sum())
        return LatticeNodes(self, *((_MIN_POINT_COUNT, max_count) if self.dimension else (1, 1)))


class LatticeNodes(WeightedNodes):
    """The posterior on `SHIFT_COUNT` copies of a lattice, for each component of a proposal."""

    def __init__(self, proposal: Proposal, point_count: int, max_point_count: float) -> None:
        self.proposal, self.point_count = proposal, point_count
        self.max_growth = max_point_count / point_count
        copies, log_sum = self._weigh_copies()
        self.log_total = log_sum - math.log(point_count * SHIFT_COUNT)
        columns = np.hstack([block for blocks in copies for block in blocks])
        self.parameters, self.weights = columns[:-1], np.exp(columns[-1:] - log_sum)
        self._edges = np.cumsum([0, *(sum(b.shape[1] for b in blocks) for blocks in copies)])
        self._masses = self._sum_by_shift(np.ones(self.weights.shape))[0]
        missed_mass = proposal.estimate_missed_mass(point_count * SHIFT_COUNT, self.log_total)
        self.missed_mass = missed_mass + _PRUNED_MASS
        self.total_error = float(_estimate_error(self._masses)) + self.missed_mass  # relative

    def iterate_refinements(self) -> Iterator[LatticeNodes]:
        """This rule and ever larger ones, each computed once."""
        yield self
        if self.max_growth >= 2:
            yield from self._refinement.iterate_refinements()

    def compute_means(self, values: Array) -> tuple[Array, Array]:
        return self.combine_shifts(self._sum_by_shift(values[:, 0]))

    def bin_weights(self, positions: Array, bin_count: int) -> Array:
        """As (shift, bin). A node's weight is divided between the integers around its position."""
        lower = positions.astype(np.intp)
        upper_weights = (positions - lower) * self.weights[0]
        lower += np.repeat(np.arange(SHIFT_COUNT) * bin_count, np.diff(self._edges))
        masses = np.bincount(lower, self.weights[0] - upper_weights, SHIFT_COUNT * bin_count)
        masses += np.bincount(lower + 1, upper_weights, SHIFT_COUNT * bin_count)
        return masses.reshape(SHIFT_COUNT, bin_count)

    def combine_shifts(self, sums: Array) -> tuple[Array, Array]:
        """Means and their errors, from weighted sums as (function, shift)."""
        means = sums.sum(1)
        return means, _estimate_error(sums - np.outer(means, self._masses)) + self.missed_mass

    def bind_nodes(self, build_nodes: Callable[[Array], Nodes]) -> LatticeNodes:
        """A copy with `nodes`, which standardize future values, built from its parameters."""
        rule = copy.copy(self)
        rule.nodes = build_nodes(self.parameters)
        return rule

    @cached_property
    def _refinement(self) -> LatticeNodes:
        # In few dimensions, or near symmetry, a doubling often gains enough.
        is_fast = self.proposal.dimension <= 3 or self.proposal.is_symmetric
        is_small = self.point_count < (2**11 if is_fast else 2**15)
        growth = 4 if self.max_growth >= 4 and is_small else 2
        max_count = self.point_count * self.max_growth
        return LatticeNodes(self.proposal, growth * self.point_count, max_count)

    def _sum_by_shift(self, values: Array) -> Array:
        sums = np.empty((len(values), SHIFT_COUNT))
        for shift, (start, stop) in enumerate(pairwise(self._edges.tolist())):
            sums[:, shift] = values[:, start:stop] @ self.weights[0, start:stop]
        return sums

    def _weigh_copies(self) -> tuple[list[list[Array]], float]:
        """Each copy's blocks of parameters over log weights, and the log of the weights' sum."""
        proposal, log_sum = self.proposal, -np.inf
        copies: list[list[Array]] = [[] for _ in range(SHIFT_COUNT)]
        counts = (self.point_count * proposal.point_fractions).astype(int)
        log_negligible = math.log(_PRUNED_MASS / (SHIFT_COUNT * counts.sum()))
        for component, count in enumerate(counts.tolist()):
            shifts = np.random.default_rng(component).random((proposal.dimension, SHIFT_COUNT))
            for index in np.split(np.arange(count), max(count // _BLOCK_SIZE, 1)):
                if proposal.is_symmetric:
                    signs = np.tile(1 - 2 * (index & 1), SHIFT_COUNT)
                    normals = _map_points(count // 2, shifts, index // 2) * signs
                else:
                    normals = _map_points(count, shifts, index)
                parameters, logs = proposal.weigh_points(component, normals)
                log_sum = float(np.logaddexp(log_sum, log_sum_exp(logs)))
                parts = np.hsplit(np.vstack([parameters, logs]), SHIFT_COUNT)
                for blocks, part in zip(copies, parts, strict=True):
                    blocks.append(part.compress(part[-1] > log_sum + log_negligible, axis=1))
        return copies, log_sum


def compute_normal_points(count: int, dimension: int, seed: int) -> Array:
    """Standard normal quantiles, as columns, of a shifted lattice of 2^k = `count` points."""
    return _map_points(count, np.random.default_rng(seed).random((dimension, 1)), np.arange(count))


def _map_points(count: int, shifts: Array, index: Array) -> Array:
    """The normal quantiles of the indexed points, under each column of `shifts` in turn."""
    points = np.outer(_construct_generating_vector(count, len(shifts)), index) & (count - 1)
    cube = points[:, None] / count + shifts[..., None]
    return ndtri(cube - (cube >= 1)).reshape(len(shifts), shifts.shape[1] * len(index))


def _estimate_error(parts: Array) -> Array:
    """The error of a sum of one part from each shift."""
    deviations = parts - parts.sum(-1, keepdims=True) / SHIFT_COUNT
    return _STANDARD_ERRORS * np.sqrt(np.vecdot(deviations, deviations) / (1 - 1 / SHIFT_COUNT))


@cache
def _construct_generating_vector(count: int, dimension: int) -> Array:
    """The fast component-by-component construction (Nuyens and Cools) for a power of two.

    Up to sign, the odd numbers are the powers of 5, so the worst-case errors of all candidates
    form a sum of circular correlations, one for each power of two that divides a point's index.
    """
    index, powers = np.arange(count), np.ones(1, int)
    while len(powers) < count // 4:
        powers = np.append(powers, powers * pow(5, len(powers), count) % count)
    weight = min(1, 3.5 / max(dimension, 1)) ** 1.3  # of each coordinate, in the Korobov space
    kernel = 1 + weight * 2 * np.pi**2 * ((index / count - 0.5) ** 2 - 1 / 12)
    vector, product = [1], kernel
    for _ in range(dimension - 1):
        errors = np.zeros(len(powers))
        for stride in 2 ** np.arange(max(count.bit_length() - 3, 0)):
            orbit = powers[: len(powers) // stride] * stride % count
            spectrum = np.fft.rfft(kernel[orbit]) * np.fft.rfft(product[orbit]).conj()
            errors += np.tile(np.fft.irfft(spectrum), stride)
        vector.append(int(powers[errors.argmin()]))
        product = product * kernel[index * vector[-1] & (count - 1)]
    return np.array(vector[:dimension], int)
