"""Seeded series that between them use every part of the compressed format."""

import numpy as np
from scipy.signal import lfilter

INT64_MIN, INT64_MAX = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def simulate_autoregression(count, slopes=(1.2, -0.5), scale=100.0, seed=0):
    noise = np.random.default_rng(seed).normal(size=count)
    return np.rint(lfilter([scale], [1, *(-np.array(slopes))], noise)).astype(np.int64)


def replace_items(values, changes):
    values = values.copy()
    values[list(changes)] = list(changes.values())
    return values


def build_samples():
    rng = np.random.default_rng(1)
    smooth, noise = simulate_autoregression(300), rng.normal(size=300)
    payload_nan = np.array(0xFFF0_0000_0000_0123, np.uint64).view(float)
    specials = {5: np.nan, 6: np.inf, 50: -np.inf, 70: payload_nan, 90: np.pi, 91: 5e-324}
    return {
        "empty": np.empty(0),
        "constant": np.full(1_000_000, -2.5),
        "integers": 5 * smooth + 3,
        "decimals": smooth / 100,
        "signed-zeros": np.round(noise / 3, 1),
        "products": smooth * 0.1,
        "specials": replace_items(smooth / 10, specials),
        "extremes": replace_items(smooth, {0: INT64_MIN, 100: INT64_MAX}),
        "outliers": replace_items(smooth, {40: 10**15, 200: -9999, 201: -9999}),
        "drift": np.rint(noise * np.exp(np.arange(300) / 10)).astype(np.int64),
        "zeros": np.where(noise < 0.5, 0, np.abs(smooth)),
        "runs": np.repeat(smooth, rng.integers(1, 9, 300)),
        "ranks": np.log(20.0 + smooth // 50),
        "seasonal": np.round(np.resize(noise[:12], 600) + rng.normal(size=600) / 20, 2),
        "long": simulate_autoregression(9000, (0.9,), scale=0.7),
        "periodic": np.resize(smooth[:50], 2000),
        "floats": noise,
        "float32": (smooth / 100).astype(">f4"),
        "booleans": noise > 1,
    }


def is_identical(result, values):
    return result.dtype == values.dtype and result.tobytes() == values.tobytes()
