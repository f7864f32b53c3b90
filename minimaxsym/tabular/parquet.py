"""Parquet files, whose columns already have names and types."""

import io

import polars as pl
import polars.selectors as cs

from minimaxsym.tabular.grid import CellGrid, LayoutError

MAX_ROWS = 100_000_000


def parse_parquet(content: bytes) -> CellGrid:
    """Keep numbers as they are stored, durations in days, and the other scalars as text."""
    try:
        query = pl.scan_parquet(io.BytesIO(content))
        if query.select(pl.len()).collect().item() > MAX_ROWS:
            raise LayoutError(f"there are over {MAX_ROWS:,} rows.")
        query = query.select(~(cs.nested() | cs.binary() | cs.starts_with("__index_level_")))
        frame = query.with_columns(
            cs.duration().dt.total_days(fractional=True),
            cs.float().fill_nan(None),
            (~(cs.integer() | cs.float() | cs.duration())).cast(pl.String),
        ).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise LayoutError(f"cannot read it as Parquet: {reason}") from error
    # Rows are numbered as in a CSV of the same table.
    rows = pl.int_range(2, frame.height + 2, eager=True)
    return CellGrid(frame.columns, frame, rows, delimiter=",", is_text=False)
