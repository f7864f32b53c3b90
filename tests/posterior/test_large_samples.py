"""The routes that serve many values or many queries agree with the plain ones."""

import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm
from minimaxsym.posterior import posterior, sums
from minimaxsym.posterior.line import fit, model

TRIANGULAR = mm.derive("1 - abs(z)", "location-scale", support=(-1, 1))
SKEWED = mm.derive("exp(-max(z, -3*z))", "location-scale", transform="-log(y)")


@pytest.mark.parametrize("name", ["triangular", "censored-laplace"])
def test_interpolation_across_kinks_changes_no_result(name, monkeypatch):
    values = stats.triang.rvs(0.5, size=60, random_state=0)
    q, options = TRIANGULAR, {}
    if name != "triangular":
        q, options = mm.derive("laplace"), {"censored": np.arange(60) % 3 == 0}
    results = []
    for threshold in (100, np.inf):
        monkeypatch.setattr(sums, "_MIN_INTERPOLATED_PANELS", threshold)
        monkeypatch.setattr(posterior, "_MIN_PROJECTED_NODES", threshold)
        predictive = q.fit(values, **options)
        results.append([predictive.log_marginal, predictive.logsf(0.8)])
    assert results[0] == pytest.approx(results[1], abs=2e-9)


def test_the_exact_linear_kernel_matches_quadrature(monkeypatch):
    values, points = [1.0, 2.5, 2.5, 0.3, 7.0, 4.0, 1e-3], np.array([1e-9, 0.3, 2.5, 3, 1e40])
    exact, scores = SKEWED.fit(values), SKEWED.scores(values)
    monkeypatch.setattr(fit, "MAX_LINEAR_SIZE", 0)
    expected = SKEWED.fit(values)
    assert type(exact._fit.batch) is not type(expected._fit.batch)
    assert exact.log_marginal == pytest.approx(expected.log_marginal, abs=1e-9)
    for method in ("logpdf", "logcdf", "logsf"):
        assert getattr(exact, method)(points) == pytest.approx(
            getattr(expected, method)(points), rel=1e-8
        )
    fits = [(SKEWED.fit(values[:size]), values[size]) for size in range(2, 7)]
    assert scores.below == pytest.approx([each.cdf(y) for each, y in fits], rel=1e-8)
    assert scores.bits == pytest.approx([each.code_length([y]) for each, y in fits], rel=1e-8)


def test_code_lengths_of_a_bounded_family_add_up_to_the_marginal():
    q = mm.derive("z^2*exp(-z)", "location-scale", support="z > 0")
    values = stats.gamma.rvs(3, size=120, random_state=1)
    expected = (q.fit(values[:2]).log_marginal - q.fit(values).log_marginal) / np.log(2)
    assert q.code_lengths(values).sum() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("second_cluster", [0, 12, 14])
def test_a_grid_misses_no_mode_of_a_heavy_tailed_posterior(second_cluster, monkeypatch):
    values = stats.cauchy.rvs(size=30, random_state=2)
    values[:second_cluster] = 40 + 1e-3 * values[:second_cluster]
    result = mm.derive("cauchy").fit(values).logcdf([-3, 39.99, 40.01])
    monkeypatch.setattr(model, "_MIN_UNIMODAL_SIZE", np.inf)
    assert result == pytest.approx(
        mm.derive("cauchy").fit(values).logcdf([-3, 39.99, 40.01]), rel=1e-8
    )


@pytest.mark.parametrize("name", ["cauchy", "weibull", "laplace"])
def test_many_quantiles_equal_single_ones(name):
    predictive, p = (
        mm.derive(name).fit([1.0, 2.5, 3.0, 4.5, 5.0, 9.0]),
        np.linspace(1e-4, 0.999, 100),
    )
    assert predictive.isf(p)[::33] == pytest.approx(predictive.isf(p[::33]), rel=1e-8)
