"""Refuse a base density that is negative, not real or not integrable."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.sampling import (
    MODERATE_DISTANCES,
    Ray,
    RaySamples,
    find_sign_changes,
    split_into_rays,
)
from minimaxsym.families.signs import find_breakpoints
from minimaxsym.numerics.arrays import Array
from minimaxsym.symbols import z

_TRIAL_VALUES = [sp.Rational(*pair) for pair in ((7, 5), (2, 7), (23, 3), (1, 53), (211, 2))]
# The values of t = |log distance| at which the approach to an end is examined, furthest first.
_LOG_DISTANCES = np.append([1e8, 3e7, 1e7], np.geomspace(700, 1, 24))
_MAX_POLES = 8


def check_density(density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> None:
    """Refuse an invalid density; one with constants, only if all their trial values fail."""
    parts = sp.Tuple(density, lower, upper)
    if density.free_symbols and not density.has(z) and (upper - lower).is_infinite:
        raise MinimaxError(f"the density {density} does not depend on z: write it in z")
    defects = []
    for trial in list_trial_values(parts):
        if not (defect := _find_defect(*parts.xreplace(trial))):
            return
        defects.append(defect)
    qualifier = f" for any value tried of {', '.join(map(str, trial))}" if trial else ""
    raise MinimaxError(f"{density} is not a density{qualifier}: {defects[0]}")


def has_moment(density: sp.Expr, lower: sp.Expr, upper: sp.Expr, power: int | None) -> bool:
    """Whether |z|**power is integrable or, with no power, the log distance from each breakpoint.

    With constants, this must hold at every trial value that makes a density.
    """
    parts = sp.Tuple(density, lower, upper)
    weight = sp.Abs(sp.log(z)) if power is None else z**power
    for trial in list_trial_values(parts):
        instance = parts.xreplace(trial)
        if trial and _find_defect(*instance):
            continue
        for ray, is_tail in _list_improper_ends(_split_support(*instance)):
            if (power is None or is_tail) and not _test_convergence(ray, is_tail, weight):
                return False
    return True


def find_invalid_value(samples: Iterable[RaySamples]) -> str | None:
    """The reason why sampled values are not those of a density, if they are not."""
    columns = ((s.points, s.values.sign, s.values.log_magnitude, s.is_known) for s in samples)
    points, signs, logs, is_known = map(np.concatenate, zip(*columns, strict=True))
    for is_invalid, defect in ((np.isnan(signs), "not a real number"), (signs < 0, "negative")):
        if (invalid := points[is_invalid & is_known & (logs != -np.inf)]).size:
            example = invalid[np.argmin(np.abs(invalid) + 1 / (np.abs(invalid) + 1e-300))]
            advice = "change the formula, its constants or its support"
            return f"it is {defect} near z = {example:.6g}; {advice}"
    return "it is zero everywhere on its support" if np.all(logs[is_known] == -np.inf) else None


def list_trial_values(parts: sp.Tuple) -> list[dict[sp.Symbol, sp.Expr]]:
    """Assignments of assorted values to the constants in `parts`."""
    constants = sorted(parts.free_symbols - {z}, key=str)
    if not constants:
        return [{}]
    count = len(_TRIAL_VALUES)
    trials = [
        {c: _TRIAL_VALUES[(start + i * stride) % count] for i, c in enumerate(constants)}
        for stride in range(count if len(constants) > 1 else 1)
        for start in range(count)
    ]
    if any(not c.is_positive for c in constants):
        trials += [{c: v if c.is_positive else -v for c, v in t.items()} for t in trials]
    return trials


def _split_support(density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> list[Ray]:
    return split_into_rays(density, find_breakpoints(density, z), lower, upper)


def _find_defect(density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> str | None:
    if not (lower.is_extended_real and upper.is_extended_real and lower < upper):
        return "its support is empty"
    rays = _split_support(density, lower, upper)
    samples = [ray.sample_values(MODERATE_DISTANCES) for ray in rays]
    if defect := find_invalid_value(samples):
        return defect
    for ray, is_tail in _list_improper_ends(rays):
        if _test_convergence(ray, is_tail) is False:
            tail = f"{'+' if ray.side > 0 else '−'}∞; if z is bounded there, give its support"
            return f"it is not integrable as z approaches {tail if is_tail else ray.origin}"
    pole = _find_pole(density, np.unique(np.concatenate([s.points for s in samples])))
    return None if pole is None else f"it is not integrable as z approaches {pole:.6g}"


def _list_improper_ends(rays: list[Ray]) -> list[tuple[Ray, bool]]:
    """The rays' infinite tails (True), and origins where the density may be unbounded (False)."""
    density = rays[0].formula
    has_cases = density.has(sp.Piecewise, sp.Heaviside, sp.sign, sp.Min, sp.Max)

    def is_regular(point: sp.Expr) -> bool:
        if has_cases or not point.is_Rational:
            return False
        return not density.xreplace({z: point}).has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds)

    tails = [(ray, True) for ray in rays if ray.length.is_infinite]
    return [(ray, False) for ray in rays if not is_regular(ray.origin)] + tails


def _test_convergence(ray: Ray, is_tail: bool, weight: sp.Expr = sp.S.One) -> bool | None:
    """Whether the integral times weight(distance) converges at one end; None if undecided.

    It does if the mass per unit of t = |log distance| falls faster than 1/t.
    """
    log_distances = _LOG_DISTANCES if is_tail else -_LOG_DISTANCES
    sign, logs, error = ray.estimate_values(log_distances)
    log_weights = Ray(weight * z, sp.S.Zero, 1, sp.oo).estimate_values(log_distances).log_magnitude
    is_accurate = (sign != 0) & (error < np.where(np.abs(logs) < 1e12, 1e-6, 1e-9 * np.abs(logs)))
    usable = []  # the three furthest points that neither overflow nor underflow
    for index in range(len(logs)):
        if not is_accurate[index]:
            logs[index] = ray.evaluate_accurately(log_distances[[index]]).log_magnitude[0]
        usable += [index] if np.isfinite(logs[index]) else []
        if len(usable) == 3:
            break
    else:
        return None if np.isnan(logs[0]) else bool(logs[0] < 0)
    t, log_masses = _LOG_DISTANCES[usable], logs[usable] + log_weights[usable]
    # As t grows, these local exponents of t fall without bound if the mass falls exponentially.
    furthest, previous = np.diff(log_masses / 2) / np.diff(np.log(t) / 2)
    if furthest < -1.00001:
        return True
    return False if furthest > previous - 0.01 else None


def _find_pole(density: sp.Expr, points: Array) -> float | None:
    """A zero of a non-polynomial divisor, towards which the density grows as 1/distance or more."""
    divisors = {power.base for power in density.atoms(sp.Pow) if power.exp.is_negative}
    divisors = {d.args[0] if isinstance(d, sp.Abs) else d for d in divisors}
    divisors |= {sp.cos(node.args[0]) for node in density.atoms(sp.tan)}
    for divisor in (d for d in divisors if not (d.is_polynomial(z) or d.is_positive)):
        for root in find_sign_changes(divisor, points, _MAX_POLES):
            ray = Ray(density, sp.Rational(root), 1, sp.Rational(max(1, abs(root))) / 10**5)
            log_distances = np.log(float(ray.length) * np.array([1e-3, 1e-2]))
            near, far = ray.evaluate_accurately(log_distances).log_magnitude.tolist()
            if near - far > 0.9999 * np.log(10):
                return root
    return None
