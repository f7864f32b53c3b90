"""Detection of the delimiter. Commas and spaces are ambiguous: they also occur inside numbers."""

import re
from collections import Counter
from itertools import pairwise

from minimaxsym.data.dates import is_date
from minimaxsym.tabular.grid import LayoutError
from minimaxsym.tabular.header import resolve_comments
from minimaxsym.tabular.options import NO_DELIMITER, WIDE_GAP, ReadOptions
from minimaxsym.tabular.spellings import (
    MISSING,
    Row,
    is_comment,
    is_name,
    is_value,
    normalize_name,
    quote_cell,
)
from minimaxsym.tabular.tokenizer import split_lines


def find_delimiter(lines: list[str], comment_count: int, options: ReadOptions) -> str:
    """Return the delimiter that leaves the most digits in numbers, or `NO_DELIMITER`."""
    if options.delimiter not in (None, "\t", " "):
        return options.delimiter
    tab, semicolon, bar, comma, space, gap = (
        _DelimiterTrial(mark, lines, comment_count, options) for mark in [*"\t;|, ", WIDE_GAP]
    )
    if options.delimiter:
        return _choose_alignment(tab if options.delimiter == "\t" else space, space, gap)
    best = max(tab, semicolon, bar, comma, key=lambda trial: (trial.digit_count, trial.split_count))
    if best is not comma and (best.digit_count or best.split_count * 2 > sum(map(any, best.rows))):
        return _choose_alignment(best, space, gap) if best is tab else best.mark
    best = space if space.digit_count > comma.digit_count and not comma.has_header() else comma
    if best is space and not space.has_header() and comma.has_labels():
        raise LayoutError(
            f"cells in {quote_cell(comma.lines[comma.data_indices[-1]])} may end at commas or "
            "at spaces. Give --delimiter comma or --delimiter space."
        )
    if not best.is_delimiter():
        return NO_DELIMITER
    return _choose_alignment(space, space, gap) if best is space else best.mark


def find_row_name_delimiter(lines: list[str], header_row: int, options: ReadOptions) -> str | None:
    """Return the delimiter if each row starts with its name, above which the header has none.

    R's `write.table` writes that, and R and pandas print it.
    """
    if len(lines) < 2 or options.header_row not in (None, header_row):
        return None
    is_quoted = all(line.startswith('"') for line in lines[:2])
    for mark in [options.delimiter] if options.delimiter else "\t;, ":
        names, first = [*split_lines(lines[:2], mark), []][:2]
        if len(first) != len(names) + 1 or not names or not first[-1]:
            continue
        rows = list(filter(any, split_lines(lines[1:], mark)))
        keys = {row[0] for row in rows}
        if len(keys) < len(rows) or any(len(row) != len(first) for row in rows):
            continue
        if is_quoted and (mark.isspace() or all(map(str.isdigit, keys))):
            return mark
        has_keys = _find_sequence_start(rows) in (0, 1) or all(map(is_name, keys))
        is_header = len(names) > 1 and all(map(is_name, names)) and not names[0].endswith(":")
        if mark.isspace() and has_keys and is_header and is_value(first[-1]):
            return mark
    return None


def _choose_alignment(best: _DelimiterTrial, space: _DelimiterTrial, gap: _DelimiterTrial) -> str:
    """Choose among single tabs, any run of whitespace, and runs that are wider than one space."""
    if best is space:
        is_gap_better = gap.count_irregular_rows() < space.count_irregular_rows()
        has_columns = gap.split_count * 2 > len(gap.data_indices) and not gap.measure_merged_share()
        return WIDE_GAP if is_gap_better and has_columns else " "
    if best.measure_merged_share() > 0.5 and not (
        space.count_irregular_rows() and best.has_header()
    ):
        return _choose_alignment(space, space, gap)
    # Between single tabs, a row that ends early is irregular too, so only a header shows runs.
    has_runs = best.header_index is not None and "" in best.rows[best.header_index][1:-1]
    tolerance = best.count_irregular_rows() if has_runs else 0
    if best.has_stray_cells() and gap.count_irregular_rows() <= tolerance:
        return _choose_alignment(space, space, gap) if gap.measure_merged_share() else WIDE_GAP
    return best.mark


