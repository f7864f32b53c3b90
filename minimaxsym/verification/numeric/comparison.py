"""Compare two sequences of numbers that should agree, refining any quadrature as needed."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minimaxsym.checker.report import FAILED, NUMERIC, UNCHECKED, Check
from minimaxsym.numerics.arrays import Array
from minimaxsym.verification.numeric.evaluation import Value, WorkLimitError

type Sides = Sequence[Sequence[Value]]

MAX_SAMPLING_ERROR = 0.03  # relative
_MAX_UNRESOLVED_DIFFERENCE = 1e-3
_CONVERGED_DIFFERENCE = 1e-11
_STANDARD_ERRORS = 7


class CheckMessages(NamedTuple):
    """The `detail` of a check for each status, and the names of the two sides."""

    proved: str
    agrees: str
    fails: str
    labels: tuple[str, str]


@dataclass(frozen=True)
class NumericComparison:
    """Two sides as a function of the quadrature level, and the arguments behind each element."""

    compute_sides: Callable[..., Sides]
    describe_point: Callable[..., dict[str, object]]
    levels: Sequence[int] = (0,)  # a single level means that there is no quadrature
    tolerance: float = 1e-9
    is_first_exact: bool = False  # then a NaN on that side is not a quadrature's fault
    sampling_error: float = 0.0  # the relative standard error of a Monte Carlo estimate


def run_comparisons(
    name: str, messages: CheckMessages, comparisons: Iterable[NumericComparison]
) -> Check:
    """Failed if one comparison fails; checked if at least one converges on values other than 0."""
    differences_found = []
    for comparison in comparisons:
        if not comparison.sampling_error < MAX_SAMPLING_ERROR:
            continue
        differences, bounds, sides = _refine_comparison(comparison)
        if (differences > bounds).any():
            index = int(np.argmax(np.where(differences > bounds, differences, 0)))
            values = {k: float(side[index]) for k, side in zip(messages.labels, sides, strict=True)}
            return Check(
                name, FAILED, messages.fails, None, comparison.describe_point(index) | values
            )
        limit = 0.1 if comparison.sampling_error else _MAX_UNRESOLVED_DIFFERENCE
        if differences.max() < limit and any(value != 0 for side in sides for value in side):
            differences_found += [differences.max(), comparison.sampling_error, 1e-15]
    if not differences_found:
        return Check(name, UNCHECKED, "No numeric method converges within the work limit.")
    digits = math.floor(1e-9 - math.log10(max(differences_found)))
    return Check(name, NUMERIC, messages.agrees, digits)


def _refine_comparison(comparison: NumericComparison) -> tuple[Array, Array | float, Sides]:
    """The relative differences at the last level reached, their error bounds, and the sides."""
    tolerance = comparison.tolerance + _STANDARD_ERRORS * comparison.sampling_error
    differences = np.array([np.nan])
    bounds: Array | float = np.inf
    sides: Sides = ()
    for level in comparison.levels:
        try:
            coarse, sides = sides, comparison.compute_sides(level)
        except WorkLimitError:
            break
        differences = _compute_differences(*sides)
        if len(comparison.levels) == 1:
            return differences, tolerance, sides
        if coarse:
            change = _compute_differences(coarse[1], sides[1])
            change += 0 if comparison.is_first_exact else _compute_differences(coarse[0], sides[0])
            bounds = np.where(change < 0.05, tolerance + 10 * change, np.inf)
        is_refuted = (differences > np.maximum(10 * bounds, 0.01)).any()
        if is_refuted or differences.max() < _CONVERGED_DIFFERENCE:
            break
    return differences, bounds, sides


def _compute_differences(first: Sequence[Value], second: Sequence[Value]) -> Array:
    """Relative differences, which are 1 where a side is not finite."""
    pairs = zip(first, second, strict=True)
    with np.errstate(all="ignore"):
        differences = [0.0 if a == b == 0 else abs(a - b) / max(abs(a), abs(b)) for a, b in pairs]
    return np.nan_to_num(np.array(differences, float), nan=1.0, posinf=1.0)
