"""Turn a symbolic family into a numeric one."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from minimaxsym.codegen.compiler import compile_expression, compile_transform
from minimaxsym.families.family import Family
from minimaxsym.families.signs import find_breakpoints, refine_on_interval
from minimaxsym.families.support import REAL_LINE
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.density.tabulation import build_base_density
from minimaxsym.posterior.line.family import LogGammaKernel, NumericFamily, PowerKernel
from minimaxsym.symbolic.exp_polynomial import (
    CONSTANT,
    LINEAR,
    ExpPolynomial,
    NoMatchError,
    VariableChange,
)
from minimaxsym.symbolic.haar import compute_haar_density, compute_prior_density
from minimaxsym.symbolic.likelihood import split_at_zero
from minimaxsym.symbols import z


@lru_cache(maxsize=64)
def lower_family(family: Family, min_observations: int) -> NumericFamily:
    """The numeric form of a family whose constants have values."""
    group, log_prior_ratio = family.group, _compile_log_prior_ratio(family)
    families = [family, family.reflect_density()] if family.signed else [family]
    bases, kernel = [*map(build_base_density, families)], None
    is_unbounded = np.isinf([bases[0].lower, bases[0].upper]).all()
    if not (family.signed or log_prior_ratio) and len(group.parameters) == 2 and is_unbounded:
        has_one_kink = len(bases[0].breakpoints) == 1
        kernel = match_power_kernel(family) if has_one_kink else match_log_gamma_kernel(family)
    transform = compile_transform(family.transform)
    return NumericFamily(
        group.has_location,
        group.has_scale,
        bases,
        log_prior_ratio,
        transform,
        min_observations,
        kernel,
    )


def match_log_gamma_kernel(family: Family) -> LogGammaKernel | None:
    """The kernel's constants, if the base density has that form on the whole line."""
    series = _expand_log_density(family.density, 0)
    if len(series.exponentials) != 1 or not series.is_exponential_sum():
        return None
    ((rate, weight),) = series.exponentials.items()
    shape = series[LINEAR] / rate
    return LogGammaKernel(float(shape), float(rate), float(sp.log(-shape / weight) / rate))


def match_power_kernel(family: Family) -> PowerKernel | None:
    """The kernel's constants, if the base density has that form on the whole line."""
    if len(breakpoints := find_breakpoints(family.density, z)) != 1:
        return None
    density = family.density.xreplace({z: z + next(iter(breakpoints))})
    below, above = (
        _expand_log_density(refine_on_interval(density, z, *split_at_zero(REAL_LINE)[side]), side)
        for side in (-1, 1)
    )
    if len(above.exponentials) != 1 or below[CONSTANT] != above[CONSTANT]:
        return None
    (power,) = above.exponentials
    if not (below.has_only((0, power)) and above.has_only((0, power))):
        return None
    return PowerKernel(float(power), (-float(below[0, power]), -float(above[0, power])))


def _compile_log_prior_ratio(family: Family) -> Callable[[Array, Array], Array] | None:
    if (
        family.prior is None
        or (ratio := compute_prior_density(family) / compute_haar_density(family.group)) == 1
    ):
        return None
    group, log_scale = family.group, sp.Dummy(real=True)
    ratio = ratio.xreplace({group.scale: sp.exp(log_scale)})
    return compile_expression(ratio, [group.location or sp.Dummy(), log_scale], "log_abs")


def _expand_log_density(density: sp.Expr, side: int) -> ExpPolynomial:
    """The normal form of the log density, in z or in log |z| on one side; empty if it has none."""
    try:
        return VariableChange(z, side).expand_log(density)
    except NoMatchError:
        return ExpPolynomial()
