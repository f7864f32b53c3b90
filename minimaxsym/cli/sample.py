"""The sample that a command reads, and what its result says about censoring and coverage."""

from dataclasses import dataclass

import numpy as np

from minimaxsym.cli.family import FamilyArguments
from minimaxsym.cli.report import CommandReport
from minimaxsym.data.observations import read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.tabular import NumericColumn, ReadOptions, Sample

_KINDS = ("right_censored", "left_censored", "interval_censored")


@dataclass(frozen=True)
class CensoringSummary:
    """How many units are observed, and how many are censored in each way."""

    counts: dict[str, int]
    censoring: str | None
    """The value of --censoring."""
    looks_left_censored: bool
    scope: str = ""
    """Says which values are counted, if they are not all those of the file."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def is_censored(self) -> bool:
        return self.counts["observed"] < self.total

    def report_counts(self, report: CommandReport) -> None:
        """Add the counts as fields, and as a note if any value is censored."""
        report.fields |= {"values": self.total, **self.counts}
        if not self.is_censored:
            return
        parts = (f"{n} {kind.replace('_', '-')}" for kind, n in self.counts.items() if n)
        observed = "" if self.counts["observed"] else "0 observed, "
        report.warnings.insert(0, f"Of {self.total} values: {observed}{', '.join(parts)}.")
        if self.looks_left_censored:
            report.warnings.append(
                "The right-censored values are among the smallest. If they are non-detects, give "
                "--left-censored in place of --censored."
            )

    def report_coverage(self, report: CommandReport, is_exact: bool, reason: str = "") -> None:
        """Say whether the limits have exact coverage. `reason` explains a cause but censoring."""
        report.fields["exact_coverage"] = is_exact
        if not self.is_censored:
            verdict = "exact" if is_exact else f"not exact{reason}"
            text = f"All {self.total} values{self.scope} are observed; coverage is {verdict}."
        elif is_exact:
            text = (
                "Coverage is exact if, as --censoring type-ii states, the test was designed so "
                "that units leave it only at failures."
            )
        elif self.censoring or reason or self.counts["interval_censored"]:
            text = f"Coverage is not exact{reason or ' for these censored values'}."
        elif self.counts["left_censored"]:
            text = "Coverage is not exact for values that are censored at fixed limits."
        else:
            text = (
                "Coverage is not exact for censored values, unless the test was designed so that "
                "units leave it only at failures, as when it stops at the r-th. If it was, give "
                "--censoring type-ii."
            )
        report.notes.append(text)


def summarize_censoring(
    values: Array, sample: Sample, censoring: str | None = None, options: ReadOptions | None = None
) -> CensoringSummary:
    """Count the units of each kind. `censoring` needs flags in `options`, or censored cells."""
    has_flags = options and any([options.censored, options.left_censored, options.event])
    if censoring and not (has_flags or sample.keywords.keys() - {"counts"}):
        raise MinimaxError(f"--censoring {censoring} needs --censored COLUMN, the censoring flags.")
    observations = read_observations(values, **sample.keywords)  # type: ignore[arg-type]
    if not observations.is_censored:
        counts = {"observed": observations.size} | dict.fromkeys(_KINDS, 0)
        return CensoringSummary(counts, censoring, looks_left_censored=False)
    counts = {kind: int(observations.weights[getattr(observations, kind)].sum()) for kind in _KINDS}
    right = observations.values[observations.right_censored]
    others = observations.values[~observations.right_censored]
    is_lowest = (
        len(right) > 1
        and len(others) > 1
        and right.max() <= np.quantile(others, 0.25) < others.max()
    )
    return CensoringSummary(
        {"observed": observations.size - sum(counts.values()), **counts}, censoring, bool(is_lowest)
    )


def require_consecutive_values(column: NumericColumn, family: FamilyArguments) -> None:
    """Refuse a missing cell inside a series whose errors depend on the preceding value."""
    if family.transition is None and family.correlation in (None, "equicorrelation"):
        return
    indices = np.flatnonzero(column.present)
    if len(indices) and (is_gap := np.diff(indices, append=len(column.present)) > 1).any():
        raise MinimaxError(
            f"{column.name} has a missing cell after row {column.rows[is_gap.argmax()]}. With "
            "dependent errors, leaving it out would change the lags. Use rows without a gap."
        )
