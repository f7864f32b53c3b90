"""Lower the tail and its inverse on a segment where a function of x has a standard distribution."""

from dataclasses import replace

import sympy as sp
from sympy.codegen.cfunctions import expm1

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.state import StateLayout
from minimaxsym.codegen.closed.terms import is_exponential_in_size
from minimaxsym.codegen.nodes import Position, call
from minimaxsym.symbolic.distributions import StandardDistribution
from minimaxsym.symbols import m, x


def select_distribution(
    candidates: tuple[StandardDistribution, ...] | None,
) -> StandardDistribution | None:
    """The only candidate, if its tails need no subtraction. Half a Student's t is a beta-prime."""
    if not candidates or len(candidates) > 1:
        return None
    (distribution,) = candidates
    kind, weight, limits = (
        distribution.kind,
        distribution.weight,
        {distribution.start, distribution.end},
    )
    if is_exponential_in_size(weight.xreplace({m: nodes.SAMPLE_SIZE})):
        return None
    if kind == "student-t" and {abs(limit) for limit in limits} == {0, sp.oo}:
        (df,), increasing = distribution.shapes, distribution.start == 0
        start, end = (sp.S.Zero, sp.oo) if increasing else (sp.oo, sp.S.Zero)
        shapes, variable = (sp.S.Half, df / 2), distribution.variable**2 / df
        folded = replace(distribution, kind="beta-prime", shapes=shapes, variable=variable)
        return replace(folded, weight=weight / 2, increasing=increasing, start=start, end=end)
    support = {0, sp.oo} if kind == "beta-prime" else {-sp.oo, sp.oo}
    return distribution if kind in ("uniform", "exponential") or limits == support else None


class StandardTails:
    """The segment has the standard probability `coverage`, and the mass weight · coverage."""

    def __init__(
        self, layout: StateLayout, distribution: StandardDistribution, side: int, is_only: bool
    ) -> None:
        self.layout, self.distribution, self.side = layout, distribution, side
        self._lower_value = layout.stabilizer.lower_value
        self._shapes = [*map(layout.substitute_fields, distribution.shapes)]
        upper_limit = distribution.end if distribution.increasing else distribution.start
        self._upper_limit = layout.substitute_fields(upper_limit)
        is_truncated = distribution.kind == "exponential" and self._upper_limit != sp.oo
        self.coverage = -expm1(-self._upper_limit) if is_truncated else sp.S.One
        weight = layout.substitute_fields(distribution.weight)
        self.weight = sp.S.One if is_only and not is_truncated else weight

    def lower_log_tail(self, upward: bool) -> sp.Expr:
        """The log of the segment's mass beyond the point."""
        lower, stabilizer = self._lower_value, self.layout.stabilizer
        upper = upward == self.distribution.increasing
        point, log = self.layout.point, stabilizer.lower_log
        sign = sp.Integer(self.side) if self.side else stabilizer.lower_sign_at(point)
        variable = self.layout.substitute_fields(self._get_variable(upper))
        w = stabilizer.substitute_position(variable, Position(point), sign)
        match self.distribution.kind:
            case "uniform":
                return lower(log(self.weight * w))
            case "exponential" if not upper:
                is_tiny = nodes.less(lower(w), sp.Float(1e-290))
                log_tail = nodes.where(is_tiny, lower(log(w)), call("complement_log", -lower(w)))
            case "exponential" if self._upper_limit == sp.oo:
                log_tail = -w
            case "exponential":
                log_tail = call("complement_log", lower(w - self._upper_limit)) - w
            case "beta-prime":
                a, b = map(lower, self._shapes[:: -1 if upper else 1])
                log_tail = call("compute_beta_logcdf", a, b, lower(-log(w) if upper else log(w)))
            case "normal":
                log_tail = call("compute_normal_logsf", lower(w if upper else -w))
            case "student-t":
                (df,) = self._shapes
                ratio, sign = w / sp.sqrt(df), stabilizer.lower_sign(w if upper else -w)
                log_ratio = nodes.guard(call("log", call("abs", lower(ratio))), lower(log(ratio)))
                log_tail = call("compute_student_logsf", lower(df), sign, 2 * log_ratio)
        return lower(log(self.weight) + log_tail)

    def invert_tail(self, probability: sp.Expr, upward: bool) -> sp.Expr:
        """The x beyond which the segment holds this probability of the standard distribution."""
        upper = upward == self.distribution.increasing
        shapes, sign = [*map(self._lower_value, self._shapes)], 1 if upper else -1
        match self.distribution.kind:
            case "uniform":
                w = probability
            case "exponential" if upper:
                w = -call("log", self._lower_value(probability + sp.exp(-self._upper_limit)))
            case "exponential":
                w = -call("log1p", -probability)
            case "beta-prime":
                w = sp.exp(-sign * call("compute_beta_ppf", *shapes[::-sign], probability))
            case "normal":
                w = -sign * call("ndtri", probability)
            case "student-t":
                w = sign * call("compute_student_isf", *shapes, probability)
        unknown, side = sp.Dummy(positive=True) if self.side else x, self.side or 1
        # A mean is summed first, so that a quantile near a mean of zero keeps its precision.
        means = [s.symbol for s in self.layout.marginal.sufficient_statistics if s.kind == "mean"]
        lowered = {mean: self._lower_value(self.layout.values[mean]) for mean in means}
        variable = self.layout.substitute_fields(self._get_variable(upper).xreplace(lowered))
        return side * _solve_equation(variable.xreplace({x: side * unknown}), unknown, w)

    def _get_variable(self, upper: bool) -> sp.Expr:
        """The standard variable w; for the upper tail of a uniform, 1 − w as one fraction."""
        if not (upper and self.distribution.kind == "uniform"):
            return self.distribution.variable
        numerator, denominator = self.distribution.variable.as_numer_denom()
        return (denominator - numerator) / denominator


def _solve_equation(expr: sp.Expr, unknown: sp.Expr, target: sp.Expr) -> sp.Expr:
    """Solve expr = target, where the unknown occurs once."""
    while expr != unknown:
        if (expr.is_Add or expr.is_Mul) and sum(part.has(unknown) for part in expr.args) == 1:
            constant, rest = expr.as_independent(unknown, as_Add=expr.is_Add)
            expr, target = rest, target - constant if expr.is_Add else target / constant
        elif expr.func == sp.log and 1 in sp.Add.make_args(expr.args[0]):
            expr, target = expr.args[0] - 1, expm1(target)
        elif expr.func in (sp.log, sp.exp):
            expr, target = expr.args[0], expr.inverse()(target)
        elif expr.is_Pow and not expr.exp.has(unknown):
            root = 1 / target if expr.exp == -1 else sp.exp(sp.log(target) / expr.exp)
            expr, target = expr.base, root
        else:
            raise NotImplementedError(expr)
    return target
