"""A file's columns, by name, parsed on demand."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minimaxsym.data.dates import TextLabel, has_dates
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.tabular.column import ColumnParser
from minimaxsym.tabular.grid import SAMPLE_ROWS, CellGrid, name_columns
from minimaxsym.tabular.number_format import infer_file_decimal
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.sample import Sample, SampleParser
from minimaxsym.tabular.spellings import (
    DECLARED_MISSING,
    UNSAVED_FORMULA,
    find_footnote_marks,
    normalize_name,
    quote_cell,
)
from minimaxsym.tabular.totals import reject_total_row


@dataclass(frozen=True)
class NumericColumn:
    """One column of numbers. `values` and `rows` leave out the missing cells."""

    name: str
    values: Array
    """float64; from `Table.parse_lossless`, int64 if every cell is an integer."""
    rows: Array
    """Each value's row in the file, as a spreadsheet numbers it."""
    present: Array
    """For every row of the table, whether it has a value."""

    @property
    def missing_count(self) -> int:
        return len(self.present) - len(self.values)

    @property
    def summary(self) -> str:
        """Such as "98 values of flow (2 missing cells left out)"."""
        missing = f" ({_format_count(self.missing_count, 'missing cell')} left out)"
        text = f"{_format_count(len(self.values), 'value')} of {self.name}"
        return text + missing if self.missing_count else text


@dataclass(frozen=True)
class Records:
    """The rows that have a value in each of several columns."""

    columns: dict[str, Array]
    """float64 for numbers; Python strings, in an array of dtype object, for text and dates."""
    rows: Array
    """Each record's row in the file."""
    dropped_count: int
    """The number of rows left out for a missing cell."""
    sample: Sample | None = None
    """The censoring and the counts of the response, if `Table.parse_records` was given one."""


