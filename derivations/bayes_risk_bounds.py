"""Theorems 1 to 4: the bounds on the Bayes risk, and their limits."""

from collections.abc import Iterator

import sympy as sp

import minimaxsym as mm
from derivations.statements import (
    Statement,
    evaluate_branch,
    get_symbols,
    prove_identity,
    record_proof,
)
from minimaxsym import m, n, y

k, s, t = sp.symbols("k s t", positive=True)


def generate_statements() -> Iterator[Statement]:
    yield from prove_theorem_1()
    yield from prove_theorem_1_prime()
    yield from prove_theorems_2_and_3()
    yield from prove_theorem_4()


def prove_zero_limit(text: str, bound: sp.Expr) -> Statement:
    return record_proof(text, sp.limit(bound, k, sp.oo) == 0, bound)


def compute_expectation(quadratic: sp.Expr, variances: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The mean of a polynomial of degree 2 in independent variables of mean 0."""
    polynomial = sp.Poly(quadratic, *variances)
    assert polynomial.total_degree() <= 2
    squares = (polynomial.coeff_monomial(v**2) * variance for v, variance in variances.items())
    return polynomial.coeff_monomial(1) + sp.Add(*squares)


def prove_theorem_1() -> Iterator[Statement]:
    theta, first, second = sp.symbols("theta Z W", real=True)
    variances = {theta: k, first: s**2, second: s**2}
    bound = compute_expectation((theta + first - second) ** 2 - theta**2, variances) / (2 * k)
    yield prove_identity(
        "Theorem 1: the bound (13), for errors of mean 0 and variance s².", bound, s**2 / k
    )
    yield prove_zero_limit("It tends to 0.", bound)

    # A Bayes rule's own Bayes risk is the log ratio of its standard deviation to the error's.
    bayes = mm.derive("exp(-z**2/2)", "location", prior="exp(-mu**2/(2*k))").density
    variance = -1 / sp.simplify(sp.diff(bayes.diff(y) / bayes, y))
    risk = mm.derive("exp(-z**2/2)", "location").risk.subs(n, 1)
    excess_ratio = sp.factor(sp.exp(sp.expand(2 * risk)) / variance - 1)
    is_bounded = (
        excess_ratio.is_positive
        and sp.factor(
            (1 / k - excess_ratio / 2).subs(m, 1 + sp.Dummy(nonnegative=True))
        ).is_positive
    )
    text = "For the normal with s = 1 the exact gap is this. As log(1 + x) < x, it lies below 1/k."
    yield record_proof(text, is_bounded, sp.log(1 + excess_ratio) / 2)


def prove_theorem_1_prime() -> Iterator[Statement]:
    mean_root = (
        2 / sp.pi * sp.integrate(2 * t**2 / (1 + t**4), (t, 0, sp.oo))
    )  # E √|Z|, with z = t²
    text = (
        "Theorem 1′: for Cauchy errors, as log(1 + x) ≤ √x, the bound is below this. It tends to 0."
    )
    yield prove_zero_limit(text, 4 * sp.simplify(mean_root) / sp.sqrt(k))


def prove_theorems_2_and_3() -> Iterator[Statement]:
    # Z′/Z has the density q* after one value of 1, and its logarithm is symmetric.
    tail = 1 - evaluate_branch(mm.derive("exponential").cdf, t)
    tail = tail.subs({m: 1, get_symbols(tail, "T")[0]: 1})
    mean = 2 * sp.integrate(sp.simplify(tail) / t, (t, 1, sp.oo))
    yield prove_zero_limit(
        "Theorem 2: for the exponential and α = 1/k, the bound tends to 0.", mean / k
    )
    alpha = 1 / sp.sqrt(t)
    bound = (alpha**2 / (1 - alpha) + alpha * sp.log(2) + 1) / (alpha * sp.exp(alpha * t))
    text = "Theorem 3: the bound on (20) tends to 0 for α = 1/√t, where t = log k."
    yield record_proof(text, sp.limit(bound, t, sp.oo) == 0, bound)


def prove_theorem_4() -> Iterator[Statement]:
    x = sp.Matrix(2, 2, sp.symbols("x1:3(1:3)", real=True))
    theta, first, second = (
        sp.Matrix(sp.symbols(f"{v}1:3", real=True)) for v in ("theta", "Z", "W")
    )
    variances = dict.fromkeys(theta, k) | dict.fromkeys([*first, *second], s**2)
    perturbed = theta * x.det() + x.T.adjugate() * (first - second)
    difference = perturbed.dot(perturbed) - theta.dot(theta) * x.det() ** 2
    bound = compute_expectation(difference, variances) / (2 * k * x.det() ** 2)
    printed = sp.factor((x.inv() * x.inv().T).trace()) * s**2 / k
    yield prove_identity(
        "Theorem 4: for any 2 by 2 design, the bound is the printed trace.", bound, printed
    )
    yield record_proof("It tends to 0.", sp.limit(printed, k, sp.oo) == 0)
