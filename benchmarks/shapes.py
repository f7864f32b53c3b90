"""A GEV with an unknown shape, from 20 values: its coverage and its speed, against fitdistcp."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from fitdistcp import genextreme
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import format_comparison, measure_cpu_time, print_table

SIZE, LEVEL, PROBABILITIES = 20, 0.99, np.array([0.9, 0.99, 0.999])
SAMPLE_COUNT, PEER_SAMPLE_COUNT, TIMED_SAMPLE_COUNT = 4000, 500, 10
GEV = mm.derive("gev")


def draw_samples(xi: float, count: int) -> np.ndarray:
    """SciPy's shape is −ξ."""
    return stats.genextreme.rvs(-xi, size=(count, SIZE), random_state=round(10 * xi) + 10)


def format_exceedance(limits, xi: float) -> str:
    """Each limit's true exceedance probability is known, which reduces the variance."""
    percentages = 100 * stats.genextreme.sf(limits, -xi)
    return f"{percentages.mean():.2f} ± {stats.sem(percentages):.2f}"


def measure_coverage() -> Iterator[list[object]]:
    for xi in (-0.4, -0.2, 0.0, 0.2, 0.4):
        samples = draw_samples(xi, SAMPLE_COUNT)
        ours = [GEV.fit(sample).ppf(LEVEL) for sample in samples]
        peers = [
            genextreme.ppf(sample, np.array([LEVEL])) for sample in samples[:PEER_SAMPLE_COUNT]
        ]
        others = ([peer[key][0] for peer in peers] for key in ("cp_quantiles", "ml_quantiles"))
        yield [xi, *(format_exceedance(limits, xi) for limits in (ours, *others))]


def measure_speed() -> Iterator[list[str]]:
    methods = (
        lambda sample: GEV.fit(sample).ppf(PROBABILITIES),
        partial(genextreme.ppf, p=PROBABILITIES),
    )
    for xi in (-0.4, 0.0, 0.4):
        samples = draw_samples(xi, TIMED_SAMPLE_COUNT)
        ours, peer = (
            np.mean([measure_cpu_time(partial(method, sample), 3) for sample in samples])
            for method in methods
        )
        yield format_comparison(f"ξ = {xi}", ours, peer, "5×")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["True shape", "Ours", "fitdistcp", "Speed-up", "Target"]
    print_table("A fit and three quantiles", header, measure_speed())
    header = ["True ξ", "Ours (target 0.7 to 1.2)", "fitdistcp", "Plug-in"]
    print_table("Per cent above the 99% limit; 1 is right", header, measure_coverage())
