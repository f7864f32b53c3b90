"""A family's usual parameters, with estimates and confidence intervals.

Each is a monotone function of σ or of μ + σ·t, so its bounds are that function of theirs.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy import sympy as sp

from minimaxsym.codegen.targets.numpy import CompiledFunction
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.events import LocationEvent, ScaleEvent
from minimaxsym.predictive.bounds import BoundSearch
from minimaxsym.predictive.distribution import FloatOrArray
lazy from minimaxsym.codegen.compiler import compile_expression
lazy from minimaxsym.families.family import Family

_MAX_LOG_DISTANCE = 300.0

type CompiledParameters = dict[str, tuple[CompiledFunction, float | None, bool]]


class ParameterEstimate(NamedTuple):
    """The maximum-likelihood estimate, and the ends of an interval with equal posterior tails."""

    estimate: FloatOrArray
    lower: FloatOrArray
    upper: FloatOrArray


class ParameterFrame(NamedTuple):
    """Each sample's μ and σ: typical values, from which searches start, and the estimates."""

    location: Array
    scale: Array
    estimated_location: Array
    estimated_scale: Array


def estimate_usual_parameters(
    family: Family, frame: ParameterFrame, search: BoundSearch
) -> dict[str, ParameterEstimate]:
    return estimate_compiled_parameters(compile_parameters(family), frame, search)


def estimate_compiled_parameters(
    parameters: CompiledParameters, frame: ParameterFrame, search: BoundSearch
) -> dict[str, ParameterEstimate]:
    """`search.level` is that of the two-sided intervals."""
    level = (1 + search.level) / 2
    searches = [search._replace(level=level, is_upper=is_upper) for is_upper in (False, True)]

    @lru_cache
    def find_bounds(threshold: float | None) -> list[tuple[Array, Array]]:
        """As pairs of a location and a scale at which a parameter has its bounds."""
        if threshold is None:
            return [(frame.location, _bound_scale(frame, s)) for s in searches]
        return [(_bound_location(frame, threshold, s), 0 * frame.scale) for s in searches]

    results = {}
    for name, (function, threshold, is_known) in parameters.items():
        estimate = function(frame.estimated_location, frame.estimated_scale) + 0 * frame.scale
        ends = [estimate] * 2 if is_known else [function(*end) for end in find_bounds(threshold)]
        results[name] = ParameterEstimate(estimate[()], *np.sort(ends, axis=0))
    return results


@lru_cache(maxsize=64)
def compile_parameters(family: Family) -> CompiledParameters:
    """For each parameter: its function of μ and σ, its t if it involves μ, and if it is known."""
    location, scale = family.group.location or sp.Dummy(), family.group.scale or sp.Dummy()
    compiled = {}
    for name, formula in family.usual_parameters:
        slope = formula.diff(location)
        threshold = float(sp.cancel(formula.diff(scale) / slope)) if slope else None
        function = compile_expression(formula, [location, scale])
        compiled[name] = function, threshold, not formula.has(location, scale)
    return compiled


def build_parameter_table(estimates: Mapping[str, ParameterEstimate]) -> pd.DataFrame:
    """One row for each parameter or, with several samples, for each sample and parameter."""
    values = np.array([*estimates.values()], float)
    index = pd.Index([*estimates], name="parameter")
    if values.ndim > 2:
        samples = pd.RangeIndex(values[0, 0].size, name="sample")
        index = pd.MultiIndex.from_product([samples, index])
    rows = np.moveaxis(values, (0, 1), (-2, -1)).reshape(-1, 3)
    return pd.DataFrame(rows, index, ParameterEstimate._fields)


def _bound_scale(frame: ParameterFrame, search: BoundSearch) -> Array:
    def build_event(t: Array) -> ScaleEvent:
        return ScaleEvent(frame.location.ravel(), (np.log(frame.scale) + t).ravel())

    limits = -_MAX_LOG_DISTANCE, _MAX_LOG_DISTANCE
    return frame.scale * np.exp(search.solve_events(build_event, np.array(0.0), limits))


def _bound_location(frame: ParameterFrame, threshold: float, search: BoundSearch) -> Array:
    def compute_points(t: Array) -> Array:
        return frame.location + frame.scale * (threshold + np.sinh(t))

    def build_event(t: Array) -> LocationEvent:
        return LocationEvent(compute_points(t).ravel(), threshold)

    limits = -_MAX_LOG_DISTANCE, _MAX_LOG_DISTANCE
    return compute_points(search.solve_events(build_event, np.array(0.0), limits))
