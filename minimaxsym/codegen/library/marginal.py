"""The marginal likelihood of the sample and of one more observation, between lower and upper.

A value x has z = position + rate * (x - pivot) * scale. `scale` is fixed by the data and has the
sign of sigma; the integrals are over the position, the log rate and the shape. Each result omits
a factor that depends on the sample alone.
"""

from minimaxsym.codegen.library.distributions import compute_beta_logcdf, compute_beta_logpdf
from minimaxsym.codegen.library.elementary import add_logs, complement_log, compute_softplus
from minimaxsym.codegen.library.primitives import (
    copysign,
    exp,
    floor,
    inf,
    lgamma,
    log,
    log1p,
    nan,
    sqrt,
)
from minimaxsym.codegen.library.quadrature import integrate_axis
from minimaxsym.codegen.library.settings import (
    BASE_MEDIAN,
    BASE_SPREAD,
    FIRST_MODE,
    GAMMA_POWER,
    GAMMA_SHAPE,
    GROWTH,
    HAS_DENSITY_BOUND,
    HAS_FEATURES,
    HAS_LOCATION,
    HAS_LOCATION_PRIOR,
    HAS_LOWER_EDGE,
    HAS_RATE_LIMITS,
    HAS_SCALE,
    HAS_SCALE_PRIOR,
    HAS_SHAPE,
    HAS_UPPER_EDGE,
    IS_BOX_COX,
    IS_GAMMA,
    IS_HAAR,
    IS_LAPLACE,
    IS_PERIODIC,
    IS_SIGNED,
    IS_UNIMODAL,
    KINK,
    LAST_MODE,
    LOG_MASS,
    LOG_PEAK,
    LOWER_EDGE,
    MAX_LOG_RATE,
    MAX_RATE_STEP,
    NARROW_LOGIT,
    PERIOD,
    PERIOD_START,
    PIVOT_EDGE,
    PRIOR_START,
    RATE_RADIUS,
    SHAPE_LOWER,
    SHAPE_START,
    SHAPE_STEP,
    SHAPE_UPPER,
    SLOPE_ABOVE,
    SLOPE_BELOW,
    UPPER_EDGE,
    Argument,
    State,
    compute_base_logit,
    compute_log_kernel,
    compute_log_prior_ratio,
    compute_shape,
    compute_shape_log_prior,
    compute_x_origin,
    limit_to_features,
)


def select_point(lower: float, upper: float) -> float:
    """The bound that stands for a row when the rows are sorted"""
    return lower if abs(lower) < abs(upper) else upper


def get_sample_quantile(state: State, p: float) -> float:
    index = floor(p * (state.size - 1) + 0.5)
    return select_point(state.lower[int(index)], state.upper[int(index)])


def estimate_spread(state: State) -> float:
    """The interquartile range of x; under scale alone, a typical magnitude"""
    first = get_sample_quantile(state, 0.25)
    third = get_sample_quantile(state, 0.75)
    least = get_sample_quantile(state, 0.0)
    greatest = get_sample_quantile(state, 1.0)
    inner = third - first if HAS_LOCATION else max(third, -first)
    outer = greatest - least if HAS_LOCATION else max(greatest, -least)
    return (
        inner if inner > 1e-3 * outer or (inner > 0 and not IS_UNIMODAL) else outer + (outer == 0)
    )


def wrap_period(z: float) -> float:
    return z - PERIOD * floor((z - PERIOD_START) / PERIOD)


def compute_log_density(z: float, shape: float) -> float:
    """The log base density plus LOG_MASS; in a far tail, two overflows in its formula can meet"""
    if (HAS_LOWER_EDGE and z < LOWER_EDGE) or (HAS_UPPER_EDGE and z > UPPER_EDGE):
        return -inf
    value = compute_log_kernel(z, shape)
    return value if value < inf or not abs(z) > 30 else -inf


