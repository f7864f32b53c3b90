"""A program's base density: its kernel, its logit, and what the integrator must know of it."""

import math
import re
from collections.abc import Sequence

import numpy as np
import sympy as sp

from minimaxsym.codegen.program import print_function
from minimaxsym.codegen.targets.numpy import CompiledFunction
from minimaxsym.families.groups import Group
from minimaxsym.posterior.circle import WrappedDensity
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.breakpoints import find_special_points
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.predictive.export.logits import (
    add_kernel_patches,
    add_tabulated_logit,
    lower_standard_logit,
    match_gamma_kernel,
)
from minimaxsym.predictive.export.program import SHAPE, PredictionProgram, Z
from minimaxsym.symbols import z

type Feature = tuple[sp.Expr | str | float, float]  # a breakpoint and 0, or a mode and its width

_MAX_RATE_STEP = 8.0


def add_base_density(program: PredictionProgram, has_concave_prior: bool) -> None:
    """For a family whose constants all have values."""
    family, group = program.family, program.family.group
    base = build_base_density(family)
    points = (*family.support, *find_special_points(family.density, *family.support)[0])
    exact = {float(point): point for point in points}
    lower, upper = (exact.get(edge, edge) for edge in (base.lower, base.upper))
    breakpoints = [exact.get(point, point) for point in base.breakpoints.tolist()]
    if group.period and WrappedDensity(base, float(group.period)).min_grid_size < math.inf:
        breakpoints = []
    if program.inline_numbers:
        _copy_kernel(program, base)
    else:
        kernel = program.lowering.lower_signed_log(family.density).log_abs
        program.emit_formula("compute_log_kernel", [Z, SHAPE], kernel)
    program.update_settings(
        LOG_MASS=round(base.log_normalizer, 15) if program.inline_numbers else "KERNEL_LOG_MASS"
    )
    program.critical_points = [
        exact.get(point, sp.Float(point)) for point in base.critical_points.tolist()
    ]
    if standard := lower_standard_logit(program, family.density, family.support):
        program.emit_formula("compute_base_logit", [Z, SHAPE], standard.logit)
        if not program.inline_numbers:
            program.emit_formula("compute_log_mass", [SHAPE], standard.log_mass)
    elif program.inline_numbers:
        add_tabulated_logit(program, base)
    gamma = match_gamma_kernel(family.density, family.support)
    is_concave = base.log_concave or bool(gamma and gamma.side and not group.has_location)
    if gamma and (gamma.side, gamma.shape) == (0, 1) and can_eliminate_location(program):
        program.update_settings(GROWTH=gamma.rate)
    if can_eliminate_location(program) and program.settings["HAS_SCALE_PRIOR"] == "False":
        tail_index = max(base.tail_indices)
        program.update_settings(IS_HAAR=True, TAIL_INDEX=tail_index if tail_index < math.inf else 0)
    if base.linear_pieces is not None and len(base.breakpoints) == 1:
        slope, (kink,) = family.density.diff(z) / family.density, breakpoints
        below, above = (slope.xreplace({z: kink + side}) for side in (-1, 1))
        program.update_settings(IS_LAPLACE=True, KINK=kink, SLOPE_BELOW=below, SLOPE_ABOVE=-above)
    # A singular edge matters most, and otherwise either will do.
    singular = dict(zip(base.breakpoints.tolist(), base.singular.tolist(), strict=True))
    ranks = [singular.get(edge, -1) for edge in (base.lower, base.upper)]
    if group.has_location and not group.period and max(ranks) >= 0:
        program.update_settings(PIVOT_EDGE=1 if ranks[1] > ranks[0] else -1)
    program.update_settings(
        LOWER_EDGE=lower,
        UPPER_EDGE=upper,
        ACCEPTS_ZERO=not _is_scale_only(group) or math.isfinite(base.logpdf(0.0)),
    )
    describe_density(program, [base], breakpoints, is_concave, has_concave_prior)


def can_eliminate_location(program: PredictionProgram) -> bool:
    group, has_prior = program.family.group, program.settings["HAS_LOCATION_PRIOR"] == "True"
    return group.has_location and group.has_scale and not (program.family.signed or has_prior)


