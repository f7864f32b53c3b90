"""Score models: few by array operations, and many through the kernels, which Numba compiles."""

from typing import NamedTuple

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.selection.problem import SCORE, SelectionCriterion
lazy from minimaxsym.selection import kernels

_GRAM_TOLERANCE = 1e-4  # nats
_MAX_SMALL_SIZE = 2**14  # models times columns


class ModelFits(NamedTuple):
    """Models' `SCORE` without L(γ); and at new rows, arrays indexed by (row, model)."""

    scores: Array
    residuals: Array
    leverages: Array


class ArrayScorer:
    """Scores every model of a small problem, as one block, by modified Gram-Schmidt."""

    def __init__(self, criterion: SelectionCriterion) -> None:
        self._criterion = criterion

    def fit_models(self, _: Array, new_rows: Array | None = None) -> ModelFits:
        """The models in binary order, the last term being the lowest bit."""
        factors, offsets, coefficients, _ratio = self._criterion
        new_rows = np.empty((len(factors) + 1, 0)) if new_rows is None else new_rows
        # The residuals of the remaining columns, as (model, column, row, lane) and at the new rows.
        residuals, rows = factors.swapaxes(0, 1)[None], new_rows[None, :-1]
        state: tuple[Array, ...] = (
            residuals,
            rows,
            new_rows[None, -1],
            np.zeros(1),
            np.zeros(1, int),
        )
        for width in np.diff(offsets).tolist():
            residuals, rows, leverages, ratios, counts = state
            excluded = residuals[:, width:], rows[:, width:], leverages, ratios, counts
            for _column in range(width):
                squares = np.einsum("mrk,mrk->mk", residuals[:, 0], residuals[:, 0])
                slopes = np.einsum("mcrk,mrk->mck", residuals[:, 1:], residuals[:, 0])
                slopes /= np.maximum(squares[:, None], 1e-300)
                leverages = leverages + rows[:, 0] ** 2 / squares[:, :1]
                rows = rows[:, 1:] - slopes[..., :1] * rows[:, :1]
                residuals = residuals[:, 1:] - slopes[:, :, None] * residuals[:, :1]
                ratios = ratios - _average_logs(squares / squares[:, :1])
            included = residuals, rows, leverages, ratios, counts + width
            pairs = (np.stack(pair, axis=1) for pair in zip(excluded, included, strict=True))
            state = tuple(pair.reshape(2 * len(pair), *pair.shape[2:]) for pair in pairs)
        residuals, rows, leverages, ratios, counts = state
        rss, scores = np.einsum("mrk,mrk->mk", *[residuals[:, 0]] * 2), np.empty(len(counts), SCORE)
        scores["rss"], scores["initial_rss"] = rss[:, 0], rss[:, 1:].mean(1)
        scores["log_initial_rss"] = _average_logs(rss)
        scores["log_det_ratio"], scores["column_count"] = ratios, counts
        linear = [np.ones(len(rss)), scores["rss"], scores["initial_rss"]]
        logs = [np.log(scores["rss"] + 1e-300), scores["log_initial_rss"], ratios]
        scores["nats"] = np.vecdot(coefficients[counts], np.transpose(linear + logs))
        return ModelFits(scores, rows[:, 0].T, leverages.T)


def _average_logs(lanes: Array) -> Array:
    """Over the initial sets."""
    return np.log(np.maximum(lanes[:, 1:], 1e-150)).mean(1)


class BlockScorer:
    """Scores blocks: the models that share all but their last `suffix_length` terms."""

    def __init__(self, criterion: SelectionCriterion, suffix_length: int = 0) -> None:
        self._criterion, self._suffix_length = criterion, suffix_length
        self._buffers = np.empty((len(criterion.offsets), *criterion.factors.shape))
        self._buffers[0] = criterion.factors

    def fit_models(self, prefix_mask: Array, new_rows: Array | None = None) -> ModelFits:
        """The block's models in binary order, the last term being the lowest bit."""
        factors, offsets, coefficients, _ = self._criterion
        new_rows = np.empty((len(factors) + 1, 0)) if new_rows is None else new_rows
        mask = prefix_mask.copy()
        mask[len(mask) - self._suffix_length :] = True
        scores = np.empty(2**self._suffix_length, SCORE)
        stack = np.empty((len(offsets), *new_rows.shape))
        stack[0] = new_rows
        fits = np.empty((2, new_rows.shape[1], len(scores)))
        kernels.enumerate_models(self._buffers, offsets, mask, coefficients, scores, stack, fits)
        return ModelFits(scores, *fits)


class ListScorer:
    """Scores any list of models, from R factors or, faster but less stably, from Gram matrices."""

    def __init__(self, criterion: SelectionCriterion, is_gram: bool = False) -> None:
        factors, offsets, coefficients, _ = criterion
        buffers = np.empty((len(offsets).bit_length() + 2, *factors.shape))
        buffers[0] = np.einsum("rik,rjk->ijk", factors, factors) if is_gram else factors
        order, work = np.empty(len(factors), np.int64), np.empty((2, factors.shape[2]))
        self._arguments = buffers, offsets, coefficients, is_gram, order, work

    def fit_models(self, masks: Array, new_rows: Array | None = None) -> ModelFits:
        """The models that the rows of `masks` mark."""
        width = len(self._arguments[0][0]) + 1
        new_rows = np.empty((width, 0)) if new_rows is None else np.ascontiguousarray(new_rows)
        scores = np.empty(len(masks), SCORE)
        fits = np.empty((2, new_rows.shape[1], len(masks)))
        kernels.score_models(self._arguments, np.ascontiguousarray(masks), scores, new_rows, fits)
        return ModelFits(scores, *fits)

    def sweep_terms(self, size_codes: Array, masks: Array, thresholds: Array) -> Array:
        """Run `kernels.sweep_terms` on `masks`, in place, and return the log odds."""
        log_odds = np.empty(masks.shape)
        kernels.sweep_terms(self._arguments, size_codes, masks, thresholds, log_odds)
        return log_odds


type Scorer = ArrayScorer | BlockScorer | ListScorer


def is_small_problem(criterion: SelectionCriterion) -> bool:
    """Whether scoring every model takes less time than loading Numba does."""
    return 2 ** (len(criterion.offsets) - 1) * len(criterion.factors) <= _MAX_SMALL_SIZE


def create_block_scorer(criterion: SelectionCriterion, suffix_length: int = 0) -> Scorer:
    if is_small_problem(criterion) and suffix_length == len(criterion.offsets) - 1:
        return ArrayScorer(criterion)
    return BlockScorer(criterion, suffix_length)


def list_masks(term_count: int) -> Array:
    """All the models, in binary order."""
    return np.arange(2**term_count)[:, None] & 2 ** np.arange(term_count)[::-1] > 0


def choose_scorer(criterion: SelectionCriterion) -> ListScorer:
    """Gram matrices if they agree with QR on the largest models, which are worst conditioned."""
    term_count = len(criterion.offsets) - 1
    masks = ~np.eye(term_count + 1, term_count, dtype=bool)
    qr_scorer, gram_scorer = ListScorer(criterion), ListScorer(criterion, is_gram=True)
    expected, actual = (s.fit_models(masks).scores["nats"] for s in (qr_scorer, gram_scorer))
    return gram_scorer if np.all(np.abs(actual - expected) < _GRAM_TOLERANCE) else qr_scorer