def compute_logit(z: float, shape: float) -> float:
    if z <= LOWER_EDGE or z >= UPPER_EDGE:
        return -inf if z <= LOWER_EDGE else inf
    if IS_LAPLACE:
        log_tail = compute_laplace_log_share(z - KINK) - compute_laplace_loss(z - KINK)
        return (complement_log(log_tail) - log_tail) * (1 if z > KINK else -1)
    return compute_base_logit(z, shape)


def compute_log_interval(low: float, high: float, width: float, shape: float) -> float:
    """log P(low < Z < high), as F(high) (1 - F(low)) (1 - odds(low) / odds(high))"""
    first = compute_logit(low, shape)
    last = compute_logit(high, shape)
    if first == inf or last == -inf:
        return -inf
    if last - first < NARROW_LOGIT:
        return compute_log_density(low + width / 2, shape) - LOG_MASS + log(width)
    return complement_log(first - last) - compute_softplus(first) - compute_softplus(-last)


def compute_log_factor(
    position: float, a: float, b: float, pivot: float, scale: float, rate: float, shape: float
) -> float:
    """The log density of z if a equals b, and else the log probability of the interval"""
    z = position + rate * ((a - pivot) * scale)
    if a == b:
        return compute_log_density(wrap_period(z) if IS_PERIODIC else z, shape)
    width = rate * abs((b - a) * scale)
    if IS_PERIODIC and width >= PERIOD:
        return 0.0
    if IS_PERIODIC:
        low = wrap_period(z)
        before = compute_log_interval(low, low + width, width, shape)
        after = compute_log_interval(-inf, low + width - PERIOD, inf, shape)
        return add_logs(before, after)
    other = position + rate * ((b - pivot) * scale)
    return compute_log_interval(min(z, other), max(z, other), width, shape)


def compute_log_likelihood(
    position: float,
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    rate: float,
    shape: float,
) -> float:
    """The log likelihood without the powers of the rate, and the prior on the location"""
    if cutoff == inf:
        return -inf
    total = compute_log_factor(position, lower, upper, pivot, scale, rate, shape)
    total -= (state.m + (lower == upper)) * LOG_MASS
    for a, b in zip(state.lower, state.upper, strict=True):
        total += compute_log_factor(position, a, b, pivot, scale, rate, shape)
    if HAS_LOCATION_PRIOR:
        location = compute_x_origin(state.origin) + pivot - position / (rate * scale)
        return total + compute_log_prior_ratio(location, -log(rate * abs(scale)))
    return total


def bound_log_density(low: float, high: float, shape: float) -> float:
    """An upper bound on the log base density between low and high"""
    nearest = compute_log_density(high if high < FIRST_MODE else low, shape)
    return nearest if high < FIRST_MODE or low > LAST_MODE else LOG_PEAK


def find_feature_stop(
    position: float,
    target: float,
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    rate: float,
    shape: float,
) -> float:
    """The end of the longest panel towards target that hides no kink or peak.

    It is NaN if the integrand stays below the cutoff all the way.
    """
    stop = limit_to_features(position, target, rate * ((lower - pivot) * scale), shape)
    stop = min(stop, limit_to_features(position, target, rate * ((upper - pivot) * scale), shape))
    if HAS_DENSITY_BOUND:
        low = min(position, target)
        high = max(position, target)
        bound = (LOG_PEAK - LOG_MASS if lower == upper else 0.0) - state.m * LOG_MASS
    for a, b in zip(state.lower, state.upper, strict=True):
        offset = rate * ((a - pivot) * scale)
        first = limit_to_features(position, target, offset, shape)
        other = rate * ((b - pivot) * scale)
        last = first if a == b else limit_to_features(position, target, other, shape)
        stop = min(stop, min(first, last))
        if HAS_DENSITY_BOUND:
            bound += bound_log_density(low + offset, high + offset, shape) if a == b else 0.0
    stop = stop * copysign(1.0, target - position)
    return nan if HAS_DENSITY_BOUND and bound < cutoff else stop


def accept_target(position: float, target: float, cutoff: float, *model: Argument) -> float:
    """The stop on an axis without breakpoints"""
    return target


