"""Detection of decimal literals that lose digits as float64.

A literal is *held* by its nearest float if printing that float gives the literal back, either as
the shortest representation or rounded to as many significant digits: 0.1 and
1.000000000000000056e-01 are held, and 0.1000000000000000001 is not. An integer literal must equal
its float.
"""

from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl

from minimaxsym.numerics.arrays import Array

_SAFE_DIGITS = 15  # every decimal of this many digits is held, unless it is subnormal
_MAX_VECTORIZED_DIGITS = 28  # double-double arithmetic has about 31
_MAX_POWER = 300


def find_rounded_literal(literals: pl.Series, values: pl.Series) -> int | None:
    """Return the index of the first of `literals` that its float in `values` does not hold."""
    length, magnitudes = literals.str.len_bytes(), values.abs()
    is_tiny = (magnitudes < np.finfo(float).tiny) & (length >= len("1e-308"))
    indices = ((length > _SAFE_DIGITS) | is_tiny).arg_true()
    cells = pl.DataFrame({"index": indices, "literal": literals[indices], "value": values[indices]})
    # Vectorized tests clear the two usual cases. Only the other cells are checked one at a time.
    cells = cells.filter(cells["literal"] != cells["value"].cast(pl.String))
    cells = cells.filter(~_is_printed_float(cells["literal"], cells["value"].abs().to_numpy()))
    return next((index for index, *cell in cells.iter_rows() if not _is_held(*cell)), None)


def _is_held(literal: str, value: float) -> bool:
    digits = literal.lower().partition("e")[0].replace(".", "").strip("+-0")
    if not value or not digits:
        return not digits
    written = Decimal(literal)
    if literal.lstrip("+-").isdigit():
        return written == Decimal(value)
    printers = (Context(len(digits), rounding) for rounding in (ROUND_HALF_UP, ROUND_HALF_DOWN))
    return written == Decimal(repr(value)) or any(
        written == printer.create_decimal_from_float(value) for printer in printers
    )


def _is_printed_float(literals: pl.Series, magnitudes: Array) -> Array:
    """Mask literals that are certainly within half a unit in their last digit of their float."""
    mantissas = literals.str.replace("E", "e", literal=True).str.splitn("e", 2).struct[0]
    digits = mantissas.str.replace(".", "", literal=True).str.strip_chars("+-0")
    is_long_integer = (mantissas == literals) & (pl.Series(magnitudes) >= 2.0**53)
    excluded = is_long_integer | (digits.str.len_bytes() > _MAX_VECTORIZED_DIGITS)
    significands = digits.set(excluded, None).cast(pl.Int128, strict=False)
    high = significands.cast(pl.Float64)
    low = (significands - high.cast(pl.Int128)).cast(pl.Float64).to_numpy()
    with np.errstate(all="ignore"):  # an overflow or a null gives NaN, which fails the test
        powers = np.nan_to_num(np.rint(np.log10(high.to_numpy() / magnitudes)))
        table_indices = np.clip(powers, -_MAX_POWER, _MAX_POWER).astype(int) + _MAX_POWER
        scale_high, scale_low = _tabulate_powers_of_ten()[:, table_indices]
        product, error = _multiply_exactly(magnitudes, scale_high)
        residual = (product - high.to_numpy()) + (error + magnitudes * scale_low - low)
        return (np.abs(residual) < 0.499) & (np.abs(powers) < _MAX_POWER - 30)


@cache
def _tabulate_powers_of_ten() -> Array:
    """Return the high and low parts of each power of ten as a double-double."""
    powers = (Fraction(10) ** power for power in range(-_MAX_POWER, _MAX_POWER + 1))
    return np.array([(float(p), float(p - Fraction(float(p)))) for p in powers]).T


def _multiply_exactly(a: Array, b: Array) -> tuple[Array, Array]:
    """Return a × b and its rounding error, by Dekker's algorithm."""
    a_high, b_high = ((scaled := x * (2.0**27 + 1)) - (scaled - x) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
