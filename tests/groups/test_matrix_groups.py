"""Any density under a matrix group, and expectations of vectors."""

import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm
from tests.commands import run_command

ROWS = np.array([[1.0, 2], [3, 1], [4, 6], [0, -1], [2, 4], [5, 3]])
NEARLY_NORMAL = "exp(-z**2/2)*cosh(z/10**9)"  # for which no rule gives a closed form


@pytest.mark.parametrize(("group", "dim"), [("linear", 2), ("affine", 2), ("triangular", 3)])
def test_error_bounds_the_difference_from_the_closed_form(group, dim):
    rows = stats.norm.rvs(size=(12, dim), random_state=0)
    fit, closed = (mm.derive(f, group, dim=dim).fit(rows[2:]) for f in (NEARLY_NORMAL, "normal"))
    assert fit.pdf(rows[:2]) == pytest.approx(closed.pdf(rows[:2]), rel=fit.error)
    assert fit.error < 1e-3


def test_logistic_moves_with_an_affine_map():
    q, matrix = mm.derive("logistic", "affine", dim=2), np.array([[2, 1], [-1, 3]])
    rows = stats.logistic.rvs(size=(13, 2), random_state=1)
    fit, moved = q.fit(rows[1:]), q.fit(rows[1:] @ matrix + 5)
    expected = fit.pdf(rows[0]) / 7
    assert moved.pdf(rows[0] @ matrix + 5) == pytest.approx(expected, rel=fit.error + moved.error)


def test_expectation_of_a_vector():
    fit = mm.derive("normal", "location", dim=2).fit(ROWS)
    assert fit.expect(lambda y: y[0] * y[1]) == pytest.approx(ROWS.mean(0).prod(), rel=1e-4)
    assert fit.expect(lambda y: 1, lb=ROWS.mean(0)) == pytest.approx(0.25, abs=2e-3)


def test_density_command(tmp_path):
    path = tmp_path / "rows.csv"
    np.savetxt(path, ROWS, delimiter=",", header="a,b", comments="")
    arguments = "density", "normal", path, "--columns", "a,b", "--group", "affine", "--at"
    expected = mm.derive("normal", "affine", dim=2).fit(ROWS).pdf([3, 2])
    assert f"{expected:.6g}" in run_command(*arguments, "3,2").output
    assert run_command(*arguments, "3").exit_code
