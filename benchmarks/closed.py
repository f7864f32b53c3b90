"""Closed forms against the same distributions in SciPy, whose parameters are computed directly."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import format_comparison, measure_cpu_time, print_table

RNG = np.random.default_rng(0)
DATA, M = RNG.gamma(3, size=20), 20
NORMAL = mm.derive("normal")


def freeze_student_t(data):
    return stats.t(len(data) - 1, data.mean(), data.std(ddof=1) * np.sqrt(1 + 1 / len(data)))


def list_other_families():
    """Each family, its constants, and its predictive in SciPy."""
    total, squares, minimum = DATA.sum(), DATA @ DATA, DATA.min()
    yield "normal", "location", {}, stats.norm(DATA.mean(), np.sqrt(1 + 1 / M))
    yield "exponential", "scale", {}, stats.lomax(M, scale=total)
    yield "gamma", "scale", {"k": 3}, stats.betaprime(3, 3 * M, scale=total)
    yield "rayleigh", "scale", {}, stats.burr12(2, M, scale=squares**0.5)
    yield "weibull", "scale", {"k": 1.5}, stats.burr12(1.5, M, scale=(DATA**1.5).sum() ** (2 / 3))
    yield "exponential", "location", {}, stats.laplace_asymmetric(M**-0.5, minimum, M**-0.5)
    yield "gumbel", "location", {}, stats.genlogistic(M, -np.log(np.exp(-DATA).sum()))


def compute_sequential_bits(y):
    m = np.arange(2, len(y))
    mean = np.cumsum(y)[1:-1] / m
    scale = np.sqrt((np.cumsum(y * y)[1:-1] - m * mean**2) / (m - 1) * (1 + 1 / m))
    return stats.t.logpdf(y[2:], m - 1, mean, scale) / -np.log(2)


def compute_batch_logpdf(samples, y):
    return stats.t.logpdf(y, 9, samples.mean(1), samples.std(1, ddof=1) * np.sqrt(1.1))


def compare_speed(label, candidate, baseline, target, calls=1):
    np.testing.assert_allclose(candidate(), baseline(), rtol=1e-7, atol=1e-9)
    return format_comparison(
        label,
        measure_cpu_time(candidate, calls=calls),
        measure_cpu_time(baseline, 3, calls),
        target,
    )


def measure() -> Iterator[list[str]]:
    points, probabilities = RNG.gamma(3, size=10_000_000), RNG.random(1_000_000)
    fit, frozen, compiled = (
        NORMAL.fit(DATA),
        freeze_student_t(DATA),
        NORMAL.lambdify("logpdf", "numba"),
    )
    baseline = partial(frozen.logpdf, points)
    yield compare_speed(
        "Student-t logpdf, 1e7 points", partial(fit.logpdf, points), baseline, "20×"
    )
    yield compare_speed("The same with Numba", partial(compiled, points, DATA), baseline, "35×")
    for name, group, constants, distribution in list_other_families():
        candidate = partial(mm.derive(name, group).fit(DATA, **constants).logpdf, points)
        yield compare_speed(
            f"logpdf, {name} {group} (`{distribution.dist.name}`)",
            candidate,
            partial(distribution.logpdf, points),
            "5×",
        )
    subset = points[:1_000_000]
    yield compare_speed(
        "Student-t cdf, 1e6 points", partial(fit.cdf, subset), partial(frozen.cdf, subset), "2×"
    )
    yield compare_speed(
        "Student-t ppf, 1e6 points",
        partial(fit.ppf, probabilities),
        partial(frozen.ppf, probabilities),
        "2×",
    )
    candidate, baseline = (
        lambda: NORMAL.fit(DATA).logpdf(1.5),
        lambda: freeze_student_t(DATA).logpdf(1.5),
    )
    yield compare_speed("Fit 20 values, evaluate one point", candidate, baseline, "30×", 300)
    candidate, baseline = (
        partial(NORMAL.code_lengths, subset),
        partial(compute_sequential_bits, subset),
    )
    yield compare_speed("`code_lengths` of 1e6 values", candidate, baseline, "3×")
    samples, y = subset.reshape(-1, 10), points[-100_000:]
    candidate, baseline = (
        lambda: NORMAL.fit(samples, axis=1).logpdf(y),
        partial(compute_batch_logpdf, samples, y),
    )
    yield compare_speed("100,000 samples of 10", candidate, baseline, "3×")


if __name__ == "__main__":
    print_table("Closed forms", ["Work", "Ours", "SciPy", "Gain", "Target"], measure())
