"""`minimaxsym regress`."""

from dataclasses import replace
from functools import partial
from typing import Literal

import click
lazy import numpy as np

from minimaxsym.cli import options
from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.inference import InferenceRequest, InferenceTables, inference_options
from minimaxsym.cli.report import CommandReport
from minimaxsym.cli.request import PredictionRequest, name_ends, request_options
from minimaxsym.errors import MinimaxError
from minimaxsym.tabular import ReadOptions
lazy from minimaxsym.api import Derivation
lazy from minimaxsym.cli.files import read_input_table
lazy from minimaxsym.cli.modelling import ModelData, build_correlation_matrix, read_model_data
lazy from minimaxsym.cli.sample import summarize_censoring
lazy from minimaxsym.numerics.arrays import Array
lazy from minimaxsym.regression import regress
lazy from minimaxsym.regression.fit import Regression
lazy from minimaxsym.regression.predictive import RowsPredictive
lazy from minimaxsym.regression.responses import describe_censoring


@click.command(
    "regress",
    epilog=options.format_examples(
        'minimaxsym regress "loss ~ air + temp" examples/stackloss.csv',
        "minimaxsym regress cost examples/trips.csv --predict examples/trips-new.csv",
        'minimaxsym regress "flow ~ year" examples/nile.csv --errors gumbel',
    ),
)
@options.censored_model_options
@request_options
@click.option("--joint", is_flag=True, help="One limit for all the new rows, or --at-least K.")
@inference_options
@click.option("--cov", metavar="FILE", help="The covariance of all rows, fitted and then new.")
@click.option(
    "--correlation",
    "structure",
    type=click.Choice(["ar1", "equicorrelation"]),
    help="Normal errors with --set rho=R. The new rows continue the series.",
)
@click.option(
    "--prior",
    "shrinkage",
    type=click.Choice(["harmonic"]),
    help="Shrink the new rows' means; needs --sigma.",
)
@click.option("--errors", metavar="FAMILY", help="A catalogue family; normal by default.")
@options.density_options
@click.option("--code-lengths", is_flag=True, help="List each row's bits, given the rows before.")
@options.build_report_options(options.probability_plot_option)
def command(
    model: str,
    path: str | None,
    read_options: ReadOptions,
    censoring: str | None,
    sigma: float | None,
    new_path: str | None,
    request: PredictionRequest,
    joint: bool,
    inference: InferenceRequest,
    report: CommandReport,
    weights: str | None,
    cov: str | None,
    structure: str | None,
    shrinkage: Literal["harmonic"] | None,
    errors: str | None,
    family: FamilyArguments,
    code_lengths: bool,
) -> None:
    """Fit a regression, and predict new rows.

    MODEL is a formula such as "y ~ a + log(b) + a:c", or the name of the response, which all the
    other columns then explain. Text columns are categories.
    """
    tables = InferenceTables(inference, replace(request, steps=1))
    _check_request(request, inference, joint, new_path, bool(shrinkage or report.probability_plot))
    if sum(map(bool, [cov, structure, report.probability_plot])) > 1:
        raise MinimaxError("Give only one of --cov, --correlation and --probability-plot.")
    if request.steps > 1 and not structure:
        raise MinimaxError(f"--steps {request.steps} needs --correlation.")
    data, arguments = read_model_data(model, path, read_options, weights, allows_censoring=True)
    count = len(data.records.rows)
    matrix = None if cov is None else _read_covariance(cov, read_options, count, bool(new_path))
    if structure:
        constants = dict(family.constants)
        build_matrix = partial(build_correlation_matrix, structure, constants.pop("rho", None))
        family, matrix = replace(family, constants=constants), build_matrix(data.indices)
    with data.locate_errors():
        fit = family.bind_constants(regress)(
            *arguments,
            sigma=sigma,
            weights=data.weights,
            cov=None if matrix is None else matrix[:count, :count],
            errors=_build_errors(errors, family),
            censoring=censoring,
            **data.sample.keywords,
        )
    data.report_counts(report)
    summary = summarize_censoring(fit.design.y, data.sample, censoring, read_options)
    summary.report_counts(report)
    report.fields |= {"errors": fit.errors, "sigma": fit.sigma, "error": fit.error}
    report.warnings += fit.design.notes
    library_notes = describe_censoring(fit.observations, fit.exact_coverage)
    constants_notes = tuple(str(c)[1:-1] for c in fit.integrated_constants.values())
    omitted_notes = [*library_notes, *(n for n in fit.notes if n.startswith(constants_notes))]
    report.add_result("coefficients", fit, omitted_notes=omitted_notes)
    is_exact = fit.exact_coverage
    if code_lengths:
        columns = {"row": data.records.rows[fit.min_observations :], "bits": fit.code_lengths}
        report.add_table("code_lengths", "Bits for each row, given the rows before it", columns)
    if request.survivors:
        _add_survivors(report, fit, request)
    if new_path is not None:
        new_data = data.read_new_rows(new_path, fit.design)
        if structure:
            offset = len(data.all_rows) + request.steps - 1
            matrix = build_matrix(np.append(data.indices, offset + new_data.indices))
            report.notes.append(f"The first new row is at step {request.steps} after the last one.")
        with new_data.locate_errors():
            rows = fit.predict(new_data.records.columns, new_data.weights, matrix, prior=shrinkage)
        is_exact = _add_new_rows(report, tables, fit, rows, new_data, joint)
    tables.add_parameters(fit, {})
    summary.report_coverage(report, is_exact, tables.inexact_reason)
    tables.report_tables(report)
    report.write_results()


