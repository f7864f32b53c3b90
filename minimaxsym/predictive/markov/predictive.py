"""q* for the next value of a series with Markov errors."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple, Self, override

import numpy as np
lazy from scipy.optimize import minimize

from minimaxsym.data.conversion import to_integer
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.posterior.line.family import NumericFamily
from minimaxsym.posterior.markov.model import ChainModel, ChainNodes
from minimaxsym.posterior.markov.transition import Transition
from minimaxsym.posterior.nodes import Nodes
from minimaxsym.posterior.posterior import ImproperPosteriorError, Posterior, PosteriorComponent
from minimaxsym.predictive.distribution import FloatOrArray
from minimaxsym.predictive.markov.paths import (
    SeriesPredictive,
    StateMixture,
    advance_chain,
    estimate_bulk,
    predict_steps,
)
from minimaxsym.predictive.predictive import (
    Predictive,
    Seed,
    Size,
    check_draw_count,
    create_generator,
)
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.haar import has_exact_coverage

_MAX_DISTANCE = 1e7  # in interquartile ranges; beyond it a power tail is extrapolated


class ChainFamily(NamedTuple):
    """A family whose constants have values."""

    family: Family
    numeric_family: NumericFamily  # that of the first error
    transition: Transition


class NextValue(Predictive):
    """On the scale where the group acts. The posterior's values are (x − origin) / unit."""

    name = "Markov predictive"

    def __init__(self, chain: ChainFamily, x: Array) -> None:
        family = chain.numeric_family
        self.origin, self._image = x[-1] * family.has_location, [*map(float, chain.family.image)]
        size = np.abs(x - self.origin).max() if family.has_scale else 1.0
        self.unit = float(np.ldexp(0.5, np.frexp(size)[1]))
        log_prior_ratio = family.log_prior_ratio and partial(
            _compute_log_prior, family, self.origin, self.unit
        )
        self.model = ChainModel(
            family, chain.transition, (x - self.origin) / self.unit, log_prior_ratio
        )
        self.posterior = Posterior([PosteriorComponent(self.model)], self.unit)

    def convert_nodes(self, nodes: Nodes) -> ChainNodes:
        """From the model's units to those of x."""
        x, log_rate = self.origin + self.unit * nodes.x, nodes.log_rate - np.log(self.unit)
        return ChainNodes(x, nodes.origin, nodes.offset, nodes.rate / self.unit, log_rate)

    def draw_nodes(self, uniforms: Array) -> ChainNodes:
        return self.convert_nodes(self.posterior.components[0].rule.draw_nodes(uniforms))

    @override
    def _logpdf(self, y: Array) -> Array:
        return self._compute_logs(y, None)

    @override
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        return self._compute_logs(y, upper)

    @override
    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        def estimate_tails(y: Array, sides: Array, _: Array) -> Sequence[Array]:
            return self.posterior.estimate_tails(y - self.origin, sides)

        def compute_tails(y: Array, *_: Array) -> Sequence[Array]:
            return self._compute_logs(y, upper), self._compute_logs(y, None)

        arrays = (upper, *self._get_support(), *self._location_scale)
        sides, *rest = (np.full(p.size, value) for value in arrays)
        return search_quantiles(
            compute_tails,
            p.ravel(),
            sides,
            rest[:2],
            rest[2:],
            approximate=estimate_tails,
            tolerance=2e-6,
        ).reshape(p.shape)

    @override
    def _get_support(self) -> tuple[float, float]:
        return self._image[0], self._image[1]

    @override
    def _estimate_location_scale(self) -> tuple[float, float]:
        return self._location_scale

    @override
    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        """The slope of the log tail against the log distance, if that has settled."""
        centre, scale = self._location_scale
        x = (
            centre
            - self.origin
            + (2 * upper - 1) * scale * _MAX_DISTANCE * np.array([0.01, 0.1, 1])
        )
        if self.posterior.compute_log_tail(x[:1] / 1e3, upper)[0] < -300:
            return np.inf
        inner, outer = -np.diff(self.posterior.compute_log_tail(x, upper)) / np.log(10)
        return outer.round(4) if outer < 1.05 * inner else np.inf

    @cached_property
    def _location_scale(self) -> tuple[float, float]:
        nodes = self.draw_nodes((np.arange(25) + 0.5) / 25)
        return estimate_bulk(self.model.future, nodes, nodes.offset)

    def _compute_logs(self, y: Array, upper: bool | None) -> Array:
        """A log tail, or the log density if `upper` is None."""
        (centre, scale), flat = self._location_scale, np.ravel(y)
        limit = _MAX_DISTANCE * scale
        x, index = np.unique(
            flat.clip(centre - limit, centre + limit) - self.origin, return_inverse=True
        )
        logs = (
            self.posterior.logpdf(x) if upper is None else self.posterior.compute_log_tail(x, upper)
        )
        logs = logs[index]
        for side in (False, True) if upper is None else (upper,):
            if (is_far := (distances := (2 * side - 1) * (flat - centre)) > limit).any():
                power = self._tail_indices[side] + (upper is None)
                logs[is_far] -= power * np.log(distances[is_far] / limit)
        return logs.reshape(np.shape(y))


