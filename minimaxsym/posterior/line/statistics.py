"""Likelihood factors from a closed form's sufficient statistics.

Each sample is first moved by the group to where its statistics are of order one. Samples that then
agree, as all normal ones of one size do, share their factors and so their posterior.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
lazy import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import (
    Context,
    Multiprecision,
    PreciseFunction,
    private_context,
)
from minimaxsym.posterior.line.batch import StandardizedStatistics
from minimaxsym.posterior.line.factors import StatisticsFactor
from minimaxsym.posterior.line.family import NumericFamily
from minimaxsym.posterior.nodes import Nodes
lazy from minimaxsym.codegen.compiler import compile_expression
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbolic.statistics import DISPERSION_KINDS
lazy from minimaxsym.symbols import m, x

type Term = Callable[[Multiprecision], Multiprecision]
type Factors = tuple[tuple[StatisticsFactor, ...], ...]


class _LoweredStatistic(NamedTuple):
    kind: str
    term: PreciseFunction  # of x
    is_linear: bool
    is_dispersion: bool
    has_log: bool


class StatisticsReader:
    """A closed form's likelihood, as a function of the parameters and its statistics."""

    def __init__(
        self,
        marginal: MarginalLikelihood,
        constants: Mapping[sp.Symbol, sp.Expr],
        family: NumericFamily,
    ) -> None:
        self.family, group = family, marginal.family.group
        self._statistics = [
            _LoweredStatistic(
                s.kind,
                PreciseFunction(s.term.xreplace(constants), [x]),
                s.term == x,
                s.kind in DISPERSION_KINDS,
                s.term.has(sp.log),
            )
            for s in marginal.sufficient_statistics
        ]
        symbols = [m, *(statistic.symbol for statistic in marginal.sufficient_statistics)]
        arguments = [group.location or sp.Dummy(), group.scale or sp.Dummy(), *symbols]
        values = (part.likelihood.value * (group.scale or 1) ** m for part in marginal.parts)
        self._log_likelihoods = [
            compile_expression(value.xreplace(constants), arguments, "fast_log_abs")
            for value in values
        ]
        known = {**constants, group.scale: sp.S.One}
        bounds = (part.likelihood.bounds[group.location or group.scale] for part in marginal.parts)
        self._bounds = [
            [PreciseFunction(b.xreplace(known), symbols) for b in ends] for ends in bounds
        ]

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_get_factors"}

    @cached_property
    def _get_factors(self) -> Callable[[tuple[float, ...], bool], Factors]:
        return lru_cache(maxsize=16)(self._build_factors)

    def standardize_statistics(
        self, formulas: Sequence[PreciseFunction], state: Sequence[float]
    ) -> StandardizedStatistics:
        """`formulas` give m and each statistic from one sample's `state`."""
        with private_context(60) as context:
            size, *values = (formula(context, *state) for formula in formulas)
            terms: list[Term] = [partial(s.term, context) for s in self._statistics]
            shift, spread = self._choose_frame(context, size, values, terms)
            unit = context.mpf(spread or 1)
            standardized = [float(size)]
            for statistic, term, value in zip(self._statistics, terms, values, strict=True):
                slope, intercept = 1 / unit, -shift / unit
                if not statistic.is_linear:  # the group changes each term linearly
                    side = _find_real_side(context, term)
                    old = [term(shift + unit * k * side) for k in (1, 2)]
                    slope = (term(2 * side) - term(side)) / (old[1] - old[0])
                    intercept = term(side) - slope * old[0]
                if statistic.is_dispersion:
                    value *= slope ** (2 if statistic.kind == "squares" else 1)
                else:
                    value = value * slope + intercept * (size if statistic.kind == "total" else 1)
                standardized.append(float(value) if abs(value) > 1e-40 else 0.0)
            factors = self._get_factors(tuple(standardized), not spread)
            return StandardizedStatistics(float(shift), float(unit), factors)

    def _choose_frame(
        self,
        context: Context,
        size: Multiprecision,
        values: list[Multiprecision],
        terms: list[Term],
    ) -> tuple[Multiprecision, Multiprecision]:
        """The location and the scale that the statistics suggest."""

        def invert_exponential(level: Multiprecision, term: Term, *points: float) -> Multiprecision:
            """The t for which start·(end/start)^t has the magnitude of `level`."""
            start, end = (term(context.mpf(point)) for point in points)
            return context.log(abs(level / start)) / context.log(end / start)

        positions, spreads = [], []
        for statistic, term, value in zip(self._statistics, terms, values, strict=True):
            level = value / size if statistic.kind == "total" else value
            if statistic.is_dispersion:
                spread = value if statistic.kind == "range" else value / size
                spreads.append(context.sqrt(spread) if statistic.kind == "squares" else spread)
            elif self.family.has_location:
                is_linear = statistic.is_linear
                positions.append(level if is_linear else invert_exponential(level, term, 0, 1))
            elif statistic.has_log and statistic.kind == "mean":
                positions.append(level)
            elif level:
                side = _find_real_side(context, term)
                positions.append(invert_exponential(level, term, side, side * context.e))
        if not self.family.has_location:
            return 0, context.exp(positions[0]) if positions else 0
        return positions[0], spreads[0] if self.family.has_scale else 1

    def _build_factors(self, values: tuple[float, ...], is_tied: bool) -> Factors:
        factors = []
        for bounds, log_likelihood, base in zip(
            self._bounds, self._log_likelihoods, self.family.bases, strict=True
        ):
            log_value = partial(_evaluate_likelihood, log_likelihood, values)
            low, high = sorted(self._find_required_range(bounds, values, base.lower, base.upper))
            required_range = (0.0, 0.0) if is_tied else (low, high)
            factors.append((StatisticsFactor(log_value, values[0], required_range, is_tied),))
        return tuple(factors)

    def _find_required_range(
        self, bounds: list[PreciseFunction], values: tuple[float, ...], lower: float, upper: float
    ) -> list[float]:
        """The sample's extremes where they bound the parameters, and else typical values."""
        with private_context(60) as context:
            start, end = (float(bound(context, *values)) for bound in bounds)
        if self.family.has_location:
            points = [p for p in (end + lower, start + upper) if np.isfinite(p)] or [-0.7]
            return [*points, points[0] + (-1.4 if np.isinf(lower) > np.isinf(upper) else 1.4)][:2]
        edges = ((lower, end if lower > 0 else start), (upper, end if upper < 0 else start))
        points = [p for edge, scale in edges if 0 < abs(p := edge * scale) < np.inf]
        typical = [] if points and not lower < 0 < upper else [1.0 if upper == np.inf else -1.0]
        return [*points, *(typical or points)][:2] if points else 2 * typical


