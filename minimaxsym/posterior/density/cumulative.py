"""Integrate a log kernel into a table of its cdf that is accurate in both tails."""

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.piecewise_polynomial import PiecewisePolynomial, tabulate_function
from minimaxsym.numerics.quadrature import ConvergenceError, QuadratureIntervals, integrate_rows
from minimaxsym.posterior.density.base import LogKernel
from minimaxsym.posterior.density.log_kernel import LOG_UNDERFLOW

MIN_LOG_DISTANCE = -690.0  # of the table, from a critical point

_EDGE_OFFSETS = np.outer([-1, 1], [400, 200, 100, 50, 32, 20, 12, 8, 6, 4, 3, 2, 1, 0.5, 0]).ravel()


class CumulativeMass:
    """The kernel's mass below and above z = origin[branch] + side[branch] * exp(r).

    Each side of a critical point is a branch. `positive_points` are ascending points at which the
    kernel does not underflow.
    """

    def __init__(
        self, kernel: LogKernel, critical_points: Array, peak_width: float, positive_points: Array
    ) -> None:
        self.kernel, half_gaps = kernel, np.diff(critical_points) / 2
        first = 0 if critical_points[0] == kernel.lower else critical_points[0] - positive_points[0]
        last = (
            0 if critical_points[-1] == kernel.upper else positive_points[-1] - critical_points[-1]
        )
        lengths = np.column_stack([np.append(first, half_gaps), np.append(half_gaps, last)]).ravel()
        self.branches = np.flatnonzero(lengths > 0)
        self.origin, self.side = critical_points[self.branches // 2], self.branches % 2 * 2.0 - 1
        self.edges = [
            self._choose_edges(index, np.log(length), np.log(peak_width))
            for index, length in enumerate(lengths[self.branches])
        ]
        self.inner = np.array([self._extrapolate_mass(i, -1)[0] for i in range(len(self.edges))])
        below, above = (
            self._extrapolate_mass(index, 1) if length else (-np.inf, np.inf)
            for index, length in ((0, first), (-1, last))
        )
        self.outer, self.tail_indices = (below[0], above[0]), (below[1], above[1])
        self._log_peak_mass = max(
            np.nanmax(self._evaluate_log_integrand(*each)) for each in enumerate(self.edges)
        )
        self.log_total = np.nan  # known once the table is built

    def tabulate_logit(self) -> PiecewisePolynomial:
        """The table that `BaseDensity.logit_table` describes."""
        # A large log kernel, as of a gamma density with a large shape, has large rounding errors.
        noise = 2e-16 * abs(self._log_peak_mass)
        table = tabulate_function(self._compute_asinh_logit, self.edges, max(2e-13, noise))
        return table._replace(branch=self.branches[table.branch])

    def _compute_asinh_logit(self, query_r: Array, query_branch: Array) -> Array:
        branch = np.concatenate([query_branch, *([i] * len(e) for i, e in enumerate(self.edges))])
        r = np.concatenate([query_r, *self.edges])
        order = np.lexsort((self.side[branch] * r, branch))
        branch, r = branch[order], r[order]
        # Two branches meet either at their critical point or halfway to the next.
        increments = np.logaddexp(
            np.where(self.side[branch] < 0, self.inner[branch], -np.inf)[:-1],
            np.where(self.side[branch] > 0, self.inner[branch], -np.inf)[1:],
        )
        within = np.flatnonzero(branch[1:] == branch[:-1])
        increments[within] = self._integrate_between(branch[within], r[within], r[within + 1])
        first = self.outer[0] if self.side[0] < 0 else self.inner[0]
        last = self.outer[1] if self.side[-1] > 0 else self.inner[-1]
        below = np.logaddexp.accumulate(np.append(first, increments))
        above = np.logaddexp.accumulate(np.append(last, increments[::-1]))[::-1]
        self.log_total = float(np.logaddexp(below[-1], last))
        result = np.empty_like(r)
        result[order] = np.arcsinh(below - above)
        return result[: len(query_r)]

    def _evaluate_log_integrand(self, branch: Array | int, r: Array) -> Array:
        """The log of the mass per unit of r."""
        return self.kernel(self.side[branch] * np.exp(r), self.origin[branch]) + r

    def _choose_edges(self, branch: int, last: float, log_width: float) -> Array:
        first = MIN_LOG_DISTANCE
        if branch in (0, len(self.side) - 1):  # the density may underflow near an end
            r = np.arange(first, last, 0.125)
            first = r[np.argmax(self._evaluate_log_integrand(branch, r) > LOG_UNDERFLOW)]
        return np.union1d([first, last], (log_width + _EDGE_OFFSETS).clip(first, last))

    def _extrapolate_mass(self, branch: int, direction: int) -> tuple[float, float]:
        """The log mass beyond a branch's first (-1) or last (1) edge, as a power law; its index."""
        r = self.edges[branch][-1 if direction > 0 else 0]
        step = 64 if abs(r) > 600 else 1e-3
        end, near, far = self._evaluate_log_integrand(branch, r - direction * step * np.arange(3.0))
        index = (near - end) / step
        index_change = abs(index - (far - near) / step)
        if end < -1e5:
            return float(end), float(index if index_change < 1e-6 * index else np.inf)
        largest = np.nanmax(self._evaluate_log_integrand(branch, self.edges[branch]))
        if not index > 1e-6 or (end > largest - 30 and index_change > 1e-9):
            limit = self.origin[branch] if direction < 0 else self.side[branch] * np.inf
            raise ConvergenceError(
                f"the density's integral converges too slowly, if at all, as z approaches {limit:g}"
            )
        return float(end - np.log(index)), round(float(index), 9)

    def _integrate_between(self, branch: Array, first: Array, second: Array) -> Array:
        """The log mass between pairs of log distances, each integrated from its larger end."""
        logs = [self._evaluate_log_integrand(branch, r) for r in (first, second)]
        start = np.where(logs[0] >= logs[1], first, second)
        length, direction = np.abs(second - first), np.sign(first + second - 2 * start)
        scale = 4 * (length / np.abs(logs[0] - logs[1]).clip(1, 1e15)).clip(1e-300)
        # Below -1e15, the log integrand equals the log mass to every digit.
        log_masses = np.where(length > 0, np.maximum(*logs), -np.inf)
        pairs = np.flatnonzero(log_masses > -1e15)
        scale, count = scale[pairs], len(pairs)
        end, unbounded = np.arcsinh(length[pairs] / scale), np.zeros(count, bool)
        intervals = QuadratureIntervals(
            np.arange(count), pairs, direction[pairs], scale, 0 * scale, end, unbounded
        )

        def evaluate_nodes(interval: Array, offsets: Array, _: Array) -> Array:
            pair = pairs[interval, None]
            distance = self.side[branch[pair]] * np.exp(start[pair]) * np.exp(offsets)
            return self.kernel(distance, self.origin[branch[pair]]) + start[pair] + offsets

        panels = integrate_rows(evaluate_nodes, intervals, count, analytic=True, tolerance=1e-14)
        log_masses[pairs] = panels.log_totals
        return log_masses
