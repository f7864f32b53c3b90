"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from itertools import chain

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from minimaxsym.tabular import xlsx
from minimaxsym.tabular.grid import SAMPLE_ROWS, CellGrid, LayoutError
from minimaxsym.tabular.header import find_header
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.sections import find_part
from minimaxsym.tabular.spellings import UNSAVED_FORMULA, is_number

type Sheet = Sequence[Sequence[object]]

MAX_CELLS = 30_000_000


def parse_workbook(content: bytes, options: ReadOptions) -> CellGrid:
    """Parse `options.sheet`, or else the only sheet that holds numbers."""
    try:
        content = xlsx.repair_cells(content)
        sheet_name, sheet = _choose_sheet(_open_workbook(content), options.sheet)
    except (CalamineError, OverflowError, *xlsx.ARCHIVE_ERRORS) as error:
        raise LayoutError(
            f"cannot read it as a workbook: {error}. Save it again as .xlsx or CSV."
        ) from error

    def load_literals(index: int) -> pl.Series:
        quoted = xlsx.quote_long_numbers(content)
        rows = sheet if quoted is content else _load_sheet(_open_workbook(quoted), sheet_name)
        return _convert_column([row[index] for row in rows])[0]

    sample = [
        [] if number in options.skip_rows else [(_format_cell(cell) or "").strip() for cell in row]
        for number, row in enumerate(sheet[: SAMPLE_ROWS + (options.header_row or 0)], 1)
    ]
    header, start = find_header(sample, options)
    columns = list(map(_convert_column, zip(*sheet[start:], strict=True)))
    cells = pl.DataFrame({str(i): text for i, (text, _) in enumerate(columns)})
    mask = pl.DataFrame({str(i): is_stored for i, (_, is_stored) in enumerate(columns)})
    rows = pl.int_range(start + 1, len(sheet) + 1, eager=True)
    preamble = "\n".join(" ".join(row) for row in sample[:start])
    return CellGrid(
        header, cells, rows, is_stored_number=mask, load_literals=load_literals, preamble=preamble
    )


def _open_workbook(content: bytes) -> CalamineWorkbook:
    return CalamineWorkbook.from_filelike(io.BytesIO(content))


def _choose_sheet(workbook: CalamineWorkbook, requested: str | None) -> tuple[str, Sheet]:
    names = workbook.sheet_names
    if requested is not None:
        name = names[find_part(names, requested, "sheet")]
        return name, _load_sheet(workbook, name)
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = {name: sheet for name in visible if (sheet := _load_sheet(workbook, name))}
    numeric = {name: sheet for name, sheet in sheets.items() if _has_numbers(sheet)}
    if len(numeric) > 1:
        raise LayoutError(
            f"several sheets hold numbers. Choose one with --sheet: {', '.join(numeric)}."
        )
    return next(iter((numeric or sheets).items()), ("", []))


def _load_sheet(workbook: CalamineWorkbook, name: str) -> Sheet:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    row_count, column_count = (last + 1 for last in sheet.end or (0, 0))
    if row_count * column_count > MAX_CELLS:
        raise LayoutError(
            f"sheet {name!r} reaches row {row_count:,} and column {column_count:,}, which is over "
            f"{MAX_CELLS:,} cells. Clear any stray cell, or save the sheet as CSV."
        )
    # Without preserve_errors, #DIV/0! would be read as an empty cell.
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _has_numbers(sheet: Sheet) -> bool:
    cells = (_format_cell(cell) or "" for cell in chain.from_iterable(sheet[:SAMPLE_ROWS]))
    return any(is_number(cell.strip()) or cell == UNSAVED_FORMULA for cell in cells)


def _convert_column(cells: Sequence[object]) -> tuple[pl.Series, pl.Series]:
    """Return the cells as text, and the mask of those that are stored as numbers."""
    types = set(map(type, cells))  # a column of one type is converted by Polars, which is faster
    if types == {str}:
        text = pl.Series(cells, dtype=pl.String)
        return text.set(text == "", None), text.is_null()
    if types == {float}:
        text = pl.Series(cells, dtype=pl.Float64).cast(pl.String).str.strip_suffix(".0")
        return text, text.is_not_null()
    text = pl.Series(list(map(_format_cell, cells)), dtype=pl.String)
    return text, pl.Series([isinstance(cell, float) for cell in cells])


def _format_cell(cell: object) -> str | None:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell) or None