def find_rate_stop(position: float, target: float, cutoff: float, *model: Argument) -> float:
    """The end of a panel that is too short to hide one of several peaks in the rate"""
    step = MAX_RATE_STEP if abs(position) < RATE_RADIUS else inf
    return max(position - step, min(target, position + step))


def find_inner_bound(state: State, lower: float, upper: float, side: float) -> float:
    """The greatest value that side * x is known to reach"""
    bound = min(side * lower, side * upper)
    for a, b in zip(state.lower, state.upper, strict=True):
        bound = max(bound, min(side * a, side * b))
    return bound


def integrate_location(
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    rate: float,
    shape: float,
) -> float:
    """The log integral over the positions at which the support covers the data"""
    start = BASE_MEDIAN + rate * ((pivot - get_sample_quantile(state, 0.5)) * scale)
    step = BASE_SPREAD / sqrt(state.m + 1)
    low = -PERIOD if IS_PERIODIC else -inf
    high = 0.0 if IS_PERIODIC else inf
    side = copysign(1.0, scale) if IS_SIGNED else 1.0
    if HAS_LOWER_EDGE and not IS_PERIODIC:
        least = -side * find_inner_bound(state, lower, upper, -side)
        low = LOWER_EDGE - rate * ((least - pivot) * scale)
    if HAS_UPPER_EDGE and not IS_PERIODIC:
        greatest = side * find_inner_bound(state, lower, upper, side)
        high = UPPER_EDGE - rate * ((greatest - pivot) * scale)
    radius = PERIOD
    if not IS_UNIMODAL and not IS_PERIODIC:
        point = select_point(lower, upper) if abs(select_point(lower, upper)) < inf else pivot
        span = max(point, get_sample_quantile(state, 1.0)) - min(
            point, get_sample_quantile(state, 0.0)
        )
        radius = rate * (span * abs(scale)) + (LAST_MODE - FIRST_MODE) + BASE_SPREAD
    find_stop = find_feature_stop if HAS_FEATURES else accept_target
    model = state, lower, upper, pivot, scale, rate, shape
    return integrate_axis(
        compute_log_likelihood, find_stop, start, step, low, high, radius, cutoff, *model
    )


def compute_w(z: float, shape: float) -> float:
    """The w with z = (exp(shape * w) - 1) / shape; infinite outside the support"""
    return z if shape == 0 else log1p(max(shape * z, -1.0)) / shape


def compute_exponent(x: float, anchor: float, scale: float, rate: float, shape: float) -> float:
    z = rate * ((x - anchor) * scale)
    return GROWTH * (compute_w(z, shape) if IS_BOX_COX else z)


def eliminate_location(
    state: State, lower: float, upper: float, scale: float, rate: float, shape: float
) -> float:
    """The integral over the location, where the exp of compute_exponent is exponential"""
    anchor = get_sample_quantile(state, 1.0 if GROWTH > 0 else 0.0)
    largest = 0.0
    if IS_BOX_COX:
        extreme = anchor
        anchor = get_sample_quantile(state, 1.0 if shape < 0 else 0.0)
        largest = compute_exponent(extreme, anchor, scale, rate, shape)
    power = 1 - shape / GROWTH if IS_BOX_COX else 1.0
    exponents = 0.0
    total = 0.0
    for a, b in zip(state.lower, state.upper, strict=True):
        exponent = compute_exponent(a if GROWTH > 0 else b, anchor, scale, rate, shape)
        exponents += exponent if a == b else 0.0
        total += exp(exponent - largest)
    log_total = largest + log(total)
    first = compute_exponent(lower if GROWTH > 0 else upper, anchor, scale, rate, shape)
    last = compute_exponent(upper if GROWTH > 0 else lower, anchor, scale, rate, shape)
    log_tail = -state.m * compute_softplus(first - log_total)
    value = power * exponents - state.m * log_total + log_tail
    if lower == upper:
        value += log(state.m * abs(GROWTH)) - compute_softplus(log_total - first)
        return (value + (power - 1) * first if abs(first) < inf else -inf) if IS_BOX_COX else value
    if last == inf or log_tail == -inf:
        return value
    return value + complement_log(-state.m * compute_softplus(last - log_total) - log_tail)


