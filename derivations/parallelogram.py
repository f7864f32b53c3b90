"""Section II-A: uniform on parallelograms."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from matplotlib.figure import Figure

import minimaxsym as mm
from derivations.statements import (
    Statement,
    prove_definition,
    prove_identity,
    record_check,
    record_proof,
)

q = mm.derive("parallelogram")
DATA = [(0, 0), (2, 0), (3, 2), (1, 3), (1, 1)]


def generate_statements() -> Iterator[Statement]:
    yield record_proof("It needs three observations.", q.min_observations == 3)
    yield prove_definition(q)
    fit = q.fit(DATA)
    weights = np.random.default_rng(0).integers(0, 9, (20, len(DATA))).tolist()
    hull_points = [sp.Matrix([row]) * sp.Matrix(DATA) / sum(row) for row in weights]
    densities = {fit.exact(list(point)) for point in hull_points}
    text = "For five values, q* has one rational value at 20 points of their convex hull."
    yield record_check(text, len(densities) == 1, *densities)
    angles, radii = np.linspace(0, 2 * np.pi, 24)[:, None], np.geomspace(0.1, 1e4, 30)
    rays = fit.pdf(np.stack([radii * np.cos(angles), radii * np.sin(angles)], -1) + 1.4)
    is_decreasing = np.all(np.diff(rays) <= 1e-14) and rays[:, -1].max() < 1e-15
    yield record_check("It falls toward zero along each of 24 rays out of the hull.", is_decreasing)
    mass = q.fit([(0, 0), (1, 0), (0, 1)]).exact((0, 0)) / 2
    text = "The mass within three points is a quarter of Sylvester's 11/36 for a square."
    yield prove_identity(text, mass, sp.Rational(11, 144))


def draw_figure() -> Figure:
    fit, figure = q.fit(DATA), Figure((4.6, 3.6), layout="constrained")
    grid = np.meshgrid(np.linspace(-3, 6, 70), np.linspace(-3, 6, 70))
    axes = figure.subplots()
    figure.colorbar(axes.contourf(*grid, fit.pdf(np.stack(grid, -1)), 12, cmap="Blues"), label="q*")
    axes.fill(*fit.hull.T, fill=False, edgecolor="tab:orange")
    axes.plot(*np.transpose(DATA), "o", color="tab:orange")
    return figure
