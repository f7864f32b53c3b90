"""What a source target is given to print."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from minimaxsym.codegen.library.primitives import QUADRATURE_RULES
from minimaxsym.codegen.program import LinkedFunctions, find_loaded_names

LINE_WIDTH = 132
SAMPLE_FIELDS = ("censored", "origin")


@dataclass(frozen=True)
class ExportUnit:
    """The contents of one exported file. Entry E is implemented by the function evaluate_E.

    On the line and the circle, the state holds rows of bounds, as `library.settings.State` says.
    Otherwise `inputs` describes the arguments, and `append_row` returns the next statistics.
    """

    prefix: str
    heading: str
    functions: LinkedFunctions
    entries: Sequence[str]
    fields: Mapping[str, float]  # the initial value of each statistic; the first is m
    is_closed: bool = True  # whether `append_row` updates the statistics
    tables: Mapping[str, Sequence[float]] = field(default_factory=dict)
    rows: Sequence[tuple[float, float]] = ()  # the initial ones
    # The name and length of each argument that describes an observation; 0 for a scalar.
    inputs: Mapping[str, int] = field(default_factory=dict)

    @property
    def statistics(self) -> list[str]:
        return [name for name in self.fields if self.inputs or name not in SAMPLE_FIELDS]


def list_columns(inputs: Mapping[str, int], template: str) -> list[str]:
    """Each scalar in the inputs. `template` formats a vector's name and an index."""
    groups = (
        [template.format(name, k) for k in range(size)] or [name] for name, size in inputs.items()
    )
    return [column for group in groups for column in group]


def find_rules(functions: LinkedFunctions) -> list[str]:
    return sorted(find_loaded_names(functions.values()) & QUADRATURE_RULES.keys())


def format_comment(text: str, marker: str) -> str:
    """Line comments in plain ASCII, which nothing in the text can end or continue."""
    lines = re.sub(r"[^\n -~]|[\\?]", "_", text.replace("∝", "~")).split("\n")
    return "\n".join(f"{marker} {line}".rstrip() for line in lines)


def format_items(items: Iterable[str], indent: int = 4) -> str:
    """Indented lines of items that commas separate. No item is split."""
    text = ", ".join(item.replace(" ", "\0") for item in items)
    lines = textwrap.wrap(text, LINE_WIDTH - indent, break_on_hyphens=False, break_long_words=False)
    return textwrap.indent("\n".join(lines), " " * indent).replace("\0", " ")
