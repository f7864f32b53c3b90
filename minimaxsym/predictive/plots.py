"""Figures of predictives, return levels, code lengths and risks."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from minimaxsym.data.conversion import to_finite_float
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.distribution import FrozenDistribution

MAX_PANELS = 24
_PREDICTIVE_STYLE = {"color": "tab:blue", "label": "q*"}
_PLUG_IN_STYLE = {"color": "tab:orange", "linestyle": "--", "label": "plug-in"}
_MAX_RUG_SIZE = 200  # more values than this are drawn as a histogram
_MAX_POINTS = 2000

# A predictive, its plug-in distribution and its data.
type Panel = tuple[FrozenDistribution, FrozenDistribution | None, Array | None]


def plot_distributions(panels: Mapping[str, Panel], longest: float | None = None) -> Figure:
    """Densities or, given the longest return period, return levels: one panel for each title."""
    if len(panels) > MAX_PANELS:
        raise MinimaxError(f"a figure holds at most {MAX_PANELS} sites, not {len(panels)}")
    if any(panel[0].shape for panel in panels.values()):
        raise MinimaxError("a plot is of one predictive; fit that sample alone")
    column_count = min(len(panels), 3)
    row_count = -(-len(panels) // column_count)
    figure = Figure((3.4 * column_count + 3, 2.6 * row_count + 1.4), layout="constrained")
    for index, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(row_count, column_count, index)
        if longest is None:
            _draw_density(axes, panel)
        else:
            _draw_return_levels(axes, panel, to_finite_float(longest, "the return period"))
        axes.set_title(title[:90], fontsize="medium", parse_math=False, wrap=True)
    figure.axes[0].legend(frameon=False)
    return figure


def plot_code_lengths(rows: Array, bits: Array, title: str) -> Figure:
    """Each value's bits. A long series shows the mean and the maximum of each bin."""
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.subplots()
    if len(bits) <= _MAX_POINTS:
        axes.plot(rows, bits, ".-", linewidth=0.6, label="each value")
    else:
        starts = np.linspace(0, len(bits), _MAX_POINTS // 4, endpoint=False).astype(int)
        counts = np.add.reduceat(~np.isnan(bits), starts, dtype=float)
        means = np.add.reduceat(np.where(np.isnan(bits), 0, bits), starts) / np.maximum(counts, 1)
        axes.plot(rows[starts], np.fmax.reduceat(bits, starts), ".", label="maximum of a bin")
        axes.plot(rows[starts], np.where(counts, means, np.nan), label="mean of a bin")
    axes.set(xlabel="row", ylabel="bits, given the values before")
    axes.set_title(title[:90], fontsize="medium", parse_math=False)
    axes.legend(frameon=False)
    return figure


def plot_risks(sizes: Sequence[int], risks: Mapping[str, Sequence[float]], n: int) -> Figure:
    """Each rule's risk against the sample size. Infinite risks leave gaps."""
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (label, values), style in zip(risks.items(), ("o-", "s--", "^:"), strict=False):
        finite = np.isfinite(values)
        label += "" if finite.any() else " (infinite)"
        axes.plot(sizes, np.where(finite, values, np.nan), style, markersize=3, label=label)
    axes.set(xlabel="observations, m", ylabel=f"risk in nats, n = {n}", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def _draw_density(axes: Axes, panel: Panel) -> None:
    predictive, plug_in, values = panel
    low, first, third, high = predictive.ppf([0.002, 0.25, 0.75, 0.998])
    low, high = max(low, first - 4 * (third - first)), min(high, third + 4 * (third - first))
    if values is not None and len(values):
        use_rug = len(values) <= _MAX_RUG_SIZE
        minimum, maximum = np.quantile(values, [0, 1] if use_rug else [0.001, 0.999])
        low, high = min(low, minimum), max(high, maximum)
        if use_rug:
            axes.plot(values, 0 * values, "k|", markersize=14, clip_on=False, label="data")
        else:
            counts, edges = np.histogram(values, 50, (low, high))
            heights = counts / (len(values) * np.diff(edges))
            axes.stairs(heights, edges, fill=True, color="0.85", label="data")
    margin = (high - low) / 25
    points = np.linspace(low - margin, high + margin, 500)
    axes.plot(points, predictive.pdf(points), **_PREDICTIVE_STYLE)
    if plug_in:
        axes.plot(points, plug_in.pdf(points), **_PLUG_IN_STYLE)
    axes.set(xlabel="next value", ylabel="density", ylim=(0, None))


def _draw_return_levels(axes: Axes, panel: Panel, longest: float) -> None:
    predictive, plug_in, values = panel
    if not longest > 1:
        raise MinimaxError(f"a return period must be greater than 1, not {longest:g}")
    periods = 1 + np.geomspace(0.05, max(longest - 1, 1), 80)
    axes.plot(periods, predictive.isf(1 / periods), **_PREDICTIVE_STYLE)
    if plug_in:
        axes.plot(periods, plug_in.isf(1 / periods), **_PLUG_IN_STYLE)
    if values is not None and len(values):
        ranks = np.unique(np.geomspace(1, len(values), _MAX_POINTS).round().astype(int))
        axes.plot((len(values) + 1) / ranks, np.sort(values)[-ranks], "k.", label="data")
    axes.set(xlabel="return period", ylabel="level", xscale="log")
