"""Section II-A: the shifted exponential."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, prove_branch, prove_definition
from minimaxsym import m, y

q = mm.derive("exp(-z)", "location", support="z > 0")


def generate_statements() -> Iterator[Statement]:
    (minimum,), offset = get_symbols(q.density, "Y_min"), sp.Symbol("t", positive=True)
    branches = {
        "above": (minimum + offset, m / (m + 1) * sp.exp(-(y - minimum))),
        "below": (minimum - offset, m / (m + 1) * sp.exp(-m * (minimum - y))),
    }
    for side, (point, printed) in branches.items():
        yield prove_branch(f"{side} the sample minimum", q, point, printed)
    yield prove_definition(q)
