"""The model-averaged predictive, against a plain sum over every model."""

import numpy as np
import pytest
from pytest import approx
from regression_reference import (
    add_intercept,
    build_textbook_predictive,
    compute_bits,
    generate_correlated_data,
    score_all_models,
)
from scipy import integrate, stats

import minimaxsym as mm
from minimaxsym.selection import components
from minimaxsym.selection import weights as model_weights


@pytest.mark.parametrize(("sigma", "keep"), [(None, []), (None, [2]), (1.2, [0, 3])])
def test_the_average_is_the_weighted_sum_of_every_models_predictive(sigma, keep, monkeypatch):
    monkeypatch.setattr(model_weights, "_SUFFIX_LENGTH", 2)
    x, y = generate_correlated_data(28, 5, [0.5, 0.5])
    predictive = mm.select(x[:25], y[:25], sigma, 9, keep).predict(x[25:])
    models = score_all_models(x[:25].T, y[:25], [range(9)], sigma, keep)
    weights = 2 ** -np.array(list(models.values()))
    weights /= weights.sum()
    designs = [add_intercept(x[:, list(model)]) for model in models]
    terms = [
        build_textbook_predictive(design[:25], y[:25], design[25:], sigma) for design in designs
    ]
    for method, point in (("pdf", y[25:]), ("cdf", y[25:]), ("sf", 20.0)):
        expected = weights @ [getattr(term, method)(point) for term in terms]
        assert getattr(predictive, method)(point) == approx(expected, rel=1e-9, abs=0)
    assert predictive.mean() == approx(weights @ [term.mean() for term in terms])
    assert predictive.var() + predictive.mean() ** 2 == approx(
        weights @ [term.moment(2) for term in terms]
    )
    assert predictive.cdf(predictive.ppf(0.03)) == approx(0.03)
    joint = weights @ [2 ** -compute_bits(design, y, range(25), sigma) for design in designs]
    assert predictive.code_length(y[25:]) == approx(-np.log2(joint))


def test_with_weights_the_average_is_a_ratio_of_mixtures():
    (x, y), weights = generate_correlated_data(21, 3, [0.5]), np.linspace(0.2, 5, 21)
    totals = []
    for m in (20, 21):
        models = score_all_models(x[:m].T, y[:m], [range(6)], weights=weights[:m])
        totals.append(sum(2**-length for length in models.values()))
    predictive = mm.select(x[:20], y[:20], initial=6, weights=weights[:20]).predict(
        x[20], weights[20]
    )
    assert [predictive.pdf(y[20]), 2 ** -predictive.code_length([y[20]])] == approx(
        [totals[1] / totals[0]] * 2
    )


@pytest.mark.parametrize(("rows", "sigma"), [(18, None), (300, None), (40, 1.0)])
def test_merged_components_stay_within_their_stated_error(rows, sigma, monkeypatch):
    x, y = generate_correlated_data(rows, 12, [0.3] * 4)
    selection, points = mm.select(x, y, sigma), np.linspace(-5, 5, 21)[:, None]
    exact = selection.predict(x[:2] * 2)
    monkeypatch.setattr(components, "_MAX_COMPONENTS", 700)
    merged = selection.predict(x[:2] * 2)
    assert exact.error == 0 < abs(merged.cdf(points) - exact.cdf(points)).max() < merged.error


def test_the_best_model_alone_is_its_regression_without_exact_coverage():
    x, y = generate_correlated_data(60, 4, [0, 2, 0, 2])
    selection = mm.select(x, y)
    best = selection.predict(x[0], average=False)
    expected = mm.regress(x[:, selection.best], y).predict(x[0, selection.best])
    assert best.limit(0.9, n=3) == approx(expected.limit(0.9, n=3))
    assert not best.exact_coverage and not best.update([1.0]).update([2.0]).exact_coverage
    assert selection.predict(x[0]).plug_in.interval(0.9) == approx(expected.plug_in.interval(0.9))


