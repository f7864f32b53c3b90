"""The families that `compare` is asked to rank."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from minimaxsym.api import Derivation, derive
from minimaxsym.data.observations import Observations
from minimaxsym.errors import MinimaxError
from minimaxsym.families.catalogue import CATALOGUE
from minimaxsym.families.unknown import count_improper_priors, find_unknown_constants
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.symbolic.build import derive_marginal
lazy from minimaxsym.predictive.shapes.form import read_priors

type FamilyOrName = str | Derivation
type Families = FamilyOrName | Iterable[FamilyOrName] | Mapping[str, FamilyOrName]


@dataclass(frozen=True)
class CandidateFamily:
    """A family with the values of its constants."""

    derivation: Derivation
    constants: dict[str, Any]

    @property
    def min_observations(self) -> int:
        improper_count = count_improper_priors(self.derivation.family, self.constants)
        return int(self.derivation.min_observations) + improper_count

    def fit_observations(self, data: Observations) -> Predictive:
        options: dict[str, Any] = {"counts": data.counts}
        if data.is_censored:
            options["upper_bounds"] = data.upper_bounds
            options["censoring"] = "type-ii" if data.is_equivariant else None
        return self.derivation.fit(data.lower_bounds, **options, **self.constants)

    def compute_log_marginals(self, samples: Array, upper_bounds: Array | None = None) -> Array:
        """log M of each row of values, or of intervals."""
        derivation, constants = self.derivation, self.constants
        if samples.shape[1] == 2 and self._pair_derivation:
            derivation, constants = self._pair_derivation, {}
        return derivation.fit(samples, upper_bounds=upper_bounds, axis=1, **constants).log_marginal

    def get_marginal_key(self, size: int) -> Hashable:
        """Equal for candidates whose marginals of so many values are equal."""
        if size == 2 and self._pair_derivation:
            return self._pair_derivation.family.transform
        return id(self)

    @cached_property
    def _pair_derivation(self) -> Derivation | None:
        """A closed family with the same marginal of two values, where this one needs quadrature.

        Location and scale take any pair to any other in the same order, and either order has the
        probability 1/2. So the marginal of a pair does not depend on the base density.
        """
        family, is_closed = self.derivation.family, self.derivation.form == "closed"
        if is_closed or family.group.name != "location-scale" or family.signed:
            return None
        unknown = find_unknown_constants(family, self.constants)
        if family.transform.formula.has(*unknown) or count_improper_priors(family, self.constants):
            return None
        values = family.bind_constants(self.constants | {c.name: 0.5 for c in unknown})
        transform = family.substitute_constants(values).transform
        return Derivation(derive_marginal(replace(derive("normal").family, transform=transform)))


def read_candidates(
    families: Families | None, constants: Mapping[str, object]
) -> dict[str, CandidateFamily]:
    """Each family under its name, with those of the constants that it has."""
    candidates = {}
    for name, derivation in _derive_families(families, constants).items():
        family = derivation.family
        if family.dim != 1 or derivation.guarantee is None or family.group.user_action:
            raise MinimaxError(
                "compare takes location and scale families on the line, without prior=, "
                f"not {name}."
            )
        if not family.is_independent:
            raise MinimaxError(
                f"compare takes independent errors, but {name} has correlation= or transition=."
            )
        values = {str(c): constants[str(c)] for c in family.constants if str(c) in constants}
        if find_unknown_constants(family, values):
            read_priors(family, values)
        else:
            family.bind_constants(values)
        candidates[name] = CandidateFamily(derivation, values)
    if unused := set(constants).difference(*(c.constants for c in candidates.values())):
        raise MinimaxError(f"None of these families has a constant {min(unused)!r}. Leave it out.")
    return candidates


def _derive_families(families: Any, constants: Mapping[str, object]) -> dict[str, Derivation]:
    if families is None:
        # Every constant must be given, since a default scale of 1 would depend on the units.
        catalogue = {
            name: derive(name)
            for name, entry in CATALOGUE.items()
            if entry.dim == 1 and entry.is_default_candidate
        }
        return {n: q for n, q in catalogue.items() if set(map(str, q.constants)) <= set(constants)}
    if isinstance(families, Mapping):
        named = {str(name): _derive_family(family) for name, family in families.items()}
    else:
        is_list = isinstance(families, Iterable) and not isinstance(families, str)
        derivations = list(map(_derive_family, families if is_list else [families]))
        named = {_format_label(derivation): derivation for derivation in derivations}
        if len(named) < len(derivations):
            raise MinimaxError("Two families have one name. Drop one, or name them in a dict.")
    if not named:
        raise MinimaxError("Name at least one family to compare.")
    return named


def _derive_family(family: FamilyOrName) -> Derivation:
    return family if isinstance(family, Derivation) else derive(family)


def _format_label(derivation: Derivation) -> str:
    """The catalogue name or the density, with any non-default group or transform."""
    family = derivation.family
    default = derive(family.name).family if family.name else None
    details = [family.group.name] * (not default or default.group.name != family.group.name)
    if not family.transform.is_identity and (not default or default.transform != family.transform):
        details.append(str(family.transform.formula))
    name = family.name or str(family.density)
    return f"{name} ({', '.join(details)})" if details else name
