"""The risk by simulation, for any family."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from minimaxsym.data.conversion import to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family
from minimaxsym.families.transform import read_transform
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.forms import create_numeric_form
from minimaxsym.predictive.predictive import RandomSource, Seed, create_generator
from minimaxsym.predictive.student import StudentT
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.correlation import STRUCTURES
from minimaxsym.symbolic.haar import has_equivariant_prior
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import y
from minimaxsym.terminal import report_progress

_CLOSED_FORM_SAMPLES, _OTHER_SAMPLES = 100_000, 1000
_MAX_DEFAULT_VALUES = 5_000_000  # in all the samples, unless their number is given
_MAX_VALUES = 1_000_000_000
_BATCH_VALUES = 500_000


class RiskEstimate(NamedTuple):
    """A simulated risk, as `Derivation.risk_estimate` returns it. `float()` gives the estimate.

    Attributes
    ----------
    estimate : float
        The mean excess code length over the simulated samples, in nats.
    standard_error : float
        The standard error of that mean.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> estimate, error = mm.derive("uniform", "scale").risk_estimate(4, samples=10_000)
    >>> abs(estimate - 0.22314) < 4 * error  # the risk is log(5/4)
    True
    """

    estimate: float
    standard_error: float

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        decimals = max(0, 1 - math.floor(math.log10(self.standard_error or 1e-9)))
        return f"{self.estimate:.{decimals}f} ± {self.standard_error:.{decimals}f} nats"


def bind_family(marginal: MarginalLikelihood, constants: Constants) -> Family:
    """The family with values for its constants. Its risk must depend on m and n alone."""
    family = marginal.family
    if getattr(family.group, "is_regression", False):
        raise MinimaxError(
            f"the risk under group={family.group.name!r} depends on the design; use risk"
        )
    if not family.dim.is_Integer:
        raise MinimaxError(f"dim={family.dim} is symbolic: derive with an integer dim, or use risk")
    return family.substitute_constants(family.bind_constants(constants))


def simulate_risk(
    marginal: MarginalLikelihood,
    size: int,
    length: int,
    samples: int | None,
    seed: Seed,
    constants: Constants,
) -> RiskEstimate:
    """The mean excess code length of `length` values after `size`, at the group's identity."""
    size, length = to_integer(size, "m"), to_integer(length, "n")
    family = bind_family(marginal, constants)
    if family.has_shrinkage_prior:
        raise MinimaxError(
            f"under prior={family.prior!r} the risk varies with the mean; use compute_risk"
        )
    if family.transition is not None:
        raise MinimaxError("risk_estimate does not simulate errors that have a transition=")
    if not has_equivariant_prior(marginal.family):
        raise MinimaxError(
            f"under prior={family.prior} the risk varies with the parameters, so it has no "
            "one value"
        )
    # No transform changes a Kullback-Leibler divergence.
    family = replace(family, transform=read_transform(y, family.image))
    marginal = derive_marginal(family)
    form, dim = create_numeric_form(marginal), int(family.dim)
    fits_batches = marginal.kind in ("line", "signed-line", "correlated")
    is_fast = fits_batches and marginal.form == "closed"
    value_count = (size + length) * dim
    if samples is None:
        default = _CLOSED_FORM_SAMPLES if is_fast else _OTHER_SAMPLES
        samples = max(100, min(default, _MAX_DEFAULT_VALUES // value_count))
    if (samples := to_integer(samples, "samples", 2)) * value_count > _MAX_VALUES:
        raise MinimaxError(
            f"samples={samples} would draw {samples * value_count:,} values; "
            f"the limit is {_MAX_VALUES:,}"
        )

    draw_errors = _draw_correlated if family.correlation else _draw_independent
    rng, batches = create_generator(seed), []
    batch_size = max(1, _BATCH_VALUES // value_count) if is_fast else 50
    with report_progress() as show_progress:
        for start in range(0, samples, batch_size):
            show_progress(f"Simulating: {start} of {samples}")
            shape = (min(batch_size, samples - start), size + length, *[dim] * (dim > 1))
            values, true_logs = draw_errors(marginal, shape, size, rng)
            past, future = values[:, :size], values[:, size:]
            if fits_batches:
                logs = np.asarray(form.fit(past, {}, axis=1).joint_logpdf(future))
            else:
                pairs = zip(past, future, strict=True)
                logs = np.array([form.fit(data, {}).joint_logpdf(block) for data, block in pairs])
            batches.append(true_logs - logs)
    excess = np.concatenate(batches)
    return RiskEstimate(float(excess.mean()), float(excess.std(ddof=1) / math.sqrt(samples)))


def _draw_independent(
    marginal: MarginalLikelihood, shape: tuple[int, ...], size: int, rng: RandomSource
) -> tuple[Array, Array]:
    """Samples of errors, and the log density of those after the first `size`, given the first."""
    base = build_base_density(marginal.family)
    values = base.ppf(rng.uniform(2.0**-54, 1, math.prod(shape))).reshape(shape)
    return values, base.logpdf(values[:, size:]).reshape(shape[0], -1).sum(1)


def _draw_correlated(
    marginal: MarginalLikelihood, shape: tuple[int, ...], size: int, rng: RandomSource
) -> tuple[Array, Array]:
    """The same for correlated errors. Jointly t ones are normal ones over one random divisor."""
    structure, rho = STRUCTURES[marginal.family.correlation], float(sp.S(marginal.family.rho))
    structure.check_size(shape[1], rho)
    df, unit = (float(marginal.subexpressions[name]) for name in ("df", "unit"))
    innovations = rng.standard_normal(shape)
    if df < math.inf:
        innovations /= np.sqrt(rng.chisquare(df, (shape[0], 1)) / df)
    values, deviations = innovations.copy(), np.ones(shape[1])
    anchor = values[:, 0]
    for index in range(1, shape[1]):
        slope, variance = structure.compute_transition(index, rho)
        deviations[index] = math.sqrt(variance)
        values[:, index] = slope * anchor + deviations[index] * innovations[:, index]
        step = values[:, index] - anchor
        anchor = anchor + step / (index + 1 if structure.is_exchangeable else 1)
    counts, squares = np.arange(size, shape[1]), np.cumsum(innovations**2, 1)[:, size - 1 : -1]
    scales = np.sqrt((1 + squares / df) / (1 + counts / df))
    logs = StudentT(df + counts, 0, scales).logpdf(innovations[:, size:])
    return unit * values, (logs - np.log(unit * deviations[size:])).sum(1)
