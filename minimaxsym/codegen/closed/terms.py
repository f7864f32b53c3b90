"""Exact algebra on the terms of a marginal, so that what would cancel in floats cancels here."""

from collections import defaultdict

import sympy as sp

from minimaxsym.codegen.nodes import SAMPLE_SIZE, is_coefficient, is_constant
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import GaussianMass, Mass
from minimaxsym.symbols import m


def collect_terms(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """A sum as the nonzero coefficient of each distinct term."""
    parts: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)

    def add_terms(total: sp.Expr, weight: sp.Expr) -> None:
        for term in sp.Add.make_args(total):
            factors, others = sp.sift(sp.Mul.make_args(term), is_coefficient, binary=True)
            coefficient, atom = weight * sp.Mul(*factors), sp.Mul(*others)
            if atom.is_Add:
                add_terms(atom, coefficient)
            else:
                parts[atom].append(coefficient)

    add_terms(expr, sp.S.One)
    totals = {atom: sp.Add(*c) if atom == 1 else sum_coefficients(c) for atom, c in parts.items()}
    return {atom: total for atom, total in totals.items() if total != 0}


def sum_coefficients(coefficients: list[sp.Expr]) -> sp.Expr:
    """The sum of rational functions of the sample sizes, in a form that does not cancel."""
    total = sp.Add(*coefficients)
    if len(coefficients) == 1 or total.is_Number:
        return total
    numerator, denominator = total.as_numer_denom()
    numerator = sp.expand(numerator, power_base=False, power_exp=False, log=False)
    return sp.factor_terms(numerator) / denominator


def is_exponential_in_size(expr: sp.Expr) -> bool:
    """Whether the expression grows or decays exponentially with the sample size."""
    if isinstance(expr, sp.gamma | sp.besselk | Mass):
        return not is_constant(expr)
    if expr.is_Pow or expr.func == sp.exp:
        base, power = expr.as_base_exp()
        return bool(power.has(SAMPLE_SIZE)) or is_exponential_in_size(base)
    return (expr.is_Add or expr.is_Mul) and any(map(is_exponential_in_size, expr.args))


def merge_exponentials(marginal: MarginalLikelihood) -> sp.Expr:
    """The marginal, with one exponential for all those of its statistics."""
    symbols = [s.symbol for s in marginal.sufficient_statistics]
    factors, terms = [], defaultdict(list)
    linear_masses = [mass for mass in marginal.value.atoms(GaussianMass) if mass.args[0] == 0]
    value = marginal.value.xreplace({mass: _factor_out_maximum(mass) for mass in linear_masses})
    for factor in sp.Mul.make_args(value):
        base, power = factor.as_base_exp()
        if isinstance(factor, sp.Piecewise):  # each case is a constant to the power m
            factors.append(factor.xreplace({m: sp.S.One}) ** m if factor.has(m) else factor)
        elif power.has(*symbols) and not base.has(m, *symbols):
            for term in sp.Add.make_args(sp.expand_mul(power * sp.log(base))):
                coefficient, rest = term.as_independent(*symbols, as_Add=False)
                terms[rest].append(coefficient)
        else:
            factors.append(factor)
    exponent = sp.Add(*(sum_coefficients(parts) * rest for rest, parts in terms.items()))
    return sp.Mul(*factors, sp.exp(exponent, evaluate=False) if terms else 1)


def _factor_out_maximum(mass: GaussianMass) -> sp.Expr:
    """The integral of exp(b v), as the integrand's maximum times a width."""
    _, b, low, high = mass.args
    rate, size = sp.factor_terms(b).as_independent(m, as_Add=False)
    if not size.is_positive:
        return mass
    height = size * (sp.Max(rate, 0) * high + sp.Min(rate, 0) * low)
    return sp.exp(height) * GaussianMass(0, -abs(rate) * size, 0, high - low)
