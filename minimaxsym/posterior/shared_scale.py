"""The posterior model of one scale that the coordinates of a vector share.

At a given scale the coordinates are separate location families, whose marginals are known. The
remaining parameter t is the log of the scale's excess over the least one that the support allows.
"""

from collections.abc import Callable, Iterator

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import QuadratureIntervals, build_intervals
from minimaxsym.posterior.integrators.adaptive import InnerAxis, RowIntegrand
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.model import PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import ImproperPosteriorError

_LOG_TRUNCATION = -33.0  # the log of the integrand, relative to its maximum, at a grid's ends
_GRID_TOLERANCE = 1e-13  # a margin for the kinks that a bounded support causes
_HALVING_COUNT = 7


class SharedScaleModel(PosteriorModel):
    """The nodes hold t as their offset."""

    dimension = 1

    def __init__(
        self,
        log_integrand: Callable[[Array], Array],
        size: float,
        data_range: float,
        support_length: float,
    ) -> None:
        """`log_integrand` takes scales, and is per unit of the scale."""
        self.log_integrand, self.size = log_integrand, size
        self.min_scale = data_range / support_length
        self.unit = self.min_scale or data_range or 1.0
        self._cache: dict[float, float] = {}  # each evaluation may be a quadrature of its own

    def compute_log_integrand(self, nodes: Nodes) -> Array:
        return self._evaluate_cached(nodes.offset.ravel()).reshape(nodes.offset.shape)

    def build_nodes(self, t: Array) -> Nodes:
        scale = self.min_scale + self.unit * np.exp(t)
        return Nodes(0 * t, 0 * t, t, 1 / scale, -np.log(scale))

    def generate_grids(self) -> Iterator[Grid]:
        low, high = self._bracket_mass()
        t = np.linspace(low, high, 17)
        for _ in range(_HALVING_COUNT):
            t = self._truncate_grid(t)
            t = np.insert(t, np.arange(1, len(t)), (t[1:] + t[:-1]) / 2)
            yield Grid(self.build_nodes(t), np.diff(t).mean(), _GRID_TOLERANCE)

    def build_axis(self, points: Array) -> SharedScaleAxis:
        return SharedScaleAxis(self, self._bracket_mass())

    def _evaluate_cached(self, t: Array) -> Array:
        if len(new := np.setdiff1d(t, [*self._cache])):
            excess = self.unit * np.exp(new)
            logs = self.log_integrand(self.min_scale + excess) + np.log(excess)
            self._cache.update(zip(new.tolist(), logs.tolist(), strict=True))
        return np.array([self._cache[point] for point in t.tolist()])

    def _bracket_mass(self) -> Array:
        """Two values of t that enclose the mass, by steps outward from 0."""
        points, logs = [0.0], [*self._evaluate_cached(np.zeros(1))]
        for direction in (1, -1):
            t, previous, step = 0.0, logs[0], self.size**-0.5
            while t == 0 or logs[-1] >= max(logs) + _LOG_TRUNCATION:
                if abs(t) > 100:
                    raise ImproperPosteriorError(
                        "the marginal's integrand has not decayed at a scale "
                        f"{np.exp(t):.0e} times the data's range: too many values are tied"
                    )
                t += direction * step
                points.append(t)
                logs.extend(self._evaluate_cached(np.array([t])))
                step, previous = min(step * (2 if logs[-1] > previous - 2 else 1), 4), logs[-1]
        return self._truncate_grid(np.sort(points))[[0, -1]]

    def _truncate_grid(self, t: Array) -> Array:
        """The points that carry mass, and one more on each side."""
        logs = self._evaluate_cached(t)
        (index,) = np.nonzero(logs >= logs.max() + _LOG_TRUNCATION)
        return t[max(index[0] - 1, 0) : index[-1] + 2]


class SharedScaleAxis(InnerAxis):
    analytic = False

    def __init__(self, model: SharedScaleModel, ends: Array) -> None:
        self.model, self.ends = model, ends

    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        width = np.full(2, np.ptp(self.ends) / 4)
        return build_intervals(np.zeros(2, int), self.ends, width, np.zeros(2, bool), bounded=True)

    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        return self.model.build_nodes(self.ends[breakpoint, None] + offsets)
