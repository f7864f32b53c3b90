"""Groups that users define, and scales of either sign."""

import numpy as np
import pytest
import sympy as sp
from haar_quadrature import Case
from scipy import integrate, special, stats

import minimaxsym as mm
from minimaxsym.symbolic.exact import substitute_sample

CIRCLE = mm.Group("z + theta", period="2*pi")
ANGLES = np.array([2.9, -3.0, 2.4, 2.7])


def test_von_mises_is_a_ratio_of_bessel_functions():
    q = mm.derive("exp(k*cos(z))", CIRCLE)
    assert (q.form, q.guarantee) == ("closed", "minimax") and q.density.has(sp.besseli)
    before, after = (abs(np.exp(1j * v).sum()) for v in (ANGLES, np.append(ANGLES, 1.0)))
    expected = special.i0(2 * after) / (2 * np.pi * special.i0(2) * special.i0(2 * before))
    fit = q.fit(ANGLES, k=2)
    assert fit.pdf([1.0, 1.0 + 2 * np.pi]) == pytest.approx([expected] * 2, rel=1e-13)
    assert float(fit.expr.subs(mm.y, 1)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("density", "shape"),
    [
        ("exp(2*cos(z - 1))", lambda t: np.exp(2 * np.cos(t - 1))),
        ("1/(3 - 2*cos(z))", lambda t: 1 / (3 - 2 * np.cos(t))),
    ],
)
def test_fits_on_the_circle(density, shape):
    def compute_marginal(values):
        mass = integrate.quad(shape, -np.pi, np.pi)[0]
        likelihood = lambda t: np.prod(shape(values - t) / mass)  # noqa: E731
        return integrate.quad(likelihood, -np.pi, np.pi, epsabs=0)[0]

    q = mm.derive(density, CIRCLE)
    fit, block = q.fit(ANGLES), [0.3, 2.0]
    joint = compute_marginal(np.append(ANGLES, block)) / compute_marginal(ANGLES)
    assert 2 ** -fit.code_length(block) == pytest.approx(joint, rel=1e-9)
    assert 2 ** -q.code_lengths([*ANGLES, *block])[-2:].sum() == pytest.approx(joint, rel=1e-9)
    assert fit.cdf(1.0) == pytest.approx(integrate.quad(fit.pdf, -np.pi, 1.0)[0], rel=1e-9)
    assert stats.kstest(fit.rvs(300, 0), fit.cdf).pvalue > 0.001


def test_a_density_with_jumps_on_the_circle():
    """The angles that the data allow are uniform on (-0.6, 0.1)."""
    fit = mm.derive("1", CIRCLE, support=(0, 1)).fit([0.1, 0.4])
    assert fit.pdf([0.2, 0.9, 2.0]) == pytest.approx([1, 0.2 / 0.7, 0], rel=1e-8)


def test_a_built_in_group_in_other_parameters():
    q = mm.derive("exp(-z**2/2)", mm.Group("a + exp(b)*z"))
    assert q.fit([1, 2, 4]).ppf(0.9) == pytest.approx(mm.derive("normal").fit([1, 2, 4]).ppf(0.9))


@pytest.mark.parametrize("action", ["z + a**2", "z + a*z**2", "a"])
def test_maps_that_are_not_a_group_are_refused(action):
    with pytest.raises(mm.MinimaxError):
        mm.Group(action)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("density", "ends"), [("1", (0, 1)), ("exp(z)", (-np.inf, 0)), ("1/(1+z)**3", (1, 4))]
)
def test_the_data_reveal_the_sign_of_a_one_sided_scale(density, ends, sign):
    case = Case(density, "scale", ends, signed=True, data=(0.9 * sign, 1.6 * sign, 1.3 * sign))
    q = mm.derive(density, "scale", **case.options)
    fit = q.fit(case.data)
    assert fit.pdf([1.8 * sign, -sign]) == pytest.approx([case.q(1.8 * sign), 0], rel=1e-8)
    if q.form == "closed":
        sample = [sp.Rational(str(value)) for value in case.data]
        for formula, method in ((q.density, fit.pdf), (q.cdf, fit.cdf)):
            at_data = substitute_sample(formula, q.statistics, sample, {mm.m: sp.S(3)})
            assert float(at_data.subs(mm.y, 1.8 * sign)) == pytest.approx(method(1.8 * sign))
    with pytest.raises(mm.MinimaxError, match="cannot produce"):
        q.fit([1, -1])


@pytest.mark.parametrize("prior", ["mu", "1 - sigma", "log(sigma)"])
def test_a_prior_with_negative_values_is_refused(prior):
    with pytest.raises(mm.MinimaxError, match="not positive"):
        mm.derive("normal", prior=prior)
