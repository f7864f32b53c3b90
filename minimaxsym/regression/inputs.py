"""Read the data arguments of `regress`, `select` and `predict`, and check that their rows align."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
lazy import pandas as pd

from minimaxsym.data.alignment import require_same_order
from minimaxsym.data.censoring import is_scipy_censored
from minimaxsym.data.observations import Censoring, DataOptions, Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.covariance import ErrorCovariance, NewRows, solve_lower_triangular
from minimaxsym.regression.design import Design, read_design
from minimaxsym.regression.responses import check_censoring
from minimaxsym.regression.variables import (
    RowError,
    Table,
    collect_lazy_frame,
    find_name,
    get_column_names,
    is_table,
    read_numbers,
    read_vector,
    require_finite,
)
lazy from minimaxsym.regression.formula import parse_formula

_FORMULA_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")  # the term for all the other columns


def read_inputs(
    x: object,
    y: object,
    weights: object,
    cov: object,
    intercept: bool = True,
    options: DataOptions | None = None,
) -> tuple[Design, ErrorCovariance, Observations]:
    """The design, error covariance and responses of the rows to fit, those of count 0 included."""
    x, y, weights, cov = map(collect_lazy_frame, (x, y, weights, cov))
    columns = {key: collect_lazy_frame(value) for key, value in (options or {}).items()}
    censoring = columns.pop("censoring", None)
    names = {key: value for key, value in columns.items() if isinstance(value, str)}
    data = {"data": y} if isinstance(x, str) else {"X": x, "y": y}
    labels = _check_row_order(**data, weights=weights, cov=cov, **columns)
    if names and isinstance(x, str):
        y = _extract_columns(y, names, columns, bool(_FORMULA_DOT.search(x)))
    elif names:
        x = _extract_columns(x, names, columns, True)
    if is_scipy_censored(y):
        y, columns = _unpack_censored_data(y, columns)
    design = read_design(x, y, intercept)
    if "upper_bounds" in names and isinstance(x, str) and _has_response_expression(x, y):
        raise MinimaxError(
            f"upper_bounds names the column {names['upper_bounds']!r}, but the response is the "
            f"expression {design.response}. Make the response a column, with an error family such "
            "as lognormal, or give the bounds as an array in the units of the expression."
        )
    _check_cov_order(cov, labels, None, 0)
    covariance = replace(_read_covariance(len(design.y), weights, cov), row_labels=labels)
    return design, covariance, _read_responses(design, columns, censoring)


def _extract_columns(
    table: object, names: Mapping[str, str], columns: dict[str, object], removes: bool
) -> Table:
    """Put the named columns into `columns`. If it `removes` them, they cannot be predictors."""
    if not is_table(table):
        key, name = next(iter(names.items()))
        raise MinimaxError(f"{key}={name!r} names a column, but the data have no column names.")
    available = get_column_names(table)
    found = {key: find_name(name, available) for key, name in names.items()}
    columns |= {key: table[name] for key, name in found.items()}
    return {n: table[n] for n in available if n not in found.values()} if removes else table


def _has_response_expression(formula: str, table: object) -> bool:
    assert is_table(table)
    response = parse_formula(formula, get_column_names(table)).response
    return not any(map(response.is_column, response.variables))


def _unpack_censored_data(
    data: object, columns: dict[str, object]
) -> tuple[Array, dict[str, object]]:
    """The responses and their options, if SciPy has kept their order: with one kind of value."""
    if flags := [key for key in columns if key != "counts"]:
        raise MinimaxError(
            f"y is CensoredData, which states its own censoring. Leave out {flags[0]}."
        )
    observations = read_observations(data, name="y", censored=None)
    masks = observations.left_censored, observations.right_censored, observations.censored
    if any(mask.any() and not mask.all() for mask in masks):
        raise MinimaxError(
            "y is CensoredData of several kinds, which SciPy stores kind by kind, so the row of "
            "each value is lost. Give plain values, with censored=, left_censored= or "
            "upper_bounds=."
        )
    if observations.left_censored.any():
        return observations.values, {**columns, "left_censored": observations.left_censored}
    return observations.values, {**columns, "upper_bounds": observations.upper_bounds}


def _read_responses(
    design: Design, columns: dict[str, object], censoring: Censoring | None
) -> Observations:
    if not columns and censoring is None:
        return Observations(design.y)
    counts = columns.pop("counts", None)
    observations = read_observations(
        design.y, None, None, design.response, censoring=censoring, **columns
    )
    if counts is not None:
        read_observations(design.y, counts)  # checks them, but drops the rows of count 0
        observations = replace(observations, counts=read_numbers(counts, "counts").copy())
    check_censoring(observations)
    return observations


def read_new_rows(
    design: Design, covariance: ErrorCovariance, x_new: object, weights: object, cov: object = None
) -> tuple[NewRows, tuple[int, ...]]:
    """The rows to predict, and the shape of their predictions: () for a single row."""
    x_new, weights, cov = map(collect_lazy_frame, (x_new, weights, cov))
    labels = _check_row_order(x_new=x_new, weights=weights)
    x, shape = design.encode_new_rows(x_new)
    _check_cov_order(cov, covariance.row_labels, labels if shape else None, len(x))
    new_covariance = _read_new_covariance(covariance, len(x), weights, cov)
    return NewRows(x, *new_covariance, labels if shape else None), shape


def _get_labels(argument: object) -> pd.Index | None:
    index = getattr(argument, "index", None)
    return index if hasattr(index, "equals") else None


def _check_row_order(**arguments: object) -> pd.Index | None:
    """Refuse pandas arguments whose rows are in different orders. Return the first index."""
    for name, argument in arguments.items():
        if isinstance(argument, Mapping):  # its first Series stands for all its columns
            keys = [key for key in argument if _get_labels(argument[key]) is not None]
            for key in keys[1:]:
                require_same_order(**{f"{name}[{k!r}]": argument[k] for k in (keys[0], key)})
            arguments[name] = argument[keys[0]] if keys else None
    require_same_order(**arguments)
    return next((i for i in map(_get_labels, arguments.values()) if i is not None), None)


def _check_cov_order(
    cov: object, fitted: pd.Index | None, new: pd.Index | None, new_count: int
) -> None:
    """Refuse a pandas `cov` whose labels permute those of the fitted rows or of the new ones."""
    if (rows := _get_labels(cov)) is None:
        return
    columns = getattr(cov, "columns", rows)
    split, joined = (
        len(columns) - new_count,
        None if fitted is None or new is None else fitted.append(new),
    )
    try:
        for indexes in (
            (fitted, columns[:split]),
            (new, columns[split:], rows[len(rows) - new_count :]),
            (joined, columns, rows),
        ):
            require_same_order(**{str(i): SimpleNamespace(index=x) for i, x in enumerate(indexes)})
    except MinimaxError:
        raise MinimaxError(
            "cov and the data have their rows in different orders. Order both axes of cov as the "
            "fitted rows, followed by any new ones."
        ) from None


def _read_covariance(row_count: int, weights: object, cov: object) -> ErrorCovariance:
    if weights is not None and cov is not None:
        raise MinimaxError("Give weights or cov, not both: weights are a diagonal cov of 1/weight.")
    if weights is not None:
        values = read_numbers(weights, "weights")
        values = values if values.ndim else np.full(row_count, values)
        values = read_vector(values, "weights", row_count)
        if np.any(values <= 0):
            description = f"Weights must be positive, but one is {values.min():g}"
            raise RowError(description, int(np.argmin(values)), "Drop a row that should not count.")
        return ErrorCovariance(np.sqrt(values))
    if cov is None:
        return ErrorCovariance()
    matrix = require_finite(read_numbers(cov, "cov"), "cov")
    if matrix.shape != (row_count, row_count):
        raise MinimaxError(f"cov must have the shape {(row_count, row_count)}, not {matrix.shape}.")
    return _factorize_covariance(matrix)


def _read_new_covariance(
    fitted: ErrorCovariance, new_count: int, weights: object, cov: object
) -> tuple[ErrorCovariance, Array | None]:
    """The covariance of new rows given the fitted ones, and their loadings on those rows."""
    if weights is None and fitted.root_weights is not None:
        raise MinimaxError("The fit had weights, so give the new rows' weights as well.")
    if cov is None and fitted.cholesky is not None:
        raise MinimaxError("The fit had cov, so give the new rows' cov as well.")
    if cov is not None and fitted.cholesky is None:
        raise MinimaxError("The fit had no cov. Give cov to regress as well, or leave it out.")
    if fitted.cholesky is None or weights is not None:
        return _read_covariance(new_count, weights, cov), None
    fitted_count = len(fitted.cholesky)
    total = fitted_count + new_count
    matrix = np.atleast_2d(require_finite(read_numbers(cov, "cov"), "cov"))
    if matrix.shape not in ((new_count, total), (total, total)):
        raise MinimaxError(
            f"cov must give each new row's covariance with the {fitted_count} fitted rows and then "
            f"the new ones: the shape {(new_count, total)}, not {matrix.shape}."
        )
    matrix = matrix[len(matrix) - new_count :]
    loadings = solve_lower_triangular(fitted.cholesky, matrix[:, :fitted_count].T).T
    return _factorize_covariance(matrix[:, fitted_count:], loadings @ loadings.T), loadings


def _factorize_covariance(matrix: Array, explained: Array | float = 0.0) -> ErrorCovariance:
    """The covariance `matrix - explained`, checked to be symmetric and positive definite."""
    scales = np.sqrt(np.abs(np.diag(matrix)))
    if np.any(np.abs(matrix - matrix.T) > 1e-10 * np.outer(scales, scales)):
        raise MinimaxError("cov is not symmetric. Give the whole covariance matrix.")
    with suppress(np.linalg.LinAlgError):
        cholesky = np.linalg.cholesky(matrix - explained)
        if np.all(np.diag(cholesky) ** 2 > 1e-14 * np.diag(matrix)):
            return ErrorCovariance(cholesky=cholesky)
    raise MinimaxError(
        "cov is not positive definite: some row's error would be determined by the others. "
        "Check it, or add a small constant to its diagonal."
    )
