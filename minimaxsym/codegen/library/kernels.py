"""Truncated Gaussian, incomplete gamma and Bessel integrals, and how their logs change.

Each is the integral of exp(f(v)): the integrand at its mode times a width of moderate magnitude.
At large m, subtracting f at two modes cancels. So the change is computed as the added term of f
at the new mode, minus the decay of the old f from the old mode to the new one.
"""

from minimaxsym.codegen.library.elementary import compute_exp_remainder
from minimaxsym.codegen.library.primitives import (
    GAUSS_RULE,
    copysign,
    exp,
    expm1,
    inf,
    log,
    log1p,
    sqrt,
)


def compute_decay(s: float, q: float, up: float, down: float, w: float) -> float:
    """s w + q w^2 + up (e^w - 1 - w) + down (e^-w - 1 + w)"""
    upper_term = 0.0 if up == 0 else up * compute_exp_remainder(w)
    lower_term = 0.0 if down == 0 else down * compute_exp_remainder(-w)
    return w * (s + q * w) + upper_term + lower_term


def choose_panel_width(s: float, q: float, up: float, down: float, w: float) -> float:
    """The length of a panel from w over which one Gauss rule integrates exp(-decay)"""
    slope = s + 2 * q * w + (0.0 if up == 0 else up * expm1(w)) - down * expm1(-w)
    length = 42 / max(slope, 1e-300)
    length = length if q == 0 else min(length, sqrt(42 / q))
    if up == 0 and down == 0:
        return length
    upper_bound = 42 / max(abs(up) * exp(min(w, 700.0)), 1e-300)
    lower_bound = 42 / max(abs(down) * exp(-w), 1e-300)
    length = length if up == 0 else min(length, log1p(upper_bound + sqrt(2 * upper_bound)))
    length = min(length, lower_bound + sqrt(2 * lower_bound))
    return min(length, max(4.0, min(3 * w, log(upper_bound) - 41)))


def integrate_decay(s: float, q: float, up: float, down: float, length: float) -> float:
    """The integral of exp(-decay) from 0 to length, over which the decay increases"""
    if not length > 0:
        return 0.0
    total = 0.0
    start = 0.0
    active = length > 0
    while active:
        width = min(choose_panel_width(s, q, up, down, start), length - start) if active else 0.0
        for node, weight in GAUSS_RULE:
            total += weight * width * exp(-compute_decay(s, q, up, down, start + width * node))
        start += width
        active = width > 0 and start < length and compute_decay(s, q, up, down, start) < 37
    return total


def compute_gaussian_width(a: float, low: float, high: float, span: float) -> float:
    """The integral of exp(-a v^2) divided by its maximum; span is high - low to full precision"""
    if low >= 0 or high <= 0:
        return integrate_decay(2 * a * max(low, -high), a, 0.0, 0.0, span)
    return integrate_decay(0.0, a, 0.0, 0.0, high) + integrate_decay(0.0, a, 0.0, 0.0, -low)


def compute_gaussian_log_mass(a: float, low: float, high: float) -> float:
    """log of the integral of exp(-a v^2) from low to high"""
    mode = max(low, min(0.0, high))
    return log(compute_gaussian_width(a, low, high, high - low)) - a * mode * mode


def compute_gaussian_change(
    a: float, da: float, low: float, dlow: float, high: float, dhigh: float
) -> float:
    """The change in compute_gaussian_log_mass"""
    old = max(low, min(0.0, high))
    new = max(low + dlow, min(0.0, high + dhigh))
    shift = compute_mode_shift(old, new, low, dlow, high, dhigh)
    width = compute_gaussian_width(a + da, low + dlow, high + dhigh, (high - low) + (dhigh - dlow))
    height = -da * new * new - a * shift * (old + new)
    return height + log(width / compute_gaussian_width(a, low, high, high - low))


def compute_mode_shift(
    old: float, new: float, low: float, dlow: float, high: float, dhigh: float
) -> float:
    """new - old, exact where the mode stays on one bound"""
    on_low = old == low and new == low + dlow
    on_high = old == high and new == high + dhigh
    return dlow if on_low else (dhigh if on_high else new - old)


def find_gamma_mode(a: float, sign: float, log_b: float, low: float, high: float) -> float:
    """Where a v - b e^v is largest between low and high; b is sign exp(log_b)"""
    if sign > 0:
        return max(low, min(log(a) - log_b, high)) if a > 0 else low
    return high if a >= 0 or exp(log_b + high) - exp(log_b + low) > a * (low - high) else low


