"""The names and formulas of censored fits, against quadrature of the posterior."""

import numpy as np
import pytest
import sympy as sp
from scipy.stats import CensoredData

import minimaxsym as mm
from minimaxsym import y

VALUES, POINTS = [3, 7, 9, 10, 10], [2, 8, 30]
RIGHT = {"counts": [1, 1, 1, 1, 6], "censored": [0, 0, 0, 0, 1]}
LEFT = {"counts": [2, 1, 1, 1, 1], "left_censored": [1, 0, 0, 0, 0]}


def check_formula(fit, points=POINTS):
    assert [float(fit.exact(point)) for point in points] == pytest.approx(fit.pdf(points), rel=1e-8)


def test_the_censored_exponential_is_a_lomax():
    q, survivors = mm.derive("exponential"), {"counts": [6], "censored": [1]}
    exact = [
        q.fit(VALUES, **RIGHT),
        q.fit(VALUES[:4]).update([10], **survivors),
        q.fit([3, 10], counts=[1, 6], censored=[0, 1]).update([7, 9, 10]),
        q.fit([7, 9, 10]).merge(q.fit([3, 10, 0], counts=[1, 6, 2], censored=[0, 1, 1])),
    ]
    for fit in exact:
        assert repr(fit) == "<Lomax with shape 4 and scale 89>"
        assert fit.exact(11) == sp.Rational(4 * 89**4, 100**5)
        assert sp.cancel(fit.expr.args[1].expr - 4 * 89**4 / (89 + y) ** 5) == 0
    assert q.fit_summary(4, mean=7.25).update([10], **survivors).name == exact[0].name


@pytest.mark.parametrize(
    ("family", "options", "keywords", "name"),
    [
        (["weibull", "scale"], {}, RIGHT | {"k": 1.7}, "Burr XII with shapes 1.7 and 4"),
        (["rayleigh"], {}, RIGHT, "Burr XII with shapes 2 and 4"),
        (["gamma"], {}, RIGHT | {"k": 1}, "Lomax with shape 4 and scale 89"),
        (["pareto", "scale"], {}, RIGHT | {"a": 2}, "two-sided power law about 3"),
        (["pareto"], {}, RIGHT, "two-sided Lomax"),
        (["two-parameter-exponential"], {}, RIGHT, "two-sided Lomax with mode 3, shape 3"),
        (["laplace", "scale"], {}, RIGHT, "two-sided Lomax with mode 0, shape 4"),
        (["gumbel", "location"], {}, LEFT, "generalised logistic with shapes 4 and 1"),
        (["uniform", "scale"], {}, LEFT, "flat up to 10"),
        (["exp(-z)", "scale"], {"support": "z > 0", "transform": "1/y"}, LEFT, "Lomax"),
        (["exponential"], {"prior": "exp(-2/sigma)/sigma^3"}, RIGHT, "Lomax with shape 6"),
    ],
    ids=str,
)
def test_closed_forms_that_survive(family, options, keywords, name):
    fit = mm.derive(*family, **options).fit(VALUES, **keywords)
    assert fit.name.startswith(name)
    assert not fit.expr.has(sp.Integral)
    check_formula(fit)


@pytest.mark.parametrize("name", ["rayleigh", "two-parameter-exponential"])
def test_long_samples(name):
    q, values = mm.derive(name), np.random.default_rng(1).exponential(size=3000) + 1
    check_formula(q.fit(np.minimum(values, 3), censored=values > 3), [1.1, 4])
    check_formula(q.fit(values).update([3, 2], censored=[1, 0]), [1.1, 4])


@pytest.mark.parametrize(
    ("family", "data", "keywords"),
    [
        (["exponential"], VALUES, LEFT),
        (["gamma"], VALUES, RIGHT | {"k": 2.5}),
        (["uniform", "scale"], VALUES, RIGHT),
        (["weibull"], VALUES, RIGHT),
        (["two-parameter-exponential"], [1, 3, 4, 6], {"censored": [1, 0, 0, 0]}),
        (["lognormal"], CensoredData([1, 2.5], left=[2], right=[5], interval=[[1, 3]]), {}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_any_other_censored_fit_is_an_exact_integral(family, data, keywords):
    fit = mm.derive(*family).fit(data, **keywords)
    assert fit.name.endswith("predictive")
    assert fit.expr.has(sp.Integral)
    check_formula(fit, [8])
