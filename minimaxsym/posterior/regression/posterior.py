"""A linear model's posterior, integrated until the error at the requested rows is small enough."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, override

import numpy as np
lazy from scipy.special import expit

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import ConvergenceError
from minimaxsym.posterior.choice import (
    MAX_LATTICE_ERROR,
    generate_weighted_nodes,
    integrate_functional,
    refine_lattice_rule,
)
from minimaxsym.posterior.integrators.lattice import LatticeNodes
from minimaxsym.posterior.integrators.step import estimate_positive_probability
from minimaxsym.posterior.model import Functional, LogFunction
from minimaxsym.posterior.posterior import Posterior, PosteriorComponent
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.model import DesignModel
from minimaxsym.posterior.regression.parameterizations import (
    Parameterization,
    PowerParameterization,
    choose_parameterization,
    find_power_kernel,
)
from minimaxsym.posterior.regression.propriety import require_proper_posterior
from minimaxsym.posterior.regression.tail_table import CubicTable

_QUADRATURE_ERROR, _CENSORED_TOLERANCE = 1e-7, 2e-5
_MAX_QUADRATURE_COST = 1e9
_RELATIVE_TOLERANCE = 3e-3  # of the probability of an event
_LARGE_POINT_COUNT, _MAX_TRIAL_NODES = 2**13, 2**19
_EVENT_BUDGET, _BUDGET_TOLERANCE = 3e7, 0.02  # the first counts evaluations of the base density
_TABLE_BLOCK_SIZE = 2**13
_PROBE_PROBABILITIES = (0.03, 0.12, 0.3, 0.45, 0.55, 0.7, 0.88, 0.97)
_PROBE_MARGIN = 1.3  # for the values between the probes
_DRAW_COUNT, _DRAW_STRIDE = 233, 144  # a Fibonacci lattice


class Integrator(NamedTuple):
    """A lattice rule. What it does not resolve to `error` goes to quadrature or to new rules."""

    rule: LatticeNodes
    error: float = math.inf
    quadrature_log_total: float | None = None
    max_node_count: float = 0  # of a finer rule that is worth trying before quadrature

    def iterate_rules(self) -> Iterator[LatticeNodes]:
        for rule in self.rule.iterate_refinements():
            yield rule
            if 2 * rule.weights.size > self.max_node_count:
                break

    def is_accurate(self, means: Array, errors: Array) -> Array:
        has_quadrature = self.quadrature_log_total is not None
        max_error = self.error * (1 if has_quadrature else 2)  # as estimates of it vary
        return errors <= np.minimum(max_error, 3 * math.sqrt(max(self.error, 1e-7)) * means)


class DesignPosterior:
    """With `eliminates`, future values are not independent given a node, as limits need."""

    def __init__(
        self, likelihood: DesignLikelihood, eliminates: bool = True, min_tolerance: float = 0.0
    ) -> None:
        """With a `min_tolerance`, it uses lattice rules alone."""
        self.likelihood, self._eliminates, self.min_tolerance = (
            likelihood,
            eliminates,
            min_tolerance,
        )
        if likelihood.is_censored and eliminates:
            require_proper_posterior(likelihood)
        count, self._is_smooth = likelihood.coefficient_count, not len(likelihood.base.breakpoints)
        self.tolerance = 1e-7 if count <= 2 else 1e-5 if count <= 5 and self._is_smooth else 3e-4
        # Censoring leaves kinks with no parameter to eliminate, and quadrature then takes seconds.
        is_costly = (
            likelihood.is_censored and not self._is_smooth and count + likelihood.has_scale > 2
        )
        self._has_axes = count > 0 and not (is_costly or min_tolerance)
        self.tolerance = max(self.tolerance, min_tolerance, _CENSORED_TOLERANCE * is_costly)
        self.limit_tolerance = max(self.tolerance, 3e-6 if self._is_smooth else 1e-5)
        factor = 1 if self._is_smooth and count <= 3 else 3 if count <= 2 else 10
        self._event_tolerance = max(
            min(factor * self.limit_tolerance, MAX_LATTICE_ERROR), min_tolerance
        )
        self._tail_tables: dict[tuple[float, bool], CubicTable] = {}
        self.parameterization = choose_parameterization(likelihood, eliminates)
        self._fitted_row = FutureRow(likelihood.basis[np.abs(likelihood.basis).sum(1).argmax()])
        model = DesignModel(self.parameterization, self._fitted_row, self.tolerance)
        with np.errstate(all="ignore"):
            rule = next(generate_weighted_nodes(model))
        assert isinstance(rule, LatticeNodes)
        self.coarse_rule = rule

    @cached_property
    def joint(self) -> DesignPosterior:
        """The posterior with no parameter eliminated."""
        if (
            self.parameterization.dimension
            == self.likelihood.coefficient_count + self.likelihood.has_scale
        ):
            return self
        return DesignPosterior(self.likelihood, False, self.min_tolerance)

    def build_posterior(self, integrator: Integrator, row: FutureRow) -> Posterior[DesignModel]:
        return Posterior([RowComponent(self, integrator, row)])

    def build_quadrature_model(self, row: FutureRow) -> DesignModel:
        likelihood, kernel = self.likelihood, find_power_kernel(self.likelihood)
        candidates = [Parameterization(likelihood)]
        if kernel and self._eliminates and likelihood.has_scale:
            candidates.append(PowerParameterization(likelihood, kernel))
        # Panels overestimate their errors: these tolerances leave true errors below about 1e-8.
        tolerance = 1e-6 if likelihood.is_bounded or likelihood.base.singular.any() else 1e-5
        models = [DesignModel(each, row, tolerance, self._modes) for each in candidates]
        return min(models, key=DesignModel.estimate_quadrature_cost)

    def integrate_rows(self, rows: Sequence[FutureRow]) -> Integrator:
        """An integrator for these rows, probed at those with the least and the most leverage."""
        order = np.argsort([row.root_weight * np.linalg.norm(row.basis) for row in rows])
        rows = [rows[index] for index in {*order[:1], *order[-3:]}]

        def estimate_error(rule: LatticeNodes, row: FutureRow) -> float:
            points = np.quantile(self.draw_values(row), _PROBE_PROBABILITIES)
            return _PROBE_MARGIN * self.estimate_tails(rule, row, points, False)[2].max()

        return self._choose_integrator(
            rows, lambda rule: np.max([0, *(estimate_error(rule, r) for r in rows)]), self.tolerance
        )

    def compute_log_marginal(self, tolerance: float) -> float:
        integrator = self._choose_integrator([], lambda rule: rule.total_error, tolerance)
        log_total = integrator.quadrature_log_total
        return integrator.rule.log_total if log_total is None else log_total

    def estimate_tails(self, rule: LatticeNodes, row: FutureRow, x: Array, upper: bool) -> Array:
        """On a rule's nodes: each point's tail, its density, and the tail's error."""
        if (table := self._tail_tables.get((row.root_weight, upper))) is None:
            future, sign = self.parameterization.build_future(row), -1 if upper else 1
            table = CubicTable(
                lambda z: expit(sign * future.logit_cdf(z, np.array(0.0))), self.likelihood.base
            )
            self._tail_tables = {(row.root_weight, upper): table}
        if not (table_error := table.errors.max()) < self.tolerance / 30:
            component = RowComponent(self, Integrator(rule), row)
            return component.estimate_tails(x, np.full(len(x), upper))
        results, values = np.zeros((3, len(x))), np.empty((1, *rule.weights.shape))
        rate = np.exp(rule.parameters[-1]) * row.root_weight
        locations, rate_weights = row.basis @ rule.parameters[:-1], rate * rule.weights[0]
        for index, point in enumerate(x):
            for start in range(0, len(rate), _TABLE_BLOCK_SIZE):
                part = slice(start, start + _TABLE_BLOCK_SIZE)
                z = (point - locations[part]) * rate[part]
                values[0, 0, part], slopes = table.evaluate_with_slopes(z)
                results[1, index] += abs(slopes @ rate_weights[part])
            results[::2, index] = np.ravel(rule.compute_means(values))
        results[2] += table_error
        return results

    def refine_queries(
        self,
        estimate_error: Callable[[LatticeNodes, int], float],
        count: int,
        tolerance: float,
        rows: Sequence[FutureRow] | None = None,
    ) -> tuple[Integrator, Array]:
        """Evaluate each query on ever finer rules, until it meets the tolerance.

        Returns the last integrator and the queries that fall short. Quadrature needs their `rows`.
        """
        errors, last_rule = np.full(count, np.inf), None

        def estimate_largest_error(rule: LatticeNodes) -> float:
            nonlocal last_rule
            for query in np.flatnonzero(~(errors <= tolerance)) if rule is not last_rule else []:
                errors[query] = estimate_error(rule, int(query))
            last_rule = rule
            return errors.max(initial=0)

        integrator = self._choose_integrator(rows, estimate_largest_error, tolerance)
        return integrator, np.flatnonzero(errors > tolerance)

    def compute_probabilities(
        self, compute_margins: Callable[[Array, int], Array], count: int, tolerance: float = 0.0
    ) -> Array:
        """For each query, the probability that a smooth function of the parameters is positive."""

        def estimate_probability(rule: LatticeNodes, query: int) -> tuple[float, float]:
            margins = (compute_margins(each, query) for each in (rule.parameters, self.draws))
            return estimate_positive_probability(rule, *margins)

        return self.refine_probabilities(estimate_probability, count, tolerance)

    def refine_probabilities(
        self,
        estimate: Callable[[LatticeNodes, int], tuple[float, float]],
        count: int,
        tolerance: float = 0.0,
    ) -> Array:
        """Those of events, from each query's estimate and its error on a rule."""
        probabilities, tolerance = np.empty(count), max(tolerance, self._event_tolerance)

        def estimate_error(rule: LatticeNodes, query: int) -> float:
            probability, error = estimate(rule, query)
            probabilities[query] = probability
            if rule.weights.size * (len(self.likelihood.response) + 100) > _EVENT_BUDGET:
                # A further rule would take seconds, so a few hundredths of a deviation must do.
                spread = math.sqrt(abs(probability * (1 - probability)))
                return 0.0 if error < _BUDGET_TOLERANCE * spread else error
            if rule.point_count < _LARGE_POINT_COUNT:  # a small probability needs some digits
                allowed = max(_RELATIVE_TOLERANCE * probability, tolerance / 100)
                return error * max(1, tolerance / allowed)
            # Each doubling of a large rule doubles the tolerance, up to 1e-4.
            return error / (rule.point_count / _LARGE_POINT_COUNT if error < 1e-4 else 1)

        self.refine_queries(estimate_error, count, tolerance)
        return probabilities

    def draw_values(self, row: FutureRow) -> Array:
        """A small stratified sample of roughly the predictive distribution at this row."""
        return row.build_nodes(self.draws).compute_y(self._error_draws)

    def _choose_integrator(
        self,
        rows: Sequence[FutureRow] | None,
        estimate_error: Callable[[LatticeNodes], float],
        tolerance: float,
    ) -> Integrator:
        """A lattice rule that meets the tolerance; else quadrature, if few parameters remain.

        Quadrature serves the given `rows` and the fitted ones, or nothing if they are None.
        """
        rule, error, cost = self.coarse_rule, estimate_error(self.coarse_rule), math.inf
        if error > tolerance and rows is not None and self._has_axes:
            models = map(self.build_quadrature_model, [self._fitted_row, *rows])
            cost = max(model.estimate_quadrature_cost() for model in models)
        if cost < _MAX_QUADRATURE_COST:
            max_node_count = min(max(cost / 10, 2**17), 2**21 if self._is_smooth else 2**19)
            rule, error = refine_lattice_rule(rule, estimate_error, tolerance, max_node_count)
            if error > tolerance and self._quadrature_log_total is not None:
                return Integrator(
                    rule, _QUADRATURE_ERROR, self._quadrature_log_total, _MAX_TRIAL_NODES
                )
        if not error <= tolerance:
            rule, error = refine_lattice_rule(rule, estimate_error, tolerance)
        _check_error(error, self.min_tolerance)
        return Integrator(rule, float(max(error, tolerance / 30)))

    @cached_property
    def _quadrature_log_total(self) -> float | None:
        try:
            integral = integrate_functional(self.build_quadrature_model(self._fitted_row))
        except ConvergenceError:
            return None
        # Two poles that meet can make an inner integral diverge, though the whole does not.
        return float(integral.log_totals[0]) if np.isfinite(integral.log_totals[0]) else None

    @cached_property
    def draws(self) -> Array:
        """A small stratified sample of the parameters, as columns."""
        uniforms = (np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT
        rule = self.coarse_rule
        return rule.parameters[:, np.searchsorted(np.cumsum(rule.weights), uniforms)]

    @cached_property
    def _error_draws(self) -> Array:
        uniforms = (np.arange(_DRAW_COUNT) * _DRAW_STRIDE % _DRAW_COUNT + 0.5) / _DRAW_COUNT
        return self.likelihood.base.approximate_quantile(np.log(uniforms / (1 - uniforms)))

    @cached_property
    def _modes(self) -> Array:
        if self.likelihood.base.log_concave:
            return np.median(self.draws, axis=1, keepdims=True)
        return self.coarse_rule.proposal.centres


class RowComponent(PosteriorComponent[DesignModel]):
    """The posterior at one new row."""

    def __init__(self, design: DesignPosterior, integrator: Integrator, row: FutureRow) -> None:
        model = DesignModel(design.parameterization, row, design.tolerance)
        super().__init__(model, integrator.rule.bind_nodes(row.build_nodes))
        self._design, self._integrator = design, integrator

    @override
    def is_accurate(self, means: Array, errors: Array) -> Array:
        return self._integrator.is_accurate(means, errors)

    @override
    def integrate_log_means(
        self, functional: Functional, by_product: LogFunction | None = None
    ) -> Array:
        (points, log_function), log_total = functional, self._integrator.quadrature_log_total
        if log_total is None:
            return self._integrate_on_lattices(functional)[None]
        model = self._design.build_quadrature_model(self.model.row)
        step = max(1, int(2e6 / model.estimate_quadrature_cost()))
        blocks = np.split(points, range(step, len(points), step))
        integrals = (integrate_functional(model, Functional(b, log_function)) for b in blocks)
        return np.hstack([each.log_totals for each in integrals])[None] - log_total

    def _integrate_on_lattices(self, functional: Functional) -> Array:
        """Fit a rule to the posterior times one query's function, and use it for all it suits."""
        (points, log_function), model, main_rule = functional, self.model, self._integrator.rule
        assert log_function
        logs, pending = np.empty(len(points)), np.argsort(points[:, 0]).tolist()
        while pending:
            query = pending.pop(len(pending) // 2)
            proposal = model.build_proposal(Functional(points[query, None], log_function))
            for rule in proposal.build_rule(model.cost).iterate_refinements():
                logs[query] = rule.log_total - main_rule.log_total
                is_last = rule.point_count >= 4 * main_rule.point_count or logs[query] == -np.inf
                if is_last or self._is_accurate_mean(logs[query], rule.total_error):
                    break
            if logs[query] == -np.inf:
                continue
            _check_error(
                rule.total_error * math.exp(min(logs[query], 0)), self._design.min_tolerance
            )
            nodes = model.row.build_nodes(rule.parameters)
            divisor = log_function(model.future, nodes, points[query, :, None])
            for other in sorted(pending, key=lambda i: abs(points[i, 0] - points[query, 0])):
                ratios = log_function(model.future, nodes, points[other, :, None]) - divisor
                (ratio,), (error,) = rule.compute_means(np.exp(ratios - ratios.max())[None, None])
                logs[other] = logs[query] + ratios.max() + np.log(ratio)
                if not self._is_accurate_mean(logs[other], error / ratio + rule.total_error):
                    break
                pending.remove(other)
        return logs

    def _is_accurate_mean(self, log_mean: float, relative_error: float) -> bool:
        mean = np.exp(np.clip(log_mean, -600, 0))
        return bool(self.is_accurate(mean, relative_error * mean))


def _check_error(error: float, tolerance: float) -> None:
    if not error <= (max_error := max(MAX_LATTICE_ERROR, tolerance)):
        raise ConvergenceError(
            f"the error of the integral over the coefficients is {error:.2g}, above "
            f"{max_error:g}; use fewer predictors, more rows, or a smoother family with "
            "lighter tails"
        )
