"""The floats that summarize a sample: how they are reduced, and how two samples' floats merge.

Each statistic is held per value and relative to an observation, so that it keeps its range and
precision: a total as a multiple of its largest term, a mean as an offset from a nearby value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.differences import Increment, Substitution
from minimaxsym.codegen.closed.positions import PositionStabilizer
from minimaxsym.codegen.closed.terms import collect_terms
from minimaxsym.codegen.nodes import BLOCK_SIZE, SAMPLE_SIZE, Position, call, less, where
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.statistics import Statistic
from minimaxsym.symbols import m, x

type Reduction = Literal["first", "min", "max", "argmax", "mean", "rms"]

TOTAL_SIZE = SAMPLE_SIZE + BLOCK_SIZE
_AVERAGES = ("mean", "rms")


@dataclass(frozen=True)
class StateField:
    """One float of the state."""

    symbol: sp.Dummy
    block_symbol: sp.Dummy  # the same float of a second sample
    reduction: Reduction
    term: sp.Expr  # what is reduced, in the point and the fields before this one
    build_merged: Callable[[], sp.Expr]

    @property
    def is_observation(self) -> bool:
        return self.reduction not in _AVERAGES


class StateLayout:
    """The fields for a closed form. The carrier's come last: one value needs none of them."""

    def __init__(self, marginal: MarginalLikelihood) -> None:
        self.marginal, self.stabilizer = marginal, PositionStabilizer(marginal.family)
        self.point, self._lower_value = self.stabilizer.point, self.stabilizer.lower_value
        self.fields: list[StateField] = []
        self.values: dict[sp.Expr, sp.Expr] = {m: SAMPLE_SIZE}  # each statistic, in the fields
        self.block_symbols = {SAMPLE_SIZE: BLOCK_SIZE}
        self._values_by_kind: dict[tuple[str, sp.Expr], sp.Expr] = {}
        self._extrema: dict[sp.Expr, sp.Dummy] = {}
        for s in marginal.sufficient_statistics:
            self.values[s.symbol] = self._values_by_kind[s.kind, s.term] = self._add_statistic(s)
        self.core = list(self.block_symbols)
        self.log_carrier = self._add_carrier()  # its mean, with the Jacobian's
        self.full = list(self.block_symbols)

    @cached_property
    def formulas(self) -> Substitution:
        """m and each statistic as a plain formula in the fields, for exact arithmetic."""
        values = self.values | {
            s.symbol: self._get_exact_value(s) for s in self.marginal.sufficient_statistics
        }
        return {symbol: self.stabilizer.expand_positions(v) for symbol, v in values.items()}

    def substitute_fields(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self.values)

    def build_initial_state(self) -> dict[sp.Dummy, sp.Expr]:
        """The state of the point alone."""
        state: dict[sp.Dummy, sp.Expr] = {SAMPLE_SIZE: sp.S.One}
        for field in self.fields:
            initial = self.point if field.is_observation else field.term.xreplace(state)
            state[field.symbol] = self._lower_value(initial)
        return state

    def build_increment(self, block: Substitution, size: sp.Expr) -> Increment:
        """The change in the sample's statistics from a block with these statistics."""
        lower_log, statistics = self.stabilizer.lower_log, self.marginal.sufficient_statistics

        def clip_negative(difference: sp.Expr) -> sp.Expr:
            return nodes.positive_part(self._lower_value(self.substitute_fields(difference)))

        steps = {m: size, **statistics.compute_increments(block, size, clip_negative)}
        log_steps = {}
        for s in statistics:
            if self.stabilizer.is_logarithmic and s.kind in ("minimum", "maximum"):
                direction = 1 if s.kind == "maximum" else -1
                ratio = lower_log(block[s.symbol]) - lower_log(self.values[s.symbol])
                weights, positions = ratio.as_independent(Position, as_Add=True)
                ratio = positions + self._lower_value(weights)  # equal weights cancel first
                log_steps[s.symbol] = direction * clip_negative(direction * ratio)
        steps = {symbol: self.substitute_fields(step) for symbol, step in steps.items()}
        return Increment(self.stabilizer, self.values, steps, log_steps)

    def build_block_increment(self) -> Increment:
        block = {symbol: v.xreplace(self.block_symbols) for symbol, v in self.values.items()}
        return self.build_increment(block, BLOCK_SIZE)

    def _add_statistic(self, statistic: Statistic) -> sp.Expr:
        term, values = statistic.term, self._values_by_kind
        at_point = self.stabilizer.substitute_observation(term, self.point)
        match statistic.kind:
            case "minimum" | "maximum":
                return self.stabilizer.substitute_observation(term, self._add_extreme(statistic))
            case "range":
                return nodes.positive(self._lower_value(self._get_exact_value(statistic)))
            case "mean":
                return self._add_mean()
            case "total":
                return self._add_total(at_point)
            case "squares":
                return self._add_squares(values["mean", term])
            case "excess":
                return self._add_mean_distance(statistic, at_point - values["minimum", term])
            case "shortfall":
                return self._add_mean_distance(statistic, values["maximum", term] - at_point)

    def _get_exact_value(self, statistic: Statistic) -> sp.Expr:
        term = statistic.term
        if statistic.kind == "range":
            return self._values_by_kind["maximum", term] - self._values_by_kind["minimum", term]
        if statistic.kind in ("minimum", "maximum"):
            observation = self._add_extreme(statistic)
            return term.xreplace({x: self.stabilizer.transform_observation(observation)})
        return self.values[statistic.symbol]

    def _add_field(
        self,
        name: str,
        reduction: Reduction,
        term: sp.Expr,
        build_merged: Callable[[], sp.Expr],
        **assumptions: bool,
    ) -> sp.Dummy:
        if count := sum(field.symbol.name.rstrip("0123456789") == name for field in self.fields):
            name += str(count + 1)
        is_average = reduction in _AVERAGES
        create = nodes.create_variable if is_average else self.stabilizer.create_observation
        symbol = create(name, **assumptions)
        block_symbol = self.block_symbols[symbol] = create(f"block_{name}", **assumptions)
        self.fields.append(StateField(symbol, block_symbol, reduction, term, build_merged))
        return symbol

    def _add_extreme(self, statistic: Statistic) -> sp.Dummy:
        key = self.stabilizer.substitute_observation(statistic.term, self.point)
        key = self.stabilizer.lower_log(key) if self.stabilizer.is_logarithmic else key
        return self._add_argmax(key if statistic.kind == "maximum" else -key)

    def _add_argmax(self, key: sp.Expr) -> sp.Dummy:
        """The observation at which the key, a formula in the point, is greatest."""
        position, direction = Position(self.point), self.stabilizer.direction
        slope = collect_terms(key).get(position, sp.S.Zero)
        if (slope.is_positive or slope.is_negative) and not (key - slope * position).has(
            self.point
        ):
            key = sp.sign(slope) * position
        if key in self._extrema:
            return self._extrema[key]
        reduction: Reduction = "argmax"
        if direction and key in (position, -position):
            reduction = "max" if key == direction * position else "min"

        def build_merged() -> sp.Expr:
            first, second = extremum, self.block_symbols[extremum]
            if reduction != "argmax":
                return call(reduction, first, second)
            excess = key.xreplace({self.point: second}) - key.xreplace({self.point: first})
            return where(less(0, self._lower_value(excess)), second, first)

        name = {"min": "minimum", "max": "maximum", "argmax": "argmax"}[reduction]
        extremum = self._extrema[key] = self._add_field(name, reduction, key, build_merged)
        return extremum

    def _merge_relative_means(
        self, mean: sp.Dummy, extremum: sp.Dummy, rebase: nodes.Operation
    ) -> sp.Expr:
        """Average two samples' `rebase(mean, shift)`, with the shift from the merged extremum."""
        merged = next(field for field in self.fields if field.symbol == extremum).build_merged()
        first, second = (
            rebase(mean.xreplace(s), self.stabilizer.lower_difference(extremum.xreplace(s), merged))
            for s in ({}, self.block_symbols)
        )
        return self._lower_value((SAMPLE_SIZE * first + BLOCK_SIZE * second) / TOTAL_SIZE)

    def _add_total(self, term: sp.Expr) -> sp.Expr:
        rate = collect_terms(self.stabilizer.lower_log(term))[Position(self.point)]
        extremum = self._add_argmax(rate * Position(self.point))
        largest = sp.exp(rate * Position(extremum))

        def build_merged() -> sp.Expr:
            return self._merge_relative_means(mean, extremum, lambda v, d: v * sp.exp(rate * d))

        assumptions = {"positive": True} if term.is_positive else {}
        ratio = self._lower_value(term / largest)
        if self.stabilizer.is_logarithmic and rate.is_positive:  # 0 / 0 in a sample of zeros
            ratio = nodes.guard(ratio, where(nodes.equal(self.point, extremum), 1, sp.nan))
        mean = self._add_field("scaled_mean", "mean", ratio, build_merged, **assumptions)
        return SAMPLE_SIZE * mean * largest

    def _add_mean(self) -> sp.Expr:
        def select_nearer(is_reference: bool) -> sp.Expr:
            """The merged sample keeps the reference that is nearer to its mean."""
            difference = self._lower_value(mean.xreplace(self.block_symbols) - mean)
            first = offset + self._lower_value(BLOCK_SIZE / TOTAL_SIZE) * difference
            second = self.block_symbols[offset]
            second -= self._lower_value(SAMPLE_SIZE / TOTAL_SIZE) * difference
            choices = (
                (self.block_symbols[reference], reference) if is_reference else (second, first)
            )
            return where(less(call("abs", second), call("abs", first)), *choices)

        reference = self._add_field("reference", "first", self.point, lambda: select_nearer(True))
        term = Position(self.point) - Position(reference)
        offset = self._add_field("offset", "mean", term, lambda: select_nearer(False))
        mean = Position(reference) + offset
        return mean

    def _add_squares(self, mean: sp.Expr) -> sp.Expr:
        def build_merged() -> sp.Expr:
            between = self._lower_value(mean.xreplace(self.block_symbols) - mean)
            between *= self._lower_value(sp.sqrt(BLOCK_SIZE / TOTAL_SIZE))
            second = self._lower_value(sp.sqrt(BLOCK_SIZE / SAMPLE_SIZE)) * self.block_symbols[rms]
            norm = call("compute_norm3", rms, second, between)
            return self._lower_value(sp.sqrt(SAMPLE_SIZE / TOTAL_SIZE)) * norm

        deviation = Position(self.point) - mean
        rms = self._add_field("rms", "rms", deviation, build_merged, positive=True)
        return SAMPLE_SIZE * rms**2

    def _add_mean_distance(self, statistic: Statistic, term: sp.Expr) -> sp.Expr:
        def build_merged() -> sp.Expr:
            total = self.build_block_increment().substitute_new(statistic.symbol)
            return self._lower_value(total / TOTAL_SIZE)

        mean = self._add_field(statistic.kind, "mean", term, build_merged, positive=True)
        return SAMPLE_SIZE * mean

    def _add_carrier(self) -> sp.Expr:
        stabilizer, point = self.stabilizer, self.point
        carrier = stabilizer.substitute_observation(self.marginal.carrier, point)
        term = stabilizer.lower_log(carrier) + stabilizer.lower_log_jacobian(point)
        if not term.has(point):
            return term
        slope = collect_terms(term).get(Position(point), sp.S.Zero)
        extremum = self._add_argmax(Position(point))
        baseline = slope * Position(extremum)

        def build_merged() -> sp.Expr:
            scale = stabilizer.scale_term
            return self._merge_relative_means(mean, extremum, lambda v, d: v + scale(slope, d))

        mean = self._add_field("log_carrier", "mean", term - baseline, build_merged)
        return mean + baseline
