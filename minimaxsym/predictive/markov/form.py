"""The numeric form of a derivation with `transition=`."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import override

import numpy as np
import sympy as sp

from minimaxsym.data.observations import Observations
from minimaxsym.families.validity import check_density
from minimaxsym.posterior.line.lowering import lower_family
from minimaxsym.posterior.markov.transition import InnovationTransition, QuadratureTransition
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.markov.predictive import ChainFamily, MarkovPredictive
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.refitting import RefittingForm
from minimaxsym.predictive.stack import fit_each_sample
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.transition import Innovation, match_innovation
from minimaxsym.symbols import z_prev

_match_innovation = lru_cache(16)(match_innovation)


class MarkovForm(RefittingForm):
    @override
    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        chain = _lower_chain(self.marginal, *self.marginal.family.bind_constants(constants).items())
        return fit_each_sample(partial(MarkovPredictive, chain), observations)


@lru_cache(64)
@np.errstate(all="ignore")
def _lower_chain(
    marginal: MarginalLikelihood, *constants: tuple[sp.Symbol, sp.Expr]
) -> ChainFamily:
    values = dict(constants)
    family = marginal.family.substitute_constants(values)
    # The first error's family is cached apart from the transition, whose constants may vary.
    first = replace(family, transition=None, usual_parameters=())
    numeric_family = lower_family(first, int(marginal.min_observations))
    if innovation := _match_innovation(marginal.family):
        shift, spread, density, factor = (part.xreplace(values) for part in innovation[:4])
        innovation = Innovation(shift, spread, density, factor, family.support)
        return ChainFamily(
            family, numeric_family, InnovationTransition(family, numeric_family.base, innovation)
        )
    assert family.transition is not None
    median = sp.Rational(round(1000 * numeric_family.base.quartiles[1]), 1000)
    check_density(family.transition.xreplace({z_prev: median}), *family.support)
    return ChainFamily(family, numeric_family, QuadratureTransition(family, numeric_family.base))
