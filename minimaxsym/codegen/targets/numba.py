"""The Numba target: a whole predictive, and a loop over its density that LLVM can vectorize."""

import math
import re
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from minimaxsym.codegen.inlining import inline_functions
from minimaxsym.codegen.library.primitives import (
    QUADRATURE_RULES,
    SCALAR_NAMESPACE,
    SCALAR_PRIMITIVES,
)
from minimaxsym.codegen.program import Program, find_callees, get_parameters, print_function
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

_jit = numba.njit(error_model="numpy", nogil=True, forceinline=True, fastmath={"contract"})

_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)
# 2 atanh(s) = 2 s + s³ (2/3 + 2 s²/5 + ...), economized to seven terms for |s| ≤ 3 − 2√2
_TAYLOR_TAIL = np.polynomial.Polynomial([0] * 7 + [2 / k for k in range(17, 31, 2)])
_ECONOMIZED = _TAYLOR_TAIL.convert([0, 0.02944], np.polynomial.Chebyshev).truncate(7)
_CORRECTIONS = _ECONOMIZED.convert(kind=np.polynomial.Polynomial).coef
_SERIES = tuple(np.add(_CORRECTIONS, 2 / np.arange(3, 17, 2)))
_LOOP = """\
def fill_results(out, points, {fixed}):
    nonfinite_count = 0
    for k in range(len(out)):
        value = {name}({fixed} points[k])
        out[k] = value
        nonfinite_count += not (abs(value) < inf and abs(points[k]) < inf)
    return nonfinite_count
"""


@_jit
def _compute_log(u: float, excess: float) -> float:
    """log u, given u − 1 precisely; NaN unless u is a positive normal float.

    It has no branch and no call, unlike libm's, so that the loop can use SIMD instructions.
    """
    bits = np.float64(u).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    fraction = excess if exponent == 0 else np.int64(bits - (exponent << 52)).view(np.float64) - 1
    s = fraction / (2 + fraction)
    c, v = _SERIES, s * s
    w = v * v  # Estrin's scheme, whose chains of dependent operations are short
    series = v * ((c[0] + c[1] * v + w * (c[2] + c[3] * v)) + w * w * (c[4] + c[5] * v + w * c[6]))
    value = np.int32(exponent) * 0.6931471805599453 + (fraction - s * (fraction - series))
    return value if (u > 3e-308) & (u < math.inf) else math.nan


_INTRINSICS = {
    "log": _jit(lambda x: _compute_log(x, x - 1)),
    "log1p": _jit(lambda x: _compute_log(1 + x, x)),
    "flag_overflow": _jit(lambda x: x + 0 * x),  # an infinity becomes NaN, which propagates
    "min": np.minimum,
    "max": np.maximum,
}


_PRIMITIVES = {name: f for name, f in SCALAR_PRIMITIVES.items() if name != "ndtri"}
_jit_exactly = numba.njit(error_model="numpy", nogil=True)
_jit_internally = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
_PRIMITIVES |= {
    "min": _jit_internally(lambda a, b: a if a < b or a != a else b),
    "max": _jit_internally(lambda a, b: a if a > b or a != a else b),
    **{"floor": np.floor, "int": int},
}

_BLOCK_RESULTS = {
    "joint_logpdf": "total",
    "joint_density": "exp(total)",
    "code_length": "-total / log(2.0)",
}
_CLOSED_ROW_COUNT = 16  # a closed form needs rows only to start a search for a quantile

_STATE_FUNCTIONS = """\
def append_rows(state, lower, upper):
    {fields}, size, old_lower, old_upper = state
    capacity = min_integer(size + len(lower), {capacity})
    new_lower, new_upper = np.empty(capacity), np.empty(capacity)
    for k in range(size):
        new_lower[k], new_upper[k] = old_lower[k], old_upper[k]
    for k in range(len(lower)):
        state = State({fields}, size, old_lower, old_upper)
        if not check_bounds(lower[k], upper[k]):
            m = nan
        if lower[k] == upper[k]:
            {update}
        if size < capacity:
            origin = choose_origin(state, lower[k], upper[k])
            a, b = transform_value(lower[k], origin), transform_value(upper[k], origin)
            if isfinite(a) or isfinite(b):
                new_lower[size], new_upper[size] = min(a, b), max(a, b)
                censored, size = censored + (lower[k] != upper[k]), size + 1
    gap = size
    while gap > 1:  # Shell's sort, which compiles much faster than argsort
        gap = (gap + 1) // 3
        for k in range(gap, size):
            a, b = new_lower[k], new_upper[k]
            point = select_point(a, b)
            while k >= gap and select_point(new_lower[k - gap], new_upper[k - gap]) > point:
                new_lower[k], new_upper[k] = new_lower[k - gap], new_upper[k - gap]
                k -= gap
            new_lower[k], new_upper[k] = a, b
    return State({fields}, size, new_lower[:size], new_upper[:size])

def fill_values(out, points, lower, upper):
    state = append_rows(State({zeros}, 0, np.empty(0), np.empty(0)), lower, upper)
{body}
    for value in out:
        if value != value:
            return True
    return False
"""
_POINTWISE_BODY = """\
    for k in range(len(points)):
        out[k] = evaluate_{name}(state, points[k])"""
