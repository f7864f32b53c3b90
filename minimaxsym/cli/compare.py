"""`minimaxsym compare`."""

from dataclasses import replace
from pathlib import Path

import click

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.inference import InferenceRequest, InferenceTables, inference_options
from minimaxsym.cli.report import CommandReport, NamedColumns
from minimaxsym.cli.request import PredictionRequest, request_options
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.api import Derivation
lazy from minimaxsym.cli.files import read_input_table
lazy from minimaxsym.cli.sample import summarize_censoring
lazy from minimaxsym.families.catalogue import find_name
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.selection import compare
lazy from minimaxsym.selection.comparison import Comparison, SiteComparison
lazy from minimaxsym.terminal import report_progress


@click.command(
    "compare",
    epilog=options.format_examples(
        "minimaxsym compare normal gumbel lognormal examples/nile.csv --column flow",
        "minimaxsym compare examples/nile.csv --column flow --return-period 100",
    ),
)
@click.argument("names", metavar="[FAMILY]...", nargs=-1)
@options.censored_column_options
@options.density_options
@options.by_option
@click.option("--initial", type=int, metavar="M", help="Condition on the first M values.")
@click.option(
    "--weights",
    type=click.Choice(["equal", "twice-universal"]),
    default="equal",
    show_default=True,
    help="The families' weights in the mixture before the data.",
)
@request_options
@inference_options
@options.plot_report_options
def command(
    names: tuple[str, ...],
    path: str | None,
    read_options: ReadOptions,
    censoring: str | None,
    family: FamilyArguments,
    by: str | None,
    initial: int | None,
    weights: str,
    request: PredictionRequest,
    inference: InferenceRequest,
    report: CommandReport,
) -> None:
    """Rank families by the code length that they give a sample.

    With no FAMILY, every catalogue family whose constants are set takes part. --density adds a
    family of your own, to which --support, --group and --transform apply.
    """
    tables = InferenceTables(inference, request)
    compare_families = family.bind_constants(compare)
    family_names, path = _split_arguments([*names, *filter(None, [path])])
    families = _build_families(family_names, family)
    table = read_input_table(path, read_options)
    column, sample = table.parse_sample()
    labels = None if by is None else table.parse_labels(by, column)
    summary = summarize_censoring(column.values, sample, censoring, read_options)
    ranking = compare_families(
        column.values,
        families or None,
        by=labels,
        initial=initial,
        censoring=censoring,
        prior_weights=None if weights == "equal" else weights,
        **sample.keywords,
    )
    report.add_input_column(column, table)
    summary.report_counts(report)
    report.fields |= {key: getattr(ranking, key) for key in ("best", "too_close", "rejected")}
    report.fields |= request.json_fields
    if isinstance(ranking, SiteComparison):
        _add_sites(report, ranking, request)
        comparisons = [({"site": str(name)}, site) for name, site in ranking.sites.items()]
    else:
        _add_sample(report, ranking, request)
        comparisons = [({}, ranking)]
    for keys, comparison in comparisons:
        tables.add_fit(comparison.predictive, keys)
        for name, fit in comparison.fits.items() if inference.parameters or not keys else ():
            tables.add_parameters(fit, keys | {"family": name})
    is_exact = all(comparison.predictive.exact_coverage for _, comparison in comparisons)
    summary.report_coverage(report, is_exact, " for a mixture of families")
    tables.report_tables(report)
    report.write_results(ranking.plot)


def _add_sample(report: CommandReport, ranking: Comparison, request: PredictionRequest) -> None:
    levels = _compute_columns([*ranking.fits.values()], request) if request.periods else None
    report.add_result("families", ranking, levels)
    report.fields["mixture_code_length"] = ranking.mixture_code_length
    title, notes = _describe_request(request)
    columns = _compute_columns([ranking.predictive], request)
    report.add_table("mixture", f"{title}, from the mixture", columns, *notes)


def _add_sites(report: CommandReport, ranking: SiteComparison, request: PredictionRequest) -> None:
    sites = ranking.sites
    report.add_result("families", ranking)
    report.fields["skipped"] = ranking.skipped
    report.fields["site_bits"] = {name: site.code_lengths for name, site in sites.items()}
    report.warnings += ranking.skipped_notes if report.as_csv else []
    title, notes = _describe_request(request)
    quantities = _compute_columns([site.predictive for site in sites.values()], request)
    columns = {**ranking.build_site_columns(), **quantities}
    report.add_table("sites", f"{title}, from each site's own mixture", columns, *notes)


def _describe_request(request: PredictionRequest) -> tuple[str, list[str]]:
    """Return a title, and notes on what the title does not say."""
    if request == PredictionRequest(request.level):
        return f"The next value, with a {100 * request.level:.10g}% interval", []
    if request == PredictionRequest(request.level, periods=request.periods):
        return "Return levels", []
    return "Limits", [request.description]


def _compute_columns(fits: list[Predictive], request: PredictionRequest) -> NamedColumns:
    """Return each fit's return levels, or else its median and its limits."""
    tails = {f"T={period:.15g}": 1 / period for period in request.periods}
    if request == PredictionRequest(level := request.level):
        tails = {"median": 0.5, "lower": (1 + level) / 2, "upper": (1 - level) / 2}
    rows = []
    with report_progress() as show_message:
        for index, predictive in enumerate(map(request.select_predictive, fits)):
            show_message(f"Predicting: {index} of {len(fits)}")
            if tails:  # one search is faster than three
                rows.append(dict(zip(tails, predictive.isf(list(tails.values())), strict=True)))
            else:
                rows.append(request.compute_quantities(predictive))
    return {key: [row[key] for row in rows] for key in rows[0]}


def _build_families(names: list[str], family: FamilyArguments) -> list[str | Derivation]:
    if family.density or (family.is_customized and not names):
        return [*names, family.derive()]
    if family.is_customized:
        return [replace(family, catalogue_name=name).derive() for name in names]
    return [*names]


def _split_arguments(arguments: list[str]) -> tuple[list[str], str | None]:
    """Return the family names and the file, which may be at any position or be omitted."""
    unknown = [text for text in arguments if not all(map(find_name, text.split(",")))]
    files = [text for text in unknown if text == "-" or Path(text[:200]).exists()]
    path = next(iter(files or unknown[-1:]), None)
    return [name for text in arguments if text != path for name in text.split(",")], path
