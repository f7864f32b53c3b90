"""Proving the classic closed forms and the normal in d dimensions, each with cold caches."""

import statistics
import time

from sympy.core.cache import clear_cache

import minimaxsym as mm
from benchmarks.derive import FAMILIES
from benchmarks.timing import format_duration, print_table
from minimaxsym.checker.algebra import polynomials

VECTOR_GROUPS = ("location", "scale", "location-scale", "linear", "affine", "triangular")


def time_proof(q):
    """The CPU seconds to build the certificate, to check it, and for all of `verify`."""
    durations, certificate = [], q.build_certificate()
    for action in (q.build_certificate, lambda: mm.check_certificate(certificate), q.verify):
        for clear in (clear_cache, polynomials.factor_sum.cache_clear):
            clear()
        polynomials.normalize_fraction.cache_clear()
        start = time.process_time()
        assert action()
        durations.append(time.process_time() - start)
    return durations[0], durations[1], durations[0] + durations[1], durations[2]


if __name__ == "__main__":
    time_proof(mm.derive("z^4*exp(-z^3)", "scale", support="z > 0"))  # loads the modules
    derivations = [mm.derive(f, g, support=ends, transform=t) for f, g, ends, t in FAMILIES]
    for group in (*VECTOR_GROUPS, "regression", "regression-scale"):
        derivations.append(mm.derive("normal", group, dim="d"))
    columns = [*zip(*map(time_proof, derivations), strict=True)]
    rows = [
        [label, *(format_duration(summarize(column)) for column in columns), target]
        for label, summarize, target in (
            ("Median", statistics.median, "500 ms"),
            ("Worst", max, ""),
        )
    ]
    header = ["", "Build", "Check", "Both", "verify, with quadrature", "Target for both"]
    print_table(f"Proving {len(derivations)} closed forms", header, rows)
