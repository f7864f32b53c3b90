"""The Kullback-Leibler risk, in nats: R(m, n) = G(m) − G(m + n), with G(m) = E log(M_m / L).

Given the ancillary statistics, the right Haar posterior of θ⁻¹y is the sampling distribution of Z.
So the expectation is a posterior one, and tempering gives it: with the prior w,

    M(t) = ∫ L^t (w / h_left)^(t − 1) dh_right,      G(m) = log M_m − (log M)′(1).
"""

from collections import defaultdict

import sympy as sp

from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.groups.vector import MAX_EXPANDED_DIM, VectorContext
from minimaxsym.symbolic.haar import has_equivariant_prior
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import Expectation, Y, i
from minimaxsym.symbolic.piecewise import replace_piecewise
from minimaxsym.symbolic.products import expand_log, multiply_out
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbolic.vector_notation import Component, MultiGamma
from minimaxsym.symbols import m, n, y, z

_RISK = Label("R(m, n)", "R(m, n)")
_POTENTIAL = Label("G(m)", "G(m)")
_EXPECTED_LOG_RATIO = Label(
    "E log(p(future) / q*(future | Y))",
    r"\operatorname{E} \log \frac{p(\tilde{Y} \mid \theta)}{q^*(\tilde{Y} \mid Y)}",
)
_t = sp.Dummy("t", positive=True)


def derive_risk(marginal: MarginalLikelihood) -> sp.Expr:
    """The risk in closed form where the rules find one, and otherwise as an exact expectation."""
    if marginal.risk is not None:
        return marginal.risk
    if marginal.kind == "signed-line" and marginal.component:
        return derive_risk(marginal.component)
    if (potential := _derive_potential(marginal)) is not None:
        return potential - marginal.pool_statistics(potential)
    length = marginal.code_length
    on_support = length.args[0].expr if isinstance(length, sp.Piecewise) else length
    return Expectation(_build_true_log_density(marginal) + on_support)


def build_risk_step(marginal: MarginalLikelihood) -> Step:
    if marginal.risk is not None:
        return Step("risk", Phrase("The risk in nats is as follows."), ((_RISK, marginal.risk),))
    if (potential := _derive_potential(marginal)) is not None:
        text = Phrase(
            "The risk in nats is {}, whatever the parameters. Here {} is the mean of the log "
            "marginal less the log likelihood, found by raising the likelihood to a power, "
            "integrating, and differentiating in that power.",
            sp.Function("G")(m) - sp.Function("G")(m + n),
            sp.Function("G")(m),
        )
        return Step("risk", text, ((_POTENTIAL, potential),))
    is_constant = has_equivariant_prior(marginal.family)
    text = Phrase(
        "The risk in nats is the mean excess of the code length over that of the true density. It "
        + ("is the same for all parameters" if is_constant else "varies with them")
        + ", and is not reduced to a closed form here."
    )
    return Step("risk", text, ((_RISK, _EXPECTED_LOG_RATIO),))


def _derive_potential(marginal: MarginalLikelihood) -> sp.Expr | None:
    """G(m), without the constant and the multiple of m that cancel in every risk.

    A regression's keeps the information in its design.
    """
    family, dim = marginal.family, marginal.family.dim
    if marginal.component:
        potential = _derive_potential(marginal.component)
        return None if potential is None else dim * potential
    if not (marginal.temper and has_equivariant_prior(family)):
        return None
    try:
        slope = expand_log(expand_masses(marginal.temper(_t))).diff(_t)
    except NoMatchError:
        return None
    if slope.has(sp.Derivative):
        return None
    potential = expand_log(expand_masses(marginal.value)) - slope.xreplace({_t: sp.S.One})
    potential = _average_ancillary(multiply_out(sp.expand_log(potential)), marginal)
    design = [marginal.subexpressions["information"]] if marginal.kind == "regression" else []
    if potential is None or potential.has(*set(marginal.pooling) - set(design), sp.Subs):
        return None
    potential, information = potential.as_independent(*design, _t, as_Add=True)
    if marginal.kind != "line" and dim.is_Integer and dim <= MAX_EXPANDED_DIM:
        potential = potential.replace(MultiGamma, lambda d, a: sp.multigamma(a, d)).doit()
        potential = multiply_out(multiply_out(potential).replace(sp.log, expand_log))
    return _simplify_potential(potential) + information


def _simplify_potential(potential: sp.Expr) -> sp.Expr:
    """Drop the constant, and collect the multiples of each logarithm and gamma function."""
    coefficients: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(multiply_out(potential)):
        factors = sp.Mul.make_args(term)
        function = sp.Mul(*(f for f in factors if f.has(m) and not f.is_rational_function(m)))
        coefficients[function] += term / function if term.has(m) else 0
    rational = sp.apart(coefficients.pop(sp.S.One, sp.S.Zero), m)
    rational = sp.Add(*(term for term in sp.Add.make_args(rational) if term.has(m)))
    return rational + sp.Add(*(sp.factor(c) * function for function, c in coefficients.items()))


def _average_ancillary(potential: sp.Expr, marginal: MarginalLikelihood) -> sp.Expr | None:
    """Average over the slack that a sample leaves in a bounded support.

    Where the density is uniform in the group's own coordinate, the slack is two of the m + 1
    spacings of a uniform sample. Its fraction B is Beta(2, m − 1), so E log B = ψ(2) − ψ(m + 1).
    """
    family = marginal.family
    is_uniform = not (family.density * (1 if family.group.has_location else z)).has(z)
    if not (marginal.likelihood.positive and is_uniform):
        return potential
    fraction = sp.Dummy(positive=True)
    symbols = {s.kind: s.symbol for s in marginal.sufficient_statistics}
    if family.group.has_location:
        width = (family.upper - family.lower) * (1 - fraction)
        values = {"maximum": symbols["minimum"] + width, "range": width}
    else:
        inner, outer = family.support[:: 1 if family.lower.is_positive else -1]
        values = {"maximum": symbols["minimum"] * sp.exp((1 - fraction) * sp.log(outer / inner))}
    potential = potential.xreplace({symbols[k]: v for k, v in values.items() if k in symbols})
    potential = potential.replace(sp.log, lambda argument: sp.log(sp.factor(sp.expand(argument))))
    logs = {log: expand_log(log.args[0]) for log in potential.atoms(sp.log) if log.has(fraction)}
    potential = multiply_out(potential.xreplace(logs))
    if potential.coeff(sp.log(fraction), 0).has(fraction):
        return None
    return potential.xreplace({sp.log(fraction): sp.digamma(2) - sp.digamma(m + 1)})


def _build_true_log_density(marginal: MarginalLikelihood) -> sp.Expr:
    """The log density of the future values: at the identity, if the risk is constant."""
    family, group = marginal.family, marginal.family.group
    limits, point, mu, sigma = [(i, m + 1, m + n)], Y[i], sp.S.Zero, sp.S.One
    if not has_equivariant_prior(family):
        if marginal.kind != "line":
            return sp.Sum(sp.log(sp.Function("p_theta")(point)), *limits)
        mu, sigma = group.location or mu, group.scale or sigma
    if isinstance(group, VectorGroup) and not group.is_regression:
        context = VectorContext(family)
        limits, point = [context.coordinate_limits, *limits], Component(point, context.coordinate)
    density = family.density.xreplace({z: (family.transform.formula - mu) / sigma})
    density *= family.transform.jacobian / (sigma * marginal.mass)
    return sp.Sum(sp.log(replace_piecewise(density)).xreplace({y: point}), *limits)
