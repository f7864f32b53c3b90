"""Public formulas under SymPy's subs, evalf, lambdify and latex."""

import re

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import minimaxsym as mm
from minimaxsym import m, n, y
from minimaxsym.errors import MinimaxError
from minimaxsym.families.catalogue import CATALOGUE
from minimaxsym.symbolic.notation import Y

DATA, POINT = [1.2, 0.7, 1.9], 1.1
CONSTANTS = {"xi": -0.2, "alpha": -1.5}
FORMULAS = (
    *("prior", "marginal", "density", "cdf", "joint_density", "code_length", "criterion"),
    *("risk", "plug_in_risk", "posterior", "mean", "variance"),
)
ROWS = np.array([(0, 0), (2, 0), (3, 2), (1, 3), (1, 1)], float)


def check_printers(q):
    for formula in (*(getattr(q, name) for name in FORMULAS), *q.statistics.values()):
        if formula is not None:
            assert not re.search("Sample|LeaveOneOut|OrderStatistic|RealPart", sp.latex(formula))
            assert callable(sp.lambdify([], formula))


def lambdify_in_sample(q, formula):
    for statistic, definition in reversed(q.statistics.items()):
        formula = formula.subs(statistic, definition)
    return sp.lambdify([y, m, n, Y, *q.constants], formula)


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != "parallelogram"])
def test_catalogue_formulas(name):
    q = mm.derive(name)
    constants = {c.name: CONSTANTS.get(c.name, 2.5) for c in q.constants}
    fit = q.fit(DATA, **constants)
    expected = pytest.approx(fit.pdf(POINT), rel=1e-8)
    check_printers(q)
    assert sp.lambdify(y, fit.expr)(POINT) == expected
    assert fit.expr.subs(y, sp.Rational(11, 10)).evalf() == expected
    assert sp.latex(fit.expr)
    if q.form == "closed" or name in ("gumbel", "logistic"):
        density = lambdify_in_sample(q, q.joint_density)
        assert density(0, 3, 1, [None, *DATA, POINT], *constants.values()) == expected


@pytest.mark.parametrize(
    ("name", "group"),
    [
        *(("normal", group) for group in ("location", "scale", "linear", "affine", "triangular")),
        ("normal", "regression-scale"),
        ("uniform", "location-scale"),
        ("student-t", "location"),
        ("laplace", "regression"),
        ("parallelogram", "affine"),
    ],
)
def test_vector_formulas(name, group):
    q, point = mm.derive(name, group, dim=2), np.array([1.0, 2.5])
    check_printers(q)
    if name in ("normal", "parallelogram") and "regression" not in group:
        fit = q.fit(ROWS)
        assert sp.lambdify(y, fit.expr)(point) == pytest.approx(fit.pdf(point))


def test_the_triangular_prior_counts_rows_from_one():
    prior = mm.derive("normal", "triangular", dim=2).prior
    (matrix,) = prior.atoms(sp.MatrixSymbol)
    assert prior.doit() == 1 / (matrix[0, 0] ** 2 * matrix[1, 1])
    assert sp.lambdify([matrix], prior)(np.array([[2, 0], [1, 3.0]])) == pytest.approx(1 / 12)


def test_a_finite_sum_expands_by_subs_and_doit():
    q = mm.derive("cauchy", "location")
    value = q.density.subs({m: 2, q.constants[0]: 1}).doit().subs({Y[1]: 0, Y[2]: 1, y: 3})
    assert value.evalf() == pytest.approx(q.fit([0, 1]).pdf(3))


@pytest.mark.parametrize("module", ["numpy", "scipy", "mpmath"])
def test_student_formulas_in_every_module(module):
    q, p = mm.derive("normal"), sp.Symbol("p")
    expected = stats.t(2, 2, np.sqrt(4 / 3))
    cdf, quantile = (q.substitute_data(f, [1, 2, 3]) for f in (q.cdf, q.derive_quantile(p)))
    assert float(sp.lambdify(y, cdf, module)(3.5)) == pytest.approx(expected.cdf(3.5))
    for level in (1e-12, 0.3, 0.5, 0.999):
        assert float(sp.lambdify(p, quantile, module)(level)) == pytest.approx(expected.ppf(level))


def test_inverse_cdfs_reach_any_precision():
    q = mm.derive("gamma").with_constants(k=sp.Rational(5, 2))
    quantile = q.substitute_data(q.derive_quantile(0.3), [1, 3]).evalf(40)
    with mpmath.workdps(50):
        point = mpmath.mpf(str(quantile / (4 + quantile)))
        assert abs(mpmath.betainc(2.5, 5, 0, point, regularized=True) * 10 - 3) < 1e-37


def test_the_cauchy_sum_is_one_real_fraction():
    assert mm.derive("cauchy", "location").fit([0]).expr == 2 / (sp.pi * (y**2 + 4))


@pytest.mark.parametrize(
    ("density", "group", "support", "data", "points"),
    [
        ("1/(1+z^2)", "location", None, [0, 3, 3, 1.5], [0, 3, -40]),
        ("1/(1+z^2)", "location", None, [1e6, 1e6 + 1, 0], [0, 1e6, 1e12]),
        ("(3+z^2)^-2", "location", None, [0, 1], [0, 1, 1e5]),
        ("exp(-z)/(1+exp(-z))^2", "location", None, [0.3, 2, 2], [0.3, 0.1 + 0.2, 2, 90]),
        ("exp(-z)/(1+exp(-z))^2", "location", None, [0, 1], [1e-25, -1e-200]),
        ("1/(1+z^2)", "scale", "z > 0", [1, 3, 3], [-1, 0, 0.7, 3]),
        ("1/(1+z)^2", "scale", "z > 0", [1, 2], [1, 2 + 1e-13, 50]),
        ("1/(1+(z-1)^2)", "scale", None, [1, -2], [-2, 0, 1, 2]),
        ("exp(-abs(z))", "location-scale", None, [0, 1, 3, 3], [-1, 1, 2, 3]),
        ("exp(-abs(z))", "location", (-1, 2), [0, 1.5], [-3, 0.5, 1.5, 2.2]),
    ],
    ids=str,
)
def test_finite_sums_hold_at_the_data_and_with_ties(density, group, support, data, points):
    q = mm.derive(density, group, support=support)
    fit = q.fit(data)
    assert q.form == "finite-sum"
    assert not fit.expr.has(sp.Integral, sp.I)
    expected = pytest.approx(fit.pdf(points), rel=1e-8, abs=0)
    with np.errstate(all="ignore"):
        assert sp.lambdify(y, fit.expr)(np.array(points, float)) == expected
    assert [float(fit.expr.subs(y, point)) for point in points] == expected


def test_a_long_sum_becomes_its_integral():
    fit = mm.derive("cauchy", "location").fit(np.random.default_rng(1).standard_cauchy(30))
    assert fit.expr.has(sp.Integral)
    assert float(fit.exact(0.5)) == pytest.approx(fit.pdf(0.5), rel=1e-8)


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-6)])
def test_an_integral_finds_its_peak(shift, scale):
    fit = mm.derive("gumbel").fit(shift + scale * np.arange(20) ** 1.5)
    assert float(fit.exact(shift + scale)) == pytest.approx(fit.pdf(shift + scale), rel=1e-8)


def test_an_expectation_names_the_method_that_evaluates_it():
    with pytest.raises(MinimaxError, match="risk_estimate"):
        sp.lambdify([m, n], mm.derive("logistic").risk)(5, 1)
