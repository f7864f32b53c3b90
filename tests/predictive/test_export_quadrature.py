"""Exported quadrature agrees with the library and with the definition, or gives NaN."""

from functools import cache, partial
from math import inf, nan

import numpy as np
import pytest
from exported_programs import SANITIZER_FLAGS, Job, list_updates, run_jobs
from family_cases import FINITE_SUMS, ONE_INTEGRAL, TWO_INTEGRALS, derive_case
from scipy import stats

import minimaxsym as mm

CIRCLE = mm.Group("z + theta", period="2*pi")
DATA = np.array([0.9, 1.6, 1.3, 1.05, 2.4])
SAMPLE = 5 + np.random.default_rng(1).gumbel(size=20)
# Exact values, then one that is right-, one left- and one interval-censored
CENSORED = [*DATA, 1.0, -inf, 1.1], [*DATA, inf, 1.2, 1.5]


@cache
def prepare_export(q, **constants):
    return partial(q.export, **constants)


def build_comparison(q, lower, upper=None, points=(1.2,), probabilities=(0.9,), **constants):
    """A job, and the library's answers to its queries."""
    queries = [(entry, y) for y in points for entry in ("logpdf", "sf")]
    queries += [("ppf", p) for p in probabilities]
    data = lower if upper is None else stats.CensoredData(interval=np.c_[lower, upper])
    fit = q.fit(data, **constants)
    job = Job(prepare_export(q, **constants), list_updates(lower, upper), queries)
    return job, [getattr(fit, entry)(value) for entry, value in queries]


def assert_agreement(language, comparisons, directory, flags=()):
    jobs, expected = zip(*comparisons, strict=True)
    for index, actual in enumerate(run_jobs(language, jobs, directory, flags)):
        np.testing.assert_allclose(actual, expected[index], 1e-8, err_msg=f"comparison {index}")


def test_c_agrees_with_quadrature_of_the_definition(tmp_path):
    cases = [*FINITE_SUMS[1::3], *ONE_INTEGRAL[1::2], *TWO_INTEGRALS[2::2]]
    jobs = [
        Job(
            prepare_export(derive_case(case), **case.constants),
            list_updates(case.data),
            [("logpdf", case.points[0]), ("cdf", case.points[0])],
        )
        for case in cases
    ]
    for case, (logpdf, cdf) in zip(cases, run_jobs("c", jobs, tmp_path), strict=True):
        fit = derive_case(case).fit(case.data, **case.constants)
        assert np.exp(logpdf) == pytest.approx(case.q(case.points[0]), rel=1e-7), case
        assert cdf == pytest.approx(fit.cdf(case.points[0]), rel=1e-9), case


def test_c_at_extreme_scales_under_sanitizers(tmp_path):
    gumbel, weibull, cauchy = (
        mm.derive("gumbel"),
        mm.derive("weibull"),
        mm.derive("cauchy", "location"),
    )
    tabulated = mm.derive("(1 - exp(-z))/z*exp(-z)", "scale", support="z > 0")
    comparisons = [
        build_comparison(
            gumbel, SAMPLE, None, (-1e200, -1e3, 5, 1e100, inf, nan), (0, 1e-300, 0.5, 1 - 1e-12, 1)
        ),
        *(build_comparison(gumbel, DATA * s, None, [s]) for s in (1e-300, 1e300)),
        *(build_comparison(q, DATA + 1e9, None, [1e9 + 1]) for q in (gumbel, weibull)),
        build_comparison(gumbel, [1, 2], None, (0, 1e9)),
        build_comparison(gumbel, [*SAMPLE, -1e9]),
        build_comparison(
            weibull, [*DATA, 1, 3], [*DATA, inf, inf], (-1, 0, 1e-300, 2), (0, 1e-30, 0.9)
        ),
        build_comparison(cauchy, [0, 1, 2, 1e6, 1e6 + 1, 1e6 + 2], None, (1, 5e5, 1e6)),
        build_comparison(cauchy, [*SAMPLE, 1e200], None, (5, 1e100)),
        build_comparison(cauchy, [0, 1, 2], [1e-9, 1 + 1e-5, 2.001]),
        build_comparison(tabulated, DATA * 1e250, None, (1e238, 1e250)),
        build_comparison(tabulated, *CENSORED),
    ]
    assert_agreement("c", comparisons, tmp_path, SANITIZER_FLAGS)


