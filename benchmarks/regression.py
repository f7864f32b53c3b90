"""Regression with errors that are not normal: the stated error, and the time that it takes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import minimaxsym as mm
from benchmarks.timing import format_duration, measure_cpu_time, print_table

FAMILIES = ("gumbel", "logistic", "cauchy", "laplace", "uniform")
SIZES = ((20, 1), (100, 1), (25, 4))  # rows and predictors
LARGE_CASES = (
    ("laplace", {}, 100, 3, 100),
    ("student-t", {"nu": 4}, 30, 1, 100),
    ("laplace", {}, 1000, 8, 1),
    ("gumbel", {}, 10_000, 3, 1),
)


def predict_row(x: np.ndarray, y: np.ndarray, errors: str) -> mm.Predictive:
    return mm.regress(x, y, errors=errors).predict(np.ones(x.shape[1]))


def measure_cases() -> Iterator[list[object]]:
    for row_count, predictor_count in SIZES:
        rng = np.random.default_rng(row_count + predictor_count)
        x = rng.normal(size=(row_count, predictor_count))
        y = x.sum(1) + rng.logistic(size=row_count)
        for errors in FAMILIES:
            predictive = predict_row(x, y, errors)
            calls = partial(predict_row, x, y, errors), partial(predictive.ppf, 0.9)
            durations = [format_duration(measure_cpu_time(call, repeats=1)) for call in calls]
            yield [errors, row_count, predictor_count, f"{predictive.error:.0e}", *durations]


def measure_intervals() -> Iterator[list[object]]:
    """A fit, and a 95% interval at each new row."""
    for errors, constants, row_count, predictor_count, new_count in LARGE_CASES:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(row_count + new_count, predictor_count))
        y = (x.sum(1) + rng.logistic(size=len(x)))[:row_count]
        fit = partial(mm.regress, x[:row_count], y, errors=errors, **constants)
        seconds = measure_cpu_time(
            lambda fit=fit, new=x[row_count:]: fit().predict(new).interval(0.95), 2
        )
        yield [errors, row_count, predictor_count, new_count, format_duration(seconds)]


def measure_life_tests() -> Iterator[list[object]]:
    """40 units at one stress each, of which 16 outlast the test."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 40)
    lives = np.exp(x) * rng.weibull(2, 40)
    end = np.quantile(lives, 0.6)
    for errors in ("weibull", "lognormal", "loglogistic"):
        fit = partial(mm.regress, x, np.minimum(lives, end), errors=errors, censored=lives > end)
        calls = (
            lambda fit=fit: fit().predict(2.5).median(),
            lambda fit=fit: fit().predict(2.5).bound_quantile(0.1),
        )
        yield [errors, *(format_duration(measure_cpu_time(call, 3)) for call in calls)]


if __name__ == "__main__":
    header = ("Errors", "Rows", "Predictors", "Stated error", "Fit and predict", "One quantile")
    print_table("Non-normal regression", header, measure_cases())
    header = ("Errors", "Rows", "Predictors", "New rows", "Fit and intervals")
    print_table("Many rows", header, measure_intervals())
    header = ("Errors", "Fit and median", "Fit and B10 bound")
    print_table("Censored regression", header, measure_life_tests())
