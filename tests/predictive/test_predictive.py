"""The base class, on distributions whose answers SciPy knows."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from scipy import stats

from minimaxsym import MinimaxError, derive
from minimaxsym.predictive.predictive import Predictive


class WrappedDistribution(Predictive):
    def __init__(self, distribution):
        self.distribution, self.shape = distribution, np.shape(distribution.median())

    def _logpdf(self, y):
        return self.distribution.logpdf(y)

    def _compute_log_tail(self, y, upper):
        return self.distribution.logsf(y) if upper else self.distribution.logcdf(y)

    def _get_support(self):
        return self.distribution.support()

    def _estimate_location_scale(self):
        return self.distribution.ppf(0.7), 3 * (
            self.distribution.ppf(0.7) - self.distribution.ppf(0.4)
        )


DISTRIBUTIONS = [
    stats.norm(1e9, 2),
    stats.norm([0, 5], [1e-200, 1e100]),
    stats.cauchy(3, 1e-5),
    stats.gamma(0.3),
    stats.gumbel_r(1, 2),
    stats.lomax(2.05),
    stats.lomax(1.5),
    stats.uniform(2, 3),
]


@pytest.mark.parametrize(
    "distribution", DISTRIBUTIONS, ids=lambda distribution: distribution.dist.name
)
def test_quantiles_and_moments_follow_from_the_tails(distribution):
    wrapped, p = (
        WrappedDistribution(distribution),
        np.array([[0], [1e-60], [1e-9], [0.2], [0.6], [0.999], [1]]),
    )
    np.testing.assert_allclose(wrapped.ppf(p), distribution.ppf(p), rtol=1e-11)
    np.testing.assert_allclose(wrapped.isf(p), distribution.isf(p), rtol=1e-11)
    np.testing.assert_allclose(
        wrapped.mean(), distribution.mean(), rtol=1e-10, atol=1e-10 * distribution.isf(0.3).max()
    )
    if not wrapped.shape:
        np.testing.assert_allclose(wrapped.var(), distribution.var(), rtol=1e-7)


def test_points_outside_the_support_and_nan():
    wrapped, points = WrappedDistribution(stats.uniform(2, 3)), [-np.inf, 0, 3, 9, np.inf, np.nan]
    np.testing.assert_allclose(wrapped.pdf(points), [0, 0, 1 / 3, 0, 0, np.nan])
    np.testing.assert_allclose(wrapped.cdf(points), [0, 0, 1 / 3, 1, 1, np.nan])
    assert np.isnan(wrapped.ppf([-0.1, 1.1, np.nan])).all()


@pytest.mark.parametrize("step", [1e-12, 1e-3, 1.0, 50.0])
def test_a_rounded_value_costs_the_probability_of_its_cell(step):
    mass = 2 * np.exp(-30) * np.sinh(step / 2)
    assert WrappedDistribution(stats.expon()).code_length([30], step) == pytest.approx(
        -np.log2(mass), rel=1e-11
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda q: q.interval(95),
        lambda q: q.stats("mean"),
        lambda q: q.moment(1.5),
        lambda q: q.moment(-1),
        lambda q: q.expect(3),
        lambda q: q.expect(lb=[1, 2, 3]),
        lambda q: q.expect(ub=np.nan),
        lambda q: q.expect(abs, weight="cos"),
        lambda q: q.expect(lambda y: [y, y]),
        lambda q: q.expect(lambda y: 1 / (y - 0.3)),
        lambda q: q.pdf("one"),
        lambda q: q.pdf([1, 2, 3]),
        lambda q: q.rvs(3),
        lambda q: q.rvs(random_state="seed"),
        lambda q: q.code_length([1], resolution=0),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(MinimaxError):
        call(WrappedDistribution(stats.norm([0, 1])))


@pytest.mark.parametrize(
    "distribution",
    [
        stats.gamma(0.3),
        stats.beta(0.5, 0.5),
        stats.t(4.5, -3e-40, 1e-40),
        stats.lognorm(3),
        stats.laplace_asymmetric(3, 1e3),
        stats.gumbel_r([1, 2e40], [2, 1e40]),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_higher_moments_and_entropy_match_scipy(distribution):
    wrapped = WrappedDistribution(distribution)
    np.testing.assert_allclose(wrapped.stats("ks"), distribution.stats("sk"), 1e-8, 1e-10)
    np.testing.assert_allclose(wrapped.entropy(), distribution.entropy(), rtol=1e-8)
    for order in range(5):
        np.testing.assert_allclose(wrapped.moment(order), distribution.moment(order), rtol=1e-9)


NORMAL = derive("normal")
STUDENT = NORMAL.fit([1, 2, 3, 4, 5])  # 4 degrees of freedom, centre 3, scale √3


def test_moments_that_do_not_exist_are_not_finite():
    np.testing.assert_allclose(STUDENT.stats("mvsk"), [3, 6, 0, np.inf], atol=1e-9)
    np.testing.assert_equal([STUDENT.moment(order) for order in (4, 5)], [np.inf, np.nan])
    functions = math.exp, lambda y: -(y**4), lambda y: y**5, np.log
    np.testing.assert_equal([*map(STUDENT.expect, functions)], [np.inf, -np.inf, np.nan, np.nan])
    lomax = derive("exponential", signed=True).fit([-1, -2, -3])
    assert (lomax.moment(3), lomax.moment(4), lomax.stats("s")) == (-np.inf, np.inf, -np.inf)


def test_divergence_beyond_the_range_of_floats_is_detected():
    data = np.linspace(-1, 1, 20_000)
    assert NORMAL.fit(data).expect(np.exp) == np.inf
    lognormal = derive("lognormal").fit(np.exp(data))
    assert lognormal.mean() == lognormal.expect(np.sqrt) == lognormal.expect(lb=1) == np.inf


@pytest.mark.parametrize(("size", "tolerance"), [(3, 1e-5), (5, 1e-9), (30, 1e-12)])
def test_mass_beyond_the_range_of_floats_is_included(size, tolerance):
    x = np.random.default_rng(1).normal(1, 2, size)
    fit, scale = derive("lognormal").fit(np.exp(x)), x.std(ddof=1) * (1 + 1 / size) ** 0.5
    entropy = stats.t(size - 1, scale=scale).entropy() + x.mean()
    assert (fit.entropy(), fit.expect(math.log)) == pytest.approx(
        (entropy, x.mean()), abs=tolerance
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((lambda y: 1 if y > 4 else 0,), stats.t.sf(3**-0.5, 4)),
        ((lambda y: y**3 - y**2,), 66),
        ((math.cos,), math.cos(3) * 6 * float(mpmath.besselk(2, 12**0.5))),
        ((lambda y: 1, 4, 2), 2 * stats.t.sf(3**-0.5, 4) - 1),
        ((None, 1e30, None, True), 4e30 / 3),
        ((None, 3, 3 + 1e-12, True), 3),
        ((None, 3, 3), 0),
    ],
)
def test_expect_matches_formulas(arguments, expected):
    assert STUDENT.expect(*arguments) == pytest.approx(expected, rel=1e-8)


def test_expect_outside_the_support_and_for_many_samples():
    assert derive("exponential").fit([1, 2]).expect(ub=-1) == 0
    assert np.isnan(derive("exponential").fit([1, 2]).expect(ub=-1, conditional=True))
    fit = NORMAL.fit(np.random.default_rng(0).normal(size=(6, 10)), axis=1)
    assert fit.expect(lambda y: y > 0.3) == pytest.approx(fit.sf(0.3), abs=1e-9)
    assert fit.expect(lambda y: 1, ub=fit.ppf(0.2)) == pytest.approx(0.2, abs=1e-9)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_scales_change_nothing(scale):
    fit, expected = NORMAL.fit(np.arange(8) * scale), stats.t(7, 3.5, 6.75**0.5)
    actual = fit.std() / scale, fit.stats("k"), fit.entropy() - math.log(scale)
    assert actual == pytest.approx((expected.std(), 2, expected.entropy()), rel=1e-10)


def test_bulk_that_floats_do_not_resolve():
    fit = derive("normal", "location").fit([1e20, 1e20])
    assert fit.stats() == pytest.approx((1e20, 1.5), rel=1e-8)
    with pytest.raises(MinimaxError, match="subtract an offset"):
        fit.entropy()
    for scale in (1e-310, 1e306):
        assert derive("exponential").fit([scale] * 3).mean() / scale == pytest.approx(1.5)


@pytest.mark.parametrize("failure_count", [5, 999, 1000, 1001])
@pytest.mark.parametrize("level", [0.05, 0.95])
def test_independent_limit_meets_the_binomial_sum(level, failure_count):
    plug_in, n = NORMAL.fit([1, 2, 4, 7, 3.3]).plug_in, 10**9
    limit = plug_in.limit(level, n=n, k=n + 1 - failure_count)
    p, counts = plug_in.sf(limit), np.arange(failure_count - 1)
    log_ratios = np.log((n - counts) / (counts + 1) * p / (1 - p))
    terms = np.exp(n * np.log1p(-p) + np.cumsum([0, *log_ratios]))
    assert terms.sum() == pytest.approx(level, rel=1e-7)


def test_concurrent_limits_leave_the_global_precision_alone():
    """Two of the next two exponential values are below y with probability 1 − 2 S(y) + S(2y)."""
    q, precisions, precision = derive("exponential"), set(), mpmath.mp.prec

    def compute_level(size):
        fit = q.fit(np.arange(1, size + 1))
        limit = fit.limit(0.9, n=2)
        return 1 - 2 * fit.sf(limit) + fit.sf(2 * limit)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            futures = [pool.submit(compute_level, size) for size in range(2, 14)]
            while not all(future.done() for future in futures):
                precisions.add(mpmath.mp.prec)
    finally:
        sys.setswitchinterval(interval)
    assert precisions | {mpmath.mp.prec} == {precision}
    assert [future.result() for future in futures] == pytest.approx([0.9] * 12, abs=1e-8)
