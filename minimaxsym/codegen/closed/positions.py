"""Observations as positions on the line along which the group translates.

The position of y is x = transform(y) under a group with a location, and log |x| under scale
alone. Generated code stores untransformed observations and computes differences between their
positions, so that neither a large offset nor a large scale loses precision.
"""

from functools import cached_property

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.differences import FloatIncrement
from minimaxsym.codegen.closed.stabilization import Stabilizer
from minimaxsym.codegen.closed.terms import collect_terms, sum_coefficients
from minimaxsym.codegen.nodes import Position, create_variable, guard
from minimaxsym.families.family import Family
from minimaxsym.symbols import x, y

_TINY_WEIGHT = sp.Rational(1, 10**100)  # stands for a weight of zero, which has no logarithm


class PositionStabilizer(Stabilizer):
    """The rewrites, for one family's group and transform."""

    def __init__(self, family: Family) -> None:
        self.transform, self.is_logarithmic = family.transform, not family.group.has_location
        low, high = family.image
        self.x_sign = 1 if low == 0 else -1 if high == 0 else 0  # the sign of x, if it has one
        self.is_two_sided = self.is_logarithmic and not self.x_sign
        self._formula = self.transform.formula.rewrite(sp.atanh, sp.log)
        self._observations: list[sp.Expr] = []
        self.point = self.create_observation("y")

    def create_observation(self, name: str) -> sp.Dummy:
        """A new variable that holds a value of y."""
        assumptions = {"positive": True} if self.transform.lower.is_extended_nonnegative else {}
        self._observations.append(create_variable(name, **assumptions))
        return self._observations[-1]

    @property
    def direction(self) -> int:
        """1 if the position increases with y, -1 if it decreases, 0 if it is not monotone."""
        direction = self.x_sign if self.is_logarithmic else 1
        return direction if self.transform.increasing else -direction

    def lower_sign_at(self, observation: sp.Expr) -> sp.Expr:
        if not self.is_two_sided:
            return sp.Integer(self.x_sign or 1)
        return self.lower_sign(self.transform_observation(observation))

    def substitute_position(self, term: sp.Expr, position: sp.Expr, sign: sp.Expr) -> sp.Expr:
        """A formula in x, at a position on the given side of zero."""
        if not self.is_logarithmic:
            return term.xreplace({x: position})
        magnitude = sp.exp(position)
        substitution = {x: sign * magnitude, sp.Abs(x): magnitude, sp.sign(x): sign}
        for maximum in term.atoms(sp.Max):
            weights = [self.lower_value(part.xreplace({x: sign})) for part in maximum.args]
            weights = [weight or _TINY_WEIGHT for weight in weights]
            substitution[maximum] = magnitude * nodes.positive_part(nodes.fold_call("max", weights))
        return term.xreplace(substitution)

    def substitute_observation(self, term: sp.Expr, observation: sp.Expr) -> sp.Expr:
        """A formula in x, at an observation."""
        sign = self.lower_sign_at(observation)
        return self.substitute_position(term, Position(observation), sign)

    def lower_log_jacobian(self, observation: sp.Expr) -> sp.Expr:
        slope = self.transform.jacobian
        if self.is_logarithmic and self._formula.is_positive:
            relative = sp.powsimp(slope / self._formula).xreplace({y: observation})
            return self.lower_log(relative) + Position(observation)
        return self.lower_log(slope.xreplace({y: observation}))

    def lower_difference(self, observation: sp.Expr, reference: sp.Expr) -> sp.Expr:
        """The position of one observation minus that of another."""
        if observation == reference:
            return sp.S.Zero
        new, old, difference = self._difference_template
        return difference.xreplace({new: observation, old: reference})

    def lower_positions(self, positions: dict[sp.Expr, sp.Expr]) -> sp.Expr:
        # The reference is one of the sample's observations, where there is one.
        observations = (position.args[0] for position in positions)
        reference = min(observations, key=lambda v: (v == self.point, self._observations.index(v)))
        terms = [(c, self.lower_difference(p.args[0], reference)) for p, c in positions.items()]
        origin = self.transform_observation(reference)
        origin = self.lower_value(self.lower_log(origin) if self.is_logarithmic else origin)
        terms.append((sum_coefficients(list(positions.values())), origin))
        return sp.Add(*(self.scale_term(coefficient, term) for coefficient, term in terms))

    def scale_term(self, coefficient: sp.Expr, term: sp.Expr) -> sp.Expr:
        """The product, which is zero with the coefficient even where the term is log 0."""
        factor = self.lower_value(coefficient)
        if not self.is_logarithmic or coefficient.is_Number or coefficient.is_nonzero or term == 0:
            return factor * term
        return guard(factor * term, nodes.where(nodes.equal(factor, 0), 0, factor * term))

    def lower_exp(self, power: sp.Expr) -> sp.Expr:
        """Integer powers of x need no logarithms."""
        terms = collect_terms(power)
        degrees = {atom.args[0]: c for atom, c in terms.items() if atom.func == Position}
        is_power = self.is_logarithmic and self.transform.is_identity and len(degrees) == len(terms)
        if is_power and all(degree.is_Integer for degree in degrees.values()):
            factors = (nodes.positive(self.lower_value(abs(v))) ** k for v, k in degrees.items())
            return self.lower_value(sp.Mul(*factors))
        return super().lower_exp(power)

    def expand_positions(self, expr: sp.Expr) -> sp.Expr:
        """The expression with its positions written out."""

        def expand_position(observation: sp.Expr) -> sp.Expr:
            value = self.transform_observation(observation)
            return sp.log(abs(value)) if self.is_logarithmic else value

        return expr.replace(Position, expand_position)

    def transform_observation(self, observation: sp.Expr) -> sp.Expr:
        """x at an observation."""
        return self._formula.xreplace({y: observation})

    @cached_property
    def _difference_template(self) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        new, old = self.create_observation("new"), self.create_observation("old")
        increment = FloatIncrement(self, y, old, new)
        if self.is_logarithmic:
            log_ratio = increment.compute_log_delta(self._formula)
            return new, old, nodes.group(self.lower_value(log_ratio))
        difference = self.lower_value(increment.compute_delta(self._formula))
        if self._formula.has(sp.Pow, sp.exp) and self._formula.func != sp.log:
            direct = self.transform_observation(new) - self.transform_observation(old)
            difference = guard(difference, self.lower_value(direct))
        return new, old, difference
