"""The printer that languages with braces share."""

import ast
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from minimaxsym.codegen.program import FUNCTION_PARAMETERS, LinkedFunctions
from minimaxsym.codegen.targets.unit import LINE_WIDTH
from minimaxsym.errors import MinimaxError

_ARITHMETIC = {ast.Add: ("+", 1), ast.Sub: ("-", 1), ast.Mult: ("*", 2), ast.Div: ("/", 2)}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}
_UNARY_PRECEDENCE = 3


class BracePrinter(ABC):
    """Prints linked functions, with a prefix on each name. In a template, @ stands for it."""

    language: ClassVar[str]
    primitives: ClassVar[dict[str, str]]  # call templates, and the values inf and nan
    # Templates for: assignment, comparison (false where an operand is NaN), conditional, and, or,
    # attribute, subscript, while.
    syntax: ClassVar[dict[str, str]]

    def __init__(
        self,
        prefix: str,
        functions: LinkedFunctions,
        tables: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        self.prefix, self.functions, self.tables = prefix, functions, tables or {}

    @abstractmethod
    def print_definitions(self) -> list[str]:
        """The functions, after the tables and helpers that they need."""

    @abstractmethod
    def print_loop(self, node: ast.For) -> list[str]:
        """A loop over a quadrature rule, a range or the rows of the sample."""

    @abstractmethod
    def print_branch(self, test: str, body: list[ast.stmt]) -> list[str]: ...

    @abstractmethod
    def print_return(self, values: list[str] | str) -> list[str]:
        """The lines that return one value or several."""

    def qualify_name(self, name: str) -> str:
        return f"{self.prefix}_do_{name}"

    def fill_template(self, template: str, *arguments: object) -> str:
        return template.replace("@", self.qualify_name("")).format(*arguments)

    def print_number(self, value: float) -> str:
        return re.sub("inf|nan", lambda match: self.primitives[match[0]], repr(float(value)))

    def print_block(self, statements: list[ast.stmt]) -> list[str]:
        return [f"    {line}" for node in statements for line in self.print_statement(node)]

    def print_expression(self, node: ast.expr, precedence: int = 0) -> str:
        """The expression, in parentheses unless it binds at least as tightly as `precedence`."""
        visit, syntax = self.print_expression, self.syntax
        own_precedence = 0
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return self.print_number(value)
            case ast.Name("inf" | "nan" as name):
                return self.primitives[name]
            case ast.Name(name):
                return self.qualify_name(name) if name in self.functions else name
            case ast.Attribute(value, name):
                return syntax["attribute"].format(visit(value), name)
            case ast.Subscript(table, index):
                name = self.qualify_name(table.id) if isinstance(table, ast.Name) else visit(table)
                return syntax["subscript"].format(name, visit(index))
            case ast.Call(ast.Name(name), arguments):
                return self._print_call(name, [*map(visit, arguments)])
            case ast.BinOp(left, operator, right):
                symbol, own_precedence = _ARITHMETIC[type(operator)]
                text = f"{visit(left, own_precedence)} {symbol} {visit(right, own_precedence + 1)}"
            case ast.UnaryOp(ast.USub(), operand):
                text, own_precedence = (
                    f"-{visit(operand, _UNARY_PRECEDENCE + 1)}",
                    _UNARY_PRECEDENCE,
                )
            case ast.UnaryOp(ast.Not(), operand):
                text = f"!{visit(operand, _UNARY_PRECEDENCE + 1)}"
            case ast.BoolOp(operator, values):
                symbol = syntax[type(operator).__name__.lower()]
                text = symbol.join(
                    visit(v, not isinstance(v, ast.Compare | ast.UnaryOp)) for v in values
                )
            case ast.Compare(left, [ast.NotEq()], right):
                return visit(
                    ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.Eq()], right)), precedence
                )
            case ast.Compare(left, [operator], [right]):
                text = f"{visit(left, 1)} {_COMPARISONS[type(operator)]} {visit(right, 1)}"
                text = self.fill_template(syntax["comparison"], text)
            case ast.IfExp(test, if_true, if_false):
                parts = (visit(v, isinstance(v, ast.IfExp)) for v in (test, if_true, if_false))
                text = self.fill_template(syntax["conditional"], *parts)
            case _:
                raise NotImplementedError(ast.dump(node))
        return text if own_precedence >= precedence else f"({text})"

    def print_statement(self, node: ast.stmt) -> Iterator[str]:
        visit = self.print_expression
        match node:
            case ast.Assign([ast.Name(name)], value):
                yield self.syntax["assignment"].format(name, visit(value))
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                yield from self.print_statement(
                    ast.Assign([target], ast.BinOp(target, operator, value))
                )
            case ast.If(test, body, []):
                yield from self.print_branch(visit(test), body)
            case ast.While(test, body, []):
                yield from (self.syntax["while"].format(visit(test)), *self.print_block(body), "}")
            case ast.For():
                yield from self.print_loop(node)
            case ast.Return(ast.Tuple(values)):
                yield from self.print_return([*map(visit, values)])
            case ast.Return(ast.expr() as value):
                yield from self.print_return(visit(value))
            case ast.Expr(ast.Constant(str())):
                pass
            case _:
                raise NotImplementedError(ast.dump(node))

    def _print_call(self, name: str, arguments: list[str]) -> str:
        if name in self.functions or name in FUNCTION_PARAMETERS:
            return f"{self.print_expression(ast.Name(name))}({', '.join(arguments)})"
        if name not in self.primitives:
            name = name.removeprefix("sympy_")
            raise MinimaxError(f"{self.language} has no function {name}; export to Python")
        return self.fill_template(self.primitives[name], *arguments)


def wrap_code(lines: list[str]) -> str:
    """Join the lines, and break long ones after a comma or an operator, as both C and R allow."""
    wrapped = []
    for line in lines:
        indent = " " * (len(line) - len(line.lstrip()) + 8)
        text = re.sub(r"(?<=[^ ,+*/|&?:-]) ", "\0", line)
        wrapped += textwrap.wrap(
            text,
            LINE_WIDTH,
            subsequent_indent=indent,
            break_on_hyphens=False,
            break_long_words=False,
        )
    return "\n".join(wrapped).replace("\0", " ")
