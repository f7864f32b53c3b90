"""Invented values, in the layouts that R, public agencies and laboratories write."""

import pytest

from minimaxsym import MinimaxError
from minimaxsym.data.dates import DateError, has_dates, parse_dates
from minimaxsym.tabular import ReadOptions, parse_table

FOOTER = "\nDivide by 100 to get degrees.\nExample :    40\n"


def parse_column(text, /, **options):
    """Return the values of the column x as text, such as "<1 2 3+", and the table's notes."""
    table = parse_table(text.encode(), ReadOptions(**{"column": "x"} | options))
    column, sample = table.parse_sample()
    left, right = (
        sample.keywords.get(name, [False] * len(column.values))
        for name in ("left_censored", "censored")
    )
    cells = zip(left, column.values, right, strict=True)
    values = " ".join(f"{'<' * int(low)}{value:g}{'+' * int(high)}" for low, value, high in cells)
    return values, " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Row names. With a space after it, 1 could be the thousands of 365.
        ('"x"\n"1" 365\n"2" 420\n', "365 420"),
        ('"w" "x"\n"1" 365 148\n"2" 420 152\n', "148 152"),
        ('"x" "w"\n"car a" 21 6\n"car b" 22.5 4\n', "21 22.5"),
        ('"w","x"\n"5",1,2.5\n"7",2,3.5\n', "2.5 3.5"),
        ('"x"\t"w"\n"5"\t1\t"a"\n"7"\t2\t"b"\n', "1 2"),
        ("    w   x\n1   7 2.5\n2   8 3.5\n3   9 4.5\n", "2.5 3.5 4.5"),
        ("x\tw\nash\t21\t6\nelm\t22\t4\n", "21 22"),
        ("w x\n1 2.5 ok\n2 3.5 ok\n3 4.5 ok\n", "2.5 3.5 4.5"),
        # Comments and declared codes
        ("# (-99.99 missing data)\n# w x\n1 -99.99\n2 3.5\n", "3.5"),
        ("# ppm (-999.99 = no data)\n# w x\n1 -999.99\n2 3.5\n", "3.5"),
        ("% Mean: 8.6 +/- 0.1\n%\n% Year, x, Unc.\n \n1850 -0.5 0.1\n1851 1.5 0.2\n", "-0.5 1.5"),
        ("% cover,x\n10,2.5\n20,3.5\n", "2.5 3.5"),
        ("w,x\n1,2.5\n#2,9.5\n3,3.5\n4,1\n", "2.5 3.5 1"),
        ("w,x\n#1,2.5\n#2,9.5\n#3,3.5\n", "2.5 9.5 3.5"),
        ("w,x\n1,2.5\n#N/A,9.5\n3,3.5\n4,1\n", "2.5 9.5 3.5 1"),
        # Headers and units
        ("year,inf,x\n1948,8.1,3.5\n1949,-1.2,5.5\n", "3.5 5.5"),
        ("site,x\n,mmHg\na,1.5\nb,2.5\n", "1.5 2.5"),
        ('t,n,x\n"TS","RN",""\n"","","Avg"\n"2021-01-01",0,1.5\n"2021-01-02",1,2.5\n', "1.5 2.5"),
        # Footers
        (f"Year  Jan     x\n1880  -19   -18\n1881  -20    -9\n{FOOTER}", "-18 -9"),
        ("w,x\na,1.5\nb,2.5\nTotal,4\nSource: invented\n", "1.5 2.5"),
        ("w,x\n2001,1.5\n2002,2.5\nMin,1.5\nMax,2.5\n", "1.5 2.5"),
        ("w,x\n2001,1.5\n2002,2.5\nAverage 1991-2020,2.9\n", "1.5 2.5"),
        ("lot,x\nA,501\n,499\nB,502\n,498\n,500\n", "501 499 502 498 500"),
        ("w,x\nPoor,1\nFair,2\nAverage,7\nGood,9\n", "1 2 7 9"),
        ("w   af      x   sun\n1  ---   85.0   1.5\n2     0  14.0\n3  ---   12.0   2.5\n",
         "85 14 12"),
        # Remarks
        ("x,x_cd\n9,A\n1,A:<\n7,A:e\n", "9 <1 7"),
        ("x,Qualifier\n1,U\n2,B\n1,U*\n3,S\n4,C\n1,UJ\n", "<1 2 <1 3 4 <1"),
        ("remark,x\n>,NA\n,2\nE,3\n", "2 3"),
        ("x,Q\n1,U\n2,\n3,B\n", "<1 2 3"),
        ("sign,x\nLT,1\n,2\nGT,9\n", "<1 2 9+"),
        ("state_code,x\nND,1\nSD,3\n", "1 3"),
        ("group,x\n<median,1\n>median,3\n", "1 3"),
        ("x\n<LOD (0.5)\n2.5\n", "<0.5 2.5"),
    ],
    ids=lambda value: repr(value)[:30],
)  # fmt: skip
def test_exports_give_their_values(text, expected):
    assert parse_column(text)[0] == expected


