"""The base distribution's logit, from a standard distribution or else from the library's table."""

from typing import NamedTuple

import numpy as np
import sympy as sp

from minimaxsym.codegen.nodes import call
from minimaxsym.families.signs import infer_sign
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.numerics.piecewise_polynomial import TERM_COUNT, PiecewisePolynomial
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.predictive.export.program import PredictionProgram
from minimaxsym.symbolic.distributions import match_distributions
from minimaxsym.symbolic.exp_polynomial import (
    CONSTANT,
    LINEAR,
    NoMatchError,
    VariableChange,
    require_sign,
)
from minimaxsym.symbols import x, z

_BRANCH_STRIDE, _OVERFLOW = 4096, 800.0  # as `evaluate_table` expects; sinh(800) is infinite


class GammaKernel(NamedTuple):
    """coefficient · exp(rate · v) is gamma-distributed, where v is z, or log |z| on one `side`."""

    side: int
    shape: sp.Expr
    rate: sp.Expr
    coefficient: sp.Expr
    log_height: sp.Expr


class StandardLogit(NamedTuple):
    """The lowered logit, and the log of the kernel's integral."""

    logit: sp.Expr
    log_mass: sp.Expr


def match_gamma_kernel(density: sp.Expr, support: Interval) -> GammaKernel | None:
    if (side := {REAL_LINE: 0, (0, sp.oo): 1, (-sp.oo, 0): -1}.get(support)) is None:
        return None
    change = VariableChange(z, side)
    try:
        series = change.expand_log(density) + change.log_jacobian
    except NoMatchError:
        return None
    if len(series.exponentials) != 1 or not series.is_exponential_sum():
        return None
    ((rate, weight),) = series.exponentials.items()
    shape = sp.cancel(series[LINEAR] / rate)
    return GammaKernel(side, shape, rate, -weight, series[CONSTANT]) if infer_sign(rate) else None


def lower_standard_logit(
    program: PredictionProgram, density: sp.Expr, support: Interval
) -> StandardLogit | None:
    """None unless a monotone function of z has a whole standard distribution."""
    lower, lower_signed_log = program.lowering.lower_value, program.lowering.lower_signed_log
    if kernel := match_gamma_kernel(density, support):
        side, shape, rate, coefficient, log_height = kernel
        s = lower(sp.log(coefficient) + rate * (sp.log(side * z) if side else z))
        logit = call("compute_gamma_logit", lower(shape), s)
        logit = call("compute_exponential_logit", s) if shape == 1 else logit
        log_mass = call("lgamma", lower(shape))
        log_mass += lower(log_height - shape * sp.log(coefficient) - sp.log(abs(rate)))
        return StandardLogit(require_sign(rate) * (side or 1) * logit, log_mass)
    side = 1 if support[0].is_nonnegative else -1 if support[1].is_nonpositive else 0
    matches = match_distributions(density.xreplace({z: x}), *support, side) or ()
    if len(matches) != 1:
        return None
    (match,) = matches
    w, shapes, ends = (
        match.variable.xreplace({x: z}),
        map(lower, match.shapes),
        {match.start, match.end},
    )
    if match.kind == "uniform":
        logit = call("log", lower(w)) - call("log", lower(1 - w))
    elif ends == {0, sp.oo} and match.kind in ("exponential", "beta-prime"):
        name = f"compute_{match.kind.removesuffix('-prime')}_logit"
        logit = call(name, *shapes, lower_signed_log(w).log_abs)
    elif ends == set(REAL_LINE) and match.kind in ("normal", "student-t"):
        logit = call(f"compute_{match.kind.removesuffix('-t')}_logit", *shapes, lower(w))
    else:
        return None
    return StandardLogit(
        logit if match.increasing else -logit, lower_signed_log(match.weight).log_abs
    )


def add_tabulated_logit(program: PredictionProgram, base: BaseDensity) -> None:
    """Each side of each critical point is a branch, as in `BaseDensity.logit_cdf`."""
    points, table = base.critical_points.tolist(), base.logit_table
    last_branch = 2 * len(points) - 1
    for branch in range(last_branch + 1):
        beyond = {0: -_OVERFLOW, last_branch: _OVERFLOW}.get(branch)
        first = add_table_branch(program, table, table.branch == branch, None, beyond) - branch
    lines = [f"point = {points[0]!r}", f"branch = {first!r}"]
    for index, point in enumerate(points[1:], 1):
        test = f"z > {(points[index - 1] + point) / 2!r}"
        lines += [f"point = {point!r} if {test} else point"]
        lines += [f"branch = {first + 2 * index} if {test} else branch"]
    value = "return evaluate_table(branch + (z > point), abs(z - point))"
    program.define_function("compute_base_logit(z, shape)", *lines, value)


def add_table_branch(
    program: PredictionProgram,
    table: PiecewisePolynomial,
    panels: np.ndarray | slice,
    before: float | None,
    beyond: float | None,
) -> int:
    """Append panels to the program's table, with constants outside them; return their branch."""
    values = program.tables.setdefault("TABLE", [])
    branch = round(values[-TERM_COUNT - 3] / _BRANCH_STRIDE) + 1 if values else 0
    low, high, padding = table.low[panels], table.high[panels], [0.0] * (TERM_COUNT - 1)
    rows = np.vstack([low, (low + high) / 2, 2 / (high - low), table.coefficients[:, panels]])
    rows = rows.T.tolist()
    if before is not None:
        rows[0][0] -= 1e-9
        rows.insert(0, [0.0, 0.0, 0.0, before, *padding])
    if beyond is not None:
        rows.append([float(high.max(initial=0)) + 1e-9, 0.0, 0.0, beyond, *padding])
    rows[0][0] = -1001.0
    for start, *row in rows:
        values += [_BRANCH_STRIDE * branch + start, *row]
    program.update_settings(TABLE_ROWS=len(values) // (TERM_COUNT + 3))
    return branch


def add_kernel_patches(program: PredictionProgram, base: BaseDensity) -> list[str]:
    """The statements that return the log kernel where its formula is inaccurate in floats."""
    lines = [f"if z == {point!r}: return {limit!r}" for point, limit in base.log_kernel.limits]
    for origin, side, near, far, table in base.log_kernel.patches:
        branch = add_table_branch(program, table, slice(None), -_OVERFLOW, -_OVERFLOW)
        distance = f"z - {origin!r}" if side > 0 else f"{origin!r} - z"
        test = f"{distance} > {near!r} and {distance} <= {far!r}"
        lines.append(f"if {test}: return evaluate_table({branch}.0, {distance})")
    return lines
