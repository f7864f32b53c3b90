"""Tolerance limits, retest plans, future means, survivors and parameters."""

from itertools import product

import numpy as np
import pytest
from line_quadrature import ReferencePosterior
from scipy import integrate, special, stats

import minimaxsym as mm
from minimaxsym.predictive.counting import compute_count_tail

# Millions of revolutions: Lieblein and Zelen (1956), as given by Lawless (1982).
BEARINGS = [17.88, 28.92, 33.0, 41.52, 42.12, 45.6, 48.48, 51.84, 51.96, 54.12, 55.56, 67.8, 68.64]
BEARINGS += [68.64, 68.88, 84.12, 93.12, 98.64, 105.12, 105.84, 127.92, 128.04, 173.4]
LOW = np.array([1.0, 2.2, 2.9, 4.5, 5.1, -np.inf, 3.0, 4.0, 6.0, 6.0])
HIGH = np.array([1.0, 2.2, 2.9, 4.5, 5.1, 1.5, 3.5, np.inf, np.inf, np.inf])
BASES = {
    "normal": (stats.norm, (), 1e-8),
    "gumbel": (stats.gumbel_r, (), 1e-8),
    "laplace": (stats.laplace, (0,), 3e-5),  # the error of the reference at kinks
    "two-parameter-exponential": (stats.expon, (0,), 1e-3),
}
NORMAL, WEIBULL = mm.derive("normal"), mm.derive("weibull")
STANDARD = NORMAL.fit_summary(8, mean=0, sd=1)


@pytest.mark.parametrize("name", BASES)
def test_every_functional_matches_quadrature_under_mixed_censoring(name):
    base, kinks, tolerance = BASES[name]
    fit, reference = (
        mm.derive(name).fit(LOW, upper_bounds=HIGH),
        ReferencePosterior(base, LOW, HIGH, kinks),
    )
    average, below = reference.average_function, reference.compute_probability_below
    quantile, mean = fit.bound_quantile(0.1), fit.bound_mean(0.9)
    reliability, survivors = fit.bound_probability(3, 0.8, "upper"), fit.predict_survivors()
    results = {
        0.7: average(lambda f: f, fit.ppf(0.7)),
        0.05: below(lambda sigma: quantile - sigma * base.ppf(0.1)),
        0.9: below(lambda sigma: mean - sigma * base.mean()),
        0.8: below(lambda sigma: 3 - sigma * base.isf(reliability)),
        0.95: average(
            lambda f: (f + (1 - f) * f**2) ** 5,
            fit.limit(0.95, n=3, occasions=5, rule="california"),
        ),
        0.6: average(
            lambda f, a, b: (f - a) / (1 - a) * ((f - b) / (1 - b)) ** 2, survivors.limit(0.6), 4, 6
        ),
    }
    assert list(results.values()) == pytest.approx(list(results), abs=tolerance)
    assert not quantile.exact_coverage


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        # By independent quadrature.
        (lambda: WEIBULL.fit(BEARINGS).bound_quantile(0.1), 16.94773452),
        (lambda: WEIBULL.fit(BEARINGS).bound_probability(30), 0.772774801),
        # The factors that EnvStats documents, with more digits.
        (lambda: STANDARD.limit(0.95, n=3, k=1, occasions=10), 1.363001785),
        (lambda: STANDARD.limit(0.95, n=3, rule="california"), 1.252077167),
        (lambda: STANDARD.limit(0.95, rule="modified-california"), 0.8380232559),
        (lambda: STANDARD.limit(0.95, "lower", 4, rule="modified-california"), -0.8380232559),
    ],
)
def test_known_values(compute, expected):
    assert compute() == pytest.approx(expected, rel=1e-8)
    assert compute().exact_coverage


