"""Lower an expression to its value, or to its sign and log magnitude, which do not overflow.

Sums and products are built unevaluated, so that they keep the order and grouping of the input.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from minimaxsym.codegen import nodes
from minimaxsym.codegen.evaluator import evaluate_precisely
from minimaxsym.codegen.library.primitives import UNARY_FUNCTIONS
from minimaxsym.codegen.nodes import call
from minimaxsym.errors import MinimaxError

_PRIMITIVE_NAMES = {"Abs": "abs", "sign": "signum", "gamma": "tgamma", "erfinv": "erfinv"}
_PRIMITIVE_NAMES |= {name: name for name in UNARY_FUNCTIONS}
_RECIPROCALS = {sp.sec: sp.cos, sp.csc: sp.sin, sp.cot: sp.tan}
_RECIPROCALS |= {sp.sech: sp.cosh, sp.csch: sp.sinh, sp.coth: sp.tanh}
_COMPARISONS = {"<": nodes.less, "<=": nodes.less_equal, "==": nodes.equal}
_WIDE_RANGE_FUNCTIONS = (sp.exp, sp.cosh, sp.sinh, sp.erfc, sp.gamma, sp.besselk, sp.besseli)
_MAX_UNROLLED_POWER = 16  # up to this, multiplications are many times faster than pow
_MAX_BESSEL_ARGUMENT = 10**9  # SciPy returns NaN beyond this


class SignedLog(NamedTuple):
    """The value sign · exp(log_abs). `log_abs` is NaN where the value is not real."""

    sign: sp.Expr
    log_abs: sp.Expr


def lower_function(function: type[sp.Function], arguments: Sequence[sp.Expr]) -> sp.Expr:
    """A SymPy function of lowered arguments. Those named `sympy_*` run on SciPy only."""
    name = function.__name__
    if function in (sp.Min, sp.Max):
        return nodes.fold_call(name.lower(), list(arguments))
    if function not in (expm1, log1p) and not issubclass(function, getattr(sp, name, ())):
        raise MinimaxError(f"the function {name} has no numeric form")
    return call(_PRIMITIVE_NAMES.get(name, f"sympy_{name}"), *arguments)


class ExpressionLowering:
    """Lowers expressions whose free symbols are all keys of `variables`."""

    def __init__(self, variables: Mapping[sp.Symbol, sp.Dummy]) -> None:
        self.variables = variables

    def lower_value(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Symbol or not expr.free_symbols:
            return self.variables.get(expr, expr)
        if expr.is_Add:
            constant, term = expr.as_coeff_Add()
            factor, power = term.as_coeff_Mul()
            if isinstance(power, sp.exp) and constant == -factor:
                return _build_product(factor, call("expm1", self.lower_value(power.exp)))
            return _build_sum(*map(self.lower_value, expr.args))
        if expr.is_Mul:
            return _build_product(*map(self.lower_value, expr.args))
        if expr.is_Pow:
            return _raise_power(*map(self.lower_value, expr.args))
        if (excess := _match_log1p(expr)) is not None:
            return call("log1p", self.lower_value(excess))
        if isinstance(expr, sp.Piecewise):
            return self._select_case(expr, [self.lower_value(c.expr) for c in expr.args], sp.nan)
        if isinstance(expr, sp.beta | sp.besselk | sp.besseli):
            sign, log_abs = self.lower_signed_log(expr)
            return _build_product(sign, call("exp", log_abs))
        if (rewritten := _rewrite_function(expr)) is not expr:
            return self.lower_value(rewritten)
        return lower_function(expr.func, [*map(self.lower_value, expr.args)])

    def lower_fast_log_abs(self, expr: sp.Expr) -> sp.Expr:
        """log |expr|, as a sum over its factors. The factors themselves can still overflow."""
        if not expr.free_symbols or isinstance(expr, sp.exp | sp.besselk | sp.besseli):
            return self.lower_signed_log(expr).log_abs
        if expr.is_Mul:
            return _build_sum(*map(self.lower_fast_log_abs, expr.args))
        if expr.is_Pow:
            return _build_product(self.lower_value(expr.exp), self.lower_fast_log_abs(expr.base))
        value = self.lower_value(expr)
        return call("log", value if expr.is_nonnegative else call("abs", value))

    def lower_signed_log(self, expr: sp.Expr) -> SignedLog:
        if not expr.free_symbols:
            sign = sp.sign(expr if expr.is_Number else evaluate_precisely(expr, {}))
            return SignedLog(sign, sp.log(_build_product(sign, expr), evaluate=False))
        expr = _rewrite_function(_rewrite_cancellation(expr))
        if expr.is_Mul:
            signs, logs = zip(*map(self.lower_signed_log, expr.args), strict=True)
            return SignedLog(_build_product(*signs), _build_sum(*logs))
        if expr.is_Pow:
            return _raise_signed_log(self.lower_signed_log(expr.base), self.lower_value(expr.exp))
        if expr.is_Add and not all(term.as_coeff_Mul()[1].is_Atom for term in expr.args):
            return reduce(_add_signed_logs, map(self.lower_signed_log, expr.args))
        if isinstance(expr, sp.Piecewise):
            signs, logs = zip(*(self.lower_signed_log(c.expr) for c in expr.args), strict=True)
            sign = self._select_case(expr, signs, sp.S.Zero)
            return SignedLog(sign, self._select_case(expr, logs, -sp.oo))
        if isinstance(expr, sp.Abs):
            return SignedLog(sp.S.One, self.lower_signed_log(expr.args[0]).log_abs)
        if (excess := _match_log1p(expr)) is not None:
            sign, log_abs = self.lower_signed_log(excess)
            return SignedLog(sign, call("compute_log_log1p", sign, log_abs))
        if isinstance(expr, sp.log):
            sign, log_abs = self.lower_signed_log(expr.args[0])
            return _split_sign(log_abs if sign == 1 else _build_sum(log_abs, call("log", sign)))
        return self._lower_special_function(expr) or _split_sign(self.lower_value(expr))

    def _lower_special_function(self, expr: sp.Expr) -> SignedLog | None:
        """The functions whose values overflow or underflow."""
        if isinstance(expr, sp.beta):
            a, b = expr.args
            gammas = [sp.gamma(shape, evaluate=False) for shape in (a, b, a + b)]
            return self.lower_signed_log(_build_product(*gammas[:2], _build_inverse(gammas[2])))
        if not isinstance(expr, _WIDE_RANGE_FUNCTIONS):
            return None
        argument = self.lower_value(expr.args[-1])
        match expr:
            case sp.exp():
                return SignedLog(sp.S.One, argument)
            case sp.cosh():
                return SignedLog(sp.S.One, call("compute_log_cosh", argument))
            case sp.sinh():
                return SignedLog(call("signum", argument), call("compute_log_sinh", argument))
            case sp.erfc():
                log_cdf = call("log_ndtr", _build_product(-sp.sqrt(2), argument))
                return SignedLog(sp.S.One, _build_sum(sp.log(2), log_cdf))
            case sp.gamma():
                return SignedLog(call("compute_gamma_sign", argument), call("lgamma", argument))
        # Beyond the largest argument, both scaled functions decay as an inverse square root.
        magnitude = call("abs", argument)
        ratio = call("max", magnitude / _MAX_BESSEL_ARGUMENT, 1)
        name, growth = ("kve", -magnitude) if isinstance(expr, sp.besselk) else ("ive", magnitude)
        scaled = call(
            name, self.lower_value(expr.order), _build_product(argument, _build_inverse(ratio))
        )
        sign, log_abs = _split_sign(scaled)
        return SignedLog(sign, _build_sum(log_abs, -call("log", ratio) / 2, growth))

    def _select_case(self, expr: sp.Piecewise, values: Sequence[sp.Expr], last: sp.Expr) -> sp.Expr:
        for case, value in zip(expr.args[::-1], values[::-1], strict=True):
            if case.cond != sp.true:
                value = call("select_value", self._lower_condition(case.cond), value, last)
            last = value
        return last

    def _lower_condition(self, condition: sp.Basic) -> sp.Expr:
        if isinstance(condition, sp.And | sp.Or):
            operation = nodes.logical_and if isinstance(condition, sp.And) else nodes.logical_or
            return reduce(operation, map(self._lower_condition, condition.args))
        if isinstance(condition, sp.Ne):
            return nodes.logical_not(nodes.equal(*map(self.lower_value, condition.args)))
        if condition.is_Relational:
            condition = condition.reversed if ">" in condition.rel_op else condition
            return _COMPARISONS[condition.rel_op](*map(self.lower_value, condition.args))
        if isinstance(condition, sp.Not):
            return nodes.logical_not(self._lower_condition(condition.args[0]))
        if condition.is_Boolean and (normal_form := condition.to_nnf(False)) != condition:
            return self._lower_condition(normal_form)
        raise MinimaxError(f"the condition {condition} has no numeric form")


def _build_sum(*terms: sp.Expr) -> sp.Expr:
    return sp.Add(*(term for term in terms if term != 0), evaluate=False)


def _build_product(*factors: sp.Expr) -> sp.Expr:
    return sp.Mul(*(factor for factor in factors if factor != 1), evaluate=False)


def _build_inverse(value: sp.Expr) -> sp.Expr:
    return sp.Pow(value, -1, evaluate=False)


def _raise_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Rational and exponent.q <= 2 and -_MAX_UNROLLED_POWER <= exponent < 0:
        return _build_inverse(_raise_power(base, -exponent))
    if exponent == sp.S.Half:
        return call("sqrt", base)
    if not (exponent.is_Integer and 0 < exponent <= _MAX_UNROLLED_POWER):
        return call("pow", base, exponent)
    if exponent == 1:
        return base
    even_power = nodes.square(_raise_power(base, exponent // 2))
    return _build_product(even_power, base) if exponent.is_odd else even_power


def _split_sign(value: sp.Expr) -> SignedLog:
    return SignedLog(call("signum", value), call("log", call("abs", value)))


def _raise_signed_log(base: SignedLog, exponent: sp.Expr) -> SignedLog:
    log_abs = _build_product(exponent, base.log_abs)
    if base.sign == 1 or exponent.is_Integer:
        return SignedLog(base.sign if exponent.is_odd else sp.S.One, log_abs)
    sign = call("select_value", nodes.less(base.sign, 0), call("pow", -1, exponent), 1)
    return SignedLog(sign, _build_sum(log_abs, call("log", call("abs", sign))))


def _add_signed_logs(first: SignedLog, second: SignedLog) -> SignedLog:
    logs = first.log_abs, second.log_abs
    if first.sign == second.sign:
        return SignedLog(first.sign, call("add_logs", *logs))
    sign = call("select_value", nodes.less(*logs), second.sign, first.sign)
    return SignedLog(sign, call("add_signed_logs", _build_product(first.sign, second.sign), *logs))


def _match_log1p(expr: sp.Expr) -> sp.Expr | None:
    """u, if the expression is log(1 + u)."""
    if isinstance(expr, sp.log) and expr.args[0].is_Add:
        constant, excess = expr.args[0].as_coeff_Add()
        return excess if constant == 1 else None
    return None


def _rewrite_function(expr: sp.Expr) -> sp.Expr:
    """Express what SymPy's evaluation and differentiation introduce in the parser's functions."""
    if expr.func in _RECIPROCALS:
        return _build_inverse(_RECIPROCALS[expr.func](*expr.args, evaluate=False))
    if isinstance(expr, sp.besseli) and expr.order.is_Integer and expr.order < 0:
        return sp.besseli(-expr.order, expr.argument, evaluate=False)
    return expr.rewrite(sp.Piecewise, deep=False) if isinstance(expr, sp.Heaviside) else expr


def _rewrite_cancellation(expr: sp.Expr) -> sp.Expr:
    """Rewrite 1 ± erf, 1 ± tanh, 1 − tanh² and 2 − erfc (SymPy's erfc(−u)), which cancel."""
    constant, term = expr.as_coeff_Add()
    factor, sigmoid = term.as_coeff_Mul()
    if isinstance(sigmoid, sp.erfc) and constant == -2 * factor:
        return _build_product(-factor, sp.erfc(-sigmoid.args[0], evaluate=False))
    if abs(constant) != abs(factor):
        return expr
    if sigmoid.is_Pow and isinstance(sigmoid.base, sp.tanh) and sigmoid.exp == 2:
        return constant / sp.cosh(sigmoid.base.args[0]) ** 2 if factor == -constant else expr
    if not isinstance(sigmoid, sp.erf | sp.tanh):
        return expr
    argument = -sigmoid.args[0] * factor / constant
    if isinstance(sigmoid, sp.tanh):
        return 2 * constant / (1 + sp.exp(2 * argument))
    return _build_product(constant, sp.erfc(argument, evaluate=False))
