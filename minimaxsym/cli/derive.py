"""`minimaxsym derive`."""

from pathlib import Path

import click
lazy from sympy import Basic

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.output import print_json, print_note, print_text
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.api.derivation import Derivation, select_formula
lazy from minimaxsym.cli.files import check_figure_path, check_output, save_figure, write_file
lazy from minimaxsym.reporting import views
lazy from minimaxsym.reporting.document import compile_pdf
lazy from minimaxsym.reporting.text import format_phrase, format_step, to_text

_JSON_FORMULAS = ("density", "cdf", "joint_density", "code_length", "marginal", "prior")
FORMULAS = (
    *_JSON_FORMULAS,
    *("risk", "quantile", "mean", "variance", "moment", "posterior", "risk_expansion"),
    *("plug_in_risk", "criterion"),
)


@click.command(
    "derive",
    epilog=options.format_examples(
        "minimaxsym derive normal --latex",
        'minimaxsym derive --density "z^(k-1)*exp(-z)" --support "z > 0" --group scale',
        "minimaxsym derive exponential --show quantile --probability 0.99",
        "minimaxsym derive gumbel --pdf gumbel.pdf",
    ),
)
@options.theory_options
@click.option(
    "--show",
    type=click.Choice((*FORMULAS, "steps", "document")),
    metavar="NAME",
    help=f"Print the steps, a LaTeX document, or one formula: {', '.join(FORMULAS)}.",
)
@click.option(
    "--probability",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="For --show quantile; symbolic by default.",
)
@click.option(
    "--order", type=int, metavar="K", help="For --show moment (symbolic) or risk_expansion (3)."
)
@click.option("--latex", is_flag=True, help="Print LaTeX.")
@click.option(
    "--pdf",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Typeset the derivation; needs pdflatex.",
)
@options.json_option
@options.plot_option
@options.force_option
def command(
    family: FamilyArguments,
    show: str | None,
    probability: float | None,
    order: int | None,
    latex: bool,
    pdf: Path | None,
    as_json: bool,
    plot: Path | None,
    force: bool,
) -> None:
    """Derive the minimax predictive density of a family."""
    if as_json and (latex or show in ("steps", "document")):
        raise MinimaxError("--json already holds the LaTeX and the steps. Give it alone.")
    if probability is not None and show != "quantile":
        raise MinimaxError("--probability applies only to --show quantile.")
    if order is not None and show not in ("moment", "risk_expansion"):
        raise MinimaxError("--order applies only to --show moment and --show risk_expansion.")
    check_output(pdf, force)
    check_figure_path(plot, force)
    q = family.bind_constants(family.derive().with_constants)()
    argument = order if probability is None else probability
    formulas = {show: select_formula(q, show, argument)} if show and show in FORMULAS else {}
    if pdf:
        write_file(pdf, compile_pdf(q.latex("document")), force)
        print_note(f"Wrote {pdf}.")
    if plot is not None:
        save_figure(q.plot_risk(), plot, force)
    if as_json:
        print_json(_convert_to_json(q, formulas or _collect_formulas(q)))
    elif latex or show == "document":
        print_text(q.latex(formulas.get(show or "", show or "density")))
    elif str(pdf) != "-":
        print_text(_format_text(q, show, formulas))


def _format_text(q: Derivation, show: str | None, formulas: dict[str, Basic]) -> str:
    if show is None:
        return repr(q)
    if show == "steps":
        return "\n\n".join(map(format_step, q.steps))
    return views.render_formula(q.marginal_likelihood, show, formulas[show])


def _collect_formulas(q: Derivation) -> dict[str, Basic]:
    return {name: formula for name in _JSON_FORMULAS if (formula := getattr(q, name)) is not None}


def _convert_to_json(q: Derivation, formulas: dict[str, Basic]) -> dict[str, object]:
    steps = [
        {
            "kind": step.kind,
            "text": format_phrase(step.text),
            "rule": step.rule,
            "equations": [" = ".join(map(to_text, sides)) for sides in step.equations],
        }
        for step in q.steps
    ]
    return {
        "form": q.form,
        "guarantee": q.guarantee,
        "name": q.name,
        "min_observations": q.min_observations,
        "constants": list(map(str, q.constants)),
        "conditions": list(map(to_text, q.conditions)),
        **{name: to_text(formula) for name, formula in formulas.items()},
        "statistics": {to_text(key): to_text(value) for key, value in q.statistics.items()},
        "latex": {
            name: q.latex(name if name in _JSON_FORMULAS else f) for name, f in formulas.items()
        },
        "steps": steps,
    }
