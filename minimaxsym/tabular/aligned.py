"""Columns that are aligned by runs of spaces or tabs, between which an empty cell is invisible."""

import re
from collections import Counter
from collections.abc import Collection

import polars as pl

from minimaxsym.tabular.grid import SAMPLE_ROWS, LayoutError, TextLayout
from minimaxsym.tabular.options import WIDE_GAP
from minimaxsym.tabular.spellings import (
    MISSING,
    RULE,
    STATUSES,
    Row,
    Status,
    is_bound_without_limit,
    is_name,
    is_value,
    normalize_label,
    quote_cell,
)

CELL_PATTERNS = {
    " ": r'"(?:[^"]|"")*"|[^ \t\r\n]+',
    WIDE_GAP: r'"(?:[^"]|"")*"|[^ \t\r\n]+(?: [^ \t\r\n]+)*',
}
"""By delimiter. Under `WIDE_GAP`, a cell may hold single spaces."""


def split_aligned_line(line: str, delimiter: str) -> Row:
    return [_unquote_cell(cell) for cell in re.findall(CELL_PATTERNS[delimiter], line)]


def split_aligned_cells(
    lines: pl.Series, header: str, layout: TextLayout, skip_rows: Collection[int]
) -> tuple[pl.DataFrame, list[str]]:
    """Return the cells of the lines below `header`, and notes on remarks that were left out."""
    delimiter, width, first_row = layout.delimiter, layout.width, layout.rows_above_data + 1
    lines, notes = _remove_footer(lines, first_row)
    tokens = lines.str.extract_all(CELL_PATTERNS[delimiter])
    columns = [tokens.list.get(i, null_on_oob=True) for i in range(width)]
    if lines.str.contains('"', literal=True).any():
        columns = [
            c.str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
            for c in columns
        ]
    lengths = tokens.list.len()
    indices = (~lengths.is_in([0, width])).arg_true().to_list()
    indices = [index for index in indices if first_row + index not in skip_rows]
    if indices:
        full_lines = lines.filter(lengths == width)
        sample = full_lines.gather_every(len(full_lines) // SAMPLE_ROWS + 1).to_list()
        aligner = _RowAligner(sample, header, delimiter, width)
        rows = [aligner.align_row(lines[index], first_row + index) for index in indices]
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column.scatter(indices, pl.Series(cells, dtype=pl.String))
        notes += [
            f"The remark {quote_cell(remark)} after the last column is ignored in {count} "
            f"row{'s' * (count > 1)}."
            for remark, count in aligner.remarks.most_common(3)
        ]
    return pl.DataFrame({str(i): column for i, column in enumerate(columns)}), notes


def _remove_footer(lines: pl.Series, first_row: int) -> tuple[pl.Series, list[str]]:
    """Remove the text that an empty line separates from rows that start with numbers."""
    tail = [(line or "").strip() for line in lines.tail(SAMPLE_ROWS)]
    numeric = [i for i, line in enumerate(tail) if re.match(r"[-.<>]?\d", line)]
    if not numeric or sum(map(bool, tail[: numeric[-1] + 1])) >= 2 * len(numeric):
        return lines, []
    end = next((i for i in range(numeric[-1], len(tail)) if not tail[i]), len(tail))
    text = next(filter(None, tail[end:]), "")
    if len(text.split()) < 2 or not is_name(text.split()[0]):
        return lines, []
    end += len(lines) - len(tail)
    note = f"The text below row {first_row + end} is left out: {quote_cell(text)}."
    return lines.head(end), [note]


class _RowAligner:
    """Fits a row with too few or too many cells to the columns of the full rows."""

    def __init__(self, lines: list[str], header: str, delimiter: str, width: int) -> None:
        """If none of the full `lines` has a value, the names in `header` locate the columns."""
        self.delimiter, self.width = delimiter, width
        self.remarks: Counter[str] = Counter()
        rows = [self._match_cells(line) for line in lines]
        rows = [row for row in rows if any(is_value(c[0]) or c[0] in MISSING for c in row)]
        columns = list(zip(*rows or [self._match_cells(header)], strict=True))
        self.is_numeric = [True] * width
        if rows:
            self.is_numeric = [_is_numeric([cell[0] for cell in column]) for column in columns]
        self.spans = [
            (min(cell.start() for cell in column), max(cell.end() for cell in column))
            for column in columns
        ]

    def _match_cells(self, line: str) -> list[re.Match[str]]:
        return list(re.finditer(CELL_PATTERNS[self.delimiter], line.expandtabs()))

    def align_row(self, line: str, number: int) -> list[str | None]:
        row = split_aligned_line(line, self.delimiter)
        cells = self._trim_remark(row) if len(row) > self.width else self._fill_gaps(row, line)
        if len(row) == 1 and (RULE.fullmatch(row[0]) or row[0] == "#"):
            cells = [row[0].strip(":-=+")]  # a rule is an empty row; a comment is dropped later
        elif cells is None and all(map(is_name, row)):
            cells = [" ".join(row)]  # a line of prose or of units
        if cells is None:
            raise LayoutError(
                f"{quote_cell(' '.join(row))} has {len(row)} cells, but the table has "
                f"{self.width}. Write NA in each empty cell, put quotation marks around a cell "
                f"that holds spaces, and name every column. If the row is not data, give "
                f"--skip-row {number}.",
                number,
            )
        return [cell or None for cell in cells] + [None] * (self.width - len(cells))

    def _trim_remark(self, row: Row) -> Row | None:
        """A label with a space shifts the cells, so a number must not precede or start a remark."""
        *cells, last = row[: self.width]
        extra = row[self.width :]
        remark = " ".join(extra)
        if is_value(extra[0]) or extra[0] in MISSING or is_bound_without_limit(extra[0]):
            return None
        if not self.is_numeric[-1]:
            return None if is_value(last) else [*cells, f"{last} {remark}"]
        statuses = {STATUSES.get(normalize_label(word.strip("()[]"))) for word in extra}
        if statuses - {None, Status.OBSERVED} or not any(map(is_value, row[: self.width])):
            return None
        self.remarks[remark] += 1
        return [*cells, last]

    def _fill_gaps(self, row: Row, line: str) -> Row | None:
        """Assign each cell to the only column that it overlaps, or else omit trailing text."""
        overlaps = [
            [
                i
                for i, (start, end) in enumerate(self.spans[: self.width])
                if m.start() < end and start < m.end()
            ]
            for m in self._match_cells(line)
        ]
        indices = [columns[0] for columns in overlaps if len(columns) == 1]
        # With single spaces, the cells of a short row overlap the first columns by accident.
        is_padded = re.search(r"  |\t", line.rstrip()) is not None
        if is_padded and len(set(indices)) == len(row) == len(overlaps):
            cells = dict(zip(indices, row, strict=True))
            return [cells.get(i, "") for i in range(self.width)]
        is_prefix = is_padded and overlaps[-1:] == [[len(row) - 1]]
        return row if is_prefix or not any(self.is_numeric[len(row) :]) else None


def _is_numeric(cells: Row) -> bool:
    return any(map(is_value, cells)) or all(cell in MISSING for cell in cells)


def _unquote_cell(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell
