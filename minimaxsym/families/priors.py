"""Read the prior on a group's parameters, and the default priors on constants."""

import itertools
from typing import NamedTuple

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.catalogue import PriorText
from minimaxsym.families.expressions import read_formula
from minimaxsym.families.groups import Group
from minimaxsym.families.support import read_support
from minimaxsym.families.vector_groups import VectorGroup

# For each shrinkage prior: the least dimension in which it is minimax, and its constants' defaults.
SHRINKAGE_PRIORS: dict[str, tuple[int, dict[sp.Symbol, sp.Expr]]] = {
    "harmonic": (3, {}),
    "strawderman": (
        5,
        {sp.Symbol("a", real=True): sp.S.Half, sp.Symbol("v0", positive=True): sp.S.One},
    ),
}


class DefaultPrior(NamedTuple):
    """The prior that a constant gets when `fit` is given no value for it."""

    constant: sp.Symbol
    density: sp.Expr  # in the constant; not normalised, and perhaps improper
    lower: sp.Expr
    upper: sp.Expr


def read_default_prior(constant: sp.Symbol, text: PriorText) -> DefaultPrior:
    density = read_formula(text[0], {constant.name: constant}, "prior")
    return DefaultPrior(constant, density, *read_support(text[1:]))


def get_prior_variables(group: Group) -> tuple[sp.Symbol, ...]:
    """The symbols in which a prior formula may be written."""
    return group.scale_symbols if isinstance(group, VectorGroup) else group.parameters


def read_prior(
    prior: object, group: Group, constants: list[sp.Symbol], name: str | None
) -> sp.Expr | str | None:
    """None, the canonical name of a prior, or a formula, for the catalogue family `name`."""
    if prior is None:
        return None
    key = prior.strip().lower().rstrip("'") if isinstance(prior, str) else None
    if key == "jeffreys":
        return key
    if key in SHRINKAGE_PRIORS:
        _check_shrinkage(key, group, name)
        return key
    variables = get_prior_variables(group)
    symbols = {symbol.name: symbol for symbol in (*constants, *variables)}
    formula = read_formula(prior, symbols, "prior")
    new_names = {symbol.name for symbol in formula.free_symbols - set(symbols.values())}
    parameter_names = {"mu", "sigma", "det", *map(str, group.parameters)}
    if new_names & parameter_names or (new_names and formula.is_Symbol):
        expected = (
            f"a formula in {' and '.join(map(str, variables))}" if variables else "a constant"
        )
        raise MinimaxError(
            f'the prior must be "jeffreys", "harmonic", "strawderman" or {expected}, not {prior!r}'
        )
    if formula.is_nonpositive or _has_negative_value(formula, variables):
        raise MinimaxError(f"the prior {formula} is not positive for all parameters")
    return formula


def _check_shrinkage(prior: str, group: Group, name: str | None) -> None:
    if name != "normal" or group.name not in ("location", "regression"):
        raise MinimaxError(
            f"prior={prior!r} shrinks a normal mean with a known scale: it needs the family "
            '"normal" and the group "location" or "regression"'
        )
    dim = group.dim if isinstance(group, VectorGroup) else sp.S.One
    min_dim, constants = SHRINKAGE_PRIORS[prior]
    if dim.is_Integer and dim < min_dim:
        raise MinimaxError(
            f"prior={prior!r} dominates q* only for dim >= {min_dim}, not for dim={dim}"
        )
    if str(dim) in map(str, constants):
        raise MinimaxError(f"{dim} is a constant of prior={prior!r}: rename the dimension")


def _has_negative_value(prior: sp.Expr, variables: tuple[sp.Symbol, ...]) -> bool:
    """Whether the prior is negative or complex on a coarse grid of its variables."""
    positive = [sp.Float(10.0**power * 1.37) for power in range(-3, 4)]
    grids = [positive if v.is_positive else [*positive, *(-p for p in positive)] for v in variables]
    points = () if prior.is_nonnegative else itertools.product(*grids)
    values = (prior.xreplace(dict(zip(variables, point, strict=True))) for point in points)
    return any(value.is_extended_nonnegative is False for value in values)