def _check_request(
    request: PredictionRequest,
    inference: InferenceRequest,
    joint: bool,
    new_path: str | None,
    needs_rows: bool,
) -> None:
    plain = PredictionRequest(request.level, request.side)
    if request.survivors and new_path is not None:
        raise MinimaxError("--survivors predicts the fitted rows, so give it without --predict.")
    needs_rows |= (request != PredictionRequest(request.level) and not request.survivors) or joint
    if new_path is None and (needs_rows or inference.has_bounds or inference.shifts):
        raise MinimaxError(
            "Limits, bounds and plots are for new rows. Give them with --predict FILE."
        )
    if joint and replace(request, at_least=None, steps=1) != plain:
        raise MinimaxError("--joint takes only --level, --side and --at-least.")


def _add_survivors(report: CommandReport, fit: Regression, request: PredictionRequest) -> None:
    survivors = fit.predict_survivors(remaining=request.remaining)
    columns = {key: [value] for key, value in request.compute_quantities(survivors).items()}
    report.fields |= request.json_fields
    report.add_table("survivor_limits", survivors.name.capitalize(), columns, request.description)


def _add_new_rows(
    report: CommandReport,
    tables: InferenceTables,
    fit: Regression,
    rows: RowsPredictive,
    new_data: ModelData,
    joint: bool,
) -> bool:
    """Add the results for the new rows, and return whether their coverage is exact."""
    request = tables.request
    predictive = request.select_predictive(rows)
    row_request = replace(request, at_least=None) if joint else request
    title = f"Predictions of {fit.design.response}"
    new_data.report_predictions(report, title, predictive, row_request)
    if joint:
        _add_joint_limit(report, rows, request)
    tables.add_fit(rows, {"row": new_data.records.rows})
    if report.probability_plot:
        first_row = {name: column[0] for name, column in new_data.records.columns.items()}
        weight = None if new_data.weights is None else new_data.weights[0]
        report.save_probability_plot(fit.predict(first_row, weight), request.level)
    return bool(np.all(predictive.exact_coverage))


def _add_joint_limit(
    report: CommandReport, rows: RowsPredictive, request: PredictionRequest
) -> None:
    limit = rows.joint_limit(request.level, request.side, request.at_least)
    columns = {key: [end] for key, end in name_ends(limit, request.side).items()}
    count = rows.shape[0]
    claim = replace(request, future=count).description
    report.fields["at_least"] = request.at_least or count
    report.add_table(
        "joint",
        f"One limit for the {count} new rows together",
        columns | {"exact coverage": [limit.exact_coverage]},
        claim,
    )


def _build_errors(name: str | None, family: FamilyArguments) -> str | Derivation:
    if not family.is_customized:
        return name or "normal"
    return replace(family, catalogue_name=name or (None if family.density else "normal")).derive()


def _read_covariance(path: str, options: ReadOptions, row_count: int, has_new_rows: bool) -> Array:
    table = read_input_table(path, ReadOptions(decimal=options.decimal, encoding=options.encoding))
    matrix = np.column_stack(list(table.parse_records().columns.values()))
    if matrix.shape[0] != matrix.shape[1] or (len(matrix) > row_count) != has_new_rows:
        raise MinimaxError(
            f"--cov {path} must be square, with a row for each of the {row_count} complete rows "
            f"and for each row to predict. It is {matrix.shape[0]} by {matrix.shape[1]}."
        )
    return matrix
