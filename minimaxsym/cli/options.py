"""Options that commands share. A docstring names the parameters that each group passes."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import click

from minimaxsym.cli.family import (
    DEPENDENCE_OPTIONS,
    FAMILY_OPTIONS,
    THEORY_OPTIONS,
    FamilyArguments,
)
from minimaxsym.cli.report import CommandReport
from minimaxsym.tabular import ReadOptions

_MAX_LISTED_ROWS = 1_000_000

type Callback = Callable[..., object]
type Decorator = Callable[[Callback], Callback]


def format_examples(*lines: str) -> str:
    """Format `lines` as the `epilog` of a command's help."""
    title = "Examples:" if len(lines) > 1 else "Example:"
    return "\n".join(["\b", title, *(f"  {line}" for line in lines)])


def reject_nan(context: object, parameter: object, values: tuple[float, ...]) -> tuple[float, ...]:
    if any(map(math.isnan, values)):
        raise click.BadParameter("nan is not a number.")
    return values


def _parse_rows(context: object, parameter: object, texts: tuple[str, ...]) -> tuple[int, ...]:
    rows: list[int] = []
    for text in (part.strip() for option in texts for part in option.split(",")):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last:
            raise click.BadParameter(f"{text!r} is not a row from 1, or a range such as 2-20.")
        if len(rows) + last - first >= _MAX_LISTED_ROWS:
            raise click.BadParameter(f"it lists over {_MAX_LISTED_ROWS:,} rows.")
        rows += range(first, last + 1)
    return tuple(rows)


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_CSV = click.option("--csv", "as_csv", is_flag=True, help="Print the last table as CSV.")
by_option = click.option("--by", metavar="COLUMN", help="Fit each site in this column separately.")
force_option = click.option("--force", is_flag=True, help="Overwrite a file that exists.")
_figure_option = functools.partial(
    click.option, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE"
)
plot_option = _figure_option("--plot", help="Draw the result in a .png, .pdf or .svg file.")
probability_plot_option = _figure_option(
    "--probability-plot", help="Draw the data, the fit and its bounds on probability paper."
)
level_option = click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="The probability of each limit or bound.",
)
periods_option = click.option(
    "--return-period",
    "periods",
    type=click.FloatRange(1, 1e300, min_open=True),
    callback=reject_nan,
    multiple=True,
    metavar="T",
    help="Give the level that one value in T exceeds, not an interval.",
)

censoring_option = click.option(
    "--censoring",
    type=click.Choice(["type-ii"]),
    help="The test stopped at a failure, not at a set time, so coverage is exact.",
)

