"""Theorems 1 to 3 for dependent errors: AR(1) and equicorrelated, normal or jointly t."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import (
    Statement,
    get_symbols,
    prove_identity,
    record_check,
    record_proof,
)
from minimaxsym import m, n, y

q = mm.derive("normal", correlation="ar1")


def generate_statements() -> Iterator[Statement]:
    rss, spread, center = get_symbols(q.density, "RSS h yhat")
    student = sp.gamma(m / 2) / sp.gamma((m - 1) / 2) / sp.sqrt(sp.pi * spread * rss)
    student *= (1 + (y - center) ** 2 / (spread * rss)) ** (-m / 2)
    yield prove_identity("With AR(1) errors, q* is a Student-t, for all m.", q.density, student, q)
    is_same = mm.derive("student-t", correlation="ar1").marginal == q.marginal
    yield record_proof(
        "Jointly t errors have the same marginal, so the same q*.", is_same, q.marginal, q
    )

    (rho,), (information,) = q.constants, get_symbols(q.marginal, "A")
    printed = (m - (m - 2) * rho) / (1 + rho)
    text = "The information about the location is, for all m:"
    yield prove_identity(text, q.statistics[information], printed, q)
    change = sp.exp(2 * (q.risk - mm.derive("normal").risk))
    text = "The risk is the independent one, with the ratio of informations in place of (m + n)/m."
    yield prove_identity(text, change * (m + n) / m, printed.subs(m, m + n) / printed, q)

    exchangeable = mm.derive("normal", correlation="equicorrelation")
    definitions = exchangeable.statistics
    scale = (spread * rss).xreplace(definitions).xreplace({information: definitions[information]})
    (squares,) = scale.atoms(sp.Sum)
    text = "With equal correlations, h RSS is free of rho: q* is that of independent errors."
    yield record_proof(text, sp.cancel(scale / squares - (m + 1) / m) == 0)

    text = "The AR(1) formulas agree with quadrature over the whole correlation matrix."
    yield record_check(text, q.verify().ok)
