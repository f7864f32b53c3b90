"""A derivation applied to data."""

from collections.abc import Mapping
from functools import cached_property

from minimaxsym.api.formulas import FormulaMethods
from minimaxsym.families.unknown import find_unknown_constants
lazy from minimaxsym.data.observations import Censoring, collect_options
lazy from minimaxsym.numerics.arrays import Array
lazy from minimaxsym.predictive.distribution import RealValues
lazy from minimaxsym.predictive.form import NumericForm
lazy from minimaxsym.predictive.forms import create_numeric_form
lazy from minimaxsym.predictive.predictive import Data, Predictive
lazy from minimaxsym.predictive.scores import Scores
lazy from minimaxsym.predictive.shapes.form import ShapeForm


class FitMethods(FormulaMethods):
    """The members of `Derivation` that take data."""

    def fit(
        self,
        data: Data,
        *,
        counts: RealValues | None = None,
        censored: RealValues | None = None,
        left_censored: RealValues | None = None,
        upper_bounds: RealValues | None = None,
        censoring: Censoring | None = None,
        axis: int | None = None,
        **constants: object,
    ) -> Predictive:
        """The predictive distribution given the data.

        Parameters
        ----------
        data : array_like or scipy.stats.CensoredData
            The observations; for vectors, one in each row.
        counts : array_like of int, optional
            How often each value occurred.
        censored : array_like of bool, optional
            Which values are right-censored: only lower bounds.
        left_censored : array_like of bool, optional
            Which values are only upper bounds, such as non-detects.
        upper_bounds : array_like, optional
            With intervals, whose lower ends are `data`: each upper end. It equals an exact value.
        censoring : {"type-ii"}, optional
            Declares that units were censored only at an observed value, so that coverage is exact.
        axis : int, optional
            The axis of the observations, to fit many samples at once.
        **constants : number or frozen scipy.stats distribution
            Each constant's value, or a prior over which it is integrated. Some have a default.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("gamma").fit([1.2, 0.7, 3.1], k=2).sf([5, 10])
        array([0.0625 , 0.00686])
        """
        options = collect_options(counts, censored, left_censored, upper_bounds, censoring)
        return self._choose_form(constants).fit(data, constants, axis=axis, **options)

    def fit_summary(
        self,
        m: int,
        *,
        mean: RealValues | None = None,
        sd: RealValues | None = None,
        minimum: RealValues | None = None,
        maximum: RealValues | None = None,
        **constants: object,
    ) -> Predictive:
        """The predictive distribution from published summaries, for a closed form.

        Parameters
        ----------
        m : int
            The number of observations.
        mean, sd, minimum, maximum : array_like, optional
            Those that the family needs; `sd` has the divisor m − 1. Arrays give several samples.
        **constants : number or frozen scipy.stats distribution
            Each constant's value, or a prior over which it is integrated. Some have a default.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").fit_summary(12, mean=2.5)
        <Lomax with shape 12 and scale 30>
        """
        summaries = {"mean": mean, "sd": sd, "minimum": minimum, "maximum": maximum}
        return self._choose_form(constants).fit_summary(m, summaries, constants)

    def code_lengths(self, data: Data, *, axis: int | None = None, **constants: object) -> Array:
        """Bits for each value after the first `min_observations`, given those before it.

        Parameters
        ----------
        data : array_like
            The series.
        axis : int, optional
            The axis along which each of several series runs.
        **constants : number or frozen scipy.stats distribution
            Each constant's value, or a prior over which it is integrated. Some have a default.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").code_lengths([1, 2, 30])
        array([ 3.16993, 10.96326])
        """
        return self._choose_form(constants).code_lengths(data, constants, axis)

    def scores(self, data: Data, **constants: object) -> Scores:
        """As `code_lengths`, in `bits`, with the tail probabilities `below` and `above`.

        Parameters
        ----------
        data : array_like
            The series.
        **constants : number or frozen scipy.stats distribution
            Each constant's value, or a prior over which it is integrated. Some have a default.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").scores([1, 2, 30]).above
        array([0.33333, 0.00826])
        """
        return self._choose_form(constants).scores(data, constants)

    def _choose_form(self, constants: Mapping[str, object]) -> NumericForm:
        if self.family.constants and find_unknown_constants(self.family, constants):
            return ShapeForm(self.marginal_likelihood)
        return self._numeric_form

    @cached_property
    def _numeric_form(self) -> NumericForm:
        return create_numeric_form(self.marginal_likelihood)
