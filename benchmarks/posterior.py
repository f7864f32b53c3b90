"""A fit and three quantiles for families with no closed form, against fitdistcp and surpyval."""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import surpyval
from fitdistcp import gumbel, weibull
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import format_duration, format_ratio, measure_cpu_time, print_table

PROBABILITIES = np.array([0.5, 0.9, 0.99])
FITDISTCP = {"gumbel": gumbel, "weibull": weibull}
PEERS = {
    "gumbel": (stats.gumbel_r(10, 2), surpyval.GumbelLEV),
    "weibull": (stats.weibull_min(2, scale=10), surpyval.Weibull),
    "logistic": (stats.logistic(20, 2), surpyval.Logistic),
}
OTHER_FAMILIES = {
    "laplace": (mm.derive("laplace"), stats.laplace),
    "cauchy": (mm.derive("cauchy"), stats.cauchy),
    "student-t, nu = 4": (mm.derive("student-t").with_constants(nu=4), stats.t(4)),
    "gamma, k = 3": (mm.derive("z**2*exp(-z)", "location-scale", support="z > 0"), stats.gamma(3)),
    "half-normal": (mm.derive("half-normal", "location-scale"), stats.halfnorm),
    "beta(2, 2)": (mm.derive("z*(1-z)", "location-scale", support=(0, 1)), stats.beta(2, 2)),
    "exp(-z^4)": (mm.derive("exp(-z**4)", "location-scale"), stats.gennorm(4)),
}


def time_fit(q, data):
    return measure_cpu_time(lambda: q.fit(data).ppf(PROBABILITIES), calls=5)


def time_fitdistcp(name, data):
    if name not in FITDISTCP:
        return None
    return measure_cpu_time(partial(FITDISTCP[name].ppf, data, PROBABILITIES), calls=3)


def time_surpyval(peer, data):
    start = time.process_time()
    try:
        peer.fit_bayes(data).qf(PROBABILITIES)
    except ValueError:
        return None
    return time.process_time() - start


def compare_with_peers() -> Iterator[list[object]]:
    for name, (distribution, peer) in PEERS.items():
        q = mm.derive(name)
        for size in (5, 20, 200, 2000):
            data = distribution.rvs(size, random_state=size)
            seconds, peers = (
                time_fit(q, data),
                (time_fitdistcp(name, data), time_surpyval(peer, data)),
            )
            cells = [
                f"{format_duration(t)} ({format_ratio(t / seconds)})" if t else "none"
                for t in peers
            ]
            yield [name, size, format_duration(seconds), *cells]


def measure_other_families() -> Iterator[list[str]]:
    for name, (q, distribution) in OTHER_FAMILIES.items():
        yield [
            f"{name}, m = 20",
            format_duration(time_fit(q, distribution.rvs(size=20, random_state=1))),
            "20 ms",
        ]
    sites, q = stats.gumbel_r.rvs(size=(1000, 30), random_state=2), mm.derive("gumbel")
    seconds = measure_cpu_time(lambda: q.fit(sites, axis=1).ppf(PROBABILITIES[:, None]))
    yield ["1,000 Gumbel sites of 30 values", format_duration(seconds), "500 ms"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["Family", "m", "Ours", "fitdistcp (target 2×)", "surpyval (target 100×)"]
    print_table("A fit and three quantiles", header, compare_with_peers())
    print_table(
        "Other location-scale families", ["Work", "Ours", "Target"], measure_other_families()
    )
