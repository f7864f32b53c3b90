"""Convert users' arrays and data frames to checked columns."""

import datetime
import enum
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Protocol, TypeIs

import numpy as np
lazy import polars as pl

from minimaxsym.data.conversion import to_array
from minimaxsym.data.dates import DateError, TextLabel, parse_dates
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

_MAX_LISTED_NAMES = 12
_TEMPORAL_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class DataFrame(Protocol):
    """A pandas or Polars data frame, or a Polars LazyFrame."""

    @property
    def columns(self) -> Iterable[Hashable]: ...

    def __getitem__(self, key: Any, /) -> object: ...


type Table = DataFrame | Mapping[Any, object]


@dataclass(frozen=True)
class CategoricalColumn:
    """The levels that occur, in order, and the index of each row's level."""

    levels: list[str]
    codes: Array
    is_text: bool = False  # plain strings, which may be dates

    def __len__(self) -> int:
        return len(self.codes)


# A numeric column keeps its own dtype, so that C() can tell large integers apart. Dates and
# durations are datetime64 and timedelta64.
type Column = Array | CategoricalColumn
type Columns = Mapping[Hashable, Column]


class RowError(MinimaxError):
    """An error in one row, which a command reports by the row's number in the file."""

    def __init__(self, description: str, row: int, remedy: str) -> None:
        super().__init__(description, row, remedy)
        self.description, self.row, self.remedy = description, int(row), remedy

    def __str__(self) -> str:
        return f"{self.description} in row {self.row} (counting from 0). {self.remedy}"


def is_table(data: object) -> TypeIs[Table]:
    """Whether the data have named columns."""
    return isinstance(data, Mapping) or hasattr(data, "columns")


def collect_lazy_frame(data: Any) -> Any:
    """The result of a Polars LazyFrame's query. Any other argument is returned unchanged."""
    if type(data).__name__ != "LazyFrame":
        return data
    try:
        return data.collect()
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise MinimaxError(f"The LazyFrame's query failed: {reason}") from error


def format_names(names: Iterable[object]) -> str:
    """Names for a message, truncated if there are many."""
    texts = [str(name)[:60] for name in names]
    omitted_count = len(texts) - _MAX_LISTED_NAMES
    return ", ".join(texts[:_MAX_LISTED_NAMES]) + f" and {omitted_count} more" * (omitted_count > 0)


def find_name(name: Hashable, names: Sequence[Hashable], kind: str = "column") -> Hashable:
    """The entry of `names` that matches `name` exactly, as text, or up to case and spacing."""
    if name in names:
        return name
    for normalize in (str, lambda text: "".join(str(text).casefold().split())):
        if len(matches := [other for other in names if normalize(other) == normalize(name)]) == 1:
            return matches[0]
    raise MinimaxError(f"There is no {kind} {name!r}. Choose from: {format_names(names)}.")


def get_column_names(table: Table) -> list[Hashable]:
    """The names of a table's columns, which must be distinct."""
    names = list(table if isinstance(table, Mapping) else table.columns)
    if len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise MinimaxError(f"Two columns are named {duplicate!r}. Rename one.")
    return names


def read_columns(table: Table, required_names: Iterable[Hashable]) -> dict[Hashable, Column]:
    """The named columns, checked to have one length."""
    names = get_column_names(table)
    columns = {
        name: _read_column(table[find_name(name, names)], f"Column {name}")
        for name in required_names
    }
    if len({len(column) for column in columns.values()}) > 1:
        lengths = format_names(f"{name} has {len(column)}" for name, column in columns.items())
        raise MinimaxError(f"The columns must have one length, but {lengths}.")
    return columns


def _read_column(data: Any, name: str) -> Column:
    dtype = getattr(data, "dtype", None)
    if type(dtype).__name__ in ("CategoricalDtype", "Enum"):  # pandas, Polars
        return encode_levels(list(data), name, list(data.dtype.categories))
    if type(dtype).__name__ == "DatetimeTZDtype":  # pandas
        data = np.asarray(data, "datetime64[us]")  # in UTC
    values = np.atleast_1d(np.array(data, dtype=object) if dtype is None else to_array(data, name))
    if values.ndim != 1:
        raise MinimaxError(f"{name} must hold one value for each row.")
    if values.dtype.kind in "UT":
        return replace(encode_levels(values.tolist(), name), is_text=True)
    all_types = set(map(type, values)) if values.dtype.kind == "O" else set()
    if values.dtype.kind in "Mm" or any(map(_is_temporal_type, all_types)):
        return _read_temporal_column(values, name)
    if types := set(filter(_is_level_type, all_types)):
        for row, value in enumerate(values):
            if type(value) not in types:
                remedy = "Make the column all text or all numbers, and drop or fill missing cells."
                raise RowError(f"{name} holds text, but {value!r:.60}", row, remedy)
        is_enum = len(types) == 1 and isinstance(values[0], enum.Enum)
        order = list(values[0].__class__) if is_enum else None
        is_text = all(issubclass(t, str) and t is not TextLabel for t in types) and not is_enum
        return replace(encode_levels(values.tolist(), name, order), is_text=is_text)
    floats = require_finite(read_numbers(values, name), name)
    return values if values.dtype.kind in "iuO" else floats


