"""A normal mean under a shrinkage prior, which is a mixture of Normal(0, s I) over s.

The marginal is that of q* times H, the mean of the prior under the flat prior's posterior.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.families.priors import SHRINKAGE_PRIORS
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.conditions import Condition
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.groups.gaussian import require_gaussian
from minimaxsym.symbolic.groups.normal import build_normal_marginal
from minimaxsym.symbolic.groups.regression import build_regression_marginal
from minimaxsym.symbolic.groups.vector import VectorContext, build_vector_integral_step
from minimaxsym.symbolic.guarantee import Guarantee
from minimaxsym.symbolic.integrate import integrate
from minimaxsym.symbolic.likelihood import HALF_LINE
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.notation import j
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.reserved_names import reserve_names
from minimaxsym.symbolic.rules.multivariate_gaussian import VectorVariable
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbolic.vector_notation import SquaredDistance
from minimaxsym.symbols import m, n, y

THETA_NORM = sp.Symbol("theta_norm", nonnegative=True)

_s, _u, _v = sp.symbols("s u v", positive=True)
_Q, _Q_ALL = sp.symbols("Q Q_all", nonnegative=True)
_PRIOR = Label("prior", r"w(\theta)")
_FACTOR = Label("H", "H")
_DENSITY = Label("q(y)", r"q(\tilde{y} \mid Y)")
_JOINT_DENSITY = Label("joint density", r"q(\tilde{Y} \mid Y)")
_SOURCES = {False: "George, Liang and Xu, 2006", True: "George and Xu, 2008"}


class WeakCondition(Condition):
    """`positive` may also be zero."""

    @property
    def relation(self) -> sp.Basic:
        strict = super().relation
        return (sp.Ge if isinstance(strict, sp.Gt) else sp.Le)(*strict.args, evaluate=False)


def remove_shrinkage(family: Family) -> Family:
    """The same family under the flat prior, which gives q*."""
    constants = tuple(c for c in family.constants if c not in family.prior_constants)
    return replace(family, prior=None, prior_constants=(), constants=constants)


def get_error_variance(family: Family) -> sp.Expr:
    return 1 / (2 * require_gaussian(VectorContext(remove_shrinkage(family))).curvature)


def check_dominance(conditions: tuple[Condition, ...], values: ConstantValues) -> None:
    """Raise for the first condition that is known to fail at these values."""
    for condition in conditions:
        margin = condition.positive.xreplace(values)
        if margin.is_negative or (margin.is_zero and not isinstance(condition, WeakCondition)):
            used = sorted(condition.positive.free_symbols, key=str)
            given = ", ".join(f"{symbol}={float(values[symbol]):g}" for symbol in used)
            raise MinimaxError(condition.message + (f"; here {given}" if given else ""))


def build_shrinkage_marginal(family: Family) -> MarginalLikelihood:
    """Subexpressions: "variance", that of one error."""
    context, variance = VectorContext(remove_shrinkage(family)), get_error_variance(family)
    is_regression = context.group.is_regression
    if is_regression and family.prior != "harmonic":
        raise MinimaxError(f'a regression takes prior="harmonic", not {family.prior!r}')
    reserve_names(family, "s t u v Q Q_all theta_norm")
    conditions = tuple(_list_conditions(family, variance))
    check_dominance(conditions, {})
    flat = (build_regression_marginal if is_regression else build_normal_marginal)(context.family)
    reason = (
        "Its risk is below the constant risk of q* at every value of the parameters "
        f"({_SOURCES[is_regression]}), so this rule is minimax too. It is not invariant, and its "
        "limits do not have exact coverage."
    )
    return MarginalLikelihood(
        family=family,
        kind="shrinkage",
        mass=flat.mass,
        min_observations=flat.min_observations,
        constraints=tuple(c for c in conditions if not c.positive.is_nonnegative),
        notation=flat.notation | {"Q_all": "Q^{(m+n)}", "theta_norm": r"\lVert \mu \rVert"},
        subexpressions={"variance": variance},
        jacobian=flat.jacobian,
        cdf=None,
        name=None,
        theorem=Guarantee("minimax", reason),
        **_shrink_regression(flat) if is_regression else _shrink_mean(family, flat, variance),
    )


def _list_conditions(family: Family, variance: sp.Expr) -> Iterator[Condition]:
    subject = f"prior={family.prior!r} is known to dominate q* only for"
    min_dim = SHRINKAGE_PRIORS[str(family.prior)][0]
    yield WeakCondition(family.dim - min_dim, f"{subject} a dimension of {min_dim} or more")
    if family.prior_constants:
        a, v0 = family.prior_constants
        message = f"{subject} max(0, 3 - dim/2) <= a < 1, with dim={family.dim}"
        message += f" and a={a}" * a.is_number
        yield WeakCondition(a - sp.Max(0, 3 - family.dim / 2), message)
        yield Condition(1 - a, message)
        message = f"{subject} v0 >= sigma^2/m" + f", with v0={v0}" * v0.is_number
        yield WeakCondition(v0 - variance / m, message)


def _build_normal_density(squares: sp.Expr, variance: sp.Expr, dim: sp.Expr) -> sp.Expr:
    return (2 * sp.pi * variance) ** (-dim / 2) * sp.exp(-squares / (2 * variance))


def _build_prior(family: Family, norm: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The prior at a squared norm, and the density of s in it."""
    if family.prior_constants:
        a, v0 = family.prior_constants
        mixing = (1 - a) / v0 * (1 + _s / v0) ** (a - 2)
        component = _build_normal_density(norm, _s, family.dim)
        return sp.Integral(mixing * component, (_s, *HALF_LINE)), mixing
    component = _build_normal_density(sp.S.One, _s, family.dim)
    mass = integrate(component, VariableChange(_s, 1), *HALF_LINE).value
    return norm ** (1 - family.dim / 2), simplify_product(1 / mass)


