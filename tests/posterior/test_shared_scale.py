"""Vectors with one scale, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm

DATA = np.random.default_rng(0).normal(size=(5, 2))


def test_one_row_suffices_under_a_proper_prior():
    fit = mm.derive("normal", "location-scale", dim=2, prior="exp(-1/sigma^2)/sigma^3").fit(
        [[1, 2]]
    )
    # The variance is inverse-gamma(1, 1), and the next row has twice that variance.
    expected = stats.multivariate_t([1, 2], 2 * np.eye(2), df=2).logpdf([0, 3])
    assert fit.logpdf([0, 3]) == pytest.approx(expected, abs=1e-8)


def test_the_laplace_mle_is_the_median_and_the_mean_deviation():
    plug_in = mm.derive("laplace", "location-scale", dim=2).fit(DATA).plug_in
    median = np.median(DATA, axis=0)
    expected = stats.laplace(median, np.abs(DATA - median).mean()).logpdf([1, -2]).sum()
    assert plug_in.logpdf([1, -2]) == pytest.approx(expected, abs=1e-6)


def test_the_uniform_mle_is_the_largest_range():
    plug_in = mm.derive("uniform", "location-scale", dim=2).fit(DATA).plug_in
    expected = np.ptp(DATA, axis=0).max() ** -2
    assert plug_in.pdf(DATA) == pytest.approx(expected, rel=1e-6)
