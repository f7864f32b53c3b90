"""A progress line for long computations."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REFRESH_INTERVAL = 0.2  # seconds


@contextmanager
def report_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that replaces the text of one progress line on standard error.

    It writes only to a terminal, at most once per `_REFRESH_INTERVAL`, and clears the line on exit.
    """
    next_refresh = time.monotonic() + _REFRESH_INTERVAL
    line_length = 0

    def show_message(text: str) -> None:
        nonlocal next_refresh, line_length
        if time.monotonic() >= next_refresh and sys.stderr.isatty():
            line = text[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line.ljust(line_length)}", end="", file=sys.stderr, flush=True)
            next_refresh, line_length = time.monotonic() + _REFRESH_INTERVAL, len(line)

    try:
        yield show_message
    finally:
        if line_length:
            print(f"\r{' ' * line_length}\r", end="", file=sys.stderr, flush=True)
