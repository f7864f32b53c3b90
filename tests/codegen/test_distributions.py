"""The standard distributions, compared with mpmath and SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from minimaxsym.codegen import distributions
from minimaxsym.codegen.program import Program
from minimaxsym.codegen.targets.numpy import CompiledFunction


@pytest.mark.parametrize(("a", "b"), [(0.25, 5.0), (2.0, 40.0), (1000.0, 3.0), (2.5, 5000.0)])
def test_beta_prime_tails_and_their_inverse(a, b):
    context = mpmath.MPContext()
    context.dps = 30
    points = np.log(a / b) + np.array([-700, -9, -1, -0.1, 0, 0.1, 1, 2])
    for shapes, log_odds in (((a, b), points), ((b, a), -points)):
        limits = (1 / (1 + context.exp(-s)) for s in log_odds)
        expected = [float(context.log(context.betainc(*shapes, 0, x, True))) for x in limits]
        actual = distributions.compute_beta_prime_logcdf(*shapes, log_odds)
        assert actual == pytest.approx(expected, rel=1e-12, abs=1e-13)
        scalar = distributions.compute_beta_prime_logcdf(*shapes, log_odds[2])
        assert scalar == pytest.approx(expected[2], rel=1e-12, abs=1e-13)
    probabilities = np.array([1e-200, 1e-3, 0.5, 0.99])
    with np.errstate(all="ignore"):
        quantiles = CompiledFunction(Program(), "compute_beta_ppf")(a, b, probabilities)
    actual = distributions.compute_beta_prime_logcdf(a, b, quantiles)
    assert actual == pytest.approx(np.log(probabilities), rel=1e-11)
    expected = float(context.log(context.beta(a, b * 1e9)))
    assert distributions.compute_log_beta(a, b * 1e9) == pytest.approx(expected, rel=1e-14)


def test_student_t_with_array_degrees_of_freedom():
    df, points = np.array([[1.0], [7.5], [np.inf]]), np.array([-9.0, 0.3, 25.0])
    expected = stats.t(df, scale=2)
    assert distributions.compute_t_logpdf(df, points, 2) == pytest.approx(expected.logpdf(points))
    assert distributions.compute_t_logsf(df, points, 2) == pytest.approx(expected.logsf(points))
    assert 2 * distributions.compute_t_isf(df, 0.01) == pytest.approx(expected.isf(0.01))
