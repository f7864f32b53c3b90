"""Statements, and how far each is established."""

from dataclasses import dataclass

import sympy as sp

from minimaxsym import y
from minimaxsym.api import Derivation
from minimaxsym.checker.check import check_certificate
from minimaxsym.checker.report import FAILED, NUMERIC, PROVED, Status


@dataclass(frozen=True)
class Statement:
    """`formula` is typeset beneath `text`, in the notation of the derivation `q`."""

    text: str
    status: Status
    formula: sp.Basic | None = None
    q: Derivation | None = None


def prove_identity(
    text: str, derived: sp.Expr, printed: sp.Expr, q: Derivation | None = None
) -> Statement:
    """Proved if `derived` equals `printed` for all values of their symbols."""
    return record_proof(text, is_identity(derived, printed), printed, q)


def prove_branch(text: str, q: Derivation, point: sp.Expr, printed: sp.Expr) -> Statement:
    """Proved if the branch of q* that is active at a symbolic `point` is `printed`."""
    is_equal = is_identity(evaluate_branch(q.density, point), printed.subs(y, point))
    return record_proof(f"The printed branch {text}, for all m.", is_equal, printed, q)


def prove_definition(q: Derivation, text: str = "") -> Statement:
    """Proved if the checker accepts the derivation's certificate."""
    text = text or "q* is the ratio of Haar integrals, and so a density, for all m and n."
    return record_proof(f"{text} By certificate.", check_certificate(q.build_certificate()).ok)


def record_proof(
    text: str, is_true: object, formula: sp.Basic | None = None, q: Derivation | None = None
) -> Statement:
    """For a fact that SymPy or the engine has decided exactly."""
    return Statement(text, PROVED if is_true in (True, sp.true) else FAILED, formula, q)


def record_check(text: str, is_true: object, formula: sp.Basic | None = None) -> Statement:
    """For a fact that was tested numerically."""
    return Statement(text, NUMERIC if is_true else FAILED, formula)


def is_identity(first: sp.Expr, second: sp.Expr) -> bool:
    first, second = (
        sp.S(side).replace(sp.loggamma, lambda argument: sp.log(sp.gamma(sp.expand(argument))))
        for side in (first, second)
    )
    if sp.expand(sp.expand_log(first - second)) == 0:
        return True
    if second == 0 or first.is_Add:
        return sp.simplify(first - second) == 0
    ratio = sp.expand_power_base(sp.factor(first / second, deep=True))
    return sp.simplify(sp.powsimp(ratio)) == 1


def evaluate_branch(density: sp.Piecewise, point: sp.Expr) -> sp.Expr:
    """The value at a symbolic `point`, or NaN if the active branch is undetermined."""
    for value, condition in density.args:
        margin = sp.S.One if condition == sp.true else condition.gts - condition.lts
        if not (margin := sp.factor(margin.subs(y, point))).is_negative:
            return value.subs(y, point) if margin.is_positive else sp.nan
    return sp.nan


def get_symbols(formula: sp.Basic, names: str) -> list[sp.Symbol]:
    """The symbols of `formula` that have the space-separated `names`."""
    symbols = {symbol.name: symbol for symbol in formula.free_symbols}
    return [symbols[name] for name in names.split()]