_COLUMN = click.option("--column", "-c", metavar="NAME", help="The column, by name or number.")
_FILE = [
    click.option("--text", multiple=True, metavar="COLUMN", help="Take its cells as labels."),
    click.option("--sheet", "--section", metavar="NAME", help="The part to read, or its number."),
    click.option(
        "--header-row",
        type=click.IntRange(0, 2**31),
        metavar="ROW",
        help="The row of column names; 0 if there is none.",
    ),
    *(
        click.option(flag, name, multiple=True, metavar="ROWS", callback=_parse_rows, help=text)
        for flag, name, text in [
            ("--skip-row", "skip_rows", "Leave out rows: 7, or 2-20."),
            ("--keep-row", "keep_rows", "Read a row that looks like a total as data."),
        ]
    ),
    click.option("--delimiter", metavar="MARK", help="Between cells: a mark, tab, space or none."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--thousands", metavar="MARK", help="The mark that groups digits."),
    click.option("--missing", multiple=True, metavar="TEXT", help="Count such cells as missing."),
    click.option(
        "--ignore-mark",
        "ignored_marks",
        multiple=True,
        metavar="MARK",
        help="A footnote mark after numbers, such as *.",
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", help="If the file is not UTF-8."),
]
_DATE_ORDER = click.option(
    "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 03/04/21."
)
_CENSORING = [
    click.option("--censored", metavar="COLUMN[=LABEL]", help="It flags right-censored values."),
    click.option("--left-censored", metavar="COLUMN[=LABEL]", help="It flags non-detects."),
    click.option(
        "--event", metavar="COLUMN[=LABEL]", help="It flags failures; the rest are right-censored."
    ),
    click.option("--upper-column", metavar="COLUMN", help="The upper ends of intervals."),
    click.option("--counts", metavar="COLUMN", help="How many units each row stands for."),
]


def _combine_options(*options: Decorator) -> Decorator:
    """Return one decorator that adds `options` in their order."""
    return lambda command: functools.reduce(lambda inner, add: add(inner), options[::-1], command)


def collect_options(cls: type, name: str, *options: Decorator) -> Decorator:
    """Add `options`, and pass their values as one instance of the dataclass `cls`, as `name`."""

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def call_command(**arguments: object) -> object:
            values = {f.name: arguments.pop(f.name) for f in fields(cls) if f.name in arguments}
            return command(**arguments, **{name: cls(**values)})

        return _combine_options(*options)(call_command)

    return decorate


_NAME = click.argument("catalogue_name", metavar="[FAMILY]", required=False)
_PATH = click.argument("path", metavar="FILE", required=False)

density_options = collect_options(FamilyArguments, "family", *FAMILY_OPTIONS)
"""--density, --support, --group, --transform, --set and --real. Passes `family`."""

theory_options = collect_options(
    FamilyArguments, "family", _NAME, *FAMILY_OPTIONS, *DEPENDENCE_OPTIONS, *THEORY_OPTIONS
)
"""The same with `[FAMILY]`, dependent errors, --dim, --signed and --prior."""

column_options = collect_options(ReadOptions, "read_options", _PATH, _COLUMN, *_FILE)
"""`FILE`, --column and the options for reading it. Passes `path` and `read_options`."""

censored_column_options = _combine_options(
    collect_options(ReadOptions, "read_options", _PATH, _COLUMN, *_CENSORING, *_FILE),
    censoring_option,
)
"""The same with the columns of flags, bounds and counts. It also passes `censoring`."""


def build_report_options(*plot_options: Decorator) -> Decorator:
    """--csv and --json, and any `plot_options` with --force. Passes `report`."""
    force = [force_option] if plot_options else []
    return collect_options(CommandReport, "report", _CSV, json_option, *plot_options, *force)


report_options = build_report_options()
plot_report_options = build_report_options(plot_option)


def add_sample_options(command: Callback, file_options: Decorator = column_options) -> Callback:
    """Add `[FAMILY] FILE` and the options of both. Passes `family`, `path` and `read_options`."""
    family_options = (_NAME, *FAMILY_OPTIONS, *DEPENDENCE_OPTIONS)
    inner = collect_options(FamilyArguments, "family", *family_options)(file_options(command))

    @functools.wraps(inner)
    def call_command(**arguments: object) -> object:
        if arguments["density"] is not None and arguments["path"] is None:
            arguments["path"], arguments["catalogue_name"] = arguments["catalogue_name"], None
        return inner(**arguments)

    return call_command


censored_sample_options = functools.partial(
    add_sample_options, file_options=censored_column_options
)


def _build_model_options(*options: Decorator) -> Decorator:
    return _combine_options(
        click.argument("model"),
        collect_options(ReadOptions, "read_options", _PATH, *options, *_FILE, _DATE_ORDER),
        click.option("--sigma", type=float, help="The errors' scale, if it is known."),
        click.option(
            "--weights", metavar="COLUMN", help="Each row has the variance sigma²/weight."
        ),
        click.option(
            "--predict", "new_path", metavar="FILE", help="Predict the rows of this file."
        ),
    )


model_options = _build_model_options()
"""`MODEL FILE` and the options that `regress` and `select` share."""

censored_model_options = _combine_options(_build_model_options(*_CENSORING), censoring_option)
"""The same with the columns of flags, bounds and counts. It also passes `censoring`."""
