"""Densities, tails and quantiles at a core state, whose fields may be arrays."""

import math

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.vectorize import Value, call_in_blocks
from minimaxsym.predictive.closed.model import ClosedModel, State
lazy from minimaxsym.codegen.closed.relaxation import MAX_ERROR_GAIN

_FAST_BLOCK_SIZE = 32768  # from this size, NumPy reuses its temporary arrays
_MIN_FAST_SIZE = 64
_MIN_RELAXED_SIZE = 4096
_SIDES = ("below", "above")


def compute_logpdf(model: ClosedModel, core: State, y: Array) -> Array:
    """The log density at any points: NaN at NaN, and −inf outside the support."""
    executable = model.executable
    if y.size < _MIN_FAST_SIZE or any(map(np.ndim, core)):
        return compute_guarded_logpdf(model, core, y)
    is_relaxed = (
        y.size >= _MIN_RELAXED_SIZE
        and 0 < executable.call_function("bound_relaxed_logpdf", *core) <= MAX_ERROR_GAIN
    )
    noun = "relaxed_logpdf" if is_relaxed else "fast_logpdf"
    invariants = tuple(map(np.float64, executable.call_tuple(f"prepare_{noun}", *core)))
    if not np.isfinite(invariants).all():
        return compute_guarded_logpdf(model, core, y)
    function = executable.array[f"compute_{noun}"]

    def compute_block(points: Array) -> Array:
        try:
            values = function(*invariants, points)
        except FloatingPointError:
            return compute_guarded_logpdf(model, core, points)
        if not np.ndim(values):  # no point is inside the support
            return compute_guarded_logpdf(model, core, points)
        if math.isnan(points.min()) or not values.max() < np.inf:
            invalid = np.isnan(points) | ~(values < np.inf)
            values[invalid] = compute_guarded_logpdf(model, core, points[invalid])
        return values

    # These forms have no guards on their range; floating-point exceptions replace them.
    with np.errstate(all="ignore", over="raise", under="raise" if is_relaxed else "ignore"):
        return call_in_blocks(compute_block, _FAST_BLOCK_SIZE, y)


def compute_guarded_logpdf(model: ClosedModel, core: State, y: Value) -> Array:
    return model.executable.call_function("compute_logpdf", *core, y)


def compute_scalar_logpdf(model: ClosedModel, core: State, y: float) -> float:
    return model.executable.call_scalar("compute_logpdf", *core, y)


def compute_log_tail(model: ClosedModel, core: State, y: Value, upper: bool) -> Array:
    return model.executable.call_function(f"compute_log_tail__{_SIDES[upper]}", *core, y)


def compute_quantile(model: ClosedModel, core: State, p: Array, upper: bool) -> Array:
    """For a model with `has_closed_quantile`; NaN unless 0 < p < 1."""
    return model.executable.call_function(f"compute_quantile__{_SIDES[upper]}", *core, p)


def compute_log_marginal(model: ClosedModel, full: State) -> Array:
    return model.executable.call_function("compute_log_marginal", *full)


def compute_joint_logpdf(model: ClosedModel, core: State, block: State) -> Array:
    """log q* of the values whose full state is `block`."""
    return model.executable.call_function("compute_joint_logpdf", *core, *block)


def compute_log_abs_x(model: ClosedModel, y: Value) -> Array:
    """log |transform(y)|, without overflow."""
    return model.executable.call_function("compute_log_abs_x", y)


def compute_piece_boundaries(model: ClosedModel, core: State) -> list[Value]:
    """In ascending order: the support's lower endpoint, the breakpoints, the upper endpoint."""
    _, *boundaries = model.executable.call_tuple("compute_extent", *core)
    with np.errstate(all="ignore"):
        boundaries = [model.transform.invert_values(np.asarray(x))[()] for x in boundaries]
    return boundaries if model.transform.increasing else boundaries[::-1]


def estimate_scale(model: ClosedModel, core: State) -> Array:
    """The approximate scale of y near `core[1]`, which is an observation."""
    step_scale = model.executable.call_tuple("compute_extent", *core)[0]
    with np.errstate(all="ignore"):
        log_scale = np.log(step_scale) - model.transform.log_jacobian(core[1])
        if model.structure.is_logarithmic:
            log_scale += compute_log_abs_x(model, core[1])
        scale = np.exp(log_scale)
    return np.where(np.isfinite(scale) & (scale > 0), scale, 1.0)
