"""What the sample and the constants must satisfy for q* to exist.

A message says "diverges" only where that is proved: by a rule's necessary condition, or because
an equivariant prior gives infinite mass to the elements of the group that fix the sample.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.haar import has_equivariant_prior, list_unknowns
from minimaxsym.symbolic.masses import Mass
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbols import m

_MAX_MIN_OBSERVATIONS = 10_000

TIED_MESSAGE = (
    "all the values are tied, so they say nothing about the scale and the marginal diverges; "
    "give at least two different values"
)
ALL_ZERO_MESSAGE = (
    "all the values are zero, so they say nothing about the scale and the marginal diverges"
)
SUPPORT_MESSAGE = (
    "this family cannot produce these data: they are spread more widely than its support "
    "allows; check the data, the support and the group"
)


@dataclass(frozen=True)
class Condition:
    """`positive`, an expression in m, the statistics and the constants, must exceed zero.

    If it is not necessary, only the formula fails without it, and quadrature may still succeed.
    """

    positive: sp.Expr
    message: str
    is_necessary: bool = True

    @property
    def relation(self) -> sp.Basic:
        return _build_inequality(self.positive)


def _build_condition(requirement: Requirement) -> Condition:
    inequality = _build_inequality(requirement.positive)
    if requirement.is_necessary:
        message = "the density or its marginal is not integrable with these values: it needs"
    else:
        message = "the formula for q* does not cover these values: it needs"
    return Condition(requirement.positive, f"{message} {inequality}", requirement.is_necessary)


def find_singular_conditions(value: sp.Expr, symbols: Sequence[sp.Symbol]) -> list[Condition]:
    """Require each of the nonnegative `symbols` to be positive if `value` is undefined at zero.

    Where the formula is continuous at zero, it holds there by monotone convergence.
    """
    arguments = [p.base for p in value.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0)]
    arguments += [node.args[-1] for node in value.atoms(sp.log, sp.besselk)]
    singular = [a for a in arguments if a.xreplace(dict.fromkeys(symbols, sp.S.Zero)) == 0]
    nodes = sp.Tuple(*singular, *value.atoms(Mass))
    return [_build_condition(Requirement(s, is_necessary=False)) for s in symbols if nodes.has(s)]


def build_sample_size_error(size: int, min_observations: int) -> MinimaxError:
    """The error for a sample of `size` values, which is below `min_observations`."""
    reason = (
        ". With fewer, the marginal diverges; under the right Haar prior, the minimax risk is then "
        "infinite (Proposition 4 of Liang and Barron)"
    )
    message = f"too few observations: this family needs at least {min_observations}, not {size}"
    return MinimaxError(message + (reason if min_observations > 1 else ""))


def bound_sample_size(family: Family) -> sp.Expr:
    """The m below which the group's structure alone makes the marginal diverge.

    A smaller sample is fixed by a non-compact subgroup. Only a prior that is not equivariant can
    give that subgroup finite mass, and for vectors only if the subgroup changes the volume.
    """
    group, is_equivariant = family.group, has_equivariant_prior(family)
    if not isinstance(group, VectorGroup):
        return sp.Integer(len(group.parameters) if is_equivariant else 1)
    location_size = group.dim if group.is_regression else sp.Integer(group.has_location)
    size = location_size + (group.dim if group.matrix else int(group.has_scale))
    if not is_equivariant and group.has_location and (group.has_scale or group.is_triangular):
        return size - 1
    return size


def resolve_requirements(
    requirements: Iterable[Requirement], family: Family
) -> tuple[int | sp.Expr, tuple[Condition, ...]]:
    """`min_observations`, and the conditions that are not lower bounds on m.

    Raises NoMatchError if a bound on m or the constants is only sufficient: the integral
    must then remain, so that quadrature decides whether it converges.
    """
    excess = sp.Dummy(integer=True, nonnegative=True)
    dim = getattr(family.group, "dim", sp.S.One)
    dim_substitution = {} if dim.is_Integer else {dim: 1 + excess}
    size = bound_sample_size(family)
    conditions: dict[sp.Expr, Condition] = {}
    for positive, is_necessary in sorted(requirements, key=lambda r: not r.is_necessary):
        if positive.is_positive:
            continue
        factors = sp.Mul.make_args(sp.factor_terms(positive))
        positive = sp.Mul(*(factor for factor in factors if not factor.is_positive))
        if positive.has(*list_unknowns(family.group)):
            continue  # it restricts the range of a remaining integral
        at_size = positive.xreplace({m: size + sp.Dummy(nonnegative=True)})
        if sp.expand(at_size.xreplace(dim_substitution)).is_positive:
            continue
        is_free_of_data = positive.free_symbols <= {m, dim, *family.constants}
        if not is_necessary and (is_free_of_data or positive.is_nonpositive):
            raise NoMatchError
        if positive.free_symbols <= {m, dim} or positive.is_nonpositive:
            size = sp.Max(size, _solve_sample_size(positive, dim_substitution))
        else:
            conditions.setdefault(positive, _build_condition(Requirement(positive, is_necessary)))
    return int(size) if size.is_Integer else size, tuple(conditions.values())


def _solve_sample_size(positive: sp.Expr, dim_substitution: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """The least integer m from which `positive` stays above zero."""
    slope = positive.diff(m).xreplace(dim_substitution)
    if positive.is_nonpositive or slope.is_zero or (slope.is_negative and not slope.has(m)):
        sizes = "every sample size" if positive.is_nonpositive else "all large samples"
        raise MinimaxError(
            f"the marginal diverges for {sizes}: this density and prior give no predictive density"
        )
    if slope.has(m) or not slope.is_positive:
        raise NoMatchError
    size = sp.floor(sp.expand(-positive.xreplace({m: 0}) / positive.diff(m))) + 1
    if size.is_Integer and size > _MAX_MIN_OBSERVATIONS:
        raise MinimaxError(
            f"this prior needs {size} observations; the limit is {_MAX_MIN_OBSERVATIONS}"
        )
    return size


def solve_inequality(positive: sp.Expr) -> sp.Basic:
    """`positive` > 0 as a bound on m."""
    slope = positive.diff(m)
    if slope.is_positive and not slope.has(m):
        return m > sp.factor(-positive.xreplace({m: 0}) / slope)
    return _build_inequality(positive)


def _build_inequality(positive: sp.Expr) -> sp.Basic:
    """`positive` > 0, with the subtracted terms moved to the other side."""
    terms = sp.Add.make_args(positive)
    smaller = sp.Add(*(-term for term in terms if term.could_extract_minus_sign()))
    larger = positive + smaller
    if larger.is_number:
        return sp.Lt(smaller, larger, evaluate=False)
    return sp.Gt(larger, smaller, evaluate=False)
