"""Section II-A: the uniform with a scale."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, prove_branch, prove_definition
from minimaxsym import m, y

q = mm.derive("1", "scale", support="0 < z < 1")


def generate_statements() -> Iterator[Statement]:
    (maximum,), offset = get_symbols(q.density, "Y_max"), sp.Symbol("t", positive=True)
    branches = {
        "above": (maximum * (1 + offset), m / (m + 1) * maximum**m / y ** (m + 1)),
        "between zero and": (maximum / (1 + offset), m / (m + 1) / maximum),
    }
    for side, (point, printed) in branches.items():
        yield prove_branch(f"{side} the sample maximum", q, point, printed)
    yield prove_definition(q)
