"""`minimaxsym twice-universal`."""

from dataclasses import replace

import click

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.report import CommandReport
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.selection.twice_universal import solve_twice_universal


@click.command(
    "twice-universal",
    short_help="Weigh families so that the worst regret is least.",
    epilog=options.format_examples(
        "minimaxsym twice-universal normal laplace uniform -m 2 -n 1",
        "minimaxsym twice-universal lognormal weibull -m 10 -n 20 --json",
    ),
)
@click.argument("names", metavar="FAMILY...", nargs=-1)
@options.density_options
@click.option("-m", type=int, required=True, help="The number of observations.")
@click.option("-n", type=int, default=1, show_default=True, help="The number of future values.")
@click.option("--samples", type=int, help="Simulate, with this many samples from each family.")
@click.option(
    "--confidence",
    type=float,
    default=0.99,
    show_default=True,
    help="The probability that simulated bounds hold.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of a simulation.")
@options.report_options
def command(
    names: tuple[str, ...],
    family: FamilyArguments,
    m: int,
    n: int,
    samples: int | None,
    confidence: float,
    seed: int,
    report: CommandReport,
) -> None:
    """Find the weights of families that minimize the worst regret, and bound that regret.

    --support, --group and --transform apply to every FAMILY. --density adds a family of your own,
    and they then apply to that one alone.
    """
    listed = [name for text in names for name in text.split(",")]
    if not (listed or family.density):
        raise MinimaxError("Name the families to weigh; `minimaxsym families` lists them.")
    shared = FamilyArguments() if family.density else family
    families = [replace(shared, catalogue_name=name).derive() for name in listed]
    families += [family.derive()] if family.density else []
    solve = family.bind_constants(solve_twice_universal)
    rule = solve(families, m, n, samples=samples, confidence=confidence, seed=seed)
    keys = ("m", "n", "lower", "upper", "method", "confidence")
    report.fields |= {key: getattr(rule, key) for key in keys}
    report.warnings += rule.notes if report.as_csv else []
    report.add_result("families", rule)
    report.write_results()
