"""The numeric form of a derivation with `correlation=`. Its cost is linear in the sample size."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NoReturn, override

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_transform
from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.correlated.model import CompiledFormulas, CorrelatedModel
from minimaxsym.predictive.correlated.predictive import CorrelatedPredictive, transform_series
from minimaxsym.predictive.form import Constants, NumericForm
from minimaxsym.predictive.scores import Scores
from minimaxsym.predictive.transformed import TransformedPredictive
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.marginal import MarginalLikelihood


class CorrelatedForm(NumericForm):
    def __init__(self, marginal: MarginalLikelihood) -> None:
        self.marginal, self._formulas = marginal, CompiledFormulas.from_marginal(marginal)
        self._get_cached_model = lru_cache(64)(self._create_model)

    @override
    def fit_observations(
        self, observations: Observations, constants: Constants
    ) -> CorrelatedPredictive:
        return CorrelatedPredictive.from_observations(self._get_model(constants), observations)

    def fit_constant_grid(
        self, observations: Observations, constants: Constants, rho: Array
    ) -> CorrelatedPredictive:
        """One fit for each value of `rho`, whose axes come before those of the samples."""
        model = self._get_model({**constants, "rho": 0})
        model = replace(model, rho=rho.reshape(*rho.shape, *[1] * observations.values.ndim))
        return CorrelatedPredictive.from_observations(model, observations)

    @override
    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        bits = self._score_series(read_observations(data, None, axis), constants, ["logpdf"])[0]
        return (bits if axis is None else np.moveaxis(bits, -1, axis)) / -math.log(2)

    @override
    def scores(self, data: object, constants: Constants) -> Scores:
        methods = ["logpdf", "cdf", "sf"]
        logs, below, above = self._score_series(read_observations(data), constants, methods)
        return Scores(logs / -math.log(2), below, above)

    @override
    def fit_summary(
        self, m: object, summaries: Mapping[str, object], constants: Constants
    ) -> NoReturn:
        raise MinimaxError("with correlation=, fit the values themselves, in their order")

    def _score_series(
        self, observations: Observations, constants: Constants, methods: list[str]
    ) -> Array:
        """Each method of the predictive at each next value; NaN while the earlier ones are tied."""
        model, start = self._get_model(constants), int(self.marginal.min_observations)
        if observations.size < start:
            raise build_sample_size_error(observations.size, start)
        with np.errstate(all="ignore"):
            x = transform_series(model, observations)[0]
            prefixes = model.scan_values(model.start_series(x[..., :1]), x[..., 1:])
            student = model.predict_next(prefixes.select_times(slice(start - 1, -1)))
            predictive = TransformedPredictive(student, model.transform)
            results = [
                getattr(predictive, name)(observations.values[..., start:]) for name in methods
            ]
        return np.where(student.scale > 0, results, np.nan)

    def _get_model(self, constants: Constants) -> CorrelatedModel:
        return self._get_cached_model(*self.marginal.family.bind_constants(constants).items())

    def _create_model(self, *constants: tuple[sp.Symbol, sp.Expr]) -> CorrelatedModel:
        family = self.marginal.family.substitute_constants(dict(constants))
        transform, rho = compile_transform(family.transform), np.array([float(sp.S(family.rho))])
        if not abs(rho[0]) < 1:
            raise MinimaxError(f"the constant rho={family.rho} rounds to {rho[0]:g} as a float")
        return CorrelatedModel(self.marginal, self._formulas, dict(constants), transform, rho)
