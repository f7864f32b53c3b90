"""Specialize a library function: substitute settings, then remove what they make unreachable."""

import ast
import copy
import operator
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from minimaxsym.codegen.program import (
    FUNCTION_PARAMETERS,
    find_loaded_names,
    get_parameters,
    parse_function,
    print_function,
)

_COMPARISONS = {ast.Lt: operator.lt, ast.Gt: operator.gt, ast.Eq: operator.eq}
_COMPARISONS |= {ast.NotEq: operator.ne}


def specialize_function(
    function: ast.FunctionDef, settings: Mapping[str, str], unused_parameter: str | None
) -> ast.FunctionDef:
    """`settings` holds the source of each name's value. `unused_parameter` is removed.

    Families share most results, so the caller must not change one.
    """
    source = print_function(function)
    used = sorted(settings.keys() & set(re.findall(r"\w+", source)))
    return _specialize_source(
        source, tuple((name, settings[name]) for name in used), unused_parameter
    )


@lru_cache(1024)
def _specialize_source(
    source: str, pairs: tuple[tuple[str, str], ...], unused_parameter: str | None
) -> ast.FunctionDef:
    function, settings = parse_function(source), dict(pairs)
    for _ in range(2):  # the second pass sees which variables the first left with one assignment
        function = _Specializer(settings, unused_parameter).visit(function)
        settings = {}
    while _remove_unused_assignments(function, find_loaded_names([function])):
        pass
    return ast.fix_missing_locations(function)


class _Specializer(ast.NodeTransformer):
    def __init__(self, settings: Mapping[str, str], unused_parameter: str | None) -> None:
        self.settings, self.unused_parameter = settings, unused_parameter
        self.aliases: dict[str, ast.expr] = {}  # the locals that are replaced by their values
        self.store_counts: Counter[str] = Counter()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
        self.store_counts.update(n.id for n in names if isinstance(n.ctx, ast.Store))
        self.store_counts.update(get_parameters(node))
        self.generic_visit(node)
        node.args.args = [a for a in node.args.args if a.arg != self.unused_parameter]
        returns = (k for k, statement in enumerate(node.body) if isinstance(statement, ast.Return))
        node.body = node.body[: next(returns) + 1]
        match node.body[-2:]:
            case [ast.Assign([ast.Name(name)], value), ast.Return(ast.Name(result))] if (
                name == result
            ):
                node.body[-2:] = [ast.Return(value)]
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.settings:
            return self.visit(ast.parse(self.settings[node.id], mode="eval").body)
        is_alias = node.id in self.aliases and node.id != self.unused_parameter
        return copy.deepcopy(self.aliases[node.id]) if is_alias else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(value, ast.Mult() | ast.Div(), ast.Constant(1)):
                return value
            case ast.BinOp(ast.Constant(1), ast.Mult(), value):
                return value
            case ast.BinOp(value, ast.Add() | ast.Sub(), ast.Constant(0)):
                return value
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        node.value, (target,) = self.visit(node.value), node.targets
        assert isinstance(target, ast.Name)
        if getattr(node.value, "id", None) == target.id:
            return None
        is_constant = self.store_counts[target.id] == 1 and _is_literal(node.value)
        if is_constant or isinstance(node.value, ast.Tuple) or target.id in FUNCTION_PARAMETERS:
            self.aliases[target.id] = node.value
            return None
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        groups = (
            getattr(a.value, "elts", [a]) if isinstance(a, ast.Starred) else [a] for a in node.args
        )
        arguments = (argument for group in groups for argument in group)
        node.args = [a for a in arguments if getattr(a, "id", "") != self.unused_parameter]
        node.keywords = []
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        decisive = isinstance(node.op, ast.Or)
        if any(isinstance(v, ast.Constant) and v.value == decisive for v in node.values):
            return ast.Constant(decisive)
        node.values = [v for v in node.values if not isinstance(v, ast.Constant)]
        return node if len(node.values) > 1 else [*node.values, ast.Constant(not decisive)][0]

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not) and isinstance(node.operand, ast.Constant):
            return ast.Constant(not node.operand.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        with suppress(ValueError, KeyError):
            operands = map(ast.literal_eval, (node.left, *node.comparators))
            return ast.Constant(_COMPARISONS[type(node.ops[0])](*operands))
        return node


def _is_literal(node: ast.expr) -> bool:
    operand = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(operand, ast.Constant) or getattr(operand, "id", "") in ("inf", "nan")


def _remove_unused_assignments(function: ast.FunctionDef, loaded: set[str]) -> bool:
    """Whether there were any."""
    is_changed = False
    for node in ast.walk(function):
        if isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While):
            used = [
                statement
                for statement in node.body
                if not isinstance(statement, ast.Assign)
                or getattr(statement.targets[0], "id", None) in loaded
            ]
            is_changed |= len(used) < len(node.body)
            node.body = used
    return is_changed
