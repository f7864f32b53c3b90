"""Errata and qualifications to the paper."""

from collections.abc import Iterator

import sympy as sp
from sympy import stats

import minimaxsym as mm
from derivations.statements import (
    Statement,
    evaluate_branch,
    record_check,
    record_proof,
)
from minimaxsym import m, n, y


def generate_statements() -> Iterator[Statement]:
    positive, signed = (
        mm.derive("two-parameter-exponential", signed=is_signed).fit([1, 2, 4]).expr.subs(y, 0)
        for is_signed in (False, True)
    )
    text = (
        "Section II lets the scale be negative, which changes q* for a skewed density. For the "
        "two-parameter exponential at 0, after 1, 2 and 4, without and with negative scales:"
    )
    yield record_proof(text, positive != signed, sp.Tuple(positive, signed))

    uniform = evaluate_branch(mm.derive("uniform", "scale").density, -sp.Symbol("t", positive=True))
    yield record_proof(
        "The uniform's flat branch lacks its lower limit: below 0, q* is 0.", uniform == 0
    )

    k = sp.Symbol("k", positive=True)
    theta, (first, second) = (
        stats.Normal("theta", 0, sp.sqrt(k)),
        (stats.Exponential(s, 1) for s in "ZW"),
    )
    left = stats.E(sp.expand((theta + first - second) ** 2 - theta**2)) / (2 * k)
    right = stats.E(first**2) / k
    text = "(13) is an equality only for errors of mean 0. For the exponential its sides are:"
    yield record_proof(text, left == stats.variance(first) / k != right, sp.Tuple(left, right))

    x, data = sp.Matrix(2, 3, sp.symbols("x:6")), sp.Matrix(sp.symbols("y:3"))
    residual = data * (x * x.T).det() - x.T * (x * x.T).adjugate() * x * data
    is_solution = sp.expand(x * residual).is_zero_matrix and sp.expand((x.T * x).det()) == 0
    text = (
        "Section IV: for x of d rows and m columns, least squares inverts x x' and not x' x, "
        "which is singular. Shown for d = 2 and m = 3."
    )
    yield record_proof(text, is_solution)

    affine, triangular = (mm.derive("normal", group, dim=2) for group in ("affine", "triangular"))
    risks = sp.Tuple(*(q.risk.subs({m: 5, n: 1}).evalf(10) for q in (affine, triangular)))
    text = (
        "Section V calls all its groups amenable, but the affine rule in the plane is not minimax: "
        "at m = 5 its risk exceeds the triangular rule's."
    )
    yield record_check(text, risks[0] > risks[1] and affine.guarantee == "best invariant", risks)

    families = mm.derive("shifted-exponential"), mm.derive("uniform", "scale"), mm.derive("uniform")
    reasons = [str(q.steps[-1].text) for q in families]
    text = (
        "Theorem 6 needs a positive density, so the shifted exponential and the uniforms are "
        "minimax by Theorems 1, 2 and 3."
    )
    yield record_proof(
        text, all(f"by Theorem {j}." in reason for j, reason in enumerate(reasons, 1))
    )
