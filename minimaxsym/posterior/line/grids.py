"""Trapezoid grids around the single mode of a smooth location-scale posterior."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.integrators.trapezoid import Grid
from minimaxsym.posterior.integrators.weighted_nodes import TOLERANCE
from minimaxsym.posterior.line.likelihood import InitialEstimate
from minimaxsym.posterior.nodes import Nodes

_STENCIL = np.array([-1.0, 0.0, 1.0])


class GridTemplate(NamedTuple):
    """Nodes in widths from the mode, which are sparser far out."""

    z: Array
    log_rate: Array  # a column
    weights: Array
    tolerance: float = TOLERANCE

    def build_grid(self, mode: InitialEstimate) -> Grid:
        weights = self.weights * (mode.z_width * mode.log_rate_width)
        return Grid(mode.build_nodes(self.z, self.log_rate), weights, self.tolerance)


def _stretch_axis(step: float, end: float, scale: float) -> tuple[Array, Array]:
    """Nodes scale·sinh(s / scale) for |s| up to `end`, and their weights."""
    s = step * np.arange(-round(end / step), round(end / step) + 1)
    return scale * np.sinh(s / scale), step * np.cosh(s / scale)


def _build_log_concave_template(
    step: float, z_end: float, rate_start: float, rate_end: float, tolerance: float
) -> GridTemplate:
    """Only the large scales have a heavy tail."""
    z, z_weights = _stretch_axis(step, z_end, 9)
    t = step * np.arange(round(rate_start / step), round(rate_end / step) + 1)
    tail_shift = np.exp(-(t + 7.5) / 2.2)
    weights = np.outer(step * (1 + tail_shift / 2.2), z_weights)
    return GridTemplate(z, (t - tail_shift)[:, None], weights, tolerance)


def _build_heavy_tailed_template() -> GridTemplate:
    (z, z_weights), (t, rate_weights) = _stretch_axis(0.42, 11.8, 4), _stretch_axis(0.42, 11, 7)
    return GridTemplate(z, t[:, None], np.outer(rate_weights, z_weights))


# Predictions are less smooth than the posterior, so the coarse grid must converge with a margin.
COARSE_GRID = _build_log_concave_template(0.42, 8.8, -11.3, 8.4, 0.16 * TOLERANCE)
FINE_GRID = _build_log_concave_template(0.28, 11.5, -15.0, 8.0, TOLERANCE)
WIDE_GRID = _build_heavy_tailed_template()


def find_mode(
    log_integrand: Callable[[Nodes], Array], estimate: InitialEstimate, size: float
) -> InitialEstimate | None:
    """Newton's method on differences, about the pivot whose z is uncorrelated with the rate."""
    for _ in range(25):
        # The rows are the three log rates, and the columns the three values of z.
        low, middle, high = log_integrand(
            estimate.build_nodes(_STENCIL, _STENCIL[:, None])
        ).tolist()
        z_slope, rate_slope = (middle[2] - middle[0]) / 2, (high[1] - low[1]) / 2
        z_curvature = 2 * middle[1] - middle[0] - middle[2]
        rate_curvature = 2 * middle[1] - high[1] - low[1]
        if not (0 < z_curvature < math.inf and math.isfinite(sum(high) + sum(low))):
            return None
        shear = (high[0] + low[2] - high[2] - low[0]) / 4 / z_curvature
        width, max_z_step = estimate.log_rate_width, 3 * size**0.5
        rate_curvature = max(rate_curvature - shear**2 * z_curvature, size * width**2 / 4)
        rate_step = (rate_slope - shear * z_slope) / rate_curvature
        rate_step = min(max(rate_step, -1 / width), 1 / width)
        z_step = min(max(z_slope / z_curvature, -max_z_step), max_z_step)
        pivot_step = shear * estimate.z_width / width
        estimate = InitialEstimate(
            estimate.pivot + pivot_step * math.exp(-estimate.log_rate),
            estimate.z + pivot_step + z_step * estimate.z_width,
            estimate.log_rate + rate_step * width,
            estimate.z_width / z_curvature**0.5,
            width / rate_curvature**0.5,
        )
        if max(map(abs, (z_step, rate_step, shear, math.log(z_curvature * rate_curvature)))) < 0.4:
            return estimate
    return None
