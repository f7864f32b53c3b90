"""The steps that every proof shares: from the marginal to q*, and where the result holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.domain import Case, Domain
from minimaxsym.checker.formulas import Interval, Scope
from minimaxsym.checker.nodes import (
    Maximum,
    Minimum,
    SampleProduct,
    Values,
    m,
    n,
    substitute,
    y,
)
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.statement import FamilyStatement
from minimaxsym.checker.syntax import Tree, list_subtrees, parse_text

type Step = tuple[str, Callable[[], None]]  # a name, and the function that checks it

_MAX_SAMPLE_SIZE = 100_000
_SWITCHES = ("if", "min", "max", "abs", "sign")


class Proof(ABC):
    """A subclass proves that `marginal` times the product of `carrier` is the Haar integral."""

    # Set by a subclass's steps.
    scope: Scope  # the constants, m and the statistics
    statistics: Sequence[sp.Symbol]
    update: Values  # m and the statistics, once y has joined the sample
    carrier: sp.Expr  # in y
    data_range: Interval

    def __init__(self, fields: schema.Certificate, family: FamilyStatement) -> None:
        self.fields, self.family = fields, family
        self.positive_values: tuple[sp.Expr, ...] = ()  # proved positive under the conditions

    @abstractmethod
    def list_marginal_steps(self) -> Iterator[Step]:
        """The steps that establish `marginal`. The first calls `read_conditions`."""

    @abstractmethod
    def describe_statistics(self, renaming: Values) -> Values:
        """Substitutions that cover the statistics of every sample, under a `renaming`."""

    @abstractmethod
    def is_convergent(self, case: Case) -> bool:
        """Whether the conditions of every integral hold."""

    @abstractmethod
    def is_degenerate(self, size: sp.Expr) -> bool:
        """Whether it is proved that no sample of this size meets the conditions."""

    def is_supported(self, case: Case, statistics: Values) -> bool:
        """Whether some parameters give a sample with these statistics a positive likelihood."""
        return True

    def parse_density(self, text: str) -> Tree:
        return parse_text(text)

    def interpret_notation(self, established: sp.Expr, stated: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Two formulas with real variables in place of their functions of vectors."""
        return established, stated

    def generate_steps(self) -> Iterator[Step]:
        yield from self.list_marginal_steps()
        yield "conditions", self._check_conditions
        yield "ratio", self._check_ratio
        yield "joint density", self._check_joint_density

    def read_conditions(self) -> None:
        self.conditions = [*map(self.scope.read_inequality, self.fields["conditions"])]
        size = self.fields["min_observations"]
        self.min_size = (
            self.family.scope.read_formula(size) if isinstance(size, str) else sp.S(size)
        )
        offset = self.min_size - sum(self.min_size.free_symbols & self.family.dim.free_symbols)
        if not (offset.is_Integer and abs(offset) < _MAX_SAMPLE_SIZE and self.min_size.is_positive):
            raise RejectedError(
                "min_observations must be a positive integer, or dim plus an integer"
            )
        self.marginal = self.scope.read_formula(self.fields["marginal"])

    @property
    def constants_domain(self) -> Domain:
        """The constants that meet the conditions."""
        conditions = (c for c in self.conditions if not c.has(m, *self.statistics))
        return Domain().assume_positive(*conditions)

    def build_domain(self, conditions: Sequence[sp.Expr] | None = None) -> Domain:
        """All constants, sample sizes and statistics that meet the conditions."""
        substitutions = self.describe_statistics({})
        if self.min_size != 1:
            substitutions[m] = self.min_size - 1 + sp.Dummy(integer=True, positive=True)
        if conditions is not None:
            return Domain(substitutions).assume_positive(*conditions)
        return Domain(substitutions, (), self.positive_values).assume_positive(*self.conditions)

    def restrict_future(self, domain: Domain) -> Domain:
        return domain.restrict_variable(y, self.data_range)

    def _check_conditions(self) -> None:
        """No condition is stronger than the integrals need, except that a statistic is not 0."""
        for index, condition in enumerate(self.conditions):
            others = self.build_domain(self.conditions[:index] + self.conditions[index + 1 :])
            subject = f"the condition {self.fields['conditions'][index]:.60} is needed"
            others.require_statement(partial(self._is_needed, condition), subject)
        if self.is_degenerate(self.min_size):
            raise RejectedError("no sample of min_observations values meets the conditions")
        if self.min_size != 1 and not self.is_degenerate(self.min_size - 1):
            smaller = self.build_domain(self.conditions).add_substitutions({m: self.min_size - 1})
            smaller.require_statement(
                lambda case: not self.is_convergent(case), "min_observations is the least such size"
            )

    def _is_needed(self, condition: sp.Expr, case: Case) -> bool:
        least_sign = 0 if condition in self.statistics else 1
        return case.decide_sign(condition) >= least_sign or not self.is_convergent(case)

    def _check_ratio(self) -> None:
        tree = self.parse_density(self.fields["density"])
        density = self.scope.bind_names({"y": y}).evaluate_tree(tree)
        domain = replace(self.build_domain(), variable=y)
        ratio = substitute(self.marginal, self.update) / self.marginal * self.carrier
        self._check_quotient(density, ratio, self.update, self.restrict_future(domain), "density")
        if _has_cases(tree):
            for gap in self._list_gaps(y, y):
                domain.assume_positive(-gap).require_equal(
                    density, sp.S.Zero, "the density is 0 outside family.domain"
                )

    def _check_joint_density(self) -> None:
        pooled = {s: sp.Symbol(f"{s.name}_all", real=True) for s in self.statistics}
        scope = self.scope.declare_names((s.name, s) for s in (n, *pooled.values()))
        tree = self.parse_density(self.fields["joint_density"])
        joint = scope.allow_notation("min", "max", "product").evaluate_tree(tree)
        low, high, carriers = (sp.Dummy(real=True) for _ in range(3))
        future = (m + 1, m + n)
        values = {Minimum(y, *future): low, Maximum(y, *future): high}
        values |= {Minimum(-y, *future): -high, Maximum(-y, *future): -low}
        for node in joint.atoms(SampleProduct):
            if node.args[1:] == future:
                self._check_carrier(node.args[0])
                values[node] = carriers
        joint, renaming = substitute(joint, values), {m: m + n, **pooled}
        ratio = substitute(self.marginal, renaming) / self.marginal
        gaps, domain = self._list_gaps(low, high), self.build_domain()
        inside = domain.add_substitutions(self.describe_statistics(renaming))
        inside = inside.assume_positive(*gaps, *map(pooled.get, self._check_positive_statistics()))
        # Adding a value keeps the conditions, as the ratio's step has shown, or leaves the support.
        conditions = [substitute(condition, renaming) for condition in self.conditions]
        inside = inside.add_condition(
            lambda case: not self.is_supported(case, renaming) or case.are_positive(*conditions)
        )
        ratio *= 1 if self.carrier == 1 else carriers
        self._check_quotient(joint, ratio, renaming, inside, "joint_density")
        for gap in gaps if _has_cases(tree) else ():
            domain.assume_positive(-gap).require_equal(
                joint, sp.S.Zero, "the joint density is 0 outside family.domain"
            )

    def _check_positive_statistics(self) -> list[sp.Expr]:
        """Prove that the statistics that the conditions make positive stay so, and return them."""
        positive = [condition for condition in self.conditions if condition in self.statistics]
        updates = [self.interpret_notation(self.update.get(s, s), s)[0] for s in positive]
        constants = [c for c in self.conditions if not c.has(m, *self.statistics)]
        self.restrict_future(self.build_domain(positive + constants)).require_statement(
            lambda case: case.are_positive(*updates), "a positive statistic stays positive"
        )
        return positive

    def _check_carrier(self, stated: sp.Expr) -> None:
        carrier, stated = self.interpret_notation(self.carrier, stated)
        self.restrict_future(replace(self.constants_domain, variable=y)).require_statement(
            lambda case: case.has_value(stated, carrier),
            "each future value contributes the stated factor to the joint density",
        )

    def _check_quotient(
        self, stated: sp.Expr, ratio: sp.Expr, larger: Values, domain: Domain, field: str
    ) -> None:
        """`ratio` is the marginal of a sample with the statistics `larger` over the marginal."""
        ratio, stated = self.interpret_notation(ratio, stated)
        conditions = [substitute(condition, larger) for condition in self.conditions]
        conditions = [self.interpret_notation(condition, stated)[0] for condition in conditions]

        def is_ratio(case: Case) -> bool:
            if not self.is_supported(case, larger):
                return case.are_equal(stated, sp.S.Zero)
            if not case.are_positive(*conditions):
                raise UndecidedError
            return case.has_value(stated, ratio)

        domain.require_statement(is_ratio, f"{field} is the ratio of the marginals")

    def _list_gaps(self, low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
        """What is positive if the values from `low` to `high` lie in the range of the data."""
        lower, upper = self.data_range
        return [low - lower] * (lower != -sp.oo) + [upper - high] * (upper != sp.oo)


def _has_cases(tree: Tree) -> bool:
    """A formula without cases is stated for the values that Y can take, as a claim is."""
    names = (part[1].lower() if part[0] == "call" else part[0] for part in list_subtrees(tree))
    return any(name in _SWITCHES for name in names)
