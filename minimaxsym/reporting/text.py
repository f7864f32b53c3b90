"""Equations and steps as plain text that fits a terminal."""

import re
import textwrap
from itertools import accumulate

import sympy as sp

from minimaxsym.symbolic.steps import Label, Phrase, Step, format_side

WIDTH = 79
_NO_BREAK_SPACE = "\0"


def to_text(expr: sp.Basic | Label) -> str:
    """One formula on one line."""
    return format_side(expr)


def format_phrase(phrase: Phrase) -> str:
    return str(phrase)


def format_equation(left: sp.Basic | Label, right: sp.Basic | Label, indent: str = "  ") -> str:
    """An equation that fits the terminal, with one branch on each line."""
    if not isinstance(right, sp.Piecewise):
        return _wrap_formula(f"{to_text(left)} = {to_text(right)}", indent)
    lines = [f"{indent}{to_text(left)} ="]
    for index, (value, test) in enumerate(right.args):
        condition = "otherwise" if test == sp.true else f"{'else ' * bool(index)}if {to_text(test)}"
        lines.append(_wrap_formula(f"{condition}:  {to_text(value)}", indent + "  "))
    return "\n".join(lines)


def format_step(step: Step) -> str:
    lines = wrap_phrase(Phrase(f"{step.kind.capitalize()}. ") + step.text)
    return "\n".join([*lines, *(format_equation(*equation) for equation in step.equations)])


def wrap_phrase(phrase: Phrase) -> list[str]:
    """The lines of a sentence, with breaks inside formulas only where necessary."""
    return _wrap_text(
        phrase.render_template(lambda formula: _protect_spaces(to_text(formula), WIDTH - 2))
    )


def _wrap_formula(text: str, indent: str) -> str:
    """Break a formula as far outside its brackets as will fit."""
    hanging = indent + "    "
    return "\n".join(_wrap_text(_protect_spaces(text, WIDTH - len(hanging)), indent, hanging))


def _wrap_text(text: str, indent: str = "", hanging_indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, indent, hanging_indent, break_on_hyphens=False)
    return [line.replace(_NO_BREAK_SPACE, " ") for line in wrapper.wrap(text)]


def _protect_spaces(text: str, width: int) -> str:
    """Protect the spaces of each part that fits `width`; an operator stays with what follows it."""
    if len(text) <= width:
        return text.replace(" ", _NO_BREAK_SPACE)
    depths = list(accumulate((character == "(") - (character == ")") for character in text))
    for pattern in (r" (?=[-+*/] )|(?<=,) ", r"(?<=[^ ]{2})(?=[*/][^ ])", " "):
        if breaks := list(re.finditer(pattern, text)):
            outermost = min(depths[found.start()] for found in breaks)
            spans = [found.span() for found in breaks if depths[found.start()] == outermost]
            starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), None]
            parts = (text[start:end] for start, end in zip(starts, ends, strict=True))
            return " ".join(_protect_spaces(part, width) for part in parts)
    return text
