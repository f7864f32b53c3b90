"""The statement of a family: what a certificate is about."""

from collections.abc import Sequence

import sympy as sp

from minimaxsym.checker import schema
from minimaxsym.checker.domain import Case, Domain
from minimaxsym.checker.formulas import Interval, Scope
from minimaxsym.checker.monotone import MonotoneMap
from minimaxsym.checker.nodes import m, n, y, z
from minimaxsym.checker.schema import RejectedError

REAL_LINE: Interval = (-sp.oo, sp.oo)
HALF_LINE: Interval = (sp.S.Zero, sp.oo)
HAAR_PRIORS = ("right Haar", "jeffreys")
ASSUMPTIONS = ("integer", "positive", "negative", "nonnegative", "nonpositive", "nonzero", "real")
_MAX_DIMENSION = 10_000


class FamilyStatement:
    """The fields of a `schema.Statement` as formulas. `scope` holds the constants and the dim."""

    def __init__(self, fields: schema.Statement) -> None:
        self.group, self.is_signed = fields["group"], fields["signed"]
        self.parameter_names, self.prior_text = fields["parameters"], fields["prior"]
        constants = [_create_constant(*item) for item in fields["constants"].items()]
        self.dim = _read_dimension(fields["dim"])
        symbols = [*constants, *self.dim.free_symbols]
        Scope().declare_names((s.name, s) for s in (*symbols, m, n, y, z))
        self.scope = Scope({symbol.name: symbol for symbol in symbols})
        self.density = self.scope.bind_names({"z": z}).read_formula(fields["density"])
        self.transform = self.scope.bind_names({"y": y}).read_formula(fields["transform"])
        self.support = self.scope.read_interval(fields["support"])
        self.data_range = self.scope.read_interval(fields["domain"])
        self._constants = constants

    def create_parameters(self, *assumptions: str) -> list[sp.Symbol]:
        """One symbol for each name in the field `parameters`."""
        if len(self.parameter_names) != len(assumptions):
            raise RejectedError(f"family.parameters must hold {len(assumptions)} names")
        pairs = zip(self.parameter_names, assumptions, strict=True)
        return [sp.Symbol(name, **{assumption: True}) for name, assumption in pairs]

    def read_prior(self, parameters: Sequence[sp.Symbol], *haar_densities: sp.Expr) -> sp.Expr:
        """The stated formula, or one of `haar_densities`: the right and the left one."""
        scope = self.scope.declare_names((p.name, p) for p in parameters)
        priors = dict(zip(HAAR_PRIORS, haar_densities, strict=True))
        prior = priors.get(self.prior_text) or scope.read_formula(self.prior_text)
        statement = sp.Tuple(prior, self.density, self.transform, *self.support)
        if unused := [c for c in self._constants if not statement.has(c)]:
            raise RejectedError(f"the family does not use the constant {unused[0]!s:.40}")
        return prior

    def check_transform(self, image: Interval, domain: Domain) -> sp.Expr:
        """Prove that the transform maps the values of Y onto `image`, and return its Jacobian."""
        transform = MonotoneMap(self.transform, y, self.data_range, domain)
        domain.require_statement(
            lambda case: are_equal_intervals(
                transform.map_interval(self.data_range, case), image, case
            ),
            "the transform maps family.domain onto the values that the model can take",
        )
        return transform.jacobian


def are_equal_intervals(first: Interval, second: Interval, case: Case) -> bool:
    return all(map(case.are_equal, first, second, strict=True))


def read_user_group(
    group: schema.UserGroup, family: FamilyStatement
) -> tuple[sp.Expr, dict[sp.Symbol, Interval]]:
    """The action on z, and the range of each parameter."""
    names = [parameter["name"] for parameter in group["parameters"]]
    if names != family.parameter_names or family.is_signed or family.dim != 1:
        raise RejectedError("family.parameters, signed or dim do not match the user's group")
    symbols = family.create_parameters(*["real"] * len(names))
    scope = family.scope.declare_names((s.name, s) for s in (z, *symbols))
    ranges = (family.scope.read_interval(parameter["range"]) for parameter in group["parameters"])
    return scope.read_formula(group["action"]), dict(zip(symbols, ranges, strict=True))


def _create_constant(name: str, assumptions: str) -> sp.Symbol:
    words = assumptions.split(" ")
    if not (set(words) <= set(ASSUMPTIONS) and words[:-1] in ([], ["integer"])):
        raise RejectedError(f"{assumptions!r:.40} is not an assumption on the constant {name:.40}")
    return sp.Symbol(name, **dict.fromkeys(words, True))


def _read_dimension(text: str) -> sp.Expr:
    if text.isidentifier():
        return sp.Symbol(text, integer=True, positive=True)
    dim = Scope().read_formula(text)
    if not (dim.is_Integer and 1 <= dim <= _MAX_DIMENSION):
        raise RejectedError(f"family.dim={text!r:.40} is not a name, or from 1 to {_MAX_DIMENSION}")
    return dim
