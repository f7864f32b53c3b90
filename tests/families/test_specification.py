"""Equivalent specifications give the same q*, and invalid ones are refused with the reason."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import stats

import minimaxsym as mm
from minimaxsym.families.parser import parse_expression

LOCATION_SCALE = "location-scale"
z, k = mm.z, sp.Symbol("k", positive=True)


@pytest.mark.parametrize(
    "density",
    [
        "exp(-z^2/2)",
        "e**(-z*z)/sqrt(pi)",
        "sqrt(Exp(−z²))",
        "exp(-(z+1)*(z-2))",
        "0.5^(z^2/N)",
        "exp(-S*(z-beta)^2 + gamma*z - lambda)",
        "  Normal ",
        sp.exp(-0.5 * sp.Symbol("z") ** 2),
        stats.Normal("Z", 3, 2),
    ],
    ids=str,
)
def test_equivalent_forms_of_the_normal(density):
    assert mm.derive(density, "Location Scale").density == mm.derive("normal").density


@pytest.mark.parametrize(
    "support",
    [
        "0 < z < 1",
        "1 >= z >= 0",
        "z > 0 and z < 1",
        "z > 0, z < 1",
        "(z > 0) & (z < 1)",
        "[0, 1)",
        "|z - 1/2| < 1/2",
        "z^2 < z",
        "0 < z < min(1, 2)",
        (0, 1.0),
        sp.Interval(0, 1),
        (z > 0) & (z < 1),
    ],
    ids=str,
)
def test_equivalent_forms_of_a_support(support):
    assert mm.derive("1", "scale", support=support).family.support == (0, 1)


@pytest.mark.parametrize(
    ("density", "support"),
    [
        (stats.Gamma("Z", k, 3), None),
        (z ** (k - 1) * sp.exp(-z) * sp.Heaviside(z), None),
        (sp.Piecewise((z ** (k - 1) / sp.exp(z), z > 0), (0, True)), None),
        ("exp(k*log(z) - z)/z", (0, None)),
        ("z^(k-1)*exp(-z)/gamma(k)", (0, np.inf)),
    ],
    ids=str,
)
def test_equivalent_forms_of_the_gamma(density, support):
    assert mm.derive(density, "scale", support=support).density == mm.derive("gamma").density


def test_an_even_power_of_a_positive_value_is_a_transform():
    squared = mm.derive("exponential", transform="y^2").density
    rayleigh = mm.derive("rayleigh").density
    values = {"y": 2, "m": 3, "T": 7}
    first, second = (
        f.subs({s: values[s.name] for s in f.free_symbols}) for f in (squared, rayleigh)
    )
    assert first == second == sp.Rational(4116, 14641)


def test_the_caret_binds_as_a_power():
    assert parse_expression("-z^2/2 + 2^3^2", {"z": z}) == 512 - z**2 / 2


@pytest.mark.parametrize(
    ("density", "support", "reason"),
    [
        ("", None, "empty"),
        (None, None, "text or a SymPy expression"),
        ("normall", None, "did you mean 'normal'"),
        ("gaussian", None, "did you mean 'normal'"),
        ("exp(-t^2)", None, "does not depend on z"),
        ("exp(-z^2/m)", None, "m is reserved"),
        ("exp(-2z)", "z > 0", r"write the product '2z' with \*"),
        ("z*exp(-z^2)", None, "negative"),
        ("sin(z)", "0 < z < 4", "negative"),
        ("exp(-z^2)*((z-30)^2 - 1e-6)", None, "negative"),
        ("sqrt(z)*exp(-z^2)", None, "not a real number"),
        ("0", "0 < z < 1", "zero everywhere"),
        ("exp(-z)", None, "not integrable"),
        ("1/(z*log(z))", "z > 2", "not integrable"),
        ("exp(-z^2)/abs(z - pi)", None, "not integrable as z approaches pi"),
        ("exp(-z^2)/abs(exp(z) - 2)", None, "not integrable as z approaches 0.6931"),
        ("exp(-z^2)*tan(z)^2", None, "not integrable as z approaches -?1.5708"),
        ("exp(-z)", "1 < z < 0", "support is empty"),
        ("exp(-z^2)", "z > 1 or z < -1", "one interval"),
        ("9**9**9", None, "exponent is too large"),
        ("exp(-z^2)*((9^999)^999)^999", None, "too large"),
        ("exp(exp(exp(exp(exp(2)))))", None, "too large"),
        ("gamma(gamma(gamma(10)))", None, "too large"),
        ("z+" * 500 + "z", None, "too long"),
        ("-" * 900 + "z", None, "nested"),
        ("(" * 300 + "z" + ")" * 300, None, "nested"),
        ("exp(-" + "-".join(f"abs(z-{i})" for i in range(60)) + ")", None, "too many cases"),
        ("z.real", None, "not arithmetic"),
        (sp.Symbol("a b") * sp.exp(-(z**2)), None, "cannot name a constant"),
        (sp.Function("f")(z), None, "must be explicit"),
        (stats.Poisson("Z", 1), None, "continuous"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_density_is_refused(density, support, reason):
    with pytest.raises(mm.MinimaxError, match=reason):
        mm.derive(density, "location", support=support)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        *[
            ({"transform": t}, "not monotone")
            for t in ("y^2", "1/y", "y^3-y", "log(y^2)", "sin(y)")
        ],
        *[({"transform": t}, "lose mass") for t in ("sqrt(y)", "exp(y)", "(y^a - 1)/a")],
        ({"transform": "2"}, "does not depend on y"),
        ({"group": "locaton"}, "unknown group"),
        ({"prior": "jefreys"}, "jeffreys"),
    ],
    ids=str,
)
def test_invalid_option_is_refused(options, reason):
    with pytest.raises(mm.MinimaxError, match=reason):
        mm.derive("normal", **options)


def test_text_is_never_evaluated(tmp_path):
    marker = tmp_path / "marker"
    for text in (f"open({str(marker)!r}, 'w')", "exit(1)", "eval(chr(49))"):
        with pytest.raises(mm.MinimaxError):
            mm.derive(text, "location")
    assert not marker.exists()


ATOMS = st.sampled_from(["z", "z", "a", "1", "2", "0.5", "0", "(z-1)", "z^2"])
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner),
        st.builds("{}({})".format, st.sampled_from(["exp", "log", "abs", "sqrt", "cosh"]), inner),
    ),
    max_leaves=4,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    FORMULAS,
    st.sampled_from(["location", "scale", LOCATION_SCALE]),
    st.sampled_from([None, "z > 0", "1 < z < 2", "z < -1"]),
)
def test_any_formula_is_derived_or_refused(formula, group, support):
    try:
        q = mm.derive(f"exp(-{formula})", group, support=support)
    except mm.MinimaxError:
        return
    assert not q.density.subs(mm.m, q.min_observations + 3).has(sp.nan, sp.zoo)
    assert q.form in repr(q)
