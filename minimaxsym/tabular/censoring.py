"""Which values of a column are censored, from marks in its cells and from other columns."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from minimaxsym.errors import MinimaxError
from minimaxsym.tabular.column import ColumnParser
from minimaxsym.tabular.grid import SAMPLE_ROWS
from minimaxsym.tabular.spellings import (
    CODE_NAME,
    FLAGS,
    MISSING,
    NON_MEASUREMENT_NAME,
    REMARK_NAME,
    STATUSES,
    Status,
    infer_flag_status,
    infer_inequality,
    is_value,
    normalize_label,
    normalize_name,
    quote_cell,
)

FLAG_OPTIONS = {"censored": Status.RIGHT, "left_censored": Status.LEFT, "event": Status.OBSERVED}
"""What each field of `ReadOptions` says about the values that it flags."""

_OPTION_NAMES = {status: "--" + field.replace("_", "-") for field, status in FLAG_OPTIONS.items()}
_LIFE_TEST_LABELS = ("s", "c", "+", "rc")
_MAX_REMARK_LENGTH = 3
_MAX_DISTINCT_LABELS = 1000

type StatusByLabel = dict[str, Status | None]


@dataclass(frozen=True)
class FlagColumn:
    """A column whose labels say which values are censored."""

    parser: ColumnParser
    flagged: Status
    """What the option says about the values that the column flags."""
    labels: str | None = None
    """The text after "=" in the option."""

    def parse_statuses(self, required: pl.Series) -> pl.Series:
        """Return the name of each row's `Status`. It is null only outside the mask `required`."""
        cells = self.parser.cells.str.strip_chars().fill_null("")
        distinct = cells.filter(required).unique(maintain_order=True).head(_MAX_DISTINCT_LABELS)
        keys = {cell: normalize_label(cell) for cell in distinct}
        if self.labels is not None:
            statuses = self._match_labels(list(keys.values()), self.labels)
        elif set(keys.values()) - {""} <= FLAGS.keys() and any(keys.values()):
            statuses = self._interpret_booleans(list(keys.values()))
        else:
            # A sign in a row with no value also shows that the column holds remarks.
            others = cells.filter(~required).unique(maintain_order=True).head(_MAX_DISTINCT_LABELS)
            signs = {cell: cell for cell in others if infer_inequality(cell, self.parser.name)}
            statuses = self._interpret_words(keys | signs)
        by_cell = {cell: str(status) for cell, key in keys.items() if (status := statuses[key])}
        result = cells.replace_strict(by_cell, default=None, return_dtype=pl.String)
        example = ",".join(cell for cell in by_cell if by_cell[cell] == self.flagged) or "LABEL"
        unknown = result.is_null() & required
        self.parser.reject_cells(unknown & (cells == ""), "must say whether the value is censored.")
        self.parser.reject_cells(
            unknown,
            f"is neither yes nor no. Name the label of the {self.flagged} values, as in "
            f"{_OPTION_NAMES[self.flagged]} {shlex.quote(f'{self.parser.name}={example}')}"
            f"{', or that of the observed ones with --event' * (self.flagged is Status.RIGHT)}. "
            f"The labels are: {', '.join(distinct.head(12))}.",
        )
        return result

    def reject_missing_limits(self, value: ColumnParser, is_present: pl.Series) -> None:
        """Raise an error for a non-detect with an empty value, which must not count as missing."""
        if self.flagged is not Status.LEFT or is_present.all():
            return
        cells = self.parser.cells.str.strip_chars().fill_null("")
        flagged = list(filter(self._is_non_detect, cells.filter(~is_present).unique()))
        value.reject_cells(
            cells.is_in(flagged) & ~is_present,
            f"has no limit, but the column {quote_cell(self.parser.name)} marks a non-detect, and "
            "leaving it out would bias the result. Write the detection limit in the cell.",
        )

    @property
    def _unflagged(self) -> Status:
        return Status.RIGHT if self.flagged is Status.OBSERVED else Status.OBSERVED

    def _is_non_detect(self, cell: str) -> bool:
        key = normalize_label(cell)
        if self.labels:
            return _has_label(key, _split_labels(self.labels))
        return FLAGS.get(key) or STATUSES.get(key) is Status.LEFT

    def _match_labels(self, keys: list[str], labels: str) -> StatusByLabel:
        requested = _split_labels(labels)
        is_usual = len(keys) == 1 and requested & {*FLAGS, *STATUSES}
        flagged = [key for key in keys if _has_label(key, requested)]
        if not flagged and not is_usual:
            self._reject_option(f"no row has the label {labels!r}. It has: {', '.join(keys[:12])}")
        # Beside the named label, "<" and ">" keep their meaning.
        statuses: StatusByLabel = {
            key: infer_inequality(key, self.parser.name) or self._unflagged for key in keys
        }
        if self.flagged is Status.OBSERVED:
            statuses |= dict.fromkeys(["", "na"])
        return statuses | dict.fromkeys(flagged, self.flagged)

    def _interpret_booleans(self, keys: list[str]) -> StatusByLabel:
        name, meaning = self.parser.name, infer_flag_status(self.parser.name)
        is_censoring = meaning is Status.CENSORED and self.flagged is not Status.OBSERVED
        if keys == ["f"]:  # false or failed: in neither case is a value censored
            return {"f": Status.OBSERVED}
        if meaning not in (None, self.flagged) and not is_censoring:
            yes, no = (
                next((key for key in keys if FLAGS.get(key) is flag), str(int(flag)))
                for flag in (True, False)
            )
            usual = f"{_OPTION_NAMES.get(meaning, '--censored')} {shlex.quote(name)}"
            if meaning is Status.DETECTED or (self.flagged, meaning) == (
                Status.LEFT,
                Status.OBSERVED,
            ):
                usual = f"--left-censored {shlex.quote(f'{name}={no}')}"
            self._reject_option(
                f"its name suggests that {yes} marks the {meaning} values. If so, give {usual}. If "
                f"{yes} marks the {self.flagged} ones, say so as COLUMN=LABEL: "
                f"{_OPTION_NAMES[self.flagged]} {shlex.quote(f'{name}={yes}')}"
            )
        by_flag = {True: self.flagged, False: self._unflagged, None: None}
        return {key: by_flag[FLAGS.get(key)] for key in keys}

    def _interpret_words(self, keys: dict[str, str]) -> StatusByLabel:
        """`keys` has the normalized label of each distinct cell."""
        signs = {key: infer_inequality(key, self.parser.name) for key in keys.values()}
        statuses: StatusByLabel = {key: sign or STATUSES.get(key) for key, sign in signs.items()}
        is_remarks = any(signs.values()) or (
            Status.LEFT in statuses.values()
            and ("" in signs or REMARK_NAME.search(self.parser.name) is not None)
        )
        if is_remarks:
            statuses = self._interpret_remarks(keys, statuses)
        direction = Status.LEFT if self.flagged is Status.LEFT else Status.RIGHT
        found = set(statuses.values())
        for other in {Status.LEFT, Status.RIGHT} & found if direction not in found else ():
            label = next(cell for cell, key in keys.items() if statuses[key] is other)
            self._reject_option(
                f"the label {label!r} marks a {other} value. Give "
                f"{_OPTION_NAMES[other]} {shlex.quote(self.parser.name)}"
            )
        # If only the censored values have a label, a value with none is observed.
        if Status.LEFT in found or Status.OBSERVED not in found:
            statuses |= dict.fromkeys(["", "na"], Status.OBSERVED)
        return {key: direction if s is Status.CENSORED else s for key, s in statuses.items()}

    def _interpret_remarks(self, keys: dict[str, str], known: StatusByLabel) -> StatusByLabel:
        """The column shows how it marks a bound, so its other qualifiers leave a value exact."""
        statuses, ignored = {}, []
        # Among grades that every row has, U may mean unchecked.
        is_certain = "" in known or any(s is Status.LEFT and key != "u" for key, s in known.items())
        for cell, key in keys.items():
            # From a laboratory, S and C do not mean suspended and censored.
            status = None if key in _LIFE_TEST_LABELS else known[key]
            if re.fullmatch(r"U[A-Z*+,; -]{1,3}|[A-Z][,; ]?U", cell):
                status = Status.LEFT
            if status is None and cell not in MISSING:
                ignored.append(quote_cell(cell))
                if "u" in known and not is_certain:
                    name = shlex.quote(self.parser.name)
                    self._reject_option(
                        f"U may not mean a non-detect beside {ignored[0]}. If it does, give "
                        f"--left-censored {name}=U. If not, give only --text {name}"
                    )
            statuses[key] = status or Status.OBSERVED
        if ignored:
            self.parser.notes.append(
                f"Values with these remarks in {self.parser.name} are read as exact: "
                f"{', '.join(ignored[:12])}."
            )
        return dict(statuses)

    def _reject_option(self, problem: str) -> NoReturn:
        raise MinimaxError(
            f"{self.parser.file_name}: {_OPTION_NAMES[self.flagged]} cannot take the column "
            f"{quote_cell(self.parser.name)}, since {problem}."
        )


