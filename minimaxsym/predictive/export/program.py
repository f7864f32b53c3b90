"""The program of a family on the line or the circle: the library, with that family's settings."""

import ast
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.closed.lowering import ClosedProgram
from minimaxsym.codegen.closed.positions import PositionStabilizer
from minimaxsym.codegen.emission import emit_function, format_expression
from minimaxsym.codegen.expressions import ExpressionLowering
from minimaxsym.codegen.library import settings as default_settings
from minimaxsym.codegen.program import Program, parse_function
from minimaxsym.codegen.specialization import specialize_function
from minimaxsym.families.family import Family
from minimaxsym.symbols import x, y, z

Z, SHAPE = nodes.create_variable("z"), nodes.create_variable("shape")
_X, _Y, _ORIGIN = map(nodes.create_variable, ("x", "y", "origin"))
_MODEL = ("state", "lower", "upper", "pivot", "scale", "rate", "shape")
PRECISION_SETTINGS = [
    name
    for name in vars(default_settings)
    if name.startswith("GRID_") or name.endswith(("TOLERANCE", "ROUNDING_ERROR", "NARROW_LOGIT"))
]


class ClosedParts(NamedTuple):
    """A closed form's functions, and what binds them to the values of its constants."""

    program: ClosedProgram
    get_constants: Callable[[], Mapping[str, float]]
    domain_test: str


class PredictionProgram(Program):
    """`family` has values for its constants, except perhaps for the one that `shape` names."""

    def __init__(self, family: Family, shape: sp.Symbol | None, inline_numbers: bool) -> None:
        super().__init__(inline_numbers)
        self.family, self.shape = family, shape
        self.closed: ClosedParts | None = None
        self.critical_points: list[sp.Expr] = []  # the base density's breakpoints and modes
        self.lowering = ExpressionLowering({z: Z, x: _X, y: _Y} | ({shape: SHAPE} if shape else {}))
        self.parameter_groups["model"] = [*_MODEL[: None if shape else -1]]
        defaults = vars(default_settings).items()
        self.settings = {k: repr(v) for k, v in defaults if k.isupper() and k != "TABLE"}
        if not inline_numbers:  # the precision is chosen later
            for name in PRECISION_SETTINGS:
                del self.settings[name]
        self._specialized: dict[str, ast.FunctionDef] = {}

    def find_function(self, name: str) -> ast.FunctionDef | None:
        if name not in self._specialized:
            function, settings = super().find_function(name), self.settings
            if self.closed and (function is None or name == "compute_log_integrand"):
                function = self.closed.program.find_function(name)
                settings = {key: repr(value) for key, value in self.closed.get_constants().items()}
            if function is None:
                return None
            unused = None if self.shape else "shape"
            self._specialized[name] = specialize_function(function, settings, unused)
        return self._specialized[name]

    def update_settings(self, **values: sp.Expr | str | float) -> None:
        """Each value is source text, a number, or an expression in the shape."""
        for name, value in values.items():
            assert name in self.settings, name
            self.settings[name] = self.format_value(value)

    def format_value(self, value: sp.Expr | str | float) -> str:
        if isinstance(value, sp.Expr) and not (value.is_Integer or value.is_infinite):
            return format_expression(self, [SHAPE], self.lowering.lower_value(value))
        return (
            value
            if isinstance(value, str)
            else repr(value if type(value) is bool else float(value))
        )

    def define_function(self, header: str, *lines: str) -> None:
        function = parse_function("\n ".join([f"def {header}:", *lines]))
        self.functions[function.name] = function

    def emit_formula(self, name: str, parameters: Sequence[sp.Dummy], value: sp.Expr) -> None:
        emit_function(self, name, parameters, value)

    def add_transform(self, has_origin: bool) -> None:
        """With `has_origin`, x is measured from its value at the origin."""
        family, lower = self.family, self.lowering.lower_value
        transform, (low, high) = family.transform, family.image
        is_relative = has_origin and not transform.is_identity
        has_inverse = transform.inverse is not None and not transform.inverse.has(sp.erfinv)
        self.update_settings(
            DOMAIN_LOWER=transform.lower,
            DOMAIN_UPPER=transform.upper,
            DIRECTION=1 if transform.increasing else -1,
            X_SIGN=1 if low == 0 else -1 if high == 0 else 0,
            IS_IDENTITY=transform.is_identity,
            HAS_INVERSE=has_inverse,
        )
        x_origin = lower(transform.formula).xreplace({_Y: _ORIGIN}) if is_relative else sp.S.Zero
        self.emit_formula("compute_x_origin", [_ORIGIN], x_origin)
        self.emit_formula("compute_x", [_Y, _ORIGIN], lower(transform.formula) - x_origin)
        if is_relative and self.inline_numbers:
            stabilizer = PositionStabilizer(family)
            point, origin = stabilizer.point, stabilizer.create_observation("origin")
            direct = (lower(transform.formula) - x_origin).xreplace({_Y: point, _ORIGIN: origin})
            difference = nodes.guard(stabilizer.lower_difference(point, origin), direct)
            self.emit_formula("compute_x", [point, origin], difference)
        if has_inverse:
            inverse = lower(transform.inverse).xreplace({_X: nodes.group(_X + x_origin)})
            self.emit_formula("compute_y", [_X, _ORIGIN], inverse)
        log_slope = self.lowering.lower_signed_log(transform.jacobian).log_abs
        self.emit_formula("compute_log_slope", [_Y], log_slope)

    def add_closed_form(self, closed: ClosedParts) -> None:
        """Use the formulas for as long as no observation is censored."""
        self.closed, program = closed, closed.program
        fields = {symbol.name: f"state.{symbol.name}" for symbol in program.core}
        core, define = ", ".join(fields.values()), self.define_function
        self.parameter_groups |= program.parameter_groups
        self.update_settings(
            IS_CLOSED=True,
            HAS_CLOSED_QUANTILE=program.tails.is_closed and self.settings["HAS_INVERSE"] == "True",
            HAS_FORMULA_LIMITS=not all(c.is_necessary for c in program.marginal.constraints),
        )
        tests = [f"check_conditions__all({core})", *(f"isfinite({f})" for f in fields.values())]
        define("check_closed_state(state)", f"return {' and '.join(tests)}")
        define("check_closed_value(y)", f"return {closed.domain_test}(y)")
        define("compute_closed_logpdf(state, y)", f"return compute_logpdf({core}, y)")
        for name, callee in (("compute", "compute_log_tail"), ("invert", "invert_small_tail")):
            define(
                f"{name}_closed_tail(state, value, side)",
                f"if side > 0: return {callee}__above({core}, value)",
                f"return {callee}__below({core}, value)",
            )
        define(
            "find_closed_end(state, side)",
            f"return compute_edge__upper({core}) if side > 0 else compute_edge__lower({core})",
        )
        define("estimate_closed_spread(state)", f"return compute_edge__scale({core})")
        for name, original in (
            ("create_row", "create_state__core"),
            ("append_row", "merge_states__value"),
        ):
            function = self.find_function(original)
            assert function
            self.functions[name] = function = copy.deepcopy(
                specialize_function(function, fields, None)
            )
            function.name = name
            function.args.args = [*map(ast.arg, ["state", "y"][name == "create_row" :])]
