"""The numeric side of a derivation: fitting, code lengths and generated code."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Unpack

import numpy as np

from minimaxsym.data.observations import DataOptions, Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.scores import Scores
lazy from minimaxsym.symbolic.conditions import build_sample_size_error

type Constants = Mapping[str, object]


class DegenerateError(MinimaxError):
    """The marginal diverges for these data, as when they are tied, but may not with more."""


class NumericForm(ABC):
    """One kind of derivation's implementation of `Derivation`'s numeric methods."""

    def fit(
        self,
        data: object,
        constants: Constants,
        axis: int | None = None,
        **options: Unpack[DataOptions],
    ) -> Predictive:
        """Read users' data and fit them."""
        options.setdefault("censored", None)
        return self.fit_observations(read_observations(data, axis=axis, **options), constants)

    @abstractmethod
    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive: ...

    @abstractmethod
    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array: ...

    def fit_summary(
        self, m: object, summaries: Mapping[str, object], constants: Constants
    ) -> Predictive:
        raise MinimaxError(
            "the mean, sd and extremes do not determine this family's predictive; fit the values"
        )

    def scores(self, data: object, constants: Constants) -> Scores:
        raise MinimaxError("tail probabilities are for a family on the line; use code_lengths")


def compute_sequential_code_lengths(
    fit: Callable[[Array], Predictive], values: Array, min_observations: int
) -> Array:
    """The bits of each value after the first few, by updating; NaN while the fit is degenerate."""
    if len(values) < min_observations:
        raise build_sample_size_error(len(values), min_observations)
    bits = np.full(len(values) - min_observations, np.nan)
    last: Predictive | None = None
    for index in range(min_observations, len(values)):
        try:
            last = last.update(values[index - 1 : index]) if last else fit(values[:index])
        except DegenerateError:
            continue
        bits[index - min_observations] = last.logpdf(values[index]) / -math.log(2)
    return bits
