"""Generated code for closed forms, compared with quadrature, mpmath and SciPy."""

import math
import pickle
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from family_cases import CLASSIC, CLOSED, derive_case, fit_case
from haar_quadrature import Case
from high_precision import ReferencePredictive, measure_error
from published import ALKALINITY, ARSENIC
from scipy import integrate, special, stats
lazy import pandas as pd
lazy import polars as pl

import minimaxsym as mm

NORMAL = mm.derive("normal")


@pytest.mark.parametrize("case", CLOSED, ids=str)
def test_every_method_agrees_with_the_definition(case):
    fit, points = fit_case(case), np.array(case.points)
    marginal = case.compute_marginal(case.data)
    expected = [case.compute_marginal([*case.data, point]) / marginal for point in points]
    assert fit.pdf(points) == pytest.approx(expected, rel=1e-8)
    assert fit.pdf(np.tile(points, 40))[: len(points)] == pytest.approx(fit.pdf(points), rel=1e-12)
    block = case.points[:2]
    joint = case.compute_marginal([*case.data, *block]) / marginal
    assert 2 ** -fit.code_length(block) == pytest.approx(joint, rel=1e-8)
    assert fit.cdf(points) + fit.sf(points) == pytest.approx(1, abs=1e-12)
    slopes = (fit.cdf(points + 1e-6) - fit.cdf(points - 1e-6)) / 2e-6
    assert slopes == pytest.approx(expected, rel=1e-4, abs=1e-8)
    probabilities = np.array([1e-4, 0.3, 0.5, 0.8])
    assert fit.cdf(fit.ppf(probabilities)) == pytest.approx(probabilities, rel=1e-8)
    if fit.model.has_closed_tails:  # otherwise isf is the search that ppf(0.8) has just made
        assert fit.sf(fit.isf(probabilities[1:])) == pytest.approx(probabilities[1:], rel=1e-8)


@pytest.mark.parametrize("case", CLASSIC, ids=str)
def test_all_ways_to_compute_a_code_length_agree(case):
    q, data, constants = derive_case(case), [*case.data, case.points[1]], case.constants
    least = q.min_observations
    first = q.fit(data[:least], **constants)
    bits = q.code_lengths(data, **constants)
    assert bits.sum() == pytest.approx(first.code_length(data[least:]), abs=1e-11)
    expected = q.fit(data, **constants).logpdf(case.points)
    parts = q.fit(data[:2], **constants), q.fit(data[2:], **constants)
    for other in (first.update(data[least:]), parts[0].merge(parts[1])):
        assert other.logpdf(case.points) == pytest.approx(expected, abs=1e-12)
    many = q.fit([data, data[::-1]], axis=1, **constants)
    assert many.logpdf(case.points[1]) == pytest.approx([expected[1]] * 2, abs=1e-12)
    assert pickle.loads(pickle.dumps(many)).cdf(1.0) == pytest.approx(many.cdf(1.0), abs=0)


def list_affine_maps(case):
    yield 0.0, 1.0
    if "scale" in case.group:
        yield from ((0.0, 1e200), (0.0, 1e-200))
    if "location" in case.group and not case.transform and "exp(-z)" not in case.density[3:]:
        yield 1e9, 1.0


@pytest.mark.parametrize("case", CLASSIC, ids=str)
def test_log_densities_keep_12_digits_at_any_size(case):
    for shift, unit in list_affine_maps(case):
        data, points = (shift + unit * np.array(v) for v in (case.data, case.points))
        for count in (1, 1000, 250_000_000_000):
            counts = [count] * len(data)
            fit = derive_case(case).fit(data, counts=counts, **case.constants)
            reference = ReferencePredictive(fit, data.tolist(), counts)
            assert measure_error(fit.logpdf(points[1]), reference.logpdf(points[1])) < 1e-12
            expected = reference.code_length([(points[1], 1), (data[0], 1)])
            assert measure_error(fit.code_length([points[1], data[0]]), expected) < 1e-12


def test_known_values():
    uniform = mm.derive("uniform", "scale").fit([1, 2, 3])
    assert uniform.pdf([-1, 1, 3, 6]) == pytest.approx([0, 0.25, 0.25, 0.015625])
    shifted = mm.derive("shifted-exponential").fit([2, 3, 5])
    assert shifted.pdf([1, 2, 4]) == pytest.approx([0.0373403, 0.75, 0.1015015], abs=1e-7)
    assert NORMAL.fit(ARSENIC).ppf(0.9875) == pytest.approx(73.67237, abs=5e-6)
    cube = mm.derive("normal", transform="y**(1/3)")
    assert cube.fit(ALKALINITY).ppf(0.9) == pytest.approx(85.3495, abs=5e-5)


