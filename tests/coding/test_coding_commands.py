"""The commands restore a column's values, and overwrite a file only with --force."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import run_command

import minimaxsym as mm


@pytest.fixture(autouse=True)
def enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_line(line, stdin=None):
    return run_command(*line.split(), stdin=stdin)


def write_cells(cells):
    Path("in.csv").write_text("t,x\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-9223372036854775808", "9223372036854775807"], None),
        (["0.1", "-0.0", "inf", "-inf", "5e-324", "0.30000000000000004"], None),
        (["", "3", "NA", "4.50", ""], ["NaN", "3.0", "NaN", "4.5", "NaN"]),
    ],
)
def test_a_column_round_trips(cells, expected):
    write_cells(cells)
    assert run_line("compress in.csv --column x").exit_code == 0
    assert run_line("decompress in.csv.mxs -o out.csv").exit_code == 0
    assert Path("out.csv").read_text().split() == ["x", *(expected or cells)]
    assert run_line("compress out.csv").exit_code == 0
    assert Path("out.csv.mxs").read_bytes() == Path("in.csv.mxs").read_bytes()


@pytest.mark.parametrize(
    ("cells", "rounded"),
    [
        (["1700000000.123456789", "1"], ["1700000000.1234567", "1.0"]),
        (["1e-400", "1"], ["0.0", "1.0"]),
        (["9007199254740993", "NA"], ["9007199254740992.0", "NaN"]),
    ],
)
def test_digits_are_rounded_only_when_asked(cells, rounded):
    write_cells(cells)
    result = run_line("compress in.csv -c x -o x.mxs")
    assert result.exit_code == 2 and "--round" in result.stderr and not Path("x.mxs").exists()
    assert run_line("compress in.csv -c x -o x.mxs --round").exit_code == 0
    assert run_line("decompress x.mxs").stdout.split() == ["x", *rounded]


def test_the_output_of_savetxt_round_trips():
    values = np.random.default_rng(0).normal(size=200)
    np.savetxt("in.txt", values)
    assert run_line("compress in.txt").exit_code == 0
    assert mm.decompress(Path("in.txt.mxs").read_bytes()).tobytes() == values.tobytes()


def test_the_report_as_json():
    write_cells([i * i % 97 / 10 for i in range(60)] + [""])
    report = json.loads(
        run_line("compress in.csv -c x -o x.mxs --model plain --order 1 --json").stdout
    )
    assert report["bytes"] == Path("x.mxs").stat().st_size <= report["ideal_bits"] / 8 + 24
    fields = [report[key] for key in ("count", "missing", "model", "order", "resolution")]
    assert fields == [61, 1, "plain", 1, 0.1]


def test_pipes():
    blob = run_line("compress - -o -", "x\n1\n2\n4\n").stdout_bytes
    assert run_line("decompress -", blob).stdout == "x\n1\n2\n4\n"


def test_a_name_stays_text():
    assert run_line("decompress -", mm.compress([True], name="=a,b")).stdout == '"\'=a,b"\n1\n'


@pytest.mark.parametrize("line", ["compress in.csv -c x -o kept", "decompress x.mxs -o kept"])
def test_a_file_is_replaced_only_when_asked(line):
    write_cells([1, 2, 4])
    Path("x.mxs").write_bytes(mm.compress([1, 2, 4]))
    Path("kept").write_bytes(b"precious")
    assert (run_line(line).exit_code, Path("kept").read_bytes()) == (2, b"precious")
    assert run_line(f"{line} --force").exit_code == 0
    assert Path("kept").read_bytes() != b"precious"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decompress cut.mxs -o out", "cut short or altered"),
        ("decompress in.csv -o out", "magic number"),
        ("decompress absent -o out", "Cannot read"),
        ("compress in.csv -c x -o out", "Row 2: 9007199254740993 would be rounded"),
        ("compress in.csv -c t -o out --order 40", "order must"),
        ("compress in.csv -c t -o - --json", "cannot share"),
        ("compress -", "--output"),
    ],
)
def test_a_refusal_writes_nothing(line, message):
    write_cells([2**53 + 1, "", 1])
    Path("cut.mxs").write_bytes(mm.compress([1, 2, 4])[:-1])
    result = run_line(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["cut.mxs", "in.csv"]
