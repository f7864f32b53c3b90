"""Regression with normal errors, against published values and the textbook formulas."""

import pickle
import subprocess
import sys
from pathlib import Path

import nist_sets
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from regression_reference import (
    add_intercept,
    build_textbook_predictive,
    compute_bits,
    generate_correlated_data,
)
from scipy import integrate, stats

import minimaxsym as mm

STACKLOSS = pd.read_csv(Path(__file__).parents[2] / "examples" / "stackloss.csv")


def test_stack_loss_gives_the_published_interval():
    fit = mm.regress("loss ~ air + temp + acid", STACKLOSS)
    assert fit.predict([72, 20, 85]).interval(0.95) == approx((16.466, 32.697), abs=5e-4)
    named = fit.predict({"acid": 85, "air": 72, "temp": 20})
    assert named.interval(0.95) == approx((16.466101539939814, 32.69735520996501), rel=1e-12)


@pytest.mark.parametrize("sigma", [None, 2.0])
def test_one_rows_formula_is_its_density(sigma):
    row = mm.regress([[1], [2], [3], [5]], [1.1, 1.9, 3.4, 4.9], sigma).predict([4])
    assert float(row.expr.subs(mm.y, 3)) == pytest.approx(row.pdf(3), rel=1e-12)


def test_weighted_interval():
    fit = mm.regress([1, 2, 3, 4, 5], [1.1, 1.9, 3.2, 3.9, 5.1], weights=[1, 1, 4, 4, 4])
    assert fit.predict(6, weights=4).interval(0.95) == approx((5.369951, 6.691759), abs=1e-6)
    with pytest.raises(mm.MinimaxError, match="new rows' weights"):
        fit.predict(6)


def test_nist_certified_values():
    fit = mm.regress(*nist_sets.load_longley())
    assert fit.sigma == approx(nist_sets.LONGLEY_SD, rel=1e-13)
    assert fit.coefficients[[0, 6]] == approx([-3482258.63459582, 1829.15146461355], rel=1e-11)
    assert fit.standard_errors[[0, 6]] == approx([890420.383607373, 455.478499142212], rel=1e-11)
    assert mm.regress(*nist_sets.load_filip()).sigma == approx(nist_sets.FILIP_SD, rel=1e-7)


@pytest.mark.parametrize("ratio", [1, 0.1])
def test_an_exact_fit_is_refused_unless_sigma_is_known(ratio):
    with pytest.raises(mm.MinimaxError, match=r"fit is exact.*column 4"):
        mm.regress(*nist_sets.build_wampler(ratio))
    fit = mm.regress(*nist_sets.build_wampler(ratio), sigma=1)
    assert fit.coefficients == approx(ratio ** np.arange(6.0), rel=1e-7)


@pytest.mark.parametrize("sigma", [None, 0.7])
@pytest.mark.parametrize("intercept", [True, False])
def test_predictives_and_code_lengths_are_the_papers(sigma, intercept):
    x, y = generate_correlated_data(30, 3, [1, 2])
    full = add_intercept(x) if intercept else x
    fit = mm.regress(x[:24], y[:24], sigma, intercept=intercept)
    actual, expected = (
        fit.predict(x[24:]),
        build_textbook_predictive(full[:24], y[:24], full[24:], sigma),
    )
    for method, point in (("logpdf", y[24:]), ("cdf", y[24:]), ("isf", 1e-6)):
        assert getattr(actual, method)(point) == approx(getattr(expected, method)(point), rel=1e-9)
    assert np.array([actual.mean(), actual.var()]) == approx(np.array(expected.stats()))
    assert actual.code_length(y[24:]) == approx(compute_bits(full, y, range(24), sigma), rel=1e-12)
    first = fit.min_observations
    assert first == full.shape[1] + (sigma is None)
    rows = [compute_bits(full[: m + 1], y[: m + 1], range(m), sigma) for m in range(first, 24)]
    assert fit.code_lengths == approx(rows, rel=1e-9)


def test_compiled_row_code_lengths_are_continuous_across_blocks():
    x, y = generate_correlated_data(20_000, 4, [1])
    weights = np.random.default_rng(1).uniform(0.1, 5, len(y))
    lengths = mm.regress(x, y, weights=weights).code_lengths
    for start, stop in ((6, 7), (6, 20_000), (8195, 8200)):
        expected = compute_bits(
            add_intercept(x)[:stop], y[:stop], range(start), weights=weights[:stop]
        )
        assert lengths[start - 6 : stop - 6].sum() == approx(expected, rel=1e-9)


def test_rows_have_no_code_until_the_earlier_ones_have_full_rank():
    x, y = np.repeat([0.0, 1.0], 6), generate_correlated_data(12, 1)[1]
    lengths = mm.regress(x, y).code_lengths
    assert np.isnan(lengths[:4]).all()
    assert lengths[4:].sum() == approx(compute_bits(add_intercept(x), y, range(7)))


