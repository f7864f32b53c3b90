"""A family on the line at its maximum-likelihood parameters."""

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import ShiftedTransform
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.population import KnownPopulation, Population, TransformedPopulation
from minimaxsym.predictive.plug_in import PlugInDistribution


class LinePlugIn(PlugInDistribution):
    """Results are NaN where the likelihood has no maximum."""

    def __init__(
        self,
        base: BaseDensity,
        transform: ShiftedTransform,
        estimates: Nodes,
        shape: tuple[int, ...],
        m: int,
    ) -> None:
        """`estimates` has one node for each sample."""
        self.shape, self.m, self._base, self._transform = shape, m, base, transform
        self._sample = np.arange(len(transform.shifts)).reshape(shape)
        self._estimates = estimates
        self._node = estimates.map_fields(lambda field: field.reshape(shape))
        self._increasing = (self._node.rate > 0) == transform.transform.increasing
        self.location = (self._node.compute_y(0.0) + transform.shifts.reshape(shape))[()]
        self.scale = (1 / self._node.rate)[()]

    @property
    def _population(self) -> Population:
        return TransformedPopulation(KnownPopulation(self._base, self._estimates), self._transform)

    def _compute_z(self, y: Array) -> Array:
        x = self._transform.transform_values(y + np.zeros(self.shape), self._sample)
        return self._node.compute_z(x)

    def _compute_y(self, z: Array | float) -> Array:
        return self._transform.invert_values(self._node.compute_y(z), self._sample)

    def _logpdf(self, y: Array) -> Array:
        logs = self._base.logpdf(self._compute_z(y)) + self._transform.transform.log_jacobian(y)
        return np.fmax(logs, -np.inf) + self._node.log_rate

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._base.log_tail(self._compute_z(y), self._increasing == upper)

    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        base = self._base
        return self._compute_y(np.where(self._increasing == upper, base.isf(p), base.ppf(p)))

    def _get_support(self) -> tuple[Array, Array]:
        ends = self._compute_y(self._base.lower), self._compute_y(self._base.upper)
        return np.minimum(*ends), np.maximum(*ends)

    def _estimate_location_scale(self) -> tuple[Array, Array]:
        low, median, high = map(self._compute_y, self._base.quartiles)
        return median, np.abs(high - low)
