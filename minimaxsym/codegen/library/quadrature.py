"""Integrals in the log domain. Each converges to TOLERANCE or is NaN.

`cutoff` is the log of an absolute error that the caller can neglect. Nested integrals pass it
inward, so that they spend little on negligible regions.
"""

from minimaxsym.codegen.library.elementary import add_logs
from minimaxsym.codegen.library.primitives import (
    PANEL_RULE,
    copysign,
    exp,
    floor,
    inf,
    log,
    nan,
    sqrt,
)
from minimaxsym.codegen.library.settings import (
    GRID_GROWTH,
    GRID_SIZE,
    GRID_STEP,
    GRID_TOLERANCE,
    HAS_DENSITY_BOUND,
    IS_ANALYTIC,
    IS_UNIMODAL,
    MAX_LOG_RATE,
    PEAK_WIDTH,
    ROUNDING_ERROR,
    TOLERANCE,
    Argument,
    Integrand,
    StopFinder,
)


def integrate_axis(
    integrand: Integrand,
    find_stop: StopFinder,
    start: float,
    step: float,
    low: float,
    high: float,
    radius: float,
    cutoff: float,
    *model: Argument,
) -> float:
    """The log integral from low to high, around the mode that a search from start finds.

    Beyond `radius` from that mode, the integrand must not rise again once it is negligible.
    """
    if low >= high or cutoff == inf:
        return -inf
    margin = min(step, (high - low) / 2)
    mode = max(low + margin, min(start, high - margin))
    peak = integrand(mode, cutoff, *model)
    width = step
    shift = 0.0
    count = 0.0
    active = peak < inf
    while active:
        count += 1
        left = max(mode - width, (mode + low) / 2)
        right = min(mode + width, (mode + high) / 2)
        rough = max(cutoff, peak - 8) if active else inf
        left_value = integrand(left, rough, *model)
        right_value = integrand(right, rough, *model)
        best = max(left_value, right_value)
        drop = 2 * peak - left_value - right_value
        noise = ROUNDING_ERROR * min(abs(peak), 1e300)
        moves = active and not best <= peak + 0.8 + noise
        shrinks = active and drop > 8 + noise
        grows = active and peak == -inf and count < 12
        ends = active and not (moves or shrinks or grows)
        curvature = drop if drop > 0.25 else 0.25
        shift = (right_value - left_value) / (2 * sqrt(curvature)) if ends else shift
        width = (right - left) / (2 * sqrt(curvature)) if ends else width
        factor = 2.0 if moves else (max(0.1, sqrt(2 / curvature)) if shrinks else 4 + width)
        width = width * factor if active and not ends else width
        mode = (left if left_value > right_value else right) if moves else mode
        peak = (best if count < 2000 else nan) if moves else peak
        active = active and not ends and peak < inf and width > 0
    total = nan
    if IS_ANALYTIC:
        centre = mode + shift * width
        is_regular = low <= -MAX_LOG_RATE and high >= MAX_LOG_RATE and abs(peak) < 1e4
        if not IS_UNIMODAL:  # no other peak may lie between the grid's nodes, or beyond them
            reach = width * GRID_STEP * GRID_SIZE * (1 + GRID_GROWTH * GRID_SIZE * GRID_SIZE)
            least = max(cutoff, peak + log(width * TOLERANCE)) - log(radius) - 3
            left = centre - reach - radius
            right = centre + reach + radius
            is_regular = is_regular and width < PEAK_WIDTH
            is_regular = is_regular and not find_stop(centre - reach, left, least, *model) > left
            is_regular = is_regular and not find_stop(centre + reach, right, least, *model) < right
        total = integrate_grid(
            integrand, centre, width, peak, cutoff if is_regular else inf, *model
        )
    return integrate_panels(
        integrand, find_stop, total, mode, width, peak, low, high, radius, cutoff, *model
    )


def integrate_grid(
    integrand: Integrand, centre: float, width: float, peak: float, cutoff: float, *model: Argument
) -> float:
    """The trapezoid rule; NaN unless the rules on every third node agree with it"""
    if cutoff == inf:
        return nan
    inner_cutoff = max(cutoff - log(width), peak + log(TOLERANCE)) - 4
    total = 0.0
    first = 0.0
    second = 0.0
    edge = 0.0
    for k in range(-GRID_SIZE, GRID_SIZE + 1):
        position = centre + width * GRID_STEP * k * (1 + GRID_GROWTH * k * k)
        height = exp(integrand(position, inner_cutoff, *model) - peak) * (
            1 + 3 * GRID_GROWTH * k * k
        )
        total += height
        first += height if k == 3 * floor(k / 3) else 0.0
        second += height if k == 3 * floor(k / 3) + 1 else 0.0
        edge += height if abs(k) == GRID_SIZE else 0.0
    error = abs(3 * first - total) + abs(3 * second - total)
    log_total = peak + log(width * GRID_STEP * total)
    converged = error < GRID_TOLERANCE * total and edge < TOLERANCE * total / 30
    return log_total if converged or log_total < cutoff - 2 else nan


