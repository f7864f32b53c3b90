"""Match a density to a standard distribution of a monotone function of x, which gives its cdf."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from minimaxsym.families.support import Interval
from minimaxsym.symbolic.collection import complete_squares
from minimaxsym.symbolic.evaluation.special import betainc_regularized
from minimaxsym.symbolic.exp_polynomial import (
    CONSTANT,
    LINEAR,
    QUADRATIC,
    ExpPolynomial,
    NoMatchError,
    VariableChange,
    require_sign,
)
from minimaxsym.symbolic.integrate import split_terms
from minimaxsym.symbolic.products import cancel_fraction, expand_exp, multiply_out, simplify_product
from minimaxsym.symbols import m, x

type DistributionKind = Literal["uniform", "exponential", "normal", "student-t", "beta-prime"]

_MAX_SHORT_OPERATIONS = 8


@dataclass(frozen=True)
class StandardDistribution:
    """density(x) = weight * pdf(w) |dw/dx|, where w = variable(x) has a standard density.

    uniform: on (0, 1). exponential: exp(−w) on w > 0, with w = 0 at one end of the piece.
    normal. student-t: shapes = (degrees of freedom,).
    beta-prime: w**(a − 1) (1 + w)**(−a − b) / B(a, b), with shapes = (a, b).
    """

    kind: DistributionKind
    shapes: tuple[sp.Expr, ...]
    variable: sp.Expr  # in x
    weight: sp.Expr
    increasing: bool
    start: sp.Expr  # w at the lower end of the piece
    end: sp.Expr  # w at its upper end
    form: str  # the density's functional form in x, for naming
    parameters: tuple[sp.Expr, ...] = ()  # of that form

    @property
    def is_untruncated(self) -> bool:
        """Whether w covers the whole line."""
        return bool(self.start.is_infinite and self.end.is_infinite)

    def compute_tail(self, w: sp.Expr, upper: bool) -> sp.Expr:
        """The standard distribution's mass above or below w."""
        if w in (sp.oo, -sp.oo) or (w == 0 and self.kind not in ("normal", "student-t")):
            return sp.Integer((w == sp.oo) != upper)
        match self.kind:
            case "uniform":
                return 1 - w if upper else w
            case "exponential":
                survival = simplify_product(expand_exp(-w))
                return survival if upper else 1 - survival
            case "normal":
                return sp.erfc((w if upper else -w) / sp.sqrt(2), evaluate=w == 0) / 2
            case "student-t":
                (nu,) = self.shapes
                if w == 0:
                    return sp.S.Half
                point = 1 / (1 + simplify_product(nu / w**2))
                central_mass = betainc_regularized(sp.S.Half, nu / 2, 0, point)
                factors = (part for part in sp.Mul.make_args(w) if part.has(x) or part.is_number)
                sign = sp.sign(sp.Mul(*factors) if w.has(x) else w)
                if self.start == 0 or self.end == 0:
                    sign = 1 if sp.oo in (self.start, self.end) else -1
                return (1 + (-sign if upper else sign) * central_mass) / 2
            case "beta-prime":
                a, b = self.shapes[:: -1 if upper else 1]
                return betainc_regularized(a, b, 0, 1 / (1 + (w if upper else 1 / w)))

    def compute_mass(self, first: sp.Expr, last: sp.Expr) -> sp.Expr:
        """The weighted mass between the w of two points, taken from left to right in x."""
        low, high = (first, last) if self.increasing else (last, first)
        if high == sp.oo or self.kind == "exponential":
            mass = self.compute_tail(low, True) - self.compute_tail(high, True)
        else:
            mass = self.compute_tail(high, False) - self.compute_tail(low, False)
        return self.weight * mass if mass.is_Add else simplify_product(self.weight, mass)


def match_distributions(
    density: sp.Expr, lower: sp.Expr, upper: sp.Expr, side: int, min_observations: int | sp.Expr = 1
) -> tuple[StandardDistribution, ...] | None:
    """The density on (lower, upper) as a sum of distributions. `side` is the sign of x, or 0."""
    constant, varying = split_terms(density, x)
    for terms in dict.fromkeys([(density,), tuple(constant * term for term in varying)]):
        for change in dict.fromkeys([VariableChange(x), VariableChange(x, side)]):
            matcher = _DistributionMatcher(change, (lower, upper), min_observations)
            with suppress(NoMatchError):
                return tuple(map(matcher.match_density, terms))
    return None


def match_distribution(
    density: sp.Expr, change: VariableChange, ends: Interval
) -> StandardDistribution:
    """A density in `change.variable` as one distribution of that change's v, or NoMatchError."""
    matcher = _DistributionMatcher(VariableChange(x, change.side), ends, 1)
    return matcher.match_density(density.xreplace({change.variable: x}))


