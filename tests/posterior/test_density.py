"""Base densities whose formulas cancel in floats, against mpmath on forms that do not cancel."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

import minimaxsym as mm
from minimaxsym.families.specification import parse_family
from minimaxsym.numerics.adaptive_precision import AdaptiveFunction
from minimaxsym.posterior.density.tabulation import build_base_density

DATA = [0.3, 1.1, 2.5]
X = sp.Symbol("x", positive=True)
mp = mpmath.MPContext()
mp.dps = 25


def build_density(formula, support=None):
    return build_base_density(parse_family(formula, "location", support=support))


@pytest.mark.parametrize(
    ("formula", "support", "expected"),
    [
        ("(1-exp(-z^2/2))/z^2", None, 0.1628541626),
        ("(exp(-z)-exp(-2*z))/z", "z > 0", 0.1898251832),
        ("1-exp(-1/z^2)", None, 0.230936324),
        ("erf((z+1)/sqrt(2))-erf((z-1)/sqrt(2))", None, 0.2941850232),
        ("log(1+1/z^2)", None, 0.2874830148),
        ("tanh(z+1)-tanh(z-1)", None, 0.3251923431),
        ("z/sinh(z)", None, 0.1704419672),
        ("atan(z+1)-atan(z-1)", None, 0.201351443),
    ],
)
def test_location_predictive_of_a_cancelling_density(formula, support, expected):
    predictive = mm.derive(formula, "location", support=support).fit(DATA)
    assert predictive.pdf(1.5) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("skew", ["erfc(-sqrt(2)*z)", "(1+erf(sqrt(2)*z))"])
def test_skew_normal_in_either_spelling(skew):
    predictive = mm.derive(f"exp(-z^2/2)*{skew}", "location").fit([2, 3, 5, 4, 7])
    assert predictive.pdf(4) == pytest.approx(0.4386451439, abs=1e-9)


# Each formula with its support, a form that does not cancel, and points in its difficult regions.
CANCELLING_DENSITIES = {
    "(1-exp(-z^2/2))/z^2": (None, lambda z: -mp.expm1(-z * z / 2) / z**2, [1e-200, 1e-7, 1e90]),
    "1-exp(-1/z^2)": (None, lambda z: -mp.expm1(-1 / z**2), [-1e5, 1e250]),
    "tanh(z+1)-tanh(z-1)": (
        None,
        lambda z: mp.sinh(2) / mp.cosh(z + 1) / mp.cosh(z - 1),
        [20, -3000, 1e12, 1e200],
    ),
    "erf((z+1)/sqrt(2))-erf((z-1)/sqrt(2))": (
        None,
        lambda z: mp.erfc((abs(z) - 1) / mp.sqrt(2)) - mp.erfc((abs(z) + 1) / mp.sqrt(2)),
        [7, -50, 1e6],
    ),
    "atan(z+1)-atan(z-1)": (None, lambda z: mp.atan(2 / z**2), [300, -1e9, 1e280]),
    "exp(-exp(-z-1))-exp(-exp(-z))": (
        None,
        lambda z: (
            -mp.exp(-mp.exp(-z - 1)) * mp.expm1(mp.exp(-z - 1) - mp.exp(-z)) if z > -99 else 0
        ),
        [-6, 40, 1e7],
    ),
    "log(1+exp(-z^2))": (None, lambda z: mp.log1p(mp.exp(-z * z)), [6, -1e4]),
    "1-cos(exp(-z^2))": (None, lambda z: 2 * mp.sin(mp.exp(-z * z) / 2) ** 2, [3, -500]),
    "(z-1)/sinh(z-1)": (None, lambda z: (z - 1) / mp.sinh(z - 1) if z != 1 else 1, [1, 900]),
    "z^2/(cosh(z)-1)": (None, lambda z: z**2 / 2 / mp.sinh(z / 2) ** 2, [1e-9, -1e-170, 800]),
    "(z-1)/log(z)": ((0, 1), lambda z: (z - 1) / mp.log(z), [1e-100, 1 - 1e-13]),
    "1-sin(z)": (
        (0, "pi/2"),
        lambda z: 2 * mp.sin(mp.pi / 4 - z / 2) ** 2,
        [1.57],
    ),
    "(1-exp(-z)*(1+z))/z^2": ((0, None), lambda z: mp.gammainc(2, 0, z) / z**2, [1e-6, 1e-250]),
    "1-exp(-exp(-1/z))": ((0, 1), lambda z: -mp.expm1(-mp.exp(-1 / z)), [0.02, 1e-9]),
    # Its plain formula is wrong only between the points where it is accurate and where it is 0.
    "1-tanh(1/z)": ((0, 1), lambda z: 2 / (1 + mp.exp(2 / z)), [0.06, 0.08, 0.1, 1e-3]),
    "-log(1-exp(-z))": (
        (0, None),
        lambda z: -mp.log(-mp.expm1(-z)) if z < 1 else -mp.log1p(-mp.exp(-z)),
        [1e-40, 35, 1e5],
    ),
}


@pytest.mark.parametrize("formula", CANCELLING_DENSITIES)
def test_density_cdf_and_quantiles_match_quadrature(formula):
    support, stable_form, difficult_points = CANCELLING_DENSITIES[formula]
    base = build_density(formula, support)

    def integrate_density(lower, upper):
        return integrate.quad(
            lambda z: float(stable_form(mp.mpf(z))), lower, upper, epsabs=0, epsrel=1e-12
        )[0]

    below, above = integrate_density(base.lower, 0.7), integrate_density(0.7, base.upper)
    points = [0.7, *difficult_points]
    expected = [float(mp.log(stable_form(mp.mpf(z)) / (below + above))) for z in points]
    np.testing.assert_allclose(base.logpdf(points), expected, rtol=1e-12, atol=1e-11)
    assert np.exp(base.logcdf(0.7)) == pytest.approx(below / (below + above), rel=1e-10)
    tail_mass = integrate_density(base.isf(1e-3), base.upper)
    assert tail_mass / (below + above) == pytest.approx(1e-3, rel=1e-8)


@pytest.mark.parametrize(
    "formula", ["1-exp(-1/z^2)", "atan(z+1)-atan(z-1)", "(1-exp(-z)*(1+z))/z^2", "-log(1-exp(-z))"]
)
def test_scale_predictive_matches_quadrature(formula):
    support, stable_form, _ = CANCELLING_DENSITIES[formula]

    def integrate_likelihood(values):
        def evaluate_integrand(log_scale):
            scale = mp.exp(log_scale)
            return float(mp.fprod(stable_form(value / scale) / scale for value in values))

        return integrate.quad(evaluate_integrand, -30, 30, points=[0], epsabs=0, epsrel=1e-10)[0]

    total = math.exp(build_density(formula, support).log_normalizer)
    expected = integrate_likelihood([*DATA, 1.5]) / integrate_likelihood(DATA) / total
    assert mm.derive(formula, "scale", support=support).fit(DATA).pdf(1.5) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (sp.pi / 2 - sp.atan(sp.exp(X) - 1000), math.pi / 2 + math.atan(1000 - math.exp(5))),
        (1 - sp.erf(X + 20 - 25 * sp.exp(5 - X)), 1.0),
    ],
    ids=str,
)
def test_expansion_for_a_tail_is_not_misapplied_elsewhere(formula, expected):
    function = AdaptiveFunction(formula, X)
    function.evaluate_log(math.log(600))
    assert function.expansions
    assert function.evaluate_log(math.log(5))[1] == pytest.approx(math.log(expected), abs=1e-12)


def test_tail_probability_far_beyond_the_range_of_floats():
    # The survival function of this density tends to sinh(2) exp(-2 z) / 2.
    base = pickle.loads(pickle.dumps(build_density("tanh(z+1)-tanh(z-1)")))
    assert base.log_tail(5000.0, True) == pytest.approx(math.log(math.sinh(2) / 2) - 1e4, rel=1e-12)


def test_removable_singularity_is_not_a_breakpoint():
    base = build_density("z/sinh(z)")
    assert base.breakpoints.size == 0
    assert base.logpdf(0.0) == pytest.approx(math.log(2 / math.pi**2), abs=1e-13)


def evaluate_logistic_difference(z):
    """tanh(z + 1) - tanh(z - 1), normalised."""
    return special.expit(2 * z + 2) * special.expit(2 - 2 * z) * -math.expm1(-4) / 2


def test_location_predictive_with_a_distant_outlier():
    data = np.array([0.0, 0.5, 1.0, 5000.0])
    locations = np.linspace(-25, 40, 2601)

    def compute_log_kernel(z):
        return special.log_expit(2 * z + 2) + special.log_expit(2 - 2 * z)

    weights = special.softmax(compute_log_kernel(data[:, None] - locations).sum(0))
    predictive = mm.derive("tanh(z+1)-tanh(z-1)", "location").fit(data)
    expected = weights @ evaluate_logistic_difference(1.5 - locations)
    assert predictive.pdf(1.5) == pytest.approx(expected, rel=1e-8)
    assert predictive.mean() == pytest.approx(weights @ locations, rel=1e-8)


@pytest.mark.parametrize("group", ["scale", "location-scale"])
def test_scale_predictive_matches_the_trapezoid_rule(group):
    data = np.array([0.3, 1.1, 2.5, -0.4, 0.9, 1.6, 0.1])
    scale = np.exp(np.linspace(-4, 8, 161))[:, None]
    location = scale * np.linspace(-30, 30, 601) + data.mean() if group != "scale" else 0 * scale
    weights = scale ** -(len(data) - (group != "scale")) * np.ones_like(location)
    for value in data:
        weights *= evaluate_logistic_difference((value - location) / scale)
    weights /= weights.sum()

    def compute_cdf(y):
        z = (y - location) / scale
        return np.sum(weights * (np.logaddexp(0, 2 * z + 2) - np.logaddexp(0, 2 * z - 2))) / 4

    predictive = mm.derive("tanh(z+1)-tanh(z-1)", group).fit(data)
    expected_pdf = np.sum(weights * evaluate_logistic_difference((1.5 - location) / scale) / scale)
    assert predictive.pdf(1.5) == pytest.approx(expected_pdf, rel=1e-7)
    assert predictive.cdf(1.5) == pytest.approx(compute_cdf(1.5), rel=1e-7)
    assert compute_cdf(predictive.ppf(0.9)) == pytest.approx(0.9, rel=1e-7)
    second_moment = np.sum(weights * (location**2 + scale**2 * (math.pi**2 / 12 + 1 / 3)))
    assert predictive.var() + predictive.mean() ** 2 == pytest.approx(second_moment, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "support", "reason"),
    [
        ("1-exp(-1/abs(z))", None, "not integrable as z approaches −∞"),
        ("z*(atan(z+1)-atan(z))", "z > 0", r"not integrable as z approaches \+∞"),
        ("log(1+1/z)", "z > 0", r"not integrable as z approaches \+∞"),
        ("(1-cos(z))/z^3", "0 < z < 1", "not integrable as z approaches 0"),
        ("exp(z)*(1-tanh(z/2))", "z > 0", r"not integrable as z approaches \+∞"),
        ("exp(z^2)*erfc(z)", "z > 0", r"not integrable as z approaches \+∞"),
        ("erfc(z-1)/(1-1/cosh(exp(-z^2)))", "z > 1", r"not integrable as z approaches \+∞"),
        ("1/(1-sin(z))", "0 < z < pi/2", "not integrable as z approaches pi/2"),
        ("tanh(z-1)-tanh(z+1)", None, "negative"),
        ("tanh(z+1)-tanh(z-1)-exp(-40-abs(z))", None, "negative"),
        ("log(1-exp(-z))", "z > 0", "negative"),
        ("sqrt(sin(z)-z)", "0 < z < 1", "not a real number"),
    ],
)
def test_invalid_cancelling_density_is_refused(formula, support, reason):
    with pytest.raises(mm.MinimaxError, match=reason):
        mm.derive(formula, "location", support=support)


def test_divergence_at_the_given_constants_is_reported():
    derivation = mm.derive("(1-exp(-z^2))/abs(z)^k", "location")
    with pytest.raises(mm.MinimaxError, match="not integrable"):
        derivation.fit(DATA, k=3)


@pytest.mark.parametrize("formula", ["1/(z*log(z)^1.0005)", "log(z)^3/z^1.0000001"])
def test_slowly_converging_density_is_not_called_divergent(formula):
    family = parse_family(formula, "location", support="z > 2")
    with pytest.raises(mm.MinimaxError, match="converges too slowly"):
        build_base_density(family)
