"""The statistics of a correlated series, by recursive least squares on its innovations.

Arrays have time on the last axis. A state of one prefix keeps that axis, with length 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import CompiledFunction, compile_expression
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.predictive.student import StudentT
from minimaxsym.symbolic.conditions import ALL_ZERO_MESSAGE, TIED_MESSAGE
from minimaxsym.symbolic.correlation import STRUCTURES, CorrelationStructure
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m

_BLOCK_SIZE = 2**15  # entries of the prefixes that are held at once


class SeriesState(NamedTuple):
    """The statistics of prefixes. `anchor` and `center` are measured from `origin`."""

    size: Array
    origin: Array
    anchor: Array
    center: Array
    information: Array  # infinite if the location is known
    root_rss: Array
    log_determinant: Array

    def select_times(self, times: slice) -> SeriesState:
        size, origin, *statistics = self
        return SeriesState(size[times], origin, *(array[..., times] for array in statistics))


class CompiledFormulas(NamedTuple):
    """Functions of m, √RSS, h, A, log |R| and the constants."""

    df: CompiledFunction | None  # None if q* is normal
    scale: CompiledFunction
    log_value: CompiledFunction
    max_log_likelihood: CompiledFunction

    @classmethod
    def from_marginal(cls, marginal: MarginalLikelihood) -> CompiledFormulas:
        symbols = marginal.subexpressions
        root, log_determinant = sp.Dummy(positive=True), sp.Dummy(real=True)
        stable = {symbols["rss"]: root**2, symbols["determinant"]: sp.exp(log_determinant)}
        arguments = [m, root, symbols["spread"], symbols["information"], log_determinant]
        arguments += marginal.family.constants
        (distribution,) = marginal.pieces[0].distributions or ()
        *df, _, scale = distribution.parameters
        return cls(
            compile_expression(df[0], arguments) if df else None,
            compile_expression(scale.xreplace(stable), arguments),
            compile_expression(marginal.value.xreplace(stable), arguments, "log_abs"),
            compile_expression(symbols["max_likelihood"].xreplace(stable), arguments, "log_abs"),
        )


@dataclass(frozen=True, eq=False)
class CorrelatedModel:
    """A derivation with values for its constants. `rho` may have leading axes, to fit many."""

    marginal: MarginalLikelihood
    formulas: CompiledFormulas
    constants: dict[sp.Symbol, sp.Expr]
    transform: NumericTransform
    rho: Array

    @cached_property
    def structure(self) -> CorrelationStructure:
        return STRUCTURES[self.marginal.family.correlation]

    @property
    def degenerate_message(self) -> str:
        return TIED_MESSAGE if self.marginal.family.group.has_location else ALL_ZERO_MESSAGE

    def get_subexpression(self, name: str) -> float:
        return float(self.marginal.subexpressions[name].xreplace(self.constants))

    def start_series(self, first: Array) -> SeriesState:
        """The state of one value."""
        first, zeros = np.broadcast_arrays(first, 0 * self.rho)
        if self.marginal.family.group.has_location:
            return SeriesState(np.ones(1), first.copy(), zeros, zeros, zeros + 1, zeros, zeros)
        return SeriesState(np.ones(1), zeros, first, zeros, zeros + np.inf, np.abs(first), zeros)

    def append_values(self, state: SeriesState, x: Array) -> SeriesState:
        step = max(1, _BLOCK_SIZE // state.center.size)
        for start in range(0, x.shape[-1], step):
            prefixes = self.scan_values(state, x[..., start : start + step])
            state = SeriesState(*map(np.array, prefixes.select_times(slice(-1, None))))
        return state

    def scan_values(self, state: SeriesState, x: Array) -> SeriesState:
        """The state before the values x, and after each one."""
        size = state.size + np.arange(x.shape[-1] + 1)
        self.check_size(size[-1])
        x = x - state.origin + 0 * state.center
        if self.structure.is_exchangeable:
            anchor = state.anchor + np.cumsum(_prepend(0, x - state.anchor), -1) / size
        else:
            anchor = _prepend(state.anchor, x)
        slope, variance = self.compute_transition(size[:-1])
        loading, variance = np.broadcast_arrays(1 - slope, variance, x)[:2]
        innovation, gain = x - slope * anchor[..., :-1], loading / variance
        information = np.cumsum(_prepend(state.information, gain * loading), -1)
        scores = _prepend(0, gain * (innovation - loading * state.center))
        center = state.center + np.cumsum(scores, -1) / information
        spread = variance + loading**2 / information[..., :-1]
        residuals = (innovation - loading * center[..., :-1]) / np.sqrt(spread)
        root_rss = np.hypot.accumulate(_prepend(state.root_rss, residuals), -1)
        log_determinant = np.cumsum(_prepend(state.log_determinant, np.log(variance)), -1)
        return SeriesState(
            size, state.origin, anchor, center, information, root_rss, log_determinant
        )

    def check_size(self, size: float) -> None:
        self.structure.check_size(size, self.rho.min())

    def predict_combination(self, state: SeriesState, slope: Array, variance: Array) -> StudentT:
        """The predictive of μ + σ Z, where Z has this slope and variance given the past errors."""
        center = state.origin + (state.center + slope * (state.anchor - state.center))
        arguments = self._list_arguments(state, self.compute_spread(state, slope, variance))
        df = self.formulas.df(*arguments) if self.formulas.df else np.inf
        return StudentT(df, center, self.formulas.scale(*arguments))

    def predict_next(self, state: SeriesState) -> StudentT:
        return self.predict_combination(state, *self.compute_transition(state.size))

    def compute_transition(self, size: Array | int, steps: Array | int = 1) -> tuple[Array, Array]:
        """The slope and the variance of the error that comes `steps` after the first `size`."""
        slope, variance, _ = np.broadcast_arrays(
            *self.structure.compute_transition(size, self.rho, steps), steps
        )
        return slope, variance

    def compute_mean_transition(self, size: int, count: int) -> tuple[Array, Array]:
        """The slope and the variance of the mean of the next `count` errors."""
        slope, variance = self.compute_transition(size)
        if self.structure.is_exchangeable:
            return slope, variance - (1 - self.rho) * (1 - 1 / count)
        # One step maps (last error, sum) linearly and adds noise. Blocks double in length.
        zeros = 0 * slope
        matrix = np.stack([slope, zeros, slope, zeros + 1], -1).reshape(*slope.shape, 2, 2)
        noise = np.multiply.outer(variance, np.ones((2, 2)))
        power, covariance = matrix, noise
        for bit in f"{count:b}"[1:]:
            power, covariance = power @ power, power @ covariance @ power.mT + covariance
            if bit == "1":
                power, covariance = matrix @ power, matrix @ covariance @ matrix.mT + noise
        return power[..., 1, 0] / count, covariance[..., 1, 1] / count**2

    def compute_spread(self, state: SeriesState, slope: Array, variance: Array) -> Array:
        """h: the variance of the prediction's error, in units of σ²."""
        return variance + (1 - slope) ** 2 / state.information

    def estimate_combination(self, state: SeriesState, slope: Array, variance: Array) -> StudentT:
        """Its distribution given the past values, at the maximum-likelihood parameters."""
        df, unit = map(self.get_subexpression, ("df", "unit"))
        if self.marginal.family.group.has_scale:
            scale = state.root_rss / np.sqrt(state.size)
        elif df < np.inf:
            scale = np.hypot(unit * np.sqrt(df), state.root_rss) / np.sqrt(df + state.size)
        else:
            scale = np.full(state.root_rss.shape, unit)
        center = self.predict_combination(state, slope, variance).centre
        return StudentT(df + state.size, center, scale * np.sqrt(variance))

    def evaluate_formula(self, formula: CompiledFunction, state: SeriesState) -> Array:
        """One of the `formulas` that are free of h."""
        return formula(*self._list_arguments(state, np.ones(1)))

    def _list_arguments(self, state: SeriesState, spread: Array) -> tuple[Array, ...]:
        statistics = state.size, state.root_rss, spread, state.information, state.log_determinant
        return tuple(np.broadcast_arrays(*statistics, *self._constant_values))

    @cached_property
    def _constant_values(self) -> list[float]:
        """rho enters the formulas only through the statistics."""
        return [float(self.constants.get(c, 0)) for c in self.marginal.family.constants]


def _prepend(first: Array | float, values: Array) -> Array:
    return np.concatenate([np.broadcast_to(first, (*values.shape[:-1], 1)), values], -1)
