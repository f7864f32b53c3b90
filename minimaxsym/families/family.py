"""A family: transform(Y) = mu + sigma * Z, with the density of Z known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sympy as sp
lazy from sympy.codegen.cfunctions import log1p

from minimaxsym.errors import MinimaxError
from minimaxsym.families.dependence import RHO, Correlation
from minimaxsym.families.expressions import read_exact_number
from minimaxsym.families.groups import Group
from minimaxsym.families.priors import SHRINKAGE_PRIORS, DefaultPrior
from minimaxsym.families.signs import refine_on_interval
from minimaxsym.families.support import REAL_LINE, Interval, trim_support
from minimaxsym.families.transform import Transform
from minimaxsym.symbols import z, z_prev

type ConstantValues = dict[sp.Symbol, sp.Expr]

_MAX_PLAIN_EXPONENT = 101
_NEGLIGIBLE_SHAPE = 1e-13


@dataclass(frozen=True)
class Family:
    """A validated specification, in canonical form."""

    density: sp.Expr  # in z, without constant factors
    lower: sp.Expr
    upper: sp.Expr
    group: Group
    transform: Transform
    name: str | None = None
    dim: sp.Expr = sp.S.One
    signed: bool = False
    prior: sp.Expr | str | None = None  # None for right Haar, a prior's name, or a formula
    constants: tuple[sp.Symbol, ...] = ()
    defaults: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    ignored_constants: tuple[str, ...] = ()  # names that take a value, but do not affect q*
    default_priors: tuple[DefaultPrior, ...] = ()
    # The family's usual parameters by name, in the group's parameters and the constants.
    usual_parameters: tuple[tuple[str, sp.Expr], ...] = ()
    correlation: Correlation | None = None
    rho: sp.Expr | None = None  # the correlation's constant, or its value
    transition: sp.Expr | None = None  # the density of z given z_prev, perhaps not normalised
    prior_constants: tuple[sp.Expr, ...] = ()  # Strawderman's a and v0, or their values

    @property
    def is_independent(self) -> bool:
        """Whether the errors are independent, each with the base density."""
        return self.correlation is None and self.transition is None

    @property
    def has_shrinkage_prior(self) -> bool:
        return isinstance(self.prior, str) and self.prior in SHRINKAGE_PRIORS

    @property
    def support(self) -> Interval:
        return self.lower, self.upper

    @property
    def image(self) -> Interval:
        """The values that transform(Y) can take."""
        return compute_image(self.support, self.group, self.signed)

    def read_constants(self, values: Mapping[str, object]) -> ConstantValues:
        """The exact value of each constant in `values`."""
        known = {constant.name: constant for constant in self.constants}
        for name in values:
            if name not in known and name not in self.ignored_constants:
                hint = f"its constants are {', '.join(known)}" if known else "it has none"
                raise MinimaxError(f"{name!r} is not a constant of this family: {hint}")
        bound = {
            known[name]: _read_constant_value(known[name], v, self.name is None)
            for name, v in values.items()
            if name in known
        }
        if self.correlation and abs(bound.get(RHO, 0)) >= 1:
            raise MinimaxError(f"the constant rho must be between -1 and 1, not {values['rho']}")
        return bound

    def bind_constants(self, values: Mapping[str, object]) -> ConstantValues:
        """Every constant's exact value, from keyword arguments and defaults."""
        bound = dict(self.defaults) | self.read_constants(values)
        for constant in self.constants:
            if constant not in bound:
                raise MinimaxError(
                    f"the constant {constant} is missing: give its value, as in {constant}=2 "
                    f"(on the command line, --set {constant}=2)"
                )
        return bound

    def substitute_constants(self, values: ConstantValues) -> Family:
        """The family with numbers in place of some constants."""
        # A shape such as -1e-16, from rounding, gives the density at 0 to every digit of a float.
        exponents = sp.Tuple(*(power.exp for power in self.density.atoms(sp.Pow)))
        values = {
            c: sp.S.Zero if exponents.has(1 / c) and _is_negligible(value) else value
            for c, value in values.items()
        }

        def substitute_values(part: sp.Expr) -> sp.Expr:
            return _substitute_with_limits(part, values) if isinstance(part, sp.Basic) else part

        density, support = (
            substitute_values(self.density),
            tuple(map(substitute_values, self.support)),
        )
        if any(test.has(*values) for test in self.density.atoms(sp.Rel)):
            support = trim_support(density, support)
            density = _use_log1p(refine_on_interval(density, z, *support))
        fields = ("formula", "inverse", "lower", "upper")
        return replace(
            self,
            density=density,
            lower=support[0],
            upper=support[1],
            prior=substitute_values(self.prior),
            transform=replace(
                self.transform,
                **{name: substitute_values(getattr(self.transform, name)) for name in fields},
            ),
            constants=tuple(c for c in self.constants if c not in values),
            defaults=tuple(pair for pair in self.defaults if pair[0] not in values),
            default_priors=tuple(p for p in self.default_priors if p.constant not in values),
            usual_parameters=tuple((n, substitute_values(f)) for n, f in self.usual_parameters),
            rho=substitute_values(self.rho),
            transition=substitute_values(self.transition),
            prior_constants=tuple(map(substitute_values, self.prior_constants)),
        )

    def reflect_density(self) -> Family:
        """The family of -Z, which a negative scale produces."""
        density = self.density.xreplace({z: -z})
        transition = self.transition and self.transition.xreplace({z: -z, z_prev: -z_prev})
        return replace(
            self, density=density, lower=-self.upper, upper=-self.lower, transition=transition
        )


