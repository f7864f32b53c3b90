"""A command's result of several tables, printed as text, as JSON or as CSV."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import click
lazy from matplotlib.figure import Figure

from minimaxsym.cli.output import format_csv, print_json, print_note
from minimaxsym.errors import MinimaxError
from minimaxsym.formatting import format_section
lazy from minimaxsym.cli.files import check_figure_path, save_figure
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.regression.display import ResultTable
lazy from minimaxsym.tabular import NumericColumn, Table

CONSTANTS_KEY = "integrated_constants"  # no option asks for this table, so CSV never prints it

type NamedColumns = Mapping[str, Collection[object]]


@dataclass
class CommandReport:
    """Tables with their headings and notes. JSON has `fields` beside the tables."""

    as_json: bool
    as_csv: bool
    plot: Path | None = None
    force: bool = False
    probability_plot: Path | None = None

    def __post_init__(self) -> None:
        if self.as_json and self.as_csv:
            raise MinimaxError("Give --json or --csv, not both.")
        check_figure_path(self.plot, self.force)
        check_figure_path(self.probability_plot, self.force)
        if self.plot and self.plot == self.probability_plot:
            raise MinimaxError(f"--plot and --probability-plot both name {self.plot}.")
        self.fields: dict[str, object] = {}
        self.warnings: list[str] = []  # with CSV, these go to standard error
        self.notes: list[str] = []  # these follow the first table, but not CSV
        self._tables: dict[str, NamedColumns] = {}
        self._sections: list[tuple[str, NamedColumns, list[str]]] = []

    def add_input_column(self, column: NumericColumn, table: Table) -> None:
        """Record how many values were read, and what was left out."""
        self.warnings += table.notes
        self.fields |= {"column": column.name, "values": len(column.values)}
        self.fields["missing"] = column.missing_count
        if column.missing_count:
            self.warnings.append(f"Read {column.summary}.")

    def add_table(self, key: str, heading: str, columns: NamedColumns, *notes: str) -> None:
        """Add a table, which JSON has under `key`."""
        self._tables[key] = columns
        weights = {"weight": [f"{w:.3f}" for w in columns["weight"]]} if "weight" in columns else {}
        self._sections.append((heading, {**columns, **weights}, list(notes)))

    def add_result(
        self,
        key: str,
        result: ResultTable,
        extra: NamedColumns | None = None,
        omitted_notes: Collection[str] = (),
    ) -> None:
        """Add a result's own table, followed by any `extra` columns."""
        notes = [note for note in result.notes if note not in omitted_notes]
        extra = extra or {}
        self._tables[key] = {**result.build_columns(), **extra}
        self._sections.append((result.heading, {**result.format_cells(), **extra}, notes))

    def save_probability_plot(self, predictive: Predictive, level: float) -> None:
        if self.probability_plot is not None:
            save_figure(predictive.plot_probability(level=level), self.probability_plot, self.force)

    def write_results(self, draw_figure: Callable[[], Figure] | None = None) -> None:
        """Save the figure if --plot was given, and print the tables."""
        if self.plot is not None and draw_figure:
            save_figure(draw_figure(), self.plot, self.force)
        if self.as_json:
            tables = {key: _to_records(table) for key, table in self._tables.items()}
            print_json(self.fields | tables | {"notes": self.warnings + self.notes})
        elif self.as_csv:
            *_, table = (table for key, table in self._tables.items() if key != CONSTANTS_KEY)
            click.echo(format_csv({name: _join_terms(c) for name, c in table.items()}), nl=False)
            for warning in self.warnings:
                print_note(warning)
        else:
            notes = self._sections[0][2]
            notes += [note for note in self.warnings + self.notes if note not in notes]
            click.echo("\n\n".join(format_section(*section) for section in self._sections))


def _to_records(columns: NamedColumns) -> list[dict[str, object]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _join_terms(cells: Collection[object]) -> Collection[object]:
    """Write a column of models, each a list of terms, as formulas."""
    if not isinstance(next(iter(cells), None), list):
        return cells
    return [" + ".join(terms) or "1" for terms in cells if isinstance(terms, list)]
