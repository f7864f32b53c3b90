"""Sequential code lengths for a form that has no cheaper update than a new fit."""

import math
from typing import override

import numpy as np
import sympy as sp

from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.predictive.form import Constants, DegenerateError, NumericForm
from minimaxsym.predictive.scores import Scores
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.predictive.vectors.form import VectorForm


class RefittingForm(NumericForm):
    def __init__(self, marginal: MarginalLikelihood) -> None:
        self.marginal, self.family = marginal, marginal.family

    @override
    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        if self.family.dim != 1:
            rows = VectorForm(self.marginal).read_data(data, axis, {})
            return self._score_series(rows.values, constants)[0] / -math.log(2)
        series = read_observations(data, None, axis).values
        logs = np.apply_along_axis(lambda row: self._score_series(row, constants)[0], -1, series)
        return (logs if axis is None else np.moveaxis(logs, -1, axis)) / -math.log(2)

    @override
    def scores(self, data: object, constants: Constants) -> Scores:
        if self.family.dim != 1:
            return super().scores(data, constants)
        values = read_observations(data).values
        logs = self._score_series(values, constants, ("logpdf", "logcdf", "logsf"))
        return Scores(logs[0] / -math.log(2), *np.exp(logs[1:]))

    def _score_series(
        self, values: Array, constants: Constants, methods: tuple[str, ...] = ("logpdf",)
    ) -> Array:
        """Each method at each value, given those before it; NaN while the posterior is improper."""
        dim = {self.family.dim: len(values)} if self.family.dim.is_Symbol else {}
        start, length = int(sp.S(self.marginal.min_observations).xreplace(dim)), values.shape[-1]
        if length < start:
            raise build_sample_size_error(length, start)
        logs = np.full((len(methods), length - start), np.nan)
        for index in range(start, length):
            try:
                fit = self.fit_observations(Observations(values[..., :index]), constants)
            except ImproperPosteriorError, DegenerateError:
                continue
            logs[:, index - start] = [getattr(fit, name)(values[..., index]) for name in methods]
        return logs