def eliminate_scale(state: State, lower: float, upper: float, scale: float, shape: float) -> float:
    """integrate_group in closed form, where z^GAMMA_POWER has a gamma distribution"""
    extreme = get_sample_quantile(state, 1.0 if GAMMA_POWER > 0 else 0.0)
    exponents = 0.0
    total = 0.0
    for a, b in zip(state.lower, state.upper, strict=True):
        exponent = GAMMA_POWER * log(min(a, b) / extreme)
        exponents += exponent
        total += exp(exponent)
    pooled = state.m * GAMMA_SHAPE
    value = GAMMA_SHAPE * exponents - pooled * log(total) + (state.m - 1) * log(abs(GAMMA_POWER))
    value += lgamma(pooled) - state.m * lgamma(GAMMA_SHAPE)
    if select_point(lower, upper) == inf:
        return value
    s = GAMMA_POWER * (log(select_point(lower, upper)) - log(extreme)) - log(total)
    if lower == upper:
        log_slope = log(abs(GAMMA_POWER)) - log(lower * scale)
        return value + compute_beta_logpdf(GAMMA_SHAPE, pooled, s) + log_slope
    if (upper == inf) == (GAMMA_POWER > 0):
        return value + compute_beta_logcdf(pooled, GAMMA_SHAPE, -s)
    return value + compute_beta_logcdf(GAMMA_SHAPE, pooled, s)


def compute_laplace_loss(distance: float) -> float:
    return SLOPE_ABOVE * distance if distance > 0 else -SLOPE_BELOW * distance


def compute_laplace_log_share(distance: float) -> float:
    """The log probability of that side of KINK"""
    return log((SLOPE_BELOW if distance > 0 else SLOPE_ABOVE) / (SLOPE_ABOVE + SLOPE_BELOW))


def compute_laplace_integrand(
    position: float,
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    rate: float,
    shape: float,
) -> float:
    """The integral over the scale, for a log density that is linear on each side of KINK"""
    total = 0.0
    for a, b in zip(state.lower, state.upper, strict=True):
        total += compute_laplace_loss(position + (min(a, b) - pivot) * scale - KINK)
    value = -state.m * log(total)
    distance = position + (select_point(lower, upper) - pivot) * scale - KINK
    growth = log1p(compute_laplace_loss(distance) / total)
    height = SLOPE_ABOVE * SLOPE_BELOW / (SLOPE_ABOVE + SLOPE_BELOW)
    if lower == upper:
        return value + log(state.m * height / total) - (state.m + 1) * growth
    outer = compute_laplace_log_share(distance) - state.m * growth
    is_outer = (distance > 0) == (lower > -inf)
    return value + (outer if is_outer else complement_log(outer))


def count_other_bounds(state: State) -> float:
    """The number of rows that eliminate_location cannot use"""
    count = 0.0
    for a, b in zip(state.lower, state.upper, strict=True):
        count += 0.0 if a == b or (not IS_BOX_COX and abs(b if GROWTH > 0 else a) == inf) else 1.0
    return count


def compute_rate_integrand(
    log_rate: float,
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    unused_rate: float,
    shape: float,
) -> float:
    weight = (state.m - HAS_LOCATION + (lower == upper)) * log_rate
    if HAS_SCALE_PRIOR:
        weight += compute_log_prior_ratio(0.0, -log_rate - log(abs(scale)))
    model = state, lower, upper, pivot, scale, exp(log_rate), shape
    if not HAS_LOCATION:
        return weight + compute_log_likelihood(0.0, cutoff, *model)
    if GROWTH != 0 and state.m > 0 and (state.censored == 0 or count_other_bounds(state) == 0):
        return weight + eliminate_location(state, lower, upper, scale, exp(log_rate), shape)
    return weight + integrate_location(cutoff - weight, *model)


