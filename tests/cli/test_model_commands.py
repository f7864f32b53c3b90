"""regress, select and compare give what the functions give."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from commands import run_command

import minimaxsym as mm

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_stack_loss_gives_the_published_interval():
    new = "air,temp,acid\n72,20,85\n"
    table = run_command(
        "regress", "loss", EXAMPLES / "stackloss.csv", "--predict", "-", "--csv", stdin=new
    )
    row = dict(zip(*(line.split(",") for line in table.stdout.split()), strict=True))
    assert (float(row["lower"]), float(row["upper"])) == pytest.approx((16.466, 32.697), abs=5e-4)


def test_select_takes_text_columns_as_categories():
    result = json.loads(run_command("select", "cost", EXAMPLES / "trips.csv", "--json").stdout)
    frame = pd.read_csv(EXAMPLES / "trips.csv")
    selection = mm.select(frame.drop(columns="cost"), frame["cost"])
    assert (result["best"], result["code_length"]) == (
        selection.best,
        pytest.approx(selection.code_length),
    )
    assert "mode" in selection.best
    assert result["inclusion_error"] == 0


def test_compare_ranks_at_several_sites():
    options = ("-c", "peak", "--by", "site", "--json")
    result = json.loads(
        run_command("compare", "normal", "gumbel", EXAMPLES / "peaks.csv", *options).stdout
    )
    frame = pd.read_csv(EXAMPLES / "peaks.csv")
    ranking = mm.compare(frame["peak"], ["normal", "gumbel"], by=frame["site"])
    assert {row["family"]: row["bits"] for row in result["families"]} == pytest.approx(
        ranking.code_lengths
    )


def test_normal_regression_does_not_load_the_symbolic_engine():
    script = (
        "import sys; from minimaxsym.cli.main import main; main(standalone_mode=False);"
        "sys.exit('minimaxsym.api' in sys.modules)"
    )
    arguments = ["regress", "loss", EXAMPLES / "stackloss.csv"]
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 0


def test_an_empty_column_is_named():
    result = run_command("regress", "y", "-", stdin="y,x,spare\n1,2,\n2,5,\n4,6,\n3,3,\n")
    assert result.exit_code == 2 and "'spare' is empty" in result.stderr


def test_a_formula_runs_no_code(tmp_path):
    marker = tmp_path / "mark"
    result = run_command("regress", f"loss ~ open('{marker}', 'w')", EXAMPLES / "stackloss.csv")
    assert result.exit_code == 2 and not marker.exists()
