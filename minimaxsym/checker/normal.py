"""The marginal of normal vectors and of normal regression, for any dimension d.

The identities and the integrals over vectors and matrices in this file are trusted.
"""

from collections.abc import Iterator

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Case
from minimaxsym.checker.formulas import Gamma
from minimaxsym.checker.nodes import Values, m, z
from minimaxsym.checker.proof import Step
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.statement import HALF_LINE, REAL_LINE
from minimaxsym.checker.table import TableIntegral
from minimaxsym.checker.vectors import DIAGONAL, MultiGamma, VectorProof

# X is a transformed value, and w is m/(m + 1) if the group has a location and otherwise 1.
_VECTOR_STATISTICS = {
    "center": "sum(X, i = 1..m)/m",
    "squares": "sum(norm(X - center)^2, i = 1..m)",
    "scatter": "sum(outer(X - center), i = 1..m)",
    "determinant": "Determinant(scatter)",
    "minors": "product(minor(scatter, j), j = 1..d - 1)",
}
_MINORS_GROWTH = "product(1 + w*form((X - center)[:j], inv(scatter[:j, :j])), j = 1..d - 1)"
_VECTOR_UPDATES = {
    "squares": "squares + w*norm(X - center)^2",
    "determinant": "determinant*(1 + w*form(X - center, inv(scatter)))",
    "minors": f"minors*{_MINORS_GROWTH}",
}
# c is the mean of Z.
_REGRESSION_STATISTICS = {
    "moments": "sum((X - c)*x[i], i = 1..m)",
    "estimate": "(X_m.T*X_m)^(-1)*moments",
    "squares": "sum((X - c - dot(x[i], estimate))^2, i = 1..m)",
    "determinant": "Determinant(X_m.T*X_m)",
    "fitted": "dot(x_new, estimate) + c",
    "leverage": "form(x_new, inv(X_m.T*X_m))",
}
_REGRESSION_UPDATES = {
    "squares": "squares + (X - fitted)^2/(1 + leverage)",
    "determinant": "determinant*(1 + leverage)",
}
_TRACE = sp.Dummy("trace", positive=True)  # of (A Aᵀ)⁻¹ times the scatter matrix


