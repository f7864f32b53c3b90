"""Vectors and matrices in the text of a claim.

The arithmetic parser knows scalars only. So each vector or matrix is a scalar stand-in, and each
function of them is matched, up to a scalar factor, with a function that the derivation uses.
"""

import re
from collections.abc import Callable

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import Y
from minimaxsym.symbolic.vector_notation import MultiGamma, Outer, SquaredDistance
from minimaxsym.symbols import y

_OPERAND = r"(?:(?<![\w)])\w*\((?:[^()]|\([^()]*\))*\)|\b\w+)"
_INVERSE = r"(?:\s*(?:\^|\*\*)\s*(?:-1|\(-1\)))?"
_QUADRATIC_FORM = re.compile(
    rf"({_OPERAND})\s*(?:\.T\b|\^T\b|')\s*[*@]?\s*(?:({_OPERAND}{_INVERSE})\s*[*@]\s*)??\1(?!\w)"
)
_DOUBLE_BARS = re.compile(r"(?:\|\||‖)(.+?)(?:\|\||‖)")


class VectorNotation:
    """`stand_ins` holds the scalar of each vector or matrix among the statistics."""

    def __init__(self, marginal: MarginalLikelihood) -> None:
        definitions = marginal.definitions
        formulas = sp.Tuple(marginal.density, *definitions.values())
        self.stand_ins = {s: sp.Dummy(s.name, real=True) for s in formulas.atoms(sp.MatrixSymbol)}
        self._dim, self._nodes = marginal.family.dim, formulas.atoms(SquaredDistance, Outer)
        self._determinants = {
            self.stand_ins[value.arg]: symbol
            for symbol, value in definitions.items()
            if isinstance(value, sp.Determinant) and value.arg in self.stand_ins
        }

    @property
    def functions(self) -> dict[str, Callable[..., sp.Expr]]:
        if not self.stand_ins:
            return {}
        return {
            "norm": lambda vector: sp.sqrt(self._build_form(vector)),
            "dot": self._build_dot,
            "form": self._build_form,
            "outer": lambda vector: self._match_node(Outer, vector, sp.S.One),
            "inv": lambda matrix: 1 / matrix,
            "det": self._build_determinant,
            "Determinant": self._build_determinant,
            "multigamma": MultiGamma,
        }

    def rewrite_operators(self, text: str) -> str:
        """Write ||v||, v.T*v and v.T*W*v as calls."""
        if not self.stand_ins:
            return text
        text = _QUADRATIC_FORM.sub(lambda match: f"form({match[1]}, {match[2] or 1})", text)
        return _DOUBLE_BARS.sub(r"norm(\1)", text)

    def _build_dot(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        factor = self._find_factor(second, first)
        if factor is None:
            raise MinimaxError("claim holds dot(u, v) of two vectors that are not proportional")
        return factor * self._build_form(first)

    def _build_form(self, vector: sp.Expr, metric: sp.Expr = sp.S.One) -> sp.Expr:
        return self._match_node(SquaredDistance, vector, metric)

    def _match_node(self, kind: type[sp.Basic], vector: sp.Expr, metric: sp.Expr) -> sp.Expr:
        for node in sorted(self._nodes, key=sp.default_sort_key):
            if isinstance(node, kind) and len(node.args) <= 3:
                point, center, own_metric, *_ = *map(self._convert_to_scalar, node.args), sp.S.One
                length = self._find_factor(vector, point - center)
                weight = self._find_factor(metric, own_metric)
                if length is not None and weight is not None:
                    return length**2 * weight * node
        raise MinimaxError(
            "claim holds a norm or a quadratic form that is no multiple of one in q* or in the "
            "statistics that the derivation prints"
        )

    def _build_determinant(self, matrix: sp.Expr) -> sp.Expr:
        for stand_in, determinant in self._determinants.items():
            for power in (1, -1):
                if (factor := self._find_factor(matrix, stand_in**power)) is not None:
                    return factor**self._dim * determinant**power
        raise MinimaxError("claim holds the determinant of a matrix that is no multiple of S")

    def _find_factor(self, value: sp.Expr, unit: sp.Expr) -> sp.Expr | None:
        """The scalar by which `unit` is multiplied to give `value`."""
        arrays = (y, Y, *self.stand_ins.values())
        factor, rest = sp.factor_terms(value).as_independent(*arrays, as_Add=False)
        return next((sign * factor for sign in (1, -1) if rest == sign * unit), None)

    def _convert_to_scalar(self, array: sp.Expr) -> sp.Expr:
        if isinstance(array, sp.Inverse):
            return 1 / self._convert_to_scalar(array.arg)
        if isinstance(array, sp.ZeroMatrix):
            return sp.S.Zero
        return self.stand_ins.get(array, sp.Dummy()) if array.is_Matrix else array
