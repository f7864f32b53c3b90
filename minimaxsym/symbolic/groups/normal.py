"""Vectors with a Gaussian base density, under every built-in group, for integer or symbolic d."""

from collections.abc import Iterator
from functools import cache

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.vector_groups import ROW_INDEX
from minimaxsym.symbolic.exp_polynomial import NoMatchError
from minimaxsym.symbolic.groups import rows
from minimaxsym.symbolic.groups.gaussian import (
    GaussianLikelihood,
    compute_one_step,
    require_gaussian,
)
from minimaxsym.symbolic.groups.vector import VectorContext, expand_product
from minimaxsym.symbolic.haar import compute_tempered_prior, has_equivariant_prior
from minimaxsym.symbolic.integrate import IntegratedTerm
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.products import PowerProduct, multiply_out, simplify_product
from minimaxsym.symbolic.rules.multivariate_gaussian import VectorVariable
from minimaxsym.symbolic.statistics import Substitution
from minimaxsym.symbolic.steps import Phrase, Step
from minimaxsym.symbolic.vector_notation import LeadingMinor, Outer, SquaredDistance, TraceProduct
from minimaxsym.symbols import m, y

DISTANCE = sp.Dummy("distance", positive=True)  # of the future value from the center, squared
MINORS_GROWTH = sp.Dummy("growth", positive=True)  # the factor by which it multiplies the minors


def build_normal_marginal(family: Family) -> MarginalLikelihood:
    """In the formulas y is a vector, which meets the data only inside `SquaredDistance`.

    Subexpressions: "center"; "squares", the sum of squared distances from it; the matrix
    "scatter", its "determinant", and "minors", the product of its leading minors of order below d;
    and "radial_density", the density of one transformed value in DISTANCE and MINORS_GROWTH.
    """
    context = VectorContext(family)
    group, dim, kernel = context.group, context.dim, require_gaussian(context)
    if not has_equivariant_prior(family):
        raise NoMatchError  # the density need not be a power of one quadratic form
    letter = "Y" if family.transform.is_identity else "X"
    center = context.create_vector(f"{letter}bar", rf"\bar{{{letter}}}")
    center = center if group.has_location else sp.ZeroMatrix(dim, 1)
    assumption = "positive" if group.has_scale else "nonnegative"
    squares = context.create_symbol("SS", r"\mathrm{SS}", **{assumption: True})
    scatter = sp.MatrixSymbol(context.create_name("S", "S"), dim, dim)
    determinant = context.create_symbol("det_S", r"\lvert S \rvert", positive=True)
    minors = context.create_symbol("P", "P", positive=True)

    matrix = group.matrix
    metric = [sp.Inverse(sp.MatMul(matrix, sp.Transpose(matrix)))] if matrix else []
    total = TraceProduct(*metric, scatter) if matrix else squares
    if group.has_location:
        total += m * SquaredDistance(group.location, center, *metric)
    volume = group.determinant or sp.S.One
    location = VectorVariable(group.location, 0, tuple((w, volume**-2) for w in metric))
    likelihood = GaussianLikelihood(context, kernel, total / (group.scale or 1) ** 2, location)

    def integrate_group(weight: sp.Expr, power: sp.Expr = sp.S.One) -> IntegratedTerm:
        term = likelihood.integrate_parameters(weight, power)
        return rows.integrate_matrix(term, context, determinant, minors) if matrix else term

    def build_integral_steps() -> Iterator[Step]:
        yield from likelihood.build_steps(term)
        yield from rows.build_steps(term, group, scatter) if matrix else ()

    term = integrate_group(context.prior)
    point, limits = context.transform(Y[i]), (i, 1, m)
    definitions = {center: sp.Sum(point, limits) / m} if group.has_location else {}
    if matrix:
        context.notation |= rows.NOTATION
        definitions[scatter] = sp.Sum(Outer(point, center), limits)
        definitions[determinant] = sp.Determinant(scatter)
        if term.value.has(minors):
            definitions[minors] = expand_product(
                LeadingMinor(scatter, ROW_INDEX), ROW_INDEX, dim - 1
            )
    else:
        definitions[squares] = sp.Sum(SquaredDistance(point, center), limits)

    # The sum of squares gains this fraction of a new value's squared distance.
    fraction = m / (m + 1) if group.has_location else sp.S.One
    gain = fraction * DISTANCE
    growth = {squares: 1 + gain / squares, determinant: 1 + gain, minors: MINORS_GROWTH}
    derive_radial = cache(lambda: compute_one_step(term.value, {squares: gain}, growth))
    arguments = (context.transform(y), center, *([sp.Inverse(scatter)] if matrix else []))
    return context.build_marginal(
        rows.bound_requirements(term, dim),
        build_integral_steps,
        kind="normal",
        form="closed",
        subexpressions=lambda _: (
            {"center": center, "squares": squares, "scatter": scatter}
            | {"determinant": determinant, "minors": minors, "radial_density": derive_radial()}
        ),
        value=term.value,
        parts=(term,),
        definitions=definitions,
        pooling=_create_pooled_symbols(context, definitions),
        ratio=lambda _: _substitute_distance(derive_radial(), arguments, fraction, dim),
        name=lambda _: _build_name(context, derive_radial(), center, scatter),
        temper=lambda t: integrate_group(compute_tempered_prior(family, t), t).value,
    )


def _create_pooled_symbols(context: VectorContext, definitions: Substitution) -> Substitution:
    pooling = {}
    for symbol in definitions:
        stem, bar, _ = context.notation.get(symbol.name, symbol.name).partition(r" \rvert")
        name = context.create_name(f"{symbol.name}_all", f"{stem}^{{(m+n)}}{bar}")
        if symbol.is_Matrix:
            pooling[symbol] = sp.MatrixSymbol(name, *symbol.shape)
        else:
            pooling[symbol] = sp.Symbol(name, **symbol.assumptions0)
    return pooling


def _substitute_distance(
    radial: sp.Expr, arguments: tuple[sp.Expr, ...], fraction: sp.Expr, dim: sp.Expr
) -> sp.Expr:
    density = radial.xreplace({DISTANCE: SquaredDistance(*arguments), MINORS_GROWTH: 1})
    if not radial.has(MINORS_GROWTH):
        return density
    power = PowerProduct(radial).pop(MINORS_GROWTH)
    growth = (1 + fraction * SquaredDistance(*arguments, ROW_INDEX)) ** power
    return density * expand_product(growth, ROW_INDEX, dim - 1)


def _build_name(
    context: VectorContext, radial: sp.Expr, center: sp.Expr, scatter: sp.Expr
) -> Phrase:
    is_identity = context.family.transform.is_identity
    suffix = "" if is_identity else Phrase(", for {}", context.transform(y))
    if radial.has(MINORS_GROWTH):
        return Phrase("a Student-t in each coordinate, given those before it") + suffix
    (kernel,) = (factor for factor in sp.Mul.make_args(radial) if factor.has(DISTANCE))
    center = center if context.group.has_location else 0
    if isinstance(kernel, sp.exp):
        variance = simplify_product(-DISTANCE / (2 * sp.factor(kernel.exp)))
        template = "normal with mean {} and variance {} in each coordinate"
        return Phrase(template, center, variance) + suffix
    df = sp.factor(multiply_out(-2 * kernel.exp - context.dim))
    shape = simplify_product(1 / (kernel.base.diff(DISTANCE) * df))
    matrix = scatter if context.group.matrix else sp.Symbol("I")
    template = "multivariate Student-t with {} degrees of freedom, centre {} and shape {} times {}"
    return Phrase(template, df, center, shape, matrix) + suffix
