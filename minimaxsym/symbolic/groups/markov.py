"""A series whose errors form a Markov chain. The integral over the group stays."""

from dataclasses import replace
from functools import partial

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.support import REAL_LINE
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.conditions import resolve_requirements
from minimaxsym.symbolic.guarantee import Guarantee, find_guarantee
from minimaxsym.symbolic.haar import compute_prior_density, has_right_haar_prior
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import Expectation, Y, i
from minimaxsym.symbolic.piecewise import restrict_to_support
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbolic.transition import compute_transition_mass
from minimaxsym.symbols import m, n, y, z, z_prev

_TRANSITION = Label("k(z | z_prev)", r"k(z \mid z_{\mathrm{prev}})")


def build_markov_marginal(family: Family) -> MarginalLikelihood:
    """Subexpressions: "transition", the normalised density of z given z_prev."""
    if family.signed:
        raise MinimaxError("transition= takes positive scales only; leave out signed=True")
    mass, requirements = integrate_density(family.density, family.support)
    min_observations, constraints = resolve_requirements(requirements, family)
    transition = family.transition / compute_transition_mass(family)
    # Under another prior, only the data can show whether the marginal is finite.
    required = len(family.group.parameters) if has_right_haar_prior(family) else 1
    build_integral = partial(_build_integral, family, mass, transition)
    return MarginalLikelihood(
        family=family,
        kind="markov",
        form="integral",
        mass=mass,
        prior=compute_prior_density(family),
        min_observations=max(min_observations, required),
        constraints=constraints,
        subexpressions={"transition": transition},
        value=lambda _: build_integral(False),
        ratio=lambda self: sp.Mul(build_integral(True), 1 / self.value, evaluate=False),
        is_ratio_long=True,
        theorem=lambda _: _find_guarantee(family),
        steps=_build_steps,
        risk=_build_risk,
    )


def _build_integral(
    family: Family, mass: sp.Expr, transition: sp.Expr, has_future: bool
) -> sp.Expr:
    """M_m or, with the future value y, M_(m+1)."""
    group, scale = family.group, family.group.scale or sp.S.One
    kernel = restrict_to_support(replace(family, density=transition))

    def standardize_value(value: sp.Expr) -> sp.Expr:
        return (family.transform.formula.xreplace({y: value}) - (group.location or 0)) / scale

    def build_step(value: sp.Expr, previous: sp.Expr) -> sp.Expr:
        return kernel.subs(
            {z: standardize_value(value), z_prev: standardize_value(previous)}, simultaneous=True
        )

    first = restrict_to_support(family).xreplace({z: standardize_value(Y[1])}) / mass
    integrand = (
        compute_prior_density(family) * first * sp.Product(build_step(Y[i], Y[i - 1]), (i, 2, m))
    )
    integrand *= build_step(y, Y[m]) / scale ** (m + 1) if has_future else scale**-m
    return sp.Integral(
        integrand, *((p, 0 if p == group.scale else -sp.oo, sp.oo) for p in group.parameters)
    )


def _build_risk(marginal: MarginalLikelihood) -> sp.Expr:
    """At the group's identity, where the errors are the transformed values."""
    transform = marginal.family.transform
    errors = {v: transform.formula.xreplace({y: Y[k]}) for v, k in ((z, i), (z_prev, i - 1))}
    step = marginal.subexpressions["transition"].subs(errors, simultaneous=True)
    log_steps = sp.Sum(sp.log(step * transform.jacobian.xreplace({y: Y[i]})), (i, m + 1, m + n))
    return Expectation(log_steps + marginal.code_length)


def _find_guarantee(family: Family) -> Guarantee:
    """Theorem 6 needs only a joint density of the sample that is positive and continuous."""
    if not has_right_haar_prior(family):
        return find_guarantee(family)
    invariance = "q* is the best invariant rule (Propositions 2 and 3), so its risk is constant."
    joint = family.density * family.transition
    is_continuous = not joint.has(sp.log, sp.tan, sp.sign, sp.Heaviside, sp.Piecewise)
    # An exponential is positive wherever its argument is finite, whatever the constants' signs.
    divisors = [p.base for p in joint.atoms(sp.Pow) if p.exp.is_negative and p.base.has(z, z_prev)]
    is_positive = joint.replace(sp.exp, lambda _: 1).is_positive and all(
        d.is_positive for d in divisors
    )
    if family.support == REAL_LINE and is_positive and is_continuous:
        premise = "The group is amenable, and the errors' joint density is positive and continuous"
        return Guarantee("minimax", f"{invariance} {premise}, so q* is minimax by Theorem 6.")
    reason = (
        "Theorem 6 needs a joint density that is known to be positive and continuous everywhere"
    )
    return Guarantee("best invariant", f"{invariance} {reason}, so it does not apply.")


def _build_steps(marginal: MarginalLikelihood) -> tuple[Step, ...]:
    family, error = marginal.family, sp.IndexedBase("Z")
    left = family.transform.formula.xreplace({y: Y[i]})
    equation = sp.Eq(left, family.group.action.xreplace({z: error[i]}), evaluate=False)
    template = "The observations are in order, with {}. The errors form a Markov chain, and {} has"
    model = Phrase(template + " this density", equation, error[1])
    text = Phrase("Given the error before it, each later error has this density.")
    transition = Step("likelihood", text, ((_TRANSITION, marginal.subexpressions["transition"]),))
    return explanation.build_steps(
        marginal,
        model + explanation.describe_support(family) + ".",
        explanation.build_prior_step(family, marginal.prior),
        (transition, explanation.build_remaining_step(family.group.parameters)),
    )
