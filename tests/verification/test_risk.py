"""Derived risks, compared with known formulas and to simulation."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import minimaxsym as mm


def compute_gamma_potential(a):
    return special.gammaln(a) - a * special.digamma(a) + a


def evaluate_risk(risk, m, n=1, **constants):
    values = {s: constants[s.name] for s in risk.free_symbols if s.name in constants}
    return float(risk.subs({mm.m: m, mm.n: n, **values}).doit())


@pytest.mark.parametrize(
    ("name", "group", "potential"),
    [
        ("normal", "location", lambda m: -np.log(m) / 2),
        ("normal", "scale", lambda m: compute_gamma_potential(m / 2)),
        (
            "normal",
            "location-scale",
            lambda m: compute_gamma_potential((m - 1) / 2) - np.log(m) / 2,
        ),
        (
            "lognormal",
            "location-scale",
            lambda m: compute_gamma_potential((m - 1) / 2) - np.log(m) / 2,
        ),
        ("exponential", "location", lambda m: -np.log(m)),
        ("exponential", "scale", compute_gamma_potential),
        ("exponential", "location-scale", lambda m: compute_gamma_potential(m - 1) - np.log(m)),
        ("uniform", "location", lambda m: -special.digamma(m + 1)),
        ("uniform", "scale", lambda m: -np.log(m)),
        ("uniform", "location-scale", lambda m: -np.log(m * (m - 1)) - 1 / m),
        ("gamma", "scale", lambda m: compute_gamma_potential(2.5 * m)),
        ("weibull", "scale", compute_gamma_potential),
        ("gumbel", "location", compute_gamma_potential),
        ("pareto", "scale", lambda m: -np.log(m)),
    ],
)
def test_closed_risks(name, group, potential):
    q = mm.derive(name, group)
    constants = {c.name: 2.5 for c in q.constants}
    expected = potential(4) - potential(7)
    assert evaluate_risk(q.risk, 4, 3, **constants) == pytest.approx(expected, abs=1e-12)
    estimate, error = q.risk_estimate(4, 3, samples=20_000, **constants)
    assert abs(estimate - expected) < 4 * error


@pytest.mark.parametrize("dim", [2, "d"])
@pytest.mark.parametrize(
    ("group", "risk"), [("affine", 0.6731602699), ("triangular", 0.6201992421)]
)
def test_the_bivariate_normal(group, dim, risk):
    assert evaluate_risk(mm.derive("normal", group, dim=dim).risk, 5, d=2) == pytest.approx(
        risk, abs=1e-10
    )


@pytest.mark.parametrize(
    ("group", "prior"), [("location-scale", None), ("linear", None), ("affine", "jeffreys")]
)
def test_vector_risks_match_simulation(group, prior):
    q = mm.derive("normal", group, dim=2, prior=prior)
    estimate, error = q.risk_estimate(4, 3, samples=400)
    assert abs(estimate - evaluate_risk(q.risk, 4, 3)) < 4 * error


def test_a_regression_on_a_constant_has_the_normals_risk():
    risk = mm.derive("normal", "regression-scale").risk
    assert evaluate_risk(risk, 5, 2, d=1, S_m=5, S_N=7) == pytest.approx(
        evaluate_risk(mm.derive("normal").risk, 5, 2)
    )


def test_plug_in_and_jeffreys_risks_match_simulation():
    x = np.random.default_rng(0).normal(size=(400_000, 9))
    past, future = x[:, :8], x[:, 8]
    mean, sd = past.mean(1), past.std(1)
    alternatives = {
        mm.derive("normal").plug_in_risk: stats.norm(mean, sd),
        mm.derive("normal", prior="jeffreys").risk: stats.t(8, mean, sd * np.sqrt(9 / 8)),
    }
    for risk, distribution in alternatives.items():
        excess = stats.norm.logpdf(future) - distribution.logpdf(future)
        assert abs(excess.mean() - evaluate_risk(risk, 8)) < 4 * stats.sem(excess)
    assert evaluate_risk(mm.derive("exponential").plug_in_risk, 5) == pytest.approx(
        special.digamma(5) - np.log(5) + 1 / 4
    )
    assert mm.derive("uniform").plug_in_risk == sp.oo


def test_a_kernel_with_no_derivative_in_its_order_gives_an_expectation():
    assert "Expectation" in str(mm.derive("exp(3*z)", "scale", support=(-3, 1)).risk)


def test_an_integral_form_has_an_expectation_and_an_estimate():
    q = mm.derive("gumbel")
    assert "Expectation" in str(q.risk)
    estimate, error = q.risk_estimate(60, 60, samples=1500)
    assert abs(estimate - np.log(2)) < 4 * error + 0.02  # two parameters cost (2/2) log((m + n)/m)


@pytest.mark.parametrize("name", ["normal", "uniform", "gumbel"])
def test_the_plotted_risk_decreases(name):
    first, *_ = mm.derive(name).plot_risk([3, 10, 40]).axes[0].lines
    assert np.all(np.diff(first.get_ydata()) < 0)
