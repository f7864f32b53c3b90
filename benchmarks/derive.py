"""Deriving the 23 classic closed forms, against `sympy.integrate` on three observations."""

import multiprocessing
import statistics
import time
from math import inf

import sympy as sp
from sympy.core.cache import clear_cache

import minimaxsym as mm
from benchmarks.timing import format_duration, format_ratio, print_table

TIMEOUT_SECONDS = 15  # for SymPy, on each family
LINE, HALF, UNIT = (-inf, inf), (0, inf), (0, 1)
GROUPS = ("location", "scale", "location-scale")
FAMILIES = [
    *(
        (f, g, ends, None)
        for f, ends in (("exp(-z**2/2)", LINE), ("exp(-z)", HALF), ("1", UNIT))
        for g in GROUPS
    ),
    ("z**(k-1)*exp(-z)", "scale", HALF, None),
    ("z**(k-1)*exp(-z**k)", "scale", HALF, None),
    ("z*exp(-z**2/2)", "scale", HALF, None),
    ("exp(-z**2/2)", "scale", HALF, None),
    ("exp(-z**2/2)", "location", HALF, None),
    ("exp(-abs(z))", "scale", LINE, None),
    ("z**(-k-1)*exp(-1/z)", "scale", HALF, None),
    ("z**(-k-1)", "scale", (1, inf), None),
    ("z**(k-1)", "scale", UNIT, None),
    ("exp(-z-exp(-z))", "location", LINE, None),
    ("exp(-z**2/2)", "location-scale", LINE, "log(y)"),
    ("exp(-z)", "location-scale", HALF, "log(y)"),
    ("z**(-3/2)*exp(-k*(z-1)**2/(2*z))", "scale", HALF, None),
    ("exp(-k*cosh(z))", "location", LINE, None),
]


def time_derivation(density, group, ends, transform):
    clear_cache()
    start = time.process_time()
    assert mm.derive(density, group, support=ends, transform=transform).density is not None
    return time.process_time() - start


def integrate_with_sympy(density, group, ends, transform, queue):
    """The marginal of three values, with the support as steps in the integrand."""
    z, mu = sp.symbols("z mu", real=True)
    k, sigma = sp.symbols("k sigma", positive=True)
    base = sp.sympify(density, locals={"z": z, "k": k})
    base *= sp.Mul(
        *(sp.Heaviside(s * (z - e)) for s, e in zip((1, -1), ends, strict=True) if abs(e) < inf)
    )
    ys = sp.symbols("y1:4", positive=True)
    shift, scale = mu if "location" in group else 0, sigma if "scale" in group else 1
    integrand = sp.Mul(
        *(base.subs(z, ((sp.log(y) if transform else y) - shift) / scale) / scale for y in ys)
    )
    limits = [(mu, -sp.oo, sp.oo)] * ("location" in group) + [(sigma, 0, sp.oo)] * (
        "scale" in group
    )
    clear_cache()
    start = time.process_time()
    try:
        solved = not sp.integrate(integrand / scale, *limits).has(sp.Integral)
    except Exception:
        solved = False
    queue.put((time.process_time() - start, solved))


def time_sympy(family):
    queue = multiprocessing.Queue()
    worker = multiprocessing.Process(target=integrate_with_sympy, args=(*family, queue))
    worker.start()
    worker.join(TIMEOUT_SECONDS)
    assert not worker.exitcode, family
    worker.kill()
    return (TIMEOUT_SECONDS, False) if queue.empty() else queue.get()


if __name__ == "__main__":
    time_derivation("exp(-z**4)", "scale", LINE, "y**3")  # loads the modules
    our_times = [time_derivation(*family) for family in FAMILIES]
    sympy_times, solved = zip(*map(time_sympy, FAMILIES), strict=True)
    rows = [
        [
            "Median",
            format_duration(statistics.median(our_times)),
            format_duration(statistics.median(sympy_times)),
            "",
            "60 ms",
        ],
        ["Worst", format_duration(max(our_times)), format_duration(max(sympy_times)), "", "400 ms"],
        [
            "Total",
            format_duration(sum(our_times)),
            format_duration(sum(sympy_times)),
            format_ratio(sum(sympy_times) / sum(our_times)),
            "100×",
        ],
        ["With no integral left", len(our_times), sum(solved), "", ""],
    ]
    print_table("Deriving 23 families", ["", "Ours, any m", "SymPy, m = 3", "Gain", "Target"], rows)
