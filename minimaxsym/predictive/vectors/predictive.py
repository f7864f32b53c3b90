"""The predictive contract for vectors."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NoReturn, Self, Unpack

import numpy as np
import sympy as sp

from minimaxsym.data.conversion import to_array, to_float_array, to_fraction, to_integer
from minimaxsym.data.observations import DataOptions, Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.predictive import (
    Data,
    Predictive,
    RandomSource,
    Seed,
    Size,
    check_draw_count,
    create_generator,
)
from minimaxsym.predictive.vectors.family import (
    BoundFamily,
    read_rows,
)
from minimaxsym.symbolic.haar import has_right_haar_prior
lazy from minimaxsym.predictive.vectors.expectation import (
    DRAW_COUNT,
    MAX_LATTICE_DIMENSION,
    Cubature,
    average_function,
    generate_lattices,
)


class VectorPredictive(Predictive):
    """q* for one future vector. Points have their coordinates on the last axis.

    The primitives take and give rows x on the scale where the group acts. `mean`, `var` and `std`
    are those of each coordinate.
    """

    name = "predictive of vectors"
    has_costly_density = False  # whether `expect` should average draws instead
    log_jacobian = 0.0  # of the transform, summed over the data

    def __init__(self, bound_family: BoundFamily) -> None:
        self.bound_family, self.dim = bound_family, bound_family.dim

    @abstractmethod
    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        """Joint draws, of shape (count, length, dim)."""

    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        raise MinimaxError("this family of vectors has no formula for its moments; use expect")

    def _compute_log_marginal(self) -> float:
        """That of the transformed rows."""
        raise MinimaxError(f"this {self.name} has no log_marginal")

    def _compute_entropy(self) -> float:
        raise MinimaxError("this family of vectors has no formula for its entropy; use rvs")

    @cached_property
    def exact_coverage(self) -> bool:  # type: ignore[override]
        return has_right_haar_prior(self.bound_family.marginal.family)

    @cached_property
    def _mean_and_std(self) -> tuple[Array, Array]:
        self._require_identity_transform("moments")
        with np.errstate(all="ignore"):
            return self._compute_mean_and_std()

    @property
    def log_marginal(self) -> FloatOrArray:
        return np.float64(self._compute_log_marginal() + self.log_jacobian)

    def expect(  # type: ignore[override]
        self,
        func: Callable[[Array], RealValues] | None = None,
        lb: RealValues | None = None,
        ub: RealValues | None = None,
        conditional: bool = False,
    ) -> FloatOrArray:
        """The integral of `func` times the density, over the box from `lb` to `ub`.

        Lattice rules give about five digits for a smooth function, and three for a box. Where the
        density is itself an integral over a scale or a matrix, seeded draws give about two.

        Parameters
        ----------
        func : callable, optional
            Takes one vector, and returns a number or an array; by default, the identity.
        lb, ub : array_like, optional
            The corners of the box; by default, it is unbounded.
        conditional : bool
            Whether to divide by the probability of the box.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("normal", "location", dim=2).fit([[1, 2], [3, 6]])
        >>> round(fit.expect(lambda y: y[0] * y[1] + y[0] ** 2), 3)
        13.5
        """
        if not (func is None or callable(func)):
            raise MinimaxError(f"func must be a function of one vector, not {func!r}")
        corners = (-np.inf if lb is None else lb, "lb"), (np.inf if ub is None else ub, "ub")
        box = np.array([self._read_corner(*corner) for corner in corners])

        def evaluate_rows(rows: Array) -> Array:
            return (
                rows if func is None else to_float_array([*map(func, rows)], "the values of func")
            )

        with np.errstate(all="ignore"):
            return average_function(evaluate_rows, self._generate_cubatures(), box, conditional)[()]

    def _generate_cubatures(self) -> Iterator[Cubature]:
        if self.has_costly_density or self.dim > MAX_LATTICE_DIMENSION:
            draws = self.rvs((8, min(DRAW_COUNT, 2**24 // self.dim) // 8), 0)
            yield draws, np.ones(draws.shape[:-1])
            return
        draws = self._sample_vectors(create_generator(0), 4000, 1)[:, 0]
        for x, weights in generate_lattices(draws, self._logpdf):
            yield self.bound_family.transform.invert_values(x), weights

    def _read_corner(self, corner: object, name: str) -> Array:
        values = to_float_array(corner, name)
        if values.shape not in ((), (self.dim,)) or np.isnan(values).any():
            raise MinimaxError(f"{name} must be one number or {self.dim}, not {corner!r:.60}")
        return np.broadcast_to(values, self.dim)

    def entropy(self) -> FloatOrArray:
        self._require_identity_transform("the entropy")
        return np.float64(self._compute_entropy())

    def logpdf(self, y: RealValues) -> FloatOrArray:
        points = self._read_points(y)
        with np.errstate(all="ignore"):
            x, inside, log_jacobians = self._transform_rows(points.reshape(-1, self.dim))
            logs = np.where(np.isnan(points).any(-1).ravel(), np.nan, -np.inf)
            if inside.any():
                logs[inside] = self._logpdf(x[inside]) + log_jacobians[inside]
        return logs.reshape(points.shape[:-1])[()]

    def joint_logpdf(self, block: RealValues) -> FloatOrArray:
        points = np.atleast_2d(self._read_points(block))
        if points.ndim > 2:
            return np.array([self.joint_logpdf(rows) for rows in points])
        with np.errstate(all="ignore"):
            x, inside, log_jacobians = self._transform_rows(points)
            if len(x) < 2 or not inside.all():
                return np.sum(self.logpdf(points))
            return np.float64(self._joint_logpdf(x) + log_jacobians.sum())

    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        shape, steps = self._read_size(size), [] if n is None else [to_integer(n, "n")]
        check_draw_count((*shape, *steps, self.dim))
        rng = create_generator(random_state)
        with np.errstate(all="ignore"):
            x = self._sample_vectors(rng, math.prod(shape), math.prod(steps))
            return self.bound_family.transform.invert_values(x).reshape(*shape, *steps, self.dim)

    def merge(self, other: Predictive) -> Predictive:
        if not isinstance(other, VectorPredictive) or (
            other.bound_family.family != self.bound_family.family or other.dim != self.dim
        ):
            raise MinimaxError("merge needs a predictive of the same family and dimension")
        merged = super().merge(other)
        vars(merged)["log_jacobian"] = self.log_jacobian + other.log_jacobian
        return merged

    def update(self, data: Data, **options: Unpack[DataOptions]) -> Predictive:
        if not (rows := self._read_new_data(data, options)).values.size:
            return self
        updated, log_jacobian = self._update(rows), self.bound_family.sum_log_jacobians(rows)
        vars(updated)["log_jacobian"] = self.log_jacobian + log_jacobian
        return updated

    def _refuse_univariate(self, *args: object, **kwargs: object) -> NoReturn:
        raise MinimaxError(
            f"this is a predictive of vectors with dim={self.dim}; for tails, quantiles, limits, "
            "higher moments, resolution or a plot, fit one column, or use expect or rvs"
        )

    cdf = logcdf = sf = logsf = ppf = isf = interval = limit = _refuse_univariate
    plot = plot_return_levels = _compute_moments = _compute_joint_log_mass = _refuse_univariate
    _compute_log_tail = _get_support = _estimate_location_scale = _refuse_univariate

    def __repr__(self) -> str:
        return f"<predictive in {self.dim} dimensions, from {self.m} observations>"

    def _repr_html_(self) -> None:
        return None

    def _require_identity_transform(self, name: str) -> None:
        if not (transform := self.bound_family.transform).is_identity:
            raise MinimaxError(
                f"with transform={transform.name}, vectors have no formula for {name}; use rvs"
            )

    def _read_points(self, y: object, name: str = "the points") -> Array:
        points = to_float_array(y, name)
        if points.shape[-1:] != (self.dim,):
            raise MinimaxError(
                f"{name} have shape {points.shape}; their last axis must hold {self.dim} "
                "coordinates"
            )
        return points

    def _read_exact_point(self, point: object) -> list[sp.Rational]:
        if (floats := self._read_points(point)).ndim != 1 or not np.isfinite(floats).all():
            raise MinimaxError(f"exact takes one point with finite coordinates, not {point!r}")
        return [sp.Rational(to_fraction(value)) for value in np.asarray(point, object)]

    def _read_block(self, block: object) -> Array:
        return self._read_points(block)

    def _read_new_data(self, data: object, options: DataOptions) -> Observations:
        array = to_array(data, "the new data")
        rows = array[None] if array.ndim == 1 else data if hasattr(data, "index") else array
        return read_rows(rows, options, self.dim, "the new data")

    def _transform_rows(self, rows: Array) -> tuple[Array, Array, Array]:
        """The transformed rows, the mask of those that can occur, and their log Jacobians."""
        transform = self.bound_family.transform
        x = transform.forward(rows)
        inside = transform.contains_values(rows) & np.isfinite(x)
        return x, inside.all(1), transform.log_jacobian(rows).sum(1)


class StoredRowsPredictive(VectorPredictive):
    """A fit without sufficient statistics. `x` holds the transformed rows."""

    def __init__(self, bound_family: BoundFamily, x: Array, counts: Array) -> None:
        super().__init__(bound_family)
        self._x, self._counts = x, counts

    def _update(self, rows: Observations) -> Self:
        x = self.bound_family.transform_observations(rows.values.T)
        return self._append_rows(x, rows.weights)

    def _merge(self, other: Self) -> Self:
        return self._append_rows(other._x, other._counts)

    def _append_rows(self, x: Array, counts: Array) -> Self:
        rows, counts = np.vstack([self._x, x]), np.append(self._counts, counts)
        return type(self)(self.bound_family, rows, counts)
