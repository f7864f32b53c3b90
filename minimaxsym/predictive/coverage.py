"""Limits and bounds as numbers that also say whether their coverage is exact."""

import numpy as np

from minimaxsym.predictive.distribution import FloatOrArray


class Bound(np.float64):
    exact_coverage: FloatOrArray


class BoundArray(np.ndarray):
    exact_coverage: FloatOrArray

    def __array_wrap__(self, array, context=None, return_scalar=False):  # type: ignore[no-untyped-def]
        """The results of arithmetic are no longer bounds."""
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        return np.asarray(self)[index]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class BoundPair(tuple[FloatOrArray, FloatOrArray]):
    exact_coverage: FloatOrArray


def mark_coverage(result: FloatOrArray, exact_coverage: FloatOrArray) -> FloatOrArray:
    """The number, array or pair with the attribute `exact_coverage`."""
    marked: Bound | BoundArray | BoundPair
    if isinstance(result, tuple):
        marked = BoundPair(mark_coverage(end, exact_coverage) for end in result)
    else:
        marked = np.asarray(result).view(BoundArray) if np.ndim(result) else Bound(result)
    marked.exact_coverage = exact_coverage
    return marked
