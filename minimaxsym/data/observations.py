"""Checked data: exact and censored values, with their frequencies."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypedDict, cast

import numpy as np

from minimaxsym.data.alignment import require_same_order
from minimaxsym.data.censoring import is_scipy_censored, read_bounds, unpack_scipy_censored
from minimaxsym.data.conversion import MAX_COUNT, to_array, to_float_array
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

type Censoring = Literal["type-ii"]

CENSORING_OPTIONS = ("censored", "left_censored", "upper_bounds")


class DataOptions(TypedDict, total=False):
    """The keywords that describe the data in `Derivation.fit`."""

    counts: object
    censored: object
    left_censored: object
    upper_bounds: object
    censoring: Censoring | None


def collect_options(
    counts: object,
    censored: object,
    left_censored: object,
    upper_bounds: object,
    censoring: Censoring | None,
) -> DataOptions:
    """Those that are not None."""
    if counts is censored is left_censored is upper_bounds is censoring is None:
        return {}
    values = counts, censored, left_censored, upper_bounds, censoring
    pairs = zip(("counts", *CENSORING_OPTIONS, "censoring"), values, strict=True)
    return cast(DataOptions, {key: value for key, value in pairs if value is not None})


@dataclass(frozen=True)
class Observations:
    """Observations along the last axis. Any axes before it index separate samples.

    `values` are finite: an exact value, a censoring limit, or the lower end of an interval.
    """

    values: Array
    counts: Array | None = None  # positive integers, one for each index of the last axis
    unrounded: Array | None = None  # the values as passed, where floats could round them
    bounds: Array | None = None  # (2, *values.shape): lower and upper; None if all are exact
    is_equivariant: bool = True  # whether the censoring scheme moves with the data under a group

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of samples."""
        return self.values.shape[:-1]

    @property
    def size(self) -> int:
        """The number of observations in each sample, censored ones included."""
        return self.values.shape[-1] if self.counts is None else int(self.counts.sum())

    @property
    def weights(self) -> Array:
        """The counts, which are ones if none were given."""
        return np.ones(self.values.shape[-1]) if self.counts is None else self.counts

    @property
    def is_censored(self) -> bool:
        return self.bounds is not None

    @property
    def lower_bounds(self) -> Array:
        return self.values if self.bounds is None else self.bounds[0]

    @property
    def upper_bounds(self) -> Array:
        return self.values if self.bounds is None else self.bounds[1]

    @property
    def censored(self) -> Array:
        """The mask of the censored values, of every kind."""
        return self.lower_bounds < self.upper_bounds

    @property
    def right_censored(self) -> Array:
        return self.upper_bounds == np.inf

    @property
    def left_censored(self) -> Array:
        return self.lower_bounds == -np.inf

    @property
    def interval_censored(self) -> Array:
        return self.censored & ~self.right_censored & ~self.left_censored

    @property
    def exact_values(self) -> Array:
        """The values before they were rounded to floats."""
        return self.values if self.unrounded is None else self.unrounded

    def repeat_values(self) -> Array:
        """The exact values, each as often as it is counted."""
        return np.repeat(self.exact_values, self.weights.astype(int), axis=-1)

    def select_values(self, index: Array | list[int] | slice) -> Observations:
        """The observations at this index of the last axis."""
        counts, unrounded, bounds = (
            field if field is None else field[..., index]
            for field in (self.counts, self.unrounded, self.bounds)
        )
        if bounds is None or (bounds[0] == bounds[1]).all():
            return Observations(self.values[..., index], counts, unrounded)
        return Observations(self.values[..., index], counts, unrounded, bounds, self.is_equivariant)

    def concatenate(self, other: Observations) -> Observations:
        """These observations followed by `other`, whose samples broadcast against them."""

        def join(first: Array, second: Array) -> Array:
            return np.concatenate(
                [first, np.broadcast_to(second, (*self.shape, second.shape[-1]))], axis=-1
            )

        parts, counts, unrounded, bounds = (self, other), None, None, None
        if self.counts is not None or other.counts is not None:
            counts = _check_total(np.append(self.weights, other.weights))
        if self.unrounded is not None or other.unrounded is not None:
            unrounded = join(*(part.exact_values.astype(object) for part in parts))
        if self.is_censored or other.is_censored:
            lower = join(self.lower_bounds, other.lower_bounds)
            bounds = np.array([lower, join(self.upper_bounds, other.upper_bounds)])
        is_equivariant = self.is_equivariant and other.is_equivariant
        return Observations(
            join(self.values, other.values), counts, unrounded, bounds, is_equivariant
        )

    def check_censoring(self, has_summarized_values: bool = False) -> None:
        """Refuse `censoring="type-ii"` unless each censored value equals an observed one."""
        if not (self.is_censored and self.is_equivariant):
            return
        reason = 'censoring="type-ii" means that units are censored only at an observed value'
        if self.interval_censored.any():
            raise MinimaxError(f"{reason}, but the data hold intervals; omit censoring=")
        length = self.values.shape[-1]
        rows = zip(self.values.reshape(-1, length), self.censored.reshape(-1, length), strict=True)
        for values, censored in rows:
            if len(unmatched := np.setdiff1d(values[censored], values[~censored])):
                scope = " of the values given to update (the earlier ones were not kept)"
                raise MinimaxError(
                    f"{reason}, but the censored value {unmatched[0]:g} equals none"
                    f"{scope * has_summarized_values}; omit censoring="
                )


