"""The ratio of integrals of Appendix D, for a group that a user has defined by its action."""

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.actions import are_numerically_equal, solve_equations
from minimaxsym.families.family import Family
from minimaxsym.families.groups import Group
from minimaxsym.families.reparameterization import reparameterize_family
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.conditions import bound_sample_size
from minimaxsym.symbolic.groups.line import build_line_marginal
from minimaxsym.symbolic.guarantee import find_guarantee
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.piecewise import restrict_to_support
from minimaxsym.symbolic.steps import Step
from minimaxsym.symbols import m, y, z


def build_action_marginal(family: Family) -> MarginalLikelihood:
    inverse = _invert_action(family.group).xreplace({z: family.transform.formula})
    density = restrict_to_support(family).xreplace({z: inverse}) * sp.Abs(
        sp.factor(inverse.diff(y))
    )
    # The family may be one on the line, in a coordinate that passes through infinity.
    line_family = reparameterize_family(family) if family.transform.is_identity else None
    mass, _ = integrate_density(family.density, family.support)
    return build_group_integral(family, density, mass, line_family)


def build_group_integral(
    family: Family, density: sp.Expr, mass: sp.Expr, line_family: Family | None = None
) -> MarginalLikelihood:
    """The marginal as an integral, where `density` / `mass` is that of y given the parameters.

    Subexpressions: "observation_density", which is `density`.
    """
    group, prior = family.group, sp.factor(compute_prior_density(family))
    assert group.user_action
    limits = [
        (p, *ends) for p, ends in zip(group.parameters, group.user_action.ranges, strict=True)
    ]
    integrand = prior * sp.Product(density.xreplace({y: Y[i]}), (i, 1, m))
    line = line_family and build_line_marginal(line_family)
    return MarginalLikelihood(
        family=family,
        kind="circle" if group.period else "action",
        form="integral",
        mass=mass,
        prior=prior,
        min_observations=line.min_observations if line else int(bound_sample_size(family)),
        subexpressions={"observation_density": density},
        value=lambda _: sp.Integral(integrand, *limits) / mass**m,
        jacobian=sp.S.One,
        ratio=lambda self: self.divide_value(
            sp.Integral(integrand * density, *limits) / mass ** (m + 1)
        ),
        theorem=lambda _: find_guarantee(line_family or family),
        is_ratio_long=True,
        steps=lambda self: build_action_steps(self, explanation.UNREDUCED_STEP),
    )


def build_action_steps(marginal: MarginalLikelihood, *integration_steps: Step) -> tuple[Step, ...]:
    model = explanation.describe_scalar_model(marginal.family)
    prior_step = explanation.build_prior_step(marginal.family, marginal.prior)
    return explanation.build_steps(marginal, model, prior_step, integration_steps)


def _invert_action(group: Group) -> sp.Expr:
    assert group.user_action
    unknown = sp.Dummy()
    element = dict(zip(group.parameters, group.user_action.sample_elements()[0], strict=True))
    for (inverse,) in solve_equations([group.action.xreplace({z: unknown}) - z], [unknown]):
        if are_numerically_equal(z, inverse.xreplace({z: group.action}).xreplace(element)):
            return inverse
    raise MinimaxError(f"the action {group.action} cannot be solved for z, so it gives no density")
