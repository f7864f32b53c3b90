"""The proof that a claim equals q*, for all m, d, constants, data and y.

Each statistic, and each function of vectors, is an independent real variable. That includes
combinations which no sample has, so a proof covers all data but a failure refutes nothing.
"""

import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress

import sympy as sp
from sympy.core.function import AppliedUndef

from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.algebra.normal_form import PoleError
from minimaxsym.checker.algebra.regions import Region
from minimaxsym.families.signs import find_switching_functions
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import RealPart, SampleReduction
from minimaxsym.symbolic.vector_notation import Component, TemplateFunction
from minimaxsym.symbols import m, y
from minimaxsym.verification.prover.statistics import (
    SampleStatistics,
    describe_domain,
    select_dependent,
)

type Point = dict[sp.Expr, sp.Expr]  # numbers for symbols, statistics and functions of vectors

_REDUCTIONS = (sp.Sum, sp.Product, sp.Integral)
_SAMPLE_SUMS = (sp.Sum, sp.Product)
_OPAQUE_TYPES = (
    TemplateFunction,
    AppliedUndef,
    SampleReduction,
    RealPart,
    sp.Indexed,
    sp.Determinant,
)
_MAX_UNROLLED_TERMS = 12
_MAX_SAMPLED_REGIONS = 6
# For each point in a region: the value of continuous parameters, and the offset of integer ones.
_SAMPLE_PARAMETERS = ((sp.S.One, 0), (sp.Rational(3, 8), 2))


