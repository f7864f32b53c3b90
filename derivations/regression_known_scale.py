"""Section IV: regression with a known variance."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import (
    Statement,
    get_symbols,
    is_identity,
    prove_definition,
    prove_identity,
    record_proof,
)
from minimaxsym import m, n

q = mm.derive("normal", "regression")


def generate_statements() -> Iterator[Statement]:
    rss, rss_all, determinant, determinant_all, sigma = get_symbols(
        q.code_length, "RSS_m RSS_N S_m S_N sigma"
    )
    (d,), (model_length,) = get_symbols(q.marginal, "d"), get_symbols(q.criterion, "L")
    marginal = (
        sp.exp(-rss / (2 * sigma**2))
        / sp.sqrt(determinant)
        / sp.sqrt(2 * sp.pi * sigma**2) ** (m - d)
    )
    yield prove_identity("The denominator of (24), for all m and d.", q.marginal, marginal, q)
    shared_terms = n / 2 * sp.log(2 * sp.pi * sigma**2)
    model_terms = (rss_all - rss) / (2 * sigma**2) + sp.log(determinant_all / determinant) / 2
    yield record_proof(
        "(24) is the exponential of minus (25).",
        is_identity(q.joint_density, sp.exp(-shared_terms) * sp.exp(-model_terms)),
    )
    yield prove_identity(
        "The code length (25), for all m, n and d.", q.code_length, shared_terms + model_terms, q
    )
    yield prove_identity("The criterion (26).", q.criterion, model_terms + model_length, q)
    yield prove_definition(q, "Theorem 4: q* is the ratio of Haar integrals, and so invariant.")
