"""`minimaxsym density`."""

from dataclasses import replace

import click
lazy import numpy as np

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.report import CommandReport
from minimaxsym.errors import MinimaxError
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.cli.files import read_input_table


@click.command(
    "density",
    epilog=options.format_examples(
        "minimaxsym density logistic examples/stackloss.csv --columns air,loss --group affine "
        "--at 60,15",
    ),
)
@options.add_sample_options
@click.option("--columns", metavar="A,B", required=True, help="The coordinates, in order.")
@click.option(
    "--at", "points", metavar="X,Y", multiple=True, required=True, help="A future vector."
)
@options.report_options
def command(
    family: FamilyArguments,
    path: str | None,
    read_options: ReadOptions,
    columns: str,
    points: tuple[str, ...],
    report: CommandReport,
) -> None:
    """Give the predictive density of a vector, from several columns."""
    if read_options.column is not None:
        raise MinimaxError("Name the coordinates with --columns, not --column.")
    table = read_input_table(path, read_options)
    names = [table.resolve_name(name.strip()) for name in columns.split(",")]
    if len(names) < 2 or len(set(names)) < len(names):
        raise MinimaxError(f"--columns needs two or more different columns, not {columns!r}.")
    rows = np.array([_parse_point(point, len(names)) for point in points])
    records = table.parse_records(names)
    if labelled := [name for name in names if records.columns[name].dtype == object]:
        raise MinimaxError(f"The column {labelled[0]!r} holds text, but a coordinate is a number.")
    derivation = replace(family, dim=str(len(names))).derive()
    fit = family.bind_constants(derivation.fit)(np.column_stack([*records.columns.values()]))
    report.warnings += table.notes
    if records.dropped_count:
        report.warnings.append(f"Left out {records.dropped_count} rows with a missing cell.")
    report.fields |= {"values": fit.m, "missing": records.dropped_count, "error": fit.error}
    notes = [str(constant)[1:-1] + "." for constant in fit.integrated_constants.values()]
    notes += [f"The densities' relative error is below {fit.error:.1g}."] if fit.error else []
    log_densities = fit.logpdf(rows)
    results = {
        "point": points,
        "density": np.exp(log_densities),
        "bits": -log_densities / np.log(2),
    }
    heading = f"{', '.join(names)} under {family.label}, {derivation.family.group.name} group"
    report.add_table("densities", heading, results, *notes)
    report.write_results()


def _parse_point(text: str, dim: int) -> list[float]:
    try:
        point = [float(part) for part in text.split(",")]
    except ValueError:
        point = []
    if len(point) != dim or not np.isfinite(point).all():
        raise MinimaxError(
            f"--at needs {dim} finite numbers with commas between, not {text!r:.60}."
        )
    return point