class NormalProof(VectorProof):
    """The sum of squares splits at its minimum over the location, which leaves a Gaussian."""

    fields: schema.NormalCertificate

    def list_marginal_steps(self) -> Iterator[Step]:
        yield "statement", self._check_statement
        yield "mass", self._check_kernel
        yield "integrals", self._check_integrals

    def describe_statistics(self, renaming: Values) -> Values:
        roles = ("squares", "determinant", "leverage")
        values = {self.roles[r]: sp.Dummy(nonnegative=True) for r in roles if r in self.roles}
        if "minors" in self.roles:  # they are used only where the determinant is positive
            values[self.roles["minors"]] = sp.Dummy(positive=True)
        return {renaming.get(symbol, symbol): value for symbol, value in values.items()}

    def is_convergent(self, case: Case) -> bool:
        return case.are_positive(*self._requirements) and (
            self._scale_integral is None or self._scale_integral.find_values(case) is not None
        )

    def is_degenerate(self, size: sp.Expr) -> bool:
        """The rank of a sum of outer products is at most their number, less any fitted values."""
        dim = self.family.dim
        fitted_count = dim if self.is_regression else int(self.has_location)
        least_sizes = {"squares": fitted_count + 1, "determinant": dim}
        least_sizes["determinant"] += 0 if self.is_regression else fitted_count
        pairs = least_sizes.items()
        return any(
            self.roles.get(r) in self.conditions and (k - size).is_positive for r, k in pairs
        )

    def _check_statement(self) -> None:
        family, keys = self.family, ("height", "curvature", "center")
        self._height, self._curvature, center = family.scope.read_formulas(
            self.fields["kernel"], keys
        )
        self._kernel = self._height * sp.exp(-self._curvature * (z - center) ** 2)
        names = {"X": family.transform, "c": center, "w": m / (m + 1) if self.has_location else 1}
        is_matrix = self.multiplier in ("general", "triangular")
        if self.is_regression:
            templates, updates = _REGRESSION_STATISTICS, _REGRESSION_UPDATES
            names |= {"X_m": sp.Dummy(commutative=False), "x_new": sp.Dummy(real=True)}
        else:
            roles = ["center"] * self.has_location
            roles += ["scatter", "determinant", "minors"] if is_matrix else ["squares"]
            templates = {role: _VECTOR_STATISTICS[role] for role in roles}
            updates = {role: text for role, text in _VECTOR_UPDATES.items() if role in roles}
            names |= {} if self.has_location else {"center": 0}
        self.read_statistics(templates, {name: sp.S(value) for name, value in names.items()})
        self.update = {self.roles[role]: self.read_template(text) for role, text in updates.items()}
        self.update[m] = m + 1
        self.check_transform()
        if self.multiplier and (self.is_regression or not self.has_location):
            subject = "the mean of Z is 0, since no shift absorbs it"
            self.constants_domain.require_equal(center, sp.S.Zero, subject)
        expected = [self.has_location, self.multiplier == "scalar", is_matrix]
        if [key in self.fields for key in ("location", "scale", "matrix")] != expected:
            raise RejectedError("the fields location, scale and matrix must match the group")

    def _check_kernel(self) -> None:
        """The table's Gaussian entry then gives the mass."""
        self.constants_domain.require_statement(
            lambda case: (
                self.family.support == REAL_LINE
                and case.are_positive(self._height, self._curvature)
                and case.are_equal(self.family.density, self._kernel)
            ),
            "the base density is the stated Gaussian kernel on the whole line",
        )

    def _check_integrals(self) -> None:
        fields, dim, size, domain = self.fields, self.family.dim, self.size, self.build_domain()
        error_count = m if self.is_regression else m * dim
        scale = size if self.multiplier == "scalar" else sp.S.One
        rate = self._curvature / scale**2
        squares = _TRACE if "matrix" in fields else self.roles["squares"]
        integrand = self.prior * (self._curvature / sp.pi) ** (error_count / 2)
        integrand *= sp.exp(-rate * squares) * size ** -(m if "matrix" in fields else error_count)
        self._requirements: list[sp.Expr] = [self._curvature]
        self._scale_integral: TableIntegral | None = None
        if "location" in fields:
            integrand *= self._check_location(fields["location"], rate)
        if "scale" in fields:
            self._scale_integral = TableIntegral(
                fields["scale"], self.scope, size, HALF_LINE, domain
            )
            if self._scale_integral.interval != HALF_LINE:
                raise RejectedError("the scale ranges from 0 to oo")
            self._scale_integral.check_value(integrand, domain)
            integrand = self._scale_integral.value * (2 if self.family.is_signed else 1)
        if "matrix" in fields:
            integrand = self._check_matrix(fields["matrix"], integrand)
        domain.require_statement(
            lambda case: case.are_positive(*self._requirements), "each integral converges"
        )
        value, marginal = self.interpret_notation(integrand, self.marginal)
        domain.require_statement(
            lambda case: case.has_value(marginal, value), "the marginal is the last integral"
        )

    def _check_location(self, fields: dict[str, str], rate: sp.Expr) -> sp.Expr:
        """∫ exp(−a (v − c)ᵀ W (v − c)) dv = (π/a)^(d/2)/√|W|."""
        scope = self.scope.declare_names((p.name, p) for p in self.parameters)
        a, determinant = scope.read_formulas(fields, ("a", "determinant"))
        expected = (rate * m, self.size**-2 if "matrix" in self.fields else sp.S.One)
        if self.is_regression:
            expected = (rate, self.roles["determinant"])
        self.build_domain().require_statement(
            lambda case: all(map(case.are_equal, (a, determinant), expected, strict=True)),
            "the location's integral has the stated arguments",
        )
        self._requirements.append(determinant)
        return (sp.pi / a) ** (self.family.dim / 2) / sp.sqrt(determinant)

    def _check_matrix(self, fields: dict[str, str], integrand: sp.Expr) -> sp.Expr:
        """The integral of factor × |A|^(−k) × DIAGONAL^(−slope) × exp(−a tr((A Aᵀ)⁻¹ S))."""
        is_triangular, dim = self.multiplier == "triangular", self.family.dim
        keys = ("factor", "a", "k", "slope")[: 3 + is_triangular]
        factor, a, k, slope, *_ = *self.scope.read_formulas(fields, keys), sp.S.Zero
        kernel = self.size**-k * DIAGONAL**-slope * sp.exp(-a * _TRACE)
        self.build_domain().require_equal(
            integrand, factor * kernel, "the matrix's integral has the stated arguments"
        )
        determinant = self.roles["determinant"]
        self._requirements += [a, determinant]
        if not is_triangular:
            shape = (k - dim) / 2
            self._requirements.append(shape - (dim - 1) / 2)
            value = MultiGamma(dim, shape) / MultiGamma(dim, dim / 2) * sp.pi ** (dim**2 / 2)
            return factor * value * a ** (-dim * shape) * determinant**-shape
        if slope not in (-1, 0, 1):
            raise RejectedError("matrix.slope must be -1, 0 or 1")
        # Row j contributes a gamma integral whose shape is (k + slope j − d)/2.
        first, last = ((k + slope * row - dim) / 2 for row in (1, dim))
        self._requirements += [first, last]
        self.product_terms.append((self.read_template(_MINORS_GROWTH), (slope - 1) / 2))
        pair_count = dim * (dim - 1) / 2
        gammas = Gamma(first) ** dim * sp.pi ** (pair_count / 2)
        if slope != 0:
            gammas = MultiGamma(dim, last if slope > 0 else first)
        value = gammas * a ** (-(pair_count + dim * (first + last)) / 2) * determinant**-last
        value *= self.roles["minors"] ** ((slope - 1) / 2)
        return factor * value * (1 if self.family.is_signed else 2**-dim)
