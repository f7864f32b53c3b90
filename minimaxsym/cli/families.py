"""`minimaxsym families`."""

import click

from minimaxsym.cli import options
from minimaxsym.cli.output import print_json, print_text
from minimaxsym.formatting import format_table
lazy from minimaxsym.families.catalogue import CATALOGUE


@click.command("families", epilog=options.format_examples("minimaxsym families"))
@options.json_option
def command(as_json: bool) -> None:
    """List the named base densities.

    Any other density can be given to the other commands with --density and --group.
    """
    if as_json:
        fields = ("density", "support", "transform", "group", "dim", "real", "parameters")
        print_json(
            [
                {"name": name, **{field: getattr(entry, field) for field in fields}}
                for name, entry in CATALOGUE.items()
            ]
        )
        return
    rows = []
    for name, entry in CATALOGUE.items():
        notes = [entry.density.replace("**", "^"), entry.support]
        notes += [entry.transform and f"for {entry.transform}", "in the plane" * (entry.dim > 1)]
        notes += [f"{constant} real" for constant in entry.real]
        rows.append((name, entry.group, ", ".join(filter(None, notes))))
    print_text(format_table(("name", "usual group", "base density"), rows))
