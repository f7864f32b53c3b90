"""Correlated fits against the sample size, shrinkage rules, and twice-universal weights."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import minimaxsym as mm
from benchmarks.timing import format_duration, measure_cpu_time, print_table

FAMILIES = ("normal", "laplace", "uniform")


def generate_calls() -> Iterator[tuple[str, Callable[[], object]]]:
    series, q = np.random.default_rng(0).normal(size=10**6), mm.derive("normal", correlation="ar1")
    for size in (20, 10**4, 10**6):
        yield f"AR(1) fit, m = {size:,}", partial(q.fit, series[:size], rho=0.5)
    yield "AR(1) code lengths, m = 1,000,000", partial(q.code_lengths, series, rho=0.5)
    q, rows = mm.derive("normal", "location", dim=5, prior="strawderman"), series.reshape(-1, 5)
    yield "Strawderman density at 200,000 points", partial(q.fit(rows[:4]).logpdf, rows)
    yield "Strawderman risk at 41 norms", partial(q.compute_risk, np.linspace(0, 8, 41), 2)


def measure_weights() -> Iterator[list[object]]:
    families = [*map(mm.derive, FAMILIES)]
    for m, n in ((2, 1), (2, 3), (2, 28), (10, 20)):
        rule = (solve := partial(mm.solve_twice_universal, families, m, n))()
        duration = format_duration(measure_cpu_time(solve, repeats=1))
        yield [m, n, rule.method, f"{rule.upper:.6g}", f"{rule.upper - rule.lower:.1e}", duration]


if __name__ == "__main__":
    times = ([name, format_duration(measure_cpu_time(call, 3))] for name, call in generate_calls())
    print_table("Correlated errors and shrinkage", ("Call", "Time"), times)
    header = ("m", "n", "Method", "Upper bound, nats", "Gap", "Time")
    print_table(f"Twice-universal weights: {', '.join(FAMILIES)}", header, measure_weights())
