"""The density and cdf of one future value on the line, as piecewise formulas in y."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.symbolic.integrate import IntegratedTerm
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.products import cancel_fraction, simplify_product
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbolic.statistics import Statistics
from minimaxsym.symbols import x, y, z

type Branch = tuple[sp.Expr, sp.Basic]  # a value and its condition


def build_density(
    pieces: Sequence[Piece], family: Family, statistics: Statistics, is_closed: bool
) -> sp.Expr:
    """q*(y) from its pieces. `is_closed` includes the outer endpoints in the support."""
    values = [expand_masses(piece.density) for piece in pieces]
    if len(pieces) > 1 and all(map(_is_reflection, pieces, reversed(pieces), strict=True)):
        half = len(pieces) // 2
        branches = _build_branches(pieces[half:], values[half:], (0, 0), True)[1:]
        branches = [sp.Tuple(*branch).xreplace({x: sp.Abs(x)}) for branch in branches]
    else:
        branches = _build_branches(pieces, values, (0, 0), is_closed)
    return transform_branches(branches, family, statistics, is_density=True)


def restrict_ratio(
    ratio: sp.Expr, parts: Sequence[IntegratedTerm], family: Family, statistics: Statistics
) -> sp.Expr:
    """q*(y) from a ratio of integrals or sums in x, with zero outside its support."""
    (lower, upper), update = family.image, statistics.compute_update()
    outside = [x <= lower] if lower == 0 else [x >= upper] if upper == 0 else []
    slacks = (slack for part in parts for slack in part.likelihood.positive)
    outside += [sp.Le(slack.xreplace(update), 0, evaluate=False) for slack in slacks]
    branches = [*((sp.S.Zero, test) for test in outside), (ratio, sp.true)]
    return transform_branches(branches, family, Statistics(family), is_density=True)


def compute_piece_masses(pieces: Sequence[Piece], statistics: Statistics) -> list[sp.Expr]:
    """The mass of each piece, where it is a sum of standard distributions."""
    ranges, masses = {d: s for s, d in statistics.definitions.items() if d.is_Add}, []
    for piece in pieces:
        terms = (d.compute_mass(d.start, d.end) for d in piece.distributions or ())
        mass = sp.Add(*terms).xreplace(ranges)
        masses.append(simplify_product(mass) if mass.is_Mul else cancel_fraction(mass))
    return masses


def build_cdf(pieces: Sequence[Piece], family: Family, statistics: Statistics) -> sp.Expr:
    """The mass below y, where each piece is a sum of standard distributions."""
    masses = compute_piece_masses(pieces, statistics) if len(pieces) > 1 else []
    values, increasing = [], family.transform.increasing
    for index, piece in enumerate(pieces):
        distributions = piece.distributions or ()
        if not masses and len(distributions) == 1 and distributions[0].is_untruncated:
            distributions = (replace(distributions[0], weight=sp.S.One),)  # q* has mass one
        below = [*masses[:index], *(d.compute_mass(d.start, d.variable) for d in distributions)]
        above = [*masses[index + 1 :], *(d.compute_mass(d.variable, d.end) for d in distributions)]
        cdf, sf = (sp.Add(*terms) for terms in (below, above)[:: 1 if increasing else -1])
        # The total mass is one, so the shorter of the two sums is used.
        values.append(expand_masses(min(cdf, 1 - sf, key=sp.count_ops) if masses else cdf))
    branches = _build_branches(pieces, values, (0, 1) if increasing else (1, 0), False)
    return transform_branches(branches, family, statistics, is_density=False)


def integrate_below(density: sp.Expr, family: Family) -> sp.Expr:
    """The cdf as an unevaluated integral. On a circle it starts at the support's lower end."""
    names = [*map(str, family.constants), *map(str, family.group.parameters)]
    t = sp.Symbol(choose_unused_name("tuv", names), real=True)
    start = family.lower if family.group.period else family.transform.lower
    return sp.Integral(density.xreplace({y: t}), (t, start, y))


def replace_piecewise(expr: sp.Expr) -> sp.Expr:
    """Write each Piecewise with step functions: SymPy would lift it out of an enclosing Product."""

    def build_indicator(test: sp.Basic) -> sp.Expr:
        if isinstance(test, sp.And):
            return sp.Mul(*map(build_indicator, test.args))
        if isinstance(test, sp.Or):
            return reduce(lambda a, b: a + b - a * b, map(build_indicator, test.args))
        if isinstance(test, sp.Eq | sp.Ne) or test == sp.true:
            return sp.S.Zero if isinstance(test, sp.Eq) else sp.S.One
        return sp.Heaviside(test.gts - test.lts)

    def sum_branches(*branches: Branch) -> sp.Expr:
        total, unmatched = sp.S.Zero, sp.S.One
        for value, test in branches:
            total += unmatched * build_indicator(test) * value
            unmatched *= 1 - build_indicator(test)
        return total

    return expr.replace(sp.Piecewise, sum_branches)


def restrict_to_support(family: Family) -> sp.Expr:
    """The base density times step functions that are zero outside its support."""
    distances = zip((z - family.lower, family.upper - z), family.support, strict=True)
    steps = (sp.Heaviside(distance) for distance, end in distances if end.is_finite)
    return replace_piecewise(family.density) * sp.Mul(*steps)


def _is_reflection(piece: Piece, other: Piece) -> bool:
    return bool(piece.lower == -other.upper and piece.density.xreplace({x: -x}) == other.density)


def _build_branches(
    pieces: Sequence[Piece], values: list[sp.Expr], outside: tuple[int, int], is_closed: bool
) -> list[Branch]:
    """One branch for each piece, and the `outside` constants below and above them."""
    branches: list[Branch] = []
    if not pieces[0].lower.is_infinite:
        below = sp.Lt if is_closed else sp.Le
        branches.append((sp.Integer(outside[0]), below(x, pieces[0].lower, evaluate=False)))
    for piece, value in zip(pieces, values, strict=True):
        below = sp.Le if is_closed and piece is pieces[-1] else sp.Lt
        test = sp.true if piece.upper.is_infinite else below(x, piece.upper, evaluate=False)
        branches.append((value, test))
    return branches if test == sp.true else [*branches, (sp.Integer(outside[1]), sp.true)]


def transform_branches(
    branches: list[Branch], family: Family, statistics: Statistics, is_density: bool
) -> sp.Expr:
    """Branches in x as one formula in y, which is constant outside the transform's domain."""
    transform = family.transform
    ends = ((0, sp.Le, transform.lower), (int(not is_density), sp.Ge, transform.upper))
    result = [(v, test(y, end)) for v, test, end in ends if not end.is_infinite]
    if transform.is_identity:
        result = []
    elif family.image[0] == 0:  # the domain already keeps x positive
        branches = [branch for branch in branches if branch[1] not in (x < 0, x <= 0)]
    for branch in branches:
        value, test = (statistics.simplify_ranges(part) for part in branch)
        value *= transform.jacobian if is_density else 1
        result.append(tuple(part.xreplace({x: transform.formula}) for part in (value, test)))
    return result[0][0] if len(result) == 1 else sp.Piecewise(*result, evaluate=False)
