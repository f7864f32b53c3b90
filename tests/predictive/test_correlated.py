"""Correlated errors, against dense generalized least squares, quadrature and simulation."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import minimaxsym as mm
from minimaxsym.data.observations import read_observations
from minimaxsym.predictive.correlated.form import CorrelatedForm
from minimaxsym.symbolic.exact import substitute_sample
from minimaxsym.symbols import x
from minimaxsym.verification.extensions import verify_extension

DATA = [2.0, 3.0, 5.0, 4.0, 7.0]
CASES = [
    (name, group, correlation)
    for name in ("normal", "student-t")
    for group in ("location", "scale", "location-scale")
    for correlation in ("ar1", "equicorrelation")
]
derive = cache(lambda name, group, correlation: mm.derive(name, group, correlation=correlation))


def choose_constants(q, rho):
    return {c.name: {"rho": rho, "nu": 3.5, "sigma": 1.7}[c.name] for c in q.constants}


def build_matrix(correlation, rho, size):
    lags = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    return rho ** (lags if correlation == "ar1" else lags > 0)


def predict_densely(case, rho, data, length):
    """The degrees of freedom, centre and scatter matrix of the next `length` values."""
    name, group, correlation = case
    size, has_location = len(data), "location" in group
    matrix = build_matrix(correlation, rho, size + length)
    inverse = np.linalg.inv(matrix[:size, :size])
    slopes = matrix[size:, :size] @ inverse
    mean = has_location * np.sum(inverse @ data) / inverse.sum()
    errors, loadings = data - mean, 1 - slopes.sum(1)
    spread = matrix[size:, size:] - slopes @ matrix[:size, size:]
    spread += has_location * np.outer(loadings, loadings) / inverse.sum()
    df, squares = size - has_location, errors @ inverse @ errors
    if group == "location":
        df, squares = df + 3.5, squares + 3.5 * 1.7**2
    if (name, group) == ("normal", "location"):
        return np.inf, mean + slopes @ errors, 1.7**2 * spread
    return df, mean + slopes @ errors, squares / df * spread


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_fits_equal_dense_generalized_least_squares(case):
    q, rng = derive(*case), np.random.default_rng(CASES.index(case))
    for rho in (0.93, -0.8 if case[2] == "ar1" else -0.04):
        data, block = np.split(rng.normal(3, 2, rng.integers(6, 20)), [-4])
        constants = choose_constants(q, rho)
        fit, (df, centre, scatter) = q.fit(data, **constants), predict_densely(case, rho, data, 4)
        expected = stats.t(df, centre, np.sqrt(np.diag(scatter)))
        assert fit.predict_ahead([1, 2, 3, 4]).ppf(0.9) == pytest.approx(expected.ppf(0.9))
        for count in (3, 4):
            mean = stats.t(df, centre[:count].mean(), scatter[:count, :count].mean() ** 0.5)
            assert fit.predict_mean(count).ppf(0.9) == pytest.approx(mean.ppf(0.9))
        assert fit.logpdf(block[0]) == pytest.approx(expected.logpdf(block)[0])
        assert float(fit.exact(block[0])) == pytest.approx(fit.pdf(block[0]))
        joint = stats.multivariate_t(centre, scatter, df).logpdf(block)
        assert fit.joint_logpdf(block) == pytest.approx(joint)
        updated = pickle.loads(pickle.dumps(fit)).update(block[:1]).update(block[1:])
        assert updated.log_marginal - fit.log_marginal == pytest.approx(joint)
        bits = q.code_lengths([*data, *block], **constants)
        assert -bits[-4:].sum() * np.log(2) == pytest.approx(joint)
        assert updated.exact_coverage and q.guarantee == "minimax"


@pytest.mark.parametrize("case", CASES[::5], ids="-".join)
def test_formulas_agree_with_quadrature_of_the_definition(case):
    report = verify_extension(derive(*case).marginal_likelihood, None)
    assert report.ok and min(check.digits for check in report) >= 9


def test_verify_finds_a_wrong_marginal():
    marginal = mm.derive("normal", "location", correlation="ar1").marginal_likelihood
    vars(marginal)["formula"] = marginal.formula * sp.Rational(1001, 1000)
    assert verify_extension(marginal, None)["definition"].status == "failed"


@pytest.mark.parametrize("case", CASES[1::3], ids="-".join)
def test_the_risk_agrees_with_simulation(case):
    q = derive(*case)
    constants = choose_constants(q, 0.6)
    estimate, error = q.risk_estimate(4, 2, samples=20_000, **constants)
    assert abs(estimate - q.compute_risk(0, 4, 2, **constants)) < 3.5 * error < 0.03


def test_known_values():
    q = derive("normal", "location-scale", "ar1")
    fit = q.fit(DATA, rho=0.6)
    assert np.exp(fit.log_marginal) == pytest.approx(0.0001728748924, rel=1e-9)
    assert fit.ppf(0.95) == pytest.approx(10.214514, rel=1e-8)
    assert q.compute_risk(0, 5, rho=0.6) == pytest.approx(0.1865315788, rel=1e-9)
    assert [step.rule for step in q.steps if step.rule] == ["Gaussian", "generalised gamma"]


@pytest.mark.parametrize("case", CASES[:6], ids="-".join)
def test_the_symbolic_update_equals_the_definitions(case):
    marginal = derive(*case).with_constants(rho=sp.Rational(1, 3)).marginal_likelihood
    sample = [sp.Rational(value) for value in DATA]
    for symbol, updated in marginal.update.items():
        updated = updated.xreplace({x: sample[4]})
        after = substitute_sample(symbol, marginal.definitions, sample, {mm.m: sp.S(5)})
        assert substitute_sample(updated, marginal.definitions, sample, {mm.m: sp.S(4)}) == after


def test_equicorrelation_under_location_and_scale_is_the_independent_rule():
    fit, independent = (
        derive("normal", "location-scale", "equicorrelation").fit(DATA, rho=0.4),
        mm.derive("normal").fit(DATA),
    )
    assert fit.log_marginal == pytest.approx(independent.log_marginal)
    assert fit.limit(0.9, n=5, k=4) == pytest.approx(independent.limit(0.9, n=5, k=4))


def test_limits_on_several_equicorrelated_values_allow_for_their_dependence():
    case = "normal", "scale", "equicorrelation"
    fit = derive(*case).fit(DATA, rho=0.5)
    df, centre, scatter = predict_densely(case, 0.5, np.array(DATA), 2)
    joint = stats.multivariate_t(centre, scatter, df, seed=0)
    assert joint.cdf([fit.limit(0.8, n=2)] * 2, maxpts=20_000) == pytest.approx(0.8, abs=2e-4)


def test_confidence_bounds_are_those_of_generalized_least_squares():
    fit = mm.derive("lognormal", correlation="ar1").fit(np.exp(DATA), rho=0.6)
    inverse, data = np.linalg.inv(build_matrix("ar1", 0.6, 5)), np.array(DATA)
    mean, root = np.sum(inverse @ data) / inverse.sum(), inverse.sum() ** 0.5
    deviation = np.sqrt((data - mean) @ inverse @ (data - mean) / 4)
    factor = stats.nct(4, stats.norm.ppf(0.9) * root).ppf(0.95) / root
    assert np.log(fit.bound_quantile(0.9, 0.95, "upper")) == pytest.approx(
        mean + factor * deviation
    )
    bounds = [
        [estimate.lower, estimate.upper] for estimate in fit.estimate_parameters(0.9).values()
    ]
    assert bounds[0] == pytest.approx(stats.t(4, mean, deviation / root).interval(0.9))
    assert bounds[1] == pytest.approx(2 * deviation / stats.chi(4).isf([0.05, 0.95]))


def test_paths_have_the_joint_distribution():
    case = "student-t", "location", "ar1"
    paths = derive(*case).fit(DATA, rho=0.7, nu=3.5, sigma=1.7).rvs(20_000, 0, n=3)
    df, centre, scatter = predict_densely(case, 0.7, np.array(DATA), 3)
    distances = np.sum((paths - centre) @ np.linalg.inv(scatter) * (paths - centre), 1)
    assert stats.kstest(distances / 3, stats.f(3, df).cdf).pvalue > 0.01


def test_limits_ahead_and_scores_are_calibrated():
    q, rng = mm.derive("lognormal", correlation="ar1"), np.random.default_rng(0)
    series = np.exp(1 + rng.multivariate_normal(np.zeros(7), build_matrix("ar1", 0.8, 7), 5000))
    ahead = q.fit(series[:, :4], axis=1, rho=0.8).predict_ahead(3)
    assert stats.kstest(ahead.cdf(series[:, 6]), "uniform").pvalue > 0.01
    scores, fit = q.scores(series[0], rho=0.8), q.fit(series[0, :6], rho=0.8)
    last = series[0, 6]
    expected = fit.code_length([last]), fit.cdf(last), fit.sf(last)
    assert [part[-1] for part in scores] == pytest.approx(expected)


def test_long_extreme_and_tied_series():
    q, series = derive("normal", "location-scale", "ar1"), np.sin(np.arange(100_000.0))
    whole, parts = q.fit(series, rho=0.5), q.fit(series[:777], rho=0.5).update(series[777:])
    assert parts.log_marginal == pytest.approx(whole.log_marginal, rel=1e-12)
    expected = q.fit(DATA, rho=0.5).std()
    for shift, scale in ((1e15, 1), (0, 1e-250), (0, 1e250)):
        fit = q.fit(shift + scale * np.array(DATA), rho=0.5)
        assert fit.std() == pytest.approx(scale * expected, rel=1e-12, abs=0)
    assert np.isnan(q.code_lengths([1, 1, 1, 2, 3], rho=0.5)).tolist() == [True, True, False]


def test_a_grid_of_rho_equals_separate_fits():
    q, rho = derive("student-t", "location", "ar1"), np.array([-0.9, 0, 0.5])
    data = np.array([DATA, DATA[::-1]])
    grid = CorrelatedForm(q.marginal_likelihood).fit_constant_grid(
        read_observations(data, axis=1), {"nu": 4}, rho
    )
    fits = [q.fit(data, axis=1, nu=4, rho=value).update([6]) for value in rho]
    assert grid.update([6]).log_marginal == pytest.approx(np.array([f.log_marginal for f in fits]))


def test_the_plug_in_conditions_on_the_last_value():
    fit = derive("normal", "location-scale", "ar1").fit(DATA, rho=0.6)
    inverse, data = np.linalg.inv(build_matrix("ar1", 0.6, 5)), np.array(DATA)
    errors = data - np.sum(inverse @ data) / inverse.sum()
    variance = errors @ inverse @ errors / 5
    assert fit.plug_in.var() == pytest.approx(variance * (1 - 0.6**2))
    assert fit.predict_ahead(2).plug_in.var() == pytest.approx(variance * (1 - 0.6**4))
    likelihood = stats.multivariate_normal(cov=variance * np.linalg.inv(inverse))
    assert fit.max_log_likelihood == pytest.approx(likelihood.logpdf(errors))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q: q.fit(DATA, rho=0.5).limit(0.9, n=3), "dependent"),
        (lambda q: q.fit(DATA, rho=0.5).merge(q.fit(DATA, rho=0.5)), "one series"),
        (lambda q: q.fit(DATA, rho=0.5, counts=[1, 2, 1, 1, 1]), "without counts"),
        (lambda q: q.fit(DATA, rho=0.5, censored=[0, 0, 0, 0, 1]), "censored"),
        (lambda q: q.fit(DATA, rho=0.5).limit(0.9, occasions=3), "dependent"),
        (lambda q: q.fit(DATA, rho=0.5).compute_power(1, 0.9), "independent given"),
        (
            lambda q: derive("student-t", "scale", "ar1").fit(DATA, rho=0, nu=3).bound_mean(),
            "random",
        ),
        (lambda q: q.fit(DATA, rho=0.5).plug_in.predict_ahead(2), "one quantity"),
        (lambda q: q.fit(DATA, rho=0.5).predict_ahead(2).joint_logpdf([1, 2]), "one quantity"),
        (lambda q: q.fit([1, 1, 1], rho=0.5), "tied"),
        (lambda q: q.fit([1], rho=0.5), "at least 2"),
        (lambda q: q.fit(DATA, rho=1), "between -1 and 1"),
        (lambda q: q.fit_summary(5, mean=1, sd=2, rho=0.5), "in their order"),
        (lambda q: q.lambdify("cdf", "numba", rho=0.5), "independent"),
        (lambda q: mm.derive("normal", correlation="ar1", prior="exp(-sigma)"), "power of"),
        (lambda q: mm.derive("normal", correlation="ar1", transform="y/h"), "rename"),
    ],
)
def test_refusals_give_the_true_reason(call, message):
    with pytest.raises(mm.MinimaxError, match=message):
        call(derive("normal", "location-scale", "ar1"))


def test_a_negative_equicorrelation_bounds_the_number_of_values():
    q = derive("normal", "location", "equicorrelation")
    fit = q.fit(DATA, rho=-0.19)
    for call in (
        lambda: fit.update([1]),
        lambda: fit.joint_logpdf([1, 2]),
        lambda: fit.predict_ahead(2),
        lambda: fit.rvs(n=2),
        lambda: q.compute_risk(0, 5, 2, rho=-0.19),
    ):
        with pytest.raises(mm.MinimaxError, match="must exceed -1/6"):
            call()
