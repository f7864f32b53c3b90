"""Constants with priors, against quadrature of the definition and fits at known values."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import integrate, special, stats

import minimaxsym as mm

DATA = np.array([2.0, 3, 5, 4, 7, 12])
derive = cache(mm.derive)


def build_rule(low, high, size):
    nodes, weights = special.roots_legendre(size)
    return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2


def compute_gev_marginal(values, low, high):
    """A product rule over the shape, the log of the scale, and −log F at the least value."""
    shapes, weights = build_rule(low, high, 12)
    scales, log_t = np.exp(np.arange(-5, 7, 0.15))[:, None], np.arange(-12, 4.5, 0.2)
    total = 0
    for xi, weight in zip(shapes, weights, strict=True):
        z = np.expm1(-xi * log_t) / xi + (values - values.min())[:, None, None] / scales
        terms = stats.genextreme.pdf(z, -xi).prod(0) * scales ** (1 - len(values))
        total += weight * (terms * np.exp(-xi * log_t)).sum() * 0.15 * 0.2
    return total / (high - low)


def compute_gamma_marginal(values):
    def integrand(k):
        logs = special.gammaln(len(values) * k) - len(values) * special.gammaln(k)
        return np.exp(logs + k * np.log(values / values.sum()).sum()) / k / values.prod()

    return integrate.quad(integrand, 0, np.inf, epsabs=0, epsrel=1e-11)[0]


def mix_fits(q, data, name, values, weights, function, **options):
    """The posterior mean of a function of the fits at known values."""
    fits = [q.fit(data, **{name: value}, **options) for value in values]
    masses = weights * np.exp([fit.log_marginal for fit in fits])
    return masses @ [function(fit) for fit in fits] / masses.sum()


def test_gev_matches_the_triple_integral():
    fit = derive("gev").fit(DATA, xi=stats.uniform(0.05, 0.4))
    marginal = compute_gev_marginal(DATA, 0.05, 0.45)
    assert np.exp(fit.log_marginal) == pytest.approx(marginal, rel=1e-6)
    expected = compute_gev_marginal(np.append(DATA, 10), 0.05, 0.45) / marginal
    assert fit.pdf(10) == pytest.approx(expected, rel=1e-6)


def test_gev_across_both_signs_of_the_shape():
    fit = derive("gev").fit(DATA, xi=stats.uniform(-0.5, 1))
    assert [fit.pdf(10), fit.ppf(0.99)] == pytest.approx([0.0348266691, 29.37892447], rel=1e-7)
    assert not fit.exact_coverage
    assert "xi integrated over (-0.5, 0.5)" in fit.name
    assert pickle.loads(pickle.dumps(fit)).sf(9) == pytest.approx(fit.sf(9), rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_gev_fit_moves_with_the_data(seed):
    rng = np.random.default_rng(seed)
    data = stats.genextreme.rvs(rng.uniform(-0.5, 0.5), size=20, random_state=rng)
    fit, moved = derive("gev").fit(data), derive("gev").fit(1e6 + 1e3 * data)
    p = np.array([0.01, 0.5, 0.99])
    assert moved.cdf(1e6 + 1e3 * fit.ppf(p)) == pytest.approx(p, abs=1e-7)


def test_gamma_default_matches_quadrature():
    fit = derive("gamma").fit(DATA)
    expected = compute_gamma_marginal(np.append(DATA, 10)) / compute_gamma_marginal(DATA)
    assert fit.pdf(10) == pytest.approx(expected, rel=1e-7)
    assert fit.plug_in.mean() == pytest.approx(DATA.mean())
    assert fit.estimated_constants["k"] == pytest.approx(stats.gamma.fit(DATA, floc=0)[0], 1e-5)


def test_discrete_prior_mixes_the_fits_at_its_values():
    q, prior = derive("student-t"), stats.rv_discrete(values=([2, 4, 8], [0.5, 0.3, 0.2]))
    expected = mix_fits(q, DATA, "nu", prior.xk, prior.pk, lambda fit: fit.cdf(10))
    assert q.fit(DATA, nu=prior).cdf(10) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("name", "keyword"), [("gev", "left_censored"), ("gpd", "censored")])
def test_censored_fit_matches_the_fits_at_known_shapes(name, keyword):
    q, options = derive(name), {keyword: DATA == 4}
    rule = build_rule(0.1, 0.3, 4)
    expected = mix_fits(q, DATA, "xi", *rule, lambda fit: fit.sf(10), **options)
    assert q.fit(DATA, xi=stats.uniform(0.1, 0.2), **options).sf(10) == pytest.approx(expected)


def test_correlation_with_a_prior():
    q = derive("normal", correlation="ar1")
    fit, rule = q.fit(DATA, rho=stats.uniform(0, 0.6)), build_rule(0, 0.6, 12)
    expected = mix_fits(q, DATA, "rho", *rule, lambda fit: fit.predict_ahead(2).cdf(10))
    assert fit.predict_ahead(2).cdf(10) == pytest.approx(expected, rel=1e-7)


def test_prior_on_a_constant_of_the_transform():
    q = derive("normal", transform="log(y + c)")
    expected = mix_fits(q, DATA, "c", *build_rule(0, 5, 12), lambda fit: fit.pdf(10))
    assert q.fit(DATA, c=stats.uniform(0, 5)).pdf(10) == pytest.approx(expected, rel=1e-7)


def test_quantile_where_the_integrand_has_kinks_in_the_constant():
    fit = derive("uniform", "location").fit(DATA, sigma=stats.uniform(5, 20))
    assert fit.cdf(fit.ppf(0.95)) == pytest.approx(0.95, abs=fit.error)


@pytest.mark.parametrize("name", ["gev", "gpd"])
@pytest.mark.parametrize(
    "compute",
    [
        lambda fit: fit.bound_quantile(0.9, 0.95, "upper"),
        lambda fit: fit.bound_mean(0.9, "lower"),
        lambda fit: fit.limit(0.9, n=5),
    ],
)
def test_narrow_prior_gives_the_bounds_of_a_known_shape(name, compute):
    narrow = derive(name).fit(DATA, xi=stats.uniform(0.1999, 0.0002))
    assert compute(narrow) == pytest.approx(compute(derive(name).fit(DATA, xi=0.2)), rel=1e-5)


def test_gev_tolerance_interval():
    narrow = derive("gev").fit(DATA, xi=stats.uniform(0.1999, 0.0002)).bound_population(0.9)
    assert narrow == pytest.approx(derive("gev").fit(DATA, xi=0.2).bound_population(0.9), 1e-4)


def test_gamma_bound_on_the_mean():
    """Given k, the sum over the scale has a gamma posterior."""
    bound = derive("gamma").fit(DATA, k=stats.uniform(1, 4)).bound_mean(0.95, "upper")
    shapes, weights = build_rule(1, 5, 20)
    masses = weights * np.exp([derive("gamma").fit(DATA, k=k).log_marginal for k in shapes])
    levels = special.gammaincc(len(DATA) * shapes, shapes * DATA.sum() / bound)
    assert masses @ levels / masses.sum() == pytest.approx(0.95, abs=1e-4)


def test_posterior_of_the_shape():
    q = derive("gev")
    whole, half = (q.fit(DATA, xi=stats.uniform(-0.5, width)) for width in (1, 0.5))
    constant = whole.integrated_constants["xi"]
    assert (constant.lower, constant.upper) == (-0.5, 0.5)
    expected = np.exp(half.log_marginal - whole.log_marginal) / 2
    assert constant.posterior.cdf(0) == pytest.approx(expected, abs=1e-4)


def test_update_and_axis_match_separate_fits():
    q, rows = derive("gev"), np.array([DATA, DATA**2])
    expected = [q.fit(row).ppf(0.9) for row in rows]
    assert q.fit(rows, axis=1).ppf(0.9) == pytest.approx(expected, rel=1e-7)
    assert q.fit(DATA[:4]).update(DATA[4:]).ppf(0.9) == pytest.approx(expected[0], rel=1e-7)


def test_trend_without_covariates_matches_the_plain_fit():
    data = stats.genextreme.rvs(-0.1, size=25, random_state=0)
    rows = mm.regress("flow ~ 1", {"flow": data}, errors="gev").predict({"year": [0]})
    limit = derive("gev").fit(data).ppf(0.9)
    assert rows.cdf(limit) == pytest.approx([0.9], abs=rows.error)
    assert rows.error < 1e-3
    assert not rows.exact_coverage


@pytest.mark.parametrize(
    ("name", "data", "constants", "message"),
    [
        ("gev", [1, 1, 1, 1, 2, 3], {}, "4 values are tied"),
        ("gev", [1, 1, 2, 3, 4, 6], {"xi": stats.norm(0, 0.2)}, "tied"),
        ("gpd", [0, 0, 0, 1, 2], {}, "improper"),
        ("gamma", [2, 2, 2], {}, "2 distinct values"),
        ("gamma", DATA, {"k": stats.norm(3)}, "truncate the prior"),
        ("gamma", DATA, {"k": stats.uniform(1, -2)}, "valid parameters"),
    ],
)
def test_refusals(name, data, constants, message):
    with pytest.raises(mm.MinimaxError, match=message):
        derive(name).fit(data, **constants)
