"""The numeric form of a derivation under a vector group."""

import math
from collections.abc import Callable
from functools import partial
from typing import Unpack

from minimaxsym.data.observations import DataOptions, Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.form import Constants, NumericForm, compute_sequential_code_lengths
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.vectors.family import BoundFamily, read_rows
from minimaxsym.predictive.vectors.independent import IndependentPredictive
from minimaxsym.predictive.vectors.normal import NormalPredictive
from minimaxsym.predictive.vectors.parallelogram import ParallelogramPredictive
from minimaxsym.predictive.vectors.pooled import PooledPredictive
from minimaxsym.predictive.vectors.predictive import VectorPredictive
from minimaxsym.predictive.vectors.shared_scale import SharedScalePredictive
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.predictive.vectors.plane import PlanePredictive
lazy from minimaxsym.predictive.vectors.triangular import TriangularPredictive

type FitFunction = Callable[[BoundFamily, Observations], VectorPredictive]

_FIT_FUNCTIONS: dict[str, FitFunction] = {
    "coordinates": IndependentPredictive.from_observations,
    "shared-scale": SharedScalePredictive.from_observations,
    "normal": NormalPredictive.from_observations,
    "parallelogram": ParallelogramPredictive.from_observations,
}


class VectorForm(NumericForm):
    """Data have one row for each observation. A symbolic dimension is read from them."""

    def __init__(self, marginal: MarginalLikelihood) -> None:
        family, self.marginal = marginal.family, marginal
        if isinstance(family.group, VectorGroup) and family.group.is_regression:
            raise MinimaxError("a regression needs its design: fit it with mm.regress(X, y)")
        if marginal.kind == "unreduced" and family.signed and family.group.has_scale:
            raise MinimaxError(
                "this vector family has formulas but cannot be fitted: with one scale and "
                "signed=True, only the normal can"
            )

    def fit(
        self,
        data: object,
        constants: Constants,
        axis: int | None = None,
        **options: Unpack[DataOptions],
    ) -> Predictive:
        return self.fit_observations(self.read_data(data, axis, options), constants)

    def read_data(self, data: object, axis: int | None, options: DataOptions) -> Observations:
        return read_rows(data, options, self._get_dim(axis))

    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        bound_family = self._bind_constants(constants, observations)
        fit = _FIT_FUNCTIONS.get(self.marginal.kind) or _choose_unreduced_fit(bound_family)
        predictive = fit(bound_family, observations)
        predictive.log_jacobian = bound_family.sum_log_jacobians(observations)
        return predictive

    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        rows = self.read_data(data, axis, {})
        bound_family = self._bind_constants(constants, rows)
        x, start = bound_family.transform_observations(rows.values), bound_family.min_observations
        if self.marginal.kind != "coordinates":
            fit = partial(self.fit, constants=constants)
            return compute_sequential_code_lengths(fit, rows.values.T, start)
        bits = bound_family.get_line_form("location").code_lengths(x, {}, -1)
        log_jacobians = bound_family.transform.log_jacobian(rows.values)[:, start:]
        return (bits - log_jacobians / math.log(2)).sum(0)

    def _bind_constants(self, constants: Constants, rows: Observations) -> BoundFamily:
        values = self.marginal.family.bind_constants(constants)
        return BoundFamily(self.marginal, values, rows.shape[0])

    def _get_dim(self, axis: int | None) -> int | None:
        """The required number of columns, if the family fixes it."""
        if axis not in (None, 0):
            raise MinimaxError(f"vector data have one row for each observation, not axis={axis!r}")
        dim = self.marginal.family.dim
        return int(dim) if dim.is_Integer else None


def _choose_unreduced_fit(bound_family: BoundFamily) -> FitFunction:
    group = bound_family.group
    if group.matrix is None:
        return PooledPredictive.from_observations
    if group.is_triangular:
        return TriangularPredictive.from_observations
    if bound_family.dim != 2:
        raise MinimaxError(
            f"under the {group.name} group, this density can be fitted only for dim=2, not "
            f'dim={bound_family.dim}; the group "triangular" allows more'
        )
    return PlanePredictive.from_observations
