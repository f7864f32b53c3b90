"""The steps of a derivation as data: prose with embedded formulas, and equations."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from minimaxsym.symbolic.text_printer import TextPrinter


@dataclass(frozen=True, init=False)
class Phrase:
    """A template with a {} for each formula. User input enters only as formulas."""

    template: str
    formulas: tuple[sp.Basic | Label, ...]

    def __init__(self, template: str = "", *formulas: object) -> None:
        converted = (f if isinstance(f, Label) else sp.S(f) for f in formulas)
        vars(self).update(template=template, formulas=tuple(converted))

    def render_template(
        self, format_formula: Callable[[sp.Basic], str], format_text: Callable[[str], str] = str
    ) -> str:
        """Fill the template, formatting the formulas and the text between them separately."""
        first, *rest = map(format_text, self.template.split("{}"))
        pairs = zip(self.formulas, rest, strict=True)
        return first + "".join(format_formula(formula) + text for formula, text in pairs)

    def map_formulas(self, function: Callable[[sp.Basic], sp.Basic]) -> Phrase:
        return Phrase(self.template, *map(function, self.formulas))

    def __add__(self, other: Phrase | str) -> Phrase:
        other = Phrase(other) if isinstance(other, str) else other
        return Phrase(self.template + other.template, *self.formulas, *other.formulas)

    def __str__(self) -> str:
        return self.render_template(format_side)


def join_formulas(separator: str, *formulas: sp.Basic) -> Phrase:
    return Phrase(separator.join(["{}"] * len(formulas)), *formulas)


@dataclass(frozen=True)
class Label:
    """The name of a quantity, such as q*(ỹ | Y)."""

    text: str
    latex: str

    def __str__(self) -> str:
        return self.text


def format_side(side: sp.Basic | Label) -> str:
    """A formula or a label as one line of plain text."""
    return side.text if isinstance(side, Label) else TextPrinter().doprint(side)


DENSITY = Label("q*(y)", r"q^*(\tilde{y} \mid Y)")
LIKELIHOOD = Label("likelihood", r"p(Y \mid \theta)")
MARGINAL = Label("M(m)", "M_m")
RATIO = Label("M(m + 1)/M(m), with Y[m + 1] = y", r"\frac{M_{m+1}}{M_m}, \quad Y_{m+1} = \tilde{y}")

type Equation = tuple[Label | sp.Basic, Label | sp.Basic]  # the left and the right side


@dataclass(frozen=True)
class Step:
    """One step of a derivation.

    Attributes
    ----------
    kind : str
        Its role, such as "model", "prior", "statistics", "integral", "ratio" or "guarantee".
    text : Phrase
        The explanation; `str` gives it as plain text.
    equations : tuple of (left, right)
        Each side is a SymPy expression or a label.
    rule : str or None
        For an integral, the name of the rule that evaluated it.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> [step.rule for step in mm.derive("normal").steps if step.kind == "integral"]
    ['Gaussian', 'generalised gamma']
    """

    kind: str
    text: Phrase
    equations: tuple[Equation, ...] = ()
    rule: str | None = None

    def __str__(self) -> str:
        lines = (
            f"    {format_side(left)} = {format_side(right)}" for left, right in self.equations
        )
        return "\n".join([f"{self.kind.capitalize()}: {self.text}", *lines])