def _is_temporal_type(value_type: type) -> bool:
    return issubclass(value_type, _TEMPORAL_TYPES) or value_type.__name__ == "Period"


def _read_temporal_column(values: Array, name: str) -> Array:
    """datetime64 or timedelta64 values. Python's dates go through their text, with its zone."""
    if all(isinstance(value, datetime.timedelta | np.timedelta64) for value in values):
        values = values.astype("timedelta64[us]")
    elif values.dtype.kind == "O":
        texts = [str(getattr(value, "start_time", value)) for value in values]
        values = parse_date_column(encode_levels(texts, name), name)[0]
    if np.isnat(values).any():
        row = int(np.isnat(values).argmax())
        raise RowError(f"{name} is missing", row, "Drop or fill that row.")
    return values


def parse_date_column(
    column: CategoricalColumn, name: str, order: str | None = None, remedy: str = ""
) -> tuple[Array, str | None]:
    """The date or time in each row, and the order of the fields, as `parse_dates` gives them."""
    try:
        dates, order = parse_dates(column.levels, order)
    except DateError as error:
        row = int(np.argmax(column.codes == error.index))
        description = f"{name} is {column.levels[error.index]!r:.60}"
        raise RowError(description, row, f"It {error.problem}{remedy}") from None
    return dates[column.codes], order


def _is_level_type(value_type: type) -> bool:
    """Whether values of this type name categories: text, pandas intervals or enum members."""
    is_enum = issubclass(value_type, enum.Enum) and not issubclass(value_type, numbers.Real)
    return is_enum or issubclass(value_type, str) or value_type.__name__ == "Interval"


def encode_levels(
    values: list[Any], name: str, declared_levels: list[Any] | None = None
) -> CategoricalColumn:
    """Encode values by their levels, which are sorted unless an order is declared."""
    distinct = set(values)
    try:
        levels = sorted(distinct) if declared_levels is None else declared_levels
    except TypeError:
        raise MinimaxError(f"{name} mixes types that have no order. Convert it to text.") from None
    codes = {level: code for code, level in enumerate(filter(distinct.__contains__, levels))}
    if len(codes) < len(distinct):
        row = next(row for row, value in enumerate(values) if value not in codes)
        raise RowError(f"{name} is missing", row, "Drop or fill that row.")
    labels = list(map(_format_level, codes))
    if len(set(labels)) < len(labels):
        duplicate = next(label for label in labels if labels.count(label) > 1)
        raise MinimaxError(f"{name} has two categories that print as {duplicate!r}. Rename one.")
    return CategoricalColumn(labels, np.fromiter(map(codes.get, values), np.intp, len(values)))


def _format_level(value: Any) -> str:
    """A level's label: the same for 2, 2.0 and "2", and exact for any integer."""
    if isinstance(value, numbers.Real | Decimal | np.bool_):
        is_integer = abs(float(value)) < 1e40 and value == int(value)  # type: ignore[arg-type]
        return str(int(value)) if is_integer else repr(float(value))  # type: ignore[arg-type]
    return str(value.value if isinstance(value, enum.Enum) else value)


def read_numbers(data: object, name: str) -> Array:
    """A float array, not copied if it already is one."""
    if np.ma.is_masked(data):
        raise MinimaxError(f"{name} has masked values. Drop or fill those rows.")
    try:
        values = to_array(data, name)
        if values.dtype.kind in "biufO":
            return values.astype(float, copy=False)
    except TypeError, ValueError, OverflowError:
        pass
    raise MinimaxError(
        f"{name} must hold real numbers, with none missing and as many in every row. "
        "Give categories and dates as columns of a data frame."
    )


def read_vector(data: object, name: str, row_count: int) -> Array:
    """One finite number for each row."""
    values = read_numbers(data, name)
    if values.size != row_count or (row_count and max(values.shape, default=1) != row_count):
        raise MinimaxError(
            f"{name} must have one value for each of the {row_count} rows, "
            f"not the shape {values.shape}."
        )
    return require_finite(values.reshape(row_count), name)


def require_finite(values: Array, name: str) -> Array:
    """The values, if none is NaN or infinite."""
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(values)))[0])
        column = f", column {index[1]}," if values.ndim > 1 and values.shape[1] > 1 else ""
        description = f"{name}{column} is {np.atleast_1d(values)[index]}"
        raise RowError(description, index[0], "Drop or correct that row.")
    return values


def require_positive(value: object, name: str) -> float:
    """One positive finite number."""
    if isinstance(value, numbers.Real) and value is not True and 0 < float(value) < np.inf:
        return float(value)
    raise MinimaxError(f"{name} must be a positive number, not {value!r}.")


def require_integer(value: object, name: str, minimum: int, maximum: int) -> int:
    """One integer in a closed range."""
    is_boolean = isinstance(value, bool)
    if isinstance(value, numbers.Integral) and not is_boolean and minimum <= int(value) <= maximum:
        return int(value)
    raise MinimaxError(f"{name} must be an integer from {minimum} to {maximum}, not {value!r}.")
