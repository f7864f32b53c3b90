"""`lambdify` with Numba and mpmath, beyond a closed form's density."""

from fractions import Fraction

import mpmath
import numba
import numpy as np
import pytest
from scipy import stats

import minimaxsym as mm

DATA = np.array([0.9, 1.6, 1.3, 1.05, 2.4])


def test_numba_compiles_a_quantile_by_quadrature_into_a_users_function():
    q = mm.derive("gamma", "location")
    function, fit = q.lambdify("isf", "numba", k=3), q.fit(DATA, k=3)
    # Compiled code cannot fall back on the library.
    call = numba.njit(lambda p, data: function(p, data))
    probabilities = np.array([[1e-6, 0.5], [1, 2]])
    np.testing.assert_allclose(call(probabilities, DATA), fit.isf(probabilities), 1e-8)
    assert np.isnan(call(probabilities, DATA[:0])).all()
    censored = stats.CensoredData(DATA, right=[2.0])
    assert function(0.1, censored) == pytest.approx(q.fit(censored, k=3).isf(0.1), rel=1e-8)
    with pytest.raises(mm.MinimaxError, match="too few"):
        function(0.1, [])


def test_numba_compiles_the_code_length_of_a_block():
    q = mm.derive("exponential")
    function = q.lambdify("code_length", "numba")
    call = numba.njit(lambda y, data: function(y, data))
    assert call(DATA[:3], DATA) == pytest.approx(q.fit(DATA).code_length(DATA[:3]), rel=1e-12)
    assert call(-DATA, DATA) == np.inf
    assert np.isnan(call(DATA, -DATA))


def test_mpmath_gives_finite_sums_to_the_requested_digits():
    laplace, cauchy = mm.derive("laplace"), mm.derive("cauchy", "location")
    context = mpmath.MPContext()
    context.dps = 40
    # By symmetry, and as the convolution of two Cauchy densities
    assert abs(laplace.lambdify("cdf", "mpmath")(2, [1, 3], dps=18) - 0.5) < 1e-18
    actual = cauchy.lambdify("pdf", "mpmath")(Fraction(1, 3), [0], dps=20)
    assert abs(context.mpf(actual) * context.pi - context.mpf(18) / 37) < 1e-20


def test_mpmath_gives_integrals_to_the_requested_digits():
    context, data = mpmath.MPContext(), [1, 2, 4, 5]
    context.dps = 30

    def integrate_rate(y):
        """The Gumbel's marginal times its cdf at y, with the location integrated exactly."""

        def compute_integrand(rate):
            total = sum(context.exp(-rate * value) for value in (*data, y))
            return rate**2 * context.exp(-rate * sum(data)) / total**4

        return context.quad(compute_integrand, [0, 1, 2, 4, 8, 16])

    expected = integrate_rate(3) / integrate_rate(10**40)
    actual = mm.derive("gumbel").lambdify("cdf", "mpmath")(3, data, dps=25)
    assert abs(actual - expected) < 1e-25
    # The base cdf has no formula here. After one value at 0, that is the median.
    actual = mm.derive("exp(-z**4)", "location").lambdify("sf", "mpmath")(0, [0], dps=18)
    assert abs(actual - 0.5) < 1e-18


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.derive("gumbel").lambdify("cdf", "mpmath")(1, DATA, dps=201), "at most 200"),
        (lambda: mm.derive("gamma").lambdify("cdf", "mpmath"), "needs a value for k"),
        (lambda: mm.derive("normal", "affine", dim=2).lambdify("pdf", "numba"), "the line or"),
    ],
)
def test_a_back_end_never_runs_another_silently(call, message):
    with pytest.raises(mm.MinimaxError, match=message):
        call()
