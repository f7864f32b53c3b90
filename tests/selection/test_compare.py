"""Families ranked by code length."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import minimaxsym as mm

NAMES = ["normal", "gumbel", "lognormal", "exponential", "uniform"]
DATA = np.random.default_rng(3).gumbel(10, 2, 40)


def test_with_initial_values_each_length_is_that_of_the_rest_given_them():
    ranking = mm.compare(DATA, NAMES, initial=3)
    for name in NAMES:
        expected = mm.derive(name).code_lengths(DATA)[3 - len(DATA) :].sum()
        assert ranking.code_lengths[name] == approx(expected, abs=1e-7)


def test_the_default_ignores_order_and_units():
    ranking, other = mm.compare(DATA, NAMES), mm.compare(DATA[::-1] * 1024, NAMES)
    shifted = {name: bits - 10 * (len(DATA) - 2) for name, bits in other.code_lengths.items()}
    assert shifted == approx(ranking.code_lengths, abs=1e-6)


def test_a_family_that_cannot_produce_the_data_is_listed_with_the_reason():
    ranking = mm.compare(DATA - 10, NAMES)
    assert set(ranking.rejected) == {"lognormal", "exponential"}
    assert "cannot produce" in ranking.rejected["lognormal"] and "lognormal" in repr(ranking)


def test_the_mixture_is_within_log_k_of_the_best():
    ranking = mm.compare(DATA, NAMES, initial=3)
    assert 0 < ranking.mixture_code_length - ranking.code_length <= np.log2(len(NAMES))
    longer = mm.compare([*DATA, 14.0], NAMES, initial=3)
    bits = longer.mixture_code_length - ranking.mixture_code_length
    assert ranking.predictive.code_length([14.0]) == approx(bits, abs=1e-7)
    assert ranking.predictive.cdf(ranking.predictive.ppf(0.99)) == approx(0.99, abs=1e-9)


def test_a_large_sample_reveals_its_family():
    assert mm.compare(np.random.default_rng(1).gumbel(10, 2, 3000)).best == "gumbel"


def test_sites_add_up():
    ranking = mm.compare(DATA, NAMES[:2], by=["a"] * 15 + ["b"] * 25)
    each = (mm.compare(part, NAMES[:2]).code_lengths["gumbel"] for part in (DATA[:15], DATA[15:]))
    assert ranking.code_lengths["gumbel"] == approx(sum(each))


@pytest.mark.parametrize("initial", [None, 3])
def test_update_equals_comparing_all_the_data(initial):
    predictive = mm.compare(DATA[:12], NAMES, initial=initial).predictive
    updated = predictive.update([9.0, 15.0], counts=[2, 1])
    expected = mm.compare([*DATA[:12], 9, 9, 15], NAMES, initial=initial).predictive
    assert updated.interval(0.9) == approx(expected.interval(0.9))
    assert (updated.m, updated.exact_coverage) == (15, False)


def test_a_censored_value_weighs_each_family_by_its_survival_probability():
    ranking = mm.compare(DATA[:12], NAMES, initial=3)
    censored = mm.compare([*DATA[:12], 16], NAMES, initial=3, censored=np.arange(13) == 12)
    for name, fit in ranking.fits.items():
        expected = ranking.code_lengths[name] - np.log2(fit.sf(16))
        assert censored.code_lengths[name] == approx(expected, abs=1e-7)
    updated = ranking.predictive.update([16], censored=[True])
    assert updated.cdf(12) == approx(censored.predictive.cdf(12))
    with pytest.raises(mm.MinimaxError, match="initial=3 includes a censored"):
        mm.compare(DATA, NAMES, initial=3, censored=np.arange(40) == 2)


def test_counts_equal_repeated_values_at_each_site():
    counts, sites = np.arange(40) % 3, np.arange(40) // 20
    ranking = mm.compare(DATA, NAMES[::2], by=sites, counts=counts)
    expected = mm.compare(DATA.repeat(counts), NAMES[::2], by=sites.repeat(counts))
    assert ranking.code_lengths == approx(expected.code_lengths)


def test_the_mixture_has_the_weighted_moments_and_the_leaders_plug_in():
    ranking = mm.compare(DATA[:12], ["normal", "exponential", "uniform"])
    expected = sum(
        weight * ranking.fits[name].moment(3) for name, weight in ranking.weights.items()
    )
    assert ranking.predictive.moment(3) == approx(expected)
    assert ranking.predictive.plug_in.cdf(11) == ranking.fits[ranking.best].plug_in.cdf(11)
    assert mm.compare(DATA, ["normal", "lognormal"]).predictive.mean() == np.inf


def test_rounded_values_cost_their_joint_density_times_the_cells():
    predictive = mm.compare(DATA[:12], ["normal", "lognormal"]).predictive
    expected = predictive.code_length([9, 14]) - 2 * np.log2(1e-5)
    assert predictive.code_length([9, 14], 1e-5) == approx(expected, abs=1e-6)


def test_sites_in_another_order_are_refused():
    data, sites = pd.Series(DATA), pd.Series(list("ab") * 20)
    with pytest.raises(mm.MinimaxError, match=r"by\.loc\[data\.index\]"):
        mm.compare(data, NAMES, by=sites.sort_values())


def test_polars_lazy_frames_and_128_bit_integers():
    values, sites = DATA.round().astype(int), [2**70] * 20 + [2**70 + 1] * 20
    expected = mm.compare(values, NAMES[::2], by=sites)
    frame = pl.LazyFrame({"y": values}).cast(pl.Int128)
    ranking = mm.compare(frame, NAMES[::2], by=pl.Series(sites, dtype=pl.Int128))
    assert ranking.code_lengths == expected.code_lengths and len(ranking.sites) == 2
