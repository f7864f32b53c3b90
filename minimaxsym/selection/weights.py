"""The weights of the models (section VI): each has 2^-(its code length), normalized."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minimaxsym.numerics.arrays import Array
from minimaxsym.numerics.logarithms import log_sum_exp
from minimaxsym.selection.problem import SelectionCriterion, SelectionProblem
from minimaxsym.selection.sampling import MAX_ITERATIONS, MIN_ERROR, ModelSampler
from minimaxsym.selection.scoring import ListScorer, Scorer, create_block_scorer, list_masks
from minimaxsym.selection.search import TopModels
from minimaxsym.terminal import report_progress

MAX_ENUMERATED_TERMS = 25

_SUFFIX_LENGTH = 14  # terms that vary within a block
_SKIPPED_WEIGHT = 1e-13  # the total of the blocks that enumeration skips
_MIN_DRAWS = 64  # of each chain


@dataclass(frozen=True)
class WeightedModels:
    """Blocks of models. A scorer takes an entry of `masks`, and fits one model for each weight."""

    masks: list[Array]
    log_weights: list[Array]
    create_scorer: Callable[[SelectionCriterion], Scorer]
    is_sample: bool = False  # whether the blocks are independent chains
    min_error: float = MIN_ERROR  # of a probability from such a sample

    def reweight(self, log_weights: list[Array]) -> tuple[WeightedModels, float]:
        """The models with these weights, normalized in place, and the log of the normalizer."""
        log_total = float(log_sum_exp(np.array([log_sum_exp(logs) for logs in log_weights])))
        for logs in log_weights:
            logs -= log_total
        return replace(self, log_weights=log_weights, is_sample=False), log_total


class EnumeratedWeights:
    """The exact weight of every model."""

    inclusion_error = 0.0

    def __init__(self, problem: SelectionProblem, top_models: TopModels) -> None:
        length = min(problem.term_count, _SUFFIX_LENGTH)
        suffixes = list_masks(length)
        masks = list(_iterate_prefixes(problem, length, top_models.scores["nats"][0]))
        scorer, sizes = create_block_scorer(problem.criterion, length), suffixes.sum(axis=1)
        log_weights: list[Array] = []
        with report_progress() as show:
            for mask in masks:
                show(f"Weighing every model: {len(log_weights) / len(masks):.0%}")
                nats = scorer.fit_models(mask).scores["nats"]
                log_weights.append(-nats - problem.size_codes[mask.sum() + sizes])
        create_scorer = partial(create_block_scorer, suffix_length=length)
        self._models = WeightedModels(masks, [], create_scorer).reweight(log_weights)[0]
        self.inclusion = np.zeros(problem.term_count)
        for mask, weights in zip(masks, map(np.exp, log_weights), strict=True):
            self.inclusion += mask * weights.sum()
            self.inclusion[problem.term_count - length :] += weights @ suffixes

    def iterate_models(self) -> Iterator[WeightedModels]:
        yield self._models


class SampledWeights:
    """Estimates of the weights, from Markov chains over all the models."""

    def __init__(self, problem: SelectionProblem, top_models: TopModels) -> None:
        self._sampler = ModelSampler(problem, top_models.masks[0])
        self.inclusion, self.inclusion_error, self._iterations = self._sampler.estimate_inclusion()

    def iterate_models(self) -> Iterator[WeightedModels]:
        """Samples of increasing size, until the chains reach their greatest length."""
        draw_count = _MIN_DRAWS
        while draw_count <= MAX_ITERATIONS:
            chains = self._sampler.draw_models(max(self._iterations, draw_count), draw_count)
            masks, counts = zip(
                *(np.unique(c, axis=0, return_counts=True) for c in chains), strict=True
            )
            log_weights = [np.log(count / (len(chains) * draw_count)) for count in counts]
            yield WeightedModels(list(masks), log_weights, ListScorer, is_sample=True)
            draw_count *= 4


def requires_sampling(problem: SelectionProblem) -> bool:
    return problem.term_count > MAX_ENUMERATED_TERMS


def _iterate_prefixes(problem: SelectionProblem, length: int, best_nats: float) -> Iterator[Array]:
    """The first model of each block, except where a bound shows that the block has no weight."""
    if length == problem.term_count:
        yield np.zeros(length, bool)
        return
    scorer = create_block_scorer(problem.criterion)
    cutoff = best_nats + math.log(2**problem.term_count / _SKIPPED_WEIGHT)
    for prefix in itertools.product([False, True], repeat=problem.term_count - length):
        masks = np.array([prefix + (last,) * length for last in (False, True)], dtype=bool)
        smallest, largest = (scorer.fit_models(mask).scores[0] for mask in masks)
        counts = slice(smallest["column_count"], largest["column_count"] + 1)
        rss = largest["rss"], smallest["initial_rss"]
        log_rss = math.log(largest["rss"] + 1e-300), smallest["log_initial_rss"]
        bounds = problem.criterion.coefficients[counts] @ (
            1,
            *rss,
            *log_rss,
            smallest["log_det_ratio"],
        )
        if bounds.min() < cutoff:
            yield masks[0]
