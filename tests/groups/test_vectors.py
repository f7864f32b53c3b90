"""Predictives of vectors, compared with SciPy, exact values and simulation."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import minimaxsym as mm

RNG = np.random.default_rng(0)
DATA, POINTS = RNG.normal(size=(7, 3)) @ RNG.normal(size=(3, 3)) + 2, RNG.normal(2, 2, (4, 3))
GROUPS = ["location", "scale", "location-scale", "linear", "affine", "triangular"]
PARALLELOGRAM = mm.derive("parallelogram")
TRIANGLE, FIVE = [(0, 0), (1, 0), (0, 1)], [(0, 0), (2, 0), (3, 2), (1, 3), (1, 1)]


def compute_reference_logpdf(group, data, points):
    (m, d), mean = data.shape, data.mean(0)
    scatter = (data - mean).T @ (data - mean)
    if group == "triangular":  # each column regressed on those before it
        total = 0
        for j in range(d):
            x, new = (np.column_stack([np.ones(len(v)), v[:, :j]]) for v in (data, points))
            beta, rss = np.linalg.lstsq(x, data[:, j])[:2]
            leverage = (new @ np.linalg.inv(x.T @ x) * new).sum(1)
            scale = np.sqrt(rss[0] * (1 + leverage) / (m - j - 1))
            total += stats.t.logpdf(points[:, j], m - j - 1, new @ beta, scale)
        return total
    centre, shape, df = {
        "location": (mean, np.eye(d) * (1 + 1 / m), np.inf),
        "scale": (0 * mean, np.eye(d) * np.mean(data**2), m * d),
        "location-scale": (
            mean,
            np.eye(d) * scatter.trace() * (1 + 1 / m) / (m - 1) / d,
            (m - 1) * d,
        ),
        "linear": (0 * mean, data.T @ data / (m - d + 1), m - d + 1),
        "affine": (mean, scatter * (1 + 1 / m) / (m - d), m - d),
    }[group]
    return stats.multivariate_t(centre, shape, df).logpdf(points)


@pytest.mark.parametrize("dim", [3, "d"])
@pytest.mark.parametrize("group", GROUPS)
def test_normal_vectors(group, dim):
    q = mm.derive("normal", group, dim=dim)
    fit, expected = q.fit(DATA), compute_reference_logpdf(group, DATA, POINTS)
    assert fit.logpdf(POINTS) == pytest.approx(expected, abs=1e-11)
    exact = fit.expr.subs(mm.y, sp.ImmutableMatrix([sp.Rational(str(v)) for v in POINTS[0]]))
    assert float(sp.log(exact)) == pytest.approx(expected[0], abs=1e-11)
    bits = q.code_lengths(np.vstack([DATA, POINTS]))[-4:]
    assert bits.sum() == pytest.approx(fit.code_length(POINTS), abs=1e-10)
    all_rows = np.vstack([DATA, DATA[:5]])
    fits = fit.update(DATA[:5]), fit.merge(q.fit(DATA[:5])), q.fit(DATA, counts=[2] * 5 + [1] * 2)
    for other in (*fits, pickle.loads(pickle.dumps(fits[0]))):
        assert other.logpdf(POINTS) == pytest.approx(
            compute_reference_logpdf(group, all_rows, POINTS), abs=1e-11
        )


def assert_draws_follow_the_density(fit, alternative, count=20_000):
    """Under q, the mean of p/q is 1 for any density p."""
    draws = fit.rvs(count, 1)
    ratios = np.exp(alternative.logpdf(draws) - fit.logpdf(draws))
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.2


@pytest.mark.parametrize("group", GROUPS)
def test_normal_draws(group):
    fit = mm.derive("normal", group, dim=3).fit(DATA)
    spread = np.cov(DATA.T) if group in GROUPS[3:] else np.eye(3)
    assert_draws_follow_the_density(fit, stats.multivariate_normal(fit.centre + 0.01, spread))
    assert fit.rvs(5, 0, n=2).shape == (5, 2, 3)


@pytest.mark.parametrize(("shift", "scale"), [(2.0**30, 1), (0, 1e200), (0, 1e-200)])
@pytest.mark.parametrize("group", ["location-scale", "affine"])
def test_units_and_offsets_do_not_matter(group, shift, scale):
    q, data, points = mm.derive("normal", group, dim=3), np.round(DATA * 64), np.round(POINTS * 64)
    actual = q.fit(shift + scale * data).logpdf(shift + scale * points) + 3 * np.log(scale)
    assert actual == pytest.approx(compute_reference_logpdf(group, data, points), abs=1e-11)


def test_a_transform_acts_on_each_coordinate():
    fit = mm.derive("lognormal", "affine", dim=3).fit(np.exp(DATA))
    assert fit.logpdf(np.exp(POINTS)) == pytest.approx(
        compute_reference_logpdf("affine", DATA, POINTS) - POINTS.sum(1)
    )
    assert fit.pdf([1, -1, 1]) == 0 and np.isnan(fit.pdf([1, np.nan, 1]))


def test_vector_location_is_a_product_over_the_columns():
    line, q = mm.derive("logistic", "location"), mm.derive("logistic", "location", dim=3)
    expected = sum(line.fit(DATA[:, j]).joint_logpdf(POINTS[:, j]) for j in range(3))
    assert q.fit(DATA).joint_logpdf(POINTS) == pytest.approx(expected)
    assert q.code_lengths(np.vstack([DATA, POINTS]))[-4:].sum() == pytest.approx(
        -expected / np.log(2)
    )
    assert q.fit(DATA).rvs(6, 0).shape == (6, 3)


@pytest.mark.parametrize("name", ["exponential", "uniform", "logistic", "laplace", "cauchy"])
def test_one_column_with_a_shared_scale_is_the_family_on_the_line(name):
    fit = mm.derive(name, "location-scale", dim="d").fit(DATA[:, :1])
    line = mm.derive(name, "location-scale").fit(DATA[:, 0])
    assert fit.logpdf([[1.0], [40.0]]) == pytest.approx(line.logpdf([1, 40]), abs=1e-8)


def test_exponential_columns_with_a_shared_scale():
    def compute_log_marginal(rows):
        count, excess = (len(rows) - 1) * 3, (rows - rows.min(0)).sum()
        return special.gammaln(count) - count * np.log(excess) - 3 * np.log(len(rows))

    q = mm.derive("exponential", "location-scale", dim=3)
    expected = compute_log_marginal(np.vstack([DATA, POINTS])) - compute_log_marginal(DATA)
    assert q.fit(DATA).joint_logpdf(POINTS) == pytest.approx(expected, abs=1e-9)
    assert q.code_lengths([*DATA, *POINTS])[-4:].sum() == pytest.approx(-expected / np.log(2))
    excess = q.fit(DATA).rvs(40_000, 0)[:, 0] - DATA[:, 0].min()
    tail = stats.lomax(18, scale=(DATA - DATA.min(0)).sum())
    assert np.mean(excess < 0) == pytest.approx(1 / 8, abs=0.006)
    assert stats.kstest(excess[excess > 0], tail.cdf).pvalue > 0.001


def test_a_scale_alone_pools_the_columns():
    fit, total = mm.derive("laplace", "scale", dim=3).fit(DATA), np.abs(DATA).sum()
    expected = 21 * 22 * 23 / 8 * total**21 / (total + np.abs(POINTS).sum(1)) ** 24
    assert fit.pdf(POINTS) == pytest.approx(expected, rel=1e-11)
    assert fit.update(POINTS).rvs(2, 0, n=5).shape == (2, 5, 3)


@pytest.mark.parametrize(
    ("data", "point", "value"),
    [
        (TRIANGLE, (0.2, 0.3), "11/72"),
        (TRIANGLE, (1, 1), "5/108"),
        (TRIANGLE, (2, -1), "11/576"),
        (FIVE, (Fraction(3, 2), Fraction(3, 2)), "128344949/2847314925"),
        (FIVE, (3, 3), "110595841/3909025575"),
    ],
)
def test_parallelogram_values(data, point, value):
    fit = PARALLELOGRAM.fit(data)
    assert fit.exact(point) == sp.Rational(value)
    assert fit.pdf(point) == pytest.approx(float(Fraction(value)), rel=1e-13)


@pytest.mark.parametrize("size", [4, 30, 120])
def test_parallelogram_floats_match_exact_arithmetic(size):
    data = np.random.default_rng(size).integers(0, 40, (size, 2)) @ [[2, 1], [1, 3]] + 10**9
    fit = PARALLELOGRAM.fit(data)
    for point in np.array([(60, 80), (-3, 5), (200, -70), (10**7, 3), (10**15, 10**14)]) + 10**9:
        assert fit.logpdf(point) == pytest.approx(float(sp.log(fit.exact(point))), abs=1e-9)


def test_parallelogram_draws_obey_sylvester():
    """Of four uniform points in a square, one lies inside the others with probability 11/36."""
    draws = PARALLELOGRAM.fit(TRIANGLE).rvs(100_000, 0)
    assert np.mean((draws > 0).all(1) & (draws.sum(1) < 1)) == pytest.approx(11 / 144, abs=0.003)
    alternative = stats.multivariate_normal([1.5, 1.5], 0.8)
    assert_draws_follow_the_density(PARALLELOGRAM.fit(FIVE * 2), alternative, 2500)


def test_parallelogram_code_lengths_sum_to_the_block():
    data = np.random.default_rng(1).random((25, 2))
    block = PARALLELOGRAM.fit(data[:3]).code_length(data[3:])
    assert PARALLELOGRAM.code_lengths(data).sum() == pytest.approx(block, abs=1e-10)


@pytest.mark.parametrize("q", [PARALLELOGRAM, mm.derive("normal", "affine", dim=2)], ids=repr)
def test_bad_vectors_are_refused(q):
    line = [(0.1, 0.2), (0.2, 0.4), (0.3, 0.6), (0.7, 1.4)]
    for data, cause in ((line, "lie on a line"), (line[:2], "too few"), ([1, 2, 3], "columns")):
        with pytest.raises(mm.MinimaxError, match=cause):
            q.fit(data)
    assert np.isnan(q.code_lengths([*line, (5, 1), (1, 1)])).tolist() == [True, True, False]
    with pytest.raises(mm.MinimaxError, match="one column"):
        q.fit(FIVE).ppf(0.5)


@pytest.mark.parametrize("group", GROUPS)
def test_guarantees(group):
    expected = "best invariant" if group in ("linear", "affine") else "minimax"
    assert mm.derive("normal", group, dim=2).guarantee == expected


@pytest.mark.parametrize("group", GROUPS)
def test_normal_moments_entropy_and_plug_in(group):
    data = np.vstack([DATA, POINTS, DATA[::-1] * 1.1])
    fit = mm.derive("normal", group, dim=3).fit(data)
    assert (fit.m, fit.exact_coverage, fit.plug_in.exact_coverage) == (18, True, False)
    for distribution in (fit, fit.plug_in):
        draws = distribution.rvs(40_000, 2)
        mean, variance = distribution.stats()
        values = np.column_stack([draws, (draws - mean) ** 2, -distribution.logpdf(draws)])
        errors = values.mean(0) - [*mean, *variance, distribution.entropy()]
        assert (np.abs(errors) < 4 * stats.sem(values)).all()
    centre = data.mean(0) * (group not in ("scale", "linear"))
    covariance = (data - centre).T @ (data - centre) / len(data)
    if group in GROUPS[:3]:
        covariance = 1 if group == "location" else covariance.trace() / 3
    expected = stats.multivariate_normal(centre, covariance).logpdf(POINTS)
    assert fit.plug_in.logpdf(POINTS) == pytest.approx(expected, abs=1e-9)


def test_normal_moments_that_do_not_exist():
    q = mm.derive("normal", "affine", dim=3)
    assert np.isnan(q.fit(DATA[:4]).stats()).all()
    np.testing.assert_allclose(q.fit(DATA[:5]).stats(), [DATA[:5].mean(0), [np.inf] * 3])
    # Each column is a Student-t with one degree of freedom fewer than the one before.
    variance = mm.derive("normal", "triangular", dim=3).fit(DATA[:4]).var()
    np.testing.assert_allclose(variance, [3.75 * DATA[:4, 0].var(ddof=1), np.inf, np.nan])


def test_plug_in_of_independent_and_pooled_columns():
    fit = mm.derive("laplace", "location", dim=3).fit(DATA)
    expected = stats.laplace(np.median(DATA, 0)).logpdf(POINTS)
    assert fit.plug_in.logpdf(POINTS) == pytest.approx(expected.sum(1), abs=1e-6)
    columns = mm.derive("laplace", "location").fit(DATA, axis=0)
    assert fit.mean() == pytest.approx(columns.mean())
    fit, scale = mm.derive("laplace", "scale", dim=3).fit(DATA), np.abs(DATA).mean()
    expected = stats.laplace(0, scale).logpdf(POINTS)
    assert fit.plug_in.joint_logpdf(POINTS) == pytest.approx(expected.sum(), abs=1e-6)
    assert fit.var() == pytest.approx([2 * (21 * scale) ** 2 / (20 * 19)] * 3)


def test_parallelogram_plug_in_is_the_smallest_that_encloses_the_data():
    matrix = np.array([[2, 1], [0.5, 3]])
    data = np.array([(0, 0.1), (0.1, 0), (1, 0), (1, 1), (0, 1), (0.4, 0.7)]) @ matrix + 100
    plug_in = PARALLELOGRAM.fit(data).plug_in
    assert plug_in.pdf(data) == pytest.approx(1 / 5.5)
    assert plug_in.mean() == pytest.approx(matrix.sum(0) / 2 + 100)
    assert plug_in.pdf([100, 99.99]) == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.median(),
        lambda fit: fit.support(),
        lambda fit: fit.mean(),
        lambda fit: fit.entropy(),
        lambda fit: fit.moment(2),
        lambda fit: fit.expect(sum),
        lambda fit: fit.code_length([(1, 1)], resolution=0.1),
        lambda fit: fit.update([(1, 1)], censored=[1]),
        lambda fit: fit.merge(mm.derive("normal").fit([1, 2])),
    ],
)
def test_unavailable_members_are_refused(call):
    with pytest.raises(mm.MinimaxError):
        call(mm.derive("lognormal", "affine", dim=2).fit(np.add(FIVE, 1)))
