"""Integrals over a matrix, evaluated one row of its triangular factor at a time."""

from collections.abc import Iterator

import sympy as sp

from minimaxsym.families.vector_groups import ROW_INDEX, VectorGroup
from minimaxsym.symbolic.exp_polynomial import NoMatchError, VariableChange
from minimaxsym.symbolic.groups.vector import VectorContext, build_vector_integral_step
from minimaxsym.symbolic.integrate import IntegratedTerm, integrate
from minimaxsym.symbolic.products import PowerProduct, multiply_out, simplify_product
from minimaxsym.symbolic.rules.multivariate_gaussian import VectorVariable
from minimaxsym.symbolic.rules.rule import Evidence, Requirement
from minimaxsym.symbolic.steps import Phrase, Step
from minimaxsym.symbolic.vector_notation import MultiGamma, SquaredDistance, TraceProduct

NOTATION = {
    "s_j": "s_j",
    "D_j": r"\lvert S_{1:j} \rvert",
    "D_before": r"\lvert S_{1:j-1} \rvert",
    "S_before": "S_{1:j-1}",
    "u_j": "u_j",
    "c_j": "c_j",
}
_DIAGONAL = sp.Symbol("s_j", positive=True)  # entry j of the diagonal of the triangular factor
_MINOR, _PREVIOUS_MINOR = sp.symbols("D_j D_before", positive=True)  # of the scatter matrix
_OFF_DIAGONAL, _MINIMIZER = (sp.MatrixSymbol(name, ROW_INDEX - 1, 1) for name in ("u_j", "c_j"))
_LEADING_BLOCK = sp.MatrixSymbol("S_before", ROW_INDEX - 1, ROW_INDEX - 1)


def integrate_matrix(
    term: IntegratedTerm, context: VectorContext, determinant: sp.Symbol, minors: sp.Symbol
) -> IntegratedTerm:
    """Integrate powers of the matrix's determinant and diagonal times exp(−a tr((A Aᵀ)⁻¹ S)).

    The result is in the `determinant` of S and `minors`, the product of its smaller leading minors.
    """
    group, dim = context.group, context.dim
    constant, varying = term.value.as_independent(group.matrix, group.determinant, as_Add=False)
    row = _extract_row_factor(varying, group)
    evidence = _build_evidence(constant, varying, row, group)
    if not group.is_triangular:
        # A = L O with O orthogonal, on which the integrand does not depend.
        constant *= 2**dim * sp.pi ** (dim**2 / 2) / MultiGamma(dim, dim / 2)
        row *= _DIAGONAL ** (dim - ROW_INDEX)
    row *= _DIAGONAL ** (dim - 1)  # the Jacobian from the entries below L's diagonal to L⁻¹'s
    variable = VectorVariable(_OFF_DIAGONAL, 0, ((_LEADING_BLOCK, _PREVIOUS_MINOR),))
    inner = integrate(sp.powsimp(row), variable, -sp.oo, sp.oo)
    outer = integrate(inner.value, VariableChange(_DIAGONAL, 1), sp.S.Zero, sp.oo)
    value = simplify_product(constant, *_multiply_rows(outer.value, dim, determinant, minors))
    value *= 2**dim if context.family.signed and group.is_triangular else 1
    return IntegratedTerm(
        term.likelihood, (*term.integrations, inner, outer), value, matrix_evidence=evidence
    )


def bound_requirements(term: IntegratedTerm, dim: sp.Expr) -> Iterator[Requirement]:
    """The term's requirements. One on row j is linear in j, so the first and last rows decide."""
    for integration in term.integrations:
        for positive, is_necessary in integration.requirements:
            for index in (sp.S.One, dim):
                yield Requirement(positive.xreplace({ROW_INDEX: index}), is_necessary)


