"""A state from published summaries of a sample."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import sympy as sp

from minimaxsym.codegen.closed.state import StateField
from minimaxsym.data.conversion import to_float_array, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.vectorize import Value
from minimaxsym.predictive.closed.model import ClosedModel, State
from minimaxsym.predictive.closed.reduction import reduce_tile
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.statistics import Statistic
from minimaxsym.symbols import x

_SOURCES = {
    "mean": {"mean"},
    "squares": {"mean", "sd"},
    "excess": {"mean", "minimum"},
    "shortfall": {"mean", "maximum"},
    "range": {"minimum", "maximum"},
}


def reduce_summaries(model: ClosedModel, m: object, summaries: Mapping[str, object]) -> State:
    """`sd` has the divisor m − 1. Summaries may be arrays, for several samples of one size."""
    size = to_integer(m, "m, the number of values,")
    if size < model.min_observations:
        raise build_sample_size_error(size, model.min_observations)
    values = _read_summaries({k: v for k, v in summaries.items() if v is not None}, size)
    if missing := sorted(_find_required_summaries(model) - set(values)):
        raise MinimaxError(
            f"this family's predictive also needs the sample's {' and '.join(missing)}"
        )
    rms = values.get("sd", 0.0) * np.sqrt((size - 1) / size)
    # The extrema come from the given values; any valid value serves for those that are not used.
    observations = [values[name] for name in ("mean", "minimum", "maximum") if name in values]
    if not observations:
        raise MinimaxError("give the sample's mean, minimum or maximum")
    if model.closed_program.stabilizer.is_two_sided and len(observations) == 1:
        observations = [np.hypot(observations[0], rms)]
    model.validate_values(np.stack(observations))
    state = [float(size), *reduce_tile(model, np.stack(observations))[1:]]
    if "mean" in values:
        with np.errstate(all="ignore"):
            for index, field in enumerate(model.closed_program.layout.fields, 1):
                state[index] = _compute_field(model, field, state, index, values["mean"], rms)
    fields = np.broadcast_arrays(*state[1:], observations[0])[:-1]
    result = (float(size), *(field.copy() if field.ndim else float(field) for field in fields))
    model.validate_state(result)
    return result


def _compute_field(
    model: ClosedModel, field: StateField, state: list[Value], index: int, mean: Array, rms: Array
) -> Value:
    """A mean of a linear or square term is that term at the mean or the root mean square."""
    if field.reduction == "rms":
        return rms
    if field.reduction != "mean":
        return mean if field.reduction == "first" else state[index]
    if field.symbol not in model.closed_program.core:
        return state[index]
    side = model.closed_program.stabilizer.x_sign or 1
    is_quadratic = any(_get_degree(s) == 2 for s in model.marginal.sufficient_statistics)
    point = side * np.hypot(mean, rms) if is_quadratic else mean
    return model.executable.array[model.reductions[index - 1].term](*state[1:index], point)


def _find_required_summaries(model: ClosedModel) -> set[str]:
    marginal = model.marginal
    parts = [part for p in marginal.pieces for part in (p.density, p.lower, p.upper)]
    symbols = sp.Tuple(
        *parts, *(condition.positive for condition in marginal.constraints)
    ).free_symbols
    return set().union(
        *(_find_sources(model, s) for s in marginal.sufficient_statistics if s.symbol in symbols)
    )


def _get_degree(statistic: Statistic) -> int | None:
    power = statistic.term.as_coeff_Mul()[1]
    return {x: 1, x**2: 2}.get(power)


def _find_sources(model: ClosedModel, statistic: Statistic) -> set[str]:
    """The summaries of y that determine a statistic."""
    stabilizer, kind = model.closed_program.stabilizer, statistic.kind
    if kind in ("minimum", "maximum") and stabilizer.direction:
        return {"maximum" if (kind == "maximum") == (stabilizer.direction > 0) else "minimum"}
    if kind in ("minimum", "maximum", "range"):
        return _SOURCES["range"]
    if not (transform := stabilizer.transform).is_identity:
        raise MinimaxError(
            f"this family depends on the values of {transform.formula}, which summaries of y "
            "do not determine; fit the family without its transform to summaries of those values"
        )
    if not (degree := _get_degree(statistic)):
        raise MinimaxError(
            f"this family depends on the sum of {statistic.term.xreplace({x: sp.Symbol('y')})}, "
            "which the mean, sd and extremes do not determine; fit the values themselves"
        )
    return _SOURCES[("mean", "squares")[degree - 1] if kind == "total" else kind]


def _read_summaries(summaries: dict[str, object], size: int) -> dict[str, Array]:
    unbroadcast = [to_float_array(value, name) for name, value in summaries.items()]
    try:
        arrays = np.broadcast_arrays(*unbroadcast)
    except ValueError:
        shapes = [array.shape for array in unbroadcast]
        raise MinimaxError(f"the summaries must have the same shape, not {shapes}") from None
    values = dict(zip(summaries, arrays, strict=True))
    for name, array in values.items():
        if not (array.size and np.isfinite(array).all()):
            raise MinimaxError(f"{name} must be a finite number, not {summaries[name]!r:.60}")
    if np.any(values.get("sd", 0) < 0):
        raise MinimaxError(f"sd must not be negative, but it is {values['sd'].min():g}")
    ordered = [values[name] for name in ("minimum", "mean", "maximum") if name in values]
    if any((a > b).any() or (size == 1 and (a != b).any()) for a, b in pairwise(ordered)):
        raise MinimaxError(
            "no sample has these summaries: they need minimum <= mean <= maximum, with equality "
            f"if m = 1; here m = {size}"
        )
    return values
