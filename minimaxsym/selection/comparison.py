"""Families in the order of their code lengths, on one sample or at several sites."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import compress

import numpy as np
lazy from matplotlib.figure import Figure

from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.regression.display import ResultTable, TableColumns
from minimaxsym.selection.mixture import MixturePredictive
from minimaxsym.selection.ranking import describe_closeness
lazy from minimaxsym.selection.plots import plot_families, plot_sites


class FamilyRanking(ResultTable):
    """Families, best first. Code lengths are in bits, and in the data's own units.

    Attributes
    ----------
    code_lengths, weights : dict
        Each family's bits, and its weight, which is proportional to its prior weight times 2^-bits.
    best, code_length : str, float
        The first family, and its bits.
    excess : numpy.ndarray
        Each family's bits minus those of the first.
    too_close : bool
        Whether the first two families are within 2 bits.
    rejected : dict
        The families that cannot produce the data, each with the reason.
    """

    decimals = 2

    def __init__(
        self, bits: dict[str, float], prior_weights: dict[str, float], rejected: dict[str, str]
    ) -> None:
        self.code_lengths = dict(sorted(bits.items(), key=lambda item: item[1]))
        self.rejected = rejected
        self.best, self.code_length = next(iter(self.code_lengths.items()))
        self.excess: Array = np.array(list(self.code_lengths.values())) - self.code_length
        self.too_close = bool(describe_closeness(self.excess))
        priors = np.array([prior_weights[name] for name in self.code_lengths])
        if not priors.any():
            raise MinimaxError(
                f"prior_weights is 0 for every family that can produce the data: {', '.join(bits)}."
            )
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(priors) - self.excess * math.log(2)
        self._log_total = float(log_sum_exp(self._log_weights))
        weights = np.exp(self._log_weights - self._log_total)
        self.weights: dict[str, float] = dict(zip(self.code_lengths, weights.tolist(), strict=True))

    def build_columns(self) -> TableColumns:
        return {
            "family": list(self.code_lengths),
            "bits": list(self.code_lengths.values()),
            "excess": self.excess,
            "weight": list(self.weights.values()),
        }

    @property
    def notes(self) -> list[str]:
        reasons = [f"Not ranked, {name}: {reason}" for name, reason in self.rejected.items()]
        return [*describe_closeness(self.excess), *reasons]


class Comparison(FamilyRanking):
    """The ranking on one sample. It has the attributes of `FamilyRanking`, and these.

    Attributes
    ----------
    fits : dict
        Each family's predictive.
    mixture_code_length : float
        The bits of the mixture, which are within log₂ K of the best of the K families named;
        with `prior_weights`, within −log₂ of each family's weight.
    values : numpy.ndarray
        The data.
    """

    def __init__(
        self,
        observations: Observations,
        bits: dict[str, float],
        prior_weights: dict[str, float],
        fits: dict[str, Predictive],
        rejected: dict[str, str],
        initial_note: str,
        refit: Callable[[Observations], Predictive],
    ) -> None:
        super().__init__(bits, prior_weights, rejected)
        self.observations, self.values = observations, observations.values
        self._initial_note, self._refit = initial_note, refit
        self.fits = {name: fits[name] for name in self.code_lengths}
        # A family that does not fit loses its prior weight.
        self.mixture_code_length = self.code_length - self._log_total / math.log(2)

    @cached_property
    def predictive(self) -> MixturePredictive:
        """The mixture of the families' predictives, with their weights.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.compare([1, 2, 3, 4, 5], ["normal", "uniform"]).predictive.cdf(3).round(6)
        0.5
        """
        has_weight = self._log_weights > -np.inf
        fits = list(compress(self.fits.values(), has_weight))
        return MixturePredictive(fits, self._log_weights[has_weight], self._refit)

    def plot(self) -> Figure:
        """A Matplotlib figure of the code lengths, and of the leading densities with the data.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> figure = mm.compare([1, 2, 4, 7, 3], ["normal", "lognormal"]).plot()
        """
        interval = self.predictive.interval(0.98)
        return plot_families(self.heading, self.fits, self.excess, self.observations, interval)

    @property
    def heading(self) -> str:
        return f"Families ranked on {self.observations.size} values"

    @property
    def notes(self) -> list[str]:
        mixture_note = f"The mixture of the families takes {self.mixture_code_length:.2f} bits."
        return [self._initial_note, mixture_note, *super().notes]


class SiteComparison(FamilyRanking):
    """One family for all sites, each with its own parameters, so that their code lengths add.

    Attributes
    ----------
    sites : dict
        Each site's own `Comparison`.
    skipped : dict
        The sites that have none, each with the reason.
    """

    def __init__(
        self,
        bits: dict[str, float],
        prior_weights: dict[str, float],
        rejected: dict[str, str],
        sites: dict[Hashable, Comparison],
        skipped: dict[Hashable, str],
    ) -> None:
        super().__init__(bits, prior_weights, rejected)
        self.sites, self.skipped = sites, skipped

    def build_site_columns(self) -> TableColumns:
        """Each site's own best family, and its weight there."""
        sites = self.sites.values()
        return {
            "site": list(self.sites),
            "values": [site.observations.size for site in sites],
            "best": [site.best for site in sites],
            "weight": [site.weights[site.best] for site in sites],
        }

    def plot(self) -> Figure:
        """A Matplotlib figure of the code lengths over all sites, and of the weights at each.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> data, sites = [1, 2, 4, 7, 3, 5, 6, 9], list("aaaabbbb")
        >>> figure = mm.compare(data, ["normal", "lognormal"], by=sites).plot()
        """
        weights = {n: [site.weights[n] for site in self.sites.values()] for n in self.code_lengths}
        return plot_sites(self.heading, list(self.sites), weights, self.excess)

    @property
    def heading(self) -> str:
        count = sum(site.observations.size for site in self.sites.values())
        return f"Families ranked on {count} values at {len(self.sites)} sites"

    @property
    def notes(self) -> list[str]:
        sum_note = "Bits are summed over the sites, each fitted on its own."
        return [sum_note, *super().notes, *self.skipped_notes]

    @property
    def skipped_notes(self) -> list[str]:
        """A note for each site that was skipped."""
        return [f"Left out, site {site}: {reason}" for site, reason in self.skipped.items()]
