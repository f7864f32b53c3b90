"""Censoring that cells, remarks, flags and columns of bounds state."""

import numpy as np
import pytest

from minimaxsym import MinimaxError
from minimaxsym.tabular import ReadOptions, parse_table


def parse_sample(text, /, **options):
    """Return each value as text: "<1", "1", "1+" or "1..2"."""
    options = ReadOptions(**{"column": "x"} | options)
    column, sample = parse_table(text.encode(), options).parse_sample()
    values, keywords = column.values, sample.keywords
    no_flags = np.zeros(len(values), bool)
    upper = keywords.get(
        "upper_bounds", np.where(keywords.get("censored", no_flags), np.inf, values)
    )
    return " ".join(
        f"{'<' * int(left)}{value:g}{'+' if end == np.inf else f'..{end:g}' * int(end > value)}"
        for value, end, left in zip(
            values, upper, keywords.get("left_censored", no_flags), strict=True
        )
    )


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, "<0.5") for cell in ["<0.5", "< 0.5", "<.5", "≤0.5", "<=0.5", "<5e-1", "0.5 U"]),
        *((cell, "<0.5") for cell in ["ND<0.5", "ND (0.5)", "nd(<0.5)", "<0.5 U", "0.5U"]),
        *((cell, "410+") for cell in [">410", "> 410", "≥410", "410+", "410 +"]),
        *((cell, "0.5") for cell in ["0.5 J", "E0.5", "+0.5"]),
    ],
)
@pytest.mark.parametrize("template", ["x\n{}\n2.5\n3\n", "{}\n2.5\n3\n", "w;x\nA;{}\nB;2.5\nC;3\n"])
def test_marks_in_cells(template, cell, expected):
    column = "x" if "x" in template else None
    assert parse_sample(template.format(cell), column=column) == f"{expected} 2.5 3"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("w;x\nA;<0,5\nB;1,5\nC;>1.200,5\n", {}, "<0.5 1.5 1200.5+"),
        ("w x\nA <0.5\nB 1.5\nC 7+\n", {}, "<0.5 1.5 7+"),
        ("well   x\nA      < 0.5\nB      1.5\n", {}, "<0.5 1.5"),
        ("3 7+ <1 9", {"column": None}, "3 7+ <1 9"),
        ("x\n<1\n<2\n", {"column": None}, "<1 <2"),
        ("remark,x\n,3\n<,1\nE,2\n>,9\n", {}, "3 <1 2 9+"),
        ("x,qualifier,date\n3,,2020-01-01\n1,U,2020-01-02\n2,J,2020-01-03\n", {}, "3 <1 2"),
        ("x,x_flag,y,y_flag\n1,<,5,\n2,,6,<\n", {}, "<1 2"),
        ("x,x_flag,y,y_flag\n1,<,5,\n2,,6,<\n", {"column": "y"}, "5 <6"),
        ("x,y,y_flag\n1,5,\n2,6,<\n", {}, "1 2"),
        ("r00610,p00610,r00620,p00620\n<,1,,5\n,2,<,6\n", {"column": "p00620"}, "5 <6"),
        ("y,r,x\n7,<,1\n8,,3\n", {"left_censored": "r"}, "<1 3"),
        ("y,r,x\n7,<,1\n8,>,3\n", {"left_censored": "r=<"}, "<1 3+"),
        ("y,r,x\n7,<,1\n8,,3\n", {"text": "r"}, "1 3"),
        ("parm_cd,remark_cd,x\n618,<,1\n618,,3\n", {}, "<1 3"),
        ("x,units,qualifier,RL\n1,mg/L,U,1\n3,mg/L,,1\n", {}, "<1 3"),
        ("x,mark\n1,\n3,+\n", {}, "1 3+"),
        ("x,peak_cd\n1,\"2,4\"\n3,2\n", {"left_censored": "peak_cd=4"}, "<1 3"),
        ("state,x\nND,1\nSD,3\n", {}, "1 3"),
        ("reach,x\nU,1\nD,3\n", {}, "1 3"),
        ("x,state\n1,F\n3,S\n", {"censored": "state"}, "1 3+"),
        ("x,state\n1,F\n3,S\n", {"event": "state"}, "1 3+"),
        ("x,status\n1,Failed\n3,Censored\n", {"censored": "status"}, "1 3+"),
        ("x,status\n1,Detected\n3,Non-detect\n", {"left_censored": "status"}, "1 <3"),
        ("x,c\n1,F\n3,T\n", {"censored": "c"}, "1 3+"),
        ("x,c\n1,F\n3,T\n", {"event": "c"}, "1+ 3"),
        ("x,Censored\n1,TRUE\n3,FALSE\n", {"left_censored": "censored"}, "<1 3"),
        ("x,event\n1,1\n3,0\n", {"event": "event", "column": None}, "1 3+"),
        ("x,event\n1,1\n3,0\n", {"censored": "event=0"}, "1 3+"),
        ("x,status\n1,2.0\n3,1.0\n", {"event": "status=2"}, "1 3+"),
        ("x,mode\n1,wear\n3,Crack\n4,removed\n", {"event": "mode=wear,crack"}, "1 3 4+"),
        ("x,cd\n1,4\n3,\n9,8\n", {"left_censored": "cd=4", "censored": "cd=8"}, "<1 3 9+"),
        ("x,a=b\n1,0\n3,1\n", {"censored": "a=b"}, "1 3+"),
        ("x,to\n,2\n2,5\n6,6\n7,\n8,inf\n,\n", {"upper_column": "to"}, "<2 2..5 6 7+ 8+"),
        ("x,to\n<1,\n2,5\n7+,\n", {"upper_column": "to"}, "<1 2..5 7+"),
        ("x,to\n-inf,2\n2,2\n", {"upper_column": "to"}, "<2 2"),
        ("x,to,c\n1,,0\n2,5,0\n7,,1\n", {"upper_column": "to", "censored": "c"}, "1 2..5 7+"),
    ],
)  # fmt: skip
def test_columns_that_state_censoring(text, options, expected):
    assert parse_sample(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        *(
            (f"x,{name}\n1,1\n3,0\n", {"censored": name}, f"--event {name}.*COLUMN=LABEL")
            for name in ["event", "Failed", "status", "observed", "is_dead", "E", "uncensored"]
        ),
        ("x,censored\n1,1\n3,0\n", {"event": "censored"}, "give --censored censored"),
        ("x,nondetect\n1,1\n3,0\n", {"censored": "nondetect"}, "--left-censored nondetect"),
        ("x,detected\n1,Y\n3,N\n", {"left_censored": "detected"}, "--left-censored detected=n"),
        ("x,r\n1,<\n3,\n", {"censored": "r"}, "--left-censored r"),
        ("x,s\n1,F\n3,S\n", {"left_censored": "s"}, "--censored s"),
        ("x,status\n1,2\n3,1\n", {"event": "status"}, "row 2.*status=LABEL.*2, 1"),
        ("x,s\n1,F\n3,S\n", {"censored": "s=Z"}, "no row has the label 'Z'"),
        ("x,s\n1,F\n2,\n3,S\n", {"censored": "s"}, "row 3.*must say"),
        ("x,s\n1,F\n2,\n3,S\n", {"event": "s=F"}, "row 3.*must say"),
        ("y,r,x\n7,<,1\n8,,3\n", {}, "'r' holds '<'.*--left-censored r.*--text r"),
        ("x,depth,flag\n1,1,<\n3,1,\n", {}, "'flag' holds '<'"),
        ("x,condition\n,Not Detected\n3,\n", {}, "row 2.*no limit"),
        ("x,c\n<1,1\n3,0\n", {"censored": "c"}, "both left- and right-censored"),
        ("x,c\n<1,0\n3,1\n", {"left_censored": "c"}, "row 2.*says otherwise"),
        ("x,to\n5,2\n", {"upper_column": "to"}, "row 2.*below the lower bound"),
        ("x,n\n5,1.5\n6,1\n", {"counts": "n"}, "row 2.*not a count"),
        ("x,n\n5,1\n6,\n", {"counts": "n"}, "row 3.*not a count"),
        ("x,n\n5,1\n6,1\n", {"counts": "x"}, "cannot hold both"),
        ("x,c\n5,1\n", {"censored": "c", "event": "c"}, "not both"),
    ],
)
def test_contradictions_and_ambiguities_are_refused(text, options, message):
    with pytest.raises(MinimaxError, match=message):
        parse_sample(text, **options)


@pytest.mark.parametrize("cell", ["ND", "n.d.", "BDL", "<LOD", "Not detected", "<", "U"])
def test_a_non_detect_without_a_limit_is_never_to_be_dropped(cell):
    with pytest.raises(MinimaxError, match=r"row 3.*no limit") as refusal:
        parse_sample(f"w,x\nA,1.5\nB,{cell}\nC,2.5\n")
    assert "--" not in str(refusal.value)


def test_a_remark_far_below_the_first_rows_is_found():
    text = "remark,x\n" + ",2.5\n" * 500 + "<,1\n"
    assert parse_sample(text).endswith("2.5 <1")
    with pytest.raises(MinimaxError, match=r"row 502.*censored, as the column 'remark'"):
        parse_table(text.encode()).parse_numbers()
