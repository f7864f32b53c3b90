"""Numeric checks of the formulas for vectors and for regression, in one dimension `dim`."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.vector_notation import GroupIntegral
from minimaxsym.symbols import y
from minimaxsym.verification.numeric.comparison import MAX_SAMPLING_ERROR, NumericComparison
from minimaxsym.verification.numeric.evaluation import Value, Values
from minimaxsym.verification.numeric.groups import GroupChecks, GroupSample
from minimaxsym.verification.numeric.importance import PosteriorSampler, estimate_integral
from minimaxsym.verification.numeric.prior import expand_coordinates
from minimaxsym.verification.numeric.quadrature import build_log_rule, build_rule, sum_finite

MAX_MATRIX_DIM = 3  # of a matrix that is sampled or differentiated entry by entry
_DEFINITION_DRAWS, _INTEGRAL_DRAWS, _MIXTURE_DRAWS = 200_000, 60_000, 300


class VectorChecks(GroupChecks):
    def __init__(self, marginal: MarginalLikelihood, density: sp.Expr, dim: int) -> None:
        super().__init__(marginal, density, dim)
        assert isinstance(marginal.family.group, VectorGroup)
        self.group = marginal.family.group
        self.is_scalar = self.group.is_regression
        formulas = sp.Tuple(density, marginal.density)
        self._is_sampled = formulas.has(GroupIntegral)
        self._is_closed = marginal.form == "closed" and not formulas.has(sp.Integral)
        self.levels = (3, 4) if formulas.has(sp.Integral) and not self._is_sampled else (0,)
        self.can_sample = dim <= MAX_MATRIX_DIM or not self.group.matrix
        self.can_evaluate = self.can_sample or not self._is_sampled

    def generate_sample(self, size: int) -> GroupSample:
        """The future values are central, so that Monte Carlo estimates of q* are accurate."""
        rng, width = np.random.default_rng(7), 1 if self.is_scalar else self.dim
        past, future = rng.uniform(0.05, 0.95, size * width), rng.uniform(0.4, 0.6, 2 * width)
        xs = self.trial.base.ppf(np.r_[past, future]).reshape(-1, width)
        design = rng.normal(size=(size + 2, self.dim))
        design[size:] /= self.dim
        return self._attach_nodes(GroupSample(xs, size, design))

    def transform_sample(self) -> tuple[GroupSample, float]:
        group, sample, rng = self.group, self.sample, np.random.default_rng(11)
        matrix = np.eye(sample.xs.shape[1]) * (1.3 if group.has_scale else 1.0)
        if group.matrix:
            matrix += rng.uniform(0.1, 0.6, matrix.shape)
            matrix = np.tril(matrix) if group.is_triangular else matrix
        xs, shift = sample.xs @ matrix.T, rng.normal(0, 0.3, self.dim) * group.has_location
        xs += sample.design @ shift[:, None] if group.is_regression else shift
        return self._attach_nodes(replace(sample, xs=xs)), abs(np.linalg.det(matrix))

    def build_parameter_rule(
        self, xs: Array, level: int, variable: sp.Symbol, lower: Value, upper: Value, values: Values
    ) -> tuple[Array, Array]:
        """For the shared scale, and for the location of one coordinate."""
        is_batch, width = np.ndim(values.get(y, 0)) > 1, np.ptp(self.trial.quantiles)
        depth = max(int(is_batch), np.ndim(values.get(self.group.scale, 0)))
        if variable == self.group.scale:
            return build_log_rule(lower, upper, [np.ptp(xs) / width], level, depth)
        breakpoints = [np.median(xs)] if is_batch else [*xs.ravel()]
        scale = values.get(self.group.scale, 1.0)
        return build_rule(lower, upper, breakpoints, scale * width / 2, level, depth)

    def compare_normalisation(self) -> Iterator[NumericComparison]:
        if self._is_closed and self.sample.xs.shape[1] <= 2:
            comparison = self.build_comparison(lambda level: ([self._integrate_mass(level)], [1.0]))
            yield replace(comparison, levels=(3, 4))
        else:
            mass, error = self._estimate_mass()
            yield self.build_comparison(lambda _: ([mass], [1.0]), max(error, 1e-4))

    def compare_prior(self) -> Iterator[NumericComparison]:
        if self.can_sample:
            translation = expand_coordinates(self.marginal, self.dim).build_translation()
            yield from translation.compare_sides(self.trial.constants)

    def compare_quadrature(self) -> Iterator[NumericComparison]:
        if self.can_sample:
            draws = self._create_sampler(self.sample).draw_parameters(_DEFINITION_DRAWS)
            expected, error = draws.estimate_density(self.sample.size)
            error = np.hypot(error, self.sample.sampling_error)
            yield self.build_comparison(lambda k: ([self.evaluate_density(k)], [expected]), error)

    def _create_sampler(self, sample: GroupSample) -> PosteriorSampler:
        coordinates = expand_coordinates(self.marginal, self.dim)
        return PosteriorSampler(self.trial, self.group, coordinates, sample)

    def _attach_nodes(self, sample: GroupSample, count: int = _INTEGRAL_DRAWS) -> GroupSample:
        if not self._is_sampled:
            return sample
        sampler = self._create_sampler(sample)
        draws = sampler.draw_parameters(count)
        error = draws.estimate_density(sample.size)[1]
        return replace(sample, nodes=sampler.build_nodes(draws), sampling_error=error)

    def _integrate_mass(self, level: int) -> float:
        past, width = self.sample.xs[: self.sample.size], np.ptp(self.trial.quantiles)
        rules = [build_rule(-np.inf, np.inf, [c.min(), c.max()], width, level) for c in past.T]
        points = np.array([*itertools.product(*(nodes for nodes, _ in rules))]).T
        weights = np.prod([*itertools.product(*(weights for _, weights in rules))], axis=1)
        return sum_finite(self.evaluate_density(level, points=points) * weights)

    def _estimate_mass(self) -> tuple[float, float]:
        """On any nodes, an integral form is a mixture of base densities, so few nodes suffice."""

        def evaluate_points(points: Array) -> Array:
            return self.evaluate_density(3, sample, points=points)

        sample = self._attach_nodes(self.sample, _MIXTURE_DRAWS)
        past = sample.xs[: sample.size]
        centre = past.mean(0) * (self.group.has_location or not self.group.matrix)
        factor = np.eye(len(centre)) * np.ptp(self.trial.quantiles) / 2
        if self.group.matrix:
            factor = np.linalg.cholesky((past - centre).T @ (past - centre) / 3)
        count = 2**16 if self._is_closed else 2**13 if self._is_sampled else 2**10
        mass, error = estimate_integral(evaluate_points, centre, factor, count)
        if error < MAX_SAMPLING_ERROR or self.marginal.form == "finite-sum":
            return mass, error
        return estimate_integral(evaluate_points, centre, factor, 8 * count)
