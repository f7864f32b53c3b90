"""The likelihood of a linear model.

Parameters are columns: the coefficients, then the log of the rate 1/σ. The standardized errors are
z = rate · (response − basis @ coefficients).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.line.family import LogGammaKernel, PowerKernel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.regression.tail_table import compute_log_masses, compute_log_tails

BLOCK_SIZE = 2**15  # errors that fit in the cache


class FutureRow(NamedTuple):
    """A row to predict, whose error is z = root_weight · rate · (y − basis @ coefficients)."""

    basis: Array
    root_weight: float = 1.0

    def build_nodes(self, parameters: Array) -> Nodes:
        log_rate, zero = parameters[-1] + np.log(self.root_weight), np.array(0.0)
        return Nodes(self.basis @ parameters[:-1], zero, zero, np.exp(log_rate), log_rate)


class EdgeConstraints(NamedTuple):
    """sign · (z − edge) > 0, where z is the error of a row's response plus `shift`."""

    row: Array
    shift: Array
    edge: Array
    sign: Array


@dataclass(frozen=True, eq=False)
class DesignLikelihood:
    """Weighted rows. The columns of `basis` are orthogonal, each with mean square about 1.

    A row's value lies between `response` and `response + widths`: the width is 0 for an exact
    value, inf for a right-censored one, −inf for a left-censored one, and positive for an interval.
    """

    base: BaseDensity
    kernel: LogGammaKernel | PowerKernel | None  # the form of the base density, if it has one
    basis: Array
    response: Array
    widths: Array
    counts: Array  # of each row, positive; sums and mean squares over the rows include them
    has_intercept: bool  # if so, column 0 is proportional to the roots of the weights
    has_scale: bool  # whether the rate is unknown; if not, it is 1
    is_weighted: bool = False  # whether the rows, or future ones, can have weights other than 1

    @property
    def coefficient_count(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def exact_counts(self) -> Array:
        return self.counts * (self.widths == 0)

    @cached_property
    def size(self) -> float:
        """The number of exact responses."""
        return float(self.exact_counts.sum())

    @cached_property
    def effective_size(self) -> float:
        """With the intervals, whose probabilities also fall as 1/σ."""
        return float(self.counts @ np.isfinite(self.widths))

    @cached_property
    def is_censored(self) -> bool:
        return bool(self.widths.any())

    @property
    def residual_degrees(self) -> float:
        return self.effective_size - self.coefficient_count

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The row and the shift from its response of each value or bound, upper ends last."""
        intervals, count = self._rows_by_kind[-1], len(self.response)
        shifts = np.append(np.zeros(count), self.widths[intervals])
        return np.append(np.arange(count), intervals), shifts

    @cached_property
    def edge_constraints(self) -> EdgeConstraints:
        """Where every row's factor is positive."""
        lower = np.where(self.widths == np.inf, -np.inf, self.base.lower)
        edges = np.array([lower, np.where(self.widths == -np.inf, np.inf, self.base.upper)])
        side, row = np.nonzero(np.isfinite(edges))
        shift = np.where(side == 0, self.widths[row].clip(0), 0)
        return EdgeConstraints(row, shift, edges[side, row], 1 - 2 * side)

    @cached_property
    def _rows_by_kind(self) -> list[Array]:
        """The indices of the exact rows, the right- and the left-censored, and the intervals."""
        masks = [self.widths == width for width in (0, np.inf, -np.inf)]
        return [np.flatnonzero(mask) for mask in (*masks, ~np.any(masks, axis=0))]

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite([self.base.lower, self.base.upper]).any())

    @property
    def has_pole(self) -> bool:
        """Whether the base density is unbounded."""
        points = self.base.breakpoints[self.base.singular]
        near, nearer = self.base.logpdf(
            np.outer([1e-100, 1e-200], [-1, 1])[..., None] + 0 * points, points
        )
        return bool(np.any(nearer > near + 1e-3))

    @cached_property
    def slopes(self) -> Array | None:
        """If the log density is linear between breakpoints, its slope on each piece."""
        base = self.base
        if base.linear_pieces is not None:
            return base.linear_pieces[1]
        z = base.ppf([1e-9, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-9])
        slopes = np.diff(base.logpdf(z)) / np.diff(z)
        if self.is_bounded and np.ptp(slopes) * base.peak_width < 1e-11:
            return np.full(len(base.breakpoints) + 1, slopes[3])
        return None

    def compute_residuals(self, coefficients: Array) -> Array:
        """As (row, node), with the longer axis contiguous."""
        is_tall = len(self.basis) > coefficients.shape[1]
        residuals = (coefficients.T @ self.basis.T).T if is_tall else self.basis @ coefficients
        return np.subtract(self.response[:, None], residuals, out=residuals)

    def sum_log_factors(
        self, offset: Array, rate: Array | float = 1.0, origin: Array | None = None
    ) -> Array:
        """Σ log f(z), with probabilities for censored rows, at z = origin + offset.

        The rows are on the first axis. `rate` scales the widths of intervals.
        """
        base, (exact, right, left, intervals) = self.base, self._rows_by_kind
        if not self.is_censored:
            return self._sum_rows(base.logpdf(offset, origin), slice(None))
        total = self._sum_rows(
            base.logpdf(offset[exact], origin if origin is None else origin[exact]), exact
        )
        z = offset if origin is None else offset + origin  # a probability has no pole
        for rows, upper in ((right, True), (left, False)):
            if len(rows):
                total += self._sum_rows(compute_log_tails(base, z[rows], upper), rows)
        if len(intervals):
            widths = self.widths[intervals].reshape(-1, *[1] * (z.ndim - 1)) * rate
            total += self._sum_rows(compute_log_masses(base, z[intervals], widths), intervals)
        return total

    def _sum_rows(self, logs: Array, rows: Array | slice) -> Array:
        return self.counts[rows] @ (logs if logs.ndim == 2 else logs.swapaxes(0, 1))

    def compute_log_likelihood(self, parameters: Array) -> Array:
        logs = np.empty(parameters.shape[1])
        for block in self.split_nodes(len(logs)):
            z, rate = self.compute_residuals(parameters[:-1, block]), np.exp(parameters[-1, block])
            logs[block] = self.sum_log_factors(np.multiply(z, rate, out=z), rate)
        return np.fmax(logs + self.size * parameters[-1], -np.inf)

    def split_nodes(self, node_count: int, errors_per_row: int = 1) -> list[slice]:
        """Blocks of nodes whose errors fit in the cache."""
        step = max(4, BLOCK_SIZE // (len(self.response) * errors_per_row))
        return [slice(start, start + step) for start in range(0, node_count, step)]

    def append_values(self, row: FutureRow, y: Array) -> DesignLikelihood:
        """With exact values at this row too. The basis is then only close to orthogonal."""
        basis = np.vstack([self.basis, np.tile(row.basis * row.root_weight, (len(y), 1))])
        response = np.append(self.response, y * row.root_weight)
        widths, counts = np.pad(self.widths, (0, len(y))), np.append(self.counts, np.ones(len(y)))
        return replace(self, basis=basis, response=response, widths=widths, counts=counts)

    def select_rows(self, index: Array) -> DesignLikelihood:
        names = "basis", "response", "widths", "counts"
        return replace(self, **{name: getattr(self, name)[index] for name in names})
