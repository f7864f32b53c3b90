"""Sums, differences and gamma ratios in the log domain."""

from minimaxsym.codegen.library.primitives import (
    exp,
    expm1,
    inf,
    lgamma,
    log,
    log1p,
    nan,
    sin,
    sqrt,
)


def restrict_support(inside: bool, log_density: float) -> float:
    """The log density, or -inf outside the support"""
    return log_density if inside else -inf


def flag_overflow(value: float) -> float:
    """The identity; a target without overflow flags makes an infinity NaN here"""
    return value


def select_value(condition: bool, if_true: float, if_false: float) -> float:
    """A conditional whose operands are both evaluated, so that they can be shared"""
    return if_true if condition else if_false


def add_logs(a: float, b: float) -> float:
    """log(exp(a) + exp(b))"""
    larger = max(a, b)
    return larger + log1p(exp(-abs(a - b))) if abs(larger) < inf else larger


def add_signed_logs(sign: float, a: float, b: float) -> float:
    """log |exp(a) + sign exp(b)|"""
    larger = max(a, b)
    return larger + compute_log1p_exp(sign, -abs(a - b)) if abs(larger) < inf else larger


def complement_log(a: float) -> float:
    """log(1 - exp(a)), for a <= 0"""
    return log(-expm1(min(a, 0.0))) if a > -0.7 else log1p(-exp(a))


def compute_exp_remainder(w: float) -> float:
    """exp(w) - 1 - w"""
    return (
        w * w * (1 / 2 + w * (1 / 6 + w * (1 / 24 + w * (1 / 120 + w * (1 / 720 + w / 5040)))))
        if abs(w) < 0.02
        else expm1(w) - w
    )


def compute_norm3(a: float, b: float, c: float) -> float:
    """sqrt(a^2 + b^2 + c^2), without overflow or underflow"""
    length = sqrt(a * a + b * b + c * c)
    if length > 1e-140 and length < 1e140:
        return length
    unit = max(max(abs(a), abs(b)), max(abs(c), 1e-300))
    return unit * sqrt((a / unit) * (a / unit) + (b / unit) * (b / unit) + (c / unit) * (c / unit))


def compute_stirling_error(x: float) -> float:
    """log Gamma(x) minus Stirling's approximation"""
    u = 1 / x
    v = u * u
    if x > 1000:
        return u * (1 / 12 - v / 360)
    if x > 15:
        return u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v / 1188))))
    return lgamma(x) - (x - 0.5) * log(x) + x - 0.9189385332046728


def compute_lgamma_remainder(a: float, d: float) -> float:
    """log Gamma(a + d) - log Gamma(a) - d log a"""
    total = a + d
    return (
        (total - 0.5) * log1p(d / a)
        - d
        + (compute_stirling_error(total) - compute_stirling_error(a))
    )


def compute_log1p_exp(sign: float, a: float) -> float:
    """log |1 + sign exp(a)|"""
    return max(a, 0.0) + (log1p(exp(-abs(a))) if sign > 0 else complement_log(-abs(a)))


def compute_log_log1p(sign: float, a: float) -> float:
    """log |log(1 + sign exp(a))|"""
    if_real = a if a < -40 else log(abs(compute_log1p_exp(sign, a)))
    return nan if sign < 0 and a > 0 else if_real


def compute_log_cosh(x: float) -> float:
    """log cosh x"""
    return abs(x) + (log1p(exp(-2 * abs(x))) - 0.6931471805599453)


def compute_log_sinh(x: float) -> float:
    """log |sinh x|"""
    return abs(x) + log(-0.5 * expm1(-2 * abs(x)))


def compute_gamma_sign(x: float) -> float:
    """The sign of Gamma(x)"""
    return -1.0 if x < 0 and sin(3.141592653589793 * x) < 0 else 1.0


def compute_log_sum_change(sign: float, ratio: float, first: float, second: float) -> float:
    """The change in log |A + sign B|, from ratio = log(B / A) and the changes in log A and log B"""
    new_ratio = ratio + (second - first)
    larger = second + min(ratio, 0.0) if new_ratio > 0 else first - max(ratio, 0.0)
    return larger + (
        compute_log1p_exp(sign, -abs(new_ratio)) - compute_log1p_exp(sign, -abs(ratio))
    )


def compute_softplus(a: float) -> float:
    """log(1 + exp(a))"""
    return max(a, 0.0) + log1p(exp(-abs(a)))
