"""Censored data of every kind, alone and after sufficient statistics."""

import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm

WEIBULL = mm.derive("weibull")


def compute_cauchy_marginal(values, bounds, counts):
    """Gauss-Legendre panels graded around each value in μ, and the trapezoid rule in log σ."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    points, total = np.unique([*values, *bounds]), 0
    for sigma in np.exp(np.arange(-14, 20, 0.25)):
        distances = sigma * np.geomspace(0.1, 1e10, 40)
        edges = np.unique(np.add.outer(points, [0, *distances, *-distances]))
        half_widths = np.diff(edges)[:, None] / 2
        mu = (edges[:-1, None] + half_widths * (1 + nodes))[..., None]
        densities = sigma / np.pi / (sigma**2 + (values - mu) ** 2)
        tails = (np.arctan2(sigma, bounds - mu) / np.pi) ** counts
        total += np.sum(densities.prod(-1) * tails.prod(-1) * half_widths * weights)
    return total


@pytest.mark.parametrize(("bounds", "counts"), [([4], [30]), ([400], [5]), ([2.5, 10], [3, 300])])
def test_heavy_tails_with_many_censored_values(bounds, counts):
    censored = [False] * 3 + [True] * len(bounds)
    fit = mm.derive("cauchy").fit([1, 2, 3, *bounds], counts=[1, 1, 1, *counts], censored=censored)
    after, before = (compute_cauchy_marginal(x, bounds, counts) for x in ([1, 2, 3, 6], [1, 2, 3]))
    assert fit.pdf(6) == pytest.approx(after / before, rel=1e-7)


def test_the_censored_exponential_is_lomax():
    data = stats.CensoredData(uncensored=[1, 2, 4], right=[5, 6])
    fit = mm.derive("exponential").fit(data)
    assert fit.sf(3) == pytest.approx(stats.lomax.sf(3, 3, scale=18), rel=1e-9)


def test_coverage_is_exact_under_type_ii_censoring():
    lifetimes = np.sort(stats.weibull_min.rvs(2, size=(4000, 6), random_state=4))
    lifetimes[:, 3:] = lifetimes[:, 2:3]
    fit = WEIBULL.fit(lifetimes, censored=[0, 0, 0, 1, 1, 1], axis=1, censoring="type-ii")
    probabilities = stats.weibull_min.cdf(fit.ppf(0.1), 2)
    assert abs(probabilities.mean() - 0.1) < 3.5 * stats.sem(probabilities)
    assert fit.exact_coverage.all()


@pytest.mark.parametrize("name", ["weibull", "lognormal", "exponential"])
def test_exact_coverage_is_not_inferred_from_ties(name):
    q, data, censored = mm.derive(name), [3, 7, 10, 10, 10], [0, 0, 0, 1, 1]
    assert not q.fit(data, censored=censored).exact_coverage
    assert q.fit(data, censored=[0] * 5).exact_coverage
    declared = q.fit(data, censored=censored, censoring="type-ii")
    assert declared.exact_coverage
    assert declared.update([5]).exact_coverage
    assert not declared.update([7], censored=[1]).exact_coverage
    assert q.fit(data[:3]).update([10, 10], censored=[1, 1], censoring="type-ii").exact_coverage


def test_type_ii_censoring_is_checked_against_the_data():
    with pytest.raises(mm.MinimaxError, match="censored value 10 equals none"):
        WEIBULL.fit([3, 7, 9, 10], censored=[0, 0, 0, 1], censoring="type-ii")
    with pytest.raises(mm.MinimaxError, match="not 'type-i'"):
        WEIBULL.fit([3, 7, 9, 9], censored=[0, 0, 0, 1], censoring="type-i")


@pytest.mark.parametrize("name", ["normal", "lognormal", "uniform", "exponential", "rayleigh"])
def test_statistics_stand_for_their_values(name):
    q, rng = mm.derive(name), np.random.default_rng(0)
    first, second, bounds = 5 + rng.random(1200), 5.2 + rng.random(1100), [5.5, 6.3]
    merged = q.fit(first).update(bounds[:1], censored=[1])
    merged = merged.merge(q.fit(second).update(bounds[1:], censored=[1]))
    censored = np.arange(2302) >= 2300
    expected = q.fit([*first, *second, *bounds], censored=censored)
    assert merged.m == 2302
    assert merged.logpdf([5.1, 6.25]) == pytest.approx(expected.logpdf([5.1, 6.25]), abs=1e-8)
    assert merged.log_marginal == pytest.approx(expected.log_marginal, abs=1e-7)


def test_a_proper_prior_needs_no_exact_value():
    fit = mm.derive("exponential", prior="exp(-1/sigma)/sigma^2").fit([1, 2], censored=[1, 1])
    assert fit.sf([1, 9]) == pytest.approx(stats.lomax.sf([1, 9], 1, scale=4), rel=1e-9)
    assert fit.median() == pytest.approx(4)
    # The two values are jointly normal with correlation 1/2, whose orthant probability is 1/3.
    fit = mm.derive("normal", "location", prior="exp(-mu^2/2)").fit([0], censored=[1])
    assert fit.sf(0) == pytest.approx(2 / 3, rel=1e-9)
    fit = mm.derive("normal", prior="exp(-(mu^2+1)/(2*sigma^2))/sigma^4").fit([0], censored=[1])
    assert fit.sf(0) == pytest.approx(2 / 3, rel=1e-9)


@pytest.mark.parametrize("prior", [None, "jeffreys", "exp(-sigma)"])
def test_censored_values_alone_do_not_bound_a_flat_location(prior):
    with pytest.raises(mm.MinimaxError, match=r"uncensored|diverges"):
        mm.derive("normal", prior=prior).fit([1, 2, 3], censored=[1, 1, 1])


def test_a_censored_value_can_make_jeffreys_posterior_proper():
    fit = mm.derive("normal", prior="jeffreys").fit([1, 5], censored=[0, 1])
    assert fit.pdf(1) == pytest.approx(3 / 64, rel=1e-9)


# EPA (2009), Unified Guidance, example 15-1: manganese in ppb, with non-detects at 2 and 5.
MANGANESE = [12.1, 16.9, 21.6, 7.7, 53.6, 9.5, 45.9, 5.3, 12.6, 106.3, 34.5, 6.3, 11.9, 10, 77.2]
MANGANESE += [17.9, 22.7, 3.3, 8.4]


def test_every_way_to_state_non_detects_agrees():
    q, flags, counts = mm.derive("lognormal"), [0] * 19 + [1, 1], [1] * 19 + [3, 3]
    fits = [
        q.fit([*MANGANESE, 2, 5], left_censored=flags, counts=counts),
        q.fit(stats.CensoredData(MANGANESE, left=[2, 5] * 3)),
        q.fit([*MANGANESE, 0, 0], upper_bounds=[*MANGANESE, 2, 5], counts=counts),
        q.fit(MANGANESE).update([-np.inf] * 2, upper_bounds=[2, 5], counts=[3, 3]),
    ]
    assert [fit.ppf(0.95) for fit in fits] == pytest.approx([106.5386512] * 4, rel=1e-8)
    assert {fit.m for fit in fits} == {25}


def test_inspection_data_have_no_exact_value():
    """Cracks in 167 turbine parts: Nelson (1982), as `cracks` in R's survival package."""
    days = [0, 186, 606, 902, 1077, 1209, 1377, 1592, 1932, np.inf]
    counts = [5, 16, 12, 18, 18, 2, 6, 17, 73]
    fit = WEIBULL.fit(days[:-1], upper_bounds=days[1:], counts=counts)
    assert fit.ppf(0.1) == pytest.approx(468.911284, rel=1e-8)
    intervals = np.repeat(np.c_[days[:-1], days[1:]], counts, axis=0)
    with np.errstate(divide="ignore"):
        shape, _, scale = stats.weibull_min.fit(stats.CensoredData(interval=intervals), floc=0)
    assert fit.plug_in.median() == pytest.approx(scale * np.log(2) ** (1 / shape), rel=1e-5)


