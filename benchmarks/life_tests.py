"""A 95% lower bound on the B10 life from a censored Weibull test, against surpyval's Wald bound."""

import warnings
from collections.abc import Iterator

import numpy as np
import surpyval
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import format_comparison, measure_cpu_time, print_table

POPULATION, WEIBULL = stats.weibull_min(2, scale=100), mm.derive("weibull")
TEST_COUNT, FAILED_SHARE = 2000, 0.6


def simulate_tests(size: int, stop: str) -> tuple[np.ndarray, np.ndarray]:
    """Times and censoring flags. Tests with fewer than two failures are left out."""
    lives = np.sort(POPULATION.rvs((TEST_COUNT, size), random_state=size))
    end = POPULATION.ppf(FAILED_SHARE)
    if stop == "a failure":
        end = lives[:, round(FAILED_SHARE * size) - 1, None]
    usable = (lives <= end).sum(1) >= 2
    return np.minimum(lives, end)[usable], (lives > end)[usable]


def compute_wald_bound(times, censored) -> float:
    fit = surpyval.Weibull.fit(times, c=censored.astype(int))
    return float(np.squeeze(fit.quantile_cb(0.1, alpha_ci=0.05, bound="lower")))


def format_coverage(bounds) -> str:
    covered = 100.0 * (np.asarray(bounds) <= POPULATION.ppf(0.1))
    return f"{covered.mean():.1f} ± {stats.sem(covered):.1f}"


def measure_coverage() -> Iterator[list[object]]:
    for stop in ("a failure", "a fixed time"):
        for size in (5, 10, 20):
            times, censored = simulate_tests(size, stop)
            exact = WEIBULL.fit(times, censored=censored, axis=1).bound_quantile(0.1)
            wald = [*map(compute_wald_bound, times, censored, strict=True)]
            yield [stop, size, format_coverage(exact), format_coverage(wald)]


def measure_speed() -> Iterator[list[str]]:
    times, censored = (part[0] for part in simulate_tests(20, "a failure"))
    seconds = measure_cpu_time(
        lambda: WEIBULL.fit(times, censored=censored).bound_quantile(0.1), calls=10
    )
    baseline = measure_cpu_time(lambda: compute_wald_bound(times, censored), calls=10)
    yield format_comparison("m = 20, 8 censored", seconds, baseline, "2×, and 5 ms")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["Test", "Ours", "surpyval", "Ratio", "Target"]
    print_table("A fit and a B10 bound", header, measure_speed())
    header = ["The test stops at", "m", "Ours", "surpyval"]
    print_table("Per cent covered; 95 is right", header, measure_coverage())
