"""`minimaxsym check`."""

import json

import click

from minimaxsym.cli import options
from minimaxsym.cli.files import read_input
from minimaxsym.cli.verify import print_report
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.checker.check import check_certificate

MAX_BYTES = 1_000_000


@click.command(
    "check",
    epilog=options.format_examples(
        "minimaxsym verify normal --certificate normal.json", "minimaxsym check normal.json"
    ),
)
@click.argument("path", metavar="CERTIFICATE")
@options.json_option
def command(path: str, as_json: bool) -> None:
    """Check a certificate's proof; exit with 1 unless it is OK."""
    content, name = read_input(path), "standard input" if path == "-" else path
    if len(content) > MAX_BYTES:
        raise MinimaxError(f"{name} has {len(content)} bytes; the limit is {MAX_BYTES}.")
    try:
        certificate = json.loads(content, object_pairs_hook=_build_mapping)
    except RecursionError:
        raise MinimaxError(f"{name} is not a certificate: it is nested too deeply.") from None
    except ValueError as error:
        raise MinimaxError(f"{name} is not a certificate in JSON: {error!s:.100}.") from None
    print_report(check_certificate(certificate), as_json)


def _build_mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A repeated key would show a reader one value and the checker another."""
    if len(mapping := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return mapping
