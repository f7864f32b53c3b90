"""Compilation with Numba."""

from collections.abc import Callable

lazy import numba


def compile_cached[**P, R](function: Callable[P, R], **options: object) -> Callable[P, R]:
    """`numba.njit(**options)(function)`, cached on disk if any cache directory is writable.

    Numba invalidates the cache only when the file that defines `function` changes.
    """
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable cache directory
        return numba.njit(**options)(function)
