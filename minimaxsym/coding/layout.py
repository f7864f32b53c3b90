"""A series as streams of integers: its bits, its decimal units, its ranks, or two parts."""

from dataclasses import dataclass, replace

import numpy as np

from minimaxsym.coding.kernel import BOUND
from minimaxsym.coding.resolution import (
    MAX_DECIMALS,
    compute_corrections,
    find_decimals,
    from_integers,
    from_units,
    to_integers,
    to_units,
)
from minimaxsym.coding.streams import EncodedStream, read_stream, write_stream
from minimaxsym.coding.varint import ByteReader, build_corruption_error, encode_unsigned
from minimaxsym.numerics.arrays import Array

BITS, RANKS, SPLIT, DECIMALS = 0, 1, 2, 4
SIGNED_ZEROS, CORRECTED, PER_DECIMAL = 1, 2, 4  # added to DECIMALS
MAX_DEPTH = 4


@dataclass(frozen=True)
class EncodedSeries:
    """The bytes of a series, and the metadata for its report."""

    data: bytes
    stream: EncodedStream  # the one that holds the bulk of the values
    resolution: float | None = None
    distinct_count: int | None = None  # set if the values are coded by rank
    exception_count: int = 0


@dataclass(frozen=True)
class SeriesWriter:
    """Chooses a layout. `kind` and `order` apply to the values, not to auxiliary streams."""

    kind: str = "auto"
    order: int | None = None
    depth: int = 0

    def write_series(self, values: Array) -> EncodedSeries:
        if self.depth == MAX_DEPTH or not len(values):
            return self._write_bits(values)
        is_exception = _find_special_values(values)
        if is_exception.all():
            return self._write_bits(values)
        if is_exception.any():
            return self._write_split(values, is_exception)
        write_direct = self._write_decimals if values.dtype.kind == "f" else self._write_bits
        direct = write_direct(values)
        ranked = None if self.kind == "plain" else self._write_ranks(values, direct)
        return ranked if ranked and len(ranked.data) < len(direct.data) else direct

    def _write_bits(self, values: Array) -> EncodedSeries:
        stream = write_stream(to_integers(values), self.kind, self.order)
        resolution = None if values.dtype.kind == "f" else stream.step
        return EncodedSeries(bytes([BITS]) + stream.data, stream, resolution)

    def _write_decimals(self, values: Array) -> EncodedSeries:
        decimals = find_decimals(values)
        if decimals is None:
            return self._write_bits(values)
        units, on_grid = to_units(values, decimals)
        if not on_grid.all():
            return self._write_split(values, ~on_grid)
        stream = write_stream(units.astype(np.int64), self.kind, self.order)
        signs = np.signbit(units[units == 0]).astype(np.int64)
        corrections = compute_corrections(values, units, decimals)
        layout, extras = DECIMALS + PER_DECIMAL * decimals, b""
        for flag, extra in ((SIGNED_ZEROS, signs), (CORRECTED, corrections)):
            if extra.any():
                layout, extras = layout + flag, extras + write_stream(extra, order=0).data
        data = bytes([layout]) + stream.data + extras
        return EncodedSeries(data, stream, stream.step / 10**decimals)

    def _write_split(self, values: Array, is_exception: Array) -> EncodedSeries:
        mask = write_stream(is_exception.astype(np.int64), order=0)
        write_nested = replace(self, depth=self.depth + 1).write_series
        regular, exceptions = map(write_nested, (values[~is_exception], values[is_exception]))
        data = bytes([SPLIT]) + mask.data + regular.data + exceptions.data
        # Among many zeros, the exceptions can be the bulk of the file.
        swapped = regular.stream.kind == "constant" and exceptions.stream.kind != "constant"
        main, excluded = (exceptions, ~is_exception) if swapped else (regular, is_exception)
        return replace(main, data=data, exception_count=main.exception_count + int(excluded.sum()))

    def _write_ranks(self, values: Array, direct: EncodedSeries) -> EncodedSeries | None:
        integers = to_integers(values)
        keys, counts = np.unique(integers, return_counts=True)
        if not 2 < len(keys) <= len(values) / 2:
            return None
        sort_order = np.argsort(from_integers(keys, values.dtype), kind="stable")
        distinct, counts = from_integers(keys[sort_order], values.dtype), counts[sort_order]
        if direct.resolution and not direct.exception_count:
            # Ranks save only the bits that the direct code spends on gaps where no value lies.
            gaps = np.maximum(np.diff(distinct.astype(float)) / direct.resolution, 1)
            if (counts[1:] - 1) @ np.log2(gaps) - len(keys) < len(values) / 100:
                return None
        ranks = np.argsort(sort_order)[np.searchsorted(keys, integers)].astype(np.int64)
        stream = write_stream(ranks, self.kind, self.order)
        table = SeriesWriter(depth=self.depth + 1).write_series(distinct)
        data = bytes([RANKS]) + encode_unsigned(len(keys)) + table.data + stream.data
        return EncodedSeries(data, stream, table.resolution, len(keys))


def _find_special_values(values: Array) -> Array:
    """Mask NaN and infinities, or a few integers so extreme that they must be sentinels."""
    if values.dtype.kind == "f":
        return ~np.isfinite(values)
    integers = to_integers(values)
    extreme = (integers >= BOUND // 2) | (integers <= -BOUND // 2)
    return extreme & (2 * extreme.sum() < len(values))


def read_series(reader: ByteReader, count: int, dtype: np.dtype, depth: int = 0) -> Array:
    layout = reader.read_unsigned(DECIMALS + PER_DECIMAL * (MAX_DECIMALS + 1) - 1)
    if layout == BITS:
        return from_integers(read_stream(reader, count), dtype)
    if layout >= DECIMALS and dtype.kind == "f":
        return _read_decimals(reader, count, dtype, layout - DECIMALS)
    if layout == RANKS and depth < MAX_DEPTH:
        distinct = read_series(reader, reader.read_unsigned(count // 2), dtype, depth + 1)
        ranks = read_stream(reader, count)
        if (ranks.view(np.uint64) >= len(distinct)).any():
            raise build_corruption_error("a rank is out of range")
        return distinct[ranks]
    if layout == SPLIT and depth < MAX_DEPTH:
        is_exception = read_stream(reader, count) != 0
        values = np.empty(count, dtype)
        for part in (~is_exception, is_exception):
            values[part] = read_series(reader, int(part.sum()), dtype, depth + 1)
        return values
    raise build_corruption_error("the layout is unknown")


def _read_decimals(reader: ByteReader, count: int, dtype: np.dtype, layout: int) -> Array:
    units = read_stream(reader, count)
    values = from_units(units, layout // PER_DECIMAL, dtype)
    if layout & SIGNED_ZEROS:
        zeros = np.flatnonzero(units == 0)
        values[zeros[read_stream(reader, len(zeros)) != 0]] = -0.0
    if layout & CORRECTED:
        return from_integers(to_integers(values) + read_stream(reader, count), dtype)
    return values
