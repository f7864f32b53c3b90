"""Formatting of prose, numbers and tables for an 80-column terminal."""

import numbers
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import SupportsFloat

TERMINAL_WIDTH = 80
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COLUMN_SEPARATOR = "  "
# Control characters other than the line feed, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Replace control characters with escape sequences, so that a terminal cannot execute them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def wrap_text(text: str) -> str:
    """Wrap `text` at `TERMINAL_WIDTH`, preserving line breaks and long words."""
    return "\n".join(
        textwrap.fill(line, TERMINAL_WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in escape_control_characters(text).split("\n")
    )


def format_number(value: SupportsFloat, digits: int = 6) -> str:
    """Format an integer in full, and a float to `digits` significant digits."""
    if isinstance(value, numbers.Integral):
        return str(value)
    number = float(value)
    text = f"{number:.{digits}g}"
    return f"{number:.0f}" if "e+" in text and abs(number) < 1e15 else text


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 6) -> str:
    """Align columns within `TERMINAL_WIDTH`: numbers to the right, and long text wrapped.

    A cell is a number, None (blank) or text. Text such as "12.30" is aligned as a number.
    """
    body = [[_format_cell(cell, digits) for cell in row] for row in rows]
    lines = [[_format_cell(name, digits) for name in header], *body]
    indices = range(len(header))
    right_aligned = [all(_is_right_aligned(row[i]) for row in body) for i in indices]
    widths = [max(1, *(_measure_width(line[i]) for line in lines)) for i in indices]
    minimum_widths = [
        max([4, *(len(row[i]) for row in body)]) if right_aligned[i] else 8 for i in indices
    ]
    for _ in range(sum(widths) + len(_COLUMN_SEPARATOR) * (len(widths) - 1) - TERMINAL_WIDTH):
        if shrinkable := [i for i in indices if widths[i] > minimum_widths[i]]:
            widths[max(shrinkable, key=widths.__getitem__)] -= 1
    return "\n".join(text for line in lines for text in _format_row(line, widths, right_aligned))


def format_section(heading: str, columns: Mapping[str, Iterable[object]], notes: list[str]) -> str:
    """Format a table of named `columns` between `heading` and `notes`."""
    table = format_table(list(columns), zip(*columns.values(), strict=True))
    return "\n".join([wrap_text(heading), table, *map(wrap_text, notes)])


def _format_cell(cell: object, digits: int) -> str:
    if isinstance(cell, numbers.Real) and not isinstance(cell, bool):
        return format_number(cell, digits)
    return "" if cell is None else escape_control_characters(str(cell)).replace("\n", " ")


def _is_right_aligned(cell: str) -> bool:
    return cell in ("", "-", "nan", "inf", "-inf") or bool(PLAIN_NUMBER.fullmatch(cell.strip("%")))


def _format_row(cells: list[str], widths: list[int], right_aligned: list[bool]) -> Iterator[str]:
    wrapped_cells = [
        [cell] if _measure_width(cell) <= width else textwrap.wrap(cell, width)
        for cell, width in zip(cells, widths, strict=True)
    ]
    for index in range(max(map(len, wrapped_cells))):
        texts = (lines[index] if index < len(lines) else "" for lines in wrapped_cells)
        padded = map(_pad_text, texts, widths, right_aligned, strict=True)
        yield _COLUMN_SEPARATOR.join(padded).rstrip()


def _pad_text(text: str, width: int, right_aligned: bool) -> str:
    padding = " " * (width - _measure_width(text))
    return padding + text if right_aligned else text + padding


def _measure_width(text: str) -> int:
    """Return the display width: 2 for a wide character such as 東, and 0 for a combining mark."""
    if text.isascii():
        return len(text)
    return sum(
        (not unicodedata.combining(c)) + (unicodedata.east_asian_width(c) in "WF") for c in text
    )
