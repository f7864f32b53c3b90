"""What a family supplies to `marginal` and `prediction`. A program replaces each definition.

x is transform(y), less its value at `state.origin` under a location group.
"""

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any, Protocol

type Argument = Any  # a float or the state
type Integrand = Callable[..., float]  # (position, cutoff, *model) -> its log
type StopFinder = Callable[..., float]  # (position, target, cutoff, *model) -> the end of a panel


class State(Protocol):
    """The observations. A closed form adds its statistics."""

    m: float  # the number of exact values
    censored: float  # the number of the others
    origin: float  # the first value of y
    size: int  # the number of rows, which is below m + censored once the capacity is exceeded
    lower: Sequence[float]  # each row's bounds on x, in the order of `select_point`
    upper: Sequence[float]


# The group
HAS_LOCATION = HAS_SCALE = IS_SIGNED = IS_PERIODIC = False
HAS_LOCATION_PRIOR = HAS_SCALE_PRIOR = False  # beyond right Haar measure
IS_HAAR = False  # whether the prior is that measure, on a location and a positive scale
PERIOD = PERIOD_START = PRIOR_START = MIN_OBSERVATIONS = 0.0

# The transform
DOMAIN_LOWER, DOMAIN_UPPER, DIRECTION = -inf, inf, 1.0
X_SIGN = 0.0  # the sign of x, if it has one
IS_IDENTITY = HAS_INVERSE = ACCEPTS_ZERO = False

# The base density
LOWER_EDGE, UPPER_EDGE = -inf, inf
HAS_LOWER_EDGE = HAS_UPPER_EDGE = HAS_RATE_LIMITS = False
PIVOT_EDGE = 0.0  # -1 or 1 for the edge that positions are measured from
BASE_MEDIAN = BASE_SPREAD = FIRST_MODE = LAST_MODE = PEAK_WIDTH = 0.0
LOG_MASS = LOG_PEAK = 0.0  # of the kernel: its integral and its maximum
IS_UNIMODAL = False  # whether the posterior is, whatever the data
IS_ANALYTIC = HAS_FEATURES = HAS_DENSITY_BOUND = False
RATE_RADIUS = MAX_RATE_STEP = 0.0  # the range of log rates to cover, and the longest panel
GROWTH = 0.0  # not zero if the location can be eliminated
IS_LAPLACE = False  # whether the log density is linear on each side of a kink
KINK = SLOPE_BELOW = SLOPE_ABOVE = 0.0
TAIL_INDEX = 0.0  # the larger of the two, if both tails are powers

# An unknown constant, on which the base density's settings may depend
HAS_SHAPE = IS_BOX_COX = IS_GAMMA = False
GAMMA_SHAPE = GAMMA_POWER = 1.0
SHAPE_LOWER = SHAPE_UPPER = SHAPE_START = SHAPE_STEP = 0.0

# Rows of 15: the first key, the centre and the inverse half-width, then 12 coefficients
TABLE: Sequence[float] = ()
TABLE_ROWS = 0.0

# The closed form
IS_CLOSED = HAS_CLOSED_QUANTILE = HAS_FORMULA_LIMITS = False

# The precision
TOLERANCE, ROUNDING_ERROR, NARROW_LOGIT = 1e-9, 1e-14, 1e-5
GRID_SIZE, GRID_STEP, GRID_GROWTH, GRID_TOLERANCE = 30, 0.24, 0.0014, 1e-5
ROOT_TOLERANCE = 1e-10
MAX_LOG_RATE = (
    700.0625  # an integral that is not negligible at this end diverges or is out of range
)


def compute_log_kernel(z: float, shape: float) -> float:
    return nan


def compute_base_logit(z: float, shape: float) -> float:
    """log(F / (1 - F)), inside the support"""
    return nan


def limit_to_features(position: float, target: float, offset: float, shape: float) -> float:
    """The least `limit_to_feature` over the base density's breakpoints and modes"""
    return nan


def compute_log_prior_ratio(location: float, log_scale: float) -> float:
    return nan


def compute_x(y: float, origin: float) -> float:
    return nan


def compute_x_origin(origin: float) -> float:
    return nan


def compute_y(x: float, origin: float) -> float:
    return nan


def compute_log_slope(y: float) -> float:
    """log |dx/dy|"""
    return nan


def compute_shape(position: float) -> float:
    return nan


def compute_shape_log_prior(position: float) -> float:
    return nan


def check_closed_state(state: State) -> bool:
    return False


def check_closed_value(y: float) -> bool:
    return False


def compute_closed_logpdf(state: State, y: float) -> float:
    return nan


def compute_closed_tail(state: State, y: float, side: float) -> float:
    return nan


def invert_closed_tail(state: State, p: float, side: float) -> float:
    return nan


def find_closed_end(state: State, side: float) -> float:
    """The x at an end of the support"""
    return nan


def estimate_closed_spread(state: State) -> float:
    return nan
