"""The contract of every predictive distribution."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self
lazy import html

import numpy as np
lazy import pandas as pd
lazy import sympy as sp
lazy from matplotlib.figure import Figure
lazy from scipy.stats import CensoredData

from minimaxsym.data.conversion import to_finite_float, to_float_array, to_fraction, to_integer
from minimaxsym.data.observations import (
    Censoring,
    DataOptions,
    Observations,
    collect_options,
    read_observations,
)
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.limit_methods import LimitMethods
from minimaxsym.predictive.limits import read_level
lazy from minimaxsym.formatting import format_number
lazy from minimaxsym.predictive.parameters import ParameterEstimate, build_parameter_table
lazy from minimaxsym.predictive.plots import plot_distributions
lazy from minimaxsym.symbols import y as y_symbol

type Data = RealValues | Iterable[RealValues] | CensoredData
type Size = int | Sequence[int] | None
type RandomSource = np.random.Generator | np.random.RandomState
type Seed = int | np.integer | Sequence[int] | np.random.SeedSequence | RandomSource | None

MAX_DRAWS = 2**31
MAX_MEAN_COUNT = 10**5
_SUMMARY_PROBABILITIES = {"2.5%": 0.025, "25%": 0.25, "median": 0.5, "75%": 0.75, "97.5%": 0.975}


class Predictive(LimitMethods):
    """A predictive distribution for one future value, used as a frozen SciPy distribution.

    Attributes
    ----------
    name : str
        The distribution, with its parameters where it has a name.
    m : int
        The number of observations, censored ones included.
    shape : tuple of int
        The shape of the samples, if several were fitted at once.
    dim : int
        The number of coordinates of one observation.
    exact_coverage : bool
        Whether limits hold with exactly their stated probability, whatever the parameters.
    is_proper : bool
        False only for a test with no failures, which gives one-sided bounds but no distribution.
    integrated_constants : dict
        For each constant that had a prior: that prior, its range and the constant's posterior.
    error : float
        A bound on the numerical error of a probability, where it can exceed 1e-9; otherwise 0.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> fit = mm.derive("normal").fit([1, 2, 3, 4, 5])
    >>> fit.m, fit.exact_coverage
    (5, True)
    """

    dim: int = 1
    is_proper: bool = True
    integrated_constants: Mapping[str, Any] = MappingProxyType({})

    def _joint_logpdf(self, block: Array) -> FloatOrArray:
        """log q* of two or more finite values on the last axis."""
        return self._apply_chain_rule(block, lambda conditional, y: conditional.logpdf(y))

    def _condition_on(self, y: FloatOrArray) -> Predictive:
        """The predictive of the next value of a block, given this one."""
        return self.update(np.asarray(y)[..., None])

    def _sample_paths(self, uniforms: Array) -> Array:
        """Future paths along the last axis, from independent uniform draws of the same shape."""
        paths = np.empty_like(uniforms)
        for index in np.ndindex(uniforms.shape[: -1 - len(self.shape)]):
            conditional: Predictive = self
            for step in range(uniforms.shape[-1]):
                if step:
                    conditional = conditional._condition_on(paths[index][..., step - 1])
                paths[index][..., step] = conditional.ppf(uniforms[index][..., step])
        return paths

    def _export_source(self, language: str, name: str) -> str:
        raise MinimaxError(f"this {self.name} cannot be exported")

    def _estimate_parameters(self, level: float) -> dict[str, ParameterEstimate]:
        raise MinimaxError(f"this {self.name} has no table of parameters")

    def _plot_probability(self, observations: Observations | None, level: float) -> Figure:
        raise MinimaxError(f"this {self.name} has no probability plot")

    def _predict_mean(self, n: int) -> Predictive:
        raise MinimaxError(f"this {self.name} has no predictive of a mean")

    def _predict_survivors(self, age: float | None, remaining: bool) -> Predictive:
        raise MinimaxError(f"this {self.name} has no surviving units")

    def _predict_ahead(self, steps: Array) -> Predictive:
        """The predictive of Y[m + steps]. Exchangeable future values all have this one."""
        return self

    def _update(self, observations: Observations) -> Predictive:
        """The predictive given these too. They are not empty, and broadcast to `shape`."""
        raise MinimaxError(f"this {self.name} cannot be updated; fit all the data again")

    def _merge(self, other: Self) -> Predictive:
        """The predictive given the data of both, which have the same `shape`."""
        raise MinimaxError(f"this {self.name} cannot be merged; fit all the data together")

    @property
    def _general_form(self) -> Predictive:
        """The same predictive, in the class that can merge with every other fit of its family."""
        return self

    @cached_property
    def expr(self) -> sp.Expr:
        """q* for these data, exact, in `mm.y`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).expr
        sqrt(3)/(8*((y - 3)**2/12 + 1)**(5/2))
        """
        raise MinimaxError(f"this {self.name} has no formula")

    @cached_property
    def plug_in(self) -> Predictive:
        """The family at its maximum-likelihood parameters; for a mixture, the leading model's.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).plug_in.var(), 5)
        2.0
        """
        raise MinimaxError(f"this {self.name} has no plug-in distribution")

    @property
    def log_marginal(self) -> FloatOrArray:
        """log M of the data, in nats: their likelihood, integrated against the prior.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("exponential").fit([1, 2, 3]).log_marginal, 5)
        -4.68213
        """
        raise MinimaxError(f"this {self.name} has no log_marginal")

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The family's usual parameters: the `estimate`, and the `lower` and `upper` 95% bounds.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).parameters.round(3)
                   estimate  lower  upper
        parameter
        mean          3.000  1.037  4.963
        sd            1.414  0.947  4.543
        """
        return build_parameter_table(self.estimate_parameters())

    def estimate_parameters(self, level: float = 0.95) -> dict[str, ParameterEstimate]:
        """For each usual parameter, its maximum-likelihood estimate and a confidence interval.

        Parameters
        ----------
        level : float
            The confidence of the intervals, which have equal posterior tails.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("exponential").fit([1, 2, 3]).estimate_parameters(0.9)["rate"].upper, 5)
        1.0493
        """
        with np.errstate(all="ignore"):
            return self._estimate_parameters(read_level(level))

    def exact(self, point: RealValues) -> sp.Expr:
        """`expr` at one point, as an exact number.

        Parameters
        ----------
        point : number, or one vector
            A float is read as its shortest decimal.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").fit([1, 2, 3]).exact(2)
        81/512
        """
        to_finite_float(point, "the point")
        return self.expr.xreplace({y_symbol: sp.Rational(to_fraction(point))})

    def update(
        self,
        data: Data,
        *,
        counts: RealValues | None = None,
        censored: RealValues | None = None,
        left_censored: RealValues | None = None,
        upper_bounds: RealValues | None = None,
        censoring: Censoring | None = None,
    ) -> Predictive:
        """A new predictive that equals a fit to the earlier data and to these.

        Parameters
        ----------
        data : array_like or scipy.stats.CensoredData
            The new values: one row for each sample, if there are several.
        counts, censored, left_censored, upper_bounds, censoring : optional
            As in `Derivation.fit`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3]).update([4, 5])
        <Student-t with 4 degrees of freedom, centre 3 and scale 1.73205>
        """
        options = collect_options(counts, censored, left_censored, upper_bounds, censoring)
        observations = self._read_new_data(data, options)
        return self._update(observations) if observations.values.size else self

    def merge(self, other: Predictive) -> Predictive:
        """A new predictive that equals a fit to the data of both.

        Parameters
        ----------
        other : Predictive
            A fit of the same family, with the same constants and shape.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> normal = mm.derive("normal")
        >>> normal.fit([1, 2, 3]).merge(normal.fit([4, 5]))
        <Student-t with 4 degrees of freedom, centre 3 and scale 1.73205>
        """
        if isinstance(other, Predictive) and (other.shape, other.dim) == (self.shape, self.dim):
            if type(other) is type(self):
                return self._merge(other)
            if type(other._general_form) is type(self._general_form):
                return self._general_form._merge(other._general_form)
        raise MinimaxError(
            f"merge needs a predictive of the same family, constants and shape as {self!r}, "
            f"not {other!r:.100}"
        )

    def predict_ahead(self, steps: RealValues) -> Predictive:
        """The predictive of the value `steps` after the last observed one.

        Parameters
        ----------
        steps : int or array_like of int
            1 is the next value. With dependent errors, an array gives one distribution for each
            entry; with independent errors, every future value has this same distribution.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).predict_ahead(3).median()
        3.0
        """
        array = to_float_array(steps, "steps")
        if not (array.size and np.all((array >= 1) & (array <= 2**53) & (array == array.round()))):
            raise MinimaxError(f"steps must be whole numbers from 1 to 2^53, not {steps!r:.60}")
        self._broadcast_shape(array.shape, "steps")
        return self._predict_ahead(array)

    def predict_mean(self, n: int) -> Predictive:
        """The predictive of the mean of the next n values, on the scale where the group acts.

        For the log-normal, that is their geometric mean. In its `limit`, n counts such means.

        Parameters
        ----------
        n : int
            The number of values in the mean.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).predict_mean(4).ppf(0.95), 5)
        5.26116
        """
        if (n := to_integer(n, "n")) > MAX_MEAN_COUNT:
            raise MinimaxError(f"n must be at most {MAX_MEAN_COUNT:,}, not {n:,}; use bound_mean")
        return self if n == 1 else self._predict_mean(n)

    def predict_survivors(self, age: float | None = None, remaining: bool = False) -> Predictive:
        """The predictive of a right-censored unit's own value.

        With several ages, the unit is chosen at random. In its `limit`, n is the number of the
        units, and k counts them: `limit(level, "upper", k=3)` bounds their third failure.

        Parameters
        ----------
        age : float, optional
            Selects the units that are censored at this value; by default, all.
        remaining : bool
            Whether each unit's value is measured from its own age.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("exponential").fit([3, 7, 10], counts=[1, 1, 4], censored=[0, 0, 1])
        >>> round(fit.predict_survivors(remaining=True).median(), 5)
        20.71068
        """
        return self._predict_survivors(age, bool(remaining))

    def rvs(
        self, size: Size = None, random_state: Seed = None, *, n: int | None = None
    ) -> FloatOrArray:
        """Independent draws of the next value, or of paths of the next n.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the draws, which ends with `shape`.
        random_state : int, Generator or RandomState, optional
            The seed, or the source of random numbers.
        n : int, optional
            The length of each path, along a new last axis. The values of a path are dependent,
            since they share the unknown parameters.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).rvs(100, random_state=0, n=4).shape
        (100, 4)
        """
        shape = self._read_size(size) + (() if n is None else (to_integer(n, "n"),))
        check_draw_count(shape)
        uniforms = np.asarray(create_generator(random_state).uniform(2.0**-54, 1, shape))
        return self.ppf(uniforms) if n is None else self._sample_paths(uniforms)

    def joint_logpdf(self, block: RealValues) -> FloatOrArray:
        """log q* of several future values together.

        Parameters
        ----------
        block : array_like
            Future values along the last axis.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).joint_logpdf([2, 6]), 5)
        -4.91488
        """
        values = self._read_block(block)
        if values.shape[-1] <= 1:
            return self.logpdf(values[..., 0]) if values.size else np.zeros(self.shape)[()]
        finite = np.isfinite(values).all(-1)
        with np.errstate(all="ignore"):
            if finite.all():
                return np.asarray(self._joint_logpdf(values))[()]
            placeholder = np.expand_dims(self._estimate_location_scale()[0], -1)
            result = self._joint_logpdf(np.where(finite[..., None], values, placeholder))
        return np.where(finite, result, np.where(np.isnan(values).any(-1), np.nan, -np.inf))[()]

    def code_length(self, block: RealValues, resolution: float | None = None) -> FloatOrArray:
        """The bits for a block of future values: minus the base-2 log of their joint density.

        Parameters
        ----------
        block : array_like
            Future values along the last axis.
        resolution : float, optional
            The step to which the values are rounded. Each then costs the probability of its cell,
            given the values before it, as in a real code.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).code_length([3.2], 0.1), 5)
        5.54169
        """
        if resolution is None:
            return 0.0 - self.joint_logpdf(block) / math.log(2)
        if (step := to_finite_float(resolution, "resolution")) <= 0:
            raise MinimaxError(f"resolution must be positive, not {step:g}")
        with np.errstate(all="ignore"):
            log_mass = self._compute_joint_log_mass(self._read_block(block), step)
        return 0.0 - np.asarray(log_mass)[()] / math.log(2)

    def plot(self, data: Data | None = None) -> Figure:
        """A Matplotlib figure of the density, with the plug-in density.

        Parameters
        ----------
        data : array_like, optional
            Values to draw beside the predictive.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).plot([1, 2, 3, 4, 5]).axes[0].get_ylabel()
        'density'
        """
        return plot_predictives({self.name: (self, _read_values(data))})

    def plot_return_levels(self, data: Data | None = None, longest: float = 100) -> Figure:
        """A Matplotlib figure of the level that one value in T exceeds.

        Parameters
        ----------
        data : array_like, optional
            Values to draw beside the predictive.
        longest : float
            The greatest return period T.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).plot_return_levels().axes[0].get_xlabel()
        'return period'
        """
        return plot_predictives({self.name: (self, _read_values(data))}, longest)

    def plot_probability(self, data: Data | None = None, level: float = 0.95) -> Figure:
        """A Matplotlib figure on the family's probability paper, with confidence intervals.

        Parameters
        ----------
        data : array_like or scipy.stats.CensoredData, optional
            The values to draw; by default, those that were fitted.
        level : float
            The confidence of the interval around each quantile.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("weibull").fit([3, 7, 9, 9], censored=[0, 0, 0, 1]).plot_probability()
        <Figure size 640x480 with 1 Axes>
        """
        observations = None if data is None else read_observations(data, censored=None)
        with np.errstate(all="ignore"):
            return self._plot_probability(observations, read_level(level))

    def export(self, language: str, name: str = "q") -> str:
        """Standalone source text whose `q_init` gives the state of this fit.

        Parameters
        ----------
        language : {"python", "c", "r"}
            The target.
        name : str
            The prefix of every exported function.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> "q_ppf" in mm.derive("gumbel").fit([1, 2, 4]).export("c")
        True
        """
        return self._export_source(language, name)

    def __repr__(self) -> str:
        return f"<{self.name}{f', shape {self.shape}' if self.shape else ''}>"

    def _repr_html_(self) -> str | None:
        title = f"<p><b>{html.escape(self.name)}</b></p>"
        if self.shape:
            return f"{title}<p>One for each of an array of shape {self.shape}.</p>"
        header = "".join(f"<th>{label}</th>" for label in _SUMMARY_PROBABILITIES)
        quantiles = self.ppf([*_SUMMARY_PROBABILITIES.values()])
        cells = "".join(f"<td>{format_number(value)}</td>" for value in quantiles)
        return f"{title}<table><tr>{header}</tr><tr>{cells}</tr></table>"

    def _read_new_data(self, data: object, options: DataOptions) -> Observations:
        axis = -1 if self.shape else None
        if self.shape and (np.isscalar(data) or getattr(data, "shape", None) == ()):
            data = [data]
        options.setdefault("censored", None)
        observations = read_observations(data, axis=axis, name="the new data", **options)
        if self._broadcast_shape(observations.shape, "the new data") != self.shape:
            raise MinimaxError(
                f"the new data must fit the shape of the samples, {self.shape}, but have shape "
                f"{observations.values.shape}"
            )
        return observations

    def _read_block(self, block: object) -> Array:
        values = np.atleast_1d(to_float_array(block, "the block"))
        if not self.shape and values.shape[1:] == (1,):
            return values[:, 0]
        self._broadcast_shape(values.shape[:-1], "the block, without its last axis,")
        return values

    def _read_size(self, size: Size) -> tuple[int, ...]:
        if size is None:
            return self.shape
        shape = tuple(to_integer(length, "size", 0) for length in np.atleast_1d(size).tolist())
        if self._broadcast_shape(shape, "the draws") != shape:
            raise MinimaxError(f"size={size} must end with the shape of the samples, {self.shape}")
        return shape

    def _apply_chain_rule(
        self, block: Array, log_term: Callable[[Predictive, FloatOrArray], FloatOrArray]
    ) -> FloatOrArray:
        """The sum of a log probability of each value of a block, given the values before it."""
        if block.ndim > 1 and not self.shape:
            return np.array([self._apply_chain_rule(row, log_term) for row in block])
        conditional: Predictive = self
        total = np.zeros(self.shape)
        for step in range(block.shape[-1]):
            if step:
                if not (possible := np.isfinite(total)).any():
                    break
                placeholder = conditional._estimate_location_scale()[0]
                previous = np.where(possible, block[..., step - 1], placeholder)
                conditional = conditional._condition_on(previous)
            total = total + log_term(conditional, block[..., step])
        return total

    def _compute_joint_log_mass(self, block: Array, step: float) -> FloatOrArray:
        return self._apply_chain_rule(block, lambda each, y: each._compute_log_mass(y, step))

    def _compute_log_mass(self, y: FloatOrArray, step: float) -> Array:
        """log P(|Y − y| < step / 2)."""
        return self._compute_interval_log_mass(y - step / 2, y + step / 2, step)