@pytest.mark.parametrize("name", ["weibull", "laplace", "uniform", "exponential", "cauchy"])
def test_narrow_intervals_tend_to_exact_values(name):
    q, values = mm.derive(name), np.array([1.0, 2.5, 3.0, 7.0])
    fit, exact = q.fit(values - 2**-30, upper_bounds=values + 2**-30), q.fit(values)
    assert fit.cdf(4) == pytest.approx(exact.cdf(4), rel=1e-7)
    assert fit.log_marginal == pytest.approx(exact.log_marginal + 4 * np.log(2**-29), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "low", "high"),
    [
        (("normal",), [0, 1], [1, 2]),
        (("cauchy",), [0, 1, 1], [1, 2, 2]),
        (("uniform",), [0, 1, 5], [2, 3, 5]),
        (("exponential",), [-np.inf, 1], [3, np.inf]),
        (("normal", "location"), [-np.inf, 1], [3, np.inf]),
    ],
)
def test_a_further_censored_value_multiplies_the_marginal_by_its_probability(family, low, high):
    fit = mm.derive(*family).fit(low, upper_bounds=high)
    for start, end in ((0.5, 2.5), (-np.inf, 0.7)):
        change = fit.update([start], upper_bounds=[end]).log_marginal - fit.log_marginal
        assert np.exp(change) == pytest.approx(fit.cdf(end) - fit.cdf(start), rel=1e-7)


