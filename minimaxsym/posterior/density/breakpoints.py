"""Find the points at which a density's formula is not analytic."""

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.sampling import Ray, find_sign_changes, refine_root, select_interior_points
from minimaxsym.families.signs import (
    find_breakpoints,
    find_kinks,
    find_switching_functions,
    find_zeros,
)
from minimaxsym.symbols import z

MAX_BREAKPOINTS = 24

_SEARCH_DISTANCES = 1.0123 * np.union1d(np.geomspace(1e-13, 1e13, 27), np.geomspace(1e-7, 1e7, 701))
_SEARCH_POINTS = np.append(-_SEARCH_DISTANCES[::-1], _SEARCH_DISTANCES)


def find_special_points(
    density: sp.Expr, lower: sp.Expr, upper: sp.Expr
) -> tuple[set[sp.Expr], set[sp.Expr]]:
    """The interior breakpoints; and those with removable singularities and linear forms' zeros."""
    divisors, branching = _classify_singular_parts(density)
    breakpoints = select_interior_points(find_kinks(density, z), lower, upper)
    breakpoints |= _find_roots(branching, lower, upper)
    poles = _find_roots(divisors, lower, upper)
    if len(breakpoints | poles) > MAX_BREAKPOINTS:
        raise MinimaxError(
            f"the density {density} has more than {MAX_BREAKPOINTS} kinks or singular points; "
            "simplify it, or narrow its support"
        )
    linear_forms = {s for s in density.atoms(sp.Add) if not s.diff(z).has(z)}
    origins = breakpoints | poles | _find_roots(linear_forms, lower, upper)
    origins |= select_interior_points(find_breakpoints(density, z) | {sp.S.Zero}, lower, upper)

    def is_breakpoint(point: sp.Expr) -> bool:
        # A root of even order shows no change of sign, so each origin is tested exactly.
        if any(part.xreplace({z: point}) == 0 for part in branching):
            return True
        if point in poles or any(divisor.xreplace({z: point}) == 0 for divisor in divisors):
            return not np.isfinite(estimate_log_limit(Ray(density, point, 1, sp.oo)))
        return density.xreplace({z: point}) == 0

    return breakpoints | set(filter(is_breakpoint, origins - breakpoints)), origins


def estimate_log_limit(ray: Ray) -> float:
    """The limit of the log density at the ray's origin."""
    near, far = ray.evaluate_accurately(np.array([-600.0, -300.0])).log_magnitude.tolist()
    return near if abs(near - far) < 1e-12 or np.isinf(near) else (near - far) * np.inf


def _classify_singular_parts(density: sp.Expr) -> tuple[set[sp.Expr], set[sp.Expr]]:
    """Subexpressions whose zeros are poles or removable, and those whose zeros may be worse."""
    divisors, branching = set(), find_switching_functions(density, z)
    pending = [density]
    while pending:
        node = pending.pop()
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            pending += node.args
            divisors |= {node.base} if node.is_Pow and node.exp < 0 else set()
        else:
            powers = (p for p in node.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0))
            branching |= {power.base for power in powers}
            branching |= {f.args[-1] for f in node.atoms(sp.log, sp.besselk, sp.besseli)}
    return divisors, branching


def _find_roots(parts: set[sp.Expr], lower: sp.Expr, upper: sp.Expr) -> set[sp.Expr]:
    """The zeros in (lower, upper) of any of `parts`: algebraically, or else by changes of sign."""
    points = _SEARCH_POINTS[(float(lower) < _SEARCH_POINTS) & (float(upper) > _SEARCH_POINTS)]
    roots: set[sp.Expr] = set()
    for part in (part for part in parts if part.has(z) and not part.is_positive):
        zeros = find_zeros(part, z)
        crossings = [] if zeros else find_sign_changes(part, points, MAX_BREAKPOINTS + 1)
        roots.update(zeros, (refine_root(part, crossing) for crossing in crossings))
    return select_interior_points(roots, lower, upper)
