"""The autoregression that predicts each value, and the loop that codes it. Frozen with the format.

A decoder must repeat the encoder's arithmetic bit for bit, so this uses IEEE + − × ÷ and sqrt in
a fixed order, and nothing from the generated code. One loop both encodes and decodes.

Least squares is kept as Gentleman's square-root-free Givens factorisation X'WX = U'DU. `factor`
holds its `size` rows: D on the diagonal, U to its right, and the response in the last column.
"""

from math import floor, sqrt

from minimaxsym.coding import rangecoder
from minimaxsym.coding.rangecoder import POSITION, TOTAL, Buffer, code_flag, code_literal
from minimaxsym.coding.student import DEGREES, ROW_LENGTH, code_student

BOUND = 1 << 60  # an exclusive bound on every |value|
NO_FLAG, FLAG_REPEATS, FLAG_ZEROS = range(3)
CONTEXT_COUNT = 8  # a flag is predicted from the three before it
TRACE_WIDTH = 4  # per value: error, scale (0 if literal), degrees (−1 if flagged), P(flag)
CORRUPT = -1

FLAT_PRIOR = 1e-12  # replaces D = 0, so that the factorisation needs no rank test
EXACT_FIT_RSS = 1e-6  # q* is undefined after an exact fit

SLOPE_PRIOR = 16.0  # the adaptive model's slopes start at a random walk, with this precision
MIN_VARIANCE = 1e-4
OUTLIER_THRESHOLD = 100.0  # a squared error of this many variances
WARMUP_COUNT, REFIT_INTERVAL = 8192, 17  # 17 is coprime to calendar periods


def code_series(
    values: Buffer[int],
    data: Buffer[int],
    coder: Buffer[int],
    model: tuple[int, int, int, int],
    table: Buffer[float],
    workspace: tuple[Buffer[float], ...],
    trace: Buffer[float],
) -> int:
    """Encode `values` into `data`, or decode them from it. Return the bytes used, or CORRUPT.

    `workspace` starts as zeros, and `trace` is filled unless it is empty.
    """
    order, degrees, memory, flag = model
    factor, lags, row, slopes, flag_counts = workspace
    size, is_plain, rate = order + 1, degrees == 0, 1.0 / (1 << memory)
    for i in range(size):
        factor[i * (size + 2)] = FLAT_PRIOR if is_plain else SLOPE_PRIOR
    lags[0] = 1.0
    dispersion = 0.0  # plain: the residual sum of squares; adaptive: the current variance
    table_row = max(degrees - 1, 0)
    previous = level = count = context = 0  # `level` is `previous`, unless that was an outlier
    was_outlier = False

    rangecoder.start_coder(coder, data)
    for t in range(len(values)):
        if coder[POSITION] > len(data) + rangecoder.REGISTER_BYTES:
            return CORRUPT
        value, flag_mass = values[t], 1.0
        if flag != NO_FLAG:
            flagged_value = previous if flag == FLAG_REPEATS else 0
            hit, flag_mass = _code_hit(coder, data, flag_counts, context, value == flagged_value)
            context = (2 * context + hit) % CONTEXT_COUNT
            if hit:
                values[t] = flagged_value
                _record_trace(trace, t, 0.0, 0.0, -1, flag_mass)
                continue

        base = level if order else 0
        mean = _clamp(_predict_mean(slopes, lags, size), -float(BOUND), float(BOUND))
        rounded = floor(mean + 0.5)
        nearest, fraction = base + rounded, mean + 0.5 - float(rounded)
        dof = count - order - size if is_plain else degrees
        if dof > 0 and dispersion > EXACT_FIT_RSS:
            variance = dispersion
            if is_plain:
                variance = dispersion / dof * (1.0 + _compute_leverage(factor, lags, row, size))
                while table_row + 1 < len(DEGREES) and DEGREES[table_row + 1] <= dof:
                    table_row += 1
            scale = _clamp(sqrt(variance), 1e-6, float(BOUND))
            tails = table[table_row * ROW_LENGTH : (table_row + 1) * ROW_LENGTH]
            value = nearest + code_student(coder, data, tails, value - nearest, fraction, scale)
            _record_trace(trace, t, float(value - nearest) + 0.5 - fraction, scale, dof, flag_mass)
        else:
            value = previous + code_literal(coder, data, value - previous)
            _record_trace(trace, t, float(value - previous), 0.0, 0, flag_mass)
        if abs(value) >= BOUND:
            return CORRUPT
        values[t] = lag_value = value

        response = float(value - base)
        if is_plain:
            if count >= order:
                dispersion += _update_fit(factor, lags, row, slopes, size, response, 1.0, 1.0)
        elif dispersion > 0.0:
            square = (response - mean) * (response - mean)
            weight = (degrees + 1.0) / (degrees * dispersion + square)  # the Student-t's own weight
            if count < WARMUP_COUNT or count % REFIT_INTERVAL == 0:
                _update_fit(factor, lags, row, slopes, size, response, weight, 1.0 - rate / 32.0)
            is_outlier = square > OUTLIER_THRESHOLD * dispersion
            if is_outlier and not was_outlier and abs(nearest) < BOUND:
                lag_value = nearest  # an isolated outlier is excluded from the lags
            change = max(rate, 1.0 / (count + 1.0)) * (weight * square - 1.0)
            dispersion *= 4.0 if is_outlier and was_outlier else 1.0 + change
            dispersion, was_outlier = max(dispersion, MIN_VARIANCE), is_outlier
        elif count and value != previous:
            dispersion = float(value - previous) * float(value - previous)
            factor[0] = 1.0 / dispersion
            factor[size] = slopes[0] = 0.0 if order else float(value)
        _push_lags(lags, order, lag_value, lag_value - level if count else 0)
        previous, level, count = value, lag_value, count + 1
    return rangecoder.finish_coder(coder, data)


