"""`minimaxsym predict`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import click
lazy import numpy as np
lazy from matplotlib.figure import Figure

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.inference import InferenceRequest, InferenceTables, inference_options
from minimaxsym.cli.report import CommandReport, NamedColumns
from minimaxsym.cli.request import PredictionRequest, Quantities, request_options
from minimaxsym.errors import MinimaxError
from minimaxsym.formatting import format_number
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.cli.files import read_input_table
lazy from minimaxsym.cli.sample import require_consecutive_values, summarize_censoring
lazy from minimaxsym.cli.sites import FitFunction, Site, fit_sites, split_sites
lazy from minimaxsym.predictive.plots import MAX_PANELS
lazy from minimaxsym.predictive.predictive import Predictive, plot_predictives

_PLUG_IN_NOTE = (
    "The plug-in rule takes the maximum-likelihood parameters for the truth, and so ignores "
    "their uncertainty."
)


@click.command(
    "predict",
    epilog=options.format_examples(
        "minimaxsym predict normal examples/nile.csv --column flow",
        "minimaxsym predict gumbel examples/peaks.csv --column peak --by site --return-period 100",
        "minimaxsym predict weibull examples/bearings.csv --quantile 0.1 --side lower",
        "minimaxsym predict lognormal examples/manganese.csv --future 3 --at-least 1 --side upper",
    ),
)
@options.censored_sample_options
@request_options
@inference_options
@options.by_option
@options.build_report_options(options.plot_option, options.probability_plot_option)
def command(
    family: FamilyArguments,
    path: str | None,
    read_options: ReadOptions,
    censoring: str | None,
    request: PredictionRequest,
    inference: InferenceRequest,
    by: str | None,
    report: CommandReport,
) -> None:
    """Predict the next values of a column, and bound its population."""
    tables = InferenceTables(inference, request)
    if report.probability_plot and by is not None:
        raise MinimaxError("--probability-plot draws one sample, so give it without --by.")
    fit = partial(family.load_method("fit"), censoring=censoring)
    table = read_input_table(path, read_options)
    column, sample = table.parse_sample()
    require_consecutive_values(column, family)
    summary = summarize_censoring(column.values, sample, censoring, read_options)
    labels = None if by is None else table.parse_labels(by, column)
    sites = split_sites(column.values, sample, labels)
    report.fields["family"] = family.label
    report.add_input_column(column, table)
    summary.report_counts(report)
    report.fields |= request.json_fields
    if by is None:
        predictive = fit(column.values, **sample.keywords)
        is_exact = _add_sample(report, tables, predictive, column.name)
        report.save_probability_plot(predictive, request.level)
    else:
        heading = f"{column.name} under {family.label}"
        sites, is_exact = _add_sites(report, tables, sites, fit, heading, summary.is_censored)
        if report.fields["skipped"]:  # coverage concerns only the sites that have a prediction
            is_fitted = np.isin(np.asarray(labels), [site.name for site in sites])
            fitted = sample.select_rows(is_fitted)
            counts = summarize_censoring(column.values[is_fitted], fitted).counts
            summary = replace(summary, counts=counts, scope=" of the fitted sites")
    summary.report_coverage(report, is_exact, tables.inexact_reason)
    tables.report_tables(report)
    report.write_results(lambda: _plot_sites(sites, fit, request))


def _add_sample(
    report: CommandReport, tables: InferenceTables, fit: Predictive, column_name: str
) -> bool:
    """Add the results of one fit, and return whether its coverage is exact."""
    request = tables.request
    if not fit.is_proper and not tables.inference.has_bounds:
        raise MinimaxError(
            "Every value is censored on one side, so the posterior is improper and no predictive "
            "exists. The data give only one-sided bounds: --quantile, --reliability or --mean, "
            "with --side lower if they are right-censored, and otherwise --side upper."
        )
    _add_inference(tables, fit, {})
    report.fields["name"] = fit.name
    if not fit.is_proper:
        report.warnings.append("With no observed value, the data give bounds but no prediction.")
        return bool(fit.exact_coverage)
    predictive = request.select_predictive(fit)
    minimax = request.compute_quantities(predictive)
    plug_in = request.compute_plug_in_quantities(predictive, minimax)
    report.fields |= request.convert_to_json(minimax)
    report.fields["plug_in"] = request.convert_to_json(plug_in)
    heading = f"{column_name}, from {format_number(fit.m)} values: {predictive.name}"
    rule = "predictive" if fit.integrated_constants else "minimax"
    results = {rule: minimax.values(), "plug-in": plug_in.values()}
    columns: NamedColumns = {"quantity": minimax.keys(), **results}
    report.add_table("table", heading, columns, request.description, _PLUG_IN_NOTE)
    return bool(predictive.exact_coverage)


def _add_inference(tables: InferenceTables, fit: Predictive, keys: dict[str, str]) -> None:
    tables.add_fit(fit, keys)
    tables.add_parameters(fit, keys)


def _add_sites(
    report: CommandReport,
    tables: InferenceTables,
    sites: list[Site],
    fit: FitFunction,
    heading: str,
    is_censored: bool,
) -> tuple[list[Site], bool]:
    """Add a row for each site. Return those that were fitted, and whether all coverage is exact."""
    rows, errors = fit_sites(sites, fit, partial(_summarize_site, tables.request))
    warnings = {name: f"Site {name} is left out: {error}." for name, error in errors.items()}
    if not rows:
        raise MinimaxError(f"No site can be fitted. {next(iter(warnings.values()), '')}")
    report.fields["skipped"] = errors
    unfitted = [site for site in sites if site.name in errors and tables.inference.has_bounds]
    sites = [site for site in sites if site.name in rows]
    columns = {key: [row[key] for row in rows.values()] for key in next(iter(rows.values()))}
    is_exact = all(columns["exact coverage"])
    if is_censored:
        counts = [summarize_censoring(site.values, site.sample).counts for site in sites]
        kinds = [kind for kind in counts[0] if kind != "observed" and any(c[kind] for c in counts)]
        by_kind: dict[str, list[object]] = {
            kind.replace("_", "-"): [c[kind] for c in counts] for kind in kinds
        }
        columns = {"values": columns["values"], **by_kind, **columns}
    else:
        del columns["exact coverage"]
    notes = (tables.request.description, _PLUG_IN_NOTE)
    report.add_table("sites", heading, {"site": [*rows], **columns}, *notes)
    for site in sites:
        predictive = fit(site.values, **site.sample.keywords)
        if tables.inference == InferenceRequest() and not predictive.integrated_constants:
            break
        _add_inference(tables, predictive, {"site": site.name})
    for site in unfitted:  # a test with no failures has one-sided bounds, but no prediction
        with suppress(MinimaxError):  # the site's warning has the reason
            tables.add_fit(fit(site.values, **site.sample.keywords), {"site": site.name})
            warnings[site.name] = f"Site {site.name} has bounds, but no prediction."
    report.warnings += warnings.values()
    return sites, is_exact


def _summarize_site(request: PredictionRequest, fit: Predictive) -> Quantities:
    predictive = request.select_predictive(fit)
    minimax = request.compute_quantities(predictive)
    plug_in = request.compute_plug_in_quantities(predictive, minimax)
    row: Quantities = {"values": fit.m, **minimax}
    row |= {f"plug-in {key}": value for key, value in plug_in.items() if key != "median"}
    return row | {"exact coverage": predictive.exact_coverage}


def _plot_sites(sites: list[Site], fit: FitFunction, request: PredictionRequest) -> Figure:
    panels = {}
    for site in sites[: MAX_PANELS + 1]:
        next_value = fit(site.values, **site.sample.keywords)
        predictive = request.select_predictive(next_value)
        # Censored or counted rows are not a sample from the predictive, and would mislead.
        is_sample = predictive is next_value and not site.sample.keywords
        panels[site.name or predictive.name] = predictive, site.values if is_sample else None
    return plot_predictives(panels, max(request.periods, default=None))
