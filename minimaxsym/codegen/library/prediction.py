"""The entry points of an export on the line or the circle.

Without a formula, a density or a tail is a ratio of marginal likelihoods. `side` is -1 for the
tail below y, and 1 for the tail above it.
"""

from minimaxsym.codegen.library.elementary import complement_log
from minimaxsym.codegen.library.marginal import (
    compute_log_evidence,
    estimate_scale,
    estimate_spread,
    find_inner_bound,
    find_rate_limit,
    get_sample_quantile,
)
from minimaxsym.codegen.library.primitives import asinh, copysign, exp, inf, log, nan, sinh
from minimaxsym.codegen.library.settings import (
    ACCEPTS_ZERO,
    BASE_SPREAD,
    DIRECTION,
    DOMAIN_LOWER,
    DOMAIN_UPPER,
    HAS_CLOSED_QUANTILE,
    HAS_FORMULA_LIMITS,
    HAS_INVERSE,
    HAS_LOCATION,
    HAS_LOWER_EDGE,
    HAS_RATE_LIMITS,
    HAS_SCALE,
    HAS_SHAPE,
    HAS_UPPER_EDGE,
    IS_CLOSED,
    IS_IDENTITY,
    IS_PERIODIC,
    IS_SIGNED,
    LOWER_EDGE,
    MIN_OBSERVATIONS,
    PERIOD,
    PERIOD_START,
    ROOT_TOLERANCE,
    ROUNDING_ERROR,
    TAIL_INDEX,
    TOLERANCE,
    UPPER_EDGE,
    X_SIGN,
    State,
    check_closed_state,
    check_closed_value,
    compute_closed_logpdf,
    compute_closed_tail,
    compute_log_slope,
    compute_x,
    compute_x_origin,
    compute_y,
    estimate_closed_spread,
    find_closed_end,
    invert_closed_tail,
)


def transform_value(y: float, origin: float) -> float:
    """x, or an infinity outside the domain of y"""
    if IS_IDENTITY and X_SIGN == 0:
        return y
    x = compute_x(y, origin)
    if y < DOMAIN_LOWER or (y == DOMAIN_LOWER and x != x):
        return -DIRECTION * inf
    return DIRECTION * inf if y > DOMAIN_UPPER or (y == DOMAIN_UPPER and x != x) else x


def invert_transform(x: float, origin: float) -> float:
    """y, by bisection if it has no formula"""
    if HAS_INVERSE:
        return compute_y(x, origin)
    low = max(DOMAIN_LOWER, -1.7e308)
    high = min(DOMAIN_UPPER, 1.7e308)
    middle = low / 2 + high / 2 + 0 * x
    while low < middle and middle < high:
        is_below = DIRECTION * (transform_value(middle, origin) - x) < 0
        low = middle if is_below else low
        high = high if is_below else middle
        middle = low / 2 + high / 2
    return middle if abs(middle) < 1.6e308 else middle * inf


def check_value(y: float) -> bool:
    """Whether the family can produce y"""
    if IS_CLOSED:
        return check_closed_value(y)
    if IS_IDENTITY and HAS_LOCATION:
        return abs(y) < inf
    x = transform_value(y, y)
    is_finite = abs(y) < inf and abs(x) < inf and abs(compute_x_origin(y)) < inf
    return is_finite and (ACCEPTS_ZERO or x != 0)


def check_bounds(lower: float, upper: float) -> bool:
    """Whether the family can produce a value between these bounds"""
    if lower == upper:
        return check_value(lower)
    if IS_PERIODIC:
        return lower < upper and upper - lower <= PERIOD
    return lower < upper and lower < DOMAIN_UPPER and upper > DOMAIN_LOWER


def choose_origin(state: State, lower: float, upper: float) -> float:
    return state.origin if state.size > 0 else (lower if check_value(lower) else upper)


def use_formula(state: State) -> bool:
    """Whether the closed form applies"""
    return state.censored == 0 and (not HAS_FORMULA_LIMITS or check_closed_state(state))


def is_too_tied(state: State) -> bool:
    """Whether the marginal diverges as sigma shrinks onto the median; quadrature is slow to tell"""
    median = get_sample_quantile(state, 0.5)
    power = 1.0
    for a, b in zip(state.lower, state.upper, strict=True):
        power += TAIL_INDEX if median < a or median > b else (-1.0 if a == b else 0.0)
    return power <= 0


