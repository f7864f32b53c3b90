"""Inline the linked functions that are one short expression, so that exports are shorter."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Collection

from minimaxsym.codegen.program import (
    LinkedFunctions,
    find_callees,
    get_parameters,
    parse_function,
    print_function,
)
from minimaxsym.codegen.specialization import specialize_function

# In characters: for a function with one use, and for one with several
_MAX_SINGLE_LENGTH, _MAX_SHARED_LENGTH = 70, 30


def inline_functions(functions: LinkedFunctions, roots: Collection[str]) -> LinkedFunctions:
    """The same program. Only the roots, and what they still refer to, remain."""
    inliner, inlined = _Inliner(_count_names(functions.values())), {}
    for name, function in functions.items():  # callees come first
        if any(map(inliner.is_short, find_callees([function]))):
            function = inliner.visit(parse_function(print_function(function)))
            function = specialize_function(function, {}, None)
        inlined[name] = function
        match inlined[name].body:
            case [ast.Return(ast.expr() as value)] | [ast.Expr(), ast.Return(ast.expr() as value)]:
                inliner.bodies[name] = get_parameters(function), value
    used = set(roots)
    for name in reversed(inlined):
        used |= _count_names([inlined[name]]).keys() if name in used else set()
    return {name: function for name, function in inlined.items() if name in used}


def _count_names(trees: Collection[ast.AST]) -> Counter[str]:
    return Counter(name for tree in trees for name in re.findall(r"\w+", _print_code(tree)))


def _print_code(tree: ast.AST) -> str:
    """The source of an expression, or that of a function's body without its docstring."""
    if not isinstance(tree, ast.FunctionDef):
        return ast.unparse(tree)
    return print_function(tree).partition("\n")[2].rpartition('"""')[2]


class _Inliner(ast.NodeTransformer):
    def __init__(self, use_counts: Counter[str]) -> None:
        self.use_counts = use_counts
        self.bodies: dict[str, tuple[list[str], ast.expr]] = {}

    def is_short(self, name: str) -> bool:
        limit = _MAX_SINGLE_LENGTH if self.use_counts[name] == 1 else _MAX_SHARED_LENGTH
        return name in self.bodies and len(ast.unparse(self.bodies[name][1])) <= limit

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not self.is_short(name := getattr(node.func, "id", "")):
            return node
        parameters, value = self.bodies[name]
        arguments, counts = dict(zip(parameters, node.args, strict=True)), _count_names([value])
        repeats_work = any(
            counts[p] > 1 and not isinstance(a, ast.Name) for p, a in arguments.items()
        )
        if repeats_work:
            return node
        return _Substitution(arguments).visit(copy.deepcopy(value))


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return copy.deepcopy(self.values.get(node.id, node))
