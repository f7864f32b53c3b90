"""Figure 1: the true density and q*, for five values and a parameter of 1."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

import minimaxsym as mm
from derivations.statements import Statement, record_check

POINTS = np.linspace(-0.5, 4, 901)
UNIFORMS = np.random.default_rng(4).random(5)
PANELS = {
    "shifted exponential": (
        mm.derive("shifted-exponential").fit(1 - np.log(UNIFORMS)),
        np.exp(1 - POINTS) * (POINTS >= 1),
    ),
    "uniform with a scale": (
        mm.derive("uniform", "scale").fit(UNIFORMS),
        1.0 * ((POINTS >= 0) & (POINTS <= 1)),
    ),
}


def generate_statements() -> Iterator[Statement]:
    for name, (fit, true_density) in PANELS.items():
        covers_support = np.all(fit.pdf(POINTS)[true_density > 0] > 0)
        yield record_check(
            f"For the {name}, q* is positive wherever the true density is.", covers_support
        )


def draw_figure() -> Figure:
    figure = Figure((8, 3), layout="constrained")
    for axes, (name, (fit, true_density)) in zip(
        figure.subplots(1, 2), PANELS.items(), strict=True
    ):
        axes.plot(POINTS, true_density, "k-", label="true density")
        axes.plot(POINTS, fit.pdf(POINTS), "--", label="q*")
        axes.set(title=name, xlabel="next value")
    figure.axes[0].legend(frameon=False)
    return figure