def compute_gamma_width(
    a: float, rate: float, mode: float, low: float, high: float, span: float
) -> float:
    """The integral of exp(a v - b e^v) divided by its maximum, at which b e^v is `rate`"""
    if mode > low and mode < high:
        above = integrate_decay(0.0, 0.0, a, 0.0, high - mode)
        return above + integrate_decay(0.0, 0.0, 0.0, a, mode - low)
    if not (a < 0 and rate < 0):
        if mode == low:
            return integrate_decay(rate - a, 0.0, rate, 0.0, span)
        return integrate_decay(a - rate, 0.0, 0.0, rate, span)
    first = rate * exp(low - mode)
    last = rate * exp(high - mode)
    minimum = max(0.0, min(log(a / first), span))
    log_ratio = a * span - first * expm1(span)
    left = exp(-max(log_ratio, 0.0)) * integrate_decay(first - a, 0.0, first, 0.0, minimum)
    return left + exp(min(log_ratio, 0.0)) * integrate_decay(
        a - last, 0.0, 0.0, last, span - minimum
    )


def compute_gamma_log_mass(a: float, sign: float, log_b: float, low: float, high: float) -> float:
    """log of the integral of exp(a v - b e^v) from low to high"""
    mode = find_gamma_mode(a, sign, log_b, low, high)
    rate = sign * exp(log_b + mode)
    return a * mode - rate + log(compute_gamma_width(a, rate, mode, low, high, high - low))


def compute_gamma_change(
    a: float,
    da: float,
    sign: float,
    log_b: float,
    sign_db: float,
    log_db: float,
    low: float,
    dlow: float,
    high: float,
    dhigh: float,
) -> float:
    """The change in compute_gamma_log_mass"""
    scale = max(max(log_b, log_db), -1e300)
    new_rate = sign * exp(log_b - scale) + sign_db * exp(log_db - scale)
    old = find_gamma_mode(a, sign, log_b, low, high)
    new = find_gamma_mode(a + da, new_rate, scale + log(abs(new_rate)), low + dlow, high + dhigh)
    shift = compute_mode_shift(old, new, low, dlow, high, dhigh)
    rate = a if old > low and old < high else sign * exp(log_b + old)
    height = da * new - sign_db * exp(log_db + new) - compute_decay(rate - a, 0.0, rate, 0.0, shift)
    span = (high - low) + (dhigh - dlow)
    new_rate *= exp(scale + new)
    width = compute_gamma_width(a + da, new_rate, new, low + dlow, high + dhigh, span)
    return height + log(width / compute_gamma_width(a, rate, old, low, high, high - low))


def find_bessel_mode(nu: float, z: float) -> float:
    """Where nu v - z cosh v is largest"""
    u = abs(nu / z)
    return copysign(log(u + sqrt(1 + u * u)) if u < 1e8 else log(2 * u), nu)


def compute_bessel_width(z: float, mode: float) -> float:
    """The integral of exp(nu v - z cosh v) divided by its maximum"""
    up = z * exp(mode) / 2
    down = z * exp(-mode) / 2
    return integrate_decay(0.0, 0.0, up, down, inf) + integrate_decay(0.0, 0.0, down, up, inf)


def compute_log_kve(nu: float, z: float) -> float:
    """log(K_nu(z) exp(z))"""
    mode = find_bessel_mode(nu, z)
    height = nu * mode - compute_decay(0.0, 0.0, z / 2, z / 2, mode)
    return height + log(compute_bessel_width(z, mode) / 2)


def compute_log_bessel_k(nu: float, z: float) -> float:
    """log K_nu(z)"""
    return compute_log_kve(nu, z) - z


def compute_bessel_change(nu: float, dnu: float, z: float, dlog_z: float) -> float:
    """The change in compute_log_bessel_k"""
    dz = z * expm1(dlog_z)
    old = find_bessel_mode(nu, z)
    new = find_bessel_mode(nu + dnu, z + dz)
    decay = compute_decay(0.0, 0.0, z * exp(old) / 2, z * exp(-old) / 2, new - old)
    height = dnu * new - dz * (exp(new) + exp(-new)) / 2 - decay
    return height + log(compute_bessel_width(z + dz, new) / compute_bessel_width(z, old))
