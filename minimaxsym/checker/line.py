"""The marginal on the line or the circle: its likelihood by induction, and then its integrals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Case, Domain
from minimaxsym.checker.formulas import Interval
from minimaxsym.checker.nodes import (
    Branch,
    Values,
    build_maximum,
    build_minimum,
    m,
    substitute,
    y,
    z,
)
from minimaxsym.checker.proof import Proof, Step
from minimaxsym.checker.reduction import GroupReduction
from minimaxsym.checker.schema import RejectedError
from minimaxsym.checker.statement import (
    HAAR_PRIORS,
    HALF_LINE,
    REAL_LINE,
    FamilyStatement,
    are_equal_intervals,
    read_user_group,
)
from minimaxsym.checker.statistics import LineStatistics
from minimaxsym.checker.syntax import Tree, parse_text
from minimaxsym.checker.table import TableIntegral, is_ordered

_PARAMETER_KINDS = {
    "location": ("real",),
    "scale": ("positive",),
    "location-scale": ("real", "positive"),
}
_SIGN_DEFINITION = "sign(sum(Y[i], i = 1..m))"


class LineProof(Proof):
    """transform(Y) = location ± scale × Z. Under rotations, the location is an angle.

    If the scale has either sign and Z only one, all values share the sign `data_sign`, which the
    first statistic names; the proof is then checked once for each.
    """

    fields: schema.LineCertificate
    _image: Interval  # the values that transform(Y) can take

    def __init__(self, fields: schema.LineCertificate, data_sign: int = 0) -> None:
        self._stated_family = FamilyStatement(fields["family"])
        reduction = fields.get("reduction")
        family = FamilyStatement(reduction["family"]) if reduction else self._stated_family
        super().__init__(fields, family)
        self._data_sign, self.data_range = data_sign, family.data_range

    @staticmethod
    def list_data_signs(fields: schema.LineCertificate) -> tuple[int, ...]:
        is_named = (
            fields["statistics"] and fields["statistics"][0]["definition"] == _SIGN_DEFINITION
        )
        return (1, -1) if is_named else (0,)

    def list_marginal_steps(self) -> Iterator[Step]:
        yield "statement", self._check_statement
        yield "mass", self._check_mass
        yield "statistics", self._check_statistics
        yield "likelihood", self._check_likelihoods
        yield "integrals", self._check_integrals

    def describe_statistics(self, renaming: Values) -> Values:
        return self._sample.describe_values(renaming)

    def is_convergent(self, case: Case) -> bool:
        integrals = [*self._mass_integrals, *(i for part in self._parts for i in reversed(part))]
        return all(integral.find_values(case) is not None for integral in integrals)

    def is_degenerate(self, size: sp.Expr) -> bool:
        conditions = [substitute(c, self._sample.initial) for c in self.conditions]
        return size == 1 and self.restrict_future(self.constants_domain).prove_statement(
            lambda case: not case.are_positive(*conditions)
        )

    def is_supported(self, case: Case, statistics: Values) -> bool:
        intervals = ([substitute(e, statistics) for e in part[-1].interval] for part in self._parts)
        return any(is_ordered((lower, upper), case) for lower, upper in intervals)

    def restrict_future(self, domain: Domain) -> Domain:
        """Leave out a value that every scale fixes, and one where the transform changes branch."""
        domain = super().restrict_future(domain)
        excluded = [self.family.transform] * (self.family.group == "scale")
        excluded += [y] * self._jacobian.has(Branch)
        domain = domain.add_condition(lambda case: all(map(case.decide_sign, excluded)))
        if self._image == REAL_LINE:
            return domain
        sign = 1 if self._image == HALF_LINE else -1
        return replace(domain, positive=(*domain.positive, sign * self.family.transform))

    def parse_density(self, text: str) -> Tree:
        """For vectors, whose coordinates are independent, the factor of one coordinate."""
        tree, dim = parse_text(text), self.fields["family"]["dim"]
        if self.family.dim == 1:
            return tree
        match tree:
            case ("call", "product", factor, ("=", ("name", index), limits)):
                if (
                    limits == parse_text(f"1..{dim}")
                    and index[0] == "l"
                    and index not in self.scope.names
                ):
                    names = {s.name + suffix for s in self.statistics for suffix in ("", "_all")}
                    return _remove_index(factor, ("name", index), {"y", "Y", *names})
        raise RejectedError(f"a density of vectors must be a product over l = 1..{dim}")

    def _check_statement(self) -> None:
        family, statistics = self.family, self.fields["statistics"]
        scope = family.scope
        if self._data_sign:
            sign, *statistics = statistics
            if sign["update"] != sign["name"]:
                raise RejectedError("the update of the data's sign must be that sign")
            scope = scope.declare_names([(sign["name"], sp.S(self._data_sign))])
        self._sample = LineStatistics(statistics, scope.bind_names({"m": m}))
        self._constants_scope = scope
        self.scope, self.update = self._sample.scope, self._sample.update
        self.statistics = [*self._sample.definitions]
        self.read_conditions()
        self._read_group()
        domain, parameters = self.constants_domain, [*self._bounds]
        self.scope.declare_names((s.name, s) for s in (y, z, *parameters))
        self._prior = family.read_prior(parameters, *self._list_haar_densities())
        domain.require_statement(
            lambda case: case.are_positive(self._prior) and is_ordered(family.support, case),
            "the prior is positive and the support is not empty",
        )
        if family.dim != 1 and (family.group != "location" or family.prior_text not in HAAR_PRIORS):
            raise RejectedError("independent coordinates need the location group and a Haar prior")
        self._read_orientations(domain)
        self._jacobian = family.check_transform(self._image, domain)
        if reduction := self.fields.get("reduction"):
            groups = GroupReduction(self._stated_family, family, reduction, parameters)
            groups.check_equivalence(self._image, domain)
        if self._data_sign:
            self._image = self.data_range = _orient_interval(HALF_LINE, self._data_sign)

    def _read_group(self) -> None:
        """Set the location, the scale, and the bounds of each parameter."""
        family, group = self.family, self.family.group
        self._location, self._scale = sp.S.Zero, sp.S.One
        self._is_circle = not isinstance(group, str)
        if not isinstance(group, str):
            self._read_rotations(group)
            return
        if group not in _PARAMETER_KINDS or (family.is_signed and group == "location"):
            raise RejectedError(f"family.group={group!r:.40} is not a group on the line")
        parameters = family.create_parameters(*_PARAMETER_KINDS[group])
        self._bounds = {p: HALF_LINE if p.is_positive else REAL_LINE for p in parameters}
        if group != "scale":
            self._location = parameters[0]
        if group != "location":
            self._scale = parameters[-1]

    def _read_rotations(self, group: schema.UserGroup) -> None:
        family = self.family
        action, self._bounds = read_user_group(group, family)
        if "period" not in group or len(self._bounds) != 1 or "reduction" in self.fields:
            raise RejectedError("a user's group needs a reduction, or a period and one parameter")
        period = family.scope.read_formula(group["period"])
        ((angle, (first, last)),) = self._bounds.items()
        self._location = action - z
        speed, (lower, upper) = self._location.diff(angle), family.support
        is_linear = self._location.is_polynomial(angle) and not self._location.has(z)
        if not (is_linear and speed.is_number and family.transform == y):
            raise RejectedError("a group with a period must be a rotation, without a transform")
        self.constants_domain.require_statement(
            lambda case: (
                case.are_equal(abs(speed) * (last - first), period)
                and case.are_equal(upper - lower, period)
                and case.are_equal(substitute(family.density, {z: z + period}), family.density)
            ),
            "the parameter, the support and the density have the circle's period",
        )

    def _list_haar_densities(self) -> tuple[sp.Expr, sp.Expr]:
        """The right and the left one."""
        return 1 / self._scale, self._scale ** (-1 if self._location == 0 else -2)

    def _read_orientations(self, domain: Domain) -> None:
        """Set the sign of the scale in each part, and the values that transform(Y) can take."""
        family, side = self.family, 0
        if family.group == "scale":
            lower, upper = map(domain.decide_sign, family.support)
            side = 1 if lower >= 0 else -1 if upper <= 0 else 0
        if bool(self._data_sign) != bool(side and family.is_signed) or (
            self._data_sign and family.transform != y
        ):
            raise RejectedError("the data reveal a sign iff a one-sided Z has a signed scale")
        is_half_line = side and not family.is_signed
        self._image = _orient_interval(HALF_LINE, side) if is_half_line else REAL_LINE
        self._orientations = [1, -1] if family.is_signed else [1]
        if self._data_sign:
            self._orientations = [self._data_sign * side]
        if len(self.fields["parts"]) != len(self._orientations):
            raise RejectedError("parts must hold one item for each possible sign of the scale")

    def _check_mass(self) -> None:
        family, domain = self.family, self.constants_domain
        pieces = [TableIntegral(f, family.scope, z, None, domain) for f in self.fields["mass"]]
        starts = [*(piece.interval[0] for piece in pieces), family.support[1]]
        ends = [family.support[0], *(piece.interval[1] for piece in pieces)]
        domain.require_statement(
            lambda case: all(map(case.are_equal, starts, ends, strict=True)),
            "the ranges cover the support",
        )
        for piece in pieces:
            domain.restrict_variable(z, piece.interval).require_statement(
                lambda case: case.are_positive(family.density), "the base density is positive"
            )
            piece.check_value(family.density, domain)
        self._mass_integrals = pieces
        self.positive_values = (sp.Add(*(piece.value for piece in pieces)),)

    def _check_statistics(self) -> None:
        domain = self.restrict_future(self.constants_domain)
        self._sample.find_signs(domain)
        self._sample.check_update(domain)

    def _check_likelihoods(self) -> None:
        """By induction on m, for all samples: where the likelihood is positive, and its value."""
        family, sample = self.family, self._sample
        self.carrier = self._constants_scope.bind_names({"y": y}).read_formula(
            self.fields["carrier"]
        )
        scope = self.scope.declare_names((p.name, p) for p in self._bounds)
        domain = replace(self.constants_domain, positive=self.positive_values)
        domain = self.restrict_future(domain.add_substitutions(self.describe_statistics({})))
        self._parts, self._likelihoods = [], []
        for fields, orientation in zip(self.fields["parts"], self._orientations, strict=True):
            integrals = self._read_integrals(fields["integrals"])
            self._check_ranges(integrals, _orient_interval(family.support, orientation), domain)
            likelihood = scope.read_formula(fields["likelihood"])
            error = orientation * (family.transform - self._location) / self._scale
            density = substitute(family.density, {z: error}) * self._jacobian
            density /= self._scale * self.positive_values[0]
            lower, upper = REAL_LINE if self._is_circle else family.support
            gaps = [error - lower] * (lower != -sp.oo) + [upper - error] * (upper != sp.oo)
            inside = replace(domain, variable=None).assume_positive(*gaps)
            for statistics, before in ((sample.initial, 1), (sample.update, likelihood)):
                self._check_factor(substitute(likelihood, statistics), before * density, inside)
            self._parts.append(integrals)
            self._likelihoods.append(likelihood)

    def _check_factor(self, likelihood: sp.Expr, expected: sp.Expr, domain: Domain) -> None:
        def is_product(case: Case) -> bool:
            case.require_defined(self.carrier, likelihood)
            return case.are_equal(likelihood * self.carrier, expected)

        domain.require_statement(is_product, "each value multiplies the likelihood by its density")

    def _read_integrals(self, fields: Sequence[schema.IntegralFields]) -> list[TableIntegral]:
        if len(fields) != len(self._bounds):
            raise RejectedError("a part must hold one integral for each parameter")
        integrals, outer, domain = [], [*self._bounds], self.build_domain()
        for entry, (parameter, bounds) in zip(fields, self._bounds.items(), strict=True):
            outer.remove(parameter)
            scope = self.scope.declare_names((p.name, p) for p in outer)
            integrals.append(TableIntegral(entry, scope, parameter, bounds, domain))
        return integrals

    def _check_ranges(
        self, integrals: Sequence[TableIntegral], support: Interval, domain: Domain
    ) -> None:
        """The innermost range is the intersection of those that keep each value in `support`."""
        stated, sample = integrals[0].interval, self._sample
        single = self._bound_parameter(support, domain)

        def is_intersection(case: Case) -> bool:
            for end, own, combine in zip(
                stated, single, (build_maximum, build_minimum), strict=True
            ):
                expected = own if own.is_infinite or end.is_infinite else combine(end, own)
                if not (
                    case.are_equal(substitute(end, sample.initial), own)
                    and case.are_equal(substitute(end, sample.update), expected)
                ):
                    return False
            return True

        domain.require_statement(is_intersection, "the range is where the likelihood is positive")
        if len(integrals) == 2:
            lower, upper = stated
            width = support[1] - support[0]
            least = self._scale - (upper - lower) / width if width != sp.oo else sp.S.Zero
            domain.require_statement(
                lambda case: are_equal_intervals(integrals[1].interval, (least, sp.oo), case),
                "the scale's range is where the location's is not empty",
            )

    def _bound_parameter(self, support: Interval, domain: Domain) -> Interval:
        """The range of the first parameter in which the one value y is inside `support`."""
        x, (lower, upper) = self.family.transform, support
        if self._is_circle:
            return next(iter(self._bounds.values()))
        if self.family.group != "scale":
            start = x - self._scale * upper if upper != sp.oo else -sp.oo
            return start, x - self._scale * lower if lower != -sp.oo else sp.oo
        signs = [*map(self.constants_domain.decide_sign, support)]
        if signs == [-1, 1]:
            limits = (x / end for end in support if not end.is_infinite)
            return reduce(build_maximum, limits, sp.S.Zero), sp.oo
        inner, outer = (0, 1) if signs[1] > 0 else (1, 0)
        start = sp.S.Zero if support[outer].is_infinite else x / support[outer]
        return start, x / support[inner] if signs[inner] else sp.oo

    def _check_integrals(self) -> None:
        domain, values = self.build_domain(), []
        for integrals, likelihood in zip(self._parts, self._likelihoods, strict=True):
            integrand = likelihood * self._prior
            for integral, outer in zip(integrals, [*integrals[1:], None], strict=True):
                inner = (
                    domain.restrict_variable(outer.variable, outer.interval) if outer else domain
                )
                integral.check_value(integrand, inner)
                integrand = integral.value
            values.append(integrand)
        domain.require_statement(
            lambda case: case.has_value(self.marginal, sp.Add(*values)),
            "the marginal is the sum of the parts' integrals",
        )


def _orient_interval(interval: Interval, sign: int) -> Interval:
    return interval if sign > 0 else (-interval[1], -interval[0])


def _remove_index(tree: Tree, index: Tree, names: set[str]) -> Tree:
    """Write y[l], Y[i, l] and T(l), for the `names`, as y, Y[i] and T."""
    match tree:
        case ("[", ("name", "y"), last) if last == index:
            return "name", "y"
        case ("[", ("name", "Y"), ("name", "i"), last) if last == index:
            return tree[:-1]
        case ("call", name, last) if last == index and name in names:
            return "name", name
        case ("name", name) if name in names:
            raise RejectedError(f"{name} needs the index of a coordinate")
    return tuple(_remove_index(t, index, names) if isinstance(t, tuple) else t for t in tree)
