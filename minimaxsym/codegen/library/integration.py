"""The integral of a predictive density, for a cdf that has no closed form."""

from minimaxsym.codegen.library.elementary import add_logs
from minimaxsym.codegen.library.primitives import NESTED_RULE, exp, inf, log, nan, sqrt


def compute_log_integrand(y: float, u: float, *state: float) -> float:
    """The log density at u from y. Each program defines its own, which replaces this one."""
    raise NotImplementedError


def integrate_density(
    y: float, u: float, direction: float, length: float, unit: float, *state: float
) -> float:
    """log of the integral of the density from u to u + direction * length, adaptively"""
    if not length > 0:
        return -inf
    total = -inf
    start = 0.0
    width = min(unit, length)
    left = compute_log_integrand(y, u, *state)
    panel_count = 0.0
    while width > 0 and panel_count < 1000:
        panel_count += 1
        right = compute_log_integrand(y, u + direction * (start + width), *state)
        log_scale = max(max(left, right), -1e308)
        fine = 0.0
        coarse = 0.0
        for node, weight, coarse_weight in NESTED_RULE:
            abscissa = u + direction * (start + width * node)
            height = exp(compute_log_integrand(y, abscissa, *state) - log_scale)
            fine += weight * height
            coarse += coarse_weight * height
        new_total = add_logs(total, log_scale + log(width) + log(fine))
        error = log_scale + log(width) + log(abs(fine - coarse))
        variation = abs(left - right)
        # The rounding error of a log density grows with its magnitude and its slope.
        sensitivity = variation * (unit + abs(u)) / width if variation < 12 else 0.0
        tolerance = (1e-11 if panel_count < 200 else 1e-8) + 1e-15 * (abs(log_scale) + sensitivity)
        accepted = fine < inf and not error > new_total + log(tolerance)
        is_negligible = length == inf and right + log(start + width) <= new_total - 40
        done = width >= length - start or is_negligible
        contraction = max(1e-20, min(0.3, sqrt(8 / max(variation, 1.0)))) if right > -inf else 0.1
        total = new_total if accepted else total
        start = start + width if accepted else start
        left = right if accepted else left
        next_width = 0.0 if done else min(3 * width, length - start)
        width = next_width if accepted else width * contraction
    return nan if width > 0 else total
