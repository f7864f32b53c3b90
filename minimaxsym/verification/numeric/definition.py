"""q* on the line by quadrature of its definition. No rule of the engine is used."""

import itertools

import numpy as np
import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.symbols import x, y, z
from minimaxsym.verification.numeric.evaluation import Evaluator, Value, Values
from minimaxsym.verification.numeric.quadrature import build_log_rule, build_rule
from minimaxsym.verification.numeric.trials import Trial, apply_transform
from minimaxsym.verification.transformed import derive_jacobian


class ParameterRule:
    """A QuadratureRule with a breakpoint wherever the likelihood may have a kink or a peak."""

    def __init__(self, trial: Trial, xs: Array, level: int) -> None:
        self.trial, self.xs, self.level = trial, [*xs], level
        self.group, self.width = trial.family.group, np.ptp(trial.quantiles)
        points = trial.base.critical_points[np.isfinite(trial.base.critical_points)]
        self.critical_points = np.unique([*points, *-points]) if trial.family.signed else points

    def __call__(
        self, variable: sp.Symbol, lower: Value, upper: Value, values: Values
    ) -> tuple[Array, Array]:
        depth = max(map(np.ndim, values.values()), default=0)
        xs, transform = self.xs, self.trial.family.transform
        if x in values or y in values:
            xs = [*xs, values[x] if x in values else apply_transform(transform, values[y])]
        if variable == self.group.scale:
            return build_log_rule(lower, upper, self._list_critical_scales(xs), self.level, depth)
        if variable != self.group.location:
            breakpoints = [*self.critical_points, *self.trial.quantiles]
            return build_rule(lower, upper, breakpoints, self.width, 5, depth)
        if self.group.has_scale and self.group.scale not in values:  # it is integrated out
            return build_rule(lower, upper, xs, _compute_range(xs), self.level, depth)
        scale = values.get(self.group.scale, 1.0)
        breakpoints = [value - scale * point for value in xs for point in self.critical_points]
        return build_rule(lower, upper, breakpoints, scale * self.width / 2, self.level, depth)

    def _list_critical_scales(self, xs: list[Value]) -> list[Value]:
        edges = self.trial.base_breakpoints
        if not self.group.has_location:
            points = {*self.critical_points, *edges, np.abs(self.trial.quantiles).max()} - {0}
            return [np.abs(value / point) for value in xs for point in points]
        lengths = {b - a for a, b in itertools.combinations(edges, 2)}
        scales = [np.abs(a - b) / d for a, b in itertools.combinations(xs, 2) for d in lengths]
        return [*scales, _compute_range(self.xs) / self.width, _compute_range(xs) / self.width]


def integrate_definition(trial: Trial, prior: sp.Expr, points: Array, level: int) -> Array:
    """M_(m+1) / M_m at each x in `points`, as a density of y."""
    with np.errstate(all="ignore"):
        denominator = _integrate_log_marginal(trial, prior, trial.xs, level)
        samples = (np.append(trial.xs, point) for point in points)
        numerators = np.array([_integrate_log_marginal(trial, prior, xs, level) for xs in samples])
        lower, upper = map(float, trial.family.support)
        nodes, weights = ParameterRule(trial, trial.xs, level)(z, lower, upper, {})
        log_mass = _sum_logs(trial.evaluate_log_kernel(nodes) + np.log(weights))
        ys = trial.invert_transform(points)
        jacobian = Evaluator()(derive_jacobian(trial.family.transform), {y: ys})
        return np.exp(numerators - denominator - log_mass) * jacobian


def _integrate_log_marginal(trial: Trial, prior: sp.Expr, xs: Array, level: int) -> float:
    group, rule = trial.family.group, ParameterRule(trial, xs, level)
    values = dict(trial.values)
    log_weights: Value = 0.0
    for parameter, lower in ((group.scale, 0.0), (group.location, -np.inf)):
        if parameter is not None:
            values[parameter], weights = rule(parameter, lower, np.inf, values)
            log_weights = log_weights + np.log(weights)
    mu, sigma = values.get(group.location, 0.0), values.get(group.scale, 1.0)
    log_weights = (
        log_weights + Evaluator().evaluate_log_abs(prior, values) - len(xs) * np.log(sigma)
    )
    logs = [
        log_weights + sum(trial.evaluate_log_kernel(sign * (value - mu) / sigma) for value in xs)
        for sign in ((1, -1) if trial.family.signed else (1,))
    ]
    return _sum_logs(np.array(logs))


def _sum_logs(logs: Array) -> float:
    logs = logs[np.isfinite(logs)]
    return logs.max() + np.log(np.exp(logs - logs.max()).sum()) if logs.size else -np.inf


def _compute_range(xs: list[Value]) -> Array:
    width = np.ptp(np.broadcast_arrays(*xs), axis=0)
    return np.where(width > 0, width, 1.0)
