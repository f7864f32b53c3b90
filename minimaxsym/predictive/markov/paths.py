"""The distribution of a chain's next value, as a mean over sampled parameters and states."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NoReturn, override

import numpy as np
lazy from scipy.stats import qmc

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import convert_logit_to_log_tail
from minimaxsym.posterior.markov.transition import Transition
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.predictive.counting import logit
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.stack import StackedPredictive
from minimaxsym.predictive.transformed import TransformedPredictive
from minimaxsym.predictive.weighted_sum import WeightedSumPredictive

MAX_STEPS = 200
_COPY_COUNT, _STANDARD_ERRORS = 8, 4.5  # independent point sets, whose spread gives the error


class SeriesPredictive(TransformedPredictive):
    """The distribution of one value of a series. Later values are not independent copies of it."""

    @property
    @override
    def _population(self) -> NoReturn:
        raise MinimaxError(
            "with transition=, future values stay dependent given the parameters, and need not "
            "share one distribution, so there are no confidence bounds and no limits on several "
            "values; use n=1 with predict_ahead, or count over the paths of rvs(size, n=n)"
        )

    @override
    def _predict_mean(self, n: int) -> NoReturn:
        raise MinimaxError(
            "with transition=, average the paths of rvs(size, n=n) for a future mean"
        )

    @override
    def _predict_ahead(self, steps: Array) -> Predictive:
        raise MinimaxError("predict_ahead counts from the last observed value; call it on the fit")


class LaterValue(SeriesPredictive):
    def __init__(self, mixture: StateMixture, first: SeriesPredictive, step: int) -> None:
        super().__init__(mixture, first._transform)
        self.m, self.exact_coverage = first.m, first.exact_coverage
        self.name, self._first, self._step = f"{first.name}, {step} steps ahead", first, step

    @cached_property
    def plug_in(self) -> Predictive:
        return self._first.plug_in.predict_ahead(self._step)


class StateMixture(WeightedSumPredictive):
    """Equal weights. `nodes` are in the data's units, and `states` are the previous errors."""

    name = "Markov predictive"

    def __init__(
        self, transition: Transition, nodes: Nodes, states: Array, parent: Predictive
    ) -> None:
        self._transition, self._parent = transition, parent
        self._nodes, self._states = nodes, states
        self.term_count = len(states)
        if len(states) > 1:
            centre, scale = self._estimate_location_scale()
            logs = self._compute_log_terms(
                centre + scale * np.linspace(-1.5, 1.5, 7), states, False
            )
            copies = np.exp(logs).reshape(len(logs), _COPY_COUNT, -1).sum(-1)
            self.error = float(
                _STANDARD_ERRORS * math.sqrt(_COPY_COUNT) * copies.std(1, ddof=1).max()
            )

    @override
    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        z, log_weight = self._nodes.compute_z(y[:, None]), -math.log(self.term_count)
        if upper is None:
            return self._transition.logpdf(z, self._states) + (self._nodes.log_rate + log_weight)
        return (
            convert_logit_to_log_tail(self._transition.logit_cdf(z, self._states), upper)
            + log_weight
        )

    @override
    def _get_support(self) -> tuple[float, float]:
        return self._parent._get_support()

    @override
    def _get_tail_index(self, upper: bool) -> Array:
        """A sample of the parameters cannot show the heavy tail that they cause."""
        own = super()._get_tail_index(upper)
        return own if self.term_count == 1 else np.minimum(own, self._parent._tail_indices[upper])

    @override
    def _estimate_location_scale(self) -> tuple[float, float]:
        return self._location_scale

    @cached_property
    def _location_scale(self) -> tuple[float, float]:
        index = np.arange(0, self.term_count, 1 + self.term_count // 100)
        return estimate_bulk(self._transition, self._nodes.take(index), self._states[index])


def estimate_bulk(transition: Transition, nodes: Nodes, states: Array) -> tuple[float, float]:
    """Roughly, the median and the interquartile range of the next value."""
    values = nodes.compute_y(transition.invert_logit_cdf(np.array([[-1.1], [0], [1.1]]), states))
    return float(np.median(values[1])), float(np.ptp(np.quantile(values, [0.17, 0.83])))


def advance_chain(transition: Transition, states: Array, uniforms: Array) -> Array:
    """The errors of further steps, one for each entry of the last axis of `uniforms`."""
    errors = np.empty(uniforms.shape)
    for step in range(uniforms.shape[-1]):
        errors[..., step] = states = transition.invert_logit_cdf(logit(uniforms[..., step]), states)
    return errors


def predict_steps(
    first: SeriesPredictive,
    transition: Transition,
    draw_nodes: Callable[[Array], Nodes],
    steps: Array,
) -> Predictive:
    """Simulate the values between on scrambled Sobol' points; only the last step is exact."""
    if (count := int(steps.max())) > MAX_STEPS:
        raise MinimaxError(f"with transition=, steps must be at most {MAX_STEPS}, not {count}")
    size = transition.path_count // _COPY_COUNT
    uniforms = np.vstack([qmc.Sobol(count, rng=seed).random(size) for seed in range(_COPY_COUNT)])
    nodes, parts = draw_nodes(uniforms[:, 0]), list[Predictive]()
    with np.errstate(all="ignore"):
        states = advance_chain(transition, nodes.offset, uniforms[:, 1:].clip(1e-12, 1 - 1e-12))
        for step in steps.astype(int).flat:
            part = first
            if step > 1:
                mixture = StateMixture(
                    transition, nodes, states[:, step - 2].copy(), first._transformed
                )
                part = LaterValue(mixture, first, int(step))
            parts.append(part)
    return StackedPredictive(parts, steps.shape) if steps.ndim else parts[0]