class Table:
    """The result of `read_table`. A column is named in any letter case, or numbered from "1".

    Attributes
    ----------
    names : list of str
        The column names.
    rows : ndarray
        Each data row's number in the file.
    file_name : str
        The file's name in messages.
    notes : list of str
        What was left out or interpreted. Parsing a column may add to them.
    """

    def __init__(self, grid: CellGrid, options: ReadOptions, file_name: str) -> None:
        codes = map("".join, re.findall(DECLARED_MISSING, grid.preamble))
        marks = [*options.ignored_marks, *find_footnote_marks(grid.preamble)]
        options = replace(options, missing=[*options.missing, *codes], ignored_marks=marks)
        self._grid, self._options, self.file_name = grid, options, file_name
        self.notes = list(grid.notes)
        self._indices = name_columns(grid)
        self._decimal = infer_file_decimal(grid)
        self.names = list(self._indices)
        self.rows: Array = grid.rows.to_numpy()
        self._verbatim_names = set(map(self.resolve_name, options.text))
        self._sample_parser = SampleParser(
            options, self.names, self._build_parser, self._open_column
        )

    def resolve_name(self, name: str) -> str:
        """Return the entry of `names` that `name` refers to.

        Parameters
        ----------
        name : str
            A name, in any letter case and spacing, or a number from "1".

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> parse_table(b"site,Peak flow\\na,5").resolve_name("peak_flow")
        'Peak flow'
        """
        if name in self._indices:
            return name
        matches = [own for own in self.names if normalize_name(own) == normalize_name(name)]
        matches = matches or [own for own, i in self._indices.items() if str(i + 1) == name]
        if len(matches) == 1:
            return matches[0]
        problem = "several columns named" if matches else "no column"
        advice = "If these are not its names, give --header-row."
        if not self._grid.header:
            advice = "No row was found to name every column. If one does, give --header-row."
        raise MinimaxError(
            f"{self.file_name} has {problem} {quote_cell(name)}. Choose from: "
            f"{_format_names(matches or self.names)}. {advice}"
        )

    def parse_numbers(self, name: str | None = None) -> NumericColumn:
        """Parse a column as finite floats, each the nearest to its cell.

        Parameters
        ----------
        name : str, optional
            The column. By default it is `ReadOptions.column`, or else the only numeric column.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> column = parse_table(b"site;flow\\na;1,5\\nb;NA\\nc;2").parse_numbers()
        >>> column.values.tolist(), column.rows.tolist(), column.missing_count
        ([1.5, 2.0], [2, 4], 1)
        """
        parser = self._open_column(name or self._choose_numeric_column())
        return self._build_column(parser, self._sample_parser.parse_uncensored(parser))

    def parse_sample(self, name: str | None = None) -> tuple[NumericColumn, Sample]:
        """Parse a column as `parse_numbers` does, with the censoring and the count of each value.

        Censoring comes from cells such as `<0.5` and `410+`, from a column of remarks, and from
        the columns that `ReadOptions` names.

        Parameters
        ----------
        name : str, optional
            As for `parse_numbers`.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> column, sample = parse_table(b"lead\\n<0.5\\n0.9\\n1.7").parse_sample()
        >>> column.values.tolist(), sample.keywords
        ([0.5, 0.9, 1.7], {'left_censored': array([ True, False, False])})
        """
        parser = self._open_column(name or self._choose_numeric_column())
        values, sample = self._sample_parser.parse_sample(parser)
        column = self._build_column(parser, values)
        return column, sample.select_rows(column.present)

    def parse_lossless(
        self, name: str | None = None, *, allow_rounding: bool = False
    ) -> NumericColumn:
        """Parse a column as int64 if possible, or else as floats, infinities included.

        Parameters
        ----------
        name : str, optional
            As for `parse_numbers`.
        allow_rounding : bool
            Whether to accept a cell with digits that float64 does not hold.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> parse_table(b"time\\n1700000000123456789").parse_lossless().values
        array([1700000000123456789])
        """
        parser = self._open_column(name or self._choose_numeric_column())
        is_stored = parser.is_stored_number
        if self._grid.load_literals and (is_stored is not None or parser.source.dtype.is_float()):
            literals = self._grid.load_literals(self._indices[parser.name])[self._grid.rows - 1]
            if is_stored is not None:
                literals = literals.zip_with(is_stored, parser.cells)
            parser = replace(parser, source=literals)
        return self._build_column(parser, parser.parse_lossless(allow_rounding))

    def parse_flags(self, name: str, aligned_with: NumericColumn) -> Array:
        """Parse a yes/no column as booleans.

        Parameters
        ----------
        name : str
            The column.
        aligned_with : NumericColumn
            The result has one flag for each of its values.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> table = parse_table(b"hours,running\\n3,no\\n10,yes")
        >>> table.parse_flags("running", table.parse_numbers()).tolist()
        [False, True]
        """
        parser = self._open_column(name)
        problem = "is neither yes nor no. Write yes or no, true or false, or 1 or 0."
        return _align_cells(parser, parser.parse_flags(), aligned_with, problem)

    def parse_labels(self, name: str, aligned_with: NumericColumn) -> Array:
        """Parse a column as strings.

        Parameters
        ----------
        name : str
            The column.
        aligned_with : NumericColumn
            The result has one label for each of its values.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> table = parse_table(b"site,flow\\na,5\\nb,NA\\nc,7")
        >>> table.parse_labels("site", table.parse_numbers()).tolist()
        ['a', 'c']
        """
        parser = self._open_column(name)
        problem = (
            f"leaves a value of {aligned_with.name} without a label. Write one in, or give "
            f"--text {quote_cell(parser.name)} to take the column's cells as written."
        )
        return _align_cells(parser, parser.parse_labels(), aligned_with, problem)

    def parse_records(
        self, names: Iterable[str] | None = None, response: str | None = None
    ) -> Records:
        """Parse several columns, each as numbers or as labels, and keep the complete rows.

        Parameters
        ----------
        names : iterable of str, optional
            The columns; all by default. Text among numbers is an error, so omit unused ones.
        response : str, optional
            The one of them that may be censored, as in `parse_sample`.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> records = parse_table(b"site,flow\\na,5\\nb,NA\\nc,7").parse_records()
        >>> records.columns["flow"].tolist(), records.dropped_count
        ([5.0, 7.0], 1)
        """
        parsed, sample = {}, None
        response = response and self.resolve_name(response)
        for parser in map(self._open_column, self.names if names is None else names):
            if parser.name == response:
                parsed[parser.name], sample = self._sample_parser.parse_sample(parser)
            elif (dates := parser.parse_dates()) is not None:
                parsed[parser.name] = dates
            elif parser.is_categorical():
                parsed[parser.name] = parser.parse_labels()
            else:
                parsed[parser.name] = self._sample_parser.parse_uncensored(parser, is_sole=False)
            if parsed[parser.name].dtype.is_float():
                reject_total_row(parser, parsed[parser.name], self._grid.cells)
        complete = np.ones(len(self.rows), dtype=bool)
        for name, cells in parsed.items():
            if not cells.count():
                raise MinimaxError(
                    f"{self.file_name}: the column {quote_cell(name)} is empty. Fill it in, or "
                    "give a formula that leaves it out."
                )
            if cells.null_count():
                complete &= cells.is_not_null().to_numpy()
        frame = pl.DataFrame(parsed)
        if dropped_count := int((~complete).sum()):
            frame = frame.filter(complete)
        columns = {name: frame[name].to_numpy(writable=True) for name in parsed}
        for name in self._verbatim_names & columns.keys():
            if columns[name].dtype == object and has_dates(columns[name]):
                columns[name][:] = list(map(TextLabel, columns[name]))
        sample = sample and sample.select_rows(complete)
        return Records(columns, self.rows[complete], dropped_count, sample)

    def list_predictors(self, response: str) -> list[str]:
        """Return the other columns, without those that give the censoring or the counts.

        Parameters
        ----------
        response : str
            The column that they would explain.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> parse_table(b"well,remark,lead\\nA,<,0.5\\nB,,0.9").list_predictors("lead")
        ['well']
        """
        parser = self._open_column(response)
        excluded = {parser.name, *self._sample_parser.list_columns(parser)}
        return [name for name in self.names if name not in excluded]

    def _build_parser(self, name: str) -> ColumnParser:
        grid, index = self._grid, self._indices[name]
        return ColumnParser(
            name,
            grid.cells.to_series(index),
            grid.rows,
            None if grid.is_stored_number is None else grid.is_stored_number.to_series(index),
            self.file_name,
            self._decimal,
            self._options,
            is_verbatim=name in self._verbatim_names,
            suggests_text=self._options.column is None and grid.cells.width > 1,
            notes=self.notes,
        )

    def _open_column(self, name: str) -> ColumnParser:
        """Return the parser of a column that is used, and so must have all its values."""
        parser = self._build_parser(self.resolve_name(name))
        if parser.is_stored_number is not None:
            parser.reject_cells(
                parser.cells == UNSAVED_FORMULA,
                "is a formula with no saved value. Open the workbook in a spreadsheet program, "
                "recalculate it and save it.",
            )
        return parser

    def _choose_numeric_column(self) -> str:
        if self._options.column:
            return self._options.column
        named = self._sample_parser.list_columns()
        names = [name for name in self.names if name not in named]
        numeric = [name for name in names if self._build_parser(name).has_numbers(SAMPLE_ROWS)]
        if len(candidates := numeric or names) == 1:
            return candidates[0]
        raise MinimaxError(
            f"{self.file_name} has {'several columns' if numeric else 'no column'} of numbers. "
            f"Choose one with --column: {_format_names(candidates)}."
        )

    def _build_column(self, parser: ColumnParser, values: pl.Series) -> NumericColumn:
        reject_total_row(parser, values, self._grid.cells)
        present, rows = np.ones(len(values), bool), self.rows
        if values.null_count():
            present = values.is_not_null().to_numpy()
            values, rows = values.drop_nulls(), rows[present]
        return NumericColumn(parser.name, values.to_numpy(writable=True), rows, present)


def _align_cells(
    parser: ColumnParser, parsed: pl.Series, column: NumericColumn, problem: str
) -> Array:
    parser.reject_cells(parsed.is_null() & pl.Series(column.present), problem)
    return parsed.filter(column.present).to_numpy()


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _format_names(names: list[str]) -> str:
    return ", ".join(name[:40] for name in names[:30]) + ", ..." * (len(names) > 30)
