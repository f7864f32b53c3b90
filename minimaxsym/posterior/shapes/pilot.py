"""Find where a constant's posterior lies, and a polynomial near its log marginal, in few fits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.posterior import ImpossibleDataError, ImproperPosteriorError
from minimaxsym.posterior.shapes.prior import ShapePrior

type LogMarginals = Callable[[Array], Array]  # of values of the constant

_POINT_COUNT = 9
_MAX_SERIES_ERROR, _MAX_OMITTED_MASS = 0.5, 1e-3
_MAX_LOG_DISTANCE, _MAX_DISTANCE = 40.0, 1e15  # of a search; the second is in quartile ranges


class Pilot(NamedTuple):
    """Outside the range of coordinates from `low` to `high`, the posterior is negligible."""

    low: float
    high: float
    series: Array  # Chebyshev coefficients of the approximate log marginal on that range
    feasible_ends: tuple[float, float]  # beyond which the prior or the marginal is zero

    def evaluate_series(self, u: Array) -> Array:
        return chebyshev.chebval(
            (2 * u - self.low - self.high) / (self.high - self.low), self.series
        )


class PilotSearch:
    """`log_depth` is the drop of the log posterior density beyond which it is negligible."""

    def __init__(self, prior: ShapePrior, log_marginals: LogMarginals, log_depth: float) -> None:
        self.prior, self.log_marginals, self.log_depth = prior, log_marginals, log_depth
        self.ends, self.omitted_mass = prior.ends, 0.0

    def find_pilot(self) -> Pilot:
        low, high = self.ends if np.isfinite(self.ends).all() else self._bracket_mass()
        count = _POINT_COUNT
        while True:
            t = chebyshev.chebpts1(count)
            u = (low + high + (high - low) * t) / 2
            marginals = self.log_marginals(self.prior.compute_values(u))
            if not np.isfinite(marginals).all():
                if (ends := self._exclude_impossible(u, marginals > -np.inf)) is None:
                    return Pilot(low, high, np.zeros(1), tuple(self.ends))
                low, high = max(low, ends[0]), min(high, ends[1])
                continue
            series = marginals @ chebyshev.chebvander(t, count - 1) * (2 / count)
            series[0] /= 2
            pilot = Pilot(low, high, series, tuple(self.ends))
            if np.abs(series[-2:]).sum() < _MAX_SERIES_ERROR + 1e-13 * abs(series[0]):
                return pilot
            narrower = self._select_mass(np.r_[low, u, high], marginals + self.prior.logpdf(u))
            if np.ptp(narrower) < 0.8 * (high - low):
                low, high = narrower
            elif count > _POINT_COUNT:
                return pilot
            else:
                count *= 3  # these points include the earlier ones

    def _select_mass(self, padded: Array, logs: Array) -> Array:
        """The neighbours of the points that carry mass. `padded` has one more at each end."""
        (index,) = np.nonzero(logs >= logs.max() - self.log_depth)
        return padded[[index[0], index[-1] + 2]]

    def _compute_log_density(self, u: float) -> float:
        point = np.array([u])
        return (self.log_marginals(self.prior.compute_values(point)) + self.prior.logpdf(point))[0]

    def _bracket_mass(self) -> Array:
        """Step outward from the prior's median, towards each end that is infinite."""
        first, start, third = self.prior.compute_coordinates(np.array(self.prior.quartiles))
        unit = min(third - first, 1.0) if self.prior.is_logarithmic else third - first
        max_distance = _MAX_LOG_DISTANCE if self.prior.is_logarithmic else _MAX_DISTANCE * unit
        logs = {start: self._compute_log_density(start)}
        for sign, end in zip((-1, 1), self.ends, strict=True):
            u, step = start, unit
            while np.isinf(end) and logs[u] >= max(logs.values()) - self.log_depth:
                if abs(u - start) > max_distance:
                    if logs[u] == -np.inf:
                        break
                    raise ImproperPosteriorError(
                        f"the posterior of {self.prior.name} has not decayed at "
                        f"{self.prior.compute_values(u):.3g}: give it a value, or a prior with "
                        "a bounded range"
                    )
                previous, inner, u = logs[u], u, u + sign * step
                try:
                    logs[u] = self._compute_log_density(u)
                except ConvergenceError, ImproperPosteriorError:
                    if step > unit / 2:
                        u, step = inner, step / 2
                        continue
                    if not self._cut_range(logs, int(sign > 0), inner - sign * step):
                        raise
                    break
                step *= 1.0 if logs[u] < previous - self.log_depth / 6 or step < unit else 1.6
        points = np.sort([*logs])
        padded = np.r_[self.ends[0], points, self.ends[1]]
        bracket = self._select_mass(padded, np.array([logs[point] for point in points]))
        return np.where(np.isinf(bracket), points[[0, -1]], bracket)

    def _cut_range(self, logs: dict[float, float], side: int, end: float) -> bool:
        """End the range short of values that floats cannot fit, if little mass lies beyond."""
        share = np.exp(self._compute_log_density(end) - max(logs.values()))
        for point in [point for point in logs if (point > end) == side]:
            del logs[point]
        self.ends[side], self.omitted_mass = end, self.omitted_mass + share
        return bool(share < _MAX_OMITTED_MASS)

    def _exclude_impossible(self, u: Array, is_possible: Array) -> Array | None:
        """Move the ends to where the data become impossible; None if that is inside the range."""
        if not is_possible.any():
            u = np.r_[u[0] - np.diff(u)[0] / 8.3, u, u[-1] + np.diff(u)[0] / 8.3].clip(*self.ends)
            is_possible = self.log_marginals(self.prior.compute_values(u)) > -np.inf
        if not is_possible.any():
            raise ImpossibleDataError(
                f"this family cannot produce these data at any {self.prior.name} that was tried "
                f"between {self.prior.lower:g} and {self.prior.upper:g}; check the prior"
            )
        first, last = np.flatnonzero(is_possible)[[0, -1]]
        for side, inner, outer in ((0, first, first - 1), (1, last, last + 1)):
            if 0 <= outer < len(u):
                self.ends[side] = self._bisect_edge(u[inner], u[outer])
        return self.ends if is_possible[first : last + 1].all() else None

    def _bisect_edge(self, possible: float, impossible: float) -> float:
        for _ in range(40):
            middle = (possible + impossible) / 2
            if self.log_marginals(self.prior.compute_values(np.array([middle])))[0] > -np.inf:
                possible = middle
            else:
                impossible = middle
        return possible