def combine_statistics(
    first: StandardizedStatistics, second: StandardizedStatistics
) -> StandardizedStatistics:
    """The factors of both, in the frame of the first."""
    shift, unit = (second.shift - first.shift) / first.unit, second.unit / first.unit

    def convert_factor(factor: StatisticsFactor) -> StatisticsFactor:
        low, high = (shift + unit * end for end in factor.required_range)
        log_value = partial(_evaluate_in_frame, factor.log_value, shift, unit)
        return StatisticsFactor(log_value, factor.size, (low, high), factor.is_tied)

    pairs = zip(first.factors, second.factors, strict=True)
    return first._replace(factors=tuple((*a, *map(convert_factor, b)) for a, b in pairs))


def _evaluate_likelihood(
    log_likelihood: Callable[..., Array], values: tuple[float, ...], nodes: Nodes
) -> Array:
    logs = log_likelihood(nodes.compute_y(0.0), 1 / nodes.rate, *values)
    return np.broadcast_to(logs, nodes.offset.shape)


def _evaluate_in_frame(
    log_value: Callable[[Nodes], Array], shift: float, unit: float, nodes: Nodes
) -> Array:
    """A factor of the values (x − shift) / unit, at nodes for x."""
    return log_value(Nodes.from_pivot(0.0, nodes.compute_z(shift), nodes.log_rate + np.log(unit)))


def _find_real_side(context: Context, term: Term) -> Multiprecision:
    """1 or -1: a side of zero on which the term is real and not constant."""
    near, far = term(context.mpf(1)), term(context.mpf(2))
    return context.mpf(1 if near != far and context.im(far) == 0 else -1)
