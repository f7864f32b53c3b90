"""One contract, on every kind of predictive on the line or the circle."""

import pickle
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np
import pytest
from scipy import special, stats

import minimaxsym as mm

DATA = np.array([2.1, 3.4, 1.2, 2.9, 4.4, 2.5, 3.1, 1.9, 3.8, 2.7, 3.3, 2.2])
NEW_DATA = np.array([2.6, 3.9, 3.0])
X = np.array([0.1, 0.9, -1.0, 0.2, 1.3, -0.4, 0.3, -0.2, 0.8, 0.4, 0.1, -0.7])
NEW_ROW = 0.5


class Case:
    """`fit_data` fits DATA followed by any further values, which a regression has at NEW_ROW."""

    def __init__(self, fit_data, exact_coverage=True, fits_censored=False, tolerance=1e-7):
        self.fit_data, self.exact_coverage = fit_data, exact_coverage
        self.fits_censored, self.tolerance = fits_censored, tolerance

    @cached_property
    def fit(self):
        return self.fit_data(DATA)

    @cached_property
    def rule(self):
        """Composite Gauss-Legendre nodes, with their masses and log densities."""
        p = np.array([1e-13, 1e-10, 1e-7, 1e-5, 3e-4, 4e-3, 0.03])
        low, high = self.fit.support()
        edges = [
            *self.fit.ppf(p),
            *self.fit.isf(p),
            *DATA,
            *(e for e in (low, high) if np.isfinite(e)),
        ]
        edges = np.unique(np.clip(edges, low, high))
        nodes, weights = special.roots_legendre(10)
        half = np.diff(edges)[:, None] / 2
        y = (edges[:-1, None] + half * (1 + nodes)).ravel()
        log_density = self.fit.logpdf(y)
        return y, (half * weights).ravel() * np.exp(log_density), log_density


@cache
def derive(*arguments, **options):
    return mm.derive(*arguments, **options)


def fit_family(*arguments, **options):
    return lambda data, **fit_options: derive(*arguments, **options).fit(data, **fit_options)


def build_design(size):
    return np.append(X, [NEW_ROW] * (size - len(X)))


def fit_regression(data, **options):
    return mm.regress(build_design(len(data)), data, **options).predict(NEW_ROW)


def fit_average(data):
    x = build_design(len(data))
    return mm.select(np.column_stack([x, x**2]), data, initial=4).predict([NEW_ROW, NEW_ROW**2])


def fit_mixture(data, **options):
    return mm.compare(data, ["normal", "uniform"], initial=2, **options).predictive


def fit_censored(data, censored=()):
    flags = np.r_[[0] * 10, 1, 1, np.resize(censored[12:] or [0], len(data) - 12)]
    return derive("exponential").fit(data, censored=flags)


def fit_circle(data):
    return derive("exp(2*cos(z))", CIRCLE).fit(data)


