"""Text files as people save them."""

import csv
import io
import random
import re

import numpy as np
import pytest

from minimaxsym import MinimaxError
from minimaxsym.tabular import ReadOptions, delimited, parse_table

FLOW = [1120.5, 963.0, -7.25]
CLEAN = "year,flow\n1871,1120.5\n1872,963\n1873,-7.25\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def parse_text(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return parse_table(content, ReadOptions(**options))


@pytest.mark.parametrize("column", ["flow", " FLOW", "2"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + ",\n  \n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("flow", "Flow "),
        CLEAN.replace("-", "−"),
        CLEAN.replace("1120.5", '"1,120.5"'),
        CLEAN.replace("1120.5", ' "1120.5"'),
        CLEAN.replace("1120.5", "1.1205E+03"),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
        GERMAN.replace("1120", "1.120"),
        GERMAN.replace("1120", "1\u00a0120"),
        GERMAN.replace(";", "\t"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", " ").replace("\n", " \r\n"),
        f"```csv\n{CLEAN}```\n",
        "sep=;\n" + GERMAN,
        "Nile\n" + CLEAN,
        "Nile,\n,\n" + CLEAN,
        "The Nile at Aswan, annual\n" + CLEAN,
        "# by the gauge, 12, 13\n" + CLEAN,
        '"A title\non two lines"\n' + CLEAN,
        "Station,1234\nSource,Ministry\n\n" + CLEAN,
        "Nile, Aswan\nYearly, raw\n" + GERMAN,
        'year,flow,note\n1871,1120.5,a 5" pipe\n1872,963\n1873,-7.25,a 6" pipe\n',
        'year,flow,note\n1871,1120.5,"a;b\nc"\n1872,963,x;1\n1873,-7.25,"say ""no"", twice"\n',
    ],
)
def test_saved_forms_give_the_clean_result(text, column):
    parsed = parse_text(text, column=column).parse_numbers()
    assert (parsed.values.tolist(), parsed.missing_count) == (FLOW, 0)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n2\n3", [1, 2, 3]),
        ("7", [7]),
        ("1 2 3\n", [1, 2, 3]),
        ("100 200 300", [100, 200, 300]),
        ("1,2,3", [1, 2, 3]),
        ("[1.5, 2, 3e2]\n", [1.5, 2, 300]),
        ("1.5,2", [1.5, 2]),
        ("1,5", [1.5]),
        ("1,234.5", [1234.5]),
        ("1,5 2,5", [1.5, 2.5]),
        ("1,5; 2,5", [1.5, 2.5]),
        ("1,5\n2,5\n3,5\n", [1.5, 2.5, 3.5]),
        ("1,5\n12,25\n3,75\n", [1.5, 12.25, 3.75]),
        ("1,125\n2\n3,5\n", [1.125, 2, 3.5]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("Peak flow\n1,5\n2,25\n", [1.5, 2.25]),
        ("Peak flow\n1.5\n2.25\n", [1.5, 2.25]),
        ("Flow, mm\n1.5\n2.25\n", [1.5, 2.25]),
        ('x\n"1,5"\n"2,25"\n', [1.5, 2.25]),
        ('"x"\n1,5\n2,25\n', [1.5, 2.25]),
        ("x\n0,125\n1,250\n", [0.125, 1.25]),
        ("x\n1,234.5\n2,345\n12\n", [1234.5, 2345, 12]),
        ("x\n1 234\n2 345,5\n", [1234, 2345.5]),
        ("x\n1.234\n2.345\n", [1.234, 2.345]),
        ("Annual flow at Aswan\nflow\n1\n2\n", [1, 2]),
        ("Nile\n\nflow\n1,5\n2,5\n", [1.5, 2.5]),
        ("x^2\n1\n4\n", [1, 4]),
        ("Na\n1\n4\n", [1, 4]),
        ("24h rain\n1\n4\n", [1, 4]),
        (",x\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        (",0\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        ('"","x"\n"1",1.5\n"2",2.5\n', [1.5, 2.5]),
        ("site,x\nStation 12 up,5\nStation 13 up,6\n", [5, 6]),
        ("date,x\n2020-01-01,5\n2020-01-02,6\n", [5, 6]),
        ("Station,12\n\nsite,x\na,5\nb,6\n", [5, 6]),
        ("A;1,5\nB;2,5\n", [1.5, 2.5]),
    ],
)
def test_the_only_column_of_numbers_needs_no_option(text, values):
    assert parse_text(text).parse_numbers().values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("x\n1,234\n987\n", r"row 2.*'1,234'.*--thousands ,", {"thousands": ","}, [1234, 987]),
        ("x\n1,234\n987\n", "--decimal ,", {"decimal": ","}, [1.234, 987]),
        ('x\n2.5\n"1,234"\n', "row 3.*'1,234'", {"thousands": ","}, [2.5, 1234]),
        ("1,234\n2,345\n", "row 1.*'1,234'", {"thousands": ","}, [1234, 2345]),
        ("s;x\na;1.234\nb;987\n", "row 2.*--thousands .", {"thousands": "."}, [1234, 987]),
        ("s;x\na;1.234\nb;9,5\n", "row 2.*'1.234'", {"decimal": ","}, [1234, 9.5]),
        ("1,12\n2,15\n3,11\n", "--delimiter", {"column": "2", "delimiter": ","}, [12, 15, 11]),
        ("Flow, mm\n1,5\n2,5\n", "--delimiter none", {"delimiter": "none"}, [1.5, 2.5]),
        ("1,5, 2,5", "--decimal", {"decimal": ","}, [1.5, 2.5]),
        ("x\n<0.5\n2\n3\n", "row 2.*'<0.5' is censored.*bias", {"missing": ("<0.5",)}, [2, 3]),
        ("x\n<0,5\n2,5\n3,5\n", "row 2.*'<0,5'", {"missing": ("<0,5",)}, [2.5, 3.5]),
        ("<0.5\n2\n3\n", "row 1.*'<0.5'", {"skip_rows": (1,)}, [2, 3]),
        ("ND\n2\n3\n", "row 1.*'ND'", {"missing": ("ND",)}, [2, 3]),
        ("x\nlost\n2\n3\n", "row 2.*'lost'", {"missing": ("lost",)}, [2, 3]),
        ("1\nlost\n2\n3\n", "row 2.*'lost'", {"skip_rows": (2,)}, [1, 2, 3]),
        ("s,x\na,lost\nb,2\nc,3\n", "row 2.*'lost'", {"missing": ("lost",)}, [2, 3]),
        ("s,x\nname,depth\nb,2\nc,3\n", "--skip-row 2", {"skip_rows": (2,)}, [2, 3]),
        ("Nile\nflow\n2\n3\n", "--header-row 2", {"header_row": 2}, [2, 3]),
        ("site,2019\na,2\nb,3\n", "--header-row 1", {"header_row": 1}, [2, 3]),
        ("s,x\na,1\nb,2\n,3\n", "'3' is the sum.*--skip-row 4", {"skip_rows": (4,)}, [1, 2]),
        ("s,x\na,1\nb,2,5\nc,3\n", "row 3.*3 cells", {"skip_rows": (3,)}, [1, 3]),
        ("x\n1\ninf\n", "row 3.*not finite", {"missing": ("inf",)}, [1]),
        ("x,x\n1.5,2\n", "x_1, x_2", {"column": "2"}, [2]),
        ("Köln\n1\n".encode("cp1252"), "row 1.*--encoding", {"encoding": "cp1252"}, [1]),
        ("x\n1\n".encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}, [1]),
        ("x\n1\n".encode("utf-16-le"), "utf-16-le", {"encoding": "utf-16-le"}, [1]),
    ],
)  # fmt: skip
def test_ambiguity_is_refused_and_an_option_resolves_it(text, message, options, values):
    with pytest.raises(MinimaxError, match=message):
        parse_text(text).parse_numbers()
    assert parse_text(text, **options).parse_numbers().values.tolist() == values


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows of data"),
        ("year,flow\n", {}, "no rows of data"),
        (CLEAN, {}, "--column: year, flow"),
        (CLEAN, {"column": "depth"}, "no column 'depth'.*year, flow"),
        (CLEAN, {"header_row": 9}, "row 9 is empty"),
        (CLEAN, {"sheet": "1"}, "not a workbook"),
        (CLEAN, {"encoding": "klingon"}, "--encoding klingon"),
        (CLEAN, {"delimiter": "ab"}, "one mark"),
        (CLEAN, {"column": "flow", "decimal": ",", "thousands": ","}, "different marks"),
        ("s;x\na;1,5\nb;2.5\nc;3,5\n", {}, "row 3.*'2.5'.*decimal mark"),
        ("s;x\na;1.5\n", {"decimal": ","}, "stated marks"),
        ("x\n1\n1e999\n", {}, "row 3.*too large"),
        ("x\n1\n10²\n", {}, "'10²' is not a number"),
        ("x\n1\n1_000\n", {}, "'1_000' is not a number"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", {"column": "b"}, "row 3.*2 cells"),
        ('x,note\n1,"open\n2,b\n3,c\n', {}, "row 2.*quotation mark"),
        ('note,x\na,1\n"open,2\nc,3\n', {}, "row 3.*quotation mark"),
        ("s,x,note\na,987,\nb,1,234,\n", {"column": "x"}, "row 3.*4 cells"),
        ("1,5\n<0,5\n3,5\n", {}, "row 2.*'<0,5'"),
        ("flow, mm\n1,5\n2,5\n", {"column": "flow"}, "one number or several"),
        ("Gauge 12,5\nGauge 13,6\n", {}, "commas or at spaces"),
        ("Title\n1871,1120\n1872,1160\n1873,963\n", {}, "one number or several"),
        ("site,1,2\na,5.5,6\nb,7.5,8\n", {"column": "2"}, "--header-row 1"),
        ("1,5\n2,5\n", {"column": "2"}, "no column '2'"),
    ],
)
def test_refusals_name_the_cause(text, options, message):
    with pytest.raises(MinimaxError, match=message):
        parse_text(text, **options).parse_numbers()


