"""Rotations of a circle. Sines and cosines in the log density sum to sufficient statistics."""

from contextlib import suppress

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.rotations import is_periodic
from minimaxsym.symbolic.exp_polynomial import CONSTANT, NoMatchError
from minimaxsym.symbolic.explanation import build_integral_step
from minimaxsym.symbolic.groups.action import build_action_steps, build_group_integral
from minimaxsym.symbolic.haar import compute_prior_density
from minimaxsym.symbolic.integrate import IntegratedTerm, integrate
from minimaxsym.symbolic.likelihood import Likelihood
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.products import expand_exp, simplify_product
from minimaxsym.symbolic.rules.bessel_i import AngleVariable
from minimaxsym.symbolic.statistics import Substitution
from minimaxsym.symbolic.steps import LIKELIHOOD, Phrase, Step
from minimaxsym.symbols import m, y, z


def build_circle_marginal(family: Family) -> MarginalLikelihood:
    """Subexpressions: "observation_density", the unnormalized density of y given the parameter."""
    try:
        mass = integrate(family.density, AngleVariable(z), *family.support).value
    except NoMatchError:
        mass, _ = integrate_density(family.density, family.support)
    density, period = family.density, family.group.period
    covers_circle = family.upper - family.lower == period
    if not (covers_circle and is_periodic(density, period)):
        wrapped = family.lower + sp.Mod(z - family.lower, period, evaluate=False)
        indicator = 1 if covers_circle else sp.Heaviside(family.upper - wrapped)
        density = density.xreplace({z: wrapped}) * indicator
    density = density.xreplace({z: y - (family.group.action - z)})
    if covers_circle:
        with suppress(NoMatchError):
            return _build_harmonic_marginal(family, density, mass)
    return build_group_integral(family, density, mass)


def _build_harmonic_marginal(family: Family, density: sp.Expr, mass: sp.Expr) -> MarginalLikelihood:
    """The closed form for a log density that is a trigonometric polynomial."""
    log_density = AngleVariable(z).expand_log(family.density)
    harmonics = {rate / sp.I: c for rate, c in log_density.exponentials.items()}
    if not (all(f.is_real for f in harmonics) and log_density.has_only_exponentials()):
        raise NoMatchError
    group = family.group
    summands: Substitution = {}  # what each statistic sums, in y
    assert group.user_action
    exponent = sp.Add(
        *(_sum_harmonic(family, f, c, summands) for f, c in harmonics.items() if f > 0)
    )
    height = simplify_product(expand_exp(log_density[CONSTANT]), 1 / mass)
    (angle,), (bounds,) = group.parameters, group.user_action.ranges
    likelihood = Likelihood(height**m * sp.exp(exponent), sp.S.One, {angle: bounds})
    prior = sp.factor(compute_prior_density(family))
    integration = integrate(likelihood.value * prior, AngleVariable(angle), *bounds)
    text = Phrase("The sines and cosines in the exponent add up.")
    likelihood_step = Step("likelihood", text, ((LIKELIHOOD, likelihood.value),))
    return MarginalLikelihood(
        family=family,
        kind="circle",
        form="closed",
        mass=mass,
        prior=prior,
        min_observations=1,
        notation={f"{s}_all": f"{s}^{{(m+n)}}" for s in summands},
        subexpressions={"observation_density": density},
        value=integration.value,
        parts=(IntegratedTerm(likelihood, (integration,), integration.value),),
        jacobian=sp.S.One,
        definitions={
            s: sp.Sum(term.xreplace({y: Y[i]}), (i, 1, m)) for s, term in summands.items()
        },
        pooling={s: sp.Symbol(f"{s}_all", real=True) for s in summands},
        update={m: m + 1} | {s: s + term for s, term in summands.items()},
        steps=lambda self: build_action_steps(
            self, likelihood_step, build_integral_step(integration)
        ),
    )


def _sum_harmonic(
    family: Family, frequency: sp.Expr, coefficient: sp.Expr, summands: Substitution
) -> sp.Expr:
    """The sample's sum of c exp(i f (y − angle)) and its conjugate. Adds two `summands`."""
    for letter, function in (("C", sp.cos), ("S", sp.sin)):
        names = [*map(str, (*family.constants, *family.group.parameters, *summands))]
        summands[sp.Symbol(choose_unused_name([letter], names), real=True)] = function(
            frequency * y
        )
    *_, cosines, sines = summands
    real, imaginary = coefficient.as_real_imag()
    phase = frequency * (family.group.action - z)
    in_phase = cosines * sp.cos(phase) + sines * sp.sin(phase)
    quadrature = sines * sp.cos(phase) - cosines * sp.sin(phase)
    return sp.Mul(2 * real, in_phase) - sp.Mul(2 * imaginary, quadrature)
