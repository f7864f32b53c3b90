"""The built-in groups on d-dimensional space, for an integer or symbolic d."""

from collections.abc import Collection
from dataclasses import dataclass

import sympy as sp

from minimaxsym.families.groups import BuiltInGroup, choose_unused_name

# For each group: whether it has a location, and the kind of factor that multiplies Z.
GROUP_STRUCTURES = {
    "location": (True, None),
    "location-scale": (True, "scalar"),
    "scale": (False, "scalar"),
    "linear": (False, "general"),
    "affine": (True, "general"),
    "triangular": (True, "lower"),
    "regression": (True, None),
    "regression-scale": (True, "scalar"),
}
ROW_INDEX = sp.Symbol("j", integer=True, positive=True)


@dataclass(frozen=True)
class VectorGroup(BuiltInGroup):
    """Maps z -> location + scale * z or location + matrix * z, with vectors as matrix symbols.

    A regression group is written as it acts on the d coefficients.
    """

    dim: sp.Expr = sp.S.One
    matrix: sp.MatrixSymbol | None = None
    determinant: sp.Symbol | None = None  # denotes |det matrix|

    @property
    def is_regression(self) -> bool:
        return self.name.startswith("regression")

    @property
    def is_triangular(self) -> bool:
        """Whether the matrix is lower triangular, with a positive diagonal."""
        return GROUP_STRUCTURES[self.name][1] == "lower"

    @property
    def scale_symbols(self) -> tuple[sp.Symbol, ...]:
        """The scalars in which a prior may be written."""
        return tuple(size for size in (self.scale, self.determinant) if size is not None)

    def compose(self, first: Collection[sp.Expr], then: Collection[sp.Expr]) -> list[sp.Expr]:
        point, origin = _build_point_symbol(self.dim), sp.ZeroMatrix(self.dim, 1)
        image = self._apply_element(then, self._apply_element(first, point)).expand()
        composite = [image.xreplace({point: origin}).doit()] if self.has_location else []
        if self.has_scale or self.matrix is not None:
            (linear_term,) = (term for term in sp.Add.make_args(image) if term.has(point))
            factor, matrices = split_product(linear_term)
            composite.append(sp.MatMul(*matrices[:-1]).doit() if matrices[:-1] else factor)
        return composite

    def _apply_element(self, element: Collection[sp.Expr], point: sp.Expr) -> sp.Expr:
        values = dict(zip(self.parameters, element, strict=True))
        return self.action.xreplace({**values, _build_point_symbol(self.dim): point})


def build_vector_group(name: str, dim: sp.Expr, used_names: Collection[str] = ()) -> VectorGroup:
    """A built-in group in `dim` dimensions, whose parameters avoid the names in `used_names`."""
    has_location, multiplier = GROUP_STRUCTURES[name]
    names = ("theta", "beta") if name.startswith("regression") else ("mu", "theta")
    location = (
        sp.MatrixSymbol(choose_unused_name(names, used_names), dim, 1) if has_location else None
    )
    scale = matrix = determinant = None
    action, identity = _build_point_symbol(dim), [sp.ZeroMatrix(dim, 1)] if has_location else []
    if multiplier == "scalar":
        scale = sp.Symbol(choose_unused_name(("sigma", "tau"), used_names), positive=True)
        action, identity = scale * action, [*identity, sp.S.One]
    elif multiplier:
        matrix = sp.MatrixSymbol(
            choose_unused_name("L" if multiplier == "lower" else "A", used_names), dim, dim
        )
        determinant = sp.Symbol(choose_unused_name(["det"], used_names), positive=True)
        action, identity = matrix * action, [*identity, sp.Identity(dim)]
    parameters = tuple(p for p in (location, scale, matrix) if p is not None)
    action = location + action if has_location else action
    return VectorGroup(
        name, parameters, action, tuple(identity), location, scale, dim, matrix, determinant
    )


def split_product(term: sp.Expr) -> tuple[sp.Expr, list[sp.Expr]]:
    """The scalar factor of a product, and its matrices in order."""
    factors = term.args if isinstance(term, sp.MatMul) else (term,)
    return sp.Mul(*(f for f in factors if not f.is_Matrix)), [f for f in factors if f.is_Matrix]


def _build_point_symbol(dim: sp.Expr) -> sp.MatrixSymbol:
    return sp.MatrixSymbol("Z", dim, 1)
