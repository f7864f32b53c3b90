"""What the builders for vector and regression groups share: symbols, the Jacobian and the steps."""

from collections.abc import Callable, Iterable

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.symbolic import explanation
from minimaxsym.symbolic.collection import collect_powers
from minimaxsym.symbolic.conditions import Condition, resolve_requirements
from minimaxsym.symbolic.haar import (
    compute_inverse_scale_prior,
    compute_prior_density,
    has_right_haar_prior,
)
from minimaxsym.symbolic.integrate import Integration
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import expand_masses
from minimaxsym.symbolic.normalization import integrate_density
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbolic.vector_notation import Component, Dot, GroupIntegral
from minimaxsym.symbols import y

MAX_EXPANDED_DIM = 3  # up to this d, a product over the coordinates is written out
DESIGN_ROW = sp.IndexedBase("x")[i]
_INVERSE_PRIOR = Label("prior for the inverse", r"w(\theta_2)")


class VectorContext:
    """The state of one derivation in d dimensions, or of a regression on d columns."""

    def __init__(self, family: Family) -> None:
        assert isinstance(family.group, VectorGroup)
        self.family, self.group, self.dim = family, family.group, family.group.dim
        self.prior = compute_prior_density(family)
        self.mass, self._mass_requirements = integrate_density(family.density, family.support)
        self.notation: dict[str, str] = {}
        if matrix := self.group.matrix:
            self.notation[str(self.group.determinant)] = rf"\lvert {matrix} \rvert"
        self.coordinate = self.create_symbol("l", r"\ell", integer=True, positive=True)
        self.coordinate_limits = (self.coordinate, 1, self.dim)
        name = "det_inverse" if matrix else "inverse"
        self._inverse_scale = self.create_symbol(name, r"\lvert\theta_2\rvert")

    def create_name(self, name: str, latex: str | None = None) -> str:
        """A name that no constant has. Its LaTeX is recorded in `notation`."""
        unused = choose_unused_name([name], [*map(str, self.family.constants), str(self.dim)])
        if latex and unused == name:
            self.notation[name] = latex
        return unused

    def create_symbol(self, name: str, latex: str | None = None, **assumptions: bool) -> sp.Symbol:
        return sp.Symbol(self.create_name(name, latex), **assumptions)

    def create_vector(self, name: str, latex: str) -> sp.MatrixSymbol:
        return sp.MatrixSymbol(self.create_name(name, latex), self.dim, 1)

    def transform(self, point: sp.Expr) -> sp.Expr:
        """The transform of a point, coordinate by coordinate."""
        return self.family.transform.formula.xreplace({y: point})

    def count_errors(self, size: sp.Expr) -> sp.Expr:
        """The number of values of Z in `size` observations."""
        return size if self.group.is_regression else size * self.dim

    def compute_volume_change(self, size: sp.Expr) -> sp.Expr:
        """The Jacobian of the group's action on `size` observations."""
        group = self.group
        scale = group.scale or sp.S.One
        return group.determinant**size if group.matrix else scale ** self.count_errors(size)

    def build_marginal(
        self,
        requirements: Iterable[Requirement],
        build_integral_steps: Callable[[], Iterable[Step]],
        build_final_steps: Callable[[MarginalLikelihood], Iterable[Step]] = lambda _: (),
        constraints: Iterable[Condition] = (),
        **fields: object,
    ) -> MarginalLikelihood:
        """Complete `fields` with those that follow from the context."""
        requirements = (*self._mass_requirements, *requirements)
        min_observations, conditions = resolve_requirements(requirements, self.family)
        jacobian = self.family.transform.jacobian
        if jacobian != 1 and not self.group.is_regression:
            factor = jacobian.xreplace({y: Component(y, self.coordinate)})
            jacobian = sp.Product(factor, self.coordinate_limits)

        def build_steps(marginal: MarginalLikelihood) -> tuple[Step, ...]:
            outline = self._describe_model(), self._build_prior_step(), build_integral_steps()
            return explanation.build_steps(marginal, *outline, build_final_steps(marginal))

        defaults = {"min_observations": min_observations, "jacobian": jacobian, "cdf": None}
        return MarginalLikelihood(
            family=self.family,
            mass=self.mass,
            prior=self.prior,
            constraints=tuple({c.positive: c for c in (*conditions, *constraints)}.values()),
            notation=self.notation,
            steps=build_steps,
            **defaults | fields,  # type: ignore[arg-type]
        )

    def _describe_model(self) -> Phrase:
        group = self.group
        if group.is_regression:
            shift: sp.Expr = Dot(DESIGN_ROW, group.location)
            text = Phrase("Each row {} holds {} known numbers, and ", DESIGN_ROW, self.dim)
        else:
            shift = group.location
            text = Phrase("The observations are vectors of length {}, and ", self.dim)
        text += Phrase("{} = ", self.transform(Y[i])) + (Phrase("{} + ", shift) if shift else "")
        text += Phrase("{} ", group.parameters[-1]) if group.scale_symbols else ""
        text += Phrase("{}. ", sp.IndexedBase("Z")[i])
        if group.matrix:
            kind = "lower triangular" if group.is_triangular else "any invertible matrix"
            template = f"Here {{}} is {kind}, and {{}} is the size of its determinant. "
            text += Phrase(template, group.matrix, group.determinant)
        text += "The errors" if group.is_regression else "The coordinates of the errors"
        text += " are independent, with this density"
        text += explanation.describe_support(self.family)
        return text + (". Scales may have either sign." if self.family.signed else ".")

    def _build_prior_step(self) -> Step:
        group, step = self.group, explanation.build_prior_step(self.family, self.prior)
        is_in_paper = group.name in ("location-scale", "linear", "affine")
        if not (is_in_paper and has_right_haar_prior(self.family)):
            return step
        inverse = compute_inverse_scale_prior(group, self.prior)
        inverse = inverse.xreplace({group.scale_symbols[0]: self._inverse_scale})
        text = Phrase(" Proposition 3 states it for the inverse of {}.", group.parameters[-1])
        return Step("prior", step.text + text, (*step.equations, (_INVERSE_PRIOR, inverse)))


def build_vector_integral_step(integration: Integration) -> Step:
    return explanation.build_integral_step(
        integration, False, lambda expr: collect_powers(expand_masses(expr)), GroupIntegral
    )


def expand_product(term: sp.Expr, index: sp.Symbol, last: sp.Expr) -> sp.Expr:
    """The product of `term` for `index` from 1 to `last`, written out if it is short."""
    if last.is_Integer and last <= MAX_EXPANDED_DIM:
        return sp.Mul(*(term.xreplace({index: sp.Integer(k)}) for k in range(1, last + 1)))
    return term if term == 1 else sp.Product(term, (index, 1, last))
