"""`verify` proves what it can, says no more than it knows, and catches wrong formulas."""

import json

import pytest
from click.testing import CliRunner
from family_cases import CLASSIC, CLOSED, FINITE_SUMS, ONE_INTEGRAL, TWO_INTEGRALS, derive_case

import minimaxsym as mm
from minimaxsym.cli.main import main
from minimaxsym.verification.checks import Verifier

PROVED, NUMERIC = "proved", "checked numerically"
CIRCLE = mm.Group("z + theta", period="2*pi")


@pytest.mark.parametrize("case", CLASSIC, ids=str)
def test_the_classic_families_are_proved(case):
    report = derive_case(case).verify()
    assert [check.name for check in report if check.status != PROVED] == ["quadrature"]
    assert report.ok and report["quadrature"].status == NUMERIC and report["quadrature"].digits >= 8


@pytest.mark.parametrize(
    "case", [*CLOSED[:70:10], *FINITE_SUMS[::6], *ONE_INTEGRAL[::6], TWO_INTEGRALS[0]], ids=str
)
def test_other_families_pass(case):
    report = derive_case(case).verify(**case.constants)
    assert {check.status for check in report} <= {PROVED, NUMERIC}


@pytest.mark.parametrize(
    ("density", "group", "dim"),
    [
        *(("normal", group, "d") for group in ("location-scale", "affine", "triangular")),
        ("normal", "regression-scale", "d"),
        ("parallelogram", None, 1),
        ("exp(k*cos(z))", CIRCLE, 1),
    ],
)
def test_closed_forms_under_other_groups_are_proved(density, group, dim):
    report = mm.derive(density, group, dim=dim).verify()
    assert [(c.name, c.status) for c in report if c.status != PROVED] == [("quadrature", NUMERIC)]


@pytest.mark.parametrize(
    ("name", "claim", "is_true"),
    [
        ("exponential", "m*T^m/(T + y)^(m + 1)", True),
        ("exponential", "m*T^m/(T + y)^(m + 2)", False),
        ("exponential", "(m + 1)*T^(m + 1)/(T + y)^(m + 2)", False),
        ("exponential", "1.000001*m*T^m/(T + y)^(m + 1)", False),
        (
            "shifted-exponential",
            "m/(m+1)*exp(Y_min - y) if y > Y_min else m/(m+1)*exp(m*(y - Y_min))",
            True,
        ),
        (
            "shifted-exponential",
            "m/(m+1)*exp(Y_min - y) if y > Y_min else m/(m+1)*exp(y - Y_min)",
            False,
        ),
        (
            "shifted-exponential",
            "m/(m+1)*exp(Y_min - y) if y < Y_min else m/(m+1)*exp(m*(y - Y_min))",
            False,
        ),
    ],
)
def test_claims(name, claim, is_true):
    report = mm.derive(name).verify(claim, **({} if name == "exponential" else {"sigma": 1}))
    assert report.ok == is_true
    assert report["claim"].status == PROVED if is_true else report["claim"].counterexample


@pytest.mark.parametrize(
    ("density", "group", "dim"),
    [("normal", "affine", 2), ("normal", "regression", "d"), ("exp(cos(z))", CIRCLE, 1)],
)
def test_a_wrong_constant_is_caught_under_other_groups(density, group, dim):
    q = mm.derive(density, group, dim=dim)
    report = q.verify(q.density * 1.2)
    assert [report[name].status for name in ("claim", "normalisation", "quadrature")] == [
        "failed"
    ] * 3


@pytest.mark.parametrize(
    ("group", "support"), [("location-scale", "-3 < z < 1/2"), ("scale", "z < 1/2")]
)
def test_a_truncated_normal_tail_passes(group, support):
    assert mm.derive("exp(-3*(z - 2.5)**2)", group, support=support).verify().ok


def test_jeffreys_prior_is_not_right_invariant():
    assert not mm.derive("normal", prior="jeffreys").verify()["prior"].ok


def test_the_command_exits_with_1_on_a_failure():
    run = CliRunner().invoke
    assert json.loads(run(main, ["verify", "normal", "--json"]).stdout)["ok"]
    assert run(main, ["verify", "exponential", "--claim", "exp(-y/T)/T"]).exit_code == 1
    assert run(main, ["verify", "exponential", "--claim", "__import__('os')"]).exit_code == 2


@pytest.mark.parametrize(
    ("density", "group", "options"),
    [
        ("exponential", "location-scale", {"dim": 2}),
        ("weibull", "regression-scale", {"dim": 1}),
        ("gumbel", "location-scale", {"dim": 2}),
        ("exp(-z**2/2)", mm.Group("z/(1 + a*z)"), {}),
        ("1", CIRCLE, {"support": (0, 1)}),
    ],
)
def test_each_property_is_really_checked(density, group, options):
    q = mm.derive(density, group, **options)
    assert {check.status for check in q.verify()} == {NUMERIC}
    verifier = Verifier(q.marginal_likelihood, 3 * q.density / 2)
    assert next(verifier.check_properties()).status == "failed"  # the normalisation


def test_a_property_that_is_not_checked_is_not_ok():
    report = mm.derive("logistic", "affine", dim=4).verify()
    assert report["normalisation"].status == "not checked"
    assert not report.ok and report.summary.startswith("INCONCLUSIVE")
