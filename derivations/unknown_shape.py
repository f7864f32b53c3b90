"""Beyond one group: a shape with a prior, for the gamma and the GEV."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy import integrate, special, stats

import minimaxsym as mm
from derivations.statements import Statement, prove_identity, record_check
from minimaxsym import m, y

q = mm.derive("gamma")
DATA = np.array([2, 3, 5, 4, 7, 12])


def compute_gev_marginal(values: np.ndarray) -> float:
    """With ξ uniform on (0.1, 0.5), and the location integrated exactly."""

    def integrand(log_scale: float, xi: float) -> float:
        t = (1 + xi * (values - values.min()) / np.exp(log_scale)) ** (-1 / xi)
        logs = (1 - len(t)) * log_scale - len(t) * np.log(t.sum()) + (1 + xi) * np.log(t).sum()
        return np.exp(logs + special.gammaln(len(t))) / 0.4

    return integrate.dblquad(integrand, 0.1, 0.5, -6, 8, epsabs=0, epsrel=1e-6)[0]


def generate_statements() -> Iterator[Statement]:
    (k,), (total, *_) = q.constants, q.statistics
    (product,) = q.marginal.atoms(sp.Product)
    printed = sp.gamma(m * k) / (sp.gamma(k) ** m * total ** (m * k))
    text = (
        "The gamma's marginal keeps the factors in k that cancel from q*. Less Π Y^(k − 1), it is:"
    )
    yield prove_identity(text, q.marginal / product, printed, q)

    fit = q.fit(DATA)
    density = fit.expr.args[0].expr
    integrals = {
        each: sp.Integral(each.function.subs(y, 10), (k, 0, 80)).evalf(10)
        for each in density.atoms(sp.Integral)
    }
    text = "Under the prior 1/k, the fit is the ratio of that marginal's integrals over k."
    yield record_check(text, abs(density.xreplace(integrals) / fit.pdf(10) - 1) < 1e-7)

    t, s, xi, rate = sp.symbols("t s xi lambda", positive=True)
    location = (s - s * rate**xi) / -xi
    error = (s * (t**-xi - 1) / xi - location) / (s * rate**xi)
    text = "For the GEV, put σ = s λ^ξ and t = (1 + ξ y/s)^(−1/ξ). Then −log F(y) = λ t."
    yield prove_identity(text, sp.powdenest(sp.simplify(1 + xi * error) ** (-1 / xi)), rate * t)
    jacobian = sp.Matrix([location, s * rate**xi]).jacobian([s, rate]).det()
    text = "The right Haar measure dμ dσ/σ is then ds dλ/λ, so λ has a gamma integral."
    yield prove_identity(text, -jacobian / (s * rate**xi), 1 / rate)

    fit = mm.derive("gev").fit(DATA, xi=stats.uniform(0.1, 0.4))
    text = "The GEV's marginal agrees with quadrature of what remains, over s and ξ."
    yield record_check(text, abs(fit.log_marginal - np.log(compute_gev_marginal(DATA))) < 1e-7)
