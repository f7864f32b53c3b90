"""The checker's trusted integrals, over one variable and over matrices, hold numerically."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy import integrate

import minimaxsym as mm
from minimaxsym.checker.table import TABLE, read_table_formula

CONTEXT = mpmath.mp.clone()
FUNCTIONS = {
    "Branch": lambda gap, *values: values[1 + int(CONTEXT.sign(gap))],
    "Kummer": CONTEXT.hyp1f1,
    "lowergamma": lambda a, x: CONTEXT.gammainc(a, 0, x),
    "uppergamma": lambda a, x: CONTEXT.gammainc(a, x),
    "Add": lambda *terms: CONTEXT.fsum(terms),
    "Mul": lambda *factors: CONTEXT.fprod(factors),
    "Pow": CONTEXT.power,
}


def evaluate_formula(expr, values):
    if expr.is_Atom:
        return CONTEXT.mpf(values[expr.name] if expr.is_Symbol else float(expr))
    name = expr.func.__name__
    return (FUNCTIONS.get(name) or getattr(CONTEXT, name))(
        *(evaluate_formula(argument, values) for argument in expr.args)
    )


@pytest.mark.parametrize("name", TABLE)
def test_an_entry_agrees_with_quadrature_wherever_its_conditions_hold(name):
    entry, checked_count = TABLE[name], 0
    for arguments in itertools.product((-0.7, 1.6), repeat=len(entry.arguments)):

        def evaluate_text(text, t=0.0, arguments=arguments):
            values = dict(zip(entry.arguments, arguments, strict=True), t=t)
            return evaluate_formula(read_table_formula(text), values)

        points = (0.4, 0.4 + 4 * np.pi) if entry.is_periodic else (0.4, 1.9)
        ends = [(point, (entry.antiderivative,)) for point in points if entry.antiderivative]
        ends = [(float(entry.start), entry.at_start), *ends, (np.inf, entry.at_infinity)]
        for (lower, first), (upper, last) in itertools.pairwise(end for end in ends if end[1]):
            if all(evaluate_text(text) > 0 for text in (*entry.positive, *first[1:], *last[1:])):
                expected = integrate.quad(
                    lambda t: float(evaluate_text(entry.kernel, t)), lower, upper
                )[0]
                value = evaluate_text(last[0], upper) - evaluate_text(first[0], lower)
                assert float(value) == pytest.approx(expected, rel=1e-7), (arguments, lower)
                checked_count += 1
    assert checked_count >= 2


def evaluate_marginal(group, prior, data):
    """The accepted certificate's marginal in two dimensions, for a group with a location."""
    q = mm.derive("normal", group, dim=2, prior=prior)
    assert q.proof
    scatter = np.cov(data.T) * (len(data) - 1)
    values = {"m": len(data), "det_S": np.linalg.det(scatter), "P": scatter[0, 0]}
    marginal = q.marginal_likelihood.value
    return float(marginal.subs({s: values[s.name] for s in marginal.free_symbols}).doit()), scatter


@pytest.mark.parametrize(
    ("group", "prior", "powers"),
    [
        ("triangular", None, (2, 1)),
        ("triangular", "jeffreys", (2, 3)),
        ("triangular", "1/det^3", (3, 3)),
        ("affine", None, (1, 2)),  # with the Jacobian of A = L O, which is the first diagonal entry
    ],
)
def test_a_matrix_integral_agrees_with_quadrature(group, prior, powers):
    """The prior is a^−p c^−q for L = [[a, 0], [b, c]]; the grid is in log a, b/a and log c."""
    data = np.random.default_rng(3).normal(size=(9, 2))
    value, scatter = evaluate_marginal(group, prior, data)
    logs, slopes = np.linspace(-2, 3.5, 56), np.sinh(np.linspace(-6, 6, 161))
    a, slope, c = np.meshgrid(np.exp(logs), slopes, np.exp(logs), sparse=True)
    residual = scatter[1, 1] - 2 * slope * scatter[0, 1] + slope**2 * scatter[0, 0]
    likelihood = np.exp(-(scatter[0, 0] / a**2 + residual / c**2) / 2) / (2 * np.pi * a * c) ** 9
    integrand = likelihood * (2 * np.pi * a * c / 9) / a ** powers[0] / c ** powers[1]
    volume = a**2 * c * np.hypot(1, slope) * 0.1**2 * 0.075
    orthogonal_volume = 4 * np.pi if group == "affine" else 1
    assert value == pytest.approx(orthogonal_volume * np.sum(integrand * volume), rel=1e-6)
