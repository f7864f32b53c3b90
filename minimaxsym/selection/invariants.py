"""The distribution of the maximal invariant under each of several families that share a group.

Up to a factor that the families share, its density is the marginal M_γ. The tables here hold its
probabilities as (family, output), at quadrature nodes or at simulated samples.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from minimaxsym.api import Derivation
from minimaxsym.families.transform import read_transform
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.line.family import LogGammaKernel, PowerKernel
from minimaxsym.posterior.line.linear import PiecewiseLinearPosterior
from minimaxsym.posterior.line.lowering import lower_family
from minimaxsym.predictive.predictive import RandomSource
from minimaxsym.selection.candidates import CandidateFamily
from minimaxsym.selection.capacity import ChannelPair
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbols import y
from minimaxsym.terminal import report_progress

_BATCH_VALUES = 200_000
_UNVECTORIZED_BATCH_SIZE = 50


class InvariantDensity:
    """One family on the scale where the group acts, since a shared transform changes no regret."""

    def __init__(self, candidate: CandidateFamily) -> None:
        derivation = candidate.derivation
        family = derivation.family
        family = family.substitute_constants(family.bind_constants(candidate.constants))
        if derivation.constants or not family.transform.is_identity:
            family = replace(family, transform=read_transform(y, family.image))
            derivation = Derivation(derive_marginal(family))
        self._candidate = CandidateFamily(derivation, {})
        self.numeric_family = lower_family(family, derivation.min_observations)
        self.base = self.numeric_family.base

    @cached_property
    def is_vectorized(self) -> bool:
        """Whether many marginals cost far less than one quadrature each."""
        is_log_gamma = isinstance(self.numeric_family.kernel, LogGammaKernel)
        return self._candidate.derivation.form == "closed" or is_log_gamma or self._is_linear

    @cached_property
    def _is_linear(self) -> bool:
        kernel = self.numeric_family.kernel
        return isinstance(kernel, PowerKernel) and kernel.power == 1

    def compute_log_marginals(self, samples: Array) -> Array:
        """log M of each row; −inf where the family cannot produce it."""
        if self._is_linear:
            return self._sum_over_gaps(np.sort(samples))
        logs, is_possible = np.full(len(samples), -np.inf), self._find_possible_rows(samples)
        if is_possible.any():
            logs[is_possible] = self._candidate.compute_log_marginals(samples[is_possible])
        return logs

    def _find_possible_rows(self, samples: Array) -> Array:
        """The rows that some element of the group takes into the support."""
        family, ends = self.numeric_family, np.array([self.base.lower, self.base.upper])
        if family.has_location:
            return family.has_scale | (np.ptp(samples, axis=1) < np.ptp(ends))
        low, high = np.sort(np.divide.outer(ends, samples), axis=0)  # bounds on 1/σ
        return np.maximum(low.max(1), 0) < high.min(1)

    def _sum_over_gaps(self, samples: Array) -> Array:
        """The exact log marginals of sorted rows, under a piecewise-linear kernel."""
        kernel = self.numeric_family.kernel
        assert isinstance(kernel, PowerKernel)
        with np.errstate(divide="ignore"):  # tied values have a gap of no mass
            return PiecewiseLinearPosterior(samples, np.ones(samples.shape), kernel).log_marginals


type Densities = Sequence[InvariantDensity]


def count_nodes(densities: Densities, size: int, order: int) -> float:
    """The number of outputs in `tabulate_by_quadrature`."""
    family = densities[0].numeric_family
    log_count = (size - family.has_location - family.has_scale) * math.log(order)
    if not family.has_location:
        log_count += size * math.log(len(_list_signs(densities)))
    elif not family.has_scale:
        log_count += math.log(len(_list_widths(densities)))
    return math.exp(min(log_count, 700))


def tabulate_by_quadrature(densities: Densities, size: int, order: int) -> Array:
    """The table of `size` sorted values, by a product rule with `order` nodes on each axis."""
    family, (nodes, weights) = densities[0].numeric_family, _build_rule(densities, order)
    points, masses = np.ones((1, 1)), np.array([float(math.factorial(size))])
    # Each further point is a fraction of the least one so far.
    for _ in range(size - 1 - family.has_location):
        least = points[:, :1]
        points = np.hstack([(least * nodes).reshape(-1, 1), points.repeat(order, 0)])
        masses = (masses[:, None] * least * weights).ravel()
    if not family.has_location:
        signs = np.array([*itertools.product(_list_signs(densities), repeat=size)])
        points, masses = (signs[:, None] * points).reshape(-1, size), np.tile(masses, len(signs))
    elif size > 1:
        points = np.hstack([0 * points[:, :1], points])
        if not family.has_scale:
            ranges, range_weights = _build_range_rule(densities, nodes, weights)
            points = np.multiply.outer(ranges, points).reshape(-1, size)
            masses = np.outer(range_weights * ranges ** (size - 2), masses).ravel()
    return np.exp(_compute_log_marginals(densities, points)) * masses


def simulate_channels(
    densities: Densities, m: int, n: int, sample_count: int, rng: RandomSource
) -> ChannelPair:
    """Tables at `sample_count` samples from each family in turn, as importance weights."""
    batch_size, tables = max(1, _BATCH_VALUES // (m + n)), []
    for density in densities:
        for start in range(0, sample_count, batch_size):
            shape = min(batch_size, sample_count - start), m + n
            samples = density.base.ppf(rng.uniform(2.0**-54, 1, math.prod(shape))).reshape(shape)
            tables.append([_compute_log_marginals(densities, s) for s in (samples, samples[:, :m])])
    logs: Array = np.concatenate(tables, axis=-1)
    log_totals = log_sum_exp(logs.swapaxes(1, 2))[:, None]
    return ChannelPair(*np.exp(logs - log_totals) / sample_count)


def _compute_log_marginals(densities: Densities, samples: Array) -> Array:
    logs: Array = np.empty((len(densities), len(samples)))
    with report_progress() as show_progress:
        for density, row in zip(densities, logs, strict=True):
            step = len(samples) if density.is_vectorized else _UNVECTORIZED_BATCH_SIZE
            for start in range(0, len(samples), step):
                show_progress(f"Integrating: {start} of {len(samples)} samples")
                batch = slice(start, start + step)
                row[batch] = density.compute_log_marginals(samples[batch])
    return logs


def _build_rule(densities: Densities, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre on (0, 1), with the nodes moved outward if ties can make M singular."""
    nodes, weights = (np.array(np.polynomial.legendre.leggauss(order)) + np.c_[[1, 0]]) / 2
    family = densities[0].numeric_family
    if family.has_location and not any(
        density.base.singular.any() or np.isfinite(density.base.tail_indices).any()
        for density in densities
    ):
        return nodes, weights
    polynomial = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
    return polynomial(nodes), weights * polynomial.deriv()(nodes)


def _build_range_rule(densities: Densities, nodes: Array, weights: Array) -> tuple[Array, Array]:
    """A rule for a sample's range, with a panel up to the width of each support."""
    scale = 2 * max(np.ptp(density.base.quartiles) for density in densities)
    edges = 1 / (1 + scale / _list_widths(densities))  # of range / (range + scale)
    lengths = np.diff(edges, prepend=0)[:, None]
    fractions = (edges[:, None] - lengths * (1 - nodes)).ravel()
    jacobians = scale / (1 - fractions) ** 2
    return scale * fractions / (1 - fractions), (lengths * weights).ravel() * jacobians


def _list_widths(densities: Densities) -> Array:
    return np.unique([density.base.upper - density.base.lower for density in densities])


def _list_signs(densities: Densities) -> list[float]:
    """The signs that a value can have under the scale group."""
    is_negative = any(density.base.lower < 0 for density in densities)
    is_positive = any(density.base.upper > 0 for density in densities)
    return [-1.0] * is_negative + [1.0] * is_positive
