"""Uniform on parallelograms: only the sample size and the convex hull matter."""

from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
import sympy as sp

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import private_context
from minimaxsym.predictive.distribution import RealValues
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.directions import DirectionPairs
from minimaxsym.predictive.vectors.family import (
    DIGITS,
    BoundFamily,
    check_finite_spread,
    check_full_rank,
)
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import VectorPredictive
from minimaxsym.symbolic.exact import MAX_EXACT_SIZE
from minimaxsym.symbolic.groups.polygons import find_convex_hull
from minimaxsym.symbols import m, y

MAX_SIZE = 1_000_000
_MAX_FLOAT_DISTANCE = (
    1e4  # in widths of the hull; beyond it, floats do not resolve the hull's shape
)


class _UnitUniform(Predictive):
    """The base density of the plug-in distribution."""

    def _logpdf(self, y: Array) -> Array:
        return np.zeros(y.shape)

    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return np.log1p(-y) if upper else np.log(y)

    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        return 1 - p if upper else p

    def _get_support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _estimate_location_scale(self) -> tuple[float, float]:
        return 0.5, 0.5


class ParallelogramPredictive(VectorPredictive):
    has_costly_density = True

    def __init__(self, bound_family: BoundFamily, size: int, rows: Array) -> None:
        """`rows` holds observations as they were given, among them every corner of the hull."""
        super().__init__(bound_family)
        bound_family.check_sample_size(size)
        if size > MAX_SIZE:
            raise MinimaxError(
                f"the parallelogram takes at most {MAX_SIZE:,} observations, not {size:,}"
            )
        x = bound_family.transform_observations(rows.astype(float))
        with np.errstate(all="ignore"):
            factor = np.linalg.qr(x - x[0], "r")
        check_finite_spread(factor)
        check_full_rank(factor, np.abs(x).max(0), len(x))
        self.m, self._origin, self._factor = size, x[0], factor / np.sqrt(len(x))
        corners = find_convex_hull(self._whiten_rows(x).tolist())
        self._rows, self._x, self._hull = rows[corners], x[corners], self._whiten_rows(x[corners])

    @classmethod
    def from_observations(
        cls, bound_family: BoundFamily, rows: Observations
    ) -> ParallelogramPredictive:
        return cls(bound_family, rows.size, rows.exact_values.T)

    @cached_property
    def expr(self) -> sp.Expr:
        # With a pair of rationals in place of y, it is rational.
        if self.m > MAX_EXACT_SIZE or not self.bound_family.transform.is_identity:
            raise MinimaxError(f"expr is for at most {MAX_EXACT_SIZE} rows and no transform")
        marginal = self.bound_family.marginal
        rows = [
            sp.Tuple(*(sp.Rational(to_fraction(v)) for v in row)) for row in self._rows.tolist()
        ]
        after, before = (
            marginal.value.xreplace({m: sp.Integer(size), marginal.subexpressions["polygon"]: hull})
            for size, hull in ((self.m + 1, sp.Tuple(*rows, y)), (self.m, sp.Tuple(*rows)))
        )
        return (after / before).xreplace(self.bound_family.substitutions)

    def exact(self, point: RealValues) -> sp.Expr:
        return self.expr.xreplace({y: sp.Tuple(*self._read_exact_point(point))})

    @cached_property
    def plug_in(self) -> Predictive:
        # The enclosing parallelogram of least area; where several tie, one of them.
        directions = self._directions
        best_pair = np.unravel_index(directions.crosses.argmax(), directions.crosses.shape)
        inverse = directions.corners[list(best_pair)]
        # A margin keeps the corners of the hull inside it despite rounding.
        margin = 1e-12 + 4 * np.abs(inverse @ np.linalg.inv(self._factor).T) @ np.spacing(
            np.abs(self._x).max(0)
        )
        sides = np.linalg.inv(inverse).T @ self._factor
        corner = self._origin + ((inverse @ self._hull.T).min(1) - margin) @ sides
        return VectorPlugIn(self, _UnitUniform(), corner, sides * (1 + 2 * margin[:, None]))

    def _logpdf(self, x: Array) -> Array:
        hull, points = self._hull, self._whiten_rows(x)
        inside = np.ones(len(x), bool)
        for corner, edge in zip(hull, np.roll(hull, -1, 0) - hull, strict=True):
            inside &= (points - corner) @ [-edge[1], edge[0]] >= 0
        logs = np.full(len(x), self._joint_logpdf(self._x[:1]) if inside.any() else 0.0)
        logs[~inside] = [self._joint_logpdf(point[None]) for point in x[~inside]]
        return logs

    def _joint_logpdf(self, x: Array) -> float:
        """The rule is equivariant, so it is computed in whitened coordinates."""
        points, power = self._whiten_rows(x), self._power + len(x)
        log_determinant = np.log(np.abs(self._factor.diagonal())).sum()
        if np.abs(points).max() < _MAX_FLOAT_DISTANCE:
            log_integral = DirectionPairs(
                [*self._hull.tolist(), *points.tolist()], power
            ).log_integral
        else:
            exact = [list(map(Fraction, row)) for row in (*self._x.tolist(), *x.tolist())]
            log_integral = DirectionPairs(exact, power).log_integral + (power + 2) * log_determinant
        constant = self.bound_family.marginal.subexpressions["constant"]
        with private_context(DIGITS) as context:
            before, after = (
                self.bound_family.create_evaluator(context, {m: size})(constant)
                for size in (self.m, self.m + len(x))
            )
            log_ratio = float(context.log(after / before))
        return float(
            log_ratio + log_integral - self._directions.log_integral - len(x) * log_determinant
        )

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        """Draw a parallelogram from the posterior, and then points within it."""
        inverse = self._directions.sample_pairs(rng, count)
        inverse *= rng.beta(self._power + 2, 2, (count, 2, 1))
        projections = inverse @ self._hull.T
        starts = rng.uniform(projections.max(-1) - 1, projections.min(-1))
        points = np.linalg.solve(inverse, starts[..., None] + rng.random((count, 2, length)))
        return self._origin + points.transpose(0, 2, 1) @ self._factor

    def _update(self, rows: Observations) -> VectorPredictive:
        all_rows = np.vstack([self._rows, rows.exact_values.T])
        return ParallelogramPredictive(self.bound_family, self.m + rows.size, all_rows)

    def _merge(self, other: Self) -> VectorPredictive:
        all_rows = np.vstack([self._rows, other._rows])
        return ParallelogramPredictive(self.bound_family, self.m + other.m, all_rows)

    def _whiten_rows(self, x: Array) -> Array:
        return np.linalg.solve(self._factor.T, (x - self._origin).T).T

    @cached_property
    def _power(self) -> int:
        return int(self.bound_family.marginal.subexpressions["power"].xreplace({m: self.m}))

    @cached_property
    def _directions(self) -> DirectionPairs:
        return DirectionPairs(self._hull.tolist(), self._power)
