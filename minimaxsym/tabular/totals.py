"""Detection of a row that is the total of other rows, where no label is enough to drop it."""

import math

import polars as pl

from minimaxsym.data.dates import is_date
from minimaxsym.tabular.column import ColumnParser
from minimaxsym.tabular.grid import SAMPLE_ROWS
from minimaxsym.tabular.spellings import SUMMARY_LABEL, SUMMARY_WORD, is_number

_MIN_UNLABELLED_TOTAL = 20  # smaller whole numbers often add up by chance
_ROUNDING_TOLERANCE = 2e-3  # relative; a sheet adds the digits that it does not show
_MAX_UNLABELLED_ROWS = 4


def reject_total_row(column: ColumnParser, values: pl.Series, cells: pl.DataFrame) -> None:
    """Raise an error if one of `values` may be a total. `cells` has the labels of the rows."""
    rows = column.rows
    if len(values) < 3 or rows[-1] == rows[0]:
        return
    marked = _find_marked_rows(cells)
    for index in dict.fromkeys([*marked, len(values) - 1]):
        if not (total := values[index]) or rows[index] in column.options.keep_rows:
            continue
        if index in marked:
            start = max((i + 1 for i in marked if i < index), default=0)
            statistic = _match_statistic(total, values[start:index] if index else values[1:])
        else:
            statistic = "sum" if _is_unmarked_total(column, values, cells.to_series()) else None
        if statistic:
            skipped = [
                row for row in rows[marked or [index]] if row not in column.options.keep_rows
            ]
            column.reject_cells(
                rows == rows[index],
                f"is the {statistic} of the values {'above' if index else 'below'} it. If the row "
                f"is not data, give --skip-row {','.join(map(str, skipped))}. If it is, give "
                f"--keep-row {rows[index]}.",
            )


def _find_marked_rows(cells: pl.DataFrame) -> list[int]:
    """Return the indices of the rows that a label such as "Total", or a missing label, marks."""
    labels = [(cell or "").strip() for cell in cells[-SAMPLE_ROWS:, 0].cast(pl.String)]
    offset = cells.height - len(labels)
    marked = {offset + i for i, label in enumerate(labels) if SUMMARY_LABEL.fullmatch(label)}
    if SUMMARY_LABEL.fullmatch(str(cells[0, 0]).strip()):
        marked.add(0)
    # If a label is also empty further up, it is written once for a group of rows.
    labelled_count = sum(map(bool, labels))
    if all(labels[:labelled_count]) and labelled_count >= max(
        2, len(labels) - _MAX_UNLABELLED_ROWS
    ):
        marked.update(range(offset + labelled_count, cells.height))
    for last, previous in zip(cells.row(-1), cells.row(-2), strict=True):
        if last != previous and SUMMARY_WORD.search(str(last)):
            marked.add(cells.height - 1)
    return sorted(marked)


def _match_statistic(value: float, others: pl.Series) -> str | None:
    if others.count() < 2:
        return None
    if _is_sum(value * others.count(), others, _ROUNDING_TOLERANCE):
        return "mean"
    return "sum" if _is_sum(value, others, _ROUNDING_TOLERANCE) else None


def _is_unmarked_total(column: ColumnParser, values: pl.Series, labels: pl.Series) -> bool:
    """Whether the last value is the sum of the others, and chance is an unlikely reason."""
    total, above = values[-1], values.head(-1)
    is_unlikely = above.count() > 2 and (abs(total) >= _MIN_UNLABELLED_TOTAL or total % 1)
    if not is_unlikely or not _is_sum(total, above) or (above != 0).sum() < 2:
        return False
    label = str(labels[-1]).strip()
    if is_number(label) and labels.name != column.source.name:
        numbers = labels.cast(pl.Float64, strict=False)
        return _is_sum(numbers[-1], numbers.head(-1))
    return not is_date(label)


def _is_sum(total: float | None, values: pl.Series, tolerance: float = 1e-12) -> bool:
    exact = float(values.cast(pl.Float64).sum())
    return total is not None and math.isclose(total, exact, rel_tol=tolerance)
