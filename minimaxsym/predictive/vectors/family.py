"""A vector family with values for its constants and its dimension, and the checks on its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_transform
from minimaxsym.codegen.evaluator import MarginalEvaluator
from minimaxsym.data.conversion import to_array
from minimaxsym.data.observations import (
    CENSORING_OPTIONS,
    DataOptions,
    Observations,
    read_observations,
)
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.families.transform import read_transform
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import Context, Multiprecision
from minimaxsym.numerics.transform import IDENTITY_TRANSFORM, NumericTransform
from minimaxsym.predictive.form import DegenerateError, NumericForm
from minimaxsym.predictive.line import create_line_form
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.groups.coordinates import build_coordinate_family
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import y

DIGITS = 40  # at which gamma functions and powers of the sample size do not cancel


@dataclass(frozen=True, eq=False)
class BoundFamily:
    """A vector family with numbers for its constants and its dimension."""

    marginal: MarginalLikelihood
    constants: ConstantValues
    dim: int

    @cached_property
    def substitutions(self) -> dict[sp.Expr, sp.Expr]:
        dim = self.marginal.family.dim
        return {**self.constants, **({} if dim.is_Integer else {dim: sp.Integer(self.dim)})}

    @cached_property
    def family(self) -> Family:
        return self.marginal.family.substitute_constants(self.constants)

    @property
    def group(self) -> VectorGroup:
        group = self.marginal.family.group
        assert isinstance(group, VectorGroup)
        return group

    @cached_property
    def transform(self) -> NumericTransform:
        return compile_transform(self.family.transform)

    @cached_property
    def min_observations(self) -> int:
        return int(sp.S(self.marginal.min_observations).xreplace(self.substitutions))

    def remove_transform(self) -> BoundFamily:
        """The same dimension and group, acting on the values themselves."""
        bound = replace(self)
        vars(bound)["transform"] = IDENTITY_TRANSFORM
        return bound

    def get_line_form(self, group: str) -> NumericForm:
        """The numeric form of one transformed coordinate, under a group on the line."""
        return _create_coordinate_form(self.family, group)

    def check_sample_size(self, size: float) -> None:
        if size < self.min_observations:
            raise build_sample_size_error(int(size), self.min_observations)

    def transform_observations(self, rows: Array) -> Array:
        """Observations on the scale where the group acts."""
        with np.errstate(all="ignore"):
            return self.transform.transform_data(rows)

    def sum_log_jacobians(self, rows: Observations) -> float:
        if self.transform.is_identity:
            return 0.0
        with np.errstate(all="ignore"):
            return float(self.transform.log_jacobian(rows.values).sum(0) @ rows.weights)

    def create_evaluator(
        self, context: Context, values: Mapping[sp.Expr, Multiprecision]
    ) -> MarginalEvaluator:
        """Evaluates formulas at the constants, the dimension and `values`."""
        evaluate = MarginalEvaluator(context, {})
        numbers = {symbol: evaluate(value) for symbol, value in self.substitutions.items()}
        return MarginalEvaluator(context, numbers | {s: context.mpf(v) for s, v in values.items()})


@lru_cache(32)
def _create_coordinate_form(family: Family, group: str) -> NumericForm:
    coordinate = build_coordinate_family(family, group)
    prior = family.prior if coordinate.group.has_scale else None
    identity = read_transform(y, coordinate.image)
    return create_line_form(derive_marginal(replace(coordinate, prior=prior, transform=identity)))


def read_rows(
    data: object,
    options: DataOptions,
    dim: int | None,
    name: str = "the data",
) -> Observations:
    """Checked observations, with one coordinate in each row of the result."""
    if given := [key for key in CENSORING_OPTIONS if options.get(key) is not None]:
        raise MinimaxError(f"{given[0]}= is for a family on the line, not for vectors")
    array = to_array(data, name)
    if array.ndim != 2 or not array.shape[1] or dim not in (None, array.shape[1]):
        raise MinimaxError(
            f"{name} have shape {array.shape}, but this family needs a table of "
            f"{dim or 'several'} columns, with one row for each observation"
        )
    # A data frame keeps its index, which is compared with that of the counts.
    table = data if hasattr(data, "index") else array
    return read_observations(table, axis=0, name=name, **options)


def check_finite_spread(spread: Array) -> None:
    if not np.isfinite(spread).all():
        raise MinimaxError("the data are too far apart for floating point; rescale them")


def check_full_rank(factor: Array, max_abs: Array, size: float) -> None:
    """Refuse rows that span fewer dimensions than they have, to within their rounding."""
    scaled = factor / np.maximum(max_abs, 1e-300) / math.sqrt(size)
    if len(scaled) < len(max_abs) or np.linalg.svd(scaled, compute_uv=False)[-1] < 2e-15:
        raise DegenerateError(
            "the observations lie on a line or plane of lower dimension, so the marginal "
            "diverges; add observations, or drop a column that the others determine"
        )
