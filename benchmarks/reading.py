"""Reading one column of a million rows, against the library that the reader is built on."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from openpyxl import Workbook

from benchmarks.timing import format_duration, print_table

ROWS = 1_000_000
SHEET_ROWS = 50_000
OURS = "read_table(path, ReadOptions(column='flow')).parse_sample()"
PLAIN = "pl.read_csv(path)['flow'].to_numpy()"
# A small table first loads the modules of both.
PROGRAM = """
import sys, time
import polars as pl
from python_calamine import CalamineWorkbook
from minimaxsym.tabular import ReadOptions, parse_table, read_table

parse_table(b"flow\\n1.5\\n2.5").parse_sample()
path, start = sys.argv[1], time.process_time()
%s
print(time.process_time() - start)
"""


def generate_cases(directory: Path) -> Iterator[tuple[str, Path, str]]:
    """Yield each file, with the call that reads it when its layout is known beforehand."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "site": rng.choice(["Aswan", "Upper Nile", "Dongola"], ROWS),
            "day": np.arange(ROWS),
            "flow": rng.gumbel(900, 150, ROWS).round(2),
        }
    )
    path = directory / "data.csv"
    frame.select("flow").write_csv(path)
    yield "One column", path, PLAIN
    frame.write_csv(path)
    yield "Three columns", path, PLAIN
    frame.write_csv(path, quote_style="non_numeric", line_terminator="\r\n")
    yield "Quoted text, CRLF", path, PLAIN
    with_nulls = pl.when(pl.col("day") % 100 > 0).then("flow").alias("flow")
    frame.with_columns(with_nulls).write_csv(path, null_value="NA")
    yield "1% NA", path, "pl.read_csv(path, null_values='NA')['flow'].to_numpy()"
    german = {"separator": ";", "decimal_comma": True}
    frame.write_csv(path, **german)
    yield "Semicolons, decimal commas", path, f"pl.read_csv(path, **{german})['flow'].to_numpy()"

    frame.write_csv(path, compression="gzip", check_extension=False)
    yield "gzip", path, PLAIN
    frame.write_parquet(path)
    yield "Parquet", path, "pl.read_parquet(path)['flow'].to_numpy()"

    path = directory / "data.xlsx"
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [frame.columns, *frame.head(SHEET_ROWS).rows()]:
        sheet.append(row)
    workbook.save(path)
    yield (
        f".xlsx, {SHEET_ROWS:,} rows (calamine)",
        path,
        "CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)"
        ".to_python()",
    )


def time_first_read(call: str, path: Path) -> float:
    """CPU seconds in a new process. A repeated read would reuse memory that a user's cannot."""
    command = [sys.executable, "-c", PROGRAM % call, path]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure_reading() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as directory:
        for name, path, library_call in generate_cases(Path(directory)):
            runs = [
                [time_first_read(call, path) for call in (OURS, library_call)] for _ in range(5)
            ]
            ours, peer = np.min(runs, axis=0)
            yield [name, *map(format_duration, (ours, peer)), f"{ours / peer:.1f}×", "under 2×"]


if __name__ == "__main__":
    header = ["File", "Ours", "Bare library", "Ours ÷ library", "Target"]
    print_table(f"Reading {ROWS:,} rows into floats (Polars)", header, measure_reading())
