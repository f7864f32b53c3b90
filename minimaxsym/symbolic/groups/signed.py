"""Scales of either sign, for a base density that lies on one side of zero.

Every value then has the sign of the scale, so the first one reveals it.
"""

from dataclasses import replace

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family, compute_image
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.support import REAL_LINE
from minimaxsym.families.transform import read_transform
from minimaxsym.symbolic.groups.line import build_line_marginal
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbols import m, y


def reveals_sign(family: Family) -> bool:
    return family.signed and compute_image(family.support, family.group, signed=False) != REAL_LINE


def build_signed_marginal(family: Family) -> MarginalLikelihood:
    """The formulas for positive values, applied to the values times their sign."""
    if not family.transform.is_identity:
        raise MinimaxError(
            "this density lies on one side of zero, so with signed=True the data reveal the "
            "scale's sign; with a transform, derive for that sign alone"
        )
    positive_family = family if family.lower.is_extended_nonnegative else family.reflect_density()
    positive = _build_unsigned_marginal(positive_family)
    sign = sp.Symbol(choose_unused_name("se", [*map(str, family.constants)]), real=True)

    def lift_formula(expr: sp.Basic | Label) -> sp.Basic:
        return expr if isinstance(expr, Label) else expr.xreplace({y: sign * y, Y[i]: sign * Y[i]})

    text = Phrase(
        "The scale may be negative, but all values then share its sign {}. The steps are for "
        "the values times that sign, which are positive.",
        sign,
    )
    return MarginalLikelihood(
        family=family,
        kind="signed-line",
        form=positive.form,
        mass=positive.mass,
        prior=positive.prior,
        min_observations=positive.min_observations,
        constraints=positive.constraints,
        notation=positive.notation,
        value=lambda _: lift_formula(positive.value),
        observation_factor=lambda _: lift_formula(positive.observation_factor),
        definitions=lambda _: {
            sign: sp.sign(sp.Sum(Y[i], (i, 1, m)), evaluate=False),
            **{symbol: lift_formula(value) for symbol, value in positive.definitions.items()},
        },
        pooling=positive.pooling,
        component=positive,
        lift_formula=lift_formula,
        negative_component=lambda _: _build_unsigned_marginal(positive_family.reflect_density()),
        cdf=lambda _: (1 - sign) / 2 + sign * lift_formula(positive.cdf),
        name=lambda _: positive.name and positive.name + Phrase(", for {}", sign * y),
        theorem=lambda _: positive.theorem,
        headline=lambda _: tuple((left, lift_formula(right)) for left, right in positive.headline),
        steps=lambda _: (Step("sign", text), *positive.steps),
    )


def _build_unsigned_marginal(family: Family) -> MarginalLikelihood:
    family = replace(family, signed=False)
    return build_line_marginal(replace(family, transform=read_transform(y, family.image)))