def _shrink_mean(family: Family, flat: MarginalLikelihood, variance: sp.Expr) -> dict[str, Any]:
    """The fields of the marginal that are specific to the location group."""
    context, center = VectorContext(flat.family), flat.subexpressions["center"]
    dim, theta, origin = family.dim, context.group.location, sp.ZeroMatrix(family.dim, 1)
    prior, mixing = _build_prior(family, SquaredDistance(theta, origin))
    # With r = 1 − u, the exponents of the two normal densities split at their least point.
    r, least = sp.Dummy(positive=True), sp.MatrixSymbol("c", dim, 1)
    peaks = sp.Mul(*(_build_normal_density(sp.S.Zero, w, dim) for w in (_v, _v * r / _u)))
    kernel = sp.exp(-SquaredDistance(theta, least) / (2 * _v * r) - _Q * _u / (2 * _v))
    inner = integrate(peaks * kernel, VectorVariable(theta, 0, ()), -sp.oo, sp.oo)
    value = simplify_product(inner.value)
    integrations = [replace(inner, integrand=inner.integrand.xreplace({r: 1 - _u}), value=value)]
    integrand = value * _v / _u**2 * mixing.xreplace({_s: _v * (1 - _u) / _u})
    try:
        integrations.append(integrate(integrand, VariableChange(_u, 1), sp.S.Zero, sp.S.One))
        factor = expand_masses(integrations[1].value)
    except NoMatchError:
        constant, varying = integrand.as_independent(_u, as_Add=False)
        factor = constant * sp.Integral(varying, (_u, 0, 1))

    def build_factor(squares: sp.Expr, size: sp.Expr) -> sp.Expr:
        return factor.xreplace({_Q: squares, _v: variance / size})

    def divide_step(_: MarginalLikelihood) -> sp.Expr:
        squares = SquaredDistance(context.transform(y), -m * center) / (m + 1) ** 2
        return flat.ratio * collect_powers(build_factor(squares, m + 1) / build_factor(_Q, m))

    def derive_risk(_: MarginalLikelihood) -> sp.Expr:
        """Q / v is noncentral χ², and the rest of the marginal gives the risk of q*."""
        t, noncentrality = sp.Symbol("t", positive=True), m * THETA_NORM**2 / variance
        density = (t / 2) ** (dim / 2 - 1) * sp.exp(-(t + noncentrality) / 2) / 2
        density *= sp.hyper([], [dim / 2], noncentrality * t / 4) / sp.gamma(dim / 2)
        mean = sp.Integral(density * sp.log(build_factor(variance * t / m, m)), (t, *HALF_LINE))
        potential = mean - dim * sp.log(m) / 2
        return potential - potential.xreplace({m: m + n})

    def build_integral_steps() -> Iterator[Step]:
        yield from (step for step in flat.steps if step.kind == "likelihood")
        template = (
            "Under the flat prior, {} is normal with mean {} and variance {}. The marginal is that "
            "of q* times H, the mean of the prior under that posterior. The prior mixes normal "
            "densities with mean 0 and variance {}, with the weight {}. Put {}; the two "
            "exponents then add up and split at their least point {}."
        )
        formulas = theta, center, sp.Eq(_v, variance / m), _s, mixing
        yield Step("mixture", Phrase(template, *formulas, sp.Eq(_u, _v / (_v + _s)), least))
        yield from map(build_vector_integral_step, integrations)
        if len(integrations) == 1:
            step = explanation.build_remaining_step([_u])
            yield replace(step, equations=((_FACTOR, factor),))

    return {
        "form": "closed" if len(integrations) == 2 else "integral",
        "prior": prior,
        "value": flat.value * build_factor(_Q, m),
        "definitions": flat.definitions | {_Q: SquaredDistance(center, origin)},
        "pooling": flat.pooling | {_Q: _Q_ALL},
        "ratio": divide_step,
        "headline": lambda self: ((_DENSITY, self.density),),
        "risk": derive_risk,
        "steps": partial(_build_steps, flat, build_integral_steps),
    }


