"""Spreadsheets."""

import datetime
import re
from zipfile import ZipFile

import openpyxl
import pytest

from minimaxsym import MinimaxError
from minimaxsym.tabular import ReadOptions, read_table


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "Data.XLSX")
        return tmp_path / "Data.XLSX"

    return write_workbook


def test_a_table_below_a_title_and_beside_a_margin(write_workbook):
    day = datetime.date(2020, 1, 5)
    path = write_workbook(
        Notes=[["Read me"]],
        Data=[
            [],
            [None, "Floods"],
            [None, "Site", "Date", "Flow ", "Failed"],
            [None, 12, day, 0.125, True],
            [],
            [None, "B", day, None, False],
            [None, "B", day, " 7 ", False],
            [None, "B", day, "#N/A", False],
        ],
    )
    table = read_table(path, ReadOptions(column="flow"))
    column = table.parse_numbers()
    assert table.names == ["Site", "Date", "Flow", "Failed"]
    assert (column.values.tolist(), column.rows.tolist(), column.missing_count) == (
        [0.125, 7],
        [4, 7],
        2,
    )
    assert table.parse_labels("site", column).tolist() == ["12", "B"]
    assert table.parse_flags("failed", column).tolist() == [True, False]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"thousands": "."}])
def test_marks_apply_to_typed_text_and_never_to_stored_numbers(write_workbook, options):
    path = write_workbook(Data=[["x"], [1.234], ["2,5"], [1e-7]])
    assert read_table(path, ReadOptions(**options)).parse_numbers().values.tolist() == [
        1.234,
        2.5,
        1e-7,
    ]


@pytest.mark.parametrize("cell", ["#DIV/0!", datetime.date(2020, 5, 1), True, "1,234"])
def test_cells_that_are_not_numbers_are_refused(write_workbook, cell):
    with pytest.raises(MinimaxError, match="row 3, column 'x'"):
        read_table(write_workbook(Data=[["x"], [1], [cell], [2]])).parse_numbers()


def test_several_sheets_need_a_choice(write_workbook):
    path = write_workbook(North=[["x"], [1]], South=[[2], [3]], Empty=[])
    with pytest.raises(MinimaxError, match="--sheet: North, South"):
        read_table(path)
    for sheet in ("south", "2"):
        assert read_table(path, ReadOptions(sheet=sheet)).parse_lossless().values.tolist() == [2, 3]
    with pytest.raises(MinimaxError, match="no rows of data"):
        read_table(path, ReadOptions(sheet="Empty"))
    with pytest.raises(MinimaxError, match="no sheet 'West'"):
        read_table(path, ReadOptions(sheet="West"))


def test_a_truncated_workbook_is_refused(write_workbook):
    path = write_workbook(Data=[[1]])
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(MinimaxError, match="as a workbook"):
        read_table(path)


