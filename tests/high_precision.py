"""Reference values: a closed form's own formulas in mpmath, with none of the generated code."""

import mpmath

from minimaxsym.codegen.evaluator import MarginalEvaluator
from minimaxsym.predictive.closed.multiprecision_predictive import MultiprecisionPredictive
from minimaxsym.symbolic.masses import GammaMass

_GAUSS_RULE = mpmath.calculus.quadrature.GaussLegendre(mpmath.MPContext()).calc_nodes(4, 100)


def _integrate_from_modes(context, exponent, slope, intervals):
    """The integral of exp(exponent) over each (mode, limit), to about 20 digits."""
    total, rule = 0, [(context.mpf(t), context.mpf(w)) for t, w in _GAUSS_RULE]
    for mode, limit in intervals:
        direction, width, start = context.sign(limit - mode), 1 / slope(mode), mode
        maximum = exponent(mode)
        while start != limit and exponent(start) > maximum - 55:
            width = min(width * 2, 8 / slope(start), abs(limit - start))
            nodes = ((start + direction * width * (1 + t) / 2, w) for t, w in rule)
            total += width / 2 * sum(w * context.exp(exponent(v)) for v, w in nodes)
            start = limit if width == abs(limit - start) else start + direction * width
    return total


class _QuadratureEvaluator(MarginalEvaluator):
    """mpmath's series do not converge at orders such as 1e12."""

    def evaluate_node(self, expr):
        if not isinstance(expr, GammaMass):
            return super().evaluate_node(expr)
        c = self.context
        a, b, low, high = map(self, expr.args)
        low, high = c.log(low), c.log(high)
        if a * b > 0:
            critical = max(low, min(c.log(a / b), high))
            intervals = [(critical, end) if a > 0 else (end, critical) for end in (low, high)]
        else:
            intervals = [(high, low)] if a > 0 or b < 0 else [(low, high)]
        return _integrate_from_modes(
            c,
            lambda v: a * v - b * c.exp(v),
            lambda v: abs(a - b * c.exp(v)) + c.sqrt(abs(b) * c.exp(v)) + 1,
            intervals,
        )

    def apply_function(self, name, *arguments):
        if name != "besselk":
            return super().apply_function(name, *arguments)
        c, (order, z) = self.context, arguments
        mode = c.asinh(order / z)
        # The trapezoid rule, whose error at this step is below 1e-22.
        step, peak = 0.5 / c.sqrt(c.hypot(order, z) + 9), order * mode - z * c.cosh(mode)
        if peak - 55 == peak:  # far in a tail, where exp would need millions of bits
            return c.zero
        total = c.one
        for direction in (-step, step):
            v, height = 0, 1
            while height > 1e-24:
                v += direction
                height = c.exp(order * v - 2 * z * c.sinh(mode + v / 2) * c.sinh(v / 2))
                total += height
        return c.exp(peak) * total * step / 2


class ReferencePredictive(MultiprecisionPredictive):
    evaluator_class = _QuadratureEvaluator

    def __init__(self, fit, data, counts=None, digits=60):
        context = mpmath.MPContext()
        context.dps = digits
        super().__init__(context, fit, list(zip(data, counts or [1] * len(data), strict=True)))


def measure_error(actual, expected):
    """The error relative to the larger of 1 and the expected value."""
    expected = float(mpmath.re(expected))
    if actual == expected:
        return 0.0
    return abs(float(actual) - expected) / min(max(1, abs(expected)), 1e308)
