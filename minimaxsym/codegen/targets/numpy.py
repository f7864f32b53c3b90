"""The NumPy target: rewrite functions of floats so that `vectorize` runs them on arrays."""

import ast
from collections.abc import Mapping
from functools import cached_property, lru_cache, reduce
from types import CodeType

import numpy as np
from numpy.typing import ArrayLike
lazy import sympy as sp
lazy from sympy.printing.numpy import SciPyPrinter

from minimaxsym.codegen.library.primitives import QUADRATURE_RULES, SCALAR_PRIMITIVES
from minimaxsym.codegen.program import (
    LinkedFunctions,
    Program,
    find_callees,
    match_reduction,
    parse_function,
    print_function,
)
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics import vectorize
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.deferred import Deferred

# A lambda defers the import of SciPy to the first call.
ARRAY_PRIMITIVES = {
    **{name: f"np.{name}" for name in SCALAR_PRIMITIVES},
    **{
        f: f"lambda x: scipy.special.{f}(x)" for f in ("erf", "erfc", "erfinv", "ndtri", "log_ndtr")
    },
    **{f: f"lambda nu, z: scipy.special.{f}(nu, z)" for f in ("ive", "kve")},
    "lgamma": "lambda x: scipy.special.gammaln(x)",
    "tgamma": "lambda x: scipy.special.gamma(x)",
    "pow": "np.power",
    "int": "np.intp",
    "signum": "np.sign",
    "select_value": "np.where",
    "min": "compute_minimum",
    "max": "compute_maximum",
}


class CompiledFunction:
    """A function of arrays that broadcast. It pickles, with its source if it has been called."""

    def __init__(self, program: Program, name: str) -> None:
        self._program, self.name = Deferred(program), name

    @property
    def program(self) -> Program:
        return self._program.value

    def __call__(self, *arguments: ArrayLike) -> Array:
        return vectorize.call_broadcasting(self._function, *arguments)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_function"}

    @cached_property
    def _source(self) -> str:
        return print_array_source(self.program, self.name)

    @cached_property
    def _function(self) -> vectorize.VectorizedFunction:
        return load_array_function(self._source, self.name, {})


def print_array_primitives(functions: LinkedFunctions) -> dict[str, str]:
    """An expression for each primitive that the functions call."""
    callees = find_callees(functions.values())
    return {
        name: ARRAY_PRIMITIVES.get(name) or _print_scipy_function(name, callees[name])
        for name in sorted(callees.keys() - functions)
    }


def print_array_source(program: Program, name: str) -> str:
    functions = program.link_functions([name], ARRAY_PRIMITIVES)
    lines = ["lazy import scipy", "inf, nan = np.inf, np.nan"]
    lines += map(" = ".join, print_array_primitives(functions).items())
    lines += map(print_array_function, functions.values())
    return "\n".join(lines)


@lru_cache(512)
def compile_source(source: str, name: str) -> CodeType:
    return compile(source, f"<minimaxsym {name}>", "exec")


def load_array_function(
    source: str, name: str, constants: Mapping[str, float]
) -> vectorize.VectorizedFunction:
    namespace: dict[str, vectorize.Value] = vars(vectorize) | QUADRATURE_RULES
    namespace |= {key: np.float64(value) for key, value in constants.items()}
    exec(compile_source(source, name), namespace)
    return namespace[name]


def _print_scipy_function(name: str, argument_count: int) -> str:
    """A lambda for the SymPy function that `sympy_NAME` stands for."""
    name, parameters = name.removeprefix("sympy_"), sp.symbols(f"x:{argument_count}")
    printer = SciPyPrinter({"strict": True})
    try:
        body = printer.doprint(getattr(sp, name)(*parameters))
    except NotImplementedError, TypeError:
        body = None
    if not body or any(not m.startswith(("numpy", "scipy")) for m in printer.module_imports):
        raise MinimaxError(f"the function {name} has no numeric form")
    return f"lambda {', '.join(map(str, parameters))}: {body.replace('numpy.', 'np.')}"


@lru_cache(256)
def print_array_function(function: ast.FunctionDef) -> str:
    node_types = {type(node) for node in ast.walk(function)}
    if not node_types & {ast.If, ast.IfExp, ast.For, ast.While, ast.AugAssign, ast.BoolOp, ast.Not}:
        return print_function(function)
    rewritten = _Vectorizer().visit(parse_function(print_function(function)))
    decorators = {ast.For: "limit_block_size", ast.If: "partition_branches"}
    rewritten.decorator_list = [ast.Name(decorators[t]) for t in decorators if t in node_types]
    return ast.unparse(ast.fix_missing_locations(rewritten))


def _build_call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments))


class _Vectorizer(ast.NodeTransformer):
    loop_variable: ast.expr | None = None  # within a `for`, the name that has a row for each item

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        node.test = _build_call("resolve_branch", node.test)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = _build_call("np.count_nonzero", node.test)
        return node

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        targets = getattr(node.target, "elts", [node.target])
        self.loop_variable = targets[0]
        self.generic_visit(node)
        self.loop_variable = None
        match node.iter:
            case ast.Call(ast.Name("zip"), columns):
                rows = _build_call("stack_columns", *columns)
            case ast.Call(ast.Name("range")):
                rows = _build_call("stack_columns", node.iter)
            case _:
                rows = _build_call("transpose_rule", node.iter)
        return [ast.Assign([ast.Tuple(targets)], rows), *node.body]

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if self.loop_variable and (reduction := match_reduction(node)):
            assert isinstance(node.value, ast.Call)
            operation = ast.Name("np.maximum" if reduction == "max" else "np.minimum")
            node.value.args[1] = _build_call("reduce_rows", operation, node.value.args[1])
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        # An in-place operation would modify the array that the target aliases.
        value = self.visit(node.value)
        if self.loop_variable:
            value = _build_call("sum_rows", value, self.loop_variable)
        return ast.Assign([node.target], ast.BinOp(node.target, node.op, value))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        operands = (ast.Lambda(ast.arguments(), body) for body in (node.body, node.orelse))
        return _build_call("select_lazily", node.test, *operands)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda a, b: ast.BinOp(a, operator, b), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _build_call("np.logical_not", node.operand) if isinstance(node.op, ast.Not) else node
