"""Student's t, with parameters that may be arrays."""

from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
lazy import sympy as sp

from minimaxsym.codegen.distributions import compute_t_isf, compute_t_logpdf, compute_t_logsf
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.interpolation import interpolate_function
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.symbols import y


class StudentT(Predictive):
    """centre + scale · T, where T has `df` degrees of freedom and is normal if that is inf."""

    _accepts_scalar_probability = True

    def __init__(self, df: ArrayLike, centre: ArrayLike, scale: ArrayLike) -> None:
        self.df, self.centre, self.scale = (np.asarray(a, float)[()] for a in (df, centre, scale))
        self.shape = np.broadcast(self.df, self.centre, self.scale).shape

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        if np.ndim(self.df):
            return "Student-t"
        kind = "normal" if self.df == np.inf else f"Student-t with {self.df:g} degrees of freedom"
        return kind if self.shape else f"{kind}, centre {self.centre:.6g}, scale {self.scale:.6g}"

    @cached_property
    def expr(self) -> sp.Expr:
        if self.shape:
            raise MinimaxError("expr is the formula for one row; predict that row alone")
        t, peak = (y - float(self.centre)) / float(self.scale), float(self.pdf(self.centre))
        if self.df == np.inf:
            return peak * sp.exp(-(t**2) / 2)
        df = sp.Rational(float(self.df))
        return peak * (1 + t**2 / df) ** (-(df + 1) / 2)

    def _logpdf(self, y: Array) -> Array:
        return compute_t_logpdf(self.df, y - self.centre, self.scale)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        offset = y - self.centre if upper else self.centre - y
        log_tail = partial(compute_t_logsf, self.df)
        if np.ndim(self.df) or not np.isfinite(t := offset / self.scale).all():
            return log_tail(offset, self.scale)
        return interpolate_function(lambda t: log_tail(t, 1.0), t)

    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        quantile = partial(compute_t_isf, self.df)
        t = quantile(p) if np.ndim(self.df) else interpolate_function(quantile, p)
        return self.centre + self.scale * (t if upper else -t)

    def _get_support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def _estimate_location_scale(self) -> tuple[FloatOrArray, FloatOrArray]:
        return self.centre, self.scale

    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        return self.df

    def _compute_moments(self, order: int) -> Moments:
        df, centre, scale = np.broadcast_arrays(self.df, self.centre, self.scale)
        values = [np.ones(self.shape)]
        for k in range(1, order + 1):
            value = 0.0 if k % 2 else values[k - 2] * (k - 1) / (1 - k / df)
            values.append(np.where(k < df, value, np.nan if k % 2 else np.inf))
        return Moments(centre, scale, np.stack(values))