def test_normal_tolerance_limits_are_noncentral_t_quantiles():
    p, data = np.array([[1e-4], [0.5], [0.9]]), np.array([[1, 2, 4.0], [1e6, 1e6 + 3, 1e6 - 7]])
    low, high = NORMAL.fit(data, axis=1).bound_quantile(p, 0.98, "both")
    for bound, level in ((low, 0.01), (high, 0.99)):
        factor = stats.nct.ppf(level, 2, 3**0.5 * stats.norm.ppf(p)) / 3**0.5
        assert (bound - data.mean(1)) / data.std(1, ddof=1) == pytest.approx(
            np.tile(factor, 2), rel=1e-7
        )


def test_a_two_sided_normal_interval_has_its_exact_coverage():
    low, high = STANDARD.bound_population(0.99, 0.9)

    def compute_conditional_coverage(t):
        squared_radius = stats.ncx2.ppf(0.99, 1, t**2 / 8)
        return stats.chi2.sf(7 * squared_radius / high**2, 7) * stats.norm.pdf(t)

    assert 2 * integrate.quad(compute_conditional_coverage, 0, 9)[0] == pytest.approx(0.9, abs=1e-8)
    assert low == pytest.approx(-high)
    assert STANDARD.bound_population(0.9, side="lower") == pytest.approx(
        STANDARD.bound_quantile(0.1)
    )


def test_bounds_under_the_scale_group_are_chi_squared():
    fit = mm.derive("exponential").fit([3, 7, 10, 10], censored=[0, 0, 0, 1], censoring="type-ii")
    scales = 60 / stats.chi2.ppf([0.975, 0.025], 6)
    assert fit.bound_mean(side="both") == pytest.approx(scales, rel=1e-9)
    assert fit.bound_mean().exact_coverage
    assert fit.bound_probability(2, side="both") == pytest.approx(np.exp(-2 / scales), rel=1e-9)
    assert fit.parameters.loc["rate"].tolist() == pytest.approx([0.1, *(1 / scales[::-1])])
    low, high = fit.bound_population(0.8, 0.9)
    rates = stats.gamma.ppf((np.arange(10**5) + 0.5) / 10**5, 3) / 30
    assert np.mean(np.exp(-low * rates) - np.exp(-high * rates) > 0.8) == pytest.approx(
        0.9, abs=3e-5
    )


@pytest.mark.parametrize(
    ("name", "base", "log_mean"),
    [
        ("lognormal", stats.norm, lambda sigma: sigma**2 / 2),
        ("weibull", stats.gumbel_l, lambda sigma: special.gammaln(1 + sigma)),
        (
            "loglogistic",
            stats.logistic,
            lambda s: np.where(s < 1, -np.log(abs(np.sinc(s))), np.inf),
        ),
    ],
)
def test_the_mean_under_a_log_transform(name, base, log_mean):
    x = np.log(BEARINGS[::2])
    bound = mm.derive(name).fit(BEARINGS[::2]).bound_mean()
    reference = ReferencePosterior(base, x, x, step=0.02)
    below = reference.compute_probability_below(lambda sigma: np.log(bound) - log_mean(sigma))
    assert below == pytest.approx(0.95, abs=1e-7)
    assert not bound.exact_coverage


def test_the_mean_under_other_transforms():
    fit = mm.derive("exp(-z)", "scale", support="z > 0", transform="y^2").fit([1, 2, 3])
    scale = 28 / stats.chi2.ppf(0.05, 6)
    assert fit.bound_mean() == pytest.approx((np.pi * scale) ** 0.5 / 2, rel=1e-8)
    x, rng = np.array([-1, 0.5, 0, 1, 2.5, 1.2, 0.3, 2]), np.random.default_rng(0)
    bound = mm.derive("normal", transform="log(y/(1 - y))").fit(special.expit(x)).bound_mean(0.8)
    sigma = x.std(ddof=1) * (7 / rng.chisquare(7, (40_000, 1))) ** 0.5
    mu, (z, weights) = rng.normal(x.mean(), sigma / 8**0.5), special.roots_hermitenorm(30)
    means = special.expit(mu + sigma * z) @ weights / weights.sum()
    assert np.mean(means < bound) == pytest.approx(0.8, abs=0.006)


