"""Markov errors, against the closed AR(1) form and quadrature of the definition."""

from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import minimaxsym as mm

DATA = np.array([2.0, 3, 5, 4, 7])
GAUSSIAN = "exp(-(z - rho*z_prev)^2/(2*(1 - rho^2)))"
derive = cache(mm.derive)


@pytest.mark.parametrize("group", ["location", "scale", "location-scale"])
def test_gaussian_transition_matches_the_closed_form(group):
    closed = derive("normal", group, correlation="ar1")
    constants = {"rho": 0.6} | {c.name: 1 for c in closed.constants if c.name == "sigma"}
    expected = closed.fit(DATA, **constants)
    fit = derive("normal", group, transition=GAUSSIAN).fit(DATA, rho=0.6)
    assert fit.pdf([1, 6]) == pytest.approx(expected.pdf([1, 6]), rel=1e-8)
    assert fit.ppf(0.95) == pytest.approx(expected.ppf(0.95), rel=1e-8)
    assert fit.joint_logpdf([6, 5]) == pytest.approx(expected.joint_logpdf([6, 5]), rel=1e-8)
    assert fit.plug_in.ppf(0.9) == pytest.approx(expected.plug_in.ppf(0.9), rel=1e-6)
    later = fit.predict_ahead(3)
    assert later.cdf(6) == pytest.approx(expected.predict_ahead(3).cdf(6), abs=later.error)
    assert later.error < 5e-3


@pytest.mark.parametrize(
    ("text", "compute_kernel"),
    [
        ("exp(-abs(z - z_prev/2))", lambda z, p: np.exp(-abs(z - p / 2)) / 2),
        ("exp(-z^2/(2 + z_prev^2))", lambda z, p: stats.norm.pdf(z, 0, np.sqrt(1 + p**2 / 2))),
    ],
)
def test_location_matches_quadrature(text, compute_kernel):
    def compute_marginal(values):
        def integrand(location):
            z = values - location
            return np.exp(-(z[0] ** 2) / 2) * compute_kernel(z[1:], z[:-1]).prod()

        kinks = 2 * values[1:] - values[:-1]
        return integrate.quad(integrand, -12, 16, points=kinks, epsabs=0, epsrel=1e-10)[0]

    fit = derive("normal", "location", transition=text).fit(DATA)
    expected = compute_marginal(np.append(DATA, 6)) / compute_marginal(DATA)
    assert fit.pdf(6) == pytest.approx(expected, rel=1e-8)


def test_transition_without_an_innovation_is_normalized():
    fit = derive("normal", "location", transition="exp(-z^4 + z*z_prev)").fit(DATA / 4)
    points = np.linspace(-4, 6, 101)
    assert integrate.trapezoid(fit.pdf(points), points) == pytest.approx(1, abs=1e-7)


def test_paths_keep_their_dependence():
    fit = derive("normal", "location", transition=GAUSSIAN).fit(DATA, rho=0.6)
    paths = fit.rvs(4000, 0, n=2)
    assert stats.kstest(paths[:, 0], fit.cdf).pvalue > 1e-3
    assert np.polyfit(*paths.T, 1)[0] == pytest.approx(0.65, abs=0.08)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q, fit: fit.bound_quantile(0.9), "stay dependent"),
        (lambda q, fit: fit.limit(0.9, n=3), "stay dependent"),
        (lambda q, fit: fit.merge(fit), "one series"),
        (lambda q, fit: fit.predict_ahead(201), "at most 200"),
        (lambda q, fit: q.fit(DATA, rho=0.6, censored=DATA > 6), "censored"),
        (lambda q, fit: q.fit(DATA, rho=0.6, counts=[1, 2, 1, 1, 1]), "counts"),
        (lambda q, fit: q.fit([3, 3, 3], rho=0.6), "improper"),
    ],
)
def test_refusals(call, message):
    q = derive("normal", "location-scale", transition=GAUSSIAN)
    with pytest.raises(mm.MinimaxError, match=message):
        call(q, q.fit(DATA, rho=0.6))
