"""Sample a formula in z at every distance from the points where it may be singular.

Values come from floats where the error bound allows, and from adaptive precision elsewhere.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.log_domain import LogValues, evaluate_in_log_domain
from minimaxsym.families.signs import (
    bound_degree,
    find_switching_functions,
    has_long_exponent,
    refine_on_interval,
)
from minimaxsym.numerics.adaptive_precision import AdaptiveFunction, NotRealError, PrecisionError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import evaluate_expression, private_context
from minimaxsym.symbols import z

_DISTANCE = sp.Dummy("distance", positive=True)
MODERATE_DISTANCES = np.union1d(np.geomspace(1e-9, 1e9, 109), np.linspace(0.037, 20.037, 161))

_MAX_CHECKED_RUNS, _CHECKS_PER_RUN = 8, 8
_ROOT_BITS = 1200  # so that a root's error is negligible beside the least positive float
_ACCURATE_RATIO = 0.05  # of the error bound to the tolerance, below which floats are enough


class RaySamples(NamedTuple):
    """A formula's values along a ray."""

    ray: Ray
    distances: Array
    values: LogValues
    error_ratio: Array  # the float error bound over the tolerance; above 1 is ill conditioned
    is_known: Array  # well conditioned, or evaluated again at adaptive precision

    @property
    def points(self) -> Array:
        return float(self.ray.origin) + self.ray.side * self.distances


@dataclass(frozen=True)
class Ray:
    """A formula at z = origin + side * distance, for 0 < distance < length."""

    formula: sp.Expr
    origin: sp.Expr
    side: int
    length: sp.Expr

    @cached_property
    def local_formula(self) -> sp.Expr:
        """The formula in the distance."""
        formula = self.formula if self.origin == 0 else _round_long_exponents(self.formula)
        local = formula.xreplace({z: self.origin + self.side * _DISTANCE})
        if self.origin != 0:  # expanded, 1 - z**2 does not cancel next to z = 1
            local = local.replace(lambda node: node.is_Add and bound_degree(node) <= 12, sp.expand)
        if any(bound_degree(switch) > 1 for switch in find_switching_functions(local, _DISTANCE)):
            return local  # SymPy is slow to prove the signs of polynomials
        return refine_on_interval(local, _DISTANCE, sp.S.Zero, self.length)

    @cached_property
    def _function(self) -> AdaptiveFunction:
        return AdaptiveFunction(self.local_formula, _DISTANCE)

    def estimate_values(self, log_distances: Array) -> LogValues:
        """The values in float arithmetic, with their error bounds."""
        distances = LogValues.from_logs(log_distances)
        return evaluate_in_log_domain(self.local_formula, _DISTANCE, distances)

    def evaluate_accurately(self, log_distances: Array) -> LogValues:
        """The values to nearly every digit. The error is infinite where no precision is enough."""
        values = self.estimate_values(log_distances)
        pending, tried = np.flatnonzero(_compute_error_ratio(values) > _ACCURATE_RATIO), set()
        while pending.size:
            values.assign_entries(pending[-1], self._evaluate_point(log_distances[pending[-1]]))
            pending = pending[:-1]
            for expansion in [e for e in self._function.expansions if e not in tried]:
                tried.add(expansion)  # floats are often enough for an expansion
                distances = LogValues.from_logs(log_distances[pending])
                estimates = evaluate_in_log_domain(expansion, _DISTANCE, distances)
                values.assign_entries(pending, estimates)
                pending = pending[_compute_error_ratio(estimates) > _ACCURATE_RATIO]
        return values

    def _evaluate_point(self, log_distance: float) -> tuple[float, float, float]:
        try:
            return *self._function.evaluate_log(float(log_distance)), 0.0
        except NotRealError:
            return np.nan, np.nan, 0.0
        except PrecisionError:
            return 0.0, np.nan, np.inf

    def sample_values(self, distances: Array) -> RaySamples:
        """The values at those `distances` that lie on the ray, and near its far end.

        Each run of ill-conditioned points is evaluated again at a few of them.
        """
        if (length := float(self.length)) < np.inf:
            distances = np.union1d(distances[distances < length], length * np.arange(1, 51) / 50.3)
        origin = float(self.origin)
        points = origin + self.side * distances
        rounding = 2.0**-53 * (np.abs(points) + abs(origin)) if origin else 0.0
        values = evaluate_in_log_domain(self.formula, z, LogValues.from_floats(points, rounding))
        ratio = _compute_error_ratio(values)
        is_known = ratio <= 1
        for run in sorted(find_runs(~is_known), key=len, reverse=True)[:_MAX_CHECKED_RUNS]:
            # Check where the digits are being lost, where all are, and where it may not be real.
            degrading = run[ratio[run] < 1e12]
            typicality = np.isnan(values.sign[run]) / (1 + np.abs(np.log(distances[run])))
            extremes = run[[ratio[run].argmax(), typicality.argmax()]]
            checked = np.unique([*_select_evenly(run), *_select_evenly(degrading), *extremes])
            values.assign_entries(checked, self.evaluate_accurately(np.log(distances[checked])))
            is_known[checked] = True
        return RaySamples(self, distances, values, ratio, is_known)


