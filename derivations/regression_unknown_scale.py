"""Section IV: regression with an unknown variance."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import Statement, get_symbols, prove_definition, prove_identity
from minimaxsym import m, n

q = mm.derive("normal", "regression-scale")


def generate_statements() -> Iterator[Statement]:
    rss, rss_all, determinant, determinant_all, d, model_length = get_symbols(
        q.criterion, "RSS_m RSS_N S_m S_N d L"
    )
    shape, shape_all = (m - d) / 2, (m + n - d) / 2
    gammas = sp.gamma(shape_all) / sp.gamma(shape)
    density = (
        gammas
        / sp.pi ** (n / 2)
        * sp.sqrt(determinant / determinant_all)
        * rss**shape
        / rss_all**shape_all
    )
    yield prove_identity("The printed density, for all m, n and d.", q.joint_density, density, q)
    criterion = (
        shape_all * sp.log(rss_all)
        - shape * sp.log(rss)
        + sp.log(determinant_all / determinant) / 2
    )
    criterion += model_length - sp.log(sp.gamma(shape_all)) + sp.log(sp.gamma(shape))
    yield prove_identity("The printed criterion.", q.criterion, criterion, q)
    yield prove_identity("Theorem 5: it needs this many observations.", q.min_observations, d + 1)
    yield prove_definition(q, "q* is the ratio of Haar integrals, and so invariant.")
