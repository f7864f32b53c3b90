"""The plain functions that `lambdify` returns."""

from collections.abc import Callable

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.predictive.distribution import FloatOrArray, RealValues
from minimaxsym.predictive.predictive import Predictive

type PlainFunction = Callable[..., FloatOrArray]

POINTWISE_METHODS = ("logpdf", "pdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")
BLOCK_METHODS = ("joint_logpdf", "joint_density", "code_length")


def resolve_method_name(what: str) -> str:
    """The checked name of what is to be computed."""
    if what not in (*POINTWISE_METHODS, *BLOCK_METHODS, "density"):
        raise MinimaxError(
            f"cannot lambdify {what!r}: choose {', '.join(POINTWISE_METHODS + BLOCK_METHODS)}"
        )
    return "pdf" if what == "density" else what


def make_plain_function(what: str, fit: Callable[[object], Predictive]) -> PlainFunction:
    """f(future, data), which calls a method of the predictive `fit(data)`."""
    name = resolve_method_name(what)

    def function(future: RealValues, data: object) -> FloatOrArray:
        if name != "joint_density":
            return getattr(fit(data), name)(future)
        with np.errstate(all="ignore"):
            return np.exp(fit(data).joint_logpdf(future))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The {name} of q* at `future`, given `data`. Code lengths are in bits."
    return function
