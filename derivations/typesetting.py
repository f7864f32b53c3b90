"""All the derivations as one PDF."""

import tempfile
from pathlib import Path
from types import ModuleType

from derivations.statements import Statement
from minimaxsym.reporting.document import (
    build_document,
    build_section,
    compile_pdf,
    format_latex_equation,
)
from minimaxsym.reporting.latex import escape_latex


def typeset_results(results: dict[ModuleType, list[Statement]]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        sections = [_format_section(*result, Path(directory)) for result in results.items()]
        return compile_pdf(build_document(sections))


def _format_section(script: ModuleType, statements: list[Statement], figure_directory: Path) -> str:
    q = getattr(script, "q", None)
    steps, notation = (q.steps, q.marginal_likelihood.notation) if q else ((), {})
    parts = [build_section(str(script.__doc__).rstrip("."), steps, notation)]
    for statement in statements:
        parts.append(rf"\textsc{{{statement.status.capitalize()}.}} {escape_latex(statement.text)}")
        if statement.formula is not None:
            notation = statement.q.marginal_likelihood.notation if statement.q else {}
            equation = format_latex_equation(None, statement.formula, notation)
            parts[-1] += f"\n\\begin{{equation}}{equation}\\end{{equation}}"
    if hasattr(script, "draw_figure"):
        path = figure_directory / f"{script.__name__.rpartition('.')[2]}.pdf"
        script.draw_figure().savefig(path)
        parts.append(
            rf"\begin{{center}}\includegraphics[height=65mm]{{{path.as_posix()}}}\end{{center}}"
        )
    return "\n\n".join(parts)
