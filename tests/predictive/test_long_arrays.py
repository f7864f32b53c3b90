"""Long inputs take fast paths, which must agree with the general path."""

import math

import numpy as np
import pytest
from family_cases import CLASSIC, derive_case
from high_precision import ReferencePredictive, measure_error

import minimaxsym as mm

LENGTH = 30_000
INDICES = [20, 4097, 4098, 8191, 8192, 10_240, 15_001, 15_002, LENGTH - 1]


@pytest.mark.parametrize("case", CLASSIC, ids=str)
def test_log_densities_of_many_points(case):
    rng = np.random.default_rng(0)
    for count in (1, 25):
        counts = [count] * len(case.data)
        fit = derive_case(case).fit(case.data, counts=counts, **case.constants)
        expected = ReferencePredictive(fit, list(case.data), counts).logpdf(case.points[1])
        for special_values in ([], [0, np.nan, np.inf, -np.inf], [5e-324, 1e-315], [1e308, -1e308]):
            points = np.r_[case.points[1], special_values, rng.uniform(-1, 6, 5000)]
            actual = fit.logpdf(points)[:40]
            assert measure_error(actual[0], expected) < 1e-12
            assert actual == pytest.approx(fit.logpdf(points[:40]), 1e-12, 1e-12, nan_ok=True)


def generate_series(kind):
    values = np.random.default_rng(1).gamma(3, size=LENGTH)
    late = np.arange(LENGTH) > 15_000
    return {
        "stationary": values,
        "increasing": np.sort(values),
        "offset": values + 1e9,
        "jump": values + 1e9 * late,
        "scale jump": values * np.where(late, 1e200, 1e-100),
        "tied start": np.where(np.arange(LENGTH) < 9000, 2.0, values),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["stationary", "increasing", "offset", "jump", "scale jump", "tied start"]
)
@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("normal", None),
        ("exponential", "location-scale"),
        ("rayleigh", None),
        ("laplace", "scale"),
        ("uniform", "location-scale"),
    ],
)
def test_code_lengths_of_a_long_series(name, group, kind):
    q, values = mm.derive(name, group), generate_series(kind)
    bits = q.code_lengths(values)
    for index in INDICES:
        actual = bits[index - q.min_observations]
        if q.min_observations == 2 and not np.ptp(values[:index]):
            assert math.isnan(actual)
        else:
            expected = q.fit(values[:index]).logpdf(values[index]) / -math.log(2)
            assert actual == pytest.approx(expected, rel=1e-12, abs=1e-12)
