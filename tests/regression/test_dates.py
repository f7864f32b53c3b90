"""Dates and times as predictors, and columns that repeat the intercept."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import minimaxsym as mm
from minimaxsym.data.dates import parse_dates
from minimaxsym.tabular import ReadOptions, parse_table

DATES = [datetime.date(2021, *day) for day in [(1, 10), (1, 10), (4, 3), (7, 25), (7, 25), (12, 1)]]
DAYS = [(date - datetime.date(1970, 1, 1)).days for date in DATES]
LEVELS = [4.1, 4.6, 4.4, 5.3, 5.5, 6.2]
SLOPE, INTERCEPT = np.polyfit(DAYS, LEVELS, 1)
NEW_DATE = datetime.date(2022, 3, 4)
NEW_LEVEL = INTERCEPT + SLOPE * (NEW_DATE - datetime.date(1970, 1, 1)).days
FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]


def fit_dates(dates, formula="level ~ date"):
    return mm.regress(formula, {"level": LEVELS, "date": dates})


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        np.array(DATES, "datetime64[D]"),
        pd.Series(pd.to_datetime(DATES)).astype("datetime64[ns]"),
        pd.Series(pd.to_datetime(DATES)).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series(pd.to_datetime(DATES)).dt.to_period("D"),
        pd.Series(list(map(str, DATES))),
        pl.Series(DATES),
        pl.Series(DATES).cast(pl.Datetime).dt.replace_time_zone("UTC").dt.convert_time_zone("EST"),
    ],
)
def test_dates_are_one_term_in_days(dates):
    fit = fit_dates(dates)
    assert fit.coefficients == pytest.approx([INTERCEPT, SLOPE])
    assert fit.design.notes == ["date is in days since 1970-01-01."]


@pytest.mark.parametrize("date_format", FORMATS)
def test_new_rows_follow_the_order_of_the_fitted_text(date_format):
    fit = fit_dates([date.strftime(date_format) for date in DATES])
    assert fit.predict({"date": NEW_DATE.strftime(date_format)}).median() == pytest.approx(
        NEW_LEVEL
    )


@pytest.mark.parametrize(
    "new",
    [
        NEW_DATE,
        "2022-03-04",
        [pd.Timestamp(NEW_DATE)],
        np.array([NEW_DATE], "datetime64[ns]"),
        np.datetime64("2022-03-04T00:00", "ns"),
        pd.Series(pd.to_datetime([NEW_DATE])),
        pd.DataFrame({"date": pd.to_datetime([NEW_DATE])}),
        pl.DataFrame({"date": [NEW_DATE]}),
        {
            "date": datetime.datetime(
                2022, 3, 4, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=1))
            )
        },
    ],
)
def test_new_rows_are_dates(new):
    assert fit_dates(DATES).predict(new).median() == pytest.approx(NEW_LEVEL)


def test_times_and_durations_are_fractions_of_a_day():
    hours = [1, 3, 6, 12, 13, 20]
    expected = np.polyfit(np.array(hours) / 24, LEVELS, 1)[::-1]
    for column in (
        [datetime.timedelta(hours=hour) for hour in hours],
        pd.Series(pd.to_timedelta(hours, "h")),
        pl.Series([datetime.time(hour) for hour in hours]),
        [f"{hour}:00" for hour in hours],
    ):
        assert fit_dates(column).coefficients == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2021-03-04T05:06:07.25Z", "2021-03-04T05:06:07.25"),
        ("2021/3/4 5:06+01:30", "2021-03-04T03:36"),
        ("3/14/2021 12:15 AM", "2021-03-14T00:15"),
        ("3/14/2021 1:15 pm", "2021-03-14T13:15"),
        ("04MAR2021", "2021-03-04"),
        ("March 2021", "2021-03-01"),
        ("2021-03", "2021-03-01"),
        ("14/03/99", "1999-03-14"),
    ],
)
def test_spellings_of_dates(text, expected):
    assert parse_dates([text])[0][0] == np.datetime64(expected)


def test_categories_stay_available():
    texts = list(map(str, DATES))
    content = "\n".join(["level,date", *map("{},{}".format, LEVELS, texts, strict=True)]).encode()
    columns = parse_table(content, ReadOptions(text="date")).parse_records().columns
    for fit in (
        fit_dates(DATES, "level ~ C(date)"),
        fit_dates(texts, "level ~ C(date)"),
        fit_dates(pd.Series(texts, dtype="category")),
        mm.regress("level ~ date", columns),
    ):
        assert fit.predict({"date": "2021-07-25"}).median() == pytest.approx(5.4)
        assert fit.predict({"date": DATES[0]}).median() == pytest.approx(4.35)
    assert len(fit_dates(["2009-10", "2010-11", "2011-12"] * 2).names) == 3


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["03/04/2021", "05/04/2021", "01/01/2021"] * 2, "'03/04/2021' in row 0.*dmy or mdy"),
        (["13/04/2021", "04/13/2021", "14/04/2021"] * 2, "row 1.*not a valid date"),
        (["1889-06-00", "1931-04-04", "1932-05-01"] * 2, "row 0.*not a valid date"),
        (["2021-01-01", "2021-02-01", "soon"] * 2, "row 2.*not a date"),
        (["04-Feb-55", "04-Feb-75", "04-Feb-95"] * 2, "either century"),
        (pd.Series(pd.to_datetime([*DATES[:5], None])), "missing in row 5"),
        (pl.Series([*DATES[:5], None]), "missing in row 5"),
        ([*DATES[:5], None], "row 5"),
    ],
)
def test_ambiguous_and_invalid_dates_are_refused(dates, message):
    with pytest.raises(mm.MinimaxError, match=message):
        fit_dates(dates)


def test_dates_and_numbers_do_not_mix():
    with pytest.raises(mm.MinimaxError, match="must hold dates"):
        fit_dates(DATES).predict({"date": 2022})
    with pytest.raises(mm.MinimaxError, match="must be numbers"):
        fit_dates(DAYS).predict({"date": NEW_DATE})
    with pytest.raises(mm.MinimaxError, match="must be numbers"):
        fit_dates(DATES, "date ~ level")


def test_columns_that_repeat_the_intercept_are_left_out():
    data = {"y": LEVELS, "const": [1.0] * 6, "dry mass": DAYS, "remarks": ["ok"] * 6}
    for fit in (mm.regress("y ~ .", data), mm.regress(data, "y")):
        assert fit.coefficients == pytest.approx([INTERCEPT, SLOPE])
        assert [note.split()[0] for note in fit.design.notes] == ["const", "remarks"]
    for formula in ('y ~ Q("dry mass")', "y ~ 0 + const + I(Q('dry mass'))"):
        assert mm.regress(formula, data).coefficients == pytest.approx([INTERCEPT, SLOPE])
    with pytest.raises(mm.MinimaxError, match="remarks is 'ok' in every row"):
        mm.regress("y ~ `dry mass` + remarks", data)
