"""The incomplete beta function and the inverses of cdfs, which SymPy lacks or misprints."""

import math
from collections.abc import Callable

import sympy as sp
from sympy.printing.printer import Printer
from sympy.printing.pycode import AbstractPythonCodePrinter
lazy from scipy.optimize import brentq

from minimaxsym.symbolic.evaluation.substitution import (
    PrintedNode,
    SubstitutedNode,
    expand_reductions,
)
lazy from minimaxsym.numerics.precision import (
    Context,
    Multiprecision,
    evaluate_expression,
    private_context,
)

_GUARD_BITS = 30
_MAX_NEWTON_STEPS = 1000
_MAX_LOG_DISTANCE = 700.0


class betainc_regularized(sp.betainc_regularized, PrintedNode):
    """SymPy's function, which its `lambdify` would map to mpmath's unregularized one."""

    def _mpmathcode(self, printer: AbstractPythonCodePrinter) -> str:
        arguments = ", ".join(map(printer._print, self.args))
        return f"{printer._module_format('mpmath.betainc')}({arguments}, regularized=True)"

    def _pythoncode(self, printer: AbstractPythonCodePrinter) -> str:
        a, b, start, end = map(printer._print, self.args)
        function = printer._module_format("scipy.special.betainc")
        return f"({function}({a}, {b}, {end}) - {function}({a}, {b}, {start}))"


class _InverseCdf(sp.Function, SubstitutedNode):
    """The quantile of a standard distribution, for the arguments p and its shapes."""

    def compute_value(self, context: Context, *arguments: Multiprecision) -> Multiprecision:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        p, *shapes = self.args
        if self.free_symbols:
            return None
        if not (0 < p < 1 and all(shape > 0 for shape in shapes)):
            return sp.nan
        with private_context(bits=2 * prec + _GUARD_BITS) as context:
            arguments = (evaluate_expression(a, context) for a in (p, 1 - p, *shapes))
            return sp.Float(self.compute_value(context, *arguments), precision=prec)


class BetaPrimeQuantile(_InverseCdf):
    """The p-quantile of the density w**(a − 1) (1 + w)**(−a − b) / B(a, b), for p, a and b."""

    @classmethod
    def eval(cls, p: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if p.is_zero else sp.oo if (p - 1).is_zero else None

    def compute_value(self, context: Context, *arguments: Multiprecision) -> Multiprecision:
        return context.exp(_invert_log_beta_prime(context, *arguments))

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        p, a, b = map(printer._print, self.args)
        return _raise_to(rf"\beta'_{{{p}}}\!\left({a}, {b}\right)", exp)


class StudentQuantile(_InverseCdf):
    """The p-quantile of Student's t, for the arguments p and the degrees of freedom."""

    @classmethod
    def eval(cls, p: sp.Expr, degrees: sp.Expr) -> sp.Expr | None:
        known = ((sp.S.Zero, -sp.oo), (sp.S.Half, sp.S.Zero), (sp.S.One, sp.oo))
        return next((value for point, value in known if (p - point).is_zero), None)

    def compute_value(self, context: Context, *arguments: Multiprecision) -> Multiprecision:
        below, above, degrees = arguments  # t² / degrees is beta prime
        masses = abs(below - above), 2 * min(below, above)
        log_ratio = _invert_log_beta_prime(context, *masses, context.mpf(0.5), degrees / 2)
        return context.sign(below - above) * context.sqrt(degrees * context.exp(log_ratio))

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        p, degrees = map(printer._print, self.args)
        return _raise_to(rf"t_{{{p}}}\!\left({degrees}\right)", exp)


class Root(SubstitutedNode):
    """Root(f, (t, lower, upper), level): the least t at which the increasing f reaches `level`."""

    is_commutative = True

    def __new__(cls, function: sp.Expr, limits: tuple[sp.Expr, ...], level: sp.Expr) -> Root:
        return sp.Expr.__new__(cls, function, sp.Tuple(*limits), sp.S(level))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {self.args[1][0]}

    @property
    def is_number(self) -> bool:
        return False  # else SymPy's assumptions would evaluate it

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        return self if old == self.args[1][0] else None

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        function, (variable, lower, upper), level = expand_reductions(self).args
        map_point = _build_interval_map(float(lower), float(upper))

        def compute_excess(position: float) -> float:
            point = sp.Rational(map_point(position))
            return float(function.xreplace({variable: point})) - float(level)

        try:
            direction = 1 if compute_excess(0.0) < 0 else -1
            near, far = 0.0, float(direction)
            while direction * compute_excess(far) < 0:
                if abs(far) == _MAX_LOG_DISTANCE:
                    return upper if direction > 0 else lower
                near, far = far, direction * min(2 * abs(far), _MAX_LOG_DISTANCE)
            return sp.Float(map_point(brentq(compute_excess, near, far, xtol=1e-15)))
        except TypeError:  # an integral in f has no numerical value
            return None

    def _sympystr(self, printer: Printer) -> str:
        function, (variable, *_), level = self.args
        return "inf({}: {} >= {})".format(*map(printer._print, (variable, function, level)))

    def _latex(self, printer: Printer) -> str:
        function, (variable, *_), level = self.args
        parts = map(printer._print, (variable, function, level))
        return r"\inf\left\{{{} : {} \geq {}\right\}}".format(*parts)


def _build_interval_map(lower: float, upper: float) -> Callable[[float], float]:
    """An increasing map of the real line onto (lower, upper)."""
    if lower == -math.inf:
        return math.sinh if upper == math.inf else lambda v: upper - math.exp(-v)
    if upper == math.inf:
        return lambda v: lower + math.exp(v)
    return lambda v: lower + (upper - lower) / (1 + math.exp(-v))


def _invert_log_beta_prime(context: Context, *arguments: Multiprecision) -> Multiprecision:
    """The log of the quantile, for the masses below and above it and the shapes a and b.

    The log cdf is concave in log w, so Newton's method converges from any start.
    """
    below, above, a, b = arguments
    if below > above:
        return -_invert_log_beta_prime(context, above, below, b, a)
    position, log_beta = context.log(a / b), context.log(context.beta(a, b))
    for _ in range(_MAX_NEWTON_STEPS):
        odds = context.exp(position)
        if odds < 1e6:
            cdf = context.betainc(a, b, 0, odds / (1 + odds), regularized=True)
        else:
            cdf = 1 - context.betainc(b, a, 0, 1 / (1 + odds), regularized=True)
        density = context.exp(a * position - (a + b) * context.log1p(odds) - log_beta)
        step = context.log(cdf / below) * cdf / density
        position -= step
        if abs(step) < context.sqrt(context.eps):
            return position
    return context.nan


def _raise_to(text: str, exponent: str | None) -> str:
    return text if exponent is None else f"{{{text}}}^{{{exponent}}}"
