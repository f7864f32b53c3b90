"""Values as integers: their bit patterns, or multiples of a decimal unit found from the data."""

import numpy as np

from minimaxsym.coding.search import sample_segments
from minimaxsym.numerics.arrays import Array

MAX_DECIMALS = 22  # the last power of ten that a float64 holds exactly
_EXCEPTION_BITS = 72  # the approximate cost of a value off the decimal grid


def to_integers(values: Array) -> Array:
    """Convert to int64; a float becomes its bit pattern."""
    if values.dtype.kind == "f":
        values = values.view(f"i{values.itemsize}")
    return values.astype(np.int64, copy=False)


def from_integers(integers: Array, dtype: np.dtype) -> Array:
    if dtype.kind == "f":
        return integers.astype(f"i{dtype.itemsize}", copy=False).view(dtype)
    return integers.astype(dtype, copy=False)


def from_units(units: Array, decimals: int, dtype: np.dtype) -> Array:
    """Divide once, correctly rounded, which equals parsing the decimal's text."""
    with np.errstate(all="ignore"):
        return (units / float(10**decimals)).astype(dtype, copy=False)


def to_units(values: Array, decimals: int) -> tuple[Array, Array]:
    """Round finite floats to units of 10**-decimals, and mask those that lie on that grid."""
    with np.errstate(all="ignore"):
        scaled = values.astype(np.float64, copy=False) * float(10**decimals)
        units = np.rint(scaled)
        exact = from_units(units, decimals, values.dtype) == values
        close = (np.abs(scaled - units) < 1e-6) & (units != 0)
    # With more digits than this, floats would be decimals by chance.
    return units, (exact | close) & (np.abs(units) < 2.0 ** (np.finfo(values.dtype).nmant - 2))


def compute_corrections(values: Array, units: Array, decimals: int) -> Array:
    """Return each value's distance in ULPs from its decimal: 1 for 3 × 0.1 and 0.3."""
    return to_integers(values) - to_integers(from_units(units, decimals, values.dtype))


def find_decimals(values: Array) -> int | None:
    """Return the decimal places with the shortest code, or None if under half the values fit."""
    sample = np.concatenate(sample_segments(values))
    costs = {}
    for decimals in range(MAX_DECIMALS + 1):
        units, on_grid = to_units(sample, decimals)
        if 2 * on_grid.sum() >= len(sample):
            units = units[on_grid]
            errors = np.abs(compute_corrections(sample[on_grid], units, decimals))
            bits = np.log2(1 + np.abs(units)).sum() + 2 * np.log2(1 + errors).sum()
            bits += _EXCEPTION_BITS * (len(sample) - len(units))
            costs[decimals] = bits + decimals * len(sample) / 20  # penalises coincidental fits
            if on_grid.all() and not errors.any():
                break
    return min(costs, key=costs.__getitem__, default=None)
