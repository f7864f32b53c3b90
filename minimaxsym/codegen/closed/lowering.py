"""The driver for a closed form: a program that lowers and emits each function on first use."""

import ast
from functools import cached_property, reduce

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.differences import Increment
from minimaxsym.codegen.closed.relaxation import hoist_invariants, relax_precision
from minimaxsym.codegen.closed.state import TOTAL_SIZE, StateLayout
from minimaxsym.codegen.closed.tails import PROBABILITY, TailLowering
from minimaxsym.codegen.closed.terms import merge_exponentials
from minimaxsym.codegen.emission import emit_function
from minimaxsym.codegen.nodes import Position, branch, call, create_variable, less, less_equal
from minimaxsym.codegen.program import Program
from minimaxsym.codegen.runtime import CodeCache
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import x

_STEP, _SIGN = create_variable("u"), create_variable("sign")


class ClosedProgram(Program):
    """The functions of one closed form.

    `core` is the sample size and the fields that one future value needs; `full` adds the
    carrier's. The method `_emit_NOUN` emits the functions VERB_NOUN and VERB_NOUN__VARIANT.
    """

    def __init__(self, marginal: MarginalLikelihood) -> None:
        super().__init__()
        self.marginal, self.layout = marginal, StateLayout(marginal)
        self.stabilizer, self.y = self.layout.stabilizer, self.layout.point
        self.core, self.full = self.layout.core, self.layout.full
        self.parameter_groups["state"] = [symbol.name for symbol in (_SIGN, *self.core)]
        self.code_cache = CodeCache(self)

    @cached_property
    def tails(self) -> TailLowering:
        return TailLowering(self.layout)

    def find_function(self, name: str) -> ast.FunctionDef | None:
        noun = name.partition("__")[0].partition("_")[2]
        if name not in self.functions and hasattr(self, f"_emit_{noun}"):
            getattr(self, f"_emit_{noun}")()
        return super().find_function(name)

    _add_function = emit_function

    def _emit_term(self) -> None:
        """compute_term__K(fields before K, y): what the field K reduces."""
        for index, field in enumerate(self.layout.fields):
            term = self.stabilizer.lower_value(field.term)
            self._add_function(f"compute_term__{index}", [*self.full[1 : index + 1], self.y], term)

    def _emit_terms(self) -> None:
        """compare_terms__K(fields up to K, y): y's term minus that of the argmax field K."""
        for index, field in enumerate(self.layout.fields):
            if field.reduction == "argmax":
                excess = field.term - field.term.xreplace({self.y: field.symbol})
                parameters = [*self.full[1 : index + 2], self.y]
                value = self.stabilizer.lower_value(excess)
                self._add_function(f"compare_terms__{index}", parameters, value)

    def _emit_state(self) -> None:
        """create_state__core(y): the core state of one value."""
        state = sp.Tuple(*self.layout.build_initial_state().values())
        self._add_function("create_state__core", [self.y], state[: len(self.core)])

    def _emit_states(self) -> None:
        """merge_states(full, full), merge_states__core(core, core), …__value(core, y)."""
        merged = sp.Tuple(TOTAL_SIZE, *(field.build_merged() for field in self.layout.fields))
        block, size = list(self.layout.block_symbols.values()), len(self.core)
        point = dict(zip(block, self.layout.build_initial_state().values(), strict=True))
        appended = merged[:size].xreplace(point)
        self._add_function("merge_states", [*self.full, *block], merged)
        self._add_function("merge_states__core", [*self.core, *block[:size]], merged[:size])
        self._add_function("merge_states__value", [*self.core, self.y], appended)

    def _emit_conditions(self) -> None:
        """check_conditions(core): whether each condition holds; check_conditions__all(core)."""
        conditions = (c.positive.xreplace(self.layout.values) for c in self.marginal.constraints)
        tests = [*map(self.stabilizer.lower_positivity, conditions)]
        has_enough = less(self.marginal.min_observations - 1, self.core[0])
        self._add_function("check_conditions", self.core, sp.Tuple(*tests))
        self._add_function("check_conditions__all", self.core, _conjoin_tests([has_enough, *tests]))

    def _emit_domain(self) -> None:
        """check_domain__closed(y), and check_domain__open(y), which needs a finite position."""
        position = self.stabilizer.lower_value(Position(self.y))
        for name, order, value in (("closed", less_equal, self.y), ("open", less, position)):
            test = _conjoin_tests([*self._build_domain_tests(order), call("isfinite", value)])
            self._add_function(f"check_domain__{name}", [self.y], test)

    def _emit_logpdf(self) -> None:
        """compute_logpdf(core, y)."""
        value = self._extend_to_infinity(_restrict_support(*self._logpdf), -sp.oo, -sp.oo)
        self._add_function("compute_logpdf", [*self.core, self.y], value)

    def _emit_logpdf_term(self) -> None:
        """compute_logpdf_term__size(m) + …__data(core, y) is the log density at a finite y."""
        tests, value = self._logpdf
        terms = value.args[0] if value.func == nodes.group else value
        size_term, data_term = terms.as_independent(*self.core[1:], self.y, as_Add=True)
        data_term = _restrict_support(tests, data_term)
        self._add_function("compute_logpdf_term__size", self.core[:1], size_term)
        self._add_function("compute_logpdf_term__data", [*self.core, self.y], data_term)

    def _emit_fast_logpdf(self) -> None:
        """compute_fast_logpdf(*prepare_fast_logpdf(core), y): without guards against overflow."""
        self._add_hoisted_logpdf("fast_logpdf", self._logpdf[1])

    def _emit_relaxed_logpdf(self) -> None:
        """The same with cheaper logarithms; bound_relaxed_logpdf(core) is their error gain."""
        value, gain = relax_precision(self._logpdf[1], self.y)
        self._add_hoisted_logpdf("relaxed_logpdf", value)
        self._add_function("bound_relaxed_logpdf", self.core, gain)

    def _add_hoisted_logpdf(self, noun: str, value: sp.Expr) -> None:
        if tests := self._logpdf[0]:
            value = call("restrict_support", _conjoin_tests(tests), value)
        invariants, body = hoist_invariants(value, self.y)
        self._add_function(f"prepare_{noun}", self.core, sp.Tuple(*invariants))
        self._add_function(f"compute_{noun}", [*invariants.values(), self.y], body)

    def _emit_log_integrand(self) -> None:
        """compute_log_integrand(y, u, sign, core): the position's log density, at u from y's."""
        position, stabilizer = Position(self.y) + _STEP, self.stabilizer
        sign = _SIGN if stabilizer.is_two_sided else stabilizer.lower_sign_at(self.y)
        tests, value = self._lower_one_step(position, sign)
        value = stabilizer.lower_value(value + position if stabilizer.is_logarithmic else value)
        parameters = [self.y, _STEP, _SIGN, *self.core]
        self._add_function("compute_log_integrand", parameters, _restrict_support(tests, value))

    def _emit_joint_logpdf(self) -> None:
        """compute_joint_logpdf(core, full state of a block): log q* of the block."""
        increment, block = self.layout.build_block_increment(), self.layout.block_symbols
        log_carrier = nodes.BLOCK_SIZE * self.layout.log_carrier.xreplace(block)
        value = self.stabilizer.lower_value(
            increment.compute_log_delta(self._marginal_value) + log_carrier
        )
        value = _restrict_support(self._build_condition_tests(increment), value)
        self._add_function("compute_joint_logpdf", [*self.core, *block.values()], value)

    def _emit_log_marginal(self) -> None:
        """compute_log_marginal(full)."""
        value = self.stabilizer.lower_log(self._marginal_value.xreplace(self.layout.values))
        value += self.core[0] * self.layout.log_carrier
        self._add_function("compute_log_marginal", self.full, self.stabilizer.lower_value(value))

    def _emit_log_abs_x(self) -> None:
        """compute_log_abs_x(y): log |transform(y)|."""
        value = self.stabilizer.lower_log(self.stabilizer.substitute_observation(x, self.y))
        self._add_function("compute_log_abs_x", [self.y], self.stabilizer.lower_value(value))

    def _emit_log_mass(self) -> None:
        """compute_log_mass__below(core, y), …__above(core, y): each summed directly."""
        for side, upward in self._directions.items():
            value = self.tails.lower_log_mass(upward)
            self._add_function(f"compute_log_mass__{side}", [*self.core, self.y], value)

    def _emit_log_tail(self) -> None:
        """compute_log_tail__below(core, y), …__above(core, y): the log cdf and log sf."""
        parameters, transform = [*self.core, self.y], self.stabilizer.transform
        masses = [call(f"compute_log_mass__{side}", *parameters) for side in self._directions]
        for side, sign in (("below", 1), ("above", -1)):
            mass, opposite = masses[::sign]
            # A mass near one is more accurate as the complement of the opposite mass.
            complement = call("complement_log", opposite)
            value = branch(less(mass, -0.1), mass, complement)
            if not self.tails.is_closed:  # integrate the side that is likely the smaller first
                opposite_first = branch(less(opposite, -0.1), complement, mass)
                value = branch(less(0, sign * self._lower_slope()), value, opposite_first)
            elif len(self.tails.segments) == 1:
                value = mass
            at_lower, at_upper = (-sp.oo, sp.S.Zero)[::sign]
            if transform.upper.is_finite:
                value = branch(less_equal(transform.upper, self.y), at_upper, value)
            if transform.lower.is_finite:
                value = branch(less_equal(self.y, transform.lower), at_lower, value)
            value = self._extend_to_infinity(value, at_lower, at_upper)
            self._add_function(f"compute_log_tail__{side}", parameters, value)

    def _emit_small_tail(self) -> None:
        """invert_small_tail__below(core, p), …__above(core, p), for p ≤ 1/2."""
        for side, upward in self._directions.items():
            value = self.tails.lower_quantile(upward)
            self._add_function(f"invert_small_tail__{side}", [*self.core, PROBABILITY], value)

    def _emit_quantile(self) -> None:
        """compute_quantile__below(core, p), …__above(core, p): NaN unless 0 < p < 1."""
        p = create_variable("p")
        for side, opposite in (("below", "above"), ("above", "below")):
            small = call(f"invert_small_tail__{side}", *self.core, p)
            large = call(f"invert_small_tail__{opposite}", *self.core, 1 - p)
            value = branch(less_equal(p, 0.5), small, large)
            value = branch(nodes.logical_and(less(0, p), less(p, 1)), value, sp.nan)
            self._add_function(f"compute_quantile__{side}", [*self.core, p], value)

    def _emit_extent(self) -> None:
        """compute_extent(core): the scale of positions, and the x at each boundary of a piece."""
        values = (self.stabilizer.lower_value(boundary) for boundary in self._boundaries)
        self._add_function("compute_extent", self.core, sp.Tuple(self.tails.step_scale, *values))

    def _emit_edge(self) -> None:
        """compute_edge__lower(core), …__upper(core): the support's ends in x; …__scale(core)."""
        lower, *_, upper = map(self.stabilizer.lower_value, self._boundaries)
        for name, value in (("lower", lower), ("upper", upper), ("scale", self.tails.step_scale)):
            self._add_function(f"compute_edge__{name}", self.core, value)

    @property
    def _boundaries(self) -> list[sp.Expr]:
        pieces = self.marginal.pieces
        boundaries = [pieces[0].lower, *(piece.upper for piece in pieces)]
        return [*map(self.layout.substitute_fields, boundaries)]

    @cached_property
    def _marginal_value(self) -> sp.Expr:
        return merge_exponentials(self.marginal)

    @cached_property
    def _logpdf(self) -> tuple[list[sp.Expr], sp.Expr]:
        """The tests for the support of y, and its log density there."""
        stabilizer = self.stabilizer
        tests, value = self._lower_one_step(Position(self.y), stabilizer.lower_sign_at(self.y))
        value = stabilizer.lower_value(value + stabilizer.lower_log_jacobian(self.y))
        return [*self._build_domain_tests(less_equal), *tests], value

    @property
    def _directions(self) -> dict[str, bool]:
        """For each side of y, whether it is upward in x."""
        increasing = self.stabilizer.transform.increasing
        return {"below": not increasing, "above": increasing}

    def _extend_to_infinity(self, value: sp.Expr, lowest: sp.Expr, highest: sp.Expr) -> sp.Expr:
        """The value at finite y, the given limits at infinite y, and NaN at NaN."""
        limit = nodes.where(less(self.y, 0), lowest, nodes.where(less(0, self.y), highest, self.y))
        return branch(call("isfinite", self.y), value, limit)

    def _lower_slope(self) -> sp.Expr:
        """Positive where the density of the position increases with y."""
        stabilizer, sign = self.stabilizer, self.stabilizer.lower_sign_at(self.y)
        offset = stabilizer.lower_difference(self.y, self.core[1])
        distance = call("min", call("abs", offset), 1e300)
        step = nodes.group(self.tails.step_scale / 1000 + distance / 10**6)
        right, left = (
            call("compute_log_integrand", self.y, u, sign, *self.core) for u in (step, -step)
        )
        slope = nodes.where(nodes.equal(right, left), nodes.group(-offset), right - left)
        slope *= sign if stabilizer.is_logarithmic else 1
        return slope if stabilizer.transform.increasing else -slope

    def _lower_one_step(self, position: sp.Expr, sign: sp.Expr) -> tuple[list[sp.Expr], sp.Expr]:
        """The tests for the support, and the log density of x."""
        substitute = self.stabilizer.substitute_position
        terms = self.marginal.sufficient_statistics.evaluate_at().items()
        block = {symbol: substitute(term, position, sign) for symbol, term in terms}
        increment = self.layout.build_increment(block, sp.S.One)
        log_carrier = self.stabilizer.lower_log(substitute(self.marginal.carrier, position, sign))
        tests = self._build_condition_tests(increment)
        return tests, increment.compute_log_delta(self._marginal_value) + log_carrier

    def _build_condition_tests(self, increment: Increment) -> list[sp.Expr]:
        """The tests of the conditions that further values can violate."""
        symbols = [statistic.symbol for statistic in self.marginal.sufficient_statistics]
        sums = (c.positive for c in self.marginal.constraints if c.positive.is_Add)
        updated = (increment.substitute_new(total) for total in sums if total.has(*symbols))
        return [*map(self.stabilizer.lower_positivity, updated)]

    def _build_domain_tests(self, order: nodes.Operation) -> list[sp.Expr]:
        low, high = self.stabilizer.transform.lower, self.stabilizer.transform.upper
        return [order(low, self.y)] * (low != -sp.oo) + [order(self.y, high)] * (high != sp.oo)


def _conjoin_tests(tests: list[sp.Expr]) -> sp.Expr:
    return reduce(nodes.logical_and, tests)


def _restrict_support(tests: list[sp.Expr], log_density: sp.Expr) -> sp.Expr:
    """−∞ where a test fails, and for NaN, which is ∞ − ∞ from a log density that overflows."""
    value = nodes.where(nodes.equal(log_density, log_density), log_density, -sp.oo)
    return branch(_conjoin_tests(tests), value, -sp.oo) if tests else value
