"""The base of the fits of a family on the line."""

import numpy as np

from minimaxsym.data.conversion import to_finite_float
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.predictive.mean import MeanPredictive
lazy from minimaxsym.predictive.survivors import SurvivorPredictive


class UnivariatePredictive(Predictive):
    """A subclass supplies `_population`, from which the derived predictives follow."""

    def _predict_mean(self, n: int) -> Predictive:
        return MeanPredictive(self, n)

    def _predict_survivors(self, age: float | None, remaining: bool) -> Predictive:
        if self.shape:
            raise MinimaxError(f"survivors are those of one sample, not shape {self.shape}")
        data = self._get_observations()
        if data is None or not data.right_censored.any():
            raise MinimaxError("no value of this fit is right-censored, so no unit survives")
        survivors = data.select_values(data.right_censored)
        ages, index = np.unique(survivors.values, return_inverse=True)
        counts = np.bincount(index, survivors.weights)
        selected = ages == (ages if age is None else to_finite_float(age, "age"))
        if not selected.any():
            raise MinimaxError(
                f"no unit is censored at age={age:g}; the ages run from {ages[0]:g} to "
                f"{ages[-1]:g}. Add a new unit with update([age], censored=[True])"
            )
        return SurvivorPredictive(self, ages[selected], counts[selected], None, remaining)

    def _get_observations(self) -> Observations | None:
        """The data that the fit has kept, which include every censored value."""
        return None
