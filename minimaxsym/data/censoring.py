"""The ways in which users state censoring, as a lower and an upper bound for each value."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array


def is_scipy_censored(data: object) -> bool:
    """Whether `data` is a `scipy.stats.CensoredData`, without importing that module."""
    return isinstance(data, getattr(sys.modules.get("scipy.stats"), "CensoredData", ()))


def unpack_scipy_censored(data: Any) -> tuple[Array, Array]:
    """The lower and the upper bounds. SciPy has no public accessor for them."""
    exact, left, right, (starts, ends) = data._uncensored, data._left, data._right, data._interval.T
    lower = np.concatenate([exact, np.full(len(left), -np.inf), right, starts])
    return lower, np.concatenate([exact, left, np.full(len(right), np.inf), ends])


def read_bounds(values: Array, options: Mapping[str, Array]) -> Array:
    """The bounds as (2, *values.shape), from options that have the shape of `values`."""
    upper = options.get("upper_bounds", values)
    if (invalid := ~(upper >= values) & ~np.isnan(values)).any():
        raise MinimaxError(
            f"upper_bounds must not be below the value, or missing, but is {upper[invalid][0]:g} "
            f"for the value {values[invalid][0]:g}; give the value itself if it is exact, and inf "
            "if it is right-censored"
        )
    right, left = (
        _read_flags(key, options[key]) if key in options else np.zeros(values.shape, bool)
        for key in ("censored", "left_censored")
    )
    if (both := left & right).any():
        raise MinimaxError(
            f"the value {values[both][0]:g} is flagged by both censored and left_censored"
        )
    if (both := (upper > values) & (left | right & (upper < np.inf))).any():
        raise MinimaxError(
            f"the value {values[both][0]:g} is flagged as {'left' if left[both][0] else 'right'}-"
            f"censored, but its upper_bounds entry is {upper[both][0]:g}"
        )
    return np.array([np.where(left, -np.inf, values), np.where(right, np.inf, upper)])


def _read_flags(key: str, flags: Array) -> Array:
    if len(invalid := flags[(flags != 0) & (flags != 1)]):
        raise MinimaxError(
            f"{key} must be true or false (1 or 0) for each value, not {invalid[0]:g}"
        )
    return flags == 1
