"""Read a user's group action on the line, and verify the group axioms.

An element is identified by its jet: the value and first derivatives of its map at one point.
Solving for the parameters from the jet gives both the identity and the law of composition.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import read_expression, read_formula
from minimaxsym.families.signs import bound_degree, use_real_roots
from minimaxsym.families.support import REAL_LINE, Interval, read_support
from minimaxsym.numerics.precision import evaluate_expression, private_context
from minimaxsym.symbols import z

MAX_PARAMETERS = 3  # no group that acts on a line has more
_MAX_DEGREE, _MAX_OPERATIONS = 12, 40
_ORIGINS = [sp.Rational(text) for text in ("0", "1", "1/2", "2", "-1/2", "3", "7")]
_TEST_POINTS = [sp.Rational(text) for text in ("3/11", "13/7", "-5/9", "41/3")]
_FRACTIONS = [sp.Rational(text) for text in ("4/7", "2/7", "9/11", "1/9", "19/20", "5/11", "1/23")]
_JET = sp.symbols(f"_jet:{MAX_PARAMETERS}", real=True)
_CIRCLE_HINT = '. For rotations of a circle, give its length, as in period="2*pi"'

type Element = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class GroupAction:
    """Maps z -> formula, with the inverse that recovers the parameters from a jet."""

    formula: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    ranges: tuple[Interval, ...]
    origin: sp.Expr  # where jets are taken
    from_jet: Element  # the parameters, in _JET

    def apply_element(self, element: Iterable[sp.Expr], point: sp.Expr = z) -> sp.Expr:
        return self.formula.xreplace({**dict(zip(self.parameters, element, strict=True)), z: point})

    def find_element(self, mapping: sp.Expr) -> Element:
        """The parameters of a map in z that belongs to the group."""
        jet = _compute_jet(mapping, self.origin, len(self.parameters))
        return tuple(part.xreplace(jet) for part in self.from_jet)

    def sample_elements(self) -> list[Element]:
        return _sample_elements(self.ranges)


def read_action(source: object, parameters: object) -> GroupAction:
    """The action, with its parameters in the order given or else in alphabetical order."""
    formula = read_formula(source, {"z": z}, "action")
    if not formula.has(z):
        raise MinimaxError(f"the action {formula} must say where z goes, as in z + theta")
    if sp.count_ops(formula) > _MAX_OPERATIONS or bound_degree(formula) > _MAX_DEGREE:
        raise MinimaxError(f"the action {formula} is too long or of too high a degree to solve")
    given_ranges = _read_ranges(parameters, sorted(s.name for s in formula.free_symbols - {z}))
    real = {name: sp.Symbol(name, real=True) for name in given_ranges}
    # Read again, since the first reading took every parameter to be positive.
    formula = read_formula(source, {"z": z, **real}, "action")
    positive_names = {s.name for s in getattr(source, "free_symbols", ()) if s.is_positive}
    ranges = tuple(
        given or _infer_range(formula, real[name], name in positive_names)
        for name, given in given_ranges.items()
    )
    symbols = tuple(
        sp.Symbol(name, positive=True) if ends[0].is_extended_nonnegative else real[name]
        for name, ends in zip(given_ranges, ranges, strict=True)
    )
    formula = formula.xreplace(dict(zip(real.values(), symbols, strict=True)))
    return GroupAction(formula, symbols, ranges, *_invert_jet(formula, symbols, ranges))


def check_group(action: GroupAction) -> None:
    """Refuse maps that have no identity, no inverses, or are not closed under composition."""

    def require_member(mapping: sp.Expr, reason: str) -> None:
        element = action.find_element(mapping)
        values = zip((evaluate_real(part, {}) for part in element), action.ranges, strict=True)
        is_in_range = all(v is not None and lower < v < upper for v, (lower, upper) in values)
        if not (is_in_range and are_numerically_equal(action.apply_element(element), mapping)):
            hint = _CIRCLE_HINT if action.formula.diff(z) == 1 else ""
            raise MinimaxError(f"the maps z -> {action.formula} are not a group: {reason}{hint}")

    require_member(
        z,
        "no value strictly inside the parameters' ranges leaves z as it is, so the identity or "
        "the inverses are missing",
    )
    samples = action.sample_elements()
    for first, then in [*itertools.pairwise(samples), *zip(samples, samples, strict=True)]:
        labels = [", ".join(f"{float(part):.3g}" for part in element) for element in (first, then)]
        require_member(
            action.apply_element(then, action.apply_element(first)),
            f"the map for {labels[0]} followed by that for {labels[1]} is not one of them",
        )


def are_numerically_equal(
    first: sp.Expr, second: sp.Expr, points: Sequence[sp.Expr] = _TEST_POINTS
) -> bool:
    """Whether two formulas in z match at each of `points` where the second is real."""
    pairs = [[evaluate_real(expr, {z: point}) for expr in (first, second)] for point in points]
    real = [(a, b) for a, b in pairs if b is not None]
    return bool(real) and all(a is not None and abs(a - b) <= 1e-18 * (1 + abs(b)) for a, b in real)


def evaluate_real(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> sp.Expr | None:
    """The value to 30 digits, if it is real and finite."""
    with private_context(40) as context:
        try:
            point = {symbol: evaluate_expression(v, context) for symbol, v in values.items()}
            value = context.chop(evaluate_expression(expr, context, point), 1e-28)
        except ArithmeticError, ValueError, TypeError, MinimaxError:
            return None
        return sp.Float(value.real, 30) if context.isfinite(value) and not value.imag else None


def solve_equations(equations: list[sp.Expr], unknowns: Sequence[sp.Symbol]) -> Iterator[Element]:
    """Candidate solutions, which the caller must verify."""
    try:
        found = sp.solve(equations, unknowns, dict=True, check=False, simplify=False)
    except NotImplementedError, sp.PolynomialError:
        return
    for solution in found:
        if set(solution) == set(unknowns):
            yield tuple(solution[unknown] for unknown in unknowns)


def _read_ranges(parameters: object, names: list[str]) -> dict[str, Interval | None]:
    if isinstance(parameters, str | sp.Symbol):
        parameters = str(parameters).replace(",", " ").split()
    if isinstance(parameters, list | tuple):
        parameters = dict.fromkeys(parameters)
    if not isinstance(parameters, Mapping | None):
        raise MinimaxError(
            f'parameters must be names, or ranges as in {{"a": "a > 0"}}, not {parameters!r:.60}'
        )
    given = {str(name): ends for name, ends in (parameters or {}).items()}
    if unknown_names := [name for name in given if name not in names]:
        raise MinimaxError(f"the parameter {unknown_names[0]!r} is not in the action")
    if not 1 <= len(names) <= MAX_PARAMETERS:
        raise MinimaxError(
            f"every symbol in the action but z is a parameter, and a group on the line has from "
            f"1 to {MAX_PARAMETERS}; this action has {len(names)}"
        )
    return {name: _read_range(name, given.get(name)) for name in dict.fromkeys([*given, *names])}


def _read_range(name: str, ends: object) -> Interval | None:
    if ends is None:
        return None
    if isinstance(ends, str) or (isinstance(ends, sp.Basic) and ends.is_Boolean):
        ends = read_expression(ends, {name: z}, f"range of {name}")
    try:
        interval = read_support(ends)
    except MinimaxError:
        interval = (z, z)
    if sp.Tuple(*interval).free_symbols:
        raise MinimaxError(f'the range of {name} must be an interval, as in "{name} > 0" or (0, 1)')
    return interval


def _infer_range(formula: sp.Expr, parameter: sp.Symbol, positive: bool) -> Interval:
    """Scales are positive: a parameter is one if the map is degenerate when it is zero."""
    slope = formula.xreplace({parameter: 0}).diff(z)
    is_undefined = formula.xreplace({parameter: 0}).has(sp.zoo, sp.nan, sp.oo, -sp.oo)
    return (sp.S.Zero, sp.oo) if positive or is_undefined or sp.simplify(slope) == 0 else REAL_LINE


def _compute_jet(mapping: sp.Expr, origin: sp.Expr, length: int) -> dict[sp.Symbol, sp.Expr]:
    return {_JET[order]: mapping.diff(z, order).xreplace({z: origin}) for order in range(length)}


def _invert_jet(
    formula: sp.Expr, parameters: tuple[sp.Symbol, ...], ranges: tuple[Interval, ...]
) -> tuple[sp.Expr, Element]:
    samples = [dict(zip(parameters, sample, strict=True)) for sample in _sample_elements(ranges)]
    unknowns = sp.symbols(f"u:{len(parameters)}", cls=sp.Dummy)
    for origin in _ORIGINS:
        jet = _compute_jet(formula, origin, len(parameters))
        determinant = sp.Matrix([*jet.values()]).jacobian(parameters).det(method="berkowitz")
        if not evaluate_real(determinant, samples[0]):
            continue
        renaming = dict(zip(parameters, unknowns, strict=True))
        equations = [value.xreplace(renaming) - symbol for symbol, value in jet.items()]
        for solution in solve_equations(equations, unknowns):
            for inverse in (solution, tuple(map(use_real_roots, solution))):
                residuals = [a.xreplace(jet) - b for a, b in zip(inverse, parameters, strict=True)]
                if all(is_numerically_zero(r, sample) for r in residuals for sample in samples):
                    return origin, inverse
        break
    raise MinimaxError(
        f"the parameters cannot be recovered from the map z -> {formula}: each map must come "
        "from one value of them, by a formula that can be solved. Drop any that is redundant, "
        "or narrow its range"
    )


def is_numerically_zero(residual: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> bool:
    value = evaluate_real(residual, values)
    return value is not None and abs(value) < 1e-18


def _sample_elements(ranges: Sequence[Interval]) -> list[Element]:
    """Elements spread over the ranges, some near each end."""

    def map_fraction(fraction: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        if lower.is_finite and upper.is_finite:
            return lower + fraction * (upper - lower)
        if lower.is_finite or upper.is_finite:
            end, inward = (lower, 1) if lower.is_finite else (upper, -1)
            return end + inward * 3 * fraction * (1 + abs(end))
        return 3 * fraction - sp.Rational(3, 2)

    count = len(_FRACTIONS)
    return [
        tuple(map_fraction(_FRACTIONS[(k + 3 * p) % count], *ends) for p, ends in enumerate(ranges))
        for k in range(count)
    ]
