"""Normalization of numbers under the file's decimal mark and thousands separator."""

from collections.abc import Callable

import polars as pl

from minimaxsym.tabular.grid import SAMPLE_ROWS, CellGrid
from minimaxsym.tabular.options import NEUTRAL_THOUSANDS, OPPOSITE_MARK
from minimaxsym.tabular.spellings import INFINITY, NUMBER_BY_DECIMAL_MARK

_AMBIGUOUS = r"^[-+−]?[1-9][0-9]{0,2}[%s][0-9]{3}$"


def infer_file_decimal(grid: CellGrid) -> str | None:
    """Return the decimal mark that the first rows show, or else that the delimiter suggests."""
    if grid.delimiter == "," or grid.is_stored_number is not None:
        return "."
    floats = pl.col(pl.Float64).cast(pl.String).str.replace(".", grid.float_decimal, literal=True)
    columns = grid.cells.head(SAMPLE_ROWS).with_columns(floats).get_columns()
    cells = pl.concat(columns, rechunk=True).str.strip_chars()
    marks = list(_find_decimal_evidence(cells.str.strip_chars("<>≤≥+ ")))
    if len(marks) == 1:
        return marks[0]
    return None if marks or grid.delimiter == ";" else "."


def infer_column_decimal(
    cells: pl.Series, file_decimal: str | None, reject_cells: Callable[[pl.Series, str], None]
) -> str:
    """Return the column's decimal mark. `reject_cells(mask, problem)` reports any ambiguity."""
    evidence = _find_decimal_evidence(cells)
    marks = sorted(evidence, key=lambda mark: -evidence[mark].sum())
    if len(marks) > 1:
        reject_cells(
            evidence[marks[1]],
            f"does not have the decimal mark {marks[0]!r} of other cells. Use one mark throughout.",
        )
    decimal = marks[0] if marks else file_decimal
    for mark in ",.":
        # In 1,234 the comma separates thousands only if a cell such as 1,234.5 shows that it does.
        is_thousands = marks and (evidence[marks[0]] & cells.str.contains(f"[{mark}]")).any()
        if mark != decimal and not is_thousands:
            reject_cells(
                cells.str.contains(_AMBIGUOUS % mark),
                f"may have decimals or thousands. Give --decimal {mark} or --thousands {mark}",
            )
    return decimal or "."


def normalize_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Return each number as a Python literal, and null for any other cell."""
    is_valid = cells.str.contains(f"{NUMBER_BY_DECIMAL_MARK[decimal]}|{INFINITY}")
    thousands = OPPOSITE_MARK[decimal] + NEUTRAL_THOUSANDS
    replacements = {**dict.fromkeys(thousands, ""), decimal: ".", "−": "-"}
    return cells.str.replace_many(replacements).set(~is_valid.fill_null(False), None)


def normalize_decimal_mark(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The fast path of `normalize_numbers`, without validation. None if the mark is in doubt."""
    if cells.head(SAMPLE_ROWS).str.contains("^ | $").any():
        cells = cells.str.strip_chars()
    if decimal == "," and not cells.str.contains(".", literal=True).any():
        return cells.str.replace(",", ".", literal=True)
    return cells if decimal == "." else None


def _find_decimal_evidence(cells: pl.Series) -> dict[str, pl.Series]:
    """For each decimal mark, mask the cells that are numbers under it alone, if there are any."""
    point, comma = (cells.str.contains(NUMBER_BY_DECIMAL_MARK[mark]) for mark in ".,")
    masks = {".": point & ~comma, ",": comma & ~point}
    return {mark: mask for mark, mask in masks.items() if mask.any()}
