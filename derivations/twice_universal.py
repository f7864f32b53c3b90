"""Section VI: twice-universal coding, for the normal, Laplace and uniform families."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy import integrate

import minimaxsym as mm
from derivations.statements import Statement, prove_identity, record_check
from minimaxsym.symbolic.exact import substitute_sample

NAMES = ("normal", "laplace", "uniform")


def evaluate_marginal(q: mm.Derivation, sample: list[sp.Expr]) -> sp.Expr:
    return substitute_sample(q.marginal, q.statistics, sample, {mm.m: sp.Integer(len(sample))})


def generate_statements() -> Iterator[Statement]:
    families, gap = [mm.derive(name) for name in NAMES], sp.Symbol("r", positive=True)
    text = "Two normal values at a distance r have the marginal that every base density gives:"
    yield prove_identity(text, evaluate_marginal(families[0], [sp.S.Zero, gap]), 1 / (2 * gap))

    points = np.linspace(0, 1, 33)
    samples = np.c_[0 * points, points, 1 + 0 * points]
    densities = 6 * np.exp([q.fit(samples, axis=1).log_marginal for q in families])
    text = "For each family, 6 M(0, t, 1) is a density on (0, 1): that of the maximal invariant."
    yield record_check(text, np.allclose(integrate.romb(densities, 1 / 32), 1, 0, 1e-7))

    rule = mm.solve_twice_universal(families, m=2, n=1)
    regrets = integrate.romb(densities * np.log(densities / (rule.weights @ densities)), 1 / 32)
    weights = ", ".join(f"{weight:.6f}" for weight in rule.weights)
    text = f"At m = 2 and n = 1, the weights ({weights}) have the regret {rule.upper:.8f} at most."
    yield record_check(text, regrets.max() < rule.upper + 1e-7)
    text = "Their mean regret is the same, so no rule has a smaller worst regret."
    yield record_check(text, rule.weights @ regrets > rule.upper - 1e-7)
