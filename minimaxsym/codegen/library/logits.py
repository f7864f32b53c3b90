"""Base distributions as log(F / (1 - F)), which keeps the precision of both tails."""

from minimaxsym.codegen.library.distributions import (
    compute_beta_logcdf,
    compute_normal_logsf,
    compute_t_logsf,
)
from minimaxsym.codegen.library.elementary import (
    complement_log,
    compute_exp_remainder,
    compute_stirling_error,
)
from minimaxsym.codegen.library.primitives import copysign, exp, floor, inf, log, nan, sinh
from minimaxsym.codegen.library.settings import TABLE, TABLE_ROWS


def compute_exponential_logit(s: float) -> float:
    """The logit of a standard exponential variable at exp(s)"""
    return s if s < -700 else exp(s) + complement_log(-exp(s))


def compute_normal_logit(z: float) -> float:
    log_tail = compute_normal_logsf(abs(z))
    return copysign(complement_log(log_tail) - log_tail, z)


def compute_student_logit(df: float, t: float) -> float:
    log_tail = compute_t_logsf(df, abs(t), 1.0)
    return copysign(complement_log(log_tail) - log_tail, t)


def compute_beta_logit(a: float, b: float, s: float) -> float:
    """The logit of a beta-prime variable at exp(s)"""
    return compute_beta_logcdf(a, b, s) - compute_beta_logcdf(b, a, -s)


def sum_gamma_series(a: float, x: float) -> float:
    """P(a, x) over x^a exp(-x) / Gamma(a), for x below a + 1"""
    term = 1 / a
    total = term
    k = 0.0
    while term > 1e-17 * total and k < 1e5:
        k += 1
        term *= x / (a + k)
        total += term
    return total if k < 1e5 else nan


def evaluate_gamma_fraction(a: float, x: float) -> float:
    """x^a exp(-x) / Gamma(a) over Q(a, x), for x above a + 1, by Legendre's continued fraction"""
    value = x + 1 - a
    above = value
    below = 0.0
    factor = 0.0
    k = 0.0
    while abs(factor - 1) > 1e-15 and k < 1e5:
        k += 1
        below = 1 / (x + 1 - a + 2 * k + k * (a - k) * below)
        above = x + 1 - a + 2 * k + k * (a - k) / above
        factor = above * below
        value *= factor
    return value if k < 1e5 else nan


def compute_gamma_logit(a: float, s: float) -> float:
    """The logit of a gamma variable of shape a at exp(s)"""
    x = exp(s)
    log_height = 0.5 * log(a) - 0.9189385332046728 - compute_stirling_error(a)
    log_height -= a * compute_exp_remainder(s - log(a))
    if not x < 1e300:
        return x * inf
    if x < a + 1:
        log_below = log_height + log(sum_gamma_series(a, x))
        return log_below - complement_log(log_below)
    log_above = log_height - log(evaluate_gamma_fraction(a, x))
    return complement_log(log_above) - log_above


def evaluate_table(branch: float, distance: float) -> float:
    """sinh of a piecewise polynomial in log(distance); the branches' keys are 4096 apart"""
    r = max(-1000.0, min(log(distance), 1000.0))
    row = 0.0
    count = TABLE_ROWS
    while count > 1:
        middle = row + floor(count / 2)
        row = middle if TABLE[int(15 * middle)] <= 4096 * branch + r else row
        count -= floor(count / 2)
    t = max(-1.0, min((r - TABLE[int(15 * row + 1)]) * TABLE[int(15 * row + 2)], 1.0))
    value = 0.0
    column = 14.0
    while column > 2:
        value = value * t + TABLE[int(15 * row + column)]
        column -= 1
    return sinh(value)