def compute_log_normalizer(state: State) -> float:
    """The sample's log marginal likelihood; NaN if it diverges or leaves a ratio too few digits"""
    if IS_CLOSED and use_formula(state):
        return 0.0 if check_closed_state(state) else nan
    if state.size != state.m + state.censored or state.size < MIN_OBSERVATIONS:
        return nan
    if TAIL_INDEX > 0 and is_too_tied(state):
        return nan
    value = compute_log_evidence(state, -inf, inf)
    return value if abs(value) * ROUNDING_ERROR < 30 * TOLERANCE else nan


def compute_log_tail_ratio(state: State, y: float, side: float, log_normalizer: float) -> float:
    """The log probability of the tail on one side of y"""
    if log_normalizer != log_normalizer:
        return nan
    if IS_CLOSED and use_formula(state):
        return compute_closed_tail(state, y, side)
    x = transform_value(y, state.origin)
    start = PERIOD_START if IS_PERIODIC else -inf
    end = PERIOD_START + PERIOD if IS_PERIODIC else inf
    lower = max(x, start) if side * DIRECTION > 0 else start
    upper = end if side * DIRECTION > 0 else min(x, end)
    if not lower < upper:
        return -inf if x == x else nan
    return min(compute_log_evidence(state, lower, upper) - log_normalizer, 0.0)


def find_support_end(state: State, side: float, scale: float) -> float:
    """The x at one end of the support, for one sign of sigma"""
    if HAS_LOCATION:
        return side * (UPPER_EDGE - LOWER_EDGE - find_inner_bound(state, -inf, inf, -side))
    shape = 0.0
    low = find_rate_limit(state, -inf, inf, scale, -1.0, shape)
    high = find_rate_limit(state, -inf, inf, scale, 1.0, shape)
    edge = (UPPER_EDGE if side * scale > 0 else LOWER_EDGE) / scale
    end = edge if edge == 0 or abs(edge) == inf else edge * exp(-low if side * edge > 0 else -high)
    return end if low < high else -side * inf


def find_extreme_quantile(state: State, side: float) -> float:
    """The y at one end of the support"""
    if IS_PERIODIC:
        return PERIOD_START + (PERIOD if side > 0 else 0.0)
    if not (IS_CLOSED or HAS_LOWER_EDGE or HAS_UPPER_EDGE):
        return DOMAIN_UPPER if side > 0 else DOMAIN_LOWER
    outward = side * DIRECTION
    x = 0.0 if X_SIGN != 0 and X_SIGN * outward < 0 else outward * inf
    if IS_CLOSED and use_formula(state):
        return convert_extreme(
            find_closed_end(state, outward) - compute_x_origin(state.origin), side, state.origin
        )
    if not HAS_SHAPE and not HAS_LOCATION and HAS_RATE_LIMITS:
        x = find_support_end(state, outward, estimate_scale(state))
        if IS_SIGNED:
            other = find_support_end(state, outward, -estimate_scale(state))
            x = outward * max(outward * x, outward * other)
    if not HAS_SHAPE and not HAS_SCALE and HAS_LOWER_EDGE and HAS_UPPER_EDGE:
        x = find_support_end(state, outward, 1.0)
    return convert_extreme(x, side, state.origin)


def convert_extreme(x: float, side: float, origin: float) -> float:
    if abs(x) == inf or (X_SIGN != 0 and x == 0):
        return DOMAIN_UPPER if side > 0 else DOMAIN_LOWER
    return invert_transform(x, origin)


def locate_trial(state: State, t: float) -> float:
    """A value of y that increases with t, and is typical at t = 0"""
    if IS_PERIODIC:
        return PERIOD_START + PERIOD / (1 + exp(-t))
    centre = get_sample_quantile(state, 0.5) if HAS_LOCATION else 0.0
    spread = estimate_spread(state) if HAS_SCALE else BASE_SPREAD
    if IS_CLOSED and HAS_LOCATION and HAS_SCALE and not HAS_CLOSED_QUANTILE:
        spread = estimate_closed_spread(state) if use_formula(state) else spread
    if X_SIGN != 0:
        return invert_transform(X_SIGN * spread * exp(X_SIGN * DIRECTION * t), state.origin)
    return invert_transform(centre + spread * sinh(DIRECTION * t), state.origin)


