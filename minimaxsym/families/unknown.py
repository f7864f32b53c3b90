"""Which of a family's constants a fit integrates out, in place of taking a value for them."""

from collections.abc import Mapping

import sympy as sp

from minimaxsym.families.family import Family


def is_prior(value: object) -> bool:
    """Whether `value` is a distribution with SciPy's interface, without importing SciPy."""
    return callable(getattr(value, "support", None))


def find_unknown_constants(family: Family, values: Mapping[str, object]) -> list[sp.Symbol]:
    """The constants that have a prior in `values`, or no entry there and a default prior."""
    defaults = {prior.constant for prior in family.default_priors}
    return [
        constant
        for constant in family.constants
        if (is_prior(values[constant.name]) if constant.name in values else constant in defaults)
    ]


def count_improper_priors(family: Family, values: Mapping[str, object]) -> int:
    """The default priors in use that are improper. Each needs one more distinct observation."""
    return sum(
        prior.constant.name not in values and not is_integrable(*prior[:4])
        for prior in family.default_priors
    )


def is_integrable(constant: sp.Symbol, density: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> bool:
    """Whether a default prior's density, times the constant, vanishes at each unbounded end."""
    ends = [end for end in (lower, upper) if end.is_infinite]
    return all(abs((constant * density).subs(constant, sp.sign(end) * 1e9)) < 1e-3 for end in ends)
