"""Integrals over parameters, each evaluated by the first rule that matches."""

from dataclasses import dataclass, field, replace

import sympy as sp

from minimaxsym.families.support import Interval
from minimaxsym.symbolic.exp_polynomial import CONSTANT, NoMatchError, VariableChange
from minimaxsym.symbolic.likelihood import Likelihood
from minimaxsym.symbolic.products import add_products, expand_exp, multiply_out
from minimaxsym.symbolic.rules import RULES
from minimaxsym.symbolic.rules.rule import Evidence, FiniteSum, Requirement, V


@dataclass(frozen=True)
class Integration:
    """An integral that a rule has evaluated."""

    integrand: sp.Expr
    variable: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr
    value: sp.Expr
    rule: str
    requirements: tuple[Requirement, ...] = ()
    evidence: tuple[Evidence, ...] = ()  # in `variable`, for each term of the integrand


@dataclass(frozen=True, eq=False)
class IntegratedTerm:
    """A term of a marginal: `value` × Π likelihood.carrier(x_i), integrated over `remaining`."""

    likelihood: Likelihood
    integrations: tuple[Integration, ...]
    value: sp.Expr
    remaining: dict[sp.Symbol, Interval] = field(default_factory=dict)  # innermost first
    shift: sp.Expr = sp.S.Zero  # the value of z from which the location is measured
    finite_sum: FiniteSum | None = None  # the remaining integral, as a sum over the sample
    matrix_evidence: Evidence | None = None  # of an integral over a matrix, taken whole


def integrate(
    integrand: sp.Expr, change: VariableChange, lower: sp.Expr, upper: sp.Expr
) -> Integration:
    """Integrate over `change.variable`, term by term if necessary, or raise NoMatchError."""
    try:
        parts, can_cancel = [_apply_rule(integrand, change, lower, upper)], False
    except NoMatchError:
        constant, terms = split_terms(integrand, change.variable)
        if len(terms) == 1:
            raise
        parts = [_apply_rule(constant * term, change, lower, upper) for term in terms]
        can_cancel = not all(term.is_nonnegative for term in terms)
    rules = " and ".join(dict.fromkeys(part.rule for part in parts))
    # Divergent terms of opposite signs can have a convergent sum.
    requirements = tuple(
        Requirement(requirement.positive, requirement.is_necessary and not can_cancel)
        for part in parts
        for requirement in part.requirements
    )
    value = add_products(part.value for part in parts)
    evidence = tuple(item for part in parts for item in part.evidence)
    return Integration(
        integrand, change.variable, lower, upper, value, rules, requirements, evidence
    )


def split_terms(product: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    """The factor that is free of `variable`, and the terms of the expanded remainder."""
    constant, varying = product.as_independent(variable, as_Add=False)
    return constant, sp.Add.make_args(multiply_out(varying))


def _apply_rule(
    term: sp.Expr, change: VariableChange, lower: sp.Expr, upper: sp.Expr
) -> Integration:
    factor, varying = term.as_independent(change.variable, as_Add=False)
    exponent = change.expand_log(varying) + change.log_jacobian
    factor *= change.find_sign(varying)
    for rule in RULES:
        if result := rule.apply(exponent, *change.map_bounds(lower, upper)):
            factor *= expand_exp(exponent[CONSTANT])
            requirements = tuple(
                Requirement(p, result.is_necessary or bool(p.is_negative)) for p in result.positive
            )
            evidence = (
                (_change_variable(result.evidence, change, factor),) if result.evidence else ()
            )
            limits = (change.variable, lower, upper)
            return Integration(
                term, *limits, factor * result.value, rule.name, requirements, evidence
            )
    raise NoMatchError


def _change_variable(evidence: Evidence, change: VariableChange, factor: sp.Expr) -> Evidence:
    """The evidence for `factor` times the rule's integrand, in the original variable."""
    substitution = evidence.substitution
    if change.side and isinstance(substitution, sp.exp):
        substitution = (change.side * change.variable) ** (substitution.exp / V)
    substitution = substitution.xreplace({V: change.map_point(change.variable)})
    return replace(evidence, substitution=substitution, factor=factor * evidence.factor)
