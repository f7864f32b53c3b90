"""Statistics of a sample on the line: sums, minima and maxima, and formulas in them."""

import itertools
from collections.abc import Mapping, Sequence

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.domain import Domain, state_sign
from minimaxsym.checker.formulas import Scope
from minimaxsym.checker.nodes import (
    Maximum,
    Minimum,
    Reduction,
    Total,
    Values,
    build_maximum,
    build_minimum,
    m,
    substitute,
    y,
)
from minimaxsym.checker.schema import RejectedError

_MAX_POWER, _MAX_TERMS = 4, 32


class LineStatistics:
    """`initial` holds each statistic of the one value y, and `update` each once y is added."""

    def __init__(self, fields: Sequence[schema.UpdatedStatistic], scope: Scope) -> None:
        self.definitions: Values = {}
        self.initial: Values = {m: sp.S.One}
        for entry in fields:
            definition = scope.allow_notation("sum", "min", "max").read_formula(entry["definition"])
            reductions = definition.atoms(Reduction)
            if any(node.args[1:] != (1, m) for node in reductions):
                raise RejectedError(f"{entry['name']:.40} must be defined over i = 1..m")
            symbol = sp.Symbol(entry["name"], real=True)
            scope = scope.declare_names([(symbol.name, symbol)])
            self.definitions[symbol] = definition
            terms = {node: substitute(node.args[0], self.initial) for node in reductions}
            self.initial[symbol] = substitute(definition, self.initial | terms)
        self.scope, future = scope, scope.bind_names({"y": y})
        updates = (future.read_formula(entry["update"]) for entry in fields)
        self.update = {m: m + 1, **dict(zip(self.definitions, updates, strict=True))}
        self.nonnegative: list[sp.Symbol] = []

    def check_update(self, domain: Domain) -> None:
        """Write each statistic, before and after y is added, in the same sums and extremes."""
        before: Values = {}
        after: Values = {m: m + 1}
        primitives: Values = {Total(1): m}
        for symbol, definition in self.definitions.items():
            old, new = {}, {}
            if isinstance(definition, Minimum | Maximum) and symbol in self.nonnegative:
                primitives.setdefault(
                    definition.func(definition.args[0]), sp.Dummy(nonnegative=True)
                )
            for node in definition.atoms(Reduction):
                old[node] = new[node] = sp.S.Zero
                for function, factor in self._split_reduction(node).items():
                    value = primitives.setdefault(node.func(function), sp.Dummy(real=True))
                    combine = {Minimum: build_minimum, Maximum: build_maximum}.get(
                        node.func, sp.Add
                    )
                    old[node] += substitute(factor, before) * value
                    new[node] += substitute(factor, after) * combine(value, function)
            before[symbol] = substitute(definition, before | old)
            after[symbol] = substitute(definition, after | new)
        for symbol in self.definitions:
            stated = substitute(self.update[symbol], before)
            domain.require_equal(stated, after[symbol], f"the update of {symbol} is right")

    def find_signs(self, domain: Domain) -> None:
        """Record the statistics whose terms are never negative, for the values y of `domain`."""
        for symbol, definition in self.definitions.items():
            factor, node = definition.as_independent(Reduction, as_Add=False)
            if not (isinstance(node, Reduction) and factor.is_positive):
                continue
            term = node.args[0]
            if domain.prove_statement(state_sign(term, 0, 1)):
                self.nonnegative.append(symbol)
            if isinstance(definition, Minimum | Maximum):
                gap = (term - symbol) * (1 if isinstance(definition, Minimum) else -1)
                domain = domain.add_condition(state_sign(gap, 0, 1))

    def describe_values(self, renaming: Mapping[sp.Expr, sp.Expr]) -> Values:
        """Substitutions that cover the statistics of every sample, under a `renaming`."""
        values = {symbol: sp.Dummy(nonnegative=True) for symbol in self.nonnegative}
        for (low, first), (high, second) in itertools.permutations(self.definitions.items(), 2):
            if (first.func, second.func, first.args) == (Minimum, Maximum, second.args):
                values[high] = low + sp.Dummy(nonnegative=True)
        values |= {s: value for s, value in self.definitions.items() if not value.has(Reduction)}
        return {substitute(s, renaming): substitute(v, renaming) for s, v in values.items()}

    def _split_reduction(self, node: Reduction) -> Values:
        """The term as Σ factor × function of y. Only a sum's factors may depend on the sample."""
        term = node.args[0]
        if isinstance(node, Total):
            return self._expand_term(term)
        if term.has(m, *self.definitions):
            raise UndecidedError(f"the term of {node!s:.60} depends on the sample")
        return {term: sp.S.One}

    def _expand_term(self, term: sp.Expr) -> Values:
        if not term.has(y):
            return {sp.S.One: term}
        expansion: Values = {}
        if term.is_Add:
            pairs = [pair for part in term.args for pair in self._expand_term(part).items()]
        elif term.is_Mul or (term.is_Pow and term.exp in range(2, _MAX_POWER + 1)):
            halves = term.as_two_terms() if term.is_Mul else (term.base, term / term.base)
            products = itertools.product(*(self._expand_term(half).items() for half in halves))
            pairs = [(f * g, a * b) for (f, a), (g, b) in products]
        elif term.has(m, *self.definitions):
            raise UndecidedError(f"the term {term!s:.60} is not a polynomial in the statistics")
        else:
            pairs = [(term, sp.S.One)]
        if len(pairs) > _MAX_TERMS:
            raise UndecidedError(f"a sum expands into more than {_MAX_TERMS} terms")
        for function, factor in pairs:
            expansion[function] = expansion.get(function, 0) + factor
        return expansion
