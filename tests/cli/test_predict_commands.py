"""predict, score and export, run as users run them."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import run_command
from published import ARSENIC

import minimaxsym as mm

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_json(*arguments, stdin=None):
    return json.loads(run_command(*arguments, "--json", stdin=stdin).stdout)


def join_lines(values):
    return "\n".join(map(str, values))


def test_published_limits():
    result = run_json("predict", "normal", "--level", 0.975, stdin=join_lines(ARSENIC))
    assert result["interval"][1] == pytest.approx(73.67237, abs=5e-6)
    assert result["name"].startswith("Student-t with 11 degrees")
    result = run_json(
        "predict", "normal", "--future", 4, "--side", "upper", stdin=join_lines(ARSENIC)
    )
    assert result["upper"] == pytest.approx(72.903751, abs=1e-6)
    assert result["plug_in"]["upper"] < result["upper"]
    result = run_json("predict", "normal", "--future", 2, "--at-least", 1, stdin="1\n2\n3\n4\n5")
    assert result["interval"] == pytest.approx([0.030253, 5.969747], abs=1e-6)


def test_censoring_says_whether_coverage_is_exact():
    text = join_lines(["hours,running", "3,no", "7,no", "9,no", *["10,yes"] * 200])
    options = ("predict", "weibull", "-c", "hours", "--censored", "running", "--side", "lower")
    result = run_json(*options, "--level", 0.99, stdin=text)
    assert (result["lower"], result["exact_coverage"]) == (pytest.approx(7.010190, abs=1e-6), False)
    assert "Coverage is not exact" in run_command(*options, stdin=text).stdout


def test_coverage_is_exact_only_under_a_declared_and_consistent_type_ii_design():
    text = "hours,running\n3,0\n7,0\n10,0\n10,1\n10,1\n"
    options = ("predict", "exponential", "-c", "hours", "--censored", "running")
    declared = (*options, "--censoring", "type-ii")
    assert run_json(*options, stdin=text)["exact_coverage"] is False
    assert "Coverage is not exact" in run_command(*options, stdin=text).stdout
    result = run_json(*declared, stdin=text)
    assert result["exact_coverage"] is True
    assert result["median"] == pytest.approx(40 * (2 ** (1 / 3) - 1))
    assert "Coverage is exact" in run_command(*declared, stdin=text).stdout
    refusal = run_command(*declared, stdin=text + "11,1\n")
    assert refusal.exit_code == 2 and "type-ii" in refusal.stderr
    assert "Coverage" not in run_command(*options, stdin=text.replace(",1", ",0")).stdout


def test_each_site_has_its_own_coverage():
    text = "site,x,c\na,1,0\na,3,0\na,3,1\nb,1,0\nb,2,0\nb,4,0\nc,1,0\nc,2,0\nc,4,1\n"
    options = ("predict", "exponential", "-c", "x", "--censored", "c", "--by", "site")
    for extra, expected in [
        ((), {"a": False, "b": True, "c": False}),
        (("--censoring", "type-ii"), {"a": True, "b": True}),
    ]:
        rows = run_json(*options, *extra, stdin=text)["sites"]
        assert {row["site"]: row["exact coverage"] for row in rows} == expected


def test_each_site_has_its_own_fit_and_a_bad_one_is_named():
    sites = {"b": [3, 5, 9], "a": [10, 12, 19], "tied": [4, 4, 4], "=c": [1, 2, 3, 8], "one": [2]}
    text = join_lines(["site,peak", *(f"{s},{v}" for s in sites for v in sites[s]), "a,"])
    options = ("predict", "gumbel", "-c", "peak", "--by", "site", "--return-period", 100)
    result = run_json(*options, stdin=text)
    assert (sorted(result["skipped"]), result["missing"]) == (["one", "tied"], 1)
    assert [row["site"] for row in result["sites"]] == ["b", "a", "=c"]
    for row in result["sites"]:
        expected = mm.derive("gumbel").fit(sites[row["site"]]).isf(0.01)
        assert row["T=100"] == pytest.approx(expected, rel=1e-9)
    table = run_command(*options, "--csv", stdin=text)
    assert "\n'=c," in table.stdout and "tied" in table.stderr


def test_a_stated_family_with_a_constant():
    family = ("--density", "z^(k-1)*exp(-z)", "--support", "z>0", "--group", "scale")
    result = run_json("predict", *family, "--set", "k=1", "-", stdin="1\n2\n4")
    assert result["median"] == pytest.approx(7 * (2 ** (1 / 3) - 1))


def test_scores_sum_to_the_block_and_ties_are_explained():
    result = run_json("score", "normal", stdin="1\n1\n1\n2\n4\n3")
    block = mm.derive("normal").fit([1, 1, 1, 2]).code_length([4, 3])
    assert (result["conditioned_on"], result["code_length"]) == (4, pytest.approx(block))
    assert [row["bits"] for row in result["scores"][:2]] == [None, None]
    assert "tied" in run_command("score", "normal", stdin="1\n1\n1\n2\n4\n3").stdout


def test_a_long_series_shows_its_costliest_values():
    values = np.random.default_rng(0).normal(size=1000).round(3)
    values[700] = 55.5
    text = run_command("score", "normal", stdin=join_lines(values)).stdout
    assert "55.5" in text and len(text.splitlines()) < 30


def test_export_overwrites_only_with_force(tmp_path):
    target = tmp_path / "q.c"
    assert run_command("export", "gamma", "--set", "k=2", "-o", target).exit_code == 0
    assert target.read_text() == mm.derive("gamma").export("c", k=2)
    assert run_command("export", "normal", "-o", target).exit_code == 2
    assert "k = 2" in target.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "predict normal nile.csv -c flow",
        "predict gumbel peaks.csv -c peak --by site --return-period 100",
        "score normal nile.csv -c flow",
        "compare normal gumbel nile.csv -c flow",
        "compare normal gumbel peaks.csv -c peak --by site",
        "select loss stackloss.csv",
    ],
)
def test_plots_are_drawn(command, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    assert run_command(*command.split(), "--plot", tmp_path / "p.png").exit_code == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict normal --return-period 10 --future 3", "without"),
        ("predict normal --future 2 --at-least 3", "impossible"),
        ("predict normal --future 0", "whole number"),
        ("predict normal --censoring type-ii", "needs --censored"),
        ("predict von-mises", "--set kappa="),
        ("predict parallelogram", "columns"),
        ("export normal", "--language"),
    ],
)
def test_refusals(command, cause):
    result = run_command(*command.split(), stdin="1\n2\n4")
    assert result.exit_code == 2 and cause in " ".join(result.stderr.split())
