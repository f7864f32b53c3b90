"""A marginal likelihood on the line with values for its constants, and what is lowered from it.

Lowered values hold no data and load without SymPy, so the command line keeps them between runs.
With all that a fit needs among them, the marginal is never derived.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, wraps
from typing import Protocol

from minimaxsym.predictive.form import Constants, NumericForm
lazy from minimaxsym.codegen.compiler import compile_expression
lazy from minimaxsym.codegen.targets.numpy import CompiledFunction
lazy from minimaxsym.families.family import ConstantValues, Family
lazy from minimaxsym.posterior.line.family import NumericFamily
lazy from minimaxsym.posterior.line.lowering import lower_family
lazy from minimaxsym.posterior.line.statistics import StatisticsReader
lazy from minimaxsym.predictive.parameters import CompiledParameters, compile_parameters
lazy from minimaxsym.symbolic.haar import has_exact_coverage
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbols import x

type LoweredValues = dict[Hashable, object]


class _HasLoweredValues(Protocol):
    lowered: LoweredValues


def lowered_property[S: _HasLoweredValues, T](compute: Callable[[S], T]) -> cached_property[T]:
    """A cached property that is also kept in, and first looked up in, the instance's `lowered`."""

    @wraps(compute)
    def get_value(instance: S) -> T:
        if compute.__name__ not in instance.lowered:
            instance.lowered[compute.__name__] = compute(instance)
        return instance.lowered[compute.__name__]  # type: ignore[return-value]

    return cached_property(get_value)


class BoundMarginal:
    """`derive` is called, and `settings` are checked, when a symbolic member is first read."""

    def __init__(
        self, derive: Callable[[], MarginalLikelihood], settings: Constants, lowered: LoweredValues
    ) -> None:
        self._derive, self._settings, self.lowered = derive, settings, lowered

    @classmethod
    def from_constants(
        cls,
        marginal: MarginalLikelihood,
        constants: ConstantValues,
        numeric_family: NumericFamily | None = None,
    ) -> BoundMarginal:
        """From exact values. `numeric_family` replaces the family's own."""
        lowered: LoweredValues = {"numeric_family": numeric_family} if numeric_family else {}
        bound = cls(lambda: marginal, {}, lowered)
        bound.constants = constants
        return bound

    @cached_property
    def marginal(self) -> MarginalLikelihood:
        return self._derive()

    @cached_property
    def constants(self) -> ConstantValues:
        return self.marginal.family.bind_constants(self._settings)

    @cached_property
    def family(self) -> Family:
        """The family, with numbers for its constants."""
        family = self.marginal.family
        return family.substitute_constants(self.constants) if self.constants else family

    @lowered_property
    def is_closed(self) -> bool:
        return self.marginal.form == "closed"

    @lowered_property
    def generic_name(self) -> str:
        family = self.marginal.family
        return f"{family.name or family.group.name} predictive"

    @lowered_property
    def exact_coverage(self) -> bool:
        return has_exact_coverage(self.family)

    @lowered_property
    def formula_messages(self) -> tuple[str, ...]:
        """The errors for data or constants that quadrature may cover, but the formula does not."""
        return tuple(c.message for c in self.marginal.constraints if not c.is_necessary)

    @lowered_property
    def min_observations(self) -> int:
        return self.marginal.min_observations

    @lowered_property
    def numeric_family(self) -> NumericFamily:
        return lower_family(self.family, self.min_observations)

    @lowered_property
    def parameters(self) -> CompiledParameters:
        return compile_parameters(self.family)

    @lowered_property
    def log_abs_inverse(self) -> CompiledFunction | None:
        """log |y| as a function of x, if the transform's inverse has a formula."""
        inverse = self.family.transform.inverse
        return None if inverse is None else compile_expression(inverse, [x], "log_abs")

    @lowered_property
    def statistics_reader(self) -> StatisticsReader:
        return StatisticsReader(self.marginal, self.constants, self.numeric_family)

    def replace_numeric_family(self, numeric_family: NumericFamily) -> BoundMarginal:
        """A copy that shares all else."""
        bound = object.__new__(BoundMarginal)
        vars(bound).update(vars(self), numeric_family=numeric_family)
        return bound

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_constants, (self.marginal, self.constants, self.numeric_family)


class LineForm(NumericForm):
    """Binds each recent choice of the constants once. A bound marginal brings its own."""

    def __init__(self, marginal: MarginalLikelihood | BoundMarginal) -> None:
        self._marginal = marginal
        self._get_cached_bound = lru_cache(64, typed=True)(self._create_bound)

    def _bind_constants(self, constants: Constants) -> BoundMarginal:
        try:
            return self._get_cached_bound(**constants)
        except TypeError:  # not hashable; binding it says what is wrong
            return self._create_bound(**constants)

    def _create_bound(self, /, **constants: object) -> BoundMarginal:
        if isinstance(marginal := self._marginal, BoundMarginal):
            return marginal
        return BoundMarginal.from_constants(marginal, marginal.family.bind_constants(constants))
