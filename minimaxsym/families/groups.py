"""Groups of transformations, each defined by how it acts on z."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.actions import GroupAction, check_group, read_action
from minimaxsym.families.rotations import read_rotations
from minimaxsym.families.support import Interval
from minimaxsym.symbols import z

type ParameterSpecification = (
    str | Sequence[str | sp.Symbol] | Mapping[str, object] | Mapping[sp.Symbol, object] | None
)


@dataclass(frozen=True, init=False, repr=False)
class Group:
    """A group of transformations of the line or the circle, defined by its action on z.

    Pass it as the `group` of `derive`. The identity and the law of composition are derived from
    the action.

    Parameters
    ----------
    action : str or sympy.Expr
        The image of `z` under an element. Every other symbol is a parameter; there may be up to
        three.
    parameters : str, sequence or mapping, optional
        The parameters' order, as in ``"b a"``, or their ranges, as in
        ``{"a": "a > 0", "b": (0, 1)}``. By default the order is alphabetical, a scale is positive,
        and any other parameter is real.
    period : str, number or sympy.Expr, optional
        Makes `z` a point on a circle of this length. The action must then be a rotation.

    Attributes
    ----------
    name : str
        ``"user-defined"``, ``"rotation"``, or the name of a built-in group.
    parameters : tuple of sympy.Symbol
    action : sympy.Expr
    identity : tuple of sympy.Expr
        The values of `parameters` that leave `z` unchanged.
    period : sympy.Expr or None

    Raises
    ------
    MinimaxError
        If the maps have no identity or no inverses, are not closed under composition, or do not
        determine their parameters.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> group = mm.Group("a + exp(b)*z")
    >>> group.identity
    (0, 0)
    >>> mm.derive("exp(-z^2/2)", group).min_observations
    2
    >>> mm.Group("z + theta", period="2*pi")
    Group(z -> theta + z, period 2*pi)
    """

    name: str
    parameters: tuple[sp.Symbol, ...]
    action: sp.Expr
    identity: tuple[sp.Expr, ...]
    location: sp.Symbol | None = None  # the location parameter of a built-in group
    scale: sp.Symbol | None = None  # the scale parameter of a built-in group
    period: sp.Expr | None = field(default=None, kw_only=True)
    user_action: GroupAction | None = field(
        default=None, kw_only=True
    )  # of a group that a user has defined

    def __init__(
        self,
        action: str | sp.Expr,
        parameters: ParameterSpecification = None,
        *,
        period: str | float | sp.Expr | None = None,
    ) -> None:
        if isinstance(action, sp.Mod) and period is None:
            action, period = action.args
        user_action = read_action(action, parameters)
        if period is None:
            check_group(user_action)
        else:
            user_action, period = read_rotations(user_action, period)
        vars(self).update(
            name="user-defined" if period is None else "rotation",
            parameters=user_action.parameters,
            action=user_action.formula,
            identity=tuple(map(sp.simplify, user_action.find_element(z))),
            period=period,
            user_action=user_action,
        )

    def __repr__(self) -> str:
        return f"Group(z -> {self.action}{f', period {self.period}' if self.period else ''})"

    @property
    def has_location(self) -> bool:
        """Whether this is a built-in group with a location parameter."""
        return self.location is not None

    @property
    def has_scale(self) -> bool:
        """Whether this is a built-in group with a scalar scale parameter."""
        return self.scale is not None

    def act(self, element: Collection[sp.Expr], point: sp.Expr) -> sp.Expr:
        """The image of a point under an element of the group.

        Parameters
        ----------
        element : sequence
            A value for each of `parameters`.
        point : number or sympy.Expr

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.Group("a + b*z").act((1, 2), mm.z)
        2*z + 1
        """
        return self.action.xreplace({**dict(zip(self.parameters, element, strict=True)), z: point})

    def compose(self, first: Collection[sp.Expr], then: Collection[sp.Expr]) -> list[sp.Expr]:
        """The element that acts as one element followed by another.

        Parameters
        ----------
        first, then : sequence
            The two elements, each as a value for each of `parameters`.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.Group("a + b*z").compose((1, 2), (0, 3))
        [3, 6]
        """
        composite = self.act(then, self.act(first, z))
        if self.user_action:
            return list(map(sp.simplify, self.user_action.find_element(composite)))
        unknowns = [sp.Dummy() for _ in self.parameters]
        residual = self.act(unknowns, z) - composite
        ((*solution,),) = sp.linsolve([residual.xreplace({z: 0}), residual.diff(z)], unknowns)
        return solution


@dataclass(frozen=True)
class Reparameterization:
    """A user's group and base density, and the change of variables to a built-in group."""

    group: Group
    density: sp.Expr
    support: Interval
    coordinate: sp.Expr  # the function of z on which the built-in group acts
    inverse: sp.Expr  # of that function, in z
    element: tuple[sp.Expr, ...]  # the built-in group's parameters, in the user's


@dataclass(frozen=True, repr=False)
class BuiltInGroup(Group):
    """A group of shifts and scalings that the package names."""

    reparameterization: Reparameterization | None = field(default=None, kw_only=True)


def choose_unused_name(choices: Collection[str], used_names: Collection[str]) -> str:
    """The first of `choices` that is not in `used_names`, with a numeric suffix if necessary."""
    numbered = (f"{name}{i or ''}" for i in range(len(used_names) + 1) for name in choices)
    return next(name for name in numbered if name not in used_names)


def list_group_parameters(group: Group) -> tuple[tuple[str, sp.Expr], ...]:
    """Each parameter of a group on the line or the circle, with its name in tables."""
    names = {group.location: "location", group.scale: "scale"}
    return tuple((names.get(p, p.name), p) for p in group.parameters)


def build_line_group(name: str, used_names: Collection[str] = ()) -> BuiltInGroup:
    """A built-in group on the line, whose parameters avoid the names in `used_names`."""
    if name not in ("location", "scale", "location-scale"):
        raise MinimaxError(f"unknown group {name!r}: use location, scale or location-scale")
    mu = sp.Symbol(choose_unused_name(("mu", "theta"), used_names), real=True)
    sigma = sp.Symbol(choose_unused_name(("sigma", "tau"), used_names), positive=True)
    zero, one = sp.S.Zero, sp.S.One
    if name == "location":
        return BuiltInGroup(name, (mu,), mu + z, (zero,), location=mu)
    if name == "scale":
        return BuiltInGroup(name, (sigma,), sigma * z, (one,), scale=sigma)
    return BuiltInGroup(name, (mu, sigma), mu + sigma * z, (zero, one), mu, sigma)
