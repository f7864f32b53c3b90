"""Encode terms as columns of numbers, identically for the fitted rows and for new ones."""

import itertools
import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.factors import FormulaFactor
from minimaxsym.regression.variables import (
    CategoricalColumn,
    Column,
    Columns,
    encode_levels,
    format_names,
    require_finite,
)


@dataclass(frozen=True)
class IndicatorEncoder:
    """A categorical factor: one column for each level from `first_level` on."""

    factor: FormulaFactor
    levels: list[str]
    first_level: int = 0

    @property
    def names(self) -> list[str]:
        return [f"{self.factor.label}[{level}]" for level in self.levels[self.first_level :]]

    def build_matrix(self, columns: Columns) -> Array:
        values = self.factor.evaluate(columns)
        if not isinstance(values, CategoricalColumn):
            self._refuse_ambiguous_floats(values)
        column = _to_categorical(values, self.factor.label)
        fitted_codes = {level: code for code, level in enumerate(self.levels)}
        if unseen := [level for level in column.levels if level not in fitted_codes]:
            raise MinimaxError(
                f"The fit has seen no row where {self.factor.label} is {format_names(unseen)}. "
                f"Use one of: {format_names(self.levels)}."
            )
        codes = np.array([fitted_codes[level] for level in column.levels], int)[column.codes]
        return codes[:, None] == np.arange(self.first_level, len(self.levels))

    def _refuse_ambiguous_floats(self, values: Array) -> None:
        """pandas converts the integers of a mixed row to floats, which can merge two levels."""
        rounded = {
            float(v) for v in self.levels if re.fullmatch(r"-?\d{16,40}", v) and float(v) != int(v)
        }
        for value in values.tolist() if rounded else []:
            if isinstance(value, float) and value in rounded:
                raise MinimaxError(
                    f"{self.factor.label} is the float {value!r}, which cannot tell its large "
                    "integer categories apart. Give it as an integer or as text."
                )


@dataclass(frozen=True)
class PolynomialEncoder:
    """A numeric factor: (value - mean) / scale, to each power up to its degree."""

    factor: FormulaFactor
    mean: float = 0.0
    scale: float = 1.0

    @property
    def names(self) -> list[str]:
        if self.factor.degree == 1:
            return [self.factor.label]
        return [f"{self.factor.label}[{power + 1}]" for power in range(self.factor.degree)]

    def build_matrix(self, columns: Columns) -> Array:
        values = self.factor.evaluate_numeric(columns)[:, None]
        if not self.factor.encoding:
            return values
        return ((values - self.mean) / self.scale) ** np.arange(1, self.factor.degree + 1)


type FactorEncoder = IndicatorEncoder | PolynomialEncoder


@dataclass(frozen=True)
class DesignTerm:
    """Columns that enter a model together: every product of its encoders' columns."""

    name: Hashable
    encoders: list[FactorEncoder]
    dropped_count: int = 0  # 1 if the first product is implied by the others and earlier terms

    @property
    def factors(self) -> list[FormulaFactor]:
        return [encoder.factor for encoder in self.encoders]

    @property
    def width(self) -> int:
        return math.prod(len(encoder.names) for encoder in self.encoders) - self.dropped_count

    @property
    def names(self) -> list[str]:
        products = itertools.product(*(encoder.names for encoder in self.encoders))
        return [":".join(product) for product in products][self.dropped_count :]

    def build_matrix(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            product, *matrices = (encoder.build_matrix(columns) for encoder in self.encoders)
            for matrix in matrices:
                width = product.shape[1] * matrix.shape[1]
                product = (product[:, :, None] * matrix[:, None, :]).reshape(len(matrix), width)
        return require_finite(product[:, self.dropped_count :], str(self.name))


def build_terms(
    products: list[tuple[FormulaFactor, ...]], columns: Columns, intercept: bool
) -> list[DesignTerm]:
    """Terms encoded as in R: a category loses its first level where earlier terms imply it."""
    encoders = {f: _fit_encoder(f, columns) for f in dict.fromkeys(itertools.chain(*products))}
    contrasts = {
        factor: replace(encoder, first_level=1)
        for factor, encoder in encoders.items()
        if isinstance(encoder, IndicatorEncoder)
    }
    categorical = set(contrasts)
    earlier_terms: list[set[FormulaFactor]] = [set()] if intercept else []

    def is_spanned(factors: set[FormulaFactor]) -> bool:
        return any(factors <= term and term - factors <= categorical for term in earlier_terms)

    terms = []
    for product in products:
        factors = set(product)
        reduced = {factor for factor in factors & categorical if is_spanned(factors - {factor})}
        chosen = [contrasts[f] if f in reduced else encoders[f] for f in product]
        drops = bool(factors & categorical) and not reduced and is_spanned(factors - categorical)
        terms.append(DesignTerm(":".join(factor.label for factor in product), chosen, int(drops)))
        earlier_terms.append(factors)
    return terms


def _to_categorical(column: Column, name: str) -> CategoricalColumn:
    return column if isinstance(column, CategoricalColumn) else encode_levels(column.tolist(), name)


def _fit_encoder(factor: FormulaFactor, columns: Columns) -> FactorEncoder:
    column = factor.evaluate(columns)
    if factor.encoding == "C" or (isinstance(column, CategoricalColumn) and not factor.encoding):
        levels = _to_categorical(column, factor.label).levels
        if len(levels) == 1:
            raise MinimaxError(f"{factor.label} is {levels[0]!r} in every row. Leave it out.")
        return IndicatorEncoder(factor, levels)
    if not factor.encoding:
        return PolynomialEncoder(factor)
    values = factor.evaluate_numeric(columns)
    mean = float(np.sum(values / len(values)))
    scale = float(np.hypot.reduce(values - mean) / math.sqrt(max(len(values) - 1, 1)))
    return PolynomialEncoder(factor, mean, 1.0 if factor.encoding == "center" else scale or 1.0)