def test_a_stray_far_cell_is_refused_before_the_sheet_is_expanded(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(MinimaxError, match="stray cell"):
        read_table(tmp_path / "far.xlsx")


def edit_xml(path, replacements):
    """Apply regular expressions to the first sheet, to imitate other programs' files."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    xml = parts["xl/worksheets/sheet1.xml"].decode()
    for pattern, replacement in replacements.items():
        xml, count = re.subn(pattern, replacement, xml)
        assert count, pattern
    with ZipFile(path, "w") as archive:
        for name, content in (parts | {"xl/worksheets/sheet1.xml": xml}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "replacements",
    [
        {},
        {"<v ?/>": ""},
        {"<v ?/>": "<v></v>"},
        {"<v ?/>": "<v>0</v>"},  # XlsxWriter's placeholder
        {"<f>.*?</f>": '<f t="shared" si="0"/>'},
        {r' r="[A-Z]\d"': ""},
        {"<(/?)": r"<\1x:", "xmlns=": "xmlns:x="},
        {"(</f>|<v ?/>)": r"\1\n  "},
    ],
)
def test_a_formula_with_no_saved_value_is_refused_where_it_is_used(write_workbook, replacements):
    path = write_workbook(Data=[["t", "x"], [1, 2], [2, "=A3*2"], [3, 5]])
    table = read_table(edit_xml(path, replacements))
    column = table.parse_numbers("t")
    assert column.values.tolist() == [1, 2, 3]
    for parse in (
        lambda: table.parse_numbers("x"),
        lambda: table.parse_labels("x", column),
        table.parse_records,
    ):
        with pytest.raises(MinimaxError, match=r"row 3, column 'x'.*no saved value"):
            parse()


def test_a_column_or_sheet_of_unsaved_formulas_is_not_passed_over(write_workbook):
    with pytest.raises(MinimaxError, match="--column: t, x"):
        read_table(write_workbook(Data=[["t", "x"], [1, "=A2"], [2, "=A3"]])).parse_numbers()
    with pytest.raises(MinimaxError, match="--sheet: A, B"):
        read_table(write_workbook(A=[["x"], [1]], B=[["x"], ["=A!A2"]]))
    for rows in ([["=1"], [2], [3]], [["x"], [2], ["=1"]]):
        with pytest.raises(MinimaxError, match="no saved value"):
            read_table(write_workbook(Data=rows)).parse_numbers()


def test_saved_values_of_formulas_are_read(write_workbook):
    path = write_workbook(Data=[["x"], ["=7"], ['=""'], ["=0"]])
    replacements = {r"<f>(\d)</f><v ?/>": r"<f>\1</f><v>\1</v>", '"A3"': '"A3" t="str"'}
    column = read_table(edit_xml(path, replacements)).parse_numbers()
    assert (column.values.tolist(), column.missing_count) == ([7, 0], 1)


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "[h]", "mm-dd-yy", "[$-409]YYYY-MM-DD;@"])
@pytest.mark.parametrize("days", [3e6, 999999999, 1e9, -999999999.5, 1e20, -1e300])
def test_a_huge_duration_or_date_is_text(tmp_path, number_format, days):
    workbook = openpyxl.Workbook()
    for row in [["x", "elapsed"], [1, days], [2, 0.5]]:
        workbook.active.append(row)
    for cell in ("B2", "B3"):
        workbook.active[cell].number_format = number_format
    workbook.save(tmp_path / "data.xlsx")
    table = read_table(tmp_path / "data.xlsx")
    assert table.parse_numbers().values.tolist() == [1, 2]
    with pytest.raises(MinimaxError, match=r"row 2.*not a number"):
        table.parse_numbers("elapsed")


@pytest.mark.parametrize("number_format", ["0.00E+00", '0 "days"', r"[Red]0\ \m", "[$USD] #,##0"])
def test_a_huge_number_with_another_format_stays_a_number(tmp_path, number_format):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = 1.7e9
    workbook.active["A1"].number_format = number_format
    workbook.save(tmp_path / "data.xlsx")
    assert read_table(tmp_path / "data.xlsx").parse_numbers().values.tolist() == [1.7e9]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("literal", ["1700000000.123456789", "9007199254740993", "1E-400", "1e400"])
def test_lossless_parsing_sees_every_stored_digit(write_workbook, literal, as_text):
    path = write_workbook(Data=[["Title"], [], ["x"], [0.5], [literal if as_text else 77]])
    table = read_table(edit_xml(path, {} if as_text else {"<v>77<": f"<v>{literal}<"}))
    with pytest.raises(MinimaxError, match=f"row 5.*'{literal}' (would be rounded|is too large)"):
        table.parse_lossless()


def test_lossless_parsing_keeps_long_integers_and_excels_17_digits(write_workbook):
    rows = [["n", "x", "time"], [77, 88, datetime.datetime(2020, 1, 5, 12, 20)], [], [1, 2, 3]]
    replacements = {"<v>77<": f"<v>{2**53 + 1}<", "<v>88<": "<v>0.10000000000000001<"}
    table = read_table(edit_xml(write_workbook(Data=rows), replacements))
    assert table.parse_lossless("n").values.tolist() == [2**53 + 1, 1]
    assert table.parse_lossless("x").values.tolist() == [0.1, 2]
    with pytest.raises(MinimaxError, match=r"2020-01-05.*not a number"):
        table.parse_lossless("time")