def test_a_mean_that_may_not_exist_has_no_finite_bound():
    assert mm.derive("pareto").fit([1, 5, 30, 400]).bound_mean() == np.inf
    assert mm.derive("levy").fit([1, 5, 30]).bound_mean(side="lower") == np.inf
    with pytest.raises(mm.MinimaxError, match="no mean"):
        mm.derive("cauchy").fit([1, 2, 4]).bound_mean()


def test_a_decreasing_transform_mirrors_every_result():
    fit = mm.derive("gumbel").fit(LOW, upper_bounds=HIGH)
    mirror = mm.derive("exp(-z - exp(-z))", "location-scale", transform="-y")
    mirror = mirror.fit(-HIGH, upper_bounds=-LOW)
    assert mirror.bound_quantile(0.8, side="upper") == pytest.approx(-fit.bound_quantile(0.2))
    assert mirror.bound_mean() == pytest.approx(-fit.bound_mean(side="lower"))
    assert mirror.compute_power(-1, 0.9, "lower") == pytest.approx(fit.compute_power(1, 0.9))


def test_reliability_is_zero_where_the_support_may_end():
    fit = mm.derive("uniform", "scale").fit([1, 2, 4])
    expected = [1, 1 - 3 / (4 / 0.95 ** (1 / 3)), 0]
    assert fit.bound_probability([-1, 3, 5]) == pytest.approx(expected, rel=1e-9, abs=0)


def test_tolerance_limits_have_exact_coverage_in_simulated_life_tests():
    lives = np.sort(stats.weibull_min.rvs(1.5, size=(3000, 5), random_state=1))
    lives[:, 3:] = lives[:, 2:3]
    fit = WEIBULL.fit(lives, censored=[0, 0, 0, 1, 1], censoring="type-ii", axis=1)
    covered = fit.bound_quantile(0.1, 0.9) < stats.weibull_min.ppf(0.1, 1.5)
    assert covered.mean() == pytest.approx(0.9, abs=3 * (0.09 / 3000) ** 0.5)


def test_a_quantile_that_no_parameter_moves_is_its_own_bound():
    fit = mm.derive("normal", "scale").fit([1, -2, 3])
    assert fit.bound_quantile(0.5) == pytest.approx(0, abs=1e-9)
    expected = stats.norm.ppf(0.500001) * (14 / stats.chi2.ppf(0.95, 3)) ** 0.5
    assert fit.bound_quantile(0.500001) == pytest.approx(expected, rel=1e-7)


def test_extreme_quantiles_do_not_disturb_one_another():
    p = np.array([1e-12, 1e-3, 0.1, 1 - 1e-12])
    expected = 21 / stats.gamma.ppf(0.95, 0.27) * stats.gamma.ppf(p[1:], 0.03)
    bounds = mm.derive("gamma").fit([1, 2, 4] * 3, k=0.03).bound_quantile(p)
    assert bounds[1:] == pytest.approx(expected, rel=1e-7, abs=0)
    far = mm.derive("cauchy", "location").fit([2, 3, 5, 4]).bound_quantile(1e-12)
    assert far == pytest.approx(stats.cauchy.ppf(1e-12), rel=1e-8)


@pytest.mark.parametrize("k", [0.016, 1e4])
def test_the_gamma_mean_at_extreme_shapes(k):
    expected = 21 * k / stats.gamma.ppf(0.05, 9 * k)
    assert mm.derive("gamma").fit([1, 2, 4] * 3, k=k).bound_mean() == pytest.approx(
        expected, rel=1e-8
    )