def test_missing_cells_are_counted_and_rows_keep_their_numbers():
    text = "Title\n\nsite,x\na,1\nb,\n\nc,NA\nd,-999.0\ne,5\n"
    column = parse_text(text, missing=("-999",)).parse_numbers()
    assert (column.values.tolist(), column.rows.tolist()) == ([1, 5], [4, 9])
    assert column.summary == "2 values of x (3 missing cells left out)"


def test_a_gap_in_a_single_column_is_a_missing_cell():
    column = parse_text('x\n\n1\n\n2\n""\n\n\n').parse_numbers()
    assert column.present.tolist() == [True, False, True, False]


def test_errors_far_below_the_first_rows_are_found():
    rows = "".join(f"s{i},{i}.5\n" for i in range(5000))
    for bad_row in ("s,oops", "s,1,5", 's,"1,234"'):
        with pytest.raises(MinimaxError, match="row 5002"):
            parse_text(f"site,x\n{rows}{bad_row}\n{rows}").parse_numbers()


@pytest.mark.parametrize("template", ["x\n{}", "s;x\na;{}", "x;s\n{};a", "s\tx\na\t{}"])
@pytest.mark.parametrize("mark", ".,")
def test_a_column_that_polars_parses_gives_the_same_results(template, mark, monkeypatch):
    def parse_column(text, method):
        try:
            column = getattr(parse_text(text, column="x"), method)()
        except MinimaxError as error:
            return str(error)
        return column.values.tolist(), column.rows.tolist(), column.missing_count

    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 4)
    header, row = template.split("\n")
    for cell in ["NA", "", "nan", "inf", "1e999", "<1", "1.5", "1,5", " 7 ", "9007199254740993"]:
        cells = [f"1{mark}25", "-3", f"4{mark}5", cell, "8"]
        text = "\n".join([header, *map(row.format, cells)])
        for method in ("parse_numbers", "parse_lossless"):
            results = []
            for threshold in (0, 2**20):
                monkeypatch.setattr(delimited, "MIN_TYPED_BYTES", threshold)
                results.append(parse_column(text, method))
            assert results[0] == results[1]


