"""Primitives in the lowered form, for the targets that lack them. They keep their usual names."""

from minimaxsym.codegen.library.distributions import compute_normal_logsf
from minimaxsym.codegen.library.elementary import compute_gamma_sign
from minimaxsym.codegen.library.kernels import compute_log_kve
from minimaxsym.codegen.library.primitives import copysign, cos, exp, inf, log, sin, sqrt, tgamma


def signum(x: float) -> float:
    """-1, 0 or 1"""
    return 1.0 if x > 0 else (-1.0 if x < 0 else x)


def lgamma(x: float) -> float:
    """log |Gamma(x)|; libm's own lgamma is not reentrant, since it writes a global sign"""
    a = abs(x)
    if a < 170:
        return -log(a) if a < 1e-17 else log(abs(tgamma(x)))
    series = 0.4189385332046728 + (1 / 12 - 1 / (360 * a * a)) / a
    stirling = (a - 0.5) * (log(a) - 1) + series
    if x > 0:
        return stirling
    return log(3.141592653589793 / abs(x * sin(3.141592653589793 * x))) - stirling


def log_ndtr(x: float) -> float:
    """The log of the standard normal cdf"""
    return compute_normal_logsf(-x)


def ndtri(p: float) -> float:
    """The standard normal quantile, by Newton's method on the concave log tail"""
    log_p = log(min(p, 1 - p))
    z = sqrt(-2 * log_p) - 1.1774100225154747
    step = 1.0
    while abs(step) > 1e-9 * (z + 1e-6):
        log_tail = compute_normal_logsf(z)
        step = (log_tail - log_p) * exp(log_tail + 0.5 * z * z + 0.9189385332046728)
        z += step
    return copysign(z if log_p > -inf else inf, p - 0.5)


def kve(nu: float, z: float) -> float:
    """K_nu(z) exp(z)"""
    return inf if z == 0 else exp(compute_log_kve(nu, z))


def ive(nu: float, z: float) -> float:
    """I_nu(z) exp(-|z|), by Hankel's expansion or the power series; nu is no negative integer"""
    a = abs(z)
    parity = cos(3.141592653589793 * nu) if z < 0 else 1.0
    parity = parity + 0 * sqrt(abs(parity) - 1)
    term = 1.0
    total = 1.0
    k = 0.0
    if a > 25 + nu * nu:
        while abs(term) > 1e-17:
            k += 1
            term *= ((k - 0.5) * (k - 0.5) - nu * nu) / (2 * k * a)
            total += term
        return parity * total / (2.5066282746310002 * sqrt(a))
    log_scale = (0.0 if nu == 0 else nu * log(a / 2)) - lgamma(nu + 1) - a
    while abs(term) > 1e-17 * abs(total) or k < -nu:
        k += 1
        term *= a * a / (4 * k * (k + nu))
        rescale = 1e-100 if abs(term) > 1e100 else 1.0
        term *= rescale
        total = total * rescale + term
        log_scale -= log(rescale)
    return parity * compute_gamma_sign(nu + 1) * total * exp(log_scale)
