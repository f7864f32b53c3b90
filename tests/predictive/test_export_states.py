"""Exports of vectors, regressions and series, and of fits with their states built in."""

from functools import partial
from math import inf

import numpy as np
import pytest
from exported_programs import LANGUAGES, SANITIZER_FLAGS, Job, list_updates, run_jobs

import minimaxsym as mm

ROWS = 5 + np.random.default_rng(0).normal(size=(9, 3))
X, Y, NEW_X = ROWS[:, :2], ROWS[:, 2], [5.5, 4.0]
QUERIES = [("logpdf", 4.0), ("cdf", 4.0), ("sf", 7.0), ("ppf", 0.1), ("isf", 1e-6)]


def compute_answers(predictive):
    return [float(np.squeeze(getattr(predictive, entry)(value))) for entry, value in QUERIES]


def generate_vector_comparisons():
    updates = [("update", row) for row in ROWS]
    for group, transform in (("location-scale", None), ("linear", None), ("triangular", "log(y)")):
        q = mm.derive("normal", group, dim=3, transform=transform)
        yield Job(q.export, updates, [("logpdf", ROWS[0] + 1)]), [q.fit(ROWS).logpdf(ROWS[0] + 1)]
    q, rows = mm.derive("normal", "affine", dim="d"), ROWS * 1e-200 + 1e-195
    export, expected = partial(q.export, d=3), q.fit(rows).logpdf(rows[0])
    yield Job(export, [("update", row) for row in rows], [("logpdf", rows[0])]), [expected]
    collinear = [("update", [a, b, 3 * a - b]) for a, b in X]
    yield Job(export, collinear, [("logpdf", ROWS[0])]), [np.nan]
    q = mm.derive("normal", "location", dim=3)
    job = Job(q.fit(ROWS[:4], sigma=2).export, updates[4:], [("logpdf", ROWS[0])])
    yield job, [q.fit(ROWS, sigma=2).logpdf(ROWS[0])]


def generate_regression_comparisons():
    updates = [("update", x, y) for x, y in zip(X, Y, strict=True)]
    queries = [(entry, NEW_X, value) for entry, value in QUERIES]
    q = mm.derive("normal", "regression-scale", dim=2)
    expected = compute_answers(mm.regress(X, Y, intercept=False).predict([NEW_X]))
    yield Job(q.export, updates, queries), expected
    yield Job(q.export, updates[:2], queries), [np.nan] * len(queries)
    for options in ({"sigma": 0.7}, {"errors": "lognormal"}):
        expected = compute_answers(mm.regress(X, Y, **options).predict([NEW_X]))
        yield Job(mm.regress(X[:6], Y[:6], **options).export, updates[6:], queries), expected


def generate_series_comparisons():
    for name, group, correlation, constants in (
        ("lognormal", "location-scale", "ar1", {"rho": 0.6}),
        ("normal", "scale", "ar1", {"rho": -0.4}),
        ("student-t", "location", "equicorrelation", {"rho": 0.3, "nu": 4, "sigma": 2}),
    ):
        q = mm.derive(name, group, correlation=correlation)
        job = Job(partial(q.export, **constants), list_updates(Y), QUERIES)
        yield job, compute_answers(q.fit(Y, **constants))


def generate_fit_comparisons():
    normal, weibull, long = mm.derive("normal"), mm.derive("weibull"), np.linspace(1, 9, 2000)
    yield (
        Job(normal.fit(long).export, list_updates(Y), QUERIES),
        compute_answers(normal.fit([*long, *Y])),
    )
    # Statistics alone cannot take a censored value, but a short sample's values are kept.
    yield Job(normal.fit(long).export, list_updates([3], [inf]), QUERIES[:1]), [np.nan]
    q = mm.derive("exponential")
    expected = compute_answers(q.fit([*Y, 3], upper_bounds=[*Y, inf]))
    yield Job(q.fit(Y).export, list_updates([3], [inf]), QUERIES), expected
    fit = weibull.fit(Y[:5], counts=[1, 2, 1, 1, 3], censored=[0, 0, 1, 0, 0])
    yield Job(fit.export, list_updates(Y[5:]), QUERIES), compute_answers(fit.update(Y[5:]))


@pytest.fixture(scope="module")
def comparisons():
    return [
        *generate_vector_comparisons(),
        *generate_regression_comparisons(),
        *generate_series_comparisons(),
        *generate_fit_comparisons(),
    ]


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_target_agrees_with_the_library(language, comparisons, tmp_path):
    jobs, expected = zip(*comparisons, strict=True)
    for index, actual in enumerate(run_jobs(language, jobs, tmp_path, SANITIZER_FLAGS)):
        np.testing.assert_allclose(actual, expected[index], 1e-8, err_msg=f"comparison {index}")


def test_python_takes_matrices_and_checks_their_rows():
    fit = mm.regress(X, Y)
    exec(mm.regress(X[:5], Y[:5]).export("python"), names := {})
    state = names["q_update"](names["q_init"](), X[5:], Y[5:])
    assert names["q_ppf"](state, X, 0.9) == pytest.approx(fit.predict(X).ppf(0.9))
    with pytest.raises(ValueError, match="rows of 2 values"):
        names["q_update"](state, ROWS, Y)
    with pytest.raises(ValueError, match="cannot produce the row"):
        names["q_update"](state, [1, np.nan], 2)


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: mm.derive("normal", "affine", dim="d"), "as in d=3"),
        (lambda: mm.derive("normal", "affine", dim=65), "1 to 64 columns"),
        (lambda: mm.regress(X, Y, weights=Y), "without weights"),
        (lambda: mm.regress(X[:, 0], Y, censored=Y.max() == Y), "no censored row"),
        (lambda: mm.derive("gumbel").fit(ROWS, axis=0), "one sample"),
        (lambda: mm.derive("gumbel").fit([1, 2], counts=[10**6, 5]), "its limit is"),
        (lambda: mm.derive("normal", "location", dim=3, prior="harmonic"), "harmonic prior"),
    ],
)
def test_refusals_give_the_reason(create, message):
    with pytest.raises(mm.MinimaxError, match=message):
        constants = {"sigma": 1} if "harmonic" in message else {}
        create().export("c", **constants)
