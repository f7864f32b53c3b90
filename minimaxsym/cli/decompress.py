"""`minimaxsym decompress`: a compressed column, back as CSV."""

lazy import csv
lazy import io

import click

from minimaxsym.cli import options
from minimaxsym.cli.output import escape_cell
lazy from minimaxsym.cli.files import check_output, read_input, write_file
lazy from minimaxsym.coding import decompress_with_name
lazy from minimaxsym.numerics.arrays import Array


@click.command(
    "decompress", epilog=options.format_examples("minimaxsym decompress flow.mxs -o flow.csv")
)
@click.argument("path", metavar="FILE")
@click.option(
    "--output", "-o", metavar="FILE", default="-", help="Write here, in place of printing."
)
@options.force_option
def command(path: str, output: str, force: bool) -> None:
    """Restore a compressed column as CSV."""
    check_output(output, force)
    values, name = decompress_with_name(read_input(path))
    write_file(output, _format_header(name or "value") + _format_values(values), force)


def _format_header(name: str) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow([escape_cell(name)])
    return text.getvalue()


def _format_values(values: Array) -> str:
    """Write one value per line. A missing one is NaN, since most readers skip an empty line."""
    numbers = values.view("u1") if values.dtype.kind == "b" else values
    return "\n".join([*map(repr, numbers.tolist()), ""]).replace("nan", "NaN")
