"""Shrinkage priors, against known values, the definition and simulation."""

import json
import math
import pickle

import mpmath
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import minimaxsym as mm
from minimaxsym.cli.risk import command
from minimaxsym.posterior.shrinkage import ShrinkagePrior
from minimaxsym.verification.extensions import verify_extension

HARMONIC, STRAWDERMAN = (
    mm.derive("normal", "location", dim=dim, prior=prior)
    for dim, prior in ((3, "harmonic"), (5, "strawderman"))
)
MEAN, POINT = np.array([1, 0.5, -0.5, 0, 1]), np.array([0.5, 0, 1, -1, 0])
DATA = np.array([MEAN + 1, MEAN - 1])


@pytest.mark.parametrize(
    ("q", "constants", "density", "risks"),
    [
        (HARMONIC, {}, 0.01810096797, [0.4054651081, 0.4790725395, 0.5697110713, 0.6048054067]),
        (
            STRAWDERMAN,
            {"a": 0.5, "v0": 0.5},
            0.002260741982,
            [0.1963757258, 0.4148528273, 0.7940526814, 1.011728286],
        ),
    ],
)
def test_known_densities_and_risks(q, constants, density, risks):
    dim = int(q.family.dim)
    fit = q.fit(DATA[:, :dim], **constants)
    assert fit.pdf(POINT[:dim]) == pytest.approx(density, rel=1e-9)
    assert q.compute_risk([0, 1, 2, 5], 2, **constants) == pytest.approx(risks, abs=1e-9)
    assert (q.guarantee, fit.exact_coverage) == ("minimax", False)
    assert verify_extension(q.marginal_likelihood, None).ok