def test_floats_are_correctly_rounded(monkeypatch):
    rng = random.Random(1)
    cells = [
        f"{rng.getrandbits(90)}.{rng.getrandbits(30)}e{rng.randint(-340, 270)}" for _ in range(3000)
    ]
    cells += ["9007199254740993.0000000001", "2.4703282292062328e-324"]
    for mark, threshold in [(".", 0), (".", 2**20), (",", 0), (",", 2**20)]:
        monkeypatch.setattr(delimited, "MIN_TYPED_BYTES", threshold)
        column = parse_text("\n".join(["x", *cells]).replace(".", mark)).parse_numbers()
        assert column.values.tolist() == [float(cell) for cell in cells]


def test_lossless_parsing_keeps_integers_and_signed_zeros():
    integers = parse_text(f"x\n{2**63 - 1}\nNA\n{-(2**63)}\n").parse_lossless()
    assert integers.values.tolist() == [2**63 - 1, -(2**63)]
    assert integers.present.tolist() == [True, False, True]
    assert parse_text("x\n1.0\n2\n").parse_lossless().values.dtype == np.float64
    assert np.signbit(parse_text("x\n-0\n0\n").parse_lossless().values).tolist() == [True, False]
    assert parse_text("x\n-inf\n1\n").parse_lossless().values.tolist() == [-np.inf, 1]
    with pytest.raises(MinimaxError, match=r"row 3.*rounded"):
        parse_text(f"x\n0.5\n{2**53 + 1}\n").parse_lossless()


