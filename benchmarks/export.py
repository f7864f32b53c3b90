"""Exported C against fitdistcp, and exported R against R's own functions."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fitdistcp import gumbel, weibull

import minimaxsym as mm
from benchmarks.timing import format_comparison, measure_cpu_time, print_table

RNG = np.random.default_rng(0)
SAMPLES = {"gumbel": RNG.gumbel(10, 2, (10, 20)), "weibull": 10 * RNG.weibull(2, (10, 20))}

C_MAIN = """
#include <stdio.h>
#include <time.h>
int main(void) {{
    static const double samples[][20] = {{{samples}}};
    double total = 0, best = 1e9;
    for (int repeat = 0; repeat < 20; repeat++) {{
        clock_t start = clock();
        total = 0;
        for (int k = 0; k < 100; k++) {{
            q_state s;
            q_init(&s);
            for (int j = 0; j < 20; j++) q_update(&s, samples[k % 10][j]);
            total += q_ppf(&s, 0.99) / 100;
        }}
        best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC / 100);
    }}
    printf("%.17g %g", total, best);
}}
"""
R_MAIN = """
set.seed(0)
data <- rnorm(20); s <- q_update(q_init(), data); y <- rnorm(1e5); p <- runif(1e5)
centre <- mean(data); scale <- sd(data) * sqrt(1.05)
measure <- function(f) min(replicate(5, system.time(for (k in 1:10) f())[[1]])) / 10
compare <- function(ours, base) {
    stopifnot(all.equal(ours(), base()))
    cat(measure(ours), measure(base), "")
}
compare(function() q_logpdf(s, y), function() dt((y - centre) / scale, 19, log = TRUE) - log(scale))
compare(function() q_cdf(s, y), function() pt((y - centre) / scale, 19))
compare(function() q_ppf(s, p), function() centre + scale * qt(p, 19))
"""


def read_numbers(*command: object) -> list[float]:
    return [*map(float, subprocess.check_output([*map(str, command)]).split())]


def compare_c(directory: Path) -> Iterator[list[str]]:
    for (name, samples), peer in zip(SAMPLES.items(), (gumbel, weibull), strict=True):
        q, rows = mm.derive(name), ("{" + str(row)[1:-1] + "}" for row in samples.tolist())
        (directory / "q.c").write_text(q.export("c") + C_MAIN.format(samples=", ".join(rows)))
        subprocess.run(["cc", "-O2", directory / "q.c", "-o", directory / "q", "-lm"], check=True)
        mean, seconds = read_numbers(directory / "q")
        np.testing.assert_allclose(mean, q.fit(samples, axis=1).ppf(0.99).mean(), 1e-8)
        baseline = np.mean([measure_cpu_time(partial(peer.ppf, row, [0.99]), 2) for row in samples])
        label = f"C, {name}: fit 20 values, one quantile; against fitdistcp"
        yield format_comparison(label, seconds, baseline, "50×")


def compare_r(directory: Path) -> Iterator[list[str]]:
    (directory / "q.R").write_text(mm.derive("normal").export("r") + R_MAIN)
    timings = np.reshape(read_numbers("Rscript", "--vanilla", directory / "q.R"), (3, 2))
    for (ours, base), pair in zip(
        (("logpdf", "dt"), ("cdf", "pt"), ("ppf", "qt")), timings, strict=True
    ):
        yield format_comparison(
            f"R, normal: `q_{ours}` on 1e5 points; against `{base}`", *pair, "0.5×"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        rows = [*compare_c(Path(name)), *compare_r(Path(name))]
    print_table("Exported code", ["Work", "Ours", "Peer", "Gain", "Target"], rows)
