"""Proposition 3 for any density in the plane: the affine group reduces to two directions."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, prove_identity, record_check

q = mm.derive("logistic", "affine", dim=2)
DATA = np.array([[1, 2], [3, 1], [4, 6], [0, -1], [2, 4], [5, 3]])


def generate_statements() -> Iterator[Statement]:
    first, second, phi, psi = sp.symbols("r_1 r_2 phi psi", positive=True)
    inverse = sp.Matrix([[r * sp.cos(a), r * sp.sin(a)] for r, a in ((first, phi), (second, psi))])
    text = "With the inverse matrix's rows in polar form, its determinant separates."
    yield prove_identity(text, sp.trigsimp(inverse.det()), first * second * sp.sin(psi - phi))

    point = np.array([3, 2])
    # A factor within 1e-16 of 1 keeps the normal from its closed form.
    for group in ("affine", "triangular"):
        numeric = mm.derive("exp(-z**2/2)*cosh(z/10**9)", group, dim=2).fit(DATA)
        ratio = numeric.pdf(point) / mm.derive("normal", group, dim=2).fit(DATA).pdf(point)
        text = f"Under the {group} group, the integral reproduces the normal's closed form."
        yield record_check(text, abs(ratio - 1) < numeric.error)
