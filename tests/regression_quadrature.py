"""Predictive cdfs of regressions with non-normal errors, by routes that share no code with ours."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection


def integrate_polytope(halfspaces, axis, power):
    """∫ u[axis]^power over {u: halfspaces @ (u, 1) <= 0}, exactly, simplex by simplex."""
    normals, dimension = halfspaces[:, :-1], halfspaces.shape[1] - 1
    matrix = np.column_stack([normals, np.linalg.norm(normals, axis=1)])
    ball = linprog([0] * dimension + [-1], matrix, -halfspaces[:, -1], bounds=(None, None))
    if not ball.success or ball.x[-1] < 1e-9:
        return 0.0
    centre = ball.x[:-1]
    vertices = HalfspaceIntersection(halfspaces, centre).intersections
    faces = vertices[ConvexHull(vertices, qhull_options="QJ").simplices]
    volumes = np.abs(np.linalg.det(faces - centre))
    # The complete homogeneous polynomials of each simplex's coordinates on that axis.
    polynomials = centre[axis] ** np.arange(power + 1)[:, None] * np.ones(len(faces))
    for coordinate in faces[:, :, axis].T:
        for degree in range(1, power + 1):
            polynomials[degree] += coordinate * polynomials[degree - 1]
    return volumes @ polynomials[-1] * math.factorial(power) / math.factorial(power + dimension)


def compute_polytope_cdf(errors, x, y, weights, row, row_weight, value, sigma=None):
    """For "uniform" errors, or for "exponential" ones with an unknown σ. `x` has any intercept.

    In u = (β/σ, 1/σ, the next error), the errors are linear and the event is a polytope. The
    integral of a homogeneous function times exp(−Σ z) is in proportion to that over Σ z <= 1.
    """
    count, size = x.shape
    errors_of = np.column_stack([-x, y, np.zeros((count, 2))]) * np.sqrt(weights)[:, None]
    unit = np.eye(size + 3)
    errors_of = np.vstack([errors_of, unit[-2]])
    tops = errors_of if errors == "uniform" else errors_of.sum(0, keepdims=True)
    region = np.vstack([-errors_of, tops - unit[-1], -unit[size]])
    event = unit[-2] - math.sqrt(row_weight) * np.append(-np.asarray(row), [value, 0, 0])
    masses = []
    for halfspaces in (np.vstack([region, event]), region):
        if sigma:
            halfspaces[:, -1] += halfspaces[:, size] / sigma
            halfspaces = np.delete(halfspaces, size, axis=1)
            halfspaces = halfspaces[halfspaces[:, :-1].any(1)]
        masses.append(integrate_polytope(halfspaces, size, 0 if sigma else count - size - 1))
    return masses[0] / masses[1]


def build_gauss_rule(edges, order):
    """Nodes and weights on the panels between the sorted edges of the last axis."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + nodes)).reshape(shape), (half * weights).reshape(
        shape
    )


def integrate_line_fits(distribution, breakpoints, x, y, weights, sigma, order=6):
    """At one σ: the likelihood's integral over intercept and slope, times F at the last row.

    Panels end wherever a row's error is at one of `breakpoints`, and at the slopes where two are.
    """
    roots = np.sqrt(weights)
    heights, abscissas = (
        (y - sigma * np.outer(breakpoints, 1 / roots)).ravel(),
        np.tile(x, len(breakpoints)),
    )
    pairs = itertools.combinations(zip(heights, abscissas, strict=True), 2)
    crossings = np.array([(a - b) / (u - v) for (a, u), (b, v) in pairs if u != v])
    reach = sigma * np.sinh(np.linspace(-8, 8, 25)) / 2
    slope = np.polyfit(x[:-1], y[:-1], 1)[0]
    slopes, slope_weights = build_gauss_rule(
        np.unique([*crossings, *(slope + reach / x.std())]), order
    )
    centres = np.median(y[:-1] - np.outer(slopes, x[:-1]), axis=1, keepdims=True)
    edges = np.sort(np.hstack([heights - np.outer(slopes, abscissas), centres + reach]))
    intercepts, masses = build_gauss_rule(edges, order)
    rows = zip(x, y, roots, strict=True)
    *errors, future = (
        (v - slopes[:, None] * u - intercepts) * (root / sigma) for u, v, root in rows
    )
    for z in errors:
        masses = masses * distribution.pdf(z) / sigma
    return np.array([masses * distribution.cdf(future), masses]).sum(2) @ slope_weights


def compute_line_cdf(
    distribution, breakpoints, x, y, weights, row, row_weight, value, sigmas, order=6
):
    """For one predictor. `sigmas` is the known σ alone, or a geometric grid over its range."""
    rows = np.append(x, row), np.append(y, value), np.append(weights, row_weight)
    masses = sum(
        integrate_line_fits(distribution, breakpoints, *rows, sigma, order) for sigma in sigmas
    )
    return masses[0] / masses[1]


def compute_group_cdf(distribution, groups, value, sigmas):
    """For the first of several groups, each with its own location; `sigmas` as above."""
    masses = np.zeros(2)
    for sigma in sigmas:
        factor = np.ones(2)
        for index, group in enumerate(groups):
            offsets = sigma * np.sinh(np.linspace(-14, 14, 57)) / 4
            edges = np.unique(np.add.outer([*group, value], offsets))
            locations, weights = build_gauss_rule(edges, 6)
            weights *= (distribution.pdf(np.subtract.outer(group, locations) / sigma) / sigma).prod(
                0
            )
            below = 1 if index else distribution.cdf((value - locations) / sigma)
            factor *= [np.sum(weights * below), weights.sum()]
        masses += factor
    return masses[0] / masses[1]