def _shrink_regression(flat: MarginalLikelihood) -> dict[str, Any]:
    """The same for a regression, in coordinates that the future design determines."""
    rank = sp.Symbol("k", integer=True, positive=True)
    bases = [sp.IndexedBase(name, real=True) for name in ("u", "lambda", "u_N", "lambda_N")]
    estimate, spread, eta = bases[0][j], bases[1][j], sp.IndexedBase("eta", real=True)[j]
    component = _build_normal_density(estimate**2, _s + spread, sp.S.One)
    prior, mixing = _build_prior(replace(flat.family, dim=rank), sp.Sum(eta**2, (j, 1, rank)))
    factor = mixing * sp.Integral(sp.Product(component, (j, 1, rank)), (_s, *HALF_LINE))

    def build_integral_steps() -> Iterator[Step]:
        yield from (step for step in flat.steps if step.kind in ("likelihood", "integral"))
        template = (
            "The future design has rank {}. Take linear coordinates {} of its means, whose "
            "least-squares estimates {} are independent, with variances {} that the future rows "
            "lower by exactly 1. The marginal is that of q* times H, the mean of the prior under "
            "the flat prior's posterior."
        )
        yield Step(
            "mixture", Phrase(template, rank >= 3, eta, estimate, spread), ((_FACTOR, factor),)
        )

    def refuse_one_row(_: MarginalLikelihood) -> NoReturn:
        raise MinimaxError(
            'prior="harmonic" needs a future design of rank 3 or more, so there is no density '
            "for one future row; use joint_density"
        )

    return {
        "form": "integral",
        "prior": prior,
        "value": flat.value * factor,
        "definitions": flat.definitions,
        "pooling": flat.pooling | dict(zip(bases[:2], bases[2:], strict=True)),
        "ratio": refuse_one_row,
        "headline": lambda self: ((_JOINT_DENSITY, self.joint_density),),
        "steps": partial(_build_steps, flat, build_integral_steps),
    }


def _build_steps(
    flat: MarginalLikelihood,
    build_integral_steps: Callable[[], Iterator[Step]],
    marginal: MarginalLikelihood,
) -> tuple[Step, ...]:
    name = "Strawderman's proper" if marginal.family.prior_constants else "The harmonic"
    text = Phrase(f"{name} prior shrinks toward zero, a center that must not depend on the data.")
    prior_step = Step("prior", text, ((_PRIOR, marginal.prior),))
    return explanation.build_steps(marginal, flat.steps[0].text, prior_step, build_integral_steps())
