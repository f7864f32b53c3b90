"""The integrals that a Gaussian base density shares between vectors and regression."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.groups.vector import VectorContext, build_vector_integral_step
from minimaxsym.symbolic.integrate import IntegratedTerm, integrate
from minimaxsym.symbolic.likelihood import GaussianKernel, Likelihood, match_gaussian
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.ratio import factor_ratio
from minimaxsym.symbolic.rules.multivariate_gaussian import VectorVariable
from minimaxsym.symbolic.statistics import Substitution
from minimaxsym.symbolic.steps import LIKELIHOOD, Phrase, Step
from minimaxsym.symbols import m


@dataclass(frozen=True)
class GaussianLikelihood:
    """A likelihood that depends on the data through one sum of squares."""

    context: VectorContext
    kernel: GaussianKernel
    squares: sp.Expr  # of all the standardized values, split at its minimum over the location
    location: VectorVariable

    def raise_to(self, power: sp.Expr) -> sp.Expr:
        """The likelihood of the transformed values, raised to `power`."""
        context = self.context
        height = simplify_product(self.kernel.height, 1 / context.mass)
        volume = 1 / context.compute_volume_change(m)
        exponential = sp.exp(-power * self.kernel.curvature * self.squares)
        return (
            simplify_product(height ** (power * context.count_errors(m)), volume**power)
            * exponential
        )

    def integrate_parameters(self, weight: sp.Expr, power: sp.Expr = sp.S.One) -> IntegratedTerm:
        """Integrate a power of the likelihood against `weight`, over the location and a scale."""
        group, likelihood = self.context.group, Likelihood(self.raise_to(power), sp.S.One, {})
        value, integrations = likelihood.value * weight, []
        if group.has_location:
            integrations.append(integrate(value, self.location, -sp.oo, sp.oo))
            value = integrations[-1].value
        if group.has_scale:
            integrations.append(integrate(value, VariableChange(group.scale, 1), sp.S.Zero, sp.oo))
            value = integrations[-1].value * (2 if self.context.family.signed else 1)
        return IntegratedTerm(likelihood, tuple(integrations), value)

    def build_steps(self, term: IntegratedTerm) -> Iterator[Step]:
        group = self.context.group
        text = Phrase("The squares in the exponent add up, and split at their least point.")
        if self.kernel.center != 0 and not group.is_regression:
            text += " Measuring the location from the mean of Z leaves the prior as it is."
        yield Step("likelihood", text, ((LIKELIHOOD, collect_powers(term.likelihood.value)),))
        for integration in term.integrations:
            if integration.variable in group.parameters:
                yield build_vector_integral_step(integration)


def require_gaussian(context: VectorContext) -> GaussianKernel:
    group, kernel = context.group, match_gaussian(context.family)
    # With a scale, only a shift of every observation can absorb the mean of Z.
    absorbs_mean = not group.scale_symbols or (group.has_location and not group.is_regression)
    if kernel is None or not (kernel.center == 0 or absorbs_mean):
        raise NoMatchError
    return kernel


def compute_one_step(value: sp.Expr, increments: Substitution, growth: Substitution) -> sp.Expr:
    """M_(m+1) / M_m, with factors that share an exponent collected."""
    ratio, exponential, powers = factor_ratio(value, increments, growth)
    factors = (base**power for base, power in powers.items())
    return sp.Mul(collect_powers(ratio.to_expr()), sp.exp(exponential), *factors)
