"""What the posterior's tails require of a posterior mean that remains an integral."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp
from sympy.core.function import PoleError

from minimaxsym.families.family import Family
from minimaxsym.families.signs import refine_on_interval
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.haar import compute_prior_density, has_equivariant_prior
from minimaxsym.symbolic.likelihood import list_bases, split_at_zero
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbols import m, z

_SMALL = sp.Dummy("small", positive=True)


def find_posterior_requirements(family: Family, function: sp.Expr) -> Iterator[Requirement]:
    """The mean of `function`, a monomial in the parameters, diverges unless these are positive."""
    if not has_equivariant_prior(family):
        return
    group = family.group
    parameter = group.scale or group.location
    change = VariableChange.from_parameter(family, parameter)
    weight = function * compute_prior_density(family) * (group.scale or 1)
    if group.has_location and group.has_scale:
        # At large scales mu is of the order of sigma, and the likelihood's integral over it is at
        # least a multiple of sigma**(1 − m).
        _, rate = change.expand(weight.xreplace({group.location: parameter})).get_monomial()
        yield Requirement(m - 1 - rate)
        return
    ((_, rate),) = change.expand(weight)
    for direction in (1, -1):
        with suppress(NoMatchError):
            yield Requirement(m * _find_decay_rate(family, direction) - direction * rate)


def _find_decay_rate(family: Family, direction: int) -> sp.Expr:
    """The b for which each value's likelihood decays as exp(−b |v|), as v tends to ±∞."""
    rates = set()
    for base in list_bases(family):
        if family.group.has_location:
            point = direction * sp.log(_SMALL)
            tails = [(base.density, point, base.support[direction < 0].is_infinite)]
        else:
            tails = [
                (
                    side * z * refine_on_interval(base.density, z, *ends),
                    side * _SMALL**direction,
                    ends[::side][0] == 0 if direction > 0 else ends[::side][1].is_infinite,
                )
                for side, ends in split_at_zero(base.support).items()
            ]
        for density, point, is_reached in tails:
            if not is_reached or density.has(sp.Piecewise, sp.Heaviside, sp.Max, sp.Min):
                raise NoMatchError
            rates.add(_find_leading_power(density.xreplace({z: point})))
    if len(rates) > 1:
        raise NoMatchError
    return rates.pop()


def _find_leading_power(function: sp.Expr) -> sp.Expr:
    """The b for which the function is a multiple of `_SMALL`**b near zero."""
    try:
        coefficient, power = function.leadterm(_SMALL)
    except PoleError, ValueError, NotImplementedError, TypeError:
        raise NoMatchError from None
    if coefficient.has(_SMALL) or not (coefficient.is_nonzero and power.is_positive):
        raise NoMatchError
    return power
