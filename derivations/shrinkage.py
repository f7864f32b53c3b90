"""Section VI: minimax rules that dominate q*, for a normal mean in three or more dimensions."""

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp
from matplotlib.figure import Figure

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, record_check, record_proof
from minimaxsym import m

NORMS = np.array([0, 0.5, 1, 2, 3, 5, 8, 15])

q = mm.derive("normal", "location", dim="d", prior="harmonic")


def generate_statements() -> Iterator[Statement]:
    (d, sigma, squares), (factor,) = (
        get_symbols(q.marginal, "d sigma Q"),
        q.marginal.atoms(sp.hyper),
    )
    is_printed = factor == sp.hyper([d / 2 - 1], [d / 2], -m * squares / (2 * sigma**2))
    text = (
        "The harmonic prior multiplies the marginal of q* by a multiple of this, for all m and d."
    )
    yield record_proof(text, is_printed, factor, q)

    harmonic = mm.derive("normal", "location", dim=3, prior="harmonic")
    strawderman = mm.derive("normal", "location", dim=5, prior="strawderman")
    text = "At a mean of zero, its risk is log((m + n)/m): that of q* in two dimensions."
    yield record_check(text, math.isclose(harmonic.compute_risk(0, 2), math.log(1.5)))
    for rule, name in ((harmonic, "the harmonic rule"), (strawderman, "Strawderman's proper rule")):
        dim = rule.family.dim
        text = f"At d = {dim}, m = 2 and n = 1, {name} beats q* at eight norms from 0 to 15."
        yield record_check(
            text, (rule.compute_risk(NORMS, 2) < float(dim) / 2 * math.log(1.5)).all()
        )


def draw_figure() -> Figure:
    return mm.derive("normal", "location", dim=3, prior="harmonic").plot_risk([2])
