"""Formulas for families in many spellings, tested against quadrature of the definition."""

from itertools import pairwise
from math import exp, inf

import mpmath
import pytest
import sympy as sp
from family_cases import CLOSED, FINITE_SUMS, ONE_INTEGRAL, derive_case
from scipy.integrate import quad

import minimaxsym as mm
from minimaxsym.symbolic.exact import substitute_data, substitute_sample


def to_rational(value):
    return sp.Rational(str(value))


def derive_at_data(case):
    q = derive_case(case)
    constants = q.family.bind_constants(case.constants)
    return q, substitute_data(
        q.marginal_likelihood, [*map(to_rational, case.data)], None, constants
    )


def substitute_case(q, expr, case, future=(), point=mm.y):
    values = {**q.family.bind_constants(case.constants), mm.m: len(case.data), mm.n: len(future)}
    values[mm.y] = point
    sample = [to_rational(value) for value in (*case.data, *future)]
    return substitute_sample(expr, q.statistics, sample, {k: sp.S(v) for k, v in values.items()})


def evaluate_at(expr, point):
    return float(expr.xreplace({mm.y: to_rational(point)}).evalf(20))


@pytest.mark.parametrize("case", CLOSED + FINITE_SUMS, ids=str)
def test_density_marginal_and_block(case):
    q = derive_case(case)
    assert q.form == ("closed" if case in CLOSED else "finite-sum")
    assert not q.density.has(sp.Integral)
    marginal = case.compute_marginal(case.data)
    for point in case.points:
        expected = case.compute_marginal([*case.data, point]) / marginal
        density = substitute_case(q, q.density, case, point=to_rational(point))
        assert evaluate_at(density, point) == pytest.approx(expected, rel=1e-8)
    assert evaluate_at(substitute_case(q, q.marginal, case), 0) == pytest.approx(marginal, rel=1e-8)
    block = case.points[:2]
    joint = pytest.approx(case.compute_marginal([*case.data, *block]) / marginal, rel=1e-8)
    assert evaluate_at(substitute_case(q, q.joint_density, case, block), 0) == joint
    assert exp(-evaluate_at(substitute_case(q, q.code_length, case, block), 0)) == joint


@pytest.mark.parametrize("case", CLOSED, ids=str)
def test_cdf_is_the_integral_of_the_density(case):
    q, density = derive_at_data(case)
    if isinstance(q.cdf, sp.Integral):
        ((variable, *ends),) = q.cdf.limits
        assert ends == [q.family.transform.lower, mm.y]
        inner = substitute_case(q, q.cdf.function.xreplace({variable: mm.y}), case)
        assert evaluate_at(inner, case.points[1]) == pytest.approx(
            evaluate_at(density, case.points[1])
        )
        return
    cdf, pdf = substitute_case(q, q.cdf, case), sp.lambdify(mm.y, density, "mpmath")
    roots = [root for test in density.atoms(sp.Rel) for root in sp.solve(test.lhs - test.rhs)]
    breakpoints = {float(root) for root in roots if root.is_real}
    edges, total = [-inf, *sorted({*case.points, 0, *breakpoints}), inf], 0
    if case.transform:  # a logarithm's tails reach beyond floats, so start from a known point
        edges = [edge for edge in edges if case.points[0] <= edge <= case.points[-1]]
        total = evaluate_at(cdf, edges[0])
    for a, b in pairwise(edges):
        total += quad(lambda t: float(pdf(mpmath.mpf(t))), a, b)[0]
        if b in case.points:
            assert evaluate_at(cdf, b) == pytest.approx(total, abs=1e-7)
    assert case.transform or total == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("case", ONE_INTEGRAL, ids=str)
def test_reduced_integrals(case):
    q, density = derive_at_data(case)
    assert q.form == "integral"
    value = density.subs(mm.y, to_rational(case.points[0]))
    integrals = {}
    for integral in value.atoms(sp.Integral):
        ((variable, lower, upper),) = integral.limits
        integrand = sp.lambdify(variable, integral.function, "mpmath")
        integrals[integral] = quad(lambda t, f=integrand: float(f(t)), lower, upper, epsabs=0)[0]
    assert float(value.xreplace(integrals)) == pytest.approx(case.q(case.points[0]), rel=1e-6)
