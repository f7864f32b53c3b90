"""`minimaxsym select`."""

from typing import Literal

import click

from minimaxsym.cli import options
from minimaxsym.cli.report import CommandReport, NamedColumns
from minimaxsym.cli.request import PredictionRequest
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.cli.modelling import read_model_data
lazy from minimaxsym.selection import select

_MAX_FAST_TERMS = 20  # enumerating every model takes under a second


@click.command(
    "select",
    epilog=options.format_examples(
        "minimaxsym select cost examples/trips.csv --predict examples/trips-new.csv",
        'minimaxsym select "loss ~ (air + temp + acid)^2" examples/stackloss.csv',
    ),
)
@options.model_options
@options.level_option
@click.option("--keep", multiple=True, metavar="TERM", help="Force this term into every model.")
@click.option("--top", type=int, default=10, show_default=True, help="How many models to list.")
@click.option("--initial", type=int, metavar="M", help="Condition on the first M rows.")
@click.option(
    "--model-code",
    type=click.Choice(["uniform", "size"]),
    default="uniform",
    show_default=True,
    help="L(γ): alike for every model, or alike for every size.",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="Then give the best so far.")
@click.option(
    "--inclusion/--no-inclusion",
    default=None,
    help=f"List each term's weight; by default, with up to {_MAX_FAST_TERMS} terms.",
)
@click.option("--best-only", is_flag=True, help="Predict from the best model, not the average.")
@options.plot_report_options
def command(
    model: str,
    path: str | None,
    read_options: ReadOptions,
    sigma: float | None,
    weights: str | None,
    new_path: str | None,
    level: float,
    report: CommandReport,
    keep: tuple[str, ...],
    top: int,
    initial: int | None,
    model_code: Literal["uniform", "size"],
    time_limit: float | None,
    inclusion: bool | None,
    best_only: bool,
) -> None:
    """Choose a regression model by its minimax code length.

    MODEL is the name of the response, with every other column as a candidate, or a formula whose
    terms are the candidates. A text column is a category, and enters whole.
    """
    data, (X, y) = read_model_data(model, path, read_options, weights)
    with data.locate_errors():
        selection = select(X, y, sigma, initial, keep, top, model_code, time_limit, data.weights)
    data.report_counts(report)
    report.warnings += selection.design.notes
    keys = ("best", "code_length", "proved", "gap", "too_close", "partial")
    report.fields |= {key: getattr(selection, key) for key in keys}
    report.warnings += selection.prediction_notes if report.as_csv else []
    report.add_result("models", selection)
    is_fast = len(selection.terms) <= _MAX_FAST_TERMS
    if inclusion or (inclusion is None and is_fast and not report.as_csv):
        columns: NamedColumns = {"term": selection.terms, "weight": selection.inclusion_weights}
        report.add_table("inclusion", "Inclusion weights", columns, *selection.inclusion_notes)
        report.fields["inclusion_error"] = selection.inclusion_error
        report.warnings += selection.inclusion_notes if report.as_csv else []
    if new_path is not None:
        new_data = data.read_new_rows(new_path, selection.design)
        with new_data.locate_errors():
            predictive = selection.predict(
                new_data.records.columns, new_data.weights, not best_only
            )
        title = "The best model's predictions" if best_only else "Model-averaged predictions"
        new_data.report_predictions(
            report, f"{title} of {selection.design.response}", predictive, PredictionRequest(level)
        )
    report.write_results(selection.plot)
