"""The factors of a likelihood: exact values, censored values and sufficient statistics."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.sums import BinnedSum, Block, PiecewiseLinearSum, sum_blocks

_MAX_PEAK_VALUES = 40
_QUARTILES = np.array([0.25, 0.5, 0.75])
_NO_VALUES = np.zeros(0)


class ValueCounts(NamedTuple):
    """Distinct ascending values with their frequencies."""

    values: Array
    counts: Array

    @classmethod
    def from_values(cls, values: Array, counts: Array) -> ValueCounts:
        distinct, index = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(index, counts, len(distinct)).astype(float))

    def count_below(self, points: Array, inclusive: bool = False) -> Array:
        index = np.searchsorted(self.values, points, "right" if inclusive else "left")
        return np.append(0, np.cumsum(self.counts))[index]

    def count_beyond(self, points: Array, upper: bool) -> Array:
        """How many values lie strictly above (`upper`) or below each point."""
        below = self.count_below(points, upper)
        return self.counts.sum() - below if upper else below

    def compute_quantiles(self, probabilities: Array) -> Array:
        cumulative = np.cumsum(self.counts)
        index = np.searchsorted(cumulative, probabilities * cumulative[-1])
        return self.values[index.clip(0, len(cumulative) - 1)]

    def select_representatives(self) -> Array:
        """All the values or, if there are many, evenly spaced quantiles."""
        if len(self.values) <= _MAX_PEAK_VALUES:
            return self.values
        return self.compute_quantiles(np.linspace(0, 1, _MAX_PEAK_VALUES))


class Factor(ABC):
    """The probability of some observations, with what an integrator must know of its shape."""

    size: float  # the exact observations, each of which the likelihood gives a factor 1/σ
    total_count: float  # censored ones included
    # The support must start at or below the first value, and end at or above the second.
    required_range: tuple[float, float]
    log_value: Callable[[Nodes], Array]  # without those factors 1/σ
    exact_values = _NO_VALUES  # onto which the scale could collapse
    peak_values = _NO_VALUES  # at which a density that is not log-concave could put a peak
    step_values = _NO_VALUES  # at which the factor steps from 0 to 1 when the scale is small

    @property
    def effective_size(self) -> float:
        """The observations that are bounded on both sides: exact values and intervals."""
        return self.size

    @property
    def cost(self) -> int:
        """Evaluations of the base density for each node."""
        return getattr(self.log_value, "cost", 1)

    def get_kink_values(self, is_edge: bool) -> Array:
        """The values that kink the factor as they cross an edge, or an inner breakpoint."""
        return _NO_VALUES

    def compute_quartiles(self) -> Array:
        """Three typical values, for an initial estimate of the parameters."""
        return np.interp(_QUARTILES, (0, 1), sorted(self.required_range))

    @abstractmethod
    def compute_ranks(self, points: Array) -> Array:
        """Approximately, how many of the observations lie below each point."""

    @abstractmethod
    def compute_collapse_order(self, points: Array) -> Array:
        """The power of σ as which `exp(log_value)` decays when σ shrinks onto each point."""


class DensityFactor(Factor):
    """Exact values."""

    def __init__(self, base: BaseDensity, data: ValueCounts) -> None:
        self.base, self.data, self.exact_values = base, data, data.values
        self.size = self.total_count = float(data.counts.sum())
        self.required_range = data.values[0], data.values[-1]
        if base.linear_pieces is not None and len(data.values) > 12:
            self.log_value = PiecewiseLinearSum(base, *data)
        else:
            breakpoints = base.breakpoints
            kinks = breakpoints[(base.lower < breakpoints) & (breakpoints < base.upper)]
            self.log_value = BinnedSum(base.logpdf, *data, kinks, base)
        if not base.log_concave:
            self.peak_values = data.select_representatives()

    def get_kink_values(self, is_edge: bool) -> Array:
        return _NO_VALUES if is_edge else self.data.values

    def compute_quartiles(self) -> Array:
        quartiles = self.data.compute_quantiles(_QUARTILES)
        if quartiles[0] == quartiles[2]:
            quartiles[::2] = self.required_range
        return quartiles

    def compute_ranks(self, points: Array) -> Array:
        return (self.data.count_below(points) + self.data.count_below(points, True)) / 2

    def compute_collapse_order(self, points: Array) -> Array:
        below, above = (
            _multiply_count(
                self.data.count_beyond(points, upper), self.base.tail_indices[upper] + 1
            )
            for upper in (False, True)
        )
        return below + above


class TailFactor(Factor):
    """Censored values, which lie above their bounds if `upper`, and else below them."""

    size = 0.0

    def __init__(self, base: BaseDensity, bounds: ValueCounts, upper: bool) -> None:
        self.base, self.bounds, self.upper = base, bounds, upper
        self.total_count = float(bounds.counts.sum())
        self.required_range = (np.inf, bounds.values[-1]) if upper else (bounds.values[0], -np.inf)
        term = partial(_compute_tail_term, base, upper)
        self.log_value = BinnedSum(term, *bounds, base.breakpoints, base)
        if not base.log_concave:
            self.step_values = bounds.select_representatives()

    def get_kink_values(self, is_edge: bool) -> Array:
        return self.bounds.values

    def compute_quartiles(self) -> Array:
        return self.bounds.compute_quantiles(_QUARTILES)

    def compute_ranks(self, points: Array) -> Array:
        return self.bounds.count_below(points, not self.upper)

    def compute_collapse_order(self, points: Array) -> Array:
        count = self.bounds.count_beyond(points, self.upper)
        return _multiply_count(count, self.base.tail_indices[self.upper])


class IntervalFactor(Factor):
    """Values that lie between two finite bounds."""

    size = 0.0

    def __init__(self, base: BaseDensity, low: Array, high: Array, counts: Array) -> None:
        pairs, index = np.unique(low + 1j * high, return_inverse=True)
        self.base, self.low, self.high = base, pairs.real, pairs.imag
        self.counts, self.total_count = np.bincount(index, counts), float(counts.sum())
        self.required_range = self.high.min(), self.low.max()
        self.lows, self.highs = (ValueCounts.from_values(ends, counts) for ends in (low, high))
        self.ends = ValueCounts.from_values(np.append(low, high), np.tile(counts, 2) / 2)
        self.log_value = self._sum_log_masses
        if not base.log_concave:
            self.step_values = self.ends.select_representatives()
        elif self.required_range[0] >= self.required_range[1]:
            self.step_values = np.unique(self.required_range)

    @property
    def effective_size(self) -> float:
        return self.total_count

    @property
    def cost(self) -> int:
        return 4 * len(self.counts)

    def get_kink_values(self, is_edge: bool) -> Array:
        return self.ends.values

    def compute_quartiles(self) -> Array:
        quartiles = self.ends.compute_quantiles(_QUARTILES)
        if quartiles[0] == quartiles[2]:
            quartiles[::2] = self.ends.values[[0, -1]]
        return quartiles

    def compute_ranks(self, points: Array) -> Array:
        return (self.lows.count_below(points) + self.highs.count_below(points, True)) / 2

    def compute_collapse_order(self, points: Array) -> Array:
        below, above = self.base.tail_indices
        order = _multiply_count(self.highs.count_beyond(points, False), below)
        return order + _multiply_count(self.lows.count_beyond(points, True), above)

    def _sum_log_masses(self, nodes: Nodes) -> Array:
        def compute_logs(block: Block) -> Array:
            low, high = self.low[block], self.high[block]
            start, end = map(nodes.standardize_values, (low, high))
            return self.base.compute_log_mass(start, end, nodes.rate * (high - low))

        return sum_blocks(compute_logs, nodes, self.counts)


class StatisticsFactor(Factor):
    """Exact values, of which only the sufficient statistics are known."""

    def __init__(
        self,
        log_value: Callable[[Nodes], Array],
        size: float,
        required_range: tuple[float, float],
        is_tied: bool = False,
    ) -> None:
        """At an end where the support is unbounded, `required_range` holds a typical value."""
        self.log_value, self.required_range, self.is_tied = log_value, required_range, is_tied
        self.size = self.total_count = size
        self.exact_values = np.array(required_range[:is_tied])

    def compute_ranks(self, points: Array) -> Array:
        low, high = self.required_range
        if low == high:
            return self.size * (0.5 + np.sign(points - low) / 4)
        return self.size * np.interp(points, (low, high), (0.25, 0.75))

    def compute_collapse_order(self, points: Array) -> Array:
        return np.where(self.is_tied & (points == self.required_range[0]), 0, np.inf)


def build_factors(base: BaseDensity, low: Array, high: Array, counts: Array) -> list[Factor]:
    """One factor for each kind of observation among those with these bounds."""
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    factors: list[Factor] = []
    if (mask := low == high).any():
        factors.append(DensityFactor(base, ValueCounts.from_values(low[mask], counts[mask])))
    for upper, ends, mask in ((True, low, has_low > has_high), (False, high, has_low < has_high)):
        if mask.any():
            bounds = ValueCounts.from_values(ends[mask], counts[mask])
            factors.append(TailFactor(base, bounds, upper))
    if (mask := has_low & has_high & (low < high)).any():
        factors.append(IntervalFactor(base, low[mask], high[mask], counts[mask]))
    return factors


def _multiply_count(count: Array, order: float) -> Array:
    """count·order, which is zero for a zero count even if the order is infinite."""
    return np.where(count > 0, count * order, 0)


def _compute_tail_term(base: BaseDensity, upper: bool, offset: Array, origin: Array) -> Array:
    return base.log_tail(offset, upper, origin)
