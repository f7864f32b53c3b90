"""Posterior means of functions of future values, for any model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail
from minimaxsym.numerics.quadrature import ConvergenceError, reduce_logsumexp
from minimaxsym.posterior.choice import generate_weighted_nodes, integrate_functional
from minimaxsym.posterior.integrators.projection import ProjectedNodes
from minimaxsym.posterior.integrators.weighted_nodes import WeightedNodes
from minimaxsym.posterior.model import Functional, FutureDistribution, LogFunction, PosteriorModel
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.population import PointFunctional

_BLOCK_SIZE = 15_000  # evaluations on existing nodes that fit in the cache
_MAX_NEW_NODES = 150_000  # in one batch of new integrals
_MIN_PROJECTED_NODES = 60_000
_EPSILON = 2e-16


class ImproperPosteriorError(MinimaxError):
    """The marginal is infinite or, in the subclass, zero."""

    log_marginal = np.inf


class ImpossibleDataError(ImproperPosteriorError):
    log_marginal = -np.inf


class PosteriorComponent[Model: PosteriorModel]:
    """One model with its weighted nodes. A signed family has one for each sign of the scale."""

    def __init__(self, model: Model, rule: WeightedNodes | None = None) -> None:
        self.model, self.rule = model, rule or next(generate_weighted_nodes(model))

    def is_accurate(self, means: Array, errors: Array) -> Array:
        return errors <= self.model.tolerance * means

    def is_resolved(self, points: Array) -> Array:
        """For each query, whether its points keep kinks and narrow peaks away from the nodes."""
        resolved = np.ones(len(points), bool)
        for low, high in self._unresolved_ranges:
            resolved &= ((points <= low) | (points >= high)).all(1)
        return resolved

    def compute_log_means(self, functional: Functional, log_bound: float) -> Array:
        """On the existing nodes where they suffice, and else by new integrals."""
        points, log_function = functional
        assert log_function
        logs, accurate = np.empty(len(points)), np.zeros(len(points), bool)
        resolved = self.is_resolved(points)
        for rule, block in self._generate_attempts(lambda: resolved & ~accurate):
            values = log_function(self.model.future, rule.nodes, points[block].T[..., None, None])
            shift = np.maximum(values.max((1, 2)), log_bound)
            means, errors = rule.compute_means(np.exp(values - shift[:, None, None]))
            logs[block], accurate[block] = np.log(means) + shift, self.is_accurate(means, errors)
        if not accurate.all():
            rest = Functional(points[~accurate], log_function)
            logs[~accurate] = self.integrate_log_means(rest)[0]
        return logs

    def estimate_tails(self, points: Array, upper: Array) -> Array:
        """On the existing nodes: each point's tail, its density, and the tail's error."""
        future, results = self.model.future, np.empty((3, len(points)))
        resolved, done = self.is_resolved(points[:, None]), np.zeros(len(points), bool)
        for rule, block in self._generate_attempts(lambda: ~done):
            offset, origin = rule.nodes.standardize_values(points[block, None, None])
            signs = np.where(upper[block, None, None], 1.0, -1.0)
            tails = 1 / (1 + np.exp(signs * future.logit_cdf(offset, origin)))
            densities = np.exp(future.logpdf(offset, origin)).reshape(len(block), -1)
            means, errors = rule.compute_means(tails)
            results[:, block] = means, densities @ (rule.weights * rule.nodes.rate).ravel(), errors
            # No nodes are accurate for an unresolved point, so a rough value serves it.
            done[block] = np.where(
                resolved[block], self.is_accurate(means, errors), errors < 1e-3 * means
            )
        results[2, ~resolved] = np.inf
        return results

    def integrate_log_means(
        self, functional: Functional, by_product: LogFunction | None = None
    ) -> Array:
        """Log means by new integrals; a second row has those of `by_product` on the same nodes."""
        model, (points, log_function) = self.model, functional
        step = max(1, _MAX_NEW_NODES // max(self.rule.weights.size, 20 ** (model.dimension + 1)))
        logs = np.empty((2 if by_product else 1, len(points)))
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            integral = integrate_functional(model, Functional(points[block], log_function))
            logs[0, block] = integral.log_totals
            if by_product and log_function:
                arguments = model.future, integral.nodes, points[block][integral.row].T[..., None]
                terms = integral.log_masses - log_function(*arguments) + by_product(*arguments)
                query = np.repeat(integral.row, terms.shape[1])
                terms = np.fmax(terms.ravel(), -np.inf)
                logs[1, block] = reduce_logsumexp(terms, query, len(integral.log_totals))
        logs -= self.rule.log_total
        if np.any(logs[0] == np.inf) and log_function is not compute_log_density:
            raise ConvergenceError("a point lies too far from the data")
        noise = _EPSILON * (abs(self.rule.log_total) + model.size)
        if np.any(noise > model.tolerance * np.maximum(1, np.abs(logs[0]))):
            raise ConvergenceError(f"the rounding error of the log likelihood is {noise:.1g}")
        return logs

    @cached_property
    def _unresolved_ranges(self) -> list[tuple[float, float]]:
        return self.model.find_unresolved_ranges(self.rule.nodes)

    @cached_property
    def _rules(self) -> list[WeightedNodes]:
        """From the fewest nodes to the most."""
        nodes = self.rule.nodes
        is_large = type(nodes) is Nodes and nodes.offset.size > _MIN_PROJECTED_NODES
        if is_large and self.model.dimension == 2 and nodes.log_rate.shape[1:] == (1,):
            return [ProjectedNodes(self.rule), self.rule]
        return [self.rule]

    def _generate_attempts(
        self, find_open: Callable[[], Array]
    ) -> Iterator[tuple[WeightedNodes, Array]]:
        """Each rule, with blocks of the queries that the rules before it have left open."""
        for rule in self._rules:
            queries, step = np.flatnonzero(find_open()), max(1, _BLOCK_SIZE // rule.weights.size)
            for start in range(0, len(queries), step):
                yield rule, queries[start : start + step]


class Posterior[Model: PosteriorModel]:
    """A mixture of components, whose models measure values in multiples of `unit`."""

    def __init__(self, components: Sequence[PosteriorComponent[Model]], unit: float = 1.0) -> None:
        totals = np.array([component.rule.log_total for component in components])
        self.log_total, self.unit = float(np.logaddexp.reduce(totals)), unit
        if self.log_total == np.inf:
            raise ImproperPosteriorError(
                "the marginal diverges for these data, so no predictive exists: its integrand "
                "does not decay at extreme parameters; add distinct, uncensored values"
            )
        if self.log_total == -np.inf:
            raise ImpossibleDataError(
                "this family cannot produce these data: no parameters give all of them a positive "
                "density; check the data, the support and the constants"
            )
        model = components[0].model
        if _EPSILON * abs(self.log_total) > model.tolerance * max(model.size, 1) ** 0.5:
            raise ConvergenceError(
                f"the log likelihood, about {self.log_total:.3g}, has too large a rounding error"
            )
        self.components = [c for c in components if c.rule.log_total > -np.inf]
        self.log_weights = totals[totals > -np.inf] - self.log_total

    def compute_log_means(self, functional: Functional, log_bound: float = 0.0) -> Array:
        """The log of each query's posterior mean. `log_bound` is about its function's maximum."""
        terms = [c.compute_log_means(functional, log_bound) for c in self.components]
        return np.logaddexp.reduce(terms + self.log_weights[:, None])

    def logpdf(self, x: Array) -> Array:
        """The log predictive density of each value or, if `x` has rows, of each row jointly."""
        points = self.scale_points(x).reshape(len(x), -1)
        bound = self.components[0].model.log_density_bound * points.shape[1]
        logs = self.compute_log_means(Functional(points, compute_log_density), bound)
        return logs - points.shape[1] * np.log(self.unit)

    def compute_log_tail(self, x: Array, upper: bool) -> Array:
        """log P(Y > x) if `upper`, else log P(Y <= x)."""
        points = self.scale_points(x)[:, None]
        return self.compute_log_means(Functional(points, partial(_compute_log_tail, upper)))

    def compute_point_means(self, functional: PointFunctional) -> Array:
        """The log of each query's posterior mean. The models' `future` is their base density."""
        logs, infinite = np.empty(len(functional.points)), np.isinf(functional.points)
        signs = np.where(infinite, functional.points, 0.0)
        points = self.scale_points(np.where(infinite, 0.0, functional.points))
        for pattern in np.unique(signs, axis=0) if infinite.any() else signs[:1]:

            def log_function(base: Any, nodes: Nodes, x: Array, ends: Array = pattern) -> Array:
                offset, origin = nodes.standardize_values(x)
                offset += ends.reshape(-1, *[1] * (x.ndim - 1))
                return functional.evaluate_logs(base, (offset, origin), nodes.log_rate)

            mask, model = (signs == pattern).all(1), self.components[0].model
            bound = model.log_density_bound * functional.has_density
            logs[mask] = self.compute_log_means(Functional(points[mask], log_function), bound)
        return logs - functional.has_density * np.log(self.unit)

    def estimate_tails(self, x: Array, upper: Array) -> tuple[Array, Array, Array]:
        """On the existing nodes: the log tail, the log density, and whether the tail converged."""
        parts = np.array([c.estimate_tails(x / self.unit, upper) for c in self.components])
        tail, density, error = np.dot(parts.T, np.exp(self.log_weights)).T
        accurate = self.components[0].is_accurate(tail, error)
        return np.log(tail), np.log(density) - np.log(self.unit), accurate

    def integrate_tails(self, x: Array, upper: Array) -> tuple[Array, Array]:
        """The log tail by new integrals, and an approximate log density from the same nodes."""
        logs = np.full((2, len(x)), -np.inf)
        for component, log_weight in zip(self.components, self.log_weights, strict=True):
            for side in set(upper.tolist()):
                mask = upper == side
                points = self.scale_points(x[mask])[:, None]
                functional = Functional(points, partial(_compute_log_tail, side))
                terms = component.integrate_log_means(functional, compute_log_density) + log_weight
                logs[:, mask] = np.logaddexp(logs[:, mask], terms)
        return logs[0], logs[1] - np.log(self.unit)

    def draw_paths(self, uniforms: Array, get_quantile: Callable[[Model, Array], Array]) -> Array:
        """Joint future values. On the last axis, the first uniform variate selects the node."""
        first, paths = uniforms[..., 0], np.empty((*uniforms.shape[:-1], uniforms.shape[-1] - 1))
        edges = np.append(0, np.cumsum(np.exp(self.log_weights)))
        choices = np.searchsorted(edges[1:-1], first)
        for index, component in enumerate(self.components):
            mask, (low, high) = choices == index, edges[index : index + 2]
            nodes = component.rule.draw_nodes((first[mask, None] - low) / (high - low))
            paths[mask] = nodes.compute_y(get_quantile(component.model, uniforms[mask][:, 1:]))
        return self.unit * paths

    def scale_points(self, x: Array) -> Array:
        """Values in the models' unit."""
        points = x / self.unit
        if not np.isfinite(points).all():
            raise ConvergenceError(f"a point is more than 1e308 times the unit {self.unit:g}")
        return points


def compute_log_density(future: FutureDistribution, nodes: Nodes, points: Array) -> Array:
    """The joint log density of the points at each node."""
    terms = (future.logpdf(*nodes.standardize_values(point)) + nodes.log_rate for point in points)
    return reduce(np.add, terms)


def _compute_log_tail(
    upper: bool, future: FutureDistribution, nodes: Nodes, points: Array
) -> Array:
    return convert_logit_to_log_tail(future.logit_cdf(*nodes.standardize_values(points[0])), upper)
