"""The program, its shared options, and what it prints and writes."""

import csv
import io
import itertools
import json
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner
from commands import run_command
from matplotlib.figure import Figure

import minimaxsym
from minimaxsym import MinimaxError
from minimaxsym.cli import files, output
from minimaxsym.cli.family import parse_constants
from minimaxsym.cli.main import CommandGroup, main
from minimaxsym.cli.options import add_sample_options
from minimaxsym.formatting import format_table
from minimaxsym.tabular import read_table
from minimaxsym.terminal import report_progress

ROOT = Path(__file__).parents[2]


def run_function(command, *arguments, **options):
    """Run a function as a command of the program."""

    group = CommandGroup(commands={"try": click.command()(command)})
    return CliRunner().invoke(group, ["try", *map(str, arguments)], **options)


def build_command():
    @add_sample_options
    def command(family, path, read_options):
        label = family.label
        values = files.read_input_table(path, read_options).parse_numbers().values
        output.print_json([label, family.constants, values])

    return command


def test_version():
    assert minimaxsym.__version__ in CliRunner().invoke(main, ["--version"]).output


@pytest.mark.parametrize("name", [None, *main.list_commands(None)])
def test_every_help_has_an_example(name):
    text = CliRunner().invoke(main, [name, "--help"] if name else ["--help"]).output
    assert f"minimaxsym {name or ''}" in text.partition("Example")[2]
    assert all((ROOT / path).exists() for path in re.findall(r"examples/\S+", text))


def test_a_misspelt_command_gets_a_suggestion():
    result = run_command("predct")
    assert result.exit_code == 2 and "Did you mean 'predict'?" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("predict normal", "counts"),
        ("predict normal", "censoring"),
        ("score normal", "self"),
        ("verify normal", "claim"),
        ("compare normal", "by"),
        ("regress y -", "sigma"),
    ],
)
def test_a_constant_cannot_set_a_keyword_argument(arguments, name):
    result = run_command(*arguments.split(), "--set", f"{name}=2", stdin="y\n1\n2\n4\n")
    assert result.exit_code == 2 and f"--set cannot give {name}" in result.stderr


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from minimaxsym.cli.main import main; main(['--help'], standalone_mode=False);"
        "libraries = {'numpy', 'sympy', 'polars', 'scipy', 'matplotlib'};"
        "sys.exit(', '.join(libraries & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_family_by_name_or_by_density_and_a_file_or_standard_input(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("1 2")
    for arguments, label in [
        (["gamma", path], "gamma"),
        (["gamma", "-"], "gamma"),
        (["gamma"], "gamma"),
        (["--density", "exp(-z)", path], "exp(-z)"),
        (["--density", "exp(-z)"], "exp(-z)"),
    ]:
        result = run_function(build_command(), *arguments, "--set", "k=1/2", input="1\n2\n")
        assert json.loads(result.stdout) == [label, {"k": 0.5}, [1, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a family"),
        (["normal", "x.csv", "--density", "z"], "either"),
        (["normal", "absent.csv"], "Cannot read absent.csv"),
        (["normal", "."], "Cannot read ."),
        (["normal", "\x1b[2J"], r"Cannot read \x1b[2J"),
        (["normal", "--set", "k"], "k=2"),
    ],
)
def test_users_errors_exit_2_with_a_message(arguments, message):
    result = run_function(build_command(), *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("error", "code"), [(KeyboardInterrupt, 130), (BrokenPipeError(32, ""), 1)]
)
def test_interruptions_are_quiet(error, code):
    def command():
        raise error

    result = run_function(command)
    assert (result.exit_code, result.output) == (code, "")


def test_constants_are_exact():
    parsed = parse_constants(["k=2", "a = 0.1", "nu=1/3", "c=-1E3"])
    assert parsed == {"k": 2, "a": Fraction(1, 10), "nu": Fraction(1, 3), "c": -1000}


@pytest.mark.parametrize("settings", [["k=1/0"], ["k=1e99999999"], ["k=nan"], ["k=1", "k=2"]])
def test_bad_constants_are_refused(settings):
    with pytest.raises(MinimaxError, match="--set"):
        parse_constants(settings)


def test_json_is_strict(capsys):
    output.print_json({"a": np.array([np.inf, -np.inf, np.nan]), 1: (np.int64(2), np.True_)})
    parsed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert parsed == {"a": ["inf", "-inf", None], "1": [2, True]}


def test_tables_align_and_fit():
    text = format_table(["site", "limit"], [["東京", 1234567.8], ["a\x1bb", -0.5], ["c", None]])
    assert text.split("\n") == ["site      limit", "東京    1234568", r"a\x1bb     -0.5", "c"]
    wide_text = format_table(["model", "bits"], [[" + ".join(["term"] * 40), 1.25]])
    assert max(map(len, wide_text.split("\n"))) <= 80
    assert wide_text.count("term") == 40


def test_csv_cannot_start_a_formula():
    labels = ["=1+1", " @x", "-2+3", "\t=1", "-2.5", "a,\nb"]
    text = output.format_csv({"+name": labels, "x": np.array([-1.5, np.nan, 0.1, 1, 2, 3])})
    rows = list(csv.reader(io.StringIO(text)))
    assert [row[0] for row in rows] == ["'+name", "'=1+1", "' @x", "'-2+3", r"'\t=1", *labels[4:]]
    assert [row[1] for row in rows[1:4]] == ["-1.5", "", "0.1"]


def test_csv_is_read_back_bit_for_bit(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**63, 2000).view(float)
    values = np.concatenate([[np.nan, -0.0, -np.inf], values[np.isfinite(values)], [np.nan]])
    files.write_file(tmp_path / "x.csv", output.format_csv({"x": values}))
    column = read_table(tmp_path / "x.csv").parse_lossless()
    assert column.present.tolist() == (~np.isnan(values)).tolist()
    assert column.values.tobytes() == values[1:-1].tobytes()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("time.monotonic", itertools.count().__next__)
    with report_progress() as show:
        show("1 of 2")
    assert capsys.readouterr().err == ("\r1 of 2\r      \r" if is_terminal else "")


def test_files_are_replaced_only_when_asked(tmp_path):
    path = tmp_path / "out"
    files.write_file(path, "first")
    path.chmod(0o600)
    with pytest.raises(MinimaxError, match="--force"):
        files.write_file(path, "second")
    assert path.read_text() == "first"
    files.write_file(path, b"third", force=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("third", 0o600)
    with pytest.raises(MinimaxError, match="no directory"):
        files.write_file(tmp_path / "absent" / "out", "")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", fail_fsync)
    with pytest.raises(MinimaxError, match="No space"):
        files.write_file(path, "new", force=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_figures_take_their_format_from_the_name(tmp_path):
    files.save_figure(Figure(figsize=(1, 1)), tmp_path / "a.PNG")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(MinimaxError, match=r"\.png"):
        files.check_figure_path(tmp_path / "data.csv", force=True)