def _has_label(key: str, labels: set[str]) -> bool:
    """A cell may list several codes, such as the "2,4" of a USGS peak."""
    return key in labels or not labels.isdisjoint(key.split(","))


def _split_labels(labels: str) -> set[str]:
    return {normalize_label(label.strip()) for label in [labels, *labels.split(",")]}


@dataclass(frozen=True)
class RemarkColumn:
    """A column of marks such as "<", and the columns of numbers that it may qualify."""

    flags: FlagColumn
    mark: str
    owners: list[str]

    def reject_ambiguity(self, value_name: str) -> NoReturn:
        parser, status = self.flags.parser, self.flags.flagged
        name = shlex.quote(parser.name)
        raise MinimaxError(
            f"{parser.file_name}: the column {quote_cell(parser.name)} holds {self.mark!r}, which "
            f"marks a {status} value. If it qualifies {quote_cell(value_name)}, give "
            f"{_OPTION_NAMES[status]} {name}. If it qualifies another column, give --text {name}."
        )


def find_remark_columns(columns: list[ColumnParser]) -> Iterator[RemarkColumn]:
    """Yield each column of remarks. Its name, or else its position, says what it qualifies."""
    marks = {column.name: mark for column in columns if (mark := _find_mark(column))}
    numeric = [c.name for c in columns if marks and c.has_numbers(SAMPLE_ROWS)]
    numeric = [name for name in numeric if not NON_MEASUREMENT_NAME.search(name)] or numeric
    for index, column in enumerate(columns):
        if mark := marks.get(column.name):
            related = [name for name in numeric if _are_related(name, column.name)]
            adjacent = [c.name for c in columns[max(index - 1, 0) : index + 2] if c.name in numeric]
            results = [name for name in numeric if name.casefold().startswith("result")]
            owners = related or (adjacent if len(marks) > 1 else []) or results or numeric
            yield RemarkColumn(FlagColumn(column, mark[1]), mark[0], owners)


