"""The values that statistics can take, and other sums in terms of them, from their definitions."""

import itertools
from collections.abc import Mapping

import sympy as sp

from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.families.family import Family
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.notation import SampleMaximum, SampleMinimum, Y, i
from minimaxsym.symbols import m, x, y
from minimaxsym.verification.transformed import get_image_sign, rewrite_in_x

type _Values = dict[sp.Expr, sp.Expr]

_OBSERVATION = sp.Dummy("observation", real=True)  # transform(Y[i])


def describe_domain(marginal: MarginalLikelihood) -> tuple[_Values, list[sp.Basic]]:
    """The substitutions and conditions of a Region of all m, constants and statistics of q*."""
    definitions = marginal.definitions
    substitutions = select_dependent(definitions)
    conditions = [
        sp.Le(lower, upper)
        for (lower, first), (upper, second) in itertools.permutations(definitions.items(), 2)
        if (first.func, second.func, first.args) == (SampleMinimum, SampleMaximum, second.args)
    ]
    conditions += [value > 0 for symbol, value in substitutions.items() if symbol.is_positive]
    conditions += marginal.conditions[1:]  # the first is the bound on m
    substitutions[m] = marginal.min_observations - 1 + sp.Dummy(integer=True, positive=True)
    return substitutions, conditions


def select_dependent(definitions: Mapping[sp.Expr, sp.Expr]) -> _Values:
    """The statistics that are elementary formulas in other statistics."""
    opaque = (sp.Indexed, sp.MatrixSymbol, sp.Sum, sp.Product, SampleMinimum, SampleMaximum)
    return {s: value for s, value in definitions.items() if s.is_Symbol and not value.has(*opaque)}


class SampleStatistics:
    """Statistics of a sample of any size m on the line, defined by sums, minima and maxima.

    Summation is linear: a sum follows from the sums of the functions that its term expands into.
    """

    def __init__(self, definitions: Mapping[sp.Expr, sp.Expr], family: Family) -> None:
        self._transform, self._sign = family.transform, get_image_sign(family)
        self._value = self._sign * sp.Dummy(positive=True) if self._sign else sp.Dummy(real=True)
        self._definitions = {s: self._rewrite_term(value) for s, value in definitions.items()}
        self._known_sums: _Values = {sp.S.One: m}
        for symbol, definition in self._definitions.items():
            nodes = definition.atoms(sp.Sum, SampleMinimum, SampleMaximum)
            is_simple = len(nodes) <= 1 and all(node.args[1:] == ((i, 1, m),) for node in nodes)
            if definition.has(y) or not (symbol.is_Symbol and is_simple):
                raise UndecidedError
            for node in definition.atoms(sp.Sum):
                self._known_sums = self._solve_sums(symbol, node) | self._known_sums

    def express_sum(self, node: sp.Sum) -> sp.Expr:
        """A sum of a function of Y[i] over the sample, in terms of the statistics."""
        term = node.function
        if node.limits != ((i, 1, m),) or term.xreplace({Y[i]: y}).has(i) or term.has(y):
            raise UndecidedError
        if (term := self._rewrite_term(term)).has(y):
            raise UndecidedError
        return self._sum_term(term, self._known_sums)

    def express_product(self, node: sp.Product) -> sp.Expr:
        """A product of positive terms, as the exponential of the sum of their logarithms."""
        if node.limits != ((i, 1, m),) or node.function.xreplace({Y[i]: y}).has(i) or node.has(y):
            raise UndecidedError
        term = self._rewrite_term(node.function).xreplace({_OBSERVATION: self._value})
        if term.has(y) or not term.is_positive:
            raise UndecidedError
        return sp.exp(self._sum_term(sp.log(term), self._known_sums))

    def _rewrite_term(self, term: sp.Expr) -> sp.Expr:
        return rewrite_in_x(term.xreplace({Y[i]: y}), self._transform).xreplace({x: _OBSERVATION})

    def _solve_sums(self, symbol: sp.Expr, node: sp.Sum) -> _Values:
        """The sums of the functions in `node`, one of them in terms of the statistic `symbol`."""
        functions = [f for f in self._expand_term(node.function) if f != 1]
        functions.sort(key=lambda f: (f not in self._known_sums, sp.default_sort_key(f)))
        sums = {f: sp.Dummy(real=True) for f in functions} | self._known_sums
        sums[functions[-1]] = unknown = sp.Dummy(real=True)
        value = self._definitions[symbol].xreplace({node: self._sum_term(node.function, sums)})
        slope = value.diff(unknown)
        if slope == 0 or slope.has(unknown):
            raise UndecidedError
        return sums | {functions[-1]: (symbol - value.xreplace({unknown: 0})) / slope}

    def _sum_term(self, term: sp.Expr, sums: _Values) -> sp.Expr:
        coefficients = self._expand_term(term)
        if not coefficients.keys() <= sums.keys():
            raise UndecidedError
        return sp.Add(*(coefficient * sums[f] for f, coefficient in coefficients.items()))

    def _expand_term(self, term: sp.Expr) -> _Values:
        """The coefficient of each function of one observation."""
        coefficients: _Values = {}
        for part in sp.Add.make_args(sp.expand(term.xreplace({_OBSERVATION: self._value}))):
            coefficient, function = part.as_independent(*self._value.free_symbols, as_Add=False)
            function = sp.powsimp(function)
            coefficients[function] = coefficients.get(function, 0) + coefficient
        return coefficients
