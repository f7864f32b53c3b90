"""Location-scale families with log f = −c·|z − b|, where both parameters integrate exactly.

With S(μ) = Σ c·|x − μ| over m values, the marginal is Γ(m)·K^m·∫ S^−m dμ, where K is the density's
peak. S is linear between the values, so each gap between them has an elementary integral.
"""

import math
from collections.abc import Sequence

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.line.batch import BatchData, PosteriorBatch
from minimaxsym.posterior.line.family import NumericFamily, PowerKernel

MAX_LINEAR_SIZE = 1500  # beyond it, quadrature over the gaps that have mass is faster
_BLOCK_SIZE = 20_000  # gaps that fit in the cache


class PiecewiseLinearPosterior:
    """Rows of ascending values with their counts, which may be zero. Each row has a spread."""

    def __init__(self, x: Array, counts: Array, kernel: PowerKernel) -> None:
        self.x, (self.below, self.above) = x, kernel.coefficients
        self.peak, self.sizes = 1 / (1 / self.below + 1 / self.above), counts.sum(1, keepdims=True)
        ranks = np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))
        self.slopes = self.below * ranks - self.above * (self.sizes - ranks)  # before each value
        rises, minimum = self.slopes[:, 1:-1] * np.diff(x), (self.slopes[:, 1:] >= 0).argmax(1)
        self.centres = x[np.arange(len(x)), minimum, None]
        self.minima = (counts * self._compute_distances(x - self.centres)).sum(1, keepdims=True)
        # S / min S − 1 at the values, summed outward from the minimum so that nothing cancels.
        self.excess = np.pad(np.cumsum(np.maximum(rises, 0), axis=1), ((0, 0), (1, 0)))
        self.excess[:, :-1] -= np.cumsum(np.minimum(rises, 0)[:, ::-1], axis=1)[:, ::-1]
        self.excess /= self.minima
        self.offsets = (x - self.centres) / self.minima
        sizes = self.sizes[:, 0]
        self.log_totals = log_sum_exp(
            self._integrate_gaps(self.offsets, self.excess, self.slopes, self.sizes)
        )
        self.log_marginals = self.log_totals + (1 - sizes) * np.log(self.minima[:, 0])
        self.log_marginals += [*map(math.lgamma, sizes)] + sizes * np.log(self.peak)

    def compute_logs(self, y: Array, row: Array, with_tails: bool = True) -> Array:
        """The log density of each next value and, `with_tails`, its log lower and upper tails."""
        logs, step = np.empty((3 if with_tails else 1, len(y))), 1 + _BLOCK_SIZE // self.x.shape[1]
        for start in range(0, len(y), step):
            block = slice(start, start + step)
            logs[:, block] = self._compute_block(y[block, None], row[block], with_tails)
        return logs - self.log_totals[row]

    def _compute_block(self, y: Array, row: Array, with_tails: bool) -> list[Array]:
        """The same, before division by the integral. The point y becomes a further knot."""
        offsets, excess, slopes, sizes = (
            a[row] for a in (self.offsets, self.excess, self.slopes, self.sizes)
        )
        point, rows = (y - self.centres[row]) / self.minima[row], np.arange(len(row))[:, None]
        index = (offsets < point).sum(1, keepdims=True)
        nearest = np.where(slopes[rows, index] > 0, index - 1, index).clip(0, offsets.shape[1] - 1)
        own_excess = excess[rows, nearest] + slopes[rows, index] * (point - offsets[rows, nearest])
        positions = np.arange(offsets.shape[1] + 2)
        is_after, is_own = positions > index, positions[:-1] == index
        source = np.minimum(positions[:-1] - is_after[:, :-1], offsets.shape[1] - 1)
        offsets = np.where(is_own, point, offsets[rows, source])
        excess = np.where(is_own, own_excess, excess[rows, source])
        slopes = slopes[rows, positions - is_after]
        joint_slopes = slopes + np.where(is_after, self.below, -self.above)
        joint = offsets, excess + self._compute_distances(point - offsets), joint_slopes
        log_density = log_sum_exp(self._integrate_gaps(*joint, sizes + 1))
        logs = [log_density + np.log(self.peak * sizes / self.minima[row])[:, 0]]
        if with_tails:
            # Given μ, the tail beyond y is the mass of that side of the density times (S/S_y)^m.
            shares = self.peak / np.where(is_after, self.below, self.above)
            far = self._integrate_gaps(*joint, sizes) + np.log(shares)
            whole = self._integrate_gaps(offsets, excess, slopes, sizes)
            near = np.fmax(whole + np.log1p(-np.exp(far - whole)), -np.inf)
            logs += [log_sum_exp(np.where(is_after == side, far, near)) for side in (True, False)]
        return logs

    def _compute_distances(self, differences: Array) -> Array:
        return np.maximum(self.above * differences, -self.below * differences)

    @staticmethod
    def _integrate_gaps(offsets: Array, excess: Array, slopes: Array, power: Array) -> Array:
        """log ∫ (1 + excess)^−power over each gap between the knots, and beyond both ends."""
        least = np.hstack(
            [excess[:, :1], np.minimum(excess[:, :-1], excess[:, 1:]), excess[:, -1:]]
        )
        lengths = np.diff(offsets, prepend=-np.inf, append=np.inf) / (1 + least)
        slopes = np.maximum(np.abs(slopes), 1e-100)
        fractions = -np.expm1((1 - power) * np.log1p(slopes * lengths))
        return (1 - power) * np.log1p(least) + np.log(fractions / (slopes * (power - 1)))


def is_representable(x: Array) -> Array:
    """Whether each row has a spread whose sums and ratios neither overflow nor underflow."""
    return (np.ptp(x, axis=-1) > 1e-250) & (np.abs(x).max(-1) < 1e250)


class LinearBatch(PosteriorBatch):
    """For samples with no censoring, and a spread that `is_representable`."""

    def __init__(self, family: NumericFamily, data: BatchData, kernel: PowerKernel) -> None:
        order = np.argsort(data.x, axis=1)
        x = np.take_along_axis(data.x, order, 1)
        self._posterior = PiecewiseLinearPosterior(x, data.counts[order], kernel)
        super().__init__(family, data)

    def logpdf(self, x: Array, sample: Array) -> Array:
        return self._posterior.compute_logs(x, sample, with_tails=False)[0]

    def compute_log_tail(self, x: Array, upper: bool, sample: Array) -> Array:
        return self._posterior.compute_logs(x, sample)[1 + upper]

    def integrate_tails(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        density, below, above = self._posterior.compute_logs(x, sample)
        return np.where(upper, above, below), density

    def estimate_tails(self, x: Array, upper: Array, sample: Array) -> Sequence[Array]:
        return *self.integrate_tails(x, upper, sample), np.ones(len(x))

    def estimate_quantiles(self, logit: Array, sample: Array) -> Array:
        posterior, base = self._posterior, self.family.base
        scales = (posterior.minima / posterior.sizes)[sample, 0]
        z = base.approximate_quantile(logit) - base.breakpoints[0]
        return posterior.centres[sample, 0] + scales * z

    def _compute_log_marginals(self) -> Array:
        return self._posterior.log_marginals
