"""What the fits of any density under a matrix group share."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
lazy from scipy.optimize import minimize

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.predictive.form import DegenerateError
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.vectors.family import BoundFamily, check_finite_spread, check_full_rank
from minimaxsym.predictive.vectors.plug_in import VectorPlugIn
from minimaxsym.predictive.vectors.predictive import StoredRowsPredictive
lazy from minimaxsym.numerics.transform import IDENTITY_TRANSFORM, ShiftedTransform
lazy from minimaxsym.posterior.nodes import Nodes
lazy from minimaxsym.predictive.integral.plug_in import LinePlugIn

MAX_ROWS = 5000
LOG_FLOOR = math.log(1e-3)  # of a density, relative to a typical one; `error` holds above it
FAR_ERROR = 1e-2  # relative, below that floor


class MatrixPredictive(StoredRowsPredictive):
    """It works on whitened rows w, where x = centre + w @ factor, with an upper triangular factor.

    `error` bounds the relative error of the density, except where that is below `LOG_FLOOR`.
    """

    has_costly_density = True
    _log_typical_density: float

    def __init__(self, bound_family: BoundFamily, x: Array, counts: Array) -> None:
        super().__init__(bound_family, x, counts)
        bound_family.check_sample_size(size := counts.sum())
        if len(x) > MAX_ROWS:
            raise MinimaxError(
                f"under a matrix group, this density takes at most {MAX_ROWS} rows, not {len(x)}"
            )
        self.m = int(size)
        self._base = build_base_density(bound_family.family)
        with np.errstate(all="ignore"):
            origin = x[0] * bound_family.group.has_location
            self._centre = origin + counts / size @ (x - origin) * bound_family.group.has_location
            factor = np.linalg.qr((x - self._centre) * np.sqrt(counts)[:, None], "r")
            check_finite_spread(factor)
            check_full_rank(factor, np.abs(x).max(0), size)
            self._factor = factor * np.sign(np.diag(factor))[:, None] / math.sqrt(size)
            self._log_volume = float(np.log(np.diag(self._factor)).sum())
            self._rows = self._whiten_rows(x)
            self._integrate_posterior()

    @classmethod
    def from_observations(cls, bound_family: BoundFamily, rows: Observations) -> Self:
        return cls(
            bound_family, np.array(bound_family.transform_observations(rows.values.T)), rows.weights
        )

    @abstractmethod
    def _integrate_posterior(self) -> None:
        """Set `error` and `_log_typical_density`."""

    @abstractmethod
    def _estimate_log_densities(self, w: Array) -> tuple[Array, Array]:
        """On the existing nodes: the whitened rows' log densities, and their errors."""

    @abstractmethod
    def _estimate_inverse(self) -> Array:
        """A matrix with z = (w, 1) @ matrix, near which the likelihood has its maximum."""

    @cached_property
    def plug_in(self) -> Predictive:
        with np.errstate(all="ignore"):
            inverse = self._maximize_likelihood(self._estimate_inverse())
        matrix = np.linalg.solve(inverse[:-1], self._factor)
        identity = Nodes(*np.array([[0.0], [0], [0], [1], [0]]))
        transform = ShiftedTransform(IDENTITY_TRANSFORM, np.zeros(1))
        base = LinePlugIn(self._base, transform, identity, (), self.m)
        return VectorPlugIn(self, base, self._centre - inverse[-1] @ matrix, matrix)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, with a relative error below {self.error:.0e}>"

    def _logpdf(self, x: Array) -> Array:
        logs, errors = self._estimate_log_densities(self._whiten_rows(x))
        is_far = logs < self._log_typical_density + LOG_FLOOR
        is_accurate = 2 * errors <= np.where(is_far, max(FAR_ERROR, self.error), self.error)
        is_accurate &= logs > self._log_typical_density + 3 * LOG_FLOOR
        logs -= self._log_volume
        for index in np.flatnonzero(~is_accurate):
            logs[index] = self._joint_logpdf(x[index, None])
        return logs

    def _joint_logpdf(self, x: Array) -> float:
        """The change that the rows make to the log marginal, whose nodes then adapt to them."""
        try:
            extended = self._append_rows(x, np.ones(len(x)))
        except ImproperPosteriorError as error:
            return error.log_marginal
        except DegenerateError:  # so far away that the other rows round onto a line
            raise MinimaxError("a point is too far from the data for floating point") from None
        return extended._compute_log_marginal() - self._compute_log_marginal()

    def _whiten_rows(self, x: Array) -> Array:
        return solve_triangular(self._factor, (x - self._centre).T, trans="T", check_finite=False).T

    def _list_probes(self) -> Array:
        """Whitened rows across the data, at which the error is measured."""
        order = np.argsort(np.hypot.reduce(self._rows, axis=1))
        rows = self._rows[order[np.linspace(0, 0.85 * (len(order) - 1), 6).astype(int)]]
        return 0.8 * rows + 0.2 * np.roll(rows, 1, axis=0)

    def _maximize_likelihood(self, start: Array) -> Array:
        """By the simplex method, restarted, since the maximum may lie on a kink or an edge."""
        group, rows = (
            self.bound_family.group,
            np.column_stack([self._rows, np.ones(len(self._rows))]),
        )
        is_free = np.triu(np.ones(start.shape, bool), 0 if group.is_triangular else -self.dim)
        is_free[-1] = group.has_location

        def compute_loss(entries: Array) -> float:
            start[is_free] = entries
            log_likelihood = self._counts @ self._base.logpdf(rows @ start).sum(1)
            return -np.fmax(
                log_likelihood / self.m + np.linalg.slogdet(start[:-1]).logabsdet, -1e300
            )

        entries, loss = start[is_free], np.inf
        for _ in range(20):
            options = {"xatol": 1e-8, "fatol": 1e-13, "adaptive": True, "maxfev": 5000}
            search = minimize(compute_loss, entries, method="Nelder-Mead", options=options)
            entries, gain, loss = search.x, loss - search.fun, search.fun
            if gain < 1e-11:
                break
        if not (gain < 1e-6 and loss < 1e300 and np.abs(entries).max() < 1e6):
            raise MinimaxError("plug_in needs a maximum of the likelihood, but none was found")
        start[is_free] = entries
        return start
