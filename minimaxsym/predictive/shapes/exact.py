"""The formula of a predictive whose constants are integrated out."""

import numpy as np
import sympy as sp

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.exact import substitute_sample
from minimaxsym.symbols import m, y

MAX_SIZE = 60


def build_mixture_density(
    family: Family, known: ConstantValues, priors: tuple[ShapePrior, ...], data: Observations
) -> sp.Expr:
    """∫ prior · M(data, y) over ∫ prior · M(data), for y in the predictive's support."""
    marginal = derive_marginal(family)
    if data.is_censored or data.size > MAX_SIZE or marginal.form == "finite-sum":
        raise MinimaxError(
            f"with a prior on a constant, expr is for at most {MAX_SIZE} uncensored values, and "
            "for a family whose form is closed or an integral"
        )
    sample, totals = [_read_number(value) for value in data.repeat_values().tolist()], []
    for values in ([*sample, y], sample):
        substitutions = known | {m: sp.Integer(len(values))}
        total = substitute_sample(marginal.formula, marginal.definitions, values, substitutions)
        for prior in priors:
            total = _integrate_constant(family, prior, total)
        totals.append(total)
    return totals[0] / totals[1]


def _integrate_constant(family: Family, prior: ShapePrior, expr: sp.Expr) -> sp.Expr:
    constant = prior.constant
    if prior.atoms:
        masses = np.exp(prior.log_density(np.array(prior.atoms)))
        terms = (expr.subs(constant, _read_number(atom)) for atom in prior.atoms)
        return sp.Add(*(mass * term for mass, term in zip(masses, terms, strict=True)))
    if prior.description == "uniform":
        return sp.Integral(expr, (constant, _read_number(prior.lower), _read_number(prior.upper)))
    for default in family.default_priors:
        if default.constant == constant and prior.description.startswith("proportional"):
            return sp.Integral(default.density * expr, (constant, default.lower, default.upper))
    raise MinimaxError(
        f"expr needs a default, uniform or discrete prior on {constant}, not {prior.description}"
    )


def _read_number(value: object) -> sp.Rational:
    return sp.Rational(to_fraction(value))
