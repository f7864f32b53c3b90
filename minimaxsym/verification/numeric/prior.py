"""Right invariance of a prior: w(θ g) |∂(θ g)/∂θ| = w(θ), where θ g acts as g and then θ."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from minimaxsym.checker.algebra.regions import Region
from minimaxsym.families.family import Family
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.verification.numeric.comparison import NumericComparison
from minimaxsym.verification.numeric.evaluation import Evaluator, create_context


class RightTranslation:
    """`law` gives the parameters of θ g. `elements` are pairs of θ and g for numeric checks."""

    def __init__(
        self,
        prior: sp.Expr,
        law: Mapping[sp.Symbol, sp.Expr],
        second: Sequence[sp.Symbol],
        elements: Sequence[Sequence[float]],
    ) -> None:
        self.prior, self.symbols, self.elements = prior, [*law, *second], elements
        jacobian = sp.Matrix([*law.values()]).jacobian([*law]).det(method="berkowitz")
        self.translated = prior.xreplace(law) * sp.Abs(sp.factor(jacobian))

    def prove_invariance(self) -> bool:
        return Region().prove_statement(
            lambda region: region.are_equal(self.prior, self.translated)
        )

    def compare_sides(self, constants: Mapping[sp.Symbol, sp.Expr]) -> Iterator[NumericComparison]:
        evaluate = Evaluator(context=create_context(40))
        for element in self.elements:
            pairs = (*zip(self.symbols, element, strict=True), *constants.items())
            values = {symbol: float(value) for symbol, value in pairs}
            sides = [evaluate(self.translated, values)], [evaluate(self.prior, values)]
            point = {str(symbol): value for symbol, value in values.items()}
            yield NumericComparison(lambda _, sides=sides: sides, lambda _, point=point: point)


@dataclass(frozen=True)
class AffineCoordinates:
    """The maps z -> shift + matrix z, with a symbol or a number in each entry, and their prior."""

    prior: sp.Expr
    shift: sp.Matrix
    matrix: sp.Matrix

    @property
    def parameters(self) -> list[sp.Symbol]:
        return [entry for entry in dict.fromkeys([*self.shift, *self.matrix]) if entry.is_Symbol]

    def build_translation(self) -> RightTranslation:
        second = _create_primed_symbols(self.parameters)
        shift = self.shift + self.matrix * self.shift.xreplace(second)
        matrix = self.matrix * self.matrix.xreplace(second)
        pairs = zip([*self.shift, *self.matrix], [*shift, *matrix], strict=True)
        law = {entry: image for entry, image in pairs if entry in second}
        indices = range(1, 2 * len(second) + 1)
        elements = [[0.3 + (step * k * k) % 1.9 for k in indices] for step in (0.618, 1.236)]
        return RightTranslation(self.prior, law, [*second.values()], elements)


def build_translation(marginal: MarginalLikelihood) -> RightTranslation:
    """For a group that acts on the line, in the parameters in which the user stated it."""
    group = marginal.family.group
    if reparameterization := getattr(group, "reparameterization", None):
        group = reparameterization.group
    if group.user_action is None:
        shift, matrix = sp.Matrix([group.location or 0]), sp.Matrix([group.scale or 1])
        return AffineCoordinates(marginal.prior, shift, matrix).build_translation()
    second = [*_create_primed_symbols(group.parameters).values()]
    law = dict(zip(group.parameters, group.compose(second, group.parameters), strict=True))
    pairs = itertools.pairwise(group.user_action.sample_elements()[:3])
    return RightTranslation(marginal.prior, law, second, [(*a, *b) for a, b in pairs])


def prove_relative_invariance(family: Family) -> bool:
    """Whether w(g θ) w(identity) = w(g) w(θ). Every Haar density has this property."""
    group, prior = family.group, family.prior
    if not isinstance(prior, sp.Expr):
        return True
    parameters = getattr(group, "scale_symbols", group.parameters)
    primed = _create_primed_symbols(parameters)
    identity = {p: sp.S.One if p.is_positive else sp.S.Zero for p in parameters}
    law = {
        p: p * primed[p] if p.is_positive else primed.get(group.scale, 1) * p + primed[p]
        for p in parameters
    }
    sides = prior.xreplace(law) * prior.xreplace(identity), prior * prior.xreplace(primed)
    return not group.user_action and Region().prove_statement(lambda r: r.are_equal(*sides))


def expand_coordinates(marginal: MarginalLikelihood, dim: int) -> AffineCoordinates:
    """A vector group in `dim` dimensions, entry by entry."""
    group = marginal.family.group
    assert isinstance(group, VectorGroup)
    shift = sp.Matrix(sp.symbols(f"mu1:{dim + 1}", real=True)) * int(group.has_location)
    prior = marginal.prior.xreplace(dict.fromkeys(group.dim.free_symbols, sp.S(dim)))
    if not group.matrix:
        return AffineCoordinates(prior, shift, sp.eye(dim) * (group.scale or 1))

    def create_entry(row: int, column: int) -> sp.Expr:
        if group.is_triangular and column > row:
            return sp.S.Zero
        assumption = "positive" if group.is_triangular and row == column else "real"
        return sp.Symbol(f"a{row + 1}_{column + 1}", **{assumption: True})

    matrix = sp.Matrix(dim, dim, create_entry)
    for product in prior.atoms(sp.Product):
        (element,), (index,) = product.atoms(MatrixElement), product.variables
        terms = (
            product.function.xreplace({element: matrix[k, k], index: k + 1}) for k in range(dim)
        )
        prior = prior.xreplace({product: sp.Mul(*terms)})
    prior = prior.xreplace({group.determinant: sp.Abs(matrix.det(method="berkowitz"))})
    return AffineCoordinates(prior, shift, matrix)


def _create_primed_symbols(parameters: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Symbol]:
    return {p: sp.Symbol(f"{p.name}'", **p.assumptions0) for p in parameters}
