"""Log tails and quantiles of the normal, beta-prime and Student distributions.

W is beta-prime, with density proportional to w^(a-1) (1 + w)^-(a+b).
"""

from minimaxsym.codegen.library.elementary import complement_log, compute_lgamma_remainder
from minimaxsym.codegen.library.primitives import (
    copysign,
    erfc,
    exp,
    inf,
    lgamma,
    log,
    log1p,
    ndtri,
    sqrt,
)


def compute_normal_logsf(z: float) -> float:
    """log P(Z > z)"""
    if z > 30:
        v = 1 / (z * z)
        series = v * (1 - 3 * v * (1 - 5 * v * (1 - 7 * v * (1 - 9 * v * (1 - 11 * v)))))
        return -0.5 * z * z - log(z) - 0.9189385332046728 + log1p(-series)
    small = 0.5 * erfc(abs(z) * 0.7071067811865476)
    return log(small) if z > 0 else log1p(-small)


def compute_lbeta(a: float, b: float) -> float:
    """log B(a, b), without the cancellation of log gammas at a large shape"""
    small = min(a, b)
    large = max(a, b)
    return lgamma(small) - (compute_lgamma_remainder(large, small) + small * log(large))


def compute_beta_logpdf(a: float, b: float, s: float) -> float:
    """The log density of log W at s"""
    small = min(a, b)
    large = max(a, b)
    t = s if a <= b else -s
    rest = log1p(exp(-abs(t)))
    kernel = small * (min(t, 0.0) + log(large) - rest) - large * (max(t, 0.0) + rest)
    return kernel + (compute_lgamma_remainder(large, small) - lgamma(small))


def evaluate_beta_fraction(a: float, b: float, s: float) -> float:
    """The density of log W at s over P(log W < s), for s below the mean.

    The continued fraction of DiDonato and Morris (1992), which never subtracts x from 1.
    """
    x = 1 / (1 + exp(-s))
    excess = 1 + a / (1 + exp(s)) - b * x
    value = a * excess / (a + 1)
    above = value
    below = 0.0
    factor = 0.0
    k = 0.0
    while abs(factor - 1) > 1e-15 and k < 1e5:
        k += 1
        odd = a + 2 * k - 1
        cross = k * (b - k) * x / odd
        numerator = (a + k - 1) / odd * (a + b + k - 1) * x * cross
        term = k + cross + (a + k) / (odd + 2) * (excess + k * (2 - x))
        below = 1 / (term + numerator * below)
        above = term + numerator / above
        factor = above * below
        value *= factor
    return value


def compute_beta_logcdf(a: float, b: float, s: float) -> float:
    """log P(log W < s); swap a and b and negate s for the other tail"""
    if s < log((a + 1) / (b + 1)):
        return compute_beta_logpdf(a, b, s) - log(evaluate_beta_fraction(a, b, s))
    return complement_log(compute_beta_logpdf(a, b, s) - log(evaluate_beta_fraction(b, a, -s)))


def invert_beta_logcdf(a: float, b: float, log_p: float) -> float:
    """The s at which compute_beta_logcdf(a, b, s) is log_p, for p up to a half.

    The log tail is concave, so Newton's method converges. Outward steps are shortened as for an
    exponential decay, to limit the overshoot.
    """
    s = log(a / b)
    residual = 1.0
    k = 0.0
    while abs(residual) > 1e-9 and k < 200:
        k += 1
        tail = compute_beta_logcdf(a, b, s)
        residual = tail * log(log_p / tail) if tail > log_p else log_p - tail
        s += residual * exp(tail - compute_beta_logpdf(a, b, s))
    return s


def compute_beta_ppf(a: float, b: float, p: float) -> float:
    """The s with P(log W < s) = p"""
    if p <= 0 or p >= 1:
        return copysign(inf, p - 0.5)
    if p > 0.5:
        return -invert_beta_logcdf(b, a, log(1 - p))
    return invert_beta_logcdf(a, b, log(p))


def compute_student_logsf(df: float, sign: float, s: float) -> float:
    """log P(T > t), from the sign of t and s = log(t^2 / df)"""
    small = compute_beta_logcdf(df / 2, 0.5, -s) - 0.6931471805599453
    return small if sign > 0 else log1p(-exp(small))


def compute_student_isf(df: float, p: float) -> float:
    """The t with P(T > t) = p, for p up to a half"""
    return sqrt(df) * exp(-compute_beta_ppf(df / 2, 0.5, 2 * p) / 2)


def compute_log_square(df: float, deviation: float, scale: float) -> float:
    """log((deviation / scale)^2 / df), also where the ratio is out of range"""
    ratio = abs(deviation / scale) / sqrt(df)
    return 2 * (log(ratio) if ratio < inf else log(abs(deviation)) - log(scale) - log(df) / 2)


def compute_t_logsf(df: float, deviation: float, scale: float) -> float:
    """log P(scale T > deviation); T is normal if df is infinite"""
    if df == inf:
        return compute_normal_logsf(deviation / scale)
    return compute_student_logsf(df, deviation, compute_log_square(df, deviation, scale))


def compute_t_logpdf(df: float, deviation: float, scale: float) -> float:
    """The log density of scale T at deviation; T is normal if df is infinite"""
    t = deviation / scale
    log_constant = -0.9189385332046728 - log(scale)
    if df == inf:
        return log_constant - 0.5 * t * t
    growth = log1p(t * t / df)
    growth = growth if growth < inf else compute_log_square(df, deviation, scale)
    return (log_constant + compute_lgamma_remainder(df / 2, 0.5)) - (df + 1) / 2 * growth


def compute_t_isf(df: float, p: float) -> float:
    """compute_student_isf, or the normal's if df is infinite"""
    if df == inf:
        return -ndtri(p)
    return compute_student_isf(df, p)
