"""Nested adaptive quadrature, with one `Axis` for each parameter."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.quadrature import (
    ORDER,
    PANEL_TOLERANCE,
    ConvergedPanels,
    QuadratureIntervals,
    estimate_panel_errors,
    integrate_rows,
    reduce_max,
)
from minimaxsym.posterior.integrators.weighted_nodes import WeightedNodes
from minimaxsym.posterior.nodes import Nodes

_MASS_OUTSIDE_PANELS = 1e-14
_MAX_OUTER_PANELS = 64  # whose inner integrals are computed together


class RowIntegrand(NamedTuple):
    """What an axis integrates. Each of its rows contributes to one query."""

    log_integrand: Callable[[Nodes, Array], Array]  # of nodes as (panel, node), and their queries
    query: Array  # for each row
    tolerance: float = PANEL_TOLERANCE
    get_log_scales: Callable[[Array], Array] = np.asarray  # as in `integrate_rows`

    def evaluate_rows(self, nodes: Nodes, row: Array) -> Array:
        """The log integrand at nodes whose first axis has these row indices."""
        return np.fmax(self.log_integrand(nodes, self.query[row]), -np.inf)  # NaN is 0·inf


class AdaptiveIntegral(NamedTuple):
    """An axis' integrals, with the innermost panels that make them up."""

    log_totals: Array  # by row
    row: Array  # by panel
    nodes: Nodes
    log_masses: Array  # (panel, node)
    analytic: tuple[bool, ...]  # for each axis, from the innermost outward
    # For each enclosing axis, from the innermost outward, the index of each panel's node on it.
    # ORDER consecutive indices are one panel of that axis.
    outer_nodes: tuple[Array, ...] = ()


class Axis(ABC):
    """A batch of integrals over one parameter: one row for each value of the outer ones."""

    analytic: bool  # whether the integrand is analytic between adjacent breakpoints
    order = ORDER  # nodes in each panel; `AdaptiveNodes` needs the default
    keeps_nodes = True  # of the innermost axis; if false, its integral has the totals alone

    @abstractmethod
    def build_intervals(self, integrand: RowIntegrand) -> QuadratureIntervals:
        """Find the breakpoints, which may take trial evaluations, and cover each row's range."""


class InnerAxis(Axis):
    @abstractmethod
    def build_nodes(self, breakpoint: Array, offsets: Array) -> Nodes:
        """The nodes at offsets, as (panel, node), from each panel's breakpoint."""


class OuterAxis(Axis):
    @abstractmethod
    def build_inner_axis(self, breakpoint: Array, offsets: Array) -> Axis:
        """The next axis, with one row for each of the offsets, in C order."""


def integrate_axis(axis: Axis, integrand: RowIntegrand) -> AdaptiveIntegral:
    """Integrate over this axis and all those inside it."""
    intervals = axis.build_intervals(integrand)
    if isinstance(axis, OuterAxis):
        return _integrate_outer_axis(axis, intervals, integrand)
    assert isinstance(axis, InnerAxis)

    def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
        nodes = axis.build_nodes(intervals.breakpoint[interval], offsets)
        return integrand.evaluate_rows(nodes, intervals.row[interval])

    panels = _integrate_intervals(log_integrand, axis, intervals, integrand)
    kept = slice(None) if axis.keeps_nodes else np.arange(0)
    nodes = axis.build_nodes(intervals.breakpoint[panels.interval[kept]], panels.offsets[kept])
    row, log_masses = intervals.row[panels.interval[kept]], panels.log_masses[kept]
    return AdaptiveIntegral(panels.log_totals, row, nodes, log_masses, (axis.analytic,))


