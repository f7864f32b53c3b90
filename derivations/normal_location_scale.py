"""Section II-A: the normal with location and scale, in d dimensions."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import (
    Statement,
    get_symbols,
    is_identity,
    prove_definition,
    record_proof,
)
from minimaxsym import m, y

d = sp.Symbol("d", integer=True, positive=True)
q = mm.derive("normal", "location-scale", dim=d)


def generate_statements() -> Iterator[Statement]:
    (squares,) = get_symbols(q.density, "SS")
    (distance,) = (f for f in q.density.atoms(sp.Function) if f.has(y))
    df = (m - 1) * d
    scale_squared = (1 + 1 / m) * squares / df
    kernel = (distance / scale_squared + df) ** (-m * d / 2)
    normalizer = sp.gamma(m * d / 2) / sp.gamma(df / 2) * df ** (df / 2)
    student = normalizer / (sp.pi * scale_squared) ** (d / 2) * kernel

    # With m written as k + 1, SymPy knows the sign of every base.
    k, r = sp.symbols("k r", positive=True)
    derived, printed, normalized = (
        f.subs({distance: r, m: k + 1}) for f in (q.density, kernel, student)
    )
    is_proportional = is_identity(sp.log(derived / printed).diff(r), 0)
    yield record_proof(
        "q* is proportional to the printed form, for all m and d.", is_proportional, kernel, q
    )
    text = "It is the multivariate t with (m − 1)d degrees of freedom."
    yield record_proof(text, is_identity(derived, normalized))
    yield prove_definition(q, "q* is the ratio of Haar integrals, for all m, n and d.")
