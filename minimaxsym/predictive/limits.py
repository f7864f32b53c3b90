"""Prediction limits that future values pass under a plan, such as k of n on several occasions.

Given the parameters, the values are independent, and the plan passes with a known probability. The
limit is where its posterior mean equals the level; a two-sided one has equal predictive tails.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.special import betainccinv, betaincinv

from minimaxsym.data.conversion import to_finite_float, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.roots import IntervalCoordinate, solve_increasing
from minimaxsym.predictive.counting import compute_binomial_tail, expit, logit, split_probability
from minimaxsym.predictive.distribution import FloatOrArray, FrozenDistribution
lazy from minimaxsym.posterior.population import PointFunctional, Population

type Side = Literal["upper", "lower", "both"]
type Rule = Literal["k-of-n", "california", "modified-california"]
# From the finite ends of each sample's limit, as (sample, end), and the samples' flat indices:
# the probability that the plan fails or, for a level under 1/2, that it passes.
type RarerProbability = Callable[[Array, Array], Array]

MAX_FUTURE_COUNT = 10**9


class LimitSpecification(NamedTuple):
    """With probability `level`, n values pass the rule on each of the occasions."""

    level: float
    side: str
    n: int
    k: int  # of the n values or, under a California rule, of those after the first
    occasions: int = 1
    has_retests: bool = False  # whether a first value within the limit passes alone

    @property
    def is_failure_rarer(self) -> bool:
        return self.level >= 0.5

    def compute_probability(self, logits: Array, passes: bool) -> Array:
        """At given parameters, from the cdf's log odds at the limit's finite ends, on axis 0."""
        beyond, within = self.split_ends(logits)
        probability = compute_binomial_tail(
            beyond, within, self.n - self.has_retests, self.k, passes
        )
        if self.has_retests:
            probability = np.minimum(beyond * probability + within * passes, 1)
        if self.occasions == 1:
            return probability
        if passes:
            return probability**self.occasions
        return -np.expm1(self.occasions * np.log1p(-probability))

    def split_ends(self, logits: Array) -> tuple[Array, Array]:
        """The probabilities that one value lies beyond and within the limit."""
        if self.side == "both":
            return split_probability(*logits)
        signed = logits[0] if self.side == "lower" else -logits[0]
        return expit(signed), expit(-signed)

    def average_probability(
        self, population: Population, ends: Array, sample: Array, passes: bool, shift: float = 0.0
    ) -> Array:
        """The posterior mean of `compute_probability`."""
        functional = PointFunctional(
            ends, lambda logits: np.log(self.compute_probability(logits, passes)), shift=shift
        )
        return np.exp(population.compute_log_means(functional, sample[:, None]))


def read_level(level: object, name: str = "the level") -> float:
    if not 0 < (value := to_finite_float(level, name)) < 1:
        raise MinimaxError(f"{name} must be between 0 and 1, not {value:g}: write 95% as 0.95")
    return value


def read_side(side: object) -> str:
    if not isinstance(side, str) or side not in ("upper", "lower", "both"):
        raise MinimaxError(f'side must be "upper", "lower" or "both", not {side!r}')
    return side


def read_specification(
    level: object,
    side: object,
    n: object,
    k: object,
    occasions: object = 1,
    rule: object = "k-of-n",
) -> LimitSpecification:
    """Check the arguments of `limit`."""
    level, side, occasions = read_level(level), read_side(side), to_integer(occasions, "occasions")
    if not isinstance(rule, str) or rule not in ("k-of-n", "california", "modified-california"):
        raise MinimaxError(
            f'rule must be "k-of-n", "california" or "modified-california", not {rule!r}'
        )
    if n is None:
        n = 4 if rule == "modified-california" else 1
    n = to_integer(n, "n, the number of future values,")
    for name, count in (("n, the number of future values,", n), ("occasions", occasions)):
        if count > MAX_FUTURE_COUNT:
            raise MinimaxError(f"{name} must be at most {MAX_FUTURE_COUNT:,}, not {count:,}")
    if rule == "k-of-n":
        if (k := n if k is None else to_integer(k, "k")) > n:
            raise MinimaxError(
                f"at least {k} of the next {n} values is impossible: k must not exceed n"
            )
        return LimitSpecification(level, side, n, k, occasions)
    if k is not None:
        raise MinimaxError(f'rule="{rule}" says how many values must pass, so it takes no k={k!r}')
    if n < 2 if rule == "california" else n != 4:
        expected = "at least 2" if rule == "california" else "4"
        raise MinimaxError(
            f'under rule="{rule}", n counts the first value and its retests, so it must be '
            f"{expected}, not {n}"
        )
    return LimitSpecification(level, side, n, n - 1 if rule == "california" else 2, occasions, True)


def compute_limit(
    distribution: FrozenDistribution,
    specification: LimitSpecification,
    compute_probability: RarerProbability | None,
) -> FloatOrArray:
    """The limit for values that share parameters or, given no probability, for independent ones."""
    level, side, shape = specification.level, specification.side, distribution.shape
    if specification.n == specification.occasions == 1:
        methods = {"upper": distribution.ppf, "lower": distribution.isf}
        return distribution.interval(level) if side == "both" else methods[side](level)
    with np.errstate(all="ignore"):
        log_odds = np.full(shape, _solve_independent_logit(specification))
        if compute_probability is None:
            return compute_ends(distribution, side, log_odds)
        if side != "both":
            sign = -1 if side == "upper" else 1

            def compute_residual(y: Array, sample: Array) -> Array:
                rarer = compute_probability(y.reshape(-1, 1)[sample], sample)
                return sign * _compute_residual(specification, rarer)

            return build_coordinate(distribution, sign * log_odds, 1.0).find_roots(compute_residual)

        def evaluate(trial: Array, sample: Array) -> Array:
            log_odds.flat[sample] = trial
            ends = np.reshape(compute_ends(distribution, side, log_odds), (2, -1))
            return compute_probability(ends.T[sample], sample)

        log_odds = _solve_logit(specification, evaluate, log_odds.flatten()).reshape(shape)
        return compute_ends(distribution, side, log_odds)


def build_coordinate(
    distribution: FrozenDistribution, log_odds: Array, step: Array | float
) -> IntervalCoordinate:
    """A coordinate that is about the cdf's log odds, less `log_odds`, in multiples of `step`."""
    trials = np.array([log_odds - step, log_odds, log_odds + step])
    points = distribution._estimate_quantiles(trials)
    points = compute_ends(distribution, "lower", trials) if points is None else points
    return IntervalCoordinate(*distribution.support(), *points)


