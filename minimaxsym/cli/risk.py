"""`minimaxsym risk`."""

from functools import partial

import click

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.report import CommandReport
lazy from minimaxsym.api import Derivation
lazy from minimaxsym.symbolic.build import derive_marginal
lazy from minimaxsym.symbolic.groups.shrinkage import remove_shrinkage
lazy from minimaxsym.symbolic.risk import Expectation

_DEFAULT_NORMS = (0.0, 1.0, 2.0, 5.0)


@click.command(
    "risk",
    epilog=options.format_examples(
        "minimaxsym risk normal -m 5 --correlation ar1 --set rho=0.6",
        "minimaxsym risk normal -m 2 --group location --dim 3 --prior harmonic",
    ),
)
@options.theory_options
@click.option("-m", type=int, required=True, help="The number of observations.")
@click.option("-n", type=int, default=1, show_default=True, help="The number of future values.")
@click.option(
    "--theta-norm",
    "norms",
    type=float,
    multiple=True,
    metavar="X",
    help="Under a shrinkage prior, a norm of the true mean.  [default: 0, 1, 2, 5]",
)
@options.plot_report_options
def command(
    family: FamilyArguments, m: int, n: int, norms: tuple[float, ...], report: CommandReport
) -> None:
    """Give a rule's risk in nats: exactly, or else by simulation."""
    q = family.bind_constants(family.derive().with_constants)()
    heading = f"Risk in nats for m = {m}, n = {n}"
    report.fields |= {"m": m, "n": n, "guarantee": q.guarantee}
    if q.family.has_shrinkage_prior:
        norms = norms or _DEFAULT_NORMS
        risks = q.compute_risk(norms, m, n).tolist()
        flat_risk = Derivation(derive_marginal(remove_shrinkage(q.family))).compute_risk(0, m, n)
        columns = {"theta_norm": norms, "risk": risks, "q*": [flat_risk] * len(norms)}
        report.add_table("risks", heading, columns)
        report.write_results(partial(q.plot_risk, [m], n))
        return
    if norms:
        raise click.UsageError("--theta-norm needs --prior harmonic or --prior strawderman.")
    if q.risk.has(Expectation):
        estimate, error = q.risk_estimate(m, n)
        report.add_table(
            "risks", f"{heading}, simulated", {"risk": [estimate], "standard error": [error]}
        )
    else:
        report.add_table("risks", heading, {"risk": [q.compute_risk(0, m, n)]})
    report.write_results(partial(q.plot_risk, None, n))
