"""Normal vectors: the derived formulas, evaluated at a centre and a triangular factor."""

from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
import sympy as sp
from scipy.linalg import norm, solve_triangular
lazy from scipy.special import digamma

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import Context, Multiprecision, private_context
from minimaxsym.predictive.distribution import RealValues
from minimaxsym.predictive.form import DegenerateError
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.family import (
    DIGITS,
    BoundFamily,
    check_finite_spread,
    check_full_rank,
)
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import VectorPredictive
from minimaxsym.symbolic.conditions import TIED_MESSAGE
from minimaxsym.symbolic.exact import MAX_EXACT_SIZE
from minimaxsym.symbolic.groups.normal import DISTANCE, MINORS_GROWTH
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.products import PowerProduct
from minimaxsym.symbols import m, n, y, z
lazy from minimaxsym.predictive.export.least_squares import export_vector_fit
lazy from minimaxsym.predictive.student import StudentT

type ExactRows = list[list[float | Fraction]] | None


class Scatter(NamedTuple):
    """Rows, by their centre origin + offset and a square root of their scatter about it."""

    size: float
    origin: Array
    offset: Array
    factor: Array  # upper triangular under a matrix group; otherwise 1 by 1, its norm alone
    max_abs: Array  # of each coordinate

    @classmethod
    def from_rows(cls, group: VectorGroup, x: Array, counts: Array | None = None) -> Scatter:
        weights = np.ones(len(x)) if counts is None else counts
        with np.errstate(all="ignore"):
            origin = x[weights.argmax()] * group.has_location
            offset = weights / weights.sum() @ (x - origin) * group.has_location
            factor = _factorize(group, (x - origin - offset) * np.sqrt(weights)[:, None])
        return cls(float(weights.sum()), origin, offset, factor, np.abs(x).max(0))

    def merge(self, group: VectorGroup, other: Scatter) -> Scatter:
        size, max_abs = self.size + other.size, np.maximum(self.max_abs, other.max_abs)
        with np.errstate(all="ignore"):
            difference = (other.origin - self.origin) + (other.offset - self.offset)
            between = _factorize(group, difference[None] * np.sqrt(self.size * other.size / size))
            factor = _factorize(group, np.vstack([self.factor, other.factor, between]))
            offset = self.offset + difference * (other.size / size)
        return Scatter(size, self.origin, offset, factor, max_abs)


def _factorize(group: VectorGroup, rows: Array) -> Array:
    if group.matrix:
        return np.linalg.qr(rows, "r")
    return np.full((1, 1), norm(rows.ravel(), check_finite=False))


