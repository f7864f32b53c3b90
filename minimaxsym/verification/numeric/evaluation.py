"""Numeric values of printed formulas, by a tree walk that shares no code with the engine.

No code is generated from a formula, and the work is bounded, so a user's claim is safe here.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import Context, private_context
from minimaxsym.symbolic.notation import (
    LeaveOneOutProduct,
    OrderStatistic,
    RealPart,
    SampleMinimum,
    SampleReduction,
)
from minimaxsym.symbols import m, n

type Value = Any  # a float, an array, a truth value or a number of an mpmath context
type Values = Mapping[sp.Basic, Value]
# The nodes and weights for a variable, given its limits and the values of other symbols.
type QuadratureRule = Callable[[sp.Symbol, Value, Value, Values], tuple[Array, Array]]

_MAX_WORK = 2.5e8  # in operations on one element of an array
_NODE_COST = 1000
# mpmath never overflows; past these arguments it would take too long instead.
_MAX_ELEMENTARY_ARGUMENT, _MAX_SPECIAL_ARGUMENT = 1e300, 1e7
_ELEMENTARY_FUNCTIONS = (sp.Pow, sp.exp, sp.gamma, sp.beta, sp.sin, sp.cos, sp.tanh, sp.cosh)
_NUMPY_FUNCTIONS = {"exp": np.exp, "log": np.log, "sign": np.sign, "cosh": np.cosh}
_MPMATH_NAMES = {"ceiling": "ceil", "RisingFactorial": "rf", "uppergamma": "gammainc"}
_OPERATORS: dict[type, Callable[..., Value]] = {
    sp.Add: operator.add,
    sp.Mul: operator.mul,
    sp.And: operator.and_,
    sp.Or: operator.or_,
    sp.Min: np.minimum,
    sp.Max: np.maximum,
    sp.Mod: operator.mod,
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
}


class WorkLimitError(Exception):
    """An evaluation has used all the work that it is allowed."""


def create_context(digits: int) -> Context:
    """An mpmath context for one caller, whose numbers stay valid as long as they are needed."""
    context = mpmath.MPContext()
    context.dps = digits
    return context


class Evaluator:
    """Values at one sample: arrays of floats or, given `context`, single mpmath numbers.

    If m exceeds the length of `sample`, its last observation is repeated.
    """

    def __init__(
        self,
        definitions: Mapping[sp.Expr, sp.Expr] | None = None,
        sample: Sequence[Value] | Array = (),
        rule: QuadratureRule | None = None,
        context: Context | None = None,
    ) -> None:
        self.definitions, self.rule, self.context = definitions or {}, rule, context
        self.sample = [self.convert_number(observation) for observation in sample]
        self.work = 0.0
        self._functions = {key.func: key for key in self.definitions if key.is_Function}
        self._cache: dict[sp.Basic, Value] = {}  # of statistics and numbers

    def __call__(self, expr: sp.Basic, values: Values) -> Value:
        """The value, which is NaN where it is undefined, not real or out of range."""
        with np.errstate(all="ignore"):
            if self.context is None:
                return self.evaluate(expr, values)
            try:
                return self.evaluate_real(expr, values)
            except OverflowError:
                return self.context.nan

    def evaluate_real(self, expr: sp.Basic, values: Values) -> Value:
        """A precise value: NaN if it is undefined or not real, OverflowError if it is unknown."""
        assert self.context is not None
        try:
            value = self.evaluate(expr, {k: self.convert_number(v) for k, v in values.items()})
        except ZeroDivisionError, TypeError:  # the latter from ordering complex numbers
            return self.context.nan
        except (ValueError, mpmath.libmp.NoConvergence) as error:
            if "pole" in str(error):
                return self.context.nan
            raise OverflowError from error
        value = self.context.mpc(value)
        is_real = abs(value.imag) <= self.context.eps**0.75 * abs(value)
        return value.real if is_real else self.context.nan

    def convert_number(self, number: Value) -> Value:
        """In a context, a float stands for its shortest decimal, as it does in a formula."""
        if self.context is None:
            return np.float64(number)
        if isinstance(number, sp.Basic):
            return self.evaluate(number, {})
        return self.context.mpf(repr(float(number)) if isinstance(number, float) else number)

    def evaluate(self, expr: sp.Basic, values: Values) -> Value:
        result = values[expr] if expr in values else self.evaluate_node(expr, values)
        self.work += _NODE_COST + getattr(result, "size", _NODE_COST)
        if self.work > _MAX_WORK:
            raise WorkLimitError
        return result

    def evaluate_log_abs(self, expr: sp.Expr, values: Values) -> Value:
        """log |expr|, for products beyond the range of floats."""
        if expr.is_Mul:
            return sum(self.evaluate_log_abs(factor, values) for factor in expr.args)
        if isinstance(expr, sp.exp):
            return self.evaluate(expr.exp, values)
        if expr.is_Pow:
            return self.evaluate(expr.exp, values) * self.evaluate_log_abs(expr.base, values)
        return np.log(np.abs(self.evaluate(expr, values)))

    def evaluate_node(self, expr: sp.Basic, values: Values) -> Value:
        if isinstance(expr, sp.Indexed):
            first, *others = (int(self.evaluate(index, values)) for index in expr.indices)
            if not 1 <= first <= values[m] + values.get(n, 0):
                raise IndexError(first)
            observation = self.sample[min(first, len(self.sample)) - 1]
            return observation[others[0] - 1] if others else observation
        if expr in self._cache:
            return self._cache[expr]
        if expr.is_Symbol or isinstance(expr, sp.MatrixSymbol):
            return self._cache.setdefault(expr, self.evaluate(self.definitions[expr], values))
        if expr.is_Atom:
            return self._cache.setdefault(expr, self._evaluate_constant(expr))
        if isinstance(expr, sp.Piecewise):
            return self._evaluate_branches(expr.args, values)
        if isinstance(expr, sp.logic.boolalg.ITE):
            return self.evaluate(expr.to_nnf(), values)
        if isinstance(expr, sp.Integral):
            return self._evaluate_integral(expr.function, expr.limits, values)
        if isinstance(expr, sp.Sum | sp.Product):
            operation = operator.add if isinstance(expr, sp.Sum) else operator.mul
            return self._accumulate_terms(operation, expr.function, expr.limits, values)
        if isinstance(expr, SampleReduction):
            return self._reduce_sample(expr, values)
        if self.context is None and (arguments := _match_erf_difference(expr)):
            upper, lower = (self.evaluate(argument, values) for argument in arguments)
            side, erfc = np.where(upper + lower > 0, 1, -1), _compile_function(sp.erfc, 1)
            return side * (erfc(side * lower) - erfc(side * upper))
        return self._apply_function(
            expr, [self.evaluate(part, values) for part in expr.args], values
        )

    def iterate_range(self, limits: sp.Tuple, values: Values) -> Iterator[Values]:
        """`values` with each value of the index in `limits`."""
        index, first, last = limits
        indices = range(int(self.evaluate(first, values)), int(self.evaluate(last, values)) + 1)
        return ({**values, index: self.convert_number(k)} for k in indices)

    def _evaluate_constant(self, atom: sp.Basic) -> Value:
        if atom.is_Boolean:
            return bool(atom)
        if atom == sp.I:
            return 1j
        if self.context is None or not atom.is_finite:
            return self.convert_number(float(atom))
        if atom.is_Rational:
            return self.context.mpf(atom.p) / atom.q
        return self.context.mpf(atom._as_mpf_val(self.context.prec))

    def _apply_function(self, expr: sp.Basic, arguments: list[Value], values: Values) -> Value:
        if operation := _OPERATORS.get(expr.func):
            return reduce(operation, arguments)
        if key := self._functions.get(expr.func):
            parameters = dict(zip(key.args, arguments, strict=True))
            return self.evaluate(self.definitions[key], {**values, **parameters})
        match expr:
            case sp.Tuple():
                return arguments
            case sp.KroneckerDelta():
                return (arguments[0] == arguments[1]) * self.convert_number(1)
            case sp.Heaviside():
                return (arguments[0] > 0) + (arguments[0] == 0) * arguments[1]
            case sp.Abs():
                return abs(arguments[0])
            case RealPart():
                return arguments[0].real
        if self.context is not None:
            return _apply_precisely(expr, arguments, self.context)
        if expr.is_Pow:
            return arguments[0] ** arguments[1]
        if isinstance(expr, sp.hyper):
            with private_context() as context:
                hyper = np.vectorize(lambda t: context.hyper(*arguments[:2], t), otypes=[float])
                return hyper(arguments[2])
        return _compile_function(expr.func, len(arguments))(*arguments)

    def _evaluate_branches(self, branches: Sequence[sp.Basic], values: Values) -> Value:
        if not branches:
            return self.convert_number(np.nan)
        (value, condition), *others = branches
        if np.all(mask := self.evaluate(condition, values)):
            return self.evaluate(value, values)
        otherwise = self._evaluate_branches(others, values)
        return (
            np.where(mask, self.evaluate(value, values), otherwise) if np.any(mask) else otherwise
        )

    def _evaluate_integral(
        self, body: sp.Expr, limits: Sequence[sp.Tuple], values: Values
    ) -> Value:
        """Each variable takes a new first axis. Nodes at which floats overflow have no mass."""
        if not limits:
            return self.evaluate(body, values)
        assert self.rule is not None
        variable, *ends = limits[-1]
        used = sp.Tuple(body, *ends)
        values = {key: v for key, v in values.items() if np.ndim(v) == 0 or used.has(key)}
        lower, upper = (self.evaluate(end, values) for end in ends)
        nodes, weights = self.rule(variable, lower, upper, values)
        terms = self._evaluate_integral(body, limits[:-1], {**values, variable: nodes}) * weights
        return np.where(np.isfinite(terms), terms, 0.0).sum(axis=0)

    def _accumulate_terms(
        self,
        operation: Callable[[Value, Value], Value],
        body: sp.Expr,
        limits: Sequence[sp.Tuple],
        values: Values,
    ) -> Value:
        if not limits:
            return self.evaluate(body, values)
        repeat = operator.mul if operation is operator.add else operator.pow
        total = self.convert_number(int(operation is operator.mul))
        for bound, count in self._iterate_distinct(body, limits[-1], values):
            term = self._accumulate_terms(operation, body, limits[:-1], bound)
            total = operation(total, term if count == 1 else repeat(term, count))
        return total

    def _iterate_distinct(
        self, body: sp.Expr, limits: sp.Tuple, values: Values
    ) -> Iterator[tuple[Values, int]]:
        """The values of the index with their multiplicities: repeated observations count once."""
        index, _, last = limits
        last = int(self.evaluate(last, values))
        is_repeated = last > len(self.sample) and _is_observation_index(index, body)
        for bound in self.iterate_range(limits, values):
            if is_repeated and bound[index] >= len(self.sample):
                yield bound, last - int(bound[index]) + 1
                return
            yield bound, 1

    def _reduce_sample(self, node: SampleReduction, values: Values) -> Value:
        body, limits, *others = node.args
        extras = [self.evaluate(argument, values) for argument in others]
        if not extras:
            terms = (
                self.evaluate(body, v) for v, _ in self._iterate_distinct(body, limits, values)
            )
            return reduce(np.minimum if isinstance(node, SampleMinimum) else np.maximum, terms)
        bindings = self.iterate_range(limits, values)
        if isinstance(node, OrderStatistic):
            points = [p for bound in bindings for p in self.evaluate(body, bound)] + extras[1]
            ranked = sorted(points) if self.context else np.sort(np.broadcast_arrays(*points), 0)
            return ranked[int(extras[0]) - 1]
        terms = (self.evaluate(body, bound) for bound in bindings if bound[limits[0]] != extras[0])
        is_product = isinstance(node, LeaveOneOutProduct)
        identity = self.convert_number(int(is_product))
        return reduce(operator.mul if is_product else operator.add, terms, identity)


def _is_observation_index(index: sp.Symbol, body: sp.Expr) -> bool:
    """Whether `body` depends on `index` only through the observation that it selects."""
    observations = (node for node in body.atoms(sp.Indexed) if node.indices[0] == index)
    return not body.xreplace(dict.fromkeys(observations, sp.Dummy())).has(index)


def _match_erf_difference(expr: sp.Basic) -> tuple[sp.Expr, ...]:
    """The a and b of erf(a) − erf(b), which cancels in floats when both are large."""
    terms = [term.as_coeff_Mul() for term in expr.args] if expr.is_Add else []
    if len(terms) != 2 or not all(abs(c) == 1 and f.func == sp.erf for c, f in terms):
        return ()
    return terms[0][0] * terms[0][1].args[0], -terms[1][0] * terms[1][1].args[0]


@cache
def _compile_function(function: sp.FunctionClass, argument_count: int) -> Callable[..., Value]:
    if function.__name__ in _NUMPY_FUNCTIONS:
        return _NUMPY_FUNCTIONS[function.__name__]
    parameters = [sp.Dummy() for _ in range(argument_count)]
    return sp.lambdify(parameters, function(*parameters), ["scipy", "numpy"])


def _apply_precisely(call: sp.Basic, arguments: list[Value], context: Context) -> Value:
    is_elementary = isinstance(call, _ELEMENTARY_FUNCTIONS)
    limit = _MAX_ELEMENTARY_ARGUMENT if is_elementary else _MAX_SPECIAL_ARGUMENT
    sizes = [argument for argument in arguments if not isinstance(argument, list)]
    if call.is_Pow:
        sizes = [sizes[1] * (1 + abs(context.mag(sizes[0])))] if sizes[0] != 0 else []
    if not isinstance(call, sp.log | sp.sign | sp.floor) and any(abs(v) > limit for v in sizes):
        raise OverflowError
    if call.is_Pow:
        return arguments[0] ** arguments[1]
    if isinstance(call, sp.lowergamma):
        return context.gammainc(arguments[0], 0, arguments[1])
    name = call.func.__name__
    if not callable(function := getattr(context, _MPMATH_NAMES.get(name, name), None)):
        raise NotImplementedError(name)
    return function(*arguments)
