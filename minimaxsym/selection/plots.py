"""Figures of rankings. `excess` holds each entry's bits minus those of the best."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minimaxsym.data.observations import Observations
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.selection.ranking import CLOSE_BITS

_MAX_MODELS = 20
_MAX_CURVES = 4
_MAX_SITE_LABELS = 30
_MAX_BAR_BITS = 30  # longer bars are truncated, so that the leading entries can be told apart
_CLOSE_COLOUR, _DISTANT_COLOUR = "tab:blue", "0.7"


def plot_models(
    title: str, terms: list[Hashable], models: list[list[Hashable]], excess: Array
) -> Figure:
    """Each leading model's terms, beside its excess code length."""
    models, excess = models[:_MAX_MODELS], excess[:_MAX_MODELS]
    terms = [term for term in terms if any(term in model for model in models)]
    width = max(2.0, 0.35 * len(terms))
    figure = _create_figure(title, width + 4, 2 + 0.3 * len(models))
    grid, bars = figure.subplots(1, 2, sharey=True, width_ratios=[width, 3])
    for rank, (model, colour) in enumerate(zip(models, _choose_colours(excess), strict=True)):
        grid.bar([terms.index(term) for term in model], 0.8, 0.8, rank - 0.4, color=colour)
    _label_columns(grid, terms, 30)
    grid.set(xlim=(-0.6, max(len(terms), 1) - 0.4), ylabel="rank")
    _draw_excess_bars(bars, range(1, len(models) + 1), excess)
    return figure


def plot_families(
    title: str,
    fits: Mapping[str, Predictive],
    excess: Array,
    data: Observations,
    interval: tuple[float, float],
) -> Figure:
    """The families' excess code lengths, beside the leading predictives over the data."""
    figure = _create_figure(title, 10, max(3.6, 1.4 + 0.3 * len(fits)))
    bars, curves = figure.subplots(1, 2, width_ratios=[2, 3])
    _draw_excess_bars(bars, fits, excess)
    low, high = np.quantile(np.append(data.values, interval), [0.002, 0.998], method="nearest")
    points, bin_count = np.linspace(low, high, 300), min(50, 3 + int(data.size**0.5))
    weights = data.weights * ~data.censored / data.size
    masses, edges = np.histogram(data.values, bin_count, (low, high), weights=weights)
    intervals = data.select_values(data.interval_censored)  # each is spread evenly
    fractions = (edges[:, None] - intervals.values) / (intervals.upper_bounds - intervals.values)
    masses += np.diff(fractions.clip(0, 1) @ intervals.weights) / data.size
    curves.stairs(masses / np.diff(edges), edges, fill=True, color="0.85")
    names = list(fits)[:_MAX_CURVES]
    lines = [curves.plot(points, fits[name].pdf(points))[0] for name in names]
    for text in curves.legend(lines, [name[:40] for name in names]).get_texts():
        text.set_parse_math(False)
    curves.set(xlabel="value", ylabel="predictive density")
    return figure


def plot_sites(
    title: str, sites: list[Hashable], weights: Mapping[str, list[float]], excess: Array
) -> Figure:
    """The families' excess code lengths over all sites, beside their weights at each."""
    figure = _create_figure(title, 10, max(3.6, 2 + 0.3 * len(weights)))
    bars, grid = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    matrix = list(weights.values())
    image = grid.imshow(matrix, "Blues", aspect="auto", interpolation="none", vmin=0, vmax=1)
    figure.colorbar(image, label="weight at each site")
    _draw_excess_bars(bars, weights, excess)
    if len(sites) <= _MAX_SITE_LABELS:
        _label_columns(grid, sites, 20)
    grid.set_xlabel("site")
    return figure


def _create_figure(title: str, width: float, height: float) -> Figure:
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure


def _label_columns(axes: Axes, names: list[Hashable], max_length: int) -> None:
    labels = [str(name)[:max_length] for name in names]
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", parse_math=False)


def _choose_colours(excess: Array) -> list[str]:
    return [_CLOSE_COLOUR if bits < CLOSE_BITS else _DISTANT_COLOUR for bits in excess]


def _draw_excess_bars(axes: Axes, names: Iterable[object], excess: Array) -> None:
    rows, lengths = range(len(excess)), np.minimum(excess, _MAX_BAR_BITS)
    bars = axes.barh(rows, lengths, 0.8, color=_choose_colours(excess))
    labels = [f"{bits:.1f}" + " (cut)" * int(bits > _MAX_BAR_BITS) for bits in excess]
    axes.bar_label(bars, labels, padding=3)
    axes.axvline(CLOSE_BITS, color=_CLOSE_COLOUR, linestyle=":", linewidth=1)
    axes.set_yticks(rows, [str(name)[:40] for name in names], parse_math=False)
    axes.set(xlim=(0, 1.4 * max(lengths.max(), CLOSE_BITS)), ylim=(len(excess) - 0.4, -0.6))
    axes.set_xlabel("bits beyond the best (dots: too close to call)")
