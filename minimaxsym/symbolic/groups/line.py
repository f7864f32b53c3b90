"""The marginal of a location, scale or location-scale family on the line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.groups import BuiltInGroup, Reparameterization
from minimaxsym.families.reparameterization import compute_parameter_jacobian
from minimaxsym.families.signs import can_shift_exactly, find_breakpoints
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.collection import complete_squares
from minimaxsym.symbolic.conditions import (
    ALL_ZERO_MESSAGE,
    SUPPORT_MESSAGE,
    TIED_MESSAGE,
    Condition,
    find_singular_conditions,
    resolve_requirements,
)
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.haar import (
    compute_haar_density,
    compute_prior_density,
    compute_tempered_prior,
    has_equivariant_prior,
)
from minimaxsym.symbolic.integrate import IntegratedTerm, Integration, integrate
from minimaxsym.symbolic.likelihood import (
    Likelihood,
    build_plain_likelihood,
    list_bases,
    separate_location,
    separate_scale,
)
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import (
    SampleMaximum,
    SampleMinimum,
    Y,
    create_statistic_function,
    i,
)
from minimaxsym.symbolic.piecewise import replace_piecewise
from minimaxsym.symbolic.products import PowerProduct, add_products, simplify_product
from minimaxsym.symbolic.ratio import build_pieces
from minimaxsym.symbolic.rules.order_statistics import sum_over_order_statistics
from minimaxsym.symbolic.rules.residues import sum_over_residues
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbolic.statistics import (
    DISPERSION_KINDS,
    Statistics,
    substitute_observation,
)
from minimaxsym.symbolic.steps import LIKELIHOOD, Label, Phrase, Step
from minimaxsym.symbols import m, n, z

type Separator = Callable[[Family, Statistics], Likelihood]
type Parts = Sequence[IntegratedTerm]

_COORDINATE = Label("x(z)", "x(z)")


def build_line_marginal(family: Family) -> MarginalLikelihood:
    mass, requirements = integrate_density(family.density, family.support)
    if family.upper.is_finite and family.lower.is_finite:
        requirements += (Requirement(family.upper - family.lower),)
    prior = compute_prior_density(family)
    statistics, parts = _integrate_likelihood(family, prior / mass**m)
    requirements += tuple(r for p in parts for step in p.integrations for r in step.requirements)
    min_observations, conditions = resolve_requirements(requirements, family)

    is_closed = not any(part.remaining for part in parts)
    is_sum = all(part.finite_sum for part in parts)
    value = add_products(part.value for part in parts) if is_closed else None
    value = value if value is None else _simplify_value(value, family, statistics)
    functions = {k: v for p in parts if p.finite_sum for k, v in p.finite_sum.definitions.items()}
    notation = {f"{f.name}_all": f"{f.name}^{{(m+n)}}" for f in functions} | statistics.notation
    pooling = {f: create_statistic_function(f"{f.name}_all", real=True)(*f.args) for f in functions}
    if stated := get_reparameterization(family):
        element = dict(zip(family.group.parameters, stated.element, strict=True))
        prior = sp.simplify(prior.xreplace(element) * compute_parameter_jacobian(stated))
    return MarginalLikelihood(
        family=family,
        kind="line",
        form="closed" if is_closed else "finite-sum" if is_sum else "integral",
        mass=mass,
        prior=prior,
        min_observations=min_observations,
        constraints=_build_constraints(family, statistics, parts, value, conditions),
        notation=notation,
        value=value if is_closed else _build_open_value,
        parts=tuple(parts),
        carrier=parts[0].likelihood.carrier if is_closed else sp.S.One,
        sufficient_statistics=statistics,
        definitions=lambda _: statistics.definitions | functions,
        pooling=pooling | statistics.pooling,
        update=lambda _: statistics.compute_update(),
        support_tests=_build_support_tests,
        ratio=lambda self: self.divide_value(_build_open_value(self, with_future=True)),
        pieces=lambda _: (
            build_pieces(family, statistics, value, parts[0].likelihood, int(min_observations))
            if is_closed
            else ()
        ),
        is_ratio_long=is_sum,
        steps=_build_steps,
        temper=partial(_temper_marginal, family, mass, parts) if is_closed else None,
    )


def _integrate_likelihood(family: Family, weight: sp.Expr) -> tuple[Statistics, Parts]:
    """Use the first separation of the likelihood that lets a rule evaluate an integral."""
    for separate, shift in _list_separations(family, weight):
        statistics = Statistics(family)
        bases = list_bases(family, shift)
        with suppress(NoMatchError):
            parts = [_integrate_term(b, separate(b, statistics), weight, shift) for b in bases]
            if separate is build_plain_likelihood or _is_usable(parts, statistics):
                return statistics, [
                    *map(partial(_add_finite_sum, statistics), bases, parts, strict=True)
                ]
    raise MinimaxError(
        f"under a scale group it must be known whether support={family.support} reaches zero; "
        "put numbers in place of the constants in the support"
    )


def _list_separations(family: Family, prior: sp.Expr) -> Iterator[tuple[Separator, sp.Expr]]:
    """The separations in order of preference, each with the z that the location refers to."""
    group = family.group
    if group.has_location:
        yield separate_location, sp.S.Zero
    if group.has_scale:
        yield separate_scale, sp.S.Zero
    is_shift_free = group.has_location and group.has_scale and not prior.has(group.location)
    if is_shift_free and can_shift_exactly(family.density, z):
        # A shift of z moves μ by a multiple of σ, which leaves such a prior unchanged.
        origins = {*find_breakpoints(family.density, z), *family.support} - {sp.S.Zero}
        for origin in sorted((o for o in origins if o.is_finite), key=sp.default_sort_key):
            yield separate_scale, origin
    yield build_plain_likelihood, sp.S.Zero


def _integrate_term(
    family: Family, likelihood: Likelihood, weight: sp.Expr, shift: sp.Expr
) -> IntegratedTerm:
    """Integrate from the innermost parameter outward, until no rule applies."""
    value, remaining = likelihood.value * weight, dict(likelihood.bounds)
    integrations: list[Integration] = []
    with suppress(NoMatchError):
        for parameter, bounds in likelihood.bounds.items():
            if likelihood.carrier.has(parameter):
                break
            integration = integrate(
                value, VariableChange.from_parameter(family, parameter), *bounds
            )
            # Reject a formula that would exclude sample sizes at which the integral may converge.
            resolve_requirements(integration.requirements, family)
            integrations.append(integration)
            value = integration.value
            del remaining[parameter]
    value = value if integrations else simplify_product(value)
    return IntegratedTerm(likelihood, tuple(integrations), value, remaining, shift)


def _is_usable(parts: Parts, statistics: Statistics) -> bool:
    """Whether each term lost an integral, and closed terms add up to one formula."""
    if not all(part.integrations for part in parts):
        return False
    if any(part.remaining for part in parts):
        return True
    extremes = [s.kind for s in statistics if s.kind in ("minimum", "maximum")]
    carriers = {part.likelihood.carrier for part in parts}
    return len(extremes) == len(set(extremes)) and len(carriers) == 1


def _add_finite_sum(statistics: Statistics, family: Family, part: IntegratedTerm) -> IntegratedTerm:
    """Evaluate a last integral as a finite sum, if a rule applies."""
    if len(part.remaining) == 1:
        ((parameter, bounds),) = part.remaining.items()
        is_location = parameter == family.group.location
        for rule in (sum_over_order_statistics, sum_over_residues)[not is_location :]:
            with suppress(NoMatchError):
                finite_sum = rule(family, part.value, part.likelihood.carrier, bounds, statistics)
                return replace(part, finite_sum=finite_sum)
    return part


def _simplify_value(value: sp.Expr, family: Family, statistics: Statistics) -> sp.Expr:
    """A prior that is not equivariant leaves expanded squares of the statistics."""
    symbols = (symbol for symbol in statistics.pooling if symbol.is_Symbol)
    return value if has_equivariant_prior(family) else complete_squares(value, *symbols)


def _build_constraints(
    family: Family,
    statistics: Statistics,
    parts: Parts,
    value: sp.Expr | None,
    conditions: Sequence[Condition],
) -> tuple[Condition, ...]:
    """The conditions of the support, of statistics that degenerate data make zero, and of rules."""
    found = [Condition(slack, SUPPORT_MESSAGE) for p in parts for slack in p.likelihood.positive]
    for s in statistics:
        if s.symbol.is_Symbol and s.symbol.is_positive and not s.term.is_positive:
            message = TIED_MESSAGE if s.kind in DISPERSION_KINDS else ALL_ZERO_MESSAGE
            found.append(Condition(s.symbol, message))
    found += find_singular_conditions(value, statistics.relaxed) if value else []
    for condition in conditions:
        is_all_zero = isinstance(condition.positive, sp.Max) and has_equivariant_prior(family)
        found.append(replace(condition, message=ALL_ZERO_MESSAGE) if is_all_zero else condition)
    first = {condition.positive: condition for condition in reversed(found)}
    return tuple(condition for condition in found if first[condition.positive] is condition)


def _build_open_value(marginal: MarginalLikelihood, with_future: bool = False) -> sp.Expr:
    """M_m with its integrals or finite sums written out, or M_(m+1) with x in the sample."""
    update, terms = marginal.update if with_future else {}, []
    for part in marginal.parts:
        if part.finite_sum:
            terms.append(part.finite_sum.with_future if with_future else part.finite_sum.past)
            continue
        value = _simplify_value(part.value, marginal.family, marginal.sufficient_statistics)
        factor, varying = expand_masses(value).as_independent(*part.remaining, as_Add=False)
        carrier = replace_piecewise(part.likelihood.carrier)
        integrand = varying.xreplace(update) * _multiply_over_sample(carrier, marginal.family)
        integrand *= carrier if with_future else 1
        limits = [sp.Tuple(p, *bounds).xreplace(update) for p, bounds in part.remaining.items()]
        integral = sp.Integral(integrand, *limits) if limits else integrand
        terms.append(factor.xreplace(update) * integral)
    return sp.Add(*terms)


def _multiply_over_sample(term: sp.Expr, family: Family) -> sp.Expr:
    observed = substitute_observation(replace_piecewise(term), family)
    return term if term == 1 else sp.Product(observed, (i, 1, m))


def _build_support_tests(marginal: MarginalLikelihood) -> tuple[sp.Basic, ...]:
    transform, future = marginal.family.transform, (Y[i], (i, m + 1, m + n))
    slacks = [slack for part in marginal.parts for slack in part.likelihood.positive]
    tests = [sp.Gt(marginal.pool_statistics(slack), 0, evaluate=False) for slack in slacks]
    if not transform.lower.is_infinite:
        tests.append(sp.Gt(SampleMinimum(*future), transform.lower, evaluate=False))
    if not transform.upper.is_infinite:
        tests.append(sp.Lt(SampleMaximum(*future), transform.upper, evaluate=False))
    return tuple(tests)


def _temper_marginal(family: Family, mass: sp.Expr, parts: Parts, t: sp.Symbol) -> sp.Expr:
    """M(t) without the carrier, which cancels in the risk."""
    terms = []
    for part in parts:
        integrand = PowerProduct(compute_tempered_prior(family, t))
        integrand.multiply_by(part.likelihood.value / mass**m, t)
        value = integrand.to_expr()
        for parameter, bounds in part.likelihood.bounds.items():
            value = integrate(
                value, VariableChange.from_parameter(family, parameter), *bounds
            ).value
        terms.append(value)
    return add_products(terms)


def get_reparameterization(family: Family) -> Reparameterization | None:
    """The user's own group, if this built-in group is another description of it."""
    return family.group.reparameterization if isinstance(family.group, BuiltInGroup) else None