def test_flags_and_labels_align_with_the_values():
    table = parse_text("site,x,alive\nKöln,1,Yes\n,,\nBonn,,\n Ko\u0308ln ,3,0\n007,4,TRUE\n")
    column = table.parse_numbers("x")
    assert table.parse_flags("alive", column).tolist() == [True, False, True]
    assert table.parse_labels("Site", column).tolist() == ["Köln", "Köln", "007"]
    with pytest.raises(MinimaxError, match=r"row 2.*neither yes nor no"):
        table.parse_flags("site", column)


@pytest.mark.parametrize(
    ("label", "message"),
    [("NA", "label")]
    + [(label, "nearly 'Aswan'") for label in ("aswan", "Aswan\0", "As\u200bwan", "\x1b[1mAswan")],
)
def test_ambiguous_labels_need_the_text_option(label, message):
    text = f"site,x\nAswan,1\n{label},2\n"
    with pytest.raises(MinimaxError, match=f"row 3.*{message}.*--text"):
        parse_text(text).parse_labels("site", parse_text(text).parse_numbers())
    table = parse_text(text, text=("site",))
    assert table.parse_labels("site", table.parse_numbers()).tolist() == ["Aswan", label]


def test_records_type_each_column_and_count_incomplete_rows():
    records = parse_text(
        "y;kind;dose\n1,5;a;1\n2;;2\n3;b;3\n4;a;NA\n", text=("dose",)
    ).parse_records()
    assert {name: column.tolist() for name, column in records.columns.items()} == {
        "y": [1.5, 3, 4],
        "kind": ["a", "b", "a"],
        "dose": ["1", "3", "NA"],
    }
    assert (records.rows.tolist(), records.dropped_count) == ([2, 4, 5], 1)


@pytest.mark.parametrize("cells", [("1", "2", "3O"), ("a", "b", "3"), ("5%", "6%", "7%")])
def test_numbers_never_silently_become_categories(cells):
    with pytest.raises(MinimaxError, match="--text 'x'"):
        parse_text("y,x\n" + "".join(f"1.5,{cell}\n" for cell in cells)).parse_records()


