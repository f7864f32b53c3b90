"""What commands print: text, JSON and CSV."""

import math
import numbers
from collections.abc import Collection, Mapping
lazy import json

import click
lazy import numpy as np
lazy import polars as pl

from minimaxsym.formatting import PLAIN_NUMBER, escape_control_characters, wrap_text


def print_text(text: str) -> None:
    """Print a result on standard output, without wrapping it."""
    click.echo(escape_control_characters(text))


def print_note(text: str) -> None:
    """Print a remark on standard error, apart from any CSV or JSON."""
    click.echo(wrap_text(text), err=True)


def print_json(result: object) -> None:
    """Print strict JSON. Infinities become "inf" and "-inf", and NaN becomes null.

    NumPy values and fractions become numbers; any other object becomes its text.
    """
    click.echo(json.dumps(_to_json(result), indent=2, allow_nan=False))


def _to_json(value: object) -> object:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(float(value))
    if isinstance(value, Mapping):
        return {str(key): _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else _to_json(float(value))
    return _to_json(value.tolist()) if hasattr(value, "tolist") else str(value)


def format_csv(columns: Mapping[str, Collection[object]]) -> str:
    """Format named columns as CSV. NaN and None are empty, and floats keep every digit."""
    frame = pl.DataFrame({escape_cell(n) or "": _to_series(c) for n, c in columns.items()})
    # In a single column, a missing cell must not look like an empty row.
    return frame.write_csv(null_value='""' if frame.width == 1 else "")


def _to_series(column: Collection[object]) -> pl.Series:
    if type(column) is np.ndarray and column.dtype.kind in "iuf":
        return pl.Series(column, nan_to_null=True)
    cells = column.tolist() if hasattr(column, "tolist") else column
    return pl.Series(list(map(escape_cell, cells)), dtype=pl.String)


def escape_cell(cell: object) -> str | None:
    """Convert to text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    if not isinstance(cell, str):
        return None if cell is None or cell != cell else str(cell)
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not PLAIN_NUMBER.fullmatch(cell)
    return "'" * is_formula + escape_control_characters(cell)