@pytest.mark.parametrize("dim", [3, 4, 40, 600])
def test_the_harmonic_factor_is_a_confluent_hypergeometric_function(dim):
    halved_squares = np.array([0, 1e-9, 0.3, dim / 2, 3 * dim, 1e12, 1e250])
    with np.errstate(divide="ignore"):
        logs = ShrinkagePrior().compute_radial_log_factors(np.log(2 * halved_squares), 1.0, dim)
    expected = [float(mpmath.log(mpmath.hyp1f1(dim / 2 - 1, dim / 2, -x))) for x in halved_squares]
    assert logs - logs[0] == pytest.approx(expected, rel=1e-12, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_rules_dominate_wherever_they_are_accepted(seed):
    rng = np.random.default_rng(seed)
    dim, size, length, sigma = *rng.integers([5, 1, 1], [9, 30, 30]), rng.uniform(0.1, 9)
    norms = sigma * np.array([0, 0.5, 1, 2, 4, 8, 16]) / math.sqrt(size)
    flat_risk = dim / 2 * math.log1p(length / size)
    harmonic, strawderman = (
        mm.derive("normal", "location", dim=dim, prior=prior)
        for prior in ("harmonic", "strawderman")
    )
    risks = harmonic.compute_risk(norms, size, length, sigma=sigma)
    assert risks[0] == pytest.approx(math.log1p(length / size)) and risks.max() < flat_risk
    constants = {"a": max(0, 3 - dim / 2), "v0": 1.0001 * sigma**2 / size, "sigma": sigma}
    assert strawderman.compute_risk(norms, size, length, **constants).max() < flat_risk


def test_the_risk_is_the_mean_excess_code_length_of_the_fits():
    rng, mean, constants = (
        np.random.default_rng(0),
        np.array([0, 1.5, 0, 0, 2]),
        {"sigma": 2, "v0": 3},
    )
    flat, differences = mm.derive("normal", "location", dim=5), []
    for sample in rng.normal(mean, 2, (150, 4, 5)):
        fit = STRAWDERMAN.fit(sample[:2], **constants)
        with np.errstate(divide="ignore"):
            differences.append(fit._compute_log_ratio(sample[2:].mean(0), 2))
    last = fit.joint_logpdf(sample[2:]) - flat.fit(sample[:2], sigma=2).joint_logpdf(sample[2:])
    assert last == pytest.approx(differences[-1])
    gain = flat.compute_risk(0, 2, 2) - STRAWDERMAN.compute_risk(2.5, 2, 2, **constants)
    assert abs(np.mean(differences) - gain) < 3 * stats.sem(differences) < gain / 2


def test_draws_and_moments_follow_the_density():
    fit = STRAWDERMAN.fit(3 * DATA, sigma=2, v0=2)
    proposal = stats.multivariate_normal(1.5 * MEAN, 7, seed=0)
    points = proposal.rvs(40_000)
    weights = np.exp(fit.logpdf(points) - proposal.logpdf(points)) / len(points)
    assert weights.sum() == pytest.approx(1, abs=0.015)
    assert weights @ points == pytest.approx(fit.mean(), abs=0.05)
    assert weights @ (points - fit.mean()) ** 2 == pytest.approx(fit.var(), rel=0.03)
    paths = fit.rvs(40_000, 0, n=2)
    assert paths[:, 0].mean(0) == pytest.approx(fit.mean(), abs=0.05)
    assert np.cov(paths[..., 0].T)[0] == pytest.approx(fit.var()[0] - [0, 4], abs=0.12)


def test_the_chain_rule_keeps_the_prior_fixed():
    fit, block = pickle.loads(pickle.dumps(STRAWDERMAN.fit(DATA))), np.array([POINT, -MEAN])
    expected = fit.logpdf(block[0]) + fit.update(block[0]).logpdf(block[1])
    assert fit.joint_logpdf(block) == pytest.approx(expected)
    assert STRAWDERMAN.code_lengths([*DATA, *block])[1:].sum() == pytest.approx(
        fit.code_length(block)
    )
    merged = fit.merge(STRAWDERMAN.fit(block))
    assert merged.logpdf(MEAN) == pytest.approx(fit.update(block).logpdf(MEAN))


def test_far_from_the_center_the_rule_is_q_star():
    data, flat = np.full((2, 3), 1e9), mm.derive("normal", "location", dim=3)
    assert HARMONIC.fit(data).logpdf(data[0] + 1) == pytest.approx(
        flat.fit(data).logpdf(data[0] + 1)
    )
    assert HARMONIC.compute_risk([1e6, np.inf], 2) == pytest.approx(flat.compute_risk(0, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: STRAWDERMAN.fit(DATA, a=0.4), "a=0.4"),
        (lambda: STRAWDERMAN.fit(DATA, a=1), "a=1"),
        (lambda: STRAWDERMAN.with_constants(a=2), "a=2"),
        (lambda: STRAWDERMAN.fit(DATA, v0=0.49), "v0 >= sigma"),
        (lambda: STRAWDERMAN.with_constants(v0=1).fit(DATA, sigma=2), "v0=1"),
        (lambda: STRAWDERMAN.compute_risk(4, 1, v0=0.05), "v0=0.05"),
        (lambda: HARMONIC.compute_risk(-1, 2), "theta_norm"),
        (lambda: HARMONIC.risk_estimate(2), "use compute_risk"),
        (
            lambda: mm.derive("normal", "location", dim="d", prior="harmonic").fit(DATA[:, :2]),
            "d=2",
        ),
        (lambda: mm.derive("normal", "regression", dim=3, prior="harmonic").density, "rank 3"),
    ],
)
def test_refusals_name_the_value(call, message):
    with pytest.raises(mm.MinimaxError, match=message):
        call()


def test_the_plot_shows_the_risk_beneath_that_of_q_star():
    curve, flat = HARMONIC.plot_risk([2]).axes[0].lines
    assert flat.get_ydata()[0] == pytest.approx(1.5 * math.log(1.5))
    assert curve.get_ydata()[[0, 7]] == pytest.approx(
        HARMONIC.compute_risk(curve.get_xdata()[[0, 7]], 2)
    )


def test_the_command_prints_both_risks():
    arguments = "normal --group location --dim 3 --prior harmonic -m 2 --theta-norm 1 --json"
    (row,) = json.loads(CliRunner().invoke(command, arguments).output)["risks"]
    assert row == pytest.approx({"theta_norm": 1, "risk": 0.4790725395, "q*": 0.6081976622})