def test_extreme_tails():
    fit = NORMAL.fit([1, 2, 3, 4])
    assert fit.ppf(1e-250) == pytest.approx(-3.212622017e83, rel=1e-9)
    reference = ReferencePredictive(fit, [1, 2, 3, 4])
    for point in (2.5 + 1e-9, 40.0, 1e50, 1e300):
        assert fit.logsf(point) == pytest.approx(float(reference.logsf(point)), rel=1e-11)


@pytest.mark.parametrize("size", [2, 3, 20, 5000])
def test_long_arrays_match_scipy(size):
    rng = np.random.default_rng(size)
    data, points, probabilities = (
        rng.normal(size=size),
        rng.normal(0, 3, 50_000),
        rng.random(50_000),
    )
    fit = NORMAL.fit(data)
    frozen = stats.t(size - 1, data.mean(), data.std(ddof=1) * math.sqrt(1 + 1 / size))
    np.testing.assert_allclose(fit.logpdf(points), frozen.logpdf(points), rtol=1e-11)
    np.testing.assert_allclose(fit.cdf(points), frozen.cdf(points), rtol=1e-10)
    np.testing.assert_allclose(frozen.cdf(fit.ppf(probabilities)), probabilities, rtol=1e-10)


@pytest.mark.parametrize(
    ("density", "group"), [("exp(2*z)", "location-scale"), ("exp(-z**2)", "location")]
)
def test_moments_where_the_cdf_is_an_integral(density, group):
    fit = mm.derive(density, group, support=(0, 1)).fit([0.3, 0.5, 0.6, 0.7, 0.9, 1.2])
    breakpoints = np.clip([-np.inf, 0.3, 1.2, np.inf], *fit.support())
    first, second = (
        sum(
            integrate.quad(lambda t, k=k: t**k * fit.pdf(t), *ends)[0]
            for ends in pairwise(breakpoints)
        )
        for k in (1, 2)
    )
    assert (fit.mean(), fit.var()) == pytest.approx((first, second - first**2), rel=1e-7)


@pytest.mark.parametrize(
    ("name", "group", "prior", "data"),
    [
        ("normal", None, "exp(-sigma^2 - 1/sigma^2)", [1.5]),
        ("normal", None, "exp(-mu^2/(2*sigma^2))/sigma^2", [1.5]),
        ("two-parameter-exponential", None, "exp(-sigma - 1/sigma)", [1.5, 1.5]),
        ("normal", "scale", "exp(-sigma^2 - 1/sigma^2)", [0.0]),
    ],
)
def test_tails_where_the_prior_allows_data_with_no_spread(name, group, prior, data):
    fit = mm.derive(name, group, prior=prior).fit(data)
    assert fit.cdf(1.0) == pytest.approx(integrate.quad(fit.pdf, -np.inf, 1)[0], rel=1e-8)
    assert fit.sf(2.0) == pytest.approx(integrate.quad(fit.pdf, 2, np.inf)[0], rel=1e-8)


def test_an_argmax_over_zeros_only():
    q, values = mm.derive("laplace", "scale"), np.r_[np.zeros(9000), 2.0, -1.0]
    assert q.code_lengths(values)[-1] == pytest.approx(q.fit(values[:-1]).code_length([-1.0]))
    with pytest.raises(mm.MinimaxError, match="zero"):
        q.fit(np.zeros(300))


def test_the_formula_holds_where_no_value_bounds_the_scale():
    case = Case("exp(-3*log(abs(z))**2)", "scale", (-np.inf, 2), data=(-1.0, -2.0))
    for point in (-1.5, 1.2):
        assert float(fit_case(case).expr.subs(mm.y, point)) == pytest.approx(
            case.q(point), rel=1e-8
        )


def test_moments_and_nan():
    fit = NORMAL.fit([1, 2, 3, 4, 7])
    assert (fit.mean(), fit.var()) == pytest.approx((3.4, 5.3 * 1.2 * 2))
    assert mm.derive("lognormal").fit([1, 2, 3, 4, 7]).mean() == np.inf
    assert np.isnan(NORMAL.fit([1, 2]).mean())
    for method in (fit.pdf, fit.cdf, fit.logsf, fit.ppf):
        assert np.isnan(method(np.nan)) and np.isnan(method([np.nan] * 100)).all()


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("normal", stats.norm(5, 2)), ("uniform", stats.uniform(1, 4)), ("pareto", stats.pareto(3))],
)
def test_limits_have_their_stated_coverage_at_three_values(name, distribution):
    values = distribution.rvs((200_000, 4), random_state=1)
    limits = mm.derive(name).fit(values[:, :3], axis=1).ppf(0.95)
    assert np.mean(values[:, 3] < limits) == pytest.approx(0.95, abs=0.0015)


