"""The program of a correlated series: recursive least squares on its innovations."""

from collections.abc import Mapping

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.export.fitted import describe_fit
from minimaxsym.predictive.export.rows import RowProgram, format_norm
from minimaxsym.symbolic.correlation import STRUCTURES
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m


class SeriesProgram(RowProgram):
    """The fields are those of the library's `SeriesState`."""

    def __init__(self, marginal: MarginalLikelihood, values: ConstantValues) -> None:
        super().__init__(marginal, values, {"y": 0})
        self.fields += ["origin", "anchor", "center", "information", "root_rss"]
        structure, group = STRUCTURES[self.family.correlation], self.family.group
        slope, variance = map(
            self.format_formula, structure.compute_transition(m, sp.S(self.family.rho))
        )
        uncertainty = "loading * loading / state.information" if group.has_location else "0.0"
        # The first error is independent, with the variance 1.
        transition = [
            f"slope = {slope} if state.m > 0 else 0.0",
            f"variance = {variance} if state.m > 0 else 1.0",
            "loading = 1 - slope",
            f"spread = variance + {uncertainty}",
            "spread = spread if variance > 0 else nan",
            "fitted = state.center + slope * (state.anchor - state.center)",
        ]
        first = "transform_value(y, 0.0)" if group.has_location else "0.0"
        mean = "state.anchor + (x - state.anchor) / m"
        correction = "loading * (x - fitted) / variance / information"
        lines = [
            *transition,
            f"origin = state.origin if state.m > 0 else {first}",
            "x = transform_value(y, 0.0) - origin",
            f"anchor = {mean if structure.is_exchangeable else 'x'}",
            "information = state.information + loading * loading / variance",
            f"center = state.center + {correction if group.has_location else 0.0}",
            f"root_rss = {format_norm(['state.root_rss', '(x - fitted) / sqrt(spread)'])}",
        ]
        self.define_update(
            lines, ["state.root_rss > 0" if group.has_scale else "state.root_rss >= 0"]
        )
        symbols = marginal.subexpressions
        roots = {symbols["rss"]: ("state.root_rss", 0), symbols["spread"]: ("sqrt(spread)", 0)}
        self.define_student(transition, "state.origin", "fitted", roots)


def export_series_fit(
    marginal: MarginalLikelihood,
    values: ConstantValues,
    state: Mapping[str, Array],
    language: str,
    name: str,
) -> str:
    """`state` holds the fields of a `SeriesState`."""
    if any(array.size != 1 for array in state.values()):
        raise MinimaxError("export is for one series; fit it alone, without axis=")
    program, fields = SeriesProgram(marginal, values), {k: v.item() for k, v in state.items()}
    heading = describe_fit(marginal, program.family, int(fields["size"]))
    return program.export_source(language, name, heading, fields | {"m": fields["size"]})
