"""Samples of any size, dimension, location and spread, and those with given statistics."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import Context
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m, y
from minimaxsym.verification.counterexamples.discrepancy import MixedEvaluator, RoundingEvaluator
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, WorkLimitError
from minimaxsym.verification.numeric.trials import apply_transform, invert_transform
from minimaxsym.verification.numeric.vector_evaluation import VectorEvaluator

_MAX_DISTINCT_VALUES = 40  # a larger sample repeats its last value
_MAX_FINITE_SUM_SIZE, _MAX_DIM = 12, 24
_BRACKETS = np.r_[0, 10.0 ** np.array([-150, -40, -12, -6, -3, -1, 0, 1, 2, 3, 6, 12, 40, 150])]


@dataclass(frozen=True)
class CandidateSample:
    """x = shift + spread * u, for a fixed sequence u in [0, 1]."""

    marginal: MarginalLikelihood
    constants: ConstantValues
    size: int
    dim: int
    shift: float
    spread: float
    futures: tuple[float, ...] = ()  # values of y to test; by default, points around the sample

    @property
    def is_vector(self) -> bool:
        """Whether the statistics need vectors, as those of a regression do too."""
        return isinstance(self.marginal.family.group, VectorGroup)

    @property
    def is_regression(self) -> bool:
        return self.marginal.kind == "regression"

    @property
    def values(self) -> dict[sp.Basic, Value]:
        dims = dict.fromkeys(self.marginal.family.dim.free_symbols, self.dim)
        return {m: self.size, **dims, **self.constants}

    @cached_property
    def family(self) -> Family:
        return self.marginal.family.substitute_constants(self.constants)

    @cached_property
    def data(self) -> Array:
        count = min(self.size, _MAX_DISTINCT_VALUES)
        if self.is_vector and not self.is_regression:
            return self.map_to_y(np.random.default_rng(0).integers(0, 64, (count, self.dim)) / 64)
        return self.map_to_y(np.r_[0, 1, (np.arange(1, count) * 39 % 64) / 64][:count])

    @cached_property
    def design(self) -> Array:
        return np.random.default_rng(1).normal(size=(len(self.data) + 1, self.dim)).round(2)

    def map_to_y(self, positions: Array) -> Array:
        return invert_transform(self.family.transform, self.shift + self.spread * positions)

    def apply_changes(self, changes: Mapping) -> CandidateSample:
        """`changes` are keyed by field name or by constant. The size is at least the minimum."""
        constants = {c: changes.get(c, value) for c, value in self.constants.items()}
        fields = {key: value for key, value in changes.items() if isinstance(key, str)}
        changed = replace(self, constants=constants, **fields)
        min_size = int(sp.S(self.marginal.min_observations).subs(changed.values))
        return replace(changed, size=max(changed.size, min_size))

    def match_point(self, point: Mapping[sp.Expr, sp.Expr]) -> CandidateSample:
        """A sample whose statistics are those in `point`, as far as two parameters allow."""
        dim = int(self.marginal.family.dim.xreplace(point))
        sample = self.apply_changes({**point, "size": int(point[m]), "dim": dim})
        if self.is_vector:
            return sample
        has_location = self.family.group.has_location
        parameters = ["spread", "shift" if has_location else "scale"]
        statistics = self.marginal.definitions.keys() & point
        for statistic in sorted(statistics, key=lambda s: (not s.is_nonnegative, s.name)):
            for name in sorted(parameters, reverse=bool(statistic.is_nonnegative and has_location)):
                if solved := sample._solve_statistic(name, statistic, float(point[statistic])):
                    sample = solved
                    parameters.remove(name)
                    break
        return replace(sample, futures=(float(point[y]),))

    def create_evaluator(self, future: Value, context: Context) -> Evaluator:
        if not self.is_vector:
            return RoundingEvaluator(self.marginal.definitions, self.data, context=context)
        floats = VectorEvaluator(self.marginal.definitions, self.data, self.design)
        return MixedEvaluator(floats, future, context)

    def is_admissible(self, context: Context) -> bool:
        """Whether the sample can be evaluated, is possible, and satisfies the conditions of q*."""
        marginal = self.marginal
        max_size = (
            _MAX_DISTINCT_VALUES if self.is_regression else 1e7 if self.is_vector else math.inf
        )
        if self.size > (max_size if marginal.form == "closed" else _MAX_FINITE_SUM_SIZE):
            return False
        if self.is_vector and (self.dim > _MAX_DIM or abs(self.shift) >= 1e4 * abs(self.spread)):
            return False  # too slow, or the statistics lose their digits in floats
        xs, (lower, upper) = apply_transform(self.family.transform, self.data), self.family.image
        if marginal.kind == "signed-line":
            xs, lower = xs * np.sign(xs[0]), 0.0
        if not ((float(lower) < xs) & (xs < float(upper))).all():
            return False
        known = {*self.values, *marginal.definitions}
        conditions = [c for c in marginal.conditions if c.free_symbols <= known]
        conditions += [sp.Gt(s, 0, evaluate=False) for s in known if s.is_Symbol and s.is_positive]
        with suppress(WorkLimitError):
            evaluate = self.create_evaluator(0.0, context)
            return all(evaluate(condition, self.values) == 1 for condition in conditions)
        return False

    def describe_data(self) -> dict[str, object]:
        fields: dict[str, object] = {"data": self.data.tolist()}
        if repeats := self.size - len(self.data):
            fields |= {"counts": [1] * (len(self.data) - 1) + [repeats + 1], "m": self.size}
        return fields | ({"design": self.design.tolist()} if self.is_regression else {})

    @np.errstate(all="ignore")
    def _solve_statistic(
        self, name: str, statistic: sp.Symbol, target: float
    ) -> CandidateSample | None:
        def set_parameter(value: float) -> CandidateSample:
            scaled = {"shift": self.shift * value, "spread": self.spread * value}
            return self.apply_changes(scaled if name == "scale" else {name: value})

        def compute_residual(value: float) -> float:
            evaluate = Evaluator(self.marginal.definitions, set_parameter(value).data)
            return evaluate(statistic, {s: float(v) for s, v in self.values.items()}) - target

        for grid in (_BRACKETS, -_BRACKETS):
            with suppress(WorkLimitError, ValueError, RuntimeError):
                signs = np.sign([*map(compute_residual, grid)])
                for k in np.flatnonzero((signs[:-1] * signs[1:] <= 0) & (np.diff(signs) != 0)):
                    root = brentq(compute_residual, grid[k], grid[k + 1], xtol=1e-300, maxiter=500)
                    return set_parameter(float(f"{root:.14g}"))
        return None