_FAST_BODY = """\
    invariants = prepare_fast_logpdf({core})
    is_fast = use_formula(state) and check_closed_state(state)
    for invariant in invariants:
        is_fast = is_fast and isfinite(invariant)
    if is_fast and not fill_fast_logpdf(out, points, *invariants):
        return False
    for k in range(len(points)):
        if not (is_fast and isfinite(out[k]) and isfinite(points[k])):
            out[k] = evaluate_logpdf(state, points[k])"""
_BLOCK_BODY = """\
    total = 0.0 * compute_log_normalizer(state)
    for k in range(len(points)):
        if total > -inf:
            total += evaluate_logpdf(state, points[k])
            state = append_rows(state, points[k : k + 1], points[k : k + 1])
    out[0] = {result}"""


class CompiledPredictor:
    """One method of a predictive, from a program that has the library's `prediction` functions."""

    def __init__(
        self, program: Program, name: str, fields: Sequence[str], is_closed: bool, keeps_rows: bool
    ) -> None:
        self.is_closed, self.is_block = is_closed, name in _BLOCK_RESULTS
        core = ", ".join(fields[:-2])
        namespace: dict[str, Any] = {}
        body = _POINTWISE_BODY.format(name=name)
        if self.is_block:
            body = _BLOCK_BODY.format(result=_BLOCK_RESULTS[name])
        elif is_closed and name == "logpdf":
            body = _FAST_BODY.format(core=", ".join(f"state.{field}" for field in fields[:-2]))
            namespace["fill_fast_logpdf"] = compile_loop(program, "compute_fast_logpdf")
        closed_update = f"{core} = create_row(lower[k]) if m == 0 else append_row(state, lower[k])"
        source = _STATE_FUNCTIONS.format(
            fields=", ".join(fields),
            zeros=", ".join("0.0" for _ in fields),
            capacity=_CLOSED_ROW_COUNT if is_closed and not keeps_rows else 2**62,
            update=closed_update if is_closed else "m += 1",
            body=body,
        )
        roots = re.findall(r"(\w+)\(", source)
        functions = inline_functions(program.link_functions(roots, _PRIMITIVES), roots)
        if missing := find_callees(functions.values()).keys() - functions - _PRIMITIVES.keys():
            function = min(missing).removeprefix("sympy_")
            raise MinimaxError(f'Numba has no function {function}; use backend="numpy"')
        namespace |= {**SCALAR_NAMESPACE, **_PRIMITIVES, "np": np, "min_integer": min}
        namespace |= {key: np.array(values) for key, values in program.tables.items()}
        namespace |= {key: np.array(rule) for key, rule in QUADRATURE_RULES.items()}
        names = [*fields, "size", "lower", "upper"]
        namespace["State"] = namedtuple("State", names)
        exec("\n".join([*map(print_function, functions.values()), source]), namespace)
        namespace |= {key: _jit_internally(namespace[key]) for key in (*functions, "append_rows")}
        self._fill_values = _jit_exactly(namespace["fill_values"])

    def evaluate_points(self, points: Array, lower: Array, upper: Array) -> tuple[Array, bool]:
        """The values, and whether any is NaN. NumPy allocates large arrays faster than Numba."""
        values = np.empty(() if self.is_block else points.shape)
        arrays = (
            np.require(array.ravel(), float, ["C", "A", "W"]) for array in (points, lower, upper)
        )
        return values, self._fill_values(values.reshape(-1), *arrays)

    @cached_property
    def dispatcher(self) -> Any:
        """f(future, data) for compiled callers; a number gives a number."""
        fill_values, is_block = self._fill_values, self.is_block

        def evaluate_future(future: object, data: object) -> None:
            """Numba replaces this by the implementation for the arguments' types."""

        @overload(evaluate_future)
        def choose_implementation(future, data):  # type: ignore[no-untyped-def]
            def evaluate_array(future, data):  # type: ignore[no-untyped-def]
                points, sample = _to_floats(future), _to_floats(data)
                values = np.empty(len(points))
                fill_values(values, points, sample, sample)
                return values.reshape(np.asarray(future).shape)

            def evaluate_scalar(future, data):  # type: ignore[no-untyped-def]
                values, sample = np.empty(1), _to_floats(data)
                fill_values(values, _to_floats(future), sample, sample)
                return values[0]

            is_scalar = is_block or isinstance(future, numba.types.Number)
            return evaluate_scalar if is_scalar else evaluate_array

        return _jit_exactly(lambda future, data: evaluate_future(future, data))


@_jit_internally
def _to_floats(values: Array) -> Array:
    return np.asarray(values).astype(np.float64).ravel()


def compile_loop(
    program: Program, name: str, get_constants: Callable[[], Mapping[str, float]] = dict
) -> Callable[..., int]:
    """f(out, points, *fixed), which sets out[k] = name(*fixed, points[k]).

    It counts the points and results that are not finite; the caller recomputes those.
    """
    functions = program.link_functions([name], {*SCALAR_PRIMITIVES, *_INTRINSICS})
    namespace = {**SCALAR_NAMESPACE, **get_constants(), **_INTRINSICS}
    fixed = "".join(f"{parameter}, " for parameter in get_parameters(functions[name])[:-1])
    sources = [*map(print_function, functions.values()), _LOOP.format(name=name, fixed=fixed)]
    exec("\n".join(sources), namespace)
    namespace |= {key: _jit(namespace[key]) for key in functions}
    return _jit(namespace["fill_results"])
