"""Regression with errors that are not normal: `error` bounds the distance to independent values."""

import numpy as np
import pytest
from regression_quadrature import compute_group_cdf, compute_line_cdf, compute_polytope_cdf
from scipy import optimize, special, stats

import minimaxsym as mm

X = np.array([-2.0, -1.4, -0.5, 0.1, 0.4, 1.1, 1.6, 2.2])
Y = np.array([0.3, 1.9, 1.2, 2.9, 2.2, 4.8, 3.6, 4.4])
WEIGHTS = np.array([1.0, 0.4, 2.0, 1.3, 0.7, 0.5, 1.8, 1.1])
NEW_ROW, POINT = 1.5, 5.0
CLUSTERS = np.array([0, 0.5, 1, 1000, 1000.5, 1001])
EXPONENTIAL = "two-parameter-exponential"


def integrate_on_grid(distribution):
    """The cdf and density at the new row. The trapezoid rule is exact to rounding here."""
    slope, intercept = np.polyfit(X, Y, 1)
    u = np.linspace(-5, 5, 141)
    a, b = np.meshgrid(np.sinh(u) / 3, np.sinh(u) / 3)
    totals = np.zeros(3)
    for sigma in np.exp(np.linspace(-4.5, 4, 52)):
        rows = zip([*X, NEW_ROW], [*Y, POINT], strict=True)
        *z, future = ((y - intercept - slope * x) / sigma - a - b * x for x, y in rows)
        with np.errstate(all="ignore"):
            weight = np.exp(distribution.logpdf(z).sum(0)) * sigma ** (2 - len(X))
            weight *= np.outer(np.cosh(u), np.cosh(u))
            functions = 1, distribution.cdf(future), distribution.pdf(future) / sigma
            totals += [np.nansum(weight * function) for function in functions]
    return totals[1:] / totals[0]


def fit_groups(groups, **options):
    dummies = np.repeat(np.eye(len(groups))[:, 1:], [len(group) for group in groups], axis=0)
    return mm.regress(dummies, np.concatenate(groups), **options)


@pytest.mark.parametrize(
    ("errors", "constants", "distribution"),
    [
        ("gumbel", {}, stats.gumbel_r),
        ("logistic", {}, stats.logistic),
        ("student-t", {"nu": 4}, stats.t(4)),
    ],
)
def test_one_predictor_is_within_its_stated_error(errors, constants, distribution):
    predictive = mm.regress(X[:, None], Y, errors=errors, **constants).predict([NEW_ROW])
    cdf, pdf = integrate_on_grid(distribution)
    assert abs(predictive.cdf(POINT) - cdf) <= predictive.error <= 1e-7
    assert predictive.pdf(POINT) == pytest.approx(pdf, rel=2e-6)
    assert 2 ** -predictive.code_length([POINT]) == pytest.approx(pdf, rel=2e-6)


def test_weibull_lifetimes_are_mirrored_gumbel_errors_in_the_logarithm():
    predictive = mm.regress(X[:, None], np.exp(Y), errors="weibull").predict([NEW_ROW])
    expected = integrate_on_grid(stats.gumbel_l)[0]
    assert predictive.cdf(np.exp(POINT)) == pytest.approx(expected, abs=1e-7)
    assert predictive.mean() == np.inf
    in_logs = mm.regress(X, -Y, errors="gumbel").predict(NEW_ROW)
    assert predictive.expect(np.log) == pytest.approx(-in_logs.mean(), rel=1e-3)


@pytest.mark.parametrize("errors", ["laplace", "uniform", EXPONENTIAL, "cauchy"])
def test_with_no_predictor_it_is_the_family_on_the_line(errors):
    predictive = mm.regress(np.empty((len(Y), 0)), Y, errors=errors).predict(np.empty((1, 0)))
    assert predictive.cdf(POINT) == pytest.approx(mm.derive(errors).fit(Y).cdf(POINT), abs=1e-7)


