"""The support of a base density, which is one interval."""

import itertools
import re

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import alias_variables, read_expression
from minimaxsym.families.latex_input import is_latex
from minimaxsym.families.signs import find_kinks, find_zeros, infer_sign, refine_on_interval
from minimaxsym.symbols import z

type Interval = tuple[sp.Expr, sp.Expr]
REAL_LINE: Interval = (-sp.oo, sp.oo)

_INTERVAL_NOTATION = re.compile(r"\s*[(\[]([^,<>]+),([^,<>]+)[)\]]\s*")  # as in [0, inf)


def read_support(support: object) -> Interval:
    """The end points given by inequalities in z, a SymPy interval, or a pair."""
    interval, condition = read_conditional_support(support, {})
    if condition != sp.true:
        raise _build_support_error(support)
    return interval


def read_conditional_support(
    support: object, constants: dict[str, sp.Expr]
) -> tuple[Interval, sp.Basic]:
    """The end points, and the inequalities whose direction depends on a constant's sign."""
    if support is None or support == sp.S.Reals:
        return REAL_LINE, sp.true
    if isinstance(support, sp.Interval):
        support = (support.start, support.end)
    if isinstance(support, str) and (pair := _INTERVAL_NOTATION.fullmatch(support)):
        support = pair.groups()
    elif isinstance(support, str) and not is_latex(support):
        support = re.sub(r"&|,(?![^()]*\))", " and ", support)
    if isinstance(support, tuple | list) and len(support) == 2:
        ends = zip(support, REAL_LINE, strict=True)
        lower, upper = (
            default if end is None else read_expression(end, constants, "support")
            for end, default in ends
        )
        if isinstance(lower, sp.Expr) and isinstance(upper, sp.Expr):
            return intersect_intervals((lower, upper), REAL_LINE), sp.true
    symbols = alias_variables(support, {"z": z} | constants, "support")
    condition = read_expression(support, symbols, "support")
    interval, unsolved = REAL_LINE, []
    for inequality in sp.And.make_args(condition) if not isinstance(condition, sp.Expr) else [None]:
        if solved := _solve_inequality(inequality):
            interval = intersect_intervals(interval, solved)
        elif _is_linear(inequality):
            unsolved.append(inequality)
        else:
            raise _build_support_error(support)
    return interval, sp.And(*unsolved)


def intersect_intervals(first: Interval, second: Interval) -> Interval:
    """The intersection of two intervals."""
    if any(end.is_extended_real is False for end in (*first, *second)):
        raise MinimaxError(f"the ends of the support must be real, not {first} and {second}")
    lower, upper = sp.Max(first[0], second[0]), sp.Min(first[1], second[1])
    if lower == upper or infer_sign(upper - lower) == -1:
        raise MinimaxError(f"the support is empty: it would run from {lower} to {upper}")
    return lower, upper


def trim_support(density: sp.Expr, support: Interval) -> Interval:
    """The support without the outer pieces on which a piecewise density is zero."""
    kinks = sort_interior_points(find_kinks(density, z), support)
    if not kinks:
        return support
    edges = [support[0], *kinks, support[1]]
    pieces = itertools.pairwise(edges)
    nonzero = [piece for piece in pieces if refine_on_interval(density, z, *piece) != 0]
    if not nonzero:
        raise MinimaxError(f"the density {density} is zero everywhere on its support")
    return nonzero[0][0], nonzero[-1][1]


def sort_interior_points(points: set[sp.Expr], support: Interval) -> list[sp.Expr] | None:
    """The points inside the support, in order; None if the order depends on constants."""
    lower, upper = support
    interior = []
    for point in points:
        signs = (infer_sign(point - lower), infer_sign(upper - point))
        if signs == (1, 1):
            interior.append(point)
        elif 0 not in signs and -1 not in signs:
            return None
    ranks = {sum(infer_sign(point - other) == 1 for other in interior): point for point in interior}
    return [ranks[rank] for rank in sorted(ranks)] if len(ranks) == len(interior) else None


def _build_support_error(support: object) -> MinimaxError:
    return MinimaxError(
        f'the support must be one interval of z, such as "z > 0" or "-1 < z < 1", not {support!r}'
    )


def _is_linear(inequality: sp.Basic | None) -> bool:
    if not isinstance(inequality, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return False
    slope = (inequality.gts - inequality.lts).diff(z)
    return slope != 0 and not slope.has(z)


def _solve_inequality(inequality: sp.Basic | None) -> Interval | None:
    if not isinstance(inequality, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return None
    if inequality.gts == sp.oo or inequality.lts == -sp.oo:
        return REAL_LINE
    margin = inequality.gts - inequality.lts
    if len(absolute := margin.atoms(sp.Abs)) == 1:
        (node,) = absolute
        if infer_sign(margin.coeff(node)) != -1:
            return None
        sides = [
            _solve_inequality(sp.Gt(margin.xreplace({node: s * node.args[0]}), 0)) for s in (1, -1)
        ]
        return intersect_intervals(sides[0], sides[1]) if sides[0] and sides[1] else None
    roots, slope = find_zeros(margin, z), margin.diff(z)
    if len(roots) == 1 and not slope.has(z) and infer_sign(slope):
        return (roots[0], sp.oo) if slope.is_positive else (-sp.oo, roots[0])
    if len(roots) == 2 and slope.diff(z).is_number and slope.diff(z) < 0:
        return roots[0], roots[1]
    return None