class _DistributionMatcher:
    """Writes the density of v as height * exp(log_kernel) * base**power, and matches that."""

    def __init__(self, change: VariableChange, ends: Interval, min_size: int | sp.Expr) -> None:
        self.change, self.ends, self.min_size = change, ends, min_size
        self.v, self.direction = change.map_point(x), change.side or 1

    def match_density(self, density: sp.Expr) -> StandardDistribution:
        height, varying = density.as_independent(x, as_Add=False)
        log_kernel, powers = self.change.log_jacobian, []
        for factor in sp.Mul.make_args(varying):
            try:
                log_kernel += self.change.expand_log(factor)
                height *= self.change.find_sign(factor)
            except NoMatchError:
                powers.append(factor.as_base_exp())
        slope = log_kernel[LINEAR]
        if not powers and log_kernel[QUADRATIC] != 0 and log_kernel.has_only(LINEAR, QUADRATIC):
            return self.match_normal(height, log_kernel)
        if len(powers) > 1 or not log_kernel.has_only(LINEAR):
            raise NoMatchError
        if not powers and slope != 0:
            return self.match_exponential(height, log_kernel[CONSTANT], slope)
        height *= expand_exp(log_kernel[CONSTANT])
        if not powers:
            return self.match_uniform(height)
        ((base, power),) = powers
        polynomial = self.change.expand(base)
        if power.has(x):
            raise NoMatchError
        if slope == 0 and polynomial.has_only(LINEAR):
            return self.match_power(height, base, power, polynomial[LINEAR])
        if slope == 0 and polynomial.has_only(LINEAR, QUADRATIC):
            return self.match_student(height, polynomial, power)
        if len(polynomial) == 2 and polynomial.has_only_exponentials():
            return self.match_beta_prime(height, polynomial, power, slope)
        raise NoMatchError

    def find_sign(self, expr: sp.Expr) -> int:
        excess = sp.Dummy(integer=True, nonnegative=True)
        return require_sign(multiply_out(expr.xreplace({m: excess + self.min_size})))

    def require_positive(self, *exprs: sp.Expr) -> None:
        if min(map(self.find_sign, exprs)) < 0:
            raise NoMatchError

    def evaluate_at(self, expr: sp.Expr, end: sp.Expr, limit: sp.Expr) -> sp.Expr:
        """`expr` at an end of the piece; `limit` where that end is infinite in v."""
        return limit if self.change.map_point(end).is_infinite else expr.xreplace({x: end})

    def match_uniform(self, height: sp.Expr) -> StandardDistribution:
        start, end = map(self.change.map_point, self.ends)
        if start.is_infinite or end.is_infinite:
            raise NoMatchError
        weight = simplify_product(height, self.direction * (end - start))
        form = ("power", (sp.S.NegativeOne,)) if self.change.side else ("flat", ())
        w = (self.v - start) / (end - start)
        return StandardDistribution("uniform", (), w, weight, True, sp.S.Zero, sp.S.One, *form)

    def match_exponential(
        self, height: sp.Expr, intercept: sp.Expr, slope: sp.Expr
    ) -> StandardDistribution:
        sign = self.find_sign(slope)
        increasing = sign * self.direction < 0
        near, far = self.ends[:: 1 if increasing else -1]
        if (origin := self.change.map_point(near)).is_infinite:
            raise NoMatchError
        w = -slope * (sp.log(x / near) if self.change.side else x - near)
        height *= expand_exp(intercept + slope * origin)
        weight = simplify_product(height, 1 / (sign * slope))
        form = ("power", slope - 1) if self.change.side else ("exponential", sign * slope)
        return _build_exponential(w, weight, increasing, self.evaluate_at(w, far, sp.oo), *form)

    def match_power(
        self, height: sp.Expr, base: sp.Expr, power: sp.Expr, slope: sp.Expr
    ) -> StandardDistribution:
        """The distribution of height * base**power, where `base` has the given `slope` in v."""
        sign, slope_sign = self.find_sign(power + 1), self.find_sign(slope)
        increasing = sign * slope_sign * self.direction < 0
        near, far = self.ends[:: 1 if increasing else -1]
        peak = cancel_fraction(self.evaluate_at(base, near, sp.nan))
        if peak == sp.nan or peak.is_nonpositive:  # as for an integer power of a negative base
            raise NoMatchError
        w = -(power + 1) * sp.log(base / peak)
        divisors = 1 / (sign * (power + 1)), 1 / (slope_sign * slope)
        weight = simplify_product(height, peak ** (power + 1), *divisors)
        vanishes = cancel_fraction(sp.expand_log(self.evaluate_at(base, far, sp.S.Zero))).is_zero
        form = "log power" if self.change.side else "linear" if power == 1 else "power"
        far_w = sp.oo if vanishes else w.xreplace({x: far})
        return _build_exponential(w, weight, increasing, far_w, form, power)

    def build_symmetric(
        self, kind: DistributionKind, weight: sp.Expr, *parameters: sp.Expr
    ) -> StandardDistribution:
        """A normal or Student-t, whose `parameters` are the shapes, the center and the scale."""
        shapes, (center, scale) = parameters[:-2], parameters[-2:]
        w = (self.v - center) / scale
        start = self.evaluate_at(w, self.ends[0], -self.direction * sp.oo)
        end = self.evaluate_at(w, self.ends[1], self.direction * sp.oo)
        form, increasing = f"log-{kind}" if self.change.side else kind, self.direction > 0
        if not (start.is_infinite and end.is_infinite):
            is_half = 0 in (start, end) and (start.is_infinite or end.is_infinite)
            form = f"half-{form}" if is_half else f"truncated {form}"
        return StandardDistribution(
            kind, shapes, w, weight, increasing, start, end, form, parameters
        )

    def match_normal(self, height: sp.Expr, log_kernel: ExpPolynomial) -> StandardDistribution:
        curvature = _shorten_fraction(cancel_fraction(-2 * log_kernel[QUADRATIC]))
        self.require_positive(curvature)
        center = _shorten_fraction(multiply_out(cancel_fraction(log_kernel[LINEAR] / curvature)))
        scale = simplify_product(1 / sp.sqrt(curvature))
        log_peak = sp.Add(*(c * center**degree for (degree, _), c in log_kernel.items()))
        height *= expand_exp(_shorten_fraction(cancel_fraction(log_peak)))
        weight = simplify_product(height, scale, sp.sqrt(2 * sp.pi))
        return self.build_symmetric("normal", weight, center, scale)

    def match_student(
        self, height: sp.Expr, base: ExpPolynomial, power: sp.Expr
    ) -> StandardDistribution:
        nu = multiply_out(-2 * power - 1)
        # A prior on the location leaves sums of fractions in m, whose signs only squares show.
        for simplify in (cancel_fraction, sp.factor):
            curvature = simplify(base[QUADRATIC])
            center = multiply_out(simplify(-base[LINEAR] / (2 * curvature)))
            minimum = base[CONSTANT] - curvature * center**2
            if simplify is sp.factor:
                means = (s for s in sp.ordered(minimum.free_symbols) if not s.is_nonnegative)
                minimum = complete_squares(minimum, *means)
            else:
                minimum = simplify(minimum)
            if minimum.is_positive is not None or not minimum.has(m):
                break
        # A marginal's conditions exclude the data at which a nonnegative minimum is zero.
        is_excluded = minimum.has(m) and minimum.is_nonnegative
        self.require_positive(nu, curvature, *([] if is_excluded else [minimum]))
        center = _shorten_fraction(center)
        width = sp.sqrt(minimum) / sp.sqrt(curvature)
        weight = simplify_product(height, minimum**power, width, _expand_beta(sp.S.Half, nu / 2))
        scale = simplify_product(width / sp.sqrt(nu))
        return self.build_symmetric("student-t", weight, nu, center, scale)

    def match_beta_prime(
        self, height: sp.Expr, base: ExpPolynomial, power: sp.Expr, slope: sp.Expr
    ) -> StandardDistribution:
        first_rate, second_rate = sorted((rate for _, rate in base), key=lambda rate: rate != 0)
        first, second = base[0, first_rate], base[0, second_rate]
        rate, odds = second_rate - first_rate, second / first
        a = multiply_out(cancel_fraction((slope + power * first_rate) / rate))
        b = multiply_out(-power - a)
        self.require_positive(first, second, a, b)
        w = odds * ((self.change.side * x) ** rate if self.change.side else sp.exp(rate * x))
        sign = self.find_sign(rate)
        increasing = sign * self.direction > 0
        limits = (sp.S.Zero, sp.oo)[:: 1 if increasing else -1]
        start, end = (self.evaluate_at(w, *pair) for pair in zip(self.ends, limits, strict=True))
        factors = first**power, odds**-a, _expand_beta(a, b), 1 / (sign * rate)
        weight = simplify_product(height, *factors)
        form = "beta-prime" if (start, end) == limits else "truncated beta-prime"
        if a == 1 and form == "beta-prime":
            return _build_exponential(b * sp.log(1 + w), weight, increasing, sp.oo, form, w, a, b)
        return StandardDistribution(
            "beta-prime", (a, b), w, weight, increasing, start, end, form, (w, a, b)
        )


def _build_exponential(
    w: sp.Expr, weight: sp.Expr, increasing: bool, far: sp.Expr, form: str, *values: sp.Expr
) -> StandardDistribution:
    """The exponential whose w is 0 at the left end if `increasing`, else at the right."""
    start, end = (sp.S.Zero, far) if increasing else (far, sp.S.Zero)
    return StandardDistribution("exponential", (), w, weight, increasing, start, end, form, values)


def _shorten_fraction(expr: sp.Expr) -> sp.Expr:
    """A prior leaves sums of fractions in m that only factoring cancels."""
    is_long = expr.has(sp.Add) and sp.count_ops(expr) > _MAX_SHORT_OPERATIONS
    return min(expr, sp.factor(expr), key=sp.count_ops) if is_long else expr


def _expand_beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(multiply_out(a + b))
