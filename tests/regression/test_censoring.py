"""Censored regressions, their bounds and their refusals, against independent routes."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from censored_regression import CensoredLine
from pytest import approx
from regression_quadrature import compute_polytope_cdf
from scipy import special, stats

import minimaxsym as mm

X = np.array([0.0, 0, 0, 1, 1, 1, 2, 2, 2])
LOWER = np.array([1.1, 0.4, -np.inf, 1.9, 1.0, 2.6, 2.4, 3.3, 3.8])
UPPER = np.array([1.1, 0.4, 0.2, 1.9, 1.7, np.inf, 2.4, 3.6, np.inf])
COUNTS = np.array([2, 1, 2, 3, 2, 1, 2, 1, 2])
VALUES, ROW = np.where(np.isfinite(LOWER), LOWER, UPPER), 2.5
OPTIONS = {
    "counts": COUNTS,
    "left_censored": np.isinf(LOWER),
    "upper_bounds": UPPER,
}
# Nelson and Hahn's motorette test, as in R's survival::imotor: degrees, hours, failed, units.
MOTORS = pd.DataFrame(
    [
        (150, 8064, 0, 10),
        *[(170, hours, 1, 1) for hours in (1764, 2772, 3444, 3542, 3780, 4860, 5196)],
        (170, 5448, 0, 3),
        *[(190, 408, 1, 2), (190, 1344, 1, 2), (190, 1440, 1, 1), (190, 1680, 0, 5)],
        *[(220, 408, 1, 2), (220, 504, 1, 3), (220, 528, 0, 5)],
    ],
    columns=["degrees", "hours", "failed", "units"],
)


@cache
def fit_line(errors):
    distribution = {"normal": stats.norm, "logistic": stats.logistic}[errors]
    line = CensoredLine(distribution, X, LOWER, UPPER, COUNTS, ROW)
    a, b, sigma, masses = line.build_rule()
    fit = mm.regress(X, VALUES, errors=errors, **OPTIONS)

    def compute_cdf(y, x=ROW):
        return distribution.cdf((y - a - b * (x - ROW)) / sigma)

    return fit, line, compute_cdf, masses / masses.sum(), masses.sum()


@pytest.mark.parametrize("errors", ["normal", "logistic"])
def test_every_kind_of_censoring_matches_a_product_rule(errors):
    fit, line, compute_cdf, weights, total = fit_line(errors)
    predictive, z = fit.predict(ROW), line.distribution.ppf(0.1)
    assert (weights * compute_cdf(predictive.ppf(0.2))).sum() == approx(0.2, abs=1e-6)
    bound = predictive.bound_quantile(0.1)
    assert line.build_rule(bound, z)[-1].sum() / total == approx(0.05, abs=5e-6)
    assert predictive.bound_probability(bound) == approx(0.9, abs=2e-5)
    assert line.build_rule(predictive.bound_mean())[-1].sum() / total == approx(0.95, abs=5e-6)
    plan = 1 - (1 - compute_cdf(predictive.limit(0.9, n=3, k=1, occasions=4))) ** 3
    assert (weights * plan**4).sum() == approx(0.9, abs=5e-6)
    a, b, log_sigma = line.mle
    assert fit.parameters["estimate"].tolist() == approx([a - b * ROW, b, np.exp(log_sigma)], 1e-4)
    assert (predictive.m, predictive.exact_coverage, bound.exact_coverage) == (16, False, False)


def test_survivors_and_joint_limits_match_a_product_rule():
    fit, _, compute_cdf, weights, _ = fit_line("normal")
    last = fit.predict_survivors().limit(0.9, "upper")
    with np.errstate(all="ignore"):
        first, second = (
            np.nan_to_num(1 - (1 - compute_cdf(last, x)) / (1 - compute_cdf(age, x)))
            for x, age in ((1, 2.6), (2, 3.8))
        )
    assert (weights * first * second**2).sum() == approx(0.9, abs=5e-6)
    assert fit.predict(1).predict_survivors().cdf(last) == approx((weights * first).sum(), abs=5e-6)
    rows = fit.predict([1, 2, 3])
    level = rows.joint_limit(0.8, k=2)
    a, b, c = (compute_cdf(level, x) for x in (1, 2, 3))
    assert (weights * (a * b + a * c + b * c - 2 * a * b * c)).sum() == approx(0.8, abs=5e-6)
    low, high = rows.joint_limit(0.8, "both", common=False)
    inside = [compute_cdf(high[x - 1], x) - compute_cdf(low[x - 1], x) for x in (1, 2, 3)]
    assert (weights * np.prod(inside, axis=0)).sum() == approx(0.8, abs=5e-6)
    assert rows.cdf(low) == approx(rows.sf(high)[::-1], abs=1e-6)


def test_the_accelerated_life_test_of_motors():
    frame = MOTORS.assign(x=1000 / (MOTORS.degrees + 273.15), running=1 - MOTORS.failed)
    frame = frame[["hours", "x", "running", "units"]]
    fit = mm.regress("hours ~ .", frame, errors="weibull", censored="running", counts="units")
    predictive = fit.predict([1000 / 403.15])
    assert fit.names == ["intercept", "x"]
    assert predictive.median() == approx(43620.408, rel=1e-7)
    assert predictive.bound_quantile(0.1) == approx(13705.654, rel=1e-6)
    shape, sigma = (fit.estimate_parameters()[name] for name in ("shape", "sigma"))
    assert shape == approx(1 / np.array(sigma)[[0, 2, 1]])
    assert predictive.estimate_parameters()["shape"] == approx(shape, rel=1e-4)
    assert "23 right-censored" in repr(fit)


@pytest.mark.parametrize(
    ("errors", "constants"),
    [("weibull", {}), ("laplace", {}), ("uniform", {}), ("cauchy", {}), ("gamma", {"k": 2})],
)
def test_with_no_predictor_it_is_the_fit_on_the_line(errors, constants):
    values = [1.2, 2.0, 2.7, 0.8, 3.0, 1.5, 0.0]
    options = {
        "upper_bounds": [1.2, 2.0, 2.7, 0.8, np.inf, 2.4, 1.1],
        "left_censored": [0, 0, 0, 1, 0, 0, 0],
        "counts": [1, 2, 1, 1, 2, 2, 1],
    }
    fit = mm.regress(np.empty((7, 0)), values, errors=errors, **options, **constants)
    predictive, expected = fit.predict([]), mm.derive(errors).fit(values, **options, **constants)
    assert predictive.cdf(3.3) == approx(expected.cdf(3.3), abs=2e-7)
    assert fit.log_marginal == approx(expected.log_marginal, abs=1e-6)
    if errors in ("weibull", "cauchy"):
        assert predictive.bound_quantile(0.2, 0.8) == approx(
            expected.bound_quantile(0.2, 0.8), 2e-4
        )
    if errors == "gamma":  # an arithmetic mean, although the logarithm is linear
        assert predictive.predict_mean(3).sf(3) == approx(expected.predict_mean(3).sf(3), abs=1e-5)
        assert predictive.parameters.values == approx(expected.parameters.values, rel=1e-4)


@pytest.mark.parametrize("errors", ["normal", "gumbel", "laplace", "two-parameter-exponential"])
def test_counts_equal_repeated_rows(errors):
    counts, weights = np.array([2, 0, 2, 3, 1, 1, 2, 1, 2]), 1 + X if errors == "normal" else None
    fit = mm.regress(X, VALUES, weights=weights, errors=errors, counts=counts)
    repeated = [None if a is None else a.repeat(counts) for a in (X, VALUES, None, weights)]
    expected = mm.regress(*repeated, errors=errors)
    row = (ROW, None if weights is None else 2)
    assert fit.predict(*row).cdf(4.5) == approx(expected.predict(*row).cdf(4.5), abs=2e-7)
    assert fit.log_marginal == approx(expected.log_marginal, abs=1e-6)
    if errors == "normal":
        assert fit.code_lengths[-1] == approx(expected.code_lengths[-2:].sum())
        assert fit.parameters.values == approx(expected.parameters.values)


def test_an_update_equals_a_fit_to_all_the_rows():
    fit = mm.regress(X[:7], VALUES[:7], **{key: v[:7] for key, v in OPTIONS.items()})
    updated = fit.predict(2).update(LOWER[7:], upper_bounds=UPPER[7:], counts=COUNTS[7:])
    assert updated.cdf(3) == approx(fit_line("normal")[0].predict(2).cdf(3), abs=1e-7)


def test_a_decreasing_transform_swaps_the_bounds():
    errors = mm.derive("logistic", transform="-y")
    fit = mm.regress(X, VALUES, errors=errors, **OPTIONS).predict(ROW)
    expected = fit_line("logistic")[0].predict(ROW)
    assert fit.cdf(4) == approx(expected.cdf(4), abs=1e-7)
    assert fit.bound_quantile(0.1) == approx(expected.bound_quantile(0.1), rel=2e-5)


def test_normal_bounds_have_their_closed_forms():
    fit, count = mm.regress(X, VALUES), len(X)
    rows, leverages = fit.predict([0.5, 4]), 1 / count + (np.array([0.5, 4]) - 1) ** 2 / 6
    factors = stats.nct.ppf(0.95, count - 2, special.ndtri(0.9) / leverages**0.5) * leverages**0.5
    assert rows.bound_quantile(0.9, side="upper") == approx(rows.median() + fit.sigma * factors)
    scales = fit.sigma * np.sqrt(leverages + 1 / 4)
    assert rows.predict_mean(4).ppf(0.9) == approx(stats.t.ppf(0.9, 7, rows.median(), scales))
    same = fit.predict([4, 4, 4]).joint_limit(0.9, k=2)
    assert same == approx(fit.predict(4).limit(0.9, n=3, k=2), rel=1e-5)
    assert not same.exact_coverage
    assert fit.predict([3, 4]).joint_limit(0.9, common=False).exact_coverage
    correlated = mm.regress(X, VALUES, cov=np.eye(9)).predict(4, cov=np.eye(10)[-1] + 0.1)
    assert correlated.bound_mean() == approx(fit.predict(4).bound_mean())


def test_type_ii_coverage_is_exact_only_if_each_row_stops_at_its_own_failure():
    x, options = [0, 0, 0, 1, 1, 1], {"censored": [0, 0, 1, 0, 0, 1], "censoring": "type-ii"}
    assert mm.regress(x, [1, 2, 2, 3, 5, 5], **options).predict(2).exact_coverage
    assert not mm.regress(x, [1, 2, 5, 3, 5, 5], **options).exact_coverage
    with pytest.raises(mm.MinimaxError, match="6 equals none"):
        mm.regress(x, [1, 2, 2, 3, 5, 6], **options)


def test_type_ii_bounds_cover_at_their_level():
    rng, x, trials = np.random.default_rng(0), np.repeat([0.0, 1.0], 6), 50
    options = {"counts": [1, 1, 1, 1, 1, 5] * 2, "censored": np.arange(12) % 6 == 5}
    covered = 0
    for _ in range(trials):
        lives = np.sort(rng.weibull(2, (2, 10)))[:, [0, 1, 2, 3, 4, 4]].ravel() * np.exp(x)
        fit = mm.regress(x, lives, errors="weibull", censoring="type-ii", **options).predict(2)
        covered += fit.bound_quantile(0.5, 0.75) < np.exp(2) * np.log(2) ** 0.5
    assert stats.binomtest(int(covered), trials, 0.75).pvalue > 0.02


GROUPS = {"g": list("aaabb"), "y": [1, 2, 4, 3, 5]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"censored": [0, 0, 0, 1, 1]}, r"coefficients of g\[?.*b.* one side only"),
        ({"censored": [1] * 5, "sigma": 1}, "one side only"),
        ({"censored": [0, 1, 1, 0, 1]}, "as σ grows"),
        ({"upper_bounds": [4.5, 5, 6, 6, 7]}, "as σ → 0"),
        ({"left_censored": [0, 0, 1, 0, 1], "counts": [2, 0, 1, 1, 1]}, "as σ → 0"),
        (
            {"censored": [0, 0, 0, 1, 0], "left_censored": [0, 0, 0, 0, 1], "errors": "cauchy"},
            "too weakly",
        ),
        ({"counts": [9, 1, 1, 1, 1], "censored": [0, 0, 1, 0, 0], "errors": "cauchy"}, "one plane"),
        ({"censored": "missing"}, "no column 'missing'"),
        ({"censored": [0, 0, 1, 0, 0], "cov": np.eye(5)}, "cov takes no counts or censored"),
    ],
)
def test_refusals_name_their_cause(options, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.regress("y ~ g", GROUPS, **options)


def test_bounds_on_both_sides_determine_a_group_and_touching_intervals_a_scale():
    flags = {"censored": [0, 0, 0, 1, 0], "left_censored": [0, 0, 0, 0, 1]}
    assert mm.regress("y ~ g", GROUPS, **flags).predict(["b"]).median() == approx(4, abs=1e-4)
    fit = mm.regress(np.empty((2, 0)), [1, 2], upper_bounds=[2, 3], counts=[2, 2])
    assert fit.predict([]).cdf([1.2, 2.8]).sum() == approx(1, abs=2e-7)


def test_censored_data_is_taken_only_where_it_keeps_the_row_order():
    intervals = stats.CensoredData(interval=np.column_stack([VALUES, VALUES + 0.3]))
    expected = mm.regress(X, VALUES, upper_bounds=VALUES + 0.3).predict(ROW).cdf(4)
    assert mm.regress(X, intervals).predict(ROW).cdf(4) == expected
    with pytest.raises(mm.MinimaxError, match="row of each value is lost"):
        mm.regress(X, stats.CensoredData.right_censored(VALUES, np.isinf(UPPER)))


def test_columns_and_blocks_in_other_units_or_orders_are_refused():
    frame = pd.DataFrame({"x": X, "y": VALUES, "end": VALUES + 1})
    with pytest.raises(mm.MinimaxError, match=r"the expression log\(y\)"):
        mm.regress("log(y) ~ x", frame, upper_bounds="end")
    with pytest.raises(mm.MinimaxError, match="different orders"):
        mm.regress("y ~ x", frame, censored=(frame.y > 3)[::-1])
    with pytest.raises(mm.MinimaxError, match=r"block\.loc\[x_new\.index\]"):
        mm.regress("y ~ x", frame).predict(frame[:3]).code_length(frame.y[:3][::-1])


def test_equal_weights_do_not_apply_to_a_future_row_of_another_weight():
    predictive = mm.regress(X, VALUES, 5, weights=2, errors="gumbel").predict(3, 0.1)
    expected = mm.regress(X, VALUES, 5, weights=2 + 1e-9 * X, errors="gumbel").predict(3, 0.1)
    assert predictive.cdf(9) == approx(expected.cdf(9), abs=2e-7)
    rows = np.column_stack([X**0, X]), VALUES, np.full(9, 2.0), [1, 3], 0.1
    predictive = mm.regress(X, VALUES, weights=2, errors="uniform").predict(3, 0.1)
    assert predictive.cdf(9) == approx(compute_polytope_cdf("uniform", *rows, 9), abs=2e-7)


def test_many_rows_stay_within_their_stated_error():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    y = x.sum(1) + rng.normal(size=500)
    predictive = mm.regress(x, y, errors="exp(-(z - 1)^2/2)").predict(x[:3])
    limits = mm.regress(x, y).predict(x[:3]).ppf(0.4)
    assert np.abs(predictive.cdf(limits) - 0.4).max() <= predictive.error <= 1e-5