class EquivalenceProver:
    """Compares `claim` with the density of `marginal`."""

    def __init__(self, marginal: MarginalLikelihood, claim: sp.Expr) -> None:
        self.marginal = marginal
        self._definitions = marginal.definitions
        self._variables: dict[sp.Expr, sp.Expr] = {}  # of each opaque node
        self._derived_reductions: list[sp.Expr] = []
        self._formulas = sp.Tuple(*map(self._substitute_statistics, (marginal.density, claim)))

    def prove_equivalence(self) -> bool:
        """Whether the two are proved equal, as written or with their short sums unrolled."""
        attempts = dict.fromkeys([self._formulas, _unroll_reductions(self._formulas)])
        return any(self._prove_equal(*formulas) for formulas in attempts)

    def sample_unproved_points(self) -> Iterator[Point]:
        """Points at which the proof fails: candidates for a counterexample."""
        formulas = _unroll_reductions(self._formulas)
        regions = [*itertools.islice(self._find_unproved(*formulas), _MAX_SAMPLED_REGIONS)]
        family = self.marginal.family
        symbols = [m, *family.dim.free_symbols, *family.constants, y]
        symbols += [s for s in self._definitions if s.is_Symbol and formulas.has(s)]
        variables = dict(zip(symbols, symbols, strict=True)) | {
            node: variable for node, variable in self._variables.items() if formulas.has(node)
        }
        for (real, offset), region in itertools.product(_SAMPLE_PARAMETERS, regions):
            values = region.apply_substitutions(sp.Tuple(*variables.values()))
            parameters = {
                s: (sp.S(offset + bool(s.is_nonzero)) if s.is_integer else real)
                * (-1 if s.is_nonpositive else 1)
                for s in values.free_symbols
            }
            yield dict(zip(variables, values.xreplace(parameters), strict=True))

    def _substitute_statistics(self, formula: sp.Expr) -> sp.Expr:
        """Write the statistics' symbols in place of their definitions and of equivalent sums."""
        for symbol, definition in self._definitions.items():
            if symbol.is_Symbol and symbol not in select_dependent(self._definitions):
                formula = formula.xreplace({definition: symbol})
        if self.marginal.kind == "line" and self.marginal.form == "closed":
            return formula.replace(lambda node: isinstance(node, _SAMPLE_SUMS), self._express_sum)
        return formula

    def _express_sum(self, node: sp.Sum | sp.Product) -> sp.Expr:
        """A sum or product over the sample in terms of the statistics, if they determine it."""
        with suppress(UndecidedError):
            statistics = SampleStatistics(self._definitions, self.marginal.family)
            if isinstance(node, sp.Sum):
                return statistics.express_sum(node)
            return statistics.express_product(node)
        return node

    def _prove_equal(self, derived: sp.Expr, claimed: sp.Expr) -> bool:
        return derived == claimed or next(self._find_unproved(derived, claimed), None) is None

    def _find_unproved(self, derived: sp.Expr, claimed: sp.Expr) -> Iterator[Region]:
        nodes = sp.Tuple(derived, claimed).atoms(*_REDUCTIONS, *_OPAQUE_TYPES)
        nodes = {node for node in nodes if node.has(y)}
        derived = self._replace_opaque_nodes(derived, True)
        claimed = self._replace_opaque_nodes(claimed, False)
        # An order statistic can equal y on a whole interval, so then no value of y is isolated.
        is_explicit = all(isinstance(node, Component) and node.args[0] == y for node in nodes)
        future = [y, *(self._variables.get(node, y) for node in nodes)] if is_explicit else []
        for domain in self._build_domains():
            yield from domain.find_unproved(
                lambda region: are_equal_densities(region, derived, claimed, future)
            )

    def _build_domains(self) -> Iterator[Region]:
        """One region for each value of a statistic that is a sign."""
        substitutions, conditions = describe_domain(self.marginal)
        signs = [s for s, value in self._definitions.items() if isinstance(value, sp.sign)]
        for values in itertools.product((sp.S.One, -sp.S.One), repeat=len(signs)):
            cases = substitutions | dict(zip(signs, values, strict=True))
            yield Region(
                cases, (self._replace_opaque_nodes(condition, True) for condition in conditions)
            )

    def _replace_opaque_nodes(self, expr: sp.Basic, is_derived: bool) -> sp.Basic:
        """`expr` with a variable in place of each node that the algebra has no rules for."""
        nodes = sp.preorder_traversal(expr)
        replacements = {}
        for node in nodes:
            if isinstance(node, (*_REDUCTIONS, *_OPAQUE_TYPES)):
                nodes.skip()
                if node not in self._variables:
                    self._variables[node] = self._create_variable(node, is_derived)
                replacements[node] = self._variables[node]
        return expr.xreplace(replacements)

    def _create_variable(self, node: sp.Expr, is_derived: bool) -> sp.Expr:
        """A symbol that is not declared real makes the algebra raise UndecidedError."""
        if not isinstance(node, _REDUCTIONS):
            facts = (fact for fact in ("positive", "nonnegative") if getattr(node, f"is_{fact}"))
            return (
                sp.Dummy(**{next(facts, "real"): True})
                if is_derived or node.is_real
                else sp.Dummy()
            )
        if not is_derived:
            return self._match_reduction(node)
        self._derived_reductions.append(node)
        if self.marginal.form == "closed":
            term = self._replace_opaque_nodes(node.function, True)
            is_product = isinstance(node, sp.Product)
            signs = (1,) if is_product else (0, 1)
            if all(domain.prove_sign(term, *signs) for domain in self._build_domains()):
                return sp.Dummy(**{"positive" if is_product else "nonnegative": True})
        return sp.Dummy(real=True)

    def _match_reduction(self, node: sp.Expr) -> sp.Expr:
        """The variable of a sum, product or integral in q* with equal limits and an equal term."""
        for derived in self._derived_reductions:
            if len(node.limits) != len(derived.limits) or not isinstance(derived, node.func):
                continue
            renaming = dict(zip(node.variables, derived.variables, strict=True))
            term, limits = (
                node.function.xreplace(renaming),
                sp.Tuple(*node.limits).xreplace(renaming),
            )
            is_captured = any(a != b and node.has(b) for a, b in renaming.items())
            if is_captured or limits != sp.Tuple(*derived.limits):
                continue
            if self._prove_equal(derived.function, term):
                return self._variables[derived]
            if isinstance(node, sp.Product) and self._prove_equal(derived.function, 1 / term):
                return 1 / self._variables[derived]
        return sp.Dummy()


def are_equal_densities(
    region: Region, reference: sp.Expr, other: sp.Expr, variables: Collection[sp.Symbol]
) -> bool:
    """Equality, except where `reference` changes branch or `other` divides by zero.

    Both exceptions cover only isolated values of `variables`, which have no probability.
    """
    if region.is_isolated_zero(find_switching_functions(reference, *variables), variables):
        return True
    region.assume_defined(reference)
    try:
        return region.are_equal(reference, other)
    except PoleError:
        divisors = (power.base for power in other.atoms(sp.Pow) if not power.exp.is_positive)
        return region.is_isolated_zero(divisors, variables)


def _unroll_reductions(expr: sp.Basic) -> sp.Basic:
    """Write out each sum and product that has a small, fixed number of terms."""
    replacements = {}
    for node in expr.atoms(sp.Sum, sp.Product):
        (index, first, last), *others = node.limits
        is_fixed = not others and first.is_Integer and last.is_Integer
        if is_fixed and 0 <= last - first < _MAX_UNROLLED_TERMS:
            terms = (node.function.xreplace({index: sp.S(k)}) for k in range(first, last + 1))
            replacements[node] = (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*terms)
    return expr.xreplace(replacements)
