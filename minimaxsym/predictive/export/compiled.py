"""The Numba back end: one function, for calls from Python and from users' compiled code."""

from collections.abc import Callable
from functools import cache

import numpy as np

from minimaxsym.codegen.targets.numba import CompiledPredictor
from minimaxsym.data.conversion import to_float_array
from minimaxsym.data.observations import read_observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.export.line import list_fields
from minimaxsym.predictive.export.program import PredictionProgram


class NumbaFunction:
    """f(future, data). Called from Python, it leaves a NaN to `reference`, which explains it."""

    def __init__(
        self,
        name: str,
        build_program: Callable[[bool], PredictionProgram],
        reference: Callable[[object, object], Array],
        shortcut: Callable[[object, object], Array | None] | None = None,
    ) -> None:
        """`build_program` takes whether the data are censored. `shortcut` is tried first."""

        @cache
        def get_predictor(is_censored: bool) -> CompiledPredictor:
            program = build_program(is_censored)
            is_closed = program.closed is not None
            keeps_rows = is_censored or program.settings["HAS_FORMULA_LIMITS"] == "True"
            return CompiledPredictor(program, name, list_fields(program), is_closed, keeps_rows)

        self.__name__ = self.__qualname__ = name
        self.__doc__, self._reference, self._get_predictor = (
            reference.__doc__,
            reference,
            get_predictor,
        )
        self._shortcut, self._is_closed = shortcut, bool(shortcut) or get_predictor(False).is_closed

    @property
    def _numba_type_(self) -> object:
        """Numba reads this to call the object as one of its own functions."""
        return self._get_predictor(False).dispatcher._numba_type_

    def __call__(self, future: object, data: object) -> Array:
        if self._shortcut and (values := self._shortcut(future, data)) is not None:
            return values
        observations, points = (
            read_observations(data, censored=None),
            to_float_array(future, "the points"),
        )
        predictor = self._get_predictor(self._is_closed and observations.is_censored)
        if observations.counts is not None or (predictor.is_block and points.ndim > 1):
            return self._reference(future, data)
        bounds = observations.lower_bounds, observations.upper_bounds
        values, has_nan = predictor.evaluate_points(points, *bounds)
        if has_nan and predictor.is_block:
            return self._reference(future, data)
        if has_nan:
            values[np.isnan(values)] = self._reference(points[np.isnan(values)], data)
        return values[()]
