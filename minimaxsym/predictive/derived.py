"""The base of the predictives of other future quantities, under the posterior of a fit."""

from minimaxsym.errors import MinimaxError
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.predictive import Predictive


class DerivedPredictive(Predictive):
    """Its density and tails are posterior means over the population of `parent`."""

    _has_costly_tails = True

    def __init__(self, parent: Predictive, quantity: str) -> None:
        self._parent, self.name = parent, f"predictive of the {quantity}"
        self.m, self.shape, self.error = parent.m, parent.shape, parent.error
        self.exact_coverage = parent.exact_coverage

    def _condition_on(self, y: FloatOrArray) -> Predictive:
        raise MinimaxError(f"this {self.name} has no joint density or paths; use limit for several")

    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        return self._parent._get_tail_index(upper)
