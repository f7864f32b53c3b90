"""The distribution of an error given the one before it, as functions of arrays."""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import override

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_expression
from minimaxsym.families.family import Family
from minimaxsym.families.signs import find_kinks, find_switching_functions
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.piecewise_polynomial import PiecewisePolynomial, tabulate_function
from minimaxsym.numerics.quadrature import ConvergenceError, build_intervals, integrate_rows
from minimaxsym.numerics.roots import solve_increasing
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.tabulation import tabulate_distribution
from minimaxsym.symbolic.transition import Innovation
from minimaxsym.symbols import z, z_prev

_TABLE_RANGE = 7.0  # in the coordinate that maps the support onto the line
_MAX_PREVIOUS = 1e8  # in peak widths; beyond it, floats do not resolve the transition
_BLOCK_SIZE = 2000  # integrals in one batch


class Transition(ABC):
    """A `FutureDistribution` whose second argument is the previous error."""

    path_count: int  # that a prediction several steps ahead can afford to simulate

    def __init__(self, family: Family, first: BaseDensity) -> None:
        self.first, switches = first, find_switching_functions(family.transition, z, z_prev)
        self.is_smooth = not (switches or len(first.breakpoints))
        # Rows (a, b, c) of the lines a·z + b·z_prev + c = 0 on which the density kinks or peaks.
        self.lines = np.reshape([*filter(None, map(_read_line, switches))], (-1, 3))

    @abstractmethod
    def logpdf(self, z: Array, previous: Array, /) -> Array: ...

    @abstractmethod
    def logit_cdf(self, z: Array, previous: Array, /) -> Array: ...

    @abstractmethod
    def invert_logit_cdf(self, logit: Array, previous: Array, /) -> Array: ...


class InnovationTransition(Transition):
    """z = shift + spread·e, where one table holds the density of e."""

    path_count = 2**16

    def __init__(self, family: Family, first: BaseDensity, innovation: Innovation) -> None:
        super().__init__(family, first)
        self.base = tabulate_distribution(innovation.density, *innovation.support)
        self._shift, self._spread = (compile_expression(f, [z_prev]) for f in innovation[:2])
        self.is_smooth &= not len(self.base.breakpoints)
        # For an autoregression, the line on which e is 0.
        self.line = _read_line(z - innovation.shift) if innovation.spread == 1 else None
        if self.line:
            points = self.base.breakpoints if self.base.log_concave else self.base.critical_points
            self.lines = self.line - np.outer(points, [0, 0, 1])

    @override
    def logpdf(self, z: Array, previous: Array, /) -> Array:
        if self.line:
            return self.base.logpdf(z + (self.line[1] * previous + self.line[2]))
        spread = self._spread(previous)
        return self.base.logpdf((z - self._shift(previous)) / spread) - np.log(spread)

    @override
    def logit_cdf(self, z: Array, previous: Array, /) -> Array:
        return self.base.logit_cdf((z - self._shift(previous)) / self._spread(previous))

    @override
    def invert_logit_cdf(self, logit: Array, previous: Array, /) -> Array:
        return self._shift(previous) + self._spread(previous) * self.base.invert_logit_cdf(logit)


