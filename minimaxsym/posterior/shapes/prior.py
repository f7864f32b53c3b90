"""The prior of one constant, as a density in the coordinate over which it is integrated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
lazy import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.deferred import Deferred
from minimaxsym.numerics.quadrature import build_intervals, integrate_rows
lazy from minimaxsym.codegen.compiler import compile_expression
lazy from minimaxsym.families.priors import DefaultPrior
lazy from minimaxsym.families.unknown import is_integrable

MAX_ATOMS = 300
_OMITTED_MASS = 1e-14  # in each tail of a discrete prior on infinitely many integers


@dataclass(frozen=True)
class PriorSymbol:
    """A constant, which unpickles without SymPy."""

    name: str
    is_positive: bool
    deferred: Deferred = field(compare=False)

    @classmethod
    def from_constant(cls, constant: sp.Symbol) -> PriorSymbol:
        return cls(constant.name, bool(constant.is_positive), Deferred(constant))


@dataclass(frozen=True)
class ShapePrior:
    """The coordinate u is the log of a positive constant, and otherwise the constant itself."""

    symbol: PriorSymbol
    description: str
    lower: float
    upper: float
    log_density: Callable[[Array], Array]  # of the constant; for a discrete prior, its log masses
    quartiles: tuple[float, ...]  # or, if the prior is improper, three plausible values
    atoms: tuple[float, ...] = ()  # of a discrete prior
    log_normalizer: float = 0.0

    @property
    def constant(self) -> sp.Symbol:
        return self.symbol.deferred.value

    @property
    def name(self) -> str:
        return self.symbol.name

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for equal priors."""
        masses = self.log_density(np.array(self.atoms)).tolist() if self.atoms else ()
        return self.description, self.lower, self.upper, self.quartiles, self.atoms, *masses

    @property
    def is_logarithmic(self) -> bool:
        return self.symbol.is_positive

    @property
    def ends(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.compute_coordinates(np.array([self.lower, self.upper]))

    def compute_coordinates(self, values: Array) -> Array:
        return np.log(values) if self.is_logarithmic else values

    def compute_values(self, u: Array) -> Array:
        """Never an end of the range, which may be only a limit of the family, as rho = 1 is."""
        low, high = np.nextafter([self.lower, self.upper], [self.upper, self.lower])
        return np.clip(np.exp(u) if self.is_logarithmic else u, low, high)

    def logpdf(self, u: Array) -> Array:
        """Per unit of the coordinate."""
        logs = self.log_density(self.compute_values(u)) - self.log_normalizer
        logs = np.where(logs < np.inf, logs, -np.inf)  # a pole that a node rounds onto
        return logs + u if self.is_logarithmic else logs

    def list_probes(self, sample_size: int) -> list[float]:
        """The ends of the range or, for an end at 0 or infinity in u, a value far towards it.

        Ties and moments diverge from shapes such as 1/m and m, so the probes lie beyond those.
        """
        size = 2.0 * min(max(sample_size, 2), 500)
        outer = (1 / size if self.is_logarithmic else -size), size
        ends = zip((self.lower, self.upper), self.ends, outer, (min, max), strict=True)
        return [
            end if math.isfinite(u) else select(far, *self.quartiles)
            for end, u, far, select in ends
        ]


def read_scipy_prior(constant: sp.Symbol, distribution: Any) -> ShapePrior:
    """A frozen distribution, or one of SciPy's random variables such as `scipy.stats.Uniform`."""
    name, description = constant.name, _describe_distribution(distribution)
    try:
        invert_cdf = getattr(distribution, "ppf", None) or distribution.icdf
        ends, quartiles = distribution.support(), invert_cdf(np.array([0.25, 0.5, 0.75]))
        lower, upper = map(float, ends)
    except TypeError, ValueError, AttributeError:
        lower = upper = math.nan
    if not lower <= upper:
        raise MinimaxError(
            f"the prior of {name} must be one frozen scipy.stats distribution with valid "
            f"parameters, such as uniform(0.5, 2), not {description}"
        )
    # SciPy's newer random variables have both methods, with no mass where they are continuous.
    has_atoms = hasattr(distribution, "logpmf") and distribution.logpmf(quartiles[1]) > -np.inf
    log_density = distribution.logpmf if has_atoms else distribution.logpdf
    symbol = PriorSymbol.from_constant(constant)
    prior = ShapePrior(symbol, description, lower, upper, log_density, tuple(quartiles.tolist()))
    if not has_atoms:
        return prior
    if (listed := getattr(getattr(distribution, "dist", distribution), "xk", None)) is not None:
        atoms = listed + (lower - listed[0])
    else:
        first, last = invert_cdf(np.array([_OMITTED_MASS, 1 - _OMITTED_MASS]))
        first, last = (e if math.isfinite(e) else q for e, q in ((lower, first), (upper, last)))
        atoms = np.arange(first, min(last, first + MAX_ATOMS) + 0.5)
    if len(atoms) > MAX_ATOMS:
        raise MinimaxError(
            f"the prior of {name}, {description}, has more than {MAX_ATOMS} values; use a "
            "continuous prior"
        )
    return replace(prior, atoms=tuple(atoms[log_density(atoms) > -np.inf].astype(float).tolist()))


@lru_cache(16)
@np.errstate(all="ignore")
def lower_default_prior(default: DefaultPrior) -> ShapePrior:
    """Normalised, if it is proper."""
    constant, density, lower, upper = default[:4]
    quartiles = np.linspace(float(lower), float(upper), 5)[1:-1]
    if upper.is_infinite:
        quartiles = float(lower) + np.array([1.0, 3.0, 6.0])
    prior = ShapePrior(
        PriorSymbol.from_constant(constant),
        "uniform" if density.is_number else f"proportional to {density}",
        float(lower),
        float(upper),
        compile_expression(density, [constant], "log_abs"),
        tuple(quartiles.tolist()),
    )
    if not is_integrable(constant, density, lower, upper):
        return prior
    ends = np.array([prior.lower, prior.upper]).clip(-1e6, 1e6)
    intervals = build_intervals(np.zeros(2, int), ends, np.ones(2), np.zeros(2, bool), bounded=True)

    def log_integrand(interval: Array, offsets: Array, _: Array) -> Array:
        return prior.log_density(ends[intervals.breakpoint[interval], None] + offsets)

    log_total = integrate_rows(log_integrand, intervals, 1, analytic=True).log_totals[0]
    return replace(prior, log_normalizer=float(log_total))


def _describe_distribution(distribution: Any) -> str:
    if not hasattr(distribution, "kwds"):
        is_listed = hasattr(distribution, "xk")
        return "discrete" if is_listed else getattr(distribution, "name", f"{distribution!s:.60}")
    kind = distribution.dist
    if kind.name == "uniform" or hasattr(kind, "xk"):  # the range describes it
        return "uniform" if kind.name == "uniform" else "discrete"
    names = [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]
    arguments = dict(zip(names, distribution.args, strict=False)) | distribution.kwds
    return f"{kind.name}({', '.join(f'{name}={value}' for name, value in arguments.items())})"
