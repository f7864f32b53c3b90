"""Sites with no prediction, and intervals that a transform of the response makes one-sided."""

import json

import numpy as np
import pytest
from commands import run_command


def run_json(*arguments, stdin):
    result = run_command(*arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_a_site_with_no_failures_has_its_classical_bound():
    options = ["--by", "lot", "--mean", "--side", "lower"]
    result = run_json("predict", "exponential", *options, stdin="lot,x\nA,10+\nA,20+\nB,2\nB,3\n")
    bounds = {row["site"]: row["lower"] for row in result["bounds"]}
    assert bounds["A"] == pytest.approx(30 / -np.log(0.05))
    assert [row["site"] for row in result["sites"]] == ["B"]
    assert "type-ii" not in " ".join(result["notes"])


def test_an_interval_from_zero_is_left_censored_under_a_logarithm():
    arguments = ["regress", "log(low) ~ 1", "-", "--upper-column", "high"]
    rows = "2,4\n2,4\n4,7\n7,\n1,2\n"
    from_zero, unbounded = (run_json(*arguments, stdin=f"low,high\n{x},2\n{rows}") for x in (0, ""))
    assert from_zero["left_censored"] == 1
    assert from_zero["coefficients"] == unbounded["coefficients"]