def test_c_for_modes_poles_signs_priors_and_the_circle(tmp_path):
    bimodal = mm.derive("exp(-z**2/2) + exp(-50*(z - 30)**2)", "location")
    signed = mm.derive("exponential", signed=True)
    comparisons = [
        build_comparison(bimodal, [0, 30.1, 0.5], None, (-30, 0, 30)),
        build_comparison(mm.derive("gamma", "location"), DATA, None, (0.5, 1, 3), k=0.5),
        *(build_comparison(signed, s * DATA, None, (-1, 1), (0, 0.3, 1)) for s in (1, -1)),
        build_comparison(mm.derive("cauchy", "location", prior="exp(-mu**2)"), DATA + 8),
        build_comparison(mm.derive("cauchy"), SAMPLE, None, [5], ()),
        build_comparison(
            mm.derive("uniform", "location"), [0.2, 0.5, 0.6], [0.2, 0.5, inf], [0.9], (0, 0.5, 1)
        ),
        build_comparison(mm.derive("logistic", "location", transform="y + y**3"), *CENSORED),
        build_comparison(mm.derive("weibull"), [0, 1, 2, 3], [1, 2, 3, inf], probabilities=()),
        build_comparison(
            mm.derive("exp(4*cos(z))", CIRCLE), [3, -3.1, 9], None, (-4, 0, 3.1), (0, 0.4)
        ),
        build_comparison(
            mm.derive("1", CIRCLE, support=(0, 1)), [0.1, 0.4], None, (0.2, 3, 6.2), [0.2]
        ),
    ]
    assert_agreement("c", comparisons, tmp_path)


@pytest.mark.parametrize("language", ["r", "python"])
def test_vector_targets_run_the_same_quadrature(language, tmp_path):
    comparisons = [
        build_comparison(mm.derive("gumbel"), SAMPLE, None, [5]),
        build_comparison(mm.derive("normal"), *CENSORED, probabilities=()),
        build_comparison(mm.derive("laplace"), DATA),
        build_comparison(
            mm.derive("z*(1 - z)", "location", support=(0, 1)), [0.2, 0.5], None, [0.3]
        ),
        build_comparison(mm.derive("exp(4*cos(z))", CIRCLE), [3, -3.1], probabilities=()),
    ]
    assert_agreement(language, comparisons, tmp_path)


def test_unknown_shapes_in_c(tmp_path):
    gev, gamma = mm.derive("gev"), mm.derive("gamma")
    # By SciPy's quadrature of the marginal of each shape, and then of the prior
    queries = [("logpdf", 5), ("ppf", 0.99)]
    comparisons = [
        (Job(prepare_export(gev), list_updates(DATA), queries[:1]), [-4.527094283843]),
        (Job(prepare_export(gamma), list_updates(DATA[:2]), queries[1:]), [446.8483396]),
        build_comparison(gamma, SAMPLE, None, [5]),
        build_comparison(mm.derive("gpd"), DATA, [*DATA[:4], inf], probabilities=()),
        build_comparison(mm.derive("weibull", "scale"), DATA, k=stats.lognorm(0.5)),
        build_comparison(gamma, DATA, k=stats.randint(1, 5)),
    ]
    assert_agreement("c", comparisons, tmp_path)


def test_improper_data_and_a_full_state_give_nan(tmp_path):
    gumbel, exponential = (
        prepare_export(mm.derive("gumbel")),
        prepare_export(mm.derive("exponential")),
    )
    queries, full = [("logpdf", 1), ("cdf", 1), ("ppf", 0.5), ("isf", 0)], [1, 2, 3, 4, 5]
    jobs = [
        Job(gumbel, [], queries),
        *(Job(gumbel, list_updates(data), queries) for data in ([1], [2, 2, 2], full)),
        Job(exponential, list_updates([1, 2], [inf, inf]), queries),
        Job(exponential, list_updates(full, [1, 2, 3, 4, inf]), queries),
        Job(prepare_export(mm.derive("cauchy")), list_updates([0, 0, 0, 1]), queries),
        Job(exponential, list_updates(full), queries[:1]),
        Job(gumbel, list_updates(full[:4]), queries[:1]),
    ]
    flags = [*SANITIZER_FLAGS, "-DQ0_CAPACITY=4", "-DQ1_CAPACITY=4"]
    *undefined, closed, at_capacity = run_jobs("c", jobs, tmp_path, flags)
    assert np.isnan(undefined).all()
    assert closed == pytest.approx(mm.derive("exponential").fit(full).logpdf(1))
    assert at_capacity == pytest.approx(mm.derive("gumbel").fit(full[:4]).logpdf(1))
    with pytest.raises(ValueError, match="too tied"):
        run_jobs("python", jobs[2:3], tmp_path)


@pytest.mark.parametrize(
    ("arguments", "constants", "message"),
    [
        (("exp(-z**2 - a*z**4)", "location"), {"a": stats.uniform(1, 1)}, "base cdf as a formula"),
        (("gamma",), {"k": stats.triang(0.5, 1, 2)}, "no formula for the prior"),
        (("parallelogram",), {}, "line or the circle"),
    ],
)
def test_refusals_give_the_reason(arguments, constants, message):
    with pytest.raises(mm.MinimaxError, match=message):
        mm.derive(*arguments).export("c", **constants)
