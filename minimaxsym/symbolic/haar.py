"""Haar priors, computed from a group's law of composition."""

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import Group
from minimaxsym.families.vector_groups import ROW_INDEX, VectorGroup, split_product
from minimaxsym.symbols import z


def compute_haar_density(group: Group, side: str = "right") -> sp.Expr:
    """The density that is invariant under translation on `side`.

    Translation by θ maps a small box at the identity to one at θ, and the measure must give both
    the same mass. So the density at θ is one over that map's Jacobian at the identity.
    """
    primed = build_primed_parameters(group)
    factors = (group.parameters, primed) if side == "right" else (primed, group.parameters)
    composition = group.compose(*factors)
    if isinstance(group, VectorGroup):
        # The new matrix or scale is free of the locations, so the Jacobian is block triangular.
        return sp.Mul(*(_invert_jacobian(group, *p) for p in zip(primed, composition, strict=True)))
    jacobian = sp.Matrix(composition).jacobian(primed)
    return 1 / sp.Abs(jacobian.xreplace(dict(zip(primed, group.identity, strict=True))).det())


def build_primed_parameters(group: Group) -> list[sp.Expr]:
    """The parameters of a second element."""
    return [
        sp.MatrixSymbol(f"{p.name}'", *p.shape)
        if isinstance(p, sp.MatrixSymbol)
        else sp.Symbol(f"{p.name}'", **p.assumptions0)
        for p in group.parameters
    ]


def compute_inverse_scale_prior(group: VectorGroup, prior: sp.Expr) -> sp.Expr:
    """The prior for the inverse of the scale or matrix, as the paper states it.

    The group's symbol for the scale or determinant then stands for that of the inverse.
    """
    (symbol,) = group.scale_symbols
    scale, differential = group.parameters[-1], build_primed_parameters(group)[-1]
    # If B is the inverse of A, then dA = −A dB A.
    density = prior / _invert_jacobian(group, differential, scale * differential * scale)
    return density.xreplace({symbol: 1 / symbol})


def compute_prior_density(family: Family) -> sp.Expr:
    """The family's prior. Jeffreys' prior is the left Haar density."""
    if isinstance(family.prior, sp.Expr):
        return family.prior
    return compute_haar_density(family.group, "left" if family.prior == "jeffreys" else "right")


def compute_tempered_prior(family: Family, t: sp.Symbol) -> sp.Expr:
    """The right Haar density times the prior's ratio to the left one, raised to t − 1."""
    right, left = (compute_haar_density(family.group, side) for side in ("right", "left"))
    return right * compute_prior_density(family) ** (t - 1) * left ** (1 - t)


def has_shrinkage_prior(family: Family) -> bool:
    return isinstance(family.prior, str) and family.prior != "jeffreys"


def has_right_haar_prior(family: Family) -> bool:
    """Whether the prior is a constant multiple of the right Haar density."""
    if family.prior is None or has_shrinkage_prior(family):
        return family.prior is None
    ratio = sp.powsimp(compute_prior_density(family) / compute_haar_density(family.group))
    return not ratio.has(*list_unknowns(family.group))


def has_exact_coverage(family: Family) -> bool:
    """Whether quantiles on the line are equivariant, so that their coverage is exact.

    A negative scale swaps the two tails, which only a symmetric density does not notice.
    """
    if family.signed:
        is_centred_freely = family.group.has_location and (family.upper - family.lower).is_finite
        twice_centre = family.lower + family.upper if is_centred_freely else 0
        reflected = family.density.xreplace({z: twice_centre - z})
        is_symmetric = family.lower == twice_centre - family.upper
        if not (is_symmetric and sp.expand(reflected - family.density) == 0):
            return False
    return has_right_haar_prior(family)


def has_equivariant_prior(family: Family) -> bool:
    """Whether the prior is relatively invariant, so that q* is equivariant and its risk constant.

    Such priors are the powers of the scale or determinant and, for a shift alone, exp(a μ).
    """
    group, prior = family.group, family.prior
    if not isinstance(prior, sp.Expr) or has_right_haar_prior(family):
        return not has_shrinkage_prior(family)
    if group.user_action:
        return False
    scales = group.scale_symbols if isinstance(group, VectorGroup) else [group.scale]
    if scales[0] is None:
        return not sp.powsimp(prior.diff(group.location) / prior).has(group.location)
    exponent = sp.powsimp(scales[0] * prior.diff(scales[0]) / prior)
    return not (exponent.has(*scales) or (group.has_location and prior.has(group.location)))


def list_unknowns(group: Group) -> tuple[sp.Expr, ...]:
    """The parameters, and the symbol for a matrix's determinant."""
    return (*group.parameters, *(group.scale_symbols if isinstance(group, VectorGroup) else ()))


def _invert_jacobian(group: VectorGroup, variable: sp.Expr, image: sp.Expr) -> sp.Expr:
    """One over the Jacobian of X -> c P X Q + constant."""
    if not isinstance(variable, sp.MatrixSymbol):
        return 1 / image.diff(variable)
    (term,) = (term for term in sp.Add.make_args(image) if term.has(variable))
    factor, matrices = split_product(term)
    left_count = matrices.index(variable)
    right_count, (rows, columns) = len(matrices) - left_count - 1, variable.shape
    if group.matrix is not None and group.is_triangular and columns != 1:
        # Row j of X has j free entries, and column j has d − j + 1.
        power = left_count * ROW_INDEX + right_count * (rows - ROW_INDEX + 1)
        return sp.Product(group.matrix[ROW_INDEX, ROW_INDEX] ** -power, (ROW_INDEX, 1, rows))
    determinant = group.determinant or sp.S.One
    return factor ** -(rows * columns) * determinant ** -(left_count * columns + right_count * rows)
