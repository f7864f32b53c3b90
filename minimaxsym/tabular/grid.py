"""The grid of text cells that every file format is read into, and the names of its columns."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from minimaxsym.tabular.spellings import Row

SAMPLE_ROWS = 200
"""The layout of a file is inferred from this many rows. Every row is then checked against it."""

SAMPLE_BYTES = 2**16


class LayoutError(Exception):
    """A file that is not a table. `parse_table` adds the file's name and raises `MinimaxError`."""

    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


@dataclass(frozen=True)
class TextLayout:
    delimiter: str
    rows_above_data: int
    width: int
    trailing_cells: int
    """The number of empty cells that may follow the last column."""
    float_column: int | None = None
    """A column that Polars should parse as it splits the rows, which saves time in a large file."""
    decimal: str = "."
    """That column's decimal mark."""


@dataclass(frozen=True)
class CellGrid:
    """The rows below a file's header, as text or as numbers."""

    header: Row | None
    cells: pl.DataFrame
    rows: pl.Series
    """Each row's number in the file, from 1."""
    delimiter: str | None = None
    is_stored_number: pl.DataFrame | None = None
    """In a workbook, the mask of the cells that hold a number and not text."""
    load_literals: Callable[[int], pl.Series] | None = None
    """Reads a column of stored or parsed numbers from row 1 on, with every digit of the file."""
    is_text: bool = True
    """False for Parquet, where every row is data."""
    float_decimal: str = "."
    """The decimal mark that a column had in the text, if it is already parsed as floats."""
    preamble: str = ""
    """The text above the header, which may explain marks and codes."""
    comment_rows: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out."""


def name_columns(grid: CellGrid) -> dict[str, int]:
    """Map each column's name to its index. Unnamed and repeated columns get their number."""
    header = [" ".join(unicodedata.normalize("NFC", name).split()) for name in grid.header or []]
    header += [""] * (grid.cells.width - len(header))
    counts = Counter(header)
    indices = {}
    for index, (name, cells) in enumerate(zip(header, grid.cells, strict=False)):
        if not name and len(header) > 1 and _is_ignorable(cells, index, header):
            continue
        if not name or counts[name] > 1:
            name = f"{name or 'column'}_{index + 1}"
            while name in counts:
                name += "_"
        indices[name] = index
    return indices


def _is_ignorable(cells: pl.Series, index: int, header: Row) -> bool:
    """Whether an unnamed column is empty, or the row index that pandas and R write first."""
    if index == 0 and any(header):
        numbers = cells.cast(pl.Int64, strict=False)
        if numbers.null_count() == 0 and numbers.is_unique().all():
            return True
    return not (cells.cast(pl.String).str.strip_chars() != "").any()
