"""Section II-A: the normal with a known variance."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, prove_definition, prove_identity
from minimaxsym import m, y

q = mm.derive("normal", "location")


def generate_statements() -> Iterator[Statement]:
    mean, sigma = get_symbols(q.density, "Ybar sigma")
    variance = sigma**2 * (1 + 1 / m)
    printed = sp.exp(-((y - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)
    yield prove_identity(
        "q* is normal about the mean, a little wider, for all m.", q.density, printed, q
    )
    yield prove_definition(q)
