"""The predictive of a value, from that of a monotone transform of it."""

from functools import cached_property
from typing import override

import numpy as np
lazy import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.moments import Moments, has_logarithmic_growth
from minimaxsym.predictive.predictive import Predictive


class TransformedPredictive(Predictive):
    """The distribution of y, from that of x = transform(y)."""

    def __init__(self, transformed: Predictive, transform: NumericTransform) -> None:
        self._transformed, self._transform = transformed, transform
        self.shape, self.error = transformed.shape, transformed.error
        self.name = transformed.name + ("" if transform.is_identity else f" of {transform.name}")

    @cached_property
    def expr(self) -> sp.Expr:
        return self._transformed.expr if self._transform.is_identity else super().expr

    @override
    def _logpdf(self, y: Array) -> Array:
        return self._transform.transform_logpdf(self._transformed.logpdf, y)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        inner = self._transformed
        log_tail = inner.logsf if upper == self._transform.increasing else inner.logcdf
        return log_tail(self._transform.forward(y))

    @override
    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        x = self._transformed._compute_quantile(p, upper == self._transform.increasing)
        return self._transform.invert_values(x)

    @override
    def _get_support(self) -> tuple[Array, Array]:
        ends = [
            self._transform.invert_values(np.asarray(x)) for x in self._transformed._get_support()
        ]
        return np.minimum(*ends), np.maximum(*ends)

    @override
    def _estimate_location_scale(self) -> tuple[Array, Array]:
        centre, scale = map(np.asarray, self._transformed._estimate_location_scale())
        location = self._transform.invert_values(centre)
        return location, 4 * np.abs(self._transform.invert_values(centre + scale / 4) - location)

    @override
    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        index = self._transformed._get_tail_index(upper == self._transform.increasing)
        if self._transform.is_identity:
            return index
        forward = self._transform.forward
        if np.isfinite(index).all() and has_logarithmic_growth(
            lambda y: np.log(abs(forward(y))), upper
        ):
            return 0 * index
        return super()._get_tail_index(upper)

    @override
    def _compute_moments(self, order: int) -> Moments:
        if self._transform.is_identity:
            return self._transformed._compute_moments(order)
        return super()._compute_moments(order)
