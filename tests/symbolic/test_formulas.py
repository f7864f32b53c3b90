"""Quantiles, moments, posteriors and risk expansions, against numeric routes and known values."""

from math import inf

import pytest
import sympy as sp
from family_cases import BOTH, MIXED, NEGATIVE, NEGATIVE_SAMPLE, POSITIVE, UNIT, derive_case
from haar_quadrature import Case

import minimaxsym as mm
from minimaxsym import m, y
from minimaxsym.errors import MinimaxError
from minimaxsym.symbolic.evaluation.substitution import expand_reductions

DATA = [2, 3, 5, 4, 7]
CASES = [
    Case("exp(-abs(z))", BOTH, (2, inf)),
    Case("1", BOTH, UNIT),
    Case("1", "location", (-0.5, 0.5)),
    Case("1", "scale", (-1, 2), **MIXED),
    Case("exp(-z**2/2)", "location", POSITIVE),
    Case("-z*exp(-z**2)", "scale", NEGATIVE, **NEGATIVE_SAMPLE),
    Case("z**2*10**(-abs(z)**3)", "scale", **MIXED),
    Case("z**(k-1)*exp(-z)", "scale", POSITIVE, constants={"k": 2.5}),
    Case("exp(-z-exp(-z))", "location"),
    Case("exp(-z)", "scale", POSITIVE, transform="1/y"),
    Case("1", "scale", UNIT, transform="y**k", constants={"k": 2.5}),
    Case("exp(-z**2/2)", "location", transform="y+y**3"),
    Case("exp(-z**2/2)", "location", prior="exp(-mu**2)"),
    Case("exp(-z)", BOTH, POSITIVE, signed=True),
    Case("exp(-z)/(1+exp(-z))**2", "location"),
]


def evaluate_formula(q, formula, data=DATA, **constants):
    return float(q.substitute_data(formula, data, **constants))


def get_symbol(formula, name):
    (symbol,) = (s for s in formula.free_symbols if s.name == name)
    return symbol


@pytest.mark.parametrize(
    ("family", "quantile", "mean", "variance", "coefficients"),
    [
        (["normal"], 8.692079919, 4.2, 8.88, "1 1/3 2/3 1/15"),
        (["exponential"], 17.23184826, 5.25, 45.9375, "1/2 -1/12 0 1/120"),
        (["uniform", "scale"], 8.905817456, 4.375, 8.081597222, "1 -1/2 1/3 -1/4"),
    ],
)
def test_textbook_values(family, quantile, mean, variance, coefficients):
    q = mm.derive(*family)
    values = [evaluate_formula(q, f) for f in (q.derive_quantile(0.95), q.mean, q.variance)]
    assert values == pytest.approx([quantile, mean, variance], rel=1e-9)
    terms = (sp.Rational(c) / m**k for k, c in enumerate(coefficients.split(), 1))
    assert q.expand_risk(4) == sp.Add(*terms)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_quantiles_and_moments_match_the_fit(case):
    q = derive_case(case)
    fit = q.fit(case.data, **case.constants)
    formulas = q.derive_quantile(0.05), q.derive_quantile(0.7), q.mean, q.variance
    values = [evaluate_formula(q, f, case.data, **case.constants) for f in formulas]
    assert values == pytest.approx([*fit.ppf([0.05, 0.7]), fit.mean(), fit.var()], rel=1e-7)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_posterior_is_the_normalized_likelihood(case):
    q = derive_case(case)
    posterior = q.substitute_data(q.posterior, case.data, **case.constants)
    marginal, checked = case.compute_marginal(case.data), 0
    for mu, sigma in [(0.6, 1.1), (1.2, 0.3), (-1.5, 1), (1.7, -0.8), (0.65, 4)]:
        if sigma < 0 and not case.signed:
            continue
        mu, sigma = (0 if case.group == "scale" else mu), (1 if case.group == "location" else sigma)
        point = {s: {"mu": mu, "sigma": sigma}[s.name] for s in posterior.free_symbols}
        expected = case.compute_kernel(mu, sigma) / marginal
        assert float(posterior.subs(point)) == pytest.approx(expected, rel=1e-7, abs=1e-250)
        checked += expected > 0
    assert checked


def test_moments_of_a_bessel_kernel():
    q = mm.derive("inverse-gaussian")
    assert not q.mean.has(sp.Integral)
    assert evaluate_formula(q, q.mean, phi=2) == pytest.approx(q.fit(DATA, phi=2).mean(), rel=1e-7)


def test_the_posterior_is_in_the_parameters_of_a_users_group():
    q = mm.derive("exp(-z)", mm.Group("exp(b)*z"), support="z > 0")
    posterior = q.substitute_data(q.posterior, DATA)
    b = get_symbol(posterior, "b")
    assert float(posterior.subs(b, 1)) == pytest.approx(
        float(21**5 * sp.exp(-5 - 21 / sp.E) / sp.gamma(5))
    )


def test_the_quantiles_at_zero_and_one_are_the_ends_of_the_support():
    for q in (mm.derive("lognormal"), mm.derive("uniform", "location").with_constants(sigma=9)):
        assert [evaluate_formula(q, q.derive_quantile(p)) for p in (0, 1)] == [
            *q.fit(DATA).support()
        ]


def test_a_high_moment_is_closed():
    q, data = mm.derive("uniform"), range(14)
    assert not q.derive_moment(9).has(sp.Integral)
    assert evaluate_formula(q, q.derive_moment(9), data) == pytest.approx(q.fit(data).moment(9))