def compute_image(support: Interval, group: Group, signed: bool) -> Interval:
    """The union of the support's images under the group."""
    if group.name == "scale" and not signed:
        if support[0].is_extended_nonnegative:
            return sp.S.Zero, sp.oo
        if support[1].is_extended_nonpositive:
            return -sp.oo, sp.S.Zero
    return REAL_LINE


def _substitute_with_limits(expr: sp.Basic, values: ConstantValues) -> sp.Basic:
    """Substitute values, taking the limit of a power such as (1 + xi*z)**(1/xi) at xi = 0."""

    def is_indeterminate(node: sp.Basic) -> bool:
        is_power = node.is_Pow and node.base.xreplace(values) == 1
        return is_power and node.exp.xreplace(values).has(sp.zoo, sp.nan)

    def take_limit(power: sp.Pow) -> sp.Expr:
        return sp.exp(sp.cancel((power.base - 1) * power.exp))

    if 0 in values.values():
        expr = expr.replace(is_indeterminate, take_limit)
    if (result := expr.xreplace(values)).has(sp.zoo, sp.nan):
        settings = ", ".join(f"{c}={value}" for c, value in values.items() if expr.has(c))
        raise MinimaxError(f"{expr} is undefined at {settings}")
    return result


def _is_negligible(value: sp.Expr) -> bool:
    return bool(value.is_number and -_NEGLIGIBLE_SHAPE < value < 0)


def _use_log1p(density: sp.Expr) -> sp.Expr:
    """Write (1 + u)**p through log1p(u) where p is so large that rounding 1 + u loses digits."""

    def is_steep(node: sp.Basic) -> bool:
        has_large_exponent = (
            node.is_Pow and node.exp.is_number and abs(node.exp) > _MAX_PLAIN_EXPONENT
        )
        return has_large_exponent and node.base.is_Add

    return density.replace(is_steep, lambda power: sp.exp(power.exp * log1p(power.base - 1)))


def _read_constant_value(constant: sp.Symbol, value: object, is_users: bool) -> sp.Expr:
    number = read_exact_number(value, f"the constant {constant}")
    for assumption in ("positive", "negative", "nonnegative", "nonpositive", "nonzero", "integer"):
        if getattr(constant, f"is_{assumption}") and not getattr(number, f"is_{assumption}"):
            advice = f'; real="{constant}" or --real {constant} admits any sign' * is_users
            raise MinimaxError(f"the constant {constant} must be {assumption}, not {value}{advice}")
    return number