def bound_log_rate(edge: float, reach: float, side: float) -> float:
    """The least (side -1) or greatest (side 1) log rate with rate * reach <= edge"""
    if reach >= 0 and edge <= 0:
        return side * inf if reach == 0 and edge == 0 else -side * inf
    return log(abs(edge)) - log(abs(reach)) if side * reach > 0 and side * edge > 0 else side * inf


def find_rate_limit(
    state: State, lower: float, upper: float, scale: float, side: float, shape: float
) -> float:
    """The least (side -1) or greatest (side 1) log rate at which the support covers the data"""
    above = find_inner_bound(state, lower, upper, copysign(1.0, scale))
    below = find_inner_bound(state, lower, upper, -copysign(1.0, scale))
    if HAS_LOCATION:
        return bound_log_rate(UPPER_EDGE - LOWER_EDGE, (above + below) * abs(scale), side)
    first = bound_log_rate(UPPER_EDGE, above * abs(scale), side)
    second = bound_log_rate(-LOWER_EDGE, below * abs(scale), side)
    return side * min(side * first, side * second)


def integrate_group(
    cutoff: float, state: State, lower: float, upper: float, scale: float, shape: float
) -> float:
    """The log integral over the group's parameters, for one sign of sigma"""
    if IS_GAMMA and state.censored == 0:
        return eliminate_scale(state, lower, upper, scale, shape)
    pivot = (
        PRIOR_START if IS_PERIODIC else (get_sample_quantile(state, 0.5) if HAS_LOCATION else 0.0)
    )
    if PIVOT_EDGE != 0:  # positions near a singular edge then keep their relative precision
        side = PIVOT_EDGE * copysign(1.0, scale)
        pivot = side * find_inner_bound(state, lower, upper, side)
    model = state, lower, upper, pivot, scale, 1.0, shape
    if not HAS_SCALE:
        return integrate_location(cutoff, *model)
    step = 1 / sqrt(state.m + 1)
    if IS_LAPLACE and IS_HAAR and state.censored == 0:
        return integrate_axis(
            compute_laplace_integrand, find_feature_stop, KINK, step, -inf, inf, 0.0, cutoff, *model
        )
    low = -MAX_LOG_RATE
    high = MAX_LOG_RATE
    if HAS_RATE_LIMITS:
        low = max(low, find_rate_limit(state, lower, upper, scale, -1.0, shape))
        high = min(high, find_rate_limit(state, lower, upper, scale, 1.0, shape))
    find_stop = (
        find_feature_stop
        if HAS_FEATURES and not HAS_LOCATION
        else (find_rate_stop if RATE_RADIUS > 0 else accept_target)
    )
    return integrate_axis(
        compute_rate_integrand, find_stop, 0.0, step, low, high, RATE_RADIUS, cutoff, *model
    )


def compute_shape_integrand(
    position: float,
    cutoff: float,
    state: State,
    lower: float,
    upper: float,
    pivot: float,
    scale: float,
    rate: float,
    shape: float,
) -> float:
    weight = compute_shape_log_prior(position)
    if weight == -inf:
        return -inf
    value = compute_shape(position)
    return weight + integrate_group(cutoff - weight, state, lower, upper, scale, value)


def integrate_parameters(state: State, lower: float, upper: float, scale: float) -> float:
    if HAS_SHAPE:
        model = state, lower, upper, 0.0, scale, 1.0, 0.0
        limits = SHAPE_START, SHAPE_STEP, SHAPE_LOWER, SHAPE_UPPER
        return integrate_axis(compute_shape_integrand, accept_target, *limits, 0.0, -inf, *model)
    shape = 0.0
    return integrate_group(-inf, state, lower, upper, scale, shape)


def estimate_scale(state: State) -> float:
    return BASE_SPREAD / estimate_spread(state) if HAS_SCALE else 1.0


def compute_log_evidence(state: State, lower: float, upper: float) -> float:
    """The log marginal likelihood of the sample and of one more x between lower and upper"""
    scale = estimate_scale(state)
    value = integrate_parameters(state, lower, upper, scale)
    if IS_SIGNED:
        value = add_logs(value, integrate_parameters(state, lower, upper, -scale))
    return value + log(scale) if lower == upper else value
