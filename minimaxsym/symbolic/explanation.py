"""The steps of a derivation: one outline, which each builder fills with its own integrals."""

from collections.abc import Callable, Iterable

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import Group
from minimaxsym.symbolic.haar import build_primed_parameters, has_right_haar_prior
from minimaxsym.symbolic.integrate import Integration
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.steps import MARGINAL, Label, Phrase, Step, join_formulas
from minimaxsym.symbolic.vector_notation import TemplateFunction
from minimaxsym.symbols import y, z

_BASE_DENSITY = Label("f(z)", "f(z)")
_PRIOR = Label("prior", r"w(\theta)")
_BARE_PRIOR = Label("prior", "w")
_OBSERVATION, _ERROR = Y[i], sp.IndexedBase("Z", real=True)[i]

UNREDUCED_STEP = Step("integral", Phrase("The integral over the group is left unevaluated."))


class Composition(TemplateFunction):
    """The second argument's map followed by the first's."""

    text, tex = "compose(#, #)", r"# \circ #"


def build_steps(
    marginal: MarginalLikelihood,
    model: Phrase,
    prior_step: Step,
    integration_steps: Iterable[Step],
    final_steps: Iterable[Step] = (),
) -> tuple[Step, ...]:
    """The model, prior, statistics, integrals, marginal, ratio, `final_steps` and guarantee."""
    family = marginal.family
    base_density = family.density / marginal.mass
    exponents = sp.Tuple(*(power.exp for power in base_density.atoms(sp.Pow)))
    for constant in family.constants:
        if exponents.has(1 / constant) and not constant.is_nonzero:
            model += Phrase(" At {} each formula stands for its limit.", sp.Eq(constant, 0))
    steps = [Step("model", model, ((_BASE_DENSITY, base_density),)), prior_step]
    if marginal.definitions:
        text = Phrase("The data enter through these statistics.")
        steps.append(Step("statistics", text, tuple(marginal.definitions.items())))
    conditions = join_formulas(", ", *marginal.conditions)
    subject = Phrase("{}, the likelihood integrated against the prior, ", MARGINAL)
    if marginal.form == "closed":
        validity = subject + "is finite and positive for " + conditions + "."
    else:
        validity = (
            subject + "needs " + conditions + "; whether it is finite can depend on the data."
        )
    ratio = Phrase(
        "The predictive density is the marginal with {} in the sample over that without it.", y
    )
    ratio += Phrase(" Then q* is ") + marginal.name + "." if marginal.name else ""
    return (
        *steps,
        *integration_steps,
        Step("marginal", validity, ((MARGINAL, marginal.formula),)),
        Step("ratio", ratio, tuple(pair for pair in marginal.headline if pair[0] != MARGINAL)),
        *final_steps,
        Step("guarantee", Phrase(marginal.theorem.reason)),
    )


def describe_scalar_model(family: Family) -> Phrase:
    """The model of independent observations on the line or the circle."""
    left = family.transform.formula.xreplace({y: _OBSERVATION})
    model = sp.Eq(left, family.group.action.xreplace({z: _ERROR}), evaluate=False)
    template = "The observations are independent, with {}, where {} has this density"
    text = Phrase(template, model, _ERROR) + describe_support(family)
    text += ". The scale may have either sign." if family.signed else "."
    if family.group.period:
        text += Phrase(" Values that differ by {} are the same point.", family.group.period)
    return text


def describe_support(family: Family) -> Phrase:
    lower, upper = family.support
    if lower.is_infinite and upper.is_infinite:
        return Phrase()
    if lower.is_infinite or upper.is_infinite:
        test, end = (sp.Lt, upper) if lower.is_infinite else (sp.Gt, lower)
        return Phrase(" for {}", test(z, end, evaluate=False))
    return Phrase(" between {} and {}", lower, upper)


def build_prior_step(family: Family, prior: sp.Expr) -> Step:
    if has_right_haar_prior(family):
        return build_haar_step(family.group, prior)
    is_jeffreys = family.prior == "jeffreys"
    kind = (
        "Jeffreys', the left Haar density" if is_jeffreys else "given, not derived from the group"
    )
    return Step("prior", Phrase(f"The prior is {kind}."), ((_PRIOR, prior),))


def build_haar_step(group: Group, prior: sp.Expr) -> Step:
    """How the right Haar density follows from the group's law of composition."""
    primed = build_primed_parameters(group)
    first, second, composition = (
        items[0] if len(items) == 1 else sp.Tuple(*items)
        for items in (group.parameters, primed, group.compose(group.parameters, primed))
    )
    text = Phrase("The element {} followed by another, {}, is the element below. ", first, second)
    template = "The prior, the right Haar density, is one over its Jacobian in {} at the identity."
    text += Phrase(template, second)
    label = _BARE_PRIOR if group.user_action else _PRIOR  # θ may stand for other parameters
    return Step("prior", text, ((Composition(second, first), composition), (label, prior)))


def build_integral_step(
    integration: Integration,
    is_logarithmic: bool = False,
    simplify: Callable[[sp.Expr], sp.Expr] = expand_masses,
    integral_type: type[sp.Integral] = sp.Integral,
) -> Step:
    variable = integration.variable
    text = Phrase(f"Integrate over {{}} with the {integration.rule} kernel", variable)
    text += Phrase(", in {}.", sp.log(variable)) if is_logarithmic else "."
    limits = (variable, integration.lower, integration.upper)
    integral = integral_type(simplify(integration.integrand), limits)
    return Step("integral", text, ((integral, simplify(integration.value)),), integration.rule)


def build_remaining_step(parameters: Iterable[sp.Symbol]) -> Step:
    text = Phrase("The integral over ") + join_formulas(" and ", *parameters)
    return Step("integral", text + " is left unevaluated.")
