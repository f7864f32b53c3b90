"""Lambdify a node that no library implements, by exact substitution followed by `evalf`."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.pycode import AbstractPythonCodePrinter

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.precision import ExpressionEvaluator, evaluate_expression, private_context

type Samples = Mapping[sp.Basic, Any]  # for each indexed base, whatever users index it with

_FLOAT_DIGITS = 15
_MAX_WORKING_DIGITS = 5000
_MAX_DOUBLINGS = 8
_MAX_POLE_ORDER = 16  # of a removable singularity
# Generated code refers to a node and its arguments by their index here.
_PRINTED_NODES: list[tuple[sp.Expr, tuple[sp.Basic, ...]]] = []


class PrintedNode(sp.Expr):
    """A mixin for nodes whose `_pythoncode` serves every module that `lambdify` can target."""

    def _numpycode(self, printer: AbstractPythonCodePrinter) -> str:
        return self._pythoncode(printer)

    _mpmathcode = _lambdacode = _numpycode


class SubstitutedNode(PrintedNode):
    """A mixin for nodes whose lambdified code calls `evaluate_node`."""

    def _pythoncode(self, printer: AbstractPythonCodePrinter, name: str = "evaluate_node") -> str:
        bases = self.atoms(sp.IndexedBase)
        symbols = self.atoms(sp.Symbol, sp.MatrixSymbol) & self.free_symbols
        arguments = tuple(sp.ordered(bases | symbols - {base.label for base in bases}))
        if (self, arguments) not in _PRINTED_NODES:
            _PRINTED_NODES.append((self, arguments))
        index = _PRINTED_NODES.index((self, arguments))
        function = printer._module_format(f"{__name__}.{name}")
        return f"{function}({', '.join([str(index), *map(printer._print, arguments)])})"

    def _mpmathcode(self, printer: AbstractPythonCodePrinter) -> str:
        return SubstitutedNode._pythoncode(self, printer, "evaluate_node_precisely")

    def evaluate_at(
        self, values: dict[sp.Basic, sp.Basic], samples: Samples, digits: int
    ) -> sp.Expr:
        """The node at exact `values` of its symbols and these entries of its indexed bases."""
        expr = expand_reductions(self.subs(values) if values else self, samples)
        return expr.evalf(digits, maxn=_MAX_WORKING_DIGITS)


def evaluate_node(index: int, *values: object) -> Array | float:
    """The value of a printed node in floats. Arrays of its scalar arguments broadcast."""
    node, arguments = _PRINTED_NODES[index]
    vectors = {s for f in node.atoms(sp.Function) for s in getattr(f, "vector_arguments", ())}
    excluded = {k for k, s in enumerate(arguments) if not s.is_Symbol or s in vectors}

    def evaluate_scalars(*scalars: object) -> float:
        return float(_substitute_values(index, scalars, _FLOAT_DIGITS))

    with np.errstate(all="ignore"):
        return np.asarray(np.vectorize(evaluate_scalars, [float], excluded=excluded)(*values))[()]


def evaluate_node_precisely(index: int, *values: object) -> mpmath.mpf:
    """The value of a printed node at the precision of mpmath's global context."""
    return mpmath.mpmathify(_substitute_values(index, values, mpmath.mp.dps))


def apply_exactly(function: type[sp.Function], *values: object) -> Array | float:
    """A SymPy function of numbers, vectors and matrices, in floats."""
    value = function(*map(_to_exact, values)).doit().evalf(_FLOAT_DIGITS)
    return np.array(value, float) if value.is_Matrix else float(value)


