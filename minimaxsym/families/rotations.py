"""Rotations of a circle, and base densities on it."""

from dataclasses import replace

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.actions import GroupAction, are_numerically_equal
from minimaxsym.families.expressions import read_formula
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.symbols import z


def read_rotations(action: GroupAction, period: object) -> tuple[GroupAction, sp.Expr]:
    """The action with its parameter running once round the circle, and the circle's length."""
    length = _snap_to_pi(read_formula(period, {}, "period"))
    if not (length.is_number and length.is_positive):
        raise MinimaxError(f'the period must be a positive number, such as "2*pi", not {length}')
    speed = action.formula.diff(action.parameters[0])
    if len(action.parameters) > 1 or action.formula.diff(z) != 1 or not speed.is_number:
        raise MinimaxError(
            f"with a period, the action must be a rotation such as z + theta, not {action.formula}"
        )
    range_length, ends = length / abs(speed), tuple(map(_snap_to_pi, action.ranges[0]))
    if ends in (REAL_LINE, (0, sp.oo)):
        ends = (sp.S.Zero, range_length)
    if sp.simplify(ends[1] - ends[0] - range_length) != 0:
        raise MinimaxError(
            f"these rotations are not a group: {action.parameters[0]} must run once round the "
            f"circle, over a range of length {range_length}"
        )
    return replace(action, ranges=(ends,)), length


def read_circular_support(density: sp.Expr, support: Interval, period: sp.Expr) -> Interval:
    """The given arc or, for a periodic density, the turn that is centred on zero."""
    lower, upper = map(_snap_to_pi, support)
    if support == REAL_LINE and is_periodic(density, period):
        return -period / 2, period / 2
    if not (upper - lower - period).is_extended_nonpositive:
        raise MinimaxError(
            f"a density on the circle must have the period {period}, or a support of numbers "
            f"that is no longer than that, as in ({-period / 2}, {period / 2})"
        )
    return lower, upper


def is_periodic(density: sp.Expr, period: sp.Expr) -> bool:
    """Whether the formula has this period, at trial points and trial values of its constants."""
    trial_values = {c: sp.Rational(7 + 2 * k, 5) for k, c in enumerate(density.free_symbols - {z})}
    instance = density.xreplace(trial_values)
    return are_numerically_equal(instance.xreplace({z: z + period}), instance)


def _snap_to_pi(value: sp.Expr) -> sp.Expr:
    """A float such as 2 * math.pi as the multiple of π that it rounds."""
    if not value.is_Rational or value.q < 10**12:
        return value
    multiple = sp.Rational(float(value / sp.pi)).limit_denominator(12)
    return multiple * sp.pi if abs(float(multiple * sp.pi / value) - 1) < 1e-15 else value