@pytest.mark.parametrize("errors", ["gumbel", "uniform", "normal"])
def test_with_no_predictor_every_functional_is_that_on_the_line(errors):
    predictive = mm.regress(np.empty((len(Y), 0)), Y, errors=errors).predict([])
    expected = mm.derive(errors).fit(Y)
    for compute in (
        lambda q: q.logpdf([-1e3, 1e30]),
        lambda q: q.ppf(1e-9),
        lambda q: (*q.stats("mv"), q.entropy()),
        lambda q: q.limit(0.9, "both", n=5, k=4),
        lambda q: q.plug_in.ppf([0.2, 0.8]),
        lambda q: q.update([3, 5], censored=[0, 1]).cdf(3.5),
    ):
        assert compute(predictive) == pytest.approx(compute(expected), rel=5e-5)


def test_four_predictors_match_the_closed_form_of_a_shifted_normal():
    rng = np.random.default_rng(0)
    x, new_rows = rng.normal(size=(25, 4)), rng.normal(size=(3, 4))
    y = x @ [1, 0, -1, 2] + rng.normal(size=25)
    limits = mm.regress(x, y).predict(new_rows).ppf(0.9)
    predictive = mm.regress(x, y, errors="exp(-(z - 1)^2/2)").predict(new_rows)
    assert np.abs(predictive.cdf(limits) - 0.9).max() <= predictive.error <= 1e-5


@pytest.mark.parametrize(
    ("errors", "predictor_count", "intercept", "is_weighted", "sigma"),
    [
        ("uniform", 1, True, False, None),
        ("uniform", 1, True, True, None),
        ("uniform", 1, True, True, 3),
        ("uniform", 1, False, True, None),
        ("uniform", 2, True, False, None),
        (EXPONENTIAL, 1, True, False, None),
        (EXPONENTIAL, 1, True, True, None),
        (EXPONENTIAL, 2, False, True, None),
        (EXPONENTIAL, 2, True, True, None),
    ],
)
def test_bounded_errors_match_polytope_volumes(
    errors, predictor_count, intercept, is_weighted, sigma
):
    rng = np.random.default_rng([predictor_count, intercept, is_weighted])
    x, row = rng.normal(size=(8, predictor_count)), rng.normal(size=predictor_count)
    weights, row_weight = (WEIGHTS, 1.7) if is_weighted else (None, None)
    y = x.sum(1) + 2 * rng.random(8)
    fit = mm.regress(x, y, sigma, weights, intercept=intercept, errors=errors)
    predictive = fit.predict(row, row_weight)
    if intercept:
        x, row = np.column_stack([np.ones(8), x]), [1, *row]
    weights, value = WEIGHTS if is_weighted else np.ones(8), predictive.ppf(0.3)
    expected = compute_polytope_cdf(errors, x, y, weights, row, row_weight or 1, value, sigma)
    assert abs(expected - 0.3) <= predictive.error <= (1e-7 if len(row) <= 2 else 1e-3)


def test_bounded_errors_with_weights_or_no_intercept_have_a_rising_cdf():
    index, y = np.arange(8.0), [1, 2, 4, 7, 3, 2.5, 5, 9]
    x = np.column_stack([index, index % 2])
    predictive = mm.regress(x, y, errors=EXPONENTIAL, weights=1 + 1e-9 * index).predict([4, 0], 1)
    expected = [3.2716e-7, 1.18707e-3, 0.050632]  # by compute_polytope_cdf
    assert predictive.cdf([-50, -5, 1]) == pytest.approx(expected, rel=0.01)
    ones = mm.regress(np.ones(8), y, errors=EXPONENTIAL, intercept=False).predict([1])
    assert ones.interval(0.95) == pytest.approx(
        mm.derive(EXPONENTIAL).fit(y).interval(0.95), abs=1e-5
    )


def test_the_support_is_bounded_where_the_coefficients_are():
    predictive = mm.regress(np.ones(8), Y, 5, intercept=False, errors="uniform").predict([1])
    assert predictive.support() == pytest.approx((Y.max() - 5, Y.min() + 5))
    with pytest.raises(mm.MinimaxError, match="inside this family's support"):
        mm.regress(X, Y, sigma=0.5, errors="uniform")