class AdaptiveNodes(WeightedNodes):
    """The posterior on the panels of an integral that has one row."""

    def __init__(self, integral: AdaptiveIntegral, rounding_error: float = 0.0) -> None:
        """`rounding_error`, relative and in the weights, cancels from every mean."""
        self.log_total = float(integral.log_totals[0])
        weights = np.exp(integral.log_masses - self.log_total)
        kept = weights @ np.ones(ORDER) > 1e-18
        self.weights = weights[kept] / weights[kept].sum()
        self.nodes = integral.nodes.map_fields(lambda field: field[kept])
        self._analytic, self._rounding_error = integral.analytic, rounding_error
        self._outer_nodes = []
        for index in integral.outer_nodes:
            panels, panel_index = np.unique(index[kept] // ORDER, return_inverse=True)
            self._outer_nodes.append((panel_index * ORDER + index[kept] % ORDER, len(panels)))

    def compute_means(self, values: Array) -> tuple[Array, Array]:
        masses, count = values * self.weights, len(values)
        sums = masses @ np.ones(ORDER)
        means, errors = sums.sum(1), estimate_panel_errors(masses, self._analytic[0]).sum(1)
        for (index, panel_count), analytic in zip(
            self._outer_nodes, self._analytic[1:], strict=True
        ):
            node_count = panel_count * ORDER
            bins = (np.arange(count)[:, None] * node_count + index).ravel()
            outer = np.bincount(bins, sums.ravel(), count * node_count)
            errors += estimate_panel_errors(outer.reshape(count, -1, ORDER), analytic).sum(1)
        return means, np.where(
            errors <= self._rounding_error * means, 0, errors
        ) + _MASS_OUTSIDE_PANELS


def _integrate_intervals(
    log_integrand: Callable[[Array, Array, Array], Array],
    axis: Axis,
    intervals: QuadratureIntervals,
    integrand: RowIntegrand,
) -> ConvergedPanels:
    return integrate_rows(
        log_integrand,
        intervals,
        len(integrand.query),
        analytic=axis.analytic,
        order=axis.order,
        tolerance=integrand.tolerance,
        get_log_scales=integrand.get_log_scales,
    )


def _integrate_outer_axis(
    axis: OuterAxis, intervals: QuadratureIntervals, integrand: RowIntegrand
) -> AdaptiveIntegral:
    row_count = len(integrand.query)
    largest = np.full(row_count, -np.inf)
    inner_integrals: list[AdaptiveIntegral] = []

    def log_integrand(*arrays: Array) -> Array:
        starts = range(0, len(arrays[0]) or 1, _MAX_OUTER_PANELS)
        blocks = (
            [array[start : start + _MAX_OUTER_PANELS] for array in arrays] for start in starts
        )
        return np.concatenate([integrate_block(*block) for block in blocks])

    def integrate_block(interval: Array, offsets: Array, log_jacobians: Array) -> Array:
        row, log_weights = np.repeat(intervals.row[interval], axis.order), log_jacobians.ravel()

        def get_largest(logs: Array) -> Array:
            return np.maximum(reduce_max(logs + log_weights, row, row_count), largest)

        def get_log_scales(logs: Array) -> Array:
            """An inner integral needs no more accuracy than the largest one of its outer row."""
            return integrand.get_log_scales(get_largest(logs))[row] - log_weights

        inner = integrate_axis(
            axis.build_inner_axis(intervals.breakpoint[interval], offsets),
            integrand._replace(query=integrand.query[row], get_log_scales=get_log_scales),
        )
        largest[:] = get_largest(inner.log_totals)
        inner_integrals.append(inner)
        return inner.log_totals.reshape(offsets.shape)

    panels = _integrate_intervals(log_integrand, axis, intervals, integrand)
    inner = _concatenate_integrals(inner_integrals)
    # Panels that were subdivided keep the weight NaN.
    log_values, final = inner.log_totals.reshape(-1, axis.order), panels.evaluation_index
    log_weights, row = np.full(log_values.shape, np.nan), np.zeros(len(log_values), int)
    log_weights[final] = panels.log_masses - log_values[final]
    row[final] = intervals.row[panels.interval]
    kept = np.isfinite(log_weights.ravel()[inner.row])
    node_index = inner.row[kept]
    return AdaptiveIntegral(
        panels.log_totals,
        row[node_index // axis.order],
        inner.nodes.map_fields(lambda field: field[kept]),
        inner.log_masses[kept] + log_weights.ravel()[node_index, None],
        (*inner.analytic, axis.analytic),
        (*(index[kept] for index in inner.outer_nodes), node_index),
    )


def _concatenate_integrals(parts: list[AdaptiveIntegral]) -> AdaptiveIntegral:
    """One integral with the rows of all the parts."""

    def offset_indices(indices: tuple[Array, ...], counts: list[int]) -> Array:
        starts = np.cumsum([0, *counts[:-1]])
        return np.concatenate([i + start for i, start in zip(indices, starts, strict=True)])

    log_totals, row, nodes, log_masses, analytic, outer_nodes = zip(*parts, strict=True)
    return AdaptiveIntegral(
        np.concatenate(log_totals),
        offset_indices(row, [len(totals) for totals in log_totals]),
        Nodes.concatenate(nodes),
        np.concatenate(log_masses),
        analytic[0],
        tuple(
            offset_indices(indices, [(i.max(initial=0) // ORDER + 1) * ORDER for i in indices])
            for indices in zip(*outer_nodes, strict=True)
        ),
    )
