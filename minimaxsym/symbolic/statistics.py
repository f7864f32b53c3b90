"""The sufficient statistics of a marginal on the line, and how new values update them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.symbolic.haar import has_equivariant_prior
from minimaxsym.symbolic.notation import (
    SampleMaximum,
    SampleMinimum,
    Y,
    create_statistic_function,
    get_sort_key,
    i,
)
from minimaxsym.symbols import m, x, y

type StatisticKind = Literal[
    "total", "mean", "squares", "minimum", "maximum", "excess", "shortfall", "range"
]
type Substitution = dict[sp.Expr, sp.Expr]

DISPERSION_KINDS = ("squares", "excess", "shortfall", "range")  # zero iff all values are tied
_DEPENDENCIES: dict[str, tuple[StatisticKind, ...]] = {
    "squares": ("mean",),
    "excess": ("minimum",),
    "shortfall": ("maximum",),
    "range": ("minimum", "maximum"),
}
# The name, its LaTeX, and its LaTeX for m + n values. @ is the term's letter, and # a number.
_NAMES = {
    "total": ("T", "T#", "T#^{(m+n)}"),
    "mean": ("@bar", r"\bar{@}#", r"\bar{@}#^{(m+n)}"),
    "squares": ("SS", r"\mathrm{SS}#", r"\mathrm{SS}#^{(m+n)}"),
    "minimum": ("@_min", "{@#}_{(1)}", "{@#}_{(1)}^{(m+n)}"),
    "maximum": ("@_max", "{@#}_{(m)}", "{@#}_{(m+n)}"),
    "excess": ("D", "D#", "D#^{(m+n)}"),
    "shortfall": ("H", "H#", "H#^{(m+n)}"),
    "range": ("R", "R#", "R#^{(m+n)}"),
}


@dataclass(frozen=True)
class Statistic:
    """A summary of t_i = term(x_i), where x_i = transform(Y_i).

    total: Σ t. mean: Σ t / m. squares: Σ (t − mean)². minimum and maximum: of t.
    excess: Σ (t − minimum). shortfall: Σ (maximum − t). range: maximum − minimum.
    """

    kind: StatisticKind
    term: sp.Expr  # in x
    symbol: sp.Expr  # a symbol; in a remaining integral, perhaps a function of a parameter
    pooled: sp.Expr  # the same summary of all m + n values


class Statistics:
    """The statistics of one marginal. Each follows those that its definition uses."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._statistics: dict[tuple[StatisticKind, sp.Expr], Statistic] = {}
        self.notation: dict[str, str] = {}  # the LaTeX of each symbol, by name
        # Symbols that degenerate data make zero, where the prior may still give a posterior.
        self.relaxed: list[sp.Symbol] = []

    def __iter__(self) -> Iterator[Statistic]:
        return iter(self._statistics.values())

    @property
    def pooling(self) -> Substitution:
        """Each statistic's symbol for all m + n values."""
        return {s.symbol: s.pooled for s in self}

    @property
    def definitions(self) -> Substitution:
        """Each statistic in terms of Y[1], ..., Y[m] and the statistics before it."""
        return {s.symbol: self._build_definition(s) for s in self}

    def require_symbol(
        self, kind: StatisticKind, term: sp.Expr = x, number: str = "", assumption: str = "real"
    ) -> sp.Expr:
        """The symbol of a statistic, created on first use with the SymPy `assumption`."""
        if (kind, term) not in self._statistics:
            for dependency in _DEPENDENCIES.get(kind, ()):
                self.require_symbol(dependency, term)
            is_relaxed = assumption == "positive" and self._can_be_zero(kind, term)
            statistic = self._create_statistic(
                kind, term, number, "nonnegative" if is_relaxed else assumption
            )
            self._statistics[kind, term] = statistic
            self.relaxed += [statistic.symbol] if is_relaxed else []
        return self._statistics[kind, term].symbol

    def compute_increments(
        self,
        block: Mapping[sp.Expr, sp.Expr],
        size: sp.Expr,
        positive_part: Callable[[sp.Expr], sp.Expr] = lambda difference: sp.Max(0, difference),
    ) -> Substitution:
        """What merging a block of `size` values adds to each statistic, free of cancellation.

        `block` holds the block's own value of each statistic, by symbol.
        """
        return {s.symbol: self._compute_increment(s, block, size, positive_part) for s in self}

    def evaluate_at(self, point: sp.Expr = x) -> Substitution:
        """The statistics of a block of one value."""
        return {
            s.symbol: sp.S.Zero if s.kind in DISPERSION_KINDS else s.term.xreplace({x: point})
            for s in self
        }

    def compute_update(self) -> Substitution:
        """Each statistic, and m, once the value x is added to the sample."""
        block, update = self.evaluate_at(), {m: m + 1}
        increments = self.compute_increments(block, sp.S.One)
        for s in self:
            if extreme := {"minimum": sp.Min, "maximum": sp.Max}.get(s.kind):
                update[s.symbol] = extreme(s.symbol, block[s.symbol])
            else:
                update[s.symbol] = s.symbol + increments[s.symbol]
        return update

    def simplify_ranges(self, expr: sp.Basic) -> sp.Basic:
        """The formula with each sum such as minimum + range written as the maximum."""
        ranges = {s.symbol: self._build_definition(s) for s in self if s.kind == "range"}

        def shorten_sum(total: sp.Add) -> sp.Expr:
            return min(total, total.xreplace(ranges), key=sp.count_ops)

        return expr.replace(lambda e: e.is_Add and e.has(*ranges), shorten_sum) if ranges else expr

    def evaluate_sample(
        self, points: Sequence[sp.Expr], counts: Sequence[int], constants: Mapping[sp.Expr, sp.Expr]
    ) -> Substitution:
        """The exact value of each statistic, and of m, for the values x in `points`."""
        size = sum(counts)
        values: Substitution = {m: sp.Integer(size)}
        for s in self:
            terms = [s.term.xreplace({**constants, x: point}) for point in points]
            total = sp.Add(*(count * term for count, term in zip(counts, terms, strict=True)))
            low, high = (values.get(self._get_symbol(s, k), sp.nan) for k in ("minimum", "maximum"))
            match s.kind:
                case "total" | "mean":
                    value = total / (size if s.kind == "mean" else 1)
                case "squares":
                    pairs = zip(counts, terms, strict=True)
                    value = sp.Add(*(count * term**2 for count, term in pairs)) - total**2 / size
                case "minimum" | "maximum":
                    value = (min if s.kind == "minimum" else max)(terms, key=get_sort_key)
                case "excess":
                    value = total - size * low
                case "shortfall":
                    value = size * high - total
                case "range":
                    value = high - low
            values[s.symbol] = value
        return values

    def _can_be_zero(self, kind: StatisticKind, term: sp.Expr) -> bool:
        """Whether a sample can make the statistic zero without the marginal provably diverging."""
        family = self._family
        if has_equivariant_prior(family):
            return False
        excludes_zero = family.lower.is_positive or family.upper.is_negative
        return kind in DISPERSION_KINDS or (term.xreplace({x: 0}) == 0 and not excludes_zero)

    def _get_symbol(self, statistic: Statistic, kind: StatisticKind) -> sp.Expr:
        """The symbol of another `kind` of statistic of the same term; NaN if there is none."""
        other = self._statistics.get((kind, statistic.term))
        return other.symbol if other else sp.nan

    def _compute_increment(
        self,
        statistic: Statistic,
        block: Mapping[sp.Expr, sp.Expr],
        size: sp.Expr,
        positive_part: Callable[[sp.Expr], sp.Expr],
    ) -> sp.Expr:
        symbols = (self._get_symbol(statistic, kind) for kind in ("mean", "minimum", "maximum"))
        mean, low, high = (block.get(symbol, sp.nan) - symbol for symbol in symbols)  # differences
        value = block[statistic.symbol]
        match statistic.kind:
            case "total":
                return value
            case "mean":
                return size * mean / (m + size)
            case "squares":
                return value + m * size * mean**2 / (m + size)
            case "minimum":
                return -positive_part(-low)
            case "maximum":
                return positive_part(high)
            case "excess":
                return value + size * positive_part(low) + m * positive_part(-low)
            case "shortfall":
                return value + size * positive_part(-high) + m * positive_part(high)
            case "range":
                return positive_part(high) + positive_part(-low)

    def _build_definition(self, statistic: Statistic) -> sp.Expr:
        term, limits = substitute_observation(statistic.term, self._family), (i, 1, m)
        mean, low, high = (self._get_symbol(statistic, k) for k in ("mean", "minimum", "maximum"))
        match statistic.kind:
            case "total":
                return sp.Sum(term, limits)
            case "mean":
                return sp.Sum(term, limits) / m
            case "squares":
                return sp.Sum((term - mean) ** 2, limits)
            case "minimum":
                return SampleMinimum(term, limits)
            case "maximum":
                return SampleMaximum(term, limits)
            case "excess":
                return sp.Sum(term - low, limits)
            case "shortfall":
                return sp.Sum(high - term, limits)
            case "range":
                return high - low

    def _create_statistic(
        self, kind: StatisticKind, term: sp.Expr, number: str, assumption: str
    ) -> Statistic:
        if term == x:
            letter = "Y" if self._family.transform.is_identity else "X"
        else:
            letter = "L" if term.has(sp.log) else "A"
        stem, *templates = (text.replace("@", letter) for text in _NAMES[kind])
        used = [c.name for c in self._family.constants] + [s.symbol.name for s in self]
        name = choose_unused_name([stem + number], used + [u.removesuffix("_all") for u in used])
        subscript = f"_{{{name.removeprefix(stem)}}}" if name != stem else ""
        arguments = [p for p in self._family.group.parameters if term.has(p)]
        symbols = []
        for text, latex in zip((name, f"{name}_all"), templates, strict=True):
            self.notation[text] = latex.replace("#", subscript)
            symbol = (create_statistic_function if arguments else sp.Symbol)(
                text, **{assumption: True}
            )
            symbols.append(symbol(*arguments) if arguments else symbol)
        return Statistic(kind, term, *symbols)


def substitute_observation(term: sp.Expr, family: Family, index: sp.Expr = i) -> sp.Expr:
    """A term in x, evaluated at the observation Y[index]."""
    return term.xreplace({x: family.transform.formula.xreplace({y: Y[index]})})
