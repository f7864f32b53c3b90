"""Run a program: with `math` on floats, and with NumPy on arrays."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Literal, NamedTuple, cast

import numpy as np

from minimaxsym.codegen.library.primitives import SCALAR_NAMESPACE, SCALAR_PRIMITIVES
from minimaxsym.codegen.program import Program, find_callees, print_function
from minimaxsym.codegen.targets.numpy import compile_source, load_array_function, print_array_source
from minimaxsym.numerics.vectorize import BLOCK_SIZE, Value, VectorizedFunction, call_in_blocks

_MAX_SCALAR_POINTS = 6  # up to this many points, a loop over floats is faster than NumPy
_LOAD_LOCK = threading.RLock()  # programs emit functions on demand, which is not thread-safe


type Target = Literal["scalar", "array"]


class FunctionSource(NamedTuple):
    """A function with all that it calls, and the values of the constants that they read."""

    text: str  # empty if the function has no scalar form
    constants: dict[str, float]


class CodeCache:
    """The source of a program's functions, which all values of its constants share."""

    def __init__(self, program: Program) -> None:
        self.program, self.get_source = program, cache(self._print_source)

    def _print_source(self, target: Target, name: str) -> str:
        """There is no scalar form if it needs SciPy or adaptive quadrature: arrays are faster."""
        if target == "array":
            return print_array_source(self.program, name)
        functions = self.program.link_functions([name], SCALAR_PRIMITIVES)
        unresolved = find_callees(functions.values()).keys() - functions - SCALAR_PRIMITIVES.keys()
        if unresolved or "integrate_density" in functions:
            return ""
        return "\n".join(map(print_function, functions.values()))


class _FunctionTable(dict[str, VectorizedFunction]):
    def __init__(self, load_function: Callable[[str], VectorizedFunction]) -> None:
        self.load_function = load_function

    def __missing__(self, name: str) -> VectorizedFunction:
        with _LOAD_LOCK:
            return self.setdefault(name, self.load_function(name))


class Executable:
    """A program with values for its constants.

    `scalar[name]` takes floats, and raises where `math` does. `array[name]` takes NumPy values,
    and its caller turns NumPy's warnings off. The methods choose between the two.
    `get_source` and `get_constants` are called only for a function that is not in `sources`.
    """

    def __init__(
        self,
        get_source: Callable[[Target, str], str],
        get_constants: Callable[[], Mapping[str, float]] = dict,
        sources: dict[Hashable, object] | None = None,
    ) -> None:
        self._get_source, self._get_constants = get_source, get_constants
        self._sources = {} if sources is None else sources
        self.scalar = _FunctionTable(self._load_scalar_function)
        self.array = _FunctionTable(self._load_array_function)

    def call_function(self, name: str, *arguments: Value) -> Value:
        """A function with one result, at arguments that broadcast."""
        points = np.broadcast(*arguments)
        if 0 < points.size <= _MAX_SCALAR_POINTS:
            results = [self.call_scalar(name, *map(float, point)) for point in points]
            return np.array(results).reshape(points.shape)[()]
        return self._call_array(name, *arguments)

    def call_scalar(self, name: str, *arguments: float) -> float:
        """A function with one result, at floats."""
        try:
            if math.isfinite(result := self.scalar[name](*arguments)):
                return result
        except ArithmeticError, ValueError:
            pass
        return float(self._call_array(name, *arguments))

    def call_tuple(self, name: str, *arguments: Value) -> tuple[Value, ...]:
        """A function with several results: floats from floats, and otherwise arrays."""
        if all(type(argument) is float for argument in arguments):
            try:
                if math.isfinite(sum(results := self.scalar[name](*arguments))):
                    return results
            except ArithmeticError, ValueError:
                pass
        with np.errstate(all="ignore"):
            results = self.array[name](*(np.asarray(a, float)[()] for a in arguments))
        return tuple(result if np.ndim(result) else float(result) for result in results)

    def _call_array(self, name: str, *arguments: Value) -> Value:
        with np.errstate(all="ignore"):
            return call_in_blocks(self.array[name], BLOCK_SIZE, *arguments)

    def _find_source(self, target: Target, name: str) -> FunctionSource:
        if (target, name) not in self._sources:
            text = self._get_source(target, name)
            self._sources[target, name] = FunctionSource(text, dict(self._get_constants()))
        return cast(FunctionSource, self._sources[target, name])

    def _load_scalar_function(self, name: str) -> VectorizedFunction:
        text, constants = self._find_source("scalar", name)
        if not text:
            return lambda *arguments: self._call_array(name, *arguments)
        namespace: dict[str, Value] = {**SCALAR_NAMESPACE, **constants}
        exec(compile_source(text, name), namespace)
        return namespace[name]

    def _load_array_function(self, name: str) -> VectorizedFunction:
        text, constants = self._find_source("array", name)
        return load_array_function(text, name, constants)
