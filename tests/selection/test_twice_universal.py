"""Twice-universal weights and bounds, against known values, closed densities and direct risks."""

import json
import math
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import integrate, optimize, special, stats

import minimaxsym as mm
from minimaxsym.cli.twice_universal import command
from minimaxsym.selection.candidates import read_candidates
from minimaxsym.selection.capacity import ChannelPair, maximize_information
from minimaxsym.selection.invariants import InvariantDensity
from minimaxsym.selection.twice_universal import solve_twice_universal

FAMILIES = [mm.derive(name) for name in ("normal", "laplace", "uniform")]


@pytest.mark.parametrize(
    ("m", "n", "weights", "regret"),
    [
        (2, 1, [0.5021825922, 0, 0.4978174078], 0.0009307707768),
        (2, 2, [0, 0.5114780688, 0.4885219312], 0.01017040133),
        (3, 1, [0, 0.5118205038, 0.4881794962], 0.009821330686),
    ],
)
def test_quadrature_brackets_the_known_regret(m, n, weights, regret):
    rule = solve_twice_universal(FAMILIES, m, n)
    assert rule.weights == pytest.approx(weights, abs=1e-8)
    assert (rule.weights == 0).sum() == 1
    assert rule.lower <= regret <= rule.upper < rule.lower + 1e-9
    assert (rule.method, rule.confidence) == ("quadrature", None)


def compute_capacity(first, second, end):
    """The capacity of two densities on (0, end), from the entropies of their mixtures."""

    def compute_entropy(weight):
        def compute_term(t):
            return special.entr(weight * first(t) + (1 - weight) * second(t))

        return sum(integrate.quad(compute_term, *ends)[0] for ends in ((0, 1), (1, end)))

    ends = compute_entropy(1), compute_entropy(0)
    result = optimize.minimize_scalar(
        lambda w: w * ends[0] + (1 - w) * ends[1] - compute_entropy(w), bounds=(0, 1)
    )
    return result.x, -result.fun


@pytest.mark.parametrize(
    ("names", "group", "first", "second", "end"),
    [
        # The ratio of the smaller of two values to the larger, and the distance between two.
        (("exponential", "uniform"), "scale", lambda t: 2 / (1 + t) ** 2, lambda t: 1, 1),
        (
            ("normal", "uniform"),
            "location",
            lambda t: math.exp(-t * t / 4) / math.sqrt(math.pi),
            lambda t: 2 * max(1 - t, 0),
            20,
        ),
    ],
)
def test_one_parameter_groups_give_the_capacity_of_the_invariant(names, group, first, second, end):
    rule = solve_twice_universal([mm.derive(name, group) for name in names], 1)
    weight, capacity = compute_capacity(first, second, end)
    assert rule.weights[0] == pytest.approx(weight, abs=1e-4)
    assert rule.lower - 1e-8 <= capacity <= rule.upper + 1e-8 < capacity + 1e-5


def test_simulation_brackets_quadrature_and_is_seeded():
    exact = solve_twice_universal(FAMILIES, 3, 2)
    first, second, other = (
        solve_twice_universal(FAMILIES, 3, 2, samples=3000, seed=seed) for seed in (1, 1, 2)
    )
    assert first.lower < exact.lower < exact.upper < first.upper < first.lower + 0.02
    assert (first.method, first.confidence) == ("simulation", 0.99)
    assert first.upper == second.upper != other.upper


def test_a_long_block_is_simulated():
    rule = solve_twice_universal(FAMILIES, 2, 28, samples=2000)
    assert rule.lower < 0.654 < rule.upper < 0.70
    assert rule.weights == pytest.approx([0.19, 0.37, 0.44], abs=0.03)


def test_the_regret_is_the_excess_code_length_of_the_fit():
    families = [mm.derive(name) for name in ("exponential", "rayleigh")]
    rule = solve_twice_universal(families, 2, 1)
    samples = np.random.default_rng(0).exponential(7, (600, 3))
    own = families[0].fit(samples[:, :2], axis=1).logpdf(samples[:, 2])
    excess = own - [rule.fit(row[:2]).logpdf(row[2]) for row in samples]
    assert abs(excess.mean() - rule.regrets[0]) < 3 * stats.sem(excess) < rule.regrets[0]


def test_the_fit_is_a_ratio_of_weighted_marginals():
    rule = solve_twice_universal(FAMILIES, 3)
    fit = pickle.loads(pickle.dumps(rule.fit([2, 3, 5])))
    assert fit.pdf(9) == pytest.approx(0.01321632514, rel=1e-8)
    assert not fit.exact_coverage
    updated = fit.update([9]).logpdf(4)
    assert updated == pytest.approx(rule.fit([2, 3, 5, 9]).logpdf(4))
    assert fit.joint_logpdf([9, 4]) == pytest.approx(fit.logpdf(9) + updated)
    with pytest.raises(mm.MinimaxError, match="tied"):
        rule.fit([1, 1, 1])


def test_different_groups_promise_only_log_k():
    families = [mm.derive(name) for name in ("normal", "lognormal", "exponential")]
    rule, data = solve_twice_universal(families, 3, 2), [2, 3, 5]
    assert (rule.lower, rule.upper) == (0, math.log(3))
    average = np.mean([np.exp(q.fit(data).joint_logpdf([9, 4])) for q in families])
    assert rule.fit(data).pdf(9) * rule.fit([*data, 9]).pdf(4) == pytest.approx(average)
    assert rule.fit([-2, 3, 5]).pdf(1) == pytest.approx(families[0].fit([-2, 3, 5]).pdf(1))


def test_a_shared_transform_changes_nothing():
    plain = solve_twice_universal(["normal", "two-parameter-exponential"], 2)
    logged = solve_twice_universal(["lognormal", "pareto"], 2)
    assert logged.upper == pytest.approx(plain.upper, abs=1e-12)


def test_the_sum_over_gaps_equals_the_posterior_quadrature():
    q = mm.derive("exp(-abs(z) - z/2)", "location-scale")
    density = InvariantDensity(*read_candidates([q], {}).values())
    samples = np.random.default_rng(0).normal(size=(3, 8))
    assert density.is_vectorized
    expected = q.fit(samples, axis=1).log_marginal
    assert density.compute_log_marginals(samples) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_meet_on_random_channels(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    joint = rng.dirichlet(np.full(12, 10.0 ** rng.uniform(-1.5, 3)), count).reshape(count, 3, 4)
    channels = ChannelPair(joint.reshape(count, -1), joint.sum(2))
    weights = maximize_information(channels, 1e-14)
    regrets = channels.compute_regrets(weights)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert regrets.max() - weights @ regrets < 1e-11


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"m": 1}, "m=1 is too small"),
        ({"m": 2, "n": 0}, "n must be a whole number"),
        ({"m": 2, "samples": 5}, "samples must be"),
        ({"m": 2, "confidence": 95}, "confidence must be"),
        ({"m": 2, "n": 10**9}, "too many"),
        ({"m": 2, "nu": 4}, "has a constant 'nu'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(mm.MinimaxError, match=message):
        solve_twice_universal(FAMILIES, **arguments)


def test_the_command_prints_weights_and_bounds():
    output = CliRunner().invoke(command, "normal laplace,uniform -m 2 --json").output
    result = json.loads(output)
    assert result["lower"] < 0.0009307707768 < result["upper"]
    assert [row["weight"] > 0 for row in result["families"]] == [True, False, True]
