"""Catalogue entries against SciPy's densities, in their usual parameters."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import minimaxsym as mm
from minimaxsym.families.specification import parse_family
from minimaxsym.symbols import y, z

DATA = np.array([2.0, 3.0, 5.0, 4.0, 7.0, 12.0])
CASES = [
    ("normal", None, {}, lambda p: stats.norm(p["mean"], p["sd"])),
    ("lognormal", None, {}, lambda p: stats.lognorm(p["sdlog"], scale=p["geometric_mean"])),
    ("lognormal", "scale", {"sigma": 2}, lambda p: stats.lognorm(2, scale=np.exp(p["meanlog"]))),
    ("uniform", None, {}, lambda p: stats.uniform(p["lower"], p["upper"] - p["lower"])),
    ("gamma", None, {"k": 3}, lambda p: stats.gamma(p["shape"], scale=1 / p["rate"])),
    ("maxwell", None, {}, lambda p: stats.maxwell(scale=p["scale"])),
    ("levy", None, {}, lambda p: stats.levy(scale=p["scale"])),
    (
        "inverse-gaussian",
        None,
        {"phi": 3},
        lambda p: stats.invgauss(p["mean"] / p["shape"], scale=p["shape"]),
    ),
    (
        "skew-normal",
        None,
        {"alpha": -2},
        lambda p: stats.skewnorm(p["shape"], p["location"], p["scale"]),
    ),
    ("von-mises", None, {"kappa": 2}, lambda p: stats.vonmises(2, p["mu"])),
]
for name, kind, shape in (
    ("weibull", stats.weibull_min, "k"),
    ("frechet", stats.invweibull, "k"),
    ("loglogistic", stats.fisk, "k"),
    ("pareto", stats.pareto, "a"),
):
    for group, constants in ((None, {}), ("scale", {shape: 3})):
        CASES.append(
            (name, group, constants, lambda p, kind=kind: kind(p["shape"], scale=p["scale"]))
        )
for xi in (-1.5, -0.3, 0, 1e-3, 0.4):
    CASES += [
        (
            "gev",
            None,
            {"xi": xi},
            lambda p: stats.genextreme(-p["shape"], p["location"], p["scale"]),
        ),
        ("gpd", None, {"xi": xi}, lambda p: stats.genpareto(p["shape"], scale=p["scale"])),
    ]


@pytest.mark.parametrize(("name", "group", "constants", "build_expected"), CASES)
def test_entry_is_scipys_distribution(name, group, constants, build_expected):
    family = parse_family(name, group)
    family = family.substitute_constants(family.bind_constants(constants))
    element = dict(zip(family.group.parameters, map(sp.Float, (0.7, 1.6)), strict=False))
    expected = build_expected({n: float(f.xreplace(element)) for n, f in family.usual_parameters})
    action = family.group.action.xreplace(element)
    (standardized,) = sp.solve(action - family.transform.formula, z)
    density = family.density.xreplace({z: standardized}) * family.transform.jacobian
    points = expected.ppf([0.02, 0.4, 0.7, 0.98])
    ratios = [float(density.xreplace({y: sp.Float(p)})) for p in points] / expected.pdf(points)
    assert ratios == pytest.approx(ratios[0], rel=1e-10)
    if "xi" in constants:
        ends = [float(action.xreplace({z: end})) for end in family.support]
        assert ends == pytest.approx(expected.support())


def integrate_gev_marginal(values, xi):
    """M up to a factor in the sample size alone, with the location integrated exactly."""
    anchor = values.min() if xi >= 0 else values.max()

    def evaluate_integrand(log_scale):
        u = (values - anchor) * np.exp(-log_scale)
        logs = -np.log1p(xi * u) / xi if xi else -u
        total = np.logaddexp.reduce(logs)
        return np.exp((1 + xi) * logs.sum() - len(values) * total - (len(values) - 1) * log_scale)

    return integrate.quad(
        evaluate_integrand, -60, 20, points=[-5, 0, 3], epsabs=0, epsrel=1e-11, limit=200
    )[0]


@pytest.mark.parametrize("xi", [-0.3, -1.1e-16, 0, 1e-9, 0.123456789])
def test_gev_fits_any_known_shape(xi):
    marginals = [integrate_gev_marginal(v, xi) for v in (np.append(DATA, 10), DATA)]
    expected = len(DATA) * marginals[0] / marginals[1]
    assert mm.derive("gev").fit(DATA, xi=xi).pdf(10) == pytest.approx(expected, rel=1e-8)


def test_gpd_reduces_to_closed_forms():
    q = mm.derive("gpd")
    assert q.with_constants(xi=0).density == mm.derive("exponential").density
    expected = mm.derive("uniform", "scale").fit(DATA).pdf([10, 20])
    assert q.fit(DATA, xi=-1).pdf([10, 20]) == pytest.approx(expected, rel=1e-9)
