"""The methods of a frozen SciPy distribution, built from a few primitives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.data.conversion import to_float_array, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.predictive.expectation import (
    MAX_ERROR,
    SupportMap,
    compute_max_distance,
    detect_divergence,
    evaluate_beside_poles,
    find_finite_range,
    integrate_support,
)
from minimaxsym.predictive.moments import Moments, integrate_moments

# A NumPy float, or an array if an argument or the `shape` has axes. The shape is known only at run
# time, and a union would make a type checker reject both `round(x)` and `x[0]`.
type FloatOrArray = Any
# NumPy's ArrayLike leaves out fractions, decimals and SymPy numbers.
type RealValues = ArrayLike | SupportsFloat | Sequence[RealValues]

MAX_MOMENT_ORDER = 100
_QUAD_OPTIONS = {"epsabs", "epsrel", "limit", "points", "maxp1", "limlst"}
_PANEL_PROBABILITIES = (1e-6, 1e-3, 0.03, 0.12, 0.33, 0.67, 0.88, 0.97, 1 - 1e-3, 1 - 1e-6)


class FrozenDistribution(ABC):
    """A continuous distribution on the line, or an array of them.

    A subclass supplies the four abstract primitives, and may override any other private method.
    Primitives run with NumPy's warnings off. Their float arrays broadcast against `shape` on the
    trailing axes, and lie within the support, ends included.
    """

    shape: tuple[int, ...] = ()  # of the samples, when several were fitted at once
    error: float = 0.0  # a bound on the error of a probability, where it can exceed 1e-9
    _accepts_scalar_probability = False  # whether `_compute_quantile` broadcasts one p itself

    @abstractmethod
    def _logpdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _compute_log_tail(self, y: Array, upper: bool) -> Array:
        """log P(Y > y) if `upper`, else log P(Y <= y)."""

    @abstractmethod
    def _get_support(self) -> tuple[FloatOrArray, FloatOrArray]: ...

    @abstractmethod
    def _estimate_location_scale(self) -> tuple[FloatOrArray, FloatOrArray]:
        """A point in the bulk and a rough positive scale, from which searches start."""

    def _estimate_quantiles(self, log_odds: Array) -> Array | None:
        """Rough, increasing quantiles from which searches start, if exact ones are costly."""
        return None

    def _get_breakpoints(self) -> list[FloatOrArray]:
        """Points inside the support at which the density is not smooth."""
        return []

    @property
    def _has_costly_tails(self) -> bool:
        """Whether moments integrate the density, which must then be bounded."""
        return False

    def _get_tail_index(self, upper: bool) -> FloatOrArray:
        """The order from which moments diverge on an unbounded side: a for a tail like |y|^-a."""
        centre, scale = self._support_map[:2]
        log_range = np.log(compute_max_distance(scale) / scale)
        distances = scale * np.exp(np.multiply.outer([4 / 6, 5 / 6, 1], log_range))
        logs = self.logpdf(centre + (distances if upper else -distances))
        inner, outer = -np.diff(logs, axis=0) / (log_range / 6) - 1
        index = np.where(outer < 0.95 * inner, 0, outer.round(6))
        return np.where((outer < 1.05 * inner) | (outer < 1e-3), index, np.inf)

    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        """The point with probability p, in (0, 1/2], above it (`upper`) or below it."""
        shape = np.broadcast_shapes(np.shape(p), self.shape)
        arrays = (p, upper, *self._get_support(), *self._estimate_location_scale())
        flat_p, sides, low, high, location, scale = (np.full(shape, a).ravel() for a in arrays)
        points = location.astype(float)

        def evaluate(y: Array, _: Array, index: Array) -> tuple[Array, Array]:
            if not self.shape:
                return self._compute_log_tail(y, upper), self._logpdf(y)
            points[index] = y
            y = points.reshape(shape)
            return self._compute_log_tail(y, upper).flat[index], self._logpdf(y).flat[index]

        quantiles = search_quantiles(evaluate, flat_p, sides, (low, high), (location, scale))
        return quantiles.reshape(shape)

    def _compute_moments(self, order: int) -> Moments:
        """The moments up to `order`, about a point in the bulk."""

        def compute_log_outer_tail(y: Array) -> Array:
            is_upper = y >= support_map.centre
            if self.shape:
                return np.where(is_upper, np.asarray(self.logsf(y)), np.asarray(self.logcdf(y)))
            return np.piecewise(y, [is_upper], [self.logsf, self.logcdf])

        support_map, is_density = self._support_map, self._has_costly_tails
        log_function = self.logpdf if is_density else compute_log_outer_tail
        points = self._panel_edges if is_density else self._get_breakpoints()
        indices = self._tail_indices
        return integrate_moments(order, support_map, points, indices, log_function, is_density)

    @cached_property
    def _mean_and_std(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            return self._compute_moments(2).compute_mean_and_std()

    def logpdf(self, y: RealValues) -> FloatOrArray:
        """The natural logarithm of the density.

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).logpdf([3, 10])
        array([-1.53014, -5.59505])
        """
        return self._evaluate_on_support(self._logpdf, y, -np.inf, -np.inf)

    def pdf(self, y: RealValues) -> FloatOrArray:
        """The density.

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).pdf([3, 10])
        array([0.21651, 0.00372])
        """
        return _exponentiate(self.logpdf(y))

    def logcdf(self, y: RealValues) -> FloatOrArray:
        """log P(Y ≤ y), accurate where the probability underflows.

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).logcdf([3, 10])
        array([-0.69315, -0.00782])
        """
        return self._evaluate_on_support(partial(self._clip_log_tail, False), y, -np.inf, 0)

    def logsf(self, y: RealValues) -> FloatOrArray:
        """log P(Y > y), accurate where the probability underflows.

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).logsf([3, 10])
        array([-0.69315, -4.85457])
        """
        return self._evaluate_on_support(partial(self._clip_log_tail, True), y, 0, -np.inf)

    def cdf(self, y: RealValues) -> FloatOrArray:
        """P(Y ≤ y).

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).cdf([3, 10])
        array([0.5    , 0.99221])
        """
        return _exponentiate(self.logcdf(y))

    def sf(self, y: RealValues) -> FloatOrArray:
        """P(Y > y).

        Parameters
        ----------
        y : array_like
            Points, which broadcast against `shape`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).sf([3, 10])
        array([0.5    , 0.00779])
        """
        return _exponentiate(self.logsf(y))

    def ppf(self, q: RealValues) -> FloatOrArray:
        """The quantile function: the inverse of `cdf`.

        Parameters
        ----------
        q : array_like
            Probabilities, which broadcast against `shape`. Outside [0, 1] the result is NaN.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).ppf([0.05, 0.95])
        array([-0.69247,  6.69247])
        """
        return self._invert_tail(q, upper=False)

    def isf(self, q: RealValues) -> FloatOrArray:
        """The inverse of `sf`.

        Parameters
        ----------
        q : array_like
            Probabilities, which broadcast against `shape`. Outside [0, 1] the result is NaN.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).isf([0.05, 1e-12])
        array([   6.69247, 2282.50486])
        """
        return self._invert_tail(q, upper=True)

    def median(self) -> FloatOrArray:
        """The median.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).median()
        3.0
        """
        return self.ppf(0.5)

    def interval(self, confidence: RealValues) -> tuple[FloatOrArray, FloatOrArray]:
        """The equal-tailed prediction interval for the next value.

        Parameters
        ----------
        confidence : array_like
            The probability of the interval, from 0 to 1.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> [round(end, 5) for end in mm.derive("normal").fit([1, 2, 3, 4, 5]).interval(0.9)]
        [-0.69247, 6.69247]
        """
        level = self._read_points(confidence, "the confidence")
        if len(invalid := level[(level < 0) | (level > 1)]):
            raise MinimaxError(
                f"the confidence must be between 0 and 1, not {invalid[0]:g}: write 95% as 0.95"
            )
        return self.ppf((1 - level) / 2), self.isf((1 - level) / 2)

    def support(self) -> tuple[FloatOrArray, FloatOrArray]:
        """The ends of the interval outside which the density is zero.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").fit([1, 2, 3]).support()
        (0.0, inf)
        """
        with np.errstate(all="ignore"):
            low, high = self._get_support()
        return np.full(self.shape, low, float)[()], np.full(self.shape, high, float)[()]

    def mean(self) -> FloatOrArray:
        """The mean: infinite if one tail is too heavy, and NaN if both are.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("exponential").fit([1, 2, 3]).mean(), 5)
        3.0
        """
        return self._mean_and_std[0].copy()[()]

    def std(self) -> FloatOrArray:
        """The standard deviation: infinite if a tail is too heavy, and NaN if the mean is.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).std(), 5)
        2.44949
        """
        return self._mean_and_std[1].copy()[()]

    def var(self) -> FloatOrArray:
        """The variance: infinite if a tail is too heavy, and NaN if the mean is.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).var(), 5)
        6.0
        """
        with np.errstate(over="ignore"):
            return self.std() ** 2

    def stats(self, moments: str = "mv") -> FloatOrArray:
        """The mean, variance, skewness and excess kurtosis, as requested and in that order.

        Skewness and kurtosis are NaN if the variance is not finite.

        Parameters
        ----------
        moments : str
            Any of the letters "mvsk". One letter gives a value, and several give a tuple.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("exponential").fit([1, 2, 3, 4])
        >>> [round(value, 5) for value in fit.stats("mvsk")]
        [3.33333, 22.22222, 7.07107, inf]
        """
        if not (isinstance(moments, str) and moments and set(moments) <= set("mvsk")):
            raise MinimaxError(f'moments must consist of the letters "mvsk", not {moments!r}')
        results = [
            get() for letter, get in (("m", self.mean), ("v", self.var)) if letter in moments
        ]
        if orders := [order for letter, order in (("s", 3), ("k", 4)) if letter in moments]:
            with np.errstate(all="ignore"):
                standardize = self._compute_moments(orders[-1]).compute_standardized_moment
                results += [standardize(order) - (3 if order == 4 else 0) for order in orders]
        return results[0] if len(results) == 1 else tuple(results)

    def moment(self, order: int) -> FloatOrArray:
        """E[Y^order]: infinite if it diverges, and NaN if both tails do, with opposite signs.

        Parameters
        ----------
        order : int
            From 0 to 100.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).moment(2), 5)
        15.0
        """
        if (order := to_integer(order, "order", 0)) > MAX_MOMENT_ORDER:
            raise MinimaxError(f"order must be at most {MAX_MOMENT_ORDER}, not {order}")
        if order < 2:
            return self.mean() if order else np.ones_like(self.median())[()]
        with np.errstate(all="ignore"):
            return self._compute_moments(order).compute_raw_moment()[()]

    def entropy(self) -> FloatOrArray:
        """The differential entropy, in nats.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).entropy(), 5)
        2.23107
        """
        with np.errstate(all="ignore"):
            log_scale = np.log(self._support_map.scale)
            standard, _ = self._compute_conditional_mean(
                lambda _, log_density: -log_density - log_scale, self._support_map, "the entropy"
            )
        return standard + log_scale

    def expect(
        self,
        func: Callable[[float], SupportsFloat] | None = None,
        lb: RealValues | None = None,
        ub: RealValues | None = None,
        conditional: bool = False,
        **kwds: object,
    ) -> FloatOrArray:
        """The integral of `func` times the density, from `lb` to `ub`.

        An integral that diverges at an end of the support is infinite, or NaN for ∞ − ∞.

        Parameters
        ----------
        func : callable, optional
            A real function of one number; by default, the identity.
        lb, ub : array_like, optional
            The limits of integration, which broadcast to `shape`; by default, the support.
        conditional : bool
            Whether to divide by the probability of the interval.
        **kwds
            Options of SciPy's `quad`. Its `points` become breakpoints; the others are ignored.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("normal").fit([1, 2, 3, 4, 5])
        >>> round(fit.expect(lambda y: max(y - 5, 0)), 5)
        0.25
        >>> round(fit.expect(lb=5, conditional=True), 5)
        6.6
        """
        if not (func is None or callable(func)):
            raise MinimaxError(f"func must be a function of one number, not {func!r}")
        if unknown := sorted(set(kwds) - _QUAD_OPTIONS):
            raise MinimaxError(f"expect does not take {unknown[0]}=")
        if func is None and lb is None and ub is None:
            return self.mean()
        function = np.asarray if func is None else partial(_apply_elementwise, func)
        ends = self._read_limit(lb, "lb", -np.inf), self._read_limit(ub, "ub", np.inf)
        with np.errstate(all="ignore"):
            support_map = self._support_map.restrict_interval(np.minimum(*ends), np.maximum(*ends))
            t_range = find_finite_range(function, support_map)
            points = to_float_array(kwds.get("points", ()), "points").ravel()
            mean, log_mass = self._compute_conditional_mean(
                lambda y, _: evaluate_beside_poles(function, y, support_map),
                support_map,
                "the expectation",
                t_range,
                points[np.isfinite(points)],
            )
            mean = mean + detect_divergence(function, support_map, t_range, self._tail_indices)
            if not conditional:
                total = np.where(np.isfinite(mean), mean * np.exp(log_mass), mean)
                mean = np.where(log_mass == -np.inf, 0, total) * np.where(ends[0] > ends[1], -1, 1)
        return np.asarray(mean)[()]

    def _read_limit(self, value: object, name: str, default: float) -> Array:
        limit = self._read_points(default if value is None else value, name)
        if np.isnan(limit).any() or self._broadcast_shape(limit.shape, name) != self.shape:
            raise MinimaxError(f"{name} must be one number for each sample, not {value!r}")
        return np.broadcast_to(limit, self.shape)

    @cached_property
    def _support_map(self) -> SupportMap:
        first, median, third = self._compute_quantile_table([0.25, 0.5, 0.75])
        scale = np.asarray(third - first)
        unresolved = (scale < np.maximum(100 * np.abs(np.spacing(median)), 1e-303)) | (
            scale > 1e302
        )
        if unresolved.any():
            raise MinimaxError(
                f"floats cannot integrate over an interquartile range of {scale[unresolved][0]:g} "
                "at this median; subtract an offset from the data, or rescale them"
            )
        return SupportMap(*map(np.asarray, (median, scale, *self.support())))

    @cached_property
    def _tail_indices(self) -> list[Array]:
        """For the lower and the upper side; infinite where the support is bounded."""
        return [
            np.where(
                np.isinf(end), self._get_tail_index(upper) if np.isinf(end).any() else 0, np.inf
            )
            for upper, end in zip((False, True), self.support(), strict=True)
        ]

    @cached_property
    def _panel_edges(self) -> list[FloatOrArray]:
        """The breakpoints, and quantiles, which lie near every mode however narrow it is."""
        return [*self._compute_quantile_table(_PANEL_PROBABILITIES), *self._get_breakpoints()]

    def _compute_quantile_table(self, p: Sequence[float]) -> Array:
        return self.ppf(np.reshape(p, (-1, *[1] * len(self.shape))))

    def _compute_conditional_mean(
        self,
        function: Callable[[Array, Array], Array],
        support_map: SupportMap,
        name: str,
        t_range: Array | None = None,
        breakpoints: Iterable[float] = (),
    ) -> tuple[Array, Array]:
        """The conditional mean of `function(y, log density)` on the interval, and its log mass."""
        log_mass = self._compute_interval_log_mass(support_map.lower, support_map.upper)
        log_divisor = np.where(log_mass > -np.inf, log_mass, 0)

        def integrand(y: Array, log_jacobian: Array) -> Array:
            log_density = self.logpdf(y)
            values, log_weight = function(y, log_density), log_density + log_jacobian - log_divisor
            ignored = (log_weight == -np.inf) | np.isnan(values) & (log_weight < -36)
            weighted = np.sign(values) * np.exp(np.log(np.abs(values)) + log_weight)
            return np.stack([np.where(ignored, 0, weighted), np.exp(log_weight)])

        points = [*self._panel_edges, *breakpoints]
        total, mass = integrate_support(integrand, support_map, points, name, t_range)
        tolerance = np.maximum(MAX_ERROR + 10 * self.error, 100 * support_map.resolution)
        if np.any(inaccurate := np.isfinite(total + log_mass) & (np.abs(mass - 1) > tolerance)):
            raise MinimaxError(
                f"{name} cannot be computed: quadrature finds {mass[inaccurate].flat[0]:.6g} of "
                "the probability, so the density has a peak that floats do not resolve"
            )
        return total / np.where(np.isfinite(total), mass, 1), log_mass

    def _compute_interval_log_mass(
        self, low: Array, high: Array, width: float | None = None
    ) -> Array:
        """log P(low < Y < high). `width` is high − low, where the caller knows it exactly."""
        below, above = self.logcdf(high), self.logsf(low)
        outer = np.minimum(below, above)
        log_ratio = np.where(below < above, self.logcdf(low), self.logsf(high)) - outer
        logs = outer + np.log(-np.expm1(log_ratio))
        if np.any(is_narrow := log_ratio > -1e-6):
            # The tails cancel, but the density is then close to a quadratic: use Gauss's rule.
            half = (high - low if width is None else width) / 2
            nodes = (low / 2 + high / 2 + sign * half / 3**0.5 for sign in (-1, 1))
            logs = np.where(is_narrow, np.logaddexp(*map(self.logpdf, nodes)) + np.log(half), logs)
        return np.where(outer == -np.inf, outer, logs)

    def _read_points(self, y: object, name: str = "the points") -> Array:
        """Users' numbers, checked to broadcast against the samples."""
        points = to_float_array(y, name)
        if self.shape:
            self._broadcast_shape(points.shape, name)
        return points

    def _broadcast_shape(self, shape: tuple[int, ...], name: str) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(shape, self.shape)
        except ValueError:
            raise MinimaxError(
                f"the shape {shape} of {name} does not broadcast against the samples' {self.shape}"
            ) from None

    def _evaluate_on_support(
        self, function: Callable[[Array], Array], y: object, below: float, above: float
    ) -> FloatOrArray:
        points = self._read_points(y)
        with np.errstate(all="ignore"):
            low, high = self._get_support()
            inside = (low <= points) & (points <= high) & np.isfinite(points)
            if inside.all() and inside.size:
                return np.asarray(function(points))[()]
            result = np.where(points <= low, below, np.where(points >= high, above, np.nan))
            if inside.any():
                valid_points = np.where(inside, points, self._estimate_location_scale()[0])
                result = np.where(inside, function(valid_points), result)
        return np.broadcast_to(result, np.broadcast_shapes(result.shape, self.shape)).copy()[()]

    def _clip_log_tail(self, upper: bool, y: Array) -> Array:
        return np.minimum(self._compute_log_tail(y, upper), 0)

    def _invert_tail(self, q: object, upper: bool) -> FloatOrArray:
        p = self._read_points(q, "the probabilities")
        with np.errstate(all="ignore"):
            if self._accepts_scalar_probability and not p.ndim and 0 < p < 1:
                quantile = self._compute_quantile(np.minimum(p, 1 - p), upper != bool(p > 0.5))
                return np.full(self.shape, quantile)[()]
            p = np.broadcast_to(p, np.broadcast_shapes(p.shape, self.shape))
            ends = self._get_support()
            result = np.where(p == 0, ends[upper], np.where(p == 1, ends[not upper], np.nan))
            small, large = (p > 0) & (p <= 0.5), (p > 0.5) & (p < 1)
            for mask, tail, side in ((small, p, upper), (large, 1 - p, not upper)):
                if mask.any() and self.shape:
                    quantile = self._compute_quantile(np.where(mask, tail, 0.5), side)
                    result = np.where(mask, quantile, result)
                elif mask.any():
                    result[mask] = self._compute_quantile(np.asarray(tail)[mask], side)
        return result[()]


def _exponentiate(logs: FloatOrArray) -> FloatOrArray:
    with np.errstate(all="ignore"):
        return np.exp(logs, out=logs) if np.ndim(logs) else np.exp(logs)


def _apply_elementwise(func: Callable[[float], SupportsFloat], y: Array) -> Array:
    """Call `func` on one number at a time, as SciPy does."""

    def evaluate(point: float) -> SupportsFloat:
        try:
            return func(point)
        except OverflowError:
            return math.inf

    values = to_float_array([evaluate(point) for point in y.flat], "the values of func")
    if values.size != y.size:
        raise MinimaxError(f"func must return one number, not an array of shape {values.shape[1:]}")
    return values.reshape(y.shape)
