"""Emit lowered expressions as functions of a program, sharing common subexpressions."""

from collections import Counter
from collections.abc import Sequence

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.evaluator import evaluate_constant
from minimaxsym.codegen.nodes import is_constant
from minimaxsym.codegen.program import Program, parse_function

_TEMPLATES = {
    "group": "{}",
    "positive": "{}",
    "square": "({0} * {0})",
    "positive_part": "max({}, 0.0)",
    "where": "({1} if {0} else {2})",
    "guard": "({0} if isfinite({0}) else {1})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "equal": "({} == {})",
    "logical_or": "({} or {})",
    "logical_and": "({} and {})",
    "logical_not": "(not {})",
}


def emit_function(
    program: Program, name: str, parameters: Sequence[sp.Dummy], result: sp.Basic
) -> None:
    """Add a function that returns `result`: a lowered expression, or a `Tuple` of them."""
    scope = _Scope(program, {parameter: parameter.name for parameter in parameters})
    header = f"def {name}({', '.join(scope.names.values())}):"
    program.functions[name] = parse_function("\n".join([header, *scope.emit_block(result)]))


def format_expression(program: Program, parameters: Sequence[sp.Dummy], expr: sp.Expr) -> str:
    """The source of one lowered expression."""
    return _Scope(program, {p: p.name for p in parameters})._format_expression(expr)


class _Scope:
    """A block of statements, with the local name of each expression computed so far."""

    def __init__(self, program: Program, names: dict[sp.Expr, str]) -> None:
        self.program, self.names = program, dict(names)

    def emit_block(self, expr: sp.Basic) -> list[str]:
        if expr.func != nodes.branch:
            return [*self._emit_temporaries(expr), f" return {self._format_expression(expr)}"]
        condition, if_true, if_false = expr.args
        return [
            *self._emit_temporaries(condition),
            f" if {self._format_expression(condition)}:",
            *(f" {line}" for line in _Scope(self.program, self.names).emit_block(if_true)),
            *self.emit_block(if_false),
        ]

    def _emit_temporaries(self, expr: sp.Basic) -> list[str]:
        """Assign each repeated subexpression, unless only one side of a conditional needs it."""
        use_counts: Counter[sp.Basic] = Counter()
        required: dict[sp.Basic, None] = {}
        visited: set[sp.Basic] = set()

        def visit_node(node: sp.Basic, is_required: bool) -> None:
            if node.is_Atom or node in self.names or node in required or is_constant(node):
                return
            if node not in visited:
                visited.add(node)
                repeated = node.args[:1] if node.func in (nodes.guard, nodes.square) else ()
                use_counts.update(node.args + repeated)
            elif not is_required:
                return
            is_lazy = node.func in (nodes.where, nodes.guard)
            for index, argument in enumerate(node.args):
                visit_node(argument, is_required and not (is_lazy and index))
            if is_required:
                required[node] = None

        visit_node(expr, True)
        lines = []
        for node in required:
            if use_counts[node] > 1 and not (node.is_Pow and node.exp == -1):
                lines.append(f" t{len(self.names)} = {self._format_expression(node)}")
                self.names[node] = f"t{len(self.names)}"
        return lines

    def _format_expression(self, expr: sp.Expr) -> str:
        if expr in self.names:
            return self.names[expr]
        if isinstance(expr, sp.Tuple):
            return f"({''.join(f'{self._format_expression(item)},' for item in expr)})"
        if is_constant(expr):
            if self.program.inline_numbers and not expr.free_symbols:
                return f"({evaluate_constant(expr, {})!r})"
            return self.program.constants.setdefault(expr, f"K{len(self.program.constants)}")
        if expr.is_Add:
            return self._format_sum(expr)
        if expr.is_Mul or expr.is_Pow:
            return self._format_product(expr)
        name, arguments = expr.func.__name__, [*map(self._format_expression, expr.args)]
        if name in _TEMPLATES:
            return _TEMPLATES[name].format(*arguments)
        return f"{name}({', '.join(arguments)})"

    def _format_sum(self, expr: sp.Add) -> str:
        added, subtracted = [], []
        for term in _merge_constants(expr, sp.Add):
            if term.could_extract_minus_sign() and term not in self.names:
                subtracted.append(f"- {self._format_expression(-term)}")
            else:
                added.append(self._format_expression(term))
        return f"({' + '.join(added)} {' '.join(subtracted)})"

    def _format_product(self, expr: sp.Expr) -> str:
        if expr.is_Mul and expr.args[0] == -1:
            return f"(-{self._format_expression(-expr)})"
        numerator: list[str] = []
        denominator: list[str] = []
        for factor in _merge_constants(expr, sp.Mul):
            base, power = factor.args if factor.is_Pow and not is_constant(factor) else (factor, 1)
            factors = [self._format_expression(base)] * abs(int(power))
            (numerator if power > 0 else denominator).extend(factors)
        return f"({' / '.join([' * '.join(numerator) or '1.0', *denominator])})"


def _merge_constants(expr: sp.Expr, operation: type[sp.Add | sp.Mul]) -> list[sp.Expr]:
    constants, others = sp.sift(operation.make_args(expr), is_constant, binary=True)
    return [operation(*constants), *others] if constants else others
