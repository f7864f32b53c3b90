"""Collect the evidence of the engine's rules into a certificate. Nothing here is trusted."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from minimaxsym.checker.schema import FORMAT, VERSION
from minimaxsym.checker.statement import ASSUMPTIONS
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.groups import Group, Reparameterization
from minimaxsym.families.signs import find_kinks, refine_on_interval, use_real_roots
from minimaxsym.families.support import Interval
from minimaxsym.reporting.text import to_text
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.integrate import Integration, integrate
from minimaxsym.symbolic.likelihood import match_gaussian, split_support
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.rules.bessel_i import AngleVariable
from minimaxsym.symbolic.statistics import DISPERSION_KINDS
from minimaxsym.symbols import m, x, y, z

type Fields = dict[str, object]  # as in `checker.schema`, but perhaps with SymPy formulas


class NoCertificateError(MinimaxError):
    """The checker's methods do not reach this derivation."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"there is no certificate: {self.reason}; verify checks this family numerically"


def build_certificate(marginal: MarginalLikelihood) -> Fields:
    """The certificate as plain data, or NoCertificateError."""
    component = marginal.component or marginal
    if marginal.form != "closed" and marginal.kind != "parallelogram":
        remainder = "an integral" if marginal.form == "integral" else "a sum over the sample"
        raise NoCertificateError(f"q* holds {remainder}, which the checker's table does not reach")
    if component.kind not in _BUILDERS or not marginal.family.is_independent:
        raise NoCertificateError(f"the checker has no method for {marginal.kind} families")
    if component.mass.has(sp.Integral):
        raise NoCertificateError("the base density's integral has no formula")
    if str(marginal.family.dim) in map(str, marginal.family.constants):
        raise NoCertificateError(f"{marginal.family.dim} names both the dimension and a constant")
    method, build_fields = _BUILDERS[component.kind]
    pooled = {p: _create_pooled_symbol(s) for s, p in marginal.pooling.items() if s.is_Symbol}
    conditions = _list_conditions(component)
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "method": method,
        **_state_family(marginal),
        "min_observations": _bound_sample_size(component, conditions),
        "conditions": [*conditions.values()],
        **build_fields(marginal),
        "marginal": component.value,
        "density": marginal.density,
        "joint_density": marginal.joint_density.xreplace(pooled),
    }
    return {key: _convert_to_text(value) for key, value in fields.items()}


def list_mass_integrations(family: Family) -> list[Integration]:
    """The base density's integral by the rules, over adjacent ranges on which it is positive."""
    kinks = find_kinks(family.density, z)
    for breakpoints in (kinks, kinks | {sp.S.Zero}):
        with suppress(NoMatchError):
            return [_integrate_piece(family, e) for e in split_support(breakpoints, family.support)]
    raise NoCertificateError("the base density's integral is not in the checker's table")


def _integrate_piece(family: Family, ends: Interval) -> Integration:
    density = refine_on_interval(family.density, z, *ends)
    with suppress(NoMatchError):
        return integrate(
            density, (AngleVariable if family.group.period else VariableChange)(z), *ends
        )
    if not (ends[0].is_extended_nonnegative or ends[1].is_extended_nonpositive):
        raise NoMatchError
    return integrate(density, VariableChange(z, 1 if ends[1].is_extended_positive else -1), *ends)


def _convert_to_text(value: object) -> object:
    if isinstance(value, dict):
        return {key: _convert_to_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_convert_to_text, value)]
    return to_text(expand_masses(value)) if isinstance(value, sp.Basic) else value


def _create_pooled_symbol(statistic: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"{statistic.name}_all", **statistic.assumptions0)


def _list_conditions(marginal: MarginalLikelihood) -> dict[sp.Expr, sp.Basic]:
    """Each inequality, by what it makes positive. A statistic's symbol may imply one."""
    conditions = {c.positive: c.relation for c in marginal.constraints}
    for symbol, definition in marginal.definitions.items():
        is_implied = marginal.kind == "normal" and not definition.has(sp.Sum, sp.Determinant)
        if symbol.is_Symbol and symbol.is_positive and not is_implied:
            conditions.setdefault(symbol, sp.Gt(symbol, 0, evaluate=False))
    return conditions


def _bound_sample_size(marginal: MarginalLikelihood, conditions: dict[sp.Expr, sp.Basic]) -> object:
    """Under a proper prior q* may exist for fewer values than its formula does."""
    size = sp.S(marginal.min_observations)
    statistics = marginal.sufficient_statistics if marginal.kind == "line" else ()
    if any(s.kind in DISPERSION_KINDS and s.symbol in conditions for s in statistics):
        size = sp.Max(size, 2)
    if marginal.kind == "regression" and any(str(c).startswith("RSS") for c in conditions):
        size = sp.Max(size, marginal.family.dim + 1)
    return int(size) if size.is_Integer else size