def test_a_table_of_text_alone():
    assert parse_text("soil,crop\nclay,rye\n").parse_records().columns["crop"].tolist() == ["rye"]
    assert parse_text("soil\nheavy clay\nsand\n").parse_records().columns["soil"][0] == "heavy clay"


def generate_file(rng):
    """Return a table in a random dialect, and the values of its column `value`."""
    delimiter = rng.choice(",;\t")
    decimal = rng.choice(".,")
    names = [*rng.sample(["site", "year", "note", "depth"], rng.randint(0, 4)), "value"]
    rng.shuffle(names)
    values = [
        round(rng.gauss(0, 10 ** rng.randint(0, 4)), rng.choice([0, 1, 2, 4]))
        for _ in range(rng.randint(1, 9))
    ]
    generators = {
        "site": lambda _: rng.choice(["Aswan", "Upper Nile", "Gauge 12", "Köln, Rhein"]),
        "year": lambda _: rng.randint(1900, 2020),
        "note": lambda _: rng.choice(["", "", "a;b", 'a 5" pipe', "two\nlines", "1, 2"]),
        "depth": lambda _: f"{rng.random():.2f}".replace(".", decimal),
        "value": lambda value: repr(value).removesuffix(".0").replace(".", decimal),
    }
    text = io.StringIO()
    text.write(rng.choice(["", "", "Flows of the Nile\n", "Report, 2020\n\n", "# raw\n"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerows([names, *([generators[name](value) for name in names] for value in values)])
    return text.getvalue(), values


def generate_aligned_file(rng):
    """Return columns padded by spaces or tabs, and the values of the column `value`."""
    names = ["value", *rng.sample(["site", "year", "depth"], rng.randint(1, 3))]
    rng.shuffle(names)
    generators = {
        "site": lambda: rng.choice(["A1", "reworked3", "Aswan", "Upper Nile", "Gauge 12"]),
        "year": lambda: str(rng.randint(1900, 2020)),
        "depth": lambda: f"{rng.uniform(0, 900):.1f}",
        "value": lambda: rng.choice(["---", *[f"{rng.gauss(0, 50):.2f}"] * 9]),
    }
    rows = [[generators[name]() for name in names] for _ in range(rng.randint(3, 9))]
    pad_cell = rng.choice(
        [
            lambda cell: cell.ljust(13),
            lambda cell: cell.rjust(13),
            lambda cell: cell + "\t" * (2 - len(cell) // 8),
        ]
    )
    lines = ["".join(map(pad_cell, row)).rstrip() for row in [names, *rows]]
    if rng.random() < 0.3:
        lines[-1] += "\tprovisional" if "\t" in lines[0] else "  provisional"
    cells = [row[names.index("value")] for row in rows]
    return "\n".join(lines), [float(cell) for cell in cells if re.search(r"\d", cell)]


@pytest.mark.parametrize(
    ("generate_case", "case_count", "max_refused"),
    [(generate_file, 250, 9), (generate_aligned_file, 100, 2)],
)
def test_random_dialects_are_read_correctly_or_refused(generate_case, case_count, max_refused):
    rng = random.Random(2)
    refused_count = 0
    for _ in range(case_count):
        text, values = generate_case(rng)
        try:
            assert parse_text(text, column="value").parse_numbers().values.tolist() == values, text
        except MinimaxError:
            refused_count += 1
    assert refused_count <= max_refused


def test_options_are_validated_without_a_file():
    assert ReadOptions(missing="NA", delimiter="Tab") == ReadOptions(
        missing=("NA",), delimiter="\t"
    )
    for options in ({"header_row": -1}, {"decimal": ";"}, {"thousands": "x"}, {"delimiter": '"'}):
        with pytest.raises(MinimaxError, match=f"--{next(iter(options))[:6]}"):
            ReadOptions(**options)
