"""A user's group on the line as a built-in group, in another coordinate and other parameters."""

from collections.abc import Sequence

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Domain
from minimaxsym.checker.formulas import Interval
from minimaxsym.checker.monotone import MonotoneMap
from minimaxsym.checker.nodes import Values, substitute, y, z
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.statement import (
    HAAR_PRIORS,
    FamilyStatement,
    are_equal_intervals,
    read_user_group,
)


class GroupReduction:
    """The `stated` family, and the `reduced` one, whose group has the built-in `parameters`."""

    def __init__(
        self,
        stated: FamilyStatement,
        reduced: FamilyStatement,
        fields: schema.ReductionFields,
        parameters: Sequence[sp.Symbol],
    ) -> None:
        if isinstance(stated.group, str) or "period" in stated.group or reduced.dim != 1:
            raise RejectedError("only a user's group on the line has a reduction")
        if stated.scope.names != reduced.scope.names or stated.data_range != reduced.data_range:
            raise RejectedError("the reduction changes the constants or the domain of Y")
        self.stated, self.reduced, self.fields = stated, reduced, fields
        self._action, self._ranges = read_user_group(stated.group, stated)
        if {*map(len, (self._ranges, fields["element"], fields["inverse"]))} != {len(parameters)}:
            raise RejectedError("the reduction changes the number of parameters")
        # Here a scale is a real parameter, since it may have either sign.
        self._symbols = {p.name: sp.Dummy(real=True) for p in parameters}
        self._scales = [self._symbols[p.name] for p in parameters if p.is_positive]
        self._user_scope = stated.scope.declare_names((p.name, p) for p in self._ranges)
        element = map(self._user_scope.read_formula, fields["element"])
        inverse = map(reduced.scope.bind_names(self._symbols).read_formula, fields["inverse"])
        self._element = dict(zip(self._symbols.values(), element, strict=True))
        self._inverse = dict(zip(self._ranges, inverse, strict=True))

    def check_equivalence(self, image: Interval, domain: Domain) -> None:
        """Prove that the two families have the same observations, and corresponding priors."""
        in_group = self._check_parameters(domain)
        formula = self.reduced.scope.bind_names({"z": z}).read_formula(self.fields["coordinate"])
        scale = sp.Mul(*map(self._element.get, self._scales))
        shift = sp.Add(*(value for key, value in self._element.items() if key not in self._scales))
        in_group.restrict_variable(z, image).require_equal(
            substitute(self._action, {z: formula}),
            substitute(formula, {z: shift + scale * z}),
            "the user's group acts on the coordinate as the built-in group",
        )
        self._check_coordinate(MonotoneMap(formula, z, image, domain), domain)
        self._check_priors(in_group)

    def _check_parameters(self, domain: Domain) -> Domain:
        """The two sets of parameters are in bijection. Returns the domain of the user's."""
        sizes = [scale**2 if self.reduced.is_signed else scale for scale in self._scales]
        in_group, gaps = domain, []
        for parameter, (lower, upper) in self._ranges.items():
            in_group = in_group.restrict_variable(parameter, (lower, upper))
            gaps += [parameter - lower] * (lower != -sp.oo) + [upper - parameter] * (upper != sp.oo)
        if self.reduced.is_signed:  # a map of scale 0 is not an element
            in_group = in_group.assume_positive(*(substitute(s, self._element) for s in sizes))
        _check_left_inverse(self._element, self._inverse, sizes, in_group)
        _check_left_inverse(self._inverse, self._element, gaps, domain.assume_positive(*sizes))
        return in_group

    def _check_coordinate(self, coordinate: MonotoneMap, domain: Domain) -> None:
        """The coordinate carries the reduced support, density and transform to the stated ones."""
        stated, reduced, formula = self.stated, self.reduced, coordinate.formula
        factor = reduced.scope.read_formula(self.fields["factor"])
        part = MonotoneMap(formula, z, reduced.support, domain)
        domain.require_statement(
            lambda case: (
                case.are_positive(factor)
                and are_equal_intervals(
                    part.map_interval(reduced.support, case), stated.support, case
                )
            ),
            "the coordinate maps one support onto the other",
        )
        density = substitute(stated.density, {z: formula}) * coordinate.jacobian
        domain.restrict_variable(z, reduced.support).require_statement(
            lambda case: (
                case.decide_sign(z) == 0 or case.are_equal(density, factor * reduced.density)
            ),
            "the two base densities correspond",
        )
        domain.restrict_variable(y, reduced.data_range).require_equal(
            stated.transform,
            substitute(formula, {z: reduced.transform}),
            "the transforms correspond",
        )

    def _check_priors(self, in_group: Domain) -> None:
        """Haar measures do not depend on the parameters; a formula gains their Jacobian."""
        stated, reduced = self.stated.prior_text, self.reduced.prior_text
        if stated in HAAR_PRIORS or reduced in HAAR_PRIORS:
            if stated != reduced:
                raise RejectedError("the reduction changes the prior")
            return
        sizes = {name: abs(s) if s in self._scales else s for name, s in self._symbols.items()}
        prior = substitute(
            self.reduced.scope.bind_names(sizes).read_formula(reduced), self._element
        )
        jacobian = sp.Matrix([*self._element.values()]).jacobian([*self._ranges])
        prior *= abs(jacobian.det(method="laplace"))
        in_group.require_equal(
            self._user_scope.read_formula(stated), prior, "the priors correspond"
        )


def _check_left_inverse(
    forward: Values, backward: Values, positive: Sequence[sp.Expr], domain: Domain
) -> None:
    """`forward` makes each formula in `positive` positive, and `backward` undoes it."""
    domain.require_statement(
        lambda case: (
            case.are_positive(*(substitute(value, forward) for value in positive))
            and all(case.are_equal(substitute(v, forward), p) for p, v in backward.items())
        ),
        "reduction.element and reduction.inverse are a bijection between the two groups",
    )
