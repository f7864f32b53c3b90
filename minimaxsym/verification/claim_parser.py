"""The text of a claim, parsed and never evaluated as code.

The package's parser reads the arithmetic. Cases, sums, integrals and special notation are
extracted first, innermost first, and each is replaced by a placeholder name.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.parser import MAX_DEPTH, parse_expression
from minimaxsym.reporting.text import to_text
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.masses import lowergamma, uppergamma
from minimaxsym.symbolic.notation import (
    LeaveOneOutProduct,
    LeaveOneOutSum,
    OrderStatistic,
    RealPart,
    SampleMaximum,
    SampleMinimum,
    Y,
    i,
    j,
)
from minimaxsym.symbolic.vector_notation import TemplateFunction
from minimaxsym.symbols import m, y
from minimaxsym.verification.vector_claims import VectorNotation

_MAX_PLACEHOLDERS = 150
_CASE_LABEL = re.compile(r"(?:\belse\s+)?\bif\b([^:]*):|\botherwise\s*:")
_CONDITIONAL = re.compile(r"(.+?)\bif\b(.+?),?\s*\belse\b(.+)", re.DOTALL)
_RANGE_VARIABLE = re.compile(r"\b(\w+)\s*=(?=[^=]*\.\.)")
# Other spellings, and those that replace them.
_SPELLINGS = (
    (re.compile(r"\bSum\s*\("), "sum("),
    (re.compile(r"\b(?:Product|prod)\s*\("), "product("),
    (re.compile(r",\s*\(\s*(\w+)\s*,\s*1\s*,\s*m\s*\)"), r", \1 = 1..m"),
    (re.compile(r"\bY(?:_i)?\b(?!\s*[\[(~])"), "Y[i]"),
    (re.compile(r"(\b\w+|(?<!\w)\([^()]*\))!(?!=)"), r"factorial(\1)"),
)


def _hold_gamma(argument: sp.Expr) -> sp.Expr:
    return sp.gamma(argument, evaluate=False)


_FUNCTIONS: dict[str, Callable[..., sp.Basic]] = {
    "Eq": sp.Eq,
    "Heaviside": sp.Heaviside,
    "KroneckerDelta": sp.KroneckerDelta,
    "binomial": lambda a, b: _hold_gamma(a + 1) / (_hold_gamma(b + 1) * _hold_gamma(a - b + 1)),
    "factorial": lambda value: _hold_gamma(value + 1),
    "loggamma": lambda value: sp.log(_hold_gamma(value)),
    "lowergamma": lowergamma,
    "re": RealPart,
    "uppergamma": uppergamma,
}


class ClaimParser:
    def __init__(self, names: Mapping, functions: Mapping, marginal: MarginalLikelihood) -> None:
        density, self.vectors = marginal.density, VectorNotation(marginal)
        stand_ins = self.vectors.stand_ins
        functions = {**self.vectors.functions, **functions}
        # The sum, minimum or maximum in each statistic's definition, in terms of that statistic.
        self.reductions = {}
        for symbol, definition in marginal.definitions.items():
            factor, node = definition.as_independent(Y, as_Add=False)
            if isinstance(node, sp.Sum | SampleMinimum | SampleMaximum) and not symbol.is_Function:
                self.reductions[node] = stand_ins.get(symbol, symbol) / factor
        reductions = density.atoms(sp.Integral, sp.Sum, sp.Product)
        variables = {i, j, *(v for node in reductions for v in node.variables if v.is_Symbol)}
        self.free_names = set(names)
        self.names = {s.name: s for s in variables} | {"I": sp.I, **names}
        self.names |= {matrix.name: stand_in for matrix, stand_in in stand_ins.items()}
        self.sources: dict[str, str] = {}  # the text of each placeholder
        self.builders: dict[str, Callable[..., sp.Basic]] = {
            **{name: self._wrap_function(f) for name, f in {**_FUNCTIONS, **functions}.items()},
            "Piecewise": self._parse_piecewise,
            "integral": lambda *parts: self._parse_reduction(sp.Integral, None, *parts),
            "max": lambda *parts: self._parse_extreme(sp.Max, SampleMaximum, *parts),
            "mean": self._parse_mean,
            "min": lambda *parts: self._parse_extreme(sp.Min, SampleMinimum, *parts),
            "product": lambda *parts: self._parse_reduction(sp.Product, LeaveOneOutProduct, *parts),
            "sum": lambda *parts: self._parse_reduction(sp.Sum, LeaveOneOutSum, *parts),
        }
        formulas = sp.Tuple(density, *marginal.definitions.values())
        nodes = (Y[i], Y[j], *formulas.atoms(OrderStatistic, sp.hyper, TemplateFunction))
        self.notation = {to_text(node): node for node in nodes}
        squares = {text: node for text, node in self.notation.items() if text.endswith(")^2")}
        for text, node in squares.items():
            self.notation[text.removesuffix("^2")] = sp.sqrt(self.notation.pop(text) or node)

    def define_name(self, name: str, value: sp.Expr) -> None:
        """Add the user's own statistic. A name that is in use must keep its meaning."""
        is_in_use = name in self.free_names or name in ("Y", "i", "j", "e", "pi")
        if is_in_use and value != self.names.get(name):
            raise MinimaxError(f"claim gives {name} another meaning: choose an unused name")
        self.names[name] = value
        self.free_names.add(name)

    def parse_claim(self, text: str) -> sp.Basic:
        if max(_list_depths(text), default=0) > MAX_DEPTH:
            raise MinimaxError(f"claim is nested more than {MAX_DEPTH} deep")
        for pattern, replacement in _SPELLINGS:
            text = pattern.sub(replacement, text)
        for name in _RANGE_VARIABLE.findall(text):
            index = self.names.setdefault(name, sp.Symbol(name, real=True))
            self.notation.setdefault(f"Y[{name}]", Y[index])
        for notation in sorted(self.notation, key=len, reverse=True):
            spaced = r"(?<!\w)" + r"\s*".join(map(re.escape, remove_spaces(notation)))
            if re.search(spaced, text):
                text = re.sub(
                    spaced, self._add_placeholder(self.notation[notation], notation), text
                )
        text = self.vectors.rewrite_operators(text)
        calls = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, self.builders))})\s*\(")
        while matches := list(calls.finditer(text)):
            text = self._extract_call(text, matches[-1])
        prefix, *cases = _CASE_LABEL.split(text)
        if not cases or prefix.strip():
            return self._parse_formula(text)
        conditions = (condition or "True" for condition in cases[::2])
        return self._parse_branches([*zip(cases[1::2], conditions, strict=True)])

    def _parse_formula(self, text: str) -> sp.Basic:
        """Arithmetic, in which Python's `a if condition else b` may stand."""
        for keyword in re.finditer(r"\bif\b", text):
            depths = _list_depths(text)
            if depth := depths[keyword.start()]:
                start = max(
                    k for k in range(keyword.start()) if (depths[k], text[k]) == (depth, "(")
                )
                end = start + 1 + _find_closing(text[start + 1 :])
                name = self._add_placeholder(
                    self._parse_formula(text[start + 1 : end]), text[start + 1 : end]
                )
                return self._parse_formula(f"{text[: start + 1]}{name}{text[end:]}")
        if match := _CONDITIONAL.fullmatch(text):
            return self._parse_branches([match.group(1, 2), (match[3], "True")])
        try:
            return parse_expression(text, self.names, "claim")
        except MinimaxError as error:
            raise MinimaxError(self._restore_sources(str(error))) from None

    def _extract_call(self, text: str, call: re.Match[str]) -> str:
        end = call.end() + _find_closing(text[call.end() :])
        source = text[call.start() : end + 1]
        try:
            node = self.builders[call[1]](*split_top_level(text[call.end() : end], ","))
        except MinimaxError:
            raise
        except TypeError, ValueError, AttributeError:
            source = self._restore_sources(source)
            raise MinimaxError(f"cannot read the claim: check the form of {source!r}") from None
        return f"{text[: call.start()]}{self._add_placeholder(node, source)}{text[end + 1 :]}"

    def _add_placeholder(self, node: sp.Basic, source: str) -> str:
        if len(self.sources) > _MAX_PLACEHOLDERS:
            raise MinimaxError(f"claim has more than {_MAX_PLACEHOLDERS} cases, sums and integrals")
        name = f"part{len(self.sources)}__"
        self.names[name], self.sources[name] = node, source
        return name

    def _restore_sources(self, text: str) -> str:
        for name, source in reversed(self.sources.items()):
            text = text.replace(name, source)
        return text

    def _wrap_function(self, function: Callable[..., sp.Basic]) -> Callable[..., sp.Basic]:
        return lambda *arguments: function(*map(self._parse_formula, arguments))

    def _parse_piecewise(self, *branches: str) -> sp.Expr:
        return self._parse_branches([split_top_level(_strip_parentheses(b), ",") for b in branches])

    def _parse_branches(self, branches: Sequence[Sequence[str]]) -> sp.Expr:
        pairs = [(self._parse_formula(v), self._parse_condition(c)) for v, c in branches]
        if not all(isinstance(value, sp.Expr) for value, _ in pairs):
            raise MinimaxError(
                "cannot read the claim: give each case's formula, then its condition"
            )
        if pairs[-1][1] != sp.true:
            pairs.append((sp.S.Zero, sp.true))
        return sp.Piecewise(*pairs, evaluate=False)

    def _parse_condition(self, text: str) -> sp.Basic:
        text = re.sub(r"\bor\b|(?<=\))\s*\|\s*(?=\()", ";", text)
        text = _strip_parentheses(re.sub(r"\band\b", "&", text))
        for separator, combine in ((";", sp.Or), ("&", sp.And)):
            if len(operands := split_top_level(text, separator)) > 1:
                return combine(*map(self._parse_condition, operands))
        condition: sp.Basic = sp.true
        if len(parts := re.split(r"(!=|(?<![<>!=])==?(?!=))", text)) == 3:
            sides = [self._parse_formula(side) for side in parts[::2]]
            if not all(isinstance(side, sp.Expr) for side in sides):
                raise MinimaxError(f"cannot read the claim: split {text!r} with 'and'")
            condition = (sp.Ne if parts[1] == "!=" else sp.Eq)(*sides)
        elif text != "True":
            condition = self._parse_formula(text)
        if isinstance(condition, sp.Expr):
            source = self._restore_sources(text)
            raise MinimaxError(f"cannot read the claim: {source!r} is not a condition")
        return condition

    def _parse_limits(self, text: str) -> tuple[sp.Basic, ...]:
        name, ends = text.split("=")
        variable, lower, upper = map(self._parse_formula, (name, *ends.split("..")))
        # The term has already been simplified under the variable's assumptions.
        is_outside = variable.is_positive and not (lower - bool(variable.is_integer)).is_nonnegative
        if is_outside or name.strip() in self.free_names:
            raise MinimaxError(
                f"cannot read the claim: choose another variable for {text.strip()!r}"
            )
        return variable, lower, upper

    def _parse_reduction(
        self, kind: type, omitting: type | None, body: str, *limits: str
    ) -> sp.Expr:
        if omitting and len(limits) == 1 and "!=" in limits[0]:
            index, omitted = map(self._parse_formula, limits[0].split("!="))
            return omitting(self._parse_formula(body), (index, 1, m), omitted)
        term, ranges = self._parse_formula(body), [*map(self._parse_limits, limits)]
        if kind is sp.Integral:
            return kind(term, *ranges)
        if not (ranges or i in term.free_symbols):
            source = self._restore_sources(body).strip()
            raise MinimaxError(f"claim reduces {source!r:.40}, which needs Y[i] or limits")
        if (
            len(ranges) == 1
            and ranges[0][1:] == (1, m)
            and self._is_over_sample(term, ranges[0][0])
        ):
            term, ranges = term.xreplace({ranges[0][0]: i}), []
        node = kind(term, *(ranges or [(i, 1, m)]))
        return self.reductions.get(node, node)

    def _parse_mean(self, term: str) -> sp.Expr:
        return self._parse_reduction(sp.Sum, None, term) / m

    def _is_over_sample(self, term: sp.Expr, index: sp.Basic) -> bool:
        """Whether `term` holds `index` only in Y[index], and holds no other index."""
        return term.has(Y[index]) and not term.xreplace({Y[index]: y}).has(index, i)

    def _parse_extreme(self, kind: type, over_sample: type, *parts: str) -> sp.Expr:
        if len(parts) == 1 or (len(parts) == 2 and _RANGE_VARIABLE.match(parts[1].strip())):
            return self._parse_reduction(over_sample, None, *parts)
        return kind(*map(self._parse_formula, parts))


def remove_spaces(text: str) -> str:
    return "".join(text.split())


def _list_depths(text: str) -> list[int]:
    """The number of open parentheses after each character."""
    return list(accumulate((character == "(") - (character == ")") for character in text))


def _find_closing(text: str) -> int:
    """The index of the first parenthesis that `text` closes without opening it."""
    if -1 not in (depths := _list_depths(text)):
        raise MinimaxError("cannot read the claim: its parentheses are unbalanced")
    return depths.index(-1)


def split_top_level(text: str, separator: str) -> list[str]:
    indices = [
        k for k, depth in enumerate(_list_depths(text)) if depth == 0 and text[k] == separator
    ]
    return [text[a + 1 : b] for a, b in zip([-1, *indices], [*indices, len(text)], strict=True)]


def _strip_parentheses(text: str) -> str:
    text = text.strip()
    is_wrapped = text.startswith("(") and text.endswith(")") and 0 not in _list_depths(text)[:-1]
    return text[1:-1].strip() if is_wrapped else text