class NormalMixture:
    def pdf(self, z):
        return np.exp(-((z - 2) ** 2) / 2) + np.exp(-((z + 2) ** 2) / 2)

    def cdf(self, z):
        return (special.ndtr(z - 2) + special.ndtr(z + 2)) / 2


@pytest.mark.parametrize(
    ("density", "support", "distribution", "breakpoints", "sigma"),
    [
        ("exp(-abs(z))", None, stats.laplace, [0], 0.6),
        ("exp(-z)", "z > 0", stats.expon, [0], 0.6),
        ("1 - abs(z)", "-1 < z < 1", stats.triang(0.5, -1, 2), [-1, 0, 1], 2),
        ("1/(1 + z^2)", None, stats.cauchy, [-2, 0, 2], 0.1),
        ("exp(-(z - 2)^2/2) + exp(-(z + 2)^2/2)", None, NormalMixture(), [-2, 0, 2], 0.2),
    ],
)
def test_kinks_edges_and_modes_match_nested_gauss_rules(
    density, support, distribution, breakpoints, sigma
):
    errors, rows = mm.derive(density, "location-scale", support=support), (X[:5], Y[:5])
    predictive = mm.regress(*rows, sigma, WEIGHTS[:5], errors=errors).predict(NEW_ROW, 0.8)
    arguments = *rows, WEIGHTS[:5], NEW_ROW, 0.8, predictive.ppf(0.2), [sigma]
    expected = compute_line_cdf(distribution, breakpoints, *arguments, order=8)
    assert abs(expected - 0.2) <= predictive.error <= 1e-7


def test_laplace_errors_of_unknown_scale_match_nested_gauss_rules():
    predictive = mm.regress(X[:6], Y[:6], errors="laplace").predict(NEW_ROW)
    sigmas = np.exp(np.arange(-3.5, 5, 0.35))
    expected = compute_line_cdf(
        stats.laplace, [0], X[:6], Y[:6], np.ones(6), NEW_ROW, 1, POINT, sigmas
    )
    assert abs(predictive.cdf(POINT) - expected) <= predictive.error <= 1e-7


@pytest.mark.parametrize("group_count", [3, 4])
def test_every_mode_of_cauchy_groups_counts(group_count):
    fit = fit_groups([CLUSTERS] * group_count, sigma=1, errors="cauchy")
    predictive = fit.predict(np.zeros(group_count - 1))
    assert abs(predictive.cdf(500.5) - 0.5) <= predictive.error <= 1e-5
    assert predictive.interval(0.9) == pytest.approx((-2.72, 1003.72), abs=0.005)


@pytest.mark.parametrize(("nu", "sigma"), [(1, 1), (1, None), (3, 1)])
def test_uneven_groups_match_a_product_of_integrals(nu, sigma):
    groups = [CLUSTERS * 0.7, CLUSTERS[:5], CLUSTERS[1:] + 7]
    predictive = fit_groups(groups, sigma=sigma, errors="student-t", nu=nu).predict([0, 0])
    sigmas = [sigma] if sigma else np.exp(np.arange(-4, 12, 0.25))
    expected = compute_group_cdf(stats.t(nu), groups, 0.7, sigmas)
    assert abs(predictive.cdf(0.7) - expected) <= predictive.error <= 1e-5


@pytest.mark.parametrize("predictor_count", [1, 2])
def test_mirrored_planes_have_equal_mass(predictor_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10, predictor_count))
    heights = 100 * x.sum(1) + rng.normal(size=10)
    fit = mm.regress(np.vstack([x, x]), np.append(heights, -heights), sigma=1, errors="cauchy")
    predictive = fit.predict(np.ones(predictor_count))
    assert abs(predictive.cdf(0) - 0.5) <= predictive.error <= 1e-5


