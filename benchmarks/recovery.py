"""How often each criterion picks exactly the true model, of 3 effects among 8 terms."""

from collections.abc import Iterator

import numpy as np

import minimaxsym as mm
from benchmarks.designs import generate_correlated_data
from benchmarks.timing import print_table

RUN_COUNT, TERM_COUNT, TRUE_MODEL = 500, 8, [0, 1, 2]


def choose_models(x, y) -> list[list[int]]:
    selection = mm.select(x, y, top=2**TERM_COUNT)
    table = selection.build_columns()
    alternatives = [table["model"][np.argmin(table[name])] for name in ("AIC", "BIC")]
    return [selection.best, mm.select(x, y, model_code="size").best, *alternatives]


def measure_rows() -> Iterator[list[object]]:
    for row_count in (30, 50, 100, 500):
        choices = [
            choose_models(*generate_correlated_data(row_count, TERM_COUNT, len(TRUE_MODEL), seed))
            for seed in range(RUN_COUNT)
        ]
        rates = np.mean([[model == TRUE_MODEL for model in run] for run in choices], axis=0)
        yield [row_count, *(f"{rate:.0%}" for rate in rates)]


if __name__ == "__main__":
    header = ["N", "Ours", 'Ours, `model_code="size"`', "AIC", "BIC"]
    print_table(f"True model found, in {RUN_COUNT} runs", header, measure_rows())
