"""q* for given data, as an exact formula."""

from collections import Counter
from contextlib import suppress

import numpy as np
import sympy as sp

from minimaxsym.data.conversion import to_fraction
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues, Family
from minimaxsym.symbolic.evaluation.nodes import make_evaluable
from minimaxsym.symbolic.exact import MAX_TERMS, substitute_data, sum_between_kinks
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.formulas import definition
from minimaxsym.symbolic.formulas.partial_fractions import build_residue_density
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbols import y

type Bounds = tuple[sp.Expr, sp.Expr]  # on one value of y; equal for an exact value


def build_exact_density(
    marginal: MarginalLikelihood, constants: ConstantValues, observations: Observations
) -> sp.Expr:
    """The derivation's own formula where it applies, and else the ratio that defines q*."""
    if len(observations.values) > MAX_TERMS["integral"]:
        raise MinimaxError(
            f"expr lists every value, and is limited to {MAX_TERMS['integral']} of them, not "
            f"{len(observations.values)}; the numeric methods have no such limit"
        )
    counts, size = _count_bounds(observations), observations.size
    if not observations.is_censored and size <= MAX_TERMS.get(marginal.form, size):
        with suppress(NoMatchError):
            exact = {value: count for (value, _), count in counts.items()}
            density = _substitute_values(marginal, constants, exact)
            if not density.has(sp.nan, sp.zoo):  # a formula need not cover tied values
                return density
    return make_evaluable(
        _build_defining_ratio(marginal.family.substitute_constants(constants), counts)
    )


def _substitute_values(
    marginal: MarginalLikelihood, constants: ConstantValues, counts: dict[sp.Expr, int]
) -> sp.Expr:
    finite_sum = marginal.form == "finite-sum" and marginal.parts[0].finite_sum
    if not finite_sum:
        return substitute_data(marginal, list(counts), list(counts.values()), constants)
    if finite_sum.rule != "residues":
        return sum_between_kinks(marginal, list(Counter(counts).elements()), constants)
    family = marginal.family.substitute_constants(constants)
    points = {family.transform.formula.xreplace({y: value}): k for value, k in counts.items()}
    return build_residue_density(family, marginal.mass.xreplace(constants), points)


def _count_bounds(observations: Observations) -> Counter[Bounds]:
    counts: Counter[Bounds] = Counter()
    columns = observations.lower_bounds, observations.upper_bounds, observations.weights
    for value, exact, *bounds, count in zip(
        observations.values, observations.exact_values, *columns, strict=True
    ):
        lower, upper = (
            sp.S(float(b)) if np.isinf(b) else sp.Rational(to_fraction(exact if b == value else b))
            for b in bounds
        )
        counts[lower, upper] += int(count)
    return counts


def _build_defining_ratio(family: Family, counts: Counter[Bounds]) -> sp.Expr:
    transform = family.transform

    def build_factor(base: Family, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
        if lower == upper:
            return definition.build_density_factor(base, lower)
        sign = 1 if transform.increasing else -1
        ends = (
            definition.standardize_point(base, lower) if lower > transform.lower else -sign * sp.oo,
            definition.standardize_point(base, upper) if upper < transform.upper else sign * sp.oo,
        )
        return definition.build_base_mass(base, *ends[::sign])

    density = definition.build_posterior_mean(
        family,
        lambda base: definition.build_density_factor(base, y),
        lambda base: sp.Mul(*(build_factor(base, *ends) ** k for ends, k in counts.items())),
    )
    density *= transform.jacobian / integrate_density(family.density, family.support)[0]
    in_domain = sp.And(*(t for t in (transform.lower < y, y < transform.upper) if t.has(y)))
    return sp.Piecewise((density, in_domain), (0, True))
