"""Densities that are written with the names of the group's own parameters."""

import re

import pytest
import sympy as sp
from scipy import stats
from sympy.stats import Normal

import minimaxsym as mm

DATA = [1.2, 2.5, 0.7, 4.0]
NORMAL = "exp(-(z-mu)^2/(2*sigma^2))/sigma"


@pytest.mark.parametrize(
    ("density", "group", "support", "name"),
    [
        (NORMAL, "location-scale", None, "normal"),
        (NORMAL, "affine", None, "normal"),
        ("exp(-(z-3)^2/(2*sigma^2))", "location-scale", None, "normal"),
        ("exp(-(z-mu)^2/2)", "location", None, "normal"),
        ("exp(-abs(z-mu))", "location", None, "laplace"),
        ("exp(-z/sigma)/sigma", "scale", "z > 0", "exponential"),
        ("1/sigma", "scale", "0 < z < sigma", "uniform"),
        ("exp(-(z-mu)/sigma)", "location-scale", "z > mu", "two-parameter-exponential"),
        (Normal("Z", sp.Symbol("mu"), sp.Symbol("sigma", positive=True)), "affine", None, "normal"),
    ],
    ids=str,
)
def test_parameters_are_read_as_unknown(density, group, support, name):
    derivation = mm.derive(density, group, support=support)
    assert derivation.constants == ()
    assert derivation.fit(DATA).pdf(2) == pytest.approx(mm.derive(name, group).fit(DATA).pdf(2))


def test_sigma_is_known_under_location():
    derivation = mm.derive(NORMAL, "location")
    assert [c.name for c in derivation.constants] == ["sigma"]
    expected = stats.norm(2.1, 3 * 1.25**0.5).pdf(2)
    assert derivation.fit(DATA, sigma=3).pdf(2) == pytest.approx(expected)
    assert derivation.fit(DATA, sigma=3, mu=7).pdf(2) == pytest.approx(expected)


def test_a_prior_refers_to_the_same_parameters():
    written, jeffreys = (
        mm.derive(NORMAL, "affine", prior="1/sigma^2"),
        mm.derive("normal", prior="jeffreys"),
    )
    assert written.fit(DATA).pdf(2) == pytest.approx(jeffreys.fit(DATA).pdf(2))
    with pytest.raises(mm.MinimaxError, match="'sigma' is not a constant"):
        written.fit(DATA, sigma=2)


@pytest.mark.parametrize("group", ["location-scale", "affine", "triangular"])
def test_parameters_of_vector_groups(group):
    assert mm.derive(NORMAL, group, dim=2).density == mm.derive("normal", group, dim=2).density


def test_parameters_of_a_regression_group():
    expected = mm.derive("normal", "regression-scale").density
    assert mm.derive(NORMAL, "regression-scale").density == expected


def test_parameters_of_a_user_defined_group():
    circle = mm.Group("z + theta", period="2*pi")
    expected = mm.derive("exp(k*cos(z))", circle).density
    assert mm.derive("exp(k*cos(z - theta))", circle).density == expected
    group = mm.Group("a + exp(b)*z")
    assert mm.derive("exp(-(z-a)^2/exp(2*b))", group).density == mm.derive("normal").density
    with pytest.raises(mm.MinimaxError, match="is not the density of Y = "):
        mm.derive("exp(-(z-b)^2)", group)


@pytest.mark.parametrize(("group", "dim"), [("scale", 1), ("linear", 1), ("linear", 2)])
def test_a_known_centre_is_refused_with_a_form_that_works(group, dim):
    with pytest.raises(mm.MinimaxError, match="centred on mu") as caught:
        mm.derive(NORMAL, group, dim=dim)
    density, transform = re.findall(r'"(.*?)"', str(caught.value))[:2]
    predictive = mm.derive(density, "scale", transform=transform).fit(DATA, mu=1)
    scale = (sum((value - 1) ** 2 for value in DATA) / 4) ** 0.5
    assert predictive.pdf(2) == pytest.approx(stats.t(4, 1, scale).pdf(2))


@pytest.mark.parametrize(
    ("density", "group", "support"),
    [
        ("exp(-(log(z)-mu)^2/(2*sigma^2))/z", "location-scale", "z > 0"),
        ("exp(-(z-mu)^2/(2*mu^2*z))/z^1.5", "location", "z > 0"),
        ("exp(-(z-mu)^2/2)", "location", "z > 0"),
        ("z^(sigma-1)*exp(-z)", "scale", "z > 0"),
        ("exp(-z^2/(2*sigma^2))", "scale", "0 < z < 1"),
        ("exp(-min(z^2/sigma^2, 2*abs(z)))", "scale", None),
    ],
)
def test_a_parameter_name_in_another_role_is_refused(density, group, support):
    with pytest.raises(mm.MinimaxError, match="another name, as in") as caught:
        mm.derive(density, group, support=support)
    renamed = re.findall(r'"(.*?)"', str(caught.value))[0]
    assert {"mu0", "sigma0"} & {
        c.name for c in mm.derive(renamed, group, support=support).constants
    }


def test_the_lognormal_keeps_its_known_shape():
    written = mm.derive("exp(-log(z)^2/(2*sigma^2))/z", "scale", support="z > 0")
    assert written.density == mm.derive("lognormal", "scale").density
    assert [c.name for c in written.constants] == ["sigma"]