@pytest.mark.parametrize(
    ("family", "low", "high", "cause"),
    [
        (("weibull",), [0, 0, 10, 14, 18], [14, 22, np.inf, np.inf, np.inf], "scale grows"),
        (("normal",), [1, -np.inf, 4], [2, 0, np.inf], "scale grows"),
        (("normal",), [1, 2], [3, 4], "single point"),
        (("cauchy",), [2, 1, 0], [2, 3, np.inf], "single point"),
        (("normal",), [-np.inf] * 3, [1, 2, 3], "one direction only"),
        (("cauchy", "location"), [-np.inf, 1, 2], [0, np.inf, np.inf], "too weakly"),
        (("normal", "scale"), [-np.inf, 2], [-1, np.inf], "scale grows"),
    ],
)
def test_improper_posteriors_are_refused_with_the_cause(family, low, high, cause):
    with pytest.raises(mm.MinimaxError, match=f"improper.*{cause}"):
        mm.derive(*family).fit(low, upper_bounds=high)


def test_samples_may_differ_in_their_censoring():
    low, high = [[1, 2, 0, 5], [1, 0, 3, 5]], [[1, 2, 3, np.inf], [1, np.inf, 3, 6]]
    expected = [WEIBULL.fit(a, upper_bounds=b).ppf(0.2) for a, b in zip(low, high, strict=True)]
    assert WEIBULL.fit(low, upper_bounds=high, axis=1).ppf(0.2) == pytest.approx(expected)
    assert expected[1] == pytest.approx(WEIBULL.fit([1, 3, 5], upper_bounds=[1, 3, 6]).ppf(0.2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper_bounds": [1, 1, 3]}, "is 1 for the value 2"),
        ({"upper_bounds": [1, np.nan, 3]}, "inf if it is right-censored"),
        ({"censored": [1, 0, 0], "left_censored": [1, 0, 0]}, "flagged by both"),
        ({"censored": [1, 0, 0], "upper_bounds": [2, 2, 3]}, "entry is 2"),
        ({"left_censored": [0, 2, 0]}, "left_censored must be true or false"),
        ({"upper_bounds": [2, 2, 3], "censoring": "type-ii"}, "hold intervals"),
    ],
)
def test_contradictory_censoring_is_refused(options, message):
    with pytest.raises(mm.MinimaxError, match=message):
        WEIBULL.fit([1, 2, 3], **options)
