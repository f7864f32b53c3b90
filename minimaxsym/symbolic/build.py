"""Choose the builder that matches a family's group."""

import copyreg
from contextlib import suppress
from functools import lru_cache

from minimaxsym.families.family import Family
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.groups.action import build_action_marginal
from minimaxsym.symbolic.groups.circle import build_circle_marginal
from minimaxsym.symbolic.groups.coordinates import build_coordinates_marginal
from minimaxsym.symbolic.groups.line import build_line_marginal
from minimaxsym.symbolic.groups.normal import build_normal_marginal
from minimaxsym.symbolic.groups.parallelogram import build_parallelogram_marginal
from minimaxsym.symbolic.groups.regression import build_regression_marginal
from minimaxsym.symbolic.groups.shared_scale import build_shared_scale_marginal
from minimaxsym.symbolic.groups.signed import build_signed_marginal, reveals_sign
from minimaxsym.symbolic.groups.unreduced import build_unreduced_marginal
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbolic.groups.correlated import build_correlated_marginal
lazy from minimaxsym.symbolic.groups.markov import build_markov_marginal
lazy from minimaxsym.symbolic.groups.shrinkage import build_shrinkage_marginal


def derive_marginal(family: Family) -> MarginalLikelihood:
    """Integrate the family's likelihood against its prior, as far as the rules reach."""
    group = family.group
    if family.transition is not None:
        return build_markov_marginal(family)
    if family.correlation:
        return build_correlated_marginal(family)
    if family.has_shrinkage_prior:
        return build_shrinkage_marginal(family)
    if isinstance(group, VectorGroup):
        return _derive_vector_marginal(family, group)
    if reveals_sign(family):
        return build_signed_marginal(family)
    if group.period:
        return build_circle_marginal(family)
    return build_action_marginal(family) if group.user_action else build_line_marginal(family)


def _derive_vector_marginal(family: Family, group: VectorGroup) -> MarginalLikelihood:
    builders = [build_regression_marginal if group.is_regression else build_normal_marginal]
    if group.name == "affine":
        builders.append(build_parallelogram_marginal)
    elif group.name == "location":
        builders.append(build_coordinates_marginal)
    elif group.name == "location-scale" and not family.signed:
        builders.append(build_shared_scale_marginal)
    for build in builders:
        with suppress(NoMatchError):
            return build(family)
    return build_unreduced_marginal(family)


@lru_cache(32)
def _restore_marginal(family: Family) -> MarginalLikelihood:
    return derive_marginal(family)


# A pickle holds the family alone, and a process derives it once however many it loads.
copyreg.pickle(MarginalLikelihood, lambda marginal: (_restore_marginal, (marginal.family,)))
