"""Risks as numbers, and as plots against the sample size or the distance from a prior's center."""

import math
from dataclasses import replace

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from minimaxsym.data.conversion import to_float_array, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.form import Constants
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.conditions import build_sample_size_error
from minimaxsym.symbolic.correlation import STRUCTURES
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.plug_in import derive_plug_in_risk
from minimaxsym.symbolic.risk import Expectation, derive_risk
from minimaxsym.symbols import m, n
from minimaxsym.verification.simulation import bind_family, simulate_risk
lazy from minimaxsym.predictive.plots import plot_risks
lazy from minimaxsym.predictive.shrinkage import ShrinkageRule

_DEFAULT_EXTRA_SIZES = (0, 1, 2, 3, 5, 8, 12, 18, 28)  # beyond min_observations
_DEFAULT_SHRINKAGE_FACTORS = (1, 2, 5)  # of the least m at which the prior dominates
_MAX_SHRINKAGE_CURVES = 10
_DIGITS = 60  # at which the terms of a risk do not cancel


def compute_risks(
    marginal: MarginalLikelihood, theta_norms: object, size: int, length: int, constants: Constants
) -> Array:
    """The exact risk at each norm of the mean; it is constant except under a shrinkage prior."""
    size, length = to_integer(size, "m"), to_integer(length, "n")
    norms, family = to_float_array(theta_norms, "theta_norm"), bind_family(marginal, constants)
    if len(invalid := norms[~(norms >= 0)]):
        raise MinimaxError(f"theta_norm is a length, so it must be 0 or more, not {invalid[0]:g}")
    if family.has_shrinkage_prior:
        return _bind_rule(marginal, constants, size).compute_risks(norms, size, length)
    marginal = derive_marginal(family)
    if size < marginal.min_observations:
        raise build_sample_size_error(size, int(marginal.min_observations))
    if (risk := derive_risk(marginal)).has(Expectation):
        raise MinimaxError("no rule gives this risk a closed form; risk_estimate simulates it")
    return np.full(norms.shape, _evaluate_risk(marginal, risk, size, length))


def plot_risk_curves(
    marginal: MarginalLikelihood, sizes: ArrayLike | None, length: int, constants: Constants
) -> Figure:
    """The risk of `length` future values after each sample size in `sizes`."""
    family = bind_family(marginal, constants)
    length = to_integer(length, "n")
    if family.has_shrinkage_prior:
        return _plot_shrinkage(marginal, sizes, length, constants)
    marginal = derive_marginal(family)
    minimum = int(marginal.min_observations)
    values = np.add(minimum, _DEFAULT_EXTRA_SIZES) if sizes is None else np.ravel(sizes)
    counts = [to_integer(size, "each of sizes", minimum) for size in values.tolist()]
    risks: dict[str, sp.Expr | None] = {"q*": derive_risk(marginal)}
    if sp.S(risks["q*"]).has(Expectation):
        estimates = [simulate_risk(marginal, size, length, None, 0, {}).estimate for size in counts]
        return plot_risks(counts, {"q*, simulated": estimates}, length)
    risks["plug-in"] = derive_plug_in_risk(marginal)
    if marginal.kind == "line" and family.prior is None and len(family.group.parameters) > 1:
        risks["Jeffreys"] = derive_risk(derive_marginal(replace(family, prior="jeffreys")))
    curves = {
        label: [_evaluate_risk(marginal, risk, size, length) for size in counts]
        for label, risk in risks.items()
        if risk is not None
    }
    return plot_risks(counts, curves, length)


def _evaluate_risk(marginal: MarginalLikelihood, risk: sp.Expr, size: int, length: int) -> float:
    if correlation := marginal.family.correlation:
        STRUCTURES[correlation].check_size(size + length, float(sp.S(marginal.family.rho)))
    values = {m: sp.Integer(size), n: sp.Integer(length)}
    if size + length > 1000:  # exact gamma functions of large integers are too long
        values = {symbol: sp.Float(value, _DIGITS) for symbol, value in values.items()}
    return float(risk.subs(values).doit().evalf(_DIGITS))


def _bind_rule(marginal: MarginalLikelihood, constants: Constants, size: int) -> ShrinkageRule:
    values = marginal.family.bind_constants(constants)
    return ShrinkageRule.from_constants(marginal, values, int(marginal.family.dim), size)


def _plot_shrinkage(
    marginal: MarginalLikelihood, sizes: ArrayLike | None, length: int, constants: Constants
) -> Figure:
    """For each m, the risk against the norm of the mean, beneath the constant risk of q*."""
    family, values = marginal.family, marginal.family.bind_constants(constants)
    if sizes is None:
        variance = marginal.subexpressions["variance"]
        least = variance / family.prior_constants[1] if family.prior_constants else sp.S.One
        sizes = np.multiply(int(sp.ceiling(least.xreplace(values))), _DEFAULT_SHRINKAGE_FACTORS)
    counts = [to_integer(size, "each of sizes") for size in np.ravel(sizes).tolist()]
    if not 0 < len(counts) <= _MAX_SHRINKAGE_CURVES:
        raise MinimaxError(
            f"sizes must hold from 1 to {_MAX_SHRINKAGE_CURVES} values of m, not {len(counts)}"
        )
    rule = _bind_rule(marginal, constants, min(counts))
    norms = np.linspace(0, 4 * rule.sigma * math.sqrt(rule.dim / min(counts)), 41)
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for size in counts:
        risks = rule.compute_risks(norms, size, length)
        (line,) = axes.plot(norms, risks, label=f"{family.prior}, m = {size}")
        flat_risk = rule.compute_flat_risk(size, length)
        axes.axhline(flat_risk, color=line.get_color(), label=f"q*, m = {size}", linestyle="--")
    axes.set(xlabel="norm of the mean", ylabel=f"risk in nats, n = {length}", ylim=(0, None))
    figure.legend(frameon=False, loc="outside right upper")
    return figure
