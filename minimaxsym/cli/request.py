"""The prediction that `predict`, `regress` and `compare` are asked for, and its options."""

from dataclasses import dataclass
from typing import Literal

import click
lazy from numpy.typing import ArrayLike

from minimaxsym.cli import options
from minimaxsym.errors import MinimaxError
lazy from minimaxsym.predictive.predictive import Predictive, get_plug_in

type Quantities = dict[str, ArrayLike]

_COUNT = click.IntRange(1)
_REGIONS = {"both": "between lower and upper", "upper": "below upper", "lower": "above lower"}


@dataclass(frozen=True)
class PredictionRequest:
    """A limit that future values pass under a plan, or else the return levels for `periods`."""

    level: float
    side: str = "both"
    future: int | None = None
    at_least: int | None = None
    failure: int | None = None
    occasions: int = 1
    rule: Literal["k-of-n", "california", "modified-california"] = "k-of-n"
    periods: tuple[float, ...] = ()
    mean_count: int | None = None
    survivors: bool = False
    remaining: bool = False
    steps: int = 1

    def __post_init__(self) -> None:
        if self.periods and (self.has_plan or self.survivors):
            raise MinimaxError(
                "Give --return-period without --future, --at-least, --failure, --occasions, "
                "--rule and --survivors."
            )
        if self.failure and (self.at_least or self.occasions > 1 or self.rule != "k-of-n"):
            raise MinimaxError("Give --failure without --at-least, --occasions and --rule.")
        if self.failure and not (self.future or self.survivors):
            raise MinimaxError(f"--failure {self.failure} needs --future N or --survivors.")
        self._check_counts()
        if self.remaining and not self.survivors:
            raise MinimaxError("--remaining needs --survivors.")
        if self.survivors and (self.mean_count or self.steps > 1):
            raise MinimaxError("Give --survivors without --future-mean and --steps.")

    def _check_counts(self) -> None:
        count = self._future_count
        if self.rule != "k-of-n" and self.at_least:
            raise MinimaxError(f"--rule {self.rule} says how many must pass, so omit --at-least.")
        if self.rule == "california" and count == 1:
            raise MinimaxError(
                "--rule california needs --future N of 2 or more: the first value and its retests."
            )
        if self.rule == "modified-california" and count != 4:
            raise MinimaxError(f"--rule modified-california has 4 values, not --future {count}.")
        for option, rank in (("--at-least", self.at_least), ("--failure", self.failure)):
            if rank and self.future and rank > self.future:
                raise MinimaxError(f"{option} {rank} is impossible with --future {self.future}.")

    @property
    def has_plan(self) -> bool:
        """Whether the limit concerns more than one value."""
        plan = (self.future, self.at_least, self.failure, self.occasions, self.rule)
        return plan not in [(future, None, None, 1, "k-of-n") for future in (None, 1)]

    @property
    def json_fields(self) -> dict[str, object]:
        extras = {
            "failure": self.failure,
            "future_mean": self.mean_count,
            "survivors": self.survivors,
            "remaining": self.remaining,
            "steps": self.steps > 1 and self.steps,
        }
        fields: dict[str, object] = {key: value for key, value in extras.items() if value}
        if self.periods:
            return fields
        is_counted = self.rule == "k-of-n" and not self.failure
        fields |= {"level": self.level, "side": self.side, "future": self._future_count}
        fields |= {"at_least": (self.at_least or self._future_count) if is_counted else None}
        return fields | {"occasions": self.occasions, "rule": self.rule}

    @property
    def description(self) -> str:
        noun = f"mean of {self.mean_count} values" if self.mean_count else "value"
        single = f"the {noun} {self.steps} steps ahead" if self.steps > 1 else f"the next {noun}"
        if self.periods:
            return f"T{single[1:]} exceeds the level for T with probability 1/T."
        group = f"the next {self._future_count}"
        group += f" means of {self.mean_count} values" if self.mean_count else ""
        if self.survivors:
            group = f"{self.future} survivors" if self.future else "the survivors"
            single = "a survivor's life"
        region = _REGIONS[self.side]
        if self.rule != "k-of-n":
            retests = f"all {(self.future or 0) - 1}" if self.rule == "california" else "2 of 3"
            claim = f"{single} lies {region}, or else {retests} retests do"
        elif self.failure:
            claim = f"failure {self.failure} among {group} lies {region}"
        elif self._future_count == 1:
            claim = f"{single} lies {region}"
        else:
            count = "all" if self.at_least in (None, self.future) else f"at least {self.at_least}"
            claim = f"{count} of {group} {'fail' if self.survivors else 'lie'} {region}"
        claim += f", on each of {self.occasions} occasions" if self.occasions > 1 else ""
        claim += ", measured from each unit's present age" if self.remaining else ""
        if self.survivors and not self.failure and self.future != 1:
            claim += ". The median is that of one survivor; --future 1 gives its limits"
        if self.mean_count:
            claim += ". Under a log transform, as in lognormal, the mean is geometric"
        return f"With probability {100 * self.level:.10g}%, {claim}."

    def select_predictive(self, fit: Predictive) -> Predictive:
        """Return the distribution that the request is about, from that of the next value."""
        if self.survivors:
            return fit.predict_survivors(remaining=self.remaining)
        fit = fit.predict_ahead(self.steps) if self.steps > 1 else fit
        return fit.predict_mean(self.mean_count) if self.mean_count else fit

    def compute_quantities(self, distribution: Predictive) -> Quantities:
        """Return the median, and the limits or the return levels."""
        if self.failure:
            return self._compute_failure_limits(distribution, self.failure)
        quantities: Quantities = {"median": distribution.median()}
        if self.periods:
            return quantities | {f"T={t:.15g}": distribution.isf(1 / t) for t in self.periods}
        limit = distribution.limit(
            self.level,
            self.side,
            self.future,
            self.at_least,
            occasions=self.occasions,
            rule=self.rule,
        )
        return quantities | name_ends(limit, self.side)

    def compute_plug_in_quantities(self, predictive: Predictive, keys: Quantities) -> Quantities:
        """Return the same under the plug-in rule, or NaN for each of `keys` if there is no MLE."""
        plug_in = get_plug_in(predictive)
        return self.compute_quantities(plug_in) if plug_in else dict.fromkeys(keys, float("nan"))

    def convert_to_json(self, quantities: Quantities) -> dict[str, object]:
        if self.periods:
            levels = {key[2:]: value for key, value in quantities.items() if key != "median"}
            return {"median": quantities["median"], "return_levels": levels}
        if self.side == "both":
            return {**quantities, "interval": [quantities["lower"], quantities["upper"]]}
        return {**quantities}

    @property
    def _future_count(self) -> int | None:
        default = None if self.survivors else 4 if self.rule == "modified-california" else 1
        return self.future or default

    def _compute_failure_limits(self, distribution: Predictive, rank: int) -> Quantities:
        """The value of a rank is below y if at least `rank` values are: a limit for each tail."""
        tail = (1 - self.level) / (2 if self.side == "both" else 1)
        levels = {"median": 0.5, "lower": tail, "upper": 1 - tail}
        keys = [key for key in levels if key == "median" or self.side in (key, "both")]
        return {key: distribution.limit(levels[key], "upper", self.future, rank) for key in keys}


