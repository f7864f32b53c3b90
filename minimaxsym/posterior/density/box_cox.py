"""Densities of Z = (exp(ξ·W) − 1) / ξ, where the density of W is free of the constant ξ.

One table for W then serves every ξ, where a table for each would take about 0.1 s.
"""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import override

import numpy as np
from numpy.typing import ArrayLike
lazy import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.base import BaseDensity
lazy from minimaxsym.families.family import Family
lazy from minimaxsym.symbols import z

MIN_SHAPE = 1e-12  # in magnitude; a smaller ξ changes no digit that is kept
_LOGITS = np.sinh(np.linspace(-4.5, 4.5, 301))


@lru_cache(16)
def has_box_cox_form(family: Family, constant: sp.Symbol) -> bool:
    """Whether the constant enters the family only as such a ξ, with W unbounded or from 0."""
    density, base = family.density, 1 + constant * z
    others = sp.Tuple(
        *(f for f in (family.transform.formula, family.prior) if isinstance(f, sp.Expr))
    )
    if not (isinstance(density, sp.Piecewise) and len(density.args) == 2) or others.has(constant):
        return False
    (formula, condition), (outside, _) = density.args
    if outside != 0 or not condition.is_Relational or condition.gts - condition.lts != base:
        return False
    w = sp.Dummy(real=True)
    inner = sp.expand((formula * base).xreplace({base: sp.exp(constant * w)}), power_exp=True)
    is_free = not sp.powsimp(inner).has(constant, z)
    return is_free and family.lower in (-sp.oo, 0) and family.upper == sp.oo


@dataclass(eq=False, kw_only=True)
class BoxCoxDensity(BaseDensity):
    """It has no kernel or table of its own: `inner` holds those of W."""

    inner: BaseDensity
    shape: float

    @property
    @override
    def lower(self) -> float:
        return max(self.inner.lower, -1 / self.shape if self.shape > 0 else -np.inf)

    @property
    @override
    def upper(self) -> float:
        return -1 / self.shape if self.shape < 0 else np.inf

    @override
    def logpdf(self, z: ArrayLike, origin: Array | float | None = None) -> Array:
        with np.errstate(all="ignore"):
            w = self._compute_w(np.asarray(z, float), 0.0 if origin is None else origin)
            return np.where(np.isfinite(w), self.inner.logpdf(w) - self.shape * w, -np.inf)

    @override
    def logit_cdf(self, offset: Array, origin: Array | float = 0.0) -> Array:
        return self.inner.logit_cdf(self._compute_w(offset, origin))

    @override
    def invert_logit_cdf(self, logit: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return np.expm1(self.shape * self.inner.invert_logit_cdf(logit)) / self.shape

    def _compute_w(self, offset: Array, origin: Array | float) -> Array:
        """From the edge −1/ξ as the origin, 1 + ξ·z is ξ·offset exactly."""
        logs = np.log1p(np.maximum(self.shape * (offset + origin), -1))
        if np.any(is_edge := origin == -1 / self.shape):
            logs = np.where(is_edge, np.log(np.maximum(self.shape * offset, 0)), logs)
        return logs / self.shape


def build_shape_array(inner: BaseDensity, shapes: Array | float) -> BoxCoxDensity:
    """The density, tails and quantiles alone, at shapes that broadcast against the arguments."""
    own = {field.name: getattr(inner, field.name) for field in fields(BaseDensity)}
    own |= dict.fromkeys(("log_kernel", "logit_table", "linear_pieces", "formula"))
    return BoxCoxDensity(**own, inner=inner, shape=shapes)  # type: ignore[arg-type]


@np.errstate(all="ignore")
def transform_density(inner: BaseDensity, shape: float) -> BaseDensity:
    """The density of Z, from a log-concave density of W."""
    if abs(shape) < MIN_SHAPE:
        return inner
    base = build_shape_array(inner, shape)
    w = inner.approximate_quantile(_LOGITS)
    logs, points = inner.logpdf(w) - shape * w, np.expm1(shape * w) / shape
    best = int(logs.argmax())
    mode = {0: base.lower, len(w) - 1: base.upper}.get(best, points[best])
    ends = np.array([base.lower, base.upper])
    breakpoints = ends[np.isfinite(ends)]
    # A tail of W like exp(−κ·|w|) gives Z the tail index κ/|ξ|, on the side where it is unbounded.
    far = -np.diff(inner.logpdf(np.sign(shape) * np.array([100.0, 200, 300]))) / 100
    index = round(far[0] / abs(shape), 9) if abs(far[1] / far[0] - 1) < 1e-9 else np.inf
    slopes = -shape + np.diff(inner.logpdf(w)) / np.diff(w)
    slopes = (slopes * np.exp(-shape * (w[1:] + w[:-1]) / 2))[np.diff(w) > 1e-6]
    is_inside = base.lower < mode < base.upper
    return replace(
        base,
        breakpoints=breakpoints,
        singular=breakpoints == -1 / shape,
        modes=np.array([mode]),
        peak_width=inner.peak_width * min(1, np.exp(shape * w[best]) if is_inside else 1),
        log_concave=bool(np.all(np.diff(slopes) <= 1e-7 * np.abs(slopes[1:]))),
        tail_indices=(np.inf, index) if shape > 0 else (index, np.inf),
        critical_points=np.union1d(breakpoints, [mode]),
    )
