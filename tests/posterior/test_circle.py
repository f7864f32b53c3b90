"""Densities on the circle, against quadrature of the definition."""

import pickle

import numpy as np
import pytest
from scipy import integrate

import minimaxsym as mm

CIRCLE = mm.Group("z + theta", period="2*pi")
DATA = [3.0, -3.1, 2.8]
CASES = [
    ("exp(4*cos(z))", {}, lambda z: np.exp(4 * np.cos(z)), np.ones_like),
    ("1+cos(z)/2", {}, lambda z: 1 + np.cos(z) / 2, np.ones_like),
    ("1+abs(sin(z))", {}, lambda z: 1 + abs(np.sin(z)), np.ones_like),
    ("exp(-z^2)", {"support": "-pi < z < pi"}, lambda z: np.exp(-(z**2)), np.ones_like),
    ("2+z", {"support": (-1, 1)}, lambda z: (2 + z) * (abs(z) < 1), np.ones_like),
    ("2+sin(z)", {"prior": "exp(theta)"}, lambda z: 2 + np.sin(z), np.exp),
]


def wrap_angle(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


def integrate_rotations(density, prior, values):
    kinks = np.add.outer(values, [-1, 0, 1, np.pi]).ravel() % (2 * np.pi)

    def integrand(theta):
        return prior(theta) * np.prod(density(wrap_angle(np.array(values) - theta)))

    return integrate.quad(integrand, 0, 2 * np.pi, points=kinks, epsabs=0, epsrel=1e-12)[0]


@pytest.mark.parametrize(("text", "options", "density", "prior"), CASES, ids=[c[0] for c in CASES])
def test_the_density_is_the_ratio_of_marginals(text, options, density, prior):
    fit = mm.derive(text, CIRCLE, **options).fit(DATA)
    divisor = integrate_rotations(density, prior, DATA)
    divisor *= integrate_rotations(density, np.ones_like, [0.0])
    points = np.array([2.2, 3.1, -2.5])
    expected = [integrate_rotations(density, prior, [*DATA, y]) / divisor for y in points]
    assert fit.pdf(points) == pytest.approx(expected, rel=1e-9)
    assert pickle.loads(pickle.dumps(fit)).pdf(points + 4 * np.pi) == pytest.approx(expected)
    start = fit.support()[0]
    mass = integrate.quad(fit.pdf, start, start + 1.5, points=[start + 0.1], epsrel=1e-7)[0]
    assert fit.cdf(start + 1.5) == pytest.approx(mass, abs=1e-6)


@pytest.mark.parametrize(("side", "k"), [("upper", 2), ("lower", 3), ("both", 2)])
def test_limits_hold_for_simulated_von_mises_values(side, k):
    data, rng = np.array([1.0, 2.2, 2.8]), np.random.default_rng(0)
    limit = mm.derive("exp(2*cos(z))", CIRCLE).fit(data).limit(0.8, side, n=3, k=k)
    resultant = 2 * np.exp(1j * data).sum()
    values = rng.vonmises(
        rng.vonmises(np.angle(resultant), abs(resultant), 100_000), 2, (3, 100_000)
    )
    low, high = {"upper": (-np.inf, limit), "lower": (limit, np.inf), "both": limit}[side]
    assert np.mean(((low <= values) & (values <= high)).sum(0) >= k) == pytest.approx(
        0.8, abs=0.005
    )


def test_the_von_mises_mle_is_the_mean_direction():
    fit = mm.derive("exp(4*cos(z))", CIRCLE).fit(DATA)
    expected = np.angle(np.exp(1j * np.array(DATA)).sum())
    assert fit.plug_in.location == pytest.approx(expected, abs=1e-7)
    assert not fit.exact_coverage


def test_data_that_no_arc_covers_are_refused():
    with pytest.raises(mm.MinimaxError, match="cannot produce"):
        mm.derive("1", CIRCLE, support=(-1, 1)).fit([0, 3])


@pytest.mark.parametrize(
    ("density", "function"),
    [
        ("exp(3*cos(z))", lambda z: np.exp(3 * np.cos(z))),
        ("1 + abs(sin(z/2))", lambda z: 1 + abs(np.sin(z / 2))),
    ],
)
def test_arcs_match_quadrature_of_the_definition(density, function):
    """One arc crosses the end of the period, and one is censored on one side."""
    q = mm.derive(density, mm.Group("z + theta", period="2*pi"))
    start, end = q.fit([0]).support()
    low, high = np.array([start + 1, end - 0.5, start + 2]), np.array([start + 1, end + 1, np.inf])
    theta, (nodes, weights) = np.arange(4000) * np.pi / 2000, np.polynomial.legendre.leggauss(200)
    masses = function(low[0] - theta)
    for a, b in ((low[1], high[1]), (low[2], end)):
        masses *= function(a + (b - a) * (1 + nodes) / 2 - theta[:, None]) @ weights
    expected = masses @ function(2 - theta) / masses.sum() / function(theta).mean() / (2 * np.pi)
    fit = q.fit(low[:1]).update(low[1:], upper_bounds=high[1:])
    assert fit.pdf(2) == pytest.approx(expected, rel=1e-6)