class QuadratureTransition(Transition):
    """Any density. Each tail is an integral, and the normalizer is tabulated against z_prev."""

    path_count = 2**11

    def __init__(self, family: Family, first: BaseDensity) -> None:
        super().__init__(family, first)
        self._log_kernel = compile_expression(family.transition, [z, z_prev], "log_abs")
        self._kinks = [compile_expression(k, [z_prev]) for k in find_kinks(family.transition, z)]
        self._support = float(family.lower), float(family.upper)

    @override
    def logpdf(self, z: Array, previous: Array, /) -> Array:
        (lower, upper), (z, previous) = self._support, np.broadcast_arrays(z, previous)
        logs = np.full(z.shape, -np.inf)
        mask = (np.minimum(z, previous) > lower) & (np.maximum(z, previous) < upper)
        logs[mask] = self._log_kernel(z[mask], previous[mask]) - self._get_log_mass(previous[mask])
        return np.fmax(logs, -np.inf)

    @override
    def logit_cdf(self, z: Array, previous: Array, /) -> Array:
        (lower, upper), (z, previous) = self._support, np.broadcast_arrays(z, previous)
        z = z.clip(lower, upper)
        logits = self._integrate_kernel(lower, z, previous) - self._integrate_kernel(
            z, upper, previous
        )
        return np.nan_to_num(logits, nan=0.0, posinf=np.inf, neginf=-np.inf)

    @override
    def invert_logit_cdf(self, logit: Array, previous: Array, /) -> Array:
        logit, previous = np.broadcast_arrays(logit, previous)
        targets, flat = np.arcsinh(logit).ravel(), previous.ravel()

        def compute_residual(t: Array, index: Array) -> Array:
            logits = self.logit_cdf(self._compute_points(t), flat[index])
            return np.arcsinh(logits.clip(-1e300, 1e300)) - targets[index]

        t = solve_increasing(compute_residual, self._compute_coordinates(flat), -40, 40, 1.0, 1e-7)
        return self._compute_points(t).reshape(logit.shape)

    def _compute_coordinates(self, z: Array) -> Array:
        (lower, upper), width = self._support, self.first.peak_width
        if np.isinf(self._support).all():
            return np.arcsinh((z - self.first.quartiles[1]) / width)
        below, above = (width if np.isinf(end) else np.abs(z - end) for end in (lower, upper))
        return np.log(below / above)

    def _compute_points(self, t: Array) -> Array:
        (lower, upper), width = self._support, self.first.peak_width
        if np.isinf(self._support).all():
            return self.first.quartiles[1] + width * np.sinh(t)
        if np.isfinite(self._support).all():
            return lower + (upper - lower) / (1 + np.exp(-t))
        return lower + width * np.exp(t) if upper == np.inf else upper - width * np.exp(-t)

    @cached_property
    def _log_mass_table(self) -> PiecewisePolynomial | None:
        edges = [np.linspace(-_TABLE_RANGE, _TABLE_RANGE, 9)]
        with suppress(ConvergenceError):
            return tabulate_function(
                lambda t, _: self._integrate_kernel(*self._support, self._compute_points(t)),
                edges,
                1e-11,
            )
        return None

    def _get_log_mass(self, previous: Array) -> Array:
        t, logs = self._compute_coordinates(previous), np.empty(len(previous))
        is_tabulated = (np.abs(t) < _TABLE_RANGE) & bool(table := self._log_mass_table)
        if table:
            logs[is_tabulated] = table.evaluate_points(t[is_tabulated])
        logs[~is_tabulated] = self._integrate_kernel(*self._support, previous[~is_tabulated])
        return logs

    def _integrate_kernel(self, low: Array | float, high: Array | float, previous: Array) -> Array:
        limit = _MAX_PREVIOUS * self.first.peak_width
        ends = np.array(np.broadcast_arrays(low, high, previous.clip(-limit, limit))).reshape(3, -1)
        blocks = np.hsplit(ends, range(_BLOCK_SIZE, ends.shape[1], _BLOCK_SIZE))
        logs = [self._integrate_block(*block) for block in blocks if block.size]
        return np.concatenate([np.zeros(0), *logs]).reshape(previous.shape)

    def _integrate_block(self, low: Array, high: Array, previous: Array) -> Array:
        """The peak is sought from the previous error and from the first error's median."""
        inner = previous, self.first.quartiles[1], *(kink(previous) for kink in self._kinks)
        points = np.sort([low, high, *(np.clip(point, low, high) for point in inner)], axis=0).T
        row, points = np.nonzero(np.isfinite(points))[0], points[np.isfinite(points)]
        widths = np.full(len(row), 2 * self.first.peak_width)
        singular = np.isin(points, self.first.breakpoints[self.first.singular])
        intervals = build_intervals(row, points, widths, singular)
        ends = np.where(intervals.sign > 0, high[intervals.row], low[intervals.row])
        intervals = intervals.select(points[intervals.breakpoint] != ends)

        def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
            z = points[intervals.breakpoint[interval], None] + offsets
            logs = self._log_kernel(z, previous[intervals.row[interval], None])
            return np.where(logs < np.inf, logs, -np.inf)

        if not len(intervals.row):
            return np.full(len(low), -np.inf)
        return integrate_rows(log_integrand, intervals, len(low), analytic=True).log_totals


def _read_line(form: sp.Expr) -> tuple[float, ...] | None:
    """The coefficients of a form that is linear in z and z_prev."""
    coefficients = form.diff(z), form.diff(z_prev), form.xreplace({z: 0, z_prev: 0})
    return (
        tuple(map(float, coefficients))
        if all(c.is_number and c.is_finite for c in coefficients)
        else None
    )
