"""A design matrix and its response, from arrays, a data frame or a formula."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.factors import FormulaFactor
from minimaxsym.regression.temporal import (
    TemporalVariables,
    convert_temporal_columns,
    find_temporal_variables,
)
from minimaxsym.regression.terms import DesignTerm, build_terms
from minimaxsym.regression.variables import (
    CategoricalColumn,
    Columns,
    Table,
    find_name,
    format_names,
    get_column_names,
    is_table,
    read_columns,
    read_numbers,
    read_vector,
    require_finite,
)
lazy from minimaxsym.regression.formula import parse_formula

MAX_COLUMNS = 2000
_MAX_COPIED_SIZE = 2**22  # larger arrays are read in place, so that memory does not double


@dataclass(frozen=True)
class Design:
    """`x` has no intercept column. `terms` is None if `x` was given as an array."""

    x: Array
    y: Array
    intercept: bool
    terms: list[DesignTerm] | None = None
    response: str = "y"
    temporal_variables: TemporalVariables = field(default_factory=dict)
    omitted: dict[Hashable, str] = field(default_factory=dict)  # why a column is not a term

    @property
    def notes(self) -> list[str]:
        """Sentences on the columns that were left out or converted."""
        used = self.variables
        return [f"{name} is left out: {reason}." for name, reason in self.omitted.items()] + [
            f"{name} is in {v.unit}." for name, v in self.temporal_variables.items() if name in used
        ]

    @property
    def coefficient_count(self) -> int:
        return self.x.shape[1] + self.intercept

    @property
    def term_names(self) -> list[Hashable]:
        """The names of the terms, or an array's column indices."""
        return list(range(self.x.shape[1])) if self.terms is None else [t.name for t in self.terms]

    @property
    def term_widths(self) -> list[int]:
        """The number of columns of each term."""
        return [1] * self.x.shape[1] if self.terms is None else [t.width for t in self.terms]

    @property
    def names(self) -> list[str]:
        """The name of each coefficient."""
        if self.terms is None:
            slopes = [f"column {index}" for index in range(self.x.shape[1])]
        else:
            slopes = [name for term in self.terms for name in term.names]
        return ["intercept"] * self.intercept + slopes

    @property
    def variables(self) -> list[Hashable]:
        """The named columns that a new row must have."""
        factors = [factor for term in self.terms or [] for factor in term.factors]
        return list(dict.fromkeys(name for factor in factors for name in factor.variables))

    def get_column_indices(self, term_indices: list[int]) -> list[int]:
        """The columns of `x` that hold these terms."""
        offsets = list(itertools.accumulate(self.term_widths, initial=0))
        return [column for t in term_indices for column in range(offsets[t], offsets[t + 1])]

    def select_terms(self, term_indices: list[int]) -> Design:
        """The design of these terms alone."""
        terms = self.terms and [self.terms[index] for index in term_indices]
        return replace(self, x=self.x[:, self.get_column_indices(term_indices)], terms=terms)

    def encode_new_rows(self, x_new: Any) -> tuple[Array, tuple[int, ...]]:
        """New rows encoded as `x` is, and the shape of their predictions: () for a single row."""
        if self.terms is not None and self._is_labelled_row(x_new):
            x_new = dict(x_new.items())
        if self.terms is None or not is_table(x_new):
            return self._encode_positional_rows(x_new)
        columns = read_columns(x_new, self.variables or get_column_names(x_new)[:1])
        rows = _build_matrix(self.terms, convert_temporal_columns(columns, self.temporal_variables))
        is_single = isinstance(x_new, dict) and not any(map(np.shape, x_new.values()))
        return rows, () if is_single else (len(rows),)

    def _is_labelled_row(self, row: Any) -> bool:
        """Whether a pandas Series is one row of a frame, rather than the values of one variable."""
        if is_table(row) or not hasattr(getattr(row, "index", None), "dtype"):
            return False
        is_text = [isinstance(label, str) for label in row.index]
        has_variables = all(name in row.index for name in self.variables)
        return all(is_text) or (has_variables and (len(self.variables) > 1 or any(is_text)))

    def _encode_positional_rows(self, x_new: object) -> tuple[Array, tuple[int, ...]]:
        if self.terms is None:
            width, cells = self.x.shape[1], read_numbers(x_new, "x_new")
        else:
            is_polars = type(x_new).__module__.startswith("polars.")
            # As objects, NumPy's dates in nanoseconds would become integers.
            is_temporal = isinstance(x_new, np.ndarray | np.generic) and x_new.dtype.kind in "Mm"
            cells = np.array(list(x_new) if is_polars else x_new, None if is_temporal else object)  # type: ignore[call-overload]
            width = len(self.variables)
        is_single = cells.ndim < 2 and cells.size == width
        rows = cells.reshape(1, width) if is_single else cells
        rows = rows[:, None] if rows.ndim == 1 and width == 1 else rows
        if rows.ndim != 2 or rows.shape[1] != width:
            names = f" ({format_names(self.variables)})" if self.variables else ""
            raise MinimaxError(
                f"x_new needs {width} values in each row{names}, with none for the intercept, "
                f"but it has the shape {cells.shape}."
            )
        shape = () if is_single else (len(rows),)
        if not self.terms:
            return require_finite(rows.astype(float), "x_new"), shape
        return self.encode_new_rows(dict(zip(self.variables, rows.T, strict=True)))[0], shape


