"""Censoring, prior weights and bounds in `compare`; sampled and small model averages."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import minimaxsym as mm
from minimaxsym.selection import importance

NAMES = ["lognormal", "weibull"]
DATA = np.random.default_rng(3).weibull(2, 12) * 10


def test_a_bound_or_an_interval_weighs_each_family_by_its_probability():
    ranking, values = mm.compare(DATA, NAMES, initial=3), [*DATA, 4]
    left = mm.compare(values, NAMES, initial=3, left_censored=np.arange(13) == 12)
    interval = mm.compare(values, NAMES, initial=3, upper_bounds=[*DATA, 9])
    for name, fit in ranking.fits.items():
        masses = 2 ** (
            ranking.code_lengths[name] - np.array([r.code_lengths[name] for r in (left, interval)])
        )
        assert masses == approx([fit.cdf(4), fit.cdf(9) - fit.cdf(4)])


def test_intervals_alone_start_the_codes():
    options = {"upper_bounds": [2, 5, 8, 12, np.inf], "counts": [2, 5, 6, 4, 3]}
    ranking = mm.compare([0, 2, 5, 8, 12], NAMES, **options)
    # Any two intervals have one marginal under every family with the same transform.
    expected = ranking.fits["weibull"].log_marginal - ranking.fits["lognormal"].log_marginal
    bits = ranking.code_lengths["lognormal"] - ranking.code_lengths["weibull"]
    assert bits * np.log(2) == approx(expected)
    with pytest.raises(mm.MinimaxError, match="do not overlap"):
        mm.compare(
            [1, 2, 3],
            [mm.derive("normal", "location")],
            sigma=1,
            left_censored=[1, 0, 1],
            censored=[0, 1, 0],
        )


def test_prior_weights_multiply_the_odds():
    equal, tilted = (mm.compare(DATA, NAMES, prior_weights=w) for w in (None, [3, 1]))
    odds = [r.weights["lognormal"] / r.weights["weibull"] for r in (equal, tilted)]
    assert odds[1] == approx(3 * odds[0])
    only = mm.compare(DATA, NAMES, prior_weights={"weibull": 1, "lognormal": 0})
    assert only.mixture_code_length == approx(only.code_lengths["weibull"])
    assert only.predictive.update([3]).cdf(5) == approx(only.fits["weibull"].update([3]).cdf(5))
    with pytest.raises(mm.MinimaxError, match="prior_weights must be 2 finite"):
        mm.compare(DATA, NAMES, prior_weights=[1, -1])


def test_a_mixtures_bound_is_where_the_families_confidences_average_to_its_level():
    ranking = mm.compare(DATA, NAMES, censored=DATA > 12)
    bound, levels = ranking.predictive.bound_quantile(0.1), np.linspace(0.8, 0.995, 9)
    confidences = []
    for fit in ranking.fits.values():
        bounds = [np.log(fit.bound_quantile(0.1, level) / bound) for level in levels]
        confidences.append(1 - np.exp(np.polyfit(bounds, np.log(1 - levels), 5)[-1]))
    assert np.dot(list(ranking.weights.values()), confidences) == approx(0.95, abs=1e-5)
    assert not bound.exact_coverage
    expected = sum(
        w * ranking.fits[n].predict_survivors().sf(20) for n, w in ranking.weights.items()
    )
    assert ranking.predictive.predict_survivors().sf(20) == approx(expected)
    with pytest.raises(mm.MinimaxError, match="different scales"):
        mm.compare(DATA, ["normal", "lognormal"]).predictive.predict_mean(3)


def test_with_one_model_the_averages_bounds_are_the_regressions():
    x = np.arange(12.0)
    average, expected = mm.select(x, DATA, keep=[0]).predict(3), mm.regress(x, DATA).predict(3)
    assert average.bound_quantile(0.1) == approx(expected.bound_quantile(0.1), rel=1e-5)
    assert average.predict_mean(4).cdf(9) == approx(expected.predict_mean(4).cdf(9), rel=1e-5)


def test_an_importance_sample_stays_within_its_stated_error(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 14))
    selection = mm.select(x, x[:, 0] + rng.normal(size=150))
    limits = selection.predict(x[:2]).ppf([[0.05], [0.5]])
    monkeypatch.setattr(importance, "_MAX_ENUMERATED_PAIRS", 0)
    sampled = selection.predict(x[:2])
    assert 0 < np.abs(sampled.cdf(limits) - [[0.05], [0.5]]).max() <= sampled.error < 2e-4
    assert sampled._average._models.is_sample


def test_a_small_selection_does_not_load_numba():
    script = """import sys, numpy as np, minimaxsym as mm
x = np.random.default_rng(0).normal(size=(30, 6))
selection = mm.select(x[:, 1:], x[:, 0])
selection.inclusion, selection.predict(x[:3, 1:]).code_length(x[:3, 0])
assert "numba" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
