"""Vector location with independent coordinates: one derivation on the line serves them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import build_line_group
from minimaxsym.symbolic.groups.line import build_line_marginal
from minimaxsym.symbolic.groups.vector import VectorContext
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Y
from minimaxsym.symbolic.steps import DENSITY, Equation, Label, Phrase, Step
from minimaxsym.symbolic.vector_notation import Component
from minimaxsym.symbols import y

_FACTOR = Label("q_l", r"q_\ell")


def build_coordinates_marginal(family: Family) -> MarginalLikelihood:
    """Each statistic of the line becomes a function of the coordinate's index."""
    context = VectorContext(family)
    line = build_line_marginal(replace(build_coordinate_family(family, "location"), prior=None))
    context.notation |= line.notation
    statistics = [*line.pooling, *line.pooling.values()]
    add_index = partial(add_coordinate_index, statistics=statistics, index=context.coordinate)

    def lift_formula(expr: sp.Expr) -> sp.Expr:
        return sp.Product(add_index(expr), context.coordinate_limits)

    def build_headline() -> Iterator[Equation]:
        dim = context.dim
        yield DENSITY, Label(f"product(q_l, l = 1..{dim})", rf"\prod_{{\ell=1}}^{{{dim}}} q_\ell")
        for left, right in line.headline:
            right = right if isinstance(right, Label) else add_index(right)
            yield _FACTOR if left == DENSITY else left, right

    def build_integral_steps() -> Iterator[Step]:
        text = "The likelihood and the prior are products over the coordinates, so the marginal is"
        yield Step("coordinates", Phrase(f"{text} too. These steps are for any one coordinate."))
        yield from (step for step in line.steps if step.kind in ("likelihood", "integral"))

    prefix = Phrase("independent in each coordinate {}: ", context.coordinate)
    return context.build_marginal(
        (),
        build_integral_steps,
        kind="coordinates",
        form=line.form,
        min_observations=line.min_observations,
        constraints=(replace(c, positive=add_index(c.positive)) for c in line.constraints),
        value=lambda _: context.prior * lift_formula(line.formula),
        observation_factor=sp.S.One,
        definitions=lambda _: {add_index(s): add_index(v) for s, v in line.definitions.items()},
        pooling=lambda _: {add_index(s): add_index(v) for s, v in line.pooling.items()},
        component=line,
        lift_formula=lift_formula,
        cdf=lambda _: lift_formula(line.cdf),  # the mass below y in every coordinate
        name=lambda _: line.name and prefix + line.name.map_formulas(add_index),
        headline=lambda _: tuple(build_headline()),
    )


def lift_coordinate(marginal: MarginalLikelihood, expr: sp.Expr) -> sp.Expr:
    """A formula of the marginal's component on the line, for coordinate l."""
    assert marginal.component
    index = VectorContext(marginal.family).coordinate
    return add_coordinate_index(expr, marginal.component.pooling, index)


def build_coordinate_family(family: Family, group_name: str) -> Family:
    """The family of one coordinate under a group on the line."""
    names = [*map(str, family.constants), str(family.dim)]
    return replace(family, group=build_line_group(group_name, names), dim=sp.S.One)


def add_coordinate_index(
    expr: sp.Basic, statistics: Iterable[sp.Expr], index: sp.Symbol
) -> sp.Basic:
    """A formula of the line, for the coordinate `index` of vectors."""
    symbols = {s for s in statistics if s.is_Symbol}
    functions = {s.func for s in statistics if s.is_Function}

    def rewrite_node(node: sp.Basic) -> sp.Basic:
        if node == y:
            return Component(y, index)
        if isinstance(node, sp.Indexed) and node.base == Y:
            return Y[node.indices[0], index]
        if node in symbols:
            return sp.Function(node.name, **node.assumptions0)(index)
        arguments = [rewrite_node(argument) for argument in node.args]
        if node.func in functions:
            return node.func(*arguments, index)
        if arguments == list(node.args):
            return node
        if node.is_Relational or isinstance(node, sp.Piecewise):
            return node.func(*arguments, evaluate=False)
        return node.func(*arguments)

    return rewrite_node(expr)