def test_paths_share_their_parameters():
    fit = NORMAL.fit([1, 2, 3, 4, 5])
    paths = fit.rvs(20_000, random_state=3, n=3)
    assert stats.kstest(paths[:, 2], fit.cdf).pvalue > 0.001
    assert np.mean(paths.max(1) < fit.limit(0.6, n=3)) == pytest.approx(0.6, abs=0.012)
    assert np.array_equal(fit.rvs(3, np.random.default_rng(7)), fit.rvs(3, 7))


def test_every_input_type_gives_the_same_fit():
    data = [1, 2, 2, 7]
    expected = NORMAL.fit(data).logpdf(3)
    forms = [np.array(data, "i1"), np.array(data, "f4"), pd.Series(data), pl.Series(data)]
    fits = [NORMAL.fit(form) for form in (*forms, list(map(Fraction, data)))]
    fits += [NORMAL.fit([1, 2, 7], counts=[1, 2, 1])]
    fits += [NORMAL.fit_summary(4, mean=3, sd=np.std(data, ddof=1))]
    assert [fit.logpdf(3) for fit in fits] == pytest.approx([expected] * len(fits), abs=1e-14)


def test_a_dask_array_is_reduced_on_a_cluster():
    array = pytest.importorskip("dask.array")
    distributed = pytest.importorskip("distributed")
    data = np.random.default_rng(0).normal(1e6, 1, 100_000)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options):
        fit = NORMAL.fit(array.from_array(data, chunks=3000))
    assert fit.logpdf(1e6) == pytest.approx(NORMAL.fit(data).logpdf(1e6), abs=1e-12)


def test_tied_first_values_have_no_score():
    bits = NORMAL.code_lengths([0.1, 0.1, 0.1, 0.3, 0.2])
    assert np.isnan(bits[:2]).all()
    assert bits[2] == pytest.approx(NORMAL.fit([0.1, 0.1, 0.1, 0.3]).code_length([0.2]))


def test_a_long_series_sums_to_its_block():
    data = np.random.default_rng(5).gamma(2, size=30_000)
    q = mm.derive("gamma")
    block = q.fit(data[:1], k=2).code_length(data[1:])
    assert q.code_lengths(data, k=2).sum() == pytest.approx(block, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("normal", [1.0], "Proposition 4"),
        ("normal", [0.1] * 3, "tied"),
        ("normal", [1, np.nan, 2], "NaN"),
        ("normal", [[1, 2], [3, 4]], "one-dimensional"),
        ("normal", ["a", "b"], "real numbers"),
        ("exponential", [1, -2], "cannot produce"),
        ("lognormal", [0, 1, 2], "cannot produce the value 0"),
        ("inverse-gaussian", [1, 2], "constant phi is missing"),
    ],
)
def test_invalid_data_raise_with_the_cause(name, data, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.derive(name).fit(data)


@pytest.mark.parametrize("case", [*CLASSIC[1:5], *CLASSIC[12:14], CLASSIC[-2]], ids=str)
def test_the_numba_back_end(case):
    points = np.append(np.linspace(-3, 9, 500), [0, 1e-310, 1e200, -1e308, np.inf, np.nan])
    actual = derive_case(case).lambdify("logpdf", "numba", **case.constants)(points, case.data)
    np.testing.assert_allclose(actual, fit_case(case).logpdf(points), rtol=1e-13, atol=1e-13)


def test_special_functions_never_set_the_global_precision(monkeypatch):
    q = mm.derive("normal", transform="atanh(erf(y))")
    q.fit([0.1, 0.3]).logpdf(0.2)
    monkeypatch.setattr(mpmath, "workprec", None)  # what SymPy's evalf of erf calls
    fit, expected = q.fit([0.1, 0.3, 0.8]), np.arctanh(special.erf([0.1, 0.3, 0.8]))
    assert expected.mean() in map(pytest.approx, map(float, fit.statistics.values()))
    assert f"{expected.mean():.6g}" in fit.name
    assert np.arctanh(special.erf(fit.ppf(0.5))) == pytest.approx(expected.mean())


def test_the_mpmath_back_end_keeps_the_global_precision():
    actual = mm.derive("exponential").lambdify("cdf", "mpmath")(2, [1, 2, 4], dps=50)
    assert mpmath.mp.dps == 15
    with mpmath.workdps(60):
        assert abs(actual - (1 - (mpmath.mpf(7) / 9) ** 3)) < 1e-49
    bits = NORMAL.lambdify("code_length", "mpmath")([1.5, 2], [1, 2, 4])
    assert float(bits) == pytest.approx(NORMAL.lambdify("code_length")([1.5, 2], [1, 2, 4]))
