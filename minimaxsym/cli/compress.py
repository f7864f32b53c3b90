"""`minimaxsym compress`: one column of a table, coded without loss."""

from dataclasses import asdict

import click
lazy import numpy as np

from minimaxsym.cli import options
from minimaxsym.cli.output import print_json, print_note, print_text
from minimaxsym.errors import MinimaxError
from minimaxsym.formatting import format_number, wrap_text
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.cli.files import check_output, read_input_table, write_file
lazy from minimaxsym.coding import CompressionReport, compress_with_report
lazy from minimaxsym.numerics.arrays import Array
lazy from minimaxsym.tabular import NumericColumn


@click.command(
    "compress",
    epilog=options.format_examples(
        "minimaxsym compress examples/nile.csv --column flow -o flow.mxs"
    ),
)
@click.option("--output", "-o", metavar="FILE", help="Where to write; FILE.mxs by default.")
@click.option(
    "--model",
    type=click.Choice(["auto", "plain", "adaptive", "general"]),
    default="auto",
    help="plain is the minimax density; auto chooses by code length.",
)
@click.option("--order", type=int, metavar="P", help="Fix the order of the autoregression.")
@click.option(
    "--round", "allow_rounding", is_flag=True, help="Round digits that a float does not hold."
)
@options.column_options
@options.force_option
@options.json_option
def command(
    path: str | None,
    read_options: ReadOptions,
    output: str | None,
    model: str,
    order: int | None,
    allow_rounding: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Compress a column of numbers without loss."""
    if output is None and path in (None, "-"):
        raise MinimaxError("Name a data file or, to read standard input, give --output.")
    if output == "-" and as_json:
        raise MinimaxError("The bytes and the JSON cannot share standard output. Name a file.")
    output = output or f"{path}.mxs"
    check_output(output, force)
    table = read_input_table(path, read_options)
    column = table.parse_lossless(allow_rounding=allow_rounding)
    blob, report = compress_with_report(
        _fill_missing(column, allow_rounding), model=model, order=order, name=column.name
    )
    write_file(output, blob, force)
    for note in table.notes:
        print_note(note)
    if as_json:
        fields = {"column": column.name, "missing": column.missing_count, "output": output}
        print_json(fields | asdict(report))
    else:
        (print_note if output == "-" else print_text)(
            wrap_text(_format_summary(column, report, output))
        )


def _fill_missing(column: NumericColumn, allow_rounding: bool) -> Array:
    """Insert NaN for each missing cell, so that every value keeps its index."""
    if not column.missing_count:
        return column.values
    for i in np.flatnonzero(np.abs(column.values.astype(float)) >= 2**53):
        if (value := column.values[i].item()) != float(value) and not allow_rounding:
            raise MinimaxError(
                f"Row {column.rows[i]}: {value} would be rounded, since missing cells make "
                f"{column.name} a column of floats. Fill or remove those cells, or give --round."
            )
    values = np.full(len(column.present), np.nan)
    values[column.present] = column.values
    return values


def _format_summary(column: NumericColumn, report: CompressionReport, output: str) -> str:
    missing = f" ({column.missing_count} missing, kept as NaN)" if column.missing_count else ""
    lines = [
        f"Values:     {report.count} of {column.name}{missing}",
        f"Written:    {report.bytes} bytes to {'standard output' if output == '-' else output}, "
        f"{format_number(8 * report.bytes / report.count, 3)} bits a value",
    ]
    if report.ideal_bits is not None:
        lines.append(
            f"Ideal:      {report.ideal_bits / 8:.1f} bytes ({report.ideal_bits:.1f} bits)"
        )
    if report.resolution is not None:
        lines.append(f"Resolution: {format_number(report.resolution, 15)}")
    return "\n".join([*lines, f"Model:      {report.description}"])
