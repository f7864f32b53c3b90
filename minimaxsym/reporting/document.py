"""Derivations as LaTeX pages, Markdown and PDF."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.reporting.glossary import Glossary
from minimaxsym.reporting.latex import escape_latex, format_breakable, format_latex_phrase, to_latex
from minimaxsym.reporting.line_breaking import break_equation
from minimaxsym.symbolic.steps import Label, Step

type Notation = Mapping[str, str]

SOURCE = (
    "F. Liang and A. Barron, Exact minimax strategies for predictive density estimation, data "
    "compression, and model selection, IEEE Transactions on Information Theory, 2004, "
    "doi:10.1109/TIT.2004.836922."
)
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[a4paper,margin=22mm]{geometry}
\usepackage{amsmath,amssymb,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\sloppy
\raggedbottom
"""
PAGE_WIDTH = 39.5  # in ems: the text of this preamble, less an equation's number
ARTICLE_WIDTH = 31.5  # the same for the article class with its default margins
_PDF_TIMEOUT_SECONDS = 120


def format_latex_equation(
    left: sp.Basic | Label | None,
    right: sp.Basic | Label,
    notation: Notation,
    max_width: float = PAGE_WIDTH,
) -> str:
    """An equation, or a formula alone, broken into lines of at most `max_width` ems."""
    first = "" if left is None else format_breakable(left, notation)
    return break_equation(first, format_breakable(right, notation), max_width)


def format_latex_steps(
    steps: Iterable[Step],
    notation: Notation,
    max_width: float = ARTICLE_WIDTH,
    glossary: Glossary | None = None,
) -> str:
    """Paragraphs with numbered equations. They need only amsmath."""
    paragraphs, glossary = [], glossary or Glossary()
    for step in steps:
        text = rf"\textbf{{{step.kind.capitalize()}.}} {format_latex_phrase(step.text, notation)}"
        equations, definitions = _format_equations(step, text, notation, max_width, glossary)
        displays = (f"\\begin{{equation}}\n{e}\n\\end{{equation}}" for e in equations)
        paragraphs.append("\n".join(filter(None, [text, *displays, definitions])))
    return "\n\n".join(paragraphs)


def build_section(
    title: str, steps: Iterable[Step], notation: Notation, glossary: Glossary | None = None
) -> str:
    """A titled section for `build_document`."""
    body = format_latex_steps(steps, notation, PAGE_WIDTH, glossary)
    return f"\\section*{{\\raggedright {escape_latex(title)}}}\n\n{body}"


def build_document(sections: Iterable[str]) -> str:
    """A complete source file for pdflatex."""
    credit = rf"\medskip{{\small Derived by minimaxsym. Named results are those of {SOURCE}}}"
    body = "\n\n".join([*sections, credit])
    return f"{_PREAMBLE}\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"


def format_markdown_steps(steps: Iterable[Step], notation: Notation) -> str:
    """The same paragraphs for a notebook."""
    paragraphs, glossary = [], Glossary()
    for step in steps:
        text = step.text.render_template(
            lambda f: f"${to_latex(f, notation)}$", lambda w: w.replace("*", r"\*")
        )
        equations, definitions = _format_equations(step, text, notation, PAGE_WIDTH, glossary)
        paragraphs += [f"**{step.kind.capitalize()}.** {text}".strip()]
        paragraphs += [*(f"$${equation}$$" for equation in equations), definitions]
    return "\n\n".join(filter(None, paragraphs))


def _format_equations(
    step: Step, text: str, notation: Notation, max_width: float, glossary: Glossary
) -> tuple[list[str], str]:
    """The step's equations, and the definitions of the notation that they or its text introduce."""
    chains: list[list[str]] = []  # a = b and b = c become one display
    for pair in step.equations:
        left, right = (format_breakable(side, notation) for side in pair)
        if chains and chains[-1][-1] == left:
            chains[-1].append(right)
        elif left != right:  # a determinant's symbol is printed as its own definition
            chains.append([left, right])
    equations = [break_equation(left, " = ".join(rest), max_width) for left, *rest in chains]
    return equations, glossary.define_notation(" ".join([text, *equations]))


def compile_pdf(source: str) -> bytes:
    """Compile the LaTeX `source` with pdflatex."""
    return run_pdflatex(source)[0]


def run_pdflatex(source: str) -> tuple[bytes, str]:
    """The PDF, and what pdflatex printed."""
    if not shutil.which("pdflatex"):
        raise MinimaxError("making a PDF needs pdflatex: install TeX Live, or ask for the LaTeX")
    with tempfile.TemporaryDirectory() as directory:
        source_path = Path(directory, "page.tex")
        source_path.write_text(source, encoding="utf-8")
        command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode"]
        process = subprocess.run(
            [*command, source_path.name],
            cwd=directory,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PDF_TIMEOUT_SECONDS,
            check=False,
        )
        if process.returncode:
            errors = [line for line in process.stdout.splitlines() if line.startswith("!")]
            raise MinimaxError(f"pdflatex could not typeset the page: {' '.join(errors)}")
        return source_path.with_suffix(".pdf").read_bytes(), process.stdout