CIRCLE = mm.Group("z + theta", period="2*pi")
CASES = {
    "closed": Case(fit_family("normal"), fits_censored=True),
    "closed-kinked": Case(fit_family("exponential", "location-scale"), fits_censored=True),
    "closed-bounded": Case(fit_family("1", "location", support=(-2, 2)), fits_censored=True),
    "closed-transformed": Case(
        fit_family("exp(-4*z^2)", "location", transform="log(y)"), fits_censored=True
    ),
    "jeffreys": Case(fit_family("normal", prior="jeffreys"), False, fits_censored=True),
    "finite-sum": Case(fit_family("laplace", "location"), fits_censored=True),
    "integral": Case(fit_family("gumbel"), fits_censored=True),
    "censored": Case(fit_censored, False, fits_censored=True),
    "signed": Case(
        fit_family("exponential", "location-scale", signed=True), False, fits_censored=True
    ),
    "one-sided-signed": Case(fit_family("exponential", signed=True), fits_censored=True),
    "circular": Case(fit_circle, False),
    "regression": Case(fit_regression),
    "logistic-regression": Case(
        partial(fit_regression, errors="logistic", sigma=0.4), tolerance=1e-6
    ),
    "model-average": Case(fit_average, False),
    "mixture": Case(fit_mixture, False, fits_censored=True),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def test_attributes(case):
    fit = case.fit
    assert (fit.m, fit.shape, fit.exact_coverage) == (len(DATA), (), case.exact_coverage)
    assert (fit.plug_in.m, fit.plug_in.exact_coverage) == (len(DATA), False)
    assert fit.name in repr(fit)
    assert pickle.loads(pickle.dumps(fit)).cdf(3.0) == pytest.approx(fit.cdf(3.0), rel=1e-12)


def test_cdf_rises_from_0_to_1_and_ppf_inverts_it(case):
    p = np.array([0, 1e-6, 0.01, 0.3, 0.5, 0.8, 0.999, 1])
    for fit in (case.fit, case.fit.plug_in):
        y = fit.ppf(p)
        assert (y[0], y[-1]) == fit.support() and (np.diff(y) > 0).all()
        np.testing.assert_allclose(fit.cdf(y), p, rtol=case.tolerance, atol=1e-15)
        np.testing.assert_allclose(fit.sf(fit.isf(p)), p, rtol=case.tolerance, atol=1e-15)


def test_pdf_is_the_derivative_of_the_cdf(case):
    y, masses, _ = case.rule
    assert masses.sum() == pytest.approx(1, abs=case.tolerance)
    for low, high in pairwise([-np.inf, 1.9, 2.9]):
        expected = masses[(low < y) & (y < high)].sum()
        assert case.fit.cdf(high) - case.fit.cdf(low) == pytest.approx(expected, abs=case.tolerance)


def test_moments_entropy_and_expect_match_a_fixed_rule(case):
    fit, (y, masses, log_density) = case.fit, case.rule
    mean = masses @ y
    variance, third, fourth = (masses @ (y - mean) ** order for order in (2, 3, 4))
    expected = mean, variance, third / variance**1.5, fourth / variance**2 - 3
    assert fit.stats("mv") == pytest.approx(expected[:2], rel=10 * case.tolerance)
    assert fit.stats("sk") == pytest.approx(expected[2:], rel=1e-4, abs=1e-4)
    assert fit.entropy() == pytest.approx(-masses @ log_density, abs=10 * case.tolerance)
    inside = (y > 1.9) & (y < 3.1)
    expected = (masses * np.cos(y))[inside].sum()
    assert fit.expect(np.cos, 1.9, 3.1) == pytest.approx(expected, abs=10 * case.tolerance)


def test_update_equals_a_fit_to_all_the_data(case):
    updated, expected = case.fit.update(NEW_DATA), case.fit_data(np.append(DATA, NEW_DATA))
    assert updated.m == expected.m == 15
    assert updated.logpdf([2.0, 3.5]) == pytest.approx(
        expected.logpdf([2.0, 3.5]), abs=case.tolerance
    )
    chain = case.fit.logpdf(2.6) + case.fit.update([2.6]).logpdf(3.9)
    assert case.fit.joint_logpdf([2.6, 3.9]) == pytest.approx(chain, abs=10 * case.tolerance)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.fits_censored])
def test_censored_update_equals_a_fit_to_all_the_data(name):
    case = CASES[name]
    updated = case.fit.update(NEW_DATA, censored=[0, 1, 1])
    expected = case.fit_data(np.append(DATA, NEW_DATA), censored=[0] * 13 + [1, 1])
    assert (updated.m, updated.exact_coverage) == (15, False)
    assert updated.cdf([2.0, 3.5]) == pytest.approx(expected.cdf([2.0, 3.5]), abs=case.tolerance)


@pytest.mark.parametrize(
    "name", ["closed", "circular", "regression", "logistic-regression", "mixture"]
)
def test_censored_update_conditions_on_exceeding_the_bound(name):
    fit = CASES[name].fit
    both_exceed = fit.sf(2.9) * fit.update([2.9], censored=[1]).sf(2.9)
    assert fit.limit(both_exceed, "lower", n=2) == pytest.approx(2.9, abs=1e-5)


def test_a_model_average_refuses_censored_values():
    with pytest.raises(mm.MinimaxError, match="censor"):
        CASES["model-average"].fit.update(NEW_DATA, censored=[0, 1, 1])


def test_limits_are_consistent_with_the_cdf(case):
    """P(both ≤ y) + P(at least one ≤ y) = 2 P(one ≤ y), since the values are exchangeable."""
    fit = case.fit
    assert fit.limit(0.9) == fit.ppf(0.9)
    limit = fit.limit(0.7, n=2)
    level = 2 * fit.cdf(limit) - 0.7
    assert fit.limit(level, n=2, k=1) == pytest.approx(limit, abs=100 * case.tolerance)
    assert fit.cdf(limit) ** 2 < 0.7  # the shared parameters make them positively dependent
    assert fit.plug_in.cdf(fit.plug_in.limit(0.7, n=2)) ** 2 == pytest.approx(0.7)