def _push_lags(lags: Buffer[float], order: int, level: int, change: int) -> None:
    """The regressors are 1, the last value and the last changes, which span the lags' space."""
    for k in range(order, 2, -1):
        lags[k] = lags[k - 1]
    lags[1], lags[2] = float(level), float(change)


def _predict_mean(slopes: Buffer[float], lags: Buffer[float], size: int) -> float:
    total = 0.0
    for k in range(size):
        total += slopes[k] * lags[k]
    return total


def _compute_leverage(
    factor: Buffer[float], lags: Buffer[float], row: Buffer[float], size: int
) -> float:
    """Return x'(X'X)⁻¹x for the next row x."""
    for k in range(size):
        row[k] = lags[k]
    leverage = 0.0
    for i in range(size):
        start, x = i * (size + 1), row[i]
        for k in range(i + 1, size):
            row[k] -= x * factor[start + k]
        leverage += x * x / factor[start + i]
    return leverage


def _update_fit(
    factor: Buffer[float],
    lags: Buffer[float],
    row: Buffer[float],
    slopes: Buffer[float],
    size: int,
    response: float,
    weight: float,
    discount: float,
) -> float:
    """Rotate one row into the fit, and return what it adds to the residual sum of squares."""
    for k in range(size):
        row[k] = lags[k]
    row[size] = response
    for i in range(size):
        start, x = i * (size + 1), row[i]
        old = discount * factor[start + i]
        if discount < 1.0 and i > 0 and old < SLOPE_PRIOR:
            old = SLOPE_PRIOR
        new = factor[start + i] = old + weight * x * x
        cosine, sine = old / new, weight * x / new
        weight *= cosine
        for k in range(i + 1, size + 1):
            entry = factor[start + k]
            factor[start + k] = cosine * entry + sine * row[k]
            row[k] -= x * entry
    for i in range(size - 1, -1, -1):
        start = i * (size + 1)
        slope = factor[start + size]
        for k in range(size - 1, i, -1):
            slope -= factor[start + k] * slopes[k]
        slopes[i] = slope
    return weight * row[size] * row[size]


def _code_hit(
    coder: Buffer[int], data: Buffer[int], counts: Buffer[float], context: int, hit: bool
) -> tuple[bool, float]:
    """Code the flag `hit` with an adaptive model. Return it and its probability."""
    hits, misses = counts[2 * context] + 0.5, counts[2 * context + 1] + 0.5
    flag_mass = hits / (hits + misses)
    hit = code_flag(coder, data, hit, int(flag_mass * TOTAL))
    counts[2 * context + (0 if hit else 1)] += 1.0
    return hit, flag_mass if hit else 1.0 - flag_mass


def _clamp(number: float, low: float, high: float) -> float:
    """Clamp `number` to [`low`, `high`]; NaN becomes `high`."""
    if not number < high:
        return high
    return number if number > low else low


def _record_trace(
    trace: Buffer[float], t: int, error: float, scale: float, degrees: int, flag_mass: float
) -> None:
    if len(trace):
        offset = TRACE_WIDTH * t
        trace[offset], trace[offset + 1], trace[offset + 2], trace[offset + 3] = (
            error,
            scale,
            degrees,
            flag_mass,
        )
