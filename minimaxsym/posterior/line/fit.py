"""The posteriors of samples, and their predictions in the data's own units."""

import math
from collections.abc import Sequence

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import ShiftedTransform
from minimaxsym.posterior.line.batch import BatchData, PosteriorBatch, StandardizedStatistics
from minimaxsym.posterior.line.family import LogGammaKernel, NumericFamily, PowerKernel
from minimaxsym.posterior.line.linear import MAX_LINEAR_SIZE, LinearBatch, is_representable
from minimaxsym.posterior.line.log_gamma import LogGammaBatch
from minimaxsym.posterior.line.power import PowerBatch
from minimaxsym.posterior.population import Population, TransformedPopulation
from minimaxsym.posterior.posterior import ImproperPosteriorError
lazy from minimaxsym.symbolic.conditions import build_sample_size_error

_MAX_SIZE_RATIO = 5000  # of the sample to a block; beyond it, their two log marginals cancel


class LineFit:
    """Methods take flat arrays, with `sample` holding the index of each entry's sample."""

    def __init__(
        self,
        family: NumericFamily,
        observations: Observations,
        statistics: Sequence[StandardizedStatistics] = (),
    ) -> None:
        """`statistics` has an entry for each sample, if they hold further exact values."""
        self.family, self.statistics, transform = family, statistics, family.transform
        shape = math.prod(observations.shape), observations.values.shape[-1]
        self.y, self.counts = observations.values.reshape(shape), observations.weights
        self.bounds = observations.bounds
        if not statistics:
            _require_observations(family, observations)
        shifts = np.array([entry.shift for entry in statistics] or np.zeros(shape[0]))
        x, bounds, self.transform = self.y, None, ShiftedTransform(transform, shifts)
        if self.bounds is not None:
            self.bounds = self.bounds.reshape(2, *shape)
            bounds = transform.transform_bounds(self.bounds) - shifts[:, None]
            x = _choose_finite_bounds(bounds)
        elif statistics or not transform.is_identity:
            x = transform.transform_data(self.y) - shifts[:, None]
        may_cancel = family.has_location and not (statistics or transform.is_identity)
        if may_cancel and (np.ptp(x, axis=1) < 1e-3 * np.abs(x[:, 0])).any():
            x, bounds = self._subtract_references(bounds)
        data = BatchData(x, self.counts, bounds, self.transform.shifts, statistics)
        self.batch = _choose_batch(family, data)

    @property
    def log_marginals(self) -> Array:
        """With statistics, this omits a term that depends only on the values behind them."""
        log_jacobians = self.family.transform.log_jacobian(self.y)
        if self.bounds is not None:
            log_jacobians = np.where(np.less(*self.bounds), 0, log_jacobians)
        return self.batch.log_marginals + log_jacobians @ self.counts

    @property
    def population(self) -> Population:
        return TransformedPopulation(self.batch, self.transform)

    def logpdf(self, y: Array, sample: Array) -> Array:
        x = self.transform.transform_values(y, sample)
        logs, finite = np.full(len(y), -np.inf), np.isfinite(x)
        if finite.any():
            logs[finite] = self.batch.logpdf(x[finite], sample[finite])
            logs[finite] += self.family.transform.log_jacobian(y[finite])
        return np.where(np.isnan(y), np.nan, np.fmax(logs, -np.inf))

    def compute_log_tail(self, y: Array, upper: bool, sample: Array) -> Array:
        x = self.transform.transform_values(y, sample)
        above, finite = upper == self.family.transform.increasing, np.isfinite(x)
        logs = np.where(np.isnan(y), np.nan, np.where((x < 0) == above, 0.0, -np.inf))
        if finite.any():
            x, sample = x[finite], sample[finite]
            tails = self.batch.compute_log_tail(x, above, sample)
            # The log of a probability near 1 takes its digits from the opposite tail.
            if (near_one := tails > -1e-3).any():
                opposite = self.batch.compute_log_tail(x[near_one], not above, sample[near_one])
                tails[near_one] = np.log1p(-np.exp(opposite))
            logs[finite] = tails
        return logs

    def compute_joint_logpdf(self, block: Array, sample: int) -> float:
        """log q* of several values together: the change that they make to the log marginal."""
        x = self.transform.transform_values(block, np.full(len(block), sample))
        if not np.isfinite(x).all():
            return np.nan if np.isnan(block).any() else -np.inf
        if self.statistics or self.counts.sum() > _MAX_SIZE_RATIO * len(block):
            log_density = self.batch.get_posterior(sample).logpdf(x[None])[0]
            return log_density + self.family.transform.log_jacobian(block).sum()
        bounds = None if self.bounds is None else self.bounds[:, sample]
        observations = Observations(self.y[sample], self.counts, None, bounds)
        try:
            extended = LineFit(self.family, observations.concatenate(Observations(block)))
        except ImproperPosteriorError as error:
            return error.log_marginal
        return float(extended.log_marginals[0] - self.log_marginals[sample])

    def _subtract_references(self, bounds: Array | None) -> tuple[Array, Array | None]:
        """Measure x from one value of each sample, so that close values keep their digits."""
        transform = self.family.transform
        y = self.y if self.bounds is None else self.bounds
        is_inside = np.isfinite(transform.forward(y)) & np.isfinite(y)
        references = np.where(is_inside, y, np.inf).reshape(-1, *self.y.shape).min((0, 2))
        self.transform = ShiftedTransform(transform, transform.forward(references), references)
        x = transform.compute_difference(y, references[:, None])
        if bounds is None:
            return x, None
        bounds = np.where(np.isinf(bounds), bounds, x if transform.increasing else x[::-1])
        return _choose_finite_bounds(bounds), bounds


def _choose_finite_bounds(bounds: Array) -> Array:
    """Each value's lower bound if it is finite, else its upper one, else another value's."""
    x = np.where(np.isfinite(bounds[0]), *bounds)
    return np.where(np.isfinite(x), x, np.nan_to_num(x.min(-1, keepdims=True), posinf=0))


def _choose_batch(family: NumericFamily, data: BatchData) -> PosteriorBatch:
    """Eliminate a parameter exactly where the base density and the censoring allow it."""
    kernel, censored = None if data.statistics else family.kernel, data.censored
    if isinstance(kernel, LogGammaKernel):
        if data.bounds is None:
            return LogGammaBatch(family, data, kernel)
        near, far = data.bounds[:: 1 if kernel.growth > 0 else -1, censored]
        has_closed_tail = kernel.shape == 1 and np.isinf(far).all() and np.isfinite(near).all()
        if has_closed_tail and (~censored @ data.counts).min() >= family.min_observations:
            return LogGammaBatch(family, data, kernel)
    if isinstance(kernel, PowerKernel) and data.bounds is None:
        is_linear = kernel.power == 1 and data.x.shape[1] <= MAX_LINEAR_SIZE
        if is_linear and is_representable(data.x).all():
            return LinearBatch(family, data, kernel)
        return PowerBatch(family, data, kernel)
    return PosteriorBatch(family, data)


def _require_observations(family: NumericFamily, observations: Observations) -> None:
    if observations.size < family.min_observations:
        raise build_sample_size_error(observations.size, family.min_observations)
    if not observations.values.size:
        raise MinimaxError(f"there are no samples to fit: their shape is {observations.shape}")
