"""Posterior means over a constant, of results that are known at each of its values.

Each value costs a fit, so the nodes are those of a Gauss rule for the prior times a polynomial's
exponential that is close to the marginal. A mean that these do not resolve goes to a larger rule,
and then to adaptive quadrature.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.interpolate import CubicSpline

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quadrature import (
    ConvergedPanels,
    ConvergenceError,
    build_intervals_from_gaps,
    integrate_rows,
)
from minimaxsym.posterior.integrators.gauss import GaussRule, build_gauss_rule
from minimaxsym.posterior.posterior import ImpossibleDataError, ImproperPosteriorError
from minimaxsym.posterior.shapes.pilot import LogMarginals, PilotSearch
from minimaxsym.posterior.shapes.prior import ShapePrior

SHAPE_TOLERANCE = 5e-8  # on the relative error of a posterior mean
LOG_FLOOR = np.log(0.03)  # the error of a smaller probability is measured against this one
_MAX_SLACK = 200.0  # on the tolerance, for a mean that is far below its floor
_LOOSE_TOLERANCE = 1e-4
_RULE_SIZES = (10, 16, 24, 36, 52, 76)
_MAX_PANELS = 250  # of adaptive quadrature, each of which takes 20 fits
_CELL_COUNT = 4096  # of a table of the cdf
_PANEL_COUNT = 14  # of the fine rule, over the range that carries mass


class ShapeNodes(NamedTuple):
    """Values of the constant, with log weights that sum to about 1."""

    values: Array
    log_weights: Array
    rule: GaussRule | None = None


# The logs of positive functions at the nodes, as (node, query), for the indexed queries.
type ShapeFunction = Callable[[ShapeNodes, Array], Array]


class ShapePosterior:
    """`nodes` hold the posterior; `log_total` is the log of the marginal, integrated."""

    def __init__(
        self,
        prior: ShapePrior,
        log_marginals: LogMarginals,
        rough_log_marginals: LogMarginals | None = None,
        tolerance: float = SHAPE_TOLERANCE,
        node_count: int = 16,
    ) -> None:
        self.prior, self.tolerance, self._log_marginals = prior, tolerance, log_marginals
        self.error = tolerance  # of a probability
        self._size: int | None = node_count  # of the Gauss rule, if one converges
        self._rules: dict[int, tuple[ShapeNodes, float]] = {}
        if prior.atoms:
            self.nodes, self.log_total = self._sum_atoms()
            return
        self._log_depth = 6.5 - np.log(tolerance)
        search = PilotSearch(prior, rough_log_marginals or log_marginals, self._log_depth)
        self._pilot = search.find_pilot()
        self.error += search.omitted_mass
        self._discretize_pilot()
        while self._size:
            self.nodes, self.log_total = self._get_rule(self._size)
            (error,) = self._estimate_errors(self.nodes, np.zeros((self._size, 1)))[1]
            if error <= tolerance:
                return
            self._size = _choose_next_size(self._size, error, tolerance)
        u, log_masses = self._integrate_range(self._compute_log_density, tolerance / 25)
        self.nodes, self.log_total = _normalize_nodes(prior.compute_values(u), log_masses, 1e-16)

    def compute_log_means(
        self,
        log_function: ShapeFunction,
        count: int,
        log_floor: Array | float = -np.inf,
        min_tolerance: float = 0.0,
        has_kinks: bool = False,
    ) -> Array:
        """The log of each query's mean. Below exp(`log_floor`), errors are measured against it."""
        logs, pending = np.full(count, np.nan), np.arange(count)
        tolerance = max(self.tolerance, min_tolerance)
        if self.prior.atoms:
            return log_sum_exp(log_function(self.nodes, pending).T + self.nodes.log_weights)
        # A loose tolerance is for costly functions with kinks, whose series decay slowly although
        # the rules converge. For those, the change from the previous rule also estimates the error.
        is_loose = min_tolerance >= _LOOSE_TOLERANCE
        size = self._size and (min(self._size, _RULE_SIZES[1]) if is_loose else self._size)
        while size:
            nodes = self._get_rule(size)[0]
            means, errors = self._estimate_errors(nodes, log_function(nodes, pending), has_kinks)
            if is_loose:
                errors = np.fmin(errors, np.abs(means - logs[pending]) / 2)
            logs[pending] = means
            slack = np.exp(np.maximum(np.broadcast_to(log_floor, count)[pending] - means, 0))
            allowed = tolerance * np.minimum(slack, _MAX_SLACK)
            if not (is_pending := (errors > allowed) & np.isfinite(means)).any():
                return logs
            closest = np.argmin(np.where(is_pending, errors / allowed, np.inf))
            error = allowed[closest] if is_loose else errors[closest]
            size = _choose_next_size(size, error, allowed[closest])
            pending = pending[is_pending]
        margin = 25 if has_kinks and not is_loose else 1  # for a panel that holds a kink
        logs[pending] = self._integrate_log_means(log_function, pending, tolerance / margin)
        if self._size and not is_loose:
            logs[pending] -= self._log_total_error
        return logs

    def compute_means(self, function: Callable[[ShapeNodes], Array]) -> Array:
        """Of finite functions of either sign, as (node, ...), whose typical size is about 1."""
        shape = function(self.nodes).shape[1:]

        def log_function(nodes: ShapeNodes, index: Array) -> Array:
            logs = np.arcsinh(function(nodes)).reshape(len(nodes.values), -1)
            return np.hstack([logs, -logs])[:, index]

        means = np.exp(self.compute_log_means(log_function, 2 * int(np.prod(shape))))
        return np.subtract(*means.reshape(2, *shape)) / 2

    def tabulate_cdf(self) -> tuple[Array, Array]:
        """Values of the constant, and its cdf there to about 1e-5, without any further fit."""
        if self.prior.atoms:
            return self.nodes.values, np.cumsum(np.exp(self.nodes.log_weights))
        known = self.prior.compute_coordinates(self.nodes.values)
        residuals = self._log_marginals(self.nodes.values) - self._pilot.evaluate_series(known)
        known, index = np.unique(known.round(13), return_index=True)
        edges = self._divide_range(_CELL_COUNT)
        u = (edges[1:] + edges[:-1]) / 2
        residual = CubicSpline(known, residuals[index])(u)
        logs = self._compute_pilot_density(u) + residual.clip(
            residuals.min() - 1, residuals.max() + 1
        )
        cdf = np.append(0, np.cumsum(np.exp(logs - logs.max()) * np.diff(edges)))
        return self.prior.compute_values(edges), cdf / cdf[-1]

    @property
    def mode(self) -> float:
        """The node with the largest weight."""
        return self.nodes.values[self.nodes.log_weights.argmax()]

    @cached_property
    def mass_range(self) -> Array:
        """The coordinates between which the pilot's posterior is not negligible."""
        low, high = self._pilot[:2]
        for _ in range(8):
            u = np.linspace(low, high, 130)
            logs = self._compute_pilot_density(u[1:-1])
            (index,) = np.nonzero(logs >= logs.max() - self._log_depth - 5)
            low, high = u[index[0]], u[index[-1] + 2]
            if index[-1] - index[0] > 20:
                break
        return np.array([low, high])

    @cached_property
    def _log_total_error(self) -> float:
        """That of the Gauss rule, which cancels from its own means but not from adaptive ones."""

        def log_one(nodes: ShapeNodes, _: Array) -> Array:
            return np.zeros((len(nodes.values), 1))

        return self._integrate_log_means(log_one, np.zeros(1, int), self.tolerance / 25)[0]

    def _divide_range(self, count: int) -> Array:
        """The edges of parts of `mass_range`, which are shorter towards its ends."""
        return np.interp(-np.cos(np.linspace(0, np.pi, count + 1)), [-1, 1], self.mass_range)

    def _compute_pilot_density(self, u: Array) -> Array:
        return self.prior.logpdf(u) + self._pilot.evaluate_series(u)

    def _compute_log_density(self, u: Array) -> Array:
        distinct, index = np.unique(u, return_inverse=True)
        return self._log_marginals(self.prior.compute_values(distinct))[index] + self.prior.logpdf(
            u
        )

    def _sum_atoms(self) -> tuple[ShapeNodes, float]:
        prior, values = self.prior, np.array(self.prior.atoms)
        logs = self._log_marginals(values) + prior.log_density(values)
        if logs.max() == -np.inf:
            raise ImpossibleDataError(
                f"this family cannot produce these data at any {prior.name} that its prior allows"
            )
        is_cut = np.isinf([prior.lower, prior.upper])
        if np.any(logs[[0, -1]][is_cut] > logs.max() + np.log(self.tolerance)):
            raise MinimaxError(
                f"the data favour values of {prior.name} far in the tail of its prior, "
                f"{prior.description}; widen the prior"
            )
        return _normalize_nodes(values, logs, 0.0)

    def _discretize_pilot(self) -> None:
        """A fine rule for the pilot's posterior, and the share of it that the range cuts off."""
        u, logs = self._integrate_range(self._compute_pilot_density, 1e-10, _PANEL_COUNT)
        self._pilot_log_total = float(log_sum_exp(logs))
        self._pilot_rule = u, np.exp(logs - self._pilot_log_total)
        ends = self.mass_range
        self._cut_masses = np.zeros(2)
        if (is_cut := ends != self._pilot.feasible_ends).any():
            densities = np.exp(self._compute_pilot_density(ends) - self._pilot_log_total)
            self._cut_masses[is_cut] = densities[is_cut] * np.ptp(ends) / 10

    def _get_rule(self, size: int) -> tuple[ShapeNodes, float]:
        if size not in self._rules:
            rule = build_gauss_rule(*self._pilot_rule, size)
            values = self.prior.compute_values(rule.nodes)
            logs = self._log_marginals(values) - self._pilot.evaluate_series(rule.nodes)
            logs += np.log(rule.weights) + self._pilot_log_total
            log_total = float(log_sum_exp(logs))
            self._rules[size] = ShapeNodes(values, logs - log_total, rule), log_total
        return self._rules[size]

    def _estimate_errors(
        self, nodes: ShapeNodes, logs: Array, has_kinks: bool = False
    ) -> tuple[Array, Array]:
        """The log means of functions, given as (node, query), and their relative errors."""
        assert nodes.rule
        terms = logs + nodes.log_weights[:, None]
        means = log_sum_exp(terms.T)
        errors = nodes.rule.estimate_errors(np.exp(terms - means), has_kinks)
        errors += self._cut_masses @ np.exp(np.minimum(logs[[0, -1]] - means, 600))
        return means, np.where(np.isnan(errors), np.inf, errors)

    def _integrate_range(
        self, log_density: Callable[[Array], Array], tolerance: float, panel_count: int = 1
    ) -> tuple[Array, Array]:
        """The coordinates and the log masses of a rule over `mass_range`."""
        edges = self._divide_range(panel_count)
        panels, u = self._integrate_rows(lambda u, _: log_density(u), edges, 1, tolerance, False)
        return u.ravel(), panels.log_masses.ravel()

    def _integrate_log_means(
        self, log_function: ShapeFunction, queries: Array, tolerance: float
    ) -> Array:
        def log_integrand(u: Array, row: Array) -> Array:
            distinct, index = np.unique(u, return_inverse=True)
            log_weights = self._compute_log_density(distinct) - self.log_total
            is_possible = log_weights > -np.inf
            values = self.prior.compute_values(distinct[is_possible])
            nodes = ShapeNodes(values, log_weights[is_possible] + np.log(np.ptp(self.mass_range)))
            rows, column = np.unique(row, return_inverse=True)
            logs = np.zeros((len(distinct), len(rows)))
            if is_possible.any():
                logs[is_possible] = log_function(nodes, queries[rows])
            return logs[index, column[:, None]] + log_weights[index]

        arguments = log_integrand, self.mass_range, len(queries), tolerance, True
        return self._integrate_rows(*arguments)[0].log_totals

    def _integrate_rows(
        self,
        log_integrand: Callable[[Array, Array], Array],
        edges: Array,
        row_count: int,
        tolerance: float,
        is_whole: bool,
    ) -> tuple[ConvergedPanels, Array]:
        """Between the edges or, if `is_whole`, over the whole range; with the panels' nodes."""
        ends, width = np.array(self._pilot.feasible_ends), np.ptp(edges) / 2
        if is_whole:
            edges = np.union1d(edges, ends[np.isfinite(ends)])
        outer = np.where(np.isinf(ends) & is_whole, np.inf, 0)
        singular = np.zeros(len(edges), bool)
        singular[[0, -1]] = self.prior.logpdf(edges[[0, -1]]) == -np.inf
        gaps = np.r_[outer[0], np.diff(edges), outer[1]]
        widths = np.where(np.isinf(gaps[1:] + gaps[:-1]), width / 20, width)
        one = build_intervals_from_gaps(np.zeros(len(edges), int), gaps, widths, singular, 600.0)
        intervals = one.select(np.tile(np.arange(len(one.row)), row_count))
        intervals = intervals._replace(row=np.repeat(np.arange(row_count), len(one.row)))

        def compute_coordinates(interval: Array, offsets: Array) -> Array:
            return edges[intervals.breakpoint[interval], None] + offsets

        def evaluate_panels(interval: Array, offsets: Array, _: Array) -> Array:
            visited.update((u := compute_coordinates(interval, offsets))[:, 1].tolist())
            if len(visited) > _MAX_PANELS:
                raise ConvergenceError(
                    f"the integral over {self.prior.name} needs more than {_MAX_PANELS} panels"
                )
            return log_integrand(u, intervals.row[interval])

        visited: set[float] = set()  # one node of each panel, whose fits the rows share
        panels = integrate_rows(
            evaluate_panels,
            intervals,
            row_count,
            analytic=False,
            tolerance=tolerance,
        )
        if not is_whole and panels.log_totals[0] == np.inf:
            raise ImproperPosteriorError(
                f"the posterior of {self.prior.name} diverges at an end; narrow its prior"
            )
        return panels, compute_coordinates(panels.interval, panels.offsets)


def _choose_next_size(size: int, error: float, tolerance: float) -> int | None:
    """The next rule that should suffice, if the log of the error is proportional to the size."""
    required = size * min(np.log(tolerance) / np.log(min(error, 0.1)), 3.0)
    larger = [candidate for candidate in _RULE_SIZES if candidate > size]
    return next(
        (candidate for candidate in larger if candidate >= required), max(larger, default=None)
    )


def _normalize_nodes(
    values: Array, log_masses: Array, min_weight: float
) -> tuple[ShapeNodes, float]:
    log_total = float(log_sum_exp(log_masses))
    kept = log_masses - log_total > np.log(min_weight)
    return ShapeNodes(values[kept], log_masses[kept] - log_total), log_total
