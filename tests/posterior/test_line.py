"""The posterior on the line: integral forms, and limits for several values."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
from family_cases import BOTH, FINITE_SUMS, ONE_INTEGRAL, TWO_INTEGRALS, derive_case, fit_case
from haar_quadrature import Case
from published import ARSENIC
from scipy import integrate, stats

import minimaxsym as mm

GUMBEL, WEIBULL, LOGISTIC, CAUCHY = map(mm.derive, ("gumbel", "weibull", "logistic", "cauchy"))


@pytest.mark.parametrize("case", FINITE_SUMS + ONE_INTEGRAL + TWO_INTEGRALS, ids=str)
def test_every_method_agrees_with_the_definition(case):
    fit, points = fit_case(case), np.array(case.points)
    marginal = case.compute_marginal(case.data)
    expected = [case.compute_marginal([*case.data, point]) / marginal for point in points]
    assert fit.pdf(points) == pytest.approx(expected, rel=2e-8)
    joint = case.compute_marginal([*case.data, *points[:2]]) / marginal
    assert math.exp(fit.joint_logpdf(points[:2])) == pytest.approx(joint, rel=2e-8)
    slopes = (fit.cdf(points + 1e-5) - fit.cdf(points - 1e-5)) / 2e-5
    assert slopes == pytest.approx(expected, rel=1e-4)
    assert fit.cdf(points) + fit.sf(points) == pytest.approx(1, abs=1e-9)
    assert fit.cdf(fit.ppf([0.01, 0.5, 0.9])) == pytest.approx([0.01, 0.5, 0.9], rel=1e-8)
    bits = derive_case(case).code_lengths([*case.data, points[0]], **case.constants)
    assert 2 ** -bits[-1] == pytest.approx(expected[0], rel=2e-8)


def test_reference_values():
    assert LOGISTIC.fit([12, 15, 17, 21, 30]).ppf(0.99) == pytest.approx(49.549647, abs=1e-6)
    lifetimes = WEIBULL.fit([3, 7, 9, 10], counts=[1, 1, 1, 200], censored=[0, 0, 0, 1])
    assert lifetimes.ppf(0.01) == pytest.approx(7.010190, abs=1e-6)
    normal = mm.derive("normal")
    interval = normal.fit([1, 2, 3, 4, 5]).limit(0.95, "both", n=2, k=1)
    assert interval == pytest.approx((0.030253, 5.969747), abs=1e-6)
    assert normal.fit(ARSENIC).limit(0.95, n=4) == pytest.approx(72.903751, abs=1e-6)


@pytest.mark.parametrize("data", [[1, 1, 2], [1, 1, 1, 2, 5]])
def test_a_divergent_marginal_is_refused(data):
    with pytest.raises(mm.MinimaxError, match=r"tied|diverge"):
        CAUCHY.fit(data)


def test_a_bimodal_posterior():
    data = np.array([-50.2, -49.7, 50.1, 49.6])

    def compute_marginal(values):
        def compute_likelihood(mu):
            return 1e12 * np.prod(1 / (np.pi * (1 + (values - mu) ** 2)))

        edges = [-np.inf, -60, -50, -40, 0, 40, 50, 60, np.inf]
        panels = pairwise(edges)
        return sum(
            integrate.quad(compute_likelihood, *ends, epsabs=0, epsrel=1e-12)[0] for ends in panels
        )

    fit = mm.derive("cauchy", "location").fit(data)
    for point in (-50, 0, 49):
        expected = compute_marginal(np.append(data, point)) / compute_marginal(data)
        assert fit.pdf(point) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["gumbel", "logistic", "laplace", "cauchy"])
@pytest.mark.parametrize(("shift", "unit"), [(0, 1e150), (0, 1e-150), (2.0**30, 1)])
def test_fits_are_equivariant_at_extreme_scales(name, shift, unit):
    q, data = mm.derive(name), np.array([1.25, 2.5, 2.5, 4, 7.75, 3])
    transformed = q.fit(shift + unit * data)
    assert transformed.cdf(shift + unit * 6) == pytest.approx(q.fit(data).cdf(6), abs=1e-9)


@pytest.mark.parametrize(
    ("q", "distribution"), [(GUMBEL, stats.gumbel_r), (LOGISTIC, stats.logistic)]
)
def test_a_large_sample_converges_to_the_family(q, distribution):
    fit = q.fit(distribution.ppf((np.arange(100_000) + 0.5) / 100_000))
    assert fit.ppf([0.01, 0.5, 0.99]) == pytest.approx(
        distribution.ppf([0.01, 0.5, 0.99]), abs=5e-4
    )
    assert (fit.mean(), fit.std()) == pytest.approx(
        (distribution.mean(), distribution.std()), abs=5e-4
    )


def test_coverage_is_exact_at_three_values():
    values = stats.gumbel_r.rvs(size=(6000, 3), random_state=2)
    exceeded = stats.gumbel_r.sf(GUMBEL.fit(values, axis=1).ppf(0.9))
    assert abs(exceeded.mean() - 0.1) < 3.5 * stats.sem(exceeded)


@pytest.mark.parametrize("name", ["gumbel", "laplace", "uniform", "lognormal"])
@pytest.mark.parametrize(("side", "k"), [("upper", 4), ("lower", 2), ("both", 3)])
def test_limits_hold_for_paths_drawn_from_the_predictive(name, side, k):
    fit = mm.derive(name).fit([12, 15, 17, 21, 30])
    limit, paths = fit.limit(0.8, side, n=4, k=k), fit.rvs(20_000, 0, n=4)
    low, high = {"upper": (-np.inf, limit), "lower": (limit, np.inf), "both": limit}[side]
    holds = ((low <= paths) & (paths <= high)).sum(1) >= k
    assert holds.mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("gumbel", stats.gumbel_r), ("logistic", stats.logistic), ("normal", stats.norm)],
)
def test_the_plug_in_matches_scipys_mle(name, distribution):
    data = [12, 15, 17, 21, 30]
    expected = distribution(*distribution.fit(data)).ppf(0.99)
    assert mm.derive(name).fit(data).plug_in.ppf(0.99) == pytest.approx(expected, rel=1e-6)


def test_update_merge_pickle_and_lambdify():
    case = Case("exp(-z-exp(-z))", BOTH)
    first, expected = GUMBEL.fit(case.data[:2]), case.q(1.2)
    fits = first.update(case.data[2:]), first.merge(GUMBEL.fit(case.data[2:]))
    for fit in (*fits, pickle.loads(pickle.dumps(fits[0]))):
        assert fit.pdf(1.2) == pytest.approx(expected, rel=1e-8)
    assert GUMBEL.lambdify("pdf")(1.2, case.data) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((95,), "write 95%"), ((0.9, "left"), "side"), ((0.9, "upper", 2, 3), "k must not")],
)
def test_invalid_limit_arguments_are_refused(arguments, cause):
    with pytest.raises(mm.MinimaxError, match=cause):
        GUMBEL.fit([1, 2, 4]).limit(*arguments)


def test_the_mle_on_a_plateau_is_its_midpoint():
    data = np.random.default_rng(0).uniform(2, 5, 300)
    fit = mm.derive("1", "location", support=(-9, 9)).fit(data)
    assert fit.plug_in.location == pytest.approx((data.min() + data.max()) / 2, abs=1e-7)


def test_moments_match_quadrature_of_the_density():
    fit = GUMBEL.fit([1, 2, 3, 4, 5, 7, 2.5, 3.5, 2.2])
    t = np.arange(-9, 9, 1 / 16)
    points = 3 + 2 * np.sinh(t)
    masses = fit.pdf(points) * 2 * np.cosh(t) / 16
    for order in range(1, 5):
        assert fit.moment(order) == pytest.approx(masses @ points**order, rel=1e-8)


def test_moments_exist_only_below_the_tail_index():
    fit = LOGISTIC.fit([1, 2, 4, 7])  # the tails have the index m - 1 = 3
    assert np.isfinite(fit.var())
    assert np.isnan(fit.moment(3))
    assert fit.moment(4) == np.inf
    assert WEIBULL.fit([1, 2, 4, 7]).mean() == np.inf


def test_a_prior_that_diverges_at_large_scales_is_refused():
    q = mm.derive("normal", prior="(1-exp(-1/sigma^2))*sigma")
    with pytest.raises(mm.MinimaxError, match="diverges"):
        q.fit([1])
    assert np.isnan(q.code_lengths([1, 2, 4])).tolist() == [True, False]


def test_a_signed_skewed_family_has_no_exact_coverage():
    values = np.random.default_rng(0).exponential(size=(300, 2))
    fit = mm.derive("two-parameter-exponential", signed=True).fit(values, axis=1)
    coverage = stats.expon.cdf(fit.ppf(0.6))
    assert abs(coverage.mean() - 0.6) > 4 * stats.sem(coverage)
    assert not np.any(fit.exact_coverage)
    assert not mm.derive("gumbel", signed=True).fit([1, 2, 4]).exact_coverage
    for name in ("normal", "uniform", "exponential"):
        assert mm.derive(name, signed=True).fit([1, 2, 4]).exact_coverage
