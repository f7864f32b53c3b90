"""A column of values together with the columns that give their censoring and their counts."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.tabular.censoring import (
    FLAG_OPTIONS,
    FlagColumn,
    RemarkColumn,
    find_remark_columns,
    has_flags,
)
from minimaxsym.tabular.column import ColumnParser
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.spellings import MISSING_CODE, Status, normalize_name, quote_cell

_MAX_COUNT = 2**53

type ColumnOpener = Callable[[str], ColumnParser]


@dataclass(frozen=True)
class Sample:
    """The censoring and the counts of a column's values.

    Attributes
    ----------
    keywords : dict
        Those of `censored`, `left_censored`, `upper_bounds` and `counts` that the file gives, as
        `fit`, `compare` and `regress` take them.
    """

    keywords: dict[str, Array]

    def select_rows(self, rows: Array | list[int] | slice) -> Sample:
        """Return the sample of some of the values.

        Parameters
        ----------
        rows : array_like or slice
            Their indices, or a mask.

        Examples
        --------
        >>> from minimaxsym.tabular import parse_table
        >>> parse_table(b"hours\\n3\\n7+\\n9").parse_sample()[1].select_rows([1, 2]).keywords
        {'censored': array([ True, False])}
        """
        arrays = {name: array[rows] for name, array in self.keywords.items()}
        return Sample({n: a for n, a in arrays.items() if a.dtype != bool or a.any()})


@dataclass(frozen=True)
class SampleParser:
    """Combines the columns of a table that describe one sample."""

    options: ReadOptions
    names: list[str]
    build_parser: ColumnOpener
    open_column: ColumnOpener

    def list_columns(self, value: ColumnParser | None = None) -> list[str]:
        """Return the columns that the options name, and the remarks on `value`."""
        flags = self._open_flags() + (self._find_remarks(value) if value else [])
        others = filter(None, [self.options.upper_column, self.options.counts])
        return [flag.parser.name for flag in flags] + [self.open_column(n).name for n in others]

    def parse_uncensored(self, parser: ColumnParser, is_sole: bool = True) -> pl.Series:
        """Return floats. Unless `is_sole`, an ambiguous remark belongs to the response."""
        values = parser.parse_floats()
        for remark in self._find_remarks(parser, is_sole):
            parser.reject_bounds(remark.parse_statuses(values.is_not_null()), remark.parser.name)
        _note_missing_codes(parser, values)
        return values

    def parse_sample(self, parser: ColumnParser) -> tuple[pl.Series, Sample]:
        """Return each row's value, which is null if it is missing, and the rest of the sample."""
        if parser.name in self.list_columns():
            raise MinimaxError(
                f"The column {quote_cell(parser.name)} cannot hold both the values and their "
                "flags, bounds or counts. Choose the values with --column."
            )
        upper_column = self.options.upper_column
        values, marks = parser.parse_bounds(-np.inf if upper_column else None)
        _note_missing_codes(parser, values)
        remarks = self._find_remarks(parser)
        flags = self._open_flags() + remarks
        parser.notes.extend(
            f"The remarks in {remark.parser.name} are applied to {parser.name}."
            for remark in remarks
        )
        if not flags and marks is None and not upper_column:
            self._note_unused_flags(parser)
            return values, Sample(self._parse_counts(values))
        upper = self.open_column(upper_column) if upper_column else None
        bounds = (
            values
            if upper is None
            else _parse_upper_bounds(upper, values, bool(flags) or marks is not None)
        )
        is_present = values.is_not_null() | (bounds.is_not_null() & bounds.is_finite())
        statuses = [flag.parse_statuses(is_present) for flag in flags]
        for flag in flags:
            flag.reject_missing_limits(parser, is_present)
        left, right = (
            _find_status([*statuses, marks], status, len(values))
            for status in (Status.LEFT, Status.RIGHT)
        )
        left |= values.is_null() & is_present
        right |= (bounds == np.inf).fill_null(False)
        parser.reject_cells(
            left & right & is_present, "is marked as both left- and right-censored."
        )
        _check_agreement(parser, marks, flags, statuses)
        values = values.fill_null(bounds.set(~is_present, None))
        keywords = {"censored": right.to_numpy(), "left_censored": left.to_numpy()}
        if (is_interval := (bounds > values).fill_null(False) & bounds.is_finite()).any():
            parser.reject_cells(
                is_interval & (left | right), "has an upper bound, and is also marked as censored."
            )
            del keywords["censored"]
            keywords["upper_bounds"] = bounds.set(right, np.inf).to_numpy()
        return values, Sample(keywords | self._parse_counts(values))

    def _open_flags(self) -> list[FlagColumn]:
        flags = []
        for field, status in FLAG_OPTIONS.items():
            if (option := getattr(self.options, field)) is None:
                continue
            is_name = normalize_name(option) in map(normalize_name, self.names)
            name, separator, labels = (option, "", "") if is_name else option.partition("=")
            flags.append(FlagColumn(self.open_column(name), status, labels if separator else None))
        return flags

    @cached_property
    def _remarks(self) -> list[RemarkColumn]:
        named = self.list_columns()
        return list(
            find_remark_columns([self.build_parser(n) for n in self.names if n not in named])
        )

    def _find_remarks(self, parser: ColumnParser, is_sole: bool = True) -> list[FlagColumn]:
        remarks = [remark for remark in self._remarks if parser.name in remark.owners]
        for remark in remarks:
            # An option that flags values in the same direction says which column is meant.
            is_settled = any(flag.flagged is remark.flags.flagged for flag in self._open_flags())
            if len(remark.owners) > 1 and is_sole and not is_settled:
                remark.reject_ambiguity(parser.name)
        return [remark.flags for remark in remarks if len(remark.owners) == 1]

    def _parse_counts(self, values: pl.Series) -> dict[str, Array]:
        if self.options.counts is None:
            return {}
        parser = self.open_column(self.options.counts)
        counts = parser.parse_floats()
        is_valid = counts.is_between(0, _MAX_COUNT) & (counts == counts.round())
        parser.reject_cells(
            ~is_valid.fill_null(False) & values.is_not_null(),
            "is not a count. Write a whole number, 0 or more.",
        )
        return {"counts": counts.set(values.is_null(), 0).cast(pl.Int64).to_numpy()}

    def _note_unused_flags(self, parser: ColumnParser) -> None:
        for name in self.names:
            if name not in (parser.name, self.options.counts) and has_flags(
                self.build_parser(name)
            ):
                parser.notes.append(
                    f"The column {shlex.quote(name)} is not read as censoring. If it flags "
                    "censored values, name it with --censored, --left-censored or --event."
                )