@pytest.mark.parametrize("name", [name for name in CASES if name != "circular"])
def test_bounds_on_a_quantile_and_on_a_probability_are_inverses(name):
    fit = CASES[name].fit
    bound = fit.bound_quantile(0.2, 0.9)
    assert bound < fit.ppf(0.2) and bound.exact_coverage == fit.exact_coverage
    assert fit.bound_probability(bound, 0.9) == pytest.approx(0.8, abs=10 * CASES[name].tolerance)


def test_draws_follow_the_cdf(case):
    assert stats.kstest(case.fit.rvs(80, 0), case.fit.cdf).pvalue > 0.001
    assert case.fit.rvs(2, 0, n=2).shape == (2, 2)


LONG_DATA = np.random.default_rng(0).gamma(9, 0.3, 1200)
FLAGS = [0, 1, 1]


@pytest.mark.parametrize("name", ["normal", "exponential", "uniform"])
def test_censored_update_needs_only_the_statistics(name):
    q = derive(name)
    expected = q.fit([*LONG_DATA, *NEW_DATA], censored=[0] * 1200 + FLAGS)
    summaries = {"mean": LONG_DATA.mean(), "sd": LONG_DATA.std(ddof=1)}
    summaries |= {"minimum": LONG_DATA.min(), "maximum": LONG_DATA.max()}
    closed, censored = (
        q.fit(LONG_DATA[2:]),
        q.fit([*LONG_DATA[:2], *NEW_DATA], censored=[0, 0, *FLAGS]),
    )
    fits = [
        q.fit(LONG_DATA).update(NEW_DATA, censored=FLAGS),
        closed.merge(censored),
        censored.merge(closed),
        q.fit_summary(1200, **summaries).update(NEW_DATA, censored=FLAGS),
    ]
    for fit in fits:
        assert fit.m == 1203
        assert fit.cdf([2, 4]) == pytest.approx(expected.cdf([2, 4]), abs=1e-9)
    assert [fit.log_marginal for fit in fits[:3]] == pytest.approx([expected.log_marginal] * 3)


def test_censored_update_of_many_samples():
    q, table = derive("normal"), DATA.reshape(2, 6)
    updated = q.fit(table, axis=1).update([4.0, 5.0], counts=[2, 1], censored=[1, 0])
    for row, value in zip(table, updated.cdf(3.0), strict=True):
        expected = q.fit([*row, 4, 4, 5], censored=[0] * 6 + [1, 1, 0])
        assert value == pytest.approx(expected.cdf(3.0), abs=1e-9)


def test_coverage_under_censoring_is_exact_only_if_declared():
    q, values, flags = derive("exponential"), [3, 7, 10, 10, 10], [0, 0, 0, 1, 1]
    assert not q.fit(values, censored=flags).exact_coverage
    assert q.fit(values, censored=flags, censoring="type-ii").exact_coverage
    assert q.fit(values[:3]).update([10, 10], censored=[1, 1], censoring="type-ii").exact_coverage
    with pytest.raises(mm.MinimaxError, match="type-ii"):
        q.fit(values[:3]).update([11], censored=[1], censoring="type-ii")


def test_signed_fit_takes_its_sign_from_the_exact_values():
    q, lomax = derive("exponential", signed=True), stats.lomax(2, scale=6)
    # The bound −5 says nothing about positive values.
    assert q.fit([-5, 1, 2, 3], censored=[1, 0, 0, 1]).pdf(1) == pytest.approx(lomax.pdf(1))
    assert q.fit_summary(2, mean=-3).pdf(-1) == pytest.approx(lomax.pdf(1))


@pytest.mark.parametrize("other", [None, "exponential", "gumbel"])
def test_merge_refuses_another_family(other):
    with pytest.raises(mm.MinimaxError, match="same family"):
        derive("normal").fit(DATA).merge(other and derive(other).fit(DATA))


def test_data_that_only_the_formula_excludes_are_fitted_by_quadrature():
    """With the prior e^−σ, k uniform values of range r have the marginal ∫ (σ − r) σ^−k e^−σ."""
    q = derive("uniform", prior="exp(-sigma)")
    expected = special.expn(1, 0.5) - special.expn(2, 0.5)
    assert q.fit([1.5]).pdf(1) == pytest.approx(expected, rel=1e-8)
    assert q.code_lengths([1.5, 1]) == pytest.approx([-np.log2(expected)], rel=1e-8)


def test_mixture_with_a_log_tail_is_integrated_to_the_end_of_the_floats():
    fit = mm.compare(DATA[:4], ["lognormal", "laplace"], initial=2).predictive
    assert fit.expect(lambda y: y > 3) == pytest.approx(fit.sf(3), abs=1e-6)  # a pole at 0
