"""Dates and times as days: since 1970-01-01 in UTC for a date, and since midnight for a time."""

import calendar
import re
from collections.abc import Sequence

import numpy as np
lazy import polars as pl

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

_MONTHS = {name.lower(): n for n, name in enumerate(calendar.Month.__members__, 1)}
_MONTHS |= {name[:3]: n for name, n in _MONTHS.items()} | {"sept": 9}
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_TIME = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<zone_name>[a-z]{2,3}t))?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?"
)
_NO_YEAR = rf"{_MONTH}[-/ ][0-9]{{2}}|[0-9]{{1,2}}[-/ ]{_MONTH}"  # or no day: Jan-20
_DAYS = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}",
    r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}",
    rf"[0-9]{{1,2}}[-/. ]{{0,2}}{_MONTH}[-/., ]{{0,2}}[0-9]{{2}}(?:[0-9]{{2}})?",
    rf"{_MONTH}[-/. ]{{1,2}}(?:[0-9]{{1,2}}[-/, ]{{1,2}})?[0-9]{{4}}",
    rf"[0-9]{{4}}[-/ ]{_MONTH}(?:[-/ ][0-9]{{1,2}})?|(?:1[6-9]|2[01])[0-9]{{2}}-[01][0-9]",
    r"(?:0[1-9]|1[0-2])[/-](?:19|20)[0-9]{2}",
    _NO_YEAR,
)
_DATE_TIME = rf"^(?P<day>{'|'.join(_DAYS)})?(?:(?:^|t|,? +){_TIME})?$"
_SAMPLE_SIZE = 50
_PIVOT_YEAR = 69  # as in POSIX: 69 is 1969, and 68 is 2068
_MAX_SHORT_YEAR_SPAN = 60


class DateError(MinimaxError):
    """The text at `index` cannot be read as a date."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index, self.problem = index, problem


class TextLabel(str):
    """Text that is a category, even if it has the form of a date."""

    __slots__ = ()


def is_date(text: str) -> bool:
    """Whether `text` has the form of a date, of a time or of both."""
    return bool(text.strip()) and re.match(_DATE_TIME, text.strip().lower()) is not None


def has_dates(texts: Sequence[str]) -> bool:
    """Whether most of `texts` are dates or times. Seasons such as 2010-11 are not."""
    sample = texts[:: max(1, len(texts) // _SAMPLE_SIZE)]
    seasons = (re.fullmatch(r"\d\d(\d\d)-(\d\d)", text) for text in sample)
    if all(season and int(season[2]) == (int(season[1]) + 1) % 100 for season in seasons):
        return False
    return sum(map(is_date, sample)) * 2 > len(sample)


def parse_dates(texts: Sequence[str], order: str | None = None) -> tuple[Array, str | None]:
    """Return datetime64 values, or timedelta64 for times alone, and the order of their fields.

    `order` is "dmy", "mdy" or "ymd". It applies to dates of digits that do not start with a
    four-digit year. If it is None, those dates must be valid in one order only.
    """
    cells = pl.Series(texts, dtype=pl.String).str.strip_chars().str.to_lowercase()
    parts = cells.str.extract_groups(_DATE_TIME).struct.unnest()
    _reject_texts(
        parts["zone_name"].is_not_null(),
        "names a time zone, which may have several meanings. Write its offset, such as -05:00.",
    )
    times = _parse_times(parts)
    if not parts["day"].count() and parts["hour"].count() == len(cells):
        return times.to_numpy(), order
    _reject_texts(parts["day"].is_null(), "is not a date, unlike the others. Correct it.")
    _reject_texts(
        parts["day"].str.contains(f"^(?:{_NO_YEAR})$"),
        "may give a day or a year. Write dates as 2021-04-30, or months as 2021-04.",
    )
    fields = parts["day"].str.extract_all("[0-9]+|[a-z]+")
    first, second, third = (fields.list.get(i, null_on_oob=True) for i in range(3))
    frame = pl.DataFrame({"first": first, "second": second, "third": third})
    is_numeric = ~parts["day"].str.contains("[a-z]|^[0-9]{4}") & third.is_not_null()
    if order is None and is_numeric.any():
        order = _infer_order(frame, parts["day"], is_numeric)
    days = _build_days(frame, order)
    in_order = f" in the order {order}" if is_numeric.any() else ""
    _reject_texts(days.is_null(), f"is not a valid date{in_order}. Correct it.")
    years = days.dt.year().to_numpy()
    if not parts["day"].str.contains("[0-9]{4}").all() and np.ptp(years) > _MAX_SHORT_YEAR_SPAN:
        raise DateError(int(years.argmax()), "may be in either century. Write years in full.")
    return (days.cast(pl.Datetime("us")) + times).to_numpy(), order


def _reject_texts(mask: pl.Series, problem: str) -> None:
    if mask.any():
        raise DateError(mask.arg_true()[0], problem)


def _parse_times(parts: pl.DataFrame) -> pl.Series:
    """Return the time since midnight in UTC, which is 0 where there is none."""
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * (60 * zone_hour + zone_minute)
    microseconds = (1e6 * (60 * (60 * hour + minute - offset) + second)).round().cast(pl.Int64)
    return parts.select(microseconds.cast(pl.Duration("us"))).to_series()


def _infer_order(fields: pl.DataFrame, days: pl.Series, is_numeric: pl.Series) -> str:
    has_short_years = (is_numeric & (fields["third"].str.len_bytes() == 2)).any()
    orders = ["dmy", "mdy", *(["ymd"] if has_short_years else [])]
    readings = {order: _build_days(fields, order) for order in orders}
    fewest_nulls = min(reading.null_count() for reading in readings.values())
    best, *others = (order for order in orders if readings[order].null_count() == fewest_nulls)
    if best == "dmy" and days.filter(is_numeric).str.contains(".", literal=True).all():
        return best  # Points are not used with the month first.
    for other in others:
        _reject_texts(
            (readings[best] != readings[other]).fill_null(False),
            f"may be in the order {best} or {other}, and no other date shows which. Write dates "
            f"as 2021-04-30, or give the command --date-order {best} or --date-order {other}.",
        )
    return best


def _build_days(fields: pl.DataFrame, order: str | None) -> pl.Series:
    """Return each row's date, or null if it is not valid."""
    first, second, third = map(pl.col, ("first", "second", "third"))
    layouts = {
        "ymd": [first, second, third.fill_null("1")],
        "dmy": [third, second, first],
        "mdy": [third, first, second],
        "my": [second, first, pl.lit("1")],
    }
    year, month, day = (
        pl.when(first.str.contains("^[0-9]{4}"))
        .then(layouts["ymd"][i])
        .when(third.is_null())
        .then(layouts["my"][i])
        .when(first.is_in(list(_MONTHS)))
        .then(layouts["mdy"][i])
        .when(second.is_in(list(_MONTHS)))
        .then(layouts["dmy"][i])
        .otherwise(layouts[order or "dmy"][i])
        for i in range(3)
    )
    century = pl.when(year < str(_PIVOT_YEAR)).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    month = month.replace({name: str(number) for name, number in _MONTHS.items()})
    text = pl.when(year.str.len_bytes() == 4).then(pl.concat_str(year, month, day, separator="-"))
    return fields.select(text.str.to_date("%Y-%m-%d", strict=False)).to_series()
