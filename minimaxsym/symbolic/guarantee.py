"""Which of the paper's theorems covers a family, and what it guarantees."""

from typing import NamedTuple

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.support import REAL_LINE
from minimaxsym.families.validity import has_moment
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.haar import has_right_haar_prior
from minimaxsym.symbolic.likelihood import match_gaussian

_LOG_MOMENT_THEOREMS = {
    "location": "Theorem 1′",
    "scale": "Theorem 2",
    "location-scale": "Theorem 3",
}
_SECOND_MOMENT_THEOREMS = {"location": "Theorem 1", "regression": "Theorem 4"}
_INVARIANCE_SOURCES = {"location": "Proposition 2"} | dict.fromkeys(
    ("location-scale", "linear", "affine"), "Proposition 3"
)


class Guarantee(NamedTuple):
    level: str | None  # "minimax" or "best invariant"
    reason: str


def find_guarantee(family: Family) -> Guarantee:
    if not has_right_haar_prior(family):
        reason = "The prior is not the right Haar prior, so the paper's theorems do not apply."
        return Guarantee(None, reason)
    group = family.group
    is_line = not (isinstance(group, VectorGroup) or group.user_action)
    source = (
        "Propositions 2 and 3" if is_line else _INVARIANCE_SOURCES.get(group.name, "Appendix D")
    )
    invariance = f"q* is the best invariant rule ({source}), so its risk is constant."
    if group.period:
        premise = "The group is compact, so its Haar prior is proper and q* is a Bayes rule"
        return Guarantee("minimax", f"{invariance} {premise}; with constant risk, it is minimax.")
    premise, theorem = _find_direct_theorem(family, is_line) or _apply_amenability(family, is_line)
    if theorem is None:
        return Guarantee("best invariant", f"{invariance} {premise}.")
    return Guarantee("minimax", f"{invariance} {premise}, so q* is minimax by {theorem}.")


def _find_direct_theorem(family: Family, is_line: bool) -> tuple[str, str] | None:
    """The premise and the theorem, where Section III or IV covers the family."""
    name, base = family.group.name, (family.density, family.lower, family.upper)
    if name in _SECOND_MOMENT_THEOREMS and has_moment(*base, 2):
        return "Z has a finite second moment", _SECOND_MOMENT_THEOREMS[name]
    if name in _LOG_MOMENT_THEOREMS and (is_line or name != "scale") and has_moment(*base, None):
        return "Z has finite logarithmic moments", _LOG_MOMENT_THEOREMS[name]
    if name == "regression-scale" and (kernel := match_gaussian(family)) and kernel.center == 0:
        return "The errors are normal", "Theorem 5"
    return None


def _apply_amenability(family: Family, is_line: bool) -> tuple[str, str | None]:
    """The premise of Theorem 6 and that theorem, or the reason why no theorem applies."""
    group, density = family.group, family.density
    if is_line:
        return "Z may lack the logarithmic moment that the proofs of minimaxity need", None
    if group.name in ("linear", "affine"):
        reason = "In two or more dimensions this group is not amenable, so Theorem 6 does not apply"
        return f"{reason} and q* need not be minimax", None
    if group.user_action:
        return "The group is not known to be amenable, so Theorem 6 is not applied", None
    is_continuous = not density.has(sp.sign, sp.Heaviside, sp.Piecewise)
    if family.support == REAL_LINE and density.is_positive and is_continuous:
        premise = "The group is solvable, hence amenable"
        return f"{premise}, and the density is positive and continuous", "Theorem 6"
    reason = "Theorem 6 needs a density that is known to be positive and continuous everywhere"
    return f"{reason}, so it does not apply", None
