"""The entry points, which choose the parser for a file's format."""

import io
import zlib
from os import PathLike
from pathlib import Path
lazy import gzip

from minimaxsym.errors import MinimaxError
from minimaxsym.tabular.delimited import parse_delimited
from minimaxsym.tabular.grid import CellGrid, LayoutError
from minimaxsym.tabular.options import ReadOptions
from minimaxsym.tabular.rows import select_data_rows
from minimaxsym.tabular.table import Table
lazy from minimaxsym.tabular.parquet import parse_parquet
lazy from minimaxsym.tabular.workbook import parse_workbook

MAX_EXPANDED_BYTES = 2**30

# A ZIP archive (.xlsx, .ods) and a compound file (.xls).
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: str | PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read text, a workbook or Parquet. The content decides the format, not the extension.

    Parameters
    ----------
    path : str or path-like
        The file. One that cannot be opened raises `OSError`.
    options : ReadOptions, optional
        Needed only where the file is ambiguous, which raises `MinimaxError`.

    Examples
    --------
    >>> from minimaxsym.tabular import read_table
    >>> read_table("examples/nile.csv").parse_numbers("flow").summary
    '100 values of flow'
    """
    return parse_table(Path(path).read_bytes(), options, str(path))


def parse_table(
    content: bytes, options: ReadOptions | None = None, file_name: str = "the input"
) -> Table:
    """Parse the content of a file, as `read_table` does.

    Parameters
    ----------
    content : bytes
        Delimited text, a workbook or Parquet, which gzip may have compressed.
    options : ReadOptions, optional
        As for `read_table`.
    file_name : str
        The file's name in messages.

    Examples
    --------
    >>> from minimaxsym.tabular import parse_table
    >>> parse_table(b"Nile at Aswan\\nyear;flow\\n1871;1120,5").names
    ['year', 'flow']
    """
    if not isinstance(content, bytes):
        raise MinimaxError(f"content must be bytes, not {type(content).__name__}.")
    options = options or ReadOptions()
    try:
        grid = select_data_rows(_parse_grid(content, options), options)
    except LayoutError as error:
        location = file_name if error.row is None else f"{file_name}, row {error.row}"
        raise MinimaxError(f"{location}: {error}") from error.__cause__
    return Table(grid, options, file_name)


def _parse_grid(content: bytes, options: ReadOptions) -> CellGrid:
    if content.startswith(b"\x1f\x8b"):
        content = _decompress_gzip(content)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return parse_workbook(content, options)
    if content.startswith(b"PAR1") and b"\0" in content[:64]:
        return parse_parquet(content)
    return parse_delimited(content, options)


def _decompress_gzip(content: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as file:
            expanded = file.read(MAX_EXPANDED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise LayoutError(f"cannot read it as gzip: {error}.") from error
    if len(expanded) > MAX_EXPANDED_BYTES:
        raise LayoutError(f"it expands to over {MAX_EXPANDED_BYTES:,} bytes. Decompress it first.")
    return expanded
