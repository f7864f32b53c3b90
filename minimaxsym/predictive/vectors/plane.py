"""Any density under the linear or the affine group of the plane."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.transform import read_transform
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.directions import Arc, DirectionGrid, find_feasible_arc
from minimaxsym.posterior.posterior import ImpossibleDataError, ImproperPosteriorError
from minimaxsym.predictive.form import NumericForm
from minimaxsym.predictive.integral.plug_in import LinePlugIn
from minimaxsym.predictive.line import create_line_form
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.matrix import MatrixPredictive
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.groups.coordinates import build_coordinate_family
from minimaxsym.symbolic.haar import compute_haar_density, compute_prior_density
from minimaxsym.symbols import y, z

_SMOOTH_TOLERANCE, _KINKED_TOLERANCE, _MAX_ERROR = 1e-6, 3e-4, 3e-2
_ERROR_MARGIN = 3.0  # of the stated error, over the largest estimate at the probes
_MAX_NODES = 1100


class PlanePredictive(MatrixPredictive):
    """Given two directions, the projections of a future row on them are independent."""

    def _integrate_posterior(self) -> None:
        family, has_location = self.bound_family.family, self.bound_family.group.has_location
        self._prior_power, self._directions = _create_projection_form(family)[1], list[Array]()
        self._arc, power = self._find_arc(), self.m - 2 - has_location - self._prior_power
        if power <= -1:
            raise ImproperPosteriorError(f"under this prior, {self.m} rows are too few")
        count = 32 if self._arc.length == np.pi else 64
        index = np.arange(not self._arc.is_periodic, count)
        # Each refinement adds one batch of fits; `_columns` finds the grid's nodes among them all.
        self._batches = [self._fit_projections(self._arc.compute_angles(index / count)[0])]
        self._columns = np.arange(len(index))
        self._grid = DirectionGrid(self._arc, count, index, self._batches[0].log_marginal, power)
        # Kinks and heavy tails make G itself not smooth where two projections meet.
        is_smooth = not len(self._base.breakpoints) and min(self._base.tail_indices) > 2
        coarser_error = 0.0
        self.error = _SMOOTH_TOLERANCE if is_smooth else _KINKED_TOLERANCE
        while True:
            self._log_total, error = self._grid.compute_log_total()
            if not is_smooth:  # the error falls as the step squared, but one estimate can vanish
                error, coarser_error = max(error, coarser_error / 4), error
            is_last = len(self._grid.index) > _MAX_NODES / 2 or self._grid.count > 2**24
            if is_last or _ERROR_MARGIN * error <= self.error:
                logs, errors = self._estimate_log_densities(self._list_probes())
                error = _ERROR_MARGIN * max(error, errors.max())
                if is_last or error <= self.error:
                    break
            self._refine_grid()
        if not error <= _MAX_ERROR:
            raise ConvergenceError(
                f"the integral over directions has the error {error:.2g}; if many rows lie on one "
                "line, the marginal may diverge for this density"
            )
        self.error, self._log_typical_density = max(self.error, error), logs.max()

    def _compute_log_marginal(self) -> float:
        """A half circle serves a symmetric density, and counts four times."""
        log_copies = math.log(4) * (self._arc.length == np.pi)
        degree = self.m - self.bound_family.group.has_location - self._prior_power
        return self._log_total + log_copies - degree * self._log_volume

    def _estimate_log_densities(self, w: Array) -> tuple[Array, Array]:
        parts = [
            batch.logpdf(w @ directions)
            for batch, directions in zip(self._batches, self._directions, strict=True)
        ]
        logs = np.hstack(parts)[:, self._columns]
        shifts = np.nan_to_num(logs.max(1), neginf=0.0)
        densities, results = np.exp(logs - shifts[:, None]), []
        for parity in (None, 0, 1):
            log_total = log_sum_exp(self._grid.compute_log_pairs(0, parity).ravel())
            weights = np.exp(self._grid.compute_log_pairs(1, parity) - log_total)
            own = densities[:, self._grid.select_nodes(parity)]
            results.append(np.log(np.einsum("ij,ij->i", own @ weights, own)))
        errors = np.abs(results[1:] - results[0]).max(0)
        # A direction in which the row is impossible ends the arc between two nodes.
        errors[np.isinf(logs).any(1) & (not self._arc.is_periodic)] = np.inf
        return results[0] + 2 * shifts, errors

    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        masses = np.exp(self._grid.compute_log_pairs() - self._log_total)
        angles = self._grid.angles
        masses[np.abs(np.sin(angles[:, None] - angles)) < 1e-13] = 0
        pairs = np.searchsorted(np.cumsum(masses) / masses.sum(), rng.random(count))
        nodes = np.column_stack(np.divmod(pairs.clip(0, masses.size - 1), len(angles)))
        projections = np.empty((count, 2, length))
        for node in np.unique(nodes):
            line = self._line_form.fit(
                self._rows @ _build_directions(angles[node]), {}, counts=self._counts
            )
            projections[nodes == node] = line.rvs(int((nodes == node).sum()), rng, n=length)
        matrices = np.moveaxis(_build_directions(angles[nodes]), 0, -1)
        return self._centre + np.linalg.solve(matrices, projections).mT @ self._factor

    def _estimate_inverse(self) -> Array:
        """The most probable pair of directions, each with the line's own maximum."""
        pair = np.divmod(self._grid.compute_log_pairs(2).argmax(), len(self._grid.index))
        directions = _build_directions(self._grid.angles[list(pair)])
        plug_in = self._line_form.fit(self._rows @ directions, {}, 0, counts=self._counts).plug_in
        assert isinstance(plug_in, LinePlugIn)
        return np.vstack([directions, -plug_in.location]) / plug_in.scale

    def _find_arc(self) -> Arc:
        family, base = self.bound_family.family, self._base
        if not self.bound_family.group.has_location and not base.lower < 0 < base.upper:
            if arc := find_feasible_arc(self._rows, base.lower, base.upper):
                return arc
            raise ImpossibleDataError(
                "this family cannot produce these data: no matrix takes every row into its support"
            )
        is_symmetric = (
            base.lower == -base.upper and family.density.xreplace({z: -z}) == family.density
        )
        return Arc(0.0, np.pi if is_symmetric else 2 * np.pi, True)

    def _fit_projections(self, angles: Array) -> Predictive:
        self._directions.append(_build_directions(angles))
        return self._line_form.fit(self._rows @ self._directions[-1], {}, 0, counts=self._counts)

    def _refine_grid(self) -> None:
        grid, start = self._grid, sum(each.shape[1] for each in self._directions)
        is_kept, added = grid.list_finer_nodes()
        batch = self._fit_projections(self._arc.compute_angles(added / (2 * grid.count))[0])
        self._batches.append(batch)
        self._columns = np.append(self._columns[is_kept], start + np.arange(len(added)))
        index = np.append(2 * grid.index[is_kept], added)
        log_marginals = np.append(grid.log_marginals[is_kept], batch.log_marginal)
        self._grid = DirectionGrid(self._arc, 2 * grid.count, index, log_marginals, grid.power)

    @property
    def _line_form(self) -> NumericForm:
        return _create_projection_form(self.bound_family.family)[0]


def _build_directions(angles: Array) -> Array:
    return np.array([np.cos(angles), np.sin(angles)])


@lru_cache(32)
def _create_projection_form(family: Family) -> tuple[NumericForm, float]:
    """The family of a projection, and the prior's power of the determinant relative to Haar's."""
    determinant = family.group.determinant  # type: ignore[attr-defined]
    ratio = sp.powsimp(compute_prior_density(family) / compute_haar_density(family.group))
    factor, power = ratio.as_coeff_exponent(determinant)
    if factor != 1:
        raise MinimaxError(
            f"under a matrix group, this density can be fitted only if the prior is a power of "
            f"{determinant}, not prior={family.prior}"
        )
    line = build_coordinate_family(
        family, "location-scale" if family.group.has_location else "scale"
    )
    prior = line.group.scale ** (power - 1) if power else None
    line = replace(line, prior=prior, signed=False, transform=read_transform(y, line.image))
    return create_line_form(derive_marginal(line)), float(power)
