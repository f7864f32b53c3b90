"""`solve_twice_universal`: the mixture of families whose worst regret is least (Section VI)."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import override

import numpy as np

from minimaxsym.data.conversion import to_finite_float, to_integer
from minimaxsym.data.observations import Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Data, Predictive, Seed, create_generator
from minimaxsym.regression.display import ResultTable, TableColumns
from minimaxsym.selection.candidates import CandidateFamily, Families, read_candidates
from minimaxsym.selection.invariants import InvariantDensity
from minimaxsym.selection.mixture import MixturePredictive
from minimaxsym.selection.regret import (
    RegretBounds,
    bound_by_quadrature,
    bound_by_simulation,
    bound_equal_weights,
)

type WeightedFit = tuple[Predictive, float]  # with the log of its unnormalized weight

_MIN_SAMPLES = 100  # for a mean to be near normal


class TwiceUniversal(ResultTable):
    """A twice-universal rule, as `solve_twice_universal` returns it. It prints as a table.

    A family's regret is the rule's risk for it, less its own minimax risk, in nats.

    Attributes
    ----------
    names : list of str
        The families, in the order given.
    m, n : int
        The numbers of observed and of future values for which the weights are optimal.
    weights : numpy.ndarray
        Each family's prior weight.
    lower, upper : float
        Bounds on the minimax regret: the least that any rule's worst regret can be.
    regrets, errors : numpy.ndarray
        Each family's regret under these weights, with its estimated quadrature error or its
        standard error. They are NaN across different groups, where they vary with the parameters.
    method : str
        "quadrature", "simulation" or, across different groups, "equal weights".
    confidence : float or None
        After a simulation, the probability that both bounds hold, by the normal approximation.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> rule = mm.solve_twice_universal(["normal", "lognormal"], m=2)
    >>> rule.method, rule.lower, round(rule.upper, 5)
    ('equal weights', 0.0, 0.69315)
    """

    def __init__(
        self,
        candidates: Mapping[str, CandidateFamily],
        m: int,
        n: int,
        bounds: RegretBounds,
        confidence: float,
    ) -> None:
        self.candidates, self.names, self.m, self.n = candidates, list(candidates), m, n
        self.method, self.weights, self.regrets, self.errors, self.lower, self.upper = bounds[:6]
        self.confidence = confidence if self.method == "simulation" else None
        self._sample_count = bounds.sample_count

    def fit(self, data: Data) -> Predictive:
        """The rule's predictive distribution: a mixture of the families' q*.

        Parameters
        ----------
        data : array_like
            The observations. The bounds are for m of them; any after those count as the first of
            the n future values.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> rule = mm.solve_twice_universal(["normal", "laplace", "uniform"], m=3)
        >>> round(rule.fit([2, 3, 5]).pdf(9), 6)
        0.013216
        """
        terms = {
            name: partial(self._fit_candidate, self.candidates[name], math.log(weight))
            for name, weight in zip(self.names, self.weights, strict=True)
            if weight > 0
        }
        return _fit_mixture(terms, read_observations(data))

    def _fit_candidate(
        self, candidate: CandidateFamily, log_weight: float, observations: Observations
    ) -> WeightedFit:
        fit = candidate.fit_observations(observations)
        if self.method == "equal weights":  # marginals under different groups share no unit
            initial = Observations(observations.values[: self.m])
            log_weight -= candidate.fit_observations(initial).log_marginal
        return fit, log_weight + fit.log_marginal

    @override
    def build_columns(self) -> TableColumns:
        columns: TableColumns = {"family": self.names, "weight": self.weights.tolist()}
        if self.method != "equal weights":
            error_name = "standard error" if self.confidence else "error"
            columns |= {"regret": self.regrets.tolist(), error_name: self.errors.tolist()}
        return columns

    @property
    @override
    def heading(self) -> str:
        return f"Twice-universal weights for m = {self.m}, n = {self.n}"

    @property
    @override
    def notes(self) -> list[str]:
        digits = 2 - math.floor(math.log10(max(self.upper - self.lower, 1e-9)))
        ends = f"{self.lower:.{digits}f} to {self.upper:.{digits}f}"
        bounds = f"The minimax regret is from {ends} nats"
        if self.method == "quadrature":
            return [f"{bounds}, by quadrature."]
        if self.confidence:
            source = f"{self._sample_count:,} simulated samples from each family"
            return [f"{bounds}, with {100 * self.confidence:g}% confidence, by {source}."]
        if len(self.names) == 1:
            return ["One family has no regret: the rule is its q*."]
        reason = "The families do not share a group, so the rule averages their q* equally"
        return [f"{bounds}. {reason}, and only log {len(self.names)} is guaranteed."]


def solve_twice_universal(
    families: Families,
    m: int,
    n: int = 1,
    *,
    samples: int | None = None,
    confidence: float = 0.99,
    seed: Seed = 0,
    **constants: object,
) -> TwiceUniversal:
    """Find the weights that minimize the worst regret over several families, and bound that regret.

    Families that share a group and a transform get the optimal weights: by quadrature at small
    sizes, and otherwise by simulation. Others get equal weights, and the bound log K.

    Parameters
    ----------
    families : list or dict
        Catalogue names or derivations on the line, in a list or under names of your own.
    m : int
        The number of observations.
    n : int
        The number of future values.
    samples : int, optional
        Simulate, with this many samples from each family. By default there are up to 20,000, or
        400 if a family needs a quadrature for each.
    confidence : float
        The probability that simulated bounds both hold.
    seed : int or Generator
        The seed, or the source of random numbers.
    **constants : number
        Each constant, such as ``nu=4``, goes to the families that have it.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> rule = mm.solve_twice_universal(["normal", "laplace", "uniform"], m=2, n=1)
    >>> rule.weights, round(rule.lower, 8), round(rule.upper, 8)
    (array([0.50218, 0.     , 0.49782]), 0.00093077, 0.00093077)
    """
    if families is None:
        raise MinimaxError("families=None names no family; list them")
    try:
        candidates = read_candidates(families, constants)
    except MinimaxError as error:
        raise MinimaxError(str(error).replace("compare", "solve_twice_universal")) from None
    return solve_candidates(candidates, m, n, samples, confidence, seed)


def solve_candidates(
    candidates: Mapping[str, CandidateFamily],
    m: int,
    n: int,
    samples: int | None = None,
    confidence: float = 0.99,
    seed: Seed = 0,
) -> TwiceUniversal:
    """`solve_twice_universal` for families that have been read."""
    m, n, rng = to_integer(m, "m"), to_integer(n, "n"), create_generator(seed)
    samples = None if samples is None else to_integer(samples, "samples", _MIN_SAMPLES)
    if not 0.5 <= (confidence := to_finite_float(confidence, "confidence")) < 1:
        raise MinimaxError(f"confidence must be at least 0.5 and below 1, not {confidence:g}")
    groups = {_identify_group(name, candidate, m) for name, candidate in candidates.items()}
    bounds: RegretBounds | None
    if len(groups) > 1 or len(candidates) == 1:
        bounds = bound_equal_weights(len(candidates))
    else:
        densities = [*map(InvariantDensity, candidates.values())]
        bounds = None if samples else bound_by_quadrature(densities, m, n)
        bounds = bounds or bound_by_simulation(densities, m, n, samples, confidence, rng)
    return TwiceUniversal(candidates, m, n, bounds, confidence)


def solve_prior_weights(
    method: str, candidates: Mapping[str, CandidateFamily], size: int, has_options: bool
) -> Array:
    """The weights for `compare`, whose codes start from the fewest of its `size` values."""
    if method != "twice-universal":
        raise MinimaxError(
            f'prior_weights must be numbers or "twice-universal", not {method!r:.60}'
        )
    if has_options:
        raise MinimaxError(
            'prior_weights="twice-universal" is for one uncensored sample, without by or initial; '
            "use solve_twice_universal for other sizes"
        )
    m = max(int(candidate.derivation.min_observations) for candidate in candidates.values())
    return solve_candidates(candidates, m, max(size - m, 1)).weights


def _identify_group(name: str, candidate: CandidateFamily, m: int) -> tuple[str, object]:
    """The group's name and the transform on which it acts, if the family has a minimax risk."""
    derivation = candidate.derivation
    family = derivation.family
    family = family.substitute_constants(family.bind_constants(candidate.constants))
    if family.signed:
        raise MinimaxError(f"{name} has signed=True, which twice-universal weights do not take")
    if derivation.guarantee != "minimax":
        derivation = derivation.with_constants(**candidate.constants)
    if derivation.guarantee != "minimax":
        raise MinimaxError(
            f"regret is measured from a family's minimax risk, but the q* of {name} is not known "
            "to be minimax"
        )
    if m < derivation.min_observations:
        raise MinimaxError(
            f"m={m} is too small: the minimax risk of {name} is infinite below "
            f"m={derivation.min_observations}"
        )
    return family.group.name, family.transform.formula


def _fit_mixture(
    terms: Mapping[str, Callable[[Observations], WeightedFit]], observations: Observations
) -> Predictive:
    """The mixture of the families that can produce the observations."""
    fitted, reasons = {}, []
    for name, fit_term in terms.items():
        try:
            fitted[name] = fit_term(observations)
        except MinimaxError as error:
            reasons.append(f"{name}: {error}")
            if "cannot produce" not in str(error):  # its weight is then unknown, and not zero
                raise MinimaxError(reasons[-1]) from None
    if not fitted:
        raise MinimaxError(f"no family with a positive weight fits the data. {'; '.join(reasons)}")
    fits, log_weights = zip(*fitted.values(), strict=True)
    updates = {name: partial(_update_term, *term) for name, term in fitted.items()}
    return MixturePredictive(list(fits), np.array(log_weights), partial(_fit_mixture, updates))


def _update_term(fit: Predictive, log_weight: float, observations: Observations) -> WeightedFit:
    updated = fit._update(observations)
    return updated, log_weight + updated.log_marginal - fit.log_marginal
