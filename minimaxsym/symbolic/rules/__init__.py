"""Integration rules. Each matches the normal form of a log integrand, or returns None."""

from minimaxsym.symbolic.rules import (
    bessel,
    bessel_i,
    exponential,
    gamma,
    gaussian,
    multivariate_gaussian,
)

RULES = (
    exponential.RULE,
    gaussian.RULE,
    gamma.RULE,
    bessel.RULE,
    bessel_i.RULE,
    multivariate_gaussian.RULE,
)