@pytest.mark.parametrize(("sigma", "n", "k"), [(None, 5, 4), (1.2, 3, 3), (None, 10**6, 900_000)])
def test_a_limit_on_several_values_holds_with_its_probability(sigma, n, k):
    """Against each model's posterior of the mean and σ, by adaptive quadrature."""
    x, y = generate_correlated_data(13, 2, [0.6, 0.3])
    selection, row = mm.select(x[:12], y[:12], sigma), 2 * x[12]
    limit = selection.predict(row).limit(0.9, n=n, k=k)
    weights = 2 ** (selection.code_length - selection.code_lengths)
    # At least k of n values are below the limit if the k-th smallest of n uniforms is below F.
    uniforms = stats.beta(k, n - k + 1).ppf(stats.norm.cdf(scores := np.linspace(-7, 7, 141)))
    coverages = []
    for model in selection.models:
        design, new = add_intercept(x[:12, model]), np.append(1, row[model])
        slopes, rss = np.linalg.lstsq(design, y[:12])[:2]
        df, root = 12 - len(new), np.linalg.norm(new @ np.linalg.pinv(design))
        t = (limit - new @ slopes) / (root * (sigma or np.sqrt(rss[0] / df)))
        shifts = stats.norm.ppf(uniforms) / root
        holds = stats.norm.cdf(t - shifts) if sigma else stats.nct.cdf(t, df, shifts)
        holds = np.where(np.isnan(holds), t > shifts, holds)  # SciPy gives NaN far in a tail
        coverages.append(integrate.trapezoid(holds * stats.norm.pdf(scores), scores))
    assert weights @ coverages / weights.sum() == approx(0.9, abs=1e-6)


def test_merged_components_keep_a_two_sided_limit(monkeypatch):
    x, y = generate_correlated_data(40, 8, [0.3] * 4)
    selection = mm.select(x, y)
    expected = selection.predict(x[0]).limit(0.9, "both", n=4)
    monkeypatch.setattr(components, "_MIN_COMPONENTS", 200)
    actual = selection.predict(x[0]).limit(0.9, "both", n=4)
    assert actual != expected and actual == approx(expected, abs=1e-4)


@pytest.mark.parametrize("initial", [None, 8])
def test_update_equals_selecting_from_all_the_rows(initial):
    (x, y), weights = generate_correlated_data(20, 4, [0.5, 0.5]), np.linspace(1, 2, 20)
    options = {"initial": initial, "keep": [3], "model_code": "size"}
    predictive = mm.select(x, y, weights=weights, **options).predict([1, 2, 0, 1], 3)
    updated = predictive.update([0.5, 4], counts=[2, 1])
    x, y, weights = np.vstack([x, [[1, 2, 0, 1]] * 3]), [*y, 0.5, 0.5, 4], [*weights, 3, 3, 3]
    selection = mm.select(x, y, weights=weights, **options)
    assert updated.interval(0.9) == approx(selection.predict([1, 2, 0, 1], 3).interval(0.9))
    assert (predictive.m, updated.m, updated.exact_coverage) == (20, 23, False)
    with pytest.raises(mm.MinimaxError, match="censored"):
        predictive.update([1.0], censored=[True])


def test_rounded_values_cost_their_joint_density_times_the_cells():
    x, y = generate_correlated_data(23, 3, [0.5])
    predictive = mm.select(x[:20], y[:20]).predict(x[20:])
    expected = predictive.code_length(y[20:]) - 3 * np.log2(1e-5)
    assert predictive.code_length(y[20:], 1e-5) == approx(expected, abs=1e-6)


def test_moments_and_entropy_are_integrals_of_the_density():
    x, y = generate_correlated_data(16, 3, [0.5])
    predictive, grid = mm.select(x, y).predict(3 * x[0]), np.sinh(np.linspace(-8, 8, 1601))
    masses = predictive.pdf(grid) * np.hypot(1, grid) * 0.01
    assert predictive.moment(3) == approx(masses @ grid**3)
    assert predictive.entropy() == approx(-masses @ predictive.logpdf(grid))
    assert predictive.moment(12) == np.inf  # the full model has 12 degrees of freedom
