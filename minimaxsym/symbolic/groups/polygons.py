"""The integral of |a × b|^k over pairs of directions in which some points are at most 1 wide.

Those directions form a polygon K. Cut into triangles at the origin, the integral is a finite sum.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations, pairwise
from typing import Any

type Coordinate = Any  # a Fraction for exact results, or a float
type Point = Sequence[Coordinate]


def find_convex_hull(points: Sequence[Point]) -> list[int]:
    """The indices of the vertices, counterclockwise. It is exact for fractions."""

    def build_chain(order: Iterable[int]) -> list[int]:
        hull: list[int] = []
        for index in order:
            while len(hull) > 1 and not _is_left_turn(*(points[k] for k in (*hull[-2:], index))):
                hull.pop()
            hull.append(index)
        return hull[:-1]

    order = sorted(range(len(points)), key=lambda index: tuple(points[index]))
    return build_chain(order) + build_chain(reversed(order))


def integrate_polygon(power: int, points: Sequence[Sequence[Fraction]]) -> Fraction | None:
    """The integral exactly, or None if the points lie on a line and it diverges."""
    hull = [points[index] for index in find_convex_hull(points)]
    if len(hull) < 3:
        return None
    edges = list(pairwise(find_half_boundary(hull)))
    areas = [_compute_cross(*edge) for edge in edges]
    total = Fraction(sum(2 * area ** (power + 2) for area in areas), (power + 1) * (power + 2))
    for first, second in combinations(range(len(edges)), 2):
        vertices = [_compute_cross(a, b) for a in edges[first] for b in edges[second]]
        total += 2 * areas[first] * areas[second] * _compute_bilinear_moment(power, *vertices)
    return 4 * total / (power + 2) ** 2


def find_half_boundary(hull: Sequence[Point]) -> list[Point]:
    """The vertices of K over half a turn. Each is normal to an edge of the hull."""
    vertices = set()
    for start, end in pairwise([*hull, hull[0]]):
        normal = max((start[1] - end[1], end[0] - start[0]), (end[1] - start[1], start[0] - end[0]))
        projections = [normal[0] * point[0] + normal[1] * point[1] for point in hull]
        vertices.add(tuple(part / (max(projections) - min(projections)) for part in normal))
    ordered = sorted(vertices, key=lambda v: v[1] / (v[0] + abs(v[1])))
    return [*ordered, (-ordered[0][0], -ordered[0][1])]


def _compute_bilinear_moment(
    power: int, c00: Fraction, c01: Fraction, c10: Fraction, c11: Fraction
) -> Fraction:
    """The mean of f^k over the unit square, for the bilinear f with these corner values.

    With e = f_st and Δ = f e − f_s f_t, both constant, the mixed derivative of f^(k+1) is
    (k + 1)² e f^k − (k + 1) k Δ f^(k−1), and it integrates to a difference over the corners.
    """

    def compute_mixed_difference(k: int) -> Fraction:
        return (c00**k + c11**k - c01**k - c10**k) / k

    mixed_derivative, determinant = compute_mixed_difference(1), c00 * c11 - c01 * c10
    if mixed_derivative == 0:
        return -compute_mixed_difference(power + 2) / determinant / (power + 1)
    scaled = Fraction(1)  # (k + 1) times the mean of f^k
    for k in range(1, power + 1):
        scaled = (compute_mixed_difference(k + 1) + determinant * scaled) / mixed_derivative
    return scaled / (power + 1)


def _compute_cross(a: Point, b: Point) -> Coordinate:
    return a[0] * b[1] - a[1] * b[0]


def _is_left_turn(a: Point, b: Point, c: Point) -> bool:
    return (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0])
