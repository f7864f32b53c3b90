"""What a fit says about a constant that it integrated out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.stats import rv_discrete, rv_histogram

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.shapes.prior import ShapePrior

type CdfTable = tuple[Array, Array]  # ascending values, and the cdf at each


class IntegratedConstant:
    """A constant that a fit integrated out.

    Attributes
    ----------
    prior : str
        Its prior, in words.
    lower, upper : float
        The range over which it was integrated.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> xi = mm.derive("gev").fit([2, 3, 5, 4, 7, 12]).integrated_constants["xi"]
    >>> xi.prior, xi.lower, xi.upper
    ('uniform', -1.0, 1.0)
    """

    def __init__(self, prior: ShapePrior, tabulate_cdf: Callable[[], CdfTable]) -> None:
        self._prior, self._tabulate_cdf = prior, tabulate_cdf
        self.prior, self.lower, self.upper = prior.description, prior.lower, prior.upper

    @cached_property
    def posterior(self) -> Any:
        """Its posterior, as a frozen SciPy distribution whose cdf is good to about 1e-4.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("gamma").fit([2, 3, 5, 4, 7, 12])
        >>> round(fit.integrated_constants["k"].posterior.median(), 2)
        2.4
        """
        values, cdf = self._tabulate_cdf()
        if self._prior.atoms:
            return rv_discrete(values=(values, np.diff(cdf, prepend=0) / cdf[-1]))()
        values, index = np.unique(values, return_index=True)
        return rv_histogram((np.diff(cdf[index]), values), density=False)()

    def compute_quantiles(self, p: ArrayLike) -> Array:
        """`posterior.ppf(p)`, without the slow import of `scipy.stats`.

        Parameters
        ----------
        p : array_like
            Probabilities strictly between 0 and 1.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> fit = mm.derive("gamma").fit([2, 3, 5, 4, 7, 12])
        >>> fit.integrated_constants["k"].compute_quantiles([0.5]).round(2)
        array([2.4])
        """
        if self._prior.atoms:
            return self.posterior.ppf(p)
        values, cdf = self._tabulate_cdf()
        return np.interp(np.array(p, dtype=np.float64), cdf, values)

    def __repr__(self) -> str:
        low, median, high = self.compute_quantiles([0.025, 0.5, 0.975])
        return (
            f"<{self._prior.name}: prior {self.prior} on ({self.lower:g}, {self.upper:g}); "
            f"posterior median {median:.3g}, 95% interval ({low:.3g}, {high:.3g})>"
        )


def mix_constants(parts: Sequence[IntegratedConstant], weights: Array) -> IntegratedConstant:
    """One constant, from its posteriors at the nodes of another."""

    def tabulate_cdf() -> CdfTable:
        values = np.unique(np.concatenate([part._tabulate_cdf()[0] for part in parts]))
        return values, weights @ [part.posterior.cdf(values) for part in parts]

    return IntegratedConstant(parts[0]._prior, tabulate_cdf)
