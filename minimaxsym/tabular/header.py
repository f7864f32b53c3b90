"""Detection of the row of column names, below any title."""

import re
from collections import Counter

from minimaxsym.tabular.grid import LayoutError
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.spellings import (
    FIELD_FORMAT,
    MISSING,
    Row,
    is_comment,
    is_name,
    is_unit,
    is_value,
    normalize_name,
    quote_cell,
)

_YEAR = re.compile(r"(19|20)\d\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_HEADER_ROWS = 4


def find_header(rows: list[Row], options: ReadOptions) -> tuple[Row | None, int]:
    """Return the column names, if any, and the number of rows above the data."""
    if (number := options.header_row) is not None:
        if number > len(rows) or (number and not any(rows[number - 1])):
            raise LayoutError(f"row {number} is empty, so it cannot be --header-row.")
        return rows[number - 1] if number else None, number
    first = next((i for i, row in enumerate(rows) if any(row)), 0)
    for formats in rows[first + 1 : first + 2]:
        if len(formats) > 1 and all(map(FIELD_FORMAT.fullmatch, formats)):
            return rows[first], first + 1
    classifier = _RowClassifier(rows, options)
    candidates = [i for i, row in enumerate(rows) if classifier.is_header(row)]
    start = classifier.find_first_data_row(rows, candidates)
    above = [i for i in candidates if i < start]
    requested = classifier.requested_name
    matching = [i for i in candidates if requested and requested in map(normalize_name, rows[i])]
    if not matching and _ends_metadata(rows, start):
        return (rows[start - 1] if all(map(is_name, rows[start - 1])) else None), start
    above = [i for i in above if not _is_sentence(rows[i], classifier.width)] or above
    if matching or above:
        index = _choose_header(rows, [i for i in matching if i < start] or matching[:1] or above)
        return rows[index], index + 1
    # Metadata such as "Station,12" look like data, until an empty row and a header follow.
    for i in candidates[:1]:
        if not any(rows[i - 1]) and all(classifier.has_name(row) for row in rows[:i] if any(row)):
            return rows[i], i + 1
    return _find_headerless_start(rows, start, classifier)


def resolve_comments(rows: list[Row], comment_count: int) -> list[Row]:
    """Empty the first `comment_count` rows, except a header among them if data follow directly."""
    first = next(filter(any, rows[comment_count:]), [])
    resolved: list[Row] = [[] for _ in range(comment_count)] + rows[comment_count:]
    if not any(map(is_value, first)):
        return resolved
    for index in [i for i in range(comment_count) if any(rows[i])][: -_MAX_HEADER_ROWS - 1 : -1]:
        names = rows[index]
        names = names[0].split() if len(names) == 1 < len(first) else names
        names = [name.removesuffix(",") for name in names]
        is_names = all(is_name(name) or name == "#" for name in filter(None, names))
        is_units = sum(map(is_unit, names)) * 2 > len(names) and index and any(rows[index - 1])
        if len(names) == len(first) and is_names and not _is_title(names):
            resolved[:comment_count] = [names if i == index else [] for i in range(comment_count)]
            if not is_units:
                break
    return resolved


class _RowClassifier:
    """Tells headers from data, by the table's width and its numeric columns."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        self.requested_name = normalize_name(options.column or "")
        self.missing = {*MISSING, *options.missing}
        numeric_rows = [row for row in rows if any(map(is_value, row))]
        sample = numeric_rows[-max(3, len(numeric_rows) // 2) :] or list(filter(any, rows))
        widths = Counter(map(_measure_width, sample))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        votes: Counter[int] = Counter()
        for row in sample:
            for i, cell in enumerate(row[: self.width]):
                if cell not in self.missing:
                    votes[i] += 2 if is_value(cell) else -1
        self.numeric_columns = sorted(i for i in votes if votes[i] > 0)
        self.first_column = min(votes, default=0)

    def select_numeric_cells(self, row: Row) -> Row:
        return [row[i] if i < len(row) else "" for i in self.numeric_columns]

    def has_name(self, cells: Row) -> bool:
        requested = self.requested_name
        return any(
            (cell not in self.missing and is_name(cell))
            or (requested and normalize_name(cell) == requested and not is_value(cell))
            for cell in cells
        )

    def is_header(self, row: Row) -> bool:
        if is_comment(row):
            return False
        if not self.numeric_columns:
            return any(row) and _measure_width(row) >= self.width
        cells = self.select_numeric_cells(row)
        # pandas and R leave the index column unnamed.
        may_have_index = self.numeric_columns[0] == self.first_column and len(cells) > 1
        required = cells[1:] if may_have_index else cells
        return (
            _measure_width(row) >= min(self.width, self.first_column + 2)
            and self.has_name(cells)
            and not any(is_value(cell) and cell != "inf" for cell in cells)  # inflation
            and 3 * sum(map(bool, required)) > 2 * len(required)
        )

    def is_data(self, row: Row) -> bool:
        cells = self.select_numeric_cells(row)
        return any(cells) and not self.has_name(cells)

    def find_first_data_row(self, rows: list[Row], candidates: list[int]) -> int:
        """Skip short rows above a header, such as "Station,12"."""
        is_full = [_measure_width(row) >= self.width for row in rows]
        first_header = next((i for i in candidates if is_full[i]), len(rows))
        data_rows = (i for i, row in enumerate(rows) if self.is_data(row))
        return next((i for i in data_rows if i > first_header or is_full[i]), len(rows))


def _measure_width(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _ends_metadata(rows: list[Row], start: int) -> bool:
    """Whether a dated series starts below a block of keys and values, as in NRFA's CSV files."""
    if not _MAX_HEADER_ROWS < start < len(rows) or not _DATE.match(rows[start][0]):
        return False
    above = rows[start - _MAX_HEADER_ROWS - 1 : start]
    return all(len(row) > 1 and is_name(row[0]) for row in above)


def _choose_header(rows: list[Row], candidates: list[int]) -> int:
    """Take the first of the last run of candidates, except titles. Later ones fail to parse."""
    if not any(is_value(cell) for row in rows for cell in row):
        return next((i for i in candidates if not _is_title(rows[i])), candidates[0])
    run = [candidates[-1]]
    while run[0] - 1 in candidates:
        run.insert(0, run[0] - 1)
    max_filled = max(sum(map(bool, rows[i][1:])) for i in run)
    run = [i for i in run if sum(map(bool, rows[i][1:])) == max_filled]
    return next((i for i in run if not _is_title(rows[i])), run[-1])


def _is_sentence(row: Row, width: int) -> bool:
    """Whether the row is prose that was split at its spaces."""
    is_words = all(cell and " " not in cell for cell in row)
    return is_words and len(row) > 3 and len(row) != width and row[-1].endswith(".")


def _is_title(row: Row) -> bool:
    first = next(filter(None, row))
    return first.endswith(":") or len(re.split(r"[(\[]", first)[0].split()) > 2


def _find_headerless_start(
    rows: list[Row], start: int, classifier: _RowClassifier
) -> tuple[Row | None, int]:
    """Take the rows as data, unless the first could still be a header."""
    start = next((i for i, row in enumerate(rows) if classifier.is_data(row)), start)
    if start == len(rows):
        return None, 0
    first = rows[start]
    if len(first) > 1 and first == ["", *map(str, range(len(first) - 1))]:
        return first, start + 1  # pandas numbers the columns that have no name.
    ambiguous = [
        i
        for i, row in enumerate(rows[:start])
        if any(row) and not is_comment(row) and (i == start - 1 or any(map(is_value, row)))
    ]
    serial = [_is_serial(classifier.select_numeric_cells(row)) for row in rows[start : start + 2]]
    if serial == [True, False] and classifier.has_name(first):
        ambiguous.append(start)
    if ambiguous:
        number = ambiguous[-1] + 1
        raise LayoutError(
            f"cannot tell whether {quote_cell(', '.join(rows[number - 1]))} names the columns "
            f"below it. If it does, give --header-row {number}; if it is data, --header-row 0; "
            f"if neither, --skip-row {number}.",
            number,
        )
    return None, start


def _is_serial(cells: Row) -> bool:
    """Whether the cells are years, or 1, 2, 3 and so on, which often name columns."""
    is_sequence = len(cells) > 1 and cells == [str(i + 1) for i in range(len(cells))]
    return is_sequence or all(map(_YEAR.fullmatch, cells))
