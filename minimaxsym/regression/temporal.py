"""Dates, times and durations as predictors. Each is one term, in days."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from minimaxsym.data.dates import has_dates
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.factors import ColumnReference, FormulaFactor
from minimaxsym.regression.variables import (
    CategoricalColumn,
    Column,
    Columns,
    encode_levels,
    parse_date_column,
)


@dataclass(frozen=True)
class TemporalVariable:
    """How a fitted column was converted to days, which new rows must follow."""

    is_date: bool  # or else a duration or a time of day
    order: str | None = None  # of the fields in text such as 03/04/2021

    @property
    def unit(self) -> str:
        return "days since 1970-01-01" if self.is_date else "days"


type TemporalVariables = Mapping[Hashable, TemporalVariable]


def find_temporal_variables(
    factors: Iterable[FormulaFactor], columns: Columns
) -> TemporalVariables:
    """The columns of dates or durations that some factor uses as numbers."""
    numeric = (
        factor
        for factor in factors
        if factor.encoding != "C" or not isinstance(factor.expression, ColumnReference)
    )
    variables = {}
    for name in dict.fromkeys(name for factor in numeric for name in factor.variables):
        column, order = columns[name], None
        if isinstance(column, CategoricalColumn):
            if not (column.is_text and has_dates(column.levels)):
                continue
            remedy = f" If the column holds categories, write C({name}) in a formula."
            column, order = parse_date_column(column, f"Column {name}", None, remedy)
        if column.dtype.kind in "Mm":
            variables[name] = TemporalVariable(column.dtype.kind == "M", order)
    return variables


def convert_temporal_columns(columns: Columns, variables: TemporalVariables) -> Columns:
    """The columns with `variables` in days, and any other dates as categories."""
    return {
        name: _convert_to_days(column, name, variables[name])
        if name in variables
        else _convert_to_levels(column, name)
        for name, column in columns.items()
    }


def _convert_to_days(column: Column, name: Hashable, variable: TemporalVariable) -> Array:
    if isinstance(column, CategoricalColumn):
        column = parse_date_column(column, f"Column {name}", variable.order)[0]
    if len(column) and column.dtype.kind != ("M" if variable.is_date else "m"):
        kind = "dates, such as 2021-04-30" if variable.is_date else "durations or times of day"
        raise MinimaxError(
            f"{name} must hold {kind}, as it does in the fitted rows, not {column[0]}."
        )
    unit = "datetime64[us]" if variable.is_date else "timedelta64[us]"
    return column.astype(unit).astype(np.int64) / 86_400e6


def _convert_to_levels(column: Column, name: Hashable) -> Column:
    if isinstance(column, CategoricalColumn) or column.dtype.kind not in "Mm":
        return column
    if column.dtype.kind == "M":
        return encode_levels(np.datetime_as_string(column, "auto").tolist(), str(name))
    return encode_levels(column.astype("timedelta64[us]").tolist(), str(name))
