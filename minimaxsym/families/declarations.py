"""Declarations that constants are real: `real=`, or a clause at the end of a formula's text."""

import re

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import RESERVED_NAMES
from minimaxsym.families.parser import MAX_LENGTH, is_constant_name

_NAME = r"\\?[^\W\d]\w*"
_NAMES = rf"{_NAME}(?:(?: ?, ?| and ){_NAME})*"
_REALS = r"(?:R|ℝ|\\mathbb ?\{?R\}?)"
_CLAUSE = re.compile(
    rf"(?:[,;]|\\q?quad| (?=where|with|for))(?: |\\q?quad|\\[,; ])*(?:(?:where|with|for) )?"
    rf"(?:real (?P<after>{_NAMES})|"
    rf"(?P<before>{_NAMES})(?: (?:is |are )?real| ?(?: in|∈|\\in) ?{_REALS}))"
    r"[ .$]*$"
)


def declare_real_constants(names: object) -> dict[str, sp.Expr]:
    """A real symbol for each name in a text such as "a, b", or in a sequence."""
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, list | tuple | set) or not all(map(_is_available, names)):
        raise MinimaxError(f'real must name constants, as in "a, b", not {names!r:.60}')
    return {name: sp.Symbol(name, real=True) for name in names}


def split_declarations(source: object, declared: dict[str, sp.Expr]) -> object:
    """`source` without clauses such as ", a real", whose names are added to `declared`."""
    while isinstance(source, str) and len(source) <= MAX_LENGTH:
        text = " ".join(source.split())
        if not (clause := _CLAUSE.search(text)):
            break
        names = re.findall(r"\w+", clause["after"] or clause["before"])
        # "z in R" states the default support.
        declared |= declare_real_constants([n for n in names if n not in ("and", "z", "x")])
        source = text[: clause.start()]
    return source


def _is_available(name: object) -> bool:
    return isinstance(name, str) and is_constant_name(name) and name not in RESERVED_NAMES
