"""`minimaxsym export`."""

from pathlib import Path

import click

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.output import print_note
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.cli.files import check_output, write_file


@click.command(
    "export",
    epilog=options.format_examples(
        "minimaxsym export normal --output q.c",
        "minimaxsym export normal --output q.h",
        "minimaxsym export gamma --set k=2 --language r --name wait",
    ),
)
@options.theory_options
@click.option(
    "--language",
    "--to",
    "-l",
    metavar="NAME",
    help="python, c, r, or h for a C header; by default, FILE's extension.",
)
@click.option("--name", default="q", show_default=True, help="The prefix of the functions.")
@click.option("--output", "-o", default="-", metavar="FILE", help="Write here, not to the screen.")
@options.force_option
def command(
    family: FamilyArguments, language: str | None, name: str, output: str, force: bool
) -> None:
    """Write q* as standalone Python, C or R."""
    check_output(output, force)
    if not (language := language or Path(output).suffix[1:]):
        raise MinimaxError(
            "Give --language python, c or r, or an --output file with such an extension."
        )
    write_file(output, family.bind_constants(family.derive().export)(language, name), force)
    if output != "-":
        print_note(f"Wrote {output}.")
