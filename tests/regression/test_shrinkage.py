"""The harmonic prior in a regression, against a known value, the vector rule and simulation."""

import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm

X, Y = np.array([[0, 0], [1, 0], [0, 1], [2, 1], [1, 3]]), np.array([0.5, 1, 0, 2, -1])
X_NEW, Y_NEW = np.array([[1, 1], [3, 0], [0, 2]]), np.array([1, 2, 0])


def test_the_known_joint_density_in_any_units():
    for unit in (1, 1e-6):
        fit = mm.regress(X * [unit, 1], unit * Y, sigma=unit)
        predictive = fit.predict(X_NEW * [unit, 1], prior="harmonic")
        density = np.exp(predictive.joint_logpdf(unit * Y_NEW)) * unit**3
        assert density == pytest.approx(0.01681404732, rel=1e-9)
    assert not predictive.exact_coverage


def test_an_identity_design_gives_the_rule_for_vectors():
    rows = np.random.default_rng(0).normal(1, 2, (3, 4))
    vectors = mm.derive("normal", "location", dim=4, prior="harmonic").fit(rows[:2], sigma=2)
    fit = mm.regress(np.tile(np.eye(4), (2, 1)), rows[:2].ravel(), sigma=2, intercept=False)
    predictive = fit.predict(np.eye(4), prior="harmonic")
    assert predictive.joint_logpdf(rows[2]) == pytest.approx(vectors.logpdf(rows[2]))
    assert predictive.mean() == pytest.approx(vectors.mean())
    assert predictive.std() == pytest.approx(vectors.std())
    below = (vectors.rvs(40_000, 0) < predictive.ppf(0.9)).mean(0)
    assert below == pytest.approx(0.9, abs=0.006)


def test_a_weighted_block_of_lower_rank_is_normalized_and_beats_q_star():
    rng = np.random.default_rng(1)
    x, x_new = rng.normal(size=(9, 5)), rng.normal(size=(5, 4)) @ rng.normal(size=(4, 5)) / 2
    weights, new_weights, gains = rng.uniform(0.5, 2, 9), rng.uniform(0.5, 2, 5), []
    for _ in range(60):
        fit = mm.regress(x, rng.normal(0, weights**-0.5), 1, weights, intercept=False)
        shrunk, flat = (fit.predict(x_new, new_weights, prior=p) for p in ("harmonic", None))
        block = rng.normal(0, new_weights**-0.5)
        gains.append(shrunk.joint_logpdf(block) - flat.joint_logpdf(block))
    assert np.mean(gains) > 3 * stats.sem(gains)
    covariance = x_new @ np.linalg.inv(x.T * weights @ x) @ x_new.T + np.diag(1 / new_weights)
    blocks = rng.multivariate_normal(flat.mean(), covariance, 400)
    ratios = np.exp(shrunk.joint_logpdf(blocks) - flat.joint_logpdf(blocks))
    assert abs(ratios.mean() - 1) < 3 * stats.sem(ratios) < 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(X_NEW[:2], prior="harmonic"), "have rank 2"),
        (lambda fit: fit.predict([[1, 1], [2, 2], [3, 3]], prior="harmonic"), "have rank 2"),
        (lambda fit: fit.predict(X_NEW, prior="strawderman"), "prior must be"),
        (lambda fit: fit.predict(X_NEW, prior="harmonic").code_length(Y_NEW, 0.1), "chain rule"),
        (lambda fit: mm.regress(X, Y).predict(X_NEW, prior="harmonic"), "known scale"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mm.MinimaxError, match=message):
        call(mm.regress(X, Y, sigma=1))
