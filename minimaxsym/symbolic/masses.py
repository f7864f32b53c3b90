"""Kernel integrals over a truncated range.

They are opaque nodes, so that numeric code can take their ratios stably, and are expanded
in standard special functions for users.
"""

import sympy as sp

from minimaxsym.symbolic.products import cancel_fraction, expand_exp, simplify_product


class lowergamma(sp.lowergamma):
    """SymPy's function, but not expanded at integers, where that form cancels badly."""

    @classmethod
    def eval(cls, shape: sp.Expr, end: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if end == 0 else None


class uppergamma(sp.uppergamma):
    """SymPy's function, but not expanded at integers."""

    @classmethod
    def eval(cls, shape: sp.Expr, end: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if end == sp.oo else None


class Piecewise(sp.Piecewise):
    """SymPy's class, but a power stays outside the branches, where it can cancel."""

    def _eval_power(self, exponent: sp.Expr) -> None:
        return None


class Mass(sp.Function):
    """A positive integral with arguments (a, b, lower, upper)."""

    nargs = 4
    is_positive = True

    def to_special_functions(self) -> sp.Expr:
        raise NotImplementedError


class GaussianMass(Mass):
    """The integral of exp(b v - a v**2). Either a > 0 and b = 0, or a = 0 on a finite range."""

    def to_special_functions(self) -> sp.Expr:
        a, b, lower, upper = self.args
        if a == 0:
            start, end = (_exponentiate_product(b, bound) for bound in (lower, upper))
            return Piecewise((upper - lower, sp.Eq(b, 0)), ((end - start) / b, True))
        mass = _integrate_gaussian(a, lower, upper)
        for argument in (log.args[0] for log in lower.atoms(sp.log)):
            if _can_vanish(argument):  # and then the range has no lower end
                unbounded = _integrate_gaussian(a, -sp.oo, upper)
                return Piecewise((unbounded, sp.Eq(argument, 0)), (mass, True))
        return mass


class GammaMass(Mass):
    """The integral of t**(a - 1) exp(-b t), for any a and b at which it converges.

    An upper end that divides by a statistic is infinite where that statistic is zero.
    """

    def to_special_functions(self) -> sp.Expr:
        a, b, lower, upper = self.args
        if vanishing := find_vanishing_divisors(upper):
            unbounded = GammaMass(a, b, lower, sp.oo).to_special_functions()
            return Piecewise((unbounded, sp.Eq(vanishing[0], 0)), (self._expand_bounded(), True))
        if upper.is_infinite:
            return (sp.gamma(a) if lower == 0 else uppergamma(a, b * lower)) / b**a
        return self._expand_bounded()

    def _expand_bounded(self) -> sp.Expr:
        a, b, *ends = self.args
        start, end = (t**a * sp.hyper([a], [a + 1], -b * t) if t != 0 else 0 for t in ends)
        return (end - start) / a


class DecayingGammaMass(GammaMass):
    """The same with b > 0, which SymPy may be unable to prove after an update."""

    def _expand_bounded(self) -> sp.Expr:
        a, b, lower, upper = self.args
        if lower == 0:
            return lowergamma(a, b * upper) / b**a
        return (uppergamma(a, b * lower) - uppergamma(a, b * upper)) / b**a


def _integrate_gaussian(a: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    root = simplify_product(sp.sqrt(a))
    if lower.is_infinite and upper.is_infinite:
        return simplify_product(sp.sqrt(sp.pi) / sp.sqrt(a))
    if lower.is_infinite or upper.is_infinite:
        end = root * _shorten_bound(-upper if lower.is_infinite else lower)
        fraction = sp.erfc(end, evaluate=end == 0)
    else:
        fraction = sp.erf(root * _shorten_bound(upper)) - sp.erf(root * _shorten_bound(lower))
    return simplify_product(sp.sqrt(sp.pi) / (2 * sp.sqrt(a))) * fraction


def _exponentiate_product(rate: sp.Expr, end: sp.Expr) -> sp.Expr:
    if end.has(sp.log):
        return sp.Pow(simplify_product(expand_exp(end)), rate, evaluate=False)
    return sp.exp(rate * end)


def _shorten_bound(end: sp.Expr) -> sp.Expr:
    return min(end, cancel_fraction(end), key=sp.count_ops)


def find_vanishing_divisors(end: sp.Expr) -> list[sp.Expr]:
    """The divisors in the bound `end` that can be zero."""
    divisors = (p.base for p in sp.Mul.make_args(end) if p.is_Pow and p.exp.is_negative)
    return list(filter(_can_vanish, divisors))


def _can_vanish(argument: sp.Expr) -> bool:
    return bool(argument.is_Symbol and argument.is_nonnegative and not argument.is_positive)


def expand_masses(expr: sp.Expr) -> sp.Expr:
    """The expression with each mass in standard functions."""
    return expr.xreplace({mass: mass.to_special_functions() for mass in expr.atoms(Mass)})