def has_flags(column: ColumnParser) -> bool:
    """Whether a column's name or its labels suggest that it flags censored values."""
    labels = column.list_first_labels()
    if len(labels) > 2:
        labels = [label for label in labels if label not in MISSING]
    if len(labels) != 2:
        return False
    statuses = {STATUSES.get(normalize_label(label)) for label in labels}
    is_named = infer_flag_status(column.name) is not None
    return is_named or (None not in statuses and Status.OBSERVED in statuses)


def _find_mark(column: ColumnParser) -> tuple[str, Status] | None:
    """Return a label that marks a bound, and its direction, if the column holds remarks."""
    if column.is_verbatim or column.source.dtype != pl.String:
        return None
    has_remark_name = REMARK_NAME.search(column.name) is not None
    is_named = has_remark_name or CODE_NAME.search(column.name) is not None
    head = column.list_first_labels()
    if not is_named and any(map(is_value, head)):
        return None
    keys = set(map(normalize_label, head))
    # ND is also a state of the US, U may mean upstream, and + may be a factor's level.
    is_sparse = "" in keys and keys <= {"", "na", *STATUSES}
    cells = column.cells.drop_nulls()
    if not (is_named or "" in keys or keys & STATUSES.keys()):
        if max(map(len, keys)) > _MAX_REMARK_LENGTH:
            return None
        cells = cells.filter((cells >= "<") & (cells < "?"))  # faster than finding all labels
    for cell in cells.unique(maintain_order=True).head(_MAX_DISTINCT_LABELS).str.strip_chars():
        key = normalize_label(cell)
        is_remark = has_remark_name or is_sparse or "detect" in key
        if status := infer_inequality(key, column.name):
            return cell, status
        if STATUSES.get(key) is Status.LEFT and is_remark and key != "left":
            return cell, Status.LEFT
        if key in ("+", "gt") and is_sparse:
            return cell, Status.RIGHT
    return None


def _are_related(value_name: str, remark_name: str) -> bool:
    """Whether the names are such as As and As_flag, peak_va and peak_cd, or p00010 and r00010."""
    if re.fullmatch(r"r\d{5}", remark_name):
        return value_name == "p" + remark_name[1:]
    words = re.split(r"[\W_]+", remark_name.casefold())
    stem = "".join(
        word for word in words if not (REMARK_NAME.search(word) or CODE_NAME.search(word))
    )
    return bool(stem) and stem == re.sub(r"\W", "", normalize_name(value_name.removesuffix("_va")))
