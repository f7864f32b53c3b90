"""Invented files in the layouts of gauging stations, weather records and data loggers."""

import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest

from minimaxsym import MinimaxError
from minimaxsym.tabular import ReadOptions, parse_table, reader

COMMENTS = '# Invented series, "revised\n#\n' + "# line 7, of 12; and 3 more\n" * 300
RDB = (
    "agency_cd\tsite_no\tpeak_dt\tpeak_tm\tpeak_va\tpeak_cd\tgage_ht\n"
    "5s\t15s\t10d\t6s\t8s\t33s\t8s\n"
    "USGS\t01234500\t1889-06-00\t\t910\t7\t\n"
    "USGS\t01234500\t1931-04-04\t14:30\t387\t2,7\t7.5\n"
)
STATION = """Invented Hill (Airport)
Location 507000E 176000N, Lat 51.479 Lon -0.449, 25m amsl
Estimated data is marked with a * after the value.
Missing data (more than 2 days missing in month) is marked by  ---.
Sunshine from an automatic sensor is marked with a #, otherwise from a recorder.
   yyyy  mm   tmax    tmin      af    rain     sun
              degC    degC    days      mm   hours
   1948   1    8.9     3.3    ---     85.0    ---
   1948   2    7.9    -2.2       4    26.5*   51.0
   2024   1    8.4*    2.6       8    50.2    70.1#  Provisional
   2024   2   12.1     5.0       1     ---    60.5#  Provisional
Site Closed
"""
SECTIONS = (
    "[STATION NUMBER]\n99002\n[END]\n[AM Details]\nYear Type,Water Year,Oct\n[End]\n"
    "[AM Rejected]\n1990,1991\n[END]\n[AM Values]\n"
    "14 Jan 1987,   21.500,    1.110\n02 Dec 1987,  118.250,    2.070\n[END]\n"
)
METADATA = (
    "file,timestamp,2024-01-01T10:00:00\ndatabase,id,public\nstation,id,99002\n"
    "station,name,Invented at Mill\ndataType,id,gdf\ndataType,units,m3/s\n"
    "data,first,1983-01-01\ndata,last,1983-01-09\n"
)