def test_power_against_a_shift():
    known = mm.derive("normal", "location").fit([1, 3], sigma=2).compute_power(1, 0.9)
    assert known == pytest.approx(stats.norm.sf(stats.norm.ppf(0.9) - 1.5**-0.5), rel=1e-8)
    shifts = np.array([0, 1, 3])
    critical = stats.t.ppf(0.95, 7)
    expected = stats.nct.sf(critical, 7, shifts / (9 / 8) ** 0.5)
    assert STANDARD.compute_power(shifts, 0.95) == pytest.approx(expected, rel=1e-8)
    rng, plan = np.random.default_rng(0), {"n": 2, "k": 1, "occasions": 6}
    background, future = rng.normal(size=(10**5, 8)), rng.normal(2, size=(10**5, 2))
    limits = background.mean(1) + STANDARD.limit(0.9, **plan) * background.std(1, ddof=1)
    power = STANDARD.compute_power(2, 0.9, shifted_occasions=1, **plan)
    assert power == pytest.approx(np.mean(future.min(1) > limits), abs=0.005)


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (lambda: STANDARD, stats.t(7, scale=(1 / 8 + 1 / 4) ** 0.5)),
        (lambda: mm.derive("exponential").fit([1, 2, 5]), stats.betaprime(4, 3, scale=2)),
        (lambda: mm.derive("gamma").fit([1, 2, 5], k=0.3), stats.betaprime(1.2, 0.9, scale=2)),
        (lambda: mm.derive("cauchy", "location").fit([3]), stats.cauchy(3, 2)),
    ],
)
def test_future_means(fit, expected):
    mean = fit().predict_mean(4)
    assert mean.ppf([0.05, 0.99]) == pytest.approx(expected.ppf([0.05, 0.99]), rel=1e-8)
    assert mean.pdf(1.5) == pytest.approx(expected.pdf(1.5), rel=1e-8)


def test_a_retest_plan_on_geometric_means_of_censored_data():
    fit = mm.derive("lognormal").fit(np.exp(LOW), upper_bounds=np.exp(HIGH))
    limit = fit.predict_mean(3).limit(0.9, n=2, k=1)
    passing = ReferencePosterior(stats.norm, LOW, HIGH).average_function(
        lambda f: 1 - stats.norm.sf(3**0.5 * stats.norm.ppf(f)) ** 2, np.log(limit)
    )
    assert passing == pytest.approx(0.9, abs=1e-7)


def test_exponential_survivors_are_as_new_whatever_their_ages():
    fit = mm.derive("exponential").fit([3, 7, 5, 10], counts=[1, 1, 2, 3], censored=[0, 0, 1, 1])
    remaining = fit.predict_survivors(remaining=True)
    assert remaining.sf([1e-9, 20]) == pytest.approx(fit.sf([1e-9, 20]), rel=1e-9)
    assert remaining.cdf(1e-9) == pytest.approx(fit.cdf(1e-9), rel=1e-5)
    for side, k in (("upper", 2), ("lower", 4), ("both", 3)):
        assert remaining.limit(0.9, side, k=k) == pytest.approx(
            fit.limit(0.9, side, 5, k), rel=1e-8
        )
    oldest = fit.predict_survivors(10)
    assert oldest.limit(0.9) == pytest.approx(10 + fit.limit(0.9, n=3), rel=1e-8)
    assert oldest.plug_in.median() == pytest.approx(10 + 25 * np.log(2))
    assert fit.predict_survivors().pdf(8) == pytest.approx(0.4 * fit.pdf(3))


def test_counts_of_unequal_probabilities_match_enumeration():
    within, counts = np.array([1e-9, 0.3, 0.9]), np.array([1, 4, 3])
    masses = np.zeros(9)
    for outcome in product(*(range(count + 1) for count in counts)):
        masses[sum(outcome)] += stats.binom.pmf(outcome, counts, within).prod()
    for k in range(1, 9):
        tails = [
            compute_count_tail(1 - within[:, None], within[:, None], counts, k, h) for h in (0, 1)
        ]
        assert np.ravel(tails) == pytest.approx(
            [masses[:k].sum(), masses[k:].sum()], rel=1e-12, abs=0
        )