def _parse_upper_bounds(upper: ColumnParser, lower: pl.Series, is_flagged: bool) -> pl.Series:
    """With no upper bound, a value is right-censored, unless flags or marks say what it is."""
    bounds, marks = upper.parse_bounds(np.inf)
    upper.reject_bounds(marks)
    upper.reject_cells((bounds < lower).fill_null(False), "is below the lower bound in its row.")
    is_infinite = upper.cells.str.contains("(?i)inf").fill_null(False)
    return bounds.set(is_infinite, np.inf).fill_null(lower if is_flagged else np.inf)


def _find_status(statuses: list[pl.Series | None], status: Status, row_count: int) -> pl.Series:
    mask = pl.repeat(False, row_count, eager=True)
    for column in statuses:
        mask |= False if column is None else (column == status.value).fill_null(False)
    return mask


def _check_agreement(
    parser: ColumnParser,
    marks: pl.Series | None,
    flags: list[FlagColumn],
    statuses: list[pl.Series],
) -> None:
    """Refuse a cell such as <0.5 if the column for its direction does not flag it."""
    for flag, flagged in zip(flags, statuses, strict=True) if marks is not None else ():
        direction = (Status.LEFT if flag.flagged is Status.LEFT else Status.RIGHT).value
        parser.reject_cells(
            ((marks == direction) & (flagged != direction)).fill_null(False),
            f"is {direction}, but the column {quote_cell(flag.parser.name)} says otherwise.",
        )


def _note_missing_codes(parser: ColumnParser, values: pl.Series) -> None:
    minimum = f"{values.min()}".removesuffix(".0")
    if minimum != "-99" and re.fullmatch(MISSING_CODE, minimum):
        parser.notes.append(
            f"{minimum} in {parser.name} is read as a number. If it marks a missing value, give "
            f"--missing {minimum}."
        )