def integrate_panels(
    integrand: Integrand,
    find_stop: StopFinder,
    known: float,
    mode: float,
    width: float,
    peak: float,
    low: float,
    high: float,
    radius: float,
    cutoff: float,
    *model: Argument,
) -> float:
    """`known` unless it is NaN, and else adaptive panels on both sides of the mode"""
    if known == known:
        return known
    # At this magnitude, the log of the peak equals that of the integral within the tolerance.
    if not abs(peak) * TOLERANCE < 100 and not (peak == -inf and radius > 0):
        return peak if peak < inf else nan
    least = max(cutoff, peak + log(width * TOLERANCE) - 1)
    below = integrate_side(integrand, find_stop, mode, width, peak, low, radius, least, *model)
    above = integrate_side(integrand, find_stop, mode, width, peak, high, radius, least, *model)
    return add_logs(below, above)


def integrate_side(
    integrand: Integrand,
    find_stop: StopFinder,
    mode: float,
    width: float,
    peak: float,
    end: float,
    radius: float,
    cutoff: float,
    *model: Argument,
) -> float:
    """The log integral from the mode to end, by panels that the nested rule accepts"""
    position = mode
    length = 3 * width
    total = -inf
    count = 0.0
    contraction = 0.85
    active = length > 0
    while active:
        count += 1
        target = position + copysign(length, end - mode) if length < abs(end - position) else end
        stop = find_stop(position, target, cutoff - log(abs(target - position)), *model)
        is_skipped = HAS_DENSITY_BOUND and stop != stop
        stop = target if is_skipped else stop
        log_length = log(abs(stop - position))
        inner_cutoff = cutoff - log_length - 2 if active and not is_skipped else inf
        log_unit = max(peak, -1e300)
        fine = 0.0
        coarse = 0.0
        edge = -inf
        for node, weight, coarse_weight in PANEL_RULE:
            value = integrand(position + (stop - position) * node, inner_cutoff, *model)
            height = exp(value - log_unit)
            fine += weight * height
            coarse += coarse_weight * height
            peak = max(peak, value)
            edge = max(edge, value if node > 0.9999999 else -inf)
        log_mass = log_unit + log_length + log(fine)
        noise = ROUNDING_ERROR * min(abs(peak), 1e300)
        allowed = max(cutoff, add_logs(total, log_mass) + log(TOLERANCE + noise))
        accepted = (
            active and fine < inf and log_unit + log_length + log(abs(fine - coarse)) <= allowed
        )
        distance = abs(stop - mode)
        is_negligible = edge <= peak - 3 and edge + log(distance) <= allowed - 3
        is_complete = stop == end and (abs(end) != MAX_LOG_RATE or is_negligible)
        done = accepted and (is_complete or (distance >= radius and is_negligible))
        failed = active and not (peak < inf and abs(log_length) < inf and count < 9999)
        # A panel that fails at a breakpoint is probably singular there, and valid nearly up to it.
        factor = contraction if stop == end or stop != target else 0.35
        growth = 30 if log_mass < allowed else 2.5
        step = abs(stop - position)
        length = max(length, growth * step) if accepted else (factor * step if fine < inf else step)
        contraction = 0.85 if accepted else 0.2
        total = nan if failed else (add_logs(total, log_mass) if accepted else total)
        cutoff = allowed if accepted else cutoff
        if not IS_UNIMODAL:  # the search may have found no point of the support
            cutoff = peak + log(width * TOLERANCE) - 10 if cutoff == -inf else cutoff
        position = stop if accepted else position
        active = active and not done and not failed
    return total


def limit_to_feature(position: float, target: float, feature: float, width: float) -> float:
    """Where a panel must stop: at a breakpoint (width 0), or short of a peak of this width.

    The result is multiplied by the panel's direction, so that the nearest stop is the least.
    """
    direction = copysign(1.0, target - position)
    distance = direction * (feature - position)
    before = direction * position + max(0.75 * distance, width)
    stop = direction * feature if width == 0 else before
    return min(stop, direction * target) if distance > 0 else direction * target
