"""Timing and tables for the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence


def measure_cpu_time(function: Callable[[], object], repeats: int = 5, calls: int = 1) -> float:
    """Return the minimum CPU seconds per call over `repeats` runs, after one warm-up call."""
    function()
    timings = []
    for _ in range(repeats):
        start = time.process_time()
        for _ in range(calls):
            function()
        timings.append((time.process_time() - start) / calls)
    return min(timings)


def format_duration(seconds: float) -> str:
    """Format `seconds` in s, ms, µs or ns."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def format_comparison(label: str, seconds: float, baseline: float, target: str) -> list[str]:
    """Return a table row that compares `seconds` with the `baseline` time of another library."""
    speedup = format_ratio(baseline / seconds)
    return [label, format_duration(seconds), format_duration(baseline), speedup, target]


def format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×"
