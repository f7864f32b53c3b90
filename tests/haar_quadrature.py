"""q* by quadrature of its definition. Nothing here comes from the package."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy as sp

_STEP = 1 / 24
_T = np.arange(-96, 97) * _STEP
_ODDS, _SLOPE = np.exp(np.pi * np.sinh(_T)), np.pi * np.cosh(_T) * _STEP


def _integrate_panel(function, a, b, args):
    """A double-exponential rule of fixed size, so that nesting it takes bounded memory."""
    a, b, *args = (np.asarray(value, float)[..., None] for value in (a, b, *args))
    if np.isinf(a).all() or np.isinf(b).all():
        distance = np.sqrt(_ODDS)
        points, weights = b - distance if np.isinf(a).all() else a + distance, distance * _SLOPE / 2
    else:
        points = np.where(_T < 0, a + (b - a) / (1 + 1 / _ODDS), b - (b - a) / (1 + _ODDS))
        weights = (b - a) * _SLOPE / (2 + _ODDS + 1 / _ODDS)
    return (function(points, *args) * weights).sum(-1)


def _integrate_panels(function, edges, *args):
    """The sum of the integrals between the edges, which may be arrays."""
    with np.errstate(all="ignore"):
        return sum(_integrate_panel(function, a, b, args) for a, b in pairwise(edges))


@dataclass
class Case:
    """A family with a sample, and points at which to evaluate q*."""

    density: str
    group: str
    ends: tuple[float, float] = (-math.inf, math.inf)
    data: tuple[float, ...] = (0.9, 1.6, 1.3, 1.05)
    points: tuple[float, ...] = (0.8, 1.2, 1.75)
    constants: dict = field(default_factory=dict)
    transform: str | None = None
    kinks: tuple[float, ...] = ()
    prior: str | None = None
    signed: bool = False

    def __str__(self):
        extras = [self.transform, self.prior, self.signed and "signed"]
        return " ".join([self.density, self.group, str(self.ends), *filter(None, extras)])

    @property
    def options(self):
        """The keywords of `derive`."""
        names = ("transform", "prior", "signed")
        return {"support": self.ends} | {name: getattr(self, name) for name in names}

    def _compile_text(self, text, *names, derivative=False):
        symbols = [sp.Symbol(name, real=True) for name in names]
        constants = {name: sp.Rational(str(v)) for name, v in self.constants.items()}
        expr = sp.sympify(text, locals=constants | dict(zip(names, symbols, strict=True)))
        function = sp.lambdify(symbols, expr.diff(symbols[0]) if derivative else expr, "scipy")
        return lambda *values: function(*values) + 0 * values[0]

    @cached_property
    def _base_density(self):
        formula = self._compile_text(self.density, "z")
        lower, upper = self.ends
        return lambda z: np.nan_to_num(np.where((lower < z) & (z < upper), formula(z), 0), posinf=0)

    @cached_property
    def _breakpoints(self):
        return sorted(
            {*self.ends, *(k for k in (*self.kinks, 0) if self.ends[0] < k < self.ends[1])}
        )

    def compute_marginal(self, values):
        """The likelihood of the values, integrated against the prior."""
        values = np.array(values, dtype=float)
        x = self._compile_text(self.transform or "y", "y")(values)
        jacobian = np.abs(
            self._compile_text(self.transform or "y", "y", derivative=True)(values)
        ).prod()
        mass = _integrate_panels(self._base_density, self._breakpoints)
        signs = (1, -1) if self.signed else (1,)
        return float(
            jacobian
            * sum(self._integrate_positive_scales(sign * x) for sign in signs)
            / mass ** len(x)
        )

    def compute_kernel(self, mu, sigma):
        """The likelihood of the data times the prior, at one value of the parameters."""
        values, transform = np.array(self.data, dtype=float), self.transform or "y"
        x = self._compile_text(transform, "y")(values)
        jacobians = np.abs(self._compile_text(transform, "y", derivative=True)(values))
        mass = _integrate_panels(self._base_density, self._breakpoints)
        densities = self._base_density((x - mu) / sigma) * jacobians / (abs(sigma) * mass)
        return float(densities.prod() * self._prior(mu, abs(sigma)))

    @cached_property
    def _prior(self):
        haar = "1" if self.group == "location" else "1/sigma"
        return self._compile_text(self.prior or haar, "mu", "sigma")

    def q(self, *future):
        return self.compute_marginal([*self.data, *future]) / self.compute_marginal(self.data)

    def _integrate_positive_scales(self, x):
        kinks = [k for k in self._breakpoints if math.isfinite(k)]

        def evaluate_integrand(mu, sigma):
            likelihood = math.prod(self._base_density((value - mu) / sigma) / sigma for value in x)
            return np.nan_to_num(likelihood * self._prior(mu + 0 * sigma, sigma))

        def integrate_location(sigma):
            breakpoints = np.sort([value / sigma - k for value in x for k in kinks], axis=0)
            return _integrate_panels(
                lambda u, s: evaluate_integrand(u * s, s) * s,
                [-np.inf, *breakpoints, np.inf],
                sigma,
            )

        if self.group == "location":
            return integrate_location(1.0)
        if self.group == "scale":
            breakpoints = {abs(value / k) for value in x for k in [*kinks, 1] if k and value}
            inner, log_limit = lambda sigma: evaluate_integrand(0.0, sigma), 200
        else:
            differences = {b - a for a in kinks for b in kinks if b > a} | {1}
            breakpoints = {np.ptp(x) / difference for difference in differences}
            if self.kinks:
                breakpoints |= {
                    (b - a) / difference
                    for a in x
                    for b in x
                    if b > a
                    for difference in differences
                }
            inner, log_limit = integrate_location, 40
        logs = np.log(sorted(breakpoints))
        edges = [
            logs[0] - min(log_limit, 30),
            logs[0] - 3,
            *logs,
            logs[-1] + 3,
            logs[-1] + log_limit,
        ]
        if self.group == "scale":
            edges = sorted({*edges, *np.arange(-4, 12, 0.5)})
        return _integrate_panels(lambda u: inner(np.exp(u)) * np.exp(u), edges)
