"""Splitting the rows of a text file into cells, once its layout is known."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from minimaxsym.tabular.aligned import CELL_PATTERNS, split_aligned_cells, split_aligned_line
from minimaxsym.tabular.grid import SAMPLE_BYTES, LayoutError, TextLayout
from minimaxsym.tabular.options import NO_DELIMITER
from minimaxsym.tabular.spellings import Row, quote_cell


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Lazily return each row's cells, stripped of whitespace."""
    if delimiter in CELL_PATTERNS:
        return (split_aligned_line(line, delimiter) for line in lines)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def decode_lines(data: bytes) -> Iterator[str]:
    """Lazily decode the lines of UTF-8 text."""
    return map(bytes.decode, io.BytesIO(data))


def split_cells(
    data: bytes, layout: TextLayout, skip_rows: Collection[int]
) -> tuple[pl.DataFrame, list[str]]:
    """Return a row of text cells for each row below the header, empty rows included, and notes."""
    stream = io.BytesIO(data)
    list(islice(split_lines(map(bytes.decode, stream), layout.delimiter), layout.rows_above_data))
    if (start := stream.tell()) == len(data):
        return pl.DataFrame(schema={"0": pl.String}), []
    if layout.delimiter in CELL_PATTERNS:
        whole_lines = TextLayout(NO_DELIMITER, layout.rows_above_data, 1, 0)
        lines = _read_cells(data.replace(b"\x1f", b" "), start, whole_lines, None).to_series()
        header = data[data.rfind(b"\n", 0, max(start - 1, 0)) + 1 : start].decode()
        return split_aligned_cells(lines, header.replace("#", " "), layout, skip_rows)
    cells = None
    if not re.search(rb'[,;|\t] +"[^"]', data[start : start + SAMPLE_BYTES]):
        cells = _split_with_polars(data, start, layout)
        if cells is None and layout.float_column is not None:
            cells = _split_with_polars(data, start, replace(layout, float_column=None))
    return _split_with_csv(data, layout, skip_rows) if cells is None else cells, []


def _read_cells(data: bytes, start: int, layout: TextLayout, quote: str | None) -> pl.DataFrame:
    """Split the lines from the offset `start` on. Short rows are padded with nulls."""
    prefix = b"\n" * data.startswith((b"x^", b"x\x01"))  # Polars would take these for zlib data
    indices = range(layout.width + layout.trailing_cells)
    return pl.read_csv(
        prefix + data,
        has_header=False,
        separator=layout.delimiter,
        skip_lines=data.count(b"\n", 0, start) + len(prefix),
        schema={str(i): pl.Float64 if i == layout.float_column else pl.String for i in indices},
        null_values=None if layout.float_column is None else {str(layout.float_column): "NA"},
        decimal_comma=layout.decimal == ",",
        missing_columns="insert",
        raise_if_empty=False,
        quote_char=quote,
    )


def _split_with_polars(data: bytes, start: int, layout: TextLayout) -> pl.DataFrame | None:
    """The fast path, for rows that follow RFC 4180."""
    try:
        cells = _read_cells(data, start, layout, '"')
    except pl.exceptions.PolarsError:
        return None
    if layout.float_column is not None and not math.isfinite(cells[:, layout.float_column].sum()):
        return None
    if any(column.count() for column in cells.get_columns()[layout.width :]):
        return None
    return cells[:, : layout.width]


def _split_with_csv(data: bytes, layout: TextLayout, skip_rows: Collection[int]) -> pl.DataFrame:
    """The slow path, which accepts irregular quoting and locates a malformed row."""
    width = layout.width
    cells: list[str | None] = []
    rows = enumerate(split_lines(decode_lines(data), layout.delimiter), 1)
    for number, row in islice(rows, layout.rows_above_data, None):
        if number in skip_rows:
            row = []
        _check_row(row, number, layout)
        cells += row[:width]
        cells += [None] * (width - len(row))
    flat = pl.Series(cells, dtype=pl.String)
    return pl.DataFrame({str(i): flat.gather_every(width, i) for i in range(width)})


def _check_row(row: Row, number: int, layout: TextLayout) -> None:
    delimiter, width = layout.delimiter, layout.width
    if any(row[width:]) or (len(row) > width + layout.trailing_cells and any(row)):
        raise LayoutError(
            f"{quote_cell(delimiter.join(row))} has {len(row)} cells, but the table has {width}. "
            "Put quotation marks around a cell that holds the delimiter. If the row is not "
            f"data, give --skip-row {number}.",
            number,
        )
    # An unclosed quotation mark makes one cell of the following rows, delimiters included.
    if row and "\n" in row[-1] and row[-1].count(delimiter) >= width - 1:
        raise LayoutError("a quotation mark is not closed on its row. Close it.", number)
