"""The numeric form of a derivation that keeps an integral or a sum, and of any censored fit."""

import math

import numpy as np

from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.binding import LineForm
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.integral.predictive import IntegralPredictive, fit_values
from minimaxsym.predictive.scores import Scores
lazy from minimaxsym.posterior.line.sequential import predict_sequentially
lazy from minimaxsym.symbolic.conditions import build_sample_size_error


class IntegralForm(LineForm):
    """Fits by quadrature. It serves any family on the line, whatever its symbolic form."""

    def fit_observations(
        self, observations: Observations, constants: Constants
    ) -> IntegralPredictive:
        return fit_values(self._bind_constants(constants), observations)

    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        bits = self._predict_sequentially(data, constants, axis, False)[0] / -math.log(2)
        return bits if axis is None else np.moveaxis(bits, -1, axis)

    def scores(self, data: object, constants: Constants) -> Scores:
        density, below, above = self._predict_sequentially(data, constants, None, True)
        return Scores(density / -math.log(2), np.exp(below), np.exp(above))

    def _predict_sequentially(
        self, data: object, constants: Constants, axis: int | None, with_tails: bool
    ) -> Array:
        family = self._bind_constants(constants).numeric_family
        observations = read_observations(data, None, axis)
        if (length := observations.size - family.min_observations) < 0:
            raise build_sample_size_error(observations.size, family.min_observations)
        logs = np.empty((3 if with_tails else 1, *observations.shape, length))
        with np.errstate(all="ignore"):
            for index in np.ndindex(observations.shape):
                logs[:, *index] = predict_sequentially(
                    family, observations.values[index], with_tails
                )
        return logs