class NormalPredictive(VectorPredictive):
    """In whitened coordinates the density is a function of running sums of squares."""

    def __init__(self, bound_family: BoundFamily, scatter: Scatter, rows: ExactRows = None) -> None:
        """`rows` holds a short sample as it was given, for `expr`."""
        super().__init__(bound_family)
        self._scatter, self._rows, self.m = scatter, rows, int(scatter.size)
        self._marginal, self._group = bound_family.marginal, bound_family.group
        # The centre of symmetry, on the scale where the group acts.
        self.centre = scatter.origin + scatter.offset
        bound_family.check_sample_size(scatter.size)
        check_finite_spread(scatter.factor)
        if self._group.matrix:
            check_full_rank(scatter.factor, scatter.max_abs, scatter.size)
        elif self._group.has_scale and not scatter.factor.any():
            raise DegenerateError(TIED_MESSAGE)

    @classmethod
    def from_observations(cls, bound_family: BoundFamily, rows: Observations) -> Self:
        bound_family.check_sample_size(rows.size)
        return cls(bound_family, *_summarize_rows(bound_family, rows))

    @cached_property
    def expr(self) -> sp.Expr:
        # A SymPy column matrix goes in place of y.
        if self._rows is None or not self.bound_family.transform.is_identity:
            raise MinimaxError(f"expr is for at most {MAX_EXACT_SIZE} rows and no transform")
        symbols, count = self._marginal.subexpressions, len(self._rows)
        data = sp.Matrix([[sp.Rational(to_fraction(v)) for v in row] for row in self._rows])
        centre = sp.ones(1, count) * data / count * int(self._group.has_location)
        deviations = data - sp.ones(count, 1) * centre
        scatter = sp.ImmutableMatrix(deviations.T * deviations)
        values = {m: sp.Integer(count), symbols["center"]: sp.ImmutableMatrix(centre.T)}
        values |= {symbols["squares"]: scatter.trace(), **self.bound_family.substitutions}
        if self._group.matrix:
            values |= {symbols["scatter"]: scatter, symbols["determinant"]: scatter.det()}
        return self._marginal.density.xreplace(values).replace(sp.Product, _expand_product)

    def exact(self, point: RealValues) -> sp.Expr:
        return self.expr.xreplace({y: sp.ImmutableMatrix(self._read_exact_point(point))})

    @cached_property
    def plug_in(self) -> Predictive:
        if self._group.matrix:
            matrix = self._factor / np.sqrt(self.m)
        elif self._group.has_scale:
            matrix = self._factor / np.sqrt(self.m * self.dim)
        else:
            density = self.bound_family.family.density
            matrix = self._factor / float(-(density.diff(z, 2) / density).subs(z, 0)) ** 0.5
        return VectorPlugIn(self, StudentT(np.inf, 0, 1), self.centre, matrix)

    def _export_source(self, language: str, name: str) -> str:
        constants = self.bound_family.constants
        return export_vector_fit(self._marginal, constants, self._scatter, language, name)

    def _logpdf(self, x: Array) -> Array:
        log_peak, rate, powers = self._kernel
        offsets = x - self._scatter.origin - self._scatter.offset
        if self._group.matrix:
            whitened = solve_triangular(self._factor, offsets.T, trans="T", check_finite=False).T
        else:
            whitened = offsets / self._scatter.factor if self._group.has_scale else offsets
        squares = np.cumsum(rate * whitened * whitened, axis=1)
        if powers is None:
            return log_peak + squares[:, -1]
        logs = np.log1p(squares)
        if (overflows := ~np.isfinite(logs[:, -1])).any():
            lengths = np.hypot.accumulate(np.abs(whitened[overflows]), axis=1)
            logs[overflows] = np.logaddexp(0, 2 * np.log(lengths) + np.log(rate))
        return np.fmax(log_peak + logs @ powers, -np.inf)

    def _joint_logpdf(self, x: Array) -> float:
        pooled = self._scatter.merge(self._group, Scatter.from_rows(self._group, x))
        pooling = self._marginal.pooling
        with private_context(DIGITS) as context:
            values = self._compute_statistics(context, self._scatter) | {m: self.m, n: len(x)}
            later = self._compute_statistics(context, pooled)
            values |= {pooling[s]: value for s, value in later.items() if s in pooling}
            evaluate = self.bound_family.create_evaluator(context, values)
            return float(context.log(evaluate(self._marginal.pooled_ratio)))

    def _compute_log_marginal(self) -> float:
        with private_context(DIGITS) as context:
            values = self._compute_statistics(context, self._scatter) | {m: self.m}
            evaluate = self.bound_family.create_evaluator(context, values)
            return float(context.log(evaluate(expand_masses(self._marginal.value))))

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        if length == 1:
            return self._sample_next(rng, count)[:, None]
        paths = np.empty((count, length, self.dim))
        for path in paths:
            conditional = self
            for row in path:
                row[:] = conditional._sample_next(rng, 1)
                conditional = conditional._append_rows(Scatter.from_rows(self._group, row[None]))
        return paths

    def _sample_next(self, rng: RandomSource, count: int) -> Array:
        rate, df = self._kernel[1], self._degrees_of_freedom
        if df is None:
            return self.centre + rng.standard_normal((count, self.dim)) / np.sqrt(-2 * rate)
        steps = rng.standard_t(df, (count, self.dim)) / np.sqrt(df)
        earlier = np.cumprod(np.hypot(1, steps), axis=1) / np.hypot(1, steps)
        whitened, factor = steps * earlier / np.sqrt(rate), self._scatter.factor
        return self.centre + (whitened @ factor if self._group.matrix else whitened * factor)

    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        rate, df = self._kernel[1], self._degrees_of_freedom
        if df is None:
            return self.centre, np.full(self.dim, (-2 * rate) ** -0.5)
        # The whitened coordinates are uncorrelated, and E[1 + step²] = (df − 1) / (df − 2).
        variances = np.cumprod((df - 1) / (df - 2)) / (df - 1) / rate
        std = np.hypot.reduce(np.abs(np.sqrt(np.nan_to_num(variances))[:, None] * self._factor), 0)
        tail_index = np.minimum.accumulate(df)
        std = np.where(tail_index > 2, std, np.inf)
        return np.where(tail_index > 1, self.centre, np.nan), np.where(tail_index > 1, std, np.nan)

    def _compute_entropy(self) -> float:
        (log_peak, _, powers), df = self._kernel, self._degrees_of_freedom
        if df is None:
            return self.dim / 2 - log_peak
        return -log_peak - np.cumsum(digamma((df + 1) / 2) - digamma(df / 2)) @ powers

    def _update(self, observations: Observations) -> NormalPredictive:
        return self._append_rows(*_summarize_rows(self.bound_family, observations))

    def _merge(self, other: Self) -> NormalPredictive:
        return self._append_rows(other._scatter, other._rows)

    def _append_rows(self, scatter: Scatter, rows: ExactRows = None) -> NormalPredictive:
        merged = self._scatter.merge(self._group, scatter)
        kept = self._rows + rows if self._rows and rows and merged.size <= MAX_EXACT_SIZE else None
        return NormalPredictive(self.bound_family, merged, kept)

    def _compute_statistics(
        self, context: Context, scatter: Scatter
    ) -> dict[sp.Expr, Multiprecision]:
        symbols = self._marginal.subexpressions
        squares = [context.mpf(entry) ** 2 for entry in scatter.factor.diagonal().tolist()]
        if not self._group.matrix:
            return {symbols["squares"]: squares[0]}
        minors = np.cumprod(squares)
        return {symbols["determinant"]: minors[-1], symbols["minors"]: context.fprod(minors[:-1])}

    @property
    def _factor(self) -> Array:
        """The matrix that takes whitened rows to offsets from the centre."""
        if self._group.matrix:
            return self._scatter.factor
        return np.eye(self.dim) * (self._scatter.factor if self._group.has_scale else 1)

    @property
    def _degrees_of_freedom(self) -> Array | None:
        """With the later coordinates integrated out, each is a Student-t given the earlier."""
        powers = self._kernel[2]
        return None if powers is None else -2 * np.cumsum(powers[::-1] + 0.5)[::-1]

    @cached_property
    def _kernel(self) -> tuple[float, float, Array | None]:
        """The log density at the centre, a rate c, and the power of each 1 + c·(running sum).

        Without powers, the density is its peak times exp(c·(the whole sum of squares)).
        """
        symbols = self._marginal.subexpressions
        slope, power, inner_power = _decompose_kernel(symbols["radial_density"])
        with private_context(DIGITS) as context:
            statistics = self._compute_statistics(context, self._scatter)
            values = statistics | {m: self.m, DISTANCE: 0, MINORS_GROWTH: 1}
            evaluate = self.bound_family.create_evaluator(context, values)
            log_peak = float(context.log(evaluate(symbols["radial_density"])))
            if power is None:
                return log_peak, float(evaluate(slope)), None
            rate = float(evaluate(slope) * statistics.get(symbols["squares"], 1))
            powers = [evaluate(inner_power)] * (self.dim - 1) + [evaluate(power)]
            return log_peak, rate, np.array(powers, float)


@lru_cache(32)
def _decompose_kernel(radial_density: sp.Expr) -> tuple[sp.Expr, sp.Expr | None, sp.Expr]:
    """The kernel's slope in the distance, its power if it has one, and that of the minors."""
    (kernel,) = (factor for factor in sp.Mul.make_args(radial_density) if factor.has(DISTANCE))
    if isinstance(kernel, sp.exp):
        return kernel.exp.diff(DISTANCE), None, sp.S.Zero
    return kernel.base.diff(DISTANCE), kernel.exp, PowerProduct(radial_density).pop(MINORS_GROWTH)


def _summarize_rows(bound_family: BoundFamily, rows: Observations) -> tuple[Scatter, ExactRows]:
    x = bound_family.transform_observations(rows.values.T)
    exact_rows = rows.repeat_values().T.tolist() if rows.size <= MAX_EXACT_SIZE else None
    return Scatter.from_rows(bound_family.group, x, rows.counts), exact_rows


def _expand_product(term: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    index, first, last = limits
    return sp.Mul(*(term.xreplace({index: sp.Integer(k)}) for k in range(first, last + 1)))