def evaluate_cancelling(
    total: sp.Expr, values: Mapping[sp.Basic, sp.Basic], digits: int
) -> sp.Expr:
    """A sum at exact `values`, at a working precision that doubles until the result is stable."""
    gaps = {test: (test.lhs - test.rhs).xreplace(values) for test in total.atoms(sp.Eq)}
    cases, previous = {test: test.xreplace(values) == sp.true for test in gaps}, None
    # Near a removable singularity a term can round to zero at two precisions in a row.
    distances = [abs(gap.evalf(3, maxn=_MAX_WORKING_DIGITS)) for gap in gaps.values()]
    lost_digits = -int(sp.log(min([1, *(d for d in distances if d.is_positive)]), 10))
    with private_context(2 * digits + _MAX_POLE_ORDER * lost_digits) as context:
        for _ in range(_MAX_DOUBLINGS):
            numbers = {symbol: evaluate_expression(v, context) for symbol, v in values.items()}
            value = ExpressionEvaluator(context, numbers | cases)(total)
            if previous and abs(value - previous) * 10**digits < abs(value):
                return sp.Float(value.real, digits) + sp.I * sp.Float(value.imag, digits)
            previous, context.dps = value, 2 * context.dps
    return sp.S.Zero if value == 0 else sp.nan


def expand_reductions(expr: sp.Basic, samples: Samples | None = None) -> sp.Basic:
    """Write out each sum, product and reduction whose limits are integers, outermost first."""
    if isinstance(expr, sp.Indexed) and samples and expr.base in samples:
        key = tuple(map(int, expr.indices))
        return _to_exact(samples[expr.base][key if len(key) > 1 else key[0]])
    if isinstance(expr, sp.Sum | sp.Product):
        *inner, (index, first, last) = expr.limits
        if first.is_Integer and last.is_Integer:
            body = expr.func(expr.function, *inner) if inner else expr.function
            body = index_from_zero(body, [index])
            terms = (body.subs(index, k) for k in range(first, last + 1))
            combine = sp.Add if isinstance(expr, sp.Sum) else sp.Mul
            return combine(*(expand_reductions(term, samples) for term in terms))
    if hasattr(expr, "expand_terms"):
        return expr.expand_terms(partial(expand_reductions, samples=samples))
    arguments = tuple(expand_reductions(argument, samples) for argument in expr.args)
    return expr if arguments == expr.args else expr.func(*arguments)


def index_from_zero(expr: sp.Expr, indices: Sequence[sp.Symbol]) -> sp.Expr:
    """Formulas count a matrix's rows and columns from 1, as the paper does, and SymPy from 0."""
    entries = (entry for entry in expr.atoms(MatrixElement) if entry.has(*indices))
    return expr.xreplace({entry: entry.parent[entry.i - 1, entry.j - 1] for entry in entries})


def _substitute_values(index: int, values: tuple[object, ...], digits: int) -> sp.Expr:
    node, arguments = _PRINTED_NODES[index]
    given = dict(zip(arguments, values, strict=True))
    exact = {s: _to_exact(v) for s, v in given.items() if not isinstance(s, sp.IndexedBase)}
    if sp.nan in exact.values():
        return sp.nan
    value = node.evaluate_at(exact, given, digits)
    if value.free_symbols or value.has(AppliedUndef, sp.MatrixSymbol):
        raise MinimaxError(
            f"cannot evaluate {str(value)[:200]}: substitute the statistics that are functions "
            "first; an integral over a vector or a matrix has no numerical value here"
        )
    # Generated code evaluates every branch of a formula, also where that branch is not real.
    return value if value.is_Number else sp.nan


def _to_exact(value: object) -> sp.Basic:
    """A number or a matrix. A float is read as its shortest decimal, as `fit` reads data."""
    if isinstance(value, tuple):
        return sp.Tuple(*map(_to_exact, value))
    if isinstance(value, mpmath.matrix):
        value = value.tolist()
    if np.ndim(value):  # type: ignore[arg-type]
        return sp.ImmutableMatrix(np.asarray(value)).applyfunc(_to_exact)
    if isinstance(value, Integral):
        return sp.Integer(int(value))
    if not math.isfinite(value):  # type: ignore[arg-type]
        return sp.Float(value)
    if isinstance(value, mpmath.mpf):
        return sp.Rational(sp.Float(value, precision=mpmath.mp.prec))
    return sp.Rational(repr(float(value)) if isinstance(value, Real) else value)
