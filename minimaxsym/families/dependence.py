"""Read the dependence between errors: a correlation structure, or a Markov transition density."""

import re
from typing import Literal

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.expressions import alias_variables, read_formula
from minimaxsym.families.signs import use_real_roots
from minimaxsym.families.support import Interval
from minimaxsym.families.validity import check_density
from minimaxsym.symbols import z, z_prev

type Correlation = Literal["ar1", "equicorrelation"]

RHO = sp.Symbol("rho", real=True)


def read_correlation(correlation: object, name: str | None) -> Correlation | None:
    """The canonical name of the structure, for the catalogue family `name`."""
    if correlation is None:
        return None
    key = re.sub(r"[\s()_-]", "", correlation.lower()) if isinstance(correlation, str) else None
    if key not in ("ar1", "equicorrelation"):
        raise MinimaxError(
            f'correlation must be "ar1" or "equicorrelation", not {correlation!r:.60}'
        )
    if name not in ("normal", "lognormal", "student-t"):
        raise MinimaxError(
            f"correlation={correlation!r} defines a joint density only for the families normal, "
            "lognormal and student-t. For other errors, give transition=, a density in z and z_prev"
        )
    return "ar1" if key == "ar1" else "equicorrelation"


def read_transition(source: object, support: Interval, constants: list[sp.Symbol]) -> sp.Expr:
    """The density of an error z given the previous one, z_prev, as it was written.

    Constants that are not among `constants` are real, as an autoregressive coefficient is.
    """
    symbols = {symbol.name: symbol for symbol in (z, z_prev, *constants)}
    symbols = alias_variables(source, symbols, "transition")
    formula = read_formula(source, symbols, "transition", default_assumption="real")
    if not formula.has(z_prev):
        raise MinimaxError(
            f"the transition {formula} does not depend on z_prev: write it in z and z_prev, or "
            "leave it out for independent errors"
        )
    formula = use_real_roots(formula)
    for point in _list_interior_points(support):
        try:
            check_density(formula.xreplace({z_prev: point}), *support)
        except MinimaxError as error:
            raise MinimaxError(f"the transition is invalid at z_prev = {point}: {error}") from None
    return formula


def _list_interior_points(support: Interval) -> list[sp.Expr]:
    lower, upper = support
    near, far = sp.Rational(3, 7), sp.Rational(17, 7)
    if lower.is_infinite and upper.is_infinite:
        return [near, -far]
    if lower.is_infinite or upper.is_infinite:
        return [upper - step if lower.is_infinite else lower + step for step in (near, far)]
    return [(lower + upper * step) / (1 + step) for step in (near, far)]
