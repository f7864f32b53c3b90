"""Responses with their counts and censoring, on the scale where the model is linear."""

from typing import NamedTuple

import numpy as np

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform


class Responses(NamedTuple):
    """One entry for each row. A row whose count is 0 is ignored."""

    y: Array
    counts: Array | None = None  # None for ones
    widths: Array | None = None  # as in `DesignLikelihood`; None if no row is censored

    @classmethod
    def from_observations(
        cls, observations: Observations, transform: NumericTransform
    ) -> Responses:
        """A row whose bounds exclude none of the transform's domain gets the count 0."""
        counts = observations.counts
        with np.errstate(all="ignore"):
            if observations.bounds is None:
                return cls(transform.transform_data(observations.values), counts)
            lower, upper = transform.transform_bounds(observations.bounds)
        y = np.where(lower == -np.inf, upper, lower)
        widths = np.where(lower == -np.inf, lower, upper - lower)
        if (is_void := np.isinf(y)).any():
            y[is_void], counts = (
                y[is_void.argmin()] if not is_void.all() else 0,
                observations.weights * ~is_void,
            )
        widths[is_void | (observations.weights == 0)] = 0
        return cls(y, counts, widths if widths.any() else None)

    def get_counts(self) -> Array:
        return np.ones(len(self.y)) if self.counts is None else self.counts

    def get_widths(self) -> Array:
        return np.zeros(len(self.y)) if self.widths is None else self.widths

    def get_exact_counts(self) -> Array:
        return self.get_counts() * (self.get_widths() == 0)

    def select_rows(self, index: slice) -> Responses:
        counts, widths = (field if field is None else field[index] for field in self[1:])
        return Responses(
            self.y[index], counts, widths if widths is not None and widths.any() else None
        )

    def append_rows(self, other: Responses) -> Responses:
        counts = widths = None
        if self.counts is not None or other.counts is not None:
            counts = np.append(self.get_counts(), other.get_counts())
        if self.widths is not None or other.widths is not None:
            widths = np.append(self.get_widths(), other.get_widths())
        return Responses(np.append(self.y, other.y), counts, widths)


def check_censoring(observations: Observations) -> None:
    """Refuse a declaration of type-II censoring that the counted rows contradict."""
    if observations.is_censored:
        observations.select_values(observations.weights > 0).check_censoring()


def has_equivariant_censoring(x: Array, observations: Observations) -> bool:
    """Whether type-II censoring is declared, and each bound is a value observed at the same row.

    A test that stops at a failure in another row does not move with the coefficients.
    """
    if not observations.is_censored:
        return True
    is_censored = observations.censored & (is_counted := observations.weights > 0)
    if not (is_censored.any() and observations.is_equivariant):
        return not is_censored.any()
    index = np.unique(np.column_stack([x, observations.values]), axis=0, return_inverse=True)[1]
    return bool(np.isin(index[is_censored], index[is_counted & ~is_censored]).all())


def describe_censoring(observations: Observations, exact_coverage: bool) -> list[str]:
    """A note on how many values are censored, if any are."""
    masks = {
        "right": observations.right_censored,
        "left": observations.left_censored,
        "interval": observations.interval_censored,
    }
    counts = {kind: int(observations.weights @ mask) for kind, mask in masks.items()}
    if not (parts := [f"{count} {kind}-censored" for kind, count in counts.items() if count]):
        return []
    coverage = "exact" if exact_coverage else "approximate"
    return [f"Of {observations.size} values: {', '.join(parts)}. Coverage is {coverage}."]
