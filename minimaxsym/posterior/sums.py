"""Sums of a function over many values, at a cost that does not grow with their number."""

from collections.abc import Callable

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.kinks import JumpSum, interpolate_across_kinks
from minimaxsym.posterior.nodes import Nodes

type LogTerm = Callable[[Array, Array], Array]  # of an offset and its origin
type Block = tuple[slice | None, ...]

_TERMS_PER_BLOCK = 15_000  # evaluations that fit in the cache
_RULE_SIZE = 12
_MIN_BIN_SIZE = _RULE_SIZE + 4
_MIN_BINNED_VALUES = 90
_MIN_INTERPOLATED_PANELS = 1000


def sum_terms(
    term: LogTerm, nodes: Nodes, values: Array, counts: Array, residuals: Array | None = None
) -> Array:
    """Σ count·term(z of value + residual) at each node."""

    def compute_logs(block: Block) -> Array:
        residual = 0.0 if residuals is None else residuals[block]
        return term(*nodes.standardize_values(values[block], residual))

    return sum_blocks(compute_logs, nodes, counts)


def sum_blocks(compute_logs: Callable[[Block], Array], nodes: Nodes, counts: Array) -> Array:
    """Σ count·log at each node. A block indexes values, on an axis before those of the nodes."""
    total, step = np.zeros(nodes.offset.size), max(1, _TERMS_PER_BLOCK // max(nodes.offset.size, 1))
    for start in range(0, len(counts), step):
        logs = compute_logs((slice(start, start + step), *[None] * nodes.offset.ndim))
        total += np.dot(counts[start : start + step], logs.reshape(len(logs), -1))
    return total.reshape(nodes.offset.shape)


class BinnedSum:
    """Σ count·term(z of value), over distinct ascending values.

    Many values are binned, and each bin is replaced by the Gauss rule of its own values.
    `refine_approximation` checks those rules against the true sums where the posterior lies.
    """

    def __init__(
        self, term: LogTerm, values: Array, counts: Array, breakpoints: Array, base: BaseDensity
    ) -> None:
        """The term has kinks at `breakpoints`, and is otherwise as smooth as `base`."""
        # From each end towards the middle, the initial bins grow by this factor.
        growth = 16 if base.log_concave and not len(base.breakpoints) else 4
        self._radius = min([base.peak_width, *np.diff(base.breakpoints)]) / 8
        self._jumps: list[JumpSum] = []
        self.term, self.values, self.counts, self.breakpoints = term, values, counts, breakpoints
        # Each node of the rule is a value plus a residual, which is None until values are binned.
        self._rule: tuple[Array, Array, Array | None] = values, counts, None
        self.is_approximate = len(values) > _MIN_BINNED_VALUES
        if not self.is_approximate and len(values) > _MIN_BIN_SIZE:
            self._build_jumps(np.ones((len(values), len(breakpoints)), bool))
        if self.is_approximate:
            graded = (len(values) // 2 / growth ** np.arange(30)).astype(int)
            graded = np.append(0, graded[graded >= _RULE_SIZE / 2])
            self._set_bins(np.unique([*graded[:1], *graded[2:], *(len(values) - graded)]))

    @property
    def cost(self) -> int:
        return len(self._rule[0])

    def __call__(self, nodes: Nodes) -> Array:
        is_by_panel = type(nodes) is Nodes and nodes.rate.shape[1:] == nodes.x.shape[1:] == (1,)
        if self._jumps and is_by_panel and len(nodes.offset) > _MIN_INTERPOLATED_PANELS:
            run_length = int(np.clip(self.cost / 8, 8, 64))
            return interpolate_across_kinks(self._sum_rule, self._jumps, nodes, run_length)
        return self._sum_rule(nodes)

    def _sum_rule(self, nodes: Nodes) -> Array:
        return sum_terms(self.term, nodes, *self._rule)

    def _build_jumps(self, is_near: Array) -> None:
        """For the values that can meet each breakpoint, which `is_near` marks in its columns."""
        self._jumps = [
            JumpSum(self.term, point, self._radius, self.values[mask], self.counts[mask])
            for point, mask in zip(self.breakpoints, is_near.T, strict=True)
            if mask.any()
        ]

    def refine_approximation(self, probes: Nodes) -> bool:
        """Split bins until they hold no kink and are accurate at the probes, a column of nodes."""
        initial_edge_count = len(self._edges)
        terms = self.term(*probes.standardize_values(self.values)) * self.counts
        z, breakpoints = probes.compute_z(self.values), self.breakpoints
        kinked = ((z.min(0)[:, None] <= breakpoints) & (breakpoints <= z.max(0)[:, None])).any(1)
        kinked[1:] |= np.diff(np.searchsorted(breakpoints, z[0])) != 0
        while True:
            starts, sizes = self._edges[:-1], np.diff(self._edges)
            values, counts, residuals = self._rule
            assert residuals is not None
            approximate = self.term(*probes.standardize_values(values, residuals)) * counts
            approximate = np.add.reduceat(approximate, self._rule_starts, axis=1)
            errors = np.abs(np.add.reduceat(terms, starts, axis=1) - approximate)
            tolerances = 5e-11 + 4e-15 * np.add.reduceat(np.abs(terms), starts, axis=1)
            split = (errors > tolerances).any(0) | (np.add.reduceat(kinked, starts) > 0)
            split &= sizes > _MIN_BIN_SIZE
            if not split.any():
                if len(self._edges) > initial_edge_count or not self._jumps:
                    is_unbinned = np.repeat(sizes <= _MIN_BIN_SIZE, sizes)[:, None]
                    distances = np.abs(z.mean(0)[:, None] - breakpoints)
                    self._build_jumps(is_unbinned & (distances < 16 * self._radius))
                return len(self._edges) > initial_edge_count
            self._set_bins(np.union1d(self._edges, (starts + sizes // 2)[split]))

    def _set_bins(self, edges: Array) -> None:
        self._edges, sizes = edges, np.diff(edges)
        large, bins = sizes > _MIN_BIN_SIZE, np.repeat(np.arange(len(sizes)), sizes)
        first, binned = self.values[edges[:-1]][large], large[bins]
        offsets, counts = _build_gauss_rules(self.values[binned], self.counts[binned], sizes[large])
        node_bins = np.append(np.repeat(np.flatnonzero(large), _RULE_SIZE), bins[~binned])
        order = np.argsort(node_bins, kind="stable")
        self._rule = (
            np.append(np.repeat(first, _RULE_SIZE), self.values[~binned])[order],
            np.append(counts, self.counts[~binned])[order],
            np.append(offsets, 0 * self.values[~binned])[order],
        )
        self._rule_starts = np.searchsorted(node_bins[order], np.arange(len(sizes)))


class PiecewiseLinearSum:
    """The same sum for a log density that is linear between breakpoints, from prefix sums."""

    cost = 8

    def __init__(self, base: BaseDensity, values: Array, counts: Array) -> None:
        assert base.linear_pieces is not None
        half, breakpoints = len(values) // 2, base.breakpoints
        self._median, self._deviations = values[half], values - values[half]
        kinks = np.flatnonzero((base.lower < breakpoints) & (breakpoints < base.upper))
        intercepts, self._slopes = base.linear_pieces[:, [kinks[0], *(kinks + 1)]]
        self._kinks, self._intercepts = breakpoints[kinks], intercepts - base.log_normalizer
        self._counts = np.append(0, np.cumsum(counts))
        # Sums run outward from the median, so that an outlier's rounding stays on its own side.
        moments = (counts * self._deviations).astype(np.longdouble)
        below = -np.cumsum(moments[:half][::-1])[::-1]
        self._moments = np.concatenate([below, [0], np.cumsum(moments[half:])]).astype(float)

    def __call__(self, nodes: Nodes) -> Array:
        # Measured from the median, a node is not rounded onto the values' own grid.
        centre = nodes.compute_z(self._median)
        ends = [np.searchsorted(self._deviations, (k - centre) / nodes.rate) for k in self._kinks]
        total = 0 * centre
        pieces = zip(self._intercepts, self._slopes, [0, *ends], [*ends, -1], strict=True)
        for intercept, slope, start, stop in pieces:
            count = self._counts[stop] - self._counts[start]
            deviation = nodes.rate * (self._moments[stop] - self._moments[start])
            total += count * intercept + slope * (count * centre + deviation)
        return total


def _build_gauss_rules(values: Array, counts: Array, sizes: Array) -> tuple[Array, Array]:
    """Each bin's nodes, measured from its first value, and weights; by the Lanczos recurrence."""
    if not len(sizes):
        return np.zeros(0), np.zeros(0)
    starts = np.cumsum(sizes) - sizes
    lengths, totals = values[starts + sizes - 1] - values[starts], np.add.reduceat(counts, starts)
    t = (values - np.repeat(values[starts], sizes)) / np.repeat(lengths, sizes)
    jacobi = np.zeros((len(sizes), _RULE_SIZE + 1, _RULE_SIZE + 1))
    current, previous = np.sqrt(counts / np.repeat(totals, sizes)), 0 * t
    for i in range(_RULE_SIZE):
        jacobi[:, i, i] = mean = np.add.reduceat(t * current**2, starts)
        residual = (t - np.repeat(mean, sizes)) * current - previous
        jacobi[:, i + 1, i] = norm = np.sqrt(np.add.reduceat(residual**2, starts)) + 1e-150
        norms = np.repeat(norm, sizes)
        current, previous = residual / norms, norms * current
    nodes, vectors = np.linalg.eigh(jacobi[:, :-1, :-1])
    weights = totals[:, None] * vectors[:, 0] ** 2
    return lengths[:, None] * nodes.clip(0, 1), weights.clip(1e-300)