def test_too_many_modes_are_refused():
    rng = np.random.default_rng(0)
    fit = mm.regress(rng.normal(size=(14, 3)), rng.normal(size=14), sigma=1e-3, errors="cauchy")
    with pytest.raises(mm.MinimaxError, match=r"above 0\.001"):
        fit.predict(np.zeros(3))


def test_a_majority_of_rows_on_one_line_is_refused_for_heavy_tails():
    with pytest.raises(mm.MinimaxError, match="6 of the 8 rows fit one plane"):
        mm.regress(X, X + np.array([0, 0, 1, 0, 0, 0, -2, 0]), errors="cauchy")


def test_the_plug_in_maximizes_the_likelihood():
    def compute_nats(parameters):
        location = parameters[0] + parameters[1] * X
        return -stats.logistic.logpdf(Y, location, np.exp(parameters[2]) / WEIGHTS**0.5).sum()

    intercept, slope, log_scale = optimize.minimize(compute_nats, [2, 1, 0], tol=1e-9).x
    plug_in = mm.regress(X, Y, weights=WEIGHTS, errors="logistic").predict([0, 3], 4).plug_in
    expected = stats.logistic.ppf(0.9, [intercept, intercept + 3 * slope], np.exp(log_scale) / 2)
    assert plug_in.ppf(0.9) == pytest.approx(expected, rel=1e-6)
    line = optimize.linprog(
        [len(X), X.sum()] * np.array(-1), np.column_stack([X**0, X]), Y, bounds=(None, None)
    )
    support = mm.regress(X, Y, errors=EXPONENTIAL).predict(NEW_ROW).plug_in.support()
    assert support[0] == pytest.approx(line.x @ [1, NEW_ROW], rel=1e-6)


def test_an_update_is_a_refit_and_a_censored_one_conditions_on_the_tail():
    predictive = mm.regress(X, Y, errors="gumbel").predict(NEW_ROW)
    refit = mm.regress([*X, NEW_ROW, NEW_ROW], [*Y, 4, 4], errors="gumbel").predict(NEW_ROW)
    updated = predictive.update([4], counts=[2])
    assert (updated.m, updated.cdf(POINT)) == (10, pytest.approx(refit.cdf(POINT), abs=1e-8))
    censored = predictive.update([POINT], censored=[True])
    both_exceed = predictive.sf(POINT) * censored.sf(POINT)
    assert predictive.limit(both_exceed, "lower", n=2) == pytest.approx(POINT, abs=1e-3)
    assert updated.exact_coverage
    assert not censored.exact_coverage
    assert not censored.update([4]).exact_coverage
    assert predictive.update([4, 4], censored=[0, 1], censoring="type-ii").exact_coverage
    with pytest.raises(mm.MinimaxError, match="type-ii"):
        predictive.update([4, 5], censored=[0, 1], censoring="type-ii")


def test_a_far_laplace_value_has_the_density_of_a_refit():
    # With an even number of rows in all, the integrand has a plateau between two kinks.
    predictive = mm.regress(X[:7], Y[:7], sigma=1, errors="laplace").predict(NEW_ROW)
    joint = predictive.logpdf(-50) + predictive.update([-50]).logpdf(POINT)
    assert joint == pytest.approx(predictive.joint_logpdf([-50, POINT]), abs=1e-6)


@pytest.mark.parametrize("errors", ["gumbel", "uniform"])
def test_estimates_are_posterior_medians(errors):
    fit = mm.regress(np.empty((len(Y), 0)), Y, sigma=5, errors=errors)
    locations = np.linspace(-15, 15, 60_001)
    distribution = stats.gumbel_r if errors == "gumbel" else stats.uniform
    masses = np.cumsum(distribution.pdf(Y[:, None], locations, 5).prod(0))
    low, median, high = locations[np.searchsorted(masses / masses[-1], [0.158655, 0.5, 0.841345])]
    assert (*fit.coefficients, *fit.standard_errors) == pytest.approx(
        (median, (high - low) / 2), abs=2e-3
    )
    assert "Numerical error" in repr(fit)
