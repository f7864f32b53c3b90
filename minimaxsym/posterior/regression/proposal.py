"""The proposal of a linear model's lattice rules: one component for each mode with mass."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import override

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.posterior.integrators.lattice import Proposal
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import ImpossibleDataError
from minimaxsym.posterior.regression.components import (
    ProposalComponent,
    adapt_component,
    approximate_mode,
)
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.modes import ElementalSubsets, Modes
from minimaxsym.posterior.regression.parameterizations import (
    BoundedParameterization,
    Parameterization,
)
from minimaxsym.posterior.regression.support import maximize_margin

_MAX_COMPONENTS = 64
_MIN_ROWS_PER_PARAMETER = 100
_MIN_COVERAGE = 0.02  # the probability of a draw near a mode that has all the mass
_WIDE_COVERAGE = 2e-4  # the same, for the widened components that the rules use


class DesignProposal(Proposal):
    """Fitted to the posterior times exp(log_factor), which is largest near the values `points`."""

    def __init__(
        self,
        parameterization: Parameterization,
        row: FutureRow,
        tolerance: float,
        points: Array,
        log_factor: Callable[[Nodes, Array], Array] | None,
    ) -> None:
        self._parameterization, self._log_factor = parameterization, log_factor
        self._points = points
        self.dimension, self._row = parameterization.dimension, row
        likelihood = parameterization.likelihood.append_values(row, points)
        degrees = max(parameterization.likelihood.residual_degrees, 1)
        self._tolerance, self._width = tolerance, min(4, 1 + 12 / max(self.dimension, 1) ** 1.5)
        if len(likelihood.base.breakpoints):  # convergence is algebraic, so tails matter less
            self._width = (1 + self._width) / 2
        # Without the rate as a coordinate, the coefficients' tails fall as the power `degrees`.
        has_power_tails = likelihood.has_scale and not parameterization.has_rate
        self._tail_start = min(max(self._width * degrees / 5, 0.8), 5) if has_power_tails else 5
        if min(likelihood.base.tail_indices) <= 1.5 and likelihood.has_scale:
            self._tail_start = 2.8  # such errors leave ridges far from the mode
        self._components = [self._estimate_component(likelihood)]
        self._samples: tuple[Array, Array] | None = None
        self._modes: tuple[Array, ...] = ()  # their parameters, log volumes and log shares
        if likelihood.base.log_concave or not likelihood.coefficient_count:
            self._components = [self._fit_component(self._components[0])]
        else:
            subsets = ElementalSubsets(likelihood)
            self._cover_modes(subsets.find_modes(self._compute_log_target))
            log_rates = self.centres[-1]
            margin = likelihood.has_scale * (1 + 12 / math.sqrt(degrees))
            span = min(log_rates) - margin / 3, max(log_rates) + margin
            self._samples = subsets.sample_masses(self._compute_log_target, span)
        self._components = [replace(each, width=self._width) for each in self._components]
        log_masses = np.nan_to_num([component.log_mass for component in self._components])
        shares = np.exp((log_masses - log_masses.max()) / 2)
        self.point_fractions = 2 ** np.round(np.log2(shares / max(1, shares.sum() / 2))).clip(-4)

    @property
    @override
    def centres(self) -> Array:
        return np.hstack([component.centre for component in self._components])

    @override
    def weigh_points(self, component: int, normals: Array) -> tuple[Array, Array]:
        parameters, log_densities = self._components[component].transform_normals(normals)
        if len(self._components) > 1:
            log_densities = self._compute_log_mixture(parameters)
        return parameters, np.fmax(self._evaluate_target(parameters) - log_densities, -np.inf)

    @override
    def estimate_missed_mass(self, point_count: int, log_total: float) -> float:
        """From the elemental sample: where a mode can lie between points of noticeable weight."""
        if self._samples is None:
            return 0.0
        (parameters, log_masses), likelihood = self._samples, self._parameterization.likelihood
        log_point_density = self._compute_log_mixture(parameters) + math.log(point_count)
        mode_width = 2.5 * likelihood.base.peak_width / math.sqrt(max(likelihood.effective_size, 1))
        log_volume = likelihood.coefficient_count * (math.log(mode_width) - parameters[-1])
        log_weights = self._compute_log_target(parameters) - log_point_density - log_total
        missed = (log_point_density + log_volume < 0) & (log_weights > math.log(self._tolerance))
        log_missed = log_sum_exp(log_masses[missed]) - log_total
        if self._modes:  # the largest known mode that too few points reach
            parameters, log_volumes, log_shares = self._modes
            log_hits = self._compute_log_mixture(parameters) + math.log(point_count) + log_volumes
            log_missed = max(log_missed, log_shares[log_hits < 0].max(initial=-np.inf))
        return float(np.exp(log_missed).clip(0, 1))

    def _evaluate_target(self, parameters: Array) -> Array:
        """The log target; fills in the eliminated parameters."""
        logs = self._parameterization.evaluate_integrand(parameters)
        if self._log_factor:
            logs += self._log_factor(self._row.build_nodes(parameters), self._points[:, None])
        return logs

    def _compute_log_target(self, parameters: Array) -> Array:
        return np.fmax(self._evaluate_target(parameters.copy()), -np.inf)

    def _compute_log_mixture(self, parameters: Array) -> Array:
        logs = np.array([component.logpdf(parameters) for component in self._components])
        return log_sum_exp(logs.T + np.log(self.point_fractions))

    def _fit_component(self, component: ProposalComponent) -> ProposalComponent:
        """To the only mode. With many rows the posterior is near normal: its curvature suffices."""
        likelihood = self._parameterization.likelihood
        is_large = likelihood.effective_size > _MIN_ROWS_PER_PARAMETER * self.dimension
        if is_large or likelihood.is_censored:
            moved, has_converged = approximate_mode(component, self._compute_log_target)
            self.is_symmetric = has_converged and is_large and not likelihood.is_bounded
            if self.is_symmetric and not len(likelihood.base.breakpoints):  # kinks make it noisy
                return moved
            component = moved if has_converged or not likelihood.is_bounded else component
        return adapt_component(component, self._compute_log_target)

    def _estimate_component(self, likelihood: DesignLikelihood) -> ProposalComponent:
        """Match least-squares residuals to the base density, by their range if it allows."""
        base, basis, count = likelihood.base, likelihood.basis, len(likelihood.response)
        solution = np.linalg.lstsq(basis, np.column_stack([likelihood.response, np.ones(count)]))[0]
        residuals = likelihood.response - basis @ solution[:, 0]
        tail = 0.0 if base.log_concave or likelihood.is_bounded else 0.25
        low, high = np.quantile(residuals, [tail, 1 - tail])
        ends = base.ppf([tail or 0.5 / (count + 1), 1 - (tail or 0.5 / (count + 1))])
        rate = (ends[1] - ends[0]) / ((high - low) or 1.0) if likelihood.has_scale else 1.0
        coefficients = solution @ [1, (low + high - ends.sum() / rate) / 2]
        parameters = np.append(coefficients, math.log(rate))
        parameterization = self._parameterization
        if likelihood.is_bounded and not parameterization.first_coefficient:
            if likelihood.compute_log_likelihood(parameters[:, None])[0] == -np.inf:
                parameters = self._find_feasible_parameters(likelihood, rate)
            if isinstance(parameterization, BoundedParameterization):
                parameters[0] = 0
        spread = (base.quartiles[2] - base.quartiles[0]) / math.sqrt(likelihood.counts.sum())
        spread /= 1 if parameterization.has_rate else rate
        size = likelihood.coefficient_count - parameterization.first_coefficient
        return self._build_component(parameters, spread * np.eye(size))

    def _find_feasible_parameters(self, likelihood: DesignLikelihood, rate: float) -> Array:
        """Prefer those that also admit the future values, whose factor may be 0 elsewhere."""
        for candidate in (likelihood, self._parameterization.likelihood):
            if (parameters := maximize_margin(candidate, rate)) is not None:
                return parameters
        raise ImpossibleDataError(
            "No coefficients put every error inside this family's support. Give a larger sigma, "
            "or choose another family."
        )

    def _build_component(self, parameters: Array, root: Array) -> ProposalComponent:
        """The component about these parameters, with this root for rate · coefficients."""
        likelihood, mean = self._parameterization.likelihood, np.zeros(len(root))
        if self._parameterization.has_rate:
            mean, root = np.append(parameters[-1], mean), np.pad(root, (1, 0))
            root[0, 0] = max(likelihood.residual_degrees, 1) ** -0.5
        origin = parameters[self._parameterization.first_coefficient : -1]
        return ProposalComponent(origin, mean, root, likelihood.coefficient_count, self._tail_start)

    def _cover_modes(self, modes: Modes) -> None:
        """Replace the initial component by enough of them that no mode with mass is left out."""
        if modes.log_masses[0] == -np.inf or self._parameterization.likelihood.has_pole:
            self._components = [adapt_component(self._components[0], self._compute_log_target)]
            return
        log_shares = modes.log_masses - modes.log_masses[0]
        log_volumes = modes.log_masses - self._compute_log_target(modes.parameters)
        required = math.log(_MIN_COVERAGE) + log_shares / 2 - log_volumes
        pending = log_shares > math.log(self._tolerance / 30)
        self._modes = modes.parameters[:, pending], log_volumes[pending], log_shares[pending]
        self._components = []
        while pending.any() and len(self._components) < _MAX_COMPONENTS:
            index = int(pending.argmax())
            local = self._build_component(modes.parameters[:, index], modes.roots[index])
            if self._parameterization.likelihood.is_censored:  # the search was approximate
                moved, has_converged = approximate_mode(local, self._compute_log_target)
                local = moved if has_converged else local
            component = replace(local, log_mass=modes.log_masses[index])
            if not self._components:
                adapted = adapt_component(component, self._compute_log_target, 8)
                drift = np.abs(component.standardize_parameters(adapted.centre)).max()
                is_local = drift < 3 and np.all(np.diag(adapted.root) < 4 * np.diag(local.root))
                component = replace(adapted, log_mass=component.log_mass) if is_local else component
            self._components.append(component)
            # A further component would put a narrow dip into this one's weights, and slow its rule.
            widened = replace(component, width=self._width).logpdf(modes.parameters)
            pending &= component.logpdf(modes.parameters) < required
            pending &= widened < required + math.log(_WIDE_COVERAGE / _MIN_COVERAGE)
            pending[index] = False
