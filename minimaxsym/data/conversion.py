"""Convert users' arguments to checked numbers and float arrays."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real

import numpy as np
lazy import polars as pl

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

MAX_COUNT = 2**53  # above this, adding 1 no longer changes a float


def to_fraction(value: object) -> Fraction:
    """The exact value of a number; a float is read as its shortest decimal."""
    try:
        return Fraction(str(value))
    except ValueError:
        return Fraction(repr(_to_float(value, "the value")))


def to_float_array(data: object, name: str = "the data") -> Array:
    """Real numbers of any shape as floats. NaN and infinities pass; missing values become NaN."""
    if type(data) is np.ndarray and data.dtype == np.float64:
        return data
    array = to_array(data, name)
    if array.dtype.kind in "fiub":
        if array.dtype.itemsize <= 8:
            return array.astype(np.float64, copy=False)
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    if array.dtype.kind == "O" or not array.size:
        return np.array([_to_float(item, name) for item in array.flat]).reshape(array.shape)
    kind = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(array.dtype.kind, "text")
    raise MinimaxError(f"{name} must be real numbers, not {kind}; convert them first")


def to_finite_float(value: object, name: str) -> float:
    """One finite real number."""
    array = to_float_array(value, name)
    if array.ndim or not np.isfinite(array):
        raise MinimaxError(f"{name} must be one finite number, not {value!r}")
    return float(array)


def to_integer(value: object, name: str, minimum: int = 1) -> int:
    """One integer from `minimum` to `MAX_COUNT`."""
    number = int(value) if isinstance(value, Integral) else to_finite_float(value, name)
    if isinstance(value, bool) or not minimum <= number <= MAX_COUNT or number != int(number):
        raise MinimaxError(f"{name} must be a whole number from {minimum} to 2^53, not {value!r}")
    return int(number)


def to_array(data: object, name: str) -> Array:
    """An array of the items with their own types, so that integers and fractions stay exact."""
    if type(data) is np.ndarray:
        return data
    if isinstance(data, (Mapping, set, frozenset)):
        raise MinimaxError(f"{name} must be a list or array, not a {type(data).__name__}")
    if isinstance(data, np.ndarray) and isinstance(data, np.ma.MaskedArray):  # `ma` loads slowly
        return np.where(data.mask, np.nan, data.data)
    if type(data).__module__.startswith("polars."):
        data = _convert_polars(data, name)
    try:
        return np.asarray(list(data) if isinstance(data, Iterator) else data)
    except ValueError:
        raise MinimaxError(f"the rows of {name} differ in length; pass one at a time") from None


def _convert_polars(data: object, name: str) -> object:
    """Polars panics when it converts a 128-bit integer to NumPy, so those go through Python."""
    if isinstance(data, pl.LazyFrame):
        raise MinimaxError(f"{name} must not be a Polars LazyFrame; call collect() first")
    if isinstance(data, pl.Series) and (
        data.dtype in (pl.Int128, pl.UInt128) or data.dtype.is_nested()
    ):
        return data.to_list()
    if isinstance(data, pl.DataFrame) and {pl.Int128, pl.UInt128} & set(data.dtypes):
        return data.rows()
    return data


def _to_float(item: object, name: str) -> float:
    if item is None or type(item).__name__ == "NAType":
        return np.nan
    if not isinstance(item, (Real, Decimal, np.bool_)) and not getattr(item, "is_number", False):
        raise MinimaxError(f"{name} must be real numbers, but hold {item!r:.60}")
    try:
        return float(item)  # type: ignore[arg-type]
    except OverflowError, TypeError, ValueError:
        raise MinimaxError(f"{name} must be real numbers below 1.8e308 in size") from None
