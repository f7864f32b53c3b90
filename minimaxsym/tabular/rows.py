"""Rows below the header that are not data: empty rows, comments, units, totals and footers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import polars as pl

from minimaxsym.tabular.grid import SAMPLE_ROWS, CellGrid, LayoutError
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.spellings import (
    FIELD_FORMAT,
    MISSING,
    RULE,
    STATISTIC_LABEL,
    SUMMARY_LABEL,
    SUMMARY_WORD,
    Row,
    is_bound_without_limit,
    is_comment,
    is_name,
    is_unit,
    is_value,
    quote_cell,
)

_MAX_SUBHEADER_ROWS = 3
_MAX_FOOTER_ROWS = 12

type Exclusions = Iterator[tuple[list[int], str]]
"""Indices of rows, with the reason to report, or "" if the rows are only a part of the format."""


def select_data_rows(grid: CellGrid, options: ReadOptions) -> CellGrid:
    """Drop the rows that are not data, with a note on each that a reader could take for data."""
    if options.skip_rows:
        skipped = grid.rows.is_in(list(options.skip_rows))
    else:
        skipped = pl.repeat(False, len(grid.rows), eager=True)
    if not grid.is_text:
        return _drop_rows(grid, skipped)
    grid = _drop_rows(grid, skipped | _find_empty_rows(grid))
    for find_rows in (_find_interior_rows, _find_subheader_rows, _find_footer_rows):
        dropped, notes = set(), []
        for indices, reason in find_rows(grid):
            numbers = [n for n in grid.rows[indices] if n not in options.keep_rows]
            dropped.update(numbers)
            if numbers and reason:
                more = f", with {len(numbers) - 1} more like it" if len(numbers) > 1 else ""
                notes.append(f"Row {numbers[0]} is left out{more}: {reason}.")
        if dropped:
            grid = _drop_rows(replace(grid, notes=(*grid.notes, *notes)), grid.rows.is_in(dropped))
    return grid


def _drop_rows(grid: CellGrid, dropped: pl.Series) -> CellGrid:
    if dropped.all():
        raise LayoutError("there are no rows of data.")
    if not dropped.any():
        return grid
    mask = None if grid.is_stored_number is None else grid.is_stored_number.filter(~dropped)
    cells, rows = grid.cells.filter(~dropped), grid.rows.filter(~dropped)
    return replace(grid, cells=cells, rows=rows, is_stored_number=mask)


def _find_empty_rows(grid: CellGrid) -> pl.Series:
    empty = pl.repeat(True, grid.cells.height, eager=True)
    for column in grid.cells:
        if not (empty := empty & _may_be_empty(column)).any():
            return empty
    for column in grid.cells:
        empty &= (column.cast(pl.String).str.strip_chars() == "").fill_null(True)
    if sum(cells.count() > 0 for cells in grid.cells) != 1 or sum(map(bool, grid.header or [])) > 1:
        return empty
    # In a single column, an empty row between values is a missing cell.
    present = ~empty | (grid.cells.to_series().cast(pl.String) == "").fill_null(False)
    return (present.cum_sum() == 0) | (present.cum_sum(reverse=True) == 0)


def _may_be_empty(column: pl.Series) -> pl.Series:
    """A fast filter: text that sorts before "!" is empty or starts with whitespace."""
    return column.is_null() if column.dtype.is_float() else (column < "!").fill_null(True)


def _get_row(grid: CellGrid, index: int) -> Row:
    return ["" if cell is None else str(cell).strip() for cell in grid.cells.row(index)]


def _is_format_row(row: Row) -> bool:
    cells = list(filter(None, row))
    return len(cells) > 1 and any(all(map(p.fullmatch, cells)) for p in (FIELD_FORMAT, RULE))


def _find_interior_rows(grid: CellGrid) -> Exclusions:
    """Comments, and the header where it is repeated, as in files that were concatenated."""
    if grid.comment_rows:
        yield grid.rows.is_in(grid.comment_rows).arg_true().to_list(), "it is a comment"
    if not grid.header or not any(grid.header):
        return
    position, name = next((i, name) for i, name in enumerate(grid.header) if name)
    if position >= grid.cells.width or is_value(name) or grid.cells.dtypes[position].is_float():
        return
    indices = (grid.cells.to_series(position) == name).arg_true().head(10_000)
    repeats = [i for i in indices if _get_row(grid, i) == grid.header]
    if repeats and any(map(is_value, _get_row(grid, -1) + _get_row(grid, len(grid.rows) // 2))):
        yield repeats, "it repeats the header"
        below = (i + 1 for i in repeats if i + 1 < len(grid.rows))
        yield [i for i in below if _is_format_row(_get_row(grid, i))], ""


def _find_subheader_rows(grid: CellGrid) -> Exclusions:
    """Units, field formats and rules, directly below the header."""
    for index in range(min(_MAX_SUBHEADER_ROWS, len(grid.rows) - 1) if grid.header else 0):
        row = _get_row(grid, index)
        if _is_format_row(row):
            yield [index], ""
        elif _is_units_row(row, grid.cells[index + 1 : SAMPLE_ROWS]):
            yield [index], f"it holds units ({quote_cell(' '.join(filter(None, row)))})"
        else:
            return


def _is_units_row(row: Row, below: pl.DataFrame) -> bool:
    if any(cell.lstrip("<>≤≥ ")[:1].isdigit() and not is_unit(cell) for cell in row):
        return False
    if any(is_value(cell) or is_bound_without_limit(cell) for cell in row):
        return False
    columns = [cells.drop_nulls().cast(pl.String).str.strip_chars().to_list() for cells in below]
    cells = [cell for cell, column in zip(row, columns, strict=True) if any(map(is_value, column))]
    if any(is_unit(cell) or is_unit(cell.partition(" ")[0]) for cell in cells):
        return True
    # A row of data would have its year, its date or its label.
    keys = list(filter(None, columns[0]))
    is_unlabelled = not row[0] and len(keys) == below.height
    has_keys = is_unlabelled or (bool(keys) and all(cell[:1].isdigit() for cell in keys))
    has_text = any(cell not in MISSING for cell in cells[any(map(is_value, columns[0])) :])
    return has_text and (has_keys or set(row) == {"-"} or row[0].lower() in ("unit", "units"))


def _find_footer_rows(grid: CellGrid) -> Exclusions:
    """Rows of statistics and lines of text, after the data."""
    row_count = len(grid.rows)
    last_rows = range(row_count - 1, max(row_count - 1 - _MAX_FOOTER_ROWS, 0), -1)
    footer = list(takewhile(lambda index: _classify_footer(grid, index), last_rows))[::-1]
    kinds = [_classify_footer(grid, index) for index in footer]
    has_summary = "summary" in kinds or kinds.count("statistic") > 1
    for offset, (index, kind) in enumerate(zip(footer, kinds, strict=True)):
        label = next(filter(None, _get_row(grid, index)))
        if kind == "text" or (kind == "label" and "summary" in kinds[:offset]):
            yield [index], "" if label.startswith("```") else f"{quote_cell(label)} is not data"
        elif has_summary and kind != "label":
            position = _get_row(grid, index).index(label)
            indices = (grid.cells.to_series(position).str.strip_chars() == label).arg_true()
            # A repeated "Total" may be a category, such as the total and the dissolved fraction.
            if len(indices) == 1 or label.lower().startswith("sub"):
                yield indices.to_list(), f"{quote_cell(label)} summarises the rows above it"


def _classify_footer(grid: CellGrid, index: int) -> str | None:
    row = _get_row(grid, index)
    filled = list(filter(None, row))
    lacks_key = len(row) > 1 and is_name(row[0]) and _get_row(grid, 0)[0][:1].isdigit()
    if filled == row[:1]:
        return "text" if is_comment(row) or lacks_key else "label" if len(row) > 1 else None
    if len(filled) < 2:
        return None
    if SUMMARY_LABEL.fullmatch(filled[0]) or (lacks_key and SUMMARY_WORD.search(row[0])):
        return "summary"
    return "statistic" if STATISTIC_LABEL.fullmatch(filled[0]) else None
