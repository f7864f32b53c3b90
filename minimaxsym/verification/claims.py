"""A user's own formula for q*, in the symbols of a derivation."""

import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice

import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.checker.algebra.regions import Region
from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import read_exact_number
from minimaxsym.families.signs import find_switching_functions
from minimaxsym.reporting.text import to_text
from minimaxsym.reporting.views import render_summary
from minimaxsym.symbolic.evaluation.nodes import restore_standard_nodes
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import (
    Y,
)
from minimaxsym.symbols import m, y
from minimaxsym.verification.claim_parser import ClaimParser, remove_spaces, split_top_level
from minimaxsym.verification.transformed import list_domain_conditions

MAX_LENGTH = 4000
_MAX_DEFINITIONS, _MAX_NODES = 20, 300
_HEADER = re.compile(r"(?:q\*?\s*\([^()]*\)|\bdensity|^\s*q\*?)\s*=(?!=)")
_LEFT_SIDE = r"([^\W\d]\w*?)\s*(²|\^\s*2|\*\*\s*2)?\s*=(?!=)"
_DEFINITION = re.compile(rf"{_LEFT_SIDE}(.+)", re.DOTALL)
# A separator before a left side. The limits of a sum, such as i = 1..m, are not one.
_DEFINITION_START = re.compile(rf"(?<=\S)\s*(?:[,\n]|,?\s+and\b)\s*({_LEFT_SIDE})(?![^,;=\n]*\.\.)")
_FOOTER = re.compile(r"(?=\bIt\s+holds\b|\bwhere\b)")


def read_claim(
    claim: object, marginal: MarginalLikelihood, constants: Mapping[str, sp.Expr]
) -> sp.Expr:
    """The claim in the symbols of `marginal`. `constants` are those that have been given values."""
    family, statistics = marginal.family, marginal.definitions
    allowed = {y, m, *family.constants, *family.dim.free_symbols, *marginal.density.free_symbols}
    allowed |= {s for s in statistics if not s.is_Function}
    names = {s.name: s for s in allowed if not isinstance(s, sp.Indexed)} | dict(constants)
    functions = {s.name: s.func for s in statistics if s.is_Function}
    if isinstance(claim, str):
        formula = _read_text(claim, marginal, names, functions)
    elif isinstance(claim, sp.Basic):
        formula = _rename_symbols(restore_standard_nodes(claim), names, functions)
    else:
        formula = read_exact_number(claim, "claim, unless it is text or a SymPy expression,")
    if not isinstance(formula, sp.Expr) or formula.is_Matrix:
        raise MinimaxError(f"claim must be a formula for q*(y), not {formula}")
    if arrays := sorted(s.name for s in formula.free_symbols if s.is_Dummy and s not in allowed):
        raise MinimaxError(
            f"claim uses {', '.join(arrays)} as a number: write a vector or a matrix inside "
            "norm(v), form(v, W) or det(W)"
        )
    for definition in statistics.values():
        allowed |= {s for s in definition.free_symbols if isinstance(s, sp.MatrixSymbol)}
    unknown = {str(s) for s in formula.free_symbols - allowed if not str(s).startswith("Y[")}
    unknown |= {f.name for f in formula.atoms(AppliedUndef) if f.func not in functions.values()}
    if unknown := unknown - {Y.name}:
        raise MinimaxError(
            f"claim uses {', '.join(sorted(unknown))}, but may only use "
            f"{', '.join(sorted({*names, *functions} - {Y.name}))}: "
            "write it in the statistics that the derivation prints, or define yours after 'where'"
        )
    return formula


def restrict_claim(claim: sp.Expr, marginal: MarginalLikelihood) -> sp.Expr:
    """Make the claim zero where Y cannot lie, unless it has its own cases for those values."""
    if not isinstance(marginal.density, sp.Piecewise):
        return claim
    conditions = list_domain_conditions(marginal.family.transform)
    if marginal.kind == "signed-line":
        conditions = [get_sign_statistic(marginal) * y > 0]
    if not conditions or any(c.has(y) for node in claim.atoms(sp.Piecewise) for _, c in node.args):
        return claim
    plain = claim.xreplace({sp.Abs(y): y})
    for function in find_switching_functions(plain, y):
        if any(Region({}, conditions).prove_sign(function, sign) for sign in (1, -1)):
            return claim
    return sp.Piecewise((claim, sp.And(*conditions)), (0, True), evaluate=False)


