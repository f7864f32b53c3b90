"""Section I: where Z has mean zero, the mean of q* is Pitman's estimator."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy import integrate

import minimaxsym as mm
from derivations.statements import (
    Statement,
    evaluate_branch,
    get_symbols,
    prove_identity,
    record_check,
)
from minimaxsym import m


def generate_statements() -> Iterator[Statement]:
    q, t = mm.derive("exp(-z)", "location", support="z > -1"), sp.Symbol("t", positive=True)
    (minimum,) = get_symbols(q.density, "Y_min")
    mean = sum(
        sp.integrate(sp.expand(point * evaluate_branch(q.density, point)), (t, 0, sp.oo))
        for point in (minimum - t, minimum + t)
    )
    # The likelihood is exp(m θ) up to the sample minimum plus 1; t is the distance below that.
    moments = [sp.integrate(f * sp.exp(-m * t), (t, 0, sp.oo)) for f in (minimum + 1 - t, 1)]
    yield prove_identity(
        "For the centred exponential, for all m.", mean, sp.expand(moments[0] / moments[1]), q
    )

    data = np.array([0.3, 1.1, 4.0])

    def evaluate_likelihood(location: float) -> float:
        return 1 / np.prod(np.cosh((data - location) / 2)) ** 2

    mass = integrate.quad(evaluate_likelihood, -30, 30)[0]
    expected = integrate.quad(lambda t: t * evaluate_likelihood(t), -30, 30)[0] / mass
    mean = mm.derive("logistic", "location").fit(data).mean()
    yield record_check("For the logistic, on three values.", abs(mean - expected) < 1e-8)
