"""Rewrite formulas so that floats neither overflow nor cancel.

`lower_value` and `lower_log` call each other: products go through the log domain where they might
overflow, and positions appear only as differences between two observations.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

import sympy as sp
from sympy.codegen.cfunctions import expm1

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.terms import collect_terms, is_exponential_in_size
from minimaxsym.codegen.expressions import lower_function
from minimaxsym.codegen.nodes import SAMPLE_SIZE, Position, call, guard, is_coefficient, is_constant
from minimaxsym.symbolic.masses import GammaMass, GaussianMass, Mass


class Stabilizer:
    """The rewrites for formulas without positions; `PositionStabilizer` adds those."""

    def lower_value(self, expr: sp.Expr) -> sp.Expr:
        """The expression in operations that every target has."""
        if expr.is_Atom or nodes.is_lowered(expr) or is_constant(expr):
            return expr
        if expr.is_Add or expr.func == Position:
            return self._lower_sum(expr)
        if expr.is_Mul or expr.is_Pow or expr.func == sp.exp:
            return self._lower_product(expr)
        if expr.func == sp.log:
            return self.lower_value(self.lower_log(expr.args[0]))
        if isinstance(expr, sp.gamma | sp.besselk | Mass):
            return call("exp", self.lower_value(self.lower_log(expr)))
        if expr.func == sp.sign:
            return self.lower_sign(expr.args[0])
        return lower_function(expr.func, [*map(self.lower_value, expr.args)])

    def lower_log(self, expr: sp.Expr) -> sp.Expr:
        """log |expr|, as a sum that may still hold positions; pass it to `lower_value`."""
        if expr.is_Mul:
            return sp.Add(*map(self.lower_log, expr.args))
        if expr.is_Pow or expr.func == sp.exp:
            base, power = expr.as_base_exp() if expr.func == sp.exp else expr.args
            return power * self.lower_log(base)
        if is_constant(expr):
            return sp.log(expr if expr.is_positive else abs(expr)) if expr != 0 else -sp.oo
        if expr.is_Add:
            return self._lower_log_sum(expr)
        if isinstance(expr, sp.Abs | sp.sign):
            return self.lower_log(expr.args[0]) if expr.func == sp.Abs else sp.S.Zero
        if isinstance(expr, sp.gamma | sp.besselk):
            name = "lgamma" if expr.func == sp.gamma else "compute_log_bessel_k"
            return call(name, *map(self.lower_value, expr.args))
        if isinstance(expr, Mass):
            return self._lower_log_mass(expr)
        if expr.func in (expm1, sp.cosh, sp.sinh):
            power = self.lower_value(expr.args[0])
            fallback = power if expr.func == expm1 else call("abs", power) - sp.log(2)
            fallback = nodes.where(nodes.equal(power, 0), -sp.oo, fallback)
            return guard(self._lower_direct_log(expr), fallback)
        if expr.func == sp.log and 1 in sp.Add.make_args(expr.args[0]):
            log_excess = self.lower_value(self.lower_log(expr.args[0] - 1))
            is_tiny = nodes.less(log_excess, -600)
            return nodes.where(is_tiny, log_excess, self._lower_direct_log(expr))
        return self._lower_direct_log(expr)

    def lower_sign(self, expr: sp.Expr) -> sp.Expr:
        """1 or -1; either one at zero."""
        if expr.is_nonnegative or expr.is_nonpositive:
            return sp.S.One if expr.is_nonnegative else sp.S.NegativeOne
        if expr.is_Mul:
            return sp.Mul(*map(self.lower_sign, expr.args))
        if expr.is_Pow:
            return self.lower_sign(expr.base) if expr.exp.is_odd else sp.S.One
        if is_exponential_in_size(expr) and not expr.is_Add:
            return sp.S.One
        return call("copysign", 1, self.lower_value(expr))

    def lower_positivity(self, expr: sp.Expr) -> sp.Expr:
        """The test expr > 0, for a sum, or for a product of factors that cannot be negative."""
        if isinstance(expr, sp.Max) and not is_constant(expr):
            return reduce(nodes.logical_or, map(self.lower_positivity, expr.args))
        if expr.is_Add or is_constant(expr):
            return nodes.less(0, self.lower_value(expr))
        if expr.is_Mul:
            varying = [f for f in expr.args if not (is_constant(f) and f.is_positive)]
            varying = [factor for factor in varying if factor != SAMPLE_SIZE]
            return reduce(nodes.logical_and, map(self.lower_positivity, varying))
        if expr.is_Pow and expr.exp.is_positive:
            return self.lower_positivity(expr.base)
        if expr.func == sp.exp:
            return nodes.less(-sp.oo, self.lower_value(expr.exp))
        return nodes.less(0, self.lower_value(expr))

    def lower_log1p(self, terms: list[sp.Expr]) -> sp.Expr:
        """log |1 + Σ terms|, also where the sum overflows."""
        total = sp.Add(*terms)
        if is_coefficient(total) or (len(terms) > 1 and not total.is_nonnegative):
            return call("log1p", self.lower_value(total))
        fallback = call("compute_log1p_exp", self.lower_sign(total), self._add_in_logs(terms))
        return guard(call("log1p", self.lower_value(total)), fallback)

    def lower_positions(self, positions: dict[sp.Expr, sp.Expr]) -> sp.Expr:
        """Σ coefficient · position."""
        raise NotImplementedError

    def lower_exp(self, power: sp.Expr) -> sp.Expr:
        return call("exp", self.lower_value(power))

    def lower_call(self, name: str, *sums: sp.Expr) -> sp.Expr:
        """A call of a library function. An argument is an infinity if one of its terms is."""
        infinities = ([t for t in sp.Add.make_args(s) if t in (sp.oo, -sp.oo)] for s in sums)
        pairs = zip(infinities, sums, strict=True)
        return call(name, *(terms[0] if terms else self.lower_value(s) for terms, s in pairs))

    def decompose_gamma_mass(self, mass: Mass) -> tuple[sp.Expr, ...]:
        """The mass as an integral of exp(a v − b e^v): a, b, a v near the data, and the limits."""
        a, b, low, high = mass.args
        if not isinstance(mass, GammaMass):
            return b, sp.S.Zero, high, low, high
        low, high = self.lower_log(low), sp.oo if high == sp.oo else self.lower_log(high)
        if b.is_nonzero:
            return a, b, self.lower_log(SAMPLE_SIZE) - self.lower_log(b), low, high
        return a, b, low if high == sp.oo else high, low, high

    def split_rate(self, rate: sp.Expr, origin: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The sign and the log magnitude of rate · exp(origin)."""
        return self.lower_sign(rate) if rate != 0 else rate, self.lower_log(rate) + origin

    def _lower_sum(self, expr: sp.Expr) -> sp.Expr:
        terms = collect_terms(expr)
        positions = {atom: terms.pop(atom) for atom in list(terms) if atom.func == Position}
        total = self.lower_positions(positions) if positions else sp.S.Zero
        for atom, coefficient in terms.items():
            if atom == 1:
                total += sp.Add(*map(self.lower_value, sp.Add.make_args(coefficient)))
            else:
                total += self.lower_value(coefficient * atom)
        return nodes.group(total) if total.is_Add else total

    def _lower_product(self, expr: sp.Expr) -> sp.Expr:
        factors = [factor.as_base_exp() for factor in sp.Mul.make_args(expr)]
        varying = [(base, power) for base, power in factors if not is_constant(base**power)]
        if any(base != sp.E and not (2 * power).is_Integer for base, power in varying):
            return self.lower_sign(expr) * self.lower_exp(self.lower_log(expr))
        exponent = sp.Add(*(power for base, power in varying if base == sp.E))
        by_degree: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.One)
        for base, power in factors:
            if base != sp.E and (2 * power).is_Integer:
                by_degree[abs(power)] *= self.lower_value(base) ** sp.sign(power)
            elif (base, power) not in varying:
                by_degree[sp.S.One] *= base**power
        # Equal powers are taken after dividing: (x / h)² is in range where x² is not.
        powers = (_lower_power(base, degree) for degree, base in by_degree.items())
        return sp.Mul(*powers, self.lower_exp(exponent) if exponent != 0 else 1)

    def _lower_direct_log(self, expr: sp.Expr) -> sp.Expr:
        number = self.lower_value(expr)
        return call("log", number if expr.is_nonnegative else call("abs", number))

    def _add_in_logs(self, terms: Iterable[sp.Expr]) -> sp.Expr:
        return nodes.fold_call("add_logs", [self.lower_value(self.lower_log(t)) for t in terms])

    def _lower_log_sum(self, expr: sp.Expr) -> sp.Expr:
        if is_exponential_in_size(expr):
            first, rest = expr.as_two_terms()
            ratio = self.lower_value(self.lower_log(rest) - self.lower_log(first))
            sign = self.lower_sign(first) * self.lower_sign(rest)
            return self.lower_log(first) + call("compute_log1p_exp", sign, ratio)
        slope = expr.diff(SAMPLE_SIZE) if is_coefficient(expr) else sp.S.Zero
        if is_constant(slope) and slope.is_positive:
            # As a separate term, log m cancels against other such terms before any rounding.
            ratio = expr.xreplace({SAMPLE_SIZE: 0}) / slope / SAMPLE_SIZE
            return self.lower_log(slope * SAMPLE_SIZE) + self.lower_log1p([ratio])
        if len(expr.args) == 2 and 1 in expr.args:
            return self.lower_log1p([expr - 1])
        if all(term.is_nonnegative for term in expr.args):
            return guard(self._lower_direct_log(expr), self._add_in_logs(expr.args))
        return self._lower_direct_log(expr)

    def _lower_log_mass(self, mass: Mass) -> sp.Expr:
        if is_gaussian(mass):
            a, unit, low, high = decompose_gaussian_mass(mass)
            arguments = map(self.lower_value, (a, low, high))
            return call("compute_gaussian_log_mass", *arguments) + self.lower_log(unit)
        a, b, origin, low, high = self.decompose_gamma_mass(mass)
        rate, limits = self.split_rate(b, origin), (low - origin, high - origin)
        return a * origin + self.lower_call("compute_gamma_log_mass", a, *rate, *limits)


def is_gaussian(mass: Mass) -> bool:
    return isinstance(mass, GaussianMass) and mass.args[0] != 0


def decompose_gaussian_mass(mass: Mass) -> tuple[sp.Expr, ...]:
    """The curvature, a unit that removes its constants, and the scaled limits."""
    a, _, *limits = mass.args
    constant = sp.Mul(*filter(is_constant, sp.Mul.make_args(a)))
    unit = 1 / sp.sqrt(constant)
    return a / constant, unit, *(limit if limit.is_infinite else limit / unit for limit in limits)


def _lower_power(base: sp.Expr, degree: sp.Expr) -> sp.Expr:
    if degree == 1 or is_constant(base):
        return base**degree
    if degree == 2:
        return nodes.square(base)
    return call("sqrt", base) if degree == sp.S.Half else call("pow", base, degree)