def _round_long_exponents(formula: sp.Expr) -> sp.Expr:
    """Give long fractions in exponents `_ROOT_BITS` bits: SymPy would raise factors to them."""

    def round_exponent(power: sp.Pow) -> sp.Expr:
        exponent = sp.Float(power.exp, precision=_ROOT_BITS)
        if power.exp.is_Integer:
            return sp.sign(power.base) ** (power.exp % 2) * sp.Abs(power.base) ** exponent
        return power.base**exponent

    return formula.replace(has_long_exponent, round_exponent)


def split_into_rays(
    formula: sp.Expr, origins: Iterable[sp.Expr], lower: sp.Expr, upper: sp.Expr
) -> list[Ray]:
    """Rays that cover (lower, upper) from left to right, each point from its nearest origin.

    Zero and the finite ends are origins too.
    """
    interior = {float(p): p for p in select_interior_points({*origins, sp.S.Zero}, lower, upper)}
    rays = []
    for left, right in pairwise([lower, *(interior[key] for key in sorted(interior)), upper]):
        ends = [(point, side) for point, side in ((left, 1), (right, -1)) if point.is_finite]
        rays += [Ray(formula, point, side, (right - left) / 2) for point, side in ends]
    return rays


def select_interior_points(points: set[sp.Expr], lower: sp.Expr, upper: sp.Expr) -> set[sp.Expr]:
    """Those in (lower, upper). Each `CRootOf` becomes a long fraction, whose algebra is faster."""
    roots = sp.Tuple(*points).atoms(sp.CRootOf)
    fractions = {r: refine_root(r.expr.xreplace({r.poly.gen: z}), float(r)) for r in roots}
    return {p for p in sp.Tuple(*points).xreplace(fractions) if p.is_real and lower < p < upper}


def refine_root(expr: sp.Expr, root: float) -> sp.Expr:
    """The root near a float: exactly if it is a simple number, else to `_ROOT_BITS` bits."""
    for unit in (sp.S.One, sp.pi):
        simple = unit * sp.Rational(root / float(unit)).limit_denominator(1000)
        if abs(simple - root) < 1e-4 * abs(root) + 1e-300 and expr.xreplace({z: simple}) == 0:
            return simple
    with private_context(bits=_ROOT_BITS) as context, suppress(ArithmeticError, MinimaxError):
        refined = context.findroot(
            lambda point: evaluate_expression(expr, context, {z: point}),
            (root, root * (1 + 1e-14)),
            verify=False,
        )
        if abs(refined - root) < 1e-9 * abs(root):
            return sp.Rational(sp.Float(refined.real, precision=_ROOT_BITS))
    return sp.Rational(root)


def compute_log_tolerance(logs: Array) -> Array:
    """The absolute error that a log density of this size may have."""
    magnitude = np.minimum(np.abs(logs), 1e300)
    return 1e-12 + 1e-14 * magnitude * np.log1p(magnitude)


@np.errstate(invalid="ignore")
def _compute_error_ratio(values: LogValues) -> Array:
    ratio = values.error / compute_log_tolerance(values.log_magnitude)
    return np.where(np.isnan(ratio) | (np.abs(values.sign) != 1), np.inf, ratio)


def _select_evenly(indices: Array) -> Array:
    return indices[np.linspace(0, len(indices) - 1, min(len(indices), _CHECKS_PER_RUN)).astype(int)]


def find_runs(mask: Array) -> list[Array]:
    """The indices of each maximal run of true values."""
    indices = np.flatnonzero(mask)
    return np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if indices.size else []


def sample_interval(lower: float, upper: float) -> Array:
    """Points of an open interval: evenly spaced in its middle, geometrically towards each end."""
    distances = MODERATE_DISTANCES
    if np.isinf(lower) and np.isinf(upper):
        points = np.concatenate([-distances, distances])
    elif np.isinf(lower) or np.isinf(upper):
        points = upper - distances if np.isinf(lower) else lower + distances
    else:
        fractions = np.concatenate([distances / (1 + distances), np.linspace(0.003, 0.993, 100)])
        points = lower + (upper - lower) * fractions
    return np.unique(points[(lower < points) & (points < upper)])


def find_sign_changes(expr: sp.Expr, points: Array, limit: int) -> list[float]:
    """The `limit` points nearest to zero where `expr` changes sign between ascending `points`."""

    def evaluate_signs(points: Array) -> Array:
        return evaluate_in_log_domain(expr, z, LogValues.from_floats(points)).sign

    signs = evaluate_signs(points)
    points, signs = points[signs != 0], signs[signs != 0]
    crossings = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    crossings = crossings[np.argsort(np.abs(points[crossings]))[:limit]]
    lower, upper, rows = points[crossings], points[crossings + 1], np.arange(len(crossings))
    for _ in range(10 if crossings.size else 0):
        grid = np.linspace(lower, upper, 65, axis=1)
        agreement = evaluate_signs(grid) * signs[crossings, None]
        lower = grid[rows, 64 - (agreement[:, ::-1] > 0).argmax(1)]
        upper = grid[rows, (agreement < 0).argmax(1)]
    return np.where(lower * upper <= 0, 0, (lower + upper) / 2).tolist()
