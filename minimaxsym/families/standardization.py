"""Read a density that is written with the group's own parameters, as in exp(-(z - mu)^2/2).

A base density is the density at the group's identity. A formula in the parameters is accepted if
it is the image of that density under the group, and the parameters are then set to the identity.
"""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.actions import is_numerically_zero
from minimaxsym.families.groups import Group
from minimaxsym.families.log_domain import LogValues, evaluate_in_log_domain
from minimaxsym.families.sampling import sample_interval
from minimaxsym.families.signs import find_zeros
from minimaxsym.families.support import REAL_LINE, Interval
from minimaxsym.families.validity import list_trial_values
from minimaxsym.families.vector_groups import GROUP_STRUCTURES
from minimaxsym.symbols import z

type _Substitution = Mapping[sp.Symbol, sp.Expr]


def standardize_density(
    density: sp.Expr, support: Interval, group: str | Group, transform: sp.Expr
) -> tuple[sp.Expr, Interval]:
    """The density and support with any parameters of `group` in them set to the identity."""
    parts = sp.Tuple(density, *support)
    symbols = {symbol.name: symbol for symbol in parts.free_symbols}
    identity = {symbols[n]: value for n, value in _get_identity(group).items() if n in symbols}
    if not identity:
        return density, support
    standard, names = parts.xreplace(identity), " and ".join(map(str, identity))
    if {s.name for s in transform.free_symbols} & {s.name for s in identity}:
        raise MinimaxError(
            f"the density {density} and the transform {transform} both hold {names}, which the "
            "group estimates: leave it out of both, or give a known constant another name"
        )
    if isinstance(group, Group):
        if _is_user_group_image(parts, identity, group):
            return standard[0], standard[1:]
        model = f"Y = {group.action.xreplace({z: sp.Symbol('Z')})}"
    else:
        mu, sigma = (next((s for s in identity if s.name == n), None) for n in ("mu", "sigma"))
        centre = _find_centre(parts, identity, mu or sp.S.Zero, sigma or sp.S.One)
        has_location, multiplier = GROUP_STRUCTURES[group]
        if centre == 0 or (centre is not None and has_location and "regression" not in group):
            return standard[0], standard[1:]
        if centre is not None:
            centred = standard[0].xreplace({z: z + centre})
            ends = tuple(str(end - centre) for end in standard[1:])
            raise MinimaxError(
                f"the {group} group estimates sigma, but the density {density} is centred on "
                f'{centre}, not 0. For a known centre, write the density "{centred}" with '
                f'transform="{transform - centre}"'
                + ("" if support == REAL_LINE else f" and support={ends}")
                + '; for an unknown one, use the group "location-scale"'
            )
        if not has_location and _is_scale_of_log(parts, identity):
            return density, support
        model = f"Y = {'mu + ' * has_location}{'sigma*' * bool(multiplier)}Z"
    raise MinimaxError(
        f"the density {density} holds {names}, which the group estimates, but is not the density "
        f"of {model}. Give the density of Z alone, and any known constant another name, as in "
        f'"{density.xreplace({s: sp.Symbol(f"{s}0") for s in identity})}"'
    )


def _get_identity(group: str | Group) -> dict[str, sp.Expr]:
    """The identity element, by the names in which users write the group's parameters."""
    if isinstance(group, Group):
        return dict(zip(map(str, group.parameters), group.identity, strict=True))
    has_location, multiplier = GROUP_STRUCTURES[group]
    return ({"mu": sp.S.Zero} if has_location else {}) | ({"sigma": sp.S.One} if multiplier else {})


def _is_user_group_image(parts: sp.Tuple, identity: _Substitution, group: Group) -> bool:
    assert group.user_action
    names, samples = [p.name for p in group.parameters], group.user_action.sample_elements()
    by_name = {symbol.name: symbol for symbol in identity}
    element = [by_name.get(name, value) for name, value in zip(names, group.identity, strict=True)]
    trials = [{s: sample[names.index(s.name)] for s in identity} for sample in samples[:2]]
    standard, mapping = parts.xreplace(identity), group.act(element, z)
    if group.period:  # the circle has no ends, so a full turn is the same support from any start
        is_full_turn = standard[2] - standard[1] == group.period
        parts = sp.Tuple(parts[0], *REAL_LINE) if is_full_turn else parts
        standard = parts.xreplace(identity)
    return all(_is_image(parts.xreplace(t), standard, mapping.xreplace(t)) for t in trials)


def _find_centre(
    parts: sp.Tuple, identity: _Substitution, mu: sp.Expr, sigma: sp.Expr
) -> sp.Expr | None:
    """A point about which `sigma` scales the density, while `mu` shifts it."""
    standard = parts.xreplace(identity)
    linear_forms = (s for s in standard[0].atoms(sp.Add) if not s.diff(z).has(z))
    candidates = {root for form in linear_forms for root in find_zeros(form, z)}
    candidates |= {end for end in standard[1:] if end.is_finite}
    for centre in (sp.S.Zero, *sorted(candidates, key=sp.default_sort_key)):
        if _is_image(parts, standard, mu + centre + sigma * (z - centre)):
            return centre
    return None


def _is_scale_of_log(parts: sp.Tuple, identity: _Substitution) -> bool:
    """Whether sigma is the scale of log z. As in the lognormal, it is then a known shape."""
    if parts[1:] != (0, sp.oo):
        return False
    (sigma,) = identity
    density_of_log = sp.expand_log(parts[0].xreplace({z: sp.exp(z)})) * sp.exp(z)
    return (
        _find_centre(sp.Tuple(density_of_log, *REAL_LINE), identity, sp.S.Zero, sigma) is not None
    )


def _is_image(image: sp.Tuple, standard: sp.Tuple, mapping: sp.Expr) -> bool:
    """Whether `mapping` sends one (density, lower, upper) to the other, up to a constant factor.

    The comparison is numerical, at trial values of the constants.
    """
    if standard.has(sp.nan, sp.zoo):
        return False
    pullback = image[0].xreplace({z: mapping}) * sp.Abs(mapping.diff(z))
    offsets = [
        sp.Integer(int(end != source))
        if source.is_infinite
        else end - mapping.xreplace({z: source})
        for end, source in zip(image[1:], standard[1:], strict=True)
    ]
    parts, compared_count = sp.Tuple(pullback, *standard, *offsets), 0
    for trial in list_trial_values(parts)[:8]:
        first, second, lower, upper, *offsets = parts.xreplace(trial)
        if any(not is_numerically_zero(offset, {}) for offset in offsets):
            return False
        if not (lower.is_extended_real and upper.is_extended_real and lower < upper):
            continue
        points = LogValues.from_floats(sample_interval(float(lower), float(upper)))
        values = [evaluate_in_log_domain(expr, z, points) for expr in (first, second)]
        is_accurate = np.all([(v.sign > 0) & (v.error < 1e-9) for v in values], axis=0)
        logs = np.array([v.log_magnitude[is_accurate] for v in values])
        log_ratios = np.subtract(*logs[:, logs.max(0) > -np.inf])
        if log_ratios.size and not (np.isfinite(log_ratios).all() and np.ptp(log_ratios) < 1e-8):
            return False
        compared_count += log_ratios.size
    return compared_count > 10
