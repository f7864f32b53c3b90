"""The members of every predictive that give prediction limits and confidence bounds."""

from functools import partial

import numpy as np

from minimaxsym.data.conversion import to_finite_float, to_integer
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.coverage import mark_coverage
from minimaxsym.predictive.distribution import FloatOrArray, FrozenDistribution, RealValues
from minimaxsym.predictive.limits import (
    LimitSpecification,
    Rule,
    compute_limit,
    read_level,
    read_side,
    read_specification,
)
lazy from minimaxsym.posterior.population import Population
lazy from minimaxsym.predictive.bounds import (
    BoundSearch,
    CentralShare,
    Estimand,
    PopulationMean,
    PopulationQuantile,
    TailProbability,
)


class LimitMethods(FrozenDistribution):
    """Each result is a number, an array or a pair, with the attribute `exact_coverage`."""

    name: str = "predictive distribution"
    m: int
    exact_coverage: bool = False

    @property
    def _population(self) -> Population:
        """The posterior of the distribution of one value."""
        raise MinimaxError(
            f"this {self.name} gives limits for one future value only, and no confidence bounds"
        )

    @property
    def _has_equivariant_mean(self) -> bool:
        """Whether the population's mean moves with the data under the group, as quantiles do."""
        return False

    def limit(
        self,
        level: float,
        side: str = "upper",
        n: int | None = None,
        k: int | None = None,
        *,
        occasions: int = 1,
        rule: Rule = "k-of-n",
    ) -> FloatOrArray:
        """A prediction limit that the next values pass, on each of several occasions.

        Parameters
        ----------
        level : float
            The probability that they pass on all occasions.
        side : {"upper", "lower", "both"}
            "both" gives a pair of limits with equal tails.
        n : int, optional
            The number of future values on each occasion, up to 10^9; by default, one.
        k : int, optional
            How many of them must respect the limit; by default, all.
        occasions : int
            How often the plan is applied, such as wells times sampling events.
        rule : {"k-of-n", "california", "modified-california"}
            Under the last two, an occasion passes if its first value does, or else if all the
            other n − 1 do, or 2 of the next 3.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("normal").fit([1, 2, 3, 4, 5])
        >>> round(fit.limit(0.95, "upper", n=4), 5)
        8.6658
        >>> round(fit.limit(0.95, "upper", n=3, k=1, occasions=10), 5)
        5.69889
        """
        specification = self._read_specification(level, side, n, k, occasions, rule)
        return mark_coverage(self._compute_limit(specification), self.exact_coverage)

    def compute_power(
        self,
        shift: RealValues,
        level: float,
        side: str = "upper",
        n: int | None = None,
        k: int | None = None,
        *,
        occasions: int = 1,
        rule: Rule = "k-of-n",
        shifted_occasions: int | None = None,
    ) -> FloatOrArray:
        """The probability that the plan of `limit` fails after the population has moved.

        Parameters
        ----------
        shift : array_like
            The rise in standard deviations, on the scale where the group acts. If the base density
            is not normal, the unit is its interquartile range divided by 1.349.
        level, side, n, k, occasions, rule
            The plan, as in `limit`.
        shifted_occasions : int, optional
            The number of occasions that have moved, on which alone a failure counts; by default,
            all.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal").fit([1, 2, 3, 4, 5]).compute_power([0, 3], 0.95, n=2, k=1)
        array([0.05   , 0.90669])
        """
        plan = self._read_specification(level, side, n, k, occasions, rule)
        shifts, ends = self._read_points(shift, "shift"), np.array(self._compute_limit(plan))
        if shifted_occasions is not None:
            if (count := to_integer(shifted_occasions, "shifted_occasions")) > plan.occasions:
                raise MinimaxError(
                    f"shifted_occasions={count} must not exceed occasions={plan.occasions}"
                )
            plan = plan._replace(occasions=count)
        ends = ends.reshape(1 + (plan.side == "both"), -1).T
        shifts, sample = np.broadcast_arrays(shifts, np.arange(len(ends)).reshape(self.shape))
        power = np.empty(shifts.shape)
        with np.errstate(all="ignore"):
            for value in np.unique(shifts):
                rows, value = sample[shifts == value], to_finite_float(value, "shift")
                power[shifts == value] = plan.average_probability(
                    self._population, ends[rows], rows, False, value
                )
        return mark_coverage(np.minimum(power, 1), self.exact_coverage)

    def bound_quantile(
        self, p: RealValues, level: float = 0.95, side: str = "lower"
    ) -> FloatOrArray:
        """A confidence bound on the population's p-quantile: a tolerance limit.

        Parameters
        ----------
        p : array_like
            The share of the population below the quantile: 0.1 for a B10 life or a B-basis value.
        level : float
            The confidence.
        side : {"lower", "upper", "both"}
            "both" gives a confidence interval with equal tails.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> bound = mm.derive("normal").fit([1, 2, 3, 4, 5]).bound_quantile(0.1)
        >>> round(bound, 5), bound.exact_coverage
        (-2.38636, True)
        """
        estimand = PopulationQuantile(self._read_share(p, "p"))
        return self._bound_estimand(estimand, level, side, self.exact_coverage)

    def bound_probability(
        self, y: RealValues, level: float = 0.95, side: str = "lower"
    ) -> FloatOrArray:
        """A confidence bound on the share of the population above y: the reliability at y.

        Parameters
        ----------
        y : array_like
            The threshold, such as a mission time.
        level, side
            As in `bound_quantile`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).bound_probability(0), 5)
        0.70669
        """
        estimand = TailProbability(self._read_points(y, "y"))
        return self._bound_estimand(estimand, level, side, self.exact_coverage)

    def bound_mean(self, level: float = 0.95, side: str = "upper") -> FloatOrArray:
        """A confidence bound on the population's mean; infinite if the data allow no finite one.

        Its coverage is not exact under a logarithmic transform with both parameters unknown.

        Parameters
        ----------
        level, side
            As in `bound_quantile`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("normal").fit([1, 2, 3, 4, 5]).bound_mean(), 5)
        4.50744
        """
        exact_coverage = self.exact_coverage & self._has_equivariant_mean
        return self._bound_estimand(PopulationMean(), level, side, exact_coverage)

    def bound_population(
        self, share: RealValues, level: float = 0.95, side: str = "both"
    ) -> FloatOrArray:
        """A tolerance interval: it holds at least `share` of the population.

        Parameters
        ----------
        share : array_like
            The part of the population that must lie within it.
        level : float
            The confidence.
        side : {"both", "lower", "upper"}
            "both" gives an interval with equal predictive tails; the others give one limit.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> low, high = mm.derive("normal").fit([1, 2, 3, 4, 5]).bound_population(0.9)
        >>> round(low, 5), round(high, 5)
        (-3.78404, 9.78404)
        """
        shares = self._read_share(share, "share")
        if read_side(side) != "both":
            return self.bound_quantile(shares if side == "upper" else 1 - shares, level, side)
        return self._bound_estimand(CentralShare(shares), level, "upper", self.exact_coverage)

    _read_specification = staticmethod(read_specification)

    def _compute_limit(self, specification: LimitSpecification) -> FloatOrArray:
        if specification.n == specification.occasions == 1:
            return compute_limit(self, specification, None)
        passes = not specification.is_failure_rarer
        average = partial(specification.average_probability, self._population, passes=passes)
        return compute_limit(self, specification, average)

    def _compute_bound(self, estimand: Estimand, level: float, is_upper: bool) -> FloatOrArray:
        return estimand.find_bound(BoundSearch(self, self._population, self.m, level, is_upper))

    def _bound_estimand(
        self, estimand: Estimand, level: object, side: object, exact_coverage: FloatOrArray
    ) -> FloatOrArray:
        level, side = read_level(level), read_side(side)
        with np.errstate(all="ignore"):
            if side != "both":
                result = self._compute_bound(estimand, level, side == "upper")
            else:
                result = tuple(
                    self._compute_bound(estimand, (1 + level) / 2, u) for u in (False, True)
                )
        return mark_coverage(result, exact_coverage)

    def _read_share(self, value: object, name: str) -> Array:
        shares = self._read_points(value, name)
        if len(invalid := shares[~((shares > 0) & (shares < 1))]):
            read_level(invalid[0], name)
        return shares
