"""The regression code length as tables of coefficients, extracted from the derived formula."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
lazy from scipy.special import gammaln

from minimaxsym.numerics.arrays import Array
lazy from minimaxsym.api import derive

type Numeric = Array | float


class CodeLengthCoefficients(NamedTuple):
    """The code length in nats is the sum of each coefficient times the quantity it is named for.

    `_all` refers to all m + n rows, and `_initial` to the m rows that are conditioned on.
    """

    constant: Numeric
    rss_all: Numeric
    rss_initial: Numeric
    log_rss_all: Numeric
    log_rss_initial: Numeric
    log_det_ratio: Numeric  # log(|S_N| / |S_m|)

    def evaluate_block(self, rss: Numeric, increment: Numeric, log_det_ratio: Numeric) -> Numeric:
        """The code length of rows that add `increment` to `rss`, computed without cancellation."""
        nats = self.constant + self.log_det_ratio * log_det_ratio
        if np.any(self.rss_all):
            nats = nats + self.rss_all * increment + (self.rss_all + self.rss_initial) * rss
        if np.any(self.log_rss_all):
            nats = nats + self.log_rss_all * np.log1p(increment / rss)
            nats = nats + (self.log_rss_all + self.log_rss_initial) * np.log(rss)
        return nats


def compute_coefficients(
    m: Numeric, n: Numeric, d: Numeric, sigma: float | None
) -> CodeLengthCoefficients:
    """The coefficients for n rows after m, with d columns. Arrays broadcast."""
    evaluate = _compile_coefficients(sigma is not None)
    return CodeLengthCoefficients(*evaluate(m, n, d, np.float64(sigma or 1.0)))


@cache
def _compile_coefficients(known_scale: bool) -> Callable[..., list[Numeric]]:
    formula = derive("normal", "regression" if known_scale else "regression-scale").code_length
    symbols = {str(symbol): symbol for symbol in formula.free_symbols}
    rss = symbols["RSS_N"], symbols["RSS_m"]
    quantities = [*rss, *map(sp.log, (*rss, symbols["S_N"], symbols["S_m"]))]
    dummies = sp.symbols("q:6", cls=sp.Dummy)
    linear = sp.expand_log(formula).xreplace(dict(zip(quantities, dummies, strict=True)))
    *slopes, initial_det_slope = (linear.diff(dummy) for dummy in dummies)
    table = sp.Tuple(linear.xreplace(dict.fromkeys(dummies, sp.S.Zero)), *slopes)
    arguments = [symbols.get(name, sp.Dummy()) for name in ("m", "n", "d", "sigma")]
    if table.free_symbols - set(arguments) or sp.expand(slopes[-1] + initial_det_slope) != 0:
        raise AssertionError(f"not linear in RSS, log RSS and the log ratio of |S|: {formula}")
    return sp.lambdify(arguments, list(table), [{"loggamma": gammaln, "log": np.log}, "math"])
