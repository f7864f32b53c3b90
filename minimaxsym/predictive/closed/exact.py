"""The formula of q* at given data."""

from collections.abc import Sequence
from typing import NamedTuple

lazy import sympy as sp

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.predictive.closed.model import ClosedModel, State
lazy from minimaxsym.codegen.evaluator import evaluate_precisely
lazy from minimaxsym.symbolic.exact import MAX_EXACT_SIZE, substitute_data, substitute_statistics
lazy from minimaxsym.symbols import m

type StatisticValues = dict[sp.Expr, sp.Expr]


class ExactSample(NamedTuple):
    """The values of a short sample, before they were rounded to floats."""

    values: Sequence[object]
    counts: list[int] | None = None


def get_exact_sample(observations: Observations) -> ExactSample | None:
    if observations.shape or observations.values.size > MAX_EXACT_SIZE:
        return None
    counts = None if observations.counts is None else observations.counts.tolist()
    return ExactSample(observations.exact_values.tolist(), counts)


def concatenate_samples(
    first: ExactSample | None, second: ExactSample | None
) -> ExactSample | None:
    if not (first and second) or len(values := [*first.values, *second.values]) > MAX_EXACT_SIZE:
        return None
    if first.counts is None and second.counts is None:
        return ExactSample(values)
    return ExactSample(values, [*(s.counts or [1] * len(s.values)) for s in (first, second)])


def build_density(model: ClosedModel, sample: ExactSample | StatisticValues) -> sp.Expr:
    if not isinstance(sample, ExactSample):
        return substitute_statistics(model.marginal, sample, model.constants)
    values = [sp.Rational(*to_fraction(value).as_integer_ratio()) for value in sample.values]
    return substitute_data(model.marginal, values, sample.counts, model.constants)


def compute_statistics(model: ClosedModel, core: State) -> StatisticValues:
    """m and each statistic, from the floats of one sample's state."""
    size, *fields = model.closed_program.core
    values = {f: sp.Float(float(v)) for f, v in zip(fields, core[1:], strict=True)}
    values |= {size: sp.Integer(int(core[0])), **model.constants}
    formulas = model.closed_program.layout.formulas.items()
    statistics = {s: evaluate_precisely(formula, values) or sp.S.Zero for s, formula in formulas}
    return statistics | {m: values[size]}
