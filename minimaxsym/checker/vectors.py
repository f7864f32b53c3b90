"""What the proofs for vectors and regression share: Haar densities, statistics and notation."""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Domain
from minimaxsym.checker.formulas import COMPONENT, Gamma
from minimaxsym.checker.nodes import INDEX, IndexProduct, Values, m, substitute, y
from minimaxsym.checker.proof import Proof
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.statement import REAL_LINE, FamilyStatement

DIAGONAL = sp.Dummy("diagonal", positive=True)  # the product of L[j, j]^j, for a triangular L
MultiGamma = sp.Function("multigamma")

# For each group: whether it has a location, and what multiplies Z.
_GROUPS = {
    "location": (True, None),
    "scale": (False, "scalar"),
    "location-scale": (True, "scalar"),
    "linear": (False, "general"),
    "affine": (True, "general"),
    "triangular": (True, "triangular"),
    "regression": (True, None),
    "regression-scale": (True, "scalar"),
}
_NOTATION = (
    *("norm", "form", "outer", "dot", "cross", "inv", "T", "Determinant", "minor", "slice"),
    *("multigamma", "integral", "set", "product"),
)
_MAX_UNROLLED, _MAX_MULTIGAMMA_DIM, _MAX_HALF_SHIFTS = 12, 50, 4