def compute_ends(distribution: FrozenDistribution, side: str, log_odds: Array) -> FloatOrArray:
    """The limit that one value exceeds with these log odds."""
    if side == "both":
        return distribution.ppf(expit(log_odds) / 2), distribution.isf(expit(log_odds) / 2)
    outer, inner = (distribution.isf, distribution.ppf)[:: 1 if side == "upper" else -1]
    if np.all(log_odds < 5):
        return outer(expit(log_odds))
    if np.all(log_odds > -5):
        return inner(expit(-log_odds))
    ends: list[Array] = [outer(expit(log_odds)), inner(expit(-log_odds))]
    return np.where(log_odds < 0, ends[0], ends[1])[()]


def _solve_independent_logit(specification: LimitSpecification) -> float:
    """The log odds that one value lies beyond the limit, if the values are independent."""
    level, _, n, k, occasions, has_retests = specification
    log_level = np.log(level) / occasions
    if k == n:
        return np.log(-np.expm1(log_level / n)) - log_level / n
    # SciPy's inverses can be wrong by a factor, as at a shape of 1000: they only start the search.
    shapes, level = (n - has_retests - k + 1, k), np.exp(log_level)
    start = np.log(betainccinv(*shapes, level)) - np.log(betaincinv(*shapes[::-1], level))
    lower, passes = specification._replace(side="lower"), not specification.is_failure_rarer
    return _solve_logit(
        specification, lambda t, _: lower.compute_probability(t[None], passes), start[None]
    )[0]


def _solve_logit(
    specification: LimitSpecification, evaluate: Callable[[Array, Array], Array], start: Array
) -> Array:
    """The log odds at which the rarer probability, which `evaluate` gives, meets the level."""
    level, _, n, k, occasions, has_retests = specification
    # Markov's inequality, on the values beyond the limit and on those within, gives the bracket.
    to_fail, to_pass = (1, 1) if has_retests else (n - k + 1, k)
    low = logit((1 - level) * to_fail / (n * occasions)) - 1e-6
    high = 1e-6 - logit(level * to_pass / n)

    def compute_residual(t: Array, index: Array) -> Array:
        return _compute_residual(specification, evaluate(t, index))

    return solve_increasing(compute_residual, start, low, high, tolerance=1e-11)


def _compute_residual(specification: LimitSpecification, rarer: Array) -> Array:
    """The excess of the log odds that the plan fails."""
    log_odds = logit(np.minimum(rarer, 1))
    return (log_odds if specification.is_failure_rarer else -log_odds) + logit(specification.level)