def name_ends(limit: ArrayLike, side: str) -> Quantities:
    """Key a limit, or a pair of them, by its side."""
    return dict(zip(("lower", "upper"), limit, strict=True)) if side == "both" else {side: limit}  # type: ignore[arg-type]


request_options = options.collect_options(
    PredictionRequest,
    "request",
    options.level_option,
    click.option(
        "--side",
        type=click.Choice(["both", "upper", "lower"]),
        default="both",
        show_default=True,
        help="An interval with equal tails, or one limit.",
    ),
    click.option("--future", type=int, metavar="N", help="The limit is for N values."),
    click.option("--at-least", type=int, metavar="K", help="K of them must respect it, not all."),
    click.option("--failure", type=_COUNT, metavar="K", help="Predict the K-th smallest of them."),
    click.option(
        "--occasions", type=_COUNT, default=1, metavar="R", help="The plan must pass R times."
    ),
    click.option(
        "--rule",
        type=click.Choice(["k-of-n", "california", "modified-california"]),
        default="k-of-n",
        help="The first value passes, or else all N-1 retests, or 2 of 3.",
    ),
    options.periods_option,
    click.option(
        "--future-mean", "mean_count", type=_COUNT, metavar="N", help="Predict a mean of N values."
    ),
    click.option("--survivors", is_flag=True, help="Predict the right-censored units."),
    click.option("--remaining", is_flag=True, help="Measure their lives from their present ages."),
    click.option(
        "--steps", type=_COUNT, default=1, metavar="K", help="Predict K steps ahead in a series."
    ),
)
"""Passes `request`."""