class ChainPredictive(SeriesPredictive):
    """The next value, given nodes from which paths and later steps are drawn."""

    _transition: Transition

    @abstractmethod
    def _draw_nodes(self, uniforms: Array) -> Nodes: ...

    @override
    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        shape, length = self._read_size(size), 1 if n is None else to_integer(n, "n")
        check_draw_count((*shape, length))
        uniforms = create_generator(random_state).uniform(2.0**-54, 1, (*shape, length + 1))
        with np.errstate(all="ignore"):
            nodes = self._draw_nodes(uniforms[..., :1])
            errors = advance_chain(self._transition, nodes.offset[..., 0], uniforms[..., 1:])
            paths = self._transform.invert_values(nodes.compute_y(errors))
        return paths[..., 0][()] if n is None else paths

    @override
    def _predict_ahead(self, steps: Array) -> Predictive:
        return predict_steps(self, self._transition, self._draw_nodes, steps)


class MarkovPlugIn(ChainPredictive):
    def __init__(self, fit: MarkovPredictive, node: ChainNodes) -> None:
        self._transition, self._node, self._fit = fit._transition, node, fit
        super().__init__(
            StateMixture(fit._transition, node, node.offset, fit._next), fit._transform
        )
        self.name, self.m = "maximum-likelihood plug-in", fit.m
        self.location, self.scale = node.compute_y(0.0)[0], 1 / node.rate[0]

    @cached_property
    def plug_in(self) -> Predictive:
        return self

    @override
    def _draw_nodes(self, uniforms: Array) -> Nodes:
        return self._node.take(np.zeros(uniforms.shape, int))

    @override
    def _condition_on(self, y: FloatOrArray) -> Predictive:
        x, node = self._transform.forward(np.reshape(y, 1)), self._node
        return MarkovPlugIn(
            self._fit, ChainNodes(x, node.origin, node.compute_z(x), node.rate, node.log_rate)
        )


class MarkovPredictive(ChainPredictive):
    def __init__(self, chain: ChainFamily, observations: Observations) -> None:
        _check_series(observations, chain.numeric_family.min_observations)
        self._chain, self._values, self.family = chain, observations.values.copy(), chain.family
        self._transition, transform = chain.transition, chain.numeric_family.transform
        with np.errstate(all="ignore"):
            self._next = NextValue(chain, transform.transform_data(self._values))
        super().__init__(self._next, transform)
        self.name = f"{self.family.name or self.family.group.name} predictive with Markov errors"
        self.m, self.exact_coverage = len(self._values), has_exact_coverage(self.family)

    @property
    @override
    def log_marginal(self) -> np.float64:
        return self._convert_log_density(
            self._next.posterior.log_total, self.family.group.has_location
        )

    @cached_property
    def plug_in(self) -> Predictive:
        return MarkovPlugIn(self, self._next.convert_nodes(self._mle))

    @property
    def max_log_likelihood(self) -> float:
        with np.errstate(all="ignore"):
            return self._convert_log_density(
                self._next.model.compute_log_likelihood(self._mle)[0], False
            )

    @override
    def _draw_nodes(self, uniforms: Array) -> Nodes:
        return self._next.draw_nodes(uniforms)

    @override
    def _joint_logpdf(self, block: Array) -> FloatOrArray:
        if block.ndim > 1:
            return np.array([*map(self._joint_logpdf, block)])
        if not self._transform.contains_values(block).all():
            return -np.inf
        try:
            return self._update(Observations(block)).log_marginal - self.log_marginal
        except ImproperPosteriorError as error:
            return error.log_marginal

    @override
    def _update(self, observations: Observations) -> MarkovPredictive:
        return MarkovPredictive(self._chain, Observations(self._values).concatenate(observations))

    @override
    def _merge(self, other: Self) -> Predictive:
        raise MinimaxError(
            "merge joins independent samples, but with transition= a fit is of one series; give "
            "update the values that follow"
        )

    def _convert_log_density(self, log_density: float, has_location: bool) -> np.float64:
        """From the model's units to the data's. A flat location absorbs one factor of the unit."""
        log_jacobian = self._transform.log_jacobian(self._values).sum()
        return log_density + log_jacobian - (self.m - has_location) * np.log(self._next.unit)

    @cached_property
    def _mle(self) -> ChainNodes:
        """By the simplex method from the best node, since the maximum may lie on a kink."""
        model, nodes = self._next.model, self._next.posterior.components[0].rule.nodes
        widths = np.array(model.estimate[3:]) * (model.family.has_location, model.family.has_scale)

        def build_node(steps: Array) -> ChainNodes:
            return model.build_nodes(*(start + widths * steps)[:, None])

        def compute_loss(steps: Array) -> float:
            return -max(model.compute_log_likelihood(build_node(steps))[0], -1e300)

        with np.errstate(all="ignore"):
            best = nodes.take(np.array(model.compute_log_likelihood(nodes).argmax()))
            start = np.array(
                [best.compute_z(model.estimate.pivot) * model.family.has_location, best.log_rate]
            )
            options = {"xatol": 1e-8, "fatol": 1e-12, "initial_simplex": np.eye(3, 2) / 4}
            steps = minimize(compute_loss, np.zeros(2), method="Nelder-Mead", options=options).x
        if not np.abs(steps * (widths > 0)).max() < 50:
            raise MinimaxError("plug_in needs a maximum of the likelihood, but none was found")
        return build_node(steps)


def _check_series(observations: Observations, min_observations: int) -> None:
    if observations.is_censored:
        raise MinimaxError(
            "with transition=, a censored value would add one more integral; give exact values"
        )
    if observations.counts is not None:
        raise MinimaxError("with transition=, list each value in its order, without counts=")
    if observations.size < min_observations:
        raise build_sample_size_error(observations.size, min_observations)


def _compute_log_prior(family: NumericFamily, origin: float, unit: float, nodes: Nodes) -> Array:
    assert family.log_prior_ratio
    return family.log_prior_ratio(
        origin + unit * nodes.compute_y(0.0), np.log(unit) - nodes.log_rate
    )
