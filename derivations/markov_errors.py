"""Theorem 6 for errors that form a Markov chain: an autoregression with Laplace innovations."""

from collections.abc import Iterator

import numpy as np

import minimaxsym as mm
from derivations.statements import Statement, record_check, record_proof

q = mm.derive("normal", transition="exp(-abs(z - rho*z_prev))")
DATA = np.array([2, 3, 5, 4, 7])


def generate_statements() -> Iterator[Statement]:
    text = "The joint density is positive and continuous, so q* is minimax."
    yield record_proof(text, q.guarantee == "minimax")

    quantiles = (q.fit(data, rho=0.6).ppf(0.9) for data in (DATA, 3 * DATA - 1))
    text = "Its limits move with the data, so their coverage is exact."
    yield record_check(text, np.isclose(3 * next(quantiles) - 1, next(quantiles), rtol=1e-8))

    chain = mm.derive("normal", transition="exp(-(z - 3*z_prev/5)**2/(2*(1 - 9/25)))").fit(DATA)
    closed = mm.derive("normal", correlation="ar1").fit(DATA, rho=0.6)
    text = "With normal innovations, the integral equals the closed form for AR(1) errors."
    yield record_check(text, np.allclose(chain.pdf([0, 6]), closed.pdf([0, 6]), rtol=1e-9))
