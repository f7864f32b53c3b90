"""The marginal of a uniform base density under the affine group of the plane.

Let a and b be the rows of (length × A)⁻¹, and w(a) the range of the data along a. The likelihood is
|a × b|^m on a set of locations of area (1 − w(a)) (1 − w(b)) / |a × b|. The trusted integral is

    ∫∫ |a × b|^k (1 − w(a))₊ (1 − w(b))₊ da db = ∫_K ∫_K |a × b|^k da db / (k + 3)²

for k > −1 and K = {w ≤ 1}, which is bounded unless the data are collinear.
"""

from collections.abc import Iterator

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Case
from minimaxsym.checker.nodes import Values, m, substitute
from minimaxsym.checker.proof import Step
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.vectors import VectorProof

_POLYGON = "{a: max(dot(a, X), i = 1..m) - min(dot(a, X), i = 1..m) <= 1}"
_INTEGRAL = "integral(abs(cross(a, b))^k, a and b in polygon)"
_LEAST_SIZE = 3  # fewer points are collinear


class ParallelogramProof(VectorProof):
    fields: schema.ParallelogramCertificate

    def list_marginal_steps(self) -> Iterator[Step]:
        yield "statement", self._check_statement
        yield "integrals", self._check_integrals

    def describe_statistics(self, renaming: Values) -> Values:
        return {}

    def is_convergent(self, case: Case) -> bool:
        return case.are_positive(self._length, self._power + 1)

    def is_degenerate(self, size: sp.Expr) -> bool:
        return bool(size < _LEAST_SIZE)

    def _check_statement(self) -> None:
        family = self.family
        self._length = family.support[1] - family.support[0]
        if (family.group, family.dim, family.density) != ("affine", 2, 1) or self._length == sp.oo:
            raise RejectedError("the family is not the density 1 under the plane's affine group")
        self.read_statistics({"polygon": _POLYGON}, {"X": family.transform})
        polygon = self.roles["polygon"]
        self.scope = self.scope.allow_notation(polygon.name)
        self.update = {m: m + 1, polygon: sp.Function(polygon.name)(family.transform)}
        if any(condition.has(polygon) for condition in self.conditions):
            raise RejectedError("a condition cannot hold the polygon, which is not a number")
        self.check_transform()

    def _check_integrals(self) -> None:
        factor, self._power = self.scope.read_formulas(self.fields["matrix"], ("factor", "k"))
        area, length, domain = sp.Dummy(positive=True), self._length, self.build_domain()
        prior = substitute(self.prior, {self.size: 1 / (length**2 * area)})
        integrand = prior * area ** (m - 1) * (length * area) ** -4  # the last is dA / (da db)
        domain.require_statement(
            lambda case: (
                self.is_convergent(case) and case.are_equal(integrand, factor * area**self._power)
            ),
            "the matrix's integral has the stated arguments, and converges",
        )
        value = factor * self.read_template(_INTEGRAL, k=self._power) / (self._power + 3) ** 2
        value, marginal = self.interpret_notation(value, self.marginal)
        domain.require_statement(
            lambda case: case.has_value(marginal, value), "the marginal is the matrix's integral"
        )
