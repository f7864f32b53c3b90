"""Proposition 3: the priors, in the paper's inverse scale."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, prove_definition, prove_identity

d, inverse = sp.Symbol("d", integer=True, positive=True), sp.Symbol("theta_2", positive=True)


def generate_statements() -> Iterator[Statement]:
    # For B = A⁻¹, dA = |B|^(−2d) dB; a scalar scale is the case d = 1.
    for group, name, order, printed in (
        ("linear", "det", d, inverse**-d),
        ("affine", "det", d, inverse**-d),
        ("location-scale", "sigma", 1, 1 / inverse),
    ):
        q = mm.derive("normal", group, dim=d)
        derived = q.prior.subs(*get_symbols(q.prior, name), 1 / inverse) * inverse ** (-2 * order)
        text = f"The {group} group's right Haar prior, for all d, in the size of the inverse."
        yield prove_identity(text, derived, printed)
        if name == "det":
            yield prove_definition(q, "Under it the normal's q* is as derived, for all m, n and d.")
