"""Calls that were slow in release 0.1.0, timed there and here, each in a process of its own."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.timing import format_duration, format_ratio, measure_cpu_time, print_table

ROOT, RELEASE, TIMEOUT = Path(__file__).parent.parent, "48dc86a", 15
# The call runs once on a small input first, so that deriving and compiling are not timed.
PROGRAM = """
import signal, sys, time
import numpy as np
import minimaxsym as mm

rng = np.random.default_rng(0)
laplace, cauchy = mm.derive("laplace"), mm.derive("cauchy")
gamma = mm.derive("z^2*exp(-z)", "location-scale", support="z > 0")
triangular = mm.derive("1 - abs(z)", "location-scale", support=(-1, 1))


def regress(rows, columns, errors, **constants):
    X = rng.normal(size=(rows, columns))
    draw = {"laplace": rng.laplace, "gumbel": rng.gumbel}.get(errors)
    noise = draw(size=rows) if draw else rng.standard_t(4, rows)
    return mm.regress(X, X.sum(1) + noise, errors=errors, **constants)


def select(rows, columns):
    X = rng.normal(size=(rows, columns))
    return mm.select(X, X[:, :3].sum(1) + rng.normal(size=rows))


def censor(size):
    values, limits = rng.laplace(size=size), rng.laplace(1, size=size)
    return laplace.fit(np.minimum(values, limits), censored=values > limits)


def run_call(size):
    return %s


run_call(None)
signal.setitimer(signal.ITIMER_PROF, %s)
start = time.process_time()
run_call(True)
print(time.process_time() - start)
"""
CALLS = {
    "`select` 200 × 25, one averaged interval": (
        "select(200, p := 25 if size else 21).predict(rng.normal(size=p)).interval(0.9)"
    ),
    "`select` 200 × 20, 100 intervals": (
        "select(200, p := 20 if size else 16).predict(rng.normal(size=(100, p))).interval(0.9)"
    ),
    "`regress`, Laplace, 100 × 3, 100 intervals": (
        "regress(100, 3, 'laplace').predict(rng.normal(size=(100 if size else 1, 3))).interval(0.9)"
    ),
    "`regress`, Student-t, 30 × 1, 100 intervals": (
        "regress(30, 1, 'student-t', nu=4).predict(rng.normal(size=(100 if size else 1, 1)))"
        ".interval(0.9)"
    ),
    "`regress`, Laplace, 1,000 × 8, one interval": (
        "regress(*(s := (1000, 8) if size else (40, 2)), 'laplace').predict([0.5] * s[1])"
        ".interval(0.9)"
    ),
    "`regress`, Gumbel, 10,000 × 3, one interval": (
        "regress(10_000 if size else 50, 3, 'gumbel').predict([0.5] * 3).interval(0.9)"
    ),
    "`z^2*exp(-z)`, `code_lengths` of 500": (
        "gamma.code_lengths(rng.gamma(3, size=500 if size else 5))"
    ),
    "Laplace, m = 10⁴, censored, one quantile": "censor(10_000 if size else 9).ppf(0.99)",
    "Laplace, `scores` of 1,000": "laplace.scores(rng.laplace(size=1000 if size else 5))",
    "Laplace, `risk_estimate(10)`": "laplace.risk_estimate(10, samples=None if size else 5)",
    "Laplace, m = 10⁴, a limit on 18 of 20": (
        "laplace.fit(rng.laplace(size=10_000 if size else 9)).limit(0.95, 'both', n=20, k=18)"
    ),
    "Triangular, m = 1,000, one quantile": (
        "triangular.fit(rng.triangular(-1, 0, 1, 1000 if size else 5)).ppf(0.99)"
    ),
    "Cauchy, m = 10, 500 quantiles": (
        "cauchy.fit(rng.standard_cauchy(10)).ppf(np.linspace(0.001, 0.999, 500 if size else 2))"
    ),
    "Cauchy, 200 sites of 30": (
        "cauchy.fit(rng.standard_cauchy((200 if size else 2, 30)), axis=1).ppf(0.99)"
    ),
}


def time_call(call: str, source_directory: Path) -> float | None:
    """CPU seconds, or None past the timeout."""
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM % (call, TIMEOUT)],
        cwd=source_directory,
        env=os.environ | {"PYTHONPATH": str(source_directory)},
        stdout=subprocess.PIPE,
        check=False,
    )
    if run.returncode > 0:
        raise RuntimeError(f"{call} failed in {source_directory}")
    return float(run.stdout) if run.stdout else None


def compare_with_release(release_directory: Path) -> Iterator[list[str]]:
    for label, call in CALLS.items():
        current, released = (time_call(call, path) for path in (ROOT, release_directory))
        cells = [format_duration(t) if t else f"over {TIMEOUT} s" for t in (current, released)]
        ratio = format_ratio((released or TIMEOUT) / (current or TIMEOUT))
        yield [label, *cells, ratio if released else f"over {ratio}"]


if __name__ == "__main__":
    points = np.random.default_rng(0).normal(size=10**7)
    baseline = format_duration(measure_cpu_time(lambda: stats.t.logpdf(points, 5), repeats=2))
    with tempfile.TemporaryDirectory() as directory:
        archive = Path(directory, "release.tar")
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
        with tarfile.open(archive) as files:
            files.extractall(directory)
        print_table(
            f"Against release 0.1.0; SciPy's t.logpdf on 10⁷ points takes {baseline}",
            ["Call", "Now", "0.1.0", "Ratio (target 10×)"],
            compare_with_release(Path(directory)),
        )