def search_tail(state: State, p: float, side: float, log_normalizer: float) -> float:
    """The y whose tail is p <= 1/2, by secant steps on log(-log(tail)) within a bracket"""
    t = asinh(-0.7 * log(2 * p))
    low = -inf
    high = inf
    previous = nan
    previous_residual = nan
    count = 0.0
    active = p > 0
    while active:
        count += 1
        y = locate_trial(state, side * t)
        log_tail = compute_log_tail_ratio(state, y, side, log_normalizer if active else nan)
        residual = log(log_tail / log(p))
        low = t if residual < 0 else low
        high = t if residual > 0 else high
        slope = (residual - previous_residual) / (t - previous) if count > 1 else 1.0
        secant = t - residual / slope if slope > 0 else nan
        progress = abs(residual) < 0.7 * abs(previous_residual) or high - low == inf or count < 4
        is_safe = progress and low < secant and secant < high and abs(secant - t) < 1 + abs(t)
        fallback = (low + high) / 2 if high - low < inf else t - copysign(1 + abs(t), residual)
        # The error after a secant step is about the product of the last two.
        product = abs(residual) * max(abs(previous_residual), 1e-3)
        converged = abs(residual) < ROOT_TOLERANCE or (is_safe and product < ROOT_TOLERANCE)
        collapsed = high - low < ROOT_TOLERANCE * 1e-3 * (1 + abs(t))
        failed = residual != residual or count > 500
        previous = t
        previous_residual = residual
        step = secant if is_safe else (t if converged else (high if collapsed else fallback))
        t = (nan if failed else step) if active else t
        active = active and not (converged or collapsed or failed)
    return locate_trial(state, side * t)


def invert_tail(state: State, p: float, side: float) -> float:
    """The y with probability p on that side"""
    if p > 0.5:
        return invert_small_probability(state, 1 - p, -side)
    return invert_small_probability(state, p, side)


def invert_small_probability(state: State, p: float, side: float) -> float:
    log_normalizer = compute_log_normalizer(state)
    if not (p >= 0 and log_normalizer == log_normalizer):
        return nan
    if p == 0:
        return find_extreme_quantile(state, side)
    if HAS_CLOSED_QUANTILE and use_formula(state):
        return invert_closed_tail(state, p, side)
    return search_tail(state, p, side, log_normalizer)


def compute_log_density_ratio(state: State, y: float, log_normalizer: float) -> float:
    x = transform_value(y, state.origin)
    if log_normalizer != log_normalizer or x != x or (IS_PERIODIC and abs(x) == inf):
        return nan
    if not abs(x) * estimate_scale(state) < 1e305:
        return nan if y > DOMAIN_LOWER and y < DOMAIN_UPPER else -inf
    value = compute_log_evidence(state, x, x) - log_normalizer
    return value if IS_IDENTITY or value == -inf else value + compute_log_slope(y)


def evaluate_logpdf(state: State, y: float) -> float:
    if IS_CLOSED and use_formula(state):
        return compute_closed_logpdf(state, y) if check_closed_state(state) else nan
    return compute_log_density_ratio(state, y, compute_log_normalizer(state))


def evaluate_pdf(state: State, y: float) -> float:
    return exp(evaluate_logpdf(state, y))


def evaluate_code_length(state: State, y: float) -> float:
    return evaluate_logpdf(state, y) / -log(2.0)


def evaluate_cdf(state: State, y: float) -> float:
    return exp(compute_log_tail_ratio(state, y, -1.0, compute_log_normalizer(state)))


def evaluate_sf(state: State, y: float) -> float:
    return exp(compute_log_tail_ratio(state, y, 1.0, compute_log_normalizer(state)))


def compute_precise_tail(state: State, y: float, side: float) -> float:
    """The log of a probability near 1 takes its digits from the opposite tail"""
    log_normalizer = compute_log_normalizer(state)
    value = compute_log_tail_ratio(state, y, side, log_normalizer)
    if value > -0.1:
        return complement_log(compute_log_tail_ratio(state, y, -side, log_normalizer))
    return value


def evaluate_logcdf(state: State, y: float) -> float:
    return compute_precise_tail(state, y, -1.0)


def evaluate_logsf(state: State, y: float) -> float:
    return compute_precise_tail(state, y, 1.0)


def evaluate_ppf(state: State, p: float) -> float:
    return invert_tail(state, p, -1.0)


def evaluate_isf(state: State, p: float) -> float:
    return invert_tail(state, p, 1.0)
