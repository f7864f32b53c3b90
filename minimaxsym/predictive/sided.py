"""Fit a one-sided family, with scales of either sign, on the side where the data lie."""

from collections.abc import Mapping

import numpy as np

from minimaxsym.data.conversion import to_float_array
from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.form import Constants, NumericForm
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.scores import Scores


class SidedForm(NumericForm):
    """Delegates to the form of the data's sign, which refuses any value of the other."""

    def __init__(self, positive: NumericForm, negative: NumericForm) -> None:
        self.forms = positive, negative

    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        # Bounds on both sides of zero do not determine the sign.
        low, high = observations.lower_bounds, observations.upper_bounds
        informative = np.select([low >= 0, high <= 0], [high, low])
        return self.forms[_is_negative(informative)].fit_observations(observations, constants)

    def fit_summary(
        self, m: object, summaries: Mapping[str, object], constants: Constants
    ) -> Predictive:
        locations = (summaries[name] for name in ("mean", "minimum", "maximum"))
        is_negative = any(value is not None and _is_negative(value) for value in locations)
        return self.forms[is_negative].fit_summary(m, summaries, constants)

    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        values = to_float_array(data)
        return self.forms[_is_negative(values)].code_lengths(values, constants, axis)

    def scores(self, data: object, constants: Constants) -> Scores:
        values = to_float_array(data)
        return self.forms[_is_negative(values)].scores(values, constants)


def _is_negative(data: object) -> bool:
    """Whether the first nonzero value is negative."""
    values = np.ravel(to_float_array(data))
    return bool(values.size and values[(values != 0).argmax()] < 0)
