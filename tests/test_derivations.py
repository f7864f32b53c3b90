"""A false statement about the paper would fail. `make verify` runs the true ones."""

import shutil
from pathlib import Path

import pytest
import sympy as sp

import minimaxsym as mm
from derivations import SCRIPTS, figure_1, regression_unknown_scale
from derivations.statements import evaluate_branch, get_symbols, prove_identity
from derivations.typesetting import typeset_results
from minimaxsym import m, y
from minimaxsym.checker.report import FAILED


def test_every_script_is_run():
    files = {path.stem for path in (Path(__file__).parents[1] / "derivations").glob("[a-z]*.py")}
    assert files - {"statements", "typesetting"} == set(SCRIPTS)


def test_a_wrong_printed_form_fails():
    q = mm.derive("exponential")
    (total,), point = get_symbols(q.density, "T"), sp.Symbol("t", positive=True)
    derived, expected = evaluate_branch(q.density, point), m * total**m / (total + point) ** (m + 1)
    assert prove_identity("", derived, expected).status != FAILED
    for wrong in (2 * expected, expected / (total + point), expected.subs(m, m + 1)):
        assert prove_identity("", derived, wrong).status == FAILED
    assert evaluate_branch(q.density, y) is sp.nan


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_results_compile_to_a_pdf():
    results = {s: list(s.generate_statements()) for s in (figure_1, regression_unknown_scale)}
    assert typeset_results(results).startswith(b"%PDF")
