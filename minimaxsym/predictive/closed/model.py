"""A closed form with values for its constants: its executable, and checks on data and states."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
lazy import sympy as sp

from minimaxsym.codegen.runtime import Executable, Target
from minimaxsym.data.observations import read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.transform import NumericTransform
from minimaxsym.numerics.vectorize import Value
from minimaxsym.predictive.binding import BoundMarginal, lowered_property
lazy from minimaxsym.codegen.closed.lowering import ClosedProgram
lazy from minimaxsym.codegen.closed.state import Reduction
lazy from minimaxsym.codegen.compiler import compile_transform
lazy from minimaxsym.codegen.evaluator import evaluate_constant
lazy from minimaxsym.families.family import ConstantValues, Family
lazy from minimaxsym.numerics.precision import PreciseFunction, private_context
lazy from minimaxsym.predictive.export.fitted import export_line_fit
lazy from minimaxsym.predictive.export.line import build_line_program
lazy from minimaxsym.predictive.export.program import ClosedParts, PredictionProgram
lazy from minimaxsym.predictive.naming import NameTemplate
lazy from minimaxsym.symbolic.build import derive_marginal
lazy from minimaxsym.symbolic.conditions import (
    ALL_ZERO_MESSAGE,
    TIED_MESSAGE,
    build_sample_size_error,
)
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.symbols import m

type State = tuple[Value, ...]  # the sample size, then the fields: arrays for several samples
type _Reduction = Reduction  # an alias, because a named tuple would resolve the lazy import


class FieldReduction(NamedTuple):
    """How one field of the state is computed, with the names of its generated functions."""

    kind: _Reduction
    term: str
    comparison: str  # for an argmax, whose terms can tie by rounding


class ModelStructure(NamedTuple):
    """What the checks and the reductions need to know of the marginal and its program."""

    reductions: list[_Reduction]
    core_size: int
    lower: float
    upper: float
    zero_is_possible: bool
    is_logarithmic: bool
    is_two_sided: bool
    has_location: bool
    has_scale: bool
    condition_messages: list[str]


class ClosedModel:
    """What all fits of one family with the same constants share.

    The first `core_size` items of a state predict one value. All `full_size` give the marginal.
    """

    def __init__(self, bound: BoundMarginal) -> None:
        self.bound, self.lowered = bound, bound.lowered
        structure, self.min_observations = self.structure, bound.min_observations
        self.core_size, self.full_size = structure.core_size, len(structure.reductions) + 1
        self._constant_values: dict[str, float] = {}
        self.executable = Executable(self._get_source, self.evaluate_constants, self.lowered)
        self.lower, self.upper = structure.lower, structure.upper
        self.zero_is_possible = structure.zero_is_possible
        # Under a location group, the endpoints of the transform's domain map to infinity.
        self._is_domain_closed = self.zero_is_possible and structure.is_logarithmic
        self._domain_test = f"check_domain__{'closed' if self._is_domain_closed else 'open'}"
        self._excludes_zero = structure.is_two_sided and not self.zero_is_possible
        self.is_bounded = self._excludes_zero or self.lower > -np.inf or self.upper < np.inf
        self.reductions = [
            FieldReduction(reduction, f"compute_term__{k}", f"compare_terms__{k}")
            for k, reduction in enumerate(structure.reductions)
        ]
        self.core_reductions = self.reductions[: self.core_size - 1]

    @property
    def marginal(self) -> MarginalLikelihood:
        return self.bound.marginal

    @property
    def constants(self) -> ConstantValues:
        return self.bound.constants

    @property
    def family(self) -> Family:
        """The family, with numbers for its constants."""
        return self.bound.family

    @cached_property
    def closed_program(self) -> ClosedProgram:
        return _lower_marginal(self.marginal)

    @lowered_property
    def structure(self) -> ModelStructure:
        program, family, constants = self.closed_program, self.marginal.family, self.constants
        self._validate_constants()
        return ModelStructure(
            [field.reduction for field in program.layout.fields],
            len(program.core),
            evaluate_constant(family.transform.lower, constants),
            evaluate_constant(family.transform.upper, constants),
            bool(self.marginal.zero_is_possible.xreplace(constants)),
            program.stabilizer.is_logarithmic,
            program.stabilizer.is_two_sided,
            family.group.has_location,
            family.group.has_scale,
            [condition.message for condition in self.marginal.constraints],
        )

    @lowered_property
    def has_closed_tails(self) -> bool:
        return self.closed_program.tails.is_closed

    @lowered_property
    def has_closed_quantile(self) -> bool:
        return self.has_closed_tails and self.marginal.family.transform.inverse is not None

    @lowered_property
    def transform(self) -> NumericTransform:
        return compile_transform(self.family.transform, self.family.image)

    @lowered_property
    def statistic_formulas(self) -> list[PreciseFunction]:
        """m and each statistic, as functions of a core state."""
        formulas, core = self.closed_program.layout.formulas, self.closed_program.core
        symbols = self._statistic_symbols
        return [PreciseFunction(formulas[s].xreplace(self.constants), core) for s in symbols]

    @lowered_property
    def name_template(self) -> NameTemplate | None:
        if (name := self.marginal.name) is None:
            return None
        name = name.map_formulas(lambda formula: formula.xreplace(self.constants))
        return NameTemplate(name, self._statistic_symbols)

    def describe_state(self, core: State) -> str:
        """The name of one sample's predictive, with numbers for its parameters."""
        if self.name_template is None:
            return self.bound.generic_name
        with private_context(60) as context:
            statistics = [formula(context, *core) for formula in self.statistic_formulas]
            return self.name_template.fill_parameters(context, statistics)

    def evaluate_constants(self) -> dict[str, float]:
        """The value of each named constant of the functions emitted so far."""
        for expr, name in list(self.closed_program.constants.items()):
            if name not in self._constant_values:
                self._constant_values[name] = evaluate_constant(expr, self.constants)
        return self._constant_values

    def contains_range(self, minimum: float, maximum: float) -> bool:
        """A fast sufficient test, from their extremes, that the family can produce some values."""
        return self.lower < minimum and maximum < self.upper and not self._excludes_zero

    def contains_values(self, values: Array) -> Array:
        """The mask of the values that the family can produce."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self.executable.array[self._domain_test](values), values.shape)

    def validate_values(self, values: Array) -> None:
        """Raise if the family cannot produce one of the finite `values`."""
        if not self.is_bounded or self.contains_range(values.min(), values.max()):
            return
        if (is_valid := self.contains_values(values)).all():
            return
        value = values[~is_valid].flat[0]
        if self.lower < value < self.upper:
            reason = "its density there is zero or infinite"
        else:
            relation = "between" if self._is_domain_closed else "strictly between"
            reason = f"its values lie {relation} {self.lower:g} and {self.upper:g}"
        raise MinimaxError(
            f"this family cannot produce the value {float(value)!r}: {reason}; "
            "check the data, or choose another family"
        )

    def validate_state(self, state: State, allow_ties: bool = False) -> None:
        """Raise unless the state defines a predictive."""
        if state[0] < self.min_observations:
            raise build_sample_size_error(int(state[0]), self.min_observations)
        if not all(np.isfinite(field).all() for field in state):
            raise MinimaxError(
                "the data are too large or too far apart for floating point; rescale them"
            )
        tests = self.executable.call_tuple("check_conditions", *state[: self.core_size])
        for message, holds in zip(self.structure.condition_messages, tests, strict=True):
            if not np.all(holds) and not (
                allow_ties and message in (TIED_MESSAGE, ALL_ZERO_MESSAGE)
            ):
                index = np.argwhere(np.logical_not(holds))[0].tolist() if np.ndim(holds) else []
                prefix = f"in sample {', '.join(map(str, index))}, " if index else ""
                raise MinimaxError(prefix + message)

    def merge_states(self, first: State, second: State) -> State:
        """The full state of two samples together."""
        return self.executable.call_tuple("merge_states", *first, *second)

    def append_value(self, core: State, y: Value) -> State:
        """The core state after one more value."""
        value = y if np.ndim(y) else float(y)
        return self.executable.call_tuple("merge_states__value", *core, value)

    def build_program(self, with_quadrature: bool = True) -> PredictionProgram:
        """The formulas, and quadrature for censored data."""
        closed = ClosedParts(self.closed_program, self.evaluate_constants, self._domain_test)
        return build_line_program(
            self.marginal, self.constants, closed, with_quadrature=with_quadrature
        )

    def export_state(
        self, core: State, sample: tuple[object, object] | None, language: str, name: str
    ) -> str:
        """Source that starts from `core`. One value stands in for a sample that was not kept."""
        fields = dict(zip((s.name for s in self.closed_program.core), core, strict=True))
        observations = read_observations(*sample or (np.ravel(core[1])[:1],))
        return export_line_fit(
            self.build_program(), self.marginal, observations, language, name, fields
        )

    @property
    def _statistic_symbols(self) -> list[sp.Expr]:
        return [m, *(statistic.symbol for statistic in self.marginal.sufficient_statistics)]

    def _get_source(self, target: Target, name: str) -> str:
        return self.closed_program.code_cache.get_source(target, name)

    def _validate_constants(self) -> None:
        for condition in self.marginal.constraints:
            is_constant = condition.positive.free_symbols <= set(self.constants)
            if is_constant and not evaluate_constant(condition.positive, self.constants) > 0:
                raise MinimaxError(condition.message)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore_model, (self.marginal.family, tuple(self.constants.items()))


get_closed_model = lru_cache(128)(ClosedModel)


@lru_cache(64)
def _lower_marginal(marginal: MarginalLikelihood) -> ClosedProgram:
    """All values of the constants share one program."""
    return ClosedProgram(marginal)


@lru_cache(32)
def _restore_model(family: Family, constants: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> ClosedModel:
    """A pickle holds the family alone; a process derives it once, however many it loads."""
    return ClosedModel(BoundMarginal.from_constants(derive_marginal(family), dict(constants)))
