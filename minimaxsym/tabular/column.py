"""Parsing one column's cells as numbers, flags or labels."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import polars as pl

from minimaxsym.data.dates import DateError, has_dates, parse_dates
from minimaxsym.errors import MinimaxError
from minimaxsym.tabular import number_format
from minimaxsym.tabular.grid import SAMPLE_ROWS
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.spellings import (
    BOUND_WITHOUT_LIMIT,
    FLAGS,
    FOOTNOTED_NUMBER,
    INFINITY,
    INVISIBLE,
    MALFORMED_BOUND,
    MARKED_NUMBER,
    MARKED_NUMBERS,
    MISSING,
    NUMBER,
    QUANTITY,
    UNSAVED_FORMULA,
    Status,
    is_number,
    quote_cell,
)
lazy from minimaxsym.tabular.rounding import find_rounded_literal


@dataclass(frozen=True)
class ColumnParser:
    """Each result has one entry for every row, and null where the cell is missing."""

    name: str
    source: pl.Series
    """Text, or numbers that Polars has parsed."""
    rows: pl.Series
    is_stored_number: pl.Series | None
    file_name: str
    file_decimal: str | None
    options: ReadOptions
    is_verbatim: bool
    """Whether `options.text` names this column."""
    suggests_text: bool
    """Whether a column of categories is a possible reading."""
    notes: list[str]
    """The table's notes, to which parsing adds."""

    @cached_property
    def cells(self) -> pl.Series:
        return self.source.cast(pl.String)

    def has_numbers(self, row_count: int | None = None) -> bool:
        """Whether the first `row_count` rows hold numbers; all rows, if those are empty."""
        cells = self._strip_cells(row_count).drop_nulls()
        if row_count and cells.is_empty():
            return self.has_numbers()
        head = cells.head(SAMPLE_ROWS)
        if head.str.contains(NUMBER).all() and len(head):
            return True
        if has_dates(head.to_list()):
            return False
        quantities = head.str.contains(f"{QUANTITY}|{MARKED_NUMBER}|{FOOTNOTED_NUMBER}")
        is_numeric = cells.str.contains(NUMBER) | (cells == UNSAVED_FORMULA)
        return quantities.sum() * 2 > len(quantities) or is_numeric.any()

    def is_categorical(self) -> bool:
        """Whether the column holds categories. A single number rules that out."""
        if self.is_verbatim:
            return True
        is_numeric = self.has_numbers(SAMPLE_ROWS) or self.has_numbers()
        return not is_numeric and self._strip_cells().count() > 0

    def list_first_labels(self) -> list[str]:
        """Return the distinct cells of the first rows, the empty one included."""
        cells = self.source.head(SAMPLE_ROWS).cast(pl.String).to_list()
        return list(dict.fromkeys((cell or "").strip() for cell in cells))

    def parse_floats(self) -> pl.Series:
        """Return finite numbers, each the float nearest to its cell."""
        values, statuses = self.parse_bounds()
        self.reject_bounds(statuses)
        return values

    def parse_bounds(self, infinity: float | None = None) -> tuple[pl.Series, pl.Series | None]:
        """Return finite numbers, and the `Status` of each cell such as <0.5, if there are any.

        A cell that equals `infinity` counts as missing.
        """
        _, values, statuses = self._parse_numbers()
        if infinity is not None:
            values = values.set((values == infinity).fill_null(False), None)
        if not math.isfinite(values.sum()):
            self.reject_cells(values.is_infinite(), "is not finite. Correct it, or give --missing.")
        return values, statuses

    def reject_bounds(self, statuses: pl.Series | None, remark_name: str | None = None) -> None:
        """Raise an error for the first censored value, if there is one."""
        source = f", as the column {quote_cell(remark_name)} says" if remark_name else ""
        if statuses is not None:
            self.reject_cells(
                statuses.is_in([Status.LEFT.value, Status.RIGHT.value]),
                f"is censored{source}, and leaving it out would bias the result. Only predict, "
                "compare and the response of regress take censored values.",
            )

    def parse_dates(self) -> pl.Series | None:
        """Return the dates that need the file to be read: those in `date_order`, and 20210430."""
        is_named = re.search(r"date|_dt$", self.name, re.IGNORECASE) is not None
        if self.is_verbatim or not (is_named or self.options.date_order):
            return None
        cells = self._strip_cells()
        if is_named and cells.str.contains("^(1[89]|20)[0-9]{6}$").all():
            dates = cells.str.to_date("%Y%m%d", strict=False)
            return dates if dates.count() == cells.count() else None
        if not self.options.date_order:
            return None
        if not has_dates(texts := cells.drop_nulls().unique(maintain_order=True).to_list()):
            return None
        try:
            parsed = pl.Series(parse_dates(texts, self.options.date_order)[0])
        except DateError as error:
            self._reject_cell((cells == texts[error.index]).arg_true()[0], error.problem)
        return cells.replace_strict(texts, parsed, default=None)

    def parse_lossless(self, allow_rounding: bool) -> pl.Series:
        """Return Int64 if every cell is such an integer, or else floats that lose no digit."""
        literals, values, statuses = self._parse_numbers()
        self.reject_bounds(statuses)
        if self.source.dtype.is_float():
            return values
        literals = literals.cast(pl.String)
        integers = literals.cast(pl.Int64, strict=False)
        if integers.count() == values.count() and not literals.str.contains("^-0+$").any():
            return integers
        if not allow_rounding and (index := find_rounded_literal(literals, values)) is not None:
            self._reject_cell(
                index,
                f"would be rounded to {values[index]!r}: the column fits neither 64-bit integers "
                "nor floats. Change the units or the origin, or give --round.",
            )
        return values

    def parse_flags(self) -> pl.Series:
        """Return booleans, and null for a cell that is neither yes nor no."""
        words = self._strip_cells().str.to_lowercase()
        return words.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)

    def parse_labels(self) -> pl.Series:
        """Return text in one Unicode form and with single spaces."""
        labels = self._strip_cells()
        distinct = labels.drop_nulls().unique(maintain_order=True)
        normalized = distinct.str.normalize("NFC").str.replace_all(r"\s+", " ")
        if not normalized.equals(distinct):
            labels = labels.replace(distinct, normalized)
        if not self.is_verbatim:
            self._reject_near_duplicates(labels, normalized.unique(maintain_order=True))
        return labels

    def reject_cells(self, mask: pl.Series, problem: str) -> None:
        """Raise an error for the first cell in `mask`, if there is one."""
        if mask.any():
            self._reject_cell(mask.arg_true()[0], problem)

    def _reject_cell(self, index: int, problem: str) -> NoReturn:
        cell = (self.cells[index] or "").strip()
        raise MinimaxError(
            f"{self.file_name}, row {self.rows[index]}, column {quote_cell(self.name)}: "
            f"{quote_cell(cell) if cell else 'the empty cell'} {problem}"
        )

    def _strip_cells(self, row_count: int | None = None) -> pl.Series:
        """Return the cells without surrounding whitespace, and null for the missing ones."""
        cells = self.source.slice(0, row_count).cast(pl.String).str.strip_chars()
        markers = [*([""] if self.is_verbatim else MISSING), *self.options.missing]
        return cells.set(cells.is_in(markers), None)

    def _parse_numbers(self) -> tuple[pl.Series, pl.Series, pl.Series | None]:
        """Return the numbers as Python literals and as floats, and the status of marked cells."""
        statuses = None
        if (numbers := self._parse_plain_numbers()) is None:
            cells, statuses = self._remove_marks(self._strip_cells())
            numbers = self._parse_formatted_numbers(cells)
        literals, values = numbers
        # --missing -999 also covers -999.0.
        codes = pl.Series(self.options.missing, dtype=pl.String).cast(pl.Float64, strict=False)
        if codes.count():
            is_code = values.is_in(codes.drop_nulls().to_list())
            return literals.set(is_code, None), values.set(is_code, None), statuses
        return literals, values, statuses

    def _remove_marks(self, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        """Return the cells without their marks, and the status that each mark gives."""
        written = cells
        for mark in self.options.ignored_marks:
            cells = cells.str.replace(f"([0-9]) ?{pl.escape_regex(mark)}$", "${1}")
        statuses = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        for status, pattern in MARKED_NUMBERS if cells.str.contains(MARKED_NUMBER).any() else ():
            statuses = statuses.set(cells.str.contains(pattern).fill_null(False), status.value)
            cells = cells.str.replace(pattern, "${1}${2}")
        is_bound = statuses.is_in([Status.LEFT.value, Status.RIGHT.value]).fill_null(False)
        if len(footnoted := written.filter((cells != written) & ~is_bound)):
            self.notes.append(
                f"Values of {self.name} with a mark, such as {quote_cell(footnoted[0])}, are read "
                f"as exact: {len(footnoted)}."
            )
        return cells, statuses if is_bound.any() else None

    def _parse_plain_numbers(self) -> tuple[pl.Series, pl.Series] | None:
        """The fast path, for a column of only ungrouped numbers and missing cells."""
        if self.source.dtype.is_numeric():
            return self.source, self.source.cast(pl.Float64)
        cells = self._strip_cells() if self.options.missing else self.cells
        decimal = self.options.decimal_mark or self.file_decimal
        if (literals := number_format.normalize_decimal_mark(cells, decimal)) is None:
            return None
        values = literals.cast(pl.Float64, strict=False)
        if values.null_count() == literals.null_count() and math.isfinite(values.sum()):
            return literals, values
        unparsed = ~values.is_finite().fill_null(False) & literals.is_not_null()
        if literals.filter(unparsed).is_in(MISSING).all():
            return literals.set(unparsed, None), values.set(unparsed, None)
        return None

    def _parse_formatted_numbers(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        is_stored = self.is_stored_number
        text = cells if is_stored is None else cells.set(is_stored, None)
        decimal = self.options.decimal_mark or number_format.infer_column_decimal(
            text, self.file_decimal, self.reject_cells
        )
        literals = number_format.normalize_numbers(text, decimal)
        if is_stored is not None:
            literals = cells.zip_with(is_stored, literals)
        if literals.null_count() > cells.null_count():
            self._reject_non_numbers(cells, (literals.is_null() & cells.is_not_null()).arg_true())
        values = literals.cast(pl.Float64)
        overflows = values.is_infinite() & ~literals.str.contains(INFINITY)
        self.reject_cells(overflows, "is too large for a float. Change the units.")
        return literals, values

    def _reject_non_numbers(self, cells: pl.Series, indices: pl.Series) -> NoReturn:
        cell = cells[indices[0]]
        if is_number(cell):
            problem = "is not a number under the stated marks. Check --decimal and --thousands."
        elif re.match(BOUND_WITHOUT_LIMIT, cell):
            problem = (
                "is a censored value with no limit, and leaving it out would bias the result. "
                "Write the limit in the cell, as in <0.5 for a non-detect or >200."
            )
            if indices[0] == 0 and self.name.startswith("column_"):
                problem += f" If it names the column, give --header-row {self.rows[0]}."
        elif re.search(MALFORMED_BOUND, cell):
            problem = "looks censored. Write only the sign and the limit, as in <0.5 or >200."
        elif footnote := re.match(FOOTNOTED_NUMBER, cell):
            problem = (
                f"has a mark. If it means that the value is right-censored, write {footnote[1]}+. "
                f"If it is a footnote, give --ignore-mark {footnote[2]!r}."
            )
        else:
            problem = self._describe_text_cells(cell, indices)
        self._reject_cell(indices[0], problem)

    def _describe_text_cells(self, cell: str, indices: pl.Series) -> str:
        first, last = self.rows[indices[0]], self.rows[indices[-1]]
        others = f" (nor are {len(indices) - 1:,} more)" if len(indices) > 1 else ""
        is_block = 1 < len(indices) == indices[-1] - indices[0] + 1 < len(self.rows)
        rows = f"{first}-{last}" if is_block else first
        problem = f"is not a number{others}. Correct it. "
        if not re.search(r"\d", cell):
            problem += f"If it means that nothing was measured, give --missing {quote_cell(cell)}. "
        problem += f"If the row is not data, give --skip-row {rows}."
        if indices[0] < 20 and cell[0].isalpha():
            problem += f" If the row names the columns, give --header-row {first}."
        if self.suggests_text:
            problem += f" If the column holds categories, give --text {quote_cell(self.name)}."
        return problem

    def _reject_near_duplicates(self, labels: pl.Series, distinct: pl.Series) -> None:
        keys = distinct.str.replace_all(INVISIBLE, "").str.normalize("NFKC").str.to_lowercase()
        keys = keys.str.strip_chars_end(".")
        for i in (~keys.is_first_distinct()).arg_true().head(1):
            self.reject_cells(
                labels == distinct[i],
                f"is nearly {quote_cell(distinct.filter(keys == keys[i])[0])}. Spell them alike, "
                f"or give --text {quote_cell(self.name)} to keep them apart.",
            )
