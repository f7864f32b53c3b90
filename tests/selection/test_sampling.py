"""Sampled inclusion weights and averages, against enumeration and closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from regression_reference import generate_correlated_data
from scipy.linalg import hadamard

import minimaxsym as mm
from minimaxsym.selection import sampling, weights


def build_multimodal_data(group_sizes, row_count=3000, seed=0):
    """Each group of columns sums to nearly the signal, and no proper subset of a group does."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=row_count)
    groups = [rng.normal(size=(row_count, size)) for size in group_sizes]
    for group in groups:
        group[:, -1] = signal - group[:, :-1].sum(axis=1) + 0.005 * rng.normal(size=row_count)
    return np.hstack(groups), signal + rng.normal(size=row_count)


def build_categorical_data():
    x, y = generate_correlated_data(60, 6, [0.4, 0.4], correlation=0.9)
    frame = pd.DataFrame(x).assign(g=list("abc") * 20, h=np.repeat(list("uvwx"), 15))
    return frame, y + 0.7 * (frame.g == "b")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (generate_correlated_data(100, 9, [0.5] * 3, correlation=0.99), {}),
        (generate_correlated_data(100, 9, [0.5] * 3, correlation=1 - 1e-14), {"initial": 12}),
        (build_multimodal_data([5, 5]), {"model_code": "size"}),
        (build_multimodal_data([4, 4, 4]), {"sigma": 1, "initial": 15}),
        (build_categorical_data(), {"keep": [1], "weights": np.linspace(1, 2, 60)}),
    ],
    ids=["correlated", "ill-conditioned", "two modes", "three modes", "categories"],
)
def test_sampling_agrees_with_enumeration_within_its_error(data, options, monkeypatch):
    x, y = data
    rows = (
        x[:2]
        if isinstance(x, pd.DataFrame)
        else np.vstack([x[0], x[0] + x.std() * np.eye(len(x.T))[0]])
    )
    arguments = rows, 1.0 if "weights" in options else None
    exact = mm.select(x, y, **options)
    expected, predictive = exact.inclusion_weights, exact.predict(*arguments)
    monkeypatch.setattr(weights, "MAX_ENUMERATED_TERMS", 0)
    sampled = mm.select(x, y, **options)
    assert not exact.partial and exact.inclusion_error == 0 and sampled.partial
    assert 0 < abs(sampled.inclusion_weights - expected).max() < sampled.inclusion_error <= 0.01
    average, levels = sampled.predict(*arguments), np.linspace(0.05, 0.95, 7)[:, None]
    assert 0 < abs(average.cdf(predictive.ppf(levels)) - levels).max() < average.error <= 0.01


def test_orthogonal_null_terms_have_the_closed_form_weight():
    """Doubling the rows doubles |S| for each term, so its odds are 1 to √2."""
    columns = np.tile(hadamard(32), (2, 1))
    selection = mm.select(columns[:, 1:27], columns[:, 31], sigma=1, initial=32)
    assert selection.inclusion == approx(np.full(26, 1 / (1 + math.sqrt(2))), abs=1e-9)
    assert selection.partial and "at most 0.01" in repr(selection)
    # A term adds 1/64 to the variance at this row, whose mean is 0 in every model.
    variance = selection.predict(np.ones(26)).var()
    assert variance == approx(1 + (1 + 26 / (1 + math.sqrt(2))) / 64, abs=0.005)


def test_a_hundred_terms_under_the_size_code_match_the_sum_over_sizes():
    columns, sizes = np.tile(hadamard(128), (8, 1)), np.arange(101)
    selection = mm.select(
        columns[:, 1:101], columns[:, 127], sigma=1, initial=128, model_code="size", time_limit=0.01
    )
    size_weights = 8 ** (-sizes / 2)
    expected = size_weights @ sizes / size_weights.sum() / 100
    assert selection.inclusion == approx(np.full(100, expected), abs=5e-4)


def test_results_are_seeded_and_do_not_depend_on_the_order_of_calls(monkeypatch):
    monkeypatch.setattr(weights, "MAX_ENUMERATED_TERMS", 0)
    x, y = generate_correlated_data(50, 5, [0.3] * 3)
    first, second = mm.select(x, y, initial=8), mm.select(x, y, initial=8, top=1)
    first.predict(30 * x[1])
    assert first.predict(x[0]).median() == second.predict(x[0]).median()
    assert first.inclusion.tolist() == second.inclusion.tolist()


def test_chains_that_do_not_mix_are_refused(monkeypatch):
    monkeypatch.setattr(weights, "MAX_ENUMERATED_TERMS", 0)
    monkeypatch.setattr(sampling.ModelSampler, "_accept_proposals", lambda *arguments: None)
    monkeypatch.setattr(sampling.ModelArchive, "resample_members", lambda *arguments: None)
    selection = mm.select(*build_multimodal_data([7, 7]), initial=20)
    with pytest.raises(mm.MinimaxError, match="Sampling cannot weigh"):
        selection.inclusion_weights.sum()