def get_plug_in(predictive: Predictive) -> Predictive | None:
    """The plug-in distribution, or None if there is none or the likelihood has no maximum."""
    try:
        plug_in = predictive.plug_in
    except MinimaxError:
        return None
    with np.errstate(all="ignore"):
        return None if np.isnan(plug_in._estimate_location_scale()[0]).all() else plug_in


def plot_predictives(
    panels: Mapping[str, tuple[Predictive, Array | None]], longest: float | None = None
) -> Figure:
    """The density of each titled predictive or, given `longest`, its return levels, with data."""
    panels_with_plug_in = {
        title: (predictive, None if predictive.shape else get_plug_in(predictive), values)
        for title, (predictive, values) in panels.items()
    }
    return plot_distributions(panels_with_plug_in, longest)


def _read_values(data: Data | None) -> Array | None:
    return None if data is None else read_observations(data).values


def check_draw_count(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_DRAWS:
        raise MinimaxError(
            f"cannot draw more than 2^31 values at once, as for shape {shape}; draw them in batches"
        )


def create_generator(seed: Seed) -> RandomSource:
    if isinstance(seed, np.random.RandomState):
        return seed
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise MinimaxError(
            f"random_state must be a non-negative integer or a NumPy Generator, not {seed!r}"
        ) from None
