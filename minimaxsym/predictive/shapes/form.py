"""The numeric form of any family, when some of its constants have priors."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Unpack, override

from minimaxsym.data.observations import DataOptions, Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.unknown import find_unknown_constants
from minimaxsym.posterior.shapes.prior import ShapePrior
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.refitting import RefittingForm
from minimaxsym.predictive.shapes.model import ShapeModel, read_priors
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.predictive.vectors.form import VectorForm


class ShapeForm(RefittingForm):
    @override
    def fit(
        self,
        data: object,
        constants: Constants,
        axis: int | None = None,
        **options: Unpack[DataOptions],
    ) -> Predictive:
        if self.family.dim == 1:
            return super().fit(data, constants, axis, **options)
        rows = VectorForm(self.marginal).read_data(data, axis, options)
        return self.fit_observations(rows, constants)

    @override
    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        priors = read_priors(self.family, constants)
        is_hashable = all(isinstance(value, Hashable) for value in constants.values())
        get_model = _get_cached_model if is_hashable else _create_model
        return get_model(self.marginal, priors, **constants).fit_observations(observations)

    @override
    def fit_summary(self, m: object, summaries: Constants, constants: Constants) -> Predictive:
        name = find_unknown_constants(self.family, constants)[0]
        raise MinimaxError(
            f"summaries do not determine the posterior of {name}; give it a value, as in {name}=2, "
            "or fit the values themselves"
        )


def _create_model(
    marginal: MarginalLikelihood, priors: tuple[ShapePrior, ...], /, **constants: object
) -> ShapeModel:
    return ShapeModel.from_priors(marginal, constants, priors)


_get_cached_model = lru_cache(32, typed=True)(_create_model)