def read_design(x: object, y: object, intercept: bool = True) -> Design:
    """The design that `(X, y)` or `(formula, frame)` specifies."""
    if isinstance(x, str):
        return _read_formula_design(x, y, intercept)
    if is_table(x):
        return _read_table_design(x, y, intercept)
    matrix = read_numbers(x, "X")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2:
        raise MinimaxError(f"X must be a table of rows and columns, not of shape {matrix.shape}.")
    _check_width(matrix.shape[1], len(matrix), [])
    matrix = matrix.copy("K") if matrix.size <= _MAX_COPIED_SIZE else matrix
    return Design(require_finite(matrix, "X"), read_vector(y, "y", len(matrix)).copy(), intercept)


def _read_formula_design(text: str, table: object, intercept: bool) -> Design:
    if not is_table(table):
        raise MinimaxError("After a formula, give a data frame or a dict of columns.")
    formula = parse_formula(text, get_column_names(table))
    columns = read_columns(table, formula.variables)
    response = _evaluate_response(formula.response, columns)
    intercept = formula.intercept and intercept
    design = _build_design(formula.terms, columns, response, intercept, formula.implicit_names)
    return replace(design, response=formula.response.label)


def _read_table_design(table: Table, y: object, intercept: bool) -> Design:
    """Every column is a term, except the response if `y` names one."""
    columns = read_columns(table, get_column_names(table))
    if isinstance(y, str):
        name = find_name(y, list(columns))
        response = _evaluate_response(FormulaFactor.from_column(name), columns)
        del columns[name]
    else:
        name = getattr(y, "name", None) or "y"
        row_count = len(next(iter(columns.values()))) if columns else read_numbers(y, "y").size
        response = read_vector(y, "y", row_count)
    products = [(FormulaFactor.from_column(column),) for column in columns]
    design = _build_design(list(products), columns, response, intercept, columns)
    terms = [replace(term, name=term.factors[0].variables[0]) for term in design.terms or []]
    return replace(design, terms=terms, response=str(name))


def _evaluate_response(response: FormulaFactor, columns: Columns) -> Array:
    used = {name: columns[name] for name in response.variables}
    return response.evaluate_numeric(convert_temporal_columns(used, {}))


def _build_design(
    products: list[tuple[FormulaFactor, ...]],
    columns: Columns,
    y: Array,
    intercept: bool,
    implicit_names: Collection[Hashable],
) -> Design:
    if not len(y):
        raise MinimaxError("The data have no rows.")
    omitted = _find_constant_columns(products, columns, implicit_names) if intercept else {}
    products = [p for p in products if not any(f.is_column(name) for f in p for name in omitted)]
    temporal_variables = find_temporal_variables(itertools.chain(*products), columns)
    columns = convert_temporal_columns(columns, temporal_variables)
    terms = build_terms(products, columns, intercept)
    _check_width(sum(term.width for term in terms), len(y), terms)
    if quoted := _quote_ambiguous_columns(terms, intercept):
        products = [tuple(quoted.get(f, f) for f in product) for product in products]
        terms = build_terms(products, columns, intercept)
    x = _build_matrix(terms, columns) if terms else np.empty((len(y), 0))
    return Design(x, y.copy(), intercept, terms, "y", temporal_variables, omitted)


def _find_constant_columns(
    products: list[tuple[FormulaFactor, ...]],
    columns: Columns,
    implicit_names: Collection[Hashable],
) -> dict[Hashable, str]:
    """Columns that only repeat the intercept: ones, and constant text that no formula names."""
    reasons = {}
    interacting = {name for p in products if len(p) > 1 for f in p for name in f.variables}
    for factor in (product[0] for product in products if len(product) == 1):
        name = factor.variables[0]
        if not factor.is_column(name) or len(column := columns[name]) < 2:
            continue
        if isinstance(column, CategoricalColumn):
            if len(column.levels) == 1 and name in implicit_names:
                reasons[name] = f"it is {column.levels[0]!r:.60} in every row"
        elif name not in interacting and column.dtype.kind not in "Mm" and (column == 1).all():
            reasons[name] = "it is 1 in every row, as the intercept is"
    return reasons


def _quote_ambiguous_columns(
    terms: list[DesignTerm], intercept: bool
) -> dict[FormulaFactor, FormulaFactor]:
    """Quoted labels for columns whose name is also that of another term or coefficient."""
    factors = {factor for term in terms for factor in term.factors}
    counts = Counter([factor.label for factor in factors] + ["intercept"] * intercept)
    for term in terms:
        counts.update({str(term.name), *term.names} - {term.factors[0].label})
    ambiguous = (f for f in factors if counts[f.label] > 1 and f.is_column(f.label))
    return {factor: replace(factor, label=repr(factor.label)) for factor in ambiguous}


def _check_width(width: int, row_count: int, terms: list[DesignTerm]) -> None:
    if width > MAX_COLUMNS:
        raise MinimaxError(
            f"The design has {width} columns for {row_count} rows; the limit is {MAX_COLUMNS} "
            f"columns.{describe_widest_term(terms)} Use fewer terms."
        )


def describe_widest_term(terms: list[DesignTerm] | None) -> str:
    """A sentence on the term with most columns, which is often a column of names."""
    widest = max(terms or [], key=lambda term: term.width, default=None)
    if widest is None or widest.width < 5:
        return ""
    return f" {widest.name} alone makes {widest.width} columns: leave out names and identifiers."


def _build_matrix(terms: list[DesignTerm], columns: Columns) -> Array:
    row_count = max(map(len, columns.values()), default=1)
    matrix = np.empty((row_count, sum(term.width for term in terms)), order="F")
    start = 0
    for term in terms:
        matrix[:, start : start + term.width] = term.build_matrix(columns)
        start += term.width
    return matrix
