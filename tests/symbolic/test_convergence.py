"""A refusal says "diverges" only where that is proved, and `min_observations` is the least m."""

import math

import numpy as np
import pytest
import sympy as sp
from haar_quadrature import Case
from scipy import integrate, stats

import minimaxsym as mm

NORMAL, BOTH = "exp(-z**2/2)", "location-scale"
CONJUGATE = "exp(-mu**2/(2*sigma**2))/sigma**2"
PROPER = "exp(-1/sigma)/sigma**3"
ONE, TIED = {"data": (1.5,)}, {"data": (1.5, 1.5)}


@pytest.mark.parametrize("data", [[1.5], [1.5, 1.5], [1.0, 2.0]])
def test_the_conjugate_prior_gives_a_student_t_from_one_value(data):
    q, size = mm.derive("normal", prior=CONJUGATE), len(data)
    center = sum(data) / (size + 1)
    squares = np.dot(data, data) - (size + 1) * center**2
    expected = stats.t(size, center, math.sqrt(squares / size * (size + 2) / (size + 1)))
    fit = q.fit(data)
    assert q.min_observations == 1
    assert fit.pdf(1.0) == pytest.approx(expected.pdf(1.0), rel=1e-12)
    assert fit.cdf(1.0) == pytest.approx(expected.cdf(1.0), rel=1e-9)
    assert fit.ppf(0.9) == pytest.approx(expected.ppf(0.9), rel=1e-8)


@pytest.mark.parametrize(
    "case",
    [
        Case(NORMAL, BOTH, prior="exp(-1/sigma**2)/sigma**3", **TIED),
        Case(NORMAL, BOTH, prior="exp(-sigma**2)", **ONE),
        Case(NORMAL, BOTH, prior="exp(-mu**2-sigma)", **ONE),
        Case("exp(-z)", BOTH, (0, math.inf), prior=PROPER, **ONE),
        Case("1", BOTH, (0, 1), prior="exp(-sigma)", **ONE),
        Case("exp(-z-exp(-z))", BOTH, prior=PROPER, **TIED),
        Case(NORMAL, "scale", prior=PROPER, data=(0.0,)),
    ],
    ids=str,
)
def test_degenerate_data_are_fitted_where_the_prior_allows(case):
    """The reference integrates over the scale and the tied value's standardized position u."""
    q = mm.derive(case.density, case.group, **case.options)
    assert q.min_observations == 1
    mu, sigma, z = sp.symbols("mu sigma z")
    prior = sp.lambdify([mu, sigma], sp.sympify(case.prior), "math")
    density = sp.lambdify(z, sp.sympify(case.density), "math")
    (lower, upper), value = np.clip(case.ends, -6, 40), case.data[0]
    lower = -12 if case.density == NORMAL else lower

    def compute_marginal(*future):
        def evaluate_integrand(u, scale):
            points = [u] * len(case.data) + [u + (y - value) / scale for y in future]
            likelihood = math.prod(density(p) / scale if lower < p < upper else 0 for p in points)
            return likelihood * prior(value - u * scale, scale)

        def integrate_location(scale):
            if case.group == "scale":
                return evaluate_integrand(0.0, scale)
            top = upper - max([0, *((y - value) / scale for y in future)])
            ends, peak = (lower, max(top, lower)), [(value + k) / scale for k in (-4, 0, 4)]
            return scale * integrate.quad(evaluate_integrand, *ends, (scale,), points=peak)[0]

        return sum(integrate.quad(integrate_location, *e)[0] for e in ((0, 0.5), (0.5, np.inf)))

    mass = integrate.quad(density, lower, upper)[0]
    expected = compute_marginal(value + 0.5) / compute_marginal() / mass
    assert q.fit(case.data).pdf(value + 0.5) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("group", "options", "expected"),
    [
        (BOTH, {}, 2),
        (BOTH, {"prior": "jeffreys"}, 2),  # one value leaves a power of sigma over (0, oo)
        (BOTH, {"prior": "sigma**2"}, 5),
        (BOTH, {"prior": "exp(-1/sigma**2)*sigma**2"}, 5),
        (BOTH, {"prior": "exp(mu**2/sigma**2)/sigma"}, 3),
        (BOTH, {"prior": PROPER, "dim": 2}, 1),
        (BOTH, {"prior": "sigma**3", "dim": 2}, 4),
        ("regression-scale", {"dim": 3}, 4),
        ("regression-scale", {"prior": "exp(-1/sigma**2)/sigma**3", "dim": 3}, 3),
    ],
)
def test_min_observations(group, options, expected):
    assert mm.derive("normal", group, **options).min_observations == expected


def test_ties_diverge_under_a_power_of_the_scale():
    with pytest.raises(mm.MinimaxError, match=r"tied.*diverges"):
        mm.derive("normal", prior="sigma**-3").fit([2.0, 2.0, 2.0])


def test_terms_that_diverge_separately_do_not_bound_the_sample_size():
    """Each term of this prior needs 4 values, but their difference needs only 2."""
    case = Case(NORMAL, BOTH, prior="(1-exp(-1/sigma**2))*sigma", data=(0.9, 1.6, 1.3))
    fit = mm.derive(case.density, case.group, **case.options).fit(case.data)
    assert fit.pdf(1.2) == pytest.approx(case.q(1.2), rel=1e-6)


@pytest.mark.parametrize("group", ["location", "scale", BOTH])
@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("(1-exp(-a*z^2))/z^2", None),
        ("1-exp(-1/z^2)", None),
        ("(exp(-z)-exp(-2*z))*z^(k-2)", "z > 0"),
    ],
)
def test_a_normalizing_constant_with_divergent_terms_stays_an_integral(density, support, group):
    q = mm.derive(density, group, support=support)
    assert q.marginal_likelihood.mass.has(sp.Integral)
    assert len(q.conditions) == 1  # the bound on m, and none on the constants


@pytest.mark.parametrize(("name", "prior"), [("uniform", "exp(sigma)"), ("normal", "exp(sigma^2)")])
def test_a_prior_that_grows_exponentially_diverges_for_every_sample(name, prior):
    with pytest.raises(mm.MinimaxError, match="diverges for every sample size"):
        mm.derive(name, "scale", prior=prior)
