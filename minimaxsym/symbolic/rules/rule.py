"""The interface of an integration rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from minimaxsym.symbolic.exp_polynomial import ExpPolynomial

V = sp.Dummy("v", real=True)  # the variable of a rule


@dataclass(frozen=True)
class Evidence:
    """The integrand is factor × kernel(t) × |dt|, for an entry of the checker's table."""

    entry: str
    arguments: dict[str, sp.Expr]
    substitution: sp.Expr = V  # t
    factor: sp.Expr = sp.S.One


@dataclass(frozen=True)
class RuleResult:
    """The value of an integral, which holds if each expression in `positive` is positive."""

    value: sp.Expr
    positive: tuple[sp.Expr, ...] = ()
    # The integral diverges where one is negative. This says that it also diverges at zero.
    is_necessary: bool = True
    evidence: Evidence | None = None


class Requirement(NamedTuple):
    """One expression that a rule requires to be positive."""

    positive: sp.Expr
    is_necessary: bool = True


@dataclass(frozen=True)
class Rule:
    """Integrates exp(exponent) over a range of v, omitting the exponent's constant term.

    `apply` returns None, or raises NoMatchError, unless the kernel provably has its form.
    """

    name: str
    apply: Callable[[ExpPolynomial, sp.Expr, sp.Expr], RuleResult | None]


@dataclass(frozen=True, eq=False)
class FiniteSum:
    """An integral over the location as a sum over the sample, without and with the future x."""

    rule: str
    past: sp.Expr
    with_future: sp.Expr
    definitions: dict[sp.Expr, sp.Expr]  # of the functions in the sums
    note: str  # the notation of the sums, and when they hold
