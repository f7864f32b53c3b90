"""Propositions 1 and 2: constant risk, and the best invariant rule."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, prove_definition, prove_identity, record_proof
from minimaxsym import m, n


def generate_statements() -> Iterator[Statement]:
    for name in ("normal", "exponential", "uniform"):
        q = mm.derive(name, "location").with_constants(sigma=1)
        yield prove_definition(q, f"Proposition 2: for the {name}, q* is the invariant ratio (11).")
        text = "Proposition 1: its risk is free of the location."
        yield record_proof(text, q.risk.free_symbols == {m, n}, q.risk)

    a, mu = sp.symbols("a mu", real=True)
    weighted = mm.derive("exp(-z**2/2)", "location", prior=sp.exp(a * mu))
    excess = weighted.risk - mm.derive("exp(-z**2/2)", "location").risk
    text = "Under the prior exp(aθ) the normal's risk exceeds that at a = 0 by a square."
    yield prove_identity(text, excess, a**2 * n / (2 * m * (m + n)))