def build_steps(term: IntegratedTerm, group: VectorGroup, scatter: sp.Expr) -> Iterator[Step]:
    factor, text = group.matrix, Phrase()
    if not group.is_triangular:
        factor = sp.Symbol("L")
        template = "Write {} as a lower triangular {} times an orthogonal matrix, which the "
        text = Phrase(template + "likelihood does not see. ", group.matrix, factor)
    text += Phrase(
        "Row {} of the inverse of {} holds a vector {} and then {}. The integrand is a product "
        "over these rows, in which {} and {} are leading minors of {}, and {} is the least "
        "point in {}.",
        *(ROW_INDEX, factor, _OFF_DIAGONAL, 1 / _DIAGONAL, _MINOR, _PREVIOUS_MINOR),
        *(scatter, _MINIMIZER, _OFF_DIAGONAL),
    )
    yield Step("rows", text)
    yield from map(build_vector_integral_step, term.integrations[-2:])


def _extract_row_factor(varying: sp.Expr, group: VectorGroup) -> sp.Expr:
    """The factor that row j contributes to a product over the rows."""
    # Row j of L⁻¹ is (u, 1/s), and its quadratic form in S splits at its minimum over u.
    squares = _MINOR / _PREVIOUS_MINOR / _DIAGONAL**2
    squares += SquaredDistance(_OFF_DIAGONAL, _MINIMIZER, _LEADING_BLOCK)
    assert group.matrix is not None
    diagonal = {group.determinant: _DIAGONAL, group.matrix[ROW_INDEX, ROW_INDEX]: _DIAGONAL}
    row = sp.S.One
    for base, power in PowerProduct(varying).items():
        if base == sp.E:
            (trace,) = power.atoms(TraceProduct)
            row *= sp.exp(power / trace * squares)
        elif base == group.determinant or isinstance(base, sp.Product):
            row *= getattr(base, "function", base).xreplace(diagonal) ** power
        else:
            raise NoMatchError
    return row


def _build_evidence(
    constant: sp.Expr, varying: sp.Expr, row: sp.Expr, group: VectorGroup
) -> Evidence:
    """The integrand is constant × Π (diagonal entry j)^−(k + slope j) × exp(−a × trace)."""
    power, exponent = -PowerProduct(row).pop(_DIAGONAL), PowerProduct(varying).pop(sp.E)
    arguments = {
        "a": -exponent.xreplace(dict.fromkeys(exponent.atoms(TraceProduct), sp.S.One)),
        "k": power.xreplace({ROW_INDEX: sp.S.Zero}),
    }
    if group.is_triangular:
        arguments["slope"] = power.diff(ROW_INDEX)
    entry = "triangular gamma" if group.is_triangular else "matrix gamma"
    return Evidence(entry, arguments, factor=constant)


def _multiply_rows(
    row: sp.Expr, dim: sp.Expr, determinant: sp.Expr, minors: sp.Expr
) -> list[sp.Expr]:
    """The factors of the product of `row` over j = 1, ..., d. Exponents are linear in j."""

    def set_row(expr: sp.Expr, index: sp.Expr) -> sp.Expr:
        return expr.xreplace({ROW_INDEX: sp.S(index)})

    powers = PowerProduct(row)
    current, previous = powers.pop(_MINOR), powers.pop(_PREVIOUS_MINOR)
    minors_power = sp.expand(current + set_row(previous, ROW_INDEX + 1))
    factors = [determinant ** set_row(current, dim), minors**minors_power]
    for base, power in powers.items():
        slope = base.args[0].diff(ROW_INDEX) if isinstance(base, sp.gamma) else sp.S.Zero
        if not base.has(ROW_INDEX):
            factors.append(base ** sp.expand(dim * (set_row(power, 1) + set_row(power, dim)) / 2))
        elif abs(slope) == sp.S.Half and not power.has(ROW_INDEX):
            largest = multiply_out(set_row(base.args[0], dim if slope > 0 else 1))
            factors.append((MultiGamma(dim, largest) / sp.pi ** (dim * (dim - 1) / 4)) ** power)
        else:
            factors.append(sp.Product(base**power, (ROW_INDEX, 1, dim)))
    return factors
