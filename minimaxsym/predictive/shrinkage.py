"""The predictive of a normal vector under a shrinkage prior: q* times a ratio of factors H."""

import math
from functools import cached_property
from typing import NamedTuple, Self, override

import numpy as np
import sympy as sp

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.shrinkage import ShrinkagePrior
from minimaxsym.predictive.form import Constants
from minimaxsym.predictive.predictive import Predictive, RandomSource
from minimaxsym.predictive.vectors.family import BoundFamily
from minimaxsym.predictive.vectors.form import VectorForm
from minimaxsym.predictive.vectors.normal import NormalPredictive
from minimaxsym.predictive.vectors.predictive import VectorPredictive
from minimaxsym.symbolic.build import derive_marginal
from minimaxsym.symbolic.groups.shrinkage import check_dominance, remove_shrinkage
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m


class ShrinkageRule(NamedTuple):
    """A prior for means in units of the errors' standard deviation `sigma`."""

    prior: ShrinkagePrior
    sigma: float
    dim: int

    @classmethod
    def from_constants(
        cls, marginal: MarginalLikelihood, constants: ConstantValues, dim: int, size: int
    ) -> ShrinkageRule:
        """Raises unless the rule dominates q* after `size` observations."""
        family = marginal.family
        sizes = {m: sp.Integer(size)} | ({} if family.dim.is_Integer else {family.dim: sp.S(dim)})
        check_dominance(marginal.constraints, constants | sizes)
        variance = marginal.subexpressions["variance"].xreplace(constants)
        prior = ShrinkagePrior()
        if family.prior_constants:
            a, v0 = (constant.xreplace(constants) for constant in family.prior_constants)
            prior = ShrinkagePrior(float(a - 2), float(sp.log(v0 / variance)))
        return cls(prior, float(sp.sqrt(variance)), dim)

    def compute_log_squares(self, means: Array) -> Array:
        return 2 * (np.log(np.hypot.reduce(means, axis=-1)) - math.log(self.sigma))

    def compute_log_factors(self, means: Array, size: int) -> Array:
        """log H of the means of `size` observations, up to a constant."""
        log_squares = self.compute_log_squares(means)
        return self.prior.compute_radial_log_factors(log_squares, 1 / size, self.dim)

    def compute_flat_risk(self, size: int, length: int) -> float:
        return self.dim / 2 * math.log1p(length / size)

    def compute_risks(self, theta_norms: Array, size: int, length: int) -> Array:
        """The risk in nats, for `length` future vectors."""
        risks = np.full(theta_norms.size, self.compute_flat_risk(size, length))
        with np.errstate(all="ignore"):
            for start in range(0, len(risks), 100):
                norms = np.minimum(theta_norms.ravel()[start : start + 100] / self.sigma, 1e300)
                before, after = (
                    self.prior.compute_mean_log_factor(norms, 1 / count, self.dim)
                    for count in (size, size + length)
                )
                risks[start : start + 100] += before - after
        return risks.reshape(theta_norms.shape)


class ShrinkagePredictive(VectorPredictive):
    """Given s, the mean is normal about the sample mean times s / (s + 1/m)."""

    def __init__(
        self, bound_family: BoundFamily, rule: ShrinkageRule, flat: NormalPredictive
    ) -> None:
        super().__init__(bound_family)
        self._rule, self._flat, self.m = rule, flat, flat.m
        self.name = f"predictive under the {bound_family.marginal.family.prior} prior"
        self.exact_coverage = False

    @cached_property
    def expr(self) -> sp.Expr:
        raise MinimaxError("under a shrinkage prior, the formula is the derivation's density")

    @cached_property
    def plug_in(self) -> Predictive:
        return self._flat.plug_in

    @override
    def _logpdf(self, x: Array) -> Array:
        return self._flat._logpdf(x) + self._compute_log_ratio(x, 1)

    @override
    def _joint_logpdf(self, x: Array) -> float:
        return self._flat._joint_logpdf(x) + float(self._compute_log_ratio(x.mean(0), len(x)))

    def _compute_log_ratio(self, block_means: Array, length: int) -> Array:
        size, centre = self.m + length, self._flat.centre
        means = centre * (self.m / size) + block_means * (length / size)
        return self._rule.compute_log_factors(means, size) - self._log_factor

    @cached_property
    def _log_factor(self) -> Array:
        return self._rule.compute_log_factors(self._flat.centre, self.m)

    @cached_property
    def _posterior(self) -> tuple[Array, Array]:
        log_squares = self._rule.compute_log_squares(self._flat.centre[None])
        return self._rule.prior.compute_posterior(log_squares, np.array([1 / self.m]), self.dim)

    @override
    def _sample_vectors(self, rng: RandomSource, count: int, length: int) -> Array:
        weights, factors = self._posterior
        factor = factors[rng.choice(len(weights), count, p=weights), None]
        offsets = np.sqrt(factor / self.m) * rng.standard_normal((count, 1, self.dim))
        errors = rng.standard_normal((count, length, self.dim))
        return factor * self._flat.centre + self._rule.sigma * (offsets + errors)

    @override
    def _compute_mean_and_std(self) -> tuple[Array, Array]:
        weights, factors = self._posterior
        mean = weights @ factors
        spread = np.sqrt(weights @ (factors - mean) ** 2) * self._flat.centre
        return mean * self._flat.centre, np.hypot(
            self._rule.sigma * np.sqrt(1 + mean / self.m), spread
        )

    @override
    def _update(self, observations: Observations) -> ShrinkagePredictive:
        return ShrinkagePredictive(self.bound_family, self._rule, self._flat._update(observations))

    @override
    def _merge(self, other: Self) -> ShrinkagePredictive:
        return ShrinkagePredictive(self.bound_family, self._rule, self._flat._merge(other._flat))


class ShrinkageForm(VectorForm):
    def __init__(self, marginal: MarginalLikelihood) -> None:
        if marginal.family.group.name == "regression":
            raise MinimaxError(
                "a regression needs its design: use mm.regress(X, y, sigma).predict(X_new, "
                'prior="harmonic")'
            )
        self.marginal, self._flat = marginal, derive_marginal(remove_shrinkage(marginal.family))

    @override
    def fit_observations(self, observations: Observations, constants: Constants) -> Predictive:
        values, dim = self.marginal.family.bind_constants(constants), observations.shape[0]
        flat = NormalPredictive.from_observations(
            BoundFamily(self._flat, values, dim), observations
        )
        rule = ShrinkageRule.from_constants(self.marginal, values, dim, flat.m)
        return ShrinkagePredictive(BoundFamily(self.marginal, values, dim), rule, flat)

    @override
    def code_lengths(self, data: object, constants: Constants, axis: int | None) -> Array:
        """Those of q*, coordinate by coordinate, less the change in log H."""
        rows = self.read_data(data, axis, {})
        values, (dim, size) = self.marginal.family.bind_constants(constants), rows.values.shape
        flat = BoundFamily(self._flat, values, dim)
        rule = ShrinkageRule.from_constants(self.marginal, values, dim, 1)
        x, sizes = flat.transform_observations(rows.values), np.arange(1, size + 1)
        bits = flat.get_line_form("location").code_lengths(x, {}, -1).sum(0)
        with np.errstate(all="ignore"):
            log_squares = rule.compute_log_squares((np.cumsum(x, 1) / sizes).T)
            logs = rule.prior.compute_log_factors(log_squares[:, None], 1 / sizes[:, None], dim)
        log_jacobians = flat.transform.log_jacobian(rows.values)[:, 1:].sum(0)
        return bits - (np.diff(logs) + log_jacobians) / math.log(2)
