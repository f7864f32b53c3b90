"""CSV, TSV and one-line lists of numbers."""

import csv
import re
from dataclasses import replace
from itertools import accumulate, chain, islice

import polars as pl

from minimaxsym.errors import MinimaxError
from minimaxsym.tabular.aligned import CELL_PATTERNS
from minimaxsym.tabular.delimiter import find_delimiter, find_row_name_delimiter
from minimaxsym.tabular.grid import SAMPLE_BYTES, SAMPLE_ROWS, CellGrid, LayoutError, TextLayout
from minimaxsym.tabular.header import find_header, resolve_comments
from minimaxsym.tabular.options import NO_DELIMITER, ReadOptions
from minimaxsym.tabular.sections import select_section
from minimaxsym.tabular.spellings import MISSING, Row, is_comment, is_number, is_value, quote_cell
from minimaxsym.tabular.tokenizer import decode_lines, split_cells, split_lines

MAX_COLUMNS = 16_384  # as in a spreadsheet
MIN_TYPED_BYTES = 2**20

_LIST = re.compile(rb"\s*+[\[(]?\s*+([-+.<>\d][^\n\[\]()]*+)[\])]?\s*+")
# Empty lines, and lines that start with "#" but not with a label such as #1 or with #N/A.
_COMMENT_BLOCK = re.compile(rb"(?:[ \t\r]*+(?:#(?!\d|N/A|[A-Z/0]+[!?])[^\n]*+)?\n)*+")
_PERCENT_BLOCK = re.compile(rb"(?:%[^\n]*+\n){2,}+(?:[ \t\r]*+(?:%[^\n]*+)?\n)*+")
_COMMENT_MARK = re.compile(r"^\s*[#%]+(?![,;|]| of )")
_COMMENT_LINE = re.compile(rb"\n *+#+(?:[ #\r][^\n]*+|(?=\n))")
# Among rows that start with a number, #12 is a row that was commented out, and not a label.
_COMMENTED_ROW = re.compile(rb"\n *+#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])[^\n]*+")


def parse_delimited(content: bytes, options: ReadOptions) -> CellGrid:
    data, notes = select_section(_convert_to_utf8(content, options.encoding), options.sheet)
    try:
        grid = _parse_list(data, options) or _parse_rows(data, options)
    except csv.Error as error:
        raise LayoutError(
            f"this is not a table: {error}. Look for an unclosed quotation mark."
        ) from error
    return replace(grid, notes=(*notes, *grid.notes))


def _convert_to_utf8(content: bytes, encoding: str) -> bytes:
    """Return UTF-8 with no byte-order mark, in which each line ends with a line feed."""
    advice = "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)"
    try:
        is_ascii = encoding == "utf-8" and content.isascii()
        data = content if is_ascii else content.decode(encoding).lstrip("\ufeff").encode()
    except UnicodeDecodeError as error:
        excerpt = ascii(content[max(0, error.start - 12) : error.end + 12])[1:]
        raise LayoutError(
            f"{excerpt} is not {encoding} text. Name the file's encoding, such as {advice}.",
            content.count(b"\n", 0, error.start) + 1,
        ) from error
    except (LookupError, UnicodeError) as error:
        raise MinimaxError(f"Cannot use --encoding {encoding}. Try {advice}.") from error
    if data[:40].count(b"\0") * 3 > len(data[:40]):
        raise LayoutError("this is not UTF-8 text. Try --encoding utf-16-le.")
    if re.search(rb"\r[^\n]", data[:SAMPLE_BYTES]):
        # By default, Python's csv module writes CR CR LF on Windows.
        return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _parse_list(data: bytes, options: ReadOptions) -> CellGrid | None:
    """Parse one line of numbers, such as `1 2 3` or `[1, 2, 3]`, as a column."""
    match = None if options.header_row else _LIST.fullmatch(data)
    if match is None:
        return None
    line = re.sub(r"([<>]) ", r"\1", match[1].decode().strip())
    comma_is_numeric = "," in (options.decimal, options.thousands)
    marks = ["\t", ";", ", ", " "]
    if not comma_is_numeric and not (line.count(",") == 1 and is_number(line)):
        marks.insert(4 if re.search(r"\d +[-+.\d]", line) else 3, ",")
    mark = options.delimiter or next((mark for mark in marks if mark in line), NO_DELIMITER)
    items = line.split() if mark == " " else line.rstrip(mark).split(mark)
    if mark == ", " and not comma_is_numeric and "," in "".join(items):
        raise LayoutError(
            f"some commas in {quote_cell(line)} may be inside numbers. If they are, "
            "give --decimal , or --thousands , and otherwise --delimiter ,"
        )
    if not any(is_value(item.strip()) or item in MISSING for item in items[:SAMPLE_ROWS]):
        return None
    row = data.count(b"\n", 0, match.start(1)) + 1
    return CellGrid(None, pl.DataFrame({"0": items}), pl.Series([row] * len(items)))


def _parse_rows(data: bytes, options: ReadOptions) -> CellGrid:
    data, comment_count, comment_rows = _neutralize_comments(data)
    header, layout = _infer_layout(data, comment_count, options)
    cells, notes = split_cells(data, layout, frozenset(options.skip_rows))
    first_row = layout.rows_above_data + 1

    def load_literals(index: int) -> pl.Series:
        column = split_cells(data, replace(layout, float_column=None), ())[0].to_series(index)
        return column.clear(layout.rows_above_data).append(column)

    return CellGrid(
        header,
        cells,
        pl.int_range(first_row, first_row + cells.height, eager=True),
        layout.delimiter,
        load_literals=load_literals,
        float_decimal=layout.decimal,
        preamble="".join(islice(decode_lines(data), layout.rows_above_data)),
        comment_rows=comment_rows,
        notes=tuple(notes),
    )


