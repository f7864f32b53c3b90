"""Predictives that are weighted sums of many others."""

from abc import abstractmethod

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.predictive.predictive import Predictive

_BLOCK_SIZE = 2**16  # terms held at a time


class WeightedSumPredictive(Predictive):
    """A subclass gives the log of each weighted term; the sums are formed here, in blocks."""

    term_count: int  # in each row's sum

    @abstractmethod
    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        """For each point and its row, the log terms of a tail, or of the density if None."""

    def _logpdf(self, y: Array) -> Array:
        return self._sum_terms(y, None)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._sum_terms(y, upper)

    def _get_support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def _sum_terms(self, y: Array, upper: bool | None) -> Array:
        points, rows = self._broadcast_rows(y)
        sums, step = np.empty(points.size), max(1, _BLOCK_SIZE // self.term_count)
        for start in range(0, points.size, step):
            part = slice(start, start + step)
            sums[part] = log_sum_exp(
                self._compute_log_terms(points.flat[part], rows.flat[part], upper)
            )
        return sums.reshape(points.shape)

    def _broadcast_rows(self, y: Array) -> tuple[Array, Array]:
        """The points, and the index of the row that each belongs to, in one shape."""
        points, rows = np.broadcast_arrays(
            y, np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        )
        return points, rows