def test_symbolic_arguments():
    q, p, k = mm.derive("exponential"), sp.Symbol("p"), sp.Symbol("k", positive=True)
    total = get_symbol(q.marginal, "T")
    assert q.derive_quantile(p) == total * ((1 - p) ** (-1 / m) - 1)
    moment = total**k * sp.gamma(k + 1) * sp.gamma(m - k) / sp.gamma(m)
    (value, condition), otherwise = q.derive_moment(k).args
    assert sp.gammasimp(value / moment) == 1
    assert (condition, otherwise) == (m > k, (sp.oo, True))
    assert mm.derive("exp(-z^p)", "scale", support="z > 0").derive_quantile(p).has(p)


@pytest.mark.parametrize(
    ("family", "constants", "size", "mean", "variance"),
    [
        (["normal"], {}, 2, "nan", "nan"),
        (["normal"], {}, 3, "finite", "oo"),
        (["exponential"], {}, 1, "oo", "oo"),
        (["lognormal"], {}, 9, "oo", "oo"),
        (["weibull"], {}, 9, "oo", "oo"),
        (["gev"], {"xi": 0.75}, 9, "finite", "oo"),
        (["levy"], {}, 9, "oo", "oo"),
        (["cauchy", "location"], {}, 9, "nan", "nan"),
        (["gumbel"], {}, 3, "finite", "oo"),
        (["student-t"], {"nu": 2}, 9, "finite", "oo"),
        (["pareto", "scale"], {"a": 1.5}, 9, "finite", "oo"),
        (["exp(-(z-1)^2)", "scale"], {}, 2, "finite", "oo"),
    ],
    ids=str,
)
def test_moments_state_where_they_exist(family, constants, size, mean, variance):
    q = mm.derive(*family)
    q = q.with_constants(**constants) if "xi" in constants else q
    values = {m: size} | {c: sp.Rational(constants.get(c.name, 1)) for c in q.constants}
    results = [formula.subs(values) for formula in (q.mean, q.variance)]
    assert [str(r) if r in (sp.oo, sp.nan) else "finite" for r in results] == [mean, variance]


def test_a_variance_far_from_zero_does_not_cancel():
    q, data = mm.derive("logistic", "location"), [1e7 + 1, 1e7 + 2.5, 1e7]
    expected = q.fit([1, 2.5, 0], sigma=1).var()
    assert evaluate_formula(q, q.variance, data, sigma=1) == pytest.approx(expected, rel=1e-7)


def test_a_coordinate_of_a_vector():
    q, rows = mm.derive("normal", "affine", dim=2), [(0, 0), (2, 0), (3, 2), (1, 3), (1, 1), (4, 1)]
    deviations = sp.Matrix(rows) - sp.ones(6, 1) * sp.ones(1, 6) * sp.Matrix(rows) / 6
    scatter = sp.ImmutableMatrix(deviations.T * deviations)
    values = {m: 6, get_symbol(q.variance, "l"): 2, get_symbol(q.variance, "S"): scatter}
    assert float(q.variance.subs(values)) == pytest.approx(q.fit(rows).var()[1])


@pytest.mark.parametrize(
    ("family", "options", "constants"),
    [
        (["gamma"], {}, {"k": sp.Rational(5, 2)}),
        (["uniform"], {}, {}),
        (["normal"], {"prior": "jeffreys"}, {}),
        (["normal"], {"correlation": "ar1"}, {"rho": sp.Rational(3, 5)}),
        (["normal", "affine"], {"dim": "d"}, {"d": 3}),
        (["normal", "triangular"], {"dim": 2}, {}),
    ],
    ids=str,
)
def test_the_expansion_leaves_an_error_of_the_next_order(family, options, constants):
    q = mm.derive(*family, **options)
    error = q.risk - q.expand_risk(3)
    values = {get_symbol(error, name): value for name, value in constants.items()}
    error = expand_reductions(error.subs(values | {mm.n: 1}))
    assert abs(error.xreplace({m: sp.Float(10**8, 60)}).evalf(60)) < 1e-29


def test_a_normal_prior_gives_the_textbook_normal():
    q = mm.derive("exp(-z^2/2)", "location", prior="exp(-mu^2/2)")
    assert q.name == "normal with mean m*Ybar/(m + 1) and standard deviation sqrt((m + 2)/(m + 1))"
    assert q.variance == (m + 2) / (m + 1)
    assert sp.count_ops(q.density) < 30
    conjugate = mm.derive("normal", prior="exp(-(c*(mu-a)^2 + 2*b)/(2*sigma^2))/sigma^(2*k + 2)")
    assert conjugate.name.startswith("Student-t with 2*k + m degrees of freedom")


@pytest.mark.parametrize("density", ["1 + cos(z)/2", "1 + cos(z)"])
def test_the_circle_is_minimax(density):
    assert mm.derive(density, mm.Group("z + theta", period="2*pi")).guarantee == "minimax"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q: q.derive_quantile(1.5), "from 0 to 1, not 1.5"),
        (lambda q: q.derive_quantile("p"), "p must be a finite real number"),
        (lambda q: q.derive_quantile(y), "must not contain the future value"),
        (lambda q: q.derive_moment(0.5), "k must be an integer"),
        (lambda q: q.expand_risk(-1), "order must be an integer"),
        (lambda q: q.substitute_data(q.mean, [1]), "too few observations"),
        (lambda q: q.substitute_data(q.mean, [1, 1, 1]), "tied"),
        (lambda q: q.substitute_data(q.joint_density, DATA), "future="),
        (lambda _: mm.derive("logistic").expand_risk(2), "no rule gives this risk a closed form"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(MinimaxError, match=message):
        call(mm.derive("normal"))
