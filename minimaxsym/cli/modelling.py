"""What the regress and select commands share: the model's columns, and new rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import numpy as np

from minimaxsym.cli.files import read_input_table
from minimaxsym.cli.report import CommandReport
from minimaxsym.cli.request import PredictionRequest
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.variables import RowError
from minimaxsym.tabular import ReadOptions, Records, Sample
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.regression.design import Design
lazy from minimaxsym.regression.factors import FormulaFactor
lazy from minimaxsym.regression.formula import parse_formula

MAX_CORRELATED_ROWS = 5000

type ModelColumns = dict[str, Array]
type ModelArguments = tuple[str, ModelColumns] | tuple[ModelColumns, str]


@dataclass(frozen=True)
class ModelData:
    """The complete rows of a file."""

    file_name: str
    read_options: ReadOptions
    records: Records
    weights_column: str | None
    all_rows: Array
    """The file's rows of data, the incomplete ones included."""
    notes: list[str]
    sample: Sample
    """On the scale of the model's response."""

    @property
    def weights(self) -> Array | None:
        return self.records.columns[self.weights_column] if self.weights_column else None

    @property
    def indices(self) -> Array:
        """The index of each complete row in the series of all rows."""
        return np.searchsorted(self.all_rows, self.records.rows)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Report an error in a row by the row's number in the file."""
        try:
            yield
        except RowError as error:
            location = f"row {self.records.rows[error.row]} of {self.file_name}"
            raise MinimaxError(f"{error.description} in {location}. {error.remedy}") from None

    def read_new_rows(self, path: str, design: Design) -> ModelData:
        """Read the variables of `design` from another file, with this file's column types."""
        names = [*map(str, design.variables), *filter(None, [self.weights_column])]
        text = [name for name in names if self.records.columns[name].dtype == object]
        shared = ("delimiter", "decimal", "thousands", "missing", "ignored_marks", "date_order")
        options = ReadOptions(
            text=[name for name in text if name not in design.temporal_variables],
            encoding=self.read_options.encoding,
            **{name: getattr(self.read_options, name) for name in shared},
        )
        table = read_input_table(path, options)
        names = names or table.names[:1]
        records = table.parse_records(names)
        columns = {name: records.columns[table.resolve_name(name)] for name in names}
        records = replace(records, columns=columns)
        notes = [f"{table.file_name}: {note}" for note in table.notes]
        return replace(
            self, file_name=table.file_name, records=records, all_rows=table.rows, notes=notes
        )

    def report_counts(self, report: CommandReport, prefix: str = "") -> None:
        """Record how many rows were read, and how many were left out."""
        count = self.records.dropped_count
        report.fields |= {f"{prefix}rows": len(self.records.rows), f"{prefix}dropped": count}
        report.warnings += self.notes
        if count:
            warning = f"Rows of {self.file_name} left out for a missing cell: {count}."
            report.warnings.append(warning)

    def report_predictions(
        self, report: CommandReport, title: str, predictive: Predictive, request: PredictionRequest
    ) -> None:
        """Add each row's median, and its limits or return levels."""
        quantities = request.compute_quantities(predictive)
        columns = {"row": self.records.rows} | {k: np.asarray(v) for k, v in quantities.items()}
        heading = f"{title} for {self.file_name}"
        notes = [f"Numerical error: {predictive.error:.1e}."] if predictive.error else []
        if request == PredictionRequest(request.level):
            heading += f", with {100 * request.level:.10g}% intervals"
        else:
            notes.insert(
                0, f"For each row, {request.description[0].lower()}{request.description[1:]}"
            )
        report.add_table("predictions", heading, columns, *notes)
        report.fields |= request.json_fields | {"error": predictive.error}
        self.report_counts(report, "new_")


def read_model_data(
    model: str,
    path: str | None,
    options: ReadOptions,
    weights: str | None,
    allows_censoring: bool = False,
) -> tuple[ModelData, ModelArguments]:
    """Read the columns that a formula uses; or all of them, if `model` names the response.

    Also return the first two arguments of `regress` or `select`.
    """
    if Path(model[:200]).is_file() and path != "-" and not (path and Path(path[:200]).exists()):
        raise MinimaxError(f'Give the model before the file, as in: "y ~ x" {model}')
    table = read_input_table(path, options)
    weights = weights and table.resolve_name(weights)
    names = [name for name in table.names if name != weights]
    formula = parse_formula(model, names) if "~" in model else None
    factor = formula.response if formula else FormulaFactor.from_column(table.resolve_name(model))
    response = str(factor.variables[0])
    # Columns of flags, bounds and counts are predictors only if the formula names them.
    unused = set(names) - {response, *table.list_predictors(response)}
    if formula:
        used = [name for name in names if name not in unused.intersection(formula.implicit_names)]
        names = list(map(str, parse_formula(model, used).variables))
    else:
        names = [name for name in names if name not in unused]
    records = table.parse_records(
        [*names, weights] if weights else names, response if allows_censoring else None
    )
    columns = {name: records.columns[name] for name in names}
    sample = _transform_sample(records.sample or Sample({}), factor, columns[response])
    data = ModelData(table.file_name, options, records, weights, table.rows, table.notes, sample)
    return data, (model, columns) if formula else (columns, response)


def build_correlation_matrix(structure: str, rho: object, indices: Array) -> Array:
    """Return the correlations of the errors at these indices of a series."""
    if not isinstance(rho, Real) or not -1 < float(rho) < 1:
        raise MinimaxError(
            f"regress --correlation {structure} needs a known rho between -1 and 1, as in "
            "--set rho=0.5."
        )
    if len(indices) > MAX_CORRELATED_ROWS:
        raise MinimaxError(
            f"regress --correlation takes up to {MAX_CORRELATED_ROWS:,} rows, not {len(indices):,}."
        )
    lags = np.abs(np.subtract.outer(indices.astype(float), indices))
    return float(rho) ** (lags if structure == "ar1" else np.minimum(lags, 1))


def _transform_sample(sample: Sample, response: FormulaFactor, values: Array) -> Sample:
    """Carry the bounds of a column over to a response such as log(y).

    An interval from 0 is left-censored under a logarithm, so its entry of `values` is overwritten.
    """
    if sample.keywords.keys() <= {"counts"}:
        return sample
    if not response.is_increasing:
        raise MinimaxError(
            f"{response.variables[0]} has censored values, but {response.label} may not increase "
            "with it. Make the response the column itself, or its logarithm or square root."
        )
    if (upper := sample.keywords.get("upper_bounds")) is None:
        return sample
    upper, is_finite = upper.copy(), upper < float("inf")
    name, keywords = response.variables[0], dict(sample.keywords)
    if (is_left := is_finite & (values == 0) & (upper > 0)).any():
        try:
            response.evaluate_numeric({name: values[is_left]})
        except RowError:
            values[is_left] = upper[is_left]
            keywords["left_censored"] = keywords.get("left_censored", False) | is_left
    upper[is_finite] = response.evaluate_numeric({name: upper[is_finite]})
    return Sample(keywords | {"upper_bounds": upper})