class VectorProof(Proof):
    """A statistic's role is recognized from its definition. `roles` holds the symbol of each."""

    def __init__(self, fields: schema.NormalCertificate | schema.ParallelogramCertificate) -> None:
        super().__init__(fields, family := FamilyStatement(fields["family"]))
        self._statistic_fields: Sequence[schema.StatisticFields] = fields["statistics"]
        if (
            not isinstance(family.group, str)
            or family.group not in _GROUPS
            or "reduction" in fields
        ):
            raise RejectedError("family.group is not a built-in group of vectors")
        self.has_location, self.multiplier = _GROUPS[family.group]
        self.is_regression = family.group.startswith("regression")
        if family.is_signed and self.multiplier in (None, "general"):
            raise RejectedError(f"family.signed does not apply to the {family.group} group")
        self.data_range = family.data_range if self.is_regression else REAL_LINE
        # The scale, or the size of the matrix's determinant.
        self.parameters = family.create_parameters(*["positive"] * bool(self.multiplier))
        self.size = self.parameters[0] if self.parameters else sp.S.One
        self.prior = family.read_prior(self.parameters, *self._list_haar_densities())
        self.product_terms: list[tuple[sp.Expr, sp.Expr]] = []  # a product, and a power of it

    def read_statistics(self, templates: Mapping[str, str], names: Mapping[str, sp.Expr]) -> None:
        """Give each statistic the role whose template, in `names`, is its definition."""
        self.roles = {role: sp.Dummy(role, real=True) for role in templates}
        self.scope = self.family.scope.bind_names({"m": m}).allow_notation(*_NOTATION)
        self._names, self.statistics = {"m": m, "d": self.family.dim, **names}, []
        design = {name: value for name, value in names.items() if name in ("X_m", "x_new")}
        unused = dict(templates)
        for entry in self._statistic_fields:
            scope = self.scope.declare_names(design.items()).allow_notation("sum", "min", "max")
            definition = _unroll_products(scope.read_formula(entry["definition"]))
            role = next((r for r, t in unused.items() if self.read_template(t) == definition), "")
            if not role:
                raise RejectedError(f"{entry['name']:.40} is not a statistic of the table")
            del unused[role]
            self.roles[role] = symbol = sp.Symbol(entry["name"], real=True)
            self.scope = self.scope.declare_names([(symbol.name, symbol)])
            self.statistics = [*self.statistics, symbol]
        self.scope.declare_names((s.name, s) for s in (y, *self.parameters))
        self.read_conditions()

    def read_template(self, text: str, **names: sp.Expr) -> sp.Expr:
        scope = type(self.scope)(self.roles | self._names | names, _NOTATION)
        return _unroll_products(scope.allow_notation("sum", "min", "max").read_formula(text))

    def check_transform(self) -> None:
        """Set `carrier`, the Jacobian of one observation."""
        domain, dim = self.constants_domain, self.family.dim
        domain.require_statement(
            lambda case: case.are_positive(self.prior), "the prior is positive"
        )
        self.carrier = self.family.check_transform(REAL_LINE, domain)
        if not self.is_regression and self.carrier != 1:
            self.carrier = IndexProduct(substitute(self.carrier, {y: COMPONENT}), 1, dim)
            self.product_terms.append((self.carrier, sp.S.One))

    def restrict_future(self, domain: Domain) -> Domain:
        return super().restrict_future(domain) if self.is_regression else domain

    def interpret_notation(self, established: sp.Expr, stated: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Norms and forms are not negative; products, integrals and Γ_d are positive."""
        stated, values = _unroll_products(stated), {}
        for product, power in self.product_terms:
            values[product] = sp.Dummy(positive=True)
            for node in stated.atoms(IndexProduct):
                if node.args[1:] == product.args[1:]:
                    self._check_term(node.args[0], product.args[0] ** power)
                    values[node] = values[product] ** power
        established, stated = (substitute(side, values) for side in (established, stated))
        values = _expand_multigammas(established, stated) | _create_variables(established)
        return substitute(established, values), substitute(stated, values)

    def _check_term(self, stated: sp.Expr, established: sp.Expr) -> None:
        values = _create_variables(established)
        stated, established = (substitute(side, values) for side in (stated, established))
        domain = self.constants_domain.restrict_variable(COMPONENT, self.family.data_range)
        Domain(domain.substitutions, domain.conditions, (), COMPONENT).require_statement(
            lambda case: case.has_value(stated, established), "a product has the stated terms"
        )

    def _list_haar_densities(self) -> tuple[sp.Expr, sp.Expr]:
        """The right and the left one."""
        size, dim, shift_count = self.size, self.family.dim, int(self.has_location)
        if self.multiplier == "triangular":
            return DIAGONAL / size ** (dim + 1), 1 / (DIAGONAL * size)
        if self.multiplier == "general":
            return size**-dim, size ** -(dim + shift_count)
        return 1 / size, size ** -(1 + dim * shift_count)


def _unroll_products(expr: sp.Expr) -> sp.Expr:
    """Write out each short product over rows."""
    values = {}
    for node in expr.atoms(IndexProduct):
        term, first, last = node.args
        if (
            first == 1
            and last.is_Integer
            and 0 <= last <= _MAX_UNROLLED
            and not term.has(COMPONENT)
        ):
            values[node] = sp.Mul(*(substitute(term, {INDEX: k}) for k in range(1, last + 1)))
    return substitute(expr, values)


def _create_variables(expr: sp.Expr) -> Values:
    signs = {"norm": "nonnegative", "form": "nonnegative", "integral": "positive"}
    calls = (call for call in expr.atoms(AppliedUndef) if call.name in signs)
    return {call: sp.Dummy(**{signs[call.name]: True}) for call in calls}


def _expand_multigammas(*formulas: sp.Expr) -> Values:
    """Write each Γ_d in those before it, by Γ_d(a + ½) / Γ_d(a) = Γ(a + ½) / Γ(a − (d − 1)/2)."""
    values: Values = {}
    for formula in formulas:
        calls = (call for call in formula.atoms(MultiGamma) if len(call.args) == 2)
        for call in sorted(calls, key=sp.default_sort_key):
            values[call] = _expand_multigamma(call, values, formula is formulas[0])
    return values


def _expand_multigamma(call: sp.Expr, known: Values, is_defined: bool) -> sp.Expr:
    dim, shape = call.args
    if dim.is_Integer and 1 <= dim <= _MAX_MULTIGAMMA_DIM and shape.is_number:
        factors = (Gamma(shape - sp.S(row) / 2) for row in range(dim))
        return sp.pi ** (dim * (dim - 1) / 4) * sp.Mul(*factors)
    for other, value in known.items():
        count = 2 * (shape - other.args[1])
        if other.args[0] == dim and count.is_Integer and abs(count) <= _MAX_HALF_SHIFTS:
            shapes = (
                (shape if count < 0 else other.args[1]) + sp.S(k) / 2 for k in range(abs(count))
            )
            factors = (Gamma(a + sp.S.Half) / Gamma(a - (dim - 1) / 2) for a in shapes)
            return value * sp.Mul(*factors) ** sp.sign(count)
    return sp.Dummy(positive=True) if is_defined else call
