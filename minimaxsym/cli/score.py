"""`minimaxsym score`."""

import click
lazy import numpy as np

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.report import CommandReport
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.cli.files import read_input_table
lazy from minimaxsym.cli.sample import require_consecutive_values
lazy from minimaxsym.predictive.plots import plot_code_lengths

_MAX_LISTED = 200  # for a longer series, only the longest code lengths are listed
_TOP_COUNT = 20


@click.command(
    "score",
    epilog=options.format_examples(
        "minimaxsym score normal examples/nile.csv --column flow",
        "minimaxsym score gamma examples/nile.csv --column flow --set k=30 --csv",
    ),
)
@options.add_sample_options
@options.plot_report_options
def command(
    family: FamilyArguments, path: str | None, read_options: ReadOptions, report: CommandReport
) -> None:
    """Give each value's bits and tail probabilities, given the values before it."""
    compute_scores = family.load_method("scores")
    input_table = read_input_table(path, read_options)
    column = input_table.parse_numbers()
    require_consecutive_values(column, family)
    scores = compute_scores(column.values)
    start = len(column.values) - len(scores.bits)
    table = {"row": column.rows[start:], "value": column.values[start:], **scores._asdict()}
    tied_count, total = int(np.isnan(scores.bits).sum()), float(np.nansum(scores.bits))
    skipped = start + tied_count
    report.add_input_column(column, input_table)
    report.fields |= {"conditioned_on": skipped, "code_length": total}
    if tied_count:
        report.warnings.append(
            f"The first {skipped - 1} values are tied, so they predict nothing. The first "
            f"{skipped} are conditioned on, not {start}, and have no score."
        )
    notes = [
        f"{total:.6g} bits for {len(scores.bits) - tied_count} values, given the first {skipped}. "
        "below and above are the probabilities of a smaller and of a greater value."
    ]
    if len(scores.bits) > _MAX_LISTED and not (report.as_csv or report.as_json):
        indices = np.sort(np.argpartition(-scores.bits, _TOP_COUNT)[:_TOP_COUNT])
        table = {name: cells[indices] for name, cells in table.items()}
        notes.append(f"These are the {_TOP_COUNT} costliest values; --csv gives them all.")
    report.add_table("scores", f"{column.name} under {family.label}", table, *notes)
    report.write_results(lambda: plot_code_lengths(column.rows[start:], scores.bits, column.name))