def describe_density(
    program: PredictionProgram,
    bases: Sequence[BaseDensity],
    breakpoints: Sequence[sp.Expr | str | float],
    is_concave: bool,
    has_concave_prior: bool,
) -> None:
    """`bases` holds the density at a typical value of the shape, then at any others."""
    group, base = program.family.group, bases[0]
    is_unimodal = is_concave and has_concave_prior and not group.period
    has_lower, has_upper = (
        any(math.isfinite(getattr(b, e)) for b in bases) for e in ("lower", "upper")
    )
    modes, width = base.modes.tolist(), min(b.peak_width for b in bases)
    has_fixed_modes = all(b.modes.tolist() == modes for b in bases)
    features: list[Feature] = [(point, 0.0) for point in breakpoints]
    features += [(mode, 2 * width) for mode in modes if has_fixed_modes and not is_unimodal]
    features = [f for f in features if not _is_scale_only(group) or f[0] != 0]
    _add_features(program, features)
    has_plain_location = group.has_location and not group.period
    has_plain_location &= program.settings["HAS_LOCATION_PRIOR"] == "False"
    peaks = [f"compute_log_density({mode!r}, shape)" for mode in modes]
    span = modes[-1] - modes[0]
    has_one_scale = has_plain_location and has_concave_prior and all(map(_has_one_scale, bases))
    program.update_settings(
        HAS_LOWER_EDGE=has_lower,
        HAS_UPPER_EDGE=has_upper,
        HAS_RATE_LIMITS=(
            any(math.isfinite(b.upper - b.lower) for b in bases)
            if group.has_location
            else has_lower or has_upper
        ),
        BASE_MEDIAN=float(f"{base.quartiles[1]:.12g}"),
        BASE_SPREAD=float(f"{_measure_spread(base, group.has_location):.3g}"),
        FIRST_MODE=modes[0],
        LAST_MODE=modes[-1],
        PEAK_WIDTH=width if has_plain_location and has_fixed_modes else 0,
        LOG_PEAK=peaks[int(base.logpdf(base.modes).argmax())],
        IS_UNIMODAL=is_unimodal,
        IS_ANALYTIC=all(w for _, w in features) and (is_unimodal or has_plain_location),
        HAS_DENSITY_BOUND=has_plain_location and has_fixed_modes and not is_unimodal,
        RATE_RADIUS=0 if is_unimodal or has_one_scale else 12 if group.has_location else 60,
        MAX_RATE_STEP=10 * width / max(span, 10 * width / _MAX_RATE_STEP),
    )


def _is_scale_only(group: Group) -> bool:
    return group.has_scale and not group.has_location


def _has_one_scale(base: BaseDensity) -> bool:
    """Whether the density has one mode, is concave in the log distance from it, and has a tail
    index of 1 or more. Only a majority of the data can then give the rate a mode."""
    offsets = np.outer([-1, 1], np.exp(np.arange(-10, 30, 0.25)))
    logs = base.logpdf(offsets, base.modes[0])
    is_concave = np.isfinite(logs).all() and np.all(np.diff(logs, 2) < 1e-12 * (1 - logs[:, 2:]))
    return len(base.modes) == 1 and min(base.tail_indices) >= 1 and bool(is_concave)


def _measure_spread(base: BaseDensity, has_location: bool) -> float:
    """The counterpart of the library's `estimate_spread`."""
    first, _, third = base.quartiles
    return third - first if has_location else max(third, -first)


def _add_features(program: PredictionProgram, features: list[Feature]) -> None:
    lines = []
    for point, width in features:
        text = program.format_value(point)
        if program.family.group.period:  # the next of its repetitions
            lines += ["direction = copysign(1.0, target - position)"]
            lines += [f"turns = floor(direction * (position + offset - {text}) / PERIOD)"]
            lines += [f"feature = {text} - offset + direction * turns * PERIOD"]
            lines += [f"later = {text} - offset + direction * (turns + 1) * PERIOD"]
            lines += [f"last = {text} - offset + direction * (turns + 2) * PERIOD"]
            lines += ["later = later if direction * (later - position) > 0 else last"]
            lines += ["feature = feature if direction * (feature - position) > 0 else later"]
        elif program.family.group.has_location:
            lines += [f"feature = {text} - offset"]
        else:
            lines += [f"feature = log(abs({text})) - log(copysign(1.0, {text}) * offset)"]
            width = width and width / abs(float(point))
        stop = f"limit_to_feature(position, target, feature, {width!r})"
        lines.append(f"stop = min(stop, {stop})" if "stop" in "".join(lines) else f"stop = {stop}")
    program.update_settings(HAS_FEATURES=bool(features))
    program.define_function(
        "limit_to_features(position, target, offset, shape)", *lines, "return stop"
    )


def _copy_kernel(program: PredictionProgram, base: BaseDensity) -> None:
    """Use the forms of the formula that the library has found accurate."""

    def copy_formula(name: str, formula: CompiledFunction) -> None:
        source = print_function(formula.program.functions[formula.name])
        program.define_function(f"{name}(z)", *re.sub(r"\bv0\b", "z", source).splitlines()[1:])

    kernel, lines = base.log_kernel, add_kernel_patches(program, base)
    copy_formula("compute_kernel_formula", kernel.formula)
    value = "compute_kernel_formula(z)"
    if kernel.overflow_formula:
        copy_formula("compute_far_kernel", kernel.overflow_formula)
        lines.append(f"value = {value}")
        value = "value if abs(value) < 600 else compute_far_kernel(z)"
    program.define_function("compute_log_kernel(z, shape)", *lines, f"return {value}")
