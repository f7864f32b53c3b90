"""A marginal likelihood with a prior on some of its constants, and values for the others."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np
lazy import sympy as sp

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.posterior.density.box_cox import has_box_cox_form, transform_density
from minimaxsym.posterior.line.factors import ValueCounts
from minimaxsym.posterior.line.family import LogGammaKernel
from minimaxsym.posterior.posterior import ImpossibleDataError, ImproperPosteriorError
from minimaxsym.posterior.shapes.posterior import ShapePosterior
from minimaxsym.posterior.shapes.prior import ShapePrior, lower_default_prior, read_scipy_prior
from minimaxsym.posterior.shapes.samples import ExponentialSample, GumbelSample
from minimaxsym.predictive.binding import BoundMarginal, LoweredValues, lowered_property
from minimaxsym.predictive.form import Constants, NumericForm
from minimaxsym.predictive.integral.predictive import fit_values
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.shapes.box_cox import BoxCoxFits
from minimaxsym.predictive.shapes.conditional import ConditionalFits
from minimaxsym.predictive.shapes.fit import ShapePredictive, ShapeProblem, check_ends
from minimaxsym.predictive.stack import fit_each_sample
lazy from minimaxsym.families.family import Family
lazy from minimaxsym.families.unknown import count_improper_priors, find_unknown_constants, is_prior
lazy from minimaxsym.predictive.forms import create_numeric_form
lazy from minimaxsym.predictive.shapes.vectors import ShapeVectorPredictive
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbols import z

MAX_PRIORS = 2  # each multiplies the number of fits by about 25


class ShapeModel:
    """Integrates over one constant; the fit at each of its values integrates over any other.

    The arguments are those of `BoundMarginal`. A Box–Cox shape is fitted from `lowered` alone.
    """

    def __init__(
        self, derive: Callable[[], MarginalLikelihood], constants: Constants, lowered: LoweredValues
    ) -> None:
        self._derive, self._constants, self.lowered = derive, dict(constants), lowered

    @classmethod
    def from_priors(
        cls, marginal: MarginalLikelihood, constants: Constants, priors: tuple[ShapePrior, ...]
    ) -> ShapeModel:
        return cls(lambda: marginal, constants, {"priors": priors})

    def get_family(self) -> Family:
        return self._derive().family

    @lowered_property
    def priors(self) -> tuple[ShapePrior, ...]:
        return read_priors(self.get_family(), self._constants)

    def fit_observations(self, observations: Observations) -> Predictive:
        if not self._is_univariate:
            return self._fit_sample(copy.deepcopy(observations))
        return fit_each_sample(self._fit_sample, copy.deepcopy(observations))

    @lowered_property
    def _is_univariate(self) -> bool:
        return self.get_family().dim == 1

    @lowered_property
    def _is_independent(self) -> bool:
        return self.get_family().is_independent

    @lowered_property
    def _min_distinct_count(self) -> int:
        """Under improper priors. The values that the group accounts for say nothing of a shape."""
        count = count_improper_priors(family := self.get_family(), self._constants)
        return count and len(family.group.parameters) + count

    @cached_property
    def _bound_at_zero(self) -> BoundMarginal:
        """The family of W, if `_is_box_cox`."""
        constants = {**self._constants, self.priors[0].name: 0}
        return BoundMarginal(self._derive, constants, self.lowered)

    @lowered_property
    def _is_box_cox(self) -> bool:
        """Whether the constant is the ξ of a Box–Cox transform of a log-concave W."""
        family = self.get_family()
        if self._derive().kind != "line" or family.signed:
            return False
        has_form = has_box_cox_form(family, self.priors[0].constant)
        return has_form and self._bound_at_zero.numeric_family.base.log_concave

    @lowered_property
    def _is_exponential_at_zero(self) -> bool:
        family = self._bound_at_zero.family
        return family.density == sp.exp(-z) and not family.group.has_location

    @np.errstate(all="ignore")
    def _fit_sample(self, data: Observations) -> Predictive:
        priors, prior = self.priors, self.priors[0]
        data.check_censoring()
        fit = partial(self._fit_value, data)
        exact = ValueCounts.from_values(
            data.values.ravel(), np.resize(data.weights, data.values.size)
        )
        fits = self._choose_fits(data, fit)
        if len(exact.values) < (required := self._min_distinct_count):
            raise ImproperPosteriorError(
                f"the default prior of {prior.name} is improper, so it needs {required} distinct "
                f"values, not {len(exact.values)}; give {prior.name} a value, as in {prior.name}=2"
            )
        if (fits.is_vectorized or exact.counts.max(initial=0) > 1) and not prior.atoms:
            check_ends(prior, fits.check_propriety, data.size)
        marginals = fits.compute_log_marginals, fits.estimate_log_marginals
        try:
            posterior = ShapePosterior(prior, *marginals, node_count=fits.node_count)
        except ImpossibleDataError:
            fit(prior.quartiles[1])  # its error names the value at fault
            raise
        settings = self._constants | {each.name: each.identity for each in priors}
        problem = ShapeProblem(
            self.get_family,
            self._bound_at_zero.generic_name,
            self._is_independent,
            tuple(sorted(settings.items())),
            priors,
            data,
            self._fit_sample,
        )
        predictive_type = ShapePredictive if self._is_univariate else ShapeVectorPredictive
        return predictive_type(problem, posterior, fits)

    def _fit_value(self, data: Observations, value: float) -> Predictive:
        known, bound = {**self._constants, self.priors[0].name: value}, self._bound_at_zero
        if others := self.priors[1:]:
            return self.from_priors(self._derive(), known, others)._fit_sample(data)
        if not self._is_box_cox:
            return _get_known_form(self._derive()).fit_observations(data, known)
        base = transform_density(bound.numeric_family.base, value)
        if base is not bound.numeric_family.base:
            numeric_family = replace(bound.numeric_family, bases=[base], kernel=None)
            bound = bound.replace_numeric_family(numeric_family)
        return fit_values(bound, data)

    def _choose_fits(
        self, data: Observations, fit: Callable[[float], Predictive]
    ) -> ConditionalFits:
        fits, bound = ConditionalFits(fit), self._bound_at_zero
        if len(self.priors) > 1:
            return fits
        if bound.is_closed and data.size < 8 and not data.is_censored:
            fits.node_count = 52  # the fits are cheap, and the posterior has a long tail
        if not self._is_box_cox:
            return fits
        fits.node_count = 36  # the marginal turns sharply where an edge meets the data
        family = bound.numeric_family
        if family.log_prior_ratio or not family.transform.is_identity:
            return fits
        if family.kernel == LogGammaKernel(1, -1, 0) and GumbelSample.accepts_data(data):
            return BoxCoxFits(fit, GumbelSample(data))
        if self._is_exponential_at_zero and ExponentialSample.accepts_data(data):
            return BoxCoxFits(fit, ExponentialSample(data))
        return fits

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_priors, (self._derive(), self._constants, self.priors)


@lru_cache(32)
def _get_known_form(marginal: MarginalLikelihood) -> NumericForm:
    return create_numeric_form(marginal)


def read_priors(family: Family, constants: Constants) -> tuple[ShapePrior, ...]:
    """The prior of each unknown constant, after checking the other constants."""
    unknown, priors = find_unknown_constants(family, constants), []
    if len(unknown) > MAX_PRIORS:
        raise MinimaxError(
            f"at most {MAX_PRIORS} constants can have priors, not {', '.join(map(str, unknown))}; "
            "give values to the others"
        )
    if family.has_shrinkage_prior:
        raise MinimaxError(
            f"prior={family.prior!r} is known to dominate q* only at fixed constants, so "
            f"{unknown[0]} needs a value, not a prior"
        )
    defaults = {prior.constant: prior for prior in family.default_priors}
    for constant in unknown:
        if is_prior(given := constants.get(constant.name)):
            priors.append(read_scipy_prior(constant, given))
            _check_range(family, priors[-1])
        else:
            priors.append(lower_default_prior(defaults[constant]))
    family.bind_constants({**constants, **{prior.name: prior.quartiles[1] for prior in priors}})
    # A Box–Cox shape is the cheapest, so its integral is the innermost.
    return tuple(sorted(priors, key=lambda prior: has_box_cox_form(family, prior.constant)))


def _check_range(family: Family, prior: ShapePrior) -> None:
    """Every value that the prior allows must be one that the constant can take."""
    low, high = np.clip([prior.lower, prior.upper], -1e6, 1e6).tolist()
    margin = min(1e-9 * (high - low), 1e-9)
    try:
        for value in prior.atoms or (low + margin, high - margin):
            family.read_constants({prior.name: value})
    except MinimaxError as error:
        raise MinimaxError(
            f"the prior {prior.description} ranges from {prior.lower:g} to {prior.upper:g}, but "
            f"{str(error).split(', not ')[0]}; truncate the prior"
        ) from None