def parse_text(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return parse_table(content, ReadOptions(**options))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        (
            COMMENTS + "# year  mean  unc\n  1959  315.98  0.12\n  1960  316.9  0.12\n",
            "mean",
            [315.98, 316.9],
        ),
        (
            COMMENTS + "#  decimal  monthly\n#  date  mean\n 1958 3 315.7\n 1958 4 317.4\n",
            "3",
            [315.7, 317.4],
        ),
        (COMMENTS + "year,mean\n1959,315.98\n1960,316.9\n", "mean", [315.98, 316.9]),
        ("#note\n#another note\nyear,mean\n1959,3.5\n1960,4.5\n", "mean", [3.5, 4.5]),
        ("# x y\n1.0e+00 2.5e+00\n2.0e+00 3.5e+00\n", "y", [2.5, 3.5]),
        ("# x,y\n1871,1120\n1872,1160\n", "y", [1120, 1160]),
        ("#x,y\n1.5,2.5\n2.5,3.5\n", "x", [1.5, 2.5]),
        ("# x y\n1.5,2.5\n2.5,3.5\n", "y", [2.5, 3.5]),
        ("# x\ty\n1.5\t2.5\n2.5\t3.5\n", "x", [1.5, 2.5]),
        ("# flow\n1.5\n2.5\n# end\n", "flow", [1.5, 2.5]),
        ("#,flow\n1,7.5\n2,8.5\n", "flow", [7.5, 8.5]),
        (
            "#YY  MM DD WSPD  WVHT\n"
            "#yr  mo dy m/s      m\n"
            "2020 01 01  5.5  1.25\n"
            "2020 01 02  6.5  1.75\n",
            "WVHT",
            [1.25, 1.75],
        ),
        ('x,y\n1,2.5\n# a gap, of 3, "days\n2,3.5\n', "y", [2.5, 3.5]),
        ("x\n2.5\n# a gap\n3.5\n", "x", [2.5, 3.5]),
        (COMMENTS + RDB, "peak_va", [910, 387]),
        (COMMENTS + RDB + "#\n# The next site\n" + RDB, "peak_va", [910, 387] * 2),
        (
            "#\n"
            "agency_cd\tdatetime\t68_00060\t68_00060_cd\n"
            "5s\t20d\t14n\t10s\n"
            "USGS\t2020-01-01\t12.5\tA\n"
            "USGS\t2020-01-02\t13\tA:e\n",
            "68_00060",
            [12.5, 13],
        ),
        (STATION, "rain", [85, 26.5, 50.2]),
        (STATION, "sun", [51, 70.1, 60.5]),
        (STATION, "tmax", [8.9, 7.9, 8.4, 12.1]),
        (STATION, "1", [1948, 1948, 2024, 2024]),
        (
            "year    jan    feb     ann\n"
            "2022  101.0   55.5   900.1\n"
            "2023   88.0          850.5\n"
            "2024  120.0\n",
            "ann",
            [900.1, 850.5],
        ),
        ("a b note\n1.5 2\n3.5 4 wet and cold\n5.5 6 dry\n", "b", [2, 4, 6]),
        ("1.5  2.5\n3.5  4.5  provisional\n5.5  6.5\n", "2", [2.5, 4.5, 6.5]),
        (
            "site         flow  level\n"
            "Upper Nile   12.5    3.1\n"
            "Gauge 12      7.5    2.2\n"
            "Aswan         9.5    1.0\n",
            "flow",
            [12.5, 7.5, 9.5],
        ),
        (
            "lot\t\tmass\tsize\nA1\t\t2.5\t101\nreworked3\t3.5\t104\nA4\t\t4.5\t102\n",
            "mass",
            [2.5, 3.5, 4.5],
        ),
        (
            "lot\t\tdry mass\tsize\nA 1\t\t2.5\t\t101\nreworked 3\t3.5\t\t104\n",
            "dry mass",
            [2.5, 3.5],
        ),
        ("lot\tmass\tsize\nA1\t2.5\t101\nB\t\t3.5\t104\n", "mass", [2.5, 3.5]),
        ("lot\t\tmass\tsize\nA1\t\t2.5\t101\tchipped\nreworked3\t3.5\t104\n", "mass", [2.5, 3.5]),
        ("15.26\t14.84\t1\n14.88\t\t14.57\t1\n14.29\t14.09\t\t2\n", "2", [14.84, 14.57, 14.09]),
        ("lot\tmass\tsize\nA1\t\t101\nB\t3.5\t104\nC\t4.5\n", "size", [101, 104]),
        ('18.0   8   307.0   1\t"car one"\n15.0   8   350.0   1\t"car 320"\n', "3", [307, 350]),
        ('span\tload\tlabel\n2.0   4.5\t"beam a"\n3.0   9.5\t"beam b"\n', "load", [4.5, 9.5]),
        ("site\tflow\nGauge 12\t4.5\nGauge 13\t9.5\n", "flow", [4.5, 9.5]),
        ('"time" "status"\n"1" 30.5 1\n"2" 45.5 0\n', "time", [30.5, 45.5]),
        ("year  flow\n----  ----\n2001  88.5\n2002  71.5\n", "flow", [88.5, 71.5]),
        (
            "Global means\nYear,Jan,D-N\n1880,-.18,***\n1881,-.19,-.10\n1882,***,-.09\n",
            "D-N",
            [-0.1, -0.09],
        ),
        (
            "# Title: Invented\n# Missing: -999\nYear,Anomaly\n1900,-999\n1901,0.5\n1902,0.25\n",
            "Anomaly",
            [0.5, 0.25],
        ),
        (
            '"TOA5","Mast","CR1000","77"\n'
            '"TIMESTAMP","RECORD","Batt","AirT"\n'
            '"TS","RN","Volts","Deg C"\n'
            '"","","Min","Avg"\n'
            '"2021-01-01 00:00:00",0,12.5,3.25\n'
            '"2021-01-01 01:00:00",1,12.4,2.75\n',
            "AirT",
            [3.25, 2.75],
        ),
        (METADATA + "1983-01-01,132.5\n1983-01-02,128.5,M\n" * 5, "2", [132.5, 128.5] * 5),
        ("Data:    y     x\n       0.5   0.25\n     338.5  337.5\n", "y", [0.5, 338.5]),
        ("Year  Raw  Fit\n--------------\n1880  1.5  2.5\n1881  3.5  4.5\n", "Raw", [1.5, 3.5]),
        ('8.0   8   ?   1\t"a"\n5.0   4   ?   1\t"b"\n2.0   6   7   1\t"c"\n', "2", [8, 4, 6]),
        ("time,pH\nUTC,su\n2020-01-01,7\n2020-01-02,8\n", "pH", [7, 8]),
        ("a b\n" + "1 ---\n" * 300 + "2 7.5 Provisional\n", "b", [7.5]),
        ("[Data]\nx,y\n1,2.5\n2,3.5\n", "y", [2.5, 3.5]),
        ("flow\n[m3/s]\n2.5\n3.5\n", "flow", [2.5, 3.5]),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_layouts_give_their_values(text, column, values, line_end):
    table = parse_text(text.replace("\n", line_end), column=column)
    assert table.parse_numbers().values.tolist() == values


@pytest.mark.parametrize("options", [{"header_row": 1}, {"delimiter": "tab"}, {"delimiter": " "}])
def test_options_do_not_mix_columns_that_runs_of_tabs_align(options):
    text = "lot\t\tmass\tsize\nA1\t\t2.5\t101\nreworked3\t3.5\t104\n"
    assert parse_text(text, **options).parse_numbers("mass").values.tolist() == [2.5, 3.5]


def test_header_row_may_be_a_comment():
    table = parse_text("# a, b\n# year  level\n# c d\n2001 1.5\n2002 2.5\n", header_row=2)
    assert table.parse_numbers("level").rows.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        ("year,x\n-,m3/s\n2001,88\n2002,104\n", [88, 104], "Row 2 is left out: it holds units"),
        ("well,x\n,(µg/L)\nA,<1\nB,4\n", [1, 4], "Row 2 is left out: it holds units"),
        ("s,x\na,1\nb,2\nTotal,3\n", [1, 2], "Row 4 is left out: 'Total'"),
        ("s,x\na,1\nb,3\n\nMean,2\nMax,3\nSD,1.4\n", [1, 3], "Row 7 is left out: 'SD'"),
        ("s,x\na,1\nSubtotal,1\nb,3\nSubtotal,3\nTotal,4\n", [1, 3], "Row 3 is left out, with 1"),
        ("x,y\n2001,1\n2002,3\nSource: invented,\n", [2001, 2002], "Row 4 is left out"),
        ("y,x\n1,1.5\ny,x\n2,2.5\n", [1.5, 2.5], "Row 3 is left out: it repeats the header"),
        ("y x\n1 1.5\n2 2.5 Provisional\n", [1.5, 2.5], "'Provisional'"),
        ("s,x\na,1.5 J\nb,E2.5\nc,3\n", [1.5, 2.5, 3], "read as exact: 2"),
        ("x,state\n5,F\n7,S\n", [5, 7], "state is not read as censoring"),
        ("s,x\na,-999\nb,2\n", [-999, 2], "--missing -999"),
    ],
)
def test_notes_say_what_is_left_out_or_assumed(text, values, note):
    table = parse_text(text, column="x")
    assert table.parse_sample()[0].values.tolist() == values
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1\n2\n3\n6\n", [1, 2, 3, 6]),
        ("year,x\n2001,61\n2002,44\n2003,52\n2004,157\n", [61, 44, 52, 157]),
        ("name,x\nAda,1\nBo,5\nMax,3\n", [1, 5, 3]),
        ("part,x\nTotal,9\nDissolved,5\nTotal,7\n", [9, 5, 7]),
        ("61 44 52 157", [61, 44, 52, 157]),
    ],
)
def test_rows_of_data_are_not_taken_for_totals(text, values):
    table = parse_text(text, column="x" if "x" in text else None)
    assert (table.parse_numbers().values.tolist(), table.notes) == (values, [])


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        (
            SECTIONS,
            r"\[AM Rejected\], \[AM Values\].*--section 'AM Values'",
            {"sheet": "AM Values", "column": "2"},
            [21.5, 118.25],
        ),
        ("x\n61\n44\n52\n157\n", "row 5.*--skip-row 5", {"skip_rows": [5]}, [61, 44, 52]),
        ("x\n61\n44\n52\n157\n", "--keep-row 5", {"keep_rows": [5]}, [61, 44, 52, 157]),
        ("s,x\na,0.1\nb,0.2\n,0.3\n", "row 4.*sum", {"skip_rows": [4]}, [0.1, 0.2]),
        ("s,x\na,61\nb,44\nc,52\nAll,157\n", "row 5.*sum", {"skip_rows": [5]}, [61, 44, 52]),
        (
            "s,x\na,1\nb,2\nTotal,3\na,4\nb,5\nTotal,9\n",
            "--skip-row 4,7",
            {"skip_rows": [4, 7]},
            [1, 2, 4, 5],
        ),
        ("s,x\na,61\nb,44\nc,52\n,52.3\n", "row 5.*mean", {"skip_rows": [5]}, [61, 44, 52]),
        ("x\n6\n7*\n9\n", r"write 7\+.*--ignore-mark '\*'", {"ignored_marks": "*"}, [6, 7, 9]),
        ("s,x\na,low\nb,high\nc,1\nd,2\ne,4\n", "--skip-row 2-3", {"skip_rows": [2, 3]}, [1, 2, 4]),
    ],
)
def test_the_suggested_option_gives_the_right_values(text, message, options, values):
    with pytest.raises(MinimaxError, match=message):
        parse_text(text).parse_numbers()
    assert parse_text(text, **options).parse_numbers().values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ND\n2\n3\n", "row 1.*no limit"),
        ("A,BDL\nB,2\nC,3\n", "row 1"),
        ("site x note\nA 1.5 ok\nGauge 12 5.5 ok\n", "row 3.*4 cells"),
        ("y x\n1 1.5\n2 2.5 censored\n3 4.5\n", "row 3.*3 cells"),
        ("Data: y x\n0.5 0.25\n8.5 7.5\n", "row 2.*2 cells"),
        ("# only a comment\n", "no rows of data"),
        (b"\x1f\x8b\x08broken", "as gzip"),
        (b"PAR1\x15\x00broken", "as Parquet"),
    ],
)
def test_ambiguous_and_broken_files_are_refused(text, message):
    with pytest.raises(MinimaxError, match=message):
        parse_text(text).parse_numbers()