class _DelimiterTrial:
    """The first lines of a file, split at `mark`."""

    def __init__(
        self, mark: str, lines: list[str], comment_count: int, options: ReadOptions
    ) -> None:
        self.mark = mark
        self.options = options
        rows = resolve_comments(list(split_lines(lines, mark)), comment_count)
        self.rows = [[] if is_comment(row) else row for row in rows]
        self.lines = [line.strip() for line in lines]
        split_rows = [row for row in self.rows if len(row) > 1]
        self.split_count = len(split_rows)
        self.digit_count = sum(len(cell) for row in split_rows for cell in row if _is_datum(cell))
        self.data_indices, self.header_index = self._find_data()

    def _find_data(self) -> tuple[list[int], int | None]:
        """Return the indices of the rows with numbers, and of the text row above them."""
        filled = [i for i, row in enumerate(self.rows) if any(row)]
        data = [i for i in filled if not self._is_text(self.rows[i])]
        if self.options.header_row is not None:
            above = [i for i in filled if i + 1 == self.options.header_row]
        else:
            # Search up from the middle row, because a title may hold numbers too.
            above = [i for i in filled if data and i < data[len(data) // 2] and i not in data]
        return ([i for i in data if i > above[-1]], above[-1]) if above else (data, None)

    def _is_text(self, row: Row) -> bool:
        cells = [cell for cell in row if cell not in MISSING and cell not in self.options.missing]
        return not any(map(is_value, cells)) and any(map(is_name, cells))

    def has_header(self) -> bool:
        """Whether the header has several names, one for each column."""
        if self.header_index is None or not self.data_indices:
            return False
        return 1 < len(self.rows[self.header_index]) == len(self.rows[self.data_indices[0]])

    def count_irregular_rows(self) -> int:
        """Count the data rows that differ in width from the header, or else from most rows."""
        widths = Counter(len(self.rows[i]) for i in self.data_indices)
        if self.header_index is not None and len(self.rows[self.header_index]) > 1:
            return widths.total() - widths[len(self.rows[self.header_index])]
        return widths.total() - max(widths.values(), default=0)

    def measure_merged_share(self) -> float:
        """Return the share of the later rows in which a cell holds several spaced numbers."""
        rows = [row for row in self.rows if any(row)]
        rows = rows[len(rows) // 2 :]
        return sum(any(map(_has_several_numbers, row)) for row in rows) / max(len(rows), 1)

    def has_stray_cells(self) -> bool:
        """Whether rows differ in width, and have values outside the header's named columns."""
        if not self.count_irregular_rows():
            return False
        if self.header_index is None:
            return True
        names = self.rows[self.header_index]
        rows = (self.rows[i] for i in self.data_indices)
        return any(c and i and not any(names[i : i + 1]) for r in rows for i, c in enumerate(r))

    def has_labels(self) -> bool:
        """Whether each data row has both text and numbers."""
        rows = [self.rows[i] for i in self.data_indices]
        return bool(rows) and all(any(map(is_name, r)) and any(map(is_value, r)) for r in rows)

    def is_delimiter(self) -> bool:
        """Whether this comma or space occurs between cells, and not inside them."""
        split = [i for i in self.data_indices if len(self.rows[i]) > 1]
        if not self.data_indices:
            return self.split_count * 2 > sum(map(any, self.rows))
        if not split or len(self.rows) != len(self.lines):  # The latter means multiline cells.
            return bool(split)
        if non_numbers := [self.rows[i] for i in split if not is_value(self.lines[i])]:
            return self._resolve_mixed_rows(non_numbers, len(split))
        if self.mark in (self.options.decimal, self.options.thousands) and not self.has_header():
            return False
        return self._resolve_numeric_rows(split[0])

    def _resolve_mixed_rows(self, non_numbers: list[Row], split_count: int) -> bool:
        """Decide whether rows that are not one number are several columns, or stray text."""
        mostly_numbers = len(non_numbers) * 2 <= split_count
        if self.header_index is None:
            has_text = (any(not is_value(c) and c not in MISSING for c in r) for r in non_numbers)
            if mostly_numbers and all(has_text):
                return False
        elif len(self.rows[self.header_index]) == 1 and (mostly_numbers or self.mark == " "):
            return False
        return self.has_header() or split_count * 2 > len(self.data_indices)

    def _resolve_numeric_rows(self, example_index: int) -> bool:
        """Decide whether rows such as "12,5" are two numbers or one."""
        rows = [self.rows[i] for i in self.data_indices if self.rows[i][0] not in MISSING]
        widths = set(map(len, rows))
        is_comma = self.mark == ","
        if self.header_index is None:
            if len(widths) > 1 or _has_decimal_pairs(rows):
                return False
        else:
            names, line = self.rows[self.header_index], self.lines[self.header_index]
            requested = normalize_name(self.options.column or "")
            if requested == normalize_name(line):
                return False
            if len(names) == 1 and _find_sequence_start(rows) < 1000:
                return False
            # "Flow, mm" and "Peak flow" may each be one name, but nobody requests the column "mm".
            is_unspaced = widths == {len(names)} and ", " not in line
            is_requested = requested and requested in map(normalize_name, names[1:])
            if is_comma and (is_unspaced or is_requested):
                return True
        raise LayoutError(
            f"{quote_cell(self.lines[example_index])} may be one number or several. Give "
            f"--delimiter {'comma' if is_comma else 'space'} for several columns, or "
            f"--delimiter none for one{' (and --decimal , or --thousands ,)' * is_comma}.",
            example_index + 1,
        )


def _is_datum(cell: str) -> bool:
    """Whether `cell` is a number, or a date that splitting at spaces would take for numbers."""
    return is_value(cell) or (" " in cell and len(cell) > 7 and is_date(cell))


def _has_several_numbers(cell: str) -> bool:
    words = cell.split()
    return sum(map(is_value, words)) > 1 and not is_value(cell) and not any(map(is_name, words))


def _has_decimal_pairs(rows: list[Row]) -> bool:
    """Whether the pairs have one or two decimals, and are not values indexed by row or year."""
    if not all(len(row) == 2 and re.fullmatch(r"\d\d?", row[1]) for row in rows):
        return False
    start = _find_sequence_start(rows)
    return start < 0 or (start < 1000 and all(len(row[1]) == 1 for row in rows))


def _find_sequence_start(rows: list[Row]) -> int:
    """Return the first value of the first column if it increases by one per row, or else -1."""
    values = [int(row[0]) for row in rows if re.fullmatch(r"\d{1,18}", row[0])]
    return values[0] if len(values) > 2 and all(b == a + 1 for a, b in pairwise(values)) else -1
