"""Correlation structures, stated as models: a quadratic form, a determinant and a transition.

Given the first `size` errors, a later one has the mean slope × anchor, where the anchor is one
statistic of those errors. The methods that take `size` and `rho` are plain arithmetic, so that
they serve SymPy expressions and NumPy arrays alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.symbolic.notation import i
from minimaxsym.symbols import m
lazy from minimaxsym.numerics.arrays import Array

type Value = sp.Expr | Array | float
type SampleTerm = Callable[[sp.Expr], sp.Expr]  # the observation at an index

MEAN = sp.Dummy("mean", real=True)  # of the observations


class CorrelationStructure(ABC):
    """The matrix R of m errors, each of which has the scale 1."""

    title: str
    is_exchangeable: bool  # if so, the anchor is the mean, and otherwise the last error

    @abstractmethod
    def build_entry(self, rho: sp.Expr, lag: sp.Expr) -> sp.Expr:
        """An entry off the diagonal."""

    @abstractmethod
    def build_quadratic_form(self, rho: sp.Expr, point: SampleTerm, mu: sp.Expr) -> sp.Expr:
        """eᵀR⁻¹e, where e_i = point(i) − mu."""

    @abstractmethod
    def build_determinant(self, rho: sp.Expr) -> sp.Expr: ...

    @abstractmethod
    def compute_margin(self, size: Value, rho: Value) -> Value:
        """For |rho| < 1, this is positive if and only if R of that size is positive definite."""

    def check_size(self, size: float, rho: float) -> None:
        """Refuse a correlation that `size` errors cannot have."""
        if self.compute_margin(size, rho) <= 0:
            raise MinimaxError(
                f"rho={rho:g} is impossible for {size:.0f} {self.title} values, observed and "
                f"future: it must exceed -1/{size - 1:.0f}"
            )

    @abstractmethod
    def compute_transition(self, size: Value, rho: Value, steps: Value = 1) -> tuple[Value, Value]:
        """The slope and the variance of the error that comes `steps` after the first `size`."""


class Autoregression(CorrelationStructure):
    title, is_exchangeable = "AR(1)", False

    def build_entry(self, rho: sp.Expr, lag: sp.Expr) -> sp.Expr:
        return rho**lag

    def build_quadratic_form(self, rho: sp.Expr, point: SampleTerm, mu: sp.Expr) -> sp.Expr:
        innovation = point(i) - rho * point(i - 1) - (1 - rho) * mu
        return (point(1) - mu) ** 2 + sp.Sum(innovation**2, (i, 2, m)) / (1 - rho**2)

    def build_determinant(self, rho: sp.Expr) -> sp.Expr:
        return (1 - rho**2) ** (m - 1)

    def compute_margin(self, size: Value, rho: Value) -> Value:
        return 1 + rho

    def compute_transition(self, size: Value, rho: Value, steps: Value = 1) -> tuple[Value, Value]:
        return rho**steps, 1 - rho ** (2 * steps)


class Equicorrelation(CorrelationStructure):
    title, is_exchangeable = "equicorrelated", True

    def build_entry(self, rho: sp.Expr, lag: sp.Expr) -> sp.Expr:
        return rho

    def build_quadratic_form(self, rho: sp.Expr, point: SampleTerm, mu: sp.Expr) -> sp.Expr:
        within = sp.Sum((point(i) - MEAN) ** 2, (i, 1, m)) / (1 - rho)
        return within + m * (MEAN - mu) ** 2 / self.compute_margin(m, rho)

    def build_determinant(self, rho: sp.Expr) -> sp.Expr:
        return (1 - rho) ** (m - 1) * self.compute_margin(m, rho)

    def compute_margin(self, size: Value, rho: Value) -> Value:
        return 1 + (size - 1) * rho

    def compute_transition(self, size: Value, rho: Value, steps: Value = 1) -> tuple[Value, Value]:
        margin = self.compute_margin(size, rho)
        return size * rho / margin, (1 - rho) * (1 + size * rho) / margin


STRUCTURES: dict[str | None, CorrelationStructure] = {
    "ar1": Autoregression(),
    "equicorrelation": Equicorrelation(),
}