def test_a_section_keeps_its_row_numbers_and_names_the_others():
    table = parse_text(SECTIONS, sheet="am values")
    assert table.rows.tolist() == [11, 12]
    assert "[AM Rejected]" in table.notes[0]


def test_gzip_is_expanded_up_to_a_limit(monkeypatch):
    content = gzip.compress(b"x;y\n1;2,5\n2;3,5\n")
    assert parse_text(content).parse_numbers("y").values.tolist() == [2.5, 3.5]
    monkeypatch.setattr(reader, "MAX_EXPANDED_BYTES", 10)
    with pytest.raises(MinimaxError, match="expands to over 10 bytes"):
        parse_text(content)


def test_parquet_keeps_types_and_digits():
    frame = pl.DataFrame(
        {
            "day": [datetime.date(2021, 3, day) for day in (1, 2, 3)],
            "x": [0.1, np.nan, 1 / 3],
            "n": [2**63 - 1, 5, None],
            "result": ["<0.5", "0.75", "2"],
            "failed": [True, False, True],
            "age": [datetime.timedelta(hours=hours) for hours in (12, 36, 6)],
            "tags": [["a"], [], ["b"]],
        }
    )
    frame.write_parquet(buffer := io.BytesIO())
    table = parse_text(buffer.getvalue())
    assert table.parse_numbers("x").values.tolist() == [0.1, 1 / 3]
    assert table.parse_lossless("n").values.tolist() == [2**63 - 1, 5]
    assert table.parse_lossless("x").values.tolist() == [0.1, 1 / 3]
    assert table.parse_sample("result")[1].keywords["left_censored"].tolist() == [1, 0, 0]
    assert table.parse_records(["day"]).columns["day"][0] == "2021-03-01"
    column, sample = parse_text(buffer.getvalue(), event="failed").parse_sample("age")
    assert column.values.tolist() == [0.5, 1.5, 0.25]
    assert sample.keywords["censored"].tolist() == [False, True, False]
