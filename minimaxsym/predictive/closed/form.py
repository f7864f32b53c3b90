"""The numeric form of a derivation in closed form."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

import numpy as np

from minimaxsym.data.observations import DataOptions, Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.binding import BoundMarginal, LineForm
from minimaxsym.predictive.closed.exact import ExactSample, get_exact_sample
from minimaxsym.predictive.closed.model import ClosedModel, get_closed_model
from minimaxsym.predictive.closed.predictive import ClosedPredictive
from minimaxsym.predictive.closed.reduction import reduce_floats, reduce_observations
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.scores import Scores
lazy from minimaxsym.predictive.closed.dask import reduce_dask_array
lazy from minimaxsym.predictive.closed.scan import score_sequence
lazy from minimaxsym.predictive.closed.summaries import reduce_summaries
lazy from minimaxsym.predictive.integral.form import IntegralForm
lazy from minimaxsym.symbolic.conditions import build_sample_size_error

_MAX_SHORT_LENGTH = 200  # up to this many values, plain Python reduces a sample faster than NumPy
_PLAIN_TYPES = frozenset((float, int))


class ClosedForm(LineForm):
    """Fits by generated code, and by quadrature where the formula does not cover the data."""

    def fit(
        self,
        data: object,
        constants: Constants,
        axis: int | None = None,
        **options: Unpack[DataOptions],
    ) -> Predictive:
        """Short lists and Dask arrays are reduced without conversion to one NumPy array."""
        bound = self._bind_constants(constants)
        if options.keys() <= {"counts"} and not bound.formula_messages:
            model, counts = get_closed_model(bound), options.get("counts")
            if counts is None and axis is None and (values := _copy_short_list(data)):
                is_float = type(data) is np.ndarray and data.dtype == float
                floats = values if is_float else _convert_to_floats(values)
                if state := reduce_floats(model, floats):
                    return ClosedPredictive(model, state, ExactSample(values))
            if type(data).__module__.startswith("dask."):
                model.validate_state(state := reduce_dask_array(model, data, counts, axis))
                return ClosedPredictive(model, state)
        return super().fit(data, constants, axis, **options)

    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        bound = self._bind_constants(constants)
        if not observations.is_censored:
            with _suppress_formula_errors(bound):
                model = get_closed_model(bound)
                _check_size(bound, observations)
                model.validate_state(state := reduce_observations(model, observations))
                return ClosedPredictive(model, state, get_exact_sample(observations))
        return IntegralForm(bound).fit_observations(observations, constants)

    def fit_summary(
        self, m: object, summaries: Mapping[str, object], constants: Constants
    ) -> Predictive:
        model = self.get_model(constants)
        return ClosedPredictive(model, reduce_summaries(model, m, summaries), from_summary=True)

    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        bound, observations = self._bind_constants(constants), read_observations(data, None, axis)
        if (scores := _score_sequence(bound, observations, with_tails=False)) is None:
            bits = IntegralForm(bound).code_lengths(observations.values, constants, -1)
        else:
            bits = scores[0]
        return bits if axis is None else np.moveaxis(bits, -1, axis)

    def scores(self, data: object, constants: Constants) -> Scores:
        bound, observations = self._bind_constants(constants), read_observations(data)
        if (scores := _score_sequence(bound, observations, with_tails=True)) is None:
            return IntegralForm(bound).scores(observations.values, constants)
        return Scores(scores[0], *np.exp(scores[1:]))

    def get_model(self, constants: Constants) -> ClosedModel:
        return get_closed_model(self._bind_constants(constants))


@contextmanager
def _suppress_formula_errors(bound: BoundMarginal) -> Iterator[None]:
    """Leave the block if the formula does not cover the data, though the marginal may exist."""
    try:
        yield
    except MinimaxError as error:
        if not str(error).endswith(bound.formula_messages):
            raise


def _score_sequence(
    bound: BoundMarginal, observations: Observations, with_tails: bool
) -> Array | None:
    """None if the formula does not cover every prefix."""
    _check_size(bound, observations)
    with _suppress_formula_errors(bound):
        scores = score_sequence(get_closed_model(bound), observations, with_tails)
        if not (bound.formula_messages and np.isnan(scores).any()):
            return scores
    return None


def _check_size(bound: BoundMarginal, observations: Observations) -> None:
    if observations.size < bound.min_observations:
        raise build_sample_size_error(observations.size, bound.min_observations)
    if not observations.values.size:
        raise MinimaxError(f"there are no samples to fit: their shape is {observations.shape}")


def _copy_short_list(data: object) -> list[float] | None:
    """A copy of the data, if they are a few plain numbers."""
    if type(data) is np.ndarray:
        is_plain = data.ndim == 1 and (data.dtype == float or data.dtype.kind == "i")
        return data.tolist() if is_plain and len(data) <= _MAX_SHORT_LENGTH else None
    if isinstance(data, (list, tuple)) and len(data) <= _MAX_SHORT_LENGTH:
        return list(data) if _PLAIN_TYPES.issuperset(map(type, data)) else None
    return None


def _convert_to_floats(values: list[float]) -> list[float]:
    try:
        return list(map(float, values))
    except OverflowError:
        return []
