"""A subset selection problem, in the form that the kernels take."""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.regression.covariance import NewRows
from minimaxsym.regression.criterion import compute_coefficients
from minimaxsym.regression.design import Design, describe_widest_term
from minimaxsym.regression.least_squares import LeastSquares
from minimaxsym.regression.responses import Responses
from minimaxsym.regression.variables import find_name, require_integer
from minimaxsym.selection.initial_sets import draw_initial_sets, select_leading_rows

MAX_TERMS = 100
MAX_COLUMNS = 200

# A model's code length, and the statistics that it is computed from.
SCORE = np.dtype(
    [(name, "f8") for name in ("nats", "rss", "initial_rss", "log_initial_rss", "log_det_ratio")]
    + [("column_count", "i8")]
)


class SelectionCriterion(NamedTuple):
    """What the kernels score models from; see their module."""

    factors: Array
    offsets: Array
    coefficients: Array
    forced_log_det_ratio: float  # the part of log(|S_N| / |S_m|) that all models share


class SelectionProblem:
    """The candidate terms and their criterion, given row indices as (initial set, row)."""

    def __init__(
        self,
        fit: LeastSquares,
        sigma: float | None,
        kept_terms: list[int],
        model_code: str,
        initial: int | None,
        initial_sets: Array | None = None,
    ) -> None:
        if fit.row_count == fit.min_observations:
            raise MinimaxError(
                f"Too few rows: all {fit.row_count} are needed to start the code of the largest "
                "model, and none is left to judge by. Add rows or use fewer terms."
            )
        self.least_squares, self.design, self.sigma = fit, fit.design, sigma
        self.kept_terms, self.model_code, self.initial = kept_terms, model_code, initial
        widths = np.array(self.design.term_widths, np.int64)
        self.candidates = [term for term in range(len(widths)) if term not in kept_terms]
        self.term_count = len(self.candidates)
        self.size_codes = _compute_size_codes(model_code, self.term_count)
        self.offsets = np.append(0, np.cumsum(widths[self.candidates]))
        self.forced_count = fit.coefficient_count - int(self.offsets[-1])
        columns = self.design.get_column_indices(kept_terms + self.candidates)
        self.column_order = [0, *(column + 1 for column in columns), fit.coefficient_count]
        self.r_factor = self.factorize_rows(fit.r_factor)
        if initial is None:
            sets = draw_initial_sets(fit) if initial_sets is None else initial_sets
            rows = fit.standardize_rows(sets.ravel()).reshape(*sets.shape, -1)
        else:
            sets, rows = select_leading_rows(fit, initial)
        self.initial_sets, m = sets, sets.shape[1]
        log_jacobian = np.sum(fit.covariance.compute_log_jacobians())
        log_jacobian -= np.sum(fit.covariance.compute_log_jacobians(sets)) / len(sets)
        self.criterion = self.build_criterion(
            self.r_factor, self.factorize_rows(rows), m, fit.row_count - m, log_jacobian
        )

    def factorize_rows(self, rows: Array) -> Array:
        """The square R factors of stacked rows of [1, X, y], with the forced columns first."""
        r_factor = np.linalg.qr(rows[..., self.column_order], mode="r")
        square = np.zeros((*rows.shape[:-2], len(self.column_order), len(self.column_order)))
        square[..., : r_factor.shape[-2], :] = r_factor
        return square

    def build_criterion(
        self, r_factor: Array, initial_factors: Array, m: int, n: int, log_jacobian: float
    ) -> SelectionCriterion:
        """The criterion for n rows after m, whose weights add `log_jacobian` to the log density."""
        forced, y_norm = self.forced_count, self.least_squares.column_norms[-1]
        factors = np.concatenate([r_factor[None], initial_factors])
        log_pivots = 2 * np.log(np.abs(np.diagonal(factors, axis1=1, axis2=2)[:, :forced]))
        ratio = float(log_pivots[0].sum() - log_pivots[1:].mean(axis=0).sum())
        sizes = np.arange(forced, len(r_factor))
        terms = compute_coefficients(m, n, sizes, self.sigma and self.sigma / y_norm)
        table = np.column_stack([np.broadcast_to(term, sizes.shape) for term in terms]) * 1.0
        table[:, 0] += terms.log_det_ratio * ratio + n * math.log(y_norm) - log_jacobian
        residual_factors = np.ascontiguousarray(factors[:, forced:, forced:].transpose(1, 2, 0))
        return SelectionCriterion(residual_factors, self.offsets, table, ratio)

    def append_rows(
        self, new_rows: NewRows, y: Array, initial_sets: Array | None = None
    ) -> SelectionProblem:
        """The same problem with more rows."""
        fit, options = (
            self.least_squares.append_rows(new_rows, Responses(y)),
            (self.model_code, self.initial),
        )
        return SelectionProblem(fit, self.sigma, self.kept_terms, *options, initial_sets)

    def get_terms(self, mask: Array) -> list[int]:
        """The indices, in the design, of a model's terms."""
        return sorted(self.kept_terms + [self.candidates[t] for t in np.flatnonzero(mask)])


def read_kept_terms(design: Design, keep: object) -> list[int]:
    """The indices of the terms that `keep` names, once the design is checked against the limits."""
    keys = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    kept = sorted({_find_term(design, key) for key in keys})
    term_count = len(design.term_widths) - len(kept)
    if not design.intercept:
        raise MinimaxError("select keeps the intercept. Remove the 0 or -1 from the formula.")
    if term_count > MAX_TERMS or design.coefficient_count > MAX_COLUMNS:
        raise MinimaxError(
            f"There are {term_count} candidate terms and {design.coefficient_count} columns; the "
            f"limits are {MAX_TERMS} and {MAX_COLUMNS}. Leave some out, or force some in with keep."
            + describe_widest_term(design.terms)
        )
    return kept


def _find_term(design: Design, key: Hashable) -> int:
    """A term by the name of its column, by its own name, or else by its index."""
    for index, term in enumerate(design.terms or []):
        if len(term.factors) == 1 and term.factors[0].is_column(key):
            return index
    names = design.term_names
    if isinstance(key, str):
        return names.index(find_name(key, names, "term"))
    return require_integer(key, "A term in keep", 0, len(names) - 1)


def _compute_size_codes(model_code: str, term_count: int) -> Array:
    """L(γ) in nats, for each number of terms."""
    if model_code == "uniform":
        return np.full(term_count + 1, term_count * math.log(2))
    if model_code == "size":
        counts = (math.comb(term_count, size) for size in range(term_count + 1))
        return np.array([math.log((term_count + 1) * count) for count in counts])
    raise MinimaxError(f'model_code must be "uniform" or "size", not {model_code!r}.')
