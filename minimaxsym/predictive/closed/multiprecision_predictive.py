"""A closed form's methods in mpmath, from its formulas and none of the generated code."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from numbers import Rational

import sympy as sp

from minimaxsym.codegen.evaluator import MarginalEvaluator
from minimaxsym.data.conversion import to_float_array
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.precision import Context
from minimaxsym.numerics.precision import Multiprecision as Real
from minimaxsym.predictive.closed.predictive import ClosedPredictive
from minimaxsym.symbolic.distributions import StandardDistribution
from minimaxsym.symbols import m, x, y

type WeightedValues = Sequence[tuple[Real, int]]  # values and their counts


def convert_number(context: Context, value: object) -> Real:
    """A user's number, with no rounding to a float."""
    if isinstance(value, Rational | Decimal) and math.isfinite(value):
        ratio = Fraction(value)
        return context.mpf(int(ratio.numerator)) / int(ratio.denominator)
    if isinstance(value, sp.Expr):
        return MarginalEvaluator(context, {})(value)
    return context.convert(value if hasattr(value, "_mpf_") else float(to_float_array(value)))


class MultiprecisionPredictive:
    """Works at the precision of `context`. `float_fit` guides searches and integrals."""

    evaluator_class = MarginalEvaluator

    def __init__(
        self, context: Context, float_fit: ClosedPredictive, sample: WeightedValues
    ) -> None:
        self.context, self.float_fit, self.marginal = context, float_fit, float_fit.model.marginal
        self.transform, self.sample = self.marginal.family.transform, self._convert_sample(sample)
        self.constants = {s: self._convert_number(v) for s, v in float_fit.model.constants.items()}
        self.evaluate = self._bind_statistics(self.sample)
        if not self._satisfies_constraints(self.evaluate):
            raise ZeroDivisionError("the values are tied at this precision")
        self.lower, self.upper = map(self.evaluate, (self.transform.lower, self.transform.upper))

    def joint_logpdf(self, block: WeightedValues) -> Real:
        context, block = self.context, self._convert_sample(block)
        if any(context.isnan(value) for value, _ in block):
            return context.nan
        if not all(self._is_in_domain(value) for value, _ in block):
            return -context.inf
        pooled = self._bind_statistics([*self.sample, *block])
        if not self._satisfies_constraints(pooled):
            return -context.inf
        factor = (
            self.marginal.carrier.xreplace({x: self.transform.formula}) * self.transform.jacobian
        )
        factors = (self._evaluate_at(factor, y, value) ** count for value, count in block)
        ratio = pooled(self.marginal.value) / self.evaluate(self.marginal.value)
        return context.log(ratio * context.fprod(factors))

    def joint_density(self, block: WeightedValues) -> Real:
        return self.context.exp(self.joint_logpdf(block))

    def code_length(self, block: WeightedValues) -> Real:
        return -self.joint_logpdf(block) / self.context.ln2

    def logpdf(self, point: Real) -> Real:
        return self.joint_logpdf([(point, 1)])

    def pdf(self, point: Real) -> Real:
        return self.context.exp(self.logpdf(point))

    def cdf(self, point: Real) -> Real:
        return self._compute_tails(point)[0]

    def sf(self, point: Real) -> Real:
        return self._compute_tails(point)[1]

    def logcdf(self, point: Real) -> Real:
        return self._compute_log_tail(*self._compute_tails(point))

    def logsf(self, point: Real) -> Real:
        return self._compute_log_tail(*self._compute_tails(point)[::-1])

    def ppf(self, p: Real) -> Real:
        return self._compute_quantile(self._convert_number(p), False)

    def isf(self, p: Real) -> Real:
        return self._compute_quantile(self._convert_number(p), True)

    def _convert_number(self, value: object) -> Real:
        return convert_number(self.context, value)

    def _convert_sample(self, values: WeightedValues) -> WeightedValues:
        return [(self._convert_number(value), count) for value, count in values]

    def _bind_statistics(self, sample: WeightedValues) -> MarginalEvaluator:
        size = self.context.mpf(sum(count for _, count in sample))
        evaluate = self.evaluator_class(self.context, {**self.constants, m: size}, sample)
        for symbol, definition in self.marginal.definitions.items():
            evaluate.values[symbol] = evaluate(definition)
        return evaluate

    def _evaluate_at(self, expr: sp.Expr, symbol: sp.Symbol, value: Real) -> Real:
        return self.evaluate.bind_symbol(symbol, value)(expr)

    def _satisfies_constraints(self, evaluate: MarginalEvaluator) -> bool:
        return all(evaluate(constraint.positive) > 0 for constraint in self.marginal.constraints)

    def _is_in_domain(self, point: Real) -> bool:
        if not (self.context.isfinite(point) and self.lower <= point <= self.upper):
            return False
        value = self._evaluate_at(self.transform.formula, y, point)
        return self.context.isfinite(value) and (
            value != 0 or self.float_fit.model.zero_is_possible
        )

    def _compute_log_tail(self, tail: Real, opposite: Real) -> Real:
        return self.context.log1p(-opposite) if opposite < 0.5 else self.context.log(tail)

    def _compute_tails(self, point: Real) -> tuple[Real, Real]:
        """The masses below and above a value of y."""
        point = self._convert_number(point)
        if self.context.isnan(point):
            return point, point
        if not self.lower < point < self.upper:
            return (0, 1) if point <= self.lower else (1, 0)
        start = self._evaluate_at(self.transform.formula, y, point)
        upper = bool(self.float_fit.cdf(float(point)) > 0.5)
        upward, mass = upper == self.transform.increasing, self.context.zero
        for piece in self.marginal.pieces:
            endpoints = low, high = self.evaluate(piece.lower), self.evaluate(piece.upper)
            limits = (max(low, start), high) if upward else (low, min(high, start))
            if limits[0] >= limits[1]:
                continue
            if piece.distributions:
                mass += sum(self._compute_mass(d, limits, endpoints) for d in piece.distributions)
            else:
                scale = self._estimate_decay_length(point, upper)
                mass += self._integrate_density(
                    piece.density, scale, *limits[:: 1 if upward else -1]
                )
        mass = self.context.re(mass)
        return (1 - mass, mass) if upper else (mass, 1 - mass)

    def _estimate_decay_length(self, point: Real, upper: bool) -> Real:
        """The approximate distance in x over which the tail decays."""
        log_tail = self.float_fit.logsf if upper else self.float_fit.logcdf
        log_length = float(log_tail(float(point))) - float(self.float_fit.logpdf(float(point)))
        length = self.context.exp(log_length) * self._evaluate_at(self.transform.jacobian, y, point)
        return length if 0 < length < self.context.inf else 1

    def _integrate_density(self, density: sp.Expr, scale: Real, start: Real, stop: Real) -> Real:
        """mpmath's tolerance is absolute, so the integrand is scaled to a height and width of 1."""
        context, (low, high) = self.context, sorted((start, stop))
        steps = [context.sign(stop - start) * scale * 4**k for k in range(5)]
        breakpoints = [0, *(start + step for step in steps)]
        edges = sorted({low, high, *(point for point in breakpoints if low < point < high)})
        height = self._evaluate_at(density, x, start + min(steps[0], stop - start, key=abs) / 3)

        def compute_integrand(t: Real) -> Real:
            value = self._evaluate_at(density, x, t * scale) / height
            return value if context.isfinite(value) else 0

        panels = pairwise(edge / scale for edge in edges)
        return height * scale * sum(context.quad(compute_integrand, panel) for panel in panels)

    def _compute_mass(
        self, distribution: StandardDistribution, limits: Sequence[Real], endpoints: Sequence[Real]
    ) -> Real:
        """The mass between the `limits` of x, in a piece with these `endpoints`."""
        context, shapes = self.context, [*map(self.evaluate, distribution.shapes)]
        low, high = [
            self.evaluate(w)
            if limit == endpoint
            else self._evaluate_at(distribution.variable, x, limit)
            for limit, endpoint, w in zip(
                limits, endpoints, (distribution.start, distribution.end), strict=True
            )
        ][:: 1 if distribution.increasing else -1]

        def compute_beta_cdf(a: Real, b: Real, inverse_odds: Real) -> Real:
            return context.betainc(a, b, 0, 1 / (1 + inverse_odds), regularized=True)

        def compute_sf(w: Real) -> Real:
            if distribution.kind == "normal":
                return context.ncdf(-w)
            if distribution.kind == "beta-prime":
                return compute_beta_cdf(shapes[1], shapes[0], w)
            half = compute_beta_cdf(shapes[0] / 2, 0.5, w * w / shapes[0]) / 2
            return half if w > 0 else 1 - half

        if distribution.kind == "uniform":
            probability = high - low
        elif distribution.kind == "exponential":
            probability = context.exp(-low) * -context.expm1(low - high)
        elif distribution.kind == "beta-prime" and low == 0:
            probability = compute_beta_cdf(shapes[0], shapes[1], 1 / high)
        elif low + high > 0:
            probability = compute_sf(low) - compute_sf(high)
        else:
            probability = compute_sf(-high) - compute_sf(-low)
        return self.evaluate(distribution.weight) * probability

    def _compute_quantile(self, p: Real, upper: bool) -> Real:
        """Newton's method on the log tail, from the quantile in floats."""
        context, float_fit = self.context, self.float_fit
        if p > 0.5:
            return self._compute_quantile(1 - p, not upper)
        point = context.mpf(float((float_fit.isf if upper else float_fit.ppf)(float(p))))
        if not p > 0:
            return point
        for _ in range(60):
            tail, density = self._compute_tails(point)[upper], self.pdf(point)
            if tail == p:
                return point
            if not (tail > 0 and density > 0):
                break
            residual = context.log(p / tail)
            point += (-1 if upper else 1) * residual * tail / density
            if residual**2 < context.eps:
                return point
        raise MinimaxError(
            f"the quantile at p={p} is too extreme for a search from its float value"
        )