def _build_steps(marginal: MarginalLikelihood) -> tuple[Step, ...]:
    family = marginal.family
    prior_step = explanation.build_prior_step(family, compute_prior_density(family))
    model = explanation.describe_scalar_model(family)
    steps = explanation.build_steps(marginal, model, prior_step, _build_integral_steps(marginal))
    if not (stated := get_reparameterization(family)):
        return steps
    haar = explanation.build_haar_step(
        stated.group, sp.simplify(compute_haar_density(stated.group))
    )
    text = Phrase(f"On this function of {{}} it acts as the {family.group.name} group", z)
    text += ", with these parameters. From here on, Z stands for that function of it."
    group_text = Phrase("The maps {} form a group. ", stated.group.action) + haar.text
    equations = (
        (_COORDINATE, stated.coordinate),
        *zip(family.group.parameters, stated.element, strict=True),
    )
    return (Step("group", group_text, haar.equations), Step("coordinate", text, equations), *steps)


def _build_integral_steps(marginal: MarginalLikelihood) -> Iterator[Step]:
    family = marginal.family
    subject = "" if family.transform.is_identity else " of the transformed values"
    for index, part in enumerate(marginal.parts):
        text = Phrase("For negative scales, mirror the base density. " if index else "")
        if part.shift != 0:
            template = "Measuring the location from {} leaves the prior as it is. "
            text += Phrase(template, sp.Eq(z, part.shift))
        text += f"The likelihood{subject}, where it is not zero, is as follows."
        likelihood = part.likelihood.value / marginal.mass**m
        likelihood *= _multiply_over_sample(part.likelihood.carrier, family)
        yield Step("likelihood", text, ((LIKELIHOOD, likelihood),))
        for integration in part.integrations:
            is_scale = integration.variable == family.group.scale
            yield explanation.build_integral_step(integration, is_scale)
        if finite_sum := part.finite_sum:
            template = f"The integral over {{}} is a finite sum over {finite_sum.rule}. "
            text = Phrase(template + finite_sum.note, *part.remaining)
            yield Step("integral", text, (), finite_sum.rule)
        elif part.remaining:
            yield explanation.build_remaining_step(part.remaining)
