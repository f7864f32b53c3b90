"""From the family that a user names to additive errors on a transformed response."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from minimaxsym import symbols
from minimaxsym.api import Derivation, derive
from minimaxsym.codegen.compiler import compile_transform
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families import catalogue
from minimaxsym.families.family import Family
from minimaxsym.families.groups import build_line_group
from minimaxsym.families.support import REAL_LINE
from minimaxsym.families.transform import read_transform
from minimaxsym.families.unknown import find_unknown_constants
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.posterior.density.base import BaseDensity
from minimaxsym.posterior.density.mean import build_mean_density
from minimaxsym.posterior.density.tabulation import build_base_density, tabulate_distribution
from minimaxsym.posterior.line.lowering import match_log_gamma_kernel, match_power_kernel
from minimaxsym.regression.covariance import ErrorCovariance
from minimaxsym.regression.design import Design
from minimaxsym.regression.errors.model import ErrorDensity, IntegratedModel
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.normal import build_normal_model
from minimaxsym.regression.predictive import FittedModel
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.variables import RowError
lazy from minimaxsym.regression.shapes import fit_unknown_shape


def fit_error_family(
    design: Design,
    observations: Observations,
    covariance: ErrorCovariance,
    sigma: float | None,
    errors: str | sp.Expr | Derivation,
    constants: Mapping[str, object],
    tolerance: float = 0.0,
    base: BaseDensity | None = None,
) -> tuple[FittedModel, NumericTransform, str, Family]:
    """The fitted model of the transformed response, the transform, a name, and the additive family.

    A `tolerance` above the default trades accuracy for speed. `base` saves tabulating the density.
    """
    family = _read_family(errors)
    name = family.name or str(family.density)
    if sigma and "sigma" in map(str, family.constants):
        constants, sigma = {**constants, "sigma": sigma}, None
    if find_unknown_constants(family, constants):
        fit = partial(fit_error_family, design, observations, covariance, sigma, errors)
        return fit_unknown_shape(family, constants, observations, fit)
    family = family.substitute_constants(family.bind_constants(constants))
    if not (family.group.has_location and family.group.has_scale):
        sigma = sigma or 1.0
    scale_family = None if family.group.has_location else family
    family = family if family.group.has_location else _take_logarithm(family, name)
    transform = compile_transform(family.transform)
    _require_domain(design.response, observations, transform, name)
    responses = Responses.from_observations(observations, transform)
    least_squares = LeastSquares(design, covariance, sigma is not None, responses)
    if std := _match_normal_std(family, sigma):
        family = _rescale_parameters(family, family.group.scale and family.group.scale / std)
        return build_normal_model(least_squares, sigma and sigma * std), transform, name, family
    if covariance.cholesky is not None:
        raise MinimaxError(
            f"cov does not determine the joint density of {name} errors. "
            "Use normal errors, or weights."
        )
    density = ErrorDensity(base) if base else _lower_density(family)
    if scale_family:
        density = density._replace(build_mean_density=partial(_build_log_mean, scale_family))
    return IntegratedModel(least_squares, density, sigma, tolerance), transform, name, family


def _read_family(errors: str | sp.Expr | Derivation) -> Family:
    if not isinstance(errors, Derivation):
        errors = (
            _derive_text(errors) if isinstance(errors, str) else derive(errors, "location-scale")
        )
    family = errors.family
    on_line = family.group.name in ("location", "scale", "location-scale") and family.dim == 1
    if not on_line or family.signed or family.prior is not None:
        raise MinimaxError(
            "errors must be a one-dimensional location, scale or location-scale family, "
            "without signed= or prior=."
        )
    if not family.is_independent:
        raise MinimaxError(
            "errors must be independent, without correlation= or transition=. For correlated "
            "normal errors, give cov."
        )
    return family


@lru_cache(maxsize=32)
def _derive_text(errors: str) -> Derivation:
    return derive(errors, None if catalogue.find_name(errors) else "location-scale")


def _take_logarithm(family: Family, name: str) -> Family:
    """A scale family as a location family of logarithms: the predictors multiply the scale."""
    if not family.lower.is_nonnegative:
        raise MinimaxError(
            f"The predictors multiply the scale of {name}, so its values must be positive. "
            "Use a family with a location."
        )
    density, lower, upper = _derive_log_density(family.density, family.lower, family.upper)
    group = build_line_group("location")
    return replace(
        _rescale_parameters(family, sp.exp(group.location)),
        density=density,
        lower=lower,
        upper=upper,
        group=group,
        transform=read_transform(sp.log(family.transform.formula), REAL_LINE),
    )


def _rescale_parameters(family: Family, scale: sp.Expr | None) -> Family:
    """With the usual parameters in terms of the regression's own, of which σ is this function."""
    formulas = ((n, f.xreplace({family.group.scale: scale})) for n, f in family.usual_parameters)
    return replace(family, usual_parameters=tuple(formulas))


def _derive_log_density(density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> tuple[sp.Expr, ...]:
    """The density and the support of log Z."""
    z = symbols.z
    density = sp.powsimp(sp.expand_log(density.xreplace({z: sp.exp(z)})) * sp.exp(z))
    return density, sp.log(lower) if lower else -sp.oo, sp.log(upper)


@lru_cache(maxsize=32)
def _build_log_mean(scale_family: Family, count: int) -> BaseDensity:
    """The density of the logarithm of the arithmetic mean of so many values."""
    formula = build_mean_density(build_base_density(scale_family), count).formula
    assert formula is not None
    return tabulate_distribution(*_derive_log_density(*formula.value))


def _match_normal_std(family: Family, sigma: float | None) -> float | None:
    """The standard deviation of Z, if Z is normal about 0 and that can be put into σ."""
    if family.support != REAL_LINE or not isinstance(family.density, sp.exp):
        return None
    precision = -family.density.exp * 2 / symbols.z**2
    if precision.is_number and (sigma or precision == 1):
        return float(precision**-0.5)
    return None


@lru_cache(maxsize=32)
def _lower_density(family: Family) -> ErrorDensity:
    base = build_base_density(family)
    if np.isfinite([base.lower, base.upper]).any():
        return ErrorDensity(base)
    match_kernel = match_power_kernel if len(base.breakpoints) else match_log_gamma_kernel
    return ErrorDensity(base, match_kernel(family))


def _require_domain(
    response: str, observations: Observations, transform: NumericTransform, name: str
) -> None:
    """Only a bound that excludes nothing may be at an end of the transform's domain."""
    bounds = np.array([observations.lower_bounds, observations.upper_bounds])
    with np.errstate(all="ignore"):
        is_valid = transform.contains_values(bounds) & np.isfinite(transform.forward(bounds))
    is_open = np.isinf(bounds) | (bounds == np.c_[[transform.lower, transform.upper]])
    if len(invalid := np.argwhere((~is_valid & ~(is_open & observations.censored)).T)):
        row, side = invalid[0]
        description = (
            f"With {name} errors {response} must lie between {transform.lower:g} and "
            f"{transform.upper:g}, but it is {bounds[side, row]:g}"
        )
        raise RowError(description, row, "Choose another family.")
