"""Time each call of a fit for each kind of family, at m = 10, 1,000 and 100,000.

Arguments select families. A row is printed if a call takes over a second on up to 1,000 values, or
if a hundred times the data costs more than a second and more than a hundred times the time.
"""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import format_duration, print_table

SIZES, TIMEOUT = (10, 1000, 100_000), 4.0
SCALED = partial(mm.derive, group="location-scale")
FAMILIES = {
    "normal": (partial(mm.derive, "normal"), stats.norm(5)),
    "weibull": (partial(mm.derive, "weibull"), stats.weibull_min(2)),
    "logistic": (partial(mm.derive, "logistic"), stats.logistic(5)),
    "laplace": (partial(mm.derive, "laplace"), stats.laplace(5)),
    "uniform": (partial(mm.derive, "uniform"), stats.uniform(1)),
    "beta": (partial(SCALED, "z*(1 - z)", support=(0, 1)), stats.beta(2, 2)),
    "triangular": (partial(SCALED, "1 - abs(z)", support=(-1, 1)), stats.triang(0.5)),
    "cauchy": (partial(mm.derive, "cauchy"), stats.cauchy(5)),
    "gev": (partial(mm.derive, "gev"), stats.genextreme(-0.1)),
    "circle": (partial(mm.derive, "exp(2*cos(z))", "rotation"), stats.vonmises(2)),
    "vectors": (partial(mm.derive, "normal", "affine", dim=3), stats.multivariate_normal([0] * 3)),
}


def fit_censored(q, data):
    limit = np.quantile(data, 0.7)
    return q.fit(np.minimum(data, limit), censored=data > limit)


CALLS = {
    "fit": lambda q, data, fit: q.fit(data),
    "logpdf, 1,000 points": lambda q, data, fit: fit.logpdf(
        np.resize(data, (1000, *data.shape[1:]))
    ),
    "cdf": lambda q, data, fit: fit.cdf(data[0]),
    "interval": lambda q, data, fit: fit.interval(0.95),
    "ppf, 1,000 levels": lambda q, data, fit: fit.ppf(np.linspace(0.001, 0.999, 1000)),
    "rvs, 1,000": lambda q, data, fit: fit.rvs(1000, 0),
    "stats": lambda q, data, fit: fit.stats(),
    "entropy": lambda q, data, fit: fit.entropy(),
    "expect": lambda q, data, fit: fit.expect(np.tanh),
    "plug_in": lambda q, data, fit: fit.plug_in,
    "update": lambda q, data, fit: fit.update(data[:2]),
    "code_length": lambda q, data, fit: fit.code_length(data[:5]),
    "limit": lambda q, data, fit: fit.limit(0.95, n=3, k=1, occasions=10),
    "bound_quantile": lambda q, data, fit: fit.bound_quantile(0.1),
    "bound_probability": lambda q, data, fit: fit.bound_probability(data[0]),
    "bound_mean": lambda q, data, fit: fit.bound_mean(),
    "bound_population": lambda q, data, fit: fit.bound_population(0.9),
    "parameters": lambda q, data, fit: fit.estimate_parameters(),
    "predict_mean": lambda q, data, fit: fit.predict_mean(4).ppf(0.95),
    "censored fit, ppf": lambda q, data, fit: fit_censored(q, data).ppf(0.1),
    "survivors": lambda q, data, fit: fit_censored(q, data).predict_survivors().limit(0.9, k=1),
    "code_lengths": lambda q, data, fit: q.code_lengths(data),
    "scores": lambda q, data, fit: q.scores(data),
}


def raise_timeout(*_: object) -> None:
    raise TimeoutError


def time_call(function: Callable[[], object]) -> tuple[float, object]:
    """CPU seconds and the result. The time is NaN for a refusal, and infinite past the timeout."""
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT)
    try:
        result = function()
    except TimeoutError:
        return np.inf, None
    except mm.MinimaxError:
        return np.nan, None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start, result


def time_family(name: str) -> dict[str, list[float]]:
    derive, population = FAMILIES[name]
    q, times = derive(), {label: [] for label in CALLS}
    with suppress(mm.MinimaxError):
        q.fit(data := population.rvs(size=8, random_state=0)).logpdf(data[0])  # compiles
    for size in SIZES:
        data = population.rvs(size=size, random_state=size)
        fit = time_call(partial(q.fit, data))[1]
        for label, call in CALLS.items():
            is_hopeless = fit is None or np.inf in times[label]
            seconds = np.inf if is_hopeless else time_call(partial(call, q, data, fit))[0]
            times[label].append(seconds)
    return times


def format_time(seconds: float) -> str:
    if np.isnan(seconds):
        return "refused"
    return f"over {TIMEOUT:g} s" if seconds == np.inf else format_duration(seconds)


def list_slow_calls(names: list[str], counts: list[int]) -> Iterator[list[str]]:
    for name in names:
        for label, (small, medium, large) in time_family(name).items():
            counts[0] += not np.isnan(small)
            # A timeout at the largest size shows nothing if linear growth would reach it.
            if small > 1 or medium > 1 or min(large, TIMEOUT) > max(1, 100 * medium):
                counts[1] += 1
                yield [name, label, *map(format_time, (small, medium, large))]


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, raise_timeout)
    counts = [0, 0]
    header = ["Family", "Call", *(f"m = {size:,}" for size in SIZES)]
    print_table("Slow calls", header, list_slow_calls(sys.argv[1:] or [*FAMILIES], counts))
    print(f"\n{counts[1]} of {counts[0]} pairs of a family and a call are listed.")
