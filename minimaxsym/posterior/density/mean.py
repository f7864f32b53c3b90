"""The density of the mean of n independent values, for kernels that convolution preserves."""

from functools import lru_cache

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.tabulation import tabulate_distribution
from minimaxsym.symbols import z


def build_mean_density(base: BaseDensity, count: int) -> BaseDensity:
    if count == 1:
        return base
    if base.formula is None or (density := _convolve_kernel(*base.formula.value, count)) is None:
        raise MinimaxError(
            f"the mean of n={count} values has no known density for this family: it needs a "
            "normal, Cauchy, gamma or inverse Gaussian base density on the scale where the group "
            "acts; simulate it with rvs(size, n=n)"
        )
    return tabulate_distribution(density, *base.formula.value[1:])


@lru_cache(maxsize=64)
def _convolve_kernel(density: sp.Expr, lower: sp.Expr, upper: sp.Expr, n: int) -> sp.Expr | None:
    """Each kernel is recognized by its score, the derivative of its logarithm."""
    if lower.is_infinite and upper.is_infinite:
        score = sp.cancel(density.diff(z) / density)
        if not score.is_rational_function(z):
            return None
        numerator, denominator = (sp.Poly(part, z) for part in sp.fraction(score))
        if (numerator.degree(), denominator.degree()) == (1, 0):  # normal
            centre = -numerator.TC() / numerator.LC()
            return sp.exp(n * score.diff(z) * (z - centre) ** 2 / 2)
        is_cauchy = denominator.degree() == 2 and numerator == -denominator.diff(z)
        return density if is_cauchy else None
    if lower.is_finite and upper.is_finite:
        return None
    t, edge, sign = sp.Dummy(positive=True), *((lower, 1) if lower.is_finite else (upper, -1))
    shifted = density.xreplace({z: edge + sign * t})
    scaled_score = sp.cancel(t**2 * shifted.diff(t) / shifted).as_poly(t)
    if scaled_score is None or scaled_score.degree() > 2:
        return None
    inverse_rate, power, slope = (scaled_score.nth(k) for k in range(3))
    if inverse_rate and power != -sp.Rational(3, 2):
        return None
    power = power if inverse_rate else n * (power + 1) - 1
    distance = sign * (z - edge)
    return distance**power * sp.exp(n * (slope * distance - inverse_rate / distance))
