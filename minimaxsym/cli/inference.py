"""What a command can say about the population: confidence bounds, power and parameters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import click
lazy import numpy as np
lazy from numpy.typing import ArrayLike

from minimaxsym.cli import options
from minimaxsym.cli.report import CONSTANTS_KEY, CommandReport
from minimaxsym.cli.request import PredictionRequest, name_ends
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.regression.fit import Regression

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_BOUND_NOTES = {
    "quantile": "quantile: the value with the share `at` of the population below it.",
    "reliability": "reliability: the share of the population above `at`.",
    "content": "content: limits with at least the share `at` of the population within them.",
}

type Row = Mapping[str, ArrayLike | None]


@dataclass(frozen=True)
class InferenceRequest:
    """The tables to add to a prediction. They share its level and its side."""

    quantiles: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()
    contents: tuple[float, ...] = ()
    mean: bool = False
    shifts: tuple[float, ...] = ()
    shifted_occasions: int | None = None
    parameters: bool = False

    def __post_init__(self) -> None:
        if self.shifted_occasions and not self.shifts:
            raise MinimaxError("--shifted-occasions needs --power SHIFT.")

    @property
    def has_bounds(self) -> bool:
        return bool(self.quantiles or self.thresholds or self.contents or self.mean)


class InferenceTables:
    """Collects the requested rows for each site or new row, and adds them to a report."""

    def __init__(self, inference: InferenceRequest, request: PredictionRequest) -> None:
        if inference.shifts and (request.periods or request.survivors or request.failure):
            raise MinimaxError("Give --power without --return-period, --survivors and --failure.")
        if request.periods and request.side != "both" and not inference.has_bounds:
            raise MinimaxError(
                "Give --return-period without --side. For a confidence bound on the level for T, "
                "give --quantile with 1 - 1/T."
            )
        if (inference.shifted_occasions or 1) > request.occasions:
            raise MinimaxError(
                f"--shifted-occasions {inference.shifted_occasions} must not exceed --occasions "
                f"{request.occasions}."
            )
        self.inference, self.request = inference, request
        self._tables: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))

    def add_fit(self, fit: Predictive, keys: Row) -> None:
        """Add the bounds and the power. `keys` identify each of the fit's samples or rows."""
        rows = [("bounds", row) for row in self._compute_bounds(fit)]
        rows += [("power", row) for row in self._compute_power(fit)]
        for table, row in rows:
            self._add_rows(table, {**keys, **row})

    def add_parameters(self, fit: Predictive | Regression, keys: Row) -> None:
        """Add the constants that were integrated out, and the parameters if they are requested."""
        level = self.request.level
        for name, constant in getattr(fit, "integrated_constants", {}).items():
            prior = {"prior": constant.prior, "from": constant.lower, "to": constant.upper}
            quantiles = constant.compute_quantiles([0.5, (1 - level) / 2, (1 + level) / 2])
            posterior = dict(zip(("median", "lower", "upper"), quantiles, strict=True))
            self._add_rows(CONSTANTS_KEY, {**keys, "constant": name, **prior, **posterior})
        for name, cells in (
            fit.estimate_parameters(level).items() if self.inference.parameters else ()
        ):
            estimates = dict(zip(("estimate", "lower", "upper"), cells, strict=True))
            self._add_rows("parameters", {**keys, "parameter": name, **estimates})

    @property
    def inexact_reason(self) -> str:
        """The end of the sentence "Coverage is not exact", if a constant has a prior."""
        names = dict.fromkeys(self._tables.get(CONSTANTS_KEY, {}).get("constant", []))
        return f" with a prior on {', '.join(map(str, names))}" if names else ""

    def report_tables(self, report: CommandReport) -> None:
        percent = f"{100 * self.request.level:.10g}%"
        if table := self._tables.get(CONSTANTS_KEY):
            heading = f"Constants integrated out: the range, and the posterior's {percent} interval"
            report.add_table(
                CONSTANTS_KEY, heading, table, "With a prior, the rule is not minimax."
            )
        if table := self._tables.get("parameters"):
            report.add_table("parameters", f"Parameters, with {percent} intervals", table)
        if table := self._tables.get("power"):
            heading = "The probability that the plan fails after a shift, in standard deviations"
            report.add_table("power", heading, table)
        if table := self._tables.get("bounds"):
            notes = [note for name, note in _BOUND_NOTES.items() if name in table["quantity"]]
            report.fields |= {"level": self.request.level, "side": self.request.side}
            report.add_table("bounds", f"Bounds with {percent} confidence", table, *notes)

    def _add_rows(self, table: str, row: Row) -> None:
        columns = np.broadcast_arrays(*(np.array(cell, object) for cell in row.values()))
        for name, column in zip(row, columns, strict=True):
            self._tables[table][name] += column.ravel().tolist()

    def _compute_bounds(self, fit: Predictive) -> Iterator[Row]:
        inference, level, side = self.inference, self.request.level, self.request.side
        if not inference.has_bounds:
            return
        bounds = [
            *(("quantile", p, fit.bound_quantile(p, level, side)) for p in inference.quantiles),
            *(
                ("reliability", y, fit.bound_probability(y, level, side))
                for y in inference.thresholds
            ),
            *(("content", p, fit.bound_population(p, level, side)) for p in inference.contents),
            *([("mean", None, fit.bound_mean(level, side))] if inference.mean else []),
        ]
        for quantity, argument, bound in bounds:
            ends = name_ends(bound, side)
            yield {
                "quantity": quantity,
                "at": argument,
                **ends,
                "exact coverage": bound.exact_coverage,
            }

    def _compute_power(self, fit: Predictive) -> Iterator[Row]:
        plan = self.request
        for shift in self.inference.shifts:
            power = plan.select_predictive(fit).compute_power(
                shift,
                plan.level,
                plan.side,
                plan.future,
                plan.at_least,
                occasions=plan.occasions,
                rule=plan.rule,
                shifted_occasions=self.inference.shifted_occasions,
            )
            yield {"shift": shift, "power": power}


def _build_number_option(
    flag: str, name: str, kind: click.ParamType, metavar: str, text: str
) -> options.Decorator:
    return click.option(
        flag,
        name,
        type=kind,
        multiple=True,
        callback=options.reject_nan,
        metavar=metavar,
        help=text,
    )


inference_options = options.collect_options(
    InferenceRequest,
    "inference",
    _build_number_option(
        "--quantile", "quantiles", _SHARE, "P", "Bound the P-quantile: 0.1 for the B10 life."
    ),
    _build_number_option(
        "--reliability",
        "thresholds",
        click.FLOAT,
        "Y",
        "Bound the share of the population above Y.",
    ),
    _build_number_option(
        "--content", "contents", _SHARE, "P", "Tolerance limits that hold the share P."
    ),
    click.option("--mean", is_flag=True, help="Bound the population's mean."),
    _build_number_option(
        "--power",
        "shifts",
        click.FLOAT,
        "SHIFT",
        "The plan's power after a rise of SHIFT standard deviations.",
    ),
    click.option(
        "--shifted-occasions",
        type=click.IntRange(1),
        metavar="R",
        help="Only R occasions have the shift.",
    ),
    click.option("--parameters", is_flag=True, help="List the parameters, with intervals."),
)
"""Passes `inference`."""
