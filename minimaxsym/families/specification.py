"""From the arguments of `derive` to a validated family."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from numbers import Integral

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families import catalogue
from minimaxsym.families.base_density import read_base_density
from minimaxsym.families.catalogue import CatalogueEntry
from minimaxsym.families.declarations import declare_real_constants, split_declarations
from minimaxsym.families.dependence import RHO, read_correlation, read_transition
from minimaxsym.families.expressions import RESERVED_NAMES, alias_variables, read_formula
from minimaxsym.families.family import Family, compute_image
from minimaxsym.families.groups import (
    Group,
    build_line_group,
    choose_unused_name,
    list_group_parameters,
)
from minimaxsym.families.parser import is_constant_name
from minimaxsym.families.priors import (
    SHRINKAGE_PRIORS,
    get_prior_variables,
    read_default_prior,
    read_prior,
)
from minimaxsym.families.reparameterization import reparameterize_family
from minimaxsym.families.rotations import read_circular_support
from minimaxsym.families.scipy_input import is_scipy_distribution, read_scipy_distribution
from minimaxsym.families.signs import infer_sign, refine_on_interval, use_real_roots
from minimaxsym.families.standardization import standardize_density
from minimaxsym.families.support import (
    REAL_LINE,
    Interval,
    trim_support,
)
from minimaxsym.families.transform import read_transform
from minimaxsym.families.validity import check_density
from minimaxsym.families.vector_groups import GROUP_STRUCTURES, VectorGroup, build_vector_group
from minimaxsym.symbols import y, z, z_prev

KNOWN_SCALE = sp.Symbol("sigma", positive=True)
MAX_DIMENSION = 10_000
_SCALAR_GROUPS = {"linear": "scale", "affine": "location-scale", "triangular": "location-scale"}


def parse_family(
    density: object,
    group: str | Group | None = None,
    *,
    support: object = None,
    transform: object = None,
    dim: object = 1,
    signed: bool = False,
    prior: object = None,
    real: object = (),
    correlation: object = None,
    transition: object = None,
) -> Family:
    """Read and validate a family. The arguments are those of `derive`."""
    if signed not in (True, False):
        raise MinimaxError(f"signed must be True or False, not {signed!r:.60}")
    declared = declare_real_constants(real)
    density, support, transform, prior, transition = (
        split_declarations(text, declared)
        for text in (density, support, transform, prior, transition)
    )
    name = catalogue.find_name(density) if isinstance(density, str) else None
    frozen_values: dict[str, sp.Expr] = {}
    if is_scipy_distribution(density):
        standard_form, frozen_values = read_scipy_distribution(density)
        group = standard_form.group if group is None else group
    group, dimension = _read_group(group, dim, name)
    entry = catalogue.select_entry(name, group) if name else None
    formula = _read_transform_formula(transform, entry, declared)
    base, ends = read_base_density(entry or density, support, declared)
    if group is None:
        raise MinimaxError(
            "a density that is not in the catalogue needs a group, such as "
            '"location", "scale" or "location-scale"'
        )
    markov = None
    if transition is not None:
        markov = read_transition(transition, ends, _list_constants(base, *ends, formula))
    has_known_scale = bool(name) and group in ("location", "regression")
    if has_known_scale:
        base = base.xreplace({z: z / KNOWN_SCALE})
        ends = (ends[0] * KNOWN_SCALE, ends[1] * KNOWN_SCALE)
        if markov is not None:
            markov = markov.xreplace({v: v / KNOWN_SCALE for v in (z, z_prev)}) / KNOWN_SCALE
    written_constants = _list_constants(base, *ends, formula)
    base = use_real_roots(base)
    if not name:
        base, ends = standardize_density(base, ends, group, formula)
    if isinstance(group, Group) and group.period:
        ends = read_circular_support(base, ends, group.period)
    known_constants = _list_constants(base, *ends, formula)
    base, ends = _simplify_density(base, ends, validate=not name)

    group = _build_group(group, dimension, [c.name for c in known_constants])
    _check_group_options(group, signed, formula)
    if markov is not None:
        _check_transition_names(markov, group, known_constants)
    structure = read_correlation(correlation, name)
    prior = read_prior(prior, group, [*declared.values(), *known_constants], name)
    prior_defaults = SHRINKAGE_PRIORS[prior][1] if prior in SHRINKAGE_PRIORS else {}
    optional = (prior, markov, RHO if structure else None, *prior_defaults)
    constants = _list_constants(
        base, *ends, formula, *(p for p in optional if isinstance(p, sp.Expr))
    )
    constants = [c for c in constants if c not in get_prior_variables(group)]
    if unused := declared.keys() - {c.name for c in (*written_constants, *constants)}:
        raise MinimaxError(f"{min(unused)} is declared real, but the family has no such constant")
    # Under a prior formula, a value given for a parameter would be ignored though it matters.
    ignorable = known_constants if isinstance(prior, sp.Expr) else written_constants
    prior_texts = dict(entry.default_priors if entry else {})
    prior_texts |= {RHO.name: catalogue.CORRELATION_PRIORS[structure]} if structure else {}
    is_as_catalogued = transform is None and support is None
    family = Family(
        base,
        *ends,
        group,
        read_transform(y if group.user_action else formula, compute_image(ends, group, signed)),
        name,
        group.dim if isinstance(group, VectorGroup) else dimension,
        bool(signed),
        prior,
        tuple(constants),
        ((KNOWN_SCALE, sp.S.One),) * has_known_scale + tuple(prior_defaults.items()),
        tuple(c.name for c in ignorable if c not in constants),
        tuple(
            read_default_prior(c, prior_texts[c.name]) for c in constants if c.name in prior_texts
        ),
        _list_usual_parameters(entry if is_as_catalogued else None, group, constants),
        structure,
        RHO if structure else None,
        markov,
        tuple(prior_defaults),
    )
    if shapes := {c: frozen_values[c.name] for c in constants if c.name in frozen_values}:
        family = family.substitute_constants(shapes)
    if not family.is_independent:
        _check_dependence(family)
    if group.user_action and not group.period:
        reparameterized = reparameterize_family(family, formula)
        return reparameterized or replace(family, transform=read_transform(formula, REAL_LINE))
    return family


def _read_transform_formula(
    transform: object, entry: CatalogueEntry | None, declared: dict[str, sp.Expr]
) -> sp.Expr:
    """The user's transform, followed by that of the catalogue's entry."""
    formula = y
    if transform is not None:
        symbols = alias_variables(transform, {"y": y} | declared, "transform")
        formula = read_formula(transform, symbols, "transform")
    if entry and entry.transform:
        return read_formula(entry.transform, {"y": y}, "transform").xreplace({y: formula})
    return formula


@cache
def _build_rotation_group() -> Group:
    return Group("z + mu", period="2*pi")


def _read_group(group: object, dim: object, name: str | None) -> tuple[str | Group | None, sp.Expr]:
    """The group or its canonical name, and the dimension; a catalogue entry supplies defaults."""
    dimension = _read_dimension(dim)
    if isinstance(group, str):
        group = re.sub(r"[\s_]+", "-", group.strip().lower())
        if group not in (*GROUP_STRUCTURES, "rotation"):
            names = ", ".join((*GROUP_STRUCTURES, "rotation"))
            raise MinimaxError(f"unknown group {group!r}: use {names}, or an mm.Group")
    elif not isinstance(group, Group | None):
        raise MinimaxError(f"the group must be a name or an mm.Group, not {group!r:.60}")
    if name:
        entry = catalogue.CATALOGUE[name]
        if entry.dim > 1 and dimension not in (1, entry.dim):
            raise MinimaxError(f'{name} has dim={entry.dim}; use "uniform" for dim={dimension}')
        group, dimension = (
            group or entry.group,
            sp.Integer(entry.dim) if entry.dim > 1 else dimension,
        )
        if entry.group == "rotation" and isinstance(group, str):
            if group not in ("rotation", "location"):
                raise MinimaxError(
                    f'{name} is a family of angles: its group is "rotation", not {group!r}'
                )
            group = "rotation"
    if group == "rotation":
        return _build_rotation_group(), dimension
    if dimension == 1 and isinstance(group, str):
        group = _SCALAR_GROUPS.get(group, group)
    return group, dimension


def _read_dimension(dim: object) -> sp.Expr:
    if isinstance(dim, str) and is_constant_name(dim):
        dim = sp.Symbol(dim, integer=True, positive=True)
    if isinstance(dim, sp.Symbol) and is_constant_name(dim.name) and dim.is_positive is not False:
        return dim
    if isinstance(dim, Integral) and not isinstance(dim, bool) and 1 <= int(dim) <= MAX_DIMENSION:
        return sp.Integer(int(dim))
    raise MinimaxError(
        f"dim must be a whole number from 1 to {MAX_DIMENSION}, or a symbol, not {dim!r:.60}"
    )


def _simplify_density(
    density: sp.Expr, support: Interval, *, validate: bool
) -> tuple[sp.Expr, Interval]:
    """The density on its true support, without constant factors."""
    support = trim_support(density, support)
    density = refine_on_interval(density, z, *support)
    if validate:
        check_density(density, *support)
    factor, kernel = density.as_independent(z, as_Add=False)
    return kernel * sign if (sign := infer_sign(factor)) else density, support


def _list_constants(*parts: sp.Basic) -> list[sp.Symbol]:
    constants = sorted(sp.Tuple(*parts).free_symbols - {z, z_prev, y}, key=str)
    for first, second in itertools.pairwise(constants):
        if first.name == second.name:
            raise MinimaxError(f"two different symbols are called {first}; use one throughout")
    return constants


def _build_group(group: str | Group, dim: sp.Expr, used_names: list[str]) -> Group:
    """The group in this dimension, with parameter names that are not in `used_names`."""
    if isinstance(group, Group):
        if dim != 1:
            raise MinimaxError(f"an mm.Group acts on one number, so dim must be 1, not {dim}")
        if shared := [p for p in group.parameters if p.name in used_names]:
            raise MinimaxError(f"{shared[0]} names both a constant and a parameter: rename one")
        return group
    if dim.is_Symbol and dim.name in (*RESERVED_NAMES, *used_names, "i", "j"):
        raise MinimaxError(f"the name {dim} is in use: call the dimension something else")
    if dim == 1 and not group.startswith("regression"):
        return build_line_group(group, used_names)
    if dim == 1:  # a regression's column count is symbolic unless it is given
        dim = sp.Symbol(choose_unused_name("dp", used_names), integer=True, positive=True)
    return build_vector_group(group, dim, [*used_names, str(dim)])


def _check_group_options(group: Group, signed: bool, transform: sp.Expr) -> None:
    if signed and group.parameters == (group.location,):
        raise MinimaxError(f"signed=True admits negative scales, but {group.name} has no scale")
    if signed and group.user_action:
        raise MinimaxError(
            "signed=True does not apply: an mm.Group admits negative scales through its "
            "parameters' ranges"
        )
    if group.period and transform != y:
        raise MinimaxError(
            f"a circle's values take no transform, here {transform}: set the group's period instead"
        )


def _check_dependence(family: Family) -> None:
    option = "correlation" if family.correlation else "transition"
    if family.correlation and family.transition is not None:
        raise MinimaxError("give either correlation or transition, not both")
    if isinstance(family.group, VectorGroup) or family.group.user_action:
        raise MinimaxError(
            f'{option}= is for one series under the group "location", "scale" or '
            f'"location-scale", not for {family.group.name} with dim={family.dim}'
        )
    if family.correlation and family.name == "lognormal" and not family.group.has_location:
        raise MinimaxError(
            'correlation= applies to log Y: for a known shape, use "normal" with the group '
            '"location" and transform="log(y)"'
        )


def _check_transition_names(transition: sp.Expr, group: Group, base: list[sp.Symbol]) -> None:
    names = {symbol.name for symbol in transition.free_symbols - set(base)}
    if shared := sorted(names & {str(parameter) for parameter in group.parameters}):
        raise MinimaxError(
            f"the transition holds {shared[0]}, which the group estimates: write it for the "
            "standardised errors z and z_prev, and give any known constant another name"
        )


def _list_usual_parameters(
    entry: CatalogueEntry | None, group: Group, constants: Sequence[sp.Symbol]
) -> tuple[tuple[str, sp.Expr], ...]:
    """The entry's own parameters where they describe the group's, or else the group's own."""
    if isinstance(group, VectorGroup):
        return ()
    if (
        entry
        and entry.parameters
        and entry.group in (group.name, "location-scale")
        and not group.user_action
    ):
        symbols = {"mu": sp.S.Zero} | {s.name: s for s in (*constants, *group.parameters)}
        pairs = [(n, read_formula(f, symbols, "parameter")) for n, f in entry.parameters.items()]
        return tuple((name, formula) for name, formula in pairs if formula.free_symbols)
    return list_group_parameters(group)
