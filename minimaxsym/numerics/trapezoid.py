"""Error estimates for trapezoid rules, which converge exponentially on an analytic integrand."""

from functools import cache
from itertools import product

import numpy as np

from minimaxsym.numerics.arrays import Array

# If the rule on every second node, or every third, differs from the whole rule by this much, the
# whole rule's relative error is at most about the square of the first, or the cube of the second.
_SUBRULE_DIFFERENCES = {2: 1e-6, 3: 3e-4}
_BOUNDARY_MASS = 1e-12
_ERROR_AT_LIMITS = 1e-9  # the relative error reported when a check is at its limit above


@cache
def build_check_columns(shape: tuple[int, ...], periodic: bool = False) -> Array:
    """For a grid's nodes in C order: a column of ones, then one for each scaled check.

    The lengths of a periodic grid must be multiples of 6, so that both subrules are periodic too.
    """
    index = np.indices(shape).reshape(len(shape), -1).T
    on_boundary = ((index == 0) | (index + 1 == shape)).any(1) & (not periodic)
    columns = [np.ones(len(index)), on_boundary / _BOUNDARY_MASS]
    for period, difference in _SUBRULE_DIFFERENCES.items():
        for frequency in product(range(period), repeat=len(shape)):
            if next(filter(None, frequency), 0) == 1:  # one of each conjugate pair
                phase = 2 * np.pi / period * (index @ frequency)
                columns += [f(phase) / difference for f in (np.cos, np.sin)[: period - 1]]
    return np.column_stack(columns)


def sum_with_errors(masses: Array, check_columns: Array) -> tuple[Array, Array]:
    """Each row's sum, and an estimate of its absolute error; infinite if the sum underflows."""
    checks = masses @ check_columns
    totals = checks[..., 0]
    ratios = np.abs(checks[..., 1:]).max(-1) / totals
    return totals, np.where(totals > 1e-200, _ERROR_AT_LIMITS * ratios**2 * totals, np.inf)
