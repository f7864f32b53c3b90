"""A uniform base density under the affine group of the plane: uniform on parallelograms."""

from collections.abc import Iterator
from fractions import Fraction

import sympy as sp
from sympy.printing.printer import Printer

from minimaxsym.families.family import Family
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.groups.polygons import integrate_polygon
from minimaxsym.symbolic.groups.vector import VectorContext, build_vector_integral_step
from minimaxsym.symbolic.haar import compute_inverse_scale_prior
from minimaxsym.symbolic.integrate import Integration, integrate
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import SampleMaximum, SampleMinimum, Y, i
from minimaxsym.symbolic.products import PowerProduct, multiply_out, simplify_product
from minimaxsym.symbolic.rules.rule import Requirement
from minimaxsym.symbolic.steps import Phrase, Step
from minimaxsym.symbolic.vector_notation import Dot, TemplateFunction
from minimaxsym.symbols import m, y, z

_A, _B = sp.symbols("a b")


class DirectionPolygon(TemplateFunction):
    """The vectors a for which the projections of the data have a range of at most 1."""

    text, tex = "{a: # - # <= 1}", r"\left\{a : # - # \leq 1\right\}"


class Including(TemplateFunction):
    """That polygon, once the data include one more point."""

    text, tex = "#(#)", "#(#)"

    @classmethod
    def eval(cls, points: sp.Basic, point: sp.Basic) -> sp.Basic | None:
        return sp.Tuple(*points, point) if isinstance(points, sp.Tuple) else None


class PolygonIntegral(TemplateFunction):
    """∫_K ∫_K |a × b|^k da db. With rational points in place of K, it is a rational number."""

    text, is_positive = "integral(abs(cross(a, b))^(#), a and b in #)", True

    @classmethod
    def eval(cls, power: sp.Expr, points: sp.Basic) -> sp.Expr | None:
        if not (power.is_Integer and isinstance(points, sp.Tuple)) or points.free_symbols:
            return None
        if not all(part.is_Rational or part.is_Float for point in points for part in point):
            return None
        exact = [[Fraction(str(part)) for part in point] for point in points]
        value = integrate_polygon(int(power), exact)
        return sp.oo if value is None else sp.Rational(value)

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        power, region = map(printer._print, self.args)
        return (
            rf"\int_{{{region}}} \int_{{{region}}} \lvert a \times b \rvert^{{{power}}}\, da\, db"
        )


def build_parallelogram_marginal(family: Family) -> MarginalLikelihood:
    """The rows a and b of the inverse matrix each confine the data between two parallel lines.

    The value is constant × PolygonIntegral(power, polygon); these three are subexpressions,
    and so is "weight", the constant of the integrand.
    Raises NoMatchError for any other family, and for a prior that is not an integer power.
    """
    if family.density.has(z) or family.dim != 2:
        raise NoMatchError
    context = VectorContext(family)
    determinant = context.group.determinant
    weight = PowerProduct(compute_inverse_scale_prior(context.group, context.prior))
    # The likelihood contributes m powers of the determinant, and the shift removes one.
    power = m - 1 + weight.pop(determinant)
    if weight.to_expr().has(determinant) or not (power - m).is_Integer:
        raise NoMatchError
    # Along the ray r a, where a has width 1, the lines can lie in a range of length 1 − r.
    radius = context.create_symbol("r", positive=True)
    unweighted, radial = (
        integrate(radius ** (power + 1) * length, VariableChange(radius, 1), sp.S.Zero, sp.S.One)
        for length in (1, 1 - radius)
    )
    scaling = (family.upper - family.lower) ** multiply_out(2 * (power - m + 3))
    radial_factor = sp.factor(radial.value / unweighted.value) ** 2
    factor = simplify_product(weight.to_expr(), scaling)
    constant = simplify_product(factor, radial_factor)
    polygon = context.create_symbol("K")
    projections = (Dot(_A, context.transform(Y[i])), (i, 1, m))
    return context.build_marginal(
        [Requirement(power + 1)],
        lambda: _build_integral_steps(context, radial, polygon),
        kind="parallelogram",
        form="finite-sum",
        subexpressions={"constant": constant, "power": power, "polygon": polygon, "weight": factor},
        value=constant * PolygonIntegral(power, polygon),
        definitions={
            polygon: DirectionPolygon(SampleMaximum(*projections), SampleMinimum(*projections))
        },
        pooling={polygon: context.create_symbol("K_all", "K^{(m+n)}")},
        update={m: m + 1, polygon: Including(polygon, context.transform(y))},
    )


def _build_integral_steps(
    context: VectorContext, radial: Integration, polygon: sp.Symbol
) -> Iterator[Step]:
    text = Phrase(
        "Let {} and {} be the rows of the inverse of {}, scaled so that the support has "
        "length 1. The likelihood is a power of their cross product, wherever the data lie "
        "between two lines for each. If the data are {} wide along {}, its lines can shift by "
        "{}, and likewise for {}.",
        *(_A, _B, context.group.matrix, radial.variable, _A, 1 - radial.variable, _B),
    )
    yield Step("likelihood", text)
    yield build_vector_integral_step(radial)
    text = Phrase(
        "What is left runs over the polygon {}. Cut into triangles at the origin, it is a "
        "finite sum of integrals of polynomials. A value inside the data's convex hull leaves "
        "{} as it is, so q* is constant there.",
        *(polygon, polygon),
    )
    yield Step("integral", text, (), "triangles")
