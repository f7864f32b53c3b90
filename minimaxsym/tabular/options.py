"""The options that resolve what a file leaves ambiguous."""

from collections.abc import Sequence
from dataclasses import dataclass

from minimaxsym.errors import MinimaxError

NO_DELIMITER = "\x1f"
"""The delimiter of a single column: a control character that text does not contain."""

WIDE_GAP = "  "
"""The delimiter of aligned columns whose cells hold spaces: a tab, or two spaces or more."""

NEUTRAL_THOUSANDS = " \u00a0\u2009\u202f'’"
"""Thousands separators that are never decimal marks."""

OPPOSITE_MARK = {".": ",", ",": "."}
_ALIASES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Messages name each option as the command line does: `--header-row`.

    Parameters
    ----------
    column : str, optional
        The default column, by name or by number from "1". It also helps to find the header.
    text : sequence of str
        Columns whose cells are labels, taken as written.
    sheet : str, optional
        The sheet of a workbook or the `[section]` of a text file, by name or by number from "1".
    header_row : int, optional
        The row of column names, from 1, or 0 if there is none.
    skip_rows : sequence of int
        Rows to leave out, from 1.
    keep_rows : sequence of int
        Rows that are data, although they look like totals.
    delimiter : str, optional
        One character, or "tab", "space", "comma", "semicolon" or "none".
    decimal : {".", ","}, optional
        The decimal mark.
    thousands : str, optional
        The thousands separator: a comma, a point, an apostrophe or a space.
    missing : sequence of str
        More spellings of a missing cell.
    ignored_marks : sequence of str
        Footnote marks after numbers, such as "*", that do not mean censoring.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of the day, the month and the year in dates such as 03/04/21.
    encoding : str
        The text encoding.
    censored, left_censored, event : str, optional
        The column that flags right-censored values, left-censored ones, or observed ones among
        right-censored ones. "COLUMN=LABEL" flags the rows with that label; commas separate several.
    upper_column : str, optional
        The column of each value's upper bound.
    counts : str, optional
        The column of frequencies.

    Examples
    --------
    >>> from minimaxsym.tabular import ReadOptions, parse_table
    >>> options = ReadOptions(thousands=",", missing=["-999"])
    >>> parse_table(b"x\\n1,234\\n-999\\n987", options).parse_numbers().values.tolist()
    [1234.0, 987.0]
    """

    column: str | None = None
    text: Sequence[str] = ()
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: Sequence[int] = ()
    keep_rows: Sequence[int] = ()
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    missing: Sequence[str] = ()
    ignored_marks: Sequence[str] = ()
    date_order: str | None = None
    encoding: str = "utf-8"
    censored: str | None = None
    left_censored: str | None = None
    event: str | None = None
    upper_column: str | None = None
    counts: str | None = None

    def __post_init__(self) -> None:
        """Validate the options, and replace names such as "tab" with their characters."""
        for name in ("text", "missing", "ignored_marks"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        if self.delimiter:
            object.__setattr__(self, "delimiter", _parse_delimiter(self.delimiter))
        if self.thousands:
            object.__setattr__(self, "thousands", _ALIASES.get(self.thousands, self.thousands))
        if (self.header_row or 0) < 0:
            raise MinimaxError(f"--header-row must be 0 or more, not {self.header_row}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise MinimaxError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.censored and self.event:
            raise MinimaxError(
                "Give --censored or --event, not both: each is the other's opposite."
            )
        if self.decimal not in (None, *OPPOSITE_MARK):
            raise MinimaxError(f"--decimal takes a point or a comma, not {self.decimal!r}.")
        if self.thousands not in (None, *OPPOSITE_MARK, *NEUTRAL_THOUSANDS):
            raise MinimaxError(
                "--thousands takes a comma, a point, an apostrophe or a space, "
                f"not {self.thousands!r}."
            )
        if self.thousands and self.thousands == self.decimal:
            raise MinimaxError(
                f"--decimal and --thousands must be different marks, but both are {self.decimal!r}."
            )

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that `decimal` states or `thousands` implies."""
        return self.decimal or OPPOSITE_MARK.get(self.thousands or "")


def _parse_delimiter(text: str) -> str:
    mark = NO_DELIMITER if text.lower() == "none" else _ALIASES.get(text.lower(), text)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise MinimaxError(f"--delimiter takes one mark, or tab, space or none, not {text!r}.")
    return mark
