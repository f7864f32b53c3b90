"""A mixture of Student-t components, reduced to a size that can be evaluated."""

from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.numerics.quantiles import search_quantiles
from minimaxsym.predictive.moments import Moments
from minimaxsym.predictive.student import StudentT
from minimaxsym.predictive.weighted_sum import WeightedSumPredictive
lazy from minimaxsym.posterior.regression.normal import NormalMixturePopulation

_MAX_COMPONENTS, _MIN_COMPONENTS = 2**16, 2**11  # bounds on the size limit of one row
_MAX_TOTAL_COMPONENTS = 2**18
_INITIAL_STEP, _MAX_INITIAL_STEP = 2**-11, 2**-8  # for one row, and for many
_MAX_DF_STEP = 2**-8  # in 1/df, so that models of few degrees keep their own
_LIMIT_TOLERANCE = 1e-6


class StudentComponents(NamedTuple):
    """Weighted Student-t distributions, which are normal where `df` is infinite."""

    weight: Array
    df: Array
    centre: Array
    variance: Array  # the squared scale,
    noise_variance: Array  # and the part of it that is due to the future error


class ComponentAccumulator:
    """One row's components. Beyond a size limit, those in one cell of a fine grid are merged."""

    def __init__(self, row_count: int, for_limits: bool) -> None:
        size = min(_MAX_COMPONENTS, max(_MIN_COMPONENTS, _MAX_TOTAL_COMPONENTS // row_count))
        self._max_size, self._for_limits = _MIN_COMPONENTS if for_limits else size, for_limits
        self._tables: list[StudentComponents | Array] = []
        self._size, self._step = 0, min(_INITIAL_STEP * row_count**0.5, _MAX_INITIAL_STEP)
        self.error = 0.0  # of any probability

    def add_components(self, components: StudentComponents) -> None:
        self._tables.append(components)
        self._size += len(components.weight)
        if self._size > 2 * _MAX_COMPONENTS:
            self.merge_components()

    def merge_components(self) -> StudentComponents:
        """All the components so far, within the size limit."""
        table = np.array([np.concatenate(field) for field in zip(*self._tables, strict=True)])
        while table.shape[1] > self._max_size:
            # A cell keeps its mean and variance, so the error is of a higher order in its sides.
            width = min(2 * self._step ** (2 / 3), self._step * table[1].min() ** 0.5)
            table = self._merge_cells(StudentComponents(*table), width)
            self.error = self._step * (self._step + width) / 4
            self._step *= 2 if table.shape[1] > self._max_size else 1
        self._tables, self._size = [table], table.shape[1]
        return StudentComponents(*table)

    def _merge_cells(self, components: StudentComponents, width: float) -> Array:
        """One component for each cell, whose sides are a step in log scale and `width` scales."""
        weight, df, centre, variance, noise_variance = components
        scale_index = np.rint(np.log(variance) / (2 * self._step))
        inverse_df = 1 / df
        indices = [np.rint(inverse_df / min(self._step, _MAX_DF_STEP)), scale_index]
        indices.append(np.rint(centre / (width * np.exp(scale_index * self._step))))
        if self._for_limits:
            indices.append(np.rint(np.log(noise_variance) / (2 * self._step)))
        cell = _number_cells(indices)
        total = np.bincount(cell, weight)

        def average(values: Array) -> Array:
            return np.bincount(cell, weight * values) / total

        with np.errstate(all="ignore"):
            mean = average(centre)
            variance = average(variance + (centre - mean[cell]) ** 2)
            df = (1 / average(inverse_df)).round(9)
            return np.array([total, df, mean, variance, average(noise_variance)])[:, total > 0]


def _number_cells(indices: list[Array]) -> Array:
    """A small integer for each combination of the indices. A small grid needs no sorting."""
    cell, count = np.zeros(len(indices[0]), np.intp), 1
    for index in indices:
        low, size = index.min(), int(np.ptp(index)) + 1
        if size > len(cell):
            index, low, size = np.unique(index, return_inverse=True)[1], 0, len(cell)
        cell, count = cell * size + (index - low).astype(np.intp), count * size
        if count > 2 * len(cell):
            distinct, cell = np.unique(cell, return_inverse=True)
            count = len(distinct)
    return cell


class StudentMixture(WeightedSumPredictive):
    """For each row, a weighted sum of Student-t or normal densities."""

    name = "model average"

    def __init__(
        self, rows: list[StudentComponents], shift: float, scale: float, shape: tuple[int, ...]
    ) -> None:
        table = _stack_rows(rows)
        self.shape, self.term_count = shape, table.shape[2]
        self.weights, self.df = table[0] / table[0].sum(axis=1, keepdims=True), table[1]
        self.centres, self.scales = shift + scale * table[2], scale * table[3] ** 0.5

    def _compute_log_terms(self, y: Array, row: Array, upper: bool | None) -> Array:
        terms, y = StudentT(self.df[row], self.centres[row], self.scales[row]), y[:, None]
        logs = terms._logpdf(y) if upper is None else terms._compute_log_tail(y, upper)
        return logs + np.log(self.weights[row])

    def _estimate_location_scale(self) -> tuple[Array, Array]:
        return self._average_terms(self.centres), self._average_terms(self.scales)

    def _compute_quantile(self, p: Array, upper: bool) -> Array:
        """From that of one Student-t with the mixture's centre and spread."""
        p, rows = self._broadcast_rows(p)
        centre, scale = (np.ravel(part) for part in self._estimate_location_scale())
        spread = self._average_terms((self.centres - centre[:, None]) ** 2).ravel()
        single = StudentT(self.df.max(1)[rows], centre[rows], np.sqrt(scale**2 + spread)[rows])
        index, count = rows.ravel(), rows.size

        def evaluate(y: Array, _: Array, position: Array) -> list[Array]:
            return [self._sum_row_terms(y, index[position], side) for side in (upper, None)]

        support, start = (
            np.full((2, count), [[-np.inf], [np.inf]]),
            single._compute_quantile(p, upper),
        )
        arguments = np.full(count, upper), [*support], (centre[index], scale[index])
        quantiles = search_quantiles(
            evaluate, p.ravel(), *arguments, start=np.ravel(start), tolerance=1e-6
        )
        return quantiles.reshape(p.shape)

    def _sum_row_terms(self, y: Array, rows: Array, upper: bool | None) -> Array:
        blocks = np.array_split(np.arange(len(y)), 1 + len(y) * self.term_count // _MAX_COMPONENTS)
        return np.concatenate(
            [log_sum_exp(self._compute_log_terms(y[b], rows[b], upper)) for b in blocks if len(b)]
        )

    def _get_tail_index(self, upper: bool) -> Array:
        return self.df.min(axis=1).reshape(self.shape)

    def _compute_moments(self, order: int) -> Moments:
        centre, scale = self._estimate_location_scale()
        moments = StudentT(self.df, self.centres, self.scales)._compute_moments(order)
        values = moments.change_origin(centre.reshape(-1, 1), scale.reshape(-1, 1)).values
        return Moments(centre, scale, np.stack([self._average_terms(value) for value in values]))

    def _average_terms(self, values: Array) -> Array:
        return np.sum(self.weights * values, axis=1, where=self.weights > 0).reshape(self.shape)


def build_population(
    rows: list[StudentComponents], shift: float, scale: float
) -> NormalMixturePopulation:
    """The population at each row, whose components must keep their noise variance."""
    weight, df, centre, variance, noise_variance = _stack_rows(rows)
    fields = weight, df, shift + scale * centre, scale * np.sqrt(noise_variance)
    return NormalMixturePopulation(*fields, variance / noise_variance - 1, _LIMIT_TOLERANCE)


def _stack_rows(rows: list[StudentComponents]) -> Array:
    """As (field, row, component), padded with components of no weight."""
    table = np.empty((5, len(rows), max((len(row.weight) for row in rows), default=1)))
    for index, row in enumerate(rows):
        table[:, index] = np.c_[[0.0, *(field[0] for field in row[1:])]]
        table[:, index, : len(row.weight)] = row
    return table
