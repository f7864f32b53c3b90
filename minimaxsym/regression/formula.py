"""R-style formulas. Formulaic expands the terms; it is never asked to evaluate them."""

import copy
import math
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, Term, Token

from minimaxsym.errors import MinimaxError
from minimaxsym.regression.factors import FormulaFactor, parse_factor
from minimaxsym.regression.variables import find_name

MAX_LENGTH = 5000
MAX_PRODUCTS = 10_000

# Between backticks, or as in Patsy's Q("dry mass").
_QUOTED_NAME = re.compile(r"""`([^`]*)`|\bQ\(\s*(?:"([^"]*)"|'([^']*)')\s*\)""")

type Product = tuple[FormulaFactor, ...]


@dataclass(frozen=True)
class ModelFormula:
    """A response and the terms that explain it. A term is a product of factors."""

    response: FormulaFactor
    terms: list[Product]
    intercept: bool
    implicit_names: Collection[Hashable] = ()  # the columns that only a dot can stand for

    @property
    def variables(self) -> list[Hashable]:
        """The columns that it reads, the response's first."""
        factors = [self.response, *(factor for term in self.terms for factor in term)]
        return list(dict.fromkeys(name for factor in factors for name in factor.variables))


def parse_formula(text: str, names: Sequence[Hashable]) -> ModelFormula:
    """Parse the formula `text`, over a table whose columns have these names."""
    if len(text) > MAX_LENGTH:
        raise MinimaxError(
            f"The formula has over {MAX_LENGTH} characters. Write . for all columns."
        )
    try:
        return _FormulaParser(text, names).parse_sides()
    except MinimaxError:
        raise
    # Formulaic lets Python's own errors through on some malformed formulas.
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError,
            StopIteration, RecursionError, MemoryError) as error:  # fmt: skip
        reason = str(error).split("\n")[0][:200]
        raise MinimaxError(
            f"Cannot read the formula {text[:60]!r}: {reason} "
            "(put a name with spaces or signs between backticks)."
        ) from None


class _FormulaParser(DefaultFormulaParser):
    """Formulaic's parser, with a placeholder identifier for each column.

    Formulaic identifies a factor by its text, so it would merge a column named 1 with the
    intercept, or one named `log(x)` with that call.
    """

    def __init__(self, text: str, names: Sequence[Hashable]) -> None:
        super().__init__(_BoundedResolver(), feature_flags=set())
        prefix = "column"
        while prefix in text:
            prefix += "_"
        self.text = text
        self.placeholders = {name: f"{prefix}{index}" for index, name in enumerate(names)}
        self.names = {placeholder: name for name, placeholder in self.placeholders.items()}
        self.implicit_names = set(names)

    def parse_sides(self) -> ModelFormula:
        text = _QUOTED_NAME.sub(
            lambda m: f" {self._get_placeholder(m[m.lastindex or 0])} ", self.text
        )
        left, *right = text.split("~")
        if len(right) != 1 or not left.strip():
            raise MinimaxError(f'A formula has the form "y ~ x + z", unlike {self.text[:60]!r}.')
        match self._parse_terms(left, [])[0]:
            case [(response,)] if not response.encoding:
                rest = [key for key, name in self.names.items() if name not in response.variables]
                terms, intercept = self._parse_terms(right[0], rest)
                return ModelFormula(response, terms, intercept, self.implicit_names)
        raise MinimaxError(f"Put one numeric response before the ~ of {self.text[:60]!r}.")

    def get_tokens_from_formula(self, formula: str, *, context: object) -> list[Token]:
        tokens = list(super().get_tokens_from_formula(formula, context=context))
        for token in tokens:
            if token.kind is Token.Kind.NAME and token.token not in self.names:
                token.token = self._get_placeholder(token.token)
        return tokens

    def _get_placeholder(self, name: str) -> str:
        column = find_name(name, list(self.placeholders))
        self.implicit_names.discard(column)
        return self.placeholders[column]

    def _parse_terms(self, side: str, dot_expansion: list[str]) -> tuple[list[Product], bool]:
        """The terms of one side, main effects first, and whether it has the intercept."""
        context = {"__formulaic_variables_available__": dot_expansion}
        terms = sorted(self.get_terms(side, context=context).root, key=lambda term: term.degree)
        products = [
            tuple(self._convert_factor(factor) for factor in term.factors if factor.expr != "1")
            for term in terms
        ]
        return [product for product in products if product], () in products

    def _convert_factor(self, factor: Factor) -> FormulaFactor:
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            return FormulaFactor.from_column(self.names[factor.expr])
        return parse_factor(factor.expr, self.names)


class _BoundedResolver(DefaultOperatorResolver):
    """Formulaic's operators, refusing an expansion that would take too long."""

    @property
    def operators(self) -> list[Operator]:
        return [_bound_operator(operator) for operator in super().operators]


def _bound_operator(operator: Operator) -> Operator:
    if operator.symbol not in ("*", ":", "/", "in", "**", "^"):
        return operator

    def to_terms(left: Collection[Term], right: Collection[Term], context: object = None) -> object:
        product_count: float = len(left) * len(right)
        if operator.symbol in ("**", "^"):
            if len(left) == 1:
                raise MinimaxError("In a formula ^ crosses terms. For a power, write I(x^2).")
            product_count = math.pow(len(left), min(int(str(next(iter(right)))), 20))
        if product_count > MAX_PRODUCTS:
            raise MinimaxError(f"The formula expands to over {MAX_PRODUCTS} terms. Use fewer.")
        return operator.to_terms(left, right)

    bounded = copy.copy(operator)
    bounded.to_terms = to_terms
    return bounded