def _state_family(marginal: MarginalLikelihood) -> Fields:
    """The field `family` and, for a user's group, the field `reduction`."""
    family = marginal.family
    if marginal.kind == "coordinates" and marginal.component:
        family = replace(marginal.component.family, dim=family.dim)
    group = family.group
    parameters = getattr(group, "scale_symbols", group.parameters)
    is_general = getattr(group, "matrix", None) and not getattr(group, "is_triangular", False)
    prior = family.prior or "right Haar"
    domain = (family.transform.lower, family.transform.upper)
    formulas = sp.Tuple(family.density, family.transform.formula, *family.support)
    formulas += () if isinstance(prior, str) else (prior,)
    statement: Fields = {
        "density": family.density,
        "support": family.support,
        "group": _state_user_group(group) if group.user_action else group.name,
        "dim": family.dim,
        "signed": family.signed and not is_general,  # a general matrix has either sign already
        "transform": family.transform.formula,
        "domain": domain,
        "parameters": parameters,
        "prior": prior,
        "constants": {c.name: _list_assumptions(c) for c in family.constants if formulas.has(c)},
    }
    change: Reparameterization | None = getattr(group, "reparameterization", None)
    if not change:
        return {"family": statement}
    stated = statement | {
        "density": change.density,
        "support": change.support,
        "group": _state_user_group(change.group),
        "signed": False,
        "transform": change.inverse.xreplace({z: family.transform.formula}),
        "parameters": change.group.parameters,
        "prior": prior if isinstance(prior, str) else marginal.prior,
    }
    return {
        "family": stated,
        "reduction": {"family": statement, **_state_reduction(family, change)},
    }


def _list_assumptions(constant: sp.Symbol) -> str:
    sign = next(name for name in ASSUMPTIONS[1:] if getattr(constant, f"is_{name}"))
    return f"integer {sign}" if constant.is_integer else sign


def _state_user_group(group: Group) -> Fields:
    assert group.user_action
    pairs = zip(group.parameters, group.user_action.ranges, strict=True)
    fields = {"action": group.action, "parameters": [{"name": p, "range": r} for p, r in pairs]}
    return fields | ({"period": group.period} if group.period else {})


def _state_reduction(family: Family, change: Reparameterization) -> Fields:
    assert change.group.user_action
    action = family.group.action.xreplace({z: change.coordinate})
    if family.signed:
        action = action.xreplace(
            {family.group.scale: sp.Symbol(str(family.group.scale), real=True)}
        )
    inverse = change.group.user_action.find_element(change.inverse.xreplace({z: action}))
    density = change.density.xreplace({z: change.inverse}) * change.inverse.diff(z)
    return {
        "coordinate": change.inverse,
        "factor": abs(
            sp.simplify(refine_on_interval(density / family.density, z, *family.support))
        ),
        "element": change.element,
        "inverse": [*map(use_real_roots, inverse)],
    }


def _state_integral(integration: Integration) -> Fields:
    return {
        "range": (integration.lower, integration.upper),
        "terms": [
            {
                "entry": evidence.entry,
                "arguments": evidence.arguments,
                "substitution": evidence.substitution,
                "factor": evidence.factor,
            }
            for evidence in integration.evidence
        ],
        "value": integration.value,
    }


def _build_line_fields(marginal: MarginalLikelihood) -> Fields:
    component = marginal.component or marginal
    is_signed = marginal.kind == "signed-line"
    lift = marginal.lift_formula if is_signed and marginal.lift_formula else lambda expr: expr
    point = {x: component.family.transform.formula}

    def generate_statistics() -> Iterator[Fields]:
        for symbol, definition in (marginal if is_signed else component).definitions.items():
            update = lift(component.update.get(symbol, symbol).xreplace(point))
            yield {"name": symbol, "definition": definition, "update": update}

    parts = []
    for part in component.parts:
        # On the circle the likelihood is normalized already.
        mass = component.mass**m if component.kind == "line" else 1
        integrals = [*map(_state_integral, part.integrations)]
        parts.append({"likelihood": part.likelihood.value / mass, "integrals": integrals})
    family = marginal.family if is_signed else component.family
    return {
        "statistics": [*generate_statistics()],
        "mass": [*map(_state_integral, list_mass_integrations(family))],
        "carrier": lift(component.observation_factor.xreplace({Y[i]: y})),
        "parts": parts,
    }


def _list_statistics(marginal: MarginalLikelihood) -> list[Fields]:
    return [{"name": s, "definition": value} for s, value in marginal.definitions.items()]


def _build_normal_fields(marginal: MarginalLikelihood) -> Fields:
    (part,), kernel = marginal.parts, match_gaussian(marginal.family)
    fields: Fields = {"statistics": _list_statistics(marginal), "kernel": vars(kernel)}
    group = marginal.family.group
    for integration in part.integrations:
        if integration.variable == group.location:
            fields["location"] = {
                k: v for e in integration.evidence for k, v in e.arguments.items()
            }
        elif integration.variable == group.scale:
            fields["scale"] = _state_integral(integration)
    if evidence := part.matrix_evidence:
        fields["matrix"] = {"factor": evidence.factor, **evidence.arguments}
    return fields


def _build_parallelogram_fields(marginal: MarginalLikelihood) -> Fields:
    matrix = {"factor": marginal.subexpressions["weight"], "k": marginal.subexpressions["power"]}
    return {"statistics": _list_statistics(marginal), "matrix": matrix}


# For each kind of marginal: the checker's method, and the function that builds its own fields.
_BUILDERS: dict[str, tuple[str, Callable[[MarginalLikelihood], Fields]]] = {
    "line": ("line", _build_line_fields),
    "circle": ("line", _build_line_fields),
    "normal": ("normal", _build_normal_fields),
    "regression": ("normal", _build_normal_fields),
    "parallelogram": ("parallelogram", _build_parallelogram_fields),
}
