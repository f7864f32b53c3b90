"""Read a base density and its support from any of the forms that `derive` takes."""

import re
import sys

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families import catalogue
from minimaxsym.families.catalogue import CatalogueEntry
from minimaxsym.families.declarations import declare_real_constants
from minimaxsym.families.expressions import alias_variables, read_formula
from minimaxsym.families.scipy_input import (
    ScipyDistribution,
    is_scipy_distribution,
    read_scipy_distribution,
)
from minimaxsym.families.support import (
    REAL_LINE,
    Interval,
    intersect_intervals,
    read_conditional_support,
    read_support,
)
from minimaxsym.symbols import z

type SupportedDensity = tuple[sp.Expr, Interval]


def read_base_density(
    source: object, support: object, declared: dict[str, sp.Expr]
) -> SupportedDensity:
    """The formula in z, and the ends of its support. `declared` holds the real constants."""
    if isinstance(source, CatalogueEntry):
        stated = _read_entry(source, declared)
    elif is_scipy_distribution(source):
        stated = _read_scipy_density(source, declared)
    elif random_variable := _read_random_variable(source):
        stated = random_variable
    elif isinstance(source, str) and re.fullmatch(r"[a-yA-Z][a-zA-Z' _-]{2,}", source.strip()):
        raise catalogue.build_unknown_name_error(source)
    else:
        symbols = alias_variables(source, {"z": z} | declared, "density")
        stated = read_formula(source, symbols, "density"), REAL_LINE
        if "x" in symbols and "x" not in declared:
            return _restrict_density_in_x(*stated, support, declared)
    return _restrict_density(*stated, support, declared)


def _read_entry(entry: CatalogueEntry, declared: dict[str, sp.Expr]) -> SupportedDensity:
    declared = declared | declare_real_constants(entry.real)
    density = read_formula(entry.density, {"z": z} | declared, "density")
    return _restrict_density(density, REAL_LINE, entry.support, declared)


def _read_scipy_density(
    source: ScipyDistribution, declared: dict[str, sp.Expr]
) -> SupportedDensity:
    """The shapes stay symbolic: `parse_family` substitutes them last."""
    entry, values = read_scipy_distribution(source)
    density, (lower, upper) = _read_entry(entry, declared)
    loc, scale = values["loc"], values["scale"]
    return density.xreplace({z: (z - loc) / scale}), (loc + scale * lower, loc + scale * upper)


def _read_random_variable(source: object) -> SupportedDensity | None:
    # No random variable can exist before its module is loaded, and that module is slow to load.
    stats = sys.modules.get("sympy.stats.rv")
    if not (stats and isinstance(source, sp.Basic) and source.has(stats.RandomSymbol)):
        return None
    distribution = getattr(getattr(source, "pspace", None), "distribution", None)
    if distribution is None or not source.pspace.is_Continuous:
        raise MinimaxError(
            f"{source} is not a single continuous random variable; give its density in z"
        )
    return read_formula(distribution.pdf(z), {"z": z}, "density"), read_support(distribution.set)


def _restrict_density_in_x(
    density: sp.Expr, ends: Interval, support: object, declared: dict[str, sp.Expr]
) -> SupportedDensity:
    density, ends = _restrict_density(density, ends, support, declared)
    if "x" in map(str, sp.Tuple(density, *ends).free_symbols):
        raise MinimaxError(
            f"x is the density's variable, but a constant of support={support!r}: rename one"
        )
    return density, ends


def _restrict_density(
    density: sp.Expr, ends: Interval, support: object, declared: dict[str, sp.Expr]
) -> SupportedDensity:
    """Apply a support. An end whose side depends on a constant's sign becomes a case."""
    symbols = {
        symbol.name: symbol
        for symbol in density.free_symbols - {z}
        if not symbol.is_positive or symbol.name == "x"
    }
    interval, condition = read_conditional_support(support, symbols | declared)
    return sp.Piecewise((density, condition), (0, True)), intersect_intervals(ends, interval)