def read_observations(
    data: object,
    counts: object = None,
    axis: int | None = None,
    name: str = "the data",
    *,
    censoring: Censoring | None = None,
    **options: object,
) -> Observations:
    """Check users' data. The result may share memory with `data`.

    `options` are the `CENSORING_OPTIONS`. A caller that supports censoring passes one, even if it
    is None, and runs `check_censoring` after it has appended the result to earlier observations.
    """
    if censoring is not None and not (isinstance(censoring, str) and censoring == "type-ii"):
        raise MinimaxError(f'censoring must be "type-ii" or None, not {censoring!r}')
    given = {key: value for key, value in options.items() if value is not None}
    if is_scipy_censored(data):
        if not options:
            raise MinimaxError(f"{name} must be exact values here, not CensoredData")
        if given or counts is not None:
            raise MinimaxError(
                f"CensoredData reorders its values, so it takes no {next(iter(given), 'counts')}=; "
                "pass plain values, with censored=, left_censored= or upper_bounds="
            )
        data, given["upper_bounds"] = unpack_scipy_censored(data)
    if counts is not None or given:
        require_same_order(data=data, counts=counts, **given)
    array = move_observations_last(to_array(data, name), axis, name)
    values, bounds = to_float_array(array, name), None
    unrounded = array if array.dtype.kind in "Oiu" else None
    if given:
        bounds = read_bounds(
            values, {key: _read_option(key, v, values.shape, axis) for key, v in given.items()}
        )
        if (is_unbounded := (values == -np.inf) & (bounds[0] < bounds[1])).any():
            values, unrounded = np.where(is_unbounded, bounds[1], values), None
    _require_finite(values, name)
    frequencies = None if counts is None else _read_counts(counts, values.shape[-1])
    observations = Observations(values, frequencies, unrounded, bounds, censoring is not None)
    return observations.select_values(slice(None) if frequencies is None else frequencies > 0)


def move_observations_last(array: Array, axis: int | None, name: str) -> Array:
    """The array with its observations on the last axis."""
    if axis is not None:
        if not isinstance(axis, Integral) or not -array.ndim <= axis < array.ndim:
            raise MinimaxError(f"axis={axis!r} is not an axis of data with shape {array.shape}")
        return np.moveaxis(array, axis, -1)
    if array.ndim == 1:
        return array
    if array.ndim == 0 or array.shape[1:] == (1,):
        return array.reshape(-1)
    raise MinimaxError(
        f"{name} have shape {array.shape}, but this family is one-dimensional: "
        "pass one column, or fit with axis= to treat the columns or rows as separate samples"
    )


def _read_option(key: str, value: object, shape: tuple[int, ...], axis: int | None) -> Array:
    """An option's entry for each value."""
    array = to_float_array(value, key)
    given_shape = array.shape
    if array.ndim != 1 and (axis is None or array.ndim == len(shape)):
        array = move_observations_last(array, axis, f"the entries of {key}")
    if array.shape not in (shape[-1:], shape):
        entry = "bound" if key == "upper_bounds" else "flag"
        raise MinimaxError(
            f"{key} has shape {given_shape}; give a {entry} for each of the {shape[-1]} values"
        )
    return np.broadcast_to(array, shape)


def _require_finite(values: Array, name: str) -> None:
    if not values.size or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    finite = np.isfinite(values)
    index = np.unravel_index(np.argmin(finite), values.shape)
    fault = "NaN or missing" if np.isnan(values[index]) else "infinite"
    raise MinimaxError(
        f"{name} must be finite, but the value at position {index[-1]} is {fault} "
        f"({finite.size - finite.sum()} of {finite.size} are not finite); remove or replace them"
    )


def _read_counts(counts: object, length: int) -> Array:
    array = to_float_array(counts, "counts")
    if array.shape != (length,):
        raise MinimaxError(f"counts has shape {array.shape}; give one for each of {length} values")
    if len(invalid := array[~((array >= 0) & (array <= MAX_COUNT) & (array == np.floor(array)))]):
        raise MinimaxError(f"counts must be whole numbers from 0 to 2^53, not {invalid[0]:g}")
    return _check_total(array)


def _check_total(counts: Array) -> Array:
    if counts.sum() > MAX_COUNT:
        raise MinimaxError(f"counts must not add up to more than 2^53, but give {counts.sum():g}")
    return counts
