"""A family on the line as numbers, before any data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.posterior.density.base import BaseDensity


class LogGammaKernel(NamedTuple):
    """log f = a·z − b·exp(c·z) + constant."""

    shape: float  # a/c
    growth: float  # c
    mode: float


class PowerKernel(NamedTuple):
    """log f = constant − c·|z − breakpoint|^power."""

    power: float
    coefficients: tuple[float, float]  # c below and above the breakpoint


@dataclass(eq=False)
class NumericFamily:
    """A family whose constants have values."""

    has_location: bool
    has_scale: bool
    bases: list[BaseDensity]  # the density of Z and, if the scale may be negative, that of −Z
    # The log of the prior's ratio to right Haar measure, in the location and log |scale|.
    log_prior_ratio: Callable[[Array, Array], Array] | None
    transform: NumericTransform
    min_observations: int
    kernel: LogGammaKernel | PowerKernel | None  # where one of two parameters integrates exactly

    @property
    def base(self) -> BaseDensity:
        return self.bases[0]
