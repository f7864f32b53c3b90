"""`verify` for correlated errors and shrinkage priors, which the prover does not cover.

The formulas are compared with trapezoid sums of the definitions, at trial values of any constants.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import sympy as sp
from scipy.integrate import quad

from minimaxsym.checker.report import FAILED, NUMERIC, UNCHECKED, Check, Report
from minimaxsym.errors import MinimaxError
from minimaxsym.families.transform import read_transform
from minimaxsym.numerics.arrays import Array
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.exact import substitute_sample
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.vector_notation import SquaredDistance
from minimaxsym.symbols import m, n, y
from minimaxsym.verification.numeric.comparison import (
    CheckMessages,
    NumericComparison,
    Sides,
    run_comparisons,
)
from minimaxsym.verification.risk_plot import compute_risks

_TRIAL_VALUES = {"rho": sp.Rational(9, 20), "a": sp.Rational(3, 4), "nu": sp.Rational(9, 2)}
_OTHER_TRIAL_VALUE = sp.Rational(5, 4)
_TRIAL_DIM, _MAX_DIM = 6, 12
_SERIES = (0.3, -0.9, 1.7, 0.8, 2.1, -0.2, 1.1, 0.4)
_LEVELS = (4, 8, 16, 32)  # nodes per unit length
_NORMS = (0, 0.5, 1, 2, 4, 8)  # in standard errors of the mean's norm

_MESSAGES = {
    "definition": CheckMessages(
        "",
        "For small samples, the marginal agrees with numeric integration of the joint density "
        "against the prior, and the density with the ratio of those integrals.",
        "It differs from numeric integration of the definition.",
        ("formula", "definition"),
    ),
    "chain rule": CheckMessages(
        "",
        "The joint density of a short block is the product of one-step densities.",
        "The joint density is not the product of one-step densities.",
        ("joint", "product"),
    ),
    "normalisation": CheckMessages(
        "",
        "It integrates to 1, for small samples.",
        "It does not integrate to 1.",
        ("integral", "expected"),
    ),
    "invariance": CheckMessages(
        "",
        "It is unchanged when the group acts on a small sample and y together.",
        "It changes when the group acts on the data and y together.",
        ("after", "before"),
    ),
}


def verify_extension(marginal: MarginalLikelihood, claim: object) -> Report:
    """The checks of a marginal whose kind is "correlated", "shrinkage" or "markov"."""
    family = marginal.family
    if family.transition is not None:
        if claim is not None:
            raise MinimaxError("verify cannot decide a claim for a family with transition=")
        detail = "No rule was applied: the formula is the definition's own ratio of integrals."
        return Report("q* with Markov errors", (Check("definition", UNCHECKED, detail),))
    option = (
        f"correlation={family.correlation!r}" if family.correlation else f"prior={family.prior!r}"
    )
    if claim is not None:
        raise MinimaxError(f"verify cannot decide a claim for a family with {option}")
    subject = f"The rule of the {family.name} family, {family.group.name} group, {option}"
    if family.group.name == "regression":
        detail = "The prior depends on the future design, which a derivation does not have."
        return Report(subject, (Check("definition", UNCHECKED, detail),))
    if family.dim.is_Integer and family.dim > _MAX_DIM:
        raise MinimaxError(
            f"dim={family.dim} exceeds the {_MAX_DIM} dimensions that verify takes; use a symbol"
        )
    values = {c: _TRIAL_VALUES.get(c.name, _OTHER_TRIAL_VALUE) for c in family.constants}
    trials = values | ({} if family.dim.is_Integer else {family.dim: sp.Integer(_TRIAL_DIM)})
    if not family.transform.is_identity:
        subject += f", for {family.transform.formula}"
        marginal = derive_marginal(replace(family, transform=read_transform(y, family.image)))
    if trials:
        subject += ", at " + ", ".join(f"{symbol} = {value}" for symbol, value in trials.items())
    checks = (SeriesChecks if family.correlation else ShrinkageChecks)(marginal, trials)
    with np.errstate(all="ignore"):
        return Report(subject, (*checks.run_checks(),))


class ExtensionChecks:
    """A subclass evaluates a formula at a sample, and integrates the definition."""

    names: tuple[str, ...] = ("definition", "chain rule")

    def __init__(self, marginal: MarginalLikelihood, values: dict[sp.Expr, sp.Expr]) -> None:
        self.marginal, self.values = marginal, values
        self.samples: list[Array] = []  # the last two entries of each are future values

    def evaluate_formula(self, formula: sp.Expr, sample: Array, size: int) -> float:
        """At the first `size` observations; the others are the future ones."""
        raise NotImplementedError

    def integrate_definition(self, sample: Array, level: int) -> float:
        raise NotImplementedError

    def run_checks(self) -> Iterator[Check]:
        for name in self.names:
            compare = getattr(self, f"compare_{name.replace(' ', '_')}")
            yield run_comparisons(name, _MESSAGES[name], map(compare, self.samples))

    def compare_definition(self, sample: Array) -> NumericComparison:
        size = len(sample) - 2
        formulas = self.marginal.formula, self.marginal.density
        derived = [self.evaluate_formula(formula, sample[:-1], size) for formula in formulas]

        def compute_sides(level: int) -> Sides:
            before, after = (self.integrate_definition(sample[:k], level) for k in (size, size + 1))
            return derived, [before, after / before]

        return _build_comparison(compute_sides, sample, _LEVELS)

    def compare_chain_rule(self, sample: Array) -> NumericComparison:
        size, density = len(sample) - 2, self.marginal.density
        joint = self.evaluate_formula(self.marginal.joint_density, sample, size)
        steps = [self.evaluate_formula(density, sample[: k + 1], k) for k in (size, size + 1)]
        return _build_comparison(lambda _: ([joint], [math.prod(steps)]), sample)


class SeriesChecks(ExtensionChecks):
    """The definition uses the whole correlation matrix, and none of the statistics."""

    names = (*ExtensionChecks.names, "normalisation", "invariance")

    def __init__(self, marginal: MarginalLikelihood, values: dict[sp.Expr, sp.Expr]) -> None:
        super().__init__(marginal, values)
        expressions = marginal.family.rho, *map(marginal.subexpressions.get, ("df", "unit"))
        self.rho, self.df, self.unit = (float(sp.S(e).xreplace(values)) for e in expressions)
        sizes = [int(marginal.min_observations) + extra for extra in (0, 3)]
        samples = (self.unit * np.resize(_SERIES, size + 2) for size in sizes)
        self.samples = [
            s for s in samples if np.linalg.eigvalsh(self._build_matrix(len(s)))[0] > 1e-9
        ]

    def evaluate_formula(self, formula: sp.Expr, sample: Array, size: int) -> float:
        return float(self._substitute_sample(formula, sample, size).xreplace({y: sample[size]}))

    def integrate_definition(self, sample: Array, level: int) -> float:
        group, size, matrix = (
            self.marginal.family.group,
            len(sample),
            self._build_matrix(len(sample)),
        )
        offsets, weights = _build_line_rule(level) if group.has_location else (np.zeros(1), 1)
        sigma, sigma_weights = np.ones((1, 1)), np.ones((1, 1))
        if group.has_scale:
            logs, log_weights = _build_line_rule(level, 4.5)
            sigma = np.exp(logs)[:, None]
            prior = sp.lambdify(
                group.scale, self.marginal.prior.xreplace(self.values), dummify=True
            )
            sigma_weights = log_weights[:, None] * sigma * prior(sigma)
        width = self.unit * (1 + sigma) * group.has_location
        errors = (sample - (width * offsets)[..., None]) / (self.unit * sigma[..., None])
        squares = np.sum(errors @ np.linalg.inv(matrix) * errors, -1)
        if self.df == math.inf:
            logs = -squares / 2 - size / 2 * math.log(2 * math.pi)
        else:
            shape = (self.df + size) / 2
            logs = (
                math.lgamma(shape) - math.lgamma(self.df / 2) - shape * np.log1p(squares / self.df)
            )
            logs -= size / 2 * math.log(self.df * math.pi)
        logs -= size * np.log(self.unit * sigma) + np.linalg.slogdet(matrix)[1] / 2
        return float(
            np.sum(np.exp(logs) * sigma_weights * (width * weights if group.has_location else 1))
        )

    def compare_normalisation(self, sample: Array) -> NumericComparison:
        density = self._substitute_sample(self.marginal.density, sample, len(sample) - 2)
        function = sp.lambdify(y, density.evalf(), dummify=True)

        def compute_sides(level: int) -> Sides:
            nodes, weights = _build_line_rule(level)
            return [self.unit * function(self.unit * nodes) @ weights], [1.0]

        return _build_comparison(compute_sides, sample, _LEVELS)

    def compare_invariance(self, sample: Array) -> NumericComparison:
        group, size = self.marginal.family.group, len(sample) - 2
        shift, scale = 0.7 * self.unit * group.has_location, 1.9 if group.has_scale else 1
        after, before = (
            self.evaluate_formula(self.marginal.density, values, size)
            for values in (shift + scale * sample, sample)
        )
        return _build_comparison(lambda _: ([scale * after], [before]), sample)

    def _substitute_sample(self, formula: sp.Expr, sample: Array, size: int) -> sp.Expr:
        values = self.values | {m: sp.Integer(size), n: sp.Integer(len(sample) - size)}
        points = [sp.Float(value, 30) for value in sample.tolist()]
        return substitute_sample(formula, self.marginal.statistics, points, values)

    def _build_matrix(self, size: int) -> Array:
        lags = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
        return self.rho ** (lags if self.marginal.family.correlation == "ar1" else lags > 0)


class ShrinkageChecks(ExtensionChecks):
    """The definition integrates the prior itself, over the mean's norm and angle."""

    def __init__(self, marginal: MarginalLikelihood, values: dict[sp.Expr, sp.Expr]) -> None:
        super().__init__(marginal, values)
        self.dim = int(marginal.family.dim.xreplace(values))
        self.sigma = float(marginal.subexpressions["variance"].xreplace(values)) ** 0.5
        self.samples = [self.sigma * np.resize(_SERIES[:7], (4, self.dim))]

    def run_checks(self) -> Iterator[Check]:
        yield from super().run_checks()
        yield self._check_dominance()

    def evaluate_formula(self, formula: sp.Expr, sample: Array, size: int) -> float:
        values = self.values | {m: size, n: len(sample) - size, y: sp.ImmutableMatrix(sample[size])}
        past = sample[:size]
        for rows, symbols in (
            (past, self.marginal.pooling),
            (sample, self.marginal.pooling.values()),
        ):
            mean = rows.mean(0)
            statistics = sp.ImmutableMatrix(mean), np.sum((rows - mean) ** 2), mean @ mean
            values |= dict(zip(symbols, statistics, strict=True))
        number = formula.xreplace({symbol: sp.S(value) for symbol, value in values.items()})
        return float(number.replace(sp.Integral, _evaluate_integral))

    def integrate_definition(self, sample: Array, level: int) -> float:
        size, dim, mean = len(sample), self.dim, sample.mean(0)
        logs = np.arange(-20, 4, 0.5 / level)
        radii = self.sigma * np.exp(logs)[:, None]
        nodes, weights = np.polynomial.legendre.leggauss(6 * level)
        angles, norm = (nodes + 1) * math.pi / 2, np.linalg.norm(mean)
        squares = np.sum(sample**2) + size * radii * (radii - 2 * norm * np.cos(angles))
        likelihood = np.exp(-squares / (2 * self.sigma**2)) / (2 * math.pi * self.sigma**2) ** (
            size * dim / 2
        )
        sphere = 2 * math.pi ** ((dim - 1) / 2) / math.gamma((dim - 1) / 2)
        shells = likelihood @ (weights * np.sin(angles) ** (dim - 2)) * sphere * math.pi / 2
        return float(shells @ (radii**dim * self._evaluate_prior(radii, level))[:, 0] * 0.5 / level)

    def _evaluate_prior(self, radii: Array, level: int) -> Array:
        square = sp.Dummy(positive=True)
        prior = self.marginal.prior.replace(SquaredDistance, lambda *_: square).xreplace(
            self.values
        )
        if not isinstance(prior, sp.Integral):
            return sp.lambdify(square, prior)(radii**2)
        variances = radii**2 * np.exp(np.arange(-8, 60, 1 / level))
        terms = sp.lambdify([square, *prior.variables], prior.function, dummify=True)(
            radii**2, variances
        )
        return np.sum(terms * variances, 1, keepdims=True) / level

    def _check_dominance(self) -> Check:
        family = self.marginal.family
        least = (
            self.sigma**2 / family.prior_constants[1].xreplace(self.values)
            if family.prior_constants
            else 1
        )
        size = math.ceil(least)
        norms = self.sigma * math.sqrt(self.dim / size) * np.array(_NORMS)
        marginal = derive_marginal(replace(family, dim=sp.Integer(self.dim)))
        risks = compute_risks(
            marginal, norms, size, 1, {c.name: self.values[c] for c in family.constants}
        )
        if (risks < self.dim / 2 * math.log1p(1 / size)).all():
            detail = (
                f"At m = {size}, its risk is below that of q* for {len(norms)} norms of the mean."
            )
            return Check("dominance", NUMERIC, detail, 9)
        return Check(
            "dominance",
            FAILED,
            "Its risk is not below that of q*.",
            None,
            {"m": size, "norms": norms.tolist(), "risks": risks.tolist()},
        )


def _evaluate_integral(integrand: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    function = sp.lambdify(limits[0], integrand.evalf(), "math")
    return sp.Float(quad(function, *map(float, limits[1:]), epsabs=0, epsrel=1e-12)[0])


def _build_line_rule(level: int, end: float = 30) -> tuple[Array, Array]:
    """The trapezoid rule in the inverse hyperbolic sine."""
    points = np.arange(-end, end, 1 / level)
    return np.sinh(points), np.cosh(points) / level


def _build_comparison(
    compute_sides: Callable[[int], Sides], sample: Array, levels: tuple[int, ...] = (0,)
) -> NumericComparison:
    return NumericComparison(compute_sides, lambda _: {"data": sample.tolist()}, levels)
