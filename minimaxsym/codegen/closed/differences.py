"""How a formula changes when its variables do, found without subtracting two values of it.

Applied to the log marginal, this gives densities and code lengths at any sample size. Applied to
a transform, it gives the difference between two close observations.
"""

from collections.abc import Mapping

import sympy as sp
from sympy.codegen.cfunctions import expm1

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.stabilization import Stabilizer, decompose_gaussian_mass, is_gaussian
from minimaxsym.codegen.closed.terms import collect_terms, is_exponential_in_size, sum_coefficients
from minimaxsym.codegen.nodes import call, is_coefficient, less, where
from minimaxsym.numerics.transform import SECANT_NODES, SECANT_WEIGHTS
from minimaxsym.symbolic.masses import GammaMass, Mass

type Substitution = Mapping[sp.Expr, sp.Expr]


class Increment:
    """Each variable changes from its `old` value by a step, which is known to full precision."""

    def __init__(
        self,
        stabilizer: Stabilizer,
        old: Substitution,
        steps: Substitution,
        log_steps: Substitution,
    ) -> None:
        self.stabilizer, self.steps, self.log_steps = stabilizer, steps, log_steps
        self.old, self.new = old, {symbol: old[symbol] + step for symbol, step in steps.items()}
        self.new |= {symbol: old[symbol] * sp.exp(step) for symbol, step in log_steps.items()}

    def substitute_old(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self.old)

    def substitute_new(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self.new)

    def compute_delta(self, expr: sp.Expr) -> sp.Expr:
        """new − old."""
        old, new, delta = self.substitute_old, self.substitute_new, self.compute_delta
        if not expr.has(*self.new):
            return sp.S.Zero
        if expr in self.steps and expr not in self.log_steps:
            return self.steps[expr]
        if is_coefficient(old(expr)) and expr.is_rational_function(*self.new):
            return sum_coefficients([new(expr), -old(expr)])
        if expr.is_Add:
            return sp.Add(*map(delta, expr.args))
        if expr.is_Mul:
            groups = sp.sift(expr.args, lambda factor: is_coefficient(old(factor)), binary=True)
            first, rest = (sp.Mul(*g) for g in groups) if all(groups) else expr.as_two_terms()
            return delta(first) * new(rest) + old(first) * delta(rest)
        if expr.func == sp.log:
            return self.compute_log_delta(expr.args[0])
        if expr.is_Pow and expr.exp.is_Integer and not expr.base.is_positive and expr.exp < 9:
            a, b, degree = old(expr.base), new(expr.base), abs(int(expr.exp))
            quotient = sp.Add(*(a**k * b ** (degree - 1 - k) for k in range(degree)))
            difference = delta(expr.base) * quotient
            return difference if expr.exp > 0 else -difference / (a * b) ** degree
        if expr.is_Pow or expr.func == sp.exp or expr in self.log_steps:
            return old(expr) * expm1(self.compute_log_delta(expr))
        return self._compute_function_delta(expr)

    def compute_log_delta(self, expr: sp.Expr) -> sp.Expr:
        """log |new / old|."""
        old, delta, log_delta = self.substitute_old, self.compute_delta, self.compute_log_delta
        if not expr.has(*self.new) or expr.func == sp.sign:
            return sp.S.Zero
        if expr in self.log_steps:
            return self.log_steps[expr]
        if expr.is_Mul or expr.func == sp.Abs:
            return sp.Add(*map(log_delta, expr.args))
        if expr.is_Pow or expr.func == sp.exp:
            base, power = (sp.E, expr.exp) if expr.func == sp.exp else expr.args
            change = self.substitute_new(power) * log_delta(base)
            return change + delta(power) * self.stabilizer.lower_log(old(base))
        if expr.func == sp.gamma:
            start, step = old(expr.args[0]), delta(expr.args[0])
            remainder = self.stabilizer.lower_call("compute_lgamma_remainder", start, step)
            return remainder + step * self.stabilizer.lower_log(start)
        if expr.func == sp.besselk:
            order, argument = expr.args
            arguments = old(order), delta(order), old(argument), log_delta(argument)
            return self.stabilizer.lower_call("compute_bessel_change", *arguments)
        if isinstance(expr, Mass):
            return self._compute_mass_log_delta(expr)
        if expr.is_Add and is_exponential_in_size(old(expr)):
            return self._compute_sum_log_delta(*expr.as_two_terms())
        return self._compute_log_ratio(expr)

    def _compute_log_ratio(self, expr: sp.Expr) -> sp.Expr:
        """log |new / old| of a quantity that is in range."""
        start, terms = self.substitute_old(expr), sp.Add.make_args(self.compute_delta(expr))
        return self.stabilizer.lower_log1p([term / start for term in terms])

    def _compute_function_delta(self, expr: sp.Expr) -> sp.Expr:
        """Over a short step, integrate the derivative."""
        lower, old = self.stabilizer.lower_value, self.substitute_old(expr)
        direct = lower(self.substitute_new(expr) - old)
        if len(expr.args) != 1 or expr.func == sp.sign:
            return direct
        start = lower(self.substitute_old(expr.args[0]))
        step = lower(self.compute_delta(expr.args[0]))
        slope = sp.Lambda(t := sp.Dummy(real=True), expr.func(t).diff(t))
        slopes = (lower(slope(start + sp.Rational(node) * step)) for node in SECANT_NODES)
        mean = sp.Add(*(sp.Rational(w) * s for w, s in zip(SECANT_WEIGHTS, slopes, strict=True)))
        cancels = less(100 * call("abs", direct), call("abs", lower(old)))
        is_short = less(10 * call("abs", step), call("abs", start))
        return where(nodes.logical_and(cancels, is_short), step * nodes.group(mean), direct)

    def _compute_mass_log_delta(self, mass: Mass) -> sp.Expr:
        stabilizer, old = self.stabilizer, self.substitute_old(mass)
        if is_gaussian(mass):
            a, unit, low, high = decompose_gaussian_mass(old)
            da, _, dlow, dhigh = map(self.compute_delta, mass.args)
            arguments = a, da * unit**2, low, dlow / unit, high, dhigh / unit
            return stabilizer.lower_call("compute_gaussian_change", *arguments)
        a, b, origin, low, high = stabilizer.decompose_gamma_mass(old)
        if isinstance(mass, GammaMass):
            da, db = map(self.compute_delta, mass.args[:2])
            dlow, dhigh = map(self.compute_log_delta, mass.args[2:])
        else:
            db, da, dlow, dhigh = map(self.compute_delta, mass.args)
        rates = *stabilizer.split_rate(b, origin), *stabilizer.split_rate(db, origin)
        limits = low - origin, dlow, high - origin, dhigh
        return da * origin + stabilizer.lower_call("compute_gamma_change", a, da, *rates, *limits)

    def _compute_sum_log_delta(self, first: sp.Expr, rest: sp.Expr) -> sp.Expr:
        log, sign = self.stabilizer.lower_log, self.stabilizer.lower_sign
        changes = self.compute_log_delta(first), self.compute_log_delta(rest)
        terms = collect_terms(changes[0]).items()
        shared = sp.Add(*(c * atom for atom, c in terms if atom.func == nodes.Position))
        first, rest = self.substitute_old(first), self.substitute_old(rest)
        arguments = sign(first) * sign(rest), log(rest) - log(first), *(c - shared for c in changes)
        return shared + self.stabilizer.lower_call("compute_log_sum_change", *arguments)


class FloatIncrement(Increment):
    """One variable changes between two floats, which may lie far apart."""

    def __init__(self, stabilizer: Stabilizer, symbol: sp.Expr, old: sp.Expr, new: sp.Expr) -> None:
        super().__init__(stabilizer, {symbol: old}, {symbol: nodes.group(new - old)}, {})
        self.new = {symbol: new}

    def _compute_log_ratio(self, expr: sp.Expr) -> sp.Expr:
        lower, lower_log = self.stabilizer.lower_value, self.stabilizer.lower_log
        before, after = self.substitute_old(expr), self.substitute_new(expr)
        old, new, delta = lower(before), lower(after), lower(self.compute_delta(expr))
        if not before.is_nonnegative:
            accurate = where(less(0, old * new), delta * self.stabilizer.lower_sign(old), 0)
            old, new = call("abs", old), call("abs", new)
            direct = nodes.group(new - old)
            delta = direct if expr.is_Symbol else where(nodes.equal(accurate, 0), direct, accurate)
        fallback = where(nodes.equal(delta, 0), 0, lower(lower_log(after) - lower_log(before)))
        return nodes.guard(nodes.build_log_ratio(old, new, delta), fallback)