@pytest.mark.parametrize("sigma", [None, 2.0])
def test_a_covariance_is_the_same_as_whitening(sigma):
    x, y = generate_correlated_data(15, 2, [1])
    cov = 0.7 ** abs(np.subtract.outer(np.arange(15), np.arange(15))) + np.diag(np.arange(15) / 9)
    root = np.linalg.cholesky(cov)
    whitened_x, whitened_y = np.linalg.solve(root, add_intercept(x)), np.linalg.solve(root, y)
    fit = mm.regress(x[:12], y[:12], sigma, cov=cov[:12, :12])
    block = fit.predict(x[12:], cov=cov[12:])
    expected = (
        compute_bits(whitened_x, whitened_y, range(12), sigma) + np.log2(np.diag(root)[12:]).sum()
    )
    assert block.code_length(y[12:]) == approx(expected, rel=1e-11)
    assert mm.regress(x, y, sigma, cov=cov).code_lengths[-3:].sum() == approx(expected, rel=1e-10)
    assert block.code_length(y[12:], 1e-5) == approx(expected - 3 * np.log2(1e-5), abs=1e-6)
    single_row = fit.predict(x[14], cov=cov[14, [*range(12), 14]])
    assert block.logpdf(y[12:])[2] == approx(-single_row.code_length([y[14]]) * np.log(2))
    with pytest.raises(mm.MinimaxError, match="independent"):
        single_row.limit(0.9, n=2)


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (-3.0, 2.0**30)])
def test_units_and_offsets_do_not_matter(scale, offset):
    x, y = (np.round(values * 1024) / 1024 for values in generate_correlated_data(20, 3, [1]))
    original, transformed = mm.regress(x, y), mm.regress(x / scale * 3 + offset, y * scale + offset)
    assert transformed.sigma == approx(abs(scale) * original.sigma, rel=1e-10)
    assert transformed.code_lengths == approx(original.code_lengths + np.log2(abs(scale)), abs=1e-8)
    log_densities = transformed.predict(x / scale * 3 + offset).logpdf(y * scale + offset)
    assert log_densities == approx(original.predict(x).logpdf(y) - np.log(abs(scale)), abs=1e-6)


def test_update_is_refitting_with_more_values_at_that_row():
    x, y = generate_correlated_data(10, 2, [1])
    updated = mm.regress(x, y).predict([1, 2]).update([0.5, 3])
    refitted = mm.regress(np.vstack([x, [[1, 2]] * 2]), [*y, 0.5, 3]).predict([1, 2])
    assert updated.interval(0.9) == approx(refitted.interval(0.9))


def test_a_limit_on_several_values_is_the_posterior_mean_of_a_binomial_tail():
    x, y = generate_correlated_data(8, 1, [1])
    limit = mm.regress(x, y, sigma=1.5).predict(2.0).limit(0.9, n=5, k=4)
    one = build_textbook_predictive(add_intercept(x), y, np.array([1, 2.0]), 1.5)
    mean = stats.norm(one.mean(), np.sqrt(one.var() - 1.5**2))
    grid = np.linspace(*mean.interval(1 - 1e-14), 401)
    coverage = mean.pdf(grid) * stats.binom.sf(3, 5, stats.norm.cdf(limit, grid, 1.5))
    assert integrate.trapezoid(coverage, grid) == approx(0.9, abs=1e-8)


def test_limits_with_unknown_sigma_have_their_coverage():
    rng, x, new = (
        np.random.default_rng(0),
        add_intercept(np.arange(6.0)),
        np.array([[1, 7], [1, 2]]),
    )
    y = rng.normal(size=6)
    fit = mm.regress(x[:, 1], y)
    low, high = fit.predict(new[:, 1:]).limit(0.9, "both", n=3)
    half_widths = (high - low) / 2 / fit.sigma
    samples = rng.normal(size=(6, 200_000))
    slopes, rss = np.linalg.lstsq(x, samples)[:2]
    errors = abs(rng.normal(size=(3, 2, 200_000)) - new @ slopes) / np.sqrt(rss / 4)
    assert (errors < half_widths[:, None]).all(axis=0).mean(axis=1) == approx(0.9, abs=0.003)


X, Y = generate_correlated_data(8, 2, [1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.c_[X, X[:, 0] - 2 * X[:, 1]]}, "column 2 is a linear function of column 0, col"),
        ({"X": np.c_[X, np.full(8, 0.1)]}, "column 2 is constant"),
        ({"X": X[:3], "y": Y[:3]}, "Too few rows"),
        ({"y": np.full(8, 0.1)}, "exact"),
        ({"y": Y[:7]}, "one value for each of the 8 rows"),
        ({"y": np.r_[Y[:7], np.nan]}, "nan in row 7"),
        ({"X": [["a", "b"]] * 8}, "real numbers"),
        ({"sigma": -1}, "positive"),
        ({"weights": np.arange(8)}, "positive"),
        ({"weights": np.ones(8), "cov": np.eye(8)}, "not both"),
        ({"cov": np.ones((8, 8))}, "positive definite"),
        ({"cov": np.tri(8)}, "symmetric"),
        ({"nu": 3}, "not a constant"),
    ],
)
def test_refusals_name_their_cause(arguments, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.regress(**{"X": X, "y": Y} | arguments)


def test_a_fit_keeps_its_own_data_and_can_be_pickled():
    x, y = X.copy(), Y.copy()
    fit = mm.regress(x, y)
    x[:], y[:] = 0, 0
    assert pickle.loads(pickle.dumps(fit)).code_lengths == approx(mm.regress(X, Y).code_lengths)


def test_a_small_fit_loads_neither_numba_nor_pandas():
    script = (
        "import sys, minimaxsym as mm\n"
        "fit = mm.regress([1, 2, 3, 4, 5], [1, 3, 2, 5, 4])\n"
        "fit.code_lengths, fit.predict(6).interval(0.9), repr(fit)\n"
        "assert not {'numba', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
