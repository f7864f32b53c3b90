"""The lowered quadrature, run on mpmath's numbers with rules and tolerances to match."""

import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise
from types import SimpleNamespace

from minimaxsym.codegen.targets.mpmath import (
    build_precision_settings,
    build_real_primitives,
    load_functions,
)
from minimaxsym.numerics.precision import Context, evaluate_expression
from minimaxsym.numerics.precision import Multiprecision as Real
from minimaxsym.predictive.export.program import PredictionProgram

_ROOTS = ("transform_value", "select_point", "compute_log_density")


class MultiprecisionQuadrature:
    """A program that keeps its numbers exact, loaded for results with `digits` digits."""

    def __init__(
        self, program: PredictionProgram, name: str, context: Context, digits: int
    ) -> None:
        self.context, self.name = context, name
        overrides = build_real_primitives(context) | build_precision_settings(context, digits)
        has_formula = "compute_log_mass" in program.functions
        roots = [f"evaluate_{name}", *_ROOTS, *["compute_log_mass"] * has_formula]
        overrides |= {} if has_formula else {"compute_base_logit": None}
        self.functions = functions = load_functions(program, roots, context, overrides)
        if not has_formula:
            points = [evaluate_expression(point, context) for point in program.critical_points]
            tails = TailIntegrals(context, functions["compute_log_density"], points, digits)
            functions["compute_base_logit"] = tails.compute_logit
            functions["KERNEL_LOG_MASS"] = context.ln(tails.below[-1])
        elif not program.shape:
            functions["KERNEL_LOG_MASS"] = functions["compute_log_mass"]()

    def evaluate_point(self, values: Sequence[Real], point: Real) -> Real:
        """NaN unless every integral converges."""
        x = sorted(self.functions["transform_value"](y, values[0]) for y in values)
        size = len(x)
        state = SimpleNamespace(
            m=self.context.mpf(size), censored=0, origin=values[0], size=size, lower=x, upper=x
        )
        return self.functions[f"evaluate_{self.name}"](state, point)


class TailIntegrals:
    """A kernel's mass below and above any point, each from the nearest point where it is known."""

    def __init__(
        self, context: Context, log_kernel: Callable[[Real], Real], points: list[Real], digits: int
    ) -> None:
        self.context, self.log_kernel, self.digits = context, log_kernel, digits
        self.points = [-context.inf, *points, context.inf]
        masses = [self._integrate_kernel(*pair) for pair in pairwise(self.points)]
        self.below = [context.fsum(masses[:k]) for k in range(len(self.points))]
        self.above = [context.fsum(masses[k:]) for k in range(len(self.points))]

    def compute_logit(self, z: Real) -> Real:
        context, points = self.context, self.points
        if context.isnan(z):
            return z
        if points[index := bisect.bisect_left(points, z)] != z:
            # The smaller tail is a sum of positive terms, and the larger is its complement.
            if self.below[index] < self.above[index - 1]:
                below = self.below[index - 1] + self._integrate_kernel(points[index - 1], z)
                above = self.below[-1] - below
            else:
                above = self.above[index] + self._integrate_kernel(z, points[index])
                below = self.below[-1] - above
            for values, value in ((points, z), (self.below, below), (self.above, above)):
                values.insert(index, value)
        return context.ln(self.below[index]) - context.ln(self.above[index])

    def _integrate_kernel(self, low: Real, high: Real) -> Real:
        """mpmath's tolerance is absolute, so the integrand is scaled to a height and width of 1."""
        context, log_kernel = self.context, self.log_kernel
        step = min(high - low, 1 + min(abs(low), abs(high))) * context.sqrt(context.eps)
        ends = [(end, side) for end, side in ((low, 1), (high, -1)) if context.isfinite(end)]
        peak, start, side = max((log_kernel(end + side * step), end, side) for end, side in ends)
        if peak == -context.inf:
            return context.zero
        width = min(high - low, 1 + abs(start))
        while log_kernel(start + side * width / 2) < peak - 40 and width > step:
            width /= 16
        peak, length = log_kernel(start + side * width / 4), (high - low) / width
        edges = [0, *(edge for edge in (1, 8, 64) if edge < length), length]
        for method in ("gauss-legendre", "tanh-sinh")[length > 1 :]:
            with context.workdps(self.digits + 4 if method == "gauss-legendre" else context.dps):
                value, error = context.quad(
                    lambda t: context.exp(
                        min(max(log_kernel(start + side * width * t) - peak, -1e9), 1e9)
                    ),
                    edges,
                    method=method,
                    error=True,
                    maxdegree=4 if method == "gauss-legendre" else None,
                )
            if error < value * context.mpf(10) ** -(self.digits + 2) or peak < -1e9:
                return value * width * context.exp(peak)
        return context.nan
