"""Each feature through Python and the command line, from a cold start, with peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.designs import generate_correlated_data
from benchmarks.timing import format_duration, print_table
from minimaxsym.cli.cache import DIRECTORY_VARIABLE

PROGRAM = str(Path(sys.executable).with_name("minimaxsym"))
SMALL_ROWS = 100
FORMULA = "y ~ x0 + x1 + x2 + x3 + x4"
# The rows of the large input, the command, and the same in Python, where d is the file's table.
FEATURES = [
    (10**6, "predict normal FILE -c y", "mm.derive('normal').fit(d['y']).interval(0.95)"),
    (10**5, "predict gumbel FILE -c y", "mm.derive('gumbel').fit(d['y']).interval(0.95)"),
    (10**5, "predict logistic FILE -c y", "mm.derive('logistic').fit(d['y']).interval(0.95)"),
    (
        10**5,
        "predict gumbel FILE -c y --by site",
        "mm.derive('gumbel').fit(d['y'].to_numpy().reshape(-1, 25), axis=1).interval(0.95)",
    ),
    (10**6, "score normal FILE -c y --csv", "mm.derive('normal').scores(d['y'])"),
    (10**4, "score gumbel FILE -c y --csv", "mm.derive('gumbel').scores(d['y'])"),
    (
        10**5,
        "compare normal gumbel logistic FILE -c y",
        "mm.compare(d['y'], ['normal', 'gumbel', 'logistic'])",
    ),
    (10**6, f"regress '{FORMULA}' FILE", f"mm.regress('{FORMULA}', d).coefficients"),
    (10**6, f"select '{FORMULA}' FILE", f"mm.select('{FORMULA}', d).inclusion_weights"),
    (10**6, "compress FILE -c y -o FILE.mxs --force", "mm.compress(d['y'].to_numpy())"),
    (10**6, "decompress FILE.mxs", "mm.decompress(open(sys.argv[1] + '.mxs', 'rb').read())"),
]
CACHED_FAMILIES = ["normal", "gumbel", "logistic", "laplace", "student-t --set nu=4"]
NO_INPUT = [
    ("derive normal", "repr(mm.derive('normal'))"),
    ("verify normal", "mm.derive('normal').verify()"),
    ("export normal -l c", "mm.derive('normal').export('c')"),
]


def measure_process(*command: str, repeats: int = 2) -> tuple[float, float]:
    """Return the minimum wall time, and the peak memory in MB."""
    results = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        results.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(results)


def measure_both_interfaces(command: str, code: str, path: str = "") -> list[str]:
    reading = "import polars; d = polars.read_csv(sys.argv[1]); " * ("d[" in code or ", d)" in code)
    python = measure_process(
        sys.executable, "-c", f"import sys, minimaxsym as mm; {reading}{code}", path
    )
    shell = measure_process(PROGRAM, *(word.replace("FILE", path) for word in shlex.split(command)))
    return [f"{format_duration(seconds)}, {memory:.0f} MB" for seconds, memory in (python, shell)]


def write_data(directory: str, rows: int) -> None:
    x, y = generate_correlated_data(rows, 5, 2)
    columns = {
        "site": np.arange(rows) // 25,
        "y": y.round(3),
        **{f"x{k}": x[:, k].round(3) for k in range(5)},
    }
    pl.DataFrame(columns).write_csv(f"{directory}/{rows}.csv")


def measure_features(directory: str) -> Iterator[list[str]]:
    for command, code in NO_INPUT:
        yield [f"`{command}`", "", *measure_both_interfaces(command, code)]
    for large_rows, command, code in FEATURES:
        label = command.partition(" FILE")[0].partition(" '")[0] + " --by" * ("--by" in command)
        for rows in (SMALL_ROWS, large_rows):
            yield [
                f"`{label}`",
                f"{rows:,}",
                *measure_both_interfaces(command, code, f"{directory}/{rows}.csv"),
            ]


def measure_startup(directory: str) -> Iterator[list[str]]:
    def measure_python(code: str) -> float:
        return measure_process(sys.executable, "-c", code, repeats=7)[0]

    yield [
        "`import minimaxsym`, with Python's own start",
        format_duration(measure_python("import minimaxsym")),
        "",
        "50 ms",
    ]
    yield [
        "`--help`",
        format_duration(measure_process(PROGRAM, "--help", repeats=7)[0]),
        "",
        "200 ms",
    ]

    def measure_command(command: str, module: str, target: str, is_cached: bool) -> list[str]:
        """The first of the repeats fills the cache."""
        os.environ[DIRECTORY_VARIABLE] = f"{directory}/cache" if is_cached else ""
        words = [w.replace("FILE", f"{directory}/{SMALL_ROWS}.csv") for w in shlex.split(command)]
        seconds = measure_process(PROGRAM, *words, repeats=7)[0]
        ratio = seconds / measure_python(f"import {module}")
        label = f"`{command.partition(' FILE')[0]}`" + ", repeated" * is_cached
        return [label, format_duration(seconds), f"{ratio:.2f}× `import {module}`", target]

    for family in CACHED_FAMILIES:
        yield measure_command(f"predict {family} FILE -c y", "scipy.stats", "0.5×", True)
    yield measure_command("derive normal", "sympy", "3×", False)
    for family in ("normal", "gumbel"):
        yield measure_command(f"predict {family} FILE -c y", "scipy.stats", "2×", False)


if __name__ == "__main__":
    if len(sys.argv) > 1:  # a child would inherit this process's peak memory, so write elsewhere
        for count in {SMALL_ROWS, *(feature[0] for feature in FEATURES)}:
            write_data(sys.argv[1], count)
        sys.exit()
    os.environ[DIRECTORY_VARIABLE] = ""
    with tempfile.TemporaryDirectory() as data_directory:
        subprocess.run([sys.executable, "-m", "benchmarks.end_to_end", data_directory], check=True)
        print_table(
            "From a cold start",
            ["Work", "Time", "Against", "At most"],
            measure_startup(data_directory),
        )
        print_table(
            "Python and the command line",
            ["Feature", "Rows", "Python", "Command line"],
            measure_features(data_directory),
        )
