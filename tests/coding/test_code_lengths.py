"""The bytes are the paper's code lengths: compared with SciPy, the engine and the derived risk."""

import numpy as np
import pytest
from coding_samples import replace_items, simulate_autoregression
from scipy import stats

import minimaxsym as mm
from minimaxsym.coding import compress_with_report
from minimaxsym.coding.model import SeriesModel, encode_integers
from minimaxsym.coding.report import compute_code_lengths


def build_lags(values, order):
    rows = np.lib.stride_tricks.sliding_window_view(values.astype(float), order + 1)
    return rows[:, :-1], rows[:, -1]


@pytest.mark.parametrize("scale", [0.8, 5, 1e4])
@pytest.mark.parametrize("order", [0, 1, 3])
def test_ideal_lengths_are_masses_of_the_least_squares_t(order, scale):
    values = np.r_[[3, -2, 5, 1, -4, 0, 7, 2], simulate_autoregression(60, scale=scale)] * (
        1 + int(scale) // 100
    )
    lags, y = build_lags(values, order)
    x = np.c_[np.ones(len(y)), lags]
    expected = []
    for t in range(order + 2, len(y)):
        inverse = np.linalg.pinv(x[:t])
        slopes, degrees = inverse @ y[:t], t - order - 1
        variance = (
            np.sum((y[:t] - x[:t] @ slopes) ** 2) / degrees * (1 + np.sum((x[t] @ inverse) ** 2))
        )
        edges = (abs(y[t] - x[t] @ slopes) + np.array([0.5, -0.5])) / np.sqrt(variance)
        expected.append(-np.log2(np.diff(stats.t.sf(edges, degrees))[0]))
    assert compute_code_lengths(values, SeriesModel(order))[2 * order + 2 :] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("count", [5, 40, 1000, 30_000])
@pytest.mark.parametrize("scale", [0.2, 3, 1e3, 1e13])
def test_plain_bytes_are_within_one_percent_and_24_of_the_ideal(count, scale):
    report = compress_with_report(
        simulate_autoregression(count, scale=scale) + 10**6, model="plain"
    )[1]
    assert report.ideal_bits / 8 <= report.bytes <= 1.01 * report.ideal_bits / 8 + 24


@pytest.mark.parametrize(
    "model",
    [SeriesModel(2), SeriesModel(2, 4, 5), SeriesModel(1, 1, 2, 1), SeriesModel(0, 32, 7, 2)],
)
def test_the_range_code_has_two_bytes_of_overhead(model):
    values = replace_items(simulate_autoregression(5000), dict.fromkeys(range(7, 5000, 5), 0))
    overhead = len(encode_integers(values, model)) - compute_code_lengths(values, model).sum() / 8
    assert 0 < overhead < 3


@pytest.mark.parametrize("order", [1, 2, 5])
def test_the_kernel_agrees_with_the_engines_regression(order):
    values = simulate_autoregression(
        400, scale=1e7
    )  # so fine a grid that a cell's mass is the density
    engine = np.asarray(mm.regress(*build_lags(values, order)).code_lengths)
    coded = len(values) - 2 * order - 2
    assert compute_code_lengths(values, SeriesModel(order))[-coded:] == pytest.approx(
        engine[-coded:], abs=1e-6
    )


def test_the_kernel_agrees_with_the_engines_normal_family():
    values = simulate_autoregression(400, (), scale=1e7)
    engine = mm.derive("normal").code_lengths(values)
    assert compute_code_lengths(values, SeriesModel(0))[2:] == pytest.approx(engine, abs=1e-6)


@pytest.mark.parametrize(("mean", "sigma", "count"), [(0, 1e3, 20), (-3e9, 1e6, 200)])
def test_mean_excess_over_a_coder_that_knows_theta_is_the_minimax_risk(mean, sigma, count):
    draws = np.rint(np.random.default_rng(0).normal(mean, sigma, (4000, count))).astype(np.int64)
    oracle = -stats.norm.logpdf(draws[:, 2:], mean, sigma).sum(axis=1) / np.log(2)
    written = np.array([8 * len(encode_integers(row, SeriesModel(0))) for row in draws])
    literal_bits = sum(
        6 + np.frexp(number)[1] for number in (draws[:, 0], draws[:, 1] - draws[:, 0])
    )
    flush_bits = 12  # flushing the coder takes 8 to 16 bits, uniformly
    excess = (written - literal_bits - flush_bits - oracle)[draws[:, 0] != draws[:, 1]]
    risk = float(mm.derive("normal").risk.subs({mm.m: 2, mm.n: count - 2})) / np.log(2)
    error = stats.sem(excess)
    assert error < 0.02 * risk
    assert excess.mean() == pytest.approx(risk, abs=3 * error)
