"""A probability plot: axes on which every member of the family is a straight line."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minimaxsym.data.nonparametric import estimate_masses
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import ArrayFunction, NumericTransform
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.predictive.counting import expit, logit
from minimaxsym.predictive.predictive import Predictive, get_plug_in

_PERCENT_TICKS = np.array([1e-4, 1e-3, 0.01, 0.1, 1, 5, 10, 25, 50, 75, 90, 99, 99.9, 99.999])
_BAND_POINTS = 11
_MAX_MARKERS = 2000


def plot_probability(
    predictive: Predictive,
    observations: Observations,
    base: BaseDensity,
    transform: NumericTransform,
    level: float,
) -> Figure:
    """The data, the plug-in line, and pointwise confidence intervals for the quantiles."""
    if predictive.shape:
        raise MinimaxError("a plot is of one predictive; fit that sample alone")

    def compute_heights(p: Array) -> Array:
        return base.ppf(p) if transform.increasing else -base.isf(p)

    figure = Figure((6.4, 4.8), layout="constrained")
    axes = figure.subplots()
    starts, ends, masses = estimate_masses(observations)
    # An exact value stands at the middle of its step, and an interval at the top of its own.
    positions = np.cumsum(masses) - masses / 2 * (starts == ends)
    shown = np.flatnonzero(
        np.isfinite(ends) & (masses > 1e-7 / len(masses)) & (positions < 1 - 1e-9)
    )
    shown = _thin_points(shown)
    least = min(0.01, *(positions[shown] / 2), *((1 - positions[shown]) / 2))
    p = expit(np.linspace(logit(least), -logit(least), _BAND_POINTS))
    heights, (low, high) = compute_heights(p), predictive.bound_quantile(p, level, "both")
    label = f"{100 * level:g}% confidence intervals"
    axes.fill_betweenx(heights, low, high, color="tab:blue", alpha=0.15, label=label)
    if plug_in := get_plug_in(predictive):
        axes.plot(plug_in.ppf(p), heights, "--", color="tab:orange", label="plug-in")
    axes.plot(ends[shown], compute_heights(positions[shown]), "ko", markersize=4, label="data")
    _draw_censored_values(axes, observations)
    if transform.inverse_growth and transform.lower == 0:
        axes.set_xscale("log")
    elif transform.inverse_growth != 0:
        axes.set_xscale("function", functions=_get_scale_functions(transform))
    _label_probabilities(axes, compute_heights(_PERCENT_TICKS / 100), heights[[0, -1]])
    axes.set(xlabel="value", ylabel="percent of the population below")
    axes.set_title(predictive.name[:90], fontsize="medium", parse_math=False, wrap=True)
    axes.legend(frameon=False)
    return figure


def _draw_censored_values(axes: Axes, data: Observations) -> None:
    """Along the lower edge, since they have no probability of their own."""
    style = {"color": "0.35", "transform": axes.get_xaxis_transform(), "markersize": 5}
    for mask, marker, side in (
        (data.right_censored, ">", "right"),
        (data.left_censored, "<", "left"),
    ):
        if len(values := _thin_points(np.unique(data.values[mask]))):
            axes.plot(values, 0.02 + 0 * values, marker, label=f"{side}-censored", **style)
    if (mask := data.interval_censored).any():
        ends = _thin_points(np.unique(np.c_[data.values[mask], data.upper_bounds[mask]], axis=0))
        path = np.c_[ends, np.full(len(ends), np.nan)].ravel()
        axes.plot(path, 0.045 + 0 * path, "|-", linewidth=0.8, label="intervals", **style)


def _label_probabilities(axes: Axes, heights: Array, limits: Array) -> None:
    kept: list[int] = []
    gap = (limits[1] - limits[0]) / 25
    for index in np.argsort(np.abs(_PERCENT_TICKS - 50)):
        if np.all(np.abs(heights[index] - heights[kept]) > gap):
            kept.append(index)
    axes.set_yticks(heights[kept], [f"{tick:g}" for tick in _PERCENT_TICKS[kept]])
    axes.set_ylim(limits[0] - 2 * gap, limits[1] + gap)
    axes.grid(color="0.92")


def _get_scale_functions(transform: NumericTransform) -> tuple[ArrayFunction, ArrayFunction]:
    """Matplotlib needs an increasing scale that is finite wherever it probes."""
    sign, inside = 1 if transform.increasing else -1, np.errstate(all="ignore")
    low, high = np.nextafter([transform.lower, transform.upper], [np.inf, -np.inf])
    return (
        inside(lambda y: sign * transform.forward(np.clip(y, low, high))),
        inside(lambda x: transform.invert_values(np.clip(sign * x, *transform.image))),
    )


def _thin_points(points: Array) -> Array:
    return points[:: -(-len(points) // _MAX_MARKERS) or 1]
