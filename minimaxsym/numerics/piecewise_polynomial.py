"""Piecewise polynomial approximation of smooth functions, by Chebyshev interpolation."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError

TERM_COUNT = 12
_CHEBYSHEV_ROOTS = np.polynomial.chebyshev.chebpts1(TERM_COUNT)
CHEBYSHEV_TO_MONOMIAL = np.array(
    [
        np.pad(np.polynomial.chebyshev.cheb2poly(row), (0, TERM_COUNT - 1 - degree))
        for degree, row in enumerate(np.eye(TERM_COUNT))
    ]
)
_BRANCH_STRIDE = 4096.0  # separates the branches in one sorted key; |x| stays below half of it
_MAX_BISECTIONS, _MAX_UNCONVERGED_PANELS = 30, 1000


class PiecewisePolynomial(NamedTuple):
    """One or more functions (branches) of one variable, as polynomials on sorted panels."""

    branch: Array
    low: Array
    high: Array
    coefficients: Array  # (power, panel), in a local variable t that runs from -1 to 1

    @classmethod
    def from_panels(cls, groups: Iterable[tuple[Array, ...]]) -> PiecewisePolynomial:
        """From groups of panels in any order, each as (branch, low, high, Chebyshev series)."""
        branch, low, high, series = map(np.concatenate, zip(*groups, strict=True))
        order = np.lexsort((low, branch))
        coefficients = (series[order] @ CHEBYSHEV_TO_MONOMIAL).T.copy()
        return cls(branch[order], low[order], high[order], coefficients)

    def find_panels(self, x: Array, branch: Array | None = None) -> Array:
        """The last panel that starts at or below each x, or else the first."""
        if branch is None:
            return np.searchsorted(self.low[1:], x, "right")
        keys = self.branch * _BRANCH_STRIDE + self.low
        return np.searchsorted(keys[1:], branch * _BRANCH_STRIDE + x, "right")

    def evaluate_points(self, x: Array, branch: Array | None = None) -> Array:
        """The values at x, which must lie within the branch's range."""
        panel = self.find_panels(x, branch)
        centre, scale = (self.low + self.high) / 2, 2 / (self.high - self.low)
        return self.evaluate_panels(panel, (x - centre.take(panel)) * scale.take(panel))

    def evaluate_panels(self, panel: Array | int, t: Array) -> Array:
        """Each panel's polynomial at the local variable t, by Horner's rule."""
        values = self.coefficients[-1].take(panel) * t
        for coefficients in self.coefficients[-2:0:-1]:
            values += coefficients.take(panel)
            values *= t
        values += self.coefficients[0].take(panel)
        return values


def fit_chebyshev(t: Array, values: Array) -> tuple[Array, Array]:
    """Each row's Chebyshev series through `values` at the nodes `t`, and an error estimate."""
    basis = np.polynomial.chebyshev.chebvander(t, TERM_COUNT - 1)
    series = np.linalg.solve(basis, (values - values[:, :1])[..., None])[..., 0]
    series[:, 0] += values[:, 0]
    return series, np.abs(series[:, -2:]).sum(1)


def tabulate_function(
    function: Callable[[Array, Array], Array], edges: list[Array], tolerance: float = 2e-13
) -> PiecewisePolynomial:
    """Bisect the panels between each branch's `edges` until function(x, branch) is resolved."""
    branch = np.concatenate([np.full(len(e) - 1, index) for index, e in enumerate(edges)])
    low, high = np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges])
    groups = []
    for bisection_count in range(_MAX_BISECTIONS):
        x = low[:, None] + (high - low)[:, None] * (1 + _CHEBYSHEV_ROOTS) / 2
        values = function(x.ravel(), np.repeat(branch, TERM_COUNT)).reshape(x.shape)
        series, errors = fit_chebyshev(_CHEBYSHEV_ROOTS, values)
        # A bisection divides a truncation error by 4,000; what survives many is rounding noise.
        allowed = tolerance * min(2.0 ** max(bisection_count - 4, 0), 256)
        converged = errors <= allowed * np.maximum(1, np.abs(series[:, 0]))
        groups.append((branch[converged], low[converged], high[converged], series[converged]))
        if converged.all():
            return PiecewisePolynomial.from_panels(groups)
        branch, low, high = branch[~converged], low[~converged], high[~converged]
        if len(branch) > _MAX_UNCONVERGED_PANELS:
            break
        middle = (low + high) / 2
        branch, low, high = np.tile(branch, 2), np.append(low, middle), np.append(middle, high)
    raise ConvergenceError("the density oscillates too much for piecewise polynomials to follow")
