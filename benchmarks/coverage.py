"""How often a Gumbel value exceeds the 99% limit that was fitted to m others."""

import warnings
from collections.abc import Iterator

import numpy as np
from fitdistcp import gumbel
from scipy import stats

import minimaxsym as mm
from benchmarks.timing import print_table

SAMPLE_COUNT, LEVEL = 10_000, 0.99


def format_exceedance(limits) -> str:
    """Each limit's true exceedance probability is known, which reduces the variance."""
    percentages = 100 * stats.gumbel_r.sf(limits)
    return f"{percentages.mean():.2f} ± {stats.sem(percentages):.2f}"


def measure_fitdistcp(samples) -> str:
    return format_exceedance(
        [gumbel.ppf(sample, np.array([LEVEL]))["cp_quantiles"][0] for sample in samples]
    )


def measure_coverage() -> Iterator[list[object]]:
    for size in (3, 5, 10, 20):
        samples = stats.gumbel_r.rvs(size=(SAMPLE_COUNT, size), random_state=size)
        fit = mm.derive("gumbel").fit(samples, axis=1)
        yield [
            size,
            format_exceedance(fit.ppf(LEVEL)),
            format_exceedance(fit.plug_in.ppf(LEVEL)),
            measure_fitdistcp(samples),
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(
        "Per cent exceeded; 1 is right", ["m", "Ours", "Plug-in", "fitdistcp"], measure_coverage()
    )
