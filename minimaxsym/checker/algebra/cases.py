"""Piecewise expressions, and the selection of a branch from the signs of their conditions."""

from collections.abc import Callable

import sympy as sp
from sympy.logic.boolalg import ITE

type SignFunction = Callable[[sp.Expr], int]

PIECEWISE_TYPES = (
    *(sp.Piecewise, sp.Abs, sp.sign, sp.Min, sp.Max),
    *(sp.Heaviside, sp.DiracDelta, sp.KroneckerDelta),
)


class UndecidedError(Exception):
    """The prover cannot continue. The statement may be true or false."""


def select_branch(node: sp.Expr, decide_sign: SignFunction) -> sp.Expr:
    """The expression that a node of one of the `PIECEWISE_TYPES` reduces to."""
    first = node.args[0]
    if isinstance(node, sp.Piecewise):
        for value, condition in node.args:
            if decide_condition(condition, decide_sign):
                return value
        raise UndecidedError
    if isinstance(node, sp.Min | sp.Max):
        for other in node.args[1:]:
            if (decide_sign(other - first) > 0) == isinstance(node, sp.Max):
                first = other
        return first
    if isinstance(node, sp.KroneckerDelta):
        return sp.Integer(decide_sign(first - node.args[1]) == 0)
    sign = sp.Integer(decide_sign(first))
    if isinstance(node, sp.DiracDelta) and sign == 0:
        raise UndecidedError
    return sign * first if isinstance(node, sp.Abs) else node.func(sign, *node.args[1:])


def resolve_branches(expr: sp.Expr, decide_sign: SignFunction) -> sp.Expr:
    """`expr` with each piecewise node replaced by its active branch."""
    if isinstance(expr, PIECEWISE_TYPES):
        branch = select_branch(expr, lambda gap: decide_sign(resolve_branches(gap, decide_sign)))
        return resolve_branches(branch, decide_sign)
    if not expr.has(*PIECEWISE_TYPES):
        return expr
    return expr.func(*(resolve_branches(argument, decide_sign) for argument in expr.args))


def decide_condition(condition: sp.Basic, decide_sign: SignFunction) -> bool:
    """The truth value of a Boolean combination of relations."""
    if condition.is_Relational:
        return bool(condition.func(decide_sign(condition.lhs - condition.rhs), 0))
    if condition in (sp.true, sp.false):
        return bool(condition)
    if isinstance(condition, sp.Not | ITE) and condition.to_nnf() != condition:
        return decide_condition(condition.to_nnf(), decide_sign)
    if not isinstance(condition, sp.And | sp.Or):
        raise UndecidedError
    combine = all if isinstance(condition, sp.And) else any
    return combine(decide_condition(operand, decide_sign) for operand in condition.args)