def get_sign_statistic(marginal: MarginalLikelihood) -> sp.Symbol:
    """The statistic that is the sign of the scale."""
    (sign,) = (
        s for s, definition in marginal.definitions.items() if isinstance(definition, sp.sign)
    )
    return sign


def _rename_symbols(claim: sp.Basic, names: Mapping, functions: Mapping) -> sp.Basic:
    """Match a SymPy expression's symbols by name, and make its floats exact."""
    symbols = (s for s in claim.free_symbols if isinstance(s, sp.Symbol | sp.MatrixSymbol))
    replacements = {s: names[s.name] for s in symbols if s.name in names}
    for number in claim.atoms(sp.Float):
        is_double = (
            sp.Rational(float(number)) == sp.Rational(number) if abs(number) < 1e308 else False
        )
        replacements[number] = sp.Rational(repr(float(number)) if is_double else str(number))
    for call in claim.atoms(AppliedUndef):
        if call.name in functions and call.func != functions[call.name]:
            claim = claim.replace(call.func, functions[call.name])
    return claim.xreplace({old: new for old, new in replacements.items() if old != new})


def _read_text(
    text: str, marginal: MarginalLikelihood, names: Mapping, functions: Mapping
) -> sp.Basic:
    """A formula, alone or within the text that `derive` prints around it."""
    if len(text) > MAX_LENGTH:
        raise MinimaxError(f"claim has {len(text)} characters; the limit is {MAX_LENGTH}")
    heading = _HEADER.search(text)
    start = heading.end() if heading else 0
    body, *footer = _FOOTER.split(text[start:], maxsplit=1)
    header = [text[:start]] if heading and text[: heading.start()].strip() else []
    definitions = ""
    for context in (*header, *footer):
        if remove_spaces(context) in remove_spaces(render_summary(marginal)):
            continue
        if context in header or not context.startswith("where"):
            raise MinimaxError(f"claim must be one formula: remove {context.strip()!r:.60}")
        definitions = context.removeprefix("where")
    body = body.rstrip(" \n,;") if footer else body
    # The printed form of a long sum or integral may parse to another tree.
    if not definitions and remove_spaces(body) == remove_spaces(to_text(marginal.density)):
        return marginal.density
    parser = ClaimParser(names, functions, marginal)
    for name, is_square, formula in _sort_definitions(definitions):
        value = parser.parse_claim(formula)
        if not isinstance(value, sp.Expr):
            raise MinimaxError(f"claim must define {name} by a formula, not {formula!r:.60}")
        if next(islice(sp.preorder_traversal(value), _MAX_NODES, None), None) is not None:
            raise MinimaxError(f"claim's {name} expands to more than {_MAX_NODES} terms")
        parser.define_name(name, sp.sqrt(value) if is_square else value)
    return parser.parse_claim(body)


def _sort_definitions(text: str) -> list[tuple[str, bool, str]]:
    """The name, whether its square is given, and the formula; each after those that it uses."""
    definitions: dict[str, tuple[str, bool, str]] = {}
    text = _DEFINITION_START.sub(lambda match: f";{match[1]}", text) if text.strip() else ""
    for part in split_top_level(text, ";") if text else ():
        match = _DEFINITION.fullmatch(part.strip(" \n,."))
        if not match or match[1] in definitions or len(definitions) == _MAX_DEFINITIONS:
            raise MinimaxError(
                f"claim holds {part.strip()!r:.60} after 'where': give up to {_MAX_DEFINITIONS} "
                "names one definition each, as in s^2 = SS/(m - 1)"
            )
        definitions[match[1]] = (match[1], bool(match[2]), match[3])
    uses = {n: definitions.keys() & re.findall(r"\w+", d[2]) for n, d in definitions.items()}
    try:
        return [definitions[name] for name in TopologicalSorter(uses).static_order()]
    except CycleError as error:
        raise MinimaxError(f"claim defines {error.args[1][0]} in terms of itself") from None
