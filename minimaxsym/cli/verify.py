"""`minimaxsym verify`."""

import json

import click

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.files import check_output, write_file
from minimaxsym.cli.output import print_json, print_note, print_text
lazy from minimaxsym.checker.report import Report

EXIT_NOT_VERIFIED = 1


@click.command(
    "verify",
    epilog=options.format_examples(
        "minimaxsym verify normal",
        "minimaxsym verify gamma --certificate gamma.json",
        'minimaxsym verify exponential --claim "m*T^m/(T + y)^(m + 1)"',
    ),
)
@options.theory_options
@click.option(
    "--claim",
    metavar="FORMULA",
    help="Judge your own formula for q*, in y, m and the statistics that derive prints.",
)
@click.option(
    "--certificate",
    "certificate_path",
    metavar="FILE",
    help="Write the proof as JSON, for `minimaxsym check`. With -, print it and no report.",
)
@options.force_option
@options.json_option
def command(
    family: FamilyArguments,
    claim: str | None,
    certificate_path: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Prove or check a derivation; exit with 1 unless it is OK."""
    check_output(certificate_path, force)
    derivation = family.derive()
    certificate = certificate_path and family.bind_constants(derivation.build_certificate)()
    report = family.bind_constants(derivation.verify)(claim)
    if certificate_path is not None:
        if report["definition"].status != "proved":
            print_note(f"No certificate is written. {report['definition'].detail}")
            print_report(report, as_json)
            raise SystemExit(EXIT_NOT_VERIFIED)
        write_file(certificate_path, json.dumps(certificate, indent=2) + "\n", force)
    if certificate_path != "-":
        print_report(report, as_json)
    elif not report.ok:
        print_note(report.summary)
        raise SystemExit(EXIT_NOT_VERIFIED)


def print_report(report: Report, as_json: bool) -> None:
    """Print the report, and exit with 1 unless it is OK."""
    if as_json:
        print_json(report.as_dict())
    else:
        print_text(repr(report))
    if not report.ok:
        raise SystemExit(EXIT_NOT_VERIFIED)
