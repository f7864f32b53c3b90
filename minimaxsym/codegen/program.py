"""The lowered form: functions of floats, in the subset of Python that `library` describes."""

import ast
import copy
from collections.abc import Container, Iterable
from functools import cache, lru_cache
from importlib.resources import files

lazy import sympy as sp

_LIBRARY_MODULES = (
    *("elementary", "distributions", "kernels", "integration", "fallbacks"),
    *("logits", "quadrature", "marginal", "prediction"),
)
FUNCTION_PARAMETERS = ("integrand", "find_stop")

type LinkedFunctions = dict[str, ast.FunctionDef]  # callees precede their callers


class Program:
    """Functions, and the name of each constant expression that they read."""

    def __init__(self, inline_numbers: bool = True) -> None:
        self.inline_numbers = inline_numbers  # false keeps numbers exact, as named constants
        self.functions: dict[str, ast.FunctionDef] = {}
        self.constants: dict[sp.Expr, str] = {}
        self.parameter_groups: dict[str, list[str]] = {}  # what each `*name` in the library means
        self.tables: dict[str, list[float]] = {}  # the arrays that functions index

    def find_function(self, name: str) -> ast.FunctionDef | None:
        """The program's own function or else the library's. A subclass may emit it on demand."""
        return self.functions.get(name) or _parse_library().get(name)

    def link_functions(self, entries: Iterable[str], primitives: Container[str]) -> LinkedFunctions:
        """The entries and all that they call, except the `primitives` that the target supplies."""
        linked: LinkedFunctions = {}

        def add_function(name: str) -> None:
            if name in linked or name in primitives or not (function := self.find_function(name)):
                return
            for callee in (*_list_passed_functions(function), *find_callees([function])):
                add_function(callee)
            linked[name] = self._expand_group(function) if function.args.vararg else function

        for entry in entries:
            add_function(entry)
        return linked

    def _expand_group(self, function: ast.FunctionDef) -> ast.FunctionDef:
        assert function.args.vararg
        parameters = self.parameter_groups[function.args.vararg.arg]
        function = copy.deepcopy(function)
        function.args.vararg = None
        function.args.args += map(ast.arg, parameters)
        for node in ast.walk(function):
            if isinstance(node, ast.Call) and node.args and isinstance(node.args[-1], ast.Starred):
                node.args[-1:] = (ast.Name(name, ast.Load()) for name in parameters)
        return ast.fix_missing_locations(function)


def parse_function(source: str) -> ast.FunctionDef:
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    return function


print_function = lru_cache(256)(ast.unparse)


def match_reduction(node: ast.stmt) -> str | None:
    """ "min" or "max", if the statement is `name = min(name, value)` or the same with max."""
    match node:
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Name("min" | "max" as f), [ast.Name(old), _])
        ):
            return f if old == name else None
    return None


def get_parameters(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in function.args.args]


def find_loaded_names(functions: Iterable[ast.FunctionDef]) -> set[str]:
    nodes = (node for function in functions for node in ast.walk(function))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def find_callees(functions: Iterable[ast.FunctionDef]) -> dict[str, int]:
    """The argument count of each function that is called, in order of appearance."""
    return {name: count for function in functions for name, count in _list_calls(function)}


@lru_cache(256)
def _list_calls(function: ast.FunctionDef) -> list[tuple[str, int]]:
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    pairs = ((call.func.id, len(call.args)) for call in calls if isinstance(call.func, ast.Name))
    return [pair for pair in pairs if pair[0] not in (*FUNCTION_PARAMETERS, "range", "zip")]


@lru_cache(256)
def _list_passed_functions(function: ast.FunctionDef) -> list[str]:
    arguments = (a for node in ast.walk(function) if isinstance(node, ast.Call) for a in node.args)
    return [a.id for a in arguments if isinstance(a, ast.Name) and a.id in _parse_library()]


@cache
def _parse_library() -> dict[str, ast.FunctionDef]:
    """Every function of the library, without its annotations."""
    directory = files("minimaxsym.codegen.library")
    trees = (ast.parse((directory / f"{name}.py").read_text("utf-8")) for name in _LIBRARY_MODULES)
    functions = [node for tree in trees for node in tree.body if isinstance(node, ast.FunctionDef)]
    for function in functions:
        function.returns, function.args.args = None, [*map(ast.arg, get_parameters(function))]
    return {function.name: function for function in functions}