def _neutralize_comments(data: bytes) -> tuple[bytes, int, tuple[int, ...]]:
    """Keep the quotation marks and the delimiters in comments from being parsed.

    Also return the length of the leading block of comments, and the numbers of later comments.
    """
    block = (_PERCENT_BLOCK.match(data) or _COMMENT_BLOCK.match(data) or [b""])[0]
    comment_count = block.count(b"\n")
    if b"#" not in data and not block:
        return data, comment_count, ()
    head = data[len(block) : len(block) + SAMPLE_BYTES // 8]
    is_numeric = len(re.findall(rb"(?m)^ *-?\d", head)) * 2 >= len(re.findall(rb"(?m)^ *\S", head))
    parts = (_COMMENTED_ROW if is_numeric else _COMMENT_LINE).split(data[len(block) :])
    line_counts = (part.count(b"\n") + 1 for part in parts[:-1])
    numbers = tuple(accumulate(line_counts, initial=comment_count + 1))[1:]
    return block.replace(b'"', b"") + b"\n#".join(parts), comment_count, numbers


def _infer_layout(
    data: bytes, comment_count: int, options: ReadOptions
) -> tuple[list[str] | None, TextLayout]:
    """Return the header, if any, and the layout that the first rows show."""
    hint = re.match(rb'"?sep=([^\w\s"\x80-\xff]|\t)"?\r?\n', data)
    ignored = {*options.skip_rows, *([1] if hint else [])}
    count = min(SAMPLE_ROWS, 30 + data.count(b"\n", 0, SAMPLE_BYTES))  # fewer in a very wide file
    count += max(comment_count, options.header_row or 0) + len(ignored)
    lines = list(islice(decode_lines(data), count))
    if max(map(len, lines), default=0) > 100 * MAX_COLUMNS:
        raise LayoutError(f"a row has over {100 * MAX_COLUMNS:,} characters.")
    lines[:comment_count] = [_COMMENT_MARK.sub("", line) for line in lines[:comment_count]]
    if 0 < (options.header_row or 0) <= comment_count:
        ignored |= set(range(1, comment_count + 1)) - {options.header_row}
        last_comment, comment_count = comment_count, 0
    else:
        last_comment = comment_count
    masked = ["\n" if number in ignored else line for number, line in enumerate(lines, 1)]
    if mark := find_row_name_delimiter(masked[comment_count:], comment_count + 1, options):
        names = ["", *next(split_lines(masked[comment_count:], mark))]
        return names, TextLayout(mark, comment_count + 1, len(names), 0)
    if hint and not options.delimiter:
        delimiter = hint[1].decode()
    else:
        delimiter = find_delimiter(masked, comment_count, options)
    all_lines = chain(lines, islice(decode_lines(data), count, None))
    rows = enumerate(islice(split_lines(all_lines, delimiter), count), 1)
    sample = resolve_comments([[] if n in ignored else row for n, row in rows], comment_count)
    header, start = find_header(sample, options)
    start = max(start, int(bool(hint)), last_comment)
    body = [row for row in sample[start:] if any(row) and not is_comment(row)]
    width = len(header) if header else _measure_headerless_width(body, delimiter)
    if width > MAX_COLUMNS:
        raise LayoutError(f"there are over {MAX_COLUMNS:,} columns. Put the values in rows.")
    # Some programs end each data row, but not the header, with a delimiter.
    trailing_cells = min((len(row) - width for row in body), default=0)
    layout = TextLayout(delimiter, start, width, max(trailing_cells, 0))
    return header, _choose_float_column(layout, data, header or [], body, options)


def _choose_float_column(
    layout: TextLayout, data: bytes, header: Row, body: list[Row], options: ReadOptions
) -> TextLayout:
    """Mark the requested column of a large file, if its first cells are plain decimals."""
    has_marks = options.decimal or options.thousands or options.missing or options.text
    indices = [0] if layout.width == 1 else [i for i, n in enumerate(header) if n == options.column]
    if len(data) < MIN_TYPED_BYTES or has_marks or len(indices) != 1:
        return layout
    cells = {row[indices[0]] for row in body if len(row) > indices[0]} - {"", "NA"}
    for decimal in ".," if layout.delimiter != "," and b"." not in data else ".":
        fractions = [re.fullmatch(rf"-?\d+(?:[{decimal}](\d+))?(?:e[-+]?\d+)?", c) for c in cells]
        # Three digits after the mark could be a group of thousands.
        if all(fractions) and any(f and f[1] and len(f[1]) != 3 for f in fractions):
            return replace(layout, float_column=indices[0], decimal=decimal)
    return layout


def _measure_headerless_width(rows: list[Row], delimiter: str) -> int:
    """Return the widest row's width, without a trailing remark if the columns are aligned."""
    if delimiter not in CELL_PATTERNS or not rows:
        return max(map(len, rows), default=1)
    last_values = (i for row in rows for i, cell in enumerate(row, 1) if is_value(cell))
    numeric_rows = [row for row in rows if any(map(is_value, row))] or rows
    return max(min(map(len, numeric_rows)), max(last_values, default=1))