def test_usgs_remarks_apply_to_their_own_column():
    peaks = "peak_va\tpeak_cd\tgage_ht\n900\t7\t3.5\n20\t4,6\t1.5\n800\t8\t2.5\n70\t\t2\n"
    values, notes = parse_column(peaks, column="peak_va")
    assert values == "900 <20 800+ 70"
    assert "read as exact: '7'" in notes
    assert parse_column(peaks, column="gage_ht")[0] == "3.5 1.5 2.5 2"
    samples = "remark_cd\tresult_va\trpt_lev_va\n<\t0.5\t0.5\nV\t0.75\t0.5\n"
    assert parse_column(samples, column="result_va")[0] == "<0.5 0.75"


@pytest.mark.parametrize(
    ("text", "given", "message", "suggested", "expected"),
    [
        *(
            (f"x,{name}\n1,0\n3,1\n", {option: name}, f"give --left-censored {name}=0",
             {"left_censored": f"{name}=0"}, "<1 3")
            for name in ("detected", "D_Arsenic")
            for option in ("censored", "event", "left_censored")
        ),
        ("w,x\nTotal,7\na,1\nb,2\nc,4\n", {}, "below.*-row 2\\.", {"skip_rows": [2]}, "1 2 4"),
        ("w,x\na,1\nb,3\nTotal,4\nc,9\n", {}, "--skip-row 4\\.", {"skip_rows": [4]}, "1 3 9"),
        ("w,x\na,1\nb,3\n,4\n,2\n", {}, "--skip-row 4,5", {"skip_rows": [4, 5]}, "1 3"),
        ("x,quality\n1,G\n3,U\n", {}, "only --text quality", {"text": "quality"}, "1 3"),
        ("x,w\n1,a\n3,b\n2,Mean\n", {}, "mean.*--keep-row 4", {"keep_rows": [4]}, "1 3 2"),
    ],
)  # fmt: skip
def test_a_refusal_suggests_the_right_option(text, given, message, suggested, expected):
    with pytest.raises(MinimaxError, match=message):
        parse_column(text, **given)
    assert parse_column(text, **suggested)[0] == expected


@pytest.mark.parametrize("cell", ["<0.5 mg/L", "<0.5*", "LT 0.5", "5U"])
def test_a_malformed_bound_is_never_to_be_dropped(cell):
    with pytest.raises(MinimaxError, match=r"row 2.*looks censored") as refusal:
        parse_column(f"w,x\nA,{cell}\nB,2\nC,4\n")
    assert "--" not in str(refusal.value)


def test_a_non_detect_with_no_value_is_refused_beside_estimates():
    with pytest.raises(MinimaxError, match=r"row 2.*no limit"):
        parse_column("remark,x\n<,\n,2\nE,3\n")


def test_a_measurement_with_its_unit_is_not_a_row_of_units():
    with pytest.raises(MinimaxError, match=r"row 2.*not a number"):
        parse_column("w,x\nA,2.5 mg/L\nB,2\nC,4\n")


def test_a_flag_column_with_missing_cells_is_noted():
    assert "xCen is not read as censoring" in parse_column("x,xCen\n1,TRUE\nNA,NA\n3,FALSE\n")[1]


def test_spaces_inside_dates_are_not_delimiters():
    assert parse_table(b"well,date\nA,1 Feb 2022\n").names == ["well", "date"]


def test_a_month_may_precede_its_year():
    dates, order = parse_dates(["01/2020", "11/2021"])
    assert (dates.astype("M8[D]").astype(str).tolist(), order) == (
        ["2020-01-01", "2021-11-01"],
        None,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Jan-20", "a day or a year"),
        ("20-Jan", "a day or a year"),
        ("2020-01-01 10:00 EST", "zone"),
    ],
)
def test_ambiguous_dates_are_refused_and_not_categories(text, message):
    assert has_dates([text])
    with pytest.raises(DateError, match=message):
        parse_dates([text])
