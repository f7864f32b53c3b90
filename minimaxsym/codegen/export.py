"""The driver for source targets: choose one, link the functions that it lacks, and print."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from minimaxsym.codegen.inlining import inline_functions
from minimaxsym.codegen.program import Program, find_loaded_names
from minimaxsym.codegen.targets import c, python, r
from minimaxsym.codegen.targets.unit import ExportUnit
from minimaxsym.errors import MinimaxError

type Target = tuple[Callable[[ExportUnit], str], dict[str, str]]  # a printer and its primitives

_TARGETS: dict[str, Target] = {
    **dict.fromkeys(("python", "py"), (python.print_source, python.PRIMITIVES)),
    **dict.fromkeys(("c", "c99"), (c.print_source, c.PRIMITIVES)),
    "h": (c.print_header, c.PRIMITIVES),
    "r": (r.print_source, r.PRIMITIVES),
}


def resolve_target(language: object, name: object) -> Target:
    """Raises unless `language` is known and `name` is a valid prefix in every language."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise MinimaxError(
            f"the name {name!r:.60} cannot prefix a function: use a letter, then up to 39 "
            "letters, digits or underscores"
        )
    if not isinstance(language, str) or language.lower() not in _TARGETS:
        raise MinimaxError(
            f'cannot export to {language!r:.60}: choose "python", "c", "r", or "h" for a C header'
        )
    return _TARGETS[language.lower()]


def export_program(program: Program, roots: Iterable[str], unit: ExportUnit, language: str) -> str:
    """The source of `unit`, with the functions that its entries and `roots` reach."""
    print_source, primitives = resolve_target(language, unit.prefix)
    entries = [*roots, *(f"evaluate_{entry}" for entry in unit.entries)]
    functions = inline_functions(program.link_functions(entries, primitives), entries)
    loaded = find_loaded_names(functions.values())
    tables = {name: values for name, values in program.tables.items() if name in loaded}
    return print_source(replace(unit, functions=functions, tables=tables))
