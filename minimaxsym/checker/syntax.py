"""The grammar of a certificate's formulas. Text becomes a tree of tuples, and is never run."""

import re
from collections.abc import Callable
from typing import NoReturn

from minimaxsym.checker.schema import RejectedError

# The first item is the kind. "number" and "name" hold text, "call" a name and then trees, and all
# other kinds only trees.
type Tree = tuple

MAX_DEPTH = 40
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]\w*|\.\.|\.T\b|\*\*|[<>=!]=|\S")
_KEYWORDS = ("if", "else", "and", "or", "in")
_RELATIONS = ("<", "<=", ">", ">=", "=", "==", "!=", "in")


def parse_text(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.parse_expression()
    parser.require_token("")
    return tree


def list_subtrees(tree: Tree) -> list[Tree]:
    branches = (list_subtrees(item) for item in tree if isinstance(item, tuple))
    return [tree, *(subtree for branch in branches for subtree in branch)]


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        self.tokens = ["", "", *reversed(_TOKEN.findall(text))]

    def parse_expression(self) -> Tree:
        value = self._descend(self._parse_disjunction)
        if not self._take_token("if"):
            return value
        condition = self._parse_disjunction()
        self._take_token(",")
        self.require_token("else")
        return "if", condition, value, self._descend(self.parse_expression)

    def require_token(self, expected: str) -> None:
        if self.tokens[-1] != expected:
            self._reject(f"expected {expected or 'the end'}, not {self.tokens[-1]!r:.20}")
        self.tokens.pop()

    def _reject(self, reason: str) -> NoReturn:
        raise RejectedError(f"cannot read the formula {self.text!r:.60}: {reason}")

    def _take_token(self, *choices: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in choices else ""

    def _descend(self, parse: Callable[[], Tree]) -> Tree:
        self._count_level()
        tree = parse()
        self.depth -= 1
        return tree

    def _count_level(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self._reject(f"it is nested more than {MAX_DEPTH} deep")

    def _parse_chain(self, parse: Callable[[], Tree], kind: str, *inverse: str) -> Tree:
        """Operands joined by the operator `kind`, or by its `inverse`."""
        operands = [parse()]
        while operator := self._take_token(kind, *inverse):
            operands.append(parse() if operator == kind else (operator, parse()))
        return (kind, *operands) if len(operands) > 1 else operands[0]

    def _parse_disjunction(self) -> Tree:
        return self._parse_chain(lambda: self._parse_chain(self._parse_relation, "and"), "or")

    def _parse_relation(self) -> Tree:
        left = self._parse_chain(self._parse_sum, "..")
        if operator := self._take_token(*_RELATIONS):
            return operator.replace("==", "="), left, self._parse_chain(self._parse_sum, "..")
        return left

    def _parse_sum(self) -> Tree:
        return self._parse_chain(lambda: self._parse_chain(self._parse_power, "*", "/"), "+", "-")

    def _parse_power(self) -> Tree:
        if self._take_token("-"):
            return "-", self._descend(self._parse_power)
        base, depth = self._parse_atom(), self.depth
        while operator := self._take_token("[", ".T"):
            self._count_level()
            base = ("[", base, *self._parse_items("]")) if operator == "[" else ("call", "T", base)
        self.depth = depth
        if self._take_token("^", "**"):
            return "^", base, self._descend(self._parse_power)
        return base

    def _parse_atom(self) -> Tree:
        token = self.tokens.pop()
        if token == "(":
            items = self._parse_items(")")
            return items[0] if len(items) == 1 else ("tuple", *items)
        if token == ":":
            return ":", self._descend(self._parse_sum)
        if token == "{":
            variable = self._descend(self._parse_atom)
            self.require_token(":")
            return "set", variable, *self._parse_items("}")
        if token[:1].isdecimal():
            return "number", token
        if not token.isidentifier() or token in _KEYWORDS:
            self._reject(f"expected a number, a name or a bracket, not {token!r:.20}")
        if self._take_token("("):
            return "call", token, *self._parse_items(")")
        return "name", token

    def _parse_items(self, closing: str) -> list[Tree]:
        items = [self.parse_expression()]
        while self._take_token(",") and self.tokens[-1] != closing:
            items.append(self.parse_expression())
        self.require_token(closing)
        return items