def test_parameters_as_the_field_reports_them():
    fit = WEIBULL.fit(BEARINGS)
    shape, _, scale = stats.weibull_min.fit(BEARINGS, floc=0)
    assert fit.parameters["estimate"].tolist() == pytest.approx([shape, scale], rel=1e-5)
    assert fit.parameters.loc["scale", "lower"] == pytest.approx(
        fit.bound_quantile(1 - 1 / np.e, 0.975)
    )
    assert repr(fit) == "<weibull predictive from 23 values: shape 2.10206, scale 81.8783>"
    mean, sd = STANDARD.estimate_parameters(0.9).values()
    assert mean[1:] == pytest.approx(stats.t.interval(0.9, 7, scale=8**-0.5), rel=1e-8)
    assert sd[1:] == pytest.approx((7 / stats.chi2.ppf([0.95, 0.05], 7)) ** 0.5, rel=1e-8)


def test_a_test_with_no_failures_gives_the_classical_bound():
    fit = mm.derive("weibull", "scale").fit([400, 500], counts=[3, 2], censored=[1, 1], k=2)
    scale = ((3 * 400**2 + 2 * 500**2) / np.log(10)) ** 0.5
    assert fit.bound_quantile(0.1, 0.9) == pytest.approx(stats.weibull_min.ppf(0.1, 2, scale=scale))
    assert fit.bound_mean(0.9, "lower") == pytest.approx(scale * np.pi**0.5 / 2)
    assert not (fit.is_proper or fit.bound_probability(100).exact_coverage)
    # Nonparametric success run: 0.05^(1/59) = 0.9505.
    non_detects = mm.derive("normal", "location").fit([2], counts=[59], left_censored=[1])
    assert non_detects.bound_probability(2, side="upper") == pytest.approx(1 - 0.05 ** (1 / 59))
    for call in (fit.median, fit.bound_mean, lambda: fit.bound_population(0.9)):
        with pytest.raises(mm.MinimaxError, match=r'improper.*side="lower"'):
            call()
    assert fit.update([450]).is_proper


def test_the_probability_plot_shows_kaplan_meier_positions():
    fit = WEIBULL.fit([2, 3, 5, 7, 8, 8], censored=[0, 1, 0, 0, 0, 1])
    lines = {line.get_label(): line for line in fit.plot_probability().axes[0].lines}
    cdf = stats.ecdf(stats.CensoredData([2, 5, 7, 8], right=[3, 8])).cdf
    middles = (cdf.evaluate([2, 5, 7, 8]) + cdf.evaluate([1, 4, 6, 7])) / 2
    assert lines["data"].get_ydata() == pytest.approx(stats.gumbel_l.ppf(middles), abs=1e-6)
    assert lines["right-censored"].get_xdata().tolist() == [3, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: STANDARD.bound_quantile(10), "p must be between 0 and 1, not 10"),
        (lambda: STANDARD.bound_mean(95), "write 95% as 0.95"),
        (lambda: STANDARD.bound_probability(1, side="left"), "not 'left'"),
        (lambda: STANDARD.limit(0.9, n=3, k=1, rule="california"), "takes no k=1"),
        (lambda: STANDARD.limit(0.9, rule="california"), "at least 2, not 1"),
        (lambda: STANDARD.limit(0.9, n=3, rule="modified-california"), "must be 4, not 3"),
        (lambda: STANDARD.limit(0.9, occasions=0), "occasions"),
        (lambda: STANDARD.compute_power(np.nan, 0.9), "shift"),
        (lambda: STANDARD.predict_survivors(), "no unit survives"),
        (lambda: STANDARD.plot_probability(), "pass them as data="),
        (lambda: WEIBULL.fit(BEARINGS).predict_mean(2), "no known density"),
        (lambda: NORMAL.fit(LOW, upper_bounds=HIGH).predict_survivors(5), "age=5"),
        (lambda: NORMAL.fit(LOW, upper_bounds=HIGH).predict_survivors().limit(0.9, n=2), "n=2"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(mm.MinimaxError, match=message):
        call()
