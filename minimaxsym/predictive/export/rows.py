"""Programs whose state is a few statistics, which one row at a time updates."""

from collections.abc import Mapping, Sequence

import sympy as sp

from minimaxsym.codegen import nodes
from minimaxsym.codegen.emission import format_expression
from minimaxsym.codegen.export import export_program
from minimaxsym.codegen.expressions import ExpressionLowering
from minimaxsym.codegen.targets.unit import ExportUnit, list_columns
from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.predictive.export.line import ENTRIES
from minimaxsym.predictive.export.program import PredictionProgram
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m


class RowProgram(PredictionProgram):
    """`inputs` has the length of each argument of a row, or 0 for a scalar; the last is y."""

    entries: Sequence[str] = ENTRIES

    def __init__(
        self, marginal: MarginalLikelihood, values: ConstantValues, inputs: dict[str, int]
    ) -> None:
        """`values` are those of the constants, and of a symbolic dimension."""
        super().__init__(marginal.family.substitute_constants(values), None, True)
        self.marginal, self.values, self.inputs = marginal, values, inputs
        self.columns, self.fields = list_columns(inputs, "{}{}"), ["m"]
        self.add_transform(has_origin=False)
        row = ", ".join(self.columns)
        tests = [f"isfinite({column})" for column in self.columns]
        tests += [f"isfinite(transform_value({c}, 0.0))" for c in self.columns if c[0] == "y"]
        self.define_function(f"check_value({row})", f"return {' and '.join(tests)}")
        bits = f"return evaluate_logpdf(state, {row}) / -log(2.0)"
        self.define_function(f"evaluate_code_length(state, {row})", bits)

    def export_source(
        self, language: str, name: str, heading: str, fields: Mapping[str, float] | None = None
    ) -> str:
        """`fields` is the initial state, if it is not empty."""
        initial = {field: (fields or {}).get(field, 0.0) for field in self.fields}
        sizes = (f"\n\nIn each row, {key} has {n} values." for key, n in self.inputs.items() if n)
        heading += "".join(sizes)
        unit = ExportUnit(name, heading, {}, self.entries, initial, inputs=self.inputs)
        return export_program(self, ["check_value", "append_row"], unit, language)

    def define_update(self, lines: Sequence[str], tests: Sequence[str]) -> None:
        """The `lines` assign each field but m. The `tests` are those that a state must pass."""
        header, result = f"append_row(state, {', '.join(self.columns)})", ", ".join(self.fields)
        self.define_function(header, "m = state.m + 1", *lines, f"return {result}")
        size = sp.S(self.marginal.min_observations).xreplace(self.values)
        self.define_function(
            "check_state(state)", " and ".join([f"return state.m >= {size}", *tests])
        )

    def format_formula(
        self, expr: sp.Expr, sources: Mapping[sp.Expr, str] | None = None, is_log: bool = False
    ) -> str:
        """`sources` has the source text of each symbol but m."""
        sources = {m: "state.m", **(sources or {})}
        variables = {symbol: nodes.create_variable(text) for symbol, text in sources.items()}
        lowering, expr = ExpressionLowering(variables), expr.xreplace(self.values)
        if unknown := expr.free_symbols - variables.keys():
            name = min(map(str, unknown))
            raise MinimaxError(
                f"under this prior, q* depends on {name}, which export does not keep"
            )
        lowered = lowering.lower_fast_log_abs(expr) if is_log else lowering.lower_value(expr)
        return format_expression(self, [*variables.values()], lowered)

    def define_student(
        self,
        lines: Sequence[str],
        origin: str,
        fitted: str,
        roots: Mapping[sp.Expr, tuple[str, int]],
    ) -> None:
        """The entries, where x is origin + fitted + a normal or Student's t from the derivation.

        The `lines` precede both `fitted` and `roots`, which has for each statistic in the scale the
        source of √(statistic + offset), and that offset.
        """
        distributions = self.marginal.pieces[0].distributions or ()
        if len(distributions) != 1 or not distributions[0].is_untruncated:
            raise MinimaxError("under this prior, q* is no normal or Student's t: it has no export")
        *shapes, _, scale = distributions[0].parameters
        df, sources = self.format_formula(shapes[0]) if shapes else "inf", {}
        for statistic, (source, offset) in roots.items():
            sources[root := sp.Dummy(positive=True)] = source
            scale = scale.xreplace({statistic: root**2 - offset})
        define, given = self.define_function, ", ".join(["state", *self.columns[:-1]])
        define(f"compute_fitted({given})", *lines, f"return {fitted}")
        define(
            f"compute_scale({given})",
            *lines,
            f"scale = {self.format_formula(scale, sources)}",
            "return scale if check_state(state) and scale < inf else nan",
        )
        deviation = f"transform_value(y, 0.0) - {origin} - compute_fitted({given})"
        define(
            f"evaluate_logpdf({given}, y)",
            f"value = compute_t_logpdf({df}, {deviation}, compute_scale({given}))",
            "return value if IS_IDENTITY or value == -inf else value + compute_log_slope(y)",
        )
        define(
            f"invert_row_tail({given}, p, side)",
            f"t = copysign(compute_t_isf({df}, min(p, 1 - p)), side * DIRECTION * (0.5 - p))",
            f"x = {origin} + (compute_fitted({given}) + t * compute_scale({given}))",
            "return convert_extreme(x, DIRECTION * x, 0.0) if p >= 0 and p <= 1 else nan",
        )
        for tail, quantile, side in (("cdf", "ppf", -1.0), ("sf", "isf", 1.0)):
            arguments = f"{df}, {side} * DIRECTION * ({deviation}), compute_scale({given})"
            define(f"evaluate_{tail}({given}, y)", f"return exp(compute_t_logsf({arguments}))")
            define(
                f"evaluate_{quantile}({given}, p)", f"return invert_row_tail({given}, p, {side})"
            )


def format_norm(terms: Sequence[str]) -> str:
    """The source of the Euclidean norm of two terms or more, safe from overflow."""
    text = terms[0]
    for k in range(1, len(terms), 2):
        text = f"compute_norm3({text}, {', '.join([*terms[k : k + 2], '0.0'][:2])})"
    return text
