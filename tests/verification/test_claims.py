"""A claim is ok only if it is proved; a false one is refuted by arguments that show it."""

import json

import mpmath
import numpy as np
import pytest
import sympy as sp
from claim_cases import FALSE_CLAIMS, TRUE_CLAIMS, derive_family
from commands import run_command
from scipy import stats

import minimaxsym as mm
from minimaxsym import m, y
from minimaxsym.reporting.text import to_text
from minimaxsym.symbolic.notation import OrderStatistic, Y
from minimaxsym.verification.checks import Verifier
from minimaxsym.verification.counterexamples.search import CounterexampleSearch

LOMAX = "m*T^m/(T + y)^(m + 1)"


def check_claim(q, claim):
    """The claim's check alone, without the slower checks of its properties."""
    return Verifier.from_claim(q.marginal_likelihood, claim, {}).check_claim()


@pytest.mark.parametrize(("family", "claim"), TRUE_CLAIMS)
def test_a_true_claim_is_proved(family, claim):
    assert check_claim(derive_family(family), claim).status == "proved"


@pytest.mark.parametrize(("family", "claim"), FALSE_CLAIMS)
def test_a_false_claim_is_refuted(family, claim):
    check = check_claim(derive_family(family), claim)
    assert check.status == "failed" and not check.ok
    assert check.counterexample["claim"] != check.counterexample["q*"]


def test_cancellation_does_not_refute_a_true_claim():
    """Far from the data, 1 + erf(...) loses all its digits at any fixed precision."""
    (claim,) = (text for name, text in TRUE_CLAIMS if name == "half-normal location")
    verifier = Verifier.from_claim(
        derive_family("half-normal location").marginal_likelihood, claim, {}
    )
    search = CounterexampleSearch(verifier.marginal, verifier.density, [])
    assert search._test_sample(search._choose_default()) is None


@pytest.mark.parametrize("limit", [7, 1000])
def test_a_counterexample_holds_the_true_values(limit):
    report = derive_family("exponential").verify(LOMAX.replace("m", f"min(m, {limit})"))
    point = report["claim"].counterexample
    counts = point.get("counts", [1] * len(point["data"]))
    size, total = sum(counts), np.dot(counts, point["data"])
    assert not report.ok and size == limit + 1
    assert point["q*"] == pytest.approx(stats.lomax(size, scale=total).pdf(point["y"]), rel=1e-9)
    assert point["claim"] == pytest.approx(
        stats.lomax(limit, scale=total).pdf(point["y"]), rel=1e-9
    )


@pytest.mark.parametrize("family", ["affine", "signed exponential", "coordinates", "von Mises"])
def test_sympy_claims(family):
    q = derive_family(family)
    assert check_claim(q, q.density).status == "proved"
    assert check_claim(q, q.density * (m**2 + 2 * m + 1) / (m + 1) ** 2).status == "proved"
    assert check_claim(q, q.density * sp.Float("1.0000000000000000000001", 30)).status == "failed"


def test_the_formula_for_the_plane_is_false_for_a_symbolic_dimension():
    q = derive_family("affine")
    check = check_claim(q, q.density.subs(q.family.dim, 2))
    assert check.status == "failed" and check.counterexample["d"] != 2


def test_a_case_that_the_printer_omits_is_not_ignored():
    q = derive_family("normal")
    assert check_claim(q, sp.Piecewise((q.density, y < 1e6))).status == "failed"
    assert check_claim(q, q.density * Y[1] / Y[2]).status == "failed"


@pytest.mark.parametrize(("name", "group"), [("cauchy", "location"), ("gumbel", "location-scale")])
def test_a_claim_against_a_sum_or_an_integral_must_be_proved_too(name, group):
    q = mm.derive(name, group)
    assert check_claim(q, to_text(q.density)).status == "proved"
    assert check_claim(q, q.density * sp.gamma(m + 1) / (m * sp.gamma(m))).status == "proved"
    assert check_claim(q, q.density * sp.Min(m, 7) / m).status == "failed"


def test_a_breakpoint_that_moves_with_y_is_not_ignored():
    """Y~(1) is the minimum of the data and y, so it equals y everywhere below the data."""
    q = mm.derive("laplace", "location")
    (minimum,) = (s for s in q.density.atoms(OrderStatistic) if s.has(y) and s.args[2] == 1)
    assert check_claim(q, q.density * (1 + sp.KroneckerDelta(y, minimum))).status == "failed"


def test_a_false_claim_beyond_the_reach_of_quadrature_is_inconclusive():
    q = mm.derive("exp(-z**4)", "location")
    report = q.verify(q.density * sp.Min(m, 10**6) / m)
    assert report["claim"].status == "inconclusive" and not report.ok
    assert report.summary.startswith("INCONCLUSIVE")


def test_an_inconclusive_claim_exits_with_1():
    result = run_command(
        "verify",
        "exponential",
        "--json",
        "--claim",
        f"{LOMAX}*4*atan(T/(T + 1))/pi + {LOMAX}*4*atan(1/(2*T + 1))/pi",
    )
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["checks"][0]["status"]) == (
        1,
        False,
        "inconclusive",
    )


@pytest.mark.parametrize("family", ["pareto", "normal", "affine"])
def test_the_printed_derivation_is_a_claim(family):
    q = derive_family(family)
    assert check_claim(q, repr(q)).status == "proved"


@pytest.mark.parametrize(
    "claim",
    [
        f"2*q(y) = {LOMAX}",
        f"{LOMAX} where T = 2*sum(Y[i], i = 1..m)",
        f"{LOMAX}*sum(abs(i), i = -1..1)/0.5",
        f"{LOMAX}*sum(m, m = 1..1)",
        f"{LOMAX}*n",
    ],
)
def test_text_that_would_change_a_claims_meaning_is_refused(claim):
    with pytest.raises(mm.MinimaxError, match="claim"):
        derive_family("exponential").verify(claim)


def test_the_global_precision_does_not_matter():
    with mpmath.workdps(5):
        assert check_claim(derive_family("exponential"), f"{LOMAX}*(1 + 1e-20)").status == "failed"
        assert mpmath.mp.dps == 5
