"""Model selection against R's leaps, and row code lengths against statsmodels."""

import shutil
import subprocess
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from statsmodels.api import OLS, add_constant
from statsmodels.stats.diagnostic import recursive_olsresiduals

import minimaxsym as mm
from benchmarks.designs import generate_correlated_data
from benchmarks.timing import format_comparison, format_duration, measure_cpu_time, print_table

LEAPS_SCRIPT = """
d <- as.matrix(read.table(commandArgs(TRUE)[1])); x <- d[, -1]
cat(system.time(leaps::regsubsets(x, d[, 1], nvmax = ncol(x), really.big = TRUE))[["user.self"]])
"""


def time_leaps(x, y) -> float:
    """NaN without R and its leaps package."""
    if not shutil.which("Rscript"):
        return np.nan
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(data := Path(directory, "data"), np.column_stack([y, x]))
        (script := Path(directory, "leaps.R")).write_text(LEAPS_SCRIPT)
        run = subprocess.run(["Rscript", script, data], capture_output=True, text=True, check=False)
    return float(run.stdout or "nan")


def measure_rows() -> Iterator[list[str]]:
    for effects, kind in ((5, "five effects"), (0, "noise")):
        x, y = generate_correlated_data(500, 40, effects)
        peer_seconds = time_leaps(x, y)
        seconds = measure_cpu_time(partial(mm.select, x, y))
        yield format_comparison(f"p = 40, {kind} (leaps)", seconds, peer_seconds, "100×")
        seconds = measure_cpu_time(partial(mm.select, x, y, initial=42))
        yield format_comparison(
            f"p = 40, `initial=42`, {kind} (leaps)", seconds, peer_seconds, "1,000×"
        )
        select_wide = partial(
            mm.select, *generate_correlated_data(500, 80, effects), initial=82, model_code="size"
        )
        yield [
            f"p = 80, by size, `initial=82`, {kind}",
            format_duration(measure_cpu_time(select_wide, 2)),
            "",
            "",
            "2 s",
        ]

    for term_count in (30, 50, 100):
        x, y = generate_correlated_data(500, term_count, 5)
        seconds = measure_cpu_time(lambda x=x, y=y: mm.select(x, y, time_limit=0.1).inclusion, 1)
        yield [f"Sampled inclusion weights, p = {term_count}", format_duration(seconds), "", "", ""]

    x, y = generate_correlated_data(100_000, 4, 2)
    seconds = measure_cpu_time(lambda: mm.regress(x, y).code_lengths)
    peer_seconds = measure_cpu_time(
        lambda: recursive_olsresiduals(OLS(y, add_constant(x)).fit()), 1
    )
    yield format_comparison(
        "Row code lengths, N = 1e5, d = 5 (statsmodels)", seconds, peer_seconds, "50×"
    )

    x, y = generate_correlated_data(1_000_000, 20, 5)
    seconds = measure_cpu_time(partial(mm.select, x, y), 2)
    tracemalloc.start()
    mm.select(x, y)
    memory_ratio = tracemalloc.get_traced_memory()[1] / (x.nbytes + y.nbytes)
    yield [
        "N = 1e6, p = 20",
        f"{format_duration(seconds)}, {memory_ratio:.1f}× the input",
        "",
        "",
        "2 s, 2×",
    ]


if __name__ == "__main__":
    print_table(
        "Regression and selection", ["Work", "Ours", "Peer", "Gain", "Target"], measure_rows()
    )
